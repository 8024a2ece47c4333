from .bud cimport Offer
from .ranks cimport Ranks
from .score cimport Scorer

cdef void draw_cuts(
    Ranks ranks, Scorer scorer, const int* columns, Py_ssize_t n, Offer* offers
) noexcept nogil
