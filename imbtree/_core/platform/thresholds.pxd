# The number that a numeric test compares with.

from libc.math cimport INFINITY, fabs, nextafter, nextafterf, rint


cdef inline double cutoff_for(double threshold, double ceiling) noexcept nogil:
    """The greatest double that rounds to the same float32 as the threshold.

    A reading and its float32 copy then go the same way. The threshold stands if that would reach
    `ceiling`, or if it is a short binary fraction, which both types hold exactly.
    """
    if fabs(threshold) >= 1 << 23 or rint(threshold * 1024) == threshold * 1024:
        return threshold
    cdef float rounded = <float>threshold
    cdef double edge = (<double>rounded + <double>nextafterf(rounded, INFINITY)) / 2
    if <float>edge != rounded:
        edge = nextafter(edge, -INFINITY)
    return edge if edge < ceiling else threshold
