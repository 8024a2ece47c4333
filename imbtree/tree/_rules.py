"""What the estimators tell the compiled core."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

UNLIMITED = 2**31 - 1


class Pruning(IntEnum):
    """How the risk of a leaf is estimated."""

    NONE = 0
    PESSIMISTIC = 1
    COVERAGE = 2
    HELD_OUT = 3


class Classes(NamedTuple):
    """How to weigh the classes. The arrays have one entry per class."""

    factors: np.ndarray  # multiply the class's weight wherever growth scores or compares it
    scales: np.ndarray  # multiply it in the probabilities
    costs: np.ndarray  # of missing a row of the class; the least positive one is 1
    tie_order: np.ndarray
    is_relative: bool = False  # a row is one row, whatever it weighs
    design_effect: float = 1.0


# A value for each rule that differs from the core's default. _core/data/rules.pxd lists them.
Rules = dict[str, Any]


class Plan(NamedTuple):
    """All that a tree's parameters say about a fit, but for its seed."""

    rules: Rules
    classes: Classes
    costs: np.ndarray  # at the scale that the user sees
    may_even_costs: bool


# What it takes to make any tree the one test that suits the weights best.
PLAIN_STUMP = Rules(
    max_depth=1, pruning=Pruning.NONE, balance=0, coverage=0, shift=0, smoothing=0, seen_only=False
)
