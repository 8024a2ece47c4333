"""Rows of a table with their labels, weights and groups, and how to fit any model to them."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from imbtree._data import (
    Schema,
    TableLike,
    Targets,
    as_frame,
    describe_table,
    read_targets,
    select_columns,
    select_rows,
    warn_if_reordered,
)
from imbtree._holdout.folds import read_groups

MAX_MEAN_COPIES = 20  # heavier weights are scaled down before they become copies of rows
MAX_STRETCH = 4  # the mean number of copies to which light weights are scaled up, at most


class Sample(NamedTuple):
    """The table is as the user passed it, and the weights are positive."""

    table: Any
    labels: Any  # an array or a pandas series
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> "Sample":
        columns = (None if column is None else column.take(rows) for column in self[1:])
        return Sample(select_rows(self.table, rows), *columns)

    def narrow(self, columns: np.ndarray) -> "Sample":
        return self._replace(table=take_columns(self.table, columns))

    def as_copies(self) -> "Sample":
        """Repeat each row as often as it weighs, for a learner or sampler that takes no weights."""
        if self.weights is None:
            return self
        # The lightest row makes one copy, unless that would multiply the table.
        mean = self.weights.mean()
        stretch = max(min(1 / self.weights.min(), MAX_STRETCH / mean), 1)
        weights = self.weights * min(stretch, MAX_MEAN_COPIES / mean)
        # Rounding the running total keeps fractional weights right on average.
        copies = np.diff(weights.cumsum().round(), prepend=0).clip(1).astype(np.intp)
        rows = np.arange(len(copies))
        groups = rows if self.groups is None else self.groups  # a row's copies stay together
        return Sample(self.table, self.labels, None, groups).take(rows.repeat(copies))


def read_sample(
    X: TableLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    weight_kind: str = "relative",
    pos_label: Hashable = None,
) -> tuple[Schema, Targets, Sample]:
    """Check the arguments of a fit, and leave out the rows of weight 0."""
    targets = read_targets(y, sample_weight, weight_kind, pos_label)
    warn_if_reordered(X, y, sample_weight)
    schema, table = describe_table(X, targets.n_rows)
    table, labels = select_rows(table, targets.rows), targets.classes[targets.codes]
    sample = Sample(table, labels, targets.full_weights, read_groups(groups, targets))
    return schema, targets, sample


def take_columns(table: Any, columns: np.ndarray) -> Any:
    """Return some columns of a frame, an array or a CSR array, in the same kind of container."""
    return table[:, columns] if as_frame(table) is None else select_columns(table, columns.tolist())


def fit_sample(model: BaseEstimator, sample: Sample) -> BaseEstimator:
    """Fit a model, with the groups if it takes them, and the weights or else copies of the rows."""
    requested = _requested(model)
    keys = {
        name: ([name] if name in requested else []) if requested else fit_keys(model, name)
        for name in ("sample_weight", "groups")
    }
    if not keys["sample_weight"]:
        sample = sample.as_copies()
    given = dict.fromkeys(keys["sample_weight"], sample.weights)
    given |= dict.fromkeys(keys["groups"], sample.groups)
    given = {key: values for key, values in given.items() if values is not None}
    # Routing refuses what was not requested, and a keyword that names a pipeline's step.
    with config_context(enable_metadata_routing=False if given and not requested else None):
        return model.fit(sample.table, sample.labels, **given)


def fit_keys(model: BaseEstimator, name: str) -> list[str]:
    """Return the keywords by which `fit` takes "sample_weight" or "groups", with routing off."""
    if hasattr(model, "steps"):
        keys = []
        for step, part in model.steps[-1:] if name == "sample_weight" else model.steps:
            keys += [f"{step}__{key}" for key in fit_keys(part, name)]
        is_resampled = any(hasattr(part, "fit_resample") for _, part in model.steps)
        return [] if is_resampled else keys  # the values would no longer match the rows
    if hasattr(model, "error_score") and name == "sample_weight":  # a search hands them on
        return fit_keys(model.estimator, name)
    if hasattr(model, "error_score") and hasattr(model.cv, "get_metadata_routing"):
        return list(get_routing_for_object(model.cv).consumes("split", [name]))
    return [name] if hasattr(model, "fit") and has_fit_parameter(model, name) else []


def _requested(model: BaseEstimator) -> set[str]:
    """Return which of the two the user has told a meta-estimator, such as a pipeline, to route."""
    if not get_config()["enable_metadata_routing"] or has_fit_parameter(model, "sample_weight"):
        return set()
    return get_routing_for_object(model).consumes("fit", ["sample_weight", "groups"])
