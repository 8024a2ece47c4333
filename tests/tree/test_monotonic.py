"""`monotonic_cst` holds for every row, at every threshold."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.isotonic import isotonic_regression
from sklearn.metrics import roc_auc_score

from imbtree import (
    C45Classifier,
    DistilledTreeClassifier,
    FoldBoostingClassifier,
    FoldVotingClassifier,
    ImbTreeClassifier,
    load,
    save,
)
from imbtree.tree import Kind
from tests.monotone import CONSTRAINTS, applicants, worst_step
from tests.paths import PATHS, assert_same_tree, forced
from tests.tables import risks

UNPRUNED = {"pruning": None, "coverage": 0, "min_samples_leaf": 1}
MODELS = {
    "default": ImbTreeClassifier(confidence=0.7),
    "few leaves": ImbTreeClassifier(pruning=None, max_leaf_nodes=12, boundary_shift=10),
    "unpruned": ImbTreeClassifier(**UNPRUNED),
    "unsmoothed": ImbTreeClassifier(**UNPRUNED, smoothing=0, criterion="gain_ratio"),
    "fractional": ImbTreeClassifier(pruning=None, missing="fractional"),
    "random": ImbTreeClassifier(**UNPRUNED, splitter="random", random_state=0),
    "boosting": FoldBoostingClassifier(n_estimators=12, random_state=0),
    "distilled": DistilledTreeClassifier(FoldBoostingClassifier(n_estimators=12), random_state=0),
    "vote": FoldVotingClassifier(n_rounds=1, random_state=0),
    "hard vote": FoldVotingClassifier(
        ImbTreeClassifier(pruning=None, missing="fractional"),
        minority_share=0.5,
        n_rounds=1,
        voting="hard",
        random_state=0,
    ),
}


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("name", MODELS)
def test_no_step_goes_against_a_constraint(name, seed):
    X, y, weights = applicants(seed)
    model = clone(MODELS[name]).set_params(monotonic_cst=CONSTRAINTS).fit(X, y, weights)
    assert np.ptp(model.predict_proba(X)[:, 1]) > 0.05
    assert worst_step(model, X, seed) > -1e-14


@pytest.mark.parametrize("name", MODELS)
def test_the_sweep_catches_a_free_model(name):
    X, y, weights = applicants(0)
    assert worst_step(clone(MODELS[name]).fit(X, y, weights), X, 0) < -0.01


@pytest.mark.parametrize("seed", range(5))
def test_on_one_column_the_leaves_are_the_isotonic_regression(seed):
    X, y = risks(2000, seed)
    model = ImbTreeClassifier(**UNPRUNED, smoothing=0, monotonic_cst=[1]).fit(X[:, :1], y)
    leaves = pd.unique(model.apply(np.sort(X[:, :1], axis=0)))
    counts, sizes = model.tree_.counts[leaves, 1], model.tree_.n_node_samples[leaves]
    expected = isotonic_regression(counts / sizes, sample_weight=sizes)
    assert (np.diff(counts / sizes) < 0).any()
    np.testing.assert_allclose(model.tree_.probabilities[leaves, 1], expected, atol=1e-12)


def test_leaves_that_no_row_passes_between_are_not_pooled():
    """The risk rises with the first column, but less than it does with the second."""
    cells = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    rates = [5, 40, 35, 95]
    X, y = cells.repeat(100, axis=0), np.ravel([np.arange(100) < rate for rate in rates])
    model = ImbTreeClassifier(**UNPRUNED, smoothing=0, max_features=1, monotonic_cst=[1, 0])
    roots = set()
    for seed in range(6):
        roots.add(model.set_params(random_state=seed).fit(X, y).tree_.feature[0])
        np.testing.assert_allclose(model.predict_proba(cells)[:, 1] * 100, rates)
    assert roots == {0, 1}


@pytest.mark.parametrize("model", [ImbTreeClassifier, FoldVotingClassifier, FoldBoostingClassifier])
def test_a_true_constraint_costs_no_auc_and_a_false_one_bars_the_column(model):
    model = model(random_state=0)
    (X, y), (new_X, new_y) = risks(3000, 0), risks(10_000, 1)
    free, bound = (
        roc_auc_score(new_y, each.fit(X, y).predict_proba(new_X)[:, 1])
        for each in (clone(model), clone(model).set_params(monotonic_cst=[1, 1, 0, 0]))
    )
    assert bound > free - 0.002
    x = np.arange(200.0)[:, None]
    barred = clone(model).set_params(monotonic_cst=[-1]).fit(x, x[:, 0] > 170)
    assert all((tree.kind == Kind.LEAF).all() for tree in barred.get_trees())


def test_every_path_and_every_spelling_gives_one_tree():
    X, y, weights = applicants(1)
    model = ImbTreeClassifier(**UNPRUNED, monotonic_cst=CONSTRAINTS)
    expected = clone(model).fit(X, y, weights).tree_
    model.set_params(monotonic_cst=np.array([CONSTRAINTS.get(name, 0.0) for name in X]))
    for path in PATHS:
        with forced(path) as n_jobs:
            tree = model.set_params(n_jobs=n_jobs).fit(X, y, weights).tree_
        assert_same_tree(tree, expected, 1e-9)
    free = ImbTreeClassifier().fit(X, y).tree_
    assert_same_tree(ImbTreeClassifier(monotonic_cst={"rate": 0}).fit(X, y).tree_, free)


@pytest.mark.parametrize("model", [ImbTreeClassifier(), MODELS["vote"], MODELS["boosting"]])
def test_the_direction_is_that_of_pos_label_or_else_of_the_second_class(model):
    x = np.linspace(-3, 3, 600)[:, None]
    is_bad = np.random.default_rng(0).random(600) < expit(2 * x[:, 0] - 3)
    words = np.where(is_bad, "bad", "good")
    for y, pos_label, sign in (words, "bad", 1), (words, "good", -1), (1 - is_bad, None, -1):
        fitted = clone(model).set_params(monotonic_cst=[sign], pos_label=pos_label).fit(x, y)
        risk = fitted.predict_proba(x)[:, 0]
        assert np.diff(risk).min() > -1e-14
        assert risk[-1] > risk[0] + 0.3
    with pytest.raises(ValueError, match=r"'bad', or about 'good'.*pos_label"):
        clone(model).set_params(monotonic_cst=[1]).fit(x, words)


def test_another_library_s_member_gets_the_constraints():
    X, y = risks(1000, 0)
    member = HistGradientBoostingClassifier(max_iter=5)
    model = FoldVotingClassifier(member, minority_share=0.2, n_rounds=1, pos_label=0)
    model.set_params(monotonic_cst=[-1, 0, 1, 0]).fit(X, y)
    assert all(each.monotonic_cst == [1, 0, -1, 0] for each in model.estimators_)
    for member, message in (
        (C45Classifier(), "C45Classifier does not"),
        (ImbTreeClassifier(monotonic_cst=[0, 1, 0, 0]), "not to both"),
    ):
        with pytest.raises(ValueError, match=message):
            model.set_params(estimator=member).fit(X, y)


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ([1, 0], r"shape \(2,\), but X has 7 columns"),
        ({"rat": 1}, r"does not have: \['rat'\]"),
        ({"rate": 2}, "only -1, 0 or 1, got 2"),
        ({"rate": "up"}, "only -1, 0 or 1, got 'up'"),
        ({"region": 1}, "'region', whose levels have no order"),
        ("rate", "must be None or a dict"),
    ],
)
@pytest.mark.parametrize("model", [ImbTreeClassifier, FoldVotingClassifier, FoldBoostingClassifier])
def test_bad_constraints_are_named(model, constraints, message):
    with pytest.raises(ValueError, match=message):
        model(monotonic_cst=constraints).fit(*applicants(0))


def test_constraints_need_two_classes_and_names_need_a_frame():
    X, y = risks(300, 0)
    with pytest.raises(ValueError, match="two classes, but y has 3"):
        ImbTreeClassifier(monotonic_cst=[1, 0, 0, 0]).fit(X, np.arange(300) % 3)
    with pytest.raises(ValueError, match="no column names"):
        ImbTreeClassifier(monotonic_cst={"x0": 1}).fit(X, y)


@pytest.mark.parametrize("name", ["unpruned", "vote", "boosting"])
def test_stored_models_keep_their_constraints(name, tmp_path):
    X, y, _ = applicants(0)
    model = clone(MODELS[name]).set_params(monotonic_cst=CONSTRAINTS).fit(X, y)
    save(model, tmp_path / "model")
    for stored in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert stored.monotonic_cst == CONSTRAINTS
        np.testing.assert_array_equal(stored.predict_proba(X), model.predict_proba(X))
