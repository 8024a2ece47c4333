cimport cython
from libcpp.vector cimport vector

from ..platform.interrupt cimport Interrupt


cdef enum:
    FLOAT64, FLOAT32, INT64, INT32, INT16, INT8, UINT8

cdef struct Cells:  # a strided run of values in memory that NumPy owns
    const char* data
    Py_ssize_t stride
    char dtype


@cython.final
cdef class Table:
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly object data, schema
    cdef object levels
    cdef int simd  # the widest instruction set to use: 0 portable, 1 AVX2, 2 AVX-512
    cdef bint is_finite
    cdef readonly bint is_sparse
    cdef const int* n_levels  # for each column; negative if it is numeric

    cdef vector[Cells] columns  # filled if the data is a list of columns
    cdef Cells first  # the first column of a matrix, or the stored values of a sparse one
    cdef Py_ssize_t column_stride
    cdef object index_arrays
    cdef const Py_ssize_t* row_starts
    cdef const int* entry_columns
    cdef vector[const int*] value_codes  # by column, if nominal ones hold values and not codes
    cdef int n_values
    cdef const double* panels  # set by `take`: [n_panels][n_rows][LANES], numeric columns first

    cdef int wrap_sparse(self) except -1
    cdef Cells cells(self, Py_ssize_t column) noexcept nogil
    cdef void read(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t n, double* out
    ) noexcept nogil
    cdef void gather(
        self, Py_ssize_t column, const int* rows, Py_ssize_t n, double* out
    ) noexcept nogil
    cdef double look_up(self, Py_ssize_t row, Py_ssize_t column) noexcept nogil
    cdef int check_finite(self, Py_ssize_t start, Py_ssize_t n) except -1 nogil
    cdef int refuse_infinity(self, Py_ssize_t column) except -1 with gil
    cdef Table take(self, indices, Interrupt interrupt)
    cdef int fill_panels(
        self, const int* rows, Py_ssize_t n, vector[int]& order, double* panels, Interrupt interrupt
    ) except -1 nogil

    cdef inline double entry(self, Py_ssize_t index) noexcept nogil:
        """A stored value of a sparse matrix."""
        cdef const char* address = self.first.data + index * self.first.stride
        return (<double*>address)[0] if self.first.dtype == FLOAT64 else (<float*>address)[0]
