"""From labels and sample weights to class codes, evidence and the weight of each class."""

import math
import numbers
import warnings
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import DataConversionWarning

from imbtree._data.containers import as_array, as_frame, frame_series, read_series
from imbtree._data.values import (
    Factor,
    RawColumn,
    factorize,
    is_missing,
    kinds_in,
    position_table,
    take_rows,
)

# Labels from 0 up to this are counted as they are, with no search for the distinct ones.
_MAX_COUNTED_LABEL = 1024
_MAX_PIECES = 2_000_000
_MAX_TOTAL_WEIGHT = 1e15  # past it, doubles stop counting single rows
_LEAST_RELATIVE = 1e-30  # boosting drives weights toward 0, and float32 would reach it


@dataclass(frozen=True)
class Targets:
    """The labels and weights of the rows that have positive weight.

    Frequency weights count rows, and stand as given. Relative weights are taken apart: `weights`
    average 1 within each class, so that `totals` count rows, and `class_scales` hold the rest.

    Attributes
    ----------
    classes : ndarray
        The classes of those rows, sorted.
    codes : ndarray of int32
        Each row's index into `classes`.
    weights : ndarray of float64 or None
        Each row's weight as evidence, or None if all are 1.
    rows : ndarray or None
        The rows' indices in the input, or None if none was dropped.
    totals : ndarray of float64
        The sum of `weights` in each class.
    tie_order : ndarray of int32
        The indices of the classes in their declared order, which settles ties.
    n_declared : int
        The number of classes, counting those that a categorical dtype declares and no row has.
    n_rows : int
        The number of rows in the input.
    positive : int
        The index of the positive class: `pos_label`, or else the one with the least total.
    class_scales : ndarray of float64 or None
        The factor that the relative weights of each class share, or None if all are 1.
    is_relative : bool
        Whether a row is one row whatever it weighs.
    is_stray : ndarray of bool or None
        The tiny classes that no column accounts for, if they were looked for.
    """

    classes: np.ndarray
    codes: np.ndarray
    weights: np.ndarray | None
    rows: np.ndarray | None
    totals: np.ndarray
    tie_order: np.ndarray
    n_declared: int
    n_rows: int
    positive: int
    class_scales: np.ndarray | None = None
    is_relative: bool = False
    is_stray: np.ndarray | None = None

    @property
    def masses(self) -> np.ndarray:
        """The weight of each class, from which its base rate follows."""
        return self.totals if self.class_scales is None else self.totals * self.class_scales

    @property
    def full_weights(self) -> np.ndarray | None:
        """Each row's weight with its class's scale, or None if all are 1."""
        if self.class_scales is None:
            return self.weights
        return self.class_scales[self.codes] * (1 if self.weights is None else self.weights)

    def order_by_size(self) -> np.ndarray:
        """Return a tie order in which a node that is no better than chance flags nothing."""
        return self.tie_order[np.argsort(-self.totals[self.tie_order], kind="stable")]

    def design_effect(self) -> float:
        """Return the weight that is worth one row of evidence, which uneven weights raise (Kish).

        A rare class counts most, since its rows decide how sure a rate is.
        """
        if self.weights is None or not self.is_relative:
            return 1.0
        effects = np.bincount(self.codes, self.weights**2) / self.totals
        others = self.totals.sum() - self.totals
        return max(float(np.average(effects, weights=others)), 1.0) if others.any() else 1.0

    def in_pieces(self) -> tuple["Targets", np.ndarray | None]:
        """Cut each row into as many equal pieces as it has copies, or fewer if they would be many.

        Returns the targets with the weight of one piece of each row, and each row's number of
        pieces, which is None if no row is heavy enough to cut.
        """
        unit = max(1, self.totals.sum() / _MAX_PIECES)
        if self.weights is None or self.is_relative or self.weights.max() < 2 * unit:
            return self, None
        copies = np.maximum(self.weights // unit, 1).astype(np.intp)
        return replace(self, weights=self.weights / copies), copies

    def subset(self, rows: np.ndarray) -> "Targets":
        """Return the targets of some of the kept rows, among which every class must be."""
        codes, weights = self.codes[rows], None if self.weights is None else self.weights[rows]
        totals = _count_classes(codes, weights)
        return replace(
            self, codes=codes, weights=weights, rows=None, totals=totals, n_rows=len(rows)
        )


def read_targets(
    y: ArrayLike,
    sample_weight: ArrayLike | None = None,
    weight_kind: str = "frequency",
    pos_label: Hashable = None,
) -> Targets:
    """Check and encode the labels and weights of a fit. `weight_kind` may be "relative"."""
    labels = _read_labels(y)
    n_rows = len(labels.codes if isinstance(labels, Factor) else labels)
    if n_rows == 0:
        raise ValueError("y has 0 sample(s) while a minimum of 1 is required.")
    given, rows = _read_positive_weights(sample_weight, n_rows)
    is_relative = weight_kind == "relative"
    weights = None if is_relative or given is None else _as_frequencies(given)
    labels = take_rows(labels, rows)

    if isinstance(labels, np.ndarray) and _is_countable(labels):
        codes = labels.astype(np.int32)
        totals = _count_classes(codes, weights)
        present = totals.nonzero()[0]
        classes = present.astype(labels.dtype)
        if len(present) < len(totals):
            codes, totals = position_table(present, len(totals)).take(codes), totals[present]
        tie_order, n_declared = np.arange(len(classes), dtype=np.int32), len(classes)
    else:
        classes, codes, tie_order, n_declared = _encode_labels(labels, rows)
        totals = _count_classes(codes, weights)
    scales = None
    if is_relative and given is not None:
        weights, scales = _as_relative(given, codes, totals)
    positive = rarest(totals) if pos_label is None else find_class(classes, pos_label)
    return Targets(
        classes, codes, weights, rows, totals, tie_order, n_declared, n_rows, positive, scales,
        is_relative,
    )  # fmt: skip


def find_class(classes: np.ndarray, pos_label: Hashable) -> int:
    """Return the index of `pos_label`, or raise ValueError."""
    labels = classes.tolist()
    if not isinstance(pos_label, Hashable) or pos_label not in labels:
        raise ValueError(f"pos_label={pos_label!r} is not one of the classes {labels}.")
    return labels.index(pos_label)


def rarest(totals: np.ndarray) -> int:
    """Return the index of the rarest class, and the last of them on a tie."""
    weights = totals.tolist()
    # Balanced weights tie only up to rounding, which must not pick the class.
    least = min(weights) * (1 + 1e-9)
    return max(c for c in range(len(weights)) if weights[c] <= least)


def _count_classes(codes: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    if weights is None and codes.max() == 1:  # ten times as fast as bincount
        n_second = np.count_nonzero(codes)
        return np.array([len(codes) - n_second, n_second], np.float64)
    return np.bincount(codes, weights).astype(np.float64, copy=False)


def read_weights(sample_weight: ArrayLike | None, n_rows: int) -> np.ndarray:
    """Return one checked float64 weight per row, as given."""
    weights = as_array(sample_weight)
    if weights.dtype.kind not in "biufO":
        raise ValueError(f"sample_weight must be real numbers, got the dtype {weights.dtype}.")
    try:
        weights = weights.astype(np.float64, order="C", copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"sample_weight must be real numbers: {error}.") from None
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight has the shape {weights.shape}, expected ({n_rows},).")
    largest = float(weights.max())
    if not (weights.min() >= 0 and largest < math.inf):
        row = np.argmin(np.isfinite(weights) & (weights >= 0))
        raise ValueError(
            f"sample_weight must be finite and not negative, got {weights[row]} in row {row}."
        )
    if largest == 0:
        raise ValueError("sample_weight is zero for every row: at least one must be positive.")
    if largest * n_rows == math.inf:
        raise ValueError(f"sample_weight has values too large to add up, such as {largest}.")
    return weights


def _read_positive_weights(
    sample_weight: ArrayLike | None, n_rows: int
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return the positive weights, and the rows that have them unless all do."""
    if sample_weight is None:
        return None, None
    weights = read_weights(sample_weight, n_rows)
    rows = None if weights.all() else weights.nonzero()[0]
    return weights if rows is None else weights[rows], rows


def _as_frequencies(weights: np.ndarray) -> np.ndarray | None:
    """Scale positive weights to average at least 1."""
    # Equal weights are caught first, since dividing by their rounded mean need not give 1.
    if weights[0] <= 1 and weights.min() == weights.max():
        return None
    if (total := weights.sum()) > _MAX_TOTAL_WEIGHT:
        raise ValueError(
            f"sample_weight adds up to {total:g}, over the limit of {_MAX_TOTAL_WEIGHT:g}. "
            "Weights count rows, so scale them down."
        )
    mean = total / len(weights)
    return weights / mean if mean < 1 else np.require(weights, requirements="A")


def _as_relative(
    weights: np.ndarray, codes: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return weights that average 1 in each class, and the classes' scales. None stands for 1s."""
    means = np.bincount(codes, weights) / sizes
    return unless_ones(weights / means[codes]), unless_ones(
        means / np.average(means, weights=sizes)
    )


def unless_ones(relative: np.ndarray) -> np.ndarray | None:
    """Return relative weights without the last bits, in which the unit would show; None for 1s."""
    rounded = np.maximum(relative, _LEAST_RELATIVE).astype(np.float32)
    return None if (rounded == 1).all() else rounded.astype(np.float64)


def _read_labels(y: Any) -> RawColumn:
    if type(y) is np.ndarray and y.ndim == 1:
        return y
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if (labels := read_series(y, nominal=True)) is not None:
        return labels
    if sparse.issparse(y):
        raise ValueError("y must be a dense array of labels, got a sparse matrix.")
    frame = as_frame(y)
    table = as_array(y) if frame is None else frame
    if len(table.shape) == 2 and table.shape[1] == 1:
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Pass it with the shape "
            "(n_samples,), for example by using ravel().",
            DataConversionWarning,
            stacklevel=4,
        )
        return table[:, 0] if frame is None else _read_labels(frame_series(frame)[0])
    if not table.shape:
        raise ValueError(f"y should be a 1d array of labels, one for each row, got {y!r}.")
    if len(table.shape) != 1:
        raise ValueError(
            f"y should be a 1d array of labels, got the shape {table.shape}. "
            "Multi-output targets are not supported."
        )
    # NumPy turns a list's numbers and NaNs into text if any of it is text.
    is_coerced = isinstance(y, list | tuple) and table.dtype.kind == "U"
    if is_coerced and not all(issubclass(kind, str) for kind in set(map(type, y))):
        return np.array(y, dtype=object)
    return table


def _is_countable(labels: np.ndarray) -> bool:
    if labels.dtype.kind in "iu":
        # The bitwise or is negative if any label is, so one pass checks both bounds.
        return 0 <= int(np.bitwise_or.reduce(labels)) < _MAX_COUNTED_LABEL
    return labels.dtype.kind == "b"


def _encode_labels(
    labels: RawColumn, rows: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """Return the classes, the rows' codes, the tie order and the number of declared classes."""
    try:
        factor = factorize(labels)
        values = factor.values
        present = [i for i in factor.present() if not is_missing(values[i])]
        _check_classes([values[i] for i in present])
        present.sort(key=values.__getitem__)
    except TypeError as error:
        raise ValueError(f"Unknown label type in y: {error}") from None
    codes = position_table(present, len(values)).take(factor.codes)
    if codes.min() < 0:
        row = codes.argmin() if rows is None else rows[codes.argmin()]
        raise ValueError(f"y contains NaN or another missing label, first in row {row}.")

    classes = np.fromiter((values[i] for i in present), object, len(present))
    if isinstance(labels, np.ndarray) and labels.dtype.kind != "O":
        classes = classes.astype(labels.dtype)
    elif isinstance(classes[0], numbers.Real | np.bool_):
        classes = np.array(classes.tolist())
    if factor.declared:
        return classes, codes, np.argsort(present).astype(np.int32), len(values)
    return classes, codes, np.arange(len(classes), dtype=np.int32), len(classes)


def _check_classes(classes: list[Any]) -> None:
    examples = kinds_in(classes)
    if "numeric" not in examples:
        return
    if "text" in examples:
        raise ValueError(
            f"Unknown label type: y mixes numbers such as {examples['numeric']!r} and text such "
            f"as {examples['text']!r}."
        )
    for label in classes:
        if abs(label) == math.inf:
            raise ValueError("y contains infinity.")
        if label != int(label):
            raise ValueError(
                f"Unknown label type: continuous. y has the value {label}, but a classifier needs "
                "classes: whole numbers, booleans or text."
            )
