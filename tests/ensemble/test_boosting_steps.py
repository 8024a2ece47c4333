"""The compiled boosters against plain NumPy, and against their own finished trees."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit, logit

from imbtree import FoldBoostingClassifier, _tree
from imbtree._data import Pooling, learn_columns, read_targets
from imbtree.ensemble._bins import BinnedTable
from imbtree.ensemble._steps import Settings, Splits, boost_class
from imbtree.tree import open_rows
from tests.tables import blank_cells, risks, untidy_table

N = 1600
X, y = risks(N, 0)
NOISE = np.random.default_rng(0).random(N)


def levels(n_levels, ordered=False):
    codes = np.where(y & (NOISE < 0.7), n_levels - 1, NOISE * 7919 % 1 * n_levels).astype(int)
    return pd.DataFrame({"x": X[:, 0], "level": pd.Categorical(codes, ordered=ordered)})


def with_gaps(table):
    shares = np.where(y, 0.4, 0.1)[:, None]
    return blank_cells(pd.DataFrame(table), 1, shares)


TABLES = {
    "numbers": X,
    "float32": X.astype(np.float32),
    "close numbers": 1 + X.round(1) * 1e-12,
    "gaps": with_gaps(X),
    "nominal": levels(6),
    "nominal with gaps": with_gaps(levels(40)),
    "ordered": with_gaps(levels(9, ordered=True)),
    "one-off levels": levels(3000),
    "sparse": sparse.csr_array(X * (abs(X) > 0.7)),
    "sparse with gaps": sparse.csc_array(with_gaps(X * (abs(X) > 0.7)).to_numpy()),
}


def boost(table, labels, splits, weights=None, n_steps=12, learning_rate=None):
    targets = read_targets(labels, weights, "frequency")
    schema, columns = learn_columns(table, pooling=Pooling(None))
    settings = Settings(n_steps, None, learning_rate, 1, 0)
    fit = boost_class(
        BinnedTable(columns, schema, targets.codes, 64, 1), targets, 1, splits, settings, int
    )
    return fit, _tree.open_table(columns, schema)


def one_split(n_rows, n_held_out, is_large=False):
    rows = np.arange(n_rows, dtype=np.int32)
    return Splits([rows[n_held_out:]], [rows[:n_held_out]], is_large)


def leaves_of(tree, table):
    rows, leaves, shares = _tree.reach(tree.score_forest, table)
    assert len(rows) == table.n_rows
    assert (shares == 1).all()
    return leaves[rows.argsort()]


def assert_held_out_rows_agree(table, labels, is_large):
    n_held_out = len(labels) // 3
    fit, rows = boost(table, labels, one_split(len(labels), n_held_out, is_large))
    predicted = fit.log_odds.intercept + _tree.average(fit.log_odds.forest, rows, 1)[:, 0]
    assert fit.held_out.std() > 0.01
    np.testing.assert_allclose(fit.held_out, predicted[:n_held_out], atol=1e-9)


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("kind", TABLES)
def test_held_out_log_odds_are_those_of_the_finished_trees(kind, is_large):
    assert_held_out_rows_agree(TABLES[kind], y, is_large)


def test_they_are_with_more_levels_than_two_bytes_can_number():
    rng = np.random.default_rng(0)
    codes = rng.integers(9000, size=(30_000, 5))
    labels = rng.random(30_000) < np.where(codes[:, 4] % 20, 0.01, 0.9)
    assert_held_out_rows_agree(pd.DataFrame(codes).astype("category"), labels, False)


@pytest.mark.parametrize("weights", [None, 1 + (NOISE * 4).astype(int)], ids=["plain", "weighted"])
@pytest.mark.parametrize("kind", ["numbers", "nominal with gaps", "sparse with gaps"])
def test_each_leaf_takes_a_newton_step_on_all_the_rows(kind, weights, monkeypatch):
    started, new_booster = [], _tree.new_booster
    monkeypatch.setattr(_tree, "new_booster", lambda *a: started.append(a[-2]) or new_booster(*a))
    fit, rows = boost(TABLES[kind], y, one_split(N, 0), weights, 5, 0.3)
    trees = zip(fit.log_odds.trees, fit.log_odds.values, strict=True)
    weights = np.ones(N) if weights is None else weights
    for rules, record in zip(started, fit.blend, strict=True):
        log_odds = np.full(N, logit(np.average(y, weights=weights)))
        for _ in range(5):
            (tree, values), p = next(trees), expit(log_odds)
            leaves = leaves_of(tree, rows)
            gradients = np.bincount(leaves, weights * (y - p))
            hessians = np.bincount(leaves, weights * p * (1 - p))
            steps = 0.3 * np.clip(gradients / (hessians + rules["ridge"]), -4, 4)[leaves]
            np.testing.assert_allclose(values[leaves], record["weight"] * steps, atol=1e-9)
            log_odds += steps


@pytest.mark.filterwarnings("ignore:The classes .* have too few rows")
@pytest.mark.parametrize("max_depth", [1, 3, 30])
@pytest.mark.parametrize("kind", [*TABLES, 0, 1, 2])
def test_the_quick_walk_finds_the_leaves_of_the_plain_one(kind, max_depth):
    table, labels = (TABLES[kind], y) if kind in TABLES else untidy_table(kind)[:2]
    model = FoldBoostingClassifier(n_estimators=2, max_depth=max_depth, random_state=0)
    total = model.fit(table, labels).get_sum()
    if isinstance(table, pd.DataFrame):
        table = blank_cells(table, 2, 0.1)
    rows = open_rows(table, model, np.ones(model.n_features_in_, bool))
    scores = np.tile(total[0], (len(labels), 1))
    for tree, label, values in zip(model.get_trees(), total[1], total[2], strict=True):
        scores[:, label] += values[leaves_of(tree, rows)]
    odds = np.exp(scores)
    np.testing.assert_allclose(model.predict_proba(table), odds / odds.sum(axis=1)[:, None], 1e-9)
