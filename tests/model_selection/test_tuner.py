from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

from imbtree import AutoImbalanceClassifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree.metrics import fbeta_score, tnr_score, tpr_score
from imbtree.model_selection._candidate import TunedModel


def linear(n_rows, seed, n_columns=2, slope=2.0):
    """Return rows, their classes, and the true probability of the rare one, "bad"."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    risk = expit(slope * (X.sum(axis=1) / np.sqrt(n_columns) - 2))
    return X, np.where(rng.random(n_rows) < risk, "bad", "good"), risk


def quick(scoring="bgm", **changes):
    options = {"baseline": LogisticRegression(), "estimators": [], "samplers": ["none"], "cv": 3}
    return AutoImbalanceClassifier(scoring, random_state=0, **options | changes)


@pytest.fixture(scope="module")
def tuned():
    return AutoImbalanceClassifier(random_state=0).fit(*linear(1200, 0, 12, slope=8)[:2])


@pytest.mark.parametrize("n_classes", [3, 4])
def test_the_booster_is_tried_on_a_few_classes(n_classes):
    y = np.arange(120) % n_classes
    X = y[:, None] + np.random.default_rng(0).normal(size=(120, 1))
    board = quick(estimators=None).fit(X, y).leaderboard_
    assert ("boosting" in set(board["learner"])) == (n_classes == 3)


def test_evidence_replaces_the_ensemble(tuned):
    board = tuned.leaderboard_
    assert board.loc[0, "learner"] == "linear"
    assert board.loc[0, "gain"] > 1.5 * board.loc[0, "error"]
    assert tuned.best_score_ == board.loc[0, "score"]
    assert set(board["learner"]) == {"ensemble", "tree", "C4.5", "boosting", "linear"}
    assert set(board["sampling"][board["learner"] == "boosting"]) == {"none"}
    assert set(board["sampling"]) == {"none", "under", "over", "folds"}
    assert {"baseline", "learner", "amount", "settings", "ia"} <= set(board["stage"])


def test_the_winner_stands_alone_and_can_be_fitted_again(tuned):
    X = linear(500, 1, 12)[0]
    again = clone(tuned.best_estimator_).fit(*linear(1200, 0, 12, slope=8)[:2])
    np.testing.assert_array_equal(again.predict_proba(X), tuned.predict_proba(X))
    above = tuned.predict_proba(X)[:, 0] > tuned.threshold_
    np.testing.assert_array_equal(again.predict(X), np.where(above, "bad", "good"))


def test_a_lead_within_the_noise_does_not():
    X, y, _ = linear(600, 0)
    rivals = [LogisticRegression(C=C) for C in (0.1, 0.3, 10)]
    board = quick(estimators=rivals).fit(X, y).leaderboard_
    assert board["gain"].max() > 0
    assert board.loc[0, "stage"] == "baseline"


def test_a_clean_sweep_of_three_rare_rows_is_no_evidence():
    X, y = np.random.default_rng(0).normal(size=(150, 1)), np.arange(150) < 3
    X[y] = [[2.2], [2.6], [3.0]]
    board = (
        quick(baseline=FoldVotingClassifier(), estimators=[LogisticRegression(C=100)])
        .fit(X, y)
        .leaderboard_
    )
    assert board.loc[0, "stage"] == "baseline"
    assert (board["error"][1:] > 0.2).all()


@pytest.mark.parametrize(("scoring", "objective"), [("bgm", "gmean"), ("f1", "f1")])
def test_without_evidence_the_model_is_the_default_ensemble(scoring, objective):
    y = np.arange(120) < 6
    X = np.random.default_rng(0).normal(6 * y[:, None], size=(len(y), 1))
    model = quick(scoring, baseline=None).fit(X, y)
    expected = FoldVotingClassifier(objective=objective, random_state=0).fit(X, y)
    grid = np.linspace(-3, 9, 200)[:, None]
    np.testing.assert_array_equal(model.predict_proba(grid), expected.predict_proba(grid))
    np.testing.assert_array_equal(
        model.predict_proba(grid)[:, 1] > model.threshold_, expected.predict(grid)
    )
    np.testing.assert_array_equal(model.predict(grid), expected.predict(grid))


def test_with_nothing_to_hold_out_the_default_ensemble_is_kept():
    X, y = np.arange(30.0)[:, None], np.arange(30) == 29
    model = AutoImbalanceClassifier(random_state=0).fit(X, y)
    expected = FoldVotingClassifier(random_state=0).fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(model.predict_proba(X), expected)
    assert np.isnan(model.best_score_)


@pytest.mark.parametrize("learner", [LogisticRegression(class_weight="balanced"), LinearSVC()])
@pytest.mark.parametrize("sampler", ["under", "over", "SMOTE"])
def test_probabilities_are_true_whatever_was_resampled(learner, sampler):
    if sampler == "SMOTE":  # imbalanced-learn lags behind scikit-learn's releases
        sampler = pytest.importorskip("imblearn.over_sampling", exc_type=ImportError).SMOTE()
    model = quick(baseline=DummyClassifier(), estimators=[learner], samplers=[sampler])
    model.fit(*linear(3000, 0)[:2])
    X, _, risk = linear(3000, 1)
    # Before 1.7 scikit-learn's "balanced" ignores sample weights, which makes its fit noisier.
    assert abs(model.predict_proba(X)[:, 0] - risk).mean() < 0.02


def test_the_threshold_follows_the_metric():
    X, y, risk = linear(20_000, 1)
    training = linear(4000, 0)[:2]
    balanced = quick("bgm").fit(*training).predict(X)
    assert tpr_score(y, balanced) == pytest.approx(tnr_score(y, balanced), abs=0.06)
    best = max(f1_score(y == "bad", risk > cut) for cut in (0.2, 0.25, 0.3, 0.35))
    for scoring in ("f1", make_scorer(fbeta_score, beta=1, pos_label="bad")):
        model = quick(scoring, cv=2).fit(*training)
        assert f1_score(y, model.predict(X), pos_label="bad") > best - 0.02


def test_a_cost_matrix_gives_the_bayes_threshold():
    X, y, risk = linear(3000, 0)
    model = quick(cost_matrix=[[1, 5], [1, 0]]).fit(X, y)
    assert model.threshold_ == pytest.approx(0.2, abs=0.06)
    assert model.best_score_ == pytest.approx(-np.minimum(5 * risk, 1).mean(), rel=0.15)


def test_a_labelled_cost_matrix_is_read_by_its_labels():
    costs = pd.DataFrame([[0, 1], [4, 0]], ["good", "bad"], ["good", "bad"])
    assert quick(cost_matrix=costs).fit([[0], [0], [1]], ["good", "good", "bad"]).threshold_ == 0.2


def test_a_cost_matrix_with_other_labels_is_not_read_by_position():
    costs = pd.DataFrame([[0, 1], [4, 0]], ["Good", "Bad"], ["Good", "Bad"])
    with pytest.raises(ValueError, match=r"cost_matrix has the labels \['Good', 'Bad'\]"):
        quick(cost_matrix=costs).fit([[0], [0], [1]], ["good", "good", "bad"])


def test_fewer_columns_keep_the_learners_categorical_features():
    X, y, _ = linear(600, 0, 3)
    X = np.column_stack([X[:, 0], np.where(y == "bad", 1, 2 * (X[:, 1] > 0)), X[:, 2]])
    tree = ImbTreeClassifier(categorical_features=[1])
    for sampler in "none", "folds":
        model = TunedModel(tree, sampler=sampler, n_columns=1).fit(X, y)
        assert model.estimator_.is_categorical_.tolist() == [True]


def test_a_cost_matrix_can_favour_a_class_that_is_never_likeliest():
    X, y = np.zeros((300, 1)), np.repeat([0, 1, 2], [140, 20, 140])
    model = quick(cost_matrix=[[0, 1, 9], [1, 0, 1], [9, 1, 0]]).fit(X, y)
    assert model.predict(X[:1]).tolist() == [1]
    assert model.threshold_ is None


def test_a_ranking_metric_is_that_of_the_pooled_folds():
    X, y, _ = linear(600, 0)
    cv = StratifiedKFold(3)
    board = quick("auc", cv=cv).fit(X, y).leaderboard_.set_index("stage")
    risk = cross_val_predict(LogisticRegression(), X, y, cv=cv, method="predict_proba")[:, 0]
    assert board.loc["baseline", "score"] == pytest.approx(
        (risk[y == "bad", None] > risk[y == "good"]).mean()
    )


def test_a_sampler_sees_training_rows_only():
    class Spy:
        seen: ClassVar = []

        def fit_resample(self, X, y):
            self.seen.append(X.tolist())
            return X, y

    X, y, _ = linear(300, 0, n_columns=1)
    cv = list(StratifiedKFold(3).split(X, y))
    board = quick(samplers=["none", Spy()], cv=cv).fit(X, y).leaderboard_
    assert Spy.seen == [X[train].tolist() for train, _ in cv]
    assert board["sampling"].tolist() == ["none", "Spy"]


def test_selection_cannot_find_signal_in_noise():
    X, y = np.random.default_rng(0).normal(size=(120, 600)), np.arange(120) < 40
    board = quick("auc").fit(X, y).leaderboard_
    # Columns chosen on all rows would score about 0.85.
    assert board.loc[board["stage"] == "ia", "score"].max() < 0.75


def test_settings_and_columns_are_searched():
    X, y, _ = linear(1500, 0, slope=6)
    X = np.hstack([np.random.default_rng(1).normal(size=(len(y), 30)), X])
    grids = {"baseline": {"n_neighbors": [40]}}
    model = quick(baseline=KNeighborsClassifier(1), param_grids=grids).fit(X, y)
    assert model.best_estimator_.estimator_.n_neighbors == 40
    assert {30, 31} <= set(model.best_estimator_.columns_)
    assert len(model.best_estimator_.columns_) < 10
    assert tpr_score(y, model.predict(X)) > 0.85


@pytest.mark.parametrize(
    ("sampler", "totals"), [("under", [60, 20, 40]), ("over", [600, 200, 200])]
)
def test_samplers_reach_the_share(sampler, totals):
    y = np.repeat([0, 1, 2], [600, 20, 40])
    model = TunedModel(DummyClassifier(), sampler=sampler, minority_share=0.25).fit(y[:, None], y)
    np.testing.assert_allclose(model.estimator_.class_prior_, np.divide(totals, sum(totals)))


def test_a_rival_that_fails_is_reported_and_ranked_last(loans):
    model = quick(baseline=ImbTreeClassifier(), estimators={"numbers only": LogisticRegression()})
    with pytest.warns(FitFailedWarning, match="numbers only with sampling none failed"):
        last = model.fit(*loans).leaderboard_.iloc[-1]
    assert last["learner"] == "numbers only"
    assert "Error" in last["failure"]


@pytest.mark.parametrize("verbose", [None, True])
def test_progress_is_shown_on_request(verbose, capsys):
    quick(verbose=verbose).fit(*linear(200, 0)[:2])
    assert ("Tuning" in capsys.readouterr().err) == bool(verbose)
