"""Reads `monotonic_cst`, for every estimator that takes it."""

from typing import Any

import numpy as np

from imbtree._data import Schema, Targets, find_class

MONOTONIC_DOC = """\
monotonic_cst : array-like of shape (n_features,) or dict, optional
        1 for a column with which the probability of `pos_label` may only rise, -1 for one with
        which it may only fall, and 0 for a free one. A dict names the constrained columns.
        Without `pos_label` it is about `classes_[1]`, as in scikit-learn. Two classes only."""


def read_directions(model: Any, schema: Schema, targets: Targets) -> tuple[int, ...]:
    """Return each column's direction for `classes_[1]`, or nothing if all are free."""
    if model.monotonic_cst is None:
        return ()
    signs = _by_column(model.monotonic_cst, schema)
    if not signs.any() or len(targets.classes) == 1:
        return ()
    if len(targets.classes) > 2:
        raise ValueError(f"monotonic_cst needs two classes, but y has {len(targets.classes)}.")
    for j, origin in schema.origins.items():
        if signs[j] and not origin.is_ordered and schema[j].levels not in ((), (False, True)):
            raise ValueError(
                f"monotonic_cst constrains the column {schema.names[j]!r}, whose levels have no "
                "order. Make it an ordered categorical, or numbers."
            )
    return tuple((signs if constrained_class(model, targets) else -signs).tolist())


def constrained_class(model: Any, targets: Targets) -> int:
    """Return the index of the class whose probability `monotonic_cst` is about."""
    if model.pos_label is not None:
        return find_class(targets.classes, model.pos_label)
    labels = targets.classes.tolist()
    if targets.positive == 0 and labels not in ([0, 1], [-1, 1]):
        raise ValueError(
            f"monotonic_cst may be about the rarest class, {labels[0]!r}, or about {labels[1]!r}, "
            "as in scikit-learn. Name its class with pos_label."
        )
    return 1


def _by_column(constraints: Any, schema: Schema) -> np.ndarray:
    if isinstance(constraints, dict):
        known = set(schema.frame_names or ())
        if unknown := [name for name in constraints if name not in known]:
            advice = "" if known else " X has no column names, so give an array."
            raise ValueError(
                f"monotonic_cst names columns that X does not have: {unknown}.{advice}"
            )
        constraints = [constraints.get(name, 0) for name in schema.names]
    signs = np.array(constraints, object)
    if signs.shape != (schema.n_features,):
        raise ValueError(
            f"monotonic_cst has shape {signs.shape}, but X has {schema.n_features} columns."
        )
    if wrong := [sign for sign in signs if sign not in (-1, 0, 1)]:
        raise ValueError(f"monotonic_cst must hold only -1, 0 or 1, got {wrong[0]!r}.")
    return signs.astype(int)
