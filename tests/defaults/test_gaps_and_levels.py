"""Gaps that are the signal, gaps that are not, and columns with a long tail of levels."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

from imbtree import ImbTreeClassifier
from imbtree.tree._nodes import Kind
from tests.tables import blank_cells, risks

N = 4000
COLUMNS = {
    "numbers": lambda rng: rng.normal(size=N),
    "few numbers": lambda rng: rng.integers(4, size=N),
    "one number": lambda rng: np.ones(N),
    "dates": lambda rng: pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.random(N), "D"),
    "levels": lambda rng: rng.choice(list("abcd"), N),
    "one level": lambda rng: np.full(N, "yes"),
    "many levels": lambda rng: rng.integers(400, size=N).astype(str),
    "notes": lambda rng: [f"note {i}" for i in range(N)],
}


def held_out_auc(model, X, y):
    return roc_auc_score(y[1::2], model.fit(X[::2], y[::2]).predict_proba(X[1::2])[:, 1])


@pytest.mark.parametrize("column", COLUMNS)
@pytest.mark.parametrize("rates", [(0.95, 0.03), (0.05, 0.97)], ids=["missing", "filled in"])
def test_a_gap_can_be_the_signal(learner, column, rates):
    rng = np.random.default_rng(0)
    y = rng.random(N) < 0.05
    X = pd.DataFrame({"noise": rng.normal(size=N), "told": COLUMNS[column](rng)})
    X["told"] = X["told"].mask(rng.random(N) < np.where(y, *rates))
    model = learner()
    assert held_out_auc(model, X, y) > 0.92
    assert model.feature_importances_.argmax() == 1


def test_a_gap_can_mark_one_of_many_classes(learner):
    rng, y = np.random.default_rng(0), np.arange(1200) % 6
    X = np.column_stack([np.minimum(y, 4) + rng.normal(0, 0.1, 1200), rng.normal(size=1200)])
    X[y == 5, 1] = np.nan
    assert learner().fit(X[:600], y[:600]).score(X[600:], y[600:]) > 0.97


@pytest.mark.parametrize("convert", [np.array, sparse.csr_array])
@pytest.mark.parametrize("sign", [1, -1])
def test_gaps_join_the_side_whose_class_they_share(sign, convert):
    x = np.r_[np.arange(1000.0), [np.nan] * 30]
    stump = ImbTreeClassifier(max_depth=1).fit(convert(sign * x[:, None]), ~(x < 950))
    assert stump.tree_.kind[0] == Kind.THRESHOLD
    np.testing.assert_array_equal(*stump.predict_proba([[np.nan], [sign * 999]]))
    assert stump.predict([[np.nan], [0]]).tolist() == [True, False]


def test_gaps_join_the_levels_whose_class_they_share():
    X = pd.DataFrame({"level": ["a", "b", "c"] * 300 + ["d", None] * 30})
    stump = ImbTreeClassifier(max_depth=1).fit(X, np.arange(960) >= 900)
    rows = pd.DataFrame({"level": [None, "d", "a", "unseen"]})
    gap, alike, other, unseen = stump.predict_proba(rows)[:, 1]
    assert gap == alike > unseen > other


def test_gaps_that_say_nothing_go_down_both_branches():
    X, y = risks(3000, 0)
    X = blank_cells(pd.DataFrame(X), 0, share=0.2)
    stump = ImbTreeClassifier(max_depth=1).fit(X, y)
    assert 0 < stump.tree_.share[1] < 1
    assert stump.predict_proba(X * np.nan)[0, 1] == pytest.approx(y.mean(), rel=0.05)


@pytest.mark.parametrize("dtype", [str, "category"])
@pytest.mark.parametrize("n_others", [300, 2000, 10**9])
def test_a_long_tail_does_not_hide_a_frequent_level(learner, n_others, dtype):
    rng = np.random.default_rng(0)
    shops = np.where(rng.random(N) < 0.04, -1, rng.integers(n_others, size=N))
    y = rng.random(N) < np.where(shops < 0, 0.9, 0.004)
    model = learner()
    assert held_out_auc(model, pd.DataFrame({"shop": shops.astype(str)}).astype(dtype), y) > 0.9
    assert model.predict(pd.DataFrame({"shop": ["-1", str(shops[shops >= 0][0])]})).tolist() == [
        True,
        False,
    ]


def test_being_a_one_off_can_be_the_signal(learner):
    rng = np.random.default_rng(0)
    y = rng.random(N) < 0.05
    domains = np.where(y ^ (rng.random(N) < 0.01), np.arange(N) + 9, rng.integers(9, size=N))
    assert held_out_auc(learner(), pd.DataFrame({"domain": domains.astype(str)}), y) > 0.95


@pytest.mark.parametrize(("n_rows", "n_shops"), [(2000, 30), (2000, 300), (10_000, 300)])
@pytest.mark.parametrize("labels", [("good", "risky"), ("good", "bad")], ids=["last", "first"])
def test_what_training_never_met_does_not_get_the_risky_level(learner, n_rows, n_shops, labels):
    rng = np.random.default_rng(0)
    shops = np.where(rng.random(n_rows) < 0.04, -1, rng.integers(n_shops, size=n_rows))
    y = np.take(labels, rng.random(n_rows) < np.where(shops < 0, 0.9, 0.004))
    model = learner().fit(pd.DataFrame({"shop": shops.astype(str)}), y)
    scores = model.predict_proba(pd.DataFrame({"shop": ["-1", "3", "new", None]}))
    risky, _, new, gap = scores[:, model.classes_.tolist().index(labels[1])]
    assert risky > 0.6
    assert max(new, gap) < 0.06


def test_a_gap_that_training_never_met_does_not_get_the_risky_numbers(learner):
    rng = np.random.default_rng(0)
    x = rng.random((N, 1))
    model = learner().fit(x, rng.random(N) < np.where(x[:, 0] > 0.96, 0.9, 0.004))
    risky, gap = model.predict_proba([[0.99], [np.nan]])[:, 1]
    assert risky > 0.6
    assert gap < 0.06
