"""Give the cells of one column their type."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from imbtree.io import _spelling
from imbtree.io._blocks import Cells, Field, Source, flags
from imbtree.io._spelling import DATETIME, DURATION, matches

Kind = str | Iterable[Any]
NOUNS = {"numeric": "a number", "datetime": "a date", "duration": "a duration"}
_DTYPES = {"numeric": "float64", "datetime": DATETIME, "duration": DURATION}
_NOT_AVAILABLE = ["na", "n/a", "#n/a", "nan", "nat", "null"]
_BOOLEANS = {"true": True, "false": False}
_QUANTITY = r"^-?\p{Sc}?\d+([.,]\d+)*( ?[%\p{Sc}]| [\pL°/]{1,5})?$"
_OTHER_FIXES = "ignore the column, or set its type to nominal"


@dataclass
class Column:
    """Types one column, block after block, and holds later blocks to the notation of the first."""

    source: Source
    field: Field
    kind: str | None
    levels: list[Any] | None
    decimal: str | None
    dayfirst: bool | None

    def convert(self, cells: Cells, lines: np.ndarray) -> np.ndarray | pd.Categorical:
        """Return the column's values, or raise an error that points at the first bad cell."""
        self._cells, self._lines = cells, lines
        values = cells.values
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
        return parsed[cells.codes]

    def _refuse(self, bad: np.ndarray, problem: str) -> None:
        """Raise for the first row that holds one of the bad values, if there is any."""
        if bad.any() and (rows := bad[self._cells.codes]).any():
            self._fail(rows.argmax(), problem)

    def _fail(self, row: int | np.intp, problem: str) -> NoReturn:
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
        if kind == "datetime" and self.field.date_format:
            return _spelling.parse_formats(text, [self.field.date_format])
        if kind == "datetime":
            dates, self.dayfirst = self._either(
                text, _spelling.parse_dates, self.dayfirst, (False, True)
            )
            return dates
        numbers, self.decimal = self._either(
            text, _spelling.parse_numbers, self.decimal, (".", ",")
        )
        return numbers

    def _either(self, text: pa.Array, parse: Any, known: Any, options: tuple[Any, Any]) -> Any:
        """Parse in the notation that fits more values, and return it too once it is certain."""
        if known is not None:
            return parse(text, known), known
        first, second = (parse(text, option) for option in options)
        failed = pd.isna(first), pd.isna(second)
        if failed[0].sum() != failed[1].sum():
            better = int(failed[1].sum() < failed[0].sum())
            return (first, second)[better], options[better]
        differ = (first != second) & ~failed[0] & ~failed[1]
        # Where other cells fail both ways, the column is text, or those cells are the fault.
        if not differ.any() or (failed[0] & flags(text.is_valid())).any():
            return first, None
        if parse is _spelling.parse_dates:
            self._refuse(differ, "may have the day or the month first; set dayfirst to say which")
        mark = self.source.decimal_hints.get("," if "," in text[differ.argmax()].as_py() else ".")
        if mark is None:
            self._refuse(
                differ, "has a decimal mark or a thousands separator; set decimal to '.' or ','"
            )
        return (second if mark == "," else first), mark

    def _infer(self, text: pa.Array) -> np.ndarray | pd.Categorical:
        """Choose the kind that fits every value. A kind that nearly fits is an error."""
        present = flags(text.is_valid())
        if present.any() and _only(text, r"(?i)^(true|false)$"):
            self.levels = [False, True]
            return self._nominal(is_text=True).remove_unused_categories()
        if _only(text, r"^[^.,]*$") and matches(text, r"^0\d+$").any():
            return self._nominal(is_text=True)  # codes, whose leading zeros count
        for kind, noun in NOUNS.items():
            parsed = self._parse(text, kind)
            stray = pd.isna(parsed) & present
            if not stray.any():
                return parsed[self._cells.codes]
            if self._nearly(present & ~stray, stray) or (kind == "numeric" and _quantities(text)):
                self._refuse(
                    stray, f"is not {noun}, in a column of {noun[2:]}s; correct it, {_OTHER_FIXES}"
                )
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
            found = self._as_levels(found, distinct if is_text else None)
        levels = dict.fromkeys(self.levels or self.field.levels or ())
        unseen = dict.fromkeys(v for v in found if v not in levels and not pd.isna(v))
        order = [*levels, *(unseen if self.field.keeps_order or levels else sorted(unseen))]
        code = {level: i for i, level in enumerate(order)}
        table = np.array([code.get(value, -1) for value in found], np.int32)
        return pd.Categorical.from_codes(table[positions][codes], order, validate=False)

    def _as_levels(self, found: list[Any], text: pa.Array | None) -> list[Any]:
        """Replace each value by the caller's level that it spells. The rest stay as they are."""
        assert self.levels is not None
        exact = {str(level): level for level in self.levels}
        loose = {_key(level): level for level in self.levels}
        if text is not None and not any(isinstance(level, str) for level in self.levels):
            text = _without_na(text)
            # 1.234 is looked up as it stands first, so a hint is enough here.
            mark = self.decimal or self.source.decimal_hints.get(",", ".")
            numbers = _spelling.parse_numbers(text, mark).tolist()
            found = [
                cell if cell in exact or np.isnan(number) else loose.get(_key(number), cell)
                for cell, number in zip(text.to_pylist(), numbers, strict=True)
            ]
        return [v if v is None else exact.get(str(v), loose.get(_key(v), v)) for v in found]


def _key(value: Any) -> str:
    """Spell a level so that True, "TRUE", 1, 1.0 and "1.0" agree, but "01" stays apart."""
    text = unicodedata.normalize("NFC", str(value)).strip()
    if text.lower() in _BOOLEANS:
        return str(int(_BOOLEANS[text.lower()]))
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def _without_na(text: pa.Array) -> pa.Array:
    absent = pc.is_in(pc.ascii_lower(text), pa.array(_NOT_AVAILABLE, text.type))
    return pc.if_else(absent, None, text) if flags(absent).any() else text


def _only(text: pa.Array, pattern: str) -> bool:
    """Tell whether every value matches. The first few usually settle it."""
    return all(
        pc.all(pc.match_substring_regex(part, pattern), min_count=0).as_py()
        for part in (text[:64], text)
    )


def _quantities(text: pa.Array) -> bool:
    """Tell measurements with units, like 2.5 kg, from a few labels like 36 months."""
    return _only(text, _QUANTITY) and (
        len(text.unique()) > 20 or matches(text, r"^\D*\d+\.\d+ ").any()
    )
