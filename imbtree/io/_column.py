"""Give the cells of one column their type."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from imbtree._utils.errors import InputError, Remedy
from imbtree.io import _spelling
from imbtree.io._source import TEXT, EncodedCells, Field, Source, blank_out, flags
from imbtree.io._spelling import DATETIME, DURATION, SHORT_YEAR, all_match, matches

KindOrLevels = str | Iterable[Any]
NOUNS = {"numeric": "a number", "datetime": "a date", "duration": "a duration"}
_DTYPES = {"numeric": "float64", "datetime": DATETIME, "duration": DURATION}
NOT_AVAILABLE = ["na", "n/a", "#n/a", "nan", "nat", "null"]
_NOT_AVAILABLE = pa.array(NOT_AVAILABLE, TEXT)
_GROUPED_POINTS = r"^[^.]*$|\.\d{3}(\D|$)"


@dataclass
class ColumnParser:
    """Types one column, block after block, and holds later blocks to the notation of the first."""

    name: str
    source: Source
    field: Field
    kind: str | None
    levels: list[Any] | None
    decimal: str | None
    dayfirst: bool | None
    first_year: int | None

    def convert(self, cells: EncodedCells, lines: np.ndarray) -> np.ndarray | pd.Categorical:
        """Return the column's values, or raise an error that points at the first bad cell."""
        values = self._convert(cells, lines)
        del self._cells  # so that only one column's codes are in memory at a time
        return values

    def _convert(self, cells: EncodedCells, lines: np.ndarray) -> np.ndarray | pd.Categorical:
        values, is_text = cells.values, cells.values.type == TEXT
        if self.field.kind is None and "?" not in (self.levels or ()):
            values = blank_out(values, pc.equal(values, "?"))
        self._cells, self._lines = EncodedCells(values, cells.codes), lines
        if self.field.levels is not None:
            declared = pc.is_in(values, pa.array([*self.field.levels, None], TEXT))
            self._refuse(~flags(declared), "is not among the attribute's declared values")
        if self.kind == "nominal":
            return self._nominal()
        if self.kind is None:
            return self._infer(_without_na(values))
        if is_text:
            parsed = self._parse(values := _without_na(values), self.kind)
        else:
            fits = self.kind == ("numeric" if values.type == pa.bool_() else self.field.kind)
            stored = values if fits else pa.nulls(len(values))
            parsed = stored.to_numpy(zero_copy_only=False).astype(_DTYPES[self.kind])
        if is_text or not fits:
            self._refuse(pd.isna(parsed) & flags(values.is_valid()), f"is not {NOUNS[self.kind]}")
        return parsed.take(cells.codes)

    def _refuse(self, bad: np.ndarray, problem: str, remedy: Remedy | None = None) -> None:
        """Raise for the first row that holds one of the bad values, if there is any."""
        if bad.any() and (rows := bad[self._cells.codes]).any():
            row = rows.argmax()
            place = f"{self.source.line_word} {self._lines[row]}, column {self.field.name!r}"
            value = self._cells.values[self._cells.codes[row]].as_py()
            raise InputError(f"{place}: {str(value)[:60]!r} {problem}", remedy)

    def _parse(self, text: pa.Array, kind: str) -> np.ndarray:
        if kind == "duration":
            return _spelling.parse_durations(text)
        return self._dates(text) if kind == "datetime" else self._numbers(text)

    def _dates(self, text: pa.Array) -> np.ndarray:
        if self.field.parse_dates:
            return self.field.parse_dates(text)
        dates = _spelling.parse_dates(text, bool(self.dayfirst), self.first_year or 1969)
        if self.dayfirst is None and matches(text, r"^\d\d?[-/.]\d").any():
            swapped = _spelling.parse_dates(text, True, self.first_year or 1969)
            self.dayfirst, in_doubt = _second_fits_better(text, dates, swapped)
            self._refuse(in_doubt, "may have the day or the month first", Remedy.DAY_ORDER)
            dates = swapped if self.dayfirst else dates
        is_ahead = dates >= np.datetime64(str(date.today().year + 1))
        if not self.first_year and is_ahead.any() and np.isnat(dates).sum() == text.null_count:
            self._refuse(
                is_ahead & matches(text, SHORT_YEAR), "fits two centuries", Remedy.FIRST_YEAR
            )
        return dates

    def _numbers(self, text: pa.Array) -> np.ndarray:
        mark = "." if self.field.kind == "numeric" else self.decimal
        numbers = _spelling.parse_numbers(text, mark or ".")
        if mark or all_match(text, r"^[^.,]*$"):
            return numbers
        if np.isnan(numbers).sum() == text.null_count and not all_match(text, _GROUPED_POINTS):
            self.decimal = "."
            return numbers
        with_comma = _spelling.parse_numbers(text, ",")
        comma, in_doubt = _second_fits_better(text, numbers, with_comma)
        if comma is not None:
            self.decimal = "," if comma else "."
        elif in_doubt.any():
            sign = "," if "," in text[in_doubt.argmax()].as_py() else "."
            self.decimal = self.source.decimal_hints.get(sign)
        if self.decimal is None:
            self._refuse(in_doubt, "may have decimals or thousands", Remedy.DECIMAL)
        return with_comma if self.decimal == "," else numbers

    def _infer(self, text: pa.Array) -> np.ndarray | pd.Categorical:
        """Choose the kind that fits every value. A kind that nearly fits is an error."""
        present = flags(text.is_valid())
        is_words = present.any() and all_match(text, r"^\D*$")
        if is_words and all_match(text, r"(?i)^(true|false)$"):
            self.levels = [False, True]
            return self._nominal().remove_unused_categories()
        if is_words or _has_codes(text):
            return self._nominal()
        for kind, noun in NOUNS.items():
            parsed = self._parse(text, kind)
            stray = pd.isna(parsed) & present
            if not stray.any():
                return parsed.take(self._cells.codes)
            if self._nearly(present & ~stray, stray) or _spelling.only_spells(text, kind):
                self._refuse(stray, f"is not {noun}, in a column of {noun[2:]}s", Remedy.CELL)
        return self._nominal()

    def _nearly(self, good: np.ndarray, stray: np.ndarray) -> bool:
        """Tell whether the stray cells are too few, or too alike, to make the column text."""
        values, codes = self._cells
        n_good, n_stray = good[codes].sum(), stray[codes].sum()
        if n_stray < n_good and n_stray <= max(2, n_good / 4):
            return True
        return len(values.filter(stray).unique()) <= 3 and len(values.filter(good).unique()) > 20

    def _nominal(self) -> pd.Categorical:
        values, codes = self._cells
        if values.type.num_fields or "binary" in str(values.type):
            self._refuse(flags(values.is_valid()), "is not a single value", Remedy.IGNORE)
        distinct, positions = EncodedCells.encode(values)
        self._cells, found = EncodedCells(distinct, positions.take(codes)), distinct.to_pylist()
        if self.field.kind is None:  # typed by hand, so one accent may be spelled in two ways
            found = [value and unicodedata.normalize("NFC", value) for value in found]
        if self.levels:
            found = self._as_levels(found, self.levels)
        levels = dict.fromkeys(self.levels or self.field.levels or ())
        unseen = dict.fromkeys(v for v in found if v not in levels and not pd.isna(v))
        order = [*levels, *(unseen if self.field.keeps_order or levels else sorted(unseen))]
        code = {level: i for i, level in enumerate(order)}
        table = np.array([code.get(value, -1) for value in found], np.min_scalar_type(~len(order)))
        return pd.Categorical.from_codes(table.take(self._cells.codes), order, validate=False)

    def _as_levels(self, found: list[Any], levels: list[Any]) -> list[Any]:
        """Replace each value by the level that it spells, or else give it the levels' type."""
        known = {_key(level): level for level in levels} | {str(level): level for level in levels}
        if self._cells.values.type != TEXT or not all(isinstance(v, Real) for v in levels):
            as_text = all(isinstance(level, str) for level in levels)
            return [_look_up(known, value, str(value) if as_text else value) for value in found]
        text = _without_na(self._cells.values)
        # Whole numbers past 2**53 are told apart by their text alone.
        pairs = zip(text.to_pylist(), self._numbers(text).tolist(), strict=True)
        found = [_look_up(known, x if abs(x) < 2**53 else cell, x) for cell, x in pairs]
        unread = pd.isna(np.array(found, object)) & flags(text.is_valid())
        self._refuse(unread, f"is not a value like {levels[0]!r}")
        return found


def _has_codes(text: pa.Array) -> bool:
    """Tell whether cells could merge as numbers: 0123, 01.17, 41E0207, or very long keys."""
    if all_match(text, r"^[^.,]*$"):
        odd = text.filter(matches(text, r"^(0\d+|(\d+E|\d\d+e)\d+|\d{16,})$"))
    else:  # comparing is quicker than a pattern at finding a 0 before a digit
        odd = text.filter(pc.and_(pc.greater_equal(text, "00"), pc.less(text, "0:")))
    if len(odd) and all_match(odd, r"^[1-9]\d+$"):
        return len(odd.cast(pa.float64()).unique()) < len(odd.unique())
    return len(odd) > 0 and bool(matches(odd, r"^\d+([.,Ee]\d+)?$").any())


def _second_fits_better(
    text: pa.Array, first: np.ndarray, second: np.ndarray
) -> tuple[bool | None, np.ndarray]:
    """Compare two readings. If they fit equally, give None and the values that they disagree on."""
    failed, failed_too = pd.isna(first), pd.isna(second)
    in_doubt = np.zeros(len(text), bool)
    if failed.sum() != failed_too.sum():
        return bool(failed_too.sum() < failed.sum()), in_doubt
    # If cells fail both ways, either the column is text or those cells are the fault to report.
    return None, (first != second) & ~failed if failed.sum() == text.null_count else in_doubt


def _look_up(known: dict[str, Any], value: Any, default: Any) -> Any:
    return None if pd.isna(value) else known.get(str(value), known.get(_key(value), default))


def _key(value: Any) -> str:
    """Spell a level so that True, "TRUE", 1, 1.0 and "1.0" agree, but "01" stays apart."""
    text = unicodedata.normalize("NFC", str(value)).strip()
    return {"true": "1", "false": "0"}.get(text.lower()) or re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def _without_na(text: pa.Array) -> pa.Array:
    return blank_out(text, pc.is_in(pc.ascii_lower(text), _NOT_AVAILABLE))
