"""The confusion matrix, the choice of the positive class, and the metrics that follow from them."""

import math
import numbers
import warnings
from collections.abc import Hashable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics
from sklearn.exceptions import UndefinedMetricWarning

from imbtree._data import Targets, rarest, read_targets, read_weights
from imbtree.metrics import _formulas as formulas

ZeroDivision = Literal["warn"] | float


class TrueLabels:
    """The true labels, coded among all known classes, and which class is the positive one."""

    def __init__(
        self,
        y_true: ArrayLike,
        pos_label: Hashable,
        sample_weight: ArrayLike | None,
        classes: Any,
        predicted: Any = (),
    ) -> None:
        self.targets = read_targets(y_true)
        self.weights = None
        if sample_weight is not None:
            self.weights = read_weights(sample_weight, self.targets.n_rows)
        self.is_named = pos_label is not None
        self.given_classes = None if classes is None else np.asarray(classes).tolist()
        known = {*self.targets.classes.tolist(), *(self.given_classes or ())}
        try:
            self.classes = sorted(known.union(predicted))
        except TypeError:
            raise ValueError(
                f"The labels mix types: {sorted(known.union(predicted), key=repr)}."
            ) from None
        if len(self.classes) == 1:
            # A lone class has a rarer counterpart, nameless unless pos_label names it.
            self.classes.append(None if pos_label == self.classes[0] else pos_label)
        self.index = {label: i for i, label in enumerate(self.classes)}
        self.codes = self.encode(self.targets)
        self.totals = np.bincount(self.codes, self.weights, len(self.classes))

        if pos_label is None:
            # Predictions have a say only if they must, so that all models are judged alike.
            choices = np.array(sorted(map(self.index.__getitem__, known)))
            choices = choices if len(choices) > 1 else np.arange(len(self.classes))
            n_rows = np.bincount(self.codes, minlength=len(self.classes))
            self.positive = int(choices[rarest(n_rows[choices])])
        elif pos_label in self.index:
            self.positive = self.index[pos_label]
        else:
            raise ValueError(f"pos_label={pos_label!r} is not one of the classes {self.classes}.")

    def encode(self, labels: Targets) -> np.ndarray:
        """Return each label's index among the known classes."""
        return np.array([self.index[label] for label in labels.classes.tolist()])[labels.codes]

    def checked(self, values: np.ndarray, name: str) -> np.ndarray:
        """Return the values, if there is one for each row."""
        if len(values) != self.targets.n_rows:
            raise ValueError(f"y_true has {self.targets.n_rows} rows and {name} has {len(values)}.")
        return values

    def auc(self, y_score: ArrayLike) -> float:
        """Return the positive class's area under the ROC curve, or the mean over many classes."""
        present = self.totals.nonzero()[0].tolist()
        is_mean = np.ndim(y_score) == 2 and len(self.classes) > 2
        ranked = present if is_mean else [self.positive]
        return float(np.mean([self._rank(metrics.roc_auc_score, y_score, c) for c in ranked]))

    def average_precision(self, y_score: ArrayLike) -> float:
        """Return the positive class's average precision."""
        return self._rank(metrics.average_precision_score, y_score, self.positive)

    def _rank(self, metric: Any, y_score: ArrayLike, c: int) -> float:
        scores = np.asarray(y_score, dtype=np.float64)
        if scores.ndim not in (1, 2):
            raise ValueError(f"y_score must have 1 or 2 dimensions, got the shape {scores.shape}.")
        columns = self.given_classes or self.classes
        if self.checked(scores, "y_score").ndim == 1:
            scores = self._toward_positive(scores, columns)
        else:
            if scores.shape[1] != len(columns) or None in columns:
                raise ValueError(
                    f"y_score has {scores.shape[1]} columns, which do not match the classes in the "
                    "labels. Name its columns with classes=model.classes_."
                )
            label = self.classes[c]
            # A model gives no chance to a class that it never saw.
            scores = scores[:, columns.index(label)] if label in columns else np.zeros(len(scores))
        return float(metric(self.codes == c, scores, sample_weight=self.weights))

    def _toward_positive(self, scores: np.ndarray, columns: list[Any]) -> np.ndarray:
        """Return a single column as the positive class's scores, unless it may be another's."""
        label = self.classes[self.positive]
        if self.is_named or columns[1:2] == [label] or len(self.targets.classes) == 1:
            return scores
        if columns not in ([0, 1], [-1, 1]):
            raise ValueError(
                f"y_score is a single column, which may belong to the rarest class, {label!r}, or "
                f"to another of {columns[:10]}. Name its class with pos_label, or pass the whole "
                "output of predict_proba."
            )
        # With such labels a lone score is by custom that of 1, whichever class is the rarer.
        if metrics.roc_auc_score(self.codes, scores) < 0.5:
            warnings.warn(
                f"y_score is read as the score of {columns[1]!r}, and ranks worse than chance. If "
                f"it is the score of {label!r}, pass pos_label={label!r}.",
                stacklevel=2,
            )
        return -scores


class Confusion:
    """A weighted confusion matrix. A method's `c` is the index of the class to take as positive."""

    def __init__(
        self,
        y_true: ArrayLike,
        y_pred: ArrayLike,
        pos_label: Hashable,
        sample_weight: ArrayLike | None,
        classes: Any,
        zero_division: ZeroDivision = "warn",
    ) -> None:
        is_nan = isinstance(zero_division, numbers.Real) and math.isnan(zero_division)
        if not (is_nan or zero_division in ("warn", 0, 1)):
            raise ValueError(f"zero_division must be 'warn', 0, 1 or nan, got {zero_division!r}.")
        self.zero_division = zero_division
        try:
            predictions = read_targets(y_pred)
        except ValueError as error:
            raise ValueError(f"y_pred must be class labels. {error}") from None
        self.truth = truth = TrueLabels(
            y_true, pos_label, sample_weight, classes, predictions.classes.tolist()
        )
        self.positive = truth.positive
        self.matrix = metrics.confusion_matrix(
            truth.codes,
            truth.checked(truth.encode(predictions), "y_pred"),
            labels=np.arange(len(truth.classes)),
            sample_weight=truth.weights,
        )

    def accuracy(self) -> float:
        return float(self.matrix.trace() / self.matrix.sum())

    def tpr(self, c: int) -> float:
        return self._divide(self.matrix[c, c], self.matrix[c].sum(), "TPR", "no row is", c)

    def tnr(self, c: int) -> float:
        others = np.delete(self.matrix, c, axis=0)
        true_negatives = np.delete(others, c, axis=1).sum()
        negatives = true_negatives + others[:, c].sum()
        return self._divide(true_negatives, negatives, "TNR", "every row is", c)

    def precision(self, c: int) -> float:
        predicted = self.matrix[:, c].sum()
        return self._divide(self.matrix[c, c], predicted, "Precision", "no prediction is", c)

    def fbeta(self, c: int, beta: float) -> float:
        if not (isinstance(beta, numbers.Real) and beta >= 0):
            raise ValueError(f"beta must be a number that is not negative, got {beta!r}.")
        blend = formulas.fbeta_divisor(self.matrix[c].sum(), self.matrix[:, c].sum(), beta)
        return self._divide(self.matrix[c, c], blend, "F-score", "no row or prediction is", c)

    def gmean(self) -> float:
        return float(formulas.gmean(self._recalls()))

    def bgm(self) -> float:
        return float(formulas.bgm(self._recalls()))

    def of_class(self, c: int) -> dict[str, float]:
        """Return the metrics that set one class against the rest."""
        rates = {"tpr": self.tpr(c), "tnr": self.tnr(c), "precision": self.precision(c)}
        return rates | {"f1": self.fbeta(c, 1), "f2": self.fbeta(c, 2)}

    def _recalls(self) -> np.ndarray:
        """Return the recall of each class that has rows. A lone class gets an undefined partner."""
        totals = self.truth.totals
        judged = totals.nonzero()[0].tolist()
        if len(judged) == 1:
            judged.append(int(totals.argmin()))
        return np.array([self.tpr(c) for c in judged])

    def _divide(self, part: float, whole: float, metric: str, reason: str, c: int) -> float:
        if whole > 0:
            return float(part / whole)
        if self.zero_division != "warn":
            return float(self.zero_division)
        label = self.truth.classes[c]
        warnings.warn(
            f"{metric} is undefined and set to 0, as {reason} of "
            f"{'a second class' if label is None else f'the class {label!r}'}. "
            "Use zero_division to choose the value.",
            UndefinedMetricWarning,
            stacklevel=5,
        )
        return 0.0
