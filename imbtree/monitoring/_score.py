"""Scores a fitted model on later rows, and checks them for drift."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from imbtree import _tree
from imbtree._data import TableLike, describe_table, find_class, read_targets
from imbtree._holdout import Curve, Interval, Predictions, predict_rows
from imbtree.export import ModelView, is_exportable
from imbtree.metrics import fitted_pos_label
from imbtree.model_selection import (
    BUDGET,
    ModelScores,
    Parts,
    Rows,
    assess_rows,
    check_arguments,
    join_classes,
    metrics_table,
    read_rows,
    take_apart,
)
from imbtree.monitoring._checks import Check, judge
from imbtree.monitoring._inputs import Inputs, column_checks, rule_checks
from imbtree.monitoring._scores import Answers, answers_of_curve, answers_of_rows, score_checks
from imbtree.tree import Kind, TreeModel

DIVIDED_ROWS = 0.01  # past this share, a tree's answers are no longer those of its leaves


@dataclass(frozen=True, repr=False, eq=False)
class Scores:
    """The result of `score`. It prints its metrics and its shifts.

    Attributes
    ----------
    classes : list
        The classes of the model and of the labels, sorted.
    pos_label : label
        The class that the metrics and the probabilities are about.
    n_rows : int
        The number of rows that have weight.
    result : named tuple or None
        As a model's result in an `Evaluation`, if there were labels.
    drift : DataFrame
        A row for each check: its `kind` ("label", "score", "rule", "gaps" or "levels") and `name`,
        the `expected` and the `observed` share of the rows, and whether it has `shifted`.
    """

    classes: list[Any]
    pos_label: Hashable
    n_rows: int
    result: ModelScores | None
    drift: pd.DataFrame

    @property
    def metrics(self) -> dict[str, float]:
        """The metrics by name, or none without labels."""
        return self.result.metrics if self.result else {}

    @property
    def intervals(self) -> dict[str, Interval]:
        """Their 95% confidence intervals."""
        return self.result.intervals if self.result else {}

    @property
    def shifts(self) -> pd.DataFrame:
        """The rows of `drift` that have shifted."""
        return self.drift[self.drift["shifted"]].drop(columns="shifted")

    def __repr__(self) -> str:
        parts = [f"{self.n_rows:,} rows, with {self.pos_label!r} as the positive class"]
        parts += [metrics_table({"[95% interval]": self.result})] if self.result else []
        shifts = self.shifts.round(3).to_string(index=False)
        return "\n".join([*parts, shifts if len(self.shifts) else "No shift was found."])


def score(
    model: BaseEstimator,
    X: TableLike,
    y: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    reference: TableLike | None = None,
    pos_label: Hashable = None,
    budget: float = BUDGET,
) -> Scores:
    """Check later rows for drift and, given their labels, score a fitted model on them.

    Parameters
    ----------
    model : classifier
        A fitted model. Another library's has only its scores checked, and only with a `reference`.
    X : array, sparse matrix or frame of shape (n_samples, n_features)
        The rows, with the columns of the training table.
    y : array-like of shape (n_samples,), optional
        Their classes.
    sample_weight : array-like of shape (n_samples,), optional
        Counts in the metrics. Drift counts rows, unless the model reads weights as frequencies.
    groups : array-like of shape (n_samples,), optional
        Rows that share a value count as one draw.
    reference : array, sparse matrix or frame, optional
        Earlier rows to compare with, in place of what the model remembers of its training.
    pos_label : label, optional
        By default the model's positive class.
    budget : float, default=0.05
        The share of the rows that "precision_at_budget" and "recall_at_budget" flag.

    Returns
    -------
    Scores
        The `metrics` and their `intervals`, every check of `drift`, and the `shifts` among them.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from imbtree import ImbTreeClassifier, score
    >>> X = pd.DataFrame({"income": np.arange(1000.0)})
    >>> model = ImbTreeClassifier().fit(X, X["income"] < 100)
    >>> score(model, X).shifts.empty
    True
    >>> score(model, X.mask(X % 5 == 0)).shifts["name"].tolist()
    ['income is missing']
    """
    check_arguments(budget=budget)
    parts = take_apart(model)
    is_labelled = y is not None
    labels: Any = y if is_labelled else np.zeros(describe_table(X)[1].shape[0], int)
    rows = read_rows(X, labels, sample_weight, groups)
    if pos_label is None and (pos_label := fitted_pos_label(model)) is None:
        own = rows.targets.classes.item(rows.targets.positive)
        pos_label = own if is_labelled and len(rows.targets.classes) > 1 else parts.pos_label
    pos_label = model.classes_.item(find_class(model.classes_, pos_label))
    classes = join_classes(model.classes_, rows.targets) if is_labelled else model.classes_
    positive = find_class(classes, pos_label)

    predictions = predict_rows(model, rows.sample.table, classes)
    has_probabilities = hasattr(model, "predict_proba")
    result = None
    if is_labelled:
        result = assess_rows(rows, classes, positive, predictions, has_probabilities, budget)
    drift = _Drift(model, parts, classes, pos_label, rows, reference)
    checks = drift.checks(predictions, is_labelled)
    independence = 1
    if rows.sample.groups is not None:
        sizes = np.bincount(rows.sample.groups, drift.weights)
        independence = sizes.sum() / (sizes @ sizes)
    table = judge(checks, drift.weights.sum(), independence)
    return Scores(classes.tolist(), pos_label, len(rows.positions), result, table)


class _Drift:
    """Finds what to expect of some rows: from a reference, a curve of scores or a tree's counts."""

    def __init__(
        self,
        model: Any,
        parts: Parts,
        classes: np.ndarray,
        pos_label: Hashable,
        rows: Rows,
        reference: TableLike | None,
    ) -> None:
        self.model, self.parts, self.classes, self.rows = model, parts, classes, rows
        self.pos_label, self.positive = pos_label, find_class(classes, pos_label)
        self.learner, self.reference = parts.learner, reference
        # `C45Classifier` has no such parameter, and always counts copies.
        counts_copies = getattr(self.learner, "weight_kind", "frequency") == "frequency"
        self.copies = None
        if isinstance(self.learner, TreeModel) and counts_copies:
            self.copies = read_targets(rows.targets.codes, rows.sample.weights).weights
        self.weights = np.ones(len(rows.positions)) if self.copies is None else self.copies
        self.profile = getattr(getattr(self.learner, "schema_", None), "profile", None)
        self.is_weighted = bool(self.profile and self.profile.is_weighted)
        self.curve = _curve_of(parts.tuned or self.learner)

    def checks(self, predictions: Predictions, is_labelled: bool) -> list[Check]:
        answers, now = self._answers(predictions, self.weights), None
        checks: list[Check] = []
        if is_exportable(self.learner):
            features, before = ModelView(self.learner).features, None
            now = Inputs(
                self.learner, features, self.parts.transform(self.rows.sample.table), self.copies
            )
            if self.reference is not None:
                before = Inputs(self.learner, features, self.parts.transform(self.reference))
            if isinstance(self.learner, TreeModel):
                rates = self.curve.rates if self.curve else None
                checks += rule_checks(self.learner, rates, now, before)
            checks += column_checks(features, now, before)
        checks[:0] = score_checks(answers, self._expected_answers(now))
        return [self._label_check(), *checks] if is_labelled else checks

    def _answers(self, predictions: Predictions, weights: np.ndarray) -> Answers:
        scores = predictions.scores[:, self.positive]
        scores = scores if hasattr(self.model, "predict_proba") else scores * np.nan
        return answers_of_rows(scores, predictions.codes == self.positive, weights)

    def _expected_answers(self, now: Inputs | None) -> Answers | None:
        curve, is_single = self.curve, hasattr(self.learner, "tree_")
        if self.reference is not None:
            predictions = predict_rows(self.model, self.reference, self.classes)
            n_rows = len(predictions.codes)
            # An ensemble scores its own training rows as it will score no others.
            if is_single or not (self.profile and self.profile.n_rows == n_rows):
                return self._answers(predictions, np.ones(n_rows))
        if self.is_weighted:
            return None
        if now and is_single and not (self.parts.tuned or self.parts.threshold):
            if not _divides_rows(self.learner.tree_, now):
                return self._answers_of_leaves()
            if not curve:  # only the mean is still that of the leaves
                leaves = self._answers_of_leaves()
                return leaves._replace(shares=leaves.shares * 0, flagged=math.nan)
        if not curve or self.model.classes_[curve.positive] != self.pos_label:
            return None
        point = (self.parts.tuned or self.learner).operating_point_
        return answers_of_curve(curve, None if self.parts.threshold else point.flagged_share)

    def _answers_of_leaves(self) -> Answers:
        tree, positive = self.learner.tree_, find_class(self.model.classes_, self.pos_label)
        leaves = tree.kind == Kind.LEAF
        probabilities, labels = tree.probabilities[leaves, positive], tree.label[leaves]
        return answers_of_rows(probabilities, labels == positive, tree.n_node_samples[leaves])

    def _label_check(self) -> Check:
        targets, positive = self.rows.targets, find_class(self.model.classes_, self.pos_label)
        is_positive = (targets.classes == self.classes[self.positive])[targets.codes]
        check = Check("label", "positive rows", np.average(is_positive, weights=self.weights))
        if hasattr(self.learner, "tree_"):
            totals = self.learner.tree_.counts[0]
            return check._replace(expected=totals[positive] / totals.sum(), n_expected=totals.sum())
        if self.curve and not self.is_weighted:
            return check._replace(expected=self.curve.rates[positive], n_expected=self.curve.n_rows)
        return check


def _curve_of(model: Any) -> Curve | None:
    return model._held_out_curve() if hasattr(model, "_held_out_curve") else None  # noqa: SLF001


def _divides_rows(tree: Any, inputs: Inputs) -> bool:
    """Tell whether gaps send many rows down several branches."""
    n_rows = inputs.table.n_rows
    return len(_tree.reach(tree.score_forest, inputs.table)[0]) > n_rows * (1 + DIVIDED_ROWS)
