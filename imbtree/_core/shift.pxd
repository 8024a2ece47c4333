from .bud cimport Bud, Offer
from .ranks cimport Ranks


cdef void find_gap(Ranks ranks, Bud* bud, Offer* offer, int column, double* gap) noexcept nogil
