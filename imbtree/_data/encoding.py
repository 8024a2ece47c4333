"""Learning one column's type and levels, and encoding a column to match them."""

import math
from collections.abc import Collection
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np

from imbtree._data.levels import MISSING, LevelCodes
from imbtree._data.schema import ColumnType, Origin, Schema
from imbtree._data.values import (
    PLAIN_NUMBERS,
    ColumnKind,
    Factor,
    Level,
    RawColumn,
    as_core_array,
    as_levels,
    as_number,
    as_numbers,
    factorize,
    factorize_list,
    kind_of_dtype,
    kinds_in,
    plain_numbers,
)

# A column with this many levels that each occur once holds names, notes or a long tail.
MANY_ONE_OFFS = 10
_HEAD_ROWS = 4096


class Pooling(NamedTuple):
    """Asks that one-off levels be left out, unless they have an order, which is then noted.

    A row counts as `frequencies` rows, or else as one.
    """

    frequencies: np.ndarray | None = None


def learn_column(
    raw: RawColumn, nominal: bool, pooling: Pooling | None = None
) -> tuple[ColumnType, Origin | None, np.ndarray]:
    """Return a training column's type, origin and encoded values. `nominal` forces that kind."""
    if not nominal and isinstance(raw := _parse_numbers(raw), np.ndarray):
        if raw.dtype.kind != "b" and (kind := kind_of_dtype(raw.dtype)):
            return (kind, ()), None, as_numbers(raw, kind)
        # A column of nothing but NaN objects could be the gaps of a text column.
        floats = plain_numbers(raw) if raw.dtype.kind == "O" else None
        if floats is not None and not np.isnan(floats).all():
            return ("numeric", ()), None, floats
    factor = factorize(raw)
    present = factor.values if factor.declared else [factor.values[i] for i in factor.present()]
    examples = kinds_in(present)
    if not (nominal or factor.declared) and (kind := _infer_kind(examples)) != "nominal":
        return (kind, ()), None, as_numbers(factor, kind)
    listed, listed_share = as_levels(present), 1.0
    is_ordered = pooling is not None and factor.is_ordered
    if pooling is not None and not is_ordered and len(listed) >= MANY_ONE_OFFS:
        listed, listed_share = _without_one_offs(factor, pooling.frequencies) or (listed, 1.0)
    levels = _order_levels(listed, factor.declared)
    code_of: dict[Any, int] = dict(zip([None, *levels], range(MISSING, len(levels)), strict=True))
    codes = list(map(code_of.get, as_levels(factor.values), repeat(len(levels))))
    origin = Origin(tuple(sorted(examples)), listed_share if levels else 0.0, is_ordered)
    return ("nominal", levels), origin, _recode(factor, codes, len(levels))


def encode_numbers(raw: RawColumn, kind: ColumnKind) -> np.ndarray:
    """Return the values of a column that was numbers, dates or durations in training."""
    return as_numbers(_parse_numbers(raw), kind)


def encode_levels(raw: RawColumn, levels: LevelCodes) -> np.ndarray:
    """Return the codes of a column's values."""
    factor = factorize(raw)
    codes: list[Any] = levels.look_up(factor.values)
    if None in codes:
        # A value that no row has must raise no error.
        present = set(factor.present())
        for i, code in enumerate(codes):
            if code is None:
                codes[i] = levels.code_of(factor.values[i]) if i in present else MISSING
    return _recode(factor, codes, levels.unlisted)


def encode_rows(rows: list[list[Any]], schema: Schema, skipped: Collection[int]) -> np.ndarray:
    """Return a few rows of objects as one array, without the fixed cost of an array a column."""
    for row in rows:
        for j, cell in enumerate(row):
            if j in skipped:
                row[j] = MISSING
            elif j not in schema.types:
                row[j] = cell if type(cell) in PLAIN_NUMBERS else as_number(cell, "numeric")
            elif (kind := schema.types[j][0]) == "nominal":
                row[j] = schema.codes_of(j).code_of(cell)
            else:
                row[j] = as_number(cell, kind)
    return np.array(rows, np.float64)


def _without_one_offs(
    factor: Factor, frequencies: np.ndarray | None
) -> tuple[list[Any], float] | None:
    """Return the levels that recur and their share of the rows, or None if few do not."""
    head = factor._replace(codes=factor.codes[:_HEAD_ROWS])
    if frequencies is None and np.count_nonzero(head.counts() < 2) < MANY_ONE_OFFS:
        return None
    merged = factorize_list(as_levels(factor.values))  # several values may be one level
    counts = merged.counts(factor.counts(frequencies))
    recurs = counts >= 2
    if np.count_nonzero(counts[~recurs]) < MANY_ONE_OFFS:
        return None
    return list(compress(merged.values, recurs)), float(counts[recurs].sum() / counts.sum())


def _parse_numbers(raw: RawColumn) -> RawColumn:
    """Undo NumPy's turning of numbers into text, which it does to a table with any text in it."""
    if isinstance(raw, np.ndarray) and raw.dtype.kind in "US":
        try:
            return raw.astype(np.float64)
        except ValueError:
            return raw
    return raw


def _infer_kind(examples: dict[str, Any]) -> ColumnKind:
    """Return the kind of a column of such values. With none it is nominal, which accepts any."""
    if "numeric" in examples:
        examples = {kind: value for kind, value in examples.items() if kind != "boolean"}
    if len(examples) > 1:
        found = " and ".join(f"{kind} values such as {value!r}" for kind, value in examples.items())
        raise ValueError(
            f"it mixes {found}. Give it one type, with None or NaN for missing values, or list it "
            "in categorical_features."
        )
    kind: Any = next(iter(examples), "text")
    return "nominal" if kind in ("text", "boolean") else kind


def _order_levels(listed: list[Any], declared: bool) -> tuple[Level, ...]:
    levels = dict.fromkeys(listed)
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


def _recode(factor: Factor, codes: list[int], n_levels: int) -> np.ndarray:
    """Return each row's new code, given that of each of the factor's values."""
    if codes == list(range(len(codes))):
        return as_core_array(factor.codes)
    dtype = np.int8 if n_levels < 2**7 else np.int16 if n_levels < 2**15 else np.int32
    return np.array([*codes, MISSING], dtype).take(factor.codes)
