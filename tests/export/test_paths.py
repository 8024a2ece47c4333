"""Rules select the rows that the tree sends to their leaves, and explanations add up."""

import numpy as np
import pandas as pd
import pytest

from imbtree import C45Classifier
from imbtree.export import explain, rules
from tests.export.models import CASES, TREES, case


def as_query(rule):
    """A rule about levels such as v1 as a pandas query."""
    query = rule.replace(" = ", " == ").replace("{", "[").replace("}", "]")
    return pd.Series([query]).str.replace(r"\b(v\d+)", r"'\1'", regex=True)[0]


@pytest.mark.parametrize("make", TREES)
def test_each_rule_selects_the_rows_of_its_leaf_and_scores_them(make):
    rng, n = np.random.default_rng(0), 400
    X = pd.DataFrame({"a": rng.normal(size=n), "b": rng.choice([f"v{i}" for i in range(7)], n)})
    rare = rng.random(n) < np.where((X["a"].abs() < 1) & (X["b"] < "v3"), 0.7, 0.04)
    model = make().fit(X, np.where(rare, "yes", "no"))
    table, leaves = rules(model), model.apply(X)
    assert len(table) == model.get_n_leaves() > 2
    for rule in table.itertuples():
        selected = X.eval(as_query(rule.rule), engine="python").to_numpy()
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


@pytest.mark.parametrize("name", CASES)
def test_explanations_add_up_and_name_what_splits_a_row(name):
    model, X = case(name)
    X = X.iloc[::-7]
    table = explain(model, X)
    parts = table[[f"p_{label}" for label in model.classes_]].mul(table["share"], axis=0)
    np.testing.assert_allclose(parts.groupby(table["row"]).sum(), model.predict_proba(X))
    assert table["prediction"].tolist() == model.predict(X)[table["row"]].tolist()
    assert table["rule"].tolist() == rules(model).set_index("leaf")["rule"][table["leaf"]].tolist()
    if name != "stroke, unsplit":
        assert (table["missing"] != "").tolist() == (table["share"] < 1).tolist()


def test_an_explanation():
    X = pd.DataFrame({"day": pd.to_datetime(["2020-01-01"] * 5 + ["2020-03-01"] * 5)})
    X["state"] = list("aaabbaaabb")
    model = C45Classifier().fit(X, list("nnnnnyyynn"))
    table = explain(model, X[5:6].assign(state="unseen"))
    assert table[["prediction", "share", "rule", "facts", "missing"]].to_numpy().tolist() == [
        ["y", 0.6, "day > 2020-01-01 and state = a", "day = 2020-03-01", "state"],
        ["y", 0.4, "day > 2020-01-01 and state = b", "day = 2020-03-01", "state"],
    ]
