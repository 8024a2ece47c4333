"""What a branch, or several along a path, asks of one column."""

import math
from itertools import accumulate
from typing import NamedTuple

from imbtree._input.schema import Column
from imbtree.export._words import name_text, value_text


class Interval(NamedTuple):
    """The values above `low` and up to `high`."""

    low: float = -math.inf
    high: float = math.inf

    def merge(self, other: "Interval") -> "Interval":
        return Interval(max(self.low, other.low), min(self.high, other.high))

    def holds(self, value: float) -> bool:
        return self.low < value <= self.high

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

    def holds(self, code: float) -> bool:
        return not math.isnan(code) and (code in self.codes) != self.negated

    def text(self, column: Column, width: float = math.inf) -> str:
        """Write the condition. Levels past `width` characters are only counted."""
        name = name_text(column.name)
        levels = [name_text(column.levels[code]) for code in sorted(self.codes)]
        if len(levels) == 1:
            return f"{name} {'!=' if self.negated else '='} {levels[0]}"
        n_shown = max(1, sum(end <= width for end in accumulate(len(x) + 2 for x in levels)))
        if n_shown < len(levels) - 1:
            levels[n_shown:] = [f"+{len(levels) - n_shown} more"]
        return f"{name} {'not in' if self.negated else 'in'} {{{', '.join(levels)}}}"


Condition = Interval | Levels
