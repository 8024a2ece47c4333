"""The arrays of one tree or of a vote's members, in each version of the format."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from imbtree.persistence._file import Body, put_integers, require
from imbtree.persistence._guesses import Arrays
from imbtree.persistence._nodes import (
    INTEGERS,
    OF_LAPLACE_TREE,
    OF_TREE,
    TESTED,
    read_nodes,
    write_nodes,
)
from imbtree.tree import SingleTree


def write_trees(body: bytearray, models: Sequence[SingleTree]) -> None:
    """Add the models' trees, end to end."""
    trees = [model.tree_ for model in models]
    is_laplace = not all(np.array_equal(tree.probabilities, tree.scores) for tree in trees)
    fields = OF_LAPLACE_TREE if is_laplace else OF_TREE
    names = INTEGERS + TESTED + fields
    nodes = {name: np.concatenate([getattr(tree, name) for tree in trees]) for name in names}
    smoothing = [getattr(m, "smoothing", 0) / max(m.n_classes_ - 1, 1) ** 2 for m in models]
    write_nodes(body, nodes, fields, np.array([tree.node_count for tree in trees]), smoothing)


def write_members(
    body: bytearray, members: Sequence[SingleTree], rows: Sequence[np.ndarray]
) -> None:
    """Add the members' trees, and then their training rows."""
    require(all(own.max(initial=0) < 2**31 for own in rows), "a member's row numbers are too large")
    write_trees(body, members)
    put_integers(body, np.concatenate([np.diff(own, prepend=0) for own in rows]))


def read_tree(body: Body, k: int, n_nodes: int, is_laplace: bool) -> Arrays:
    """Return the arrays of a tree with k classes."""
    if body.version == 1:
        return _read_version_1(body, k, n_nodes, is_laplace)
    return _read_trees(body, k, [n_nodes], [is_laplace])[0]


def read_members(
    body: Body, k: int, members: Sequence[tuple[int, bool, int]]
) -> Iterator[tuple[Arrays, np.ndarray]]:
    """Yield each member's arrays and rows, given its `n_nodes`, `laplace` and `n_samples`."""
    if body.version == 1:
        for n_nodes, is_laplace, n_rows in members:
            arrays = _read_version_1(body, k, n_nodes, is_laplace)
            yield arrays, body.take("<i4", n_rows).cumsum(dtype=np.int32)
        return
    sizes, laplaces, lengths = map(list, zip(*members, strict=True))
    trees, steps = _read_trees(body, k, sizes, laplaces), body.take_integers(sum(lengths))
    for arrays, own in zip(trees, np.split(steps, np.cumsum(lengths)[:-1]), strict=True):
        yield arrays, own.cumsum(dtype=np.int32)


def _read_trees(body: Body, k: int, sizes: list[int], laplaces: list[bool]) -> list[Arrays]:
    nodes, found = read_nodes(body, sum(sizes), k, OF_LAPLACE_TREE if any(laplaces) else OF_TREE)
    require(found.tolist() == sizes, "a tree is not of the size that it states")
    starts, trees = np.cumsum([0, *sizes]), []
    listed = np.append(0, nodes["n_listed"].cumsum())
    for (start, stop), is_laplace in zip(pairwise(starts.tolist()), laplaces, strict=True):
        own, levels = slice(start, stop), slice(listed[start], listed[stop])
        arrays = {
            name: a[levels if name.startswith("listed") else own] for name, a in nodes.items()
        }
        trees.append(arrays if is_laplace else arrays | {"probabilities": arrays["scores"]})
    return trees


def _read_version_1(body: Body, k: int, n: int, is_laplace: bool) -> Arrays:
    arrays = {name: body.take("<i4", n) for name in ("kind", "feature", "n_children", "n_listed")}
    for name in "threshold", "weighted_n_node_samples", "impurity", "share":
        arrays[name] = body.take("<f8", n)
    for name in "listed_levels", "listed_branches":
        arrays[name] = body.take("<i4", int(arrays["n_listed"].sum()))
    arrays |= {name: body.take("<f8", n, k) for name in ("counts", "scores")}
    arrays["probabilities"] = body.take("<f8", n, k) if is_laplace else arrays["scores"]
    return arrays | {"cutoff": arrays["threshold"], "unlisted_share": arrays["share"]}
