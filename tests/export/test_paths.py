"""Rules select the rows that the tree sends to their leaves, and explanations add up."""

import re

import numpy as np
import pandas as pd
import pytest

from imbtree import C45Classifier, ImbTreeClassifier
from imbtree.export import explain, rules
from tests.export.models import CASES, REROUTED, TREES, case


def select(X, rule):
    """The rows that a printed rule about the number a and levels such as v1 selects."""
    selected = np.ones(len(X), bool)
    for part in rule.split(" and "):
        name = re.search(r"\b[ab]\b", part)[0]
        test, is_gap = part.strip("()").removesuffix(" or missing"), X[name].isna().to_numpy()
        if test.endswith("missing"):
            selected &= is_gap != test.endswith("not missing")
        elif test.endswith("another level"):
            selected[:] = False
        else:
            query = test.replace(" = ", " == ").replace("{", "[").replace("}", "]")
            passes = X.eval(re.sub(r"\b(v\d+)", r"'\1'", query), engine="python")
            selected &= np.where(is_gap, "or missing" in part, passes)
    return selected


@pytest.mark.parametrize("name", REROUTED)
def test_rules_select_the_rows_that_reach_their_leaves_whole(name):
    model, X = case(name)
    shares = model.leaf_shares(X).toarray()
    is_whole = shares.max(axis=1) == 1
    for rule in rules(model).itertuples():
        np.testing.assert_array_equal(select(X, rule.rule)[is_whole], shares[is_whole, rule.leaf])


@pytest.mark.parametrize("make", TREES)
def test_each_rule_selects_the_rows_of_its_leaf_and_scores_them(make):
    rng, n = np.random.default_rng(0), 400
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.choice([f"v{i}" for i in range(7)], n)})
    rare = rng.random(n) < np.where((X["a"].abs() < 1) & (X["b"] < "v3"), 0.7, 0.04)
    model = make().fit(X, np.where(rare, "yes", "no"))
    table, leaves = rules(model), model.apply(X)
    assert len(table) == model.get_n_leaves() > 2
    for rule in table.itertuples():
        selected = select(X, rule.rule)
        np.testing.assert_array_equal(selected, leaves == rule.leaf)
        assert rule.rule.count(" and ") <= 1
        assert set(model.predict(X[selected])) == {rule.prediction}
        precision = rare[selected].mean()
        assert (rule.coverage, rule.positives) == (selected.sum(), rare[selected].sum())
        assert (rule.precision, rule.recall, rule.lift, rule.probability) == pytest.approx(
            (
                precision,
                selected[rare].mean(),
                precision / rare.mean(),
                model.predict_proba(X[selected])[0, 1],
            )
        )
    assert table["prediction"].is_monotonic_decreasing
    assert table.query("prediction == 'yes'")["positives"].is_monotonic_decreasing


def test_the_positive_class_is_the_rarest_unless_named():
    model = C45Classifier().fit([[0], [0], [1], [1], [1]], [0, 0, 1, 1, 1])
    assert rules(model)["rule"].tolist() == ["x0 <= 0", "x0 > 0"]
    assert rules(model, pos_label=1)["rule"].tolist() == ["x0 > 0", "x0 <= 0"]
    with pytest.raises(ValueError, match="not one of the classes"):
        rules(model, pos_label=2)


def test_rules_are_about_the_models_positive_class():
    X, y = np.repeat([[0], [1]], [20, 30], axis=0), np.repeat([0, 1], [20, 30])
    assert rules(ImbTreeClassifier(pos_label=1).fit(X, y))["positives"].tolist() == [30, 0]


@pytest.mark.parametrize("name", CASES)
def test_explanations_add_up_and_name_what_splits_a_row(name):
    model, X = case(name)
    X = X.iloc[::-7]
    table = explain(model, X)
    parts = table[[f"p_{label}" for label in model.classes_]].mul(table["share"], axis=0)
    np.testing.assert_allclose(parts.groupby(table["row"]).sum(), model.predict_proba(X))
    assert table["prediction"].tolist() == model.predict(X)[table["row"]].tolist()
    assert table["rule"].tolist() == rules(model).set_index("leaf")["rule"][table["leaf"]].tolist()
    assert (table["missing"][table["share"] < 1] != "").all()
    assert (table["missing"][table["facts"].str.contains("is missing")] != "").all()


def test_an_explanation():
    X = pd.DataFrame({"day": pd.to_datetime(["2020-01-01"] * 5 + ["2020-03-01"] * 5)})
    X["state"] = list("aaabbaaabb")
    model = C45Classifier().fit(X, list("nnnnnyyynn"))
    table = explain(model, X[5:6].assign(state="unseen"))
    assert table[["prediction", "share", "rule", "facts", "missing"]].to_numpy().tolist() == [
        ["y", 0.6, "day > 2020-01-01 and state = a", "day = 2020-03-01", "state"],
        ["y", 0.4, "day > 2020-01-01 and state = b", "day = 2020-03-01", "state"],
    ]
