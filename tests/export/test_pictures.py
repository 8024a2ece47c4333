"""Pictures, checked as matplotlib and Graphviz lay them out."""

import io
import shutil
import subprocess
import sys
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.patches import FancyBboxPatch
from sklearn import config_context
from sklearn.pipeline import make_pipeline

from imbtree import C45Classifier, FoldVotingClassifier, ImbTreeClassifier
from imbtree.export import export_graphviz, plot_search, plot_tree
from imbtree.export._words import name_text
from tests.export.models import AWKWARD, TREES, case, chain


@pytest.fixture(autouse=True)
def _no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def boxes(ax):
    return [patch for patch in ax.patches if isinstance(patch, FancyBboxPatch)]


def texts(ax):
    return [text.get_text() for text in ax.texts]


def svg_texts(svg):
    elements = ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")
    return " ".join(element.text for element in elements)


def drawn_by_matplotlib(model):
    file = io.BytesIO()
    with pyplot.rc_context({"svg.fonttype": "none"}):
        plot_tree(model).figure.savefig(file, format="svg")
    return file.getvalue()


def drawn_by_graphviz(model):
    if not shutil.which("dot"):
        pytest.skip("Graphviz is not installed")
    source = export_graphviz(model).encode()
    return subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, check=True).stdout


@pytest.mark.parametrize("draw", [drawn_by_matplotlib, drawn_by_graphviz])
def test_names_levels_and_classes_stay_text(draw):
    X = pd.DataFrame({"<i>$a$": AWKWARD * 2})
    shown = svg_texts(draw(C45Classifier().fit(X, AWKWARD * 2)))
    for level in map(name_text, AWKWARD):
        assert f"<i>$a$ = {level}" in shown
        assert shown.count(level) >= 2


@pytest.mark.parametrize("size", [None, (9, 7)])
def test_nothing_overlaps_in_a_tree_of_30_leaves(size):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"a_long_column_name": rng.normal(size=500)})
    X["town"] = rng.choice([f"town number {i}" for i in range(20)], 500)
    model = TREES[2]().set_params(max_leaf_nodes=30).fit(X, rng.random(500) < 0.3)
    ax = plot_tree(model, ax=size and pyplot.subplots(figsize=size)[1])
    assert len(boxes(ax)) == 59
    assert_nothing_overlaps(ax)


def assert_nothing_overlaps(ax):
    ax.figure.canvas.draw()
    for first, second in combinations([box.get_window_extent() for box in boxes(ax)], 2):
        assert not first.overlaps(second)
    extents = [text.get_window_extent().shrunk(1, 0.8) for text in ax.texts if text.get_text()]
    assert not any(first.overlaps(second) for first, second in combinations(extents, 2))
    assert all(ax.bbox.contains(*extent.p0) and ax.bbox.contains(*extent.p1) for extent in extents)


@pytest.mark.parametrize("orientation", ["sideways", "top-down"])
@pytest.mark.parametrize(("width", "n_leaves"), [(3.4, 4), (3.4, 16), (7, 16)])
def test_a_tree_is_legible_in_a_column(width, n_leaves, orientation):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"months_since_the_last_delinquency_on_any_account": rng.normal(size=500)})
    X["town of residence"] = rng.choice([f"town number {i}" for i in range(20)], 500)
    model = TREES[2]().set_params(max_leaf_nodes=n_leaves).fit(X, rng.random(500) < 0.3)
    ax = plot_tree(model, width=width, orientation=orientation)
    ax.figure.set_dpi(300)
    assert ax.figure.get_figwidth() == width
    assert ax.figure.get_figheight() < 9.5
    assert min(text.get_size() for text in ax.texts) > 6.49
    assert len(boxes(ax)) == 2 * n_leaves - 1
    assert_nothing_overlaps(ax)


@pytest.mark.parametrize("options", [{"width": 0}, {"width": "3"}, {"orientation": "up"}])
def test_a_bad_shape_is_refused(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        plot_tree(case("leaf")[0], **options)


def test_graphviz_draws_top_down():
    assert "rankdir=TB" in export_graphviz(case("leaf")[0], orientation="top-down")


def test_a_fitted_tree_shows_itself_as_text_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    model = C45Classifier().fit(pd.DataFrame({"<i>$a$": AWKWARD * 2}), AWKWARD * 2)
    html = model._repr_mimebundle_()["text/html"]
    table = ElementTree.fromstring(html[: html.index("</div>") + 6])
    cells = {cell.text for cell in table.iter("td")}
    for level in map(name_text, AWKWARD):
        assert {f"<i>$a$ = {level}", level} <= cells
    assert "sk-container" in html


def test_other_models_keep_the_diagram_of_scikit_learn():
    fitted = case("leaf")[0]
    for model in C45Classifier(), make_pipeline(fitted), case("default members")[0]:
        html = model._repr_mimebundle_()["text/html"]
        assert "sk-container" in html
        assert "all rows" not in html
    with config_context(display="text"):
        assert fitted._repr_mimebundle_() == {"text/plain": repr(fitted)}


def test_the_rare_class_stands_out_at_a_ratio_of_100():
    X = np.arange(5050.0)[:, None] // 500
    y = np.isin(np.arange(5050), np.arange(0, 500, 10))
    ax = plot_tree(ImbTreeClassifier().fit(X, y))
    redness = [box.get_facecolor()[0] - box.get_facecolor()[2] for box in boxes(ax)]
    assert max(redness) > 0.25 > 0 > min(redness)
    assert {"50 of 500", "50 of 5,050", "100%"} <= set(texts(ax))


def test_a_large_tree_is_folded():
    model, _ = chain(3000)
    assert len(boxes(plot_tree(model))) == 79
    assert "2,999 leaves" in texts(plot_tree(model, max_depth=2))
    assert export_graphviz(model, max_depth=2).count(" -> ") == 4
    with pytest.raises(ValueError, match="Lower max_leaves"):
        plot_tree(model, max_leaves=None)


def test_a_wide_test_keeps_the_levels_with_most_rare_rows():
    levels = np.repeat([f"v{i:03}" for i in range(300)], 4)
    model = TREES[0]().fit(levels[:, None], np.isin(levels, ["v100", "v200"]))
    shown = texts(plot_tree(model, max_leaves=3))
    assert {"x0 = v100", "x0 = v200", "False (298 leaves)", "0 of 1,192"} <= set(shown)


def test_close_thresholds_stay_apart():
    X = np.repeat([1.00001, 1.00002, 1.00003], 3)[:, None]
    shown = texts(plot_tree(C45Classifier().fit(X, np.repeat([0, 1, 2], 3))))
    assert {"x0 <= 1.00001", "x0 <= 1.00002"} <= set(shown)


def test_the_branch_that_takes_all_missing_values_is_marked():
    X = np.repeat([0, 1], [20, 80])[:, None]
    shown = texts(plot_tree(ImbTreeClassifier(missing="majority").fit(X, X[:, 0])))
    assert {"x0 <= 0", "x0 > 0 or missing"} <= set(shown)
    assert "every branch" not in " ".join(shown)


def test_a_lone_leaf():
    assert {"all rows", "1 of 3", "q"} <= set(texts(plot_tree(case("leaf")[0])))


def test_search(loans):
    model = FoldVotingClassifier(n_rounds=1, random_state=0).fit(*loans)
    scores, *_, chosen = plot_search(model).lines
    np.testing.assert_array_equal(scores.get_xdata(), model.search_results_["minority_share"])
    np.testing.assert_array_equal(scores.get_ydata(), model.search_results_["average_precision"])
    assert chosen.get_xdata()[0] == model.minority_share_
    with pytest.raises(ValueError, match="made no search"):
        plot_search(case("default members")[0])
    with pytest.raises(TypeError, match="got C45Classifier"):
        plot_search(case("leaf")[0])
