"""What `predict` can aim at: a metric, or a target such as "recall>=0.95"."""

import re
from typing import NamedTuple

import numpy as np

from imbtree._tree import portable_power
from imbtree._utils import params

SIGNS = {"recall": ">=", "precision": ">=", "top": "=", "p": ">="}
_TARGET = re.compile(
    r"\s*(recall|precision|top|p)\s*([<>=≥]*)\s*(-?(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?)\s*(%?)\s*", re.I
)
_FORMS = (
    "'gmean', 'f2', 'f1' or a target such as 'recall>=0.95', 'precision>=0.5', 'top=0.02' or "
    "'p>=0.2'"
)

OBJECTIVE_DOC = """\
objective : str, default="gmean"
        What `predict` aims at. "gmean", "f2" and "f1" give ever fewer false alarms. A target for
        the positive class is written "recall>=0.95", "precision>=0.5", "top=0.02" (flag that share
        of the rows) or "p>=0.2" (flag from that probability up)."""


def powers(bases: np.ndarray, exponent: float) -> np.ndarray:
    """Return `bases ** exponent`, with the same bits on every platform."""
    return np.array([portable_power(base, exponent) for base in bases.tolist()])


class Objective(NamedTuple):
    exponent: float  # missing a row of a class that is r times rarer costs r ^ exponent
    beta: float | None = None  # of an F-score
    measure: str | None = None  # of a target: a key of `SIGNS`
    level: float = 0.0

    def __str__(self) -> str:
        if self.measure:
            return f"{self.measure}{SIGNS[self.measure]}{self.level:.12g}"
        return f"f{self.beta}" if self.beta else "gmean"

    def costs(self, masses: np.ndarray, positive: int | None = None) -> np.ndarray:
        """Return the cost of missing a row of each class, given the classes' weights.

        A target starts from these, and then moves the cost of the positive class.
        """
        if self.beta and positive is not None and masses[positive] == masses.max() > masses.min():
            # The F-score of the largest class is near 1, so its best threshold is 1 / (1 + beta^2).
            return np.where(np.arange(len(masses)) == positive, float(self.beta**2), 1.0)
        return powers(masses.max() / masses, self.exponent)


OBJECTIVES = {"gmean": Objective(1.0), "f2": Objective(0.75, beta=2), "f1": Objective(0.5, beta=1)}


def read_objective(text: object, class_weight: object = None) -> Objective:
    """Parse an `objective`, or raise ValueError. A target cannot stand beside a `class_weight`."""
    if isinstance(text, str) and text in OBJECTIVES:
        return OBJECTIVES[text]
    if not (match := isinstance(text, str) and _TARGET.fullmatch(text)):
        raise ValueError(f"The 'objective' parameter must be {_FORMS}. Got {text!r} instead.")
    measure, sign, level = match[1].lower(), match[2], float(match[3])
    meant = Objective(1.0, None, measure, level / 100 if match[4] or level > 1 else level)
    if not 0 < meant.level <= 1:
        raise ValueError(f"The objective {text!r} needs a number above 0 and at most 1.")
    if sign != SIGNS[measure] or meant.level != level:
        raise ValueError(
            f"The objective {text!r} must be written with {SIGNS[measure]} and a fraction of 1, "
            f"as in '{meant}'."
        )
    if class_weight is not None:
        raise ValueError(
            f"objective={text!r} and class_weight both set the threshold. Give only one of them."
        )
    return meant


OBJECTIVE = params.Allowed(
    lambda value: (
        isinstance(value, str)
        and (value in OBJECTIVES or (_TARGET.fullmatch(value) and read_objective(value)))
    ),
    _FORMS,
)
