import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import StratifiedGroupKFold

from imbtree._data.targets import read_targets
from imbtree._holdout.folds import NO_FOLD, assign_folds, read_groups


def test_each_class_is_spread_evenly_and_a_small_one_is_not_held_out():
    codes = np.repeat([0, 1, 2], [100, 7, 2])
    folds = assign_folds(codes, 3, np.random.default_rng(0), least_rows=3)
    assert [sorted(np.bincount(folds[codes == c])) for c in (0, 1)] == [[33, 33, 34], [2, 2, 3]]
    assert (folds[codes == 2] == NO_FOLD).all()


@pytest.mark.parametrize("seed", range(40))
def test_groups_stay_whole_and_every_fold_can_learn_every_class(seed):
    rng = np.random.default_rng(seed)
    n_rows, n_folds = rng.integers(5, 300), rng.integers(2, 6)
    codes = np.unique(rng.geometric(0.6, n_rows), return_inverse=True)[1]
    groups = rng.integers(rng.integers(1, n_rows), size=n_rows)
    folds = assign_folds(codes, n_folds, rng, groups)
    assert pd.Series(folds).groupby(groups).nunique().max() == 1
    assert folds.max() < n_folds
    for fold in range(n_folds):
        assert set(codes[folds != fold]) == set(codes)


@pytest.mark.parametrize("n_groups", [30, 400])
def test_groups_are_spread_about_as_evenly_as_by_scikit_learn(n_groups):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(n_groups), rng.geometric(n_groups / 4000, n_groups))
    codes = (rng.random(len(groups)) < rng.beta(0.3, 4, n_groups)[groups]).astype(int)
    theirs = np.empty(len(codes), int)
    for fold, (_, rows) in enumerate(StratifiedGroupKFold(3).split(codes, codes, groups)):
        theirs[rows] = fold

    def unevenness(folds):
        return np.ptp(pd.crosstab(codes, folds, normalize="index").to_numpy(), axis=1).max()

    assert unevenness(assign_folds(codes, 3, rng, groups)) < unevenness(theirs) + 0.05


@pytest.mark.parametrize("container", [list, np.array, pd.Series, pd.Categorical, pl.Series])
@pytest.mark.parametrize("names", [["z", "q", "a", "z", "b"], [9, 5, 10**12, 9, -1]])
def test_group_codes_do_not_depend_on_the_container(container, names):
    targets = read_targets([0, 1, 0, 1, 0], [1, 0, 1, 1, 1])
    assert read_groups(container(names), targets).tolist() == [0, 1, 0, 2]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([1, 2], r"shape \(2,\)"),
        ([1, np.nan, 2], "missing"),
        (pd.Series(["a", None, "b"]), "missing"),
    ],
)
def test_bad_groups_are_named(groups, message):
    with pytest.raises(ValueError, match=f"groups has .*{message}"):
        read_groups(groups, read_targets([0, 1, 0]))
