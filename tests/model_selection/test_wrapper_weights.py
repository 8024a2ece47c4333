"""Weights as people give them, stray labels and gaps, in the estimators that wrap others."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.class_weight import compute_sample_weight

from imbtree import AutoImbalanceClassifier, IASelector, ImbTreeClassifier, PerClassClassifier
from imbtree.model_selection._evaluation import evaluate
from imbtree.study import ir_sweep
from tests.tables import risks

pytestmark = pytest.mark.filterwarnings("ignore:The classes .* have too few rows")

TUNER = AutoImbalanceClassifier(estimators=[], samplers=["none"], cv=2, random_state=0)
CLASSIFIERS = {
    "per class": PerClassClassifier(cv=2, random_state=0),
    "per class, linear": PerClassClassifier(LogisticRegression(), random_state=0),
    "per class, density": PerClassClassifier(GaussianMixture(), random_state=0),
    "tuner": clone(TUNER).set_params(param_grids={"ensemble": {}}),
    "tuner, linear": clone(TUNER).set_params(
        baseline=LogisticRegression(), samplers=["under", "over"]
    ),
}
each_classifier = pytest.mark.parametrize("model", CLASSIFIERS.values(), ids=CLASSIFIERS)


X, y = risks(3000, 0)
X_test, y_test = risks(8000, 1)
WEIGHTS = {
    "survey": np.random.default_rng(0).uniform(500, 3000, len(y)),
    "money": np.random.default_rng(0).lognormal(4, 1, len(y)) * np.where(y, 40, 1),
    "balanced": compute_sample_weight("balanced", y),
}


def recalls(model):
    predicted = model.predict(X_test)
    return np.array([(predicted[y_test == label] == label).mean() for label in (0, 1)])


@each_classifier
def test_ordinary_weights_keep_the_recall_and_the_positive_class(model):
    plain = recalls(clone(model).fit(X, y))
    for weights in WEIGHTS.values():
        weighted = clone(model).fit(X, y, weights)
        assert (recalls(weighted) > plain - 0.1).all()
        assert weighted.pos_label_ == 1
        rate = np.average(weighted.predict_proba(X_test)[:, 1], weights=scales(weights)[y_test])
        assert rate == pytest.approx(np.average(y, weights=weights), rel=0.25)


def scales(weights):
    return np.bincount(y, weights) / np.bincount(y)


@each_classifier
def test_the_unit_of_the_weights_changes_nothing(model):
    euros, cents = (clone(model).fit(X, y, WEIGHTS["money"] * unit) for unit in (1, 100))
    np.testing.assert_array_equal(euros.predict_proba(X), cents.predict_proba(X))


@pytest.mark.parametrize("estimator", [None, KNeighborsClassifier(15)])
def test_the_selector_counts_rows_whatever_they_weigh(estimator):
    selector = IASelector(estimator, cv=2, random_state=0)
    for weights in WEIGHTS.values():
        first, second = (clone(selector).fit(X, y, weights * unit) for unit in (1, 1e-7))
        np.testing.assert_array_equal(first.curve_["score"], second.curve_["score"])
        assert set(np.argsort(first.scores_)[-2:]) == {0, 1}
        assert first.ia_ == len(y) / first.n_features_


def test_weights_are_frequencies_if_the_wrapped_estimator_says_so():
    tree, weights = ImbTreeClassifier(weight_kind="frequency"), np.full(len(y), 2)
    assert IASelector(tree, target_ia=len(y)).fit(X, y, weights).n_features_ == 2
    assert IASelector(target_ia=len(y)).fit(X, y, weights).n_features_ == 1
    per_class = PerClassClassifier(tree, cv=2).fit(X, y, weights)
    tuner = clone(TUNER).set_params(baseline=tree, param_grids={"baseline": {}}).fit(X, y, weights)
    for fitted in per_class.estimators_[1], tuner.best_estimator_.estimator_:
        assert fitted.tree_.n_node_samples[0] == 2 * len(y)


@each_classifier
@pytest.mark.parametrize(("n_stray", "balanced"), [(1, False), (2, True), (9, False)])
def test_a_stray_label_does_no_harm(model, n_stray, balanced):
    labels = np.where(np.arange(len(y)) < n_stray, 2, y)
    weights = compute_sample_weight("balanced", labels) if balanced else None
    fitted = clone(model).fit(X, labels, weights)
    assert (recalls(fitted) > recalls(clone(model).fit(X, y)) - 0.07).all()
    assert (fitted.predict(X_test) == 2).mean() < 0.01
    assert fitted.pos_label_ == 1


@pytest.mark.parametrize(("cv", "n_stray"), [(2, 9), (KFold(2), 2)])
@pytest.mark.parametrize("scoring", ["gmean", "f1"])
def test_a_stray_label_does_not_flatten_the_selectors_curve(cv, n_stray, scoring):
    labels = np.where(np.arange(len(y)) < n_stray, 2, y)
    selector = IASelector(scoring=scoring, cv=cv, random_state=0).fit(X, labels)
    assert selector.curve_["score"].min() > 0.1
    assert selector.support_[0]


@pytest.mark.filterwarnings("ignore:cross-validation cannot find")
@pytest.mark.parametrize("n_stray", [1, 9])
def test_a_stray_label_does_not_take_over_a_comparison(n_stray):
    labels = np.where(np.arange(len(y)) < n_stray, 2, y)
    models = {"tree": ImbTreeClassifier()}
    assert ir_sweep(models, X, labels, ratios=[20], n_folds=2, random_state=0)["tpr"].min() > 0.4
    found = evaluate(models, X, labels)
    assert (found.pos_label, found.n_folds) == (1, 10)
    assert found.results["tree"].metrics["gmean"] > 0.6


def test_an_evaluation_does_not_depend_on_the_unit_of_the_weights():
    models = {"tree": ImbTreeClassifier(), "linear": LogisticRegression()}
    first, second = (
        evaluate(models, X, y, sample_weight=WEIGHTS["money"] * unit, n_folds=2)
        for unit in (1, 1e-6)
    )
    assert first.pos_label == 1
    for name in models:
        assert first.results[name].metrics == pytest.approx(second.results[name].metrics)


def test_the_selector_keeps_a_column_whose_gaps_are_the_signal():
    rng = np.random.default_rng(0)
    table, labels = rng.normal(size=(3000, 5)), rng.random(3000) < 0.03
    table[rng.random(3000) < np.where(labels, 0.95, 0.02), 3] = np.nan
    selector = IASelector(cv=2, random_state=0).fit(table, labels)
    assert selector.scores_.argmax() == 3
    assert selector.support_[3]


@each_classifier
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_decision_function_agrees_with_predict(model, n_classes):
    labels = np.array(["ok", "bad", "odd"])[np.where((X[:, 2] > 1.5) * (n_classes > 2), 2, y)]
    fitted = clone(model).fit(X[:800], labels[:800])
    margins = fitted.decision_function(X_test)
    assert np.isfinite(margins).all()
    chosen = (margins > 0).astype(int) if n_classes == 2 else margins.argmax(axis=1)
    np.testing.assert_array_equal(fitted.classes_[chosen], fitted.predict(X_test))
