"""SHAP values against their definition, and against the shap package."""

import _thread
import threading
import time
from copy import copy
from dataclasses import replace
from math import comb

import numpy as np
import pandas as pd
import pytest
import shap
from scipy import sparse
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from imbtree import C45Classifier, FoldBoostingClassifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree._tree import add_shapley_values
from imbtree.export import shap_values
from imbtree.tree._nodes import Kind
from tests.export.models import BOOSTERS, CASES, ENSEMBLES, REROUTED, TREES, case, chain, spoiled
from tests.tables import random_table

GAP = "a gap"


def brute_force(answer, X):
    """Shapley's formula, where the columns outside a coalition are blanked."""
    n_rows, n = X.shape
    coalitions = np.arange(2**n)
    present = (coalitions[:, None] >> np.arange(n) & 1).astype(bool)
    blanked = X.iloc[np.tile(np.arange(n_rows), 2**n)].where(present.repeat(n_rows, axis=0))
    worth = answer(blanked).reshape(2**n, n_rows, -1)
    values = np.zeros((n_rows, n, worth.shape[2]))
    for coalition, j in np.argwhere(~present):
        weight = 1 / (n * comb(n - 1, present[coalition].sum()))
        values[:, j] += weight * (worth[coalition | 1 << j] - worth[coalition])
    return values, worth[0, 0]


def answer_without(model, X):
    return leaves_without(model, model.tree_, X) @ model.tree_.probabilities


def leaves_without(model, tree, X):
    """Where rows end if blanked cells divide as the training rows did, and GAP is missing."""
    answers = []
    for row in X.to_numpy():
        reach = np.ones(tree.node_count)
        for child, node in enumerate(tree.parent[1:], start=1):
            value, kind = row[tree.feature[node]], tree.kind[node]
            branch, levels = (
                child - tree.first_child[node],
                model.schema_[tree.feature[node]].levels,
            )
            if pd.isna(value):
                part = tree.cover[child]
            elif value == GAP:
                part = tree.share[child]
            elif kind in (Kind.THRESHOLD, Kind.MISSING):
                part = branch == (kind == Kind.THRESHOLD and value > tree.cutoff[node])
            else:
                takes = [value in [levels[c] for c in codes] for codes in tree.branch_levels(node)]
                part = takes[branch] if any(takes) else tree.unlisted_share[child]
            reach[child] = reach[node] * part
        answers.append(reach * (tree.kind == Kind.LEAF))
    return np.array(answers)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-11)


def dividing_gaps(seed):
    """A tree for which a gap is the same as an absent column."""
    X, y, _ = random_table(seed)
    model = TREES[seed % len(TREES)]()
    if isinstance(model, ImbTreeClassifier):
        model.set_params(missing="fractional")
    return model.fit(X, y), spoiled(X, seed)


@pytest.mark.parametrize(
    "name", [*range(16), "typed multiway", "typed subsets", "deep", "leaf", "smoothed members"]
)
def test_values_are_shapleys(name):
    model, X = case(name) if isinstance(name, str) else dividing_gaps(name)
    X = X.iloc[np.linspace(0, len(X) - 1, 37).astype(int)]
    expected = brute_force(getattr(model, "vote", model.predict_proba), X)
    for actual, wanted in zip(shap_values(model, X), expected, strict=True):
        assert_close(actual, wanted)


@pytest.mark.parametrize("name", CASES)
def test_values_add_up_and_a_gap_that_is_divided_gets_nothing(name):
    model, X = case(name)
    values, base = shap_values(model, X)
    assert_close(base + values.sum(axis=1), model.predict_proba(X))
    if np.allclose(model.tree_.share, model.tree_.cover):
        assert_close(values[X.isna().to_numpy()], 0)


@pytest.mark.parametrize("name", REROUTED)
def test_values_are_shapleys_where_a_gap_is_a_value(name):
    model, X = case(name)
    X = X.iloc[::20]
    expected = brute_force(lambda rows: answer_without(model, rows), X.astype(object).fillna(GAP))
    for actual, wanted in zip(shap_values(model, X), expected, strict=True):
        assert_close(actual, wanted)


@pytest.mark.parametrize("kind", [float, str])
@pytest.mark.parametrize("model", [ImbTreeClassifier(), FoldVotingClassifier(random_state=0)])
def test_a_gap_that_decides_gets_the_credit(model, kind):
    X = pd.DataFrame(np.random.default_rng(0).integers(5, size=(600, 2)), columns=["a", "b"])
    y = np.arange(600) % 10 == 0
    X["a"] = X["a"].astype(kind).mask(y)
    values, base = shap_values(model.fit(X, y), X)
    assert_close(base + values.sum(axis=1), getattr(model, "vote", model.predict_proba)(X))
    assert values[y, 0, 1].min() > max(0.1, np.abs(values[y, 1, 1]).max())


def test_default_members_divide_an_absent_column_as_their_rows_did():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(200, 4)))
    model = FoldVotingClassifier(n_rounds=2, random_state=0).fit(X, X[0] + X[1] > 1.5)
    actual = shap_values(model, X[:20])
    model.estimators_ = [copy(member) for member in model.estimators_]
    for member in model.estimators_:
        member.tree_ = replace(member.tree_, share=member.tree_.cover)
    for values, expected in zip(actual, brute_force(model.vote, X[:20]), strict=True):
        assert_close(values, expected)


@pytest.mark.parametrize("name", [name for name in ENSEMBLES if "hard" in name])
def test_hard_votes_add_up_where_no_member_splits_the_row(name):
    model, X = case(name)
    whole = np.all([m.leaf_shares(X).max(axis=1).toarray() == 1 for m in model.estimators_], axis=0)
    values, base = shap_values(model, X[whole])
    assert_close(base + values.sum(axis=1), model.vote(X[whole]))


def test_values_equal_the_shap_packages_on_complete_rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 20))
    model = TREES[2]().fit(X, rng.integers(3, size=1000))
    tree = model.tree_
    arrays = {
        "children_left": tree.children_left,
        "children_right": tree.children_right,
        "children_default": tree.children_left,
        "features": tree.feature,
        "thresholds": tree.threshold,
        "values": tree.probabilities.copy(),
        "node_sample_weight": tree.n_node_samples,
    }
    explainer = shap.TreeExplainer({"trees": [arrays], "input_dtype": np.float64})
    values, base = shap_values(model, X[:50])
    np.testing.assert_allclose(values, explainer.shap_values(X[:50]), atol=1e-7)
    assert_close(base, explainer.expected_value)


@pytest.mark.parametrize(("depth", "n_features"), [(5000, 3), (600, 600)])
def test_deep_trees_lose_no_accuracy(depth, n_features):
    model, X = chain(depth, n_features)
    X = X[:: depth // 10]
    values, base = shap_values(model, X)
    assert_close(base + values.sum(axis=1), model.predict_proba(X))
    assert np.abs(values).max() <= 1


def test_threads_containers_and_pipelines_change_nothing():
    rng = np.random.default_rng(0)
    X = rng.poisson(0.7, (300, 5)).astype(np.float32)
    pipeline = make_pipeline(StandardScaler(with_mean=False), TREES[0]())
    model = pipeline.fit(X, rng.integers(2, size=300))[-1]
    scaled = pipeline[0].transform(X)
    expected, _ = shap_values(model, scaled)
    np.testing.assert_array_equal(shap_values(pipeline, X)[0], expected)
    model.set_params(n_jobs=3)
    np.testing.assert_array_equal(shap_values(model, sparse.csr_array(scaled))[0], expected)


def test_one_class():
    values, base = shap_values(C45Classifier().fit([[0], [1]], ["a", "a"]), [[0]])
    assert (values.tolist(), base.tolist()) == ([[[0]]], [1])


def test_ctrl_c_stops_the_work():
    model, X = chain(2000, 400)
    columns, out = X.T.copy(), np.zeros((400, 2, len(X)))

    def interrupt_once_begun():
        while not out[0, 0, 0]:
            time.sleep(0.005)
        _thread.interrupt_main()

    threading.Thread(target=interrupt_once_begun, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        add_shapley_values(model.tree_, model.tree_.scores, np.arange(400), columns, out, 1)
    assert not out[:, :, -1].any()


def test_bad_input_is_refused():
    model, X = chain(3)
    with pytest.raises(ValueError, match="infinity"):
        shap_values(model, X + np.inf)
    with pytest.raises(TypeError, match="got LogisticRegression"):
        shap_values(FoldVotingClassifier(LogisticRegression()).fit(X, [0, 0, 1, 1]), X)
    corrupt = copy(model)
    corrupt.tree_ = replace(model.tree_, first_child=model.tree_.first_child + 100)
    with pytest.raises(ValueError, match="corrupt"):
        shap_values(corrupt, X)


@pytest.mark.parametrize("name", BOOSTERS)
def test_a_boosters_values_add_up_to_its_log_odds(name):
    model, X = case(name)
    (values, base), p = shap_values(model, X), model.predict_proba(X)
    if len(base) == 2:
        assert_close(base + values.sum(axis=1), np.log(p / p[:, ::-1]))
    else:
        assert_close(softmax(base + values.sum(axis=1), axis=1), p)


@pytest.mark.parametrize("name", ["boosted gaps", "boosted classes"])
def test_a_boosters_values_are_shapleys(name):
    model, X = case(name)
    total, X = model.get_sum(), X.iloc[np.linspace(0, len(X) - 1, 6).astype(int)]

    def scores_without(rows):
        scores = np.tile(total.intercepts, (len(rows), 1))
        for tree, label, values in zip(model.get_trees(), total.labels, total.values, strict=True):
            scores[:, label] += leaves_without(model, tree, rows) @ values
        return scores - scores[:, ::-1] if model.n_classes_ == 2 else scores

    expected = brute_force(scores_without, X.astype(object).fillna(GAP))
    for actual, wanted in zip(shap_values(model, X), expected, strict=True):
        assert_close(actual, wanted)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_boosters_base_is_near_its_mean_log_odds(form):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 3)).clip(0)
    y = X[:, 0] + rng.normal(size=4000) > 3
    model = FoldBoostingClassifier(n_estimators=12, random_state=0).fit(form(X), y)
    (values, base), p = shap_values(model, form(X)), model.predict_proba(X)
    assert_close(base + values.sum(axis=1), np.log(p / p[:, ::-1]))
    assert abs(values[:, 0, 1].mean()) < 0.15 * values[:, 0, 1].std()
