"""What a node is expected to lose as a leaf. This is where the two trees' pruning differs."""

from libc.math cimport sqrt

from ..data.rules cimport COVERAGE
from ..platform.common cimport EPSILON, information, power, total


cdef double leaf_risk(Problem problem, const double* counts) noexcept nogil:
    if problem.prune.pruning == COVERAGE:
        return coverage_risk(problem, counts)
    return pessimistic_errors(problem, problem.target.weigh(counts), problem.target.error(counts))


cdef double coverage_risk(Problem problem, const double* counts) noexcept nogil:
    """The bits of a leaf's labels, its price, and the cost of the rows that it may get wrong.

    Those are the rows of the other classes, and as many more as it may hide of the dearest one.
    """
    cdef double cost, bound, excess, n = total(counts, problem.target.n_classes)
    cdef double dearest = -1, errors = 0, own_errors = 0, own_excess = 0, hidden = 0
    cdef int c
    for c in range(problem.target.n_classes):
        cost = min(problem.target.costs[c] * problem.target.scales[c] / problem.prune.top_cost, 1)
        bound = cost * pessimistic_errors(problem, n, counts[c])
        errors += cost * counts[c]
        excess = bound - cost * counts[c]
        if bound > dearest:
            dearest, own_errors, own_excess, excess = bound, cost * counts[c], excess, own_excess
        hidden = max(hidden, excess)
    return (
        information(counts, problem.target.n_classes)
        + problem.prune.cost_bits * (errors - own_errors + hidden)
        + problem.prune.leaf_bits
    )


cdef double pessimistic_errors(Problem problem, double n, double errors) noexcept nogil:
    """C4.5's upper confidence bound on the errors among `n` rows."""
    if n < EPSILON:
        return 0
    if problem.prune.confidence > 0.5:
        return errors
    if errors >= 1:
        return errors + wilson_excess(n, errors, problem.prune.deviate)
    cdef double excess_at_none = n * (1 - power(problem.prune.confidence, 1 / n))
    cdef double excess_at_one = wilson_excess(n, 1, problem.prune.deviate)
    return errors + (1 - errors) * excess_at_none + errors * excess_at_one


cdef inline double wilson_excess(double n, double errors, double z) noexcept nogil:
    if errors + 0.5 >= n:
        return max(n - errors, 0)
    cdef double rate = (errors + 0.5) / n, z2 = z * z / n
    cdef double bound = rate + z2 / 2 + z * sqrt((rate * (1 - rate) + z2 / 4) / n)
    return n * bound / (1 + z2) - errors
