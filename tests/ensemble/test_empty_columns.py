"""A sparse matrix's empty columns take no part in a fit."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import clone

from imbtree import C45Classifier, FoldBoostingClassifier, FoldVotingClassifier, ImbTreeClassifier
from tests.paths import assert_same_tree

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 12)) * (rng.random((300, 12)) < 0.4)
y = X[:, 0] - X[:, 5] + rng.normal(size=300) / 3 > 0.7
X[::17, 3] = np.nan
PLACES = np.sort(rng.choice(np.arange(1, 200), 12, replace=False))
WIDE = np.zeros((300, 200))
WIDE[:, PLACES] = X
SIGNS = np.zeros(200, int)
SIGNS[PLACES[[0, 5]]], SIGNS[0] = [1, -1], 1


@pytest.mark.parametrize(
    "model",
    [
        C45Classifier(),
        C45Classifier(pruning="reduced_error"),
        ImbTreeClassifier(),
        ImbTreeClassifier(monotonic_cst=SIGNS),
        ImbTreeClassifier(splitter="random", max_features=5, random_state=0),
    ],
)
def test_a_tree_is_that_of_the_dense_table(model):
    tree = clone(model).fit(sparse.csr_array(WIDE), y).tree_
    assert tree.n_leaves > 1
    assert_same_tree(tree, clone(model).fit(WIDE, y).tree_, rtol=1e-12)


@pytest.mark.parametrize("is_constrained", [False, True])
@pytest.mark.parametrize(
    "model", [FoldVotingClassifier(n_rounds=2), FoldBoostingClassifier(n_estimators=10)]
)
def test_an_ensemble_is_that_of_the_other_columns(model, is_constrained):
    def fit(table, signs):
        settings = {"random_state": 0, "monotonic_cst": signs if is_constrained else None}
        return clone(model).set_params(**settings).fit(table, y)

    table = sparse.csr_array(WIDE + (np.arange(200) == 0))
    table.data[table.indices == 0] = 0  # stored zeros do not fill a column
    wide, narrow = fit(table, SIGNS), fit(sparse.csr_array(X), SIGNS[PLACES])
    assert table.nnz == np.count_nonzero(X) + len(X)
    assert_array_equal(wide.predict_proba(WIDE), narrow.predict_proba(X))
    for tree, own in zip(wide.get_trees(), narrow.get_trees(), strict=True):
        features = np.where(own.feature < 0, own.feature, PLACES[own.feature])
        assert_same_tree(tree, replace(own, feature=features, n_levels=np.full(200, -1)))


@pytest.mark.parametrize("learner", [C45Classifier, FoldVotingClassifier, FoldBoostingClassifier])
def test_no_filled_column_and_the_name_of_a_bad_one(learner):
    empty = sparse.csr_array((300, 50))
    assert np.ptp(learner().fit(empty, y).predict_proba(empty), axis=0).max() == 0
    with pytest.raises(ValueError, match="infinity in column 'x41'"):
        learner().fit(sparse.csr_array(([np.inf], ([3], [41])), shape=(300, 50)), y)
