"""ARFF dates, which follow Java's SimpleDateFormat: strict, in English, and in UTC by default."""

import re
from datetime import UTC, datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from imbtree.io._source import EncodedCells, flags

EPOCH = "1970-01-01T00:00:00.000000"
"""Stands for the date that a sparse row omits, under any pattern."""

_MONTHS = "january february march april may june july august september october november december"
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday"
_WORDS = {
    letter: {form: i for i, word in enumerate(words.split(), first) for form in (word, word[:3])}
    for letter, words, first in [
        ("M", _MONTHS, 1),
        ("E", _WEEKDAYS, 1),
        ("a", "am pm", 0),
        ("G", "ad", 1),
    ]
}
# Hours east of UTC. Names that Java gives to several zones, such as IST and BST, are left out.
_ZONES = {
    "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3,
    "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "HST": -10, "AKST": -9,
    "AKDT": -8, "PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "CST": -6, "CDT": -5, "EST": -5,
    "EDT": -4,
}  # fmt: skip
_HOUR, _MINUTE = r"(?:[01]\d|2[0-3])", r"[0-5]\d"
_ZONE = rf"(?i:GMT[-+](?:\d|{_HOUR}):{_MINUTE}|[-+]{_HOUR}{_MINUTE}|{'|'.join(_ZONES)})"
_ISO_ZONES = [rf"Z|[-+]{_HOUR}{rest}" for rest in ("", _MINUTE, f":{_MINUTE}")]
_RANGES = {
    "y": (1, 9999), "M": (1, 12), "d": (1, 31), "D": (1, 366), "u": (1, 7), "H": (0, 23),
    "k": (1, 24), "K": (0, 11), "h": (1, 12), "m": (0, 59), "s": (0, 59), "S": (0, 999),
}  # fmt: skip


class DateFormat:
    """A pattern, compiled to a regular expression with a group for each run of letters."""

    def __init__(self, pattern: str) -> None:
        tokens = re.findall(r"''|'(?:[^']|'')*+'|[a-zA-Z]+|.", pattern, re.DOTALL)
        tokens = [run for token in tokens for run in _runs(token)]
        self._runs = [token for token in tokens if _is_run(token)]
        try:
            body = "".join(map(_expression, tokens, [*tokens[1:], ""]))
        except KeyError as error:
            raise ValueError(f"{error} in the date format {pattern!r} is not supported") from None
        if len({run[0] for run in self._runs}) != max(len(self._runs), 1):
            raise ValueError(f"the date format {pattern!r} has no field, or repeats one")
        self._regex = f"^{body}$"

    def parse(self, text: pa.Array) -> np.ndarray:
        """Return the instants, with NaT where a value does not fit."""
        fields = pc.extract_regex(text, self._regex)
        dates = np.full(len(text), "NaT", "datetime64[us]")
        if (fits := flags(fields.is_valid())).any():
            cells = map(EncodedCells.encode, fields.filter(fits).flatten())
            dates[fits] = _instants(dict(zip(self._runs, cells, strict=True)), fits.sum())
        dates[flags(pc.equal(text, EPOCH))] = 0
        return dates


def _is_run(token: str) -> bool:
    return token.isascii() and token.isalpha()


def _runs(token: str) -> list[str]:
    """Split letters such as yyyyMM into the runs yyyy and MM."""
    return [m[0] for m in re.finditer(r"(.)\1*", token)] if _is_run(token) else [token]


def _expression(token: str, following: str) -> str:
    if token == "'":
        raise KeyError(token)
    if not _is_run(token):
        is_quoted = len(token) > 1 and token != "''"
        return re.escape((token[1:-1] if is_quoted else token).replace("''", "'"))
    letter = token[0].replace("L", "M")
    if letter in "zZ":
        value = _ZONE
    elif letter == "X" and len(token) <= 3:
        value = _ISO_ZONES[len(token) - 1]
    elif _is_number(token):
        # The count of letters limits the digits only where another number follows directly.
        value = rf"\d{{{len(token) if _is_number(following) else '1,9'}}}"
    else:
        value = f"(?i:{'|'.join(_WORDS[letter])})"
    return rf"[ \t]*(?P<{token}>{value})"


def _is_number(token: str) -> bool:
    letter = token[:1].replace("L", "M")
    return letter in _RANGES and not (letter == "M" and len(token) > 2)


def _instants(runs: dict[str, EncodedCells], n_rows: int) -> np.ndarray:
    """Put the fields together. As in Java, none may be out of range or contradict another."""
    given: dict[str, Any] = {}
    fits = np.ones(n_rows, bool)
    for run, (values, codes) in runs.items():
        letter = run[0].replace("L", "M").replace("E", "u")
        given[letter] = np.array([_field(run, cell) for cell in values.to_pylist()])[codes]
        low, high = _RANGES.get(letter, (-np.inf, np.inf))
        fits &= (low <= given[letter]) & (given[letter] <= high)
    get = given.get
    hours = get("H", get("k", get("K", get("h", 0)) % 12 + 12 * get("a", 0))) % 24
    milliseconds = ((hours * 60 + get("m", 0)) * 60 + get("s", 0)) * 1000 + get("S", 0)
    short = next((cells for run, cells in runs.items() if run in ("y", "yy")), None)

    def local(years: Any) -> Any:
        months = ((years - 1970) * 12 + get("M", 1) - 1).astype("datetime64[M]")
        if "D" in given and "d" not in given:
            months = months.astype("datetime64[Y]")
        days = months.astype("datetime64[D]") + (get("d", get("D", 1)) - 1)
        return days.astype("datetime64[ms]") + milliseconds

    years = get("y", np.full(n_rows, 1970))
    if short is not None:  # two digits fall within 80 years before now and 20 after
        start = np.datetime64(pd.Timestamp(datetime.now(UTC).date()) - pd.DateOffset(years=80))
        is_short = pc.binary_length(short.values).to_numpy()[short.codes] == 2
        years = years + 100 * (is_short & (local(years) < start))
    moments = local(years)
    index = pd.DatetimeIndex(np.where(fits, moments, np.datetime64(0, "ms")))
    fits &= index.year == years
    found = {"M": index.month, "d": index.day, "D": index.day_of_year, "a": index.hour // 12}
    if "d" in given or "D" in given:
        found["u"] = index.day_of_week + 1
    for letter in found.keys() & given.keys():
        fits &= found[letter] == given[letter]
    offsets = get("z", get("Z", get("X", 0)))
    return np.where(fits, moments - offsets * 60_000, np.datetime64("NaT"))


def _field(run: str, cell: str) -> int:
    """Give a field's number. That of a zone is its offset in minutes."""
    if run[0] in "zZX":
        if offset := re.search(r"([-+])(\d\d?):?(\d\d)?$", cell):
            return int(offset[1] + "1") * (int(offset[2]) * 60 + int(offset[3] or 0))
        return 60 * _ZONES.get(cell.upper(), 0)
    if not _is_number(run):
        return _WORDS[run[0].replace("L", "M")][cell.lower()]
    if run in ("y", "yy") and len(cell) == 2:
        first = datetime.now(UTC).year - 80
        return first + (int(cell) - first) % 100
    return int(cell)
