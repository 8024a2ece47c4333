"""The query, run in each real engine, equals the model."""

import pickle
import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import psycopg
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from imbtree import C45Classifier
from imbtree.export import to_sql
from tests.export.models import CASES, REROUTED, TREES, case, chain, spoiled


@pytest.mark.parametrize("name", CASES)
def test_query_equals_the_model(engine, name):
    model, X = case(name)
    engine.store(X)
    engine.check(model, X)


@pytest.mark.parametrize("name", [*REROUTED, "typed subsets"])
def test_a_stored_model_which_has_fewer_levels(engine, name):
    model, X = case(name)
    engine.store(X)
    engine.check(pickle.loads(pickle.dumps(model)), X)


def test_columns_are_the_prediction_and_a_probability_for_each_class(engine):
    model, X = case("awkward subsets")
    engine.store(X)
    cursor = engine.connection.execute(to_sql(model, "data", engine.dialect))
    names = [column[0] for column in cursor.description]
    assert names == ["prediction", *(f"p_{label}" for label in model.classes_)]
    assert len(cursor.fetchall()) == len(X)


def test_nan_and_empty_cells_are_missing(engine):
    X = pd.DataFrame({"a": [1.0, 1.0, 2.0, 2.0, 2.0]})
    model = C45Classifier().fit(X, list("ppqqq"))
    engine.store(X[:1])
    engine.connection.execute(
        f"UPDATE data SET a = '{'' if engine.dialect == 'sqlite' else 'NaN'}'"
    )
    engine.check(model, X[:1] * np.nan)


def test_thresholds_keep_their_last_bit(engine):
    rng = np.random.default_rng(0)
    values = np.sort(rng.normal(size=60) * 10.0 ** rng.integers(-300, 300, 60))
    X = pd.DataFrame({"a": np.concatenate([values, np.nextafter(values, np.inf)])})
    model = TREES[0]().set_params(criterion="gini").fit(X, np.repeat([0, 1], 60))
    assert model.get_n_leaves() == 120
    engine.store(X)
    engine.check(model, X)


def test_durations(engine):
    X = pd.DataFrame({"wait": pd.to_timedelta(np.arange(-20, 20) * 10_000_000_001, unit="us")})
    model = TREES[0]().set_params(criterion="gini").fit(X, np.arange(40) // 3 % 2)
    if engine.dialect == "sqlite":
        with pytest.raises(ValueError, match="no type for the durations in 'wait'"):
            to_sql(model)
    else:
        engine.store(X)
        engine.check(model, X)


def test_dates_and_enums(engine):
    X = pd.DataFrame({"day": pd.date_range("1969-12-20", periods=24).date, "c": list("abc") * 8})
    y = np.where(X["c"] == "a", 2, np.arange(24) // 6 % 2)
    model = TREES[0]().fit(X, y)
    X, types = X[X["c"] != "b"], {"day": "DATE"}
    if engine.dialect != "sqlite":
        types["c"] = "ENUM ('a', 'c')"
    if engine.dialect == "postgresql":
        engine.connection.execute(f"CREATE TYPE pg_temp.letter AS {types['c']}")
        types["c"] = "pg_temp.letter"
    engine.store(X.astype({"day": str}), **types)
    engine.check(model, X)


def test_as_many_classes_as_the_limit(engine):
    X = pd.DataFrame({"a": np.arange(300.0) // 3})
    engine.store(spoiled(X))
    engine.check(C45Classifier(criterion="entropy").fit(X, X["a"].astype(int)), spoiled(X))


def test_a_column_that_the_table_lacks_is_an_error(engine):
    model, X = case("deep")
    engine.store(X.rename(columns={"x1": "other"}))
    with pytest.raises((sqlite3.Error, duckdb.Error, psycopg.Error), match="x1"):
        engine.check(model, X)


def test_a_tree_hundreds_of_levels_deep_runs(engine):
    model, X = chain(200)
    X = pd.DataFrame({"x0": [*X[::20, 0], np.nan]})
    engine.store(X)
    engine.check(model, X)


def test_a_search_is_opened_but_a_transformer_is_refused():
    X, y = np.arange(20.0)[:, None], np.arange(20) // 10
    search = GridSearchCV(make_pipeline("passthrough", C45Classifier()), {}, cv=2).fit(X, y)
    assert to_sql(search) == to_sql(C45Classifier().fit(X, y))
    with pytest.raises(ValueError, match="cannot translate the pipeline's StandardScaler"):
        to_sql(make_pipeline(StandardScaler(), C45Classifier()).fit(X, y))


def test_table_and_columns_can_be_renamed():
    model, _ = chain(1)
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute('CREATE TABLE "my.rows" AS SELECT 1 AS age')
        query = to_sql(model, ("main", "my.rows"), feature_names=["age"])
        assert connection.execute(query).fetchone()[1:] == tuple(model.predict_proba([[1]])[0])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dialect": "oracle"}, "dialect must be"),
        ({"table": ""}, "empty string"),
        ({"table": "a\0"}, "NUL"),
        ({"dialect": "postgresql", "feature_names": ["é" * 32]}, "63 bytes"),
        ({"keep": [f"c{i}" for i in range(1700)]}, "too large for SQL.*columns"),
    ],
)
def test_what_an_engine_cannot_take_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        to_sql(chain(1)[0], **options)


def test_levels_of_mixed_types_are_refused_by_a_typed_engine():
    model = C45Classifier(categorical_features=[0]).fit(
        np.array([[1], ["a"]] * 3, object), [0, 1] * 3
    )
    with pytest.raises(ValueError, match="text and numbers of 'x0'"):
        to_sql(model, dialect="duckdb")


def test_a_tree_too_large_is_refused():
    with pytest.raises(ValueError, match=r"too large for SQL.*tests"):
        to_sql(chain(5000)[0])
    y = np.arange(303) // 3
    with pytest.raises(ValueError, match=r"too large for SQL.*101 classes"):
        to_sql(C45Classifier().fit(y[:, None], y))
