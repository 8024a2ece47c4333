"""The printed tree, and what all the exports accept."""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import RFE
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from imbtree import C45Classifier, ImbTreeClassifier
from imbtree.export import export_graphviz, export_text, plot_tree, rules, to_onnx, to_sql
from imbtree.export._words import percent_text, value_text
from imbtree.tree._nodes import Kind
from tests.export.models import CASES, case, chain


@pytest.fixture
def small():
    X = pd.DataFrame({"age": [20, 20, 35.5, 35.5, 60, 60, 60, 60], "state": list("ababaabb")})
    X["state"] = pd.Categorical(X["state"], ["a", "b", "c,d"])
    return C45Classifier().fit(X, ["no"] * 4 + ["yes"] * 2 + ["no"] * 2, np.full(8, 5))


def test_text(small):
    assert export_text(small).splitlines() == [
        "all rows (no: 30, yes: 10)",
        "state = a [50%]",
        "|   age <= 35.5 [50%] -> no (no: 10)",
        "|   age > 35.5 [50%] -> yes (yes: 10)",
        "state = b [50%] -> no (no: 20)",
        "state = 'c,d' [0%] -> no (no rows)",
        "",
        "A missing value or unlisted level follows every branch, in the [shares] shown.",
    ]


def test_text_says_where_gaps_and_other_levels_go():
    X = pd.DataFrame({"c": list("aabbcc") * 10})
    model = ImbTreeClassifier().fit(X, X["c"] == "a")
    tree = model.tree_

    def branches(share, unlisted, **changes):
        shares = {"share": np.array([1.0, *share]), "unlisted_share": np.array([1.0, *unlisted])}
        model.tree_ = replace(tree, **shares, **changes)
        return [line.split(" -> ")[0] for line in export_text(model).splitlines()[1:3]]

    sides = {"listed_levels": np.int32([0, 1, 2]), "listed_branches": np.int32([0, 1, 1])}
    tree = replace(tree, **sides, n_listed=np.int32([3, 0, 0]))
    assert branches([1, 0], [0, 1]) == ["c = a or missing", "c != a"]
    assert branches([0.25, 0.75], [1, 0]) == ["c not in {b, c} [25%]", "c in {b, c} [75%]"]
    assert branches([0, 1], [0.25, 0.75]) == [
        *["c = a [unlisted 25%]", "c in {b, c} or missing [unlisted 75%]"]
    ]
    nothing = dict.fromkeys(sides, np.int32([])) | {"n_listed": np.int32([0, 0, 0])}
    kind = np.int32([Kind.MISSING, 0, 0])
    assert branches([0, 1], [1, 0], kind=kind, **nothing) == ["c is not missing", "c is missing"]


def test_sql_and_onnx_hold_only_the_levels_that_a_test_needs():
    X = pd.DataFrame({"c": ["level_a", "level_b", "level_c"] * 20, "note": "level_d"})
    model = ImbTreeClassifier().fit(X, X["c"] == "level_a")
    side = model.tree_.listed_branches[model.tree_.listed_levels == 0][0]
    model.tree_ = replace(model.tree_, unlisted_share=np.array([1.0, side, 1 - side]))
    for export in to_sql(model), str(to_onnx(model)):
        assert set(re.findall(r"level_\w", export)) == {"level_a"}


def test_depth_and_names(small):
    text = export_text(small, max_depth=1, feature_names=["A", "S"], class_names={"yes": "Y"})
    assert text.splitlines()[1:3] == [
        "S = a [50%] ... (no: 10, Y: 10)",
        "S = b [50%] -> no (no: 20)",
    ]


@pytest.mark.parametrize("name", CASES)
def test_each_node_is_one_line_and_no_export_shows_an_infinity(name):
    model, _ = case(name)
    text = export_text(model)
    assert len(text.split("\n\n")[0].splitlines()) == model.tree_.node_count
    for export in text, " ".join(rules(model)["rule"]), export_graphviz(model), to_sql(model):
        assert not re.search(r"\binf(inity)?\b", export, re.IGNORECASE)


def test_awkward_levels_are_told_apart():
    text = export_text(case("awkward multiway")[0])
    for level in "'a,a'", "''", "3 speed", "it's", "é", r"'a\nb'", "' padded '", "<b>&amp;":
        assert f"'a,a' = {level} [" in text


def test_numbers_and_times_read_back_exactly():
    rng = np.random.default_rng(0)
    for number in rng.normal(size=200) * 10.0 ** rng.integers(-300, 300, 200):
        assert float(value_text(float(number), "numeric")) == number
    for ticks in (rng.integers(-(10**15), 10**15, 200) // 10 ** rng.integers(7, size=200)).tolist():
        assert pd.Timestamp(value_text(ticks / 1e6, "datetime")) == pd.Timestamp(ticks, unit="us")
        span = value_text(ticks / 1e6, "duration")
        assert pd.Timedelta(span.lstrip("-")) == pd.Timedelta(abs(ticks), "us")
        assert span.startswith("-") == (ticks < 0)
    assert value_text(86400.0 * 31, "datetime") == "1970-02-01"
    assert value_text(86400.0 * 31, "duration") == "31 days"
    assert value_text(1700000015.51, "numeric", digits=4) == "1700000015.5"


def test_a_share_is_never_rounded_to_none_or_all():
    assert list(map(percent_text, [0, 0.0004, 0.5, 0.9996, 1])) == [
        *["0%", "0.040%", "50%", "99.960%", "100%"]
    ]


def test_a_tree_thousands_of_levels_deep():
    model, _ = chain(3000)
    assert export_text(model).count("->") == 3001
    assert "2998 < x0 <= 2999" in set(rules(model)["rule"])
    assert export_graphviz(model).count(" -> ") == 6000


def test_a_pipeline_in_a_search_lends_its_column_names():
    X, y = pd.DataFrame({"age": np.arange(20.0)}), np.arange(20) // 10
    search = GridSearchCV(make_pipeline(StandardScaler(), C45Classifier()), {}, cv=2).fit(X, y)
    assert "age <= " in export_text(search)


def test_weka_style(small):
    assert export_text(small, style="weka").startswith("J48 pruned tree\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"style": "json"}, "style must be"),
        ({"style": "weka", "max_depth": 1}, "takes no max_depth"),
        ({"max_depth": -1}, "max_depth must be"),
        ({"feature_names": "ab"}, "list of 2 names"),
        ({"class_names": ["a"]}, "list of 2 names"),
        ({"class_names": {"Yes": "Y"}}, "class_names names"),
        ({"class_names": ["a", "a"]}, "duplicates"),
    ],
)
def test_bad_options(small, options, message):
    with pytest.raises(ValueError, match=message):
        export_text(small, **options)


def test_other_models_are_refused():
    with pytest.raises(NotFittedError):
        export_text(C45Classifier())
    with pytest.raises(TypeError, match="got DecisionTreeClassifier"):
        export_text(DecisionTreeClassifier().fit([[0]], [0]))
    with pytest.raises(TypeError, match="one of its estimators_"):
        export_text(case("default members")[0])
    with pytest.raises(TypeError, match="need not give the same answers"):
        to_onnx(RFE(C45Classifier()).fit([[0, 0], [1, 1]], [0, 1]))


@pytest.mark.parametrize(
    ("export", "module", "extra"), [(plot_tree, "matplotlib", "plot"), (to_onnx, "onnx", "onnx")]
)
def test_a_missing_extra_names_its_command(small, monkeypatch, export, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=re.escape(f"pip install 'imbtree[{extra}]'")):
        export(small)


def test_text_imports_no_extra():
    code = """
import sys, imbtree.export
imbtree.export.export_text(imbtree.C45Classifier().fit([[0], [1]], [0, 1]))
assert not {"matplotlib", "onnx", "skl2onnx"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
