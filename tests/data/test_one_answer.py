"""A row's answer is the same alone and in any batch, for every container and dtype."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal

from imbtree import C45Classifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree._data.containers import select_rows

N_ROWS = 1100  # past the length at which polars changes route
DAY = dt.datetime(2021, 3, 4, 5, 6, 7, 123000)
TEXT = [pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.binary_view()]
DECIMALS = [kind(5, 1) for kind in (pa.decimal32, pa.decimal64, pa.decimal128, pa.decimal256)]
# Five values, of which training sees four; and their dtypes in NumPy or pandas, polars and Arrow.
FAMILIES = {
    "text": (
        ["a", "", "3", "nan", "é"],
        ["str", "string[python]", "string[pyarrow]"],
        [pl.String, pl.Categorical, pl.Enum(["é", "nan", "3", "", "a"]), pl.Binary],
        TEXT,
    ),
    "boolean": ([True, False, False, True, True], ["boolean"], [pl.Boolean], [pa.bool_()]),
    "integer": (
        [3, 0, 100, 7, 5],
        ["f2", "f4", "f8", "Int8", "UInt64", "Float32", "Sparse[float]"],
        [pl.Int8, pl.UInt64, pl.Int128, pl.Float32],
        [pa.int8(), pa.uint64(), pa.float32()],
    ),
    "large integer": ([2**60 + i for i in range(5)], ["Int64"], [pl.Int64], [pa.int64()]),
    "reading": (
        [0.1, 1 / 3, 0.7, 1e-5, 0.2],
        ["f4", "f8", "Float32", "Float64"],
        [pl.Float32, pl.Float64],
        [pa.float32(), pa.float64()],
    ),
    "decimal": ([Decimal(i) / 10 for i in (1, 7, 30, 4, 2)], ["f8"], [pl.Decimal(5, 1)], DECIMALS),
    "moment": (
        [DAY + dt.timedelta(milliseconds=i) for i in range(5)],
        ["M8[ms]", "M8[ns]", "datetime64[us, UTC]"],
        [pl.Datetime("ns"), pl.Datetime("ms", "Asia/Tokyo")],
        [pa.timestamp("ns"), pa.timestamp("us", "Asia/Tokyo")],
    ),
    "date": (
        [dt.date(year, 1, 2) for year in (1900, 1970, 2020, 2021, 2000)],
        ["M8[s]", "period[D]"],
        [pl.Date],
        [pa.date32(), pa.date64()],
    ),
    "duration": (
        [dt.timedelta(seconds=s) for s in (-1.5, 0, 90.25, 1e6, 3)],
        ["m8[ms]", "m8[ns]"],
        [pl.Duration("ns")],
        [pa.duration("us")],
    ),
    "time": ([dt.time(hour, 30) for hour in range(5)], [], [pl.Time], [pa.time64("ns")]),
    "interval": ([pd.Interval(i, i + 1) for i in range(5)], ["interval"], [], []),
    "uuid": ([uuid.UUID(int=2**127 + i) for i in range(5)], [], [], [pa.uuid()]),
}


def tables(values, pandas, polars, arrow):
    """Yield the same column in every form, beside a text column."""
    objects = pd.Series(values, dtype=object)
    yield np.column_stack([objects, np.full(len(values), "t", object)])
    for dtype in [object, "category", *pandas]:
        typed = pd.Series(values, dtype=dtype) if dtype != "category" else as_category(values)
        yield (frame := pd.DataFrame({"x0": typed, "x1": "t"}))
        if dtype in ("interval", "period[D]"):
            yield pa.table(frame)
    for dtype in polars:
        yield pl.DataFrame({"x0": pl.Series(values).cast(dtype), "x1": "t"})
    for dtype in arrow:
        stored = [v.bytes if isinstance(v, uuid.UUID) else v for v in values]
        plain, (codes, distinct) = pa.array(stored, dtype), pd.factorize(objects)
        columns = [plain, pa.RunEndEncodedArray.from_arrays(np.arange(len(values)) + 1, plain)]
        distinct = [v.bytes if isinstance(v, uuid.UUID) else v for v in distinct]
        indices = pc.if_else(codes < 0, None, codes)
        columns.append(pa.DictionaryArray.from_arrays(indices, pa.array(distinct, dtype)))
        for column in columns:
            column = pa.chunked_array([column[:7], column[7:]])
            yield pa.table({"x0": column, "x1": ["t"] * len(values)})
            yield pd.DataFrame({"x0": pd.arrays.ArrowExtensionArray(column), "x1": "t"})


def as_category(values):
    codes, distinct = pd.factorize(pd.Series(values, dtype=object))
    return pd.Categorical.from_codes(codes, list(distinct))


@pytest.mark.filterwarnings("error", "ignore:X has feature names")
@pytest.mark.parametrize("nominal", ["auto", [0]])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_row_has_one_answer(family, nominal):
    rng = np.random.default_rng(list(FAMILIES).index(family))
    distinct, *dtypes = FAMILIES[family]
    pool = [*distinct, None]
    seen = np.tile([0, 1, 2, 3, 5], 20)
    learner = ImbTreeClassifier(categorical_features=nominal, pruning=None)
    X = np.array([[pool[i], "t"] for i in seen], object)
    model = FoldVotingClassifier(learner, minority_share=0.5, n_rounds=1).fit(X, seen)
    answers = np.vstack([model.predict_proba([[value, "t"]]) for value in pool])
    is_told_apart = family != "boolean" and (family, nominal) != ("large integer", "auto")
    assert len(np.unique(answers[:4], axis=0)) == 4 or not is_told_apart

    picks = np.append(np.arange(6), rng.integers(6, size=N_ROWS))
    batches = [[i] for i in range(6)] + [[0, 5], rng.integers(N_ROWS, size=16), np.arange(17)]
    for table in tables([pool[i] for i in picks], *dtypes):
        assert_array_equal(model.predict_proba(table), answers[picks])
        for rows in map(np.array, batches):
            assert_array_equal(model.predict_proba(select_rows(table, rows)), answers[picks[rows]])
        assert_array_equal(model.predict_proba(table[3:9]), answers[picks[3:9]])


@pytest.mark.parametrize("dtype", ["f4", "f8", "i1", "i8", "u8"])
@pytest.mark.parametrize("learner", [C45Classifier, ImbTreeClassifier])
def test_levels_that_the_core_looks_up_equal_those_that_python_does(learner, dtype):
    levels = np.tile([0, 2, 3, 9, np.nan], 20)
    X = np.column_stack([levels, np.arange(100)])
    model = learner(categorical_features=[0, 1]).fit(X, np.nan_to_num(levels, nan=4))
    assert model.schema_.value_codes is not None
    values = [0, 1, 2, 3, 9, 10, 99, 100, 127] + [-1, 2.5, 1e30, np.nan] * (dtype[0] == "f")
    rows = np.array([values, values], dtype).T
    for row in rows:
        assert_array_equal(model.predict_proba(row[None]), model.predict_proba([row.tolist()]))
