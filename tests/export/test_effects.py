"""The plot of each column's effect shows the SHAP values, and single-tree exports refuse a sum."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

from imbtree import C45Classifier, ImbTreeClassifier, export
from imbtree.export import plot_effects, shap_values
from tests.export.models import case


@pytest.fixture(autouse=True)
def _no_windows():
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


def dots(ax):
    return np.asarray(ax.collections[0].get_offsets())


def ticks(ax):
    return [label.get_text() for label in ax.get_xticklabels()]


@pytest.mark.parametrize("name", ["boosted gaps", "boosted classes", "learned", "learned gaps"])
def test_every_row_is_a_dot_at_its_value_and_effect(name):
    model, X = case(name)
    effects = shap_values(model, X)[0][:, :, model.classes_.tolist().index(model.pos_label_)]
    panels = {ax.get_title(): ax for ax in plot_effects(model, X).axes}
    assert list(panels) == X.columns[(-abs(effects).mean(axis=0)).argsort()].tolist()

    is_gap, (strip,) = X["a"].isna(), panels["a"].child_axes
    np.testing.assert_allclose(dots(panels["a"]), np.c_[X["a"], effects[:, 0]][~is_gap])
    np.testing.assert_allclose(dots(strip)[:, 1], effects[is_gap, 0])

    places, heights = dots(panels["b"]).T
    np.testing.assert_allclose(heights, effects[:, 1])
    levels = X["b"].where(X["b"].isin(model.schema_[1].levels), "other")
    expected = levels.mask(X["b"].isna(), "missing").tolist()
    assert np.array(ticks(panels["b"]))[places.round().astype(int)].tolist() == expected
    assert ticks(panels["b"])[-2:] == ["other", "missing"]


def test_a_class_with_no_trees_gains_what_the_other_loses():
    model, X = case("boosted stray")
    common, rare = (plot_effects(model, X, pos_label=c).axes[0] for c in ("common", "rare"))
    assert dots(rare)[:, 1].any()
    np.testing.assert_allclose(dots(common)[:, 1], -dots(rare)[:, 1])


def test_rows_columns_and_levels_are_limited():
    codes = np.arange(900) % 30
    X = pd.DataFrame({"shop": [f"s{code}" for code in codes], "x": np.arange(900.0)})
    model = ImbTreeClassifier().fit(X, (codes < 5) | (X["x"] > 870))
    (ax,) = plot_effects(model, X, max_columns=1, max_rows=200).axes
    assert (ax.get_title(), len(dots(ax)), len(ticks(ax))) == ("shop", 200, 13)


@pytest.mark.parametrize(("ordered", "expected"), [(True, "cba"), (False, "abc")])
def test_levels_keep_their_own_order_or_take_that_of_their_effects(ordered, expected):
    X = pd.DataFrame({"grade": pd.Categorical(list("abc") * 100, list("cba"), ordered)})
    y = np.arange(300) < np.tile([0, 90, 240], 100)
    (ax,) = plot_effects(ImbTreeClassifier().fit(X, y), X).axes
    assert "".join(ticks(ax)) == expected


def test_names_and_levels_stay_text():
    X = pd.DataFrame({"$a^$": ["$x^$", "$\\bad$"] * 20})
    model = C45Classifier().fit(X, ["$y^$", "z"] * 20)
    svg = io.StringIO()
    with pyplot.rc_context({"svg.fonttype": "none"}):
        plot_effects(model, X, pos_label="$y^$").savefig(svg, format="svg")
    for text in "$a^$", "$x^$", "$\\bad$", "$y^$":
        assert f"{text}</text>" in svg.getvalue()


def test_dates_and_durations_are_on_their_own_scales():
    days = pd.to_timedelta(np.arange(100), "D")
    for column, last in (days, 99), (pd.Timestamp("1970-01-11") + days, 109):
        X = pd.DataFrame({"when": column})
        figure = plot_effects(C45Classifier().fit(X, np.arange(100) > 80), X)
        figure.draw_without_rendering()
        assert dots(figure.axes[0])[:, 0].max() == last


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(ValueError, match="tests no column"):
        plot_effects(*case("boosted constant"))
    with pytest.raises(ValueError, match="max_rows"):
        plot_effects(*case("learned"), max_rows=0)


@pytest.mark.parametrize("name", ["boosted gaps", "boosted constant"])
def test_exports_of_one_tree_refuse_a_booster(name):
    model, X = case(name)
    writers = export.export_text, export.rules, export.export_graphviz
    for write in *writers, export.plot_tree, lambda model: export.explain(model, X):
        with pytest.raises(TypeError, match="It is a sum of many trees"):
            write(model)
