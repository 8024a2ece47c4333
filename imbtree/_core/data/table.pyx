"""Reads the user's columns in place, whatever their dtype and layout, as doubles."""

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, NAN
from libc.stdint cimport INT32_MAX, int8_t, int16_t, int32_t, int64_t, uint8_t
from libc.string cimport memcpy
from libcpp.algorithm cimport lower_bound

from ..platform.simd cimport LANES, prefetch, simd_level, vectorised

import numpy as np

ctypedef fused cell_t:
    double
    float
    int64_t
    int32_t
    int16_t
    int8_t
    uint8_t

ctypedef fused real_t:
    double
    float

cdef enum:
    LINE = 8 * LANES  # bytes
    AHEAD = 48  # rows
    SAMPLE = 1024  # rows
    BLOCK = 256  # rows copied at a time, so that a row-major source stays in cache

cdef dict DTYPES = {
    np.dtype(name): code for code, name in enumerate(["f8", "f4", "i8", "i4", "i2", "i1", "u1"])
}


@cython.final
cdef class Table:
    """A 2-D array, a canonical CSR matrix, or a list of columns, as `schema` describes them.

    A column that is None (never the first), a NaN, and a nominal code out of range all read as NaN.
    The code after a column's last level stands for any other level.
    """

    def __cinit__(self, data, schema, int simd):
        cdef Py_ssize_t shape[2]
        cdef Py_ssize_t strides[2]
        self.data, self.schema, self.levels = data, schema, schema.n_levels
        self.simd = min(simd, simd_level())
        cdef Cells cells = view(self.levels, 1, shape, strides)
        if cells.dtype != INT32 or (shape[0] > 1 and cells.stride != sizeof(int)):
            raise TypeError("Level counts must be a contiguous int32 array.")
        self.n_levels, self.n_columns = <const int*>cells.data, shape[0]
        if isinstance(data, list):
            self.data = data = list(data)
            shape[1] = len(data)
            for column in data:
                cells = Cells(NULL, 0, INT8) if column is None else view(column, 1, shape, strides)
                self.columns.push_back(cells)
                if shape[0] != len(data[0]):
                    raise ValueError("The columns of X differ in length.")
        elif isinstance(data, np.ndarray):
            self.first = view(data, 2, shape, strides)
            self.column_stride = strides[1]
        else:
            shape[0], shape[1] = data.shape
            self.wrap_sparse()
        self.n_rows = shape[0]
        if shape[1] != self.n_columns:
            raise ValueError(f"X has {shape[1]} columns, not {self.n_columns}.")
        if max(self.n_rows, self.n_columns) >= INT32_MAX:
            raise ValueError("Row and column numbers must fit 32 bits.")

    cdef int wrap_sparse(self) except -1:
        cdef Py_ssize_t shape[1]
        cdef Py_ssize_t strides[1]
        if self.data.dtype.kind != "f" or self.levels.max() >= 0:
            raise TypeError("A sparse table must be of numeric columns, stored as floats.")
        starts = np.ascontiguousarray(self.data.indptr, dtype=np.intp)
        columns = np.ascontiguousarray(self.data.indices, dtype=np.int32)
        self.is_sparse, self.index_arrays = True, (starts, columns, self.data.data)
        self.row_starts = <const Py_ssize_t*>view(starts, 1, shape, strides).data
        self.entry_columns = <const int*>view(columns, 1, shape, strides).data
        self.first = view(self.data.data, 1, shape, strides)
        return 0

    cdef Cells cells(self, Py_ssize_t column) noexcept nogil:
        if not self.columns.empty():
            return self.columns[column]
        cdef Cells cells = self.first
        cells.data += column * self.column_stride
        return cells

    cdef void read(
        self, Py_ssize_t column, Py_ssize_t start, Py_ssize_t n, double* out
    ) noexcept nogil:
        """The values of `n` consecutive rows."""
        cdef Py_ssize_t i
        if self.is_sparse:
            for i in range(n):
                out[i] = self.look_up(start + i, column)
        else:
            vectorised(self.simd, fetch_column(self, column, NULL, start, n, out))

    cdef void gather(
        self, Py_ssize_t column, const int* rows, Py_ssize_t n, double* out
    ) noexcept nogil:
        """The values of the listed rows."""
        cdef Py_ssize_t i
        if self.is_sparse:
            for i in range(n):
                out[i] = self.look_up(rows[i], column)
        else:
            vectorised(self.simd, fetch_column(self, column, rows, 0, n, out))

    cdef double look_up(self, Py_ssize_t row, Py_ssize_t column) noexcept nogil:
        cdef const int* end = self.entry_columns + self.row_starts[row + 1]
        cdef const int* found = lower_bound(self.entry_columns + self.row_starts[row], end, column)
        return self.entry(found - self.entry_columns) if found != end and found[0] == column else 0

    cdef int check_finite(self, Py_ssize_t start, Py_ssize_t n) except -1 nogil:
        """Raise ValueError if one of `n` consecutive rows holds an infinity."""
        cdef Py_ssize_t column, found
        cdef Cells along_row = self.first
        if self.is_sparse:
            found = find_infinity(
                self.simd, self.first, self.row_starts[start], self.row_starts[start + n]
            )
            if found >= 0:
                self.refuse_infinity(self.entry_columns[found])
        elif self.columns.empty() and self.first.stride == self.n_columns * self.column_stride:
            along_row.stride = self.column_stride
            found = find_infinity(
                self.simd, along_row, start * self.n_columns, (start + n) * self.n_columns
            )
            if found >= 0:
                self.refuse_infinity(found % self.n_columns)
        else:
            for column in range(self.n_columns):
                if find_infinity(self.simd, self.cells(column), start, start + n) >= 0:
                    self.refuse_infinity(column)
        return 0

    cdef int refuse_infinity(self, Py_ssize_t column) except -1 with gil:
        raise ValueError(
            f"Input X contains infinity in column {self.schema[column].name!r}. "
            "Replace it with a finite number, or with NaN if it is missing."
        )

    def read_levels_as_values(self, const int[:, ::1] codes not None):
        """Make reads look a nominal column's whole numbers up in the next row of `codes`."""
        if self.is_sparse or codes.shape[0] != np.count_nonzero(self.levels >= 0) or not codes.size:
            raise ValueError("Each nominal column needs a row of codes.")
        cdef Py_ssize_t column, row = 0
        self.value_codes.resize(self.n_columns)
        self.index_arrays, self.n_values = codes, codes.shape[1]
        for column in range(self.n_columns):
            if self.n_levels[column] >= 0:
                self.value_codes[column] = &codes[row, 0]
                row += 1

    def mostly_unlisted(self, const uint8_t[::1] needed not None, double few):
        """List each needed nominal column where under a part `few` of some rows has a level.

        With it come the numbers of those rows that have a level, and that have another value.
        """
        cdef Py_ssize_t column, row, n_listed, n_unlisted, step = 1 + self.n_rows // SAMPLE
        cdef double value, enough = few * self.n_rows / step
        found = []
        for column in range(min(self.n_columns, needed.shape[0])):
            if self.n_levels[column] <= 0 or not needed[column]:
                continue
            row = n_listed = n_unlisted = 0
            while row < self.n_rows and n_listed < enough:
                self.read(column, row, 1, &value)
                n_listed += value < self.n_levels[column]
                n_unlisted += value == self.n_levels[column]
                row += step
            if n_listed < few * (n_listed + n_unlisted):
                found.append((column, n_listed, n_unlisted))
        return found

    def validate(self):
        """Raise ValueError if the table holds an infinity. Only the first call looks."""
        if not self.is_finite:
            with nogil:
                self.check_finite(0, self.n_rows)
            self.is_finite = True

    cdef Table take(self, indices, Interrupt interrupt):
        """A compact copy of some rows, in which a cache line holds LANES columns of one row."""
        cdef const int[::1] rows = indices
        cdef Py_ssize_t i, n = rows.shape[0], n_panels = (self.n_columns + LANES - 1) // LANES
        cdef bint is_valid = n > 0
        for i in range(n):
            is_valid &= 0 <= rows[i] < self.n_rows
        if not is_valid:
            raise ValueError("A subset must list at least one row, and only rows of the table.")
        if self.is_sparse:
            return Table(self.data[indices], self.schema, self.simd)

        cdef double[::1] memory = np.empty((n_panels * n + 1) * LANES)
        cdef double* panels = &memory[0] + (-<size_t>&memory[0]) // sizeof(double) % LANES
        cdef Table copy = Table([indices] + [None] * (self.n_columns - 1), self.schema, self.simd)
        cdef vector[int] order
        cdef bint nominal
        copy.data, copy.panels, copy.is_finite = memory, panels, self.is_finite
        for nominal in range(2):
            for i in range(self.n_columns):
                if (self.n_levels[i] >= 0) == nominal:
                    copy.columns[i] = Cells(
                        <const char*>(panels + lane_start(order.size(), n)), LINE, FLOAT64
                    )
                    order.push_back(i)
        with nogil:
            if self.panels == NULL:
                self.fill_panels(&rows[0], n, order, panels, interrupt)
            else:
                for i in range(n_panels):
                    interrupt.poll()
                    copy_lines(self.panels + i * self.n_rows * LANES, &rows[0], n,
                               panels + i * n * LANES)
        return copy

    cdef int fill_panels(
        self, const int* rows, Py_ssize_t n, vector[int]& order, double* panels, Interrupt interrupt
    ) except -1 nogil:
        cdef Py_ssize_t start, size, place, i
        cdef double values[BLOCK]
        cdef double* lane
        for start from 0 <= start < n by BLOCK:
            interrupt.poll()
            size = min(<Py_ssize_t>BLOCK, n - start)
            for place in range((self.n_columns + LANES - 1) // LANES * LANES):
                if place < self.n_columns:  # spare lanes repeat the last column
                    self.gather(order[place], rows + start, size, values)
                lane = panels + lane_start(place, n) + start * LANES
                for i in range(size):
                    lane[i * LANES] = values[i]
        return 0


cdef inline Py_ssize_t lane_start(Py_ssize_t place, Py_ssize_t n_rows) noexcept nogil:
    return place // LANES * n_rows * LANES + place % LANES


cdef void copy_lines(
    const double* panel, const int* rows, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        prefetch(panel + <Py_ssize_t>rows[min(i + AHEAD, n - 1)] * LANES)
        memcpy(out + i * LANES, panel + <Py_ssize_t>rows[i] * LANES, LINE)


cdef Cells view(array, int n_dimensions, Py_ssize_t* shape, Py_ssize_t* strides) except *:
    """Borrow an array's memory. It stays valid for as long as the caller keeps the array."""
    cdef Py_buffer buffer
    cdef int axis
    dtype = DTYPES.get(array.dtype)
    if dtype is None or array.ndim != n_dimensions or not array.flags.aligned:
        raise TypeError(f"Cannot read a {array.ndim}-D array of {array.dtype} in place.")
    PyObject_GetBuffer(array, &buffer, PyBUF_RECORDS_RO)
    for axis in range(n_dimensions):
        shape[axis], strides[axis] = buffer.shape[axis], buffer.strides[axis]
    cdef const char* data = <const char*>buffer.buf
    PyBuffer_Release(&buffer)
    return Cells(data, strides[0], dtype)


cdef inline int fetch_column(
    Table table, Py_ssize_t column, const int* rows, Py_ssize_t start, Py_ssize_t n, double* out
) noexcept nogil:
    cdef int n_levels = table.n_levels[column]
    cdef bint holds_values = n_levels >= 0 and not table.value_codes.empty()
    fetch(table.cells(column), rows, start, n, out, -1 if holds_values else n_levels)
    if holds_values:
        recode(out, n, table.value_codes[column], table.n_values, n_levels)


cdef inline int fetch(
    Cells cells, const int* rows, Py_ssize_t start, Py_ssize_t n, double* out, int n_levels
) noexcept nogil:
    cdef const char* data = cells.data + start * cells.stride
    cdef double limit = n_levels
    cdef Py_ssize_t i
    if cells.data == NULL:
        for i in range(n):
            out[i] = NAN
    elif cells.dtype == FLOAT64:
        convert(<const double*>data, cells.stride, rows, n, out)
    elif cells.dtype == FLOAT32:
        convert(<const float*>data, cells.stride, rows, n, out)
    elif cells.dtype == INT64:
        convert(<const int64_t*>data, cells.stride, rows, n, out)
    elif cells.dtype == INT32:
        convert(<const int32_t*>data, cells.stride, rows, n, out)
    elif cells.dtype == INT16:
        convert(<const int16_t*>data, cells.stride, rows, n, out)
    elif cells.dtype == INT8:
        convert(<const int8_t*>data, cells.stride, rows, n, out)
    else:
        convert(<const uint8_t*>data, cells.stride, rows, n, out)
    if n_levels >= 0:
        for i in range(n):
            out[i] = out[i] if (out[i] >= 0) & (out[i] <= limit) else NAN


cdef inline int recode(
    double* values, Py_ssize_t n, const int* codes, int n_values, int n_levels
) noexcept nogil:
    """Replace values by the codes that they index. Any other number is an unlisted level."""
    cdef Py_ssize_t start, size, i
    cdef int[BLOCK] found
    cdef double value, code, limit = n_values, unlisted = n_levels
    for start from 0 <= start < n by BLOCK:  # in three loops, so that two of them vectorise
        size = min(<Py_ssize_t>BLOCK, n - start)
        for i in range(size):
            value = values[start + i]
            found[i] = <int>(value if (value >= 0) & (value < limit) else 0)
            values[start + i] = -1 if (value == value) & (value != found[i]) else value
        for i in range(size):
            found[i] = codes[found[i]]
        for i in range(size):
            value, code = values[start + i], found[i]
            code = code if (value >= 0) & (code >= 0) & (code < unlisted) else unlisted
            values[start + i] = code if value == value else NAN


cdef inline void convert(
    const cell_t* data, Py_ssize_t stride, const int* rows, Py_ssize_t n, double* out
) noexcept nogil:
    cdef Py_ssize_t i, step = stride // <Py_ssize_t>sizeof(cell_t)
    # A column of narrow cells is likely to be in cache already.
    cdef Py_ssize_t n_prefetching = max(n - AHEAD, 0) if sizeof(cell_t) > 2 else 0
    if rows != NULL:
        for i in range(n_prefetching):
            prefetch(data + rows[i + AHEAD] * step)
            out[i] = data[rows[i] * step]
        for i in range(n_prefetching, n):
            out[i] = data[rows[i] * step]
    elif step == 1:
        for i from 0 <= i < n by LINE // sizeof(cell_t):  # the next block is read soon
            prefetch(data + n + i)
        for i in range(n):
            out[i] = data[i]
    else:
        for i in range(n):
            out[i] = data[i * step]


cdef Py_ssize_t find_infinity(
    int simd, Cells cells, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t i, found = 0
    if cells.dtype <= FLOAT32:
        vectorised(simd, count_infinities(cells, start, stop, &found))
    if not found:
        return -1
    for i in range(start, stop):
        count_infinities(cells, i, i + 1, &found)
        if found:
            return i


cdef inline int count_infinities(
    Cells cells, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t* found
) noexcept nogil:
    if cells.dtype == FLOAT64:
        found[0] = any_infinite(<const double*>cells.data, cells.stride, start, stop)
    else:
        found[0] = any_infinite(<const float*>cells.data, cells.stride, start, stop)


cdef inline bint any_infinite(
    const real_t* data, Py_ssize_t stride, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t i, step = stride // <Py_ssize_t>sizeof(real_t)
    cdef real_t infinity = INFINITY
    cdef int found = 0
    if step == 1:
        for i in range(start, stop):
            found |= (data[i] == infinity) | (data[i] == -infinity)
    else:
        for i in range(start, stop):
            found |= (data[i * step] == infinity) | (data[i * step] == -infinity)
    return found
