"""The corners of J48's printed form. Whole trees are compared with J48's in tests/weka."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest

from imbtree.export._weka import weka_text
from imbtree.tree._nodes import Kind
from tests import weka_driver as weka

# A threshold, as J48 prints it by default and under -B.
THRESHOLDS = [
    (75.0, "75", "75.0"),
    (100.0, "100", "100.0"),
    (0.0, "0", "0.0"),
    (-1e-9, "-0", "-1.0E-9"),
    (5e-7, "0.000001", "5.0E-7"),
    (0.001, "0.001", "0.001"),
    (0.0078125, "0.007813", "0.0078125"),
    (-0.0078125, "-0.007813", "-0.0078125"),
    (0.1234565, "0.123456", "0.1234565"),
    (1e7, "10000000", "1.0E7"),
    (123456789012.12346, "123456789012.12346", "1.2345678901212346E11"),
    (1e300, "1" + "0" * 300, "1.0E300"),
]


def chain(depth=1, kind=Kind.THRESHOLD, threshold=0.5, counts=(3.0, 0.0), **parameters):
    """A model in which each test has a leaf on the left and the next test on the right."""
    n_nodes = 2 * depth + 1
    tree = SimpleNamespace(
        kind=np.array([kind, Kind.LEAF] * depth + [Kind.LEAF]),
        feature=np.zeros(n_nodes, int),
        threshold=np.full(n_nodes, threshold),
        first_child=np.arange(n_nodes) + 1,
        counts=np.tile(counts, (n_nodes, 1)),
        label=np.zeros(n_nodes, int),
        branch_levels=lambda node: [[0, 2], [1]],
    )
    schema = [SimpleNamespace(name="x", levels=["a", "b", 3])]
    return SimpleNamespace(
        tree_=tree, schema_=schema, classes_=["no", "yes"], pruning=None, **parameters
    )


def branch_lines(model):
    return weka_text(model).splitlines()[3:-4]


@pytest.mark.parametrize(("threshold", "rounded", "unrounded"), THRESHOLDS)
def test_thresholds(threshold, rounded, unrounded):
    assert branch_lines(chain(threshold=threshold))[0] == f"x <= {rounded}: no (3.0)"
    binary = chain(threshold=threshold, binary_splits=True)
    assert branch_lines(binary)[0] == f"x <= {unrounded}: no (3.0)"


@pytest.mark.weka
@pytest.mark.parametrize(("threshold", "rounded", "unrounded"), THRESHOLDS)
def test_j48_prints_these_thresholds(threshold, rounded, unrounded):
    X = np.repeat([[threshold], [2 * abs(threshold) + 1]], 3, axis=0)
    y = np.repeat(["no", "yes"], 3)
    assert f" <= {rounded}: no (3.0)" in weka.run("J48", "", X, y).text
    assert f" <= {unrounded}: no (3.0)" in weka.run("J48", "-B", X, y).text


@pytest.mark.parametrize(
    ("counts", "shown"),
    [
        ((2.0, 0.125), "2.13/0.13"),
        ((2.0, 0.001), "2.0/0.0"),
        ((2.0, 1e-7), "2.0"),
        ((1e7, 2e6), "1.2E7/2000000.0"),
        ((1.0, 9.0), "10.0/9.0"),  # a costly class can win a leaf without a majority
    ],
)
def test_a_single_leaf(counts, shown):
    assert weka_text(chain(depth=0, counts=counts)) == (
        f"J48 unpruned tree\n------------------\n: no ({shown})\n\n"
        "Number of Leaves  : \t1\n\nSize of the tree : \t1\n"
    )


def test_subsets_list_their_levels():
    assert branch_lines(chain(kind=Kind.SUBSET)) == ["x in {a, 3}: no (3.0)", "x in {b}: no (3.0)"]


def test_a_tree_deeper_than_the_recursion_limit():
    depth = sys.getrecursionlimit() + 1
    lines = branch_lines(chain(depth))
    assert len(lines) == 2 * depth
    assert lines[-1] == "|   " * (depth - 1) + "x > 0.5: no (3.0)"
