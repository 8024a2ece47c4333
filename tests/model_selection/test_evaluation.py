import warnings
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from imbtree import C45Classifier, ImbTreeClassifier, evaluate
from imbtree.metrics import score_all
from imbtree.model_selection import ValidationWarning
from imbtree.tree import SharedTable
from tests.paths import assert_same_tree
from tests.tables import random_table, risks, untidy_table

pytestmark = pytest.mark.filterwarnings("ignore::imbtree.model_selection.ValidationWarning")
TREE = ImbTreeClassifier()


def only(found):
    (result,) = found.results.values()
    return result


def findings(X, y, **given):
    return [each[:2] for each in evaluate(TREE, X, y, n_folds=2, **given).findings]


@pytest.fixture(scope="module")
def visits():
    """Five visits of each patient, whose label only a model that knows the patient can guess."""
    rng, patients = np.random.default_rng(0), np.arange(300).repeat(5)
    X = pd.DataFrame(rng.normal(size=(300, 3))[patients], columns=list("abc"))
    X = (X + rng.normal(0, 0.01, X.shape)).assign(age=rng.integers(20, 90, 1500))
    y = np.where(rng.random(300) < 0.2, "bad", "good")[patients]
    return X.assign(patient=rng.permutation(300)[patients]), y


def test_the_held_out_predictions_are_those_of_each_splits_model(loans):
    (X, y), weights = loans, np.random.default_rng(0).integers(3, size=1200)
    given = {"sample_weight": weights, "n_folds": 3, "n_repeats": 2, "keep_models": True}
    found = evaluate({"tree": TREE}, X, y, **given)
    held, result, classes = found.held_out, only(found), np.array(found.classes)
    assert (classes[held.codes] == y[held.rows]).all()
    assert (held.weights == weights[held.rows]).all()
    assert (np.bincount(held.rows, minlength=1200) == 2 * (weights > 0)).all()
    for k, (model, (train, test)) in enumerate(zip(result.models, found.splits, strict=True)):
        assert_same_tree(
            model.tree_, clone(TREE).fit(X.iloc[train], y[train], weights[train]).tree_
        )
        assert (result.probabilities[held.folds == k] == model.predict_proba(X.iloc[test])).all()
        assert (classes[result.decisions[held.folds == k]] == model.predict(X.iloc[test])).all()
    each = [
        score_all(
            held.codes[own], result.decisions[own], result.probabilities[own],
            sample_weight=held.weights[own],
        )
        for own in (held.repeats == 0, held.repeats == 1)
    ]  # fmt: skip
    assert each[0] != each[1]
    for key, mean in pd.DataFrame(each).mean().items():
        assert found.to_frame().loc[("tree", key), "value"] == pytest.approx(mean)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_named_column_acts_as_its_values_and_is_hidden_from_the_models(visits, make):
    X, y = visits
    days = pd.date_range("2020-01-01", periods=1500)
    table = make({**X.to_dict("list"), "day": days.strftime("%Y-%m-%d").tolist()})
    named = evaluate(TREE, table, y, groups="patient", times="day", n_folds=3, keep_models=True)
    given = evaluate(TREE, X.iloc[:, :4], y, groups=X["patient"], times=days, n_folds=3)
    assert only(named).intervals == only(given).intervals
    assert only(named).models[0].schema_.names == ["a", "b", "c", "age"]
    assert all(train.max() < test.min() for train, test in named.splits)


def test_groups_reach_the_fit_and_widen_the_intervals(visits):
    class Spy(LogisticRegression):
        def fit(self, X, y, groups=None):
            self.n_groups_ = len(set(groups))
            return super().fit(X, y)

    X, y = visits
    found = evaluate(Spy(), X, y, groups="patient", n_folds=3, keep_models=True)
    assert sum(model.n_groups_ for model in only(found).models) == 600
    apart = evaluate(LogisticRegression(), X.drop(columns="patient"), y, n_folds=3)
    wide, narrow = (np.ptp(only(each).intervals["auc"]) for each in (found, apart))
    assert wide / narrow == pytest.approx(5**0.5, rel=0.15)


@pytest.mark.parametrize("make", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_copied_rows_earn_no_credit(make):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(500, 3)), np.arange(500) < 30
    rows = np.r_[:500, np.arange(30).repeat(15)]  # the rare class is oversampled
    given = KNeighborsClassifier(1), make(X[rows]), y[rows]
    assert only(evaluate(*given, n_folds=3, keep_identical=False)).metrics["auc"] > 0.9
    found = evaluate(*given, n_folds=3)
    assert only(found).metrics["auc"] < 0.6
    assert "in 450 of the 950 rows" in str(found)


def test_copies_join_the_groups_that_they_are_in():
    X, y = risks(400, 0)
    found = evaluate(TREE, np.r_[X, X[:40]], np.r_[y, y[:40]], groups=np.arange(440) // 2)
    folds = found.held_out.folds[found.held_out.rows.argsort()]
    assert (folds[:40] == folds[400:]).all()
    assert (folds[::2] == folds[1::2]).all()


@pytest.mark.parametrize("make", [np.asarray, sparse.csr_array])
def test_rows_that_are_equal_by_chance_are_split_freely(make):
    X = np.random.default_rng(0).integers(3, size=(2000, 3))
    found = evaluate(TREE, make(X), (X == [0, 1, 2]).all(axis=1), n_folds=3)
    assert (found.held_out.groups, only(found).metrics["tpr"]) == (None, 1)


def test_too_few_distinct_rows_are_split_with_a_warning():
    X, y = np.random.default_rng(0).normal(size=(4, 30)).repeat(10, axis=0), np.arange(40) < 10
    with pytest.warns(ValidationWarning, match="too few rows differ"):
        assert evaluate(TREE, X, y).n_folds == 10


def test_a_test_set_is_scored_and_its_training_rows_are_counted():
    X, y = risks(1000, 0)
    with pytest.warns(ValidationWarning, match="100 of the 500 test rows"):
        found = evaluate(TREE, X[:600], y[:600], test=(X[500:], y[500:]))
    assert (only(found).decisions == clone(TREE).fit(X[:600], y[:600]).predict(X[500:])).all()
    assert evaluate(TREE, X[:600], y[:600], test=(X[600:], y[600:])).findings == []


@pytest.mark.parametrize("spell", [int, "p{}".format])
def test_a_repeated_key_is_named_until_it_is_used(visits, spell):
    X, y = visits[0].assign(patient=visits[0]["patient"].map(spell)), visits[1]
    with pytest.warns(ValidationWarning, match="pass groups='patient'"):
        assert findings(X, y) == [("key", "patient")]
    assert findings(X, y, groups="patient") == []


@pytest.mark.parametrize(
    ("name", "make", "kind"),
    [
        ("paid", lambda y, noise: y + noise / 6, "leak"),
        ("closed", lambda y, noise: np.where(y, np.nan, noise), "leak"),
        ("state", lambda y, noise: np.array(list("acbd"))[2 * y + (noise > 0)], "leak"),
        ("code", lambda y, noise: np.where(y, 2, 1 + 2 * (noise > 0)), "leak"),
        ("strong", lambda y, noise: y + noise / 2, None),
        ("score", lambda y, noise: (600 + 50 * noise + 100 * y).round(), None),
        ("loanID", lambda y, noise: np.arange(len(y)) // 3, "key"),
        ("id", lambda y, noise: np.arange(len(y)), None),
        ("seen", lambda y, noise: pd.to_datetime(1.6e9 + 1e7 * noise, unit="s"), "time"),
        ("date_of_birth", lambda y, noise: pd.to_datetime(1e8 * noise, unit="s"), None),
        ("created_at", lambda y, noise: 1.6e9 + 1e7 * noise, "time"),
        ("revenue", lambda y, noise: 1.6e9 + 1e7 * noise, None),
        ("issued", lambda y, noise: np.where(noise > 0, "2024-01", "2024-02"), "time"),
    ],
)
def test_a_suspect_column_is_named(name, make, kind):
    X, y = risks(2000, 0)
    X = pd.DataFrame(X).add_prefix("x")
    X[name] = make(y, np.random.default_rng(1).normal(size=2000))
    assert findings(X, y) == ([(kind, name)] if kind else [])


def test_a_level_that_only_names_a_group_is_no_leak_but_a_shared_one_is():
    patient = np.arange(200).repeat(8)
    y = patient % 5 == 0
    X = pd.DataFrame({"town": [f"t{i}" for i in patient], "ward": np.where(y, "acute", "day")})
    assert findings(X, y, groups=patient, keep_identical=False) == [("leak", "ward")]


def test_margins_are_ranked_but_not_taken_for_probabilities():
    metrics = only(evaluate(LinearSVC(), *risks(600, 0), n_folds=3)).metrics
    assert metrics["auc"] > 0.8
    assert np.isnan([metrics["brier"], metrics["calibration_slope"]]).all()


def test_the_result_does_not_depend_on_n_jobs():
    models = {"random": ImbTreeClassifier(splitter="random"), "best": TREE}
    first, second = (evaluate(models, *risks(600, 0), n_jobs=n) for n in (1, 2))
    assert first.differences == second.differences


@pytest.mark.parametrize(
    "model",
    [TREE, C45Classifier(laplace=True), C45Classifier(pruning="reduced_error"),
     ImbTreeClassifier(max_features=2, objective="f1")],
)  # fmt: skip
def test_folds_that_share_a_table_give_the_trees_of_separate_fits(model):
    n_shared = 0
    for seed in range(12):
        X, y, _ = random_table(seed, n_rows=200) if seed % 4 else untidy_table(seed)
        if seed % 2:  # without the rare levels, which send a fold down the plain path
            for name in X.select_dtypes(["category", "object", "string"]):
                is_common = X[name].map(X[name].value_counts()).astype(float) > 15
                X[name] = X[name].astype(object).where(is_common)
        with warnings.catch_warnings(action="ignore"):
            fast = only(evaluate(model, X, y, n_folds=3, keep_models=True))
            with mock.patch.object(SharedTable, "run", return_value=None):
                plain = only(evaluate(model, X, y, n_folds=3, keep_models=True))
        for ours, theirs in zip(fast.models, plain.models, strict=True):
            assert_same_tree(ours.tree_, theirs.tree_, rtol=1e-12)
            assert (ours.schema_, ours.pos_label_) == (theirs.schema_, theirs.pos_label_)
        assert (fast.decisions == plain.decisions).all()
        np.testing.assert_allclose(fast.probabilities, plain.probabilities, atol=1e-12)
        n_shared += fast.models[0].schema_ is fast.models[1].schema_
    assert 4 < n_shared < 12


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"groups": "nobody"}, "not the name of a column"),
        ({"groups": [1, 2]}, "groups has the shape"),
        ({"groups": np.zeros(1500)}, "has one group"),
        ({"times": ["Jan", "Feb", "Mar"] * 500}, "the text 'Jan'"),
        ({"times": np.r_[np.nan, 1:1500]}, "times has a missing value"),
        ({"times": np.zeros(1500)}, "leave no fold"),
        ({"times": "age", "n_repeats": 2}, "no random folds"),
        ({"n_folds": 1}, "n_folds must be"),
        ({"budget": 5}, "budget must be"),
        ({"pos_label": "ugly"}, "not one of the classes"),
        ({"test": np.zeros((3, 5))}, "test must be"),
    ],
)
def test_errors_name_their_cause(visits, given, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(TREE, *visits, **given)
