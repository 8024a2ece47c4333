import base64
import html
import json
import re
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.stats import binomtest
from sklearn.dummy import DummyClassifier
from sklearn.svm import LinearSVC

from imbtree import C45Classifier, ImbTreeClassifier
from imbtree.export import plot_tree
from imbtree.report import make_report

pytestmark = pytest.mark.filterwarnings("ignore::imbtree.model_selection.ValidationWarning")


def quick(X, y, **options):
    return make_report(X, y, **{"models": {"tree": ImbTreeClassifier()}, "n_folds": 3} | options)


def pictures(page):
    sources = re.findall(r'src="data:image/svg\+xml;base64,([^"]*)"', page)
    return [ElementTree.fromstring(base64.b64decode(source)) for source in sources]


def words(page):
    """All that the file says, in its markup and in its pictures."""
    markup = html.unescape(re.sub(r'base64,[^"]*', "", page))
    drawn = [text for picture in pictures(page) for text in picture.itertext()]
    return " ".join(" ".join([markup, *drawn]).split())


def test_rules_are_scored_on_rows_that_the_tree_never_saw(loans):
    X, y = loans
    made = quick(X, y, n_folds=5)
    assert sorted([*made.tree_rows, *made.rule_rows]) == [*range(len(y))]
    assert made.tree.tree_.n_node_samples[0] == len(made.tree_rows) == 720
    leaves, is_bad = made.tree.apply(X.iloc[made.rule_rows]), y[made.rule_rows] == "bad"
    for rule in made.rules.itertuples():
        met = is_bad[leaves == rule.leaf]
        assert (rule.coverage, rule.positives) == (len(met), met.sum())
    first = made.rules.iloc[0]
    wilson = binomtest(int(first.positives), int(first.coverage)).proportion_ci(method="wilson")
    assert (first.low, first.high) == pytest.approx(wilson, abs=0.03)
    assert (first.prediction, first.found_again) == ("bad", 5)
    assert first.agreement > 0.9
    assert first.rule in words(made.html)
    assert "No model clearly" not in made.html


def test_rules_of_noise_fail_and_the_page_says_so():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 12)), rng.random(1500) < 0.2
    made = quick(X, y, models=ImbTreeClassifier(pruning=None))
    flagging = made.rules[made.rules["prediction"]]
    assert flagging["positives"].sum() / flagging["coverage"].sum() < 0.27
    assert flagging["found_again"].mean() < 0.5
    assert "No model clearly does better" in made.html


def test_the_tree_is_scored_on_later_rows_of_other_groups(loans):
    X, y = loans[0].assign(customer=np.arange(1200) // 2), loans[1]
    weights = np.arange(1200) % 7 / 2
    made = quick(X, y, groups="customer", times="opened", sample_weight=weights, n_folds=5)
    seen, unseen = X.iloc[made.tree_rows], X.iloc[made.rule_rows]
    assert seen["opened"].max() < unseen["opened"].min()
    assert set(seen["customer"]).isdisjoint(unseen["customer"])
    assert made.rules["coverage"].sum() == pytest.approx(weights[made.rule_rows].sum())
    total = weights[made.evaluation.held_out.rows].sum()
    assert f"Of {total:,.0f} weighted cases" in words(made.html)
    assert "periods by opened" in words(made.html)


@pytest.mark.parametrize("grouped", [False, True])
def test_the_page_names_nobody(grouped):
    rng, person = np.random.default_rng(0), np.arange(1800) // 12
    y = (rng.random(150) < 0.2)[person]
    # Each of these towns is one person's when grouped, and otherwise has three rows.
    hamlet = person if grouped else np.arange(1800) // 3
    X = pd.DataFrame(
        {
            "name": [f"Secret{k}" for k in person],
            "email": [f"secret{k}@x" for k in range(1800)],
            "town": np.where(y, [f"Secretville{k}" for k in hamlet], "Leeds"),
        }
    )
    made = quick(X, y, models=C45Classifier(), groups=person if grouped else None)
    said = words(made.html)
    assert "secret" not in said.lower()
    assert "town = (rare)" in said
    assert "may identify someone: name, email." in said


def test_no_rule_box_or_step_rests_on_few_rows(loans):
    X, y = loans
    tree = ImbTreeClassifier(pruning=None, min_samples_leaf=0.002)
    made = quick(X, y, models=tree, min_rows=25)
    sizes = made.tree.tree_.n_node_samples
    assert sizes.min() < 25 <= sizes[made.rules["leaf"]].min()
    boxes = re.findall(r"\d of ([\d,]+)", " ".join(pictures(made.html)[-1].itertext()))
    assert min(int(size.replace(",", "")) for size in boxes) >= 25
    (slider,) = json.loads(re.search(r'id="steps">(.*?)</script>', made.html)[1])
    flagged = [int(step["text"]["flagged"].replace(",", "")) for step in slider["steps"]]
    assert np.diff(flagged, prepend=0).min() >= 25
    with pytest.raises(ValueError, match="min_rows"):
        plot_tree(made.tree, min_rows=0)


def test_users_text_stays_text():
    odd = r"</script><i>$\x$&"
    y = np.where(np.arange(300) % 5, "ok", f"c{odd}")
    X = pd.DataFrame({f"n{odd}": np.where(y == "ok", "患者\x00", f"l{odd}"), "row": range(300)})
    models = {f"m{odd}": ImbTreeClassifier()}
    page = quick(X, pd.Series(y, name=f"y{odd}"), models=models, title=f"t{odd}").html
    assert page.count("</script>") == 2
    assert page.count("<i>") == page.count("</i>")
    assert all(f"{letter}{odd}" in words(page) for letter in "cnmyt")
    assert f"m{odd}" in pictures(page)[0].itertext()
    assert "alone nearly gives the label" in page
    assert "://" not in page


def test_many_classes_and_a_model_without_probabilities():
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.normal(size=(600, 3)))
    y = np.digitize(X[:, [0]].toarray().ravel(), [-1.3, 0, 1])
    made = quick(X, y, models={"svm": LinearSVC(), "tree": C45Classifier()}, pos_label=3)
    assert made.counts["svm"]["caught"].iloc[-1] == (y == 3).sum()
    assert "3 is set against all the other classes" in words(made.html)
    gains, _, calibration, _ = (set(picture.itertext()) for picture in pictures(made.html))
    assert "svm" in gains - calibration


def test_the_same_rows_give_the_same_page_from_polars(loans, tmp_path):
    X, y = loans
    steps = []
    quick(pl.from_pandas(X), y, progress=lambda fits: (steps.append(1) for _ in fits)).save(
        tmp_path / "page.html"
    )
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == quick(X, y).html
    assert len(steps) == 3 + 1


def test_light_weights_count_in_whole_cases_and_an_order_is_kept(loans):
    X, y = loans
    X["grade"] = pd.Categorical(X["grade"], [*"ABCDEF"], ordered=True)
    made = quick(X, y, sample_weight=np.full(1200, 1 / 1200))
    assert "Of 1,200 weighted cases" in words(made.html)
    assert made.rules["coverage"].tolist() == pytest.approx(made.rules["rows"].tolist())
    assert "grade >= D" in made.rules["rule"][0]


def test_a_distilled_tree_is_added_where_no_model_can_be_read(loans):
    made = quick(*loans, models={"distilled": DummyClassifier()}, n_folds=2, objective="f1")
    assert list(made.evaluation.results) == ["distilled", "distilled tree"]
    assert (made.tree.objective, made.rules["prediction"][0]) == ("f1", "bad")


def test_a_tiny_table_gives_a_page():
    made = quick(np.arange(12.0)[:, None], [1] * 3 + [0] * 9)
    assert made.counts["tree"]["flagged"].tolist() == [12]
    assert made.rules.empty


@pytest.mark.parametrize("library", ["jinja2", "matplotlib"])
def test_a_missing_library_names_the_extra_before_any_fit(monkeypatch, library):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(ModuleNotFoundError, match=r"imbtree\[report\]"):
        make_report(None, None)


def test_no_rule_or_box_rests_on_few_groups():
    rng, patient = np.random.default_rng(0), np.arange(300).repeat(12)
    X = pd.DataFrame(rng.normal(size=(300, 2))[patient], columns=["height", "weight"])
    y = (rng.random(300) < 0.15)[patient] | (X["height"] > 1)
    made = quick(X, y, groups=patient, models=ImbTreeClassifier(pruning=None))
    leaves, tree = made.tree.apply(X), made.tree.tree_
    n_fitted, n_scored = (
        pd.Series(patient[rows]).groupby(leaves[rows]).nunique()
        for rows in (made.tree_rows, made.rule_rows)
    )
    assert n_fitted.min() == 1
    assert set(made.rules["leaf"]) == set(n_fitted.index[n_fitted >= 10])
    assert made.rules["groups"].tolist() == n_scored.reindex(made.rules["leaf"]).fillna(0).tolist()
    assert made.html.count("tested on fewer than 10 groups") == (made.rules["groups"] < 10).sum()
    drawn = " ".join(pictures(made.html)[-1].itertext())
    sizes = [int(size.replace(",", "")) for size in re.findall(r"\d of ([\d,]+)", drawn)]
    assert tree.n_node_samples.min() < 120 <= min(sizes)
