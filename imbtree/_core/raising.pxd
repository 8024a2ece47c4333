cimport cython
from libc.stdint cimport uint8_t
from libcpp.memory cimport shared_ptr
from libcpp.utility cimport pair
from libcpp.vector cimport vector

from .draft cimport Draft
from .problem cimport Problem
from .route cimport Bundle, Router

ctypedef shared_ptr[Bundle] Parcel
ctypedef pair[int, Parcel] Delivery  # items on their way to a node


@cython.final
cdef class Raiser:
    cdef Problem problem
    cdef Draft draft
    cdef Router router
    cdef vector[double] whole  # [node][class]: the weight of the rows that arrive whole
    cdef vector[Parcel] fragments  # that arrive at each node, while it is being pruned
    # Judged, with no fragments from above, and given no rows since: its risk still holds.
    cdef vector[uint8_t] stands
    cdef vector[Delivery] deliveries
    cdef vector[Parcel] spare, parcels
    cdef vector[Bundle*] bundles
    cdef vector[int] rows

    cdef int pass_down(self, int node) except -1 nogil
    cdef int settle(self, int node) except -1 nogil
    cdef int heaviest_child(self, int node) noexcept nogil
    cdef double trial(self, int node, const double* risks, double enough) except -1 nogil
    cdef int lift(self, int node) except -1 nogil
    cdef int collect_others(self, int node, int heaviest) except -1 nogil
    cdef int spread(self, int node, Parcel items) except -1 nogil
    cdef int divide(self, int node, Bundle* items) except -1 nogil
    cdef int deal(self, int node, Parcel items, bint to_leaves) except -1 nogil
    cdef int copy_fragments(self, int node, Parcel* copy) except -1 nogil
    cdef int new_parcel(self, Parcel* parcel) except -1 nogil
