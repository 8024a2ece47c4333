"""The best cut on a sorted column, found by scoring little more than its class boundaries.

Gain is convex along a run of one class, so no cut inside a run beats both of its ends. One can
still matter to C4.5, whose standing cut yields only to a gain that is higher by a tolerance:
where gain climbs more slowly than that, the run is scored cut by cut.
"""

cimport cython
from libc.math cimport INFINITY

from ..data.ranks cimport MARKED, MISSING, TIED, row_of
from ..platform.masks cimport first_bits, flagged, prefetch_word
from ..platform.simd cimport WIDEST, count_bits, leading_zeros, lowest_bit, vectorised
from .open_node cimport CONSTANT, list_at, weight_of
from .score cimport GROUPS, CutRange, Minima, large_enough

cdef enum:
    SKIP = 16
    AHEAD = 512
    SCREENED_CLASSES = 3
    SCREENED_ROWS = 12

cdef struct Word:  # a bit for each of up to 64 entries
    uint64_t cuts  # the next entry has a higher value
    uint64_t marked  # the class is not the commonest
    uint64_t next_marked


@cython.final
cdef class SortedSearch:
    """One thread's scratch."""

    def __cinit__(self, Problem problem not None, GapSearch gaps not None):
        self.problem, self.ranks, self.scorer, self.gaps = problem, problem.ranks, gaps.column, gaps
        self.target = self.problem.target
        self.fine_scorer = Scorer(self.problem)
        self.fine_scorer.best_side = self.scorer.best_side
        self.screen = CutScreen(self.scorer)
        self.slots.resize(self.target.n_classes)
        self.sums.resize(self.target.n_classes + 1)
        self.fine_sums.resize(self.target.n_classes + 1)
        self.missing.resize(self.target.n_classes)

    cdef int begin_node(self, OpenNode* node) except -1 nogil:
        cdef int c
        self.node = node
        self.fine_scorer.begin_node(node)
        self.slots[self.target.commonest] = node.present.size()  # the spare, if it is absent
        for c in range(<int>node.present.size()):
            self.slots[node.present[c]] = c
        self.common_slot = self.slots[self.target.commonest]
        self.is_marked_pair = node.present.size() == 2 and self.common_slot < 2
        self.is_screened = (
            node.present.size() >= SCREENED_CLASSES and node.items.rows.size() >= SCREENED_ROWS
            and node.row_weights == NULL and not self.problem.split.gini
        )
        return self.screen.begin_node() if self.is_screened else 0

    cdef void search(self, int column, SplitInfo* info) noexcept nogil:
        cdef Py_ssize_t c, place = self.ranks.places[column]
        self.column, self.entries = column, list_at(self.node, place)
        self.is_crowded = self.problem.is_crowded[place]
        self.scorer.direction = self.fine_scorer.direction = self.problem.direction(column)
        cdef Py_ssize_t n = self.drop_missing()
        self.scorer.reset_info(info)
        self.scorer.begin_column(self.missing.data(), True)
        if n < 2 or self.is_constant(n):
            if n and self.scorer.learns_gaps:
                self.gaps.finish_info(info, 0)
            else:
                info.status = CONSTANT
            return

        cdef Scan scan
        scan.first_cut = self.smallest_side(0, 1, n) - 1
        scan.last_cut = n - 1 - self.smallest_side(n - 1, -1, n)
        if self.is_screened and self.choose_screened(&scan, info):
            self.gaps.finish_info(info, scan.n_cuts)
            return
        scan.start = scan.n_cuts = scan.n_listed = 0
        scan.sums = self.sums.data()
        for c in range(self.scorer.k):
            scan.sums[c] = 0
        while scan.start <= scan.last_cut >= scan.first_cut:
            vectorised(self.problem.table.simd, list_cuts(WIDEST, self, self.scorer, &scan,
                       False))
            if scan.n_listed:
                self.choose(&scan, info)
        self.gaps.finish_info(info, scan.n_cuts)

    cdef bint choose_screened(self, Scan* scan, SplitInfo* info) noexcept nogil:
        """Rate only the cut that the screen finds. Returns False if it finds no clear best."""
        if scan.first_cut > scan.last_cut:
            return False
        self.screen.begin_column()
        vectorised(self.problem.table.simd, screen_cuts(WIDEST, self, scan))
        if not self.screen.put_clear_best(self.entries):
            return scan.n_cuts == 0
        self.scorer.rate_cuts(1)
        scan.n_listed, scan.positions[0] = 1, self.screen.position
        if self.scorer.beats(0, info):
            self.take(self.scorer, scan, 0, info)
        return self.scorer.gains[0] > -INFINITY

    cdef Py_ssize_t drop_missing(self) noexcept nogil:
        """Add up the entries that lack a value, which are last. Returns the number of others."""
        cdef const uint32_t* entries = self.entries
        cdef Py_ssize_t n = self.node.items.rows.size()
        cdef double common = 0
        cdef int c, row
        for c in self.node.present:
            self.missing[c] = 0
        while n and entries[n - 1] & MISSING:
            n -= 1
            row = row_of(entries[n])
            if entries[n] & MARKED:
                self.missing[self.target.labels[row]] += weight_of(self.node, row)
            else:
                common += weight_of(self.node, row)
        self.missing[self.target.commonest] = common
        return n

    cdef bint is_constant(self, Py_ssize_t n) noexcept nogil:
        cdef double[2] values
        if not self.entries[1] & self.entries[n - 1] & TIED:
            return False
        self.ranks.read_pair(self.column, self.entries[0], self.entries[n - 1], values)
        return values[0] == values[1]

    cdef uint64_t find_gaps(self, const uint32_t* entries, uint64_t ties) noexcept nogil:
        """Which of a crowded list's ties have opened, as the entries between them left."""
        cdef int rows[128]
        cdef double values[128]
        cdef double min_gap = self.problem.split.min_gap
        cdef uint64_t left = ties, gaps = 0
        cdef Py_ssize_t i, n = 2 * count_bits(ties)
        for i in range(0, n, 2):
            rows[i] = row_of(entries[lowest_bit(left)])
            rows[i + 1] = row_of(entries[lowest_bit(left) + 1])
            left &= left - 1
        self.problem.table.gather(self.column, rows, n, values)
        for i in range(0, n, 2):
            gaps |= ties & -ties & -<uint64_t>(values[i] + min_gap < values[i + 1])
            ties &= ties - 1
        return gaps

    cdef Py_ssize_t smallest_side(
        self, Py_ssize_t end, Py_ssize_t step, Py_ssize_t n
    ) noexcept nogil:
        """How many entries from one end make a side that is large enough."""
        cdef Minima least = self.scorer.minima()
        cdef const double* factors = self.node.factors.data()
        cdef double weight, rare, side_rows = 0, side_weight = 0, side_rare = 0
        cdef Py_ssize_t i, n_marked, slot, n_skipped = 0, common = self.common_slot
        cdef const uint32_t* entries
        cdef int row
        # Where the marks alone give the weight, pass over whole groups that are not enough.
        while self.is_marked_pair and self.node.row_weights == NULL and n_skipped + SKIP <= n:
            entries, n_marked = self.entries + end + step * n_skipped - (SKIP - 1) * (step < 0), 0
            for i in range(SKIP):
                n_marked += entries[i] & MARKED
            weight = side_weight + n_marked * factors[1 - common]
            weight += (SKIP - n_marked) * factors[common]
            rare = side_rare + (SKIP - n_marked if self.node.favoured_slot == common else n_marked)
            if large_enough(side_rows + SKIP, weight, rare, least):
                break
            n_skipped, side_rows, side_weight = n_skipped + SKIP, side_rows + SKIP, weight
            side_rare = rare
        for i in range(n_skipped, n):
            row = row_of(self.entries[end + i * step])
            if self.is_marked_pair:
                slot = common ^ (self.entries[end + i * step] & MARKED)
            else:
                slot = self.slots[self.target.labels[row]]
            weight = weight_of(self.node, row)
            side_rows += weight
            side_weight += weight * factors[slot]
            side_rare += weight * (slot == self.node.favoured_slot)
            if large_enough(side_rows, side_weight, side_rare, least):
                return i + 1
        return n

    cdef void choose(self, Scan* scan, SplitInfo* info) noexcept nogil:
        """Try each listed cut. The last stays listed, to start the next run."""
        cdef Py_ssize_t i, c, n = scan.n_listed
        self.scorer.rate_cuts(n)
        cdef CutRange cuts = self.scorer.best_range(n, info)
        # Which cut of a slow climb wins depends on all those before it.
        if cuts.first and self.climbs_slowly(cuts.first):
            cuts.first = 0
        for i in range(cuts.first, cuts.stop):
            if self.scorer.beats(i, info) and i and self.climbs_slowly(i):
                self.choose_within(scan, i, info)
            if self.scorer.beats(i, info):
                self.take(self.scorer, scan, i, info)
        scan.positions[0], scan.n_listed = scan.positions[n - 1], 1
        for c in range(self.scorer.k):
            self.scorer.of_class(c)[0] = self.scorer.of_class(c)[n - 1]

    cdef bint climbs_slowly(self, Py_ssize_t cut) noexcept nogil:
        """Whether the step up to a listed cut may be within the tolerance.

        By convexity a run's last step is at least its mean step.
        """
        cdef double rise = self.scorer.gains[cut] - self.scorer.gains[cut - 1]
        cdef double run = self.scorer.rows[cut] - self.scorer.rows[cut - 1]
        return rise * self.node.lightest <= self.problem.split.tie * run

    cdef void choose_within(self, Scan* outer, Py_ssize_t cut, SplitInfo* info) noexcept nogil:
        """Let every cut between a listed one and the one before it compete with the best split."""
        cdef Scan run
        cdef Py_ssize_t i, c
        run.start = run.first_cut = outer.positions[cut - 1] + 1
        run.last_cut, run.n_cuts = outer.positions[cut] - 1, 0
        run.sums = self.fine_sums.data()
        for c in range(self.scorer.k):
            run.sums[c] = self.scorer.of_class(c)[cut - 1]
        self.fine_scorer.begin_column(self.missing.data(), True)
        while run.start <= run.last_cut:
            run.n_listed = 0
            vectorised(self.problem.table.simd, list_cuts(WIDEST, self, self.fine_scorer, &run,
                       True))
            self.fine_scorer.rate_cuts(run.n_listed)
            for i in range(run.n_listed):
                if self.fine_scorer.beats(i, info):
                    self.take(self.fine_scorer, &run, i, info)

    cdef void take(
        self, Scorer scorer, Scan* scan, Py_ssize_t cut, SplitInfo* info
    ) noexcept nogil:
        scorer.take(cut, scan.n_listed, info)
        info.below, info.above = scan.positions[cut], scan.positions[cut] + 1


cdef inline int list_cuts(
    int level, SortedSearch search, Scorer scorer, Scan* scan, bint every
) noexcept nogil:
    """Put the first side of each cut worth scoring in the scorer, until it is full."""
    cdef bint two_classes = search.is_marked_pair
    cdef bint in_tie = True
    cdef Py_ssize_t size, before_first
    cdef uint64_t wanted
    cdef Word word
    while scan.start <= scan.last_cut and scan.n_listed <= MAX_CUTS - 65:
        size = min(scan.last_cut + 1 - scan.start, 64)
        prefetch_word(search.entries + scan.start + AHEAD)
        word = read_word(level, search, search.entries + scan.start, size)
        before_first = scan.first_cut - scan.start
        word.cuts = without_first(word.cuts, before_first)
        scan.n_cuts += count_bits(word.cuts)
        wanted = word.cuts if every else boundaries(word, two_classes, in_tie or before_first >= 0)
        in_tie = not word.cuts >> 63
        # The last cut ends the stretch, or comes before a tie whose classes are not yet known.
        if word.cuts and (
            in_tie or scan.start + 64 > scan.last_cut
            or search.entries[scan.start + 65] & TIED
        ):
            wanted |= 1ULL << (63 - leading_zeros(word.cuts))
        if two_classes and search.node.row_weights == NULL:
            list_by_bits(scorer, scan, search.common_slot, word.marked, wanted)
        else:
            list_by_weights(search, scorer, scan, word.marked, wanted, size)
        scan.start += size


cdef inline int screen_cuts(int level, SortedSearch search, Scan* scan) noexcept nogil:
    cdef Py_ssize_t start, size
    cdef uint64_t cuts
    scan.n_cuts = 0
    for start from 0 <= start <= scan.last_cut by 64:
        size = min(scan.last_cut + 1 - start, 64)
        cuts = read_word(level, search, search.entries + start, size).cuts
        cuts = without_first(cuts, scan.first_cut - start)
        scan.n_cuts += count_bits(cuts)
        search.screen.add_word(search.entries, start, size, cuts)
    return 0


cdef inline uint64_t without_first(uint64_t bits, Py_ssize_t n) noexcept nogil:
    return bits if n <= 0 else bits >> n << n if n < 64 else 0


cdef inline Word read_word(
    int level, SortedSearch search, const uint32_t* entries, Py_ssize_t size
) noexcept nogil:
    cdef uint64_t ties = flagged(level, entries + 1, size, TIED)
    cdef uint64_t next_marked = flagged(level, entries + 1, size, MARKED)
    if search.is_crowded and ties:
        ties ^= search.find_gaps(entries, ties)
    return Word(
        ~ties & first_bits(size), (next_marked << 1 | entries[0] & MARKED) & first_bits(size),
        next_marked,
    )


cdef inline uint64_t boundaries(Word word, bint two_classes, bint with_first) noexcept nogil:
    """The cuts beside a change of class, or beside tied values whose class changes.

    A tie can span words, so the first cut is included on request.
    """
    cdef uint64_t changes = (
        word.marked ^ word.next_marked if two_classes else word.marked | word.next_marked
    )
    cdef uint64_t ties = ~word.cuts, mixed = changes & ties
    # Addition carries a bit up through its tie; shifts that double spread it down.
    cdef uint64_t wanted = changes | ((mixed | with_first) + ties)
    cdef int shift = 1
    while mixed and shift < 64:
        mixed |= ties & mixed >> shift
        ties &= ties >> shift
        shift *= 2
    return (wanted | mixed >> 1) & word.cuts


cdef inline void list_by_bits(
    Scorer scorer, Scan* scan, int common, uint64_t marked, uint64_t wanted
) noexcept nogil:
    """With two classes and no weights, a side's counts are counts of bits."""
    cdef double* commons = scorer.of_class(common)
    cdef double* others = scorer.of_class(1 - common)
    cdef Py_ssize_t position, n_marked, n = scan.n_listed, start = scan.start
    cdef Py_ssize_t before = <Py_ssize_t>scan.sums[1 - common]
    while wanted:
        position = start + lowest_bit(wanted)
        n_marked = before + count_bits(marked & (wanted ^ (wanted - 1)))
        scan.positions[n], commons[n], others[n] = position, position + 1 - n_marked, n_marked
        wanted &= wanted - 1
        n += 1
    scan.n_listed = n
    scan.sums[1 - common] = before + count_bits(marked)


cdef inline void list_by_weights(
    SortedSearch search, Scorer scorer, Scan* scan, uint64_t marked, uint64_t wanted,
    Py_ssize_t size,
) noexcept nogil:
    cdef const uint32_t* entries = search.entries + scan.start
    cdef double* sums = scan.sums
    cdef double* groups = scorer.of_class(0)
    cdef Py_ssize_t i, c, n = scan.n_listed
    cdef double commons[64]
    cdef double running = sums[search.common_slot]
    cdef uint64_t events = marked | wanted
    cdef int row
    for i in range(size):
        running += weight_of(search.node, row_of(entries[i])) * <int>(~entries[i] & MARKED)
        commons[i] = running
    while events:
        i = lowest_bit(events)
        events &= events - 1
        row = row_of(entries[i])
        sums[search.slots[search.problem.target.labels[row]]] += weight_of(search.node, row)
        for c in range(scorer.k):
            groups[c * GROUPS + n] = sums[c]
        groups[search.common_slot * GROUPS + n] = commons[i]
        scan.positions[n] = scan.start + i
        n += wanted >> i & 1
    scan.n_listed = n
    sums[search.common_slot] = running
