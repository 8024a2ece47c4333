"""Ordered categories keep their order."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.base import clone

from imbtree import C45Classifier, FoldVotingClassifier, ImbTreeClassifier, export, load, save
from tests.monotone import applicants
from tests.paths import assert_same_tree

SIZES = ["XS", "S", "M", "L", "XL", "XXL"]


def sizes(codes, ordered=True):
    return pd.DataFrame({"size": pd.Categorical.from_codes(codes, SIZES, ordered=ordered)})


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "model", [ImbTreeClassifier(pruning=None), FoldVotingClassifier(n_rounds=1, random_state=0)]
)
def test_a_model_is_that_of_the_levels_ranks(model, seed):
    X, y, weights = applicants(seed)
    ranks = X.assign(grade=X["grade"].cat.codes.replace(-1, np.nan))
    first, second = (clone(model).fit(each, y, weights).predict_proba(each) for each in (X, ranks))
    np.testing.assert_allclose(first, second, atol=1e-9)


def test_a_level_with_no_rows_follows_its_place(learner):
    codes = np.repeat([1, 3, 4], [90, 90, 20])
    model = learner().fit(sizes(codes), codes == 4)
    assert model.predict(pd.DataFrame({"size": SIZES})).tolist() == [False] * 4 + [True] * 2


def test_levels_that_occur_once_are_not_pooled():
    X = pd.DataFrame({"rank": pd.Categorical(range(200), range(199, -1, -1), ordered=True)})
    y = np.arange(200) < 30
    model = ImbTreeClassifier(boundary_shift=0).fit(X, y)
    assert model.get_n_leaves() == 2
    np.testing.assert_array_equal(model.predict(X), y)


@pytest.mark.parametrize("missing", ["learned", "majority"])
def test_rules_read_as_ranges_also_after_saving(missing, tmp_path):
    codes = np.repeat(range(6), [150, 150, 20, 20, 50, 50])
    model = ImbTreeClassifier(missing=missing).fit(sizes(codes), np.isin(codes, [2, 3]))
    save(model, tmp_path / "model")
    for each in model, load(tmp_path / "model"):
        rules = export.rules(each)["rule"].str.removesuffix(" or missing")
        assert set(rules) == {"size <= S", "M <= size <= L", "size >= XL"}
        assert "size >= M" in export.export_text(each)


def test_polars_and_arrow_declare_an_order_too():
    codes = np.random.default_rng(0).integers(6, size=1500)
    y, trees = np.isin(codes, [1, 4]), {}
    for ordered in True, False:
        trees[ordered] = ImbTreeClassifier().fit(sizes(codes, ordered), y).tree_
        table = pa.Table.from_pandas(sizes(codes, ordered))
        chunked = pa.concat_tables([table[:700], table[700:]])
        assert_same_tree(ImbTreeClassifier().fit(chunked, y).tree_, trees[ordered])
    assert (trees[True].n_leaves, trees[False].n_leaves) == (5, 2)
    enum = pl.DataFrame({"size": np.take(SIZES, codes)}).cast(pl.Enum(SIZES))
    assert_same_tree(ImbTreeClassifier().fit(enum, y).tree_, trees[True])


@pytest.mark.parametrize("binary_splits", [False, True])
def test_c45_ignores_the_order(binary_splits):
    codes = np.arange(120) % 6
    first, second = (
        export.export_text(C45Classifier(binary_splits=binary_splits).fit(X, codes % 5 == 0))
        for X in (sizes(codes), sizes(codes, ordered=False))
    )
    assert first == second
