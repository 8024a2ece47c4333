"""Each column's SHAP values against its own values, as a plot."""

import math
from collections.abc import Hashable
from typing import TYPE_CHECKING

import numpy as np
from sklearn.base import BaseEstimator

from imbtree._data import Column, TableLike
from imbtree._utils.extras import import_extra
from imbtree.export._attribution import attribute
from imbtree.export._diagram import COMMON, GREY, INK, RARE
from imbtree.export._plot import PLAIN_TEXT
from imbtree.export._view import ClassNames, FeatureNames, ForestView, check_limit
from imbtree.export._words import name_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS, MAX_LEVELS = 100, 12
_LONGEST_NAME, _LONGEST_LEVEL, _LINE = 32, 14, 34  # characters
_JITTER = 0.25  # of the distance between places


def plot_effects(
    model: BaseEstimator,
    X: TableLike,
    *,
    max_columns: int | None = 9,
    max_rows: int | None = 2000,
    pos_label: Hashable = None,
    feature_names: FeatureNames = None,
    class_names: ClassNames = None,
) -> "Figure":
    """Draw each column's SHAP values for the positive class against the column's values.

    Parameters
    ----------
    model : estimator
        Any model that `shap_values` takes.
    X : array, sparse matrix or frame of shape (n_samples, n_features)
        The rows, as `predict` takes them. Each is a dot in every panel.
    max_columns : int or None, default=9
        How many of the tested columns to draw, by the mean size of their values. At most 100 fit.
    max_rows : int or None, default=2000
        A longer `X` is sampled, the same way each time.
    pos_label : label, optional
        The class to explain. By default it is the model's `pos_label_`.
    feature_names : sequence of str, optional
        Names to show in place of the training table's.
    class_names : sequence of str or mapping, optional
        Names to show for the classes, in the order of `classes_` or by class.

    Returns
    -------
    matplotlib.figure.Figure
        A panel for each column, the most important first.

    See Also
    --------
    shap_values : The numbers that are drawn.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from imbtree import ImbTreeClassifier, export
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = ImbTreeClassifier().fit(X, y)
    >>> export.plot_effects(model, X, max_columns=3).savefig("effects.png")
    """
    check_limit("max_columns", max_columns, 1)
    check_limit("max_rows", max_rows, 1)
    pyplot = import_extra("matplotlib.pyplot", "plot")
    view = ForestView(model, feature_names, class_names)
    positive, features = view.position(pos_label), view.features
    n_panels = len(features[:max_columns])
    if not n_panels:
        raise ValueError("This model tests no column, so it has no effects to draw.")
    if n_panels > MAX_PANELS:
        raise ValueError(f"{n_panels:,} panels are too many. Pass max_columns <= {MAX_PANELS}.")
    columns, rng = view.encode(view.transform(X), features), np.random.default_rng(0)
    if max_rows is not None and columns.shape[1] > max_rows:
        columns = columns.take(rng.choice(columns.shape[1], max_rows, replace=False), axis=1)
    effects = _effects(view, features, columns, positive)

    width = min(n_panels, max(3, math.isqrt(n_panels))) if n_panels != 4 else 2
    height = math.ceil(n_panels / width)
    figure = pyplot.figure(figsize=(0.6 + 3.2 * width, 0.4 + 2.6 * height), layout="constrained")
    order = (-abs(effects).mean(axis=1)).argsort(kind="stable")[:n_panels]
    for place, i in enumerate(order):
        ax = figure.add_subplot(height, width, place + 1, sharey=figure.axes[0] if place else None)
        column = view.column(features[i])
        draw = _draw_levels if column.kind == "nominal" else _draw_numbers
        draw(ax, column, columns[i], effects[i], rng.uniform(-_JITTER, _JITTER, len(effects[i])))
        ax.set_title(_short(column.name, _LONGEST_NAME), fontsize=10, **PLAIN_TEXT)
        ax.tick_params(labelsize=8, labelleft=place % width == 0)
        ax.spines[["top", "right"]].set_visible(False)
    name = _short(view.class_names[positive], _LONGEST_LEVEL)
    figure.supylabel(f"effect on the {_unit(view)} {name}", fontsize=10, **PLAIN_TEXT)
    return figure


def _effects(
    view: ForestView, features: np.ndarray, columns: np.ndarray, positive: int
) -> np.ndarray:
    parts, _ = attribute(view, features, columns)
    if view.sum and len(parts) > 2 and positive not in view.sum.labels:
        return -parts.sum(axis=0)  # a class with no trees gains what the others lose
    return parts[positive]


def _unit(view: ForestView) -> str:
    if view.sum:
        return "log-odds of" if len(view.classes) == 2 else "score of"
    return "vote for" if view.vote else "probability of"


def _draw_numbers(
    ax: "Axes", column: Column, values: np.ndarray, effects: np.ndarray, jitter: np.ndarray
) -> None:
    is_gap = np.isnan(values)
    known = values[~is_gap]
    if column.kind == "datetime":
        dates = import_extra("matplotlib.dates", "plot")
        known = dates.date2num((known * 1e6).astype("datetime64[us]"))
        ax.xaxis.set_major_locator(locator := dates.AutoDateLocator(minticks=2, maxticks=5))
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    else:
        ax.locator_params(axis="x", nbins=4, integer=not (known % 1).any())
    if column.kind == "duration":
        is_long = abs(known).max(initial=0) >= 2 * 86_400
        known = known / 86_400 if is_long else known
        ax.set_xlabel("days" if is_long else "seconds", fontsize=8)
    _draw_dots(ax, known, effects[~is_gap])
    if not len(known):
        ax.xaxis.set_visible(False)
    if is_gap.any():
        # Gaps have no place on the scale, so they get a strip of their own.
        strip = ax.inset_axes((1.04, 0, 0.12, 1), sharey=ax, xlim=(-0.5, 0.5))
        _draw_dots(strip, jitter[is_gap], effects[is_gap])
        strip.set_xticks([0], ["missing"], fontsize=8, fontstyle="italic")
        strip.tick_params(left=False, labelleft=False)
        strip.spines[["top", "right", "left"]].set_visible(False)


def _draw_levels(
    ax: "Axes", column: Column, values: np.ndarray, effects: np.ndarray, jitter: np.ndarray
) -> None:
    other, gap = len(column.levels), len(column.levels) + 1
    codes = np.nan_to_num(values, nan=gap).astype(np.intp)
    frequent = (-np.bincount(codes, minlength=gap)[:other]).argsort(kind="stable")[:MAX_LEVELS]
    codes[~np.isin(codes, [*frequent, gap])] = other
    shown, groups = np.unique(codes, return_inverse=True)
    means = np.bincount(groups, effects) / np.bincount(groups)
    ranks = shown if column.is_ordered else means
    order = np.lexsort([ranks, np.maximum(shown, other - 1)])  # the rest and the gaps come last
    places = order.argsort()
    _draw_dots(ax, places[groups] + jitter, effects)
    ax.hlines(means, places - 1.4 * _JITTER, places + 1.4 * _JITTER, color=INK, linewidth=1.2)
    names = [
        _short(column.levels[c], _LONGEST_LEVEL) if c < other else ("other", "missing")[c - other]
        for c in shown[order]
    ]
    ax.set_xticks(range(len(names)), names, **PLAIN_TEXT)
    is_crowded = len(names) * (1 + max(map(len, names))) > _LINE
    for label, code in zip(ax.get_xticklabels(), shown[order], strict=True):
        label.set_fontstyle("normal" if code < other else "italic")
        if is_crowded:
            label.set(rotation=45, horizontalalignment="right", rotation_mode="anchor")


def _draw_dots(ax: "Axes", places: np.ndarray, effects: np.ndarray) -> None:
    ax.axhline(0, color=GREY, linewidth=0.6)
    ax.scatter(places, effects, 9, np.where(effects > 0, RARE, COMMON), alpha=0.5, linewidths=0)


def _short(value: object, limit: int) -> str:
    text = name_text(value)
    return text if len(text) <= limit else f"{text[: limit - 1]}…"
