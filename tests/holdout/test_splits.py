import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from imbtree import evaluate
from imbtree._holdout.splits import time_splits


def test_training_rows_come_before_held_out_rows_and_share_no_group_with_them():
    rng = np.random.default_rng(0)
    times = np.datetime64("2020-01-01") + rng.integers(40, size=500)
    groups = rng.integers(900, size=500)
    splits = time_splits(times, 4, groups)
    assert [len(test) for _, test in splits] == pytest.approx([100] * 4, abs=20)
    for train, test in splits:
        assert times[train].max() < times[test].min()
        assert not set(groups[train]) & set(groups[test])


@pytest.mark.parametrize("name", ["groups", "times"])
def test_an_evaluation_gives_no_credit_for_knowing_a_customer(name):
    rng, customers = np.random.default_rng(0), np.arange(200).repeat(5)
    X, y = rng.normal(size=(200, 3))[customers], (rng.random(200) < 0.2)[customers]
    models, X = {"knn": KNeighborsClassifier(1)}, X + rng.normal(0, 0.01, X.shape)
    assert evaluate(models, X, y, n_folds=4).results["knn"].metrics["auc"] > 0.95
    honest = evaluate(models, X, y, n_folds=4, **{name: customers})
    assert honest.results["knn"].metrics["auc"] < 0.6
