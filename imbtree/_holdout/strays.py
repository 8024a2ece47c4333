"""Stray classes: those of so few rows that they may be mistyped labels.

One of a row or two cannot be held out, so scores, folds and costs pass over it. A somewhat larger
one is scored, but a tree learns it only if some column sets it apart.
"""

import numpy as np

from imbtree._data import Targets, rarest
from imbtree._holdout.objectives import read_objective

STRAY_ROWS = 2
RATIO = 10  # a small class has at most a tenth of the rows of the second largest class
MAX_ROWS = 19
MAX_ROWS_AMONG_MANY = 3  # where more than two classes would remain, and the harm is small


def find_small_classes(totals: np.ndarray) -> np.ndarray:
    """Tell which of three or more classes are small enough for a tree to doubt."""
    is_small = (totals <= MAX_ROWS) & (RATIO * totals <= np.sort(totals)[-2])
    return is_small & (totals <= MAX_ROWS_AMONG_MANY) if (~is_small).sum() > 2 else is_small


def find_strays(targets: Targets) -> np.ndarray:
    """Tell which classes are strays or too small to be scored, beside two others that are not."""
    is_small = targets.totals <= STRAY_ROWS
    if targets.is_stray is not None:
        is_small |= targets.is_stray
    return is_small & (np.count_nonzero(~is_small) > 1)


def scored_positive(targets: Targets) -> int:
    """Return the positive class or, if it is a stray, the rarest of the others."""
    is_stray = find_strays(targets)
    rare = rarest(np.where(is_stray, np.inf, targets.totals))
    return rare if is_stray[targets.positive] else targets.positive


def class_costs(objective: str, targets: Targets) -> np.ndarray:
    """Return the cost of missing each class. A stray's row costs as much as a common one."""
    costs, scales = read_objective(objective).costs(targets.masses), targets.masses / targets.totals
    common = targets.totals.argmax()
    return np.where(find_strays(targets), costs[common] * scales[common] / scales, costs)
