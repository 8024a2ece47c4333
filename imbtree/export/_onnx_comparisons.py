"""Trees whose every test is `value <= cutoff`, which runtimes have their quickest loop for."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from imbtree.tree import Kind, Tree

OTHER_LEVEL = -1  # the code of every level that no test needs


class Matrix(NamedTuple):
    """A float64 tensor with a column for each of `features`: numbers, level codes and NaN.

    `codes` has the sorted codes that each nominal column can hold, `OTHER_LEVEL` first.
    """

    name: str
    features: np.ndarray
    codes: Mapping[int, np.ndarray]


class Node(NamedTuple):
    """A comparison, or by default a leaf."""

    cutoff: float = 0.0
    if_true: int = -1
    if_false: int = -1
    gap_is_true: bool = False


class Run(NamedTuple):
    """Adjacent level codes that lead to one child."""

    last_code: float
    child: int


class Comparisons:
    """The nodes of trees that never divide a row, in one sequence, and then some added nodes.

    A nominal test becomes a binary search over its runs of codes. Several of those comparisons may
    lead to one child, as in the files of LightGBM's converter, so that no subtree is copied.

    Attributes
    ----------
    tree, feature, cutoff, if_true, if_false, gap_is_true : ndarray
        An entry for each node. `if_true` is -1 at a leaf.
    leaves : ndarray
        The leaves that rows can reach.
    """

    def __init__(self, trees: Sequence[Tree], codes: Mapping[int, np.ndarray]) -> None:
        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        sizes, kind = [tree.node_count for tree in trees], joined("kind")
        roots, tree = np.cumsum([0, *sizes[:-1]]), np.repeat(np.arange(len(trees)), sizes)
        is_test, self.leaves = kind != Kind.LEAF, np.flatnonzero(kind == Kind.LEAF)
        first = np.where(is_test, joined("first_child") + roots[tree], -1)
        children, gap_child = np.delete(np.arange(len(kind)), roots), np.zeros(len(kind), int)
        gap_child[is_test] = children[joined("share")[children] == 1]
        cutoff = np.where(kind == Kind.MISSING, np.inf, joined("cutoff"))
        nodes = np.column_stack([cutoff, first, first + 1, gap_child == first])

        self._n_nodes, origins = len(kind), list(range(len(kind)))
        self._added: list[Node] = []
        for test in np.flatnonzero(np.isin(kind, [Kind.MULTIWAY, Kind.EQUALS, Kind.SUBSET])):
            owner, root = trees[tree[test]], roots[tree[test]]
            runs = _runs(owner, test - root, codes[owner.feature[test - root]], root)
            # Each child must be some node's branch. Only a gap gets past a cutoff of infinity.
            unused = {root + c for c in owner.children(test - root)} - {run.child for run in runs}
            runs += [Run(np.inf, child) for child in sorted(unused)]
            nodes[test] = self._search(runs, gap_child[test], set())
            origins += [int(test)] * (self._n_nodes + len(self._added) - len(origins))

        nodes = np.vstack([nodes, np.reshape(self._added, (-1, len(Node._fields)))])
        self.tree, self.feature, self.cutoff = (
            tree[origins],
            joined("feature")[origins],
            nodes[:, 0],
        )
        self.if_true, self.if_false, self.gap_is_true = nodes[:, 1:].astype(np.int64).T

    def _search(self, runs: list[Run], gap_child: int, entered: set[int]) -> Node:
        """Return the comparison that halves two or more runs, and add those below it."""
        low, high = runs[: len(runs) // 2], runs[len(runs) // 2 :]
        if_false = self._lead_to(high, gap_child, entered)
        if if_false in entered:
            # onnxruntime lays out false branches first, and refuses one that it has met before.
            if_false = self._add(Node(np.inf, if_false, self._add(Node()), gap_is_true=True))
        entered.add(if_false)
        entered.add(if_true := self._lead_to(low, gap_child, entered))
        return Node(low[-1].last_code, if_true, if_false, any(r.child == gap_child for r in low))

    def _lead_to(self, runs: list[Run], gap_child: int, entered: set[int]) -> int:
        if len(runs) == 1:
            return runs[0].child
        return self._add(self._search(runs, gap_child, entered))

    def _add(self, node: Node) -> int:
        self._added.append(node)
        return self._n_nodes + len(self._added) - 1


def _runs(tree: Tree, node: int, codes: np.ndarray, root: int) -> list[Run]:
    """Group the sorted codes that a column can hold by the child of a nominal test."""
    children = tree.children(node)
    unlisted = int(tree.unlisted_share[children.start : children.stop].argmax())
    branches = np.full(len(codes), unlisted)
    for branch, levels in enumerate(tree.branch_levels(node)):
        if branch != unlisted:
            branches[codes.searchsorted(levels)] = branch
    ends = (branches[1:] != branches[:-1]).nonzero()[0]
    first = int(root) + children.start
    runs = map(Run, codes[ends].tolist(), (first + branches[ends]).tolist())
    return [*runs, Run(np.inf, first + int(branches[-1]))]
