"""Targets as `objective`, judged on rows that the model never saw."""

import pickle

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.base import clone
from sklearn.metrics import f1_score, precision_score, recall_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from imbtree import (
    AutoImbalanceClassifier,
    C45Classifier,
    FoldBoostingClassifier,
    FoldVotingClassifier,
    ImbTreeClassifier,
    PerClassClassifier,
    load,
    predict_by_value,
    retarget,
    save,
)

MODELS = {
    "tree": ImbTreeClassifier(),
    "voting": FoldVotingClassifier(n_rounds=2, random_state=0),
    "boosting": FoldBoostingClassifier(random_state=0),
    "other members": FoldVotingClassifier(
        GaussianNB(), minority_share=0.5, n_rounds=1, random_state=0
    ),
    "per class": PerClassClassifier(GaussianNB(), random_state=0),
}
SAVED = ["tree", "voting", "boosting"]


def table(n_rows, seed, start=-2.6):
    """The rare label sorts first."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 3))
    return X, np.where(rng.random(n_rows) < expit(1.4 * X[:, 0] + X[:, 1] + start), "bad", "good")


X, y = table(6000, 0)
NEW_X, NEW_Y = table(30_000, 1)
DATA = (X, y), (NEW_X, NEW_Y)


def aimed(name, objective, **settings):
    return clone(MODELS[name]).set_params(objective=objective, **settings)


def figures(model, X=NEW_X, y=NEW_Y, weights=None):
    flagged, is_positive = model.predict(X) == model.pos_label_, y == model.pos_label_
    return {
        "recall": recall_score(is_positive, flagged, sample_weight=weights),
        "precision": precision_score(is_positive, flagged, sample_weight=weights),
        "flagged_share": np.average(flagged, weights=weights),
    }


def assert_as_expected(model, *data):
    for name, value in figures(model, *data).items():
        assert getattr(model.operating_point_, name) == pytest.approx(value, abs=0.05), name


@pytest.fixture(scope="module")
def booster():
    return aimed("boosting", "gmean").fit(X, y)


@pytest.mark.filterwarnings("ignore:Tied scores")
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize(
    ("objective", "figure", "target"),
    [
        (" recall >= .9", "recall", pytest.approx(0.9, abs=0.035)),
        ("precision>=0.4", "precision", pytest.approx(0.4, abs=0.04)),
        ("top=0.1", "flagged_share", pytest.approx(0.1, rel=0.15)),
    ],
)
def test_new_rows_land_on_the_target(name, objective, figure, target):
    model = aimed(name, objective).fit(X, y)
    assert figures(model)[figure] == target
    assert_as_expected(model)
    is_over = model.predict_proba(NEW_X)[:, 0] >= model.operating_point_.threshold
    assert np.mean(is_over != (model.predict(NEW_X) == "bad")) < 1e-4


@pytest.mark.parametrize("name", ["voting", "boosting"])
def test_an_ensembles_costs_and_targets_move_its_decisions_alone(name):
    plain = aimed(name, "gmean").fit(X[:1500], y[:1500])
    costed = aimed(name, "gmean", class_weight={"bad": 3}).fit(X[:1500], y[:1500])
    targeted = aimed(name, "p>=0.25").fit(X[:1500], y[:1500])
    risks = plain.predict_proba(X)
    for model in costed, targeted:
        np.testing.assert_array_equal(model.predict_proba(X), risks)
        np.testing.assert_array_equal(model.predict(X) == "bad", risks[:, 0] >= 0.25)
        assert model.operating_point_.threshold == 0.25


@pytest.mark.parametrize("labels", [("bad", "good"), ("yes", "no")])
@pytest.mark.parametrize("n_rare", [1, 2, 5, 9, 10])
def test_a_leaf_at_the_threshold_is_flagged(labels, n_rare):
    X, y = np.repeat([[0], [1]], [10, 90], axis=0), np.repeat(labels, [n_rare, 100 - n_rare])
    model = C45Classifier(pruning=None).fit(X, y)
    model.tree_.scores[:] = np.where(model.classes_ == labels[0], n_rare / 10, 1 - n_rare / 10)
    assert retarget(model, f"p>={n_rare / 10}").predict([[0]]) == labels[0]
    if n_rare < 10:
        assert retarget(model, f"p>={n_rare / 10 + 1e-5}").predict([[0]]) == labels[1]


@pytest.mark.parametrize(
    ("objective", "words"),
    [
        ("recall>=95", "as in 'recall>=0.95'"),
        ("recall>0.9", "as in 'recall>=0.9'"),
        ("top=2%", "as in 'top=0.02'"),
        ("top>=0.1", "as in 'top=0.1'"),
        ("p>=0", "above 0 and at most 1"),
        ("top=500", "above 0 and at most 1"),
        ("recall", "must be 'gmean'"),
        (0.9, "must be 'gmean'"),
    ],
)
def test_a_misspelt_target_is_named(objective, words, booster):
    with pytest.raises(ValueError, match=words):
        ImbTreeClassifier(objective=objective).fit(X, y)
    with pytest.raises(ValueError, match=words):
        retarget(booster, objective)


@pytest.mark.parametrize("name", SAVED)
def test_a_target_refuses_class_weight(name):
    with pytest.raises(ValueError, match="both set the threshold"):
        aimed(name, "top=0.1", class_weight="balanced").fit(X, y)


def test_a_target_out_of_reach_gives_the_best_that_can_be_had(booster):
    with pytest.warns(UserWarning, match="cannot be reached. The best is a precision of 0.[89]"):
        model = retarget(booster, "precision>=0.999")
    assert "cannot be reached" in model.operating_point_.note
    assert figures(model)["precision"] > 0.7


def test_a_probability_of_zero_puts_recall_out_of_reach():
    X, y = np.repeat([[0], [1]], [10, 90], axis=0), np.arange(100) < 10
    with pytest.warns(UserWarning, match="The best is a recall of 0.500"):
        retarget(C45Classifier().fit(X, y), "recall>=0.9", X, np.arange(100) < 20)


@pytest.mark.parametrize("objective", ["recall>=0.9", "top=0.15", "precision>=0.2"])
def test_tied_scores_are_named(objective):
    with pytest.warns(UserWarning, match=f"Tied scores make {objective} coarse"):
        model = ImbTreeClassifier(objective=objective, max_depth=1).fit(X, y)
    assert_as_expected(model)


def test_a_tree_grows_only_as_far_as_its_target_needs():
    plain, fine = (aimed("tree", name).fit(X, y) for name in ("gmean", "top=0.005"))
    assert fine.get_n_leaves() > plain.get_n_leaves()
    assert fine.get_params() == aimed("tree", "top=0.005").get_params()
    assert aimed("tree", "top=1").fit(X, y).get_n_leaves() == plain.get_n_leaves()


@pytest.mark.parametrize("objective", ["top=0.02", "precision>=0.5"])
@pytest.mark.parametrize("n_values", [1, 2])
def test_a_model_that_knows_nothing_flags_nothing(objective, n_values):
    noise = (np.arange(len(y)) % n_values)[:, None]
    with pytest.warns(UserWarning, match="flags no row"):
        model = ImbTreeClassifier(objective=objective, pruning=None).fit(noise, y)
    assert set(model.predict(noise)) == {"good"}


@pytest.mark.parametrize("name", SAVED)
@pytest.mark.parametrize("objective", ["recall>=0.8", "precision>=0.3"])
def test_separable_classes_are_separated(name, objective):
    X, y = np.repeat([[0.0], [1.0]], [60, 540], axis=0), np.arange(600) < 60
    np.testing.assert_array_equal(aimed(name, objective).fit(X, y).predict(X), y)


@pytest.mark.parametrize("name", SAVED)
def test_one_positive_row_cannot_be_held_out(name):
    with pytest.warns(UserWarning, match="Too few rows"):
        model = aimed(name, "recall>=0.9").fit(X[:30], np.arange(30) == 3)
    assert model.operating_point_.recall is None


@pytest.mark.parametrize("name", SAVED)
def test_weights_count_in_the_target(name):
    weights, new = (np.where(x[:, 0] > 0, 1, 4) * np.where(c == "bad", 1, 2) for x, c in DATA)
    model = aimed(name, "recall>=0.8").fit(X, y, weights)
    assert figures(model, NEW_X, NEW_Y, new)["recall"] == pytest.approx(0.8, abs=0.05)
    assert figures(model)["recall"] > 0.85
    assert_as_expected(model, NEW_X, NEW_Y, new)


def test_frequencies_give_the_point_of_their_copies():
    counts, model = np.arange(1000) % 4, aimed("tree", "top=0.2", weight_kind="frequency")
    copied = clone(model).fit(X[:1000].repeat(counts, axis=0), y[:1000].repeat(counts))
    assert model.fit(X[:1000], y[:1000], counts).operating_point_ == copied.operating_point_


@pytest.mark.filterwarnings("ignore:Tied scores")
@pytest.mark.parametrize("name", ["tree", "voting"])
def test_groups_keep_repeated_rows_from_flattering_the_point(name):
    rows = np.arange(600).repeat(3)
    grouped = aimed(name, "top=0.15").fit(X[rows], y[rows], groups=rows)
    flattered = aimed(name, "top=0.15").fit(X[rows], y[rows])
    assert grouped.operating_point_.recall == pytest.approx(figures(grouped)["recall"], abs=0.12)
    assert flattered.operating_point_.recall > figures(flattered)["recall"] + 0.15


@pytest.mark.parametrize("name", SAVED)
def test_a_target_is_about_one_of_many_classes(name):
    rng = np.random.default_rng(0)
    logits = np.column_stack([2 * NEW_X[:, 0] - 3, 0 * NEW_X[:, 0], 2 * NEW_X[:, 1] - 1.5])
    labels = (softmax(logits, axis=1).cumsum(axis=1) < rng.random((len(NEW_X), 1))).sum(axis=1)
    model = aimed(name, "recall>=0.9", pos_label=2).fit(NEW_X[:4000], labels[:4000])
    assert figures(model, NEW_X[4000:], labels[4000:])["recall"] == pytest.approx(0.9, abs=0.035)
    assert_as_expected(model, NEW_X[4000:], labels[4000:])
    assert model.operating_point_.threshold is None
    assert set(model.predict(X)) == {0, 1, 2}
    assert retarget(model, "f1").class_costs_[0] < model.class_costs_[0]
    with pytest.raises(ValueError, match="needs two classes"):
        retarget(model, "p>=0.2")
    with pytest.raises(ValueError, match="needs two classes"):
        aimed(name, "p>=0.2").fit(NEW_X, labels)


@pytest.mark.filterwarnings("ignore:The classes")
@pytest.mark.parametrize("name", SAVED)
def test_a_stray_label_leaves_the_point_as_it_was(name, tmp_path):
    mistyped = np.append("Bad", y[1:1500])
    model = aimed(name, "p>=0.3").fit(X[:1500], mistyped)
    clean = aimed(name, "p>=0.3").fit(X[1:1500], y[1:1500])
    assert model.operating_point_ == clean.operating_point_
    save(model, tmp_path / "model")
    for objective in "p>=0.1", "top=1", "f1":
        moved, expected = retarget(load(tmp_path / "model"), objective), retarget(clean, objective)
        assert moved.operating_point_ == expected.operating_point_
        np.testing.assert_array_equal(moved.predict(X), expected.predict(X))


def test_the_point_follows_costs_that_are_assigned(booster):
    assert_as_expected(booster)
    model = pickle.loads(pickle.dumps(booster))
    model.class_costs_ = [1.5, 1]
    assert model.operating_point_[:2] == (None, 0.4)
    assert_as_expected(model)
    model.pos_label_ = "good"
    assert model.operating_point_[:3] == (None, 0.6, None)


def test_a_vote_that_was_not_fitted_for_a_target_says_that_its_scores_are_rough(tmp_path):
    save(aimed("voting", "gmean").fit(X, y), tmp_path / "model")
    with pytest.warns(UserWarning, match="may well miss top=0.1"):
        retarget(load(tmp_path / "model"), "top=0.1")
    assert not retarget(load(tmp_path / "model"), "top=0.1", NEW_X).operating_point_.note


def test_a_refit_forgets_the_former_point():
    model = aimed("tree", "p>=0.3").fit(X, y).set_params(objective="gmean").fit(X, y)
    assert model.operating_point_.recall is None
    with pytest.raises(ValueError, match=r"keeps no held-out scores.*give X and y"):
        retarget(model, "recall>=0.9")


@pytest.mark.parametrize("objective", ["recall>=0.95", "precision>=0.5", "top=0.02", "f1", "gmean"])
def test_retargeting_a_loaded_booster_is_like_fitting_it_for_the_target(
    booster, objective, tmp_path
):
    before = booster.predict(X)
    save(booster, tmp_path / "model")
    moved = retarget(load(tmp_path / "model"), objective)
    assert moved.operating_point_ == retarget(booster, objective).operating_point_
    np.testing.assert_array_equal(booster.predict(X), before)
    refitted = clone(moved).fit(X, y).operating_point_
    assert moved.operating_point_.flagged_share == pytest.approx(refitted.flagged_share, rel=0.05)


def test_retarget_counts_on_the_rows_that_it_is_given(booster):
    X, y = table(4000, 2, start=-4)
    weights = np.arange(4000) % 3
    for objective in "recall>=0.9", "precision>=0.3", "f1":
        model = retarget(booster, objective, X, y, sample_weight=weights)
        for name, value in figures(model, X, y, weights).items():
            assert getattr(model.operating_point_, name) == pytest.approx(value, abs=1e-6)
    risks, is_bad = booster.predict_proba(X)[:, 0], y == "bad"
    best = max(f1_score(is_bad, risks >= t, sample_weight=weights) for t in np.arange(0.1, 1, 0.1))
    assert f1_score(is_bad, model.predict(X) == "bad", sample_weight=weights) >= best
    top = retarget(booster, "top=0.02", X + 1)
    assert (top.predict(X + 1) == "bad").sum() == 80
    assert top.operating_point_[2:5] == (None, None, pytest.approx(0.02))


@pytest.mark.filterwarnings("ignore:Tied scores")
def test_retarget_weighs_what_a_smoothed_c45_tree_decides_on():
    model = retarget(C45Classifier(laplace=True, pruning=None).fit(X, y), "top=0.1", NEW_X)
    share = figures(model)["flagged_share"]
    assert model.operating_point_.flagged_share == pytest.approx(share)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((X, None), "give its classes as y"),
        ((None, y), "X, which was not given"),
        ((X, y[1:]), "X has 6,000 rows, but y has 5,999"),
        ((X, y == "bad"), "y has the class False"),
        ((X, np.full(len(y), "good")), "needs rows of the positive class 'bad'"),
    ],
)
def test_retarget_names_what_is_wrong_with_its_rows(booster, arguments, words):
    with pytest.raises(ValueError, match=words):
        retarget(booster, "recall>=0.9", *arguments)


def test_retarget_sees_through_a_pipeline_and_refuses_the_rest():
    pipeline = make_pipeline(StandardScaler(), MODELS["per class"])
    pipeline = clone(pipeline).fit(5 * X + 9, y)
    assert (retarget(pipeline, "top=0.1", 5 * X + 9).predict(5 * X + 9) == "bad").sum() == 600
    with pytest.raises(ValueError, match="overrides the model's own point"):
        retarget(FixedThresholdClassifier(ImbTreeClassifier()).fit(X, y), "f1")
    with pytest.raises(TypeError, match="got GaussianNB"):
        retarget(GaussianNB().fit(X, y), "f1")


@pytest.mark.filterwarnings("ignore:Tied scores")
@pytest.mark.parametrize("baseline", [GaussianNB(), ImbTreeClassifier()])
def test_the_tuner_takes_a_target(baseline):
    settings = {"baseline": baseline, "estimators": [], "samplers": ["none"], "cv": 2}
    model = AutoImbalanceClassifier("recall>=0.8", random_state=0, **settings).fit(X, y)
    assert model.operating_point_.recall >= 0.8
    assert model.threshold_ == model.operating_point_.threshold
    assert_as_expected(model)
    moved = retarget(model, "top=0.1")
    assert_as_expected(moved)
    assert moved.scoring == "top=0.1"
    assert moved.threshold_ > model.threshold_


def test_deciding_by_value_loses_less_than_any_one_threshold(booster):
    values = np.random.default_rng(0).lognormal(4, 1.5, len(NEW_X))

    def loss(predicted):
        return np.where(predicted == "bad", 20, values * (NEW_Y == "bad")).sum()

    fixed = [loss(retarget(booster, f"p>={p}").predict(NEW_X)) for p in (0.05, 0.1, 0.2, 0.4)]
    assert loss(predict_by_value(booster, NEW_X, values, 20)) < 0.9 * min(fixed)
    with pytest.raises(ValueError, match="value must be finite, got nan in row 1"):
        predict_by_value(booster, X[:2], [1, np.nan], 20)
    with pytest.raises(ValueError, match="cost has the shape"):
        predict_by_value(booster, X[:2], 5, [1, 2, 3])
