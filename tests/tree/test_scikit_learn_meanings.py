"""With C4.5's own rules switched off, the parameters grow scikit-learn's tree."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from imbtree import C45Classifier
from tests.paths import assert_same_tree

X, y = make_classification(2000, 8, n_informative=6, n_classes=3, flip_y=0.3, random_state=0)
X = X.astype(np.float32)
# Uneven weights leave no two cuts with the same gain, which scikit-learn would settle at random.
WEIGHTS = np.random.default_rng(0).uniform(1, 1.01, len(y))
# The tiny decrease keeps scikit-learn from splitting a pure node on rounding error.
LARGE_LEAVES = {"min_weight_fraction_leaf": 0.015, "min_impurity_decrease": 1e-12}


def plain_tree(**parameters):
    parameters = {"min_samples_leaf": 1} | parameters
    return C45Classifier(pruning=None, collapse=False, snap_thresholds=False, **parameters)


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize(
    "parameters",
    [
        LARGE_LEAVES,
        {"max_depth": 3},
        {"max_leaf_nodes": 12},
        {"min_impurity_decrease": 0.005},
        {"ccp_alpha": 0.005},
        {"class_weight": {0: 3, 2: 0.5}, **LARGE_LEAVES},
    ],
)
def test_the_same_tree_as_scikit_learn(criterion, parameters):
    theirs = DecisionTreeClassifier(criterion=criterion, random_state=0, **parameters).fit(
        X, y, WEIGHTS
    )
    ours = plain_tree(criterion=criterion, **parameters).fit(X, y, WEIGHTS)
    assert (ours.get_n_leaves(), ours.get_depth()) == (theirs.get_n_leaves(), theirs.get_depth())
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)
    for name in "threshold", "impurity":
        np.testing.assert_allclose(
            np.sort(getattr(ours.tree_, name)), np.sort(getattr(theirs.tree_, name)), atol=1e-6
        )
    np.testing.assert_array_equal(ours.decision_path(X).sum(1), theirs.decision_path(X).sum(1))


@pytest.mark.parametrize(
    "parameters",
    [
        {"min_samples_leaf": 60},
        {"min_samples_leaf": 0.0333},
        {"min_samples_split": 300},
        {"min_samples_split": 0.2},
    ],
)
def test_row_minimums_match_scikit_learn(parameters):
    theirs = DecisionTreeClassifier(criterion="entropy", random_state=0, **parameters).fit(X, y)
    ours = plain_tree(criterion="entropy", **parameters).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X))


def test_the_pruning_path_matches_scikit_learn():
    peer = DecisionTreeClassifier(random_state=0, **LARGE_LEAVES)
    theirs = peer.cost_complexity_pruning_path(X, y, WEIGHTS)
    ours = plain_tree(criterion="gini", **LARGE_LEAVES).cost_complexity_pruning_path(X, y, WEIGHTS)
    np.testing.assert_allclose(ours.ccp_alphas, theirs.ccp_alphas, atol=1e-12)
    np.testing.assert_allclose(ours.impurities, theirs.impurities)
    last = plain_tree(criterion="gini", ccp_alpha=ours.ccp_alphas[-1], **LARGE_LEAVES)
    assert last.fit(X, y, WEIGHTS).get_n_leaves() == 1


def test_a_plain_criterion_splits_without_gain():
    corners = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert plain_tree(criterion="gini").fit(corners, [0, 1, 1, 0]).get_n_leaves() == 4


@pytest.mark.parametrize(
    "parameters", [{"max_features": "sqrt"}, {"max_features": 0.3}, {"splitter": "random"}]
)
def test_randomised_trees_follow_their_seed(tree_class, parameters):
    first, again, other = (tree_class(random_state=s, **parameters).fit(X, y) for s in (0, 0, 1))
    assert first.max_features_ == DecisionTreeClassifier(**parameters).fit(X, y).max_features_
    assert_same_tree(first.tree_, again.tree_)
    assert (first.predict(X) != other.predict(X)).any()


def test_max_features_draws_evenly_and_passes_over_constant_columns():
    table = np.column_stack([np.zeros((len(y), 20)), X[:, :4]])
    stumps = [
        plain_tree(criterion="gini", max_depth=1, max_features=1, random_state=seed)
        for seed in range(200)
    ]
    columns, counts = np.unique(
        [m.fit(table, y).tree_.feature[0] for m in stumps], return_counts=True
    )
    assert columns.tolist() == [20, 21, 22, 23]
    assert counts.min() > 30


def test_random_cuts_are_uniform_between_the_extremes():
    x = np.linspace(0, 1, 100)[:, None] ** 3
    stumps = [
        plain_tree(criterion="gini", splitter="random", max_depth=1, random_state=s)
        for s in range(300)
    ]
    cuts = [stump.fit(x, x[:, 0] > 0.5).tree_.threshold[0] for stump in stumps]
    np.testing.assert_allclose(np.quantile(cuts, [0.2, 0.5, 0.8]), [0.2, 0.5, 0.8], atol=0.07)


def test_limits_hold_under_c45_rules_too(tree_class):
    assert tree_class(max_depth=3).fit(X, y).get_depth() == 3
    assert tree_class(max_leaf_nodes=7, pruning=None).fit(X, y).get_n_leaves() <= 7
    assert tree_class(min_samples_leaf=40).fit(X, y).tree_.n_node_samples.min() >= 40
    tree = tree_class(min_weight_fraction_leaf=0.1).fit(X, y == 0).tree_
    assert tree.n_node_samples.min() >= 0.1 * len(y)
    tree = tree_class(min_impurity_decrease=0.005, pruning=None).fit(X, y).tree_
    risks = tree.impurity * tree.weighted_n_node_samples / len(y)
    tests = np.flatnonzero(tree.n_children)
    assert min(risks[node] - risks[tree.children(node)].sum() for node in tests) >= 0.005


def test_apply_and_decision_path_follow_the_arrays(tree_class):
    model = tree_class(max_depth=5).fit(X, y)
    tree, paths = model.tree_, model.decision_path(X[:50]).toarray()
    for row, leaf, path in zip(X[:50], model.apply(X[:50]), paths, strict=True):
        nodes = [0]
        while tree.children_left[node := nodes[-1]] != -1:
            goes_left = row[tree.feature[node]] <= tree.threshold[node]
            nodes.append((tree.children_left if goes_left else tree.children_right)[node])
        assert (nodes[-1], nodes) == (leaf, np.flatnonzero(path).tolist())


def test_a_blank_row_passes_every_node_and_is_applied_to_the_largest_leaf(tree_class):
    model = tree_class(max_depth=4).fit(X, y)
    blank, tree = np.full((1, X.shape[1]), np.nan), model.tree_
    assert model.decision_path(blank).sum() == tree.node_count
    assert model.apply(blank) == (tree.weighted_n_node_samples * (tree.n_children == 0)).argmax()
