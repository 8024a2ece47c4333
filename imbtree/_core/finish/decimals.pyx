"""Makes each threshold the shortest decimal that splits the training rows alike."""

from libc.float cimport FLT_EPSILON, FLT_MAX
from libc.math cimport fabs, floor
from libc.stdio cimport snprintf
from libc.stdlib cimport strtod
from libcpp.vector cimport vector

from ..grow.builder cimport Test
from ..platform.common cimport THRESHOLD, between
from ..platform.thresholds cimport cutoff_for

cdef double[23] POWERS = [float(10 ** i) for i in range(23)]  # all that a double holds exactly
cdef double[3] TIME_UNITS = [86_400, 3_600, 60]

cdef struct Gap:
    double low, high, middle
    bint has_copies  # float32 has room in it, and the copies of its ends must stay apart
    double noise  # the relative error of the middle, which must not settle a tie


cdef int shorten_thresholds(TreeBuilder tree) except -1:
    """Until now a threshold was the greatest value that takes the first branch."""
    cdef vector[int] nodes
    cdef vector[char] is_time
    cdef Test* test
    cdef int node
    is_time.resize(tree.problem.table.n_columns)
    for column, (kind, _) in tree.problem.table.schema.types.items():
        is_time[column] = kind != "nominal"
    with nogil:
        tree.list_subtree(0, nodes)
        for node in nodes:
            test = &tree.nodes[node].test
            if test.kind == THRESHOLD:
                test.threshold = shortest_between(
                    test.threshold, test.ceiling, is_time[test.column]
                )
    return 0


cdef double shortest_between(double low, double high, bint is_time) noexcept nogil:
    """The threshold with the fewest decimals, then the fewest digits, then nearest the middle.

    Seconds come in whole days, hours or minutes if they can.
    """
    cdef Gap gap = Gap(low, high, between(low, high, 0.5), False, 1e-15)
    cdef double found
    cdef int i, exponent = 0
    if is_time:
        for i in range(3):
            if find_multiple(&gap, TIME_UNITS[i], 0, &found):
                return found
    else:
        gap.has_copies = -FLT_MAX < low and high < FLT_MAX and (
            <float>low < <float>gap.middle < <float>high
        )
        if gap.has_copies and <float>low == low and <float>high == high:
            gap.noise = FLT_EPSILON
        while decimal(1, exponent + 1) <= fabs(gap.middle):
            exponent += 1
    while fabs(gap.middle) < 9e15 * decimal(1, exponent):  # whole numbers are exact up to there
        if find_multiple(&gap, 1, exponent, &found):
            return found
        exponent -= 1
    return gap.middle


cdef bint find_multiple(Gap* gap, double unit, int exponent, double* found) noexcept nogil:
    """Try the two multiples of unit x 10 ^ exponent beside the middle, the nearer first."""
    cdef double count = gap.middle / decimal(unit, exponent), lower = floor(count)
    cdef int i, is_upper = count - lower > 0.5 + gap.noise * fabs(count)
    for i in range(2):
        found[0] = decimal((lower + (is_upper ^ i)) * unit, exponent)
        if divides(gap, found[0]):
            return True
    return False


cdef bint divides(Gap* gap, double threshold) noexcept nogil:
    if not gap.has_copies:
        return gap.low <= threshold < gap.high
    # In a float32 table, 0.1 is stored as a little more. The cutoff makes up for that.
    return (
        (gap.low <= threshold or <float>threshold == gap.low)
        and threshold < gap.high and <float>threshold < <float>gap.high
        and max(gap.low, <double><float>gap.low) <= cutoff_for(threshold, gap.high)
    )


cdef double decimal(double digits, int exponent) noexcept nogil:
    """The double nearest to a whole number x 10 ^ exponent."""
    cdef char[32] text
    if -23 < exponent < 23:
        return digits * POWERS[exponent] if exponent >= 0 else digits / POWERS[-exponent]
    snprintf(text, sizeof(text), "%.0fe%d", digits, exponent)
    return strtod(text, NULL)
