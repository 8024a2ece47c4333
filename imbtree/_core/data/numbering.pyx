"""Finds the numeric columns that have few enough distinct values to be counted."""

from libc.math cimport NAN, fabs
from libcpp.algorithm cimport sort

from ..platform.common cimport bits_of, from_bits
from ..platform.simd cimport vectorised
from ..platform.vectors cimport refill

cdef enum:
    BLOCK = 256
    SAMPLE = 4 * BLOCK
    GROUP = 16  # columns read together, since in a row-major table they share cache lines
    MAX_COUNTED = 65_535  # so that the numbers fit 16 bits

cdef extern from *:
    const uint64_t FREE "0x8000000000000000ULL"  # the bits of -0, which is no key
    const double ROUNDER "0x1.8p52"  # adding it leaves a whole number in the low bits


cdef int number_columns(
    RankedTable ranks, Py_ssize_t first, Py_ssize_t stop, Numbering* numberings, Interrupt interrupt
) except -1 nogil:
    """Fill in the numberings, which are indexed by column, of a range of columns."""
    cdef Py_ssize_t group, column, start, size, n_rows = ranks.table.n_rows
    cdef double most = n_rows / ranks.tuning.rows_per_counted_value
    cdef size_t limit = <size_t>min(most * 2 / max(ranks.n_classes, 2), MAX_COUNTED)
    cdef double values[BLOCK]
    cdef Numbering* numbering
    for group from first <= group < stop by GROUP:
        for start from 0 <= start < n_rows by BLOCK:
            size = min(<Py_ssize_t>BLOCK, n_rows - start)
            if start % (64 * BLOCK) == 0:
                interrupt.poll()
            for column in range(group, min(group + GROUP, stop)):
                numbering = &numberings[column]
                if ranks.table.n_levels[column] >= 0 or (start and numbering.numbers.empty()):
                    continue
                ranks.table.read(column, start, size, values)
                numbering.numbers.reserve(n_rows)
                numbering.numbers.resize(start + size)
                # Hardly a repeat in the first rows: counting is unlikely to pay, so stop hashing.
                if (
                    start == SAMPLE and numbering.distinct.size() > SAMPLE - SAMPLE // 64
                    or not number_block(numbering, values, size, limit, ranks.table.simd)
                ):
                    numbering.numbers.clear()
                    numbering.numbers.shrink_to_fit()
                    numbering.distinct.clear()
        for column in range(group, min(group + GROUP, stop)):
            numbering = &numberings[column]
            sort(numbering.distinct.begin(), numbering.distinct.end())
            numbering.distinct.shrink_to_fit()
            numbering.slots.clear()
            numbering.slots.shrink_to_fit()
    return 0


cdef int number_block(
    Numbering* numbering, const double* values, Py_ssize_t n, size_t limit, int simd
) except -1 nogil:
    """Set the last `n` numbers. Returns 0 as soon as there are too many distinct values."""
    cdef vector[Numbered]* distinct = &numbering.distinct
    cdef uint16_t* numbers = numbering.numbers.data() + numbering.numbers.size() - n
    cdef bint is_done = False
    cdef uint64_t[BLOCK] keys, homes
    cdef Slot* slot
    cdef Py_ssize_t i
    if 0 < distinct.size() <= 2:
        vectorised(simd, match_pair(
            values, n, distinct.front().first, distinct.back().first, numbers, &is_done
        ))
        if is_done:
            return 1
    if numbering.slots.size() <= 4 * distinct.size() + BLOCK:  # a sparse table rarely collides
        enlarge(numbering)
    vectorised(simd, hash_values(values, n, numbering.shift, keys, homes))
    cdef Slot* slots = numbering.slots.data()
    for i in range(n):
        slot = slots + homes[i]
        if slot.key != keys[i]:
            slot = find_slot(numbering, keys[i], homes[i])
            if slot.key == FREE:
                if distinct.size() >= limit:
                    return 0
                slot[0] = Slot(keys[i], distinct.size() + 1)
                distinct.push_back(Numbered(from_bits(keys[i]), slot.number))
        numbers[i] = slot.number
    return 1


cdef int enlarge(Numbering* numbering) except -1 nogil:
    cdef Numbered value
    numbering.shift = 55 if numbering.slots.empty() else numbering.shift - 1
    refill(numbering.slots, 1ULL << (64 - numbering.shift), Slot(FREE, 0))
    insert(numbering, Numbered(NAN, 0))
    for value in numbering.distinct:
        insert(numbering, value)
    return 0


cdef void insert(Numbering* numbering, Numbered value) noexcept nogil:
    cdef uint64_t key, home
    hash_values(&value.first, 1, numbering.shift, &key, &home)
    find_slot(numbering, key, home)[0] = Slot(key, value.second)


cdef inline int hash_values(
    const double* values, Py_ssize_t n, int shift, uint64_t* keys, uint64_t* homes
) noexcept nogil:
    """Small whole numbers are hashed as integers, whose runs the golden ratio spreads evenly."""
    cdef Py_ssize_t i
    cdef double rounded
    cdef bint is_small
    cdef uint64_t bits
    for i in range(n):
        keys[i] = bits = bits_of(values[i] + 0.0 if values[i] == values[i] else NAN)  # -0 becomes 0
        rounded = values[i] + ROUNDER
        is_small = (rounded - ROUNDER == values[i]) & (fabs(values[i]) <= MAX_COUNTED)
        bits = bits_of(rounded) if is_small else bits
        homes[i] = bits ^ bits >> 32
    for i in range(n):  # apart, since NEON cannot multiply 64-bit integers
        homes[i] = homes[i] * 0x9E3779B97F4A7C15ULL >> shift


cdef inline int match_pair(
    const double* values, Py_ssize_t n, double first, double second, uint16_t* numbers,
    bint* is_done,
) noexcept nogil:
    """Indicator columns are common, and comparing with two values is much faster than hashing."""
    cdef Py_ssize_t i, n_matched = 0
    cdef uint64_t number
    for i in range(n):
        number = 1 if values[i] == first else 2 if values[i] == second else 0
        numbers[i] = number
        n_matched += number != 0
    is_done[0] = n_matched == n


cdef inline Slot* find_slot(Numbering* numbering, uint64_t key, uint64_t i) noexcept nogil:
    """The slot from `i` on that holds a key, or the free one where it belongs."""
    while numbering.slots[i].key != key and numbering.slots[i].key != FREE:
        i = (i + 1) & (numbering.slots.size() - 1)
    return &numbering.slots[i]
