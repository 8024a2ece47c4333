"""Trees that never divide a row use ONNX's standard operator, and lose no precision by it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from imbtree import C45Classifier, FoldBoostingClassifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree.export import _onnx_operator, onnx_inputs, to_onnx
from tests.export.models import (
    BOOSTERS,
    assert_same_answers,
    case,
    chain,
    routed_table,
    spoiled,
    unsplit,
)
from tests.export.runtime import run_onnx


def operators_used(model, X):
    """Check the graph's answers, and return which of the two ways it walks the trees."""
    graph = to_onnx(model)
    assert_same_answers(model, X, *run_onnx(graph, onnx_inputs(model, X)))
    return {node.op_type for node in graph.graph.node} & {"Loop", "TreeEnsembleRegressor"}


@pytest.mark.parametrize("name", ["stroke, unsplit", "leaf", "default members", *BOOSTERS])
def test_there_is_no_loop(name):
    assert operators_used(*case(name)) == {"TreeEnsembleRegressor"}


@pytest.mark.parametrize("binary_splits", [False, True])
def test_multiway_and_equality_tests(binary_splits):
    X, y = routed_table(0)
    model = unsplit(
        C45Classifier(pruning=None, binary_splits=binary_splits).fit(
            X.dropna(), y[X.dropna().index]
        )
    )
    assert operators_used(model, spoiled(X)) == {"TreeEnsembleRegressor"}


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        FoldVotingClassifier(
            ImbTreeClassifier(splitter="random", pruning=None, max_depth=4),
            minority_share=0.5,
            n_rounds=64,
        ),
        FoldBoostingClassifier(n_estimators=8, max_depth=3),
    ],
)
def test_many_trees_on_many_levels(model, n_classes):
    rng, n = np.random.default_rng(0), 600
    codes = rng.integers(40, size=n)
    X = pd.DataFrame({"a": rng.normal(size=n), "b": [f"v{code}" for code in codes]})
    y = np.where(rng.random(n) < 0.7, rng.integers(n_classes, size=40)[codes], 0)
    model, X = clone(model).set_params(random_state=0).fit(X, y), spoiled(X)
    assert len(model.get_trees()) >= _onnx_operator._MIN_TREES_TO_SORT
    graph, inputs = to_onnx(model), onnx_inputs(model, X)
    assert_same_answers(model, X, *run_onnx(graph, inputs))
    for size in 0, 1:
        few = run_onnx(graph, {name: column[:size] for name, column in inputs.items()})[1]
        np.testing.assert_allclose(few, model.predict_proba(X)[:size], rtol=1e-12)


@pytest.mark.parametrize("kind", [FoldVotingClassifier, FoldBoostingClassifier])
def test_only_the_trees_that_need_a_loop_get_one(kind, monkeypatch):
    X, y = routed_table(0, 200)
    model = kind(random_state=0).fit(X, y + (X["a"] > 1.0) * 1)
    monkeypatch.setattr(
        _onnx_operator, "MAX_DEPTH", max(t.max_depth for t in model.get_trees()) - 1
    )
    assert operators_used(model, spoiled(X)) == {"Loop", "TreeEnsembleRegressor"}


@pytest.mark.parametrize("voting", ["hard", "soft"])
def test_members_that_divide_rows_vote_beside_those_that_do_not(voting):
    X, y = routed_table(0)
    member = ImbTreeClassifier(missing="fractional", pruning=None, max_depth=4)
    model = FoldVotingClassifier(member, minority_share=0.5, n_rounds=2, voting=voting).fit(X, y)
    for member in model.estimators_[::2]:
        unsplit(member)
    assert operators_used(model, spoiled(X)) == {"Loop", "TreeEnsembleRegressor"}


def test_a_vote_on_very_many_classes_keeps_its_table():
    y = np.arange(400) % 40
    X = y[:, None] + np.random.default_rng(0).normal(size=(400, 2))
    model = FoldVotingClassifier(minority_share=0.5, n_rounds=2, random_state=0).fit(X, y)
    assert operators_used(model, X) == {"Loop"}


def test_a_deep_tree_cannot_overflow_the_runtimes_stack():
    for depth, operator in (250, "TreeEnsembleRegressor"), (251, "Loop"):
        model, X = chain(depth)
        assert operators_used(unsplit(model), X) == {operator}


@pytest.mark.parametrize("n_trees", [1, 100, 5000])
@pytest.mark.parametrize("scale", [1, 1e100])
def test_digits_survive_float32(n_trees, scale):
    values = (
        scale * np.random.default_rng(0).uniform(0.5, 1, (n_trees, 50)) * np.repeat([1, -1], 25)
    )
    digits, units = _onnx_operator._to_digits(values, scale * n_trees, n_trees)
    sums = digits.astype(np.float32).sum(axis=0, dtype=float).astype(np.float32) @ units
    np.testing.assert_allclose(sums, values.sum(axis=0), rtol=2e-14)
