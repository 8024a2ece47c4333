"""Which levels of a nominal column an export must hold, and the values that mean each."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np

from imbtree._data import Level, Schema, kind_of


class Lookup:
    """The values that prediction takes for some levels of a column, each with its level's code.

    Attributes
    ----------
    kinds : set of str
        Among "text", "numeric", "boolean", "datetime" and "duration": what the column held.
    levels : dict
        The levels themselves.
    numbers : dict
        The numbers that they are or spell, and the float32 copies of those.
    singles : dict
        The float32 numbers that stand for every float64 that rounds to them.
    """

    def __init__(self, schema: Schema, feature: int, codes: Iterable[int]) -> None:
        levels, encoder = schema.type_of(feature)[1], schema.codes_of(feature)
        self.kinds = set(schema.origin_of(feature).kinds) or {str(kind_of(x)) for x in levels}
        self.levels = {levels[code]: code for code in sorted(codes)}
        self.numbers = {
            number: code
            for level, code in self.levels.items()
            for number in _candidates(level)
            if encoder.find(number) == [code]
        }
        self.singles = {
            number: code
            for number, code in self.numbers.items()
            if is_float32(number) and encoder.find(math.nextafter(number, 0)) == [code] and number
        }

    @property
    def is_numeric(self) -> bool:
        return bool(self.kinds) and self.kinds <= {"numeric", "boolean"}


def is_float32(number: Any) -> bool:
    """Tell whether float32 holds a number exactly."""
    return _narrow(number) == number


def _narrow(number: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(number))


def _candidates(level: Level) -> list[Any]:
    """Return the numbers that might mean a level."""
    if isinstance(level, int):
        return [level]
    with suppress(ValueError):
        if math.isfinite(number := float(level)):
            return [number, _narrow(number)]
    return []
