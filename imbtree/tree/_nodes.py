"""A fitted tree as plain arrays: the one view that prediction, exports and files all read."""

from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from imbtree import _tree
from imbtree._utils.narrowing import narrow, widen

_INTEGERS = {"kind", "feature", "first_child", "n_children", "n_listed", "listed_levels"}
_INTEGERS |= {"listed_branches", "tie_order", "n_levels"}
# A pickle leaves out the first of each pair if it equals the second.
_TWINS = {"cutoff": "threshold", "unlisted_share": "share", "probabilities": "scores"}


class Kind(IntEnum):
    """What a node does with a row."""

    LEAF = 0
    THRESHOLD = 1  # value <= cutoff takes the first branch, the rest the second
    MULTIWAY = 2  # level i takes branch i
    EQUALS = 3  # the level whose code is `threshold` takes the first branch, others the second
    SUBSET = 4  # each branch lists its levels, and any other level goes by `unlisted_share`
    MISSING = 5  # any value takes the first branch, and a gap the second


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """The nodes of a fitted tree, breadth first from the root at 0.

    A row whose tested value is missing goes down every branch, weighted by the branch's `share`.
    Names that scikit-learn's `tree_` also has mean what they mean there.

    Attributes
    ----------
    kind, feature, threshold : ndarray of shape (node_count,)
        Each node's test. At a leaf `feature` and `threshold` are -2. A test for being missing has
        the threshold inf.
    cutoff : ndarray of shape (node_count,)
        What a numeric test compares with: `threshold`, or the greatest double that rounds to the
        same float32, so that both copies of a reading go the same way.
    first_child, n_children : ndarray of shape (node_count,)
        A node's children are adjacent. A leaf has -1 and 0.
    n_listed, listed_levels, listed_branches : ndarray
        How many level codes each node lists, and all of them in node order with their branches.
        `branch_levels` reads them.
    counts : ndarray of shape (node_count, n_classes)
        Training rows of each class, counting sample weights and fragments but not class weights.
    weighted_n_node_samples, impurity : ndarray of shape (node_count,)
        The node's weight and its entropy or Gini impurity, with class weights as in growth.
    share : ndarray of shape (node_count,)
        The part of a row with a missing value that the node gets from its parent. It is the node's
        part of the parent's rows, or 1 and 0 if the test sends gaps down one branch.
    unlisted_share : ndarray of shape (node_count,)
        The same for a row whose level was never seen, or is not listed by a SUBSET test.
    probabilities, scores : ndarray of shape (node_count, n_classes)
        What `predict_proba` reports, and what `predict` decides on. They differ only under
        Laplace smoothing.
    costs, tie_order : ndarray of shape (n_classes,)
        `predict` visits the classes in `tie_order`. A class takes over if its cost x score is more
        than 1e-6 above the best so far, which starts at 0.
    n_levels : ndarray of shape (n_features,)
        The number of levels of each column, and -1 if it is not nominal.
    """

    kind: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    cutoff: np.ndarray
    first_child: np.ndarray
    n_children: np.ndarray
    n_listed: np.ndarray
    listed_levels: np.ndarray
    listed_branches: np.ndarray
    counts: np.ndarray
    weighted_n_node_samples: np.ndarray
    impurity: np.ndarray
    share: np.ndarray
    unlisted_share: np.ndarray
    probabilities: np.ndarray
    scores: np.ndarray
    costs: np.ndarray
    tie_order: np.ndarray
    n_levels: np.ndarray

    def __getstate__(self) -> dict[str, np.ndarray]:
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        repeats = [
            name for name, twin in _TWINS.items() if np.array_equal(state[name], state[twin])
        ]
        kept = {name: array for name, array in state.items() if name not in repeats}
        return narrow(kept) | {"n_levels": self.n_levels}  # which many trees may share

    def __setstate__(self, state: dict[str, np.ndarray]) -> None:
        state = widen(state, _INTEGERS)
        vars(self).update({name: state[twin] for name, twin in _TWINS.items()} | state)
        self.validate()

    def __repr__(self) -> str:
        return f"Tree(node_count={self.node_count}, n_leaves={self.n_leaves})"

    def validate(self) -> None:
        """Raise ValueError unless the arrays describe a tree. Prediction checks this itself."""
        n, k = len(self.kind), len(self.costs)
        shapes: dict[str, tuple[int, ...]] = {"costs": (k,)}
        shapes |= dict.fromkeys(["counts", "probabilities", "scores"], (n, k))
        shapes |= dict.fromkeys(["weighted_n_node_samples", "impurity"], (n,))
        for name, shape in shapes.items():
            array = getattr(self, name)
            if array.shape != shape or not (np.isfinite(array) & (array >= 0)).all():
                raise ValueError(f"The tree is corrupt: its {name} are not {shape} amounts.")
        self.compile(self.scores)
        self.decide(self.scores[:1])

    def compile(self, values: np.ndarray) -> Any:
        """Lay the tree out to predict `values`, which has a row for each node."""
        return _tree.compile_forest([self], [np.ascontiguousarray(values)], self.n_levels)

    @cached_property
    def score_forest(self) -> Any:
        return self.compile(self.scores)

    @cached_property
    def probability_forest(self) -> Any:
        if self.probabilities is self.scores:
            return self.score_forest
        return self.compile(self.probabilities)

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """Return the index of the class predicted for each row of `scores`."""
        return _tree.decide(scores, self.costs, self.tie_order)

    def children(self, node: int) -> range:
        """Return a node's children, in the order of its branches."""
        return range(self.first_child[node], self.first_child[node] + self.n_children[node])

    def branch_levels(self, node: int) -> list[np.ndarray]:
        """Return the level codes that take each branch of a nominal test."""
        if self.kind[node] == Kind.SUBSET:
            listed = slice(self._listed_ends[node] - self.n_listed[node], self._listed_ends[node])
            levels, branches = self.listed_levels[listed], self.listed_branches[listed]
            return [levels[branches == 0], levels[branches == 1]]
        levels = np.arange(self.n_levels[self.feature[node]])
        if self.kind[node] == Kind.MISSING:
            return [levels, levels[:0]]
        if self.kind[node] == Kind.EQUALS:
            return [levels[levels == self.threshold[node]], levels[levels != self.threshold[node]]]
        return list(levels[:, None])

    @cached_property
    def _listed_ends(self) -> np.ndarray:
        return np.cumsum(self.n_listed)

    @cached_property
    def label(self) -> np.ndarray:
        """The index of the class that each node predicts."""
        return self.decide(self.scores)

    @cached_property
    def parent(self) -> np.ndarray:
        """Each node's parent, and -1 for the root."""
        return np.append(-1, np.repeat(np.arange(self.node_count), self.n_children))

    @cached_property
    def cover(self) -> np.ndarray:
        """Each node's part of its parent's training rows. It is `share`, unless that is 0 or 1."""
        above = self.n_node_samples[np.maximum(self.parent, 0)]
        return np.divide(self.n_node_samples, above, out=np.zeros(len(above)), where=above > 0)

    @cached_property
    def depth(self) -> np.ndarray:
        """The number of tests above each node."""
        n_numbered = 1 + np.cumsum(self.n_children)
        level_ends = [0, 1]
        while level_ends[-1] < self.node_count:
            level_ends.append(n_numbered[level_ends[-1] - 1])
        return np.repeat(np.arange(len(level_ends) - 1), np.diff(level_ends))

    def compute_feature_importances(self, normalize: bool = True) -> np.ndarray:
        """Return the decrease in impurity that each column's tests bring."""
        impurity = self.impurity * self.weighted_n_node_samples
        after = np.bincount(self.parent[1:], impurity[1:], self.node_count)
        is_test = self.kind != Kind.LEAF
        decrease = np.maximum(impurity - after, 0)[is_test]
        importances = np.bincount(self.feature[is_test], decrease, self.n_features)
        return importances / (
            (importances.sum() if normalize else self.weighted_n_node_samples[0]) or 1
        )

    @property
    def node_count(self) -> int:
        return len(self.kind)

    @property
    def n_leaves(self) -> int:
        return int(np.count_nonzero(self.kind == Kind.LEAF))

    @property
    def max_depth(self) -> int:
        return int(self.depth[-1])

    @property
    def n_features(self) -> int:
        return len(self.n_levels)

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def n_classes(self) -> np.ndarray:
        return np.array([len(self.costs)])

    @cached_property
    def n_node_samples(self) -> np.ndarray:
        return self.counts.sum(axis=1)

    @property
    def value(self) -> np.ndarray:
        return self.probabilities[:, None, :]

    @cached_property
    def children_left(self) -> np.ndarray:
        if self.n_children.max() > 2:
            raise AttributeError(
                "This tree has tests with more than two branches. Read first_child and n_children, "
                "or fit with binary_splits=True."
            )
        return self.first_child.astype(np.intp)

    @cached_property
    def children_right(self) -> np.ndarray:
        return self.children_left + (self.kind != Kind.LEAF)
