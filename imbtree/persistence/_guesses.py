"""Works out a tree's numbers from its leaves' counts, so that a file holds only the errors.

These rules are part of format 2, and must not follow later changes to the fit. A wrong guess costs
room and nothing else. They use only +, -, x and /, in a fixed order, so all machines agree.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from imbtree.persistence._file import require

MAX_LEVELS = 256  # each takes a turn of a Python loop

Arrays = dict[str, np.ndarray]
# Takes a field's name, some of its positions and their guesses, and returns their true values.
Settle = Callable[[str, Any, np.ndarray], np.ndarray]


class Shape:
    """Which node is whose child, for trees that lie end to end. It checks that they are trees."""

    def __init__(self, sizes: np.ndarray, tests: np.ndarray, n_children: np.ndarray) -> None:
        """Take each tree's number of nodes, the nodes that are tests, and their branches."""
        self.n_nodes, self.tests = int(sizes.sum()), tests
        self.roots, self.tree = sizes.cumsum() - sizes, np.repeat(np.arange(len(sizes)), sizes)
        n_branches = np.bincount(self.tree[tests], n_children, len(sizes))
        require((n_children >= 2).all() and (n_branches == sizes - 1).all(), "a tree is misshapen")
        children = np.delete(np.arange(self.n_nodes), self.roots)
        self.parent = np.arange(self.n_nodes)
        self.parent[children] = tests.repeat(n_children)
        require((self.parent[children] < children).all(), "a node has no parent")
        self.first = np.full(self.n_nodes, -1)
        self.first[tests] = children[n_children.cumsum() - n_children]
        self.leaves = np.flatnonzero(self.first < 0)

        counts = np.zeros(self.n_nodes, np.int64)
        counts[tests] = n_children
        self.levels = [self.roots]  # the nodes of each depth
        while len(self.levels) < MAX_LEVELS and (own := counts[self.levels[-1]]).any():
            starts = self.first[self.levels[-1]] - (own.cumsum() - own)
            self.levels.append(starts.repeat(own) + np.arange(own.sum()))
        self.shallow_tests = [level[self.first[level] >= 0] for level in self.levels]
        is_apart = np.ones(self.n_nodes, bool)
        is_apart[np.concatenate(self.shallow_tests)] = False
        self.apart = np.flatnonzero(is_apart)  # the leaves, and the tests below the last level


@np.errstate(all="ignore")
def settle_fields(shape: Shape, hints: Arrays, fields: list[str], settle: Settle) -> None:
    """Guess each of `fields`, from the hints and from the fields that are already settled.

    A field with a row for each class has the nodes on its last axis.
    """
    everywhere = slice(None)
    counts = np.zeros((len(hints["whole_counts"]), shape.n_nodes))
    _settle_upwards(shape, "counts", counts, hints["whole_counts"], settle, _add_two)
    sizes = _total(counts)
    cover = sizes / sizes[shape.parent]
    for name in "share", "unlisted_share":
        settle(name, everywhere, _shares(shape, hints[name], cover))
    settle("impurity", everywhere, impurity(counts, bool(hints["is_gini"][0])))
    if "values" in fields:

        def mean_of_two(values: np.ndarray, first: np.ndarray) -> np.ndarray:
            total = sizes[first] * values[first] + sizes[first + 1] * values[first + 1]
            return total / (sizes[first] + sizes[first + 1])

        zeros = np.zeros(len(shape.apart))
        _settle_upwards(shape, "values", np.zeros(shape.n_nodes), zeros, settle, mean_of_two)
    if "scores" in fields:
        settle("weighted_n_node_samples", everywhere, sizes)
        guesses = _smoothed_rates(shape, counts, cover, hints["smoothing"].view(float)[shape.tree])
        others = settle("scores", np.s_[:-1], guesses[:-1])
        settle("scores", -1, guesses[-1] - _total(others - guesses[:-1]))
    if "probabilities" in fields:
        settle("probabilities", everywhere, (counts + 1) / (sizes + len(counts)))


def impurity(counts: np.ndarray, is_gini: bool) -> np.ndarray:
    """Return each node's Gini impurity or entropy, without class weights."""
    sizes = _total(counts)
    if is_gini:
        return (sizes - _total(counts * counts) / sizes) / sizes
    return (_x_log_x(sizes) - _total(_x_log_x(counts))) / sizes


def _settle_upwards(
    shape: Shape,
    name: str,
    values: np.ndarray,
    at_leaves: np.ndarray,
    settle: Settle,
    from_children: Callable[[np.ndarray, np.ndarray], np.ndarray],
) -> None:
    values[..., shape.apart] = settle(name, np.s_[..., shape.apart], at_leaves)
    for tests in reversed(shape.shallow_tests):
        guesses = from_children(values, shape.first[tests])
        values[..., tests] = settle(name, np.s_[..., tests], guesses)


def _add_two(counts: np.ndarray, first: np.ndarray) -> np.ndarray:
    return counts.take(first, axis=1) + counts.take(first + 1, axis=1)


def _total(table: np.ndarray) -> np.ndarray:
    """Add the classes in order, which `sum` does not promise."""
    return reduce(np.add, table, np.zeros(table.shape[1]))


def _shares(shape: Shape, branches: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """`branches` has for each test the branch that takes a whole row, or -1 if it is divided."""
    taken = np.full(shape.n_nodes, -1)
    taken[shape.tests] = np.where(branches < 0, -1, shape.first[shape.tests] + branches)
    taken = taken[shape.parent]
    shares = np.where(taken < 0, cover, taken == np.arange(shape.n_nodes))
    shares[shape.roots] = 1
    return shares


def _smoothed_rates(
    shape: Shape, counts: np.ndarray, cover: np.ndarray, smoothing: np.ndarray
) -> np.ndarray:
    parts = (counts + smoothing * cover) / (counts.take(shape.parent, axis=1) + smoothing)
    masses = counts.copy()
    for level in shape.levels[1:]:
        level = level[smoothing[level] != 0]
        masses[:, level] = masses.take(shape.parent[level], axis=1) * parts.take(level, axis=1)
    return masses / _total(masses)


def _x_log_x(x: np.ndarray) -> np.ndarray:
    """Return x log2(x) by the series of atanh, since `log2` differs between machines."""
    n_whole = x.max(initial=0) + 1
    if 2 * n_whole < x.size and x.min() >= 0 and ((whole := x.astype(np.intp)) == x).all():
        return _x_log_x(np.arange(n_whole))[whole]
    m, e = np.frexp(x)
    is_low = m < 0.7071067811865476
    m, e = m + m * is_low, e - is_low
    s = (m - 1) / (m + 1)
    s4 = (s2 := s * s) * s2
    even = 1 + s4 * (1 / 5 + s4 * (1 / 9 + s4 * (1 / 13 + s4 * (1 / 17))))
    odd = 1 / 3 + s4 * (1 / 7 + s4 * (1 / 11 + s4 * (1 / 15)))
    return x * (e + 2.8853900817779268 * s * (even + s2 * odd)) + 0.0
