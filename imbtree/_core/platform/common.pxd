# Constants and small functions that every stage shares.

from libc.math cimport INFINITY, fabs, ldexp, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

cdef extern from *:
    const double EPSILON "1e-6"  # C4.5's absolute tolerance on weights and errors
    const double CLASS_BITS "0.72"  # what any split saves on noise, for each class after the first

cdef enum Kind:  # mirrored by imbtree._nodes.Kind
    LEAF
    THRESHOLD  # two branches: value <= threshold, and the rest
    MULTIWAY  # a branch for each level
    EQUALS  # two branches: one level, and the rest
    SUBSET  # two branches with listed levels
    PRESENCE  # two branches: any value, and none

cdef enum:
    MAX_CELLS = 1 << 29  # the most (value, class) or (node, class) pairs: 4 GiB of weights


cdef inline bint exceeds(double a, double b) noexcept nogil:
    return a - b > EPSILON


cdef inline bint reaches(double a, double b) noexcept nogil:
    return b - a < EPSILON


cdef inline double total(const double* values, Py_ssize_t n) noexcept nogil:
    cdef double result = 0
    cdef Py_ssize_t i
    for i in range(n):
        result += values[i]
    return result


cdef inline int earliest_best(
    const double* scores, const double* factors, const int* order, Py_ssize_t n
) noexcept nogil:
    """The class with the greatest factor x score. Near-ties go to the earlier in `order`."""
    cdef int best = order[0]
    cdef double standing = 0, score
    cdef Py_ssize_t i
    for i in range(n):
        score = factors[order[i]] * scores[order[i]]
        if exceeds(score, standing):
            best, standing = order[i], score
    return best


cdef inline uint64_t bits_of(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, sizeof(bits))
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double value
    memcpy(&value, &bits, sizeof(value))
    return value


cdef inline uint64_t ordered_bits(double value) noexcept nogil:
    """An integer that sorts as the value does, with NaN last and its low zero bits kept."""
    cdef uint64_t sign = 1ULL << 63, bits = bits_of(value)
    bits = -bits if value < 0 else bits | sign
    return bits if value == value else 0xFFF8000000000000ULL


cdef inline uint64_t derive_seed(uint64_t seed, uint64_t key) noexcept nogil:
    """SplitMix64. Each draw depends on its node and key alone, not on the order of work."""
    cdef uint64_t bits = seed + (key + 1) * 0x9E3779B97F4A7C15ULL
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef inline double uniform(uint64_t seed, uint64_t key) noexcept nogil:
    return <long long>(derive_seed(seed, key) >> 11) / 9007199254740992.0


cdef inline double between(double low, double high, double fraction) noexcept nogil:
    """A threshold in [low, high), without overflow."""
    cdef double point = low * (1 - fraction) + high * fraction
    return point if low <= point < high else low


cdef inline double random_cut(double low, double high, double fraction) noexcept nogil:
    """The same, half-way between two float32 values, so that a reading's copies stay together."""
    cdef double point = between(low, high, fraction)
    cdef double edge = from_bits(bits_of(point) >> 29 << 29 | 1 << 28)
    return edge if low <= edge < high else point


cdef inline double information(const double* counts, Py_ssize_t n) noexcept nogil:
    """The bits that it takes to name the class of every row: rows x entropy."""
    cdef double bits = x_log_x(total(counts, n))
    cdef Py_ssize_t c
    for c in range(n):
        bits -= x_log_x(counts[c])
    return bits


cdef inline double bits_saved(
    const double* counts, const double* part, double* rest, Py_ssize_t n
) noexcept nogil:
    """By setting a part of the rows aside. `rest` gets the counts of the others."""
    cdef Py_ssize_t c
    for c in range(n):
        rest[c] = counts[c] - part[c]
    return information(counts, n) - information(part, n) - information(rest, n)


cdef inline double x_log_x(double x) noexcept nogil:
    """x log2(x), and 0 below EPSILON."""
    x = x if x >= EPSILON else 1
    return x * log_2(x)


# The C library's logarithms and powers do not vectorise, and their last bits depend on the
# library and the processor. These use only operations whose results IEEE 754 fixes.


cdef inline double log_2(double x) noexcept nogil:
    """For x from 1e-307 up.

    This writes x as 2^e m with m within a factor sqrt(2) of 1, and sums the series of
    log(m) = 2 atanh(s), s = (m - 1) / (m + 1), to within 2e-15.
    """
    cdef uint64_t root_half = 0x3FE6A09E667F3BCDULL
    cdef uint64_t shifted = bits_of(x) + (0x3FF0000000000000ULL - root_half)
    cdef double e = from_bits(shifted >> 52 | 0x4330000000000000ULL) - (4503599627370496.0 + 1023)
    cdef double m = from_bits((shifted & 0x000FFFFFFFFFFFFFULL) + root_half)
    cdef double s = (m - 1) / (m + 1), s2 = s * s, s4 = s2 * s2
    cdef double even = 1 + s4 * (1 / 5.0 + s4 * (1 / 9.0 + s4 * (1 / 13.0 + s4 * (1 / 17.0))))
    cdef double odd = 1 / 3.0 + s4 * (1 / 7.0 + s4 * (1 / 11.0 + s4 * (1 / 15.0)))
    return e + 2.8853900817779268 * s * (even + s2 * odd)  # the constant is 2 / ln 2


cdef inline double exp_2(double x) noexcept nogil:
    """2 ^ x, as 2 ^ whole x e ^ r, with Taylor's series for the small r."""
    x = max(min(x, 1100), -1100)
    cdef int whole = <int>(x + 1100.5) - 1100
    cdef double r = (x - whole) * 0.6931471805599453, r2 = r * r  # the constant is ln 2
    cdef double even = 1 / 40320.0 + r2 * (1 / 3628800.0 + r2 * (1 / 479001600.0))
    cdef double odd = 1 / 362880.0 + r2 * (1 / 39916800.0 + r2 * (1 / 6227020800.0))
    even = 1 / 2.0 + r2 * (1 / 24.0 + r2 * (1 / 720.0 + r2 * even))
    odd = 1 + r2 * (1 / 6.0 + r2 * (1 / 120.0 + r2 * (1 / 5040.0 + r2 * odd)))
    return ldexp(1 + (r * odd + r2 * even), whole)


cdef inline double exp_e(double x) noexcept nogil:
    return exp_2(x * 1.4426950408889634)


cdef inline double power(double base, double exponent) noexcept nogil:
    """For a base that is not negative. The exponents 0, 1/2 and 1 give what `pow` gives."""
    if exponent == 0:
        return 1
    if fabs(exponent) == 0.5:
        base = sqrt(base)
    elif fabs(exponent) != 1 and 0 < base < INFINITY:
        return exp_2(exponent * log_2(base))
    return base if exponent > 0 else 1 / base
