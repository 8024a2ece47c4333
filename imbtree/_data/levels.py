"""Which level of a nominal column a value stands for. The answer depends on that value alone."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from narwhals.dependencies import get_pandas

from imbtree._data.values import Level, as_level, kind_of

MISSING = -1
_TIMES = frozenset({"datetime", "duration"})
_TRUTHS = {"false": 0, "true": 1}
_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class LevelCodes:
    """Looks values up among a column's levels. Any other value gets the code `unlisted`.

    Parameters
    ----------
    levels : tuple
        The levels, in the order of their codes.
    kinds : tuple of str
        The kinds of value that the training column held, if they are known.
    is_complete : bool
        Whether every training value is among the levels.
    """

    def __init__(
        self, levels: tuple[Level, ...], kinds: tuple[str, ...], is_complete: bool
    ) -> None:
        self.levels, self.unlisted, self.is_complete = levels, len(levels), is_complete
        self.kinds = {"numeric" if kind == "boolean" else kind for kind in kinds}
        for level_type in set(map(type, () if kinds else levels)):
            self.kinds |= {"text", *_TIMES} if level_type is str else {"numeric"}
        self._exact: dict[Any, int] = dict(zip(levels, range(len(levels)), strict=True))
        # Dates are kept in their printed form, which text must not match.
        self._plain = self._exact if not self.kinds or self.kinds - _TIMES else {}

    def look_up(self, values: list[Any]) -> list[int | None]:
        """Return the code of each value that needs no conversion, and None for the others."""
        types = set(map(type, values))
        if types == {str} and "text" in self.kinds and not self._numbers.codes:
            return list(map(self._exact.get, values, repeat(self.unlisted)))
        if types <= {str, int, bool, float}:
            return list(map(self._plain.get, values))
        return [None] * len(values)

    def code_of(self, value: Any) -> int:
        """Return a value's code, or raise ValueError if the column cannot hold such a value."""
        if type(value) is str and (code := self._plain.get(value)) is not None:
            return code
        kind = kind_of(value)
        if kind is None:
            return MISSING
        kind, level = "numeric" if kind == "boolean" else kind, as_level(value)
        is_foreign = bool(self.kinds) and kind not in self.kinds
        if is_foreign and (kind in _TIMES or self.kinds <= _TIMES):
            raise self._foreign(value, kind)
        if (code := self._exact.get(level)) is not None:
            return code
        if is_foreign and kind == "text":
            if (number := _parse_number(level)) is None:
                raise self._foreign(value, kind)
            if number != number:  # a gap that NumPy turned into text
                return MISSING
        elif is_foreign and self.is_complete and not self._spellings.codes:
            raise self._foreign(value, kind)
        found = self.find(level) or [self._exact[s] for s in _respell(value) if s in self._exact]
        if len(found) > 1:
            first, second = (self.levels[code] for code in found[:2])
            raise ValueError(
                f"got {value!r}, which could be the level {first!r} or {second!r}. "
                "Give the column the type that it had in training."
            )
        return found[0] if found else self.unlisted

    def find(self, level: Any) -> list[int]:
        """Return the levels that have the value of a number, or of its text, in another form."""
        if not isinstance(level, str):
            return self._numbers.find(level) or self._spellings.find(level)
        return self._numbers.find(_parse_number(level)) if self._numbers.codes else []

    def _foreign(self, value: Any, kind: str) -> ValueError:
        example = f", such as {self.levels[0]!r}" if self.levels else ""
        return ValueError(
            f"got the {kind} value {value!r}, but its levels are "
            f"{' and '.join(sorted(self.kinds))} values{example}."
        )

    @cached_property
    def _numbers(self) -> "_Numbers":
        return _Numbers(None if isinstance(level, str) else level for level in self.levels)

    @cached_property
    def _spellings(self) -> "_Numbers":
        return _Numbers(_parse_number(v) if isinstance(v, str) else None for v in self.levels)


class _Numbers:
    """Finds numbers by value, or else as the float32 and float64 copies of one reading."""

    def __init__(self, numbers: Iterable[Any]) -> None:
        self.codes: dict[Any, list[int]] = defaultdict(list)
        self._narrowed: dict[Any, list[int]] = defaultdict(list)
        for code, number in enumerate(numbers):
            if number is not None:
                self.codes[number].append(code)
                if (narrowed := _as_float32(number)) is not None:
                    self._narrowed[narrowed].append(code)

    def find(self, number: Any) -> list[int]:
        return (
            self.codes.get(number)
            or self._narrowed.get(number)
            or self.codes.get(_as_float32(number), [])
        )


def _as_float32(number: Any) -> float | None:
    """Round a reading to float32. Whole numbers are identifiers, whose neighbours stay apart."""
    if type(number) is not float or not abs(number) <= _LARGEST_FLOAT32:
        return None
    narrowed = float(np.float32(number))
    return None if narrowed.is_integer() and abs(narrowed) < 2**64 else narrowed


def _parse_number(text: Any) -> float | None:
    if "_" in text:  # Python would read 1_2 as twelve
        return None
    try:
        return int(text) if text.lstrip("+-").isdecimal() else float(text)
    except ValueError:
        return _TRUTHS.get(text.lower())


def _respell(value: Any) -> set[str]:
    """Return the printed forms of an interval, whose whole ends pandas turns to floats by a gap."""
    pd = get_pandas()
    if pd is None or not isinstance(value, pd.Interval):
        return set()
    ends = value.left, value.right
    if not all(kind_of(end) == "numeric" and float(end).is_integer() for end in ends):
        return set()
    return {str(pd.Interval(*map(number, ends), value.closed)) for number in (int, float)}
