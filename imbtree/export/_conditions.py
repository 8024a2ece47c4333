"""What a branch, or several along a path, asks of one column."""

import math
from itertools import accumulate
from typing import Any, NamedTuple

from imbtree._data import Column
from imbtree.export._words import name_text, value_text


class Interval(NamedTuple):
    """The values above `low` and up to `high`."""

    low: float = -math.inf
    high: float = math.inf

    def merge(self, other: "Interval") -> "Interval":
        return Interval(max(self.low, other.low), min(self.high, other.high))

    @property
    def is_empty(self) -> bool:
        return self.low >= self.high

    def text(self, column: Column, digits: int | None = None) -> str:
        name = name_text(column.name)
        if self.low == -math.inf:
            return f"{name} <= {value_text(self.high, column.kind, digits)}"
        low = value_text(self.low, column.kind, digits)
        if self.high == math.inf:
            return f"{name} > {low}"
        return f"{low} < {name} <= {value_text(self.high, column.kind, digits)}"


class Levels(NamedTuple):
    """The levels with these codes or, if `negated`, all the others."""

    codes: frozenset[int]
    negated: bool = False

    def merge(self, other: "Levels") -> "Levels":
        if self.negated and other.negated:
            return Levels(self.codes | other.codes, negated=True)
        if self.negated:
            return Levels(other.codes - self.codes)
        return Levels(self.codes - other.codes if other.negated else self.codes & other.codes)

    @property
    def is_empty(self) -> bool:
        return not (self.codes or self.negated)

    def text(self, column: Column, width: float = math.inf) -> str:
        """Write the condition. Levels past `width` characters are only counted."""
        name = name_text(column.name)
        if column.is_ordered and (text := self._range_text(column)):
            return text
        levels = [name_text(column.levels[code]) for code in sorted(self.codes)]
        if len(levels) == 1:
            return f"{name} {'!=' if self.negated else '='} {levels[0]}"
        n_shown = max(1, sum(end <= width for end in accumulate(len(x) + 2 for x in levels)))
        if n_shown < len(levels) - 1:
            levels[n_shown:] = [f"+{len(levels) - n_shown} more"]
        return f"{name} {'not in' if self.negated else 'in'} {{{', '.join(levels)}}}"

    def _range_text(self, column: Column) -> str | None:
        """Write a run of ordered levels by its ends, or return None if these are no run."""
        name, n_levels = name_text(column.name), len(column.levels)
        codes = set(range(n_levels)) - self.codes if self.negated else self.codes
        if not codes or max(codes) - min(codes) >= len(codes):
            return None
        first, last = (name_text(column.levels[end(codes)]) for end in (min, max))
        if len(codes) == 1:
            return f"{name} = {first}"
        if 0 in codes:
            return f"{name} <= {last}"
        return f"{name} >= {first}" if n_levels - 1 in codes else f"{first} <= {name} <= {last}"


class Condition(NamedTuple):
    """The `values` that pass whole, and the parts that pass of a gap and of an unseen level."""

    values: Interval | Levels
    gap: float
    unseen: float

    def merge(self, other: "Condition") -> "Condition":
        values: Any = self.values
        return Condition(
            values.merge(other.values), self.gap * other.gap, self.unseen * other.unseen
        )

    @property
    def admits_gap(self) -> bool:
        """Whether a gap passes whole, besides some values."""
        return self.gap == 1 and not self.values.is_empty

    def holds(self, value: float, column: Column) -> bool:
        """Tell whether a value that passes at all passes whole."""
        if math.isnan(value):
            return self.gap == 1
        if isinstance(self.values, Interval):
            return True
        if value == len(column.levels):
            return self.unseen == 1
        return (value in self.values.codes) != self.values.negated

    def text(self, column: Column, digits: int | None = None, width: float = math.inf) -> str:
        """Write the condition, with `digits` for a number and `width` for a list of levels."""
        name = name_text(column.name)
        if self.values.is_empty:
            if self.gap:
                return f"{name} is missing"
            return f"{name} is another level" if self.unseen else f"{name} in {{}}"
        if self.values in (Interval(), ANY_LEVEL):
            return f"{name} is not missing"
        if isinstance(self.values, Interval):
            text = self.values.text(column, digits)
        else:
            text = self.values.text(column, width)
        return f"{text} or missing" if self.admits_gap else text


ANY_LEVEL = Levels(frozenset(), negated=True)
