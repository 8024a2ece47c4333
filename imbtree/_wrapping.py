"""Copies, seeds and fits any scikit-learn estimator, on rows of a table as the user passed it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import has_fit_parameter

from imbtree import _params as params
from imbtree._base import BaseTree
from imbtree._input.columns import describe_table, nominal_positions
from imbtree._input.containers import as_frame, select_columns, select_rows
from imbtree._input.schema import Schema
from imbtree._input.targets import Targets, read_targets

MAX_MEAN_COPIES = 20  # heavier weights are scaled down before they become copies of rows


@dataclass(frozen=True)
class Sample:
    """Rows of a table as the user passed it, with their labels and their positive weights."""

    table: Any
    labels: np.ndarray
    weights: np.ndarray | None

    def take(self, rows: np.ndarray) -> "Sample":
        weights = None if self.weights is None else self.weights[rows]
        return Sample(select_rows(self.table, rows), self.labels[rows], weights)

    def narrow(self, columns: np.ndarray) -> "Sample":
        return Sample(take_columns(self.table, columns), self.labels, self.weights)

    def as_copies(self) -> "Sample":
        """Repeat each row as often as it weighs, for a learner or sampler that takes no weights."""
        if self.weights is None:
            return self
        weights = self.weights * min(MAX_MEAN_COPIES / self.weights.mean(), 1)
        # Rounding the running total keeps fractional weights right on average.
        copies = np.diff(weights.cumsum().round(), prepend=0).clip(1).astype(np.intp)
        return Sample(self.table, self.labels, None).take(np.arange(len(copies)).repeat(copies))


def read_sample(X: Any, y: Any, sample_weight: Any) -> tuple[Schema, Targets, Sample]:
    """Check the arguments of a fit, and leave out the rows of weight 0."""
    targets = read_targets(y, sample_weight)
    schema, table = describe_table(X, targets.n_rows)
    labels = targets.classes[targets.codes]
    return schema, targets, Sample(select_rows(table, targets.rows), labels, targets.weights)


def take_columns(table: Any, columns: np.ndarray) -> Any:
    """Return some columns of a frame, an array or a CSR array, in the same kind of container."""
    return table[:, columns] if as_frame(table) is None else select_columns(table, columns.tolist())


def draw_small_seed(random_state: Any) -> int:
    """Return a seed that scikit-learn's estimators take too."""
    return params.draw_seed(random_state) % 2**32


def seed_names(estimator: Any) -> list[str]:
    """Return the names of an estimator's `random_state` parameters, nested ones included."""
    return [name for name in estimator.get_params() if name.split("__")[-1] == "random_state"]


def seeded(estimator: Any, seed: int) -> Any:
    """Return an unfitted copy in which every `random_state` that was None is `seed`."""
    copy = clone(estimator)
    values = copy.get_params()
    return copy.set_params(**{name: seed for name in seed_names(copy) if values[name] is None})


def narrowed(estimator: Any, table: Any, columns: np.ndarray) -> Any:
    """Return an unfitted copy whose `categorical_features` suit some columns of the table."""
    inner = copy = clone(estimator)
    while inner is not None and not isinstance(inner, BaseTree):
        inner = getattr(inner, "estimator", None)
    if inner is not None and not isinstance(inner.categorical_features, str | None):
        listed = nominal_positions(inner.categorical_features, describe_table(table)[0])
        inner.categorical_features = np.isin(columns, list(listed))
    return copy


def with_input_of(estimators: Iterable[Any], tags: Tags) -> Tags:
    """Narrow a meta-estimator's tags to the input that all its estimators take."""
    for estimator in estimators:
        if hasattr(estimator, "__sklearn_tags__") and not isinstance(estimator, type):
            accepted = get_tags(estimator).input_tags
            tags.input_tags.allow_nan &= accepted.allow_nan
            tags.input_tags.sparse &= accepted.sparse
    return tags


def fit_sample(model: Any, sample: Sample) -> Any:
    """Fit a model, whether or not it takes weights."""
    if sample.weights is not None and has_fit_parameter(model, "sample_weight"):
        return model.fit(sample.table, sample.labels, sample_weight=sample.weights)
    copies = sample.as_copies()
    return model.fit(copies.table, copies.labels)
