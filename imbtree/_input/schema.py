"""What a fitted model remembers about its columns."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

Kind = Literal["numeric", "datetime", "duration", "nominal"]
Level = str | bool | int | float
ColumnType = tuple[Kind, tuple[Level, ...]]

_NUMERIC: ColumnType = ("numeric", ())
MAX_COLUMNS = 50_000_000
_MAX_TABLED = 1024


@dataclass(frozen=True)
class Column:
    """One column. A nominal one has its levels in declared order, or else sorted."""

    name: str
    kind: Kind
    levels: tuple[Level, ...] = ()


class Schema:
    """The names, kinds and levels of a table's columns.

    Parameters
    ----------
    n_features : int
        The number of columns.
    frame_names : sequence of str, optional
        The column names, if the table was a frame.
    named : bool
        Whether the frame's own names were all strings.
    types : mapping, optional
        The kind and levels of each column that is not plain numeric, by position. Numeric columns
        are left out so that a wide table costs nothing to describe.
    """

    def __init__(
        self,
        n_features: int,
        frame_names: Sequence[str] | None = None,
        named: bool = False,
        types: Mapping[int, ColumnType] | None = None,
    ) -> None:
        self.n_features = n_features
        self.frame_names = None if frame_names is None else list(frame_names)
        self.named = named
        self.types = dict(types) if types else {}
        self._codes: dict[int, dict[Level, int]] = {}

    @cached_property
    def names(self) -> list[str]:
        """The frame's column names, or else x0, x1 and so on."""
        return self.frame_names or [f"x{j}" for j in range(self.n_features)]

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """Every column, in order."""
        return tuple(self)

    @cached_property
    def n_levels(self) -> np.ndarray:
        """The number of levels of each column, and -1 where it is not nominal."""
        counts = np.full(self.n_features, -1, np.int32)
        for j, (kind, levels) in self.types.items():
            if kind == "nominal":
                counts[j] = len(levels)
        return counts

    @cached_property
    def has_large_levels(self) -> bool:
        """Whether some level is an integer that float64 may not hold exactly."""
        every_level = (level for _, levels in self.types.values() for level in levels)
        return any(type(level) is int and abs(level) >= 2**53 for level in every_level)

    @cached_property
    def value_codes(self) -> np.ndarray | None:
        """For each nominal column, the code of each small whole number, or -1.

        None unless every column is numeric or has only such numbers for levels.
        """
        columns = [self.types[j] for j in sorted(self.types)]
        levels: list[Any] = [level for _, own in columns for level in own]
        if any(kind != "nominal" or not own for kind, own in columns) or not columns:
            return None
        if not all(
            type(v) in (int, float) and v == int(v) and 0 <= v < _MAX_TABLED for v in levels
        ):
            return None
        codes = np.full((len(columns), int(max(levels)) + 1), -1, np.int32)
        for row, (_, own) in zip(codes, columns, strict=True):
            row[np.array(own, int)] = np.arange(len(own))
        return codes

    def type_of(self, j: int) -> ColumnType:
        """Return the kind and the levels of column `j`."""
        return self.types.get(j, _NUMERIC)

    def codes_of(self, j: int) -> dict[Level, int]:
        """Return the code of each level of column `j`."""
        if j not in self._codes:
            self._codes[j] = {level: code for code, level in enumerate(self.type_of(j)[1])}
        return self._codes[j]

    def __len__(self) -> int:
        return self.n_features

    def __getitem__(self, j: int) -> Column:
        j = range(self.n_features)[j]
        return Column(self.frame_names[j] if self.frame_names else f"x{j}", *self.type_of(j))

    def __iter__(self) -> Iterator[Column]:
        return (self[j] for j in range(self.n_features))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return f"Schema(n_features={self.n_features}, named={self.named})"

    def __getstate__(self) -> dict[str, Any]:
        return self.to_dict()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self.from_dict(state)))

    def to_dict(self) -> dict[str, Any]:
        """Return the schema as data that JSON can hold."""
        return {
            "n_features": self.n_features,
            "names": None if self.frame_names is None else list(self.frame_names),
            "named": self.named,
            "types": [
                {"column": j, "kind": kind, "levels": list(levels)}
                for j, (kind, levels) in sorted(self.types.items())
            ],
        }

    @classmethod
    def from_dict(cls, data: Any) -> "Schema":
        """Rebuild a schema from `to_dict`'s output, raising ValueError if it is malformed."""
        n_features, names, named, entries = _fields(data, "n_features", "names", "named", "types")
        _require(type(n_features) is int and 0 < n_features <= MAX_COLUMNS, "bad number of columns")
        _require(type(named) is bool and not (named and names is None), "bad named flag")
        if names is not None:
            _require(_is_list_of(names, {str}), "names must be a list of strings")
            _require(len(names) == len(set(names)) == n_features, "need one unique name per column")
        _require(isinstance(entries, list), "types must be a list")
        types = dict(_read_type(entry, n_features) for entry in entries)
        _require(len(types) == len(entries), "a column has two types")
        return cls(n_features, names, named, types)


def repeated(values: Sequence[Any]) -> list[Any]:
    """Return the values that occur more than once."""
    if len(set(values)) == len(values):
        return []
    return [value for value, count in Counter(values).items() if count > 1]


def _read_type(entry: Any, n_features: int) -> tuple[int, ColumnType]:
    j, kind, levels = _fields(entry, "column", "kind", "levels")
    _require(type(j) is int and 0 <= j < n_features, f"there is no column {j!r}")
    _require(kind in get_args(Kind) and kind != "numeric", f"column {j} has the kind {kind!r}")
    _require(
        _is_list_of(levels, set(get_args(Level)))
        and (kind == "nominal" or not levels)
        and all(math.isfinite(level) for level in levels if type(level) is float)
        and not repeated(levels),
        f"column {j} has bad levels",
    )
    return j, (kind, tuple(levels))


def _fields(data: Any, *keys: str) -> list[Any]:
    _require(isinstance(data, dict) and data.keys() == set(keys), f"expected the keys {keys}")
    return [data[key] for key in keys]


def _is_list_of(values: Any, types: set[type]) -> bool:
    return isinstance(values, list) and set(map(type, values)) <= types


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(f"Malformed schema: {problem}.")
