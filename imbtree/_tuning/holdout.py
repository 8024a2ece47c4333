"""Labelled rows, their folds, and any classifier fitted to them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import check_cv
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import has_fit_parameter

from imbtree import _params as params
from imbtree._input.columns import describe_table
from imbtree._input.containers import as_frame, select_columns, select_rows
from imbtree._input.schema import Schema
from imbtree._input.targets import Targets, read_targets
from imbtree._voting.folds import group_rows
from imbtree._voting.members import seed_names

CV = params.integer(2) | params.Allowed(
    lambda value: not isinstance(value, str) and (hasattr(value, "split") or np.iterable(value)),
    "a splitter or a list of (train, test) rows",
)
MAX_MEAN_COPIES = 20  # heavier weights are scaled down before they become copies of rows

Split = tuple[np.ndarray, np.ndarray]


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


def seeded(estimator: Any, seed: int) -> Any:
    """Return an unfitted copy in which every `random_state` that was None is `seed`."""
    copy = clone(estimator)
    values = copy.get_params()
    return copy.set_params(**{name: seed for name in seed_names(copy) if values[name] is None})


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


def split_rows(cv: Any, X: Any, y: Any, targets: Targets, seed: int) -> list[Split]:
    """Return each fold's training and held-out rows, counted among those of positive weight.

    Every class is in every training part. There are no folds unless two classes can be held out.
    """
    if not isinstance(cv, params.INTEGERS):
        return _given_splits(cv, X, y, targets)
    # StratifiedKFold refuses classes smaller than the number of folds.
    rng = np.random.default_rng(seed)
    dealt = [rng.permutation(rows) for rows in group_rows(targets.codes) if len(rows) > 1]
    if len(dealt) < 2:
        return []
    order, fold_of = np.concatenate(dealt), np.full(len(targets.codes), -1)
    fold_of[order] = np.arange(len(order)) % cv
    folds = range(fold_of.max() + 1)
    return [(np.flatnonzero(fold_of != k), np.flatnonzero(fold_of == k)) for k in folds]


def held_out_rows(splits: list[Split]) -> np.ndarray:
    """Return the held-out rows of all folds, in the order that their predictions are pooled."""
    return np.concatenate([test for _, test in splits])


def _given_splits(cv: Any, X: Any, y: Any, targets: Targets) -> list[Split]:
    position = np.full(targets.n_rows, -1)
    position[slice(None) if targets.rows is None else targets.rows] = range(len(targets.codes))
    splits = []
    for k, parts in enumerate(check_cv(cv).split(X, y)):
        train, test = (rows[rows >= 0] for rows in (position[part] for part in parts))
        if len(absent := np.delete(targets.classes, targets.codes[train])):
            raise ValueError(f"Fold {k} of cv has no training row of the class {absent.item(0)!r}.")
        if len(test):
            splits.append((train, test))
    if not splits or np.ptp(targets.codes[held_out_rows(splits)]) == 0:
        raise ValueError("cv must hold out rows of at least two classes.")
    return splits
