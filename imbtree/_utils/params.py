"""Checks of constructor parameters. scikit-learn's own machinery for this is private."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, is_regressor
from sklearn.utils import check_random_state

Seed = int | np.random.RandomState | None

INTEGERS = (int, np.integer)
FRACTIONS = (float, np.floating)


class Allowed(NamedTuple):
    """A set of values, and the words for it."""

    contains: Callable[[Any], object]
    description: str

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(
            lambda value: self.contains(value) or other.contains(value),
            f"{self.description} or {other.description}",
        )


def one_of(*options: str | None) -> Allowed:
    return Allowed(
        lambda value: (value is None or isinstance(value, str)) and value in options,
        " or ".join(map(repr, options)),
    )


def integer(least: int) -> Allowed:
    return Allowed(
        lambda value: isinstance(value, INTEGERS) and type(value) is not bool and value >= least,
        f"an integer of at least {least}",
    )


def real(low: float, high: float = math.inf, ends: str = "[)") -> Allowed:
    """A number in an interval. `ends` are its two brackets."""
    closed = {end for end, bracket in zip((low, high), ends, strict=True) if bracket in "[]"}
    return Allowed(
        lambda value: (
            isinstance(value, INTEGERS + FRACTIONS)
            and type(value) is not bool
            and (low < value < high or value in closed)
        ),
        f"a number in {ends[0]}{low}, {high}{ends[1]}",
    )


def fraction(ends: str) -> Allowed:
    """A float between 0 and 1. The integer 1 is a count, not a fraction."""
    interval = real(0, 1, ends)
    return Allowed(
        lambda value: isinstance(value, FRACTIONS) and interval.contains(value),
        f"a float in {ends[0]}0, 1{ends[1]}",
    )


def instance_of(types: type | tuple[type, ...], description: str) -> Allowed:
    return Allowed(lambda value: isinstance(value, types), description)


NONE = one_of(None)
BOOLEAN = instance_of((bool, np.bool_), "True or False")
N_JOBS = NONE | Allowed(
    lambda value: isinstance(value, INTEGERS) and value != 0, "a non-zero integer"
)
CLASS_WEIGHT = one_of(None, "balanced") | instance_of(dict, "a dict")
MONOTONIC_CST = NONE | instance_of((dict, list, tuple, np.ndarray), "a dict, a list or an array")
WEIGHT_KIND = one_of("relative", "frequency")
RANDOM_STATE = NONE | integer(0) | instance_of(np.random.RandomState, "a RandomState")
CLASSIFIER = Allowed(
    lambda value: (
        hasattr(value, "fit")
        and hasattr(value, "get_params")
        and not isinstance(value, type)
        and not (hasattr(value, "__sklearn_tags__") and is_regressor(value))
    ),
    "a scikit-learn classifier",
)


def draw_seed(random_state: Seed) -> int:
    """Return a seed for any `random_state`. An integer is its own, which is much quicker."""
    if isinstance(random_state, INTEGERS):
        return int(random_state) % 2**64
    return int(check_random_state(random_state).randint(2**31 - 1))


def check_classes(name: str, values: Mapping[Any, Any], classes: list[Any]) -> None:
    """Raise ValueError if a parameter that is keyed by class seems to misspell one."""
    known = set(classes)
    unknown = [label for label in values if label not in known]
    # With every class named, a spare one is no typo: a fold of the data may just lack it.
    if unknown and not values.keys() >= known:
        raise ValueError(f"{name} names {unknown}, but the classes are {classes}.")


def check_params(estimator: BaseEstimator) -> None:
    """Raise ValueError, naming the parameter, if one has a value outside the class's `_allowed`."""
    for name, values in estimator._allowed.items():
        if not values.contains(value := getattr(estimator, name)):
            raise ValueError(
                f"The {name!r} parameter of {type(estimator).__name__} must be "
                f"{values.description}. Got {value!r} instead."
            )
