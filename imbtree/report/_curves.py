"""Precision-recall, gains and calibration curves, drawn with matplotlib."""

from collections.abc import Callable, Hashable, Mapping
from itertools import cycle
from textwrap import indent
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from imbtree._utils.extras import import_extra
from imbtree.export import GREY, PLAIN_TEXT, RARE
from imbtree.report._counts import threshold_counts

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Scores = ArrayLike | Mapping[str, ArrayLike]

# The dashes tell the lines apart in grey print, and the two cycles are slow to meet again.
_COLOURS = RARE, "#3274a1", "#2a8c5f", "#8a5cb8", "#b08900", "#c2478a", "#444444"
_DASHES = "-", "--", "-.", (0, (1, 1))
_N_BINS = 10
_PARAMETERS = """\
Parameters
----------
y_true : array-like of shape (n_samples,)
    The true classes.
y_score : array-like or mapping
    The scores of the positive class, or the whole output of `predict_proba`. A mapping of
    them by name gives a line for each.
pos_label : label, optional
    The class to catch, against all the others. By default it has the fewest rows. A single
    column of scores needs it, unless that class is the second of two.
sample_weight : array-like of shape (n_samples,), optional
    How many cases each row counts as.
ax : Axes, optional
    Where to draw. By default a new figure is made.

Returns
-------
matplotlib.axes.Axes
    The drawing. Its `figure` can be saved.

Examples
--------
>>> from imbtree import report
>>> y, scores = [0, 0, 1, 0, 1], [0.1, 0.2, 0.3, 0.4, 0.9]
>>> report.{name}(y, scores).figure.savefig("curve.png")
"""


class Curve(NamedTuple):
    """How to draw one kind of curve from `threshold_counts`."""

    points: Callable[[pd.DataFrame], tuple[Any, Any]]
    style: dict[str, Any]
    x_label: str
    y_label: str
    reference: str
    legend_place: Any


def _calibration_points(counts: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean score and the rate of positives in each of some bins of scores.

    Bins of equal size would put most of a rare class in the first. These are equal in the mean
    of their share of the cases and their share of the expected positives.
    """
    sums = counts[["flagged", "expected", "caught"]].to_numpy()
    mass = sums[:, 0] / sums[-1, 0] + sums[:, 1] / (sums[-1, 1] or 1)
    ends = np.searchsorted(mass, np.linspace(0, mass[-1], _N_BINS + 1)[1:])
    flagged, expected, caught = np.diff(sums[np.unique(ends)], axis=0, prepend=0).T
    return expected / flagged, caught / flagged


PRECISION_RECALL = Curve(
    lambda c: (np.r_[0, c["recall"]], np.r_[c["precision"][:1], c["precision"]]),
    {"drawstyle": "steps-pre"},  # a straight line between two thresholds would flatter
    "Share of positives caught (recall)",
    "Share of flags that are right (precision)",
    "at random",
    "best",
)
GAINS = Curve(
    lambda c: (np.r_[0, c["share"]], np.r_[0, c["recall"]]),
    {},
    "Share of all cases flagged",
    "Share of positives caught (recall)",
    "at random",
    "lower right",
)
CALIBRATION = Curve(
    _calibration_points,
    {"marker": "o", "markersize": 3.5},
    "Predicted chance",
    "Share that proved positive",
    "exact",
    "upper left",
)


def _described(function: Any) -> Any:
    sections = indent(_PARAMETERS.format(name=function.__name__), "    ")
    function.__doc__ = f"{(function.__doc__ or '').rstrip()}\n\n{sections}"
    return function


@_described
def plot_precision_recall(
    y_true: ArrayLike,
    y_score: Scores,
    *,
    pos_label: Hashable = None,
    sample_weight: ArrayLike | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw how many flags are right against how many positives are caught."""
    return draw(PRECISION_RECALL, _count(y_true, y_score, pos_label, sample_weight), ax)


@_described
def plot_gains(
    y_true: ArrayLike,
    y_score: Scores,
    *,
    pos_label: Hashable = None,
    sample_weight: ArrayLike | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the share of positives caught against the share of cases flagged."""
    return draw(GAINS, _count(y_true, y_score, pos_label, sample_weight), ax)


@_described
def plot_calibration(
    y_true: ArrayLike,
    y_score: Scores,
    *,
    pos_label: Hashable = None,
    sample_weight: ArrayLike | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the rate of positives against the predicted probability, in up to ten bins."""
    counts = _count(y_true, y_score, pos_label, sample_weight)
    if not all(map(are_probabilities, _by_name(y_score).values())):
        raise ValueError("A calibration curve needs probabilities, from 0 to 1, as y_score.")
    return draw(CALIBRATION, counts, ax)


def are_probabilities(scores: ArrayLike) -> bool:
    values = np.asarray(scores, float)
    return bool(values.min() >= 0 and values.max() <= 1 + 1e-9)


def draw(curve: Curve, counts: Mapping[str, pd.DataFrame], ax: "Axes | None") -> "Axes":
    """Draw a line for each table of `threshold_counts`, and one to judge them by."""
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        ax = pyplot.figure(figsize=(4.6, 4.2), layout="constrained").add_subplot()
    lines: list[Any] = []
    highest = 0.0
    for table, colour, dashes in zip(counts.values(), cycle(_COLOURS), cycle(_DASHES)):
        x, y = curve.points(table)
        lines += ax.plot(x, y, color=colour, linestyle=dashes, linewidth=1.6, **curve.style)
        highest = max(highest, x.max(), y.max())
    ends = [table["precision"].iloc[-1]] * 2 if curve is PRECISION_RECALL else [0, 1]
    lines += ax.plot([0, 1], ends, color=GREY, linewidth=0.7, zorder=1)
    limits = -0.02 * highest, 1.03 * highest
    ax.set(xlim=limits, ylim=limits, xlabel=curve.x_label, ylabel=curve.y_label)
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(alpha=0.25)
    legend = ax.legend(lines, [*counts, curve.reference], loc=curve.legend_place, frameon=False)
    for text in legend.get_texts():
        text.set(**PLAIN_TEXT)
    return ax


def _by_name(y_score: Scores) -> Mapping[str, ArrayLike]:
    return y_score if isinstance(y_score, Mapping) else {"model": y_score}


def _count(
    y_true: ArrayLike, y_score: Scores, pos_label: Hashable, sample_weight: ArrayLike | None
) -> dict[str, pd.DataFrame]:
    if not (named := _by_name(y_score)):
        raise ValueError("y_score is an empty mapping.")
    return {
        str(name): threshold_counts(
            y_true, scores, pos_label=pos_label, sample_weight=sample_weight
        )
        for name, scores in named.items()
    }
