from .bud cimport Offer
from .gaps cimport GapSearch
from .ranks cimport Ranks

cdef void draw_cuts(
    Ranks ranks, GapSearch gaps, const int* columns, Py_ssize_t n, Offer* offers
) noexcept nogil
