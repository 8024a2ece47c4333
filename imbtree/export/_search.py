"""The ensemble's search for a class distribution, as a plot."""

from typing import TYPE_CHECKING

from sklearn.base import BaseEstimator

from imbtree._utils.extras import import_extra
from imbtree.ensemble import FoldVotingClassifier
from imbtree.export._diagram import COMMON, GREY, RARE
from imbtree.export._words import percent_text
from imbtree.model_selection import take_apart

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_search(model: BaseEstimator, *, ax: "Axes | None" = None) -> "Axes":
    """Draw the held-out average precision of each minority share tried, and return the Axes.

    Parameters
    ----------
    model : estimator
        A fitted `FoldVotingClassifier`, or a pipeline or search that ends in one.
    ax : Axes, optional
        By default that of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The drawing. Its `figure` can be saved.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from imbtree import FoldVotingClassifier, export
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> model = FoldVotingClassifier(random_state=0).fit(X, y)
    >>> export.plot_search(model).figure.savefig("search.png")
    """
    model = take_apart(model).learner
    if not isinstance(model, FoldVotingClassifier):
        raise TypeError(f"Expected a fitted FoldVotingClassifier, got {type(model).__name__}.")
    shares = model.search_results_["minority_share"]
    scores = model.search_results_["average_precision"]
    if not len(shares):
        raise ValueError(
            "This model made no search: minority_share was not 'auto', or a class had too few rows."
        )
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        _, ax = pyplot.subplots(figsize=(6, 3.4), layout="constrained")
    ax.plot(shares, scores, "o-", color=COMMON)
    natural = 1 / (1 + model.imbalance_ratio_)
    for name, share, colour in ("natural", natural, GREY), ("chosen", model.minority_share_, RARE):
        ax.axvline(share, color=colour, linestyle="--", label=f"{name}: {percent_text(share)}")
    ax.xaxis.set_major_formatter("{x:.0%}")
    ax.set(xlabel="rare class's share of a fold", ylabel="average precision on held-out rows")
    ax.spines[["top", "right"]].set_visible(False)
    ax.legend(frameon=False)
    return ax
