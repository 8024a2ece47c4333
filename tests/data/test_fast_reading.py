"""The quick ways to read a column or a frame give what the plain ones do."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from imbtree import ImbTreeClassifier
from imbtree._data import encode_columns, factorize, learn_columns, read_series
from imbtree._data.containers import float_columns


def plain_factor(values):
    distinct = [value for value in dict.fromkeys(values) if value is not None and value == value]
    index = {value: code for code, value in enumerate(distinct)}
    return [index.get(value, -1) for value in values], distinct


def random_text(rng, longest, n_levels):
    """Levels that differ in one byte anywhere, or only in their length."""
    levels = [None]
    for length in rng.integers(longest + 1, size=n_levels):
        letters = ["\0"] * length
        for place in rng.integers(length, size=2) if length else ():
            letters[place] = rng.choice(list("ab\1" + "é" * (longest > 40)))
        levels.append("".join(letters))
    return [levels[i] for i in rng.integers(len(levels), size=3 * n_levels)]


@pytest.mark.parametrize("dtype", [pa.string(), pa.large_string(), pa.string_view()])
@pytest.mark.parametrize("longest", [0, 7, 8, 12, 13, 15, 16, 32, 33, 90])
def test_arrow_strings_are_coded_as_a_dict_codes_them(dtype, longest):
    rng = np.random.default_rng(longest)
    parts = [random_text(rng, most, n) for most, n in [(3, 9), (longest, 900), (3, 0), (14, 50)]]
    chunks = [
        pa.array(part, dtype)[start:] for start, part in zip([0, 11, 0, 3], parts, strict=True)
    ]
    column = pa.chunked_array([*chunks, pa.nulls(3, dtype), pa.array(["a", ""], dtype)])
    factor = read_series(column, nominal=True)
    assert (factor.codes.tolist(), factor.values) == plain_factor(column.to_pylist())


def test_strings_outside_their_buffer_are_refused():
    offsets = np.int32([0, 1, 2])
    column = pa.Array.from_buffers(pa.string(), 2, [None, *map(pa.py_buffer, [offsets, b"ab"])])
    offsets[1] = 99
    with pytest.raises(ValueError, match="outside its buffer"):
        read_series(column, nominal=True)


def test_objects_are_coded_as_a_dict_codes_them():
    rng = np.random.default_rng(0)
    pool = [*random_text(rng, 9, 900), float("nan"), np.nan, 1, 1.0, 2**70, (1, 2), b"a"]
    values = np.fromiter((pool[i] for i in rng.integers(len(pool), size=30_000)), object)[::-2]
    values.flags.writeable = False
    factor = factorize(values)
    assert (factor.codes.tolist(), factor.values) == plain_factor(values.tolist())


def wide_table(n_rows, dtypes):
    rng = np.random.default_rng(0)
    values = rng.integers(9, size=(n_rows, 40))
    columns = {f"c{j}": values[:, j].astype(dtypes[j % len(dtypes)]) for j in range(40)}
    return pd.DataFrame(columns), values, values[:, 5] + values[:, 22] > 12


@pytest.mark.parametrize("n_rows", [300, 11_000])
@pytest.mark.parametrize("dtypes", [["i8"], ["f8"], ["i8", "f4", "u1", "f8"], ["i8", "f8", "U1"]])
def test_skipping_untested_columns_changes_no_answer(n_rows, dtypes):
    frame, _, y = wide_table(n_rows, dtypes)
    model = ImbTreeClassifier().fit(frame, y)
    assert 0 < model.tree_.score_forest.needed.sum() < 10
    with pytest.warns(UserWarning, match="feature names"):
        expected = model.predict_proba(frame.to_numpy(object))
    for X in frame, frame.copy(), pl.DataFrame(frame), pa.table(frame):
        for stop in 1, 16, 17, n_rows:
            assert_array_equal(model.predict_proba(X[:stop]), expected[:stop])


@pytest.mark.parametrize("dtypes", [["f8", "f8", "U1"], ["f4", "f8", "f4", "f8", "i8"]])
@pytest.mark.parametrize("nullable", [[], ["c1"]])
def test_floats_taken_together_equal_those_taken_apart(dtypes, nullable):
    frame = wide_table(50, dtypes)[0].assign(text="t").astype(dict.fromkeys(nullable, "Float64"))
    assert len(float_columns(frame)) >= 16 or nullable
    schema, columns = learn_columns(frame, ["c0"])
    apart_schema, apart = learn_columns(pa.table(frame), ["c0"])
    assert schema == apart_schema
    assert_array_equal(columns, apart)
    assert_array_equal(encode_columns(frame, schema), apart)


@pytest.mark.parametrize("n_rows", [1, 5, 11_000])
@pytest.mark.parametrize("dtypes", [["i8"], ["f8"], ["i8", "f8", "U1"]])
@pytest.mark.parametrize(("cell", "message"), [(np.inf, "infinity"), ("text", "expected numeric")])
def test_untested_numbers_are_still_checked(n_rows, dtypes, cell, message):
    frame, _, y = wide_table(11_000, dtypes)
    model = ImbTreeClassifier(max_depth=1).fit(frame[:500], y[:500])
    assert not model.tree_.score_forest.needed[30]
    spoilt = frame[:n_rows].assign(c30=cell)
    for X in spoilt, spoilt.copy(), pl.DataFrame(spoilt):
        with pytest.raises(ValueError, match=f"{message}.*'c30'|'c30'.*{message}"):
            model.predict(X)
