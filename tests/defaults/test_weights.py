"""Weights as people give them, and the positive class, in the tree and the ensemble."""

from unittest import mock

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.utils.class_weight import compute_sample_weight

from imbtree import C45Classifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree.ensemble._members import TreeTrainer
from tests.tables import risks

(X, y), (X_test, y_test) = risks(3000, 0), risks(10_000, 1)
AMOUNTS = np.random.default_rng(0).lognormal(4, 1, len(y))
WEIGHTS = {
    "survey": np.random.default_rng(1).integers(200, 5000, len(y)),
    "money": AMOUNTS * np.where(y, 60, 1),
    "balanced": compute_sample_weight("balanced", y),
    "against the rare class": np.where(y, 0.01, 1),
    "summing to one": AMOUNTS / AMOUNTS.sum(),
}


def recalls(model):
    return recall_score(y_test, model.predict(X_test), average=None)


@pytest.mark.parametrize("kind", WEIGHTS)
def test_ordinary_weights_keep_the_recall_and_the_positive_class(learner, kind):
    model = learner().fit(X, y, WEIGHTS[kind])
    assert (recalls(model) > recalls(learner().fit(X, y)) - 0.12).all()
    assert (model.pos_label_, model.imbalance_ratio_) == (1, (y == 0).sum() / y.sum())


@pytest.mark.parametrize("unit", [1e-200, 1 / 3, 100, 1e200])
def test_the_unit_changes_nothing(learner, unit):
    expected, model = (learner().fit(X, y, WEIGHTS["money"] * each) for each in (1, unit))
    np.testing.assert_array_equal(model.decision_function(X), expected.decision_function(X))
    constant = learner().fit(X, y, np.full(len(y), unit))
    np.testing.assert_array_equal(constant.predict_proba(X), learner().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("factor", [0.05, 30])
def test_a_factor_on_a_whole_class_moves_the_odds_and_not_the_decisions(learner, factor):
    plain, model = learner().fit(X, y), learner().fit(X, y, np.where(y, factor, 1))
    before, after = plain.predict_proba(X_test), model.predict_proba(X_test)
    np.testing.assert_allclose(
        after[:, 1] / after[:, 0], factor * before[:, 1] / before[:, 0], 1e-6
    )
    np.testing.assert_array_equal(model.predict(X_test), plain.predict(X_test))


def test_weights_within_a_class_decide_which_of_its_rows_matter(learner):
    rng = np.random.default_rng(0)
    x, is_recent = rng.normal(size=(4000, 1)), np.arange(4000) % 2 == 0
    labels = np.where(is_recent, x[:, 0] > 1.3, x[:, 0] < -1.3)
    model = learner().fit(x, labels, np.where(is_recent, 1, 0.001))
    assert model.predict([[-2], [0], [2]]).tolist() == [False, False, True]


@pytest.mark.parametrize("least", [2, 25, 0.02])
def test_a_leafs_minimum_is_in_rows_however_heavy_they_are(least):
    weights = np.random.default_rng(0).lognormal(0, 2, len(y))
    model = ImbTreeClassifier(min_samples_leaf=least, pruning=None).fit(X, y, weights)
    leaves, sizes = np.unique(model.apply(X), return_counts=True)
    assert len(leaves) == model.get_n_leaves() > 5
    assert sizes.min() >= (least * len(y) if least < 1 else least)
    np.testing.assert_allclose(model.tree_.n_node_samples[leaves], sizes)


def test_a_leafs_least_fraction_is_of_the_weights_as_given():
    weights = WEIGHTS["money"]
    model = ImbTreeClassifier(min_weight_fraction_leaf=0.03, pruning=None).fit(X, y, weights)
    masses = np.bincount(model.apply(X), weights) / weights.sum()
    assert model.get_n_leaves() > 3
    assert masses[masses > 0].min() >= 0.03


def test_frequencies_are_copies_in_any_order(learner):
    counts = np.random.default_rng(0).integers(4, size=600)
    copies = np.random.default_rng(1).permutation(np.arange(600).repeat(counts))
    counted = learner(weight_kind="frequency").fit(X[:600], y[:600], counts)
    repeated = learner(weight_kind="frequency").fit(X[copies], y[copies])
    np.testing.assert_allclose(counted.predict_proba(X), repeated.predict_proba(X))


@pytest.mark.parametrize("max_depth", [1, 3, None])
@pytest.mark.parametrize(
    "table",
    [
        (X, y),
        load_breast_cancer(return_X_y=True),
        make_classification(900, n_informative=6, n_classes=3, weights=[0.7, 0.2], random_state=0),
    ],
    ids=["rare", "clean", "three classes"],
)
def test_adaboost_keeps_boosting(table, max_depth):
    tree = ImbTreeClassifier(max_depth=max_depth)
    boosted = AdaBoostClassifier(tree, n_estimators=15, random_state=0).fit(*table)
    assert len(boosted.estimators_) == 15
    assert boosted.score(*table) > tree.fit(*table).score(*table)


def held_out_splits(model, *table, **keywords):
    """Fit an ensemble, and return the training and the scored rows of each trial in its search."""
    with mock.patch.object(
        TreeTrainer, "vote", autospec=True, side_effect=TreeTrainer.vote
    ) as vote:
        model.fit(*table, **keywords)
    assert vote.called
    calls = (call.args for call in vote.call_args_list)
    return [(np.concatenate([fold.rows for fold in folds]), rows) for _, folds, rows, _ in calls]


def test_a_group_is_never_on_both_sides_of_a_held_out_split():
    groups = np.random.default_rng(0).integers(300, size=len(y))
    model = FoldVotingClassifier(n_rounds=1, random_state=0)
    for training, scored in held_out_splits(model, X, y, groups=groups.astype(str)):
        assert set(groups[training]).isdisjoint(groups[scored])


def test_nor_are_the_pieces_of_a_heavy_row():
    counts = np.random.default_rng(0).integers(1, 60, 300)
    model = FoldVotingClassifier(weight_kind="frequency", n_rounds=1, random_state=0)
    splits = held_out_splits(model, X[:300], y[:300], counts)
    assert any(len(set(scored)) < len(scored) for _, scored in splits)
    for training, scored in splits:
        assert set(training).isdisjoint(scored)


@pytest.mark.parametrize("kind", ["survey", "money", "balanced"])
@pytest.mark.parametrize("member", [C45Classifier(), ImbTreeClassifier(), LogisticRegression()])
def test_any_member_keeps_its_recall(member, kind):
    model = FoldVotingClassifier(member, n_rounds=1, random_state=0).fit(X, y, WEIGHTS[kind])
    assert recalls(model).min() > 0.68


@pytest.mark.parametrize("kind", ["money", "balanced"])
def test_weights_do_not_flip_the_positive_class_of_c45(kind):
    assert C45Classifier().fit(X, y, WEIGHTS[kind]).pos_label_ == 1


@pytest.mark.parametrize("objective", ["f1", "f2"])
def test_pos_label_is_what_the_objective_is_about(learner, objective):
    labels = np.where(y, "bad", "good")
    rare, named, common = (
        learner(objective=objective, pos_label=label).fit(X, labels)
        for label in (None, "bad", "good")
    )
    assert (rare.pos_label_, common.pos_label_) == ("bad", "good")
    np.testing.assert_array_equal(named.predict(X_test), rare.predict(X_test))
    assert (common.predict(X_test)[y_test == 0] == "good").mean() > 0.98
    assert roc_auc_score(y_test, common.predict_proba(X_test)[:, 0]) > 0.8


@pytest.mark.parametrize(("name", "value"), [("pos_label", 2), ("weight_kind", "survey")])
def test_a_bad_parameter_is_named(learner, name, value):
    with pytest.raises(ValueError, match=name):
        learner(**{name: value}).fit(X, y)
