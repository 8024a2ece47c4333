"""Votes, boosters and reasons, run in each real engine."""

import copy
import math
import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from imbtree import FoldVotingClassifier, ImbTreeClassifier
from imbtree.export import _sql_learner, reasons, to_sql
from tests.export.engines import Engine
from tests.export.models import BOOSTERS, ENSEMBLES, case
from tests.export.wrapped import loans, rows, tuned


@pytest.mark.parametrize("name", [*ENSEMBLES, *BOOSTERS])
def test_query_equals_the_ensemble(engine, name):
    model, X = case(name)
    engine.store(X)
    engine.check(model, X)


@pytest.mark.parametrize("name", ["typed subsets", "boosted gaps"])
def test_the_form_of_a_large_query_gives_the_same_answers(engine, name, monkeypatch):
    monkeypatch.setattr(_sql_learner, "_MANY_TESTS", 0)
    monkeypatch.setattr(_sql_learner, "_COLUMN_TESTS", 20)
    model, X = case(name)
    engine.store(X)
    engine.check(pickle.loads(pickle.dumps(model)), X)


def test_a_root_does_not_magnify_the_rounding_of_a_unanimous_vote(engine):
    X = pd.DataFrame({"a": np.arange(300.0), "b": np.arange(300.0) % 7})
    member = ImbTreeClassifier(smoothing=0, missing="fractional")
    model = FoldVotingClassifier(member, minority_share=0.4, n_rounds=7, random_state=0)
    model.fit(X, np.digitize(X["a"], [40, 110]))
    model.vote_exponent_ = 1 / 8
    engine.store(X)
    engine.check(model, X)


@pytest.mark.parametrize("depth", [10, 11])
def test_a_full_tree_nests_no_deeper_than_sqlite_parses(depth):
    X = pd.DataFrame(np.arange(2**depth)[:, None] >> np.arange(depth) & 1).add_prefix("x") / 3
    member = ImbTreeClassifier(
        splitter="random", criterion="gini", pruning=None, missing="majority", coverage=0
    )
    member.set_params(min_samples_leaf=1, min_samples_split=2)
    y = np.random.default_rng(0).random(len(X)) < 0.5
    # Both classes at every point keep each node impure, so that the tree is full.
    member.fit(pd.concat([X] * 3), np.r_[y, y, ~y])
    assert member.get_n_leaves() == 2**depth
    with closing(sqlite3.connect(":memory:")) as connection:
        engine = Engine("sqlite", connection)
        engine.store(X[:50])
        engine.check(member, X[:50])


def selected(engine, model, top, **options):
    query = to_sql(model, dialect=engine.dialect, keep="id", reasons=top, **options)
    cursor = engine.connection.execute(f"SELECT * FROM ({query}) AS scored ORDER BY id")
    names = [column[0] for column in cursor.description]
    return pd.DataFrame(cursor.fetchall(), columns=names, dtype=object).filter(like="reason_")


def texts(frame):
    return frame.astype(object).fillna("").to_numpy().tolist()


@pytest.mark.parametrize(
    "name", ["tree", "narrow laplace", "narrow vote", "narrow booster", "linear"]
)
def test_reasons_equal_the_librarys(engine, name):
    model, X = tuned(name), rows().round(3)
    engine.store(X)
    assert texts(selected(engine, model, 5)) == texts(reasons(model, X, 5))


@pytest.mark.parametrize("name", ["boosted classes", "rerouted 1", "awkward subsets", "leaf"])
def test_reasons_name_the_same_columns_for_any_class(engine, name):
    model, X = case(name)
    engine.store(X)
    label = model.classes_[-1]
    expected = reasons(model, X, 2, pos_label=label)
    names = [
        frame.map(lambda text: text.split(" = ")[0], na_action="ignore")
        for frame in (selected(engine, model, 2, pos_label=label), expected)
    ]
    assert texts(names[0]) == texts(names[1])


def test_reasons_among_more_columns_than_a_function_takes():
    model = copy.deepcopy(tuned("linear").best_estimator_)
    X = pd.DataFrame(np.random.default_rng(0).integers(9, size=(200, 150))).add_prefix("c")
    model.fit(X, loans()[1][:200])
    with closing(sqlite3.connect(":memory:")) as connection:
        engine = Engine("sqlite", connection)
        engine.store(X)
        assert texts(selected(engine, model, 3)) == texts(reasons(model, X))
    with pytest.raises(ValueError, match=r"subqueries.*fewer reasons"):
        to_sql(model, reasons=50)


def test_python_can_supply_sqlites_math_functions():
    model, X = tuned("narrow vote"), rows()
    with closing(sqlite3.connect(":memory:")) as connection:
        for name, n, function in ("exp", 1, math.exp), ("ln", 1, math.log), ("power", 2, math.pow):
            connection.create_function(name, n, function, deterministic=True)
        engine = Engine("sqlite", connection)
        engine.store(X)
        engine.check(model, X)


def test_too_large_an_ensemble_is_refused(monkeypatch):
    model, _ = case("boosted german")
    n_tests = sum(tree.node_count // 2 for tree in model.get_trees())
    monkeypatch.setattr(_sql_learner, "MAX_TESTS", n_tests)
    to_sql(model)
    with pytest.raises(ValueError, match=r"too large for SQL.*leave out the reasons"):
        to_sql(model, reasons=1)
    monkeypatch.setattr(_sql_learner, "MAX_TESTS", n_tests - 1)
    with pytest.raises(ValueError, match=f"at least {n_tests:,} tests"):
        to_sql(model)
    with pytest.raises(ValueError, match="reasons must be"):
        to_sql(model, reasons=-1)
