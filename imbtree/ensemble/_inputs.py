"""The arguments of an ensemble's fit, checked and made ready."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from imbtree._data import TableLike, Targets, read_targets, warn_if_reordered
from imbtree._holdout import (
    check_pair,
    merge_copies,
    read_class_weight,
    read_groups,
    read_objective,
)
from imbtree._utils import params
from imbtree.tree import stray_probe, without_strays


class FitInput(NamedTuple):
    targets: Targets  # without stray classes, and under frequencies with copies merged
    groups: np.ndarray | None
    classes: np.ndarray  # with the stray ones
    positions: np.ndarray | None  # in X, of the rows before merging; None for all of X
    stand_ins: np.ndarray | None  # for each of those, the merged row


def read_fit(
    model: Any,
    X: TableLike,
    y: ArrayLike,
    sample_weight: ArrayLike | None,
    groups: ArrayLike | None,
    categorical_features: Any,
) -> FitInput:
    """Check a model's parameters, and read the labels, weights and groups by them."""
    params.check_params(model)
    given = read_targets(y, sample_weight, model.weight_kind, model.pos_label)
    warn_if_reordered(X, y, sample_weight)
    read_class_weight(model.class_weight, given)
    targets = without_strays(model, X, given, lambda: stray_probe(categorical_features))
    check_pair(read_objective(model.objective, model.class_weight), len(targets.classes))
    positions, codes, stand_ins = targets.rows, read_groups(groups, targets), None
    if not targets.is_relative:
        targets, codes, stand_ins = merge_copies(X, targets, codes)
    return FitInput(targets, codes, given.classes, positions, stand_ins)
