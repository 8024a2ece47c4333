"""Prediction as ONNX tensor operations, for trees that the standard operator cannot hold.

The standard operator sends a missing value down one branch. Here a list of fragments, each a
part of a row in one tree, goes down a level at each turn of a loop. One that lacks the tested
value becomes one for each branch, so the work is what `predict` does and not rows x nodes.
"""

from collections.abc import Callable, Sequence

import numpy as np

from imbtree.export._graph import Graph
from imbtree.export._view import splits_rows
from imbtree.tree import Kind, Tree

_BYTES_PER_NODE, _BYTES_PER_LEVEL = 68, 10
_BLOCK_FRAGMENTS = 8192  # at the roots: enough to repay each operator's call, and still in cache
_MAX_CELLS = 2**22  # fragments x outputs in a block whose values are all missing


class Traversal:
    """The nodes of all the trees, numbered in one sequence, as constants of a graph."""

    def __init__(
        self,
        graph: Graph,
        trees: Sequence[Tree],
        values: Sequence[np.ndarray],
        features: np.ndarray,
    ) -> None:
        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        graph.reserve(sum(table.nbytes + _BYTES_PER_NODE * len(table) for table in values))
        graph.reserve(_BYTES_PER_LEVEL * sum(len(tree.listed_levels) for tree in trees))
        sizes = [tree.node_count for tree in trees]
        self.roots = np.cumsum([0, *sizes[:-1]])
        self.n_trees, self.n_outputs = len(trees), values[0].shape[1]
        self.n_turns = 1 + max(tree.max_depth for tree in trees)
        self.kinds = joined("kind")
        n_cells = sum(tree.n_leaves if splits_rows(tree) else 1 for tree in trees) * self.n_outputs
        # onnxruntime logs a warning as it optimises blocks of one row.
        self.block_rows = max(2, min(_BLOCK_FRAGMENTS // self.n_trees, _MAX_CELLS // n_cells))
        self.values = graph.constant(np.concatenate(values))
        self.is_leaf = graph.constant(self.kinds == Kind.LEAF)
        self.slot = np.searchsorted(features, joined("feature"))
        self.cutoff = np.where(self.kinds == Kind.THRESHOLD, joined("cutoff"), joined("threshold"))
        self.first_child = joined("first_child") + np.repeat(self.roots, sizes)
        self.n_children = joined("n_children").astype(np.int64)
        # These two have each node's entry for a missing value, then for an unlisted level.
        shares = [joined("share"), joined("unlisted_share")]
        self.share = np.concatenate(shares)
        self.sole_branch = np.concatenate([self._sole_branches(share) for share in shares])
        self.stride = 1 + max(0, *(int(tree.n_levels.max()) for tree in trees))
        listers = np.repeat(np.arange(sum(sizes)), joined("n_listed"))
        self.listed = listers * self.stride + joined("listed_levels"), joined("listed_branches")

    def _sole_branches(self, share: np.ndarray) -> np.ndarray:
        """Return the branch that gets the whole row, or -1. Copies for others would be wasted."""
        children = np.delete(np.arange(len(share)), self.roots)
        parents = np.repeat(np.arange(len(share)), self.n_children)
        whole = share[children] == 1
        branches = np.full(len(share), -1)
        branches[parents[whole]] = (children - self.first_child[parents])[whole]
        return branches

    def run(self, g: Graph, X: str, combine: Callable[[Graph, str], str], width: int = 0) -> str:
        """Return what `combine` makes, block by block, of rows x trees x outputs.

        That is rows x outputs, or rows x `width` if one is given.
        """
        n_rows = g.Gather(g.Shape(X), 0)
        n_blocks = g.Div(g.Add(n_rows, self.block_rows - 1), self.block_rows)

        def block(g: Graph, turn: str) -> list[str]:
            # Stacked blocks must be of one size, so the last repeats its last row.
            size = g.Add(g.Div(g.Sub(n_rows, 1), n_blocks), 1)
            rows = g.Min(g.Add(g.Range(0, size, 1), g.Mul(turn, size)), g.Sub(n_rows, 1))
            return [g.constant(True), combine(g, self._sum_leaves(g, g.Gather(X, rows), size))]

        (blocks,) = g.loop(n_blocks, [], block)
        answers = g.Reshape(blocks, [-1, width or self.n_outputs])
        return g.Slice(answers, [0], g.Unsqueeze(n_rows, [0]))

    def _sum_leaves(self, g: Graph, X: str, n_rows: str) -> str:
        """Return each tree's answer to each row. Fragments add to the `owner` that they were."""
        n_owners = g.Mul(n_rows, [self.n_trees])
        owner = g.Range(0, g.Squeeze(n_owners), 1)
        cells, width = g.Reshape(X, [-1]), g.Gather(g.Shape(X), 1)
        row_start = g.column(g.Range(0, g.Size(X), width))
        row_start = g.Reshape(g.Tile(row_start, [1, self.n_trees]), [-1])

        def level(g: Graph, _: str, sums: str, *fragments: str) -> list[str]:
            at_leaf = g.take(self.is_leaf, fragments[1])
            sums = self._collect(g, sums, *_select(g, at_leaf, fragments))
            owner, node, weight = _select(g, g.Not(at_leaf), fragments)
            value = g.take(cells, g.Add(g.take(row_start, owner), g.take(self.slot, node)))
            fragments = self._advance(g, *self._branch(g, node, value), owner, node, weight)
            return [g.Greater(g.Size(node), 0), sums, *fragments]

        state = [
            (g.zeros(g.Concat(n_owners, [self.n_outputs], axis=0), np.float64), np.float64),
            (owner, np.int64),
            (g.Tile(self.roots, g.Unsqueeze(n_rows, [0])), np.int64),
            (g.Expand([1.0], n_owners), np.float64),
        ]
        return g.Reshape(g.loop(self.n_turns, state, level)[0], [-1, self.n_trees, self.n_outputs])

    def _collect(self, g: Graph, sums: str, owner: str, node: str, weight: str) -> str:
        parts = g.Mul(g.Gather(self.values, node), g.column(weight))
        places = g.Expand(g.column(owner), [1, self.n_outputs])
        return g.ScatterElements(sums, places, parts, reduction="add")

    def _branch(self, g: Graph, node: str, value: str) -> tuple[str, str]:
        """Return the branch that each value takes, or -1 for all, and where its shares start."""
        cutoff, missing = g.take(self.cutoff, node), g.IsNaN(value)
        branch = g.cast(g.Greater(value, cutoff), np.int64)
        for kind in sorted(set(self.kinds.tolist()) & {Kind.MULTIWAY, Kind.EQUALS, Kind.SUBSET}):
            applies = g.And(g.take(self.kinds == kind, node), g.Not(missing))
            code = g.cast(g.Where(applies, value, 0.0), np.int64)
            if kind == Kind.EQUALS:
                code = g.Where(g.Less(code, 0), code, g.cast(g.Not(g.Equal(value, cutoff)), int))
            elif kind == Kind.SUBSET:
                code = g.look_up(*self.listed, g.Add(g.Mul(node, self.stride), code))
            branch = g.Where(applies, code, branch)
        unlisted = g.Less(branch, 0)
        start = g.Where(unlisted, len(self.kinds), 0)
        sole_branch = g.take(self.sole_branch, g.Add(start, node))
        return g.Where(g.Or(missing, unlisted), sole_branch, branch), start

    def _advance(
        self, g: Graph, branch: str, start: str, owner: str, node: str, weight: str
    ) -> tuple[str, ...]:
        """Move each fragment to its child, or copy it to every child."""
        splits = g.Less(branch, 0)
        first = g.Add(g.take(self.first_child, node), g.Max(branch, 0))
        source, rank = _repeat(g, g.Where(splits, g.take(self.n_children, node), 1))
        child = g.Add(g.take(first, source), rank)
        share = g.take(self.share, g.Add(g.take(start, source), child))
        share = g.Where(g.take(splits, source), share, 1.0)
        return g.take(owner, source), child, g.Mul(g.take(weight, source), share)


def _select(g: Graph, mask: str, vectors: Sequence[str]) -> list[str]:
    positions = g.Reshape(g.NonZero(mask), [-1])
    return [g.take(vector, positions) for vector in vectors]


def _repeat(g: Graph, counts: str) -> tuple[str, str]:
    """Return, for `counts[i]` >= 1 copies of each i, the i and the number of the copy."""
    starts, total = g.CumSum(counts, 0, exclusive=1), g.ReduceSum(counts)
    marks = g.ScatterElements(g.zeros(total, np.int64), starts, g.Expand([1], g.Shape(counts)))
    source = g.Sub(g.CumSum(marks, 0), 1)
    return source, g.Sub(g.Range(0, g.Squeeze(total), 1), g.take(starts, source))
