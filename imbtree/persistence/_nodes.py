"""The nodes of trees that lie end to end, as the body of a file holds them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from imbtree.persistence._file import Body, put_integers, require
from imbtree.persistence._guesses import Arrays, Shape, impurity, settle_fields
from imbtree.tree import Kind

INTEGERS = ["kind", "feature", "n_children", "n_listed", "listed_levels", "listed_branches"]
TESTED = ["threshold", "cutoff"]
# The fields that are stored as the errors of guesses, in the order of the file.
_SHARED = ["counts", "share", "unlisted_share", "impurity"]
OF_BOOSTER = [*_SHARED, "values"]
OF_TREE = [*_SHARED, "weighted_n_node_samples", "scores"]
OF_LAPLACE_TREE = [*OF_TREE, "probabilities"]
_BY_CLASS = {"counts", "scores", "probabilities"}
_AT_LEAF = {"feature": -2, "n_children": 0, "n_listed": 0, "threshold": -2.0, "cutoff": -2.0}


def write_nodes(
    body: bytearray, nodes: Arrays, fields: list[str], sizes: np.ndarray, smoothing: Sequence[float]
) -> None:
    """Add the arrays of trees, given each one's number of nodes and the smoothing of its scores."""
    tests = np.flatnonzero(nodes["kind"] != Kind.LEAF)
    shape = Shape(sizes, tests, nodes["n_children"][tests])
    put_integers(body, nodes["kind"], [len(sizes)], sizes)
    put_integers(body, *(nodes[name][tests] for name in ("feature", "n_children", "n_listed")))
    put_integers(body, np.diff(nodes["listed_levels"], prepend=0), nodes["listed_branches"])
    _write_thresholds(body, *(_bits(nodes[name][tests]) for name in TESTED))

    values = {name: np.ascontiguousarray(nodes[name].T, float) for name in fields}
    hints = _find_hints(shape, values) | {"smoothing": _bits(np.array(smoothing, float))}
    errors = {name: np.zeros(table.shape, np.int64) for name, table in values.items()}

    def settle(name: str, where: Any, guesses: np.ndarray) -> np.ndarray:
        errors[name][where] = _bits(own := values[name][where]) - _guessed_bits(guesses)
        return own

    settle_fields(shape, hints, fields, settle)
    put_integers(body, *hints.values())
    for table in errors.values():
        put_integers(body, table[..., shape.leaves], table[..., tests])


def read_nodes(body: Body, n: int, k: int, fields: list[str]) -> tuple[Arrays, np.ndarray]:
    """Return the arrays of n nodes with k classes, and each tree's number of nodes."""
    nodes = {"kind": body.take_integers(n).astype(np.int32)}
    sizes = body.take_integers(int(body.take_integers(1)[0]))
    require(((sizes > 0) & (sizes <= n)).all() and sizes.sum() == n, "a tree is cut short")
    tests = np.flatnonzero(nodes["kind"] != Kind.LEAF)
    names = "feature", "n_children", "n_listed"
    of_tests = {name: body.take_integers(len(tests)).astype(np.int32) for name in names}
    shape, n_listed = Shape(sizes, tests, of_tests["n_children"]), int(of_tests["n_listed"].sum())
    nodes["listed_levels"] = body.take_integers(n_listed).cumsum().astype(np.int32)
    nodes["listed_branches"] = body.take_integers(n_listed).astype(np.int32)
    of_tests |= zip(TESTED, _read_thresholds(body, len(tests)), strict=True)
    for name, array in of_tests.items():
        nodes[name] = np.full(n, _AT_LEAF[name], array.dtype)
        nodes[name][tests] = array

    hints = {name: body.take_integers(len(tests)) for name in ("share", "unlisted_share")}
    hints["whole_counts"] = body.take_integers(k, len(shape.apart))
    hints |= {"is_gini": body.take_integers(1), "smoothing": body.take_integers(len(sizes))}
    bits = {}
    for name in fields:
        rows = (k,) if name in _BY_CLASS else ()
        parts = [body.take_integers(*rows, len(own)) for own in (shape.leaves, tests)]
        bits[name] = np.zeros((*rows, n), np.int64)
        for own, part in zip((shape.leaves, tests), parts, strict=True):
            if part.any():
                bits[name][..., own] = part

    def settle(name: str, where: Any, guesses: np.ndarray) -> np.ndarray:
        bits[name][where] = own = bits[name][where] + _guessed_bits(guesses)
        return own.view(float)

    settle_fields(shape, hints, fields, settle)
    return nodes | {name: np.ascontiguousarray(t.T).view(float) for name, t in bits.items()}, sizes


def _find_hints(shape: Shape, values: Arrays) -> Arrays:
    """Return what the guesses need, in the order of the file."""
    hints = {}
    for name in "share", "unlisted_share":
        whole = np.flatnonzero((values[name] == 1) & (shape.parent != np.arange(shape.n_nodes)))
        branches = np.full(shape.n_nodes, -1)
        branches[shape.parent[whole]] = whole - shape.first[shape.parent[whole]]
        hints[name] = branches[shape.tests]
    counts = np.nan_to_num(values["counts"][:, shape.apart])
    hints["whole_counts"] = counts.clip(0, 2**53).astype(np.int64)
    with np.errstate(all="ignore"):
        guesses = [impurity(values["counts"][:, :1], is_gini) for is_gini in (False, True)]
    hints["is_gini"] = abs(np.array(guesses) - values["impurity"][0]).argmin(axis=0)
    return hints


def _write_thresholds(body: bytearray, thresholds: np.ndarray, cutoffs: np.ndarray) -> None:
    """List each threshold once, with its usual cutoff, since many tests may share it."""
    distinct, places = np.unique(thresholds, return_inverse=True)
    usual = np.zeros_like(distinct)
    usual[places] = cutoffs
    put_integers(body, [len(distinct)], np.diff(distinct, prepend=0), usual - distinct)
    put_integers(body, places, cutoffs - usual[places])


def _read_thresholds(body: Body, n_tests: int) -> tuple[np.ndarray, np.ndarray]:
    distinct = body.take_integers(int(body.take_integers(1)[0])).cumsum()
    usual, places = distinct + body.take_integers(len(distinct)), body.take_integers(n_tests)
    require(((places >= 0) & (places < len(distinct))).all(), "a test has no threshold")
    return distinct[places].view(float), (usual[places] + body.take_integers(n_tests)).view(float)


def _bits(values: np.ndarray) -> np.ndarray:
    return values.astype(float, copy=False).view(np.int64)


def _guessed_bits(guesses: np.ndarray) -> np.ndarray:
    """Processors differ in the bits of a NaN, so it counts as 0."""
    return _bits(np.where(guesses == guesses, guesses, 0.0))
