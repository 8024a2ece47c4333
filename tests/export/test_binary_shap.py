"""The quick recurrence for binary trees gives the values of the general one."""

import numpy as np
import pytest

from imbtree import C45Classifier, FoldVotingClassifier
from imbtree._tree import add_binary_shapley_values, add_shapley_values
from imbtree.export._view import ForestView
from tests.export.models import BOOSTERS, case, chain, routed_table, spoiled, unsplit


def many_columns():
    """Leaves need from few to many points, so the trees are explained in several bands."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 24))
    model = FoldVotingClassifier(minority_share=0.5, n_rounds=2, random_state=0)
    return model.fit(X, rng.integers(3, size=2000)), X[:70]


def equalities(binary_splits):
    X, y = routed_table(0)
    X["b"] = X["b"] if binary_splits else X["b"].where(X["b"] == "v0", "v1")
    is_whole = X.notna().all(axis=1)
    model = C45Classifier(pruning=None, binary_splits=binary_splits).fit(X[is_whole], y[is_whole])
    return unsplit(model), spoiled(X[:40])


MODELS = {name: lambda name=name: case(name) for name in [*BOOSTERS, "learned gaps", "leaf"]}
MODELS |= {"many columns": many_columns, "equalities": lambda: equalities(True)}
MODELS |= {"two levels": lambda: equalities(False)}


def explain(model, X, **options):
    view = ForestView(model)
    columns, values = view.encode(X, view.features), [tree.scores for tree in view.trees]
    out = np.zeros((len(columns), values[0].shape[1], len(X)))
    _, others = add_binary_shapley_values(
        view.trees, values, view.features, columns, out, **options
    )
    return out, others


@pytest.mark.parametrize("name", MODELS)
def test_it_equals_the_general_recurrence_in_any_batch(name):
    model, X = MODELS[name]()
    view, (out, others) = ForestView(model), explain(model, X, n_threads=1)
    assert not others
    expected, columns = np.zeros_like(out), view.encode(X, view.features)
    for tree in view.trees:
        add_shapley_values(tree, tree.scores, view.features, columns, expected, 1)
    np.testing.assert_allclose(out, expected, rtol=0, atol=1e-12)
    np.testing.assert_array_equal(explain(model, X[3:], n_threads=2, simd=0)[0], out[..., 3:])


def test_it_leaves_out_trees_that_divide_rows_or_need_too_much_scratch():
    divides, (deep, rows) = chain(4), chain(300, 300)
    for model, X in divides, (unsplit(deep), rows):
        out, others = explain(model, X, n_threads=1)
        assert others == [0]
        assert not out.any()
