"""A labelled frame, what it holds, and how a copy of any model is fitted to it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.pipeline import Pipeline

from imbtree._data import Schema, learn_columns, read_targets
from imbtree._holdout import Sample, fit_keys, fit_sample, read_groups
from imbtree._utils.errors import InputError, Remedy
from imbtree.metrics import imbalance_ratio, instances_per_attribute
from imbtree.tree import TableClassifier


class Dataset(NamedTuple):
    """The arguments of `evaluate`, and how many rows were left out for having no label."""

    X: pd.DataFrame
    y: pd.Series
    weights: np.ndarray | None = None
    n_unlabelled: int = 0
    groups: pd.Series | None = None
    times: pd.Series | None = None

    def schema(self) -> Schema:
        """Return the columns as a model would see them."""
        return learn_columns(self.X)[0]

    def class_sizes(self) -> dict[Any, float]:
        """Return the weight of each class, in sorted order."""
        targets = read_targets(self.y, self.weights)
        return dict(zip(targets.classes.tolist(), targets.totals.tolist(), strict=True))


class DataSummary(NamedTuple):
    """What a data set holds, and how hard it is."""

    target: str
    n_rows: int
    n_unlabelled: int
    weighted: bool
    class_sizes: dict[Any, float]
    imbalance_ratio: float
    instances_per_attribute: float
    schema: Schema
    n_missing: list[int]


def summarize(data: Dataset) -> DataSummary:
    """Describe a data set. Class sizes and the IR count the rows' weights."""
    return DataSummary(
        str(data.y.name),
        len(data.y),
        data.n_unlabelled,
        data.weights is not None,
        data.class_sizes(),
        imbalance_ratio(data.y, sample_weight=data.weights),
        instances_per_attribute(data.X),
        data.schema(),
        data.X.isna().sum().tolist(),
    )


def fit_dataset(model: BaseEstimator, data: Dataset) -> BaseEstimator:
    """Return a fitted clone of a model."""
    groups = None if data.groups is None else read_groups(data.groups, read_targets(data.y))
    return fit_clone(model, Sample(data.X, data.y, data.weights, groups))


def fit_clone(model: BaseEstimator, sample: Sample) -> BaseEstimator:
    """Fit a clone, with the groups if it takes them. It must take the weights."""
    if sample.weights is not None and not fit_keys(model, "sample_weight"):
        learner = model[-1] if isinstance(model, Pipeline) else model
        raise InputError(
            f"{type(learner).__name__} cannot use the rows' weights", Remedy.NO_WEIGHTS
        )
    if sample.weights is not None and not isinstance(model, TableClassifier):
        # imbtree's own read weights by their kind. To another learner, their unit would matter.
        sample = sample._replace(weights=sample.weights / sample.weights.mean())
    return fit_sample(clone(model), sample)
