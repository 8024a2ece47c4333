"""A tree has the leaves that the data can bear: one on noise, and many on a clean signal."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs

from imbtree import (
    C45Classifier,
    DistilledTreeClassifier,
    FoldBoostingClassifier,
    FoldVotingClassifier,
    ImbTreeClassifier,
)
from imbtree.tree._nodes import Kind
from tests.tables import blank_cells, risks

N = 3000
NOISE = {
    "numbers": lambda rng: (rng.normal(size=(N, 10)), rng.random(N) < 0.03),
    "even classes": lambda rng: (rng.normal(size=(N, 10)), rng.random(N) < 0.5),
    "small and wide": lambda rng: (rng.normal(size=(150, 200)), rng.random(150) < 0.15),
    "gaps": lambda rng: (
        blank_cells(pd.DataFrame(rng.normal(size=(N, 10))), rng),
        rng.random(N) < 0.03,
    ),
    "levels": lambda rng: (
        pd.DataFrame(rng.integers([3, 20, 200, 2000], size=(N, 4)).astype(str)),
        rng.random(N) < 0.05,
    ),
    "weights": lambda rng: (rng.normal(size=(N, 10)), rng.random(N) < 0.03, rng.lognormal(4, 1, N)),
    "ten classes": lambda rng: (rng.normal(size=(N, 10)), rng.integers(10, size=N)),
}


@pytest.mark.parametrize("kind", NOISE)
def test_noise_grows_next_to_nothing(kind):
    tables = (NOISE[kind](np.random.default_rng(seed)) for seed in range(15))
    n_leaves = [ImbTreeClassifier().fit(*table).get_n_leaves() for table in tables]
    assert np.median(n_leaves) <= 2
    assert np.mean(n_leaves) < 3


def test_noise_gets_no_great_lift(learner):
    X, y = NOISE["numbers"](np.random.default_rng(0))
    new_rows = np.random.default_rng(1).normal(size=X.shape)
    assert np.quantile(learner().fit(X, y).predict_proba(new_rows)[:, 1], 0.99) < 2.5 * y.mean()


@pytest.mark.parametrize("seed", range(8))
def test_a_leaf_never_predicts_a_class_of_which_it_has_no_row(seed):
    X, y = risks(200 * (seed + 1), seed)
    tree = ImbTreeClassifier().fit(X, y + 2 * (X[:, 2] > 1.5) * (seed % 2) * (1 - y)).tree_
    assert (tree.counts[np.arange(tree.node_count), tree.label] > 0).all()


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["numbers", "signs", "levels"])
@pytest.mark.parametrize(("n_rows", "n_columns"), [(400, 2), (4000, 4)])
def test_clean_xor_is_learned(n_rows, n_columns, kind, seed):
    X = np.random.default_rng(seed).uniform(-1, 1, (n_rows, n_columns))
    y = X[:, 0] * X[:, 1] > 0
    X = {"numbers": X, "signs": np.sign(X), "levels": np.where(X > 0, "up", "down")}[kind]
    assert ImbTreeClassifier().fit(X, y).score(X, y) > 0.95


def test_max_leaf_nodes_is_reached_whenever_more_were_grown(tree_class):
    X, y = risks(20_000, 0)
    limits = range(2, min(tree_class().fit(X, y).get_n_leaves(), 12) + 1)
    assert len(limits) > 5
    assert [tree_class(max_leaf_nodes=n).fit(X, y).get_n_leaves() for n in limits] == list(limits)


@pytest.mark.parametrize(
    ("n_rows", "n_rare", "n_columns"), [(1000, 5, 1), (30_000, 30, 2), (5000, 200, 5), (5000, 3, 2)]
)
@pytest.mark.parametrize("draw", ["normal", "uniform", "exponential"])
@pytest.mark.parametrize("sign", [1, -1])
def test_classes_that_are_far_apart_get_no_false_alarm(n_rows, n_rare, n_columns, draw, sign):
    X = getattr(np.random.default_rng(0), draw)(size=(n_rows, n_columns))
    y = np.arange(n_rows) < n_rare
    X[y, 0] += 1.5 * np.ptp(X[:, 0])
    assert ImbTreeClassifier().fit(sign * X, y).score(sign * X, y) == 1


@pytest.mark.parametrize(("n_classes", "n_each"), [(40, 5), (200, 12)])
@pytest.mark.parametrize("dtype", [float, str])
def test_a_column_that_is_the_class_gives_every_class(learner, n_classes, n_each, dtype):
    y = np.arange(n_classes).repeat(n_each)
    X = pd.DataFrame({"code": np.random.default_rng(0).permutation(n_classes)[y].astype(dtype)})
    model, quick = learner(), {"n_estimators": 8, "learning_rate": 0.5}
    if isinstance(model, FoldBoostingClassifier):
        model.set_params(**quick)
    if isinstance(model, DistilledTreeClassifier):
        model.set_params(teacher=FoldBoostingClassifier(**quick), max_leaf_nodes=n_classes)
    assert model.fit(X, y).score(X, y) == 1


def test_many_classes_do_as_well_as_under_c45(learner):
    X, y = make_blobs(3000, 6, centers=100, random_state=0)
    if isinstance(model := learner(), DistilledTreeClassifier):
        model.set_params(teacher=FoldVotingClassifier(n_rounds=1), max_leaf_nodes=200)
    ours, plain = (m.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for m in (model, C45Classifier()))
    assert ours > plain - 0.02


def test_levels_with_like_classes_share_a_branch():
    levels = np.arange(1200) % 12
    X, y = pd.DataFrame({"level": levels.astype(str)}), levels % 4
    tree = ImbTreeClassifier().fit(X, y).tree_
    assert (tree.n_leaves, tree.kind[0]) == (4, Kind.SUBSET)
