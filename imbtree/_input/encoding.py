"""Learning one column's type and levels, and encoding a column to match them."""

import math
from itertools import repeat
from typing import Any

import numpy as np

from imbtree._input.schema import ColumnType, Kind, Level, Schema
from imbtree._input.values import (
    Factor,
    RawColumn,
    as_core_array,
    as_levels,
    as_numbers,
    factorize,
    kind_of_dtype,
    kinds_in,
    plain_numbers,
)


def learn_column(raw: RawColumn, nominal: bool) -> tuple[ColumnType, np.ndarray]:
    """Return a training column's type and its encoded values. `nominal` forces that kind."""
    if not nominal and isinstance(raw := _parse_numbers(raw), np.ndarray):
        if raw.dtype.kind != "b" and (kind := kind_of_dtype(raw.dtype)):
            return (kind, ()), as_numbers(raw, kind)
        # A column of nothing but NaN objects could be the gaps of a text column.
        floats = plain_numbers(raw) if raw.dtype.kind == "O" else None
        if floats is not None and not np.isnan(floats).all():
            return ("numeric", ()), floats
    factor = factorize(raw)
    present = factor.values if factor.declared else [factor.values[i] for i in factor.present()]
    if not (nominal or factor.declared) and (kind := _infer_kind(present)) != "nominal":
        return (kind, ()), as_numbers(factor, kind)
    levels = _order_levels(present, factor.declared)
    codes = _look_up(factor, dict(zip(levels, range(len(levels)), strict=True)))
    return ("nominal", levels), _recode(factor, codes, len(levels))


def encode_numbers(raw: RawColumn, kind: Kind) -> np.ndarray:
    """Return the values of a column that was numbers, dates or durations in training."""
    return as_numbers(_parse_numbers(raw), kind)


def encode_levels(raw: RawColumn, schema: Schema, j: int) -> np.ndarray:
    """Return the codes of a column's values among the levels of the schema's column `j`."""
    levels = schema.type_of(j)[1]
    has_text = isinstance(levels[-1], str)
    factor = factorize(raw if has_text else _parse_numbers(raw))
    codes = _look_up(factor, schema.codes_of(j))
    if -1 in codes:
        _check_unseen([factor.values[i] for i in factor.present() if codes[i] < 0], levels)
    return _recode(factor, codes, len(levels))


def _parse_numbers(raw: RawColumn) -> RawColumn:
    """Undo NumPy's turning of numbers into text, which it does to a table with any text in it."""
    if isinstance(raw, np.ndarray) and raw.dtype.kind in "US":
        try:
            return raw.astype(np.float64)
        except ValueError:
            return raw
    return raw


def _infer_kind(values: list[Any]) -> Kind:
    """Return the kind of a column of these values. With none it is nominal, which accepts any."""
    examples = kinds_in(values)
    if "numeric" in examples:
        examples.pop("boolean", None)
    if len(examples) > 1:
        found = " and ".join(f"{kind} values such as {value!r}" for kind, value in examples.items())
        raise ValueError(
            f"it mixes {found}. Give it one type, with None or NaN for missing values, or list it "
            "in categorical_features."
        )
    kind: Any = next(iter(examples), "text")
    return "nominal" if kind in ("text", "boolean") else kind


def _order_levels(values: list[Any], declared: bool) -> tuple[Level, ...]:
    levels = dict.fromkeys(as_levels(values))
    levels.pop(None, None)
    if math.inf in levels or -math.inf in levels:
        raise ValueError("infinity cannot be a level.")
    if declared:
        return tuple(levels)
    types = set(map(type, levels))
    if types == {bool}:
        return False, True
    text_last = (lambda level: (isinstance(level, str), level)) if len(types) > 1 else None
    return tuple(sorted(levels, key=text_last))


def _check_unseen(values: list[Any], levels: tuple[Level, ...]) -> None:
    """Refuse numbers for text levels and the reverse, which would all pass for unseen levels."""
    strangers = [
        value
        for value in as_levels(values)
        if value is not None and isinstance(value, str) != isinstance(levels[0], str)
    ]
    if strangers and len({isinstance(level, str) for level in levels}) == 1:
        raise ValueError(
            f"got {strangers[0]!r}, but its levels are of another type, such as {levels[0]!r}."
        )


def _look_up(factor: Factor, code_of: dict[Level, int]) -> list[int]:
    return list(map(code_of.get, as_levels(factor.values), repeat(-1)))


def _recode(factor: Factor, codes: list[int], n_levels: int) -> np.ndarray:
    """Return each row's new code, given that of each of the factor's values."""
    if codes == list(range(len(codes))):
        return as_core_array(factor.codes)
    dtype = np.int8 if n_levels <= 2**7 else np.int16 if n_levels <= 2**15 else np.int32
    return np.array([*codes, -1], dtype).take(factor.codes)
