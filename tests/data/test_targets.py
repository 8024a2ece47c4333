import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from imbtree._data.targets import rarest, read_targets


@pytest.mark.parametrize(
    "classes",
    [
        np.array([0, 1]),
        np.array([7]),
        np.array([-1, 1], np.int8),
        np.array([2, 5, 255], np.uint8),
        np.array([0, 3], np.uint64),
        np.array([0, 2**64 - 1], np.uint64),
        np.array([-(2**63), 2**63 - 1]),
        np.array([False, True]),
        np.array([0, 1], np.float32),
        np.array([-3, 1e20]),
        np.array(["bad", "good", "é"]),
        np.array(["bad", "good"], object),
        np.array(["2020", "2021"], "M8[ns]"),
    ],
    ids=str,
)
@pytest.mark.parametrize("weighted", [False, True])
def test_labels_equal_numpy_unique(classes, weighted):
    rng = np.random.default_rng(0)
    y = rng.choice(classes, 50)
    weights = rng.integers(0, 4, 50) if weighted else np.ones(50, int)
    expected, counts = np.unique(y.repeat(weights), return_counts=True)
    targets = read_targets(y, weights if weighted else None)
    assert_array_equal(targets.classes, expected, strict=True)
    assert_array_equal(targets.classes[targets.codes], y[weights > 0])
    assert_array_equal(targets.totals, counts.astype(float), strict=True)
    assert_array_equal(targets.tie_order, np.arange(len(classes), dtype=np.int32), strict=True)
    assert (targets.codes.dtype, targets.n_declared, targets.n_rows) == (np.int32, len(classes), 50)


@pytest.mark.parametrize(
    "container",
    [list, tuple, pd.Series, pd.array, pd.Index, pd.Categorical, pl.Series, pa.array],
)
@pytest.mark.parametrize("y", [["b", "a", "b"], [5, 2, 5], [True, False, True], [1.0, 0.0, 1.0]])
def test_labels_keep_their_type_in_any_container(container, y):
    targets = read_targets(container(y))
    assert targets.classes.tolist() == [y[1], y[0]]
    assert type(targets.classes.tolist()[0]) is type(y[0])
    assert targets.codes.tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    "container", [pd.Categorical, lambda y, order: pl.Series(y, dtype=pl.Enum(order))]
)
def test_a_categorical_dtype_declares_the_classes(container):
    targets = read_targets(container(["a", "b", "c"], ["c", "unused", "a", "b"]))
    assert targets.classes.tolist() == ["a", "b", "c"]
    assert targets.classes[targets.tie_order].tolist() == ["c", "a", "b"]
    assert targets.n_declared == 4


@pytest.mark.parametrize("y", [[["b"], ["a"]], pd.DataFrame({"y": ["b", "a"]}), np.c_[[1, 0]]])
def test_a_column_vector_is_accepted_with_a_warning(y):
    with pytest.warns(DataConversionWarning, match="column-vector y"):
        assert read_targets(y).codes.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "requires y to be passed"),
        ([], r"0 sample\(s\)"),
        ("label", "one for each row, got 'label'"),
        (np.eye(2), "Multi-output"),
        (sparse.eye_array(2), "sparse"),
        ([0, 0.5], "continuous.*0.5"),
        ([0, np.inf], "infinity"),
        ([0, np.nan], "missing label, first in row 1"),
        (["a", np.nan], "missing label, first in row 1"),
        (pd.Series(["a", None]), "missing label"),
        (pd.Series([1, None], dtype="Int64"), "missing label"),
        (pl.Series([True, None]), "missing label"),
        (np.ma.array([0, 1], mask=[0, 1]), "missing label"),
        (["a", 1], "mixes numbers such as 1 and text such as 'a'"),
        ([1j, 2j], "Complex data not supported"),
        (pd.Series([[0], [1]]), "Unknown label type"),
    ],
)
def test_bad_labels(y, message):
    with pytest.raises(ValueError, match=message):
        read_targets(y)


@pytest.mark.parametrize("weight", [1, 1 / 40, 0.1, 1 / 3, 1e-310])
def test_equal_weights_up_to_one_mean_no_weights(weight):
    targets = read_targets(np.arange(40) % 2, np.full(40, weight))
    assert (targets.weights, targets.rows, targets.totals.tolist()) == (None, None, [20, 20])


def test_only_small_weights_are_scaled():
    assert_allclose(read_targets([0, 1, 1], [0.1, 0, 0.3]).weights, [0.5, 1.5])
    assert_array_equal(read_targets([0, 1, 1], [0.5, 0, 2]).weights, [0.5, 2])
    assert_array_equal(read_targets([0, 1], 3).weights, [3, 3])
    assert read_targets([0, 1], np.arange(1.0, 5)[::2]).weights.flags.c_contiguous


def test_weight_zero_equals_no_row():
    targets = read_targets(["a", "b", None, "c"], [1, 0, 0, 1])
    assert (targets.classes.tolist(), targets.rows.tolist()) == (["a", "c"], [0, 3])
    assert (targets.weights, targets.n_declared, targets.n_rows) == (None, 2, 4)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2], "-2.0 in row 1"),
        ([np.nan, 1], "nan in row 0"),
        ([1, None], "nan in row 1"),
        ([1, np.inf], "inf in row 1"),
        ([1e308, 1e308], "too large"),
        ([0, 0], "zero for every row"),
        ([1, 1, 1], r"shape \(3,\)"),
        ([[1], [1]], r"shape \(2, 1\)"),
        ([1j, 1], "real numbers"),
        (pd.Series(["a", "b"]), "real numbers"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        read_targets([0, 1], weights)


@pytest.mark.parametrize(("totals", "index"), [([1, 9], 0), ([5, 5], 1), ([2, 2, 3], 1), ([4], 0)])
def test_the_rarest_class_is_the_last_on_a_tie(totals, index):
    assert rarest(np.array(totals)) == index
