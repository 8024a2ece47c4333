"""A fit's own sorted lists, which growth then partitions in place."""

from libc.stdint cimport uint8_t, uint32_t
from libcpp.vector cimport vector

from .ranks cimport MARKED, MISSING, TIED, RankedTable, row_of
from .sorting cimport sort_columns
from .target cimport Target

import numpy as np

cdef enum:
    BLOCK = 256
    KEPT = 2  # beside MARKED, in a row's flags


cdef root_lists(Problem problem, int n_threads):
    """Return a list of the target's rows for each sorted column."""
    cdef RankedTable ranks = problem.ranks
    cdef Py_ssize_t place, n_known, n_lists = ranks.sorted_columns.size()
    if ranks.lists != NULL:
        array = select_rows(problem)
    elif problem.target.rows == NULL:
        array = sort_columns(ranks, problem.target, n_threads, problem.interrupt)
    else:
        raise ValueError("Only a shared table can be fitted on some of its rows.")
    cdef uint32_t[:, ::1] lists = array
    problem.is_crowded.resize(n_lists)
    with nogil:
        for place in range(n_lists if problem.split.min_gap > 0 else 0):
            problem.interrupt.poll()
            n_known = problem.target.n_rows
            while n_known and lists[place, n_known - 1] & MISSING:
                n_known -= 1
            problem.is_crowded[place] = tie_neighbours(
                problem, ranks.sorted_columns[place], &lists[place, 0], n_known
            )
    return array


cdef select_rows(Problem problem):
    cdef Target target = problem.target
    cdef Py_ssize_t i, place, n = problem.table.n_rows
    cdef Py_ssize_t n_lists = problem.ranks.sorted_columns.size()
    cdef uint32_t[::1] lists = np.empty(n_lists * target.n_rows + 1, np.uint32)  # one to spare
    cdef vector[uint8_t] flags
    cdef int row
    with nogil:
        flags.resize(n)
        for i in range(target.n_rows):
            row = target.row_at(i)
            flags[row] = KEPT | MARKED * (target.labels[row] != target.commonest)
        for place in range(n_lists):
            problem.interrupt.poll()
            select(problem.ranks.lists + place * n, n, flags.data(), &lists[place * target.n_rows])
    return np.asarray(lists[:n_lists * target.n_rows]).reshape(n_lists, target.n_rows)


cdef void select(
    const uint32_t* entries, Py_ssize_t n, const uint8_t* flags, uint32_t* out
) noexcept nogil:
    """Copy the kept entries. One stays tied only if an earlier one of its value is kept too."""
    cdef Py_ssize_t i
    cdef uint32_t flag, tied = 0
    for i in range(n):
        flag = flags[row_of(entries[i])]
        tied &= entries[i]
        out[0] = entries[i] & ~TIED | tied | flag & MARKED
        out += flag >= KEPT
        tied |= TIED * (flag >= KEPT)


cdef bint tie_neighbours(
    Problem problem, int column, uint32_t* entries, Py_ssize_t n
) noexcept nogil:
    """Flag the distinct values that are too close for a cut. Returns whether there are any."""
    cdef int rows[BLOCK + 1]
    cdef double values[BLOCK + 1]
    cdef Py_ssize_t start, size, i
    cdef bint is_close, is_crowded = False
    for start from 0 <= start < n by BLOCK:
        size = min(<Py_ssize_t>BLOCK + 1, n - start)
        for i in range(size):
            rows[i] = row_of(entries[start + i])
        problem.table.gather(column, rows, size, values)
        for i in range(1, size):
            is_close = not values[i - 1] + problem.split.min_gap < values[i]
            is_crowded |= is_close & (values[i - 1] != values[i])
            entries[start + i] |= TIED * is_close
    return is_crowded
