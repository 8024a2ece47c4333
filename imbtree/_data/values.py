"""One column's values, whatever held them: factorizing, type inference and conversion.

Numbers are compared as float64, so integers past 2**53 round to the nearest one that it holds;
as nominal levels they stay exact. Dates become seconds since 1970 in UTC, where a date with no
time zone counts as UTC. Durations and times of day become seconds.
"""

import datetime as dt
import numbers
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import numpy as np
from narwhals.dependencies import get_pandas

from imbtree._data.distinct import code_objects

ColumnKind = Literal["numeric", "datetime", "duration", "nominal"]
Level = str | bool | int | float

_CORE_DTYPES = frozenset(map(np.dtype, ["f4", "f8", "i1", "i2", "i4", "i8", "u1"]))
_WIDER_DTYPE = {"b1": "u1", "f2": "f4", "u2": "i4", "u4": "i8"}
PLAIN_NUMBERS = frozenset({float, int, np.float64, np.float32, np.int64, np.int32})
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_EPOCH = dt.datetime(1970, 1, 1)
# Integers are coded by their offset from the least, with no sort, when they span less than this.
_MAX_OFFSET_SPAN = 4096

# Booleans come apart from numbers because a column of nothing else is nominal.
_KIND_OF_TYPES: list[tuple[Any, str]] = [
    ((bool, np.bool_), "boolean"),
    ((dt.date, np.datetime64), "datetime"),
    ((dt.timedelta, dt.time, np.timedelta64), "duration"),
    ((numbers.Real, Decimal), "numeric"),
]


class Factor(NamedTuple):
    """A column as indices into its distinct values, with -1 for missing.

    `values` may hold markers of missing values, and values that no row has. If `declared`, a
    categorical dtype supplied them and their order. If `is_ordered`, it says that they rank so.
    """

    codes: np.ndarray
    values: list[Any]
    declared: bool = False
    is_ordered: bool = False

    def present(self) -> list[int]:
        """Return the indices of the values that some row has."""
        seen = np.zeros(len(self.values) + 1, bool)
        seen[self.codes.astype(np.intp, copy=False)] = True
        return seen[:-1].nonzero()[0].tolist()

    def counts(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Return the number or the weight of the rows that have each value."""
        return np.bincount(np.add(self.codes, 1, dtype=np.intp), weights, len(self.values) + 1)[1:]

    def compact(self) -> "Factor":
        """Return the same column without the values that no row has."""
        present = self.present()
        if len(present) == len(self.values):
            return self
        table = position_table(present, len(self.values))
        return Factor(table.take(self.codes), [self.values[i] for i in present])


RawColumn = np.ndarray | Factor


def position_table(indices: Any, size: int) -> np.ndarray:
    """Return the table that maps each of `indices` to its position, and -1 and the rest to -1."""
    table = np.full(size + 1, -1, np.int32)
    table[indices] = np.arange(len(indices))
    return table


def take_rows(column: RawColumn, rows: np.ndarray | None) -> RawColumn:
    """Return the given rows of a column, or all of it for None."""
    if rows is None:
        return column
    if isinstance(column, Factor):
        return column._replace(codes=column.codes[rows])
    return column[rows]


def as_core_array(array: np.ndarray) -> np.ndarray:
    """Return real numbers in a form that the compiled core reads, copying only if it must."""
    dtype = array.dtype
    if dtype in _CORE_DTYPES and array.flags.aligned:
        return array
    native = dtype.newbyteorder("=")
    return array.astype(native if native in _CORE_DTYPES else _WIDER_DTYPE.get(dtype.str[1:], "f8"))


def plain_numbers(objects: np.ndarray) -> np.ndarray | None:
    """Return an object array as float64 if it holds nothing but ordinary numbers."""
    if type(objects.flat[0]) in PLAIN_NUMBERS and PLAIN_NUMBERS.issuperset(map(type, objects.flat)):
        try:
            return objects.astype(np.float64)
        except OverflowError:
            return None  # the column-by-column route names the value
    return None


def factorize(column: RawColumn) -> Factor:
    """Return a column as a `Factor`, by hashing or counting wherever that is possible."""
    if isinstance(column, Factor):
        return column
    kind = column.dtype.kind
    if kind == "b":
        return Factor(column.astype(np.int8), [False, True])
    if kind in "iuf":
        low, high = column.min().item(), column.max().item()
        is_narrow = high - low < min(_MAX_OFFSET_SPAN, len(column)) and abs(low) < 2**53
        if is_narrow and (kind != "f" or (column == np.rint(column)).all()):
            values = np.arange(int(low), int(high) + 1).astype(column.dtype).tolist()
            return Factor(column.astype(np.int64) - int(low), values)
    if kind in "iufmM":
        distinct, codes = np.unique(column, return_inverse=True)
        return Factor(codes, list(distinct) if kind in "mM" else distinct.tolist())
    try:
        return Factor(*code_objects(column.astype(object, copy=False)))
    except TypeError as error:
        raise _unsupported(str(error)) from None


def factorize_list(values: list[Any]) -> Factor:
    """Return a list of hashable values as a `Factor`."""
    return factorize(np.fromiter(values, object, len(values)))


def is_missing(value: Any) -> bool:
    """Tell whether a value is None, NaN, NaT or pandas' NA."""
    pandas = get_pandas()
    return value is None or (pandas is not None and value is pandas.NA) or bool(value != value)


def kind_of(value: Any) -> str | None:
    """Return "text", "boolean", "numeric", "datetime" or "duration", or None if missing."""
    if isinstance(value, str | bytes):
        return "text"
    if is_missing(value):
        return None
    for types, kind in _KIND_OF_TYPES:
        if isinstance(value, types):
            return kind
    if isinstance(value, numbers.Complex):
        raise ValueError(f"Complex data not supported, got {value!r}.")
    if (pandas := get_pandas()) is not None and isinstance(value, pandas.Period):
        return "datetime"
    if type(value).__repr__ is object.__repr__:
        raise _unsupported(repr(value))
    return "text"  # intervals, enum members, UUIDs and the like go by their printed form


def kinds_in(values: list[Any]) -> dict[str, Any]:
    """Return the first value of each kind in a list, leaving out missing values."""
    if set(map(type, values)) in ({str}, {int}):
        return {"text" if type(values[0]) is str else "numeric": values[0]}
    examples: dict[str, Any] = {}
    for value in values:
        if kind := kind_of(value):
            examples.setdefault(kind, value)
    return examples


def as_levels(values: list[Any]) -> list[Any]:
    """Return values as plain Python levels, equal across containers, with None for missing."""
    return values if set(map(type, values)) <= {str, int, bool} else list(map(as_level, values))


def as_numbers(column: RawColumn, expected: ColumnKind) -> np.ndarray:
    """Return a column of numbers, dates or durations as numbers, with NaN for missing."""
    if isinstance(column, np.ndarray):
        if (kind := kind_of_dtype(column.dtype)) == expected:
            return as_core_array(column) if kind == "numeric" else _seconds(column)
        is_objects = column.dtype.kind == "O" and expected == "numeric"
        if is_objects and (floats := plain_numbers(column)) is not None:
            return floats
    factor = factorize(column).compact()
    table = [as_number(value, expected) for value in factor.values]
    return np.array([*table, np.nan]).take(factor.codes)


def kind_of_dtype(dtype: np.dtype) -> ColumnKind | None:
    """Return the kind of numbers that a dtype holds, or None if its values must be looked at."""
    if dtype.kind in "biuf":
        return "numeric"
    return "datetime" if dtype.kind == "M" else "duration" if dtype.kind == "m" else None


def as_level(value: Any) -> Level | None:
    """Return one value as `as_levels` does."""
    kind = kind_of(value)
    if kind is None:
        return None
    if kind == "boolean":
        return bool(value)
    if kind == "numeric":
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    if kind == "datetime":
        moment = _EPOCH + dt.timedelta(seconds=as_number(value, "datetime"))
        return str(moment).removesuffix(" 00:00:00")
    if kind == "duration":
        return str(dt.timedelta(seconds=as_number(value, "duration")))
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str.__str__(value) if isinstance(value, str) else str(value)


def as_number(value: Any, expected: ColumnKind) -> float:
    """Return one value as `as_numbers` does."""
    kind = kind_of(value)
    if kind is None:
        return np.nan
    if expected == "numeric" and kind in ("numeric", "boolean"):
        try:
            return float(value)
        except OverflowError:
            raise ValueError(f"{Decimal(int(value)):.3e} is too large for float64.") from None
    if kind != expected:
        raise ValueError(f"expected {expected} values, got the {kind} value {value!r}.")
    if isinstance(value, np.generic):
        return _seconds(np.array([value]))[0]
    span = _as_timedelta(value)
    nanoseconds = span.microseconds * 1000 + getattr(span, "nanoseconds", 0)
    return span.days * 86400 + span.seconds + nanoseconds / 1e9


def _as_timedelta(value: Any) -> dt.timedelta:
    """Return a duration as it is, a time since midnight, or a date since 1970."""
    if isinstance(value, dt.timedelta):
        return value
    if isinstance(value, dt.time):
        value = dt.datetime.combine(_EPOCH, value)
    elif not isinstance(value, dt.date):
        value = value.start_time  # a pandas Period
    elif not isinstance(value, dt.datetime):
        value = dt.datetime.combine(value, dt.time())
    return value - (_EPOCH if value.tzinfo is None else _EPOCH.replace(tzinfo=dt.UTC))


def _seconds(times: np.ndarray) -> np.ndarray:
    unit, step = np.datetime_data(times.dtype)
    if unit not in _TICKS_PER_SECOND or step != 1:
        unit = "ns" if unit in ("ms", "us", "ns", "ps", "fs", "as") else "s"
    ticks = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    # Whole seconds and the rest are converted apart, so that every unit rounds alike.
    whole, rest = np.divmod(ticks, _TICKS_PER_SECOND[unit])
    seconds = whole + rest / _TICKS_PER_SECOND[unit]
    seconds[np.isnat(times)] = np.nan
    return seconds


def _unsupported(what: str) -> TypeError:
    return TypeError(f"each value of the argument must be a string, a number or a date ({what}).")
