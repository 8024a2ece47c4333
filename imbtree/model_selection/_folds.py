"""Reads the rows of an evaluation, and chooses which of them each fit holds out."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import RepeatedStratifiedKFold

from imbtree._data import (
    TableLike,
    Targets,
    describe_table,
    read_column,
    read_targets,
    read_weights,
    select_rows,
    warn_if_reordered,
)
from imbtree._holdout import (
    Sample,
    Split,
    assign_folds,
    find_strays,
    fold_splits,
    read_groups,
    read_times,
    take_columns,
    time_splits,
)

N_FOLDS = 10


class Rows(NamedTuple):
    """The rows that have weight. `targets` counts rows, and `positions` are those in the input."""

    sample: Sample
    targets: Targets
    positions: np.ndarray
    times: np.ndarray | None


def read_rows(
    X: TableLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    groups: Any = None,
    times: Any = None,
) -> Rows:
    """Check the arguments. A column that `groups` or `times` names is taken out of the table."""
    targets = read_targets(y)
    weights = None if sample_weight is None else read_weights(sample_weight, targets.n_rows)
    if weights is not None and not weights.all():
        targets = read_targets(y, weights > 0)
        weights = weights[targets.rows]
    warn_if_reordered(X, y, sample_weight)
    schema, table = describe_table(X, targets.n_rows)

    given, names = {"groups": groups, "times": times}, schema.frame_names or []
    named = {key: name for key, name in given.items() if isinstance(name, str)}
    for key, name in named.items():
        if name not in names:
            raise ValueError(f"{key}={name!r} is not the name of a column of X.")
        given[key] = read_column(table, schema, names.index(name))
    if named:
        kept = [j for j, name in enumerate(names) if name not in named.values()]
        table = take_columns(table, np.array(kept, np.intp))

    positions = np.arange(targets.n_rows) if targets.rows is None else targets.rows
    labels: Any = targets.classes[targets.codes]
    if isinstance(y, pd.Series) and y.dtype == "category":  # the declared order settles ties
        labels = y.iloc[positions]
    table = select_rows(table, targets.rows)
    sample = Sample(table, labels, weights, read_groups(given["groups"], targets))
    return Rows(sample, targets, positions, read_times(given["times"], targets))


def choose_splits(
    targets: Targets,
    units: np.ndarray | None,
    times: np.ndarray | None,
    n_folds: int | None,
    n_repeats: int,
    seed: int,
) -> list[list[Split]]:
    """Return the splits of each repeat. Rows that share one of `units` are never on both sides."""
    codes, n_folds = targets.codes, _count_folds(targets, units, n_folds)
    if times is None and units is None:
        # scikit-learn's folds, so that its own cross-validation gives the same figures.
        splitter = RepeatedStratifiedKFold(n_splits=n_folds, n_repeats=n_repeats, random_state=seed)
        with warnings.catch_warnings():
            # Pooled predictions do not need every class in every fold.
            warnings.filterwarnings("ignore", "The least populated class")
            splits = list(splitter.split(codes, codes))
        return [splits[k : k + n_folds] for k in range(0, len(splits), n_folds)]
    if times is None:
        rng = np.random.default_rng(seed)
        repeats = [fold_splits(assign_folds(codes, n_folds, rng, units)) for _ in range(n_repeats)]
    else:
        repeats = [time_splits(times, n_folds, units)]
    # An early period may have nothing to learn from.
    repeats = [[s for s in splits if len(pd.unique(codes[s[0]])) > 1] for splits in repeats]
    if not all(repeats):
        raise ValueError("the groups or times leave no fold with two classes to learn from")
    return repeats


def units_by_class(targets: Targets, units: np.ndarray) -> np.ndarray:
    """Return how many units have rows of each class."""
    n_classes = len(targets.classes)
    return np.bincount(pd.unique(units * n_classes + targets.codes) % n_classes)


def _count_folds(targets: Targets, units: np.ndarray | None, n_folds: int | None) -> int:
    sizes = targets.totals.astype(int) if units is None else units_by_class(targets, units)
    unit = "row" if units is None else "group"
    if len(sizes) < 2:
        raise ValueError(f"every row is of the class {targets.classes.item(0)!r}")
    if lone := targets.classes[sizes == 1].tolist():
        problem = f"cross-validation cannot find a class that has one {unit}: {lone[:10]}"
        if len(sizes) - len(lone) < 2:
            raise ValueError(problem)
        warnings.warn(problem, stacklevel=4)
    n_folds = n_folds or int(sizes[(sizes > 1) & ~find_strays(targets)].min(initial=N_FOLDS))
    if n_folds > sizes.max():
        raise ValueError(
            f"{n_folds} folds are more than the {sizes.max()} {unit}s of the largest class"
        )
    return n_folds
