"""Give the cells of one column their type."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from imbtree.io import _spelling
from imbtree.io._blocks import Cells, Field, Source, blank_out, flags
from imbtree.io._spelling import DATETIME, DURATION, all_match, matches

Kind = str | Iterable[Any]
NOUNS = {"numeric": "a number", "datetime": "a date", "duration": "a duration"}
_DTYPES = {"numeric": "float64", "datetime": DATETIME, "duration": DURATION}
NOT_AVAILABLE = ["na", "n/a", "#n/a", "nan", "nat", "null"]
_BOOLEANS = {"true": True, "false": False}
_GROUPED_POINTS = r"^[^.]*$|\.\d{3}(\D|$)"
_FIXES = "correct it, ignore the column, or set its type to nominal"


@dataclass
class Column:
    """Types one column, block after block, and holds later blocks to the notation of the first."""

    name: str
    source: Source
    field: Field
    kind: str | None
    levels: list[Any] | None
    decimal: str | None
    dayfirst: bool | None

    def convert(self, cells: Cells, lines: np.ndarray) -> np.ndarray | pd.Categorical:
        """Return the column's values, or raise an error that points at the first bad cell."""
        values = cells.values
        if self.field.kind is None and "?" not in map(_key, self.levels or ()):
            values = blank_out(values, flags(pc.equal(values, "?")))
        self._cells, self._lines = Cells(values, cells.codes), lines
        is_text = values.type in (pa.string(), pa.large_string())
        if self.field.levels is not None:
            declared = pc.is_in(values, pa.array([*self.field.levels, None], values.type))
            self._refuse(~flags(declared), "is not among the attribute's declared values")
        if self.kind == "nominal":
            return self._nominal(is_text)
        if not is_text:
            return self._stored()[cells.codes]
        text = _without_na(values)
        if self.kind is None:
            return self._infer(text)
        parsed = self._parse(text, self.kind)
        self._refuse(pd.isna(parsed) & flags(text.is_valid()), f"is not {NOUNS[self.kind]}")
        return parsed.take(cells.codes)

    def _refuse(self, bad: np.ndarray, problem: str) -> None:
        """Raise for the first row that holds one of the bad values, if there is any."""
        if bad.any() and (rows := bad[self._cells.codes]).any():
            row = rows.argmax()
            value = str(self._cells.values[self._cells.codes[row]].as_py())
            raise ValueError(
                f"{self.source.line_word} {self._lines[row]}, column {self.field.name!r}: "
                f"{value[:60]!r} {problem}"
            )

    def _stored(self) -> np.ndarray:
        """Convert values that the file holds in binary form."""
        values = self._cells.values
        assert self.kind is not None
        if pa.types.is_time(values.type):
            values = values.cast(pa.time64("us"), safe=False).cast("int64").cast(pa.duration("us"))
        elif pa.types.is_decimal(values.type):  # the direct cast is not correctly rounded
            values = values.cast(pa.string()).cast(pa.float64())
        elif self.field.kind != self.kind:
            fits = self.kind == "numeric" and values.type == pa.bool_()
            self._refuse(flags(values.is_valid()) & (not fits), f"is not {NOUNS[self.kind]}")
            values = values.cast(pa.float64()) if fits else pa.nulls(len(values))
        return values.to_numpy(zero_copy_only=False).astype(_DTYPES[self.kind])

    def _parse(self, text: pa.Array, kind: str) -> np.ndarray:
        if kind == "duration":
            return _spelling.parse_durations(text)
        return self._dates(text) if kind == "datetime" else self._numbers(text)

    def _dates(self, text: pa.Array) -> np.ndarray:
        if self.field.date_format:
            return _spelling.parse_formats(text, [self.field.date_format])
        dates = _spelling.parse_dates(text, bool(self.dayfirst))
        if self.dayfirst is None and matches(text, r"^\d\d?[-/.]\d").any():
            swapped = _spelling.parse_dates(text, dayfirst=True)
            self.dayfirst, in_doubt = _second_fits_better(text, dates, swapped)
            self._refuse(in_doubt, "may have the day or the month first; set dayfirst to say which")
            return swapped if self.dayfirst else dates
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
            self._refuse(in_doubt, "may have decimals or thousands; set decimal to '.' or ','")
        return with_comma if self.decimal == "," else numbers

    def _infer(self, text: pa.Array) -> np.ndarray | pd.Categorical:
        """Choose the kind that fits every value. A kind that nearly fits is an error."""
        present = flags(text.is_valid())
        if present.any() and all_match(text, r"(?i)^(true|false)$"):
            self.levels = [False, True]
            return self._nominal(is_text=True).remove_unused_categories()
        is_words = present.any() and all_match(text, r"^\D*$")
        is_codes = all_match(text, r"^[^.,]*$") and matches(text, r"^0\d+$").any()
        if is_words or is_codes:
            return self._nominal(is_text=True)
        for kind, noun in NOUNS.items():
            parsed = self._parse(text, kind)
            stray = pd.isna(parsed) & present
            if not stray.any():
                return parsed.take(self._cells.codes)
            if self._nearly(present & ~stray, stray) or _spelling.only_spells(text, kind):
                self._refuse(stray, f"is not {noun}, in a column of {noun[2:]}s; {_FIXES}")
        return self._nominal(is_text=True)

    def _nearly(self, good: np.ndarray, stray: np.ndarray) -> bool:
        """Tell whether the stray cells are too few, or too alike, to make the column text."""
        if not good.any():
            return False
        values, codes = self._cells
        n_good, n_stray = good[codes].sum(), stray[codes].sum()
        if n_stray < n_good and n_stray <= max(2, n_good / 4):
            return True
        return len(values.filter(stray).unique()) <= 3 and len(values.filter(good).unique()) > 20

    def _nominal(self, is_text: bool) -> pd.Categorical:
        values, codes = self._cells
        if values.type.num_fields or values.type in (pa.binary(), pa.large_binary()):
            self._refuse(flags(values.is_valid()), "is not a single value; ignore the column")
        distinct, positions = Cells.encode(values)
        found = distinct.to_pylist()
        if self.field.kind is None:  # typed by hand, so one accent may be spelled in two ways
            found = [value and unicodedata.normalize("NFC", value) for value in found]
        if self.levels is not None:
            self._cells = Cells(distinct, positions.take(codes))
            found = self._as_levels(found, self.levels, is_text)
        levels = dict.fromkeys(self.levels or self.field.levels or ())
        unseen = dict.fromkeys(v for v in found if v not in levels and not pd.isna(v))
        order = [*levels, *(unseen if self.field.keeps_order or levels else sorted(unseen))]
        code = {level: i for i, level in enumerate(order)}
        table = np.array([code.get(value, -1) for value in found], np.min_scalar_type(~len(order)))
        return pd.Categorical.from_codes(table[positions].take(codes), order, validate=False)

    def _as_levels(self, found: list[Any], levels: list[Any], is_text: bool) -> list[Any]:
        """Replace each value by the level that it spells, or else give it the levels' type."""
        exact = {str(level): level for level in levels}
        loose = {_key(level): level for level in levels}

        def look_up(value: Any, default: Any = None) -> Any:
            if pd.isna(value):
                return None
            return exact.get(str(value), loose.get(_key(value), default))

        if not (is_text and levels and all(isinstance(level, Real) for level in levels)):
            as_text = all(isinstance(level, str) for level in levels)
            return [look_up(value, str(value) if as_text else value) for value in found]
        text = _without_na(self._cells.values)
        numbers = self._numbers(text).tolist()
        # Whole numbers past 2**53 are told apart by their text alone.
        found = [
            look_up(number, number) if abs(number) < 2**53 else look_up(cell, number)
            for cell, number in zip(text.to_pylist(), numbers, strict=True)
        ]
        unread = pd.isna(np.array(found, object)) & flags(text.is_valid())
        self._refuse(unread, f"is not a value like {levels[0]!r}")
        return found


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


def _key(value: Any) -> str:
    """Spell a level so that True, "TRUE", 1, 1.0 and "1.0" agree, but "01" stays apart."""
    text = unicodedata.normalize("NFC", str(value)).strip()
    if text.lower() in _BOOLEANS:
        return str(int(_BOOLEANS[text.lower()]))
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def _without_na(text: pa.Array) -> pa.Array:
    short = flags(pc.less_equal(pc.binary_length(text), max(map(len, NOT_AVAILABLE))))
    absent = short.copy()
    words = pc.ascii_lower(text.filter(short))
    absent[short] = flags(pc.is_in(words, pa.array(NOT_AVAILABLE, text.type)))
    return blank_out(text, absent)
