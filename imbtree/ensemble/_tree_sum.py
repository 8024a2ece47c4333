"""Log-odds that are a constant plus a sum of trees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from imbtree import _tree
from imbtree._utils.narrowing import narrow, widen
from imbtree.tree import Kind, Tree

# `Tree`'s arrays, less those that follow from these. `values` is each node's log-odds.
_INTEGERS = ("kind", "feature", "n_children", "n_listed", "listed_levels", "listed_branches")
_FLOATS = ("threshold", "cutoff", "counts", "share", "unlisted_share", "impurity", "values")
_ARRAYS = _INTEGERS + _FLOATS
MAX_LOG_ODDS = 1e100  # so that no sum overflows
Nodes = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class TreeSum:
    """The log-odds of one class. The trees lie end to end, since there may be thousands.

    Their `counts` have two columns: the other rows, and those of the class.
    """

    intercept: float
    nodes: Nodes
    n_levels: np.ndarray

    @classmethod
    def join(cls, intercept: float, parts: Sequence[Nodes], n_levels: np.ndarray) -> Self:
        """Make one sum of the nodes of several trees or sums, which are emptied to save memory."""
        nodes = {name: np.concatenate([part.pop(name) for part in parts]) for name in _ARRAYS}
        return cls(intercept, nodes, n_levels)

    @classmethod
    def constant(cls, n_rows: float, n_levels: np.ndarray) -> Self:
        """Return log-odds of 0, from one leaf."""
        nodes: Nodes = dict.fromkeys(["kind", "n_children", "n_listed"], np.zeros(1, np.int32))
        nodes |= dict.fromkeys(["listed_levels", "listed_branches"], np.zeros(0, np.int32))
        nodes |= dict.fromkeys(["threshold", "cutoff"], np.full(1, -2.0))
        nodes |= dict.fromkeys(["share", "unlisted_share"], np.ones(1))
        nodes |= dict.fromkeys(["impurity", "values"], np.zeros(1))
        nodes |= {"feature": np.full(1, -2, np.int32), "counts": np.array([[0.0, n_rows]])}
        return cls(0.0, nodes, n_levels)

    def __getstate__(self) -> dict[str, Any]:
        return {"intercept": self.intercept, "nodes": narrow(self.nodes), "n_levels": self.n_levels}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: state.get(name) for name in ("intercept", "nodes", "n_levels")})
        _require(isinstance(self.nodes, dict), "it has no nodes")
        vars(self)["nodes"] = widen(self.nodes, _INTEGERS)
        self.validate()

    def validate(self) -> None:
        """Raise ValueError unless the arrays describe trees that send each row to one leaf."""
        nodes: dict[str, Any] = self.nodes | {"n_levels": self.n_levels}
        n = np.size(nodes.get("kind", ()))
        for name in (*_ARRAYS, "n_levels"):
            array: Any = nodes.get(name)
            dtype = np.float64 if name in _FLOATS else np.int32
            _require(isinstance(array, np.ndarray) and array.dtype == dtype, f"it lacks {name}")
            length = array.size if name.startswith(("listed", "n_levels")) else n
            shape = (n, 2) if name == "counts" else (length,)
            _require(array.shape == shape, f"its {name} have the wrong shape")
        for name in "counts", "impurity":
            is_amount = np.isfinite(nodes[name]) & (nodes[name] >= 0)
            _require(is_amount.all(), f"its {name} are not amounts")
        is_sound = isinstance(self.intercept, float) and abs(self.intercept) < MAX_LOG_ODDS
        _require(is_sound and (abs(nodes["values"]) < MAX_LOG_ODDS).all(), "a value is too large")
        is_test = nodes["kind"] != Kind.LEAF
        _require((nodes["n_children"] == 2 * is_test).all(), "a test does not have two branches")
        _require(n and self.starts[-1] == n, "its last tree is cut short")
        _ = self.forest  # compiling checks the tests
        first = self.first_child[is_test]
        for share in nodes["share"], nodes["unlisted_share"]:
            is_whole = np.isin(share[first], [0, 1]) & (share[first] + share[first + 1] == 1)
            _require(is_whole.all(), "a test divides rows")

    def scaled(self, slope: float, shift: float) -> Self:
        """Return the sum whose log-odds are `slope` x these + `shift`."""
        nodes = self.nodes | {"values": slope * self.nodes["values"]}
        return type(self)(float(slope * self.intercept + shift), nodes, self.n_levels)

    @cached_property
    def starts(self) -> np.ndarray:
        """Each tree's first node, and then the number of nodes."""
        # Each tree has one node more than it has children.
        n_ended = np.cumsum(1 - self.nodes["n_children"])
        n_ended = np.maximum.accumulate(n_ended.clip(0))
        return np.append(0, np.diff(n_ended, prepend=0).nonzero()[0] + 1)

    @cached_property
    def first_child(self) -> np.ndarray:
        n_children = self.nodes["n_children"]
        n_roots = np.repeat(np.arange(1, len(self.starts)), np.diff(self.starts))
        firsts = n_roots + n_children.cumsum() - n_children
        return np.where(n_children, firsts, -1).astype(np.int32)

    @cached_property
    def forest(self) -> Any:
        """The trees, checked and laid out for `_tree.average`."""
        nodes = SimpleNamespace(**self.nodes, first_child=self.first_child)
        return _tree.compile_forest([nodes], [nodes.values[:, None]], self.n_levels, True)

    @cached_property
    def trees(self) -> list[Tree]:
        """Each tree apart. Its probabilities are its nodes' rates; `values` has what it adds."""
        whole, trees = self._as_tree(), []
        shared = ("costs", "tie_order", "n_levels")
        arrays = {name: array for name, array in vars(whole).items() if name not in shared}
        listed = np.append(0, whole.n_listed.cumsum())
        for start, stop in pairwise(self.starts.tolist()):
            nodes, levels = slice(start, stop), slice(listed[start], listed[stop])
            own = {k: v[levels if k.startswith("listed") else nodes] for k, v in arrays.items()}
            own["first_child"] = np.maximum(own["first_child"] - start, -1)
            trees.append(replace(whole, **own))
        return trees

    def joined(self) -> Tree:
        """Return all the tests as one `Tree` with many roots, to be read but not to predict.

        Its `counts` are parts of each node's own root.
        """
        whole = self._as_tree()
        roots = whole.weighted_n_node_samples[self.starts[:-1]].repeat(np.diff(self.starts))
        return replace(whole, counts=whole.counts / np.where(roots > 0, roots, 1)[:, None])

    def with_levels(self, joined: Tree) -> Self:
        """Return the sum with the columns and level codes of a renumbered copy of `joined()`."""
        names = "feature", "threshold", "cutoff", "listed_levels"
        codes = {name: getattr(joined, name) for name in names}
        return type(self)(self.intercept, self.nodes | codes, joined.n_levels)

    def _as_tree(self) -> Tree:
        counts = self.nodes["counts"]
        sizes = counts.sum(axis=1, keepdims=True)
        rates = np.divide(counts, sizes, np.full(counts.shape, 0.5), where=sizes > 0)
        return Tree(
            **{name: self.nodes[name] for name in _ARRAYS if name != "values"},
            first_child=self.first_child,
            weighted_n_node_samples=sizes[:, 0],
            probabilities=rates,
            scores=rates,
            costs=np.ones(2),
            tie_order=np.arange(2, dtype=np.int32),
            n_levels=self.n_levels,
        )

    @property
    def values(self) -> list[np.ndarray]:
        """What each node of each tree adds. A test has the mean over its training rows."""
        return np.split(self.nodes["values"], self.starts[1:-1])

    def importances(self) -> np.ndarray:
        """Return for each column how far its tests move the log-odds, summed over the rows."""
        nodes = self.nodes
        tests = (nodes["kind"] != Kind.LEAF).nonzero()[0]
        children = self.first_child[tests] + [[0], [1]]
        moves = abs(nodes["values"][children] - nodes["values"][tests])
        totals = (moves**2 * nodes["counts"].sum(axis=1)[children]).sum(axis=0)
        return np.bincount(nodes["feature"][tests], totals, len(self.n_levels))


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(f"The sum of trees is corrupt: {fault}.")
