import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from imbtree._data.columns import encode_columns, learn_columns
from imbtree._data.schema import Column

NAN = np.nan


def objects(*values):
    return np.fromiter(values, object).reshape(-1, 1)


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "i2", "i4", "i8", "u1"])
def test_arrays_that_the_core_reads_are_not_copied(dtype):
    X = np.arange(24).astype(dtype).reshape(4, 6)[::-1, ::2]
    schema, columns = learn_columns(X)
    assert columns is X
    assert encode_columns(X, schema) is X
    assert schema.n_levels.tolist() == [-1, -1, -1]


@pytest.mark.parametrize("dtype", ["f2", "g", "u2", "u4", "u8", ">f4", ">f8", ">i2", ">u2"])
def test_other_real_arrays_keep_their_values(dtype):
    is_float = np.dtype(dtype).kind == "f"
    X = np.array([[0, 0.375 if is_float else min(np.iinfo(dtype).max, 2**53)]], dtype)
    schema, learned = learn_columns(X)
    for columns in learned, encode_columns(X, schema):
        assert columns.dtype.str[1:] in ("f4", "f8", "i2", "i4", "i8")
        assert columns.dtype.isnative
        assert_array_equal(columns, X)


def test_unaligned_arrays_are_aligned():
    X = np.frombuffer(bytes(17), np.float64, offset=1).reshape(1, 2)
    assert not X.flags.aligned
    assert learn_columns(X)[1].flags.aligned


def test_a_boolean_array_is_nominal():
    schema, columns = learn_columns(np.array([[True, False], [True, True]]))
    assert [column.levels for column in schema] == [(False, True)] * 2
    assert_array_equal(columns, [[1, 1], [0, 1]])


@pytest.mark.parametrize("container", [list, np.array, lambda rows: np.array(rows, object)])
def test_each_column_of_a_mixed_array_gets_its_own_type(container):
    X = container([[1.5, "b", 3], [NAN, "a", 4]])
    schema, learned = learn_columns(X)
    assert [column.kind for column in schema] == ["numeric", "nominal", "numeric"]
    for columns in learned, encode_columns(X, schema):
        assert_array_equal(columns, [[1.5, NAN], [1, 0], [3, 4]])


def test_objects_of_any_real_type_are_numeric():
    X = objects(Decimal("1.5"), None, pd.NA, pd.NaT, NAN, True, np.int8(3), Decimal("NaN"))
    assert_array_equal(learn_columns(X)[1], [[1.5, NAN, NAN, NAN, NAN, 1, 3, NAN]])


@pytest.mark.parametrize("dtype", [float, int, object, str])
def test_masked_cells_are_missing(dtype):
    X = np.ma.array(np.array([[1], [2]]).astype(dtype), mask=[[False], [True]])
    assert_array_equal(np.ravel(learn_columns(X)[1]), [0, -1] if dtype is str else [1, NAN])


@pytest.mark.parametrize(
    "selection", [[1], [-1], ["b"], [False, True], np.array([1]), pd.Index(["b"]), (1, 1)]
)
def test_categorical_features_adds_nominal_columns(selection):
    schema, columns = learn_columns(pd.DataFrame({"a": list("uvu"), "b": [7, NAN, 3]}), selection)
    assert [column.levels for column in schema] == [("u", "v"), (3, 7)]
    assert_array_equal(columns, [[0, 1, 0], [1, -1, 0]])


@pytest.mark.parametrize("dtype", ["i1", "i8", "u1", "u8", "f4", "f8"])
@pytest.mark.parametrize("n_rows", [5, 600])
def test_numbers_as_levels_equal_numpy_unique(dtype, n_rows):
    X = np.random.default_rng(0).integers(-128, 128, (n_rows, 1)).astype(dtype)
    levels, codes = np.unique(X[:, 0], return_inverse=True)
    schema, columns = learn_columns(X, [0])
    assert schema[0].levels == tuple(levels.tolist())
    assert_array_equal(columns[0], codes)


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ("a", "must be 'auto'"),
        (0, "must be 'auto'"),
        ([0, "a"], "must be 'auto'"),
        ([0.0], "must be 'auto'"),
        ([2], r"indices \[2\]"),
        ([True], "mask of 1 columns"),
        (["c"], r"does not have: \['c'\]"),
    ],
)
def test_bad_categorical_features(selection, message):
    with pytest.raises(ValueError, match=message):
        learn_columns(pd.DataFrame({"a": [1], "b": [2]}), selection)


def test_dropped_rows_shape_neither_levels_nor_types():
    X = [[1, "b"], ["oops", "a"], [2, "c"]]
    schema, columns = learn_columns(X, rows=np.array([0, 2]))
    assert schema == learn_columns([X[0], X[2]])[0]
    assert_array_equal(columns, [[1, 2], [0, 1]])
    assert_array_equal(learn_columns(np.eye(3), rows=np.array([2]))[1], [[0, 0, 1]])


def test_levels_match_by_value():
    schema, _ = learn_columns(np.array([[1], [5]]), [0])
    codes = encode_columns(objects(5.0, np.float32(1), Decimal(5), 1.5, None), schema)
    assert_array_equal(codes, [[1, 0, 1, 2, -1]])


def test_awkward_text_stays_distinct():
    levels = ("", " ", "3 speed", "NA", "a,a", "it's", "nan", "é")
    assert learn_columns(pd.DataFrame({"a": levels[::-1]}))[0][0].levels == levels


@pytest.mark.parametrize("n_levels", [128, 129, 2**15 + 1])
def test_many_levels(n_levels):
    X = pl.DataFrame({"a": [f"{i:05}" for i in reversed(range(n_levels))]})
    assert_array_equal(learn_columns(X)[1][0], np.arange(n_levels)[::-1])


def test_intervals_match_by_their_printed_form():
    X = pd.DataFrame({"band": pd.cut([15, 5], [0, 10, 20])})
    schema, _ = learn_columns(X)
    assert schema[0].levels == ("(0, 10]", "(10, 20]")
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        assert_array_equal(encode_columns(X.to_numpy(), schema), [[1, 0]])


@pytest.mark.parametrize("gap", [None, NAN])
def test_an_empty_column_of_objects_accepts_anything_later(gap):
    schema, _ = learn_columns(np.array([[gap, "a"]], object))
    assert schema[0] == Column("x0", "nominal")
    assert_array_equal(encode_columns([["text", "a"], [1.5, "a"]], schema)[0], [0, 0])


def test_unneeded_nominal_columns_are_skipped_except_the_first():
    X = [["a", 1.5, "b", "c"]]
    schema, _ = learn_columns(X)
    first, number, skipped, needed = encode_columns(X, schema, np.array([0, 0, 0, 1], bool))
    assert (len(first), number[0], skipped, needed[0]) == (1, 1.5, None, 0)


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_match_by_name(container):
    schema, _ = learn_columns(pd.DataFrame({"a": [1.0], "b": ["u"]}))
    columns = encode_columns(container({"id": [[0]], "b": ["u"], "a": [3.0]}), schema)
    assert_array_equal(np.ravel(columns), [3, 0])
    with pytest.raises(ValueError, match=r"unseen at fit time:\n- B\n.*now missing:\n- b\n"):
        encode_columns(container({"a": [3.0], "B": ["u"]}), schema)


def test_frames_with_numbered_columns_match_by_number():
    X = pd.DataFrame([[1.0, 2.0]])
    schema, _ = learn_columns(X)
    assert (schema.named, schema.names) == (False, ["x0", "x1"])
    assert_array_equal(encode_columns(X[[1, 0]], schema), [[1, 2]])
    assert_array_equal(encode_columns(X.set_axis([8, 7], axis=1), schema), [[1, 2]])


def test_a_model_without_names_reads_a_frame_by_position():
    schema, _ = learn_columns(np.eye(2))
    with pytest.warns(UserWarning, match="fitted without feature names"):
        assert_array_equal(encode_columns(pd.DataFrame({"b": [1], "a": [2]}), schema), [[1, 2]])


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (pd.DataFrame({"age": [1, "?"]}), ValueError, r"'age'.*such as 1 .*such as '\?'"),
        (pd.DataFrame({"z": [1j]}), ValueError, "'z'.*Complex data not supported"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), ValueError, r"duplicate.*\['a'\]"),
        (pd.DataFrame({"a": pd.Categorical([np.inf])}), ValueError, "'a'.*infinity"),
        (pd.DataFrame({"a": ["u", ["v"]]}), TypeError, "'a'.*must be a string.*list"),
        (pl.DataFrame({"a": [[1]]}), TypeError, "'a'.*must be a string"),
        (pl.LazyFrame({"a": [1]}), TypeError, "lazy frame"),
        (objects(1.0, {}), TypeError, "argument must be .* string.* number"),
        (objects(object()), TypeError, "argument must be .* string.* number"),
        (objects(10**400), ValueError, "'x0'.*1.000e.400 is too large"),
        (np.array([[1j]]), ValueError, "Complex data not supported"),
        (np.empty((0, 3)), ValueError, r"0 sample\(s\)"),
        (np.empty((3, 0)), ValueError, r"0 feature\(s\) \(shape=\(3, 0\)\)"),
        (np.ones(3), ValueError, "Reshape your data"),
        ([{"a": 1}, {"a": 2}], ValueError, "are dicts"),
        (pd.Series([1, 2]), ValueError, "Reshape your data"),
        (np.ones((2, 2, 2)), ValueError, "2 dimensions"),
        ([[1, 2], [3]], ValueError, "same length"),
        (None, ValueError, "got NoneType"),
    ],
)
def test_bad_training_tables(X, error, message):
    with pytest.raises(error, match=message):
        learn_columns(X)


def test_the_labels_must_be_as_many_as_the_rows():
    with pytest.raises(ValueError, match="X has 3 rows and y has 2"):
        learn_columns(np.eye(3), rows=np.array([0]), n_rows=2)


@pytest.mark.parametrize(
    ("fitted", "X", "message"),
    [
        ([[1.0]], [["high"]], "'x0'.*expected numeric values, got the text value 'high'"),
        ([[1.0]], np.array([["high"]]), "'x0'.*'high'"),
        ([[1.0]], np.array([["2020"]], "M8[D]"), "'x0'.*datetime value"),
        (np.array([["2020"]], "M8[D]"), np.array([[18262.0]]), "expected datetime values"),
        (np.array([["2020"]], "M8[D]"), np.array([["2020"]]), "expected datetime values"),
        ([["a"]], np.array([[1]]), "numeric value 1, but its levels are text values, such as 'a'"),
        ([[True]], [["yes"]], "text value 'yes', but its levels are numeric"),
        ([["3"], ["03"]], [[3]], "could be the level '03' or '3'"),
        ([[1.0]], np.ones((1, 2)), "X has 2 features, but Tree is expecting 1 features"),
        ([[1.0]], np.ones((0, 1)), r"0 sample\(s\)"),
    ],
)
def test_bad_tables_to_predict(fitted, X, message):
    schema, _ = learn_columns(fitted)
    with pytest.raises(ValueError, match=message):
        encode_columns(X, schema, owner="Tree")


def test_no_frame_library_is_needed():
    script = (
        "import sys; sys.modules.update(pandas=None, polars=None, pyarrow=None)\n"
        "from imbtree._data.columns import learn_columns\n"
        "print(learn_columns([[None, 'a'], [1, 'b']])[0].n_levels)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[-1  2]"
