import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits, make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from imbtree import C45Classifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree.ensemble._folds import MAX_FOLDS, count_parts
from imbtree.metrics import gmean_score
from tests.checks import excused_checks
from tests.paths import assert_same_tree


def imbalanced(n_rows=2000, weights=(0.95,), **options):
    options = {"n_informative": 5, "flip_y": 0.01, "random_state": 0} | options
    return make_classification(n_rows, 8, weights=list(weights), **options)


@parametrize_with_checks(
    [
        FoldVotingClassifier(n_rounds=3, random_state=0),
        FoldVotingClassifier(n_rounds=3, weight_kind="frequency", random_state=0),
        FoldVotingClassifier(LogisticRegression(), n_rounds=1, random_state=0),
    ],
    expected_failed_checks=excused_checks,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("share", [0.1, 0.25, 0.5, 0.7])
def test_each_round_has_all_minority_rows_and_each_majority_row_once(share):
    X, y = imbalanced()
    model = FoldVotingClassifier(minority_share=share, n_rounds=2, random_state=0).fit(X, y)
    rounds = np.array_split(np.arange(len(model.estimators_)), 2)
    for members in rounds:
        samples = [model.estimators_samples_[i] for i in members]
        uses = np.bincount(np.concatenate(samples), minlength=len(y))
        np.testing.assert_array_equal(uses, np.where(y == 1, len(members), 1))
        assert [y[rows].mean() for rows in samples] == pytest.approx(
            [share] * len(members), abs=0.02
        )
    first_folds = [model.estimators_samples_[members[0]] for members in rounds]
    assert not np.array_equal(*first_folds)


def test_each_larger_class_is_cut_toward_its_own_share():
    y = np.repeat([0, 1, 2], [600, 50, 200])
    X = np.random.default_rng(0).normal(y[:, None], size=(len(y), 3))
    model = FoldVotingClassifier(minority_share=0.5, n_rounds=1, random_state=0).fit(X, y)
    assert [np.bincount(y[rows]).tolist() for rows in model.estimators_samples_] == [[50] * 3] * 12
    uses = np.bincount(np.concatenate(model.estimators_samples_))
    np.testing.assert_array_equal(uses, np.array([1, 12, 3])[y])
    np.testing.assert_allclose(model.predict_proba(X).mean(0), np.bincount(y) / len(y), atol=0.05)


@pytest.mark.parametrize("member", [C45Classifier(), ImbTreeClassifier(), None])
def test_a_member_depends_on_its_own_rows_alone(member, loans):
    X, y = loans
    model = FoldVotingClassifier(member, minority_share=0.4, n_rounds=1, random_state=0).fit(X, y)
    X = X.astype({"grade": "category"})
    for fitted, rows in zip(model.estimators_, model.estimators_samples_, strict=True):
        alone = type(fitted)(**fitted.get_params()).fit(X.iloc[rows], y[rows])
        assert_same_tree(fitted.tree_, alone.tree_)


@pytest.mark.parametrize("member", [C45Classifier(laplace=True), ImbTreeClassifier()])
def test_compiled_votes_equal_the_members_own(member, loans):
    X, y = loans
    model = FoldVotingClassifier(member, minority_share=0.3, n_rounds=2, random_state=0).fit(X, y)
    soft = np.mean([member.predict_proba(X) for member in model.estimators_], axis=0)
    np.testing.assert_allclose(model.vote(X), soft)
    hard = np.mean([m.predict(X)[:, None] == model.classes_ for m in model.estimators_], axis=0)
    np.testing.assert_allclose(model.set_params(voting="hard").vote(X), hard)


@pytest.mark.parametrize("member", [None, C45Classifier(), LogisticRegression()])
def test_probabilities_are_at_the_base_rate(member):
    X, y = imbalanced(12_000)
    model = FoldVotingClassifier(member, random_state=0).fit(X[:4000], y[:4000])
    rare, truth = model.predict_proba(X[4000:])[:, 1], y[4000:]
    assert 0.8 < rare.mean() / truth.mean() < 1.25
    assert brier_score_loss(truth, rare) < truth.var()


def test_the_correction_recovers_the_prior_exactly():
    X, y = np.zeros((1000, 1)), np.arange(1000) < 50
    model = FoldVotingClassifier(DummyClassifier(), minority_share=0.5, n_rounds=1, random_state=0)
    model.fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X[:1]), [[0.95, 0.05]])


def test_the_objective_moves_decisions_only():
    X, y = imbalanced(4000, flip_y=0.05)
    models = [
        FoldVotingClassifier(objective=objective, random_state=0).fit(X[:2000], y[:2000])
        for objective in ("gmean", "f2", "f1")
    ]
    found = [model.predict(X[2000:]).sum() for model in models]
    assert found[0] > found[1] > found[2]
    for model in models:
        probabilities = model.predict_proba(X)
        np.testing.assert_array_equal(probabilities, models[0].predict_proba(X))
        np.testing.assert_array_equal(
            model.predict(X), (probabilities * model.class_costs_).argmax(1)
        )


def test_the_search_spans_the_natural_share_to_past_half():
    X, y = imbalanced()
    model = FoldVotingClassifier(random_state=0).fit(X, y)
    results = pd.DataFrame(model.search_results_)
    assert results["minority_share"].min() == pytest.approx(y.mean())
    assert results["minority_share"].max() > 0.5
    assert model.minority_share_ in results["minority_share"].tolist()
    assert 80 <= len(model.estimators_) <= 120
    assert model.feature_importances_.sum() == pytest.approx(1)


def test_threads_and_pickling_change_nothing(loans):
    X, y = loans
    rows = pd.concat([X] * 5)
    expected = FoldVotingClassifier(random_state=0).fit(X, y).predict_proba(rows)
    model = FoldVotingClassifier(n_jobs=2, random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.predict_proba(rows), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(rows), expected)


@pytest.mark.parametrize("kind", ["relative", "frequency"])
def test_zero_weight_is_no_row_and_only_frequencies_set_the_ratio(kind):
    X, y = imbalanced()
    weights = np.where(np.arange(len(y)) % 3 == 0, 0, 1 + y)
    kept = np.flatnonzero(weights)
    model = FoldVotingClassifier(weight_kind=kind, random_state=0).fit(X, y, weights)
    without = clone(model).fit(X[kept], y[kept], weights[kept])
    np.testing.assert_array_equal(model.predict_proba(X), without.predict_proba(X))
    np.testing.assert_array_equal(
        model.estimators_samples_[0], kept[without.estimators_samples_[0]]
    )
    totals = np.bincount(y, weights if kind == "frequency" else weights > 0)
    assert model.imbalance_ratio_ == totals[0] / totals[1]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_a_pipeline_member_gets_the_raw_frame(convert, loans):
    X, y = loans
    X = convert(X.fillna({"grade": "none"}))
    by_name = FunctionTransformer(lambda frame: frame[["grade"]].to_numpy())
    member = make_pipeline(by_name, OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    model = FoldVotingClassifier(member, n_rounds=1, random_state=0).fit(X, y)
    assert roc_auc_score(y, model.predict_proba(X)[:, 1]) > 0.8


def test_a_member_without_probabilities_votes_with_its_margins():
    X, y = imbalanced()
    model = FoldVotingClassifier(LinearSVC(), minority_share=0.5, n_rounds=1, random_state=0)
    assert model.fit(X, y).predict(X)[y == 1].mean() > 0.6


def test_two_minority_rows_at_a_ratio_of_ten_thousand():
    X = np.random.default_rng(0).normal(size=(20_002, 2))
    X[:2] += 8
    y = np.arange(len(X)) < 2
    model = FoldVotingClassifier(random_state=0).fit(X, y)
    assert model.predict([[8, 8], [0, 0]]).tolist() == [True, False]
    assert np.unique(np.concatenate(model.estimators_samples_)).size == len(X)


def test_folds_grow_once_there_would_be_too_many():
    assert count_parts(np.array([1e7, 2.0]), [10**7, 2], 0.5).tolist() == [MAX_FOLDS, 1]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("minority_share", 1),
        ("n_rounds", 0),
        ("voting", "loud"),
        ("objective", "auc"),
        ("estimator", "tree"),
    ],
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        FoldVotingClassifier(**{name: value}).fit(*imbalanced(200))


@pytest.mark.filterwarnings("ignore:The classes .* have too few rows")
def test_one_stray_label_does_not_starve_the_other_classes():
    X, y = load_digits(return_X_y=True)
    model = FoldVotingClassifier(random_state=0).fit(X[:1200], np.append(10, y[1:1200]))
    assert model.score(X[1200:], y[1200:]) > 0.85


def test_a_table_of_counts_does_as_well_as_its_rows():
    X, y = make_classification(
        12_000, 4, n_informative=3, n_redundant=0, weights=[0.96], random_state=0
    )
    X = np.round(X / 2)
    distinct, counts = np.unique(np.column_stack([X, y])[:6000], axis=0, return_counts=True)
    model = FoldVotingClassifier(weight_kind="frequency", random_state=0)
    expected = gmean_score(y[6000:], model.fit(X[:6000], y[:6000]).predict(X[6000:]))
    model.fit(distinct[:, :4], distinct[:, 4].astype(int), counts)
    assert gmean_score(y[6000:], model.predict(X[6000:])) > expected - 0.04
    assert 0.8 < model.predict_proba(X[6000:])[:, 1].mean() / y.mean() < 1.25


@pytest.mark.parametrize(
    ("member", "voting"),
    [
        (ImbTreeClassifier(), "hard"),
        (C45Classifier(), "hard"),
        (LogisticRegression(class_weight="balanced"), "soft"),
        (LinearSVC(), "soft"),
    ],
)
def test_votes_that_lean_are_brought_to_the_base_rate(member, voting):
    X, y = imbalanced(12_000)
    model = FoldVotingClassifier(member, voting=voting, random_state=0).fit(X[:6000], y[:6000])
    assert 0.75 < model.predict_proba(X[6000:])[:, 1].mean() / y.mean() < 1.33


@pytest.mark.parametrize("objective", ["gmean", "f2", "f1"])
def test_every_objective_finds_two_rare_rows(objective):
    X = np.append(np.linspace(0, 1, 1000), [5, 6])[:, None]
    model = FoldVotingClassifier(objective=objective, random_state=0).fit(X, X[:, 0] > 2)
    assert model.predict([[0.5], [5], [6]]).tolist() == [False, True, True]


def test_a_member_that_cannot_fit_the_searchs_small_folds_gets_the_prior():
    X, y = np.arange(206.0)[:, None], np.arange(206) >= 200
    assert (
        FoldVotingClassifier(KNeighborsClassifier(9), random_state=0).fit(X, y).minority_share_
        == 0.5
    )


def test_a_member_that_takes_no_weights_gets_copies():
    X, y = imbalanced(400, [0.9])
    model = FoldVotingClassifier(KNeighborsClassifier(), minority_share=0.5, random_state=0)
    model.set_params(weight_kind="frequency").fit(X, y, np.full(len(y), 3))
    assert model.estimators_[0].n_samples_fit_ > 2 * len(model.estimators_samples_[0])


def test_a_regressor_is_no_member():
    with pytest.raises(ValueError, match="must be None or a scikit-learn classifier"):
        FoldVotingClassifier(LinearRegression()).fit(*imbalanced(200))
