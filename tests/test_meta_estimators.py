"""What the selector, the per-class models and the tuner have in common."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GroupKFold
from sklearn.utils.estimator_checks import parametrize_with_checks

from imbtree import AutoImbalanceClassifier, IASelector, ImbTreeClassifier, PerClassClassifier
from tests.test_ensemble import RESAMPLING, imbalanced

KINDS = [AutoImbalanceClassifier, IASelector, PerClassClassifier]
QUICK = [
    AutoImbalanceClassifier(
        baseline=ImbTreeClassifier(),
        estimators=[],
        samplers=["under"],
        param_grids={"baseline": {}},
        cv=2,
        random_state=0,
    ),
    IASelector(cv=2, random_state=0),
    PerClassClassifier(ImbTreeClassifier(), cv=2, random_state=0),
]
each_quick = pytest.mark.parametrize("model", QUICK, ids=lambda model: type(model).__name__)


def outcome(model, X):
    if isinstance(model, IASelector):
        return np.concatenate([model.scores_, model.support_, model.curve_["score"]])
    return model.predict_proba(X)


@parametrize_with_checks(QUICK, expected_failed_checks=lambda _: RESAMPLING)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", KINDS)
def test_library_threads_and_pickling_change_nothing(kind, loans):
    X, y = loans
    expected = outcome(kind(cv=2, random_state=0).fit(X, y), X)
    X = pl.from_pandas(X)
    model = kind(cv=2, n_jobs=2, random_state=0).fit(X, pl.Series(y))
    np.testing.assert_array_equal(outcome(pickle.loads(pickle.dumps(model)), X), expected)
    assert model.feature_names_in_.tolist() == X.columns


@each_quick
def test_sparse_equals_dense(model):
    X, y = imbalanced(400, [0.9])
    X[abs(X) < 1] = 0
    matrix = sparse.csc_matrix(X)
    expected = outcome(clone(model).fit(X, y), X)
    np.testing.assert_allclose(outcome(clone(model).fit(matrix, y), matrix), expected)


@each_quick
@pytest.mark.parametrize("grouped", [False, True])
def test_zero_weight_is_no_row(model, grouped):
    X, y = imbalanced(600, [0.9])
    weights, groups = np.arange(len(y)) % 3, np.arange(len(y)) // 300
    outcomes = []
    for rows in (np.arange(len(y)), np.flatnonzero(weights)):
        cv = list(GroupKFold(2).split(X[rows], y[rows], groups[rows])) if grouped else 2
        fitted = clone(model).set_params(cv=cv).fit(X[rows], y[rows], weights[rows])
        outcomes.append(outcome(fitted, X))
    np.testing.assert_array_equal(*outcomes)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sizes", [(60, 2), (40, 4, 1)])
def test_a_handful_of_rare_rows(kind, sizes):
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    X[:, 1] += 20 * y
    model = kind(random_state=0).fit(X, y)
    if kind is IASelector:
        assert model.support_[1]
    else:
        assert model.predict([[0, 0], [0, 20]]).tolist() == [0, 1]
        assert model.pos_label_ == len(sizes) - 1


@each_quick
def test_many_classes(model):
    y = np.repeat(np.arange(40), np.arange(8, 48))
    X = np.random.default_rng(0).normal(size=(len(y), 2))
    X[:, 1] += 20 * y
    model = clone(model).fit(X, y)
    assert model.support_[1] if isinstance(model, IASelector) else model.score(X, y) > 0.9


@each_quick
def test_an_interrupted_fit_leaves_the_model_as_it_was(model):
    class Interrupting:
        def split(self, X, y):
            raise KeyboardInterrupt

    X, y = imbalanced(300, [0.9])
    model = clone(model).fit(X, y).set_params(cv=Interrupting())
    before = dict(vars(model))
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:, :3], y + 5)
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())


@each_quick
def test_a_fold_that_cannot_learn_a_class_is_named(model):
    X, y = imbalanced(300, [0.9])
    cv = [(np.flatnonzero(y == 0), np.flatnonzero(y == 1))]
    with pytest.raises(ValueError, match="Fold 0 of cv has no training row of the class 1"):
        clone(model).set_params(cv=cv).fit(X, y)


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (IASelector, "target_ia", 0),
        (IASelector, "scoring", "best"),
        (IASelector, "cv", 1),
        (PerClassClassifier, "estimators", [ImbTreeClassifier()]),
        (PerClassClassifier, "estimators", {7: ImbTreeClassifier()}),
        (AutoImbalanceClassifier, "estimators", ImbTreeClassifier()),
        (AutoImbalanceClassifier, "samplers", ["smote"]),
        (AutoImbalanceClassifier, "param_grids", {"forest": {}}),
        (AutoImbalanceClassifier, "cost_matrix", [1, 10]),
        (AutoImbalanceClassifier, "cost_matrix", [[1, 0], [0, 1]]),
        (AutoImbalanceClassifier, "cost_matrix", [[0, 0], [0, 0]]),
    ],
)
def test_a_bad_parameter_is_named(kind, name, value):
    with pytest.raises(ValueError, match=name):
        kind(**{name: value}).fit(*imbalanced(200))
