"""Merged rules decide as the tree does, and rules are scored on the rows that meet them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from imbtree import C45Classifier, ImbTreeClassifier
from imbtree.export import _merging, rules
from tests.export.models import CASES, REROUTED, TREES, case, chain, routed_table, spoiled
from tests.export.test_paths import select


@pytest.mark.parametrize("exact_leaves", [0, 64])
@pytest.mark.parametrize("name", REROUTED)
def test_merged_rules_as_printed_decide_as_predict_does(name, exact_leaves, monkeypatch):
    monkeypatch.setattr(_merging, "_MAX_EXACT_LEAVES", exact_leaves)
    model, X = case(name)
    predicted, y = model.predict(X), np.arange(len(X)) % 3 == 0
    table, is_met = rules(model, X, y, pos_label=True, merge=True), np.zeros(len(X), bool)
    for rule in table.itertuples():
        rows = np.ones(len(X), bool) if rule.rule == "all rows" else select(X, rule.rule)
        assert (predicted[rows] == rule.prediction).all()
        assert (rule.coverage, rule.positives) == (rows.sum(), y[rows].sum())
        is_met |= rows
    assert is_met[model.leaf_shares(X).toarray().max(axis=1) == 1].all()
    assert len(table) <= model.get_n_leaves()


@pytest.mark.parametrize("name", [name for name in CASES if name not in REROUTED])
def test_merged_rules_hold_only_rows_of_their_prediction(name):
    model, X = case(name)
    table = rules(model, X, model.predict(X), merge=True)
    expected = table["coverage"].where(table["prediction"] == model.pos_label_, 0)
    assert table["positives"].tolist() == expected.tolist()
    assert table["coverage"].sum() >= (model.leaf_shares(X).toarray().max(axis=1) == 1).sum()


def test_a_repeated_subtree_becomes_one_rule():
    X = pd.DataFrame(np.tile(np.indices([2] * 4).reshape(4, -1).T, (5, 1)), columns=list("abcd"))
    model = TREES[0]().fit(X, (X.a & X.b) | (X.c & X.d))
    table = rules(model, merge=True)
    found = {frozenset(rule.split(" and ")) for rule in table["rule"][table["prediction"] == 1]}
    assert found == {frozenset(["a > 0", "b > 0"]), frozenset(["c > 0", "d > 0"])}
    assert list(table) == ["leaves", "rule", "prediction"]


def test_a_leaf_that_two_rules_share_needs_a_rule_only_for_gaps():
    rows = np.indices([2] * 3).reshape(3, -1).T
    X = pd.DataFrame(np.tile(rows, (5, 1)), columns=list("abc"))
    weights = np.where(X.b == X.c, 9, 1)  # so that the tree does not start with a
    model = TREES[0]().fit(X, np.where(X.a, X.b, X.c), weights)
    assert (model.get_n_leaves(), len(rules(model, merge=True))) == (6, 6)
    tree = model.tree_
    is_first = np.isin(np.arange(tree.node_count), [0, *tree.first_child]).astype(float)
    model.tree_ = replace(tree, share=is_first, unlisted_share=is_first)
    assert len(rules(model, merge=True)) == 4


def test_too_many_leaves_to_merge():
    with pytest.raises(ValueError, match="at most 5,000"):
        rules(chain(5000)[0], merge=True)


def test_the_training_rows_score_as_in_training():
    X, y = routed_table(0)
    weights = np.arange(len(y)) % 3
    model = C45Classifier(pruning=None).fit(X, y, weights)
    pd.testing.assert_frame_equal(rules(model, X, y, sample_weight=weights), rules(model))


def test_new_rows_are_scored_through_a_pipeline():
    (X, y), (new, truth) = routed_table(0), routed_table(1)
    model = make_pipeline(StandardScaler(), TREES[2]().set_params(max_depth=3))
    model.fit(X[["a"]].fillna(0), y)
    new = new[["a"]].fillna(0)
    leaves = model[-1].apply(model[0].transform(new))
    for rule in rules(model, new, truth).itertuples():
        found = truth[leaves == rule.leaf]
        assert (rule.coverage, rule.recall) == (len(found), found.sum() / truth.sum())


def test_rows_that_cannot_be_scored():
    X, y = routed_table(0)
    model = ImbTreeClassifier().fit(X, y)
    assert rules(model, X, np.zeros(len(X), bool))["recall"].isna().all()
    with pytest.raises(ValueError, match="both X and y"):
        rules(model, X)
    with pytest.raises(ValueError, match="801 rows, but y has 400"):
        rules(model, spoiled(X), y)
    with pytest.raises(ValueError, match="y has 'no'"):
        rules(model, X, np.where(y, "yes", "no"))
