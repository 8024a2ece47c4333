"""One random cut for each numeric column. It needs no order: a panel's columns are all compared
with their thresholds at once, straight from the table."""

from libc.math cimport INFINITY
from libc.stdint cimport uint64_t

from ..grow.route cimport weights_of
from ..platform.common cimport EPSILON, bits_of, from_bits, random_cut, uniform
from ..platform.simd cimport LANES, prefetch, vectorised
from .open_node cimport CANDIDATE, CONSTANT, NO_TEST, OpenNode
from .score cimport GROUPS, Scorer

cdef enum:
    AHEAD = 32  # rows
    BATCH = GROUPS // 3  # columns scored at a time, each as two sides and its known rows


cdef void draw_cuts(
    Problem problem, GapSearch gaps, const int* columns, Py_ssize_t n, SplitInfo* infos
) noexcept nogil:
    """Fill in the best splits, which are indexed by column, of `n` ascending columns."""
    cdef Py_ssize_t start, size
    for start from 0 <= start < n by BATCH:
        size = min(<Py_ssize_t>BATCH, n - start)
        vectorised(problem.table.simd, weigh_sides(problem, gaps.column, columns + start,
                   size, infos))
        score_sides(gaps.column, gaps, columns + start, size, infos)


cdef inline int weigh_sides(
    Problem problem, Scorer scorer, const int* columns, Py_ssize_t n, SplitInfo* infos
) noexcept nogil:
    """Draw the thresholds. The sides of column i become groups i and n + i."""
    cdef OpenNode* node = scorer.node
    cdef const int* rows = node.items.rows.data()
    cdef const double* weights = weights_of(&node.items)
    cdef const double* panel
    cdef double[LANES] lows, highs, cuts, firsts, seconds
    cdef Py_ssize_t first = 0, stop, i, c, lane, index
    cdef const int* starts
    cdef bint is_needed
    cdef SplitInfo* info
    while first < n:
        index = problem.ranks.places[columns[first]] // LANES
        panel = problem.table.panels + index * problem.table.n_rows * LANES
        find_ranges(panel, rows, node.items.rows.size(), lows, highs)
        cuts, stop, is_needed = lows, first, problem.split.learn_gaps
        while stop < n and problem.ranks.places[columns[stop]] // LANES == index:
            lane, info = problem.ranks.places[columns[stop]] % LANES, &infos[columns[stop]]
            scorer.reset_info(info)
            info.status = info.status if lows[lane] < highs[lane] else CONSTANT
            is_needed |= lows[lane] < highs[lane]
            cuts[lane] = random_cut(lows[lane], highs[lane], uniform(node.seed, columns[stop]))
            info.threshold = cuts[lane]
            stop += 1
        for c in range(scorer.k):
            starts = &node.items.starts[node.present[c]]
            add_sides(panel, rows, weights, starts[0], starts[is_needed], cuts, firsts, seconds)
            for i in range(first, stop):
                lane = problem.ranks.places[columns[i]] % LANES
                scorer.of_class(c)[i], scorer.of_class(c)[n + i] = firsts[lane], seconds[lane]
        first = stop


cdef inline void find_ranges(
    const double* panel, const int* rows, Py_ssize_t n, double* lows, double* highs
) noexcept nogil:
    cdef double[LANES] low, high
    cdef const double* values
    cdef Py_ssize_t i, lane
    for lane in range(LANES):
        low[lane], high[lane] = INFINITY, -INFINITY
    for i in range(n):
        if i + AHEAD < n:
            prefetch(panel + <Py_ssize_t>rows[i + AHEAD] * LANES)
        values = panel + <Py_ssize_t>rows[i] * LANES
        for lane in range(LANES):  # NaN fails both comparisons
            low[lane] = values[lane] if values[lane] < low[lane] else low[lane]
            high[lane] = values[lane] if values[lane] > high[lane] else high[lane]
    for lane in range(LANES):
        lows[lane], highs[lane] = low[lane], high[lane]


cdef inline void add_sides(
    const double* panel, const int* rows, const double* weights, Py_ssize_t start, Py_ssize_t stop,
    const double* cuts, double* firsts, double* seconds,
) noexcept nogil:
    cdef double[LANES] cut, first, second
    cdef const double* values
    cdef uint64_t weight
    cdef Py_ssize_t i, lane
    for lane in range(LANES):
        cut[lane], first[lane], second[lane] = cuts[lane], 0, 0
    for i in range(start, stop):
        values = panel + <Py_ssize_t>rows[i] * LANES
        weight = bits_of(weights[i] if weights != NULL else 1)
        for lane in range(LANES):
            first[lane] += from_bits(weight & -<uint64_t>(values[lane] <= cut[lane]))
            second[lane] += from_bits(weight & -<uint64_t>(values[lane] > cut[lane]))
    for lane in range(LANES):
        firsts[lane], seconds[lane] = first[lane], second[lane]


cdef void score_sides(
    Scorer scorer, GapSearch gaps, const int* columns, Py_ssize_t n, SplitInfo* infos
) noexcept nogil:
    cdef Py_ssize_t c, i, known
    cdef double* groups
    cdef double gain, count, missing
    cdef bint is_allowed, any_missing = False, learns_gaps = scorer.problem.split.learn_gaps
    cdef SplitInfo* info
    for c in range(scorer.k):
        groups, count = scorer.of_class(c), scorer.node.counts[scorer.node.present[c]]
        for i in range(n):
            if infos[columns[i]].status == CONSTANT and not learns_gaps:
                groups[i], groups[n + i] = count, 0
            groups[2 * n + i] = groups[i] + groups[n + i]
            any_missing |= count - groups[2 * n + i] >= EPSILON
    scorer.measure(3 * n if any_missing else 2 * n + 1)  # else the first known group serves all

    for i in range(n):
        info, known = &infos[columns[i]], 2 * n + i * any_missing
        gain = scorer.impurities[known] - scorer.impurities[i] - scorer.impurities[n + i]
        scorer.gains[i] = gain / scorer.node.weight
        scorer.min_side_weight = scorer.side_minimum(scorer.weights[known])
        is_allowed = scorer.is_large_enough(i) & scorer.is_large_enough(n + i)
        scorer.direction = scorer.problem.direction(columns[i])
        is_allowed &= scorer.follows(scorer.direction, i, n)
        missing = 0
        for c in range(scorer.k if any_missing and learns_gaps else 0):
            scorer.known[c] = scorer.of_class(c)[known]
            missing += scorer.node.counts[scorer.node.present[c]] - scorer.known[c]
        scorer.learns_gaps = missing >= EPSILON and scorer.rows[known] > 0
        if is_allowed & (info.status != CONSTANT) & scorer.beats(i, info):
            scorer.take(i, n, info)
        if scorer.learns_gaps:
            info.status = NO_TEST if info.status == CONSTANT else info.status
            gaps.finish_info(info, 1)
        elif info.status == CANDIDATE:
            scorer.finish_info(info, 1)
