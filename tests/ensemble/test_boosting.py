"""`FoldBoostingClassifier` as its users meet it. tests/defaults has what all estimators share."""

import io
import pickle
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.datasets import make_blobs
from sklearn.metrics import average_precision_score, log_loss, recall_score, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from imbtree import FoldBoostingClassifier, _tree
from imbtree._utils import progress
from tests.checks import excused_checks
from tests.core.test_strain import interrupt
from tests.tables import risks

(X, y), (X_test, y_test) = risks(3000, 0), risks(10_000, 1)
TRUE_RISKS = expit(1.5 * X_test[:, 0] + 1.2 * X_test[:, 1] - 4)


def booster(**settings):
    return FoldBoostingClassifier(**{"random_state": 0} | settings)


def risk(model, rows=X_test):
    return model.predict_proba(rows)[:, 1]


@pytest.fixture(scope="module")
def model():
    return booster().fit(X, y)


@pytest.fixture(scope="module")
def large():
    return risks(24_000, 2)


@parametrize_with_checks(
    [booster(n_estimators=8), booster(n_estimators=8, weight_kind="frequency")],
    expected_failed_checks=excused_checks,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_probabilities_are_near_the_true_ones(model):
    assert risk(model).mean() == pytest.approx(y.mean(), rel=0.1)
    assert log_loss(y_test, risk(model)) < 1.07 * log_loss(y_test, TRUE_RISKS)
    assert model.feature_importances_[:2].sum() > 0.8
    assert model.n_trees_ == len(model.get_trees())


def test_a_large_table_takes_deep_trees_alone_and_keeps_the_base_rate(large):
    model = booster().fit(*large)
    assert [record["cuts"] for record in model.blend_] == ["random"]
    assert risk(model).mean() == pytest.approx(TRUE_RISKS.mean(), rel=0.08)
    assert log_loss(y_test, risk(model)) < 1.06 * log_loss(y_test, TRUE_RISKS)


@pytest.mark.parametrize("seed", range(3))
def test_noise_stays_near_the_base_rate(seed):
    labels = np.random.default_rng(seed + 10).random(len(X)) < 0.03
    low, high = np.quantile(risk(booster().fit(X, labels)), [0.01, 0.99]) / labels.mean()
    assert 0.4 < low <= high < 2.2


def test_copies_of_rows_are_not_learned_by_heart():
    rows, labels = np.arange(1000).repeat(3), np.random.default_rng(3).random(1000) < 0.1
    assert risk(booster().fit(X[rows], labels[rows]), X[:1000]).max() < 0.5


def test_separable_classes_get_sure_answers_from_a_bounded_model():
    model = booster().fit(X, X[:, 0] > 1.5)
    clear = X_test[abs(X_test[:, 0] - 1.5) > 0.2]
    np.testing.assert_array_equal(model.predict(clear), clear[:, 0] > 1.5)
    assert log_loss(clear[:, 0] > 1.5, risk(model, clear)) < 0.01
    assert max(record["n_steps"] for record in model.blend_) < 400


@pytest.mark.parametrize(("low", "high"), [(2.9, 9), (-9, -2.9), (0.5, 0.508)])
@pytest.mark.parametrize("background", [0, 0.0005])
def test_a_class_that_is_narrower_than_a_bin_is_found(large, low, high, background):
    rows, new = large[0][:, :2], risks(50_000, 3)[0][:, :2]
    noise = np.random.default_rng(0).random(len(rows)) < background
    model = booster().fit(rows, noise | ((low < rows[:, 0]) & (rows[:, 0] < high)))
    assert average_precision_score((low < new[:, 0]) & (new[:, 0] < high), risk(model, new)) > 0.9


@pytest.mark.parametrize("convert", [np.array, np.sign, lambda X: np.where(X > 0, "up", "down")])
def test_xor_is_learned(convert):
    model = booster().fit(convert(X[:1000]), X[:1000, 0] * X[:1000, 1] > 0)
    assert model.score(convert(X_test), X_test[:, 0] * X_test[:, 1] > 0) > 0.94


@pytest.mark.parametrize("n_rare", [2, 3, 4, 5, 8, 15])
def test_a_few_rare_rows_are_enough(n_rare):
    labels = np.arange(500) < n_rare
    model = booster().fit(X[:500] + np.outer(labels, [5, 5, 0, 0]), labels)
    assert model.predict(X_test + np.array([5, 5, 0, 0])).mean() > 0.7
    assert model.predict(X_test).mean() < 0.1
    assert risk(model).mean() < 2 * labels.mean()


def test_one_class():
    model = booster().fit(X, ["only"] * len(X))
    assert model.predict(X[:2]).tolist() == ["only"] * 2
    assert model.predict_proba(X[:2]).tolist() == [[1], [1]]
    assert not model.feature_importances_.any()


def test_many_classes_keep_their_base_rates_and_are_all_found():
    sizes = np.array([1200, 400, 200, 60, 30])
    rows, labels = make_blobs(2 * sizes, centers=2.5 * np.eye(5), random_state=0)
    model = booster().fit(rows[::2], labels[::2])
    rates = np.bincount(labels[1::2]) / sizes.sum()
    np.testing.assert_allclose(model.predict_proba(rows[1::2]).mean(axis=0), rates, rtol=0.3)
    assert recall_score(labels[1::2], model.predict(rows[1::2]), average=None).min() > 0.65


@pytest.mark.parametrize("n_rows", [300, 24_000])
def test_blank_and_constant_columns_are_never_tested(large, n_rows):
    rows, labels = (part[:n_rows] for part in large)
    idle = pd.DataFrame({"gap": np.nan, "none": None, "one": 1.0, "word": "a"}, range(n_rows))
    alone = booster(n_estimators=8).fit(idle, labels)
    np.testing.assert_allclose(risk(alone, idle[:3]), labels.mean(), rtol=0.1)
    model = booster(n_estimators=8).fit(idle.assign(x=rows[:, 0]), labels)
    assert model.feature_importances_.tolist() == [0, 0, 0, 0, 1]


def test_frequencies_are_copies():
    weights = np.arange(len(y)) % 4
    weighted = booster(weight_kind="frequency").fit(X, y, weights)
    copied = booster(weight_kind="frequency").fit(X.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_array_equal(risk(weighted), risk(copied))


def test_groups_keep_repeated_rows_from_passing_as_signal():
    groups, labels = np.arange(2000) % 400, np.random.default_rng(5).random(400) < 0.1
    visits = X[groups] + 1e-3 * X[:2000]  # exact copies would be found without the groups
    leaky = booster().fit(visits, labels[groups])
    grouped = booster().fit(visits, labels[groups], groups=groups)
    assert risk(grouped, X[:400]).std() < 0.5 * risk(leaky, X[:400]).std()
    assert risk(grouped).mean() == pytest.approx(labels.mean(), rel=0.25)


def test_the_objective_moves_the_decisions_alone(model):
    f2, f1 = (booster(objective=name).fit(X, y) for name in ("f2", "f1"))
    assert model.predict(X_test).sum() > f2.predict(X_test).sum() > f1.predict(X_test).sum() > 0
    np.testing.assert_array_equal(risk(f1), risk(model))
    assert recall_score(y_test, model.predict(X_test), average=None).min() > 0.75


def test_pos_label_names_the_class_that_the_objective_is_about(model):
    common = booster(objective="f2", pos_label=0).fit(X, y)
    assert (model.pos_label_, common.pos_label_) == (1, 0)
    np.testing.assert_array_equal(risk(common), risk(model))
    assert (common.predict(X_test)[y_test == 0] == 0).mean() > 0.98


def test_the_rare_class_may_sort_first(model):
    flipped = booster().fit(X, np.where(y, "bad", "good"))
    assert roc_auc_score(y_test, flipped.predict_proba(X_test)[:, 0]) > 0.86
    assert ((flipped.predict(X_test) == "bad") == model.predict(X_test)).mean() > 0.95


def test_given_settings_are_kept():
    model = booster(n_estimators=11, max_depth=3, learning_rate=0.5).fit(X, y)
    settings = {(r["n_steps"], r["max_depth"], r["learning_rate"]) for r in model.blend_}
    assert settings == {(11, 3, 0.5)}
    assert max(tree.max_depth for tree in model.get_trees()) == 3


@pytest.mark.parametrize("n_rows", [1500, 24_000])
@pytest.mark.parametrize("change", ["threads", "order", "frame", "portable", "AVX2"])
def test_the_model_depends_on_the_values_alone(large, change, n_rows):
    rows, labels = (part[:n_rows] for part in large)
    rows = np.where(rows[:, ::-1] > 1.5, np.nan, rows)
    model = booster(n_estimators=14 if n_rows > 2000 else "auto")
    expected = model.fit(rows, labels).decision_function(X_test)
    rows = {"order": np.asfortranarray, "frame": pd.DataFrame}.get(change, np.array)(rows)
    tuning = {"portable": {"simd": 0}, "AVX2": {"simd": 1}}.get(change, {})
    with mock.patch.dict(_tree.TUNING, tuning):
        model.set_params(n_jobs=3 if change == "threads" else None).fit(rows, labels)
        np.testing.assert_array_equal(model.decision_function(X_test), expected)


def test_a_row_gets_the_same_answer_alone_and_from_a_pickle(model):
    alone = [risk(model, row[None])[0] for row in X_test[:20]]
    np.testing.assert_array_equal(alone, risk(pickle.loads(pickle.dumps(model)))[:20])


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_a_fit_and_keeps_the_model(n_jobs):
    model = booster(n_estimators=4, n_jobs=n_jobs).fit(X, y)
    before = risk(model)
    interrupt(lambda: model.set_params(n_estimators=10**7).fit(X_test, y_test))
    np.testing.assert_array_equal(risk(model), before)


@pytest.mark.parametrize(
    ("is_slow", "is_terminal"), [(True, True), (True, False), (False, True)], ids=str
)
def test_only_a_slow_fit_on_a_terminal_shows_progress(is_slow, is_terminal, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0 if is_slow else 1e6)
    booster(n_estimators=16).fit(X, y)
    assert ("tree" in stream.getvalue()) == (is_slow and is_terminal)
