"""What an evaluation returns."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from imbtree._holdout import Interval, Split

_ADVICE = {
    "leak": "if it is not known before the outcome, drop it",
    "key": "if it is one, pass groups={column!r}",
    "time": "to predict later rows from earlier ones, pass times={column!r}",
    "identical": "to split them like other rows, pass keep_identical=False",
    "overlap": "the scores may flatter the models",
}


class Finding(NamedTuple):
    """Something in the data that could make the scores too good. As text it includes its remedy."""

    kind: Literal["leak", "key", "time", "identical", "overlap"]
    column: str | None
    problem: str

    def __str__(self) -> str:
        return f"{self.problem}; {_ADVICE[self.kind].format(column=self.column)}"


class ValidationWarning(UserWarning):
    """The warning of a `Finding`."""


class HeldOut(NamedTuple):
    """The rows that were predicted, fold after fold. A row is here once for each repeat.

    Attributes
    ----------
    rows : ndarray of int
        Their positions in `X`, or in the test table.
    codes : ndarray of int
        Their true classes, as indices into the evaluation's `classes`.
    weights : ndarray or None
        Their weights, as given.
    groups : ndarray of int or None
        A code that the rows of a group, and identical rows, share.
    folds : ndarray of int
        The index of each one's split among the evaluation's `splits`.
    repeats : ndarray of int
        The repeat of that split, from 0.
    """

    rows: np.ndarray
    codes: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    folds: np.ndarray
    repeats: np.ndarray


class ModelScores(NamedTuple):
    """One model's result.

    Attributes
    ----------
    metrics : dict of float
        By name. An undefined metric is NaN.
    intervals : dict of (float, float)
        The 95% confidence interval of each.
    confusion : ndarray of shape (n_classes, n_classes)
        The weight of each true class (row) and predicted class, as a mean over the repeats.
    decisions : ndarray of int
        The predicted class of each held-out row, as an index into `classes`.
    probabilities : ndarray of shape (n_held_out, n_classes)
        Its probabilities, or its margins unless `has_probabilities`.
    has_probabilities : bool
        Whether the model has `predict_proba`.
    models : list
        The model that was fitted for each split, if `keep_models` was set.
    """

    metrics: dict[str, float]
    intervals: dict[str, Interval]
    confusion: np.ndarray
    decisions: np.ndarray
    probabilities: np.ndarray
    has_probabilities: bool
    models: list[BaseEstimator]


class Difference(NamedTuple):
    """One model's metrics less another's on the same rows, with 95% confidence intervals."""

    metrics: dict[str, float]
    intervals: dict[str, Interval]


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation:
    """The result of `evaluate`. It prints as a table.

    Attributes
    ----------
    classes : list
        The classes, sorted.
    pos_label : label
        The class that the metrics are about.
    method : {"stratified", "groups", "time", "test"}
        How the rows were held out.
    n_folds : int or None
        The folds of one repeat, or None for a test set.
    n_repeats : int
        How often the cross-validation was run.
    budget : float
        The share of the rows that the metrics at a budget flag.
    results : dict
        For each model's name, its `metrics`, `intervals` and `confusion` matrix, and its
        `decisions` and `probabilities` for the rows of `held_out`.
    differences : dict
        For each pair of names, the `metrics` of the first less the second's, and their `intervals`.
    held_out : named tuple
        The `rows` that were predicted, with their `codes` among `classes`, `weights`, `groups`,
        `folds` and `repeats`.
    splits : list of (ndarray, ndarray)
        The training rows and the held-out rows of each fit.
    findings : list
        What could make the scores too good. Each has a `kind`, a `column` and a `problem`.
    """

    classes: list[Any]
    pos_label: Hashable
    method: Literal["stratified", "groups", "time", "test"]
    n_folds: int | None
    n_repeats: int
    budget: float
    results: dict[str, ModelScores]
    differences: dict[tuple[str, str], Difference]
    held_out: HeldOut
    splits: list[Split]
    findings: list[Finding]

    @property
    def positive(self) -> int:
        """The index of `pos_label` among `classes`."""
        return self.classes.index(self.pos_label)

    @property
    def description(self) -> str:
        """How the rows were held out, in words."""
        words = {
            "stratified": f"Stratified {self.n_folds}-fold cross-validation",
            "groups": f"Grouped {self.n_folds}-fold cross-validation",
            "time": f"{self.n_folds} periods, each predicted from earlier rows",
            "test": "Test set",
        }
        return words[self.method] + f", repeated {self.n_repeats} times" * (self.n_repeats > 1)

    def to_frame(self) -> pd.DataFrame:
        """Return the columns value, low and high, with a row for each model and metric."""
        return metrics_frame(self.results)

    def __repr__(self) -> str:
        heading = f"{self.description}, with {self.pos_label!r} as the positive class"
        return "\n".join([heading, metrics_table(self.results), *map(str, self.findings)])


def metrics_frame(results: Mapping[str, ModelScores]) -> pd.DataFrame:
    rows = [
        (model, metric, value, *result.intervals[metric])
        for model, result in results.items()
        for metric, value in result.metrics.items()
    ]
    frame = pd.DataFrame(rows, columns=["model", "metric", "value", "low", "high"])
    return frame.set_index(["model", "metric"])


def metrics_table(results: Mapping[str, ModelScores]) -> str:
    cells = {
        model: {key: interval_text(result, key) for key in result.metrics}
        for model, result in results.items()
    }
    return pd.DataFrame(cells).to_string()


def interval_text(result: ModelScores | Difference, metric: str) -> str:
    """Write a metric with its interval, or a dash if it is undefined."""
    value, (low, high) = result.metrics[metric], result.intervals[metric]
    digits = 4 if metric == "brier" else 3  # it is smaller than the rare class's share
    return "-" if np.isnan(value) else f"{value:.{digits}f} [{low:.{digits}f}, {high:.{digits}f}]"
