"""What the selector, the per-class models and the tuner have in common."""

import pickle
import threading

import numpy as np
import polars as pl
import pytest
import sklearn
from joblib import parallel_config
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GroupKFold, KFold, TimeSeriesSplit
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from imbtree import (
    AutoImbalanceClassifier,
    FoldVotingClassifier,
    IASelector,
    ImbTreeClassifier,
    PerClassClassifier,
)
from imbtree._utils.threads import count_threads, map_jobs
from imbtree.metrics import gmean_score
from imbtree.study import ir_sweep
from tests.checks import excused_checks
from tests.ensemble.test_voting import imbalanced
from tests.tables import risks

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


@parametrize_with_checks(QUICK, expected_failed_checks=excused_checks)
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


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("backend", ["multiprocessing", "loky", "threading", "sequential"])
def test_any_backend_gives_the_same_result(backend):
    X, y = imbalanced(200, [0.85])
    voters = FoldVotingClassifier(
        LogisticRegression(), minority_share=0.5, n_rounds=1, random_state=0
    )

    def results():
        models = [*QUICK, voters, FoldVotingClassifier(random_state=0)]
        sweep = ir_sweep({"m": voters}, X, y, ratios=[6], n_folds=2, random_state=0)
        return [sweep["auc"], *(outcome(clone(model).fit(X, y), X) for model in models)]

    expected = results()
    with parallel_config(backend=backend, n_jobs=2):
        for found, wanted in zip(results(), expected, strict=True):
            np.testing.assert_allclose(found, wanted)


def test_no_n_jobs_means_that_of_parallel_config():
    together = threading.Barrier(3, timeout=30)
    assert count_threads(None) == 1
    with parallel_config(n_jobs=3):
        assert (count_threads(None), count_threads(2)) == (3, 2)
        assert sorted(map_jobs(together.wait, [()] * 3, None, prefer="threads")) == [0, 1, 2]


def memorisers(cv):
    knn = KNeighborsClassifier(1)
    return [
        clone(QUICK[0]).set_params(baseline=knn, scoring="gmean", cv=cv),
        IASelector(knn, cv=cv, random_state=0),
        PerClassClassifier(knn, cv=cv, random_state=0),
    ]


def customers():
    """Five near-copies of each row, whose class has nothing to do with its columns."""
    rng, groups = np.random.default_rng(0), np.arange(150).repeat(5)
    X = rng.normal(size=(150, 2))[groups] + rng.normal(0, 1e-4, (750, 2))
    return X, (rng.random(150) < 0.2)[groups], np.char.add("customer ", groups.astype(str))


def confidence(model, X):
    if isinstance(model, PerClassClassifier):
        return model.predict_proba(X)[:, 1].max()
    return model.curve_["score"].max() if isinstance(model, IASelector) else model.best_score_


@pytest.mark.parametrize("model", memorisers(3) + memorisers(GroupKFold(3)))
def test_groups_keep_a_model_from_being_scored_on_what_it_learned(model):
    X, y, groups = customers()
    assert confidence(clone(model).set_params(cv=3).fit(X, y), X) > 0.9
    expected = confidence(clone(model).fit(X, y, groups=groups), X)
    assert expected < 0.65
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(clone(model).set_fit_request(groups=True, sample_weight=True))
        routed.fit(X, y, groups=groups, sample_weight=np.ones(len(y)))
    assert confidence(routed[0], X) == expected


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize("model", memorisers(KFold(2, shuffle=True, random_state=0)))
def test_a_splitter_that_parts_a_group_is_refused(model):
    X, y, groups = customers()
    with pytest.raises(ValueError, match="one group on both sides"):
        model.fit(X, y, groups=groups)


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


@pytest.mark.filterwarnings("error", "ignore:The classes .2. have too few rows")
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
    y = np.repeat(np.arange(50), np.arange(8, 58))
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
def test_time_order_starts_once_every_class_has_appeared(model):
    X, y = imbalanced(400, [0.8])
    y[:100], splitter = 0, TimeSeriesSplit(3)
    whole, later = (
        clone(model).set_params(cv=cv).fit(X, y) for cv in (splitter, list(splitter.split(X))[1:])
    )
    np.testing.assert_array_equal(outcome(whole, X), outcome(later, X))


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


@pytest.mark.parametrize("rare", ["bad", "worse"])
@pytest.mark.parametrize(
    "wrapper",
    [
        BaggingClassifier(ImbTreeClassifier(), random_state=0),
        VotingClassifier([("a", ImbTreeClassifier()), ("b", LogisticRegression())], voting="soft"),
        CalibratedClassifierCV(ImbTreeClassifier()),
    ],
    ids=lambda wrapper: type(wrapper).__name__,
)
def test_the_base_rate_as_threshold_keeps_the_rare_class_in_scikit_learns_wrappers(wrapper, rare):
    (X, y), (X_test, y_test) = risks(3000, 0), risks(8000, 1)
    y = np.where(y, rare, "good")
    kept = FixedThresholdClassifier(wrapper, threshold=(y == rare).mean(), pos_label=rare).fit(X, y)
    assert (kept.estimator_.predict(X_test[y_test == 1]) == rare).mean() < 0.4
    assert gmean_score(y_test == 1, kept.predict(X_test) == rare) > 0.72
