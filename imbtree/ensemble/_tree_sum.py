"""Log-odds that are a constant plus a sum of trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, Self

import numpy as np

from imbtree import _tree
from imbtree.tree import Kind, Tree

# `Tree`'s arrays, less those that follow from these. `values` is each node's log-odds.
_ARRAYS = (
    *("kind", "feature", "threshold", "cutoff", "n_children", "n_listed", "counts", "share"),
    *("unlisted_share", "impurity", "listed_levels", "listed_branches", "values"),
)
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
        """Make one sum of the nodes of several trees or sums."""
        nodes = {name: np.concatenate([part[name] for part in parts]) for name in _ARRAYS}
        return cls(intercept, nodes, n_levels)

    @classmethod
    def from_trees(
        cls, intercept: float, trees: Sequence[Tree], values: Sequence[np.ndarray]
    ) -> Self:
        parts = [vars(tree) | {"values": own} for tree, own in zip(trees, values, strict=True)]
        return cls.join(intercept, parts, trees[0].n_levels)

    @classmethod
    def constant(cls, n_rows: float, n_levels: np.ndarray) -> Self:
        """Return log-odds of 0, from one leaf."""
        nodes: Nodes = dict.fromkeys(["kind", "n_children", "n_listed"], np.zeros(1, np.int32))
        nodes |= dict.fromkeys(["listed_levels", "listed_branches"], np.zeros(0, np.int32))
        nodes |= dict.fromkeys(["threshold", "cutoff"], np.full(1, -2.0))
        nodes |= dict.fromkeys(["share", "unlisted_share"], np.ones(1))
        nodes |= dict.fromkeys(["impurity", "values"], np.zeros(1))
        nodes |= {"feature": np.full(1, -2, np.int32), "counts": np.array([[0, n_rows]])}
        return cls(0.0, nodes, n_levels)

    def __getstate__(self) -> dict[str, Any]:
        return {"intercept": self.intercept, "nodes": self.nodes, "n_levels": self.n_levels}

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
        nodes, trees = self.nodes, []
        sizes = nodes["counts"].sum(axis=1)
        rates = np.divide(nodes["counts"].T, sizes, np.full((2, len(sizes)), 0.5), where=sizes > 0)
        listed = np.append(0, nodes["n_listed"].cumsum())
        for start, stop in pairwise(self.starts.tolist()):
            own, levels = slice(start, stop), slice(listed[start], listed[stop])
            arrays = {
                name: nodes[name][levels if name.startswith("listed") else own]
                for name in _ARRAYS[:-1]
            }
            arrays["scores"] = arrays["probabilities"] = np.ascontiguousarray(rates[:, own].T)
            arrays["first_child"] = np.maximum(self.first_child[own] - start, -1)
            arrays |= {"costs": np.ones(2), "tie_order": np.arange(2, dtype=np.int32)}
            trees.append(Tree(**arrays, weighted_n_node_samples=sizes[own], n_levels=self.n_levels))
        return trees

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
