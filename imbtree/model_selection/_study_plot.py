"""Metrics against log IR, drawn with matplotlib."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from imbtree._utils.extras import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_TITLES = {"accuracy": "Accuracy", "precision": "Precision", "gmean": "G-mean"}
_MARKERS = "os^vD<>PX*h"  # eleven against ten colours, so pairs are slow to repeat
_PANELS_IN_ROW = 3


def draw_curves(curves: pd.DataFrame, metrics: Sequence[str]) -> "Figure":
    """Draw a panel for each metric, from rows of `model`, `ir`, `metric`, `value` and `error`."""
    n_rows = math.ceil(len(metrics) / _PANELS_IN_ROW)
    n_columns = math.ceil(len(metrics) / n_rows)
    figure = import_extra("matplotlib.pyplot", "plot").figure(
        figsize=(4.2 * n_columns + 2.2, 3.8 * n_rows), layout="constrained"
    )
    models = curves["model"].unique().tolist()
    for panel, metric in enumerate(metrics, start=1):
        ax = figure.add_subplot(n_rows, n_columns, panel)
        _draw_panel(ax, curves[curves["metric"] == metric], models)
        ax.set_ylabel(_TITLES.get(metric, metric.upper()))
    legend = figure.legend(ax.lines, map(str, models), loc="outside right center", frameon=False)
    for text in legend.get_texts():
        text.set(parse_math=False, usetex=False)
    return figure


def _draw_panel(ax: "Axes", curves: pd.DataFrame, models: list[str]) -> None:
    for i, model in enumerate(models):
        curve = curves[curves["model"] == model].sort_values("ir")
        ir, value, error = curve[["ir", "value", "error"]].to_numpy(float).T
        marker = _MARKERS[i % len(_MARKERS)]
        ax.plot(ir, value, color=f"C{i}", marker=marker, markersize=4, label=str(model))
        low, high = (value - error).clip(0, 1), (value + error).clip(0, 1)
        ax.fill_between(ir, low, high, color=f"C{i}", alpha=0.1, linewidth=0)
    # The limits are given, since a metric that is undefined at every IR leaves nothing to scale by.
    limits = curves["ir"].min() / 1.2, curves["ir"].max() * 1.2
    ax.set(xscale="log", xlim=limits, xlabel="Imbalance ratio", ylim=(-0.02, 1.02))
    ticker = import_extra("matplotlib.ticker", "plot")
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.3)
