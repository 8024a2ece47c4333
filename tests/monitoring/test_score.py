import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from imbtree import (
    AutoImbalanceClassifier,
    C45Classifier,
    FoldBoostingClassifier,
    FoldVotingClassifier,
    ImbTreeClassifier,
    evaluate,
    export,
    load,
    save,
    score,
)
from imbtree._data import Schema
from tests.io.store_models import STORED, read_rows
from tests.tables import risks

MODELS = {
    "tree": ImbTreeClassifier(),
    "aimed": ImbTreeClassifier(objective="top=0.1"),
    "c45": C45Classifier(),
    "vote": FoldVotingClassifier(n_rounds=2, random_state=0),
    "booster": FoldBoostingClassifier(n_estimators=40, max_depth=2, random_state=0),
}


def draw(seed, n_rows=3000):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"debt": rng.normal(size=n_rows), "age": rng.normal(size=n_rows)})
    X["grade"] = rng.choice(list("ABCDEF"), n_rows)
    chances = expit(1.8 * X["debt"] - X["age"] + 2.5 * (X["grade"] >= "E") - 5)
    X.loc[rng.random(n_rows) < 0.02, "debt"] = np.nan
    return X, np.where(rng.random(n_rows) < chances, "bad", "good")


@pytest.fixture(scope="module", params=MODELS)
def model(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model"
    save(MODELS[request.param].fit(*draw(0)), path)
    return load(path)


def shifts(found, kind):
    return found.shifts.query("kind == @kind")["name"].tolist()


def test_rows_from_the_same_source_raise_no_alarm(model):
    for seed, n_rows in enumerate([5, 100, 3000, 30_000], 1):
        for reference in None, draw(0)[0], draw(9, 500)[0]:
            found = score(model, *draw(seed, n_rows), reference=reference)
            assert found.shifts.empty, found
    assert {"label", "score", "rule", "gaps"} <= set(found.drift.dropna()["kind"])


@pytest.mark.parametrize("reference", [None, draw(9)[0]], ids=["remembered", "reference"])
def test_real_shifts_are_named(model, reference):
    X, is_changed = draw(1)[0], np.arange(3000) % 10 == 0
    found = score(model, X.assign(debt=X["debt"] + 1), reference=reference)
    assert "mean probability" in shifts(found, "score")
    assert any("debt" in rule for rule in shifts(found, "rule"))
    assert (found.metrics, shifts(found, "gaps")) == ({}, [])
    found = score(model, X.assign(age=X["age"].mask(is_changed)), reference=reference)
    assert shifts(found, "gaps") == ["age is missing"]
    assert found.shifts.query("kind == 'gaps'").iloc[0].tolist()[2:] == [0, 0.1]
    found = score(model, X.assign(grade=X["grade"].mask(is_changed, "Z")), reference=reference)
    assert shifts(found, "levels") == ["grade is an unknown level"]


def test_more_positives_on_the_same_rows_are_named(model):
    X, y = draw(1)
    found = score(model, X, np.where(np.arange(3000) % 8, y, "bad"))
    assert found.shifts["name"].tolist() == ["positive rows"]
    assert found.intervals["calibration_ratio"][1] < 1


def test_the_metrics_are_those_of_a_test_set_and_the_coverage_that_of_the_rules():
    (X, y), (X_new, y_new) = draw(0), draw(1)
    given = np.random.default_rng(0).lognormal(size=3000), np.arange(3000) // 4
    tree = C45Classifier().fit(X, y)
    found = score(tree, pl.from_pandas(X_new), y_new, sample_weight=given[0], groups=given[1])
    (tested,) = evaluate(tree, X, y, test=(X_new, y_new, *given)).results.values()
    assert (found.metrics, found.intervals) == (tested.metrics, tested.intervals)
    drift = score(tree, X_new).drift.set_index("name")
    for column, rows in ("expected", ()), ("observed", (X_new, y_new)):
        rules = export.rules(tree, *rows)
        np.testing.assert_allclose(drift.loc[rules["rule"], column], rules["coverage"] / 3000)


def test_levels_that_a_file_leaves_out_are_not_taken_for_new_ones():
    def rows(seed):
        rng = np.random.default_rng(seed)
        X = pd.DataFrame({"x": rng.integers(40, size=8000)})
        towns = np.where(X["x"] > 30, rng.integers(4, size=8000), rng.choice([0, 1, 2, 3, 5], 8000))
        return X.assign(town=[f"t{k}" for k in towns]), (X["x"] > 30) & (towns != 3)

    model = pickle.loads(pickle.dumps(ImbTreeClassifier().fit(*rows(0))))
    assert len(model.schema_[1].levels) == 4
    X = rows(1)[0]
    assert score(model, X).shifts.empty
    assert shifts(score(model, X.replace("t0", "new")), "levels")


def test_rows_of_few_groups_are_weak_evidence():
    tree, X = ImbTreeClassifier().fit(*draw(0)), draw(2, 20)[0]
    groups = np.arange(20).repeat(200)
    assert not score(tree, X.iloc[groups]).shifts.empty
    assert score(tree, X.iloc[groups], groups=groups).shifts.empty


def test_weights_in_training_raise_no_alarm():
    (X, y), X_new = draw(0), draw(1)[0]
    weights = 1 + 9 * (X["age"] < 0)
    found = score(ImbTreeClassifier().fit(X, y, weights), X_new)
    assert found.drift.dropna()["kind"].tolist() == ["gaps"]
    counted = ImbTreeClassifier(weight_kind="frequency").fit(X, y, weights)
    assert not score(counted, X_new).shifts.empty
    assert score(counted, X_new, sample_weight=1 + 9 * (X_new["age"] < 0)).shifts.empty


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), ImbTreeClassifier()),
        FixedThresholdClassifier(ImbTreeClassifier(), threshold=0.15),
        AutoImbalanceClassifier(estimators=[], cv=2, random_state=0),
        FoldVotingClassifier(LogisticRegression(), minority_share=0.5, n_rounds=1),
        LogisticRegression(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_any_classifier_can_be_checked_against_a_reference(model):
    model, (X, y), before = model.fit(*risks(1500, 0)), risks(2000, 1), risks(2000, 2)[0]
    assert score(model, X, y).metrics["auc"] > 0.7
    assert score(model, X).shifts.empty
    assert score(model, X, reference=before).shifts.empty
    assert "flagged" in shifts(score(model, X + 1, reference=before), "score")


@pytest.mark.parametrize("make", [np.asarray, np.asfortranarray, sparse.csr_array, pd.DataFrame])
def test_a_fit_notes_the_gaps_of_any_table(make):
    X, y = risks(5000, 0)
    X[::4, 1], X[:50, 3] = np.nan, np.nan
    assert ImbTreeClassifier().fit(make(X), y).schema_.profile.gaps == {1: 0.25, 3: 0.01}


@pytest.mark.parametrize("name", ["tree", "c45", "ensemble"])
def test_a_model_of_format_1_is_checked_as_far_as_it_can_be(name):
    model, X = load(STORED / "v1" / f"{name}.imbtree"), read_rows(STORED / "v1")
    assert score(model, X).drift.query("kind == 'gaps'")["expected"].isna().all()
    assert score(model, X, reference=X).drift["expected"].notna().all()


@pytest.mark.parametrize(
    "change", [{"n_rows": 0.0}, {"gaps": [[7, 0.5]]}, {"gaps": [[0, 2.0]]}, {"unlisted": 3}]
)
def test_a_malformed_profile_is_refused(change):
    data = ImbTreeClassifier().fit(*draw(0, 100)).schema_.to_dict()
    with pytest.raises(ValueError, match="bad profile"):
        Schema.from_dict(data | {"profile": data["profile"] | change})
