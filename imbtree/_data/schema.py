"""What a fitted model remembers about its columns."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, get_args

import numpy as np

from imbtree._data.levels import LevelCodes
from imbtree._data.profile import Profile
from imbtree._data.values import ColumnKind, Level

ColumnType = tuple[ColumnKind, tuple[Level, ...]]

_NUMERIC: ColumnType = ("numeric", ())
MAX_COLUMNS = 50_000_000
_MAX_TABLED = 1024
_VALUE_KINDS = {"text", "boolean", "numeric", "datetime", "duration"}


class Origin(NamedTuple):
    """What a nominal column held in training, which its levels alone do not tell.

    Attributes
    ----------
    kinds : tuple of str
        The kinds of its values, sorted, as `kind_of` names them. Empty if that is not known.
    listed_share : float
        The part of its values that are among the levels. It is 1 unless some were left out.
    is_ordered : bool
        Whether tests keep the order of the levels.
    """

    kinds: tuple[str, ...] = ()
    listed_share: float = 1.0
    is_ordered: bool = False


@dataclass(frozen=True)
class Column:
    """One column. A nominal one has its levels in declared order, or else sorted."""

    name: str
    kind: ColumnKind
    levels: tuple[Level, ...] = ()
    is_ordered: bool = False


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
    origins : mapping, optional
        The `Origin` of each nominal column, by position.
    """

    is_shared = False  # set on a copy for storing, whose levels all of an ensemble's members need
    profile: Profile | None = None  # set by a fit, and no part of equality

    def __init__(
        self,
        n_features: int,
        frame_names: Sequence[str] | None = None,
        named: bool = False,
        types: Mapping[int, ColumnType] | None = None,
        origins: Mapping[int, Origin] | None = None,
    ) -> None:
        self.n_features = n_features
        self.frame_names = None if frame_names is None else list(frame_names)
        self.named = named
        self.types = dict(types) if types else {}
        self.origins = dict(origins) if origins else {}
        self._codes: dict[int, LevelCodes] = {}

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
    def value_codes(self) -> np.ndarray | None:
        """For each nominal column, the code of each small whole number.

        None unless every column is numeric or has only such numbers for levels.
        """
        columns = [self.types[j] for j in sorted(self.types)]
        levels: list[Any] = [level for _, own in columns for level in own]
        if any(kind != "nominal" for kind, _ in columns) or not columns:
            return None
        if any({"datetime", "duration"} & set(origin.kinds) for origin in self.origins.values()):
            return None
        if not all(
            type(v) in (int, float) and v == int(v) and 0 <= v < _MAX_TABLED for v in levels
        ):
            return None
        codes = np.empty((len(columns), int(max(levels, default=0)) + 1), np.int32)
        for row, (_, own) in zip(codes, columns, strict=True):
            row[:] = len(own)
            row[np.array(own, int)] = np.arange(len(own))
        return codes

    @property
    def whole(self) -> "Schema":
        """The schema of the user's table, which is another if a fit leaves some columns out."""
        return self

    def pick(self, by_column: Sequence[int]) -> tuple[int, ...]:
        """Return these columns' entries of a sequence that is empty or follows `whole`."""
        return tuple(by_column)

    def restore(self, features: np.ndarray) -> None:
        """Turn a tree's positions among these columns into those in `whole`, in place."""

    def type_of(self, j: int) -> ColumnType:
        """Return the kind and the levels of column `j`."""
        return self.types.get(j, _NUMERIC)

    def origin_of(self, j: int) -> Origin:
        """Return what the nominal column `j` held in training."""
        return self.origins.get(j, Origin())

    def codes_of(self, j: int) -> LevelCodes:
        """Return what finds the code of a value in the nominal column `j`."""
        if j not in self._codes:
            kinds, listed_share, _ = self.origin_of(j)
            self._codes[j] = LevelCodes(self.type_of(j)[1], kinds, listed_share == 1)
        return self._codes[j]

    def spread(self, wider: "Schema", columns: np.ndarray) -> "Schema":
        """Return a wider schema with these columns at some positions, and no other levels."""
        types: dict[int, ColumnType] = {j: (kind, ()) for j, (kind, _) in wider.types.items()}
        origins = {j: origin._replace(listed_share=0.0) for j, origin in wider.origins.items()}
        for i, j in enumerate(columns.tolist()):
            types.pop(j, None)
            origins.pop(j, None)
            types |= {j: self.types[i]} if i in self.types else {}
            origins |= {j: self.origins[i]} if i in self.origins else {}
        return Schema(wider.n_features, wider.frame_names, wider.named, types, origins)

    def __len__(self) -> int:
        return self.n_features

    def __getitem__(self, j: int) -> Column:
        j = range(self.n_features)[j]
        name = self.frame_names[j] if self.frame_names else f"x{j}"
        return Column(name, *self.type_of(j), self.origin_of(j).is_ordered)

    def __iter__(self) -> Iterator[Column]:
        return (self[j] for j in range(self.n_features))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schema) and self._describe() == other._describe()

    def __repr__(self) -> str:
        return f"Schema(n_features={self.n_features}, named={self.named})"

    def __getstate__(self) -> dict[str, Any]:
        return self.to_dict()

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self.from_dict(state)))

    def to_dict(self) -> dict[str, Any]:
        """Return the schema as data that JSON can hold."""
        return self._describe() | ({"profile": self.profile.to_dict()} if self.profile else {})

    def _describe(self) -> dict[str, Any]:
        return {
            "n_features": self.n_features,
            "names": None if self.frame_names is None else list(self.frame_names),
            "named": self.named,
            "types": [
                {"column": j, "kind": kind, "levels": list(levels)}
                | (_write_origin(self.origins[j]) if j in self.origins else {})
                for j, (kind, levels) in sorted(self.types.items())
            ],
        }

    @classmethod
    def from_dict(cls, data: Any) -> "Schema":
        """Rebuild a schema from `to_dict`'s output, raising ValueError if it is malformed."""
        optional = ["profile"] if isinstance(data, dict) and "profile" in data else []
        keys = "n_features", "names", "named", "types", *optional
        n_features, names, named, entries, *_ = _fields(data, *keys)
        _require(type(n_features) is int and 0 < n_features <= MAX_COLUMNS, "bad number of columns")
        _require(type(named) is bool and not (named and names is None), "bad named flag")
        if names is not None:
            _require(_is_list_of(names, {str}), "names must be a list of strings")
            _require(len(names) == len(set(names)) == n_features, "need one unique name per column")
        _require(isinstance(entries, list), "types must be a list")
        types = dict(_read_type(entry, n_features) for entry in entries)
        _require(len(types) == len(entries), "a column has two types")
        origins = {entry["column"]: _read_origin(entry) for entry in entries if "origin" in entry}
        schema = cls(n_features, names, named, types, origins)
        if optional:
            schema.profile = Profile.from_dict(data["profile"], n_features)
            _require(schema.profile is not None, "bad profile")
        return schema


def repeated(values: Sequence[Any]) -> list[Any]:
    """Return the values that occur more than once."""
    if len(set(values)) == len(values):
        return []
    return [value for value, count in Counter(values).items() if count > 1]


def _read_type(entry: Any, n_features: int) -> tuple[int, ColumnType]:
    optional = [key for key in ("origin", "ordered") if isinstance(entry, dict) and key in entry]
    j, kind, levels, *_ = _fields(entry, "column", "kind", "levels", *optional)
    _require(type(j) is int and 0 <= j < n_features, f"there is no column {j!r}")
    _require(
        kind in get_args(ColumnKind) and kind != "numeric", f"column {j} has the kind {kind!r}"
    )
    _require(
        _is_list_of(levels, set(get_args(Level)))
        and (kind == "nominal" or not levels)
        and all(math.isfinite(level) for level in levels if type(level) is float)
        and not repeated(levels),
        f"column {j} has bad levels",
    )
    return j, (kind, tuple(levels))


def _write_origin(origin: Origin) -> dict[str, Any]:
    record = {"origin": {"kinds": list(origin.kinds), "listed_share": origin.listed_share}}
    return record | ({"ordered": True} if origin.is_ordered else {})


def _read_origin(entry: Any) -> Origin:
    kinds, share = _fields(entry["origin"], "kinds", "listed_share")
    is_sound = _is_list_of(kinds, {str}) and set(kinds) <= _VALUE_KINDS
    is_sound &= type(share) is float and 0 <= share <= 1 and (share == 0 or bool(entry["levels"]))
    is_sound &= entry.get("ordered", True) is True
    _require(is_sound, f"column {entry['column']} has a bad origin")
    return Origin(tuple(kinds), share, "ordered" in entry)


def _fields(data: Any, *keys: str) -> list[Any]:
    _require(isinstance(data, dict) and data.keys() == set(keys), f"expected the keys {keys}")
    return [data[key] for key in keys]


def _is_list_of(values: Any, types: set[type]) -> bool:
    return isinstance(values, list) and set(map(type, values)) <= types


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(f"Malformed schema: {problem}.")
