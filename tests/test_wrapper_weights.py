"""Weights as people give them, stray labels and gaps, in the estimators that wrap others."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import KFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.class_weight import compute_sample_weight

from imbtree import AutoImbalanceClassifier, IASelector, PerClassClassifier
from tests.test_meta_estimators import risks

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


@each_classifier
@pytest.mark.parametrize(("n_stray", "balanced"), [(1, False), (2, True)])
def test_a_stray_label_does_no_harm(model, n_stray, balanced):
    labels = np.where(np.arange(len(y)) < n_stray, 2, y)
    weights = compute_sample_weight("balanced", labels) if balanced else None
    fitted = clone(model).fit(X, labels, weights)
    assert (recalls(fitted) > recalls(clone(model).fit(X, y)) - 0.07).all()
    assert (fitted.predict(X_test) == 2).mean() < 0.01


@pytest.mark.parametrize("cv", [2, KFold(2)])
@pytest.mark.parametrize("scoring", ["gmean", "f1"])
def test_a_stray_label_does_not_flatten_the_selectors_curve(cv, scoring):
    labels = np.where(np.arange(len(y)) < 2, 2, y)
    selector = IASelector(scoring=scoring, cv=cv, random_state=0).fit(X, labels)
    assert selector.curve_["score"].min() > 0.1
    assert selector.support_[0]


@each_classifier
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_decision_function_agrees_with_predict(model, n_classes):
    labels = np.array(["ok", "bad", "odd"])[np.where((X[:, 2] > 1.5) * (n_classes > 2), 2, y)]
    fitted = clone(model).fit(X[:800], labels[:800])
    margins = fitted.decision_function(X_test)
    assert np.isfinite(margins).all()
    chosen = (margins > 0).astype(int) if n_classes == 2 else margins.argmax(axis=1)
    np.testing.assert_array_equal(fitted.classes_[chosen], fitted.predict(X_test))
