import json
import pickle

import numpy as np
import pytest

from imbtree._data.schema import Column, Schema

LEVELS = ("b", "1", True, 2, 2.5, 2**70, "")


def mixed_schema():
    types = {1: ("nominal", LEVELS), 2: ("datetime", ()), 3: ("nominal", ())}
    return Schema(4, ["age", "job", "born", "empty"], True, types)


def test_columns():
    schema = mixed_schema()
    assert schema[0] == Column("age", "numeric")
    assert schema[-3] == schema.columns[1] == Column("job", "nominal", LEVELS)
    assert schema.n_levels.tolist() == [-1, 7, -1, 0]
    assert schema.n_levels.dtype == np.int32
    assert Schema(2).names == [column.name for column in Schema(2)] == ["x0", "x1"]
    with pytest.raises(IndexError):
        schema[4]


@pytest.mark.parametrize(
    "copy",
    [
        lambda schema: pickle.loads(pickle.dumps(schema)),
        lambda schema: Schema.from_dict(json.loads(json.dumps(schema.to_dict(), allow_nan=False))),
    ],
)
def test_round_trip_keeps_the_types_of_levels(copy):
    schema = copy(mixed_schema())
    assert schema == mixed_schema() != Schema(4)
    assert list(map(type, schema[1].levels)) == list(map(type, LEVELS))
    assert copy(Schema(3)) == Schema(3)


def test_a_wide_numeric_schema_stores_nothing_per_column():
    assert len(pickle.dumps(Schema(100_000))) < 200


def entry(**changes):
    return {"column": 0, "kind": "nominal", "levels": ["a"]} | changes


@pytest.mark.parametrize(
    "changes",
    [
        {"n_features": 0},
        {"n_features": 4.0},
        {"n_features": 2**40, "names": None, "named": False},
        {"names": None},
        {"names": "abcd"},
        {"names": ["a", "b"]},
        {"names": ["a", "a", "b", "c"]},
        {"names": [1, 2, 3, 4]},
        {"named": 1},
        {"surplus": 1},
        {"types": None},
        {"types": [None]},
        {"types": [entry(), entry()]},
        {"types": [entry(column=4)]},
        {"types": [entry(column=-1)]},
        {"types": [entry(kind=["nominal"])]},
        {"types": [entry(kind="datetime")]},
        {"types": [entry(levels="ab")]},
        {"types": [entry(levels=[1, 1.0])]},
        {"types": [entry(levels=[None])]},
        {"types": [entry(levels=[["a"]])]},
        {"types": [entry(levels=[float("nan")])]},
    ],
)
def test_malformed_data_is_refused(changes):
    with pytest.raises(ValueError, match="Malformed schema"):
        Schema.from_dict(mixed_schema().to_dict() | changes)
