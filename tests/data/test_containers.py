"""The same data reads the same from every container."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from imbtree._data.columns import encode_columns, learn_columns
from imbtree._data.schema import Column
from tests.tables import by_column

NAN = np.nan
pytestmark = pytest.mark.filterwarnings("error")
# Short and long frames take different routes.
lengths = pytest.mark.parametrize("times", [1, 1500])


def frames(values, pandas=(), polars=(), arrow=()):
    """Yield a one-column frame of the values for each dtype."""
    yield pd.DataFrame({"a": pd.Series(values, dtype=object)})
    for dtype in pandas:
        yield pd.DataFrame({"a": pd.Series(values, dtype=dtype)})
    for dtype in polars:
        yield pl.DataFrame({"a": pl.Series(values).cast(dtype)})
    for dtype in arrow:
        half = len(values) // 2
        chunks = [pa.array(part, dtype) for part in (values[:half], values[half:])]
        table = pa.table({"a": pa.chunked_array(chunks)})
        yield table
        yield table.to_pandas(types_mapper=pd.ArrowDtype)


def check_all_read_as(tables, column, expected, categorical_features="auto"):
    for table in tables:
        schema, learned = learn_columns(table, categorical_features)
        assert schema[0] == column
        assert list(map(type, schema[0].levels)) == list(map(type, column.levels))
        assert_array_equal(np.ravel(learned), expected)
        assert_array_equal(np.ravel(encode_columns(table, schema)), expected)
        if isinstance(table, pd.DataFrame):
            # Beside a text column, a short pandas frame is read as one array of objects.
            wider = table.assign(text="t")
            schema, _ = learn_columns(wider, categorical_features)
            assert_array_equal(by_column(encode_columns(wider, schema))[0], expected)


@lengths
def test_text(times):
    tables = frames(
        ["b", None, "a", "b"] * times,
        ["str", "string[python]", "string[pyarrow]", "category"],
        [pl.String, pl.Categorical, pl.Enum(["a", "b"]), pl.Binary],
        [pa.string(), pa.large_string(), pa.binary(), pa.string_view(), pa.binary_view()],
    )
    check_all_read_as(tables, Column("a", "nominal", ("a", "b")), [1, -1, 0, 1] * times)


@lengths
def test_booleans(times):
    tables = frames([True, None, False] * times, ["boolean"], [pl.Boolean], [pa.bool_()])
    check_all_read_as(tables, Column("a", "nominal", (False, True)), [1, -1, 0] * times)


@lengths
def test_numbers(times):
    tables = frames(
        [3, None, 100] * times,
        ["f4", "f8", "Int8", "UInt64", "Float32", "Sparse[float]"],
        [pl.Int8, pl.Int64, pl.UInt64, pl.Int128, pl.Float32, pl.Decimal(10, 2)],
        [pa.int8(), pa.uint64(), pa.float32(), pa.decimal128(10, 2)],
    )
    check_all_read_as(tables, Column("a", "numeric"), [3, NAN, 100] * times)


@pytest.mark.parametrize("gap", [1, None])
def test_a_mixed_numeric_frame_is_not_narrowed(gap):
    columns = {"a": np.float32([0.1, 2]), "b": pl.Series([2**24 + 1, gap], dtype=pl.Int32)}
    for frame in pl.DataFrame(columns), pl.DataFrame(columns).to_pandas():
        assert learn_columns(frame)[1][0].tolist() == [float(np.float32(0.1)), 2**24 + 1]


def test_large_integers_stay_exact_as_levels():
    big = 2**60
    tables = frames(
        [big + 1, None, big],
        ["Int64", pd.CategoricalDtype([big, big + 1])],
        [pl.Int64],
        [pa.int64()],
    )
    check_all_read_as(tables, Column("a", "nominal", (big, big + 1)), [1, -1, 0], ["a"])


def test_decimals_equal_floats():
    tables = frames(
        [Decimal("0.1"), None],
        [],
        [pl.Decimal(5, 1)],
        [pa.decimal32(5, 1), pa.decimal64(5, 1), pa.decimal128(5, 1), pa.decimal256(5, 1)],
    )
    check_all_read_as(tables, Column("a", "numeric"), [0.1, NAN])


@lengths
def test_declared_levels_keep_their_order_even_if_absent(times):
    levels, values = ["low", "mid", "high"], ["high", None, "low"] * times
    frame = pd.DataFrame({"a": pd.Categorical(values, levels)})
    tables = [frame, pa.table(frame), pl.DataFrame({"a": values}, {"a": pl.Enum(levels)})]
    check_all_read_as(tables, Column("a", "nominal", tuple(levels)), [2, -1, 0] * times)


@lengths
def test_levels_match_across_containers_and_unseen_ones_get_the_next_code(times):
    schema, _ = learn_columns(pd.DataFrame({"a": pd.Categorical(["z"], ["z", "b"])}))
    for table in frames(
        ["b", "new", None, "z"] * times,
        ["str", pd.CategoricalDtype(["b", "new", "z", "p", "q"])],
        [pl.String, pl.Categorical, pl.Enum(["new", "b", "z"])],
        [pa.string(), pa.dictionary(pa.int8(), pa.string())],
    ):
        assert_array_equal(by_column(encode_columns(table, schema))[0], [1, 2, -1, 0] * times)


@lengths
@pytest.mark.parametrize("value", [1.5, "text", True, dt.date(2020, 1, 1), dt.timedelta(1)])
def test_an_all_null_column_is_missing(value, times):
    schema, _ = learn_columns(pd.DataFrame({"a": [value]}))
    for table in frames(
        [None] * 4 * times,
        ["f8", "string", "category", "M8[ns]"],
        [pl.Null, pl.String, pl.Float64, pl.Boolean, pl.Categorical],
        [pa.null(), pa.string()],
    ):
        missing = -1 if schema[0].kind == "nominal" else NAN
        assert_array_equal(np.ravel(encode_columns(table, schema)), [missing] * 4 * times)


@pytest.mark.parametrize("zone", [None, "UTC", "Asia/Tokyo"])
def test_datetimes_are_seconds_in_every_unit_and_zone(zone):
    moments = [dt.datetime(2021, 3, 4, 5, 6, 7, 123000), None, dt.datetime(1969, 12, 31, 23, 59)]
    aware = [moment and moment.replace(tzinfo=dt.UTC) for moment in moments]
    units = ["ms", "us", "ns"]
    tables = list(
        frames(
            aware if zone else moments,
            [pd.DatetimeTZDtype(unit, zone) if zone else f"M8[{unit}]" for unit in units],
            [pl.Datetime(unit, zone) for unit in units],
            [pa.timestamp(unit, zone) for unit in units],
        )
    )
    tables.append(tables[3].astype(object))
    check_all_read_as(tables, Column("a", "datetime"), [aware[0].timestamp(), NAN, -60])


def test_dates():
    values = [dt.date(1970, 1, 3), None]
    tables = [
        *frames(values, ["M8[s]", "period[D]"], [pl.Date], [pa.date32(), pa.date64()]),
        *frames([np.datetime64("1970-01-03"), np.datetime64("NaT", "D")]),
    ]
    check_all_read_as(tables, Column("a", "datetime"), [172_800, NAN])
    check_all_read_as(tables, Column("a", "nominal", ("1970-01-03",)), [0, -1], [0])


def test_durations_and_times_of_day():
    spans = [dt.timedelta(seconds=90.5), None]
    tables = [
        *frames(spans, ["m8[ms]", "m8[ns]"], [pl.Duration("ms")], [pa.duration("us")]),
        *frames([dt.time(0, 1, 30, 500_000), None], [], [pl.Time], [pa.time64("us")]),
    ]
    check_all_read_as(tables, Column("a", "duration"), [90.5, NAN])


@pytest.mark.parametrize("container", [pd.DataFrame, pl.DataFrame])
def test_a_long_numeric_frame_is_not_copied(container):
    frame = container({"a": np.arange(20_000.0), "b": np.arange(20_000)})
    columns = learn_columns(frame)[1]
    assert np.shares_memory(columns[0], frame["a"].to_numpy())
    assert np.shares_memory(columns[1], frame["b"].to_numpy())


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
@pytest.mark.parametrize("dtype", [bool, int, np.float32])
def test_sparse_input_becomes_csr(layout, dtype):
    dense = np.array([[0, 2, 0], [3, 0, 1], [0, 0, 4]], dtype)
    X = sparse.csr_matrix(dense).asformat(layout)
    schema, columns = learn_columns(X, rows=np.array([0, 2]))
    assert (columns.format, columns.indices.dtype, columns.dtype.kind) == ("csr", np.int32, "f")
    assert_array_equal(columns.toarray(), dense[[0, 2]])
    assert_array_equal(encode_columns(X, schema).toarray(), dense)


def test_sparse_duplicates_are_summed_in_a_copy():
    X = sparse.csr_array(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3]), shape=(1, 2))
    columns = learn_columns(X)[1]
    assert (columns.indices.tolist(), columns.data.tolist()) == ([0, 1], [2, 5])
    assert (X.indices.tolist(), X.data.tolist()) == ([1, 0, 1], [1, 2, 4])


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize(
    ("part", "values"),
    [("indices", [0, 2]), ("indices", [-1, 1]), ("indptr", [0, 9, 2]), ("indptr", [0, 9, 0])],
)
def test_a_malformed_sparse_matrix_is_refused(layout, part, values):
    X = sparse.eye_array(2, format=layout)
    getattr(X, part)[:] = values
    with pytest.raises(ValueError, match="malformed sparse matrix"):
        learn_columns(X)


def test_sparse_columns_cannot_be_nominal():
    with pytest.raises(ValueError, match="sparse X can hold only numeric columns"):
        learn_columns(sparse.eye_array(2), [0])
