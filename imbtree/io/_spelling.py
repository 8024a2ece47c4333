"""Numbers, dates and durations as people write them.

Each parser takes Arrow text and returns a NumPy array with NaN or NaT where the text is not one.
"""

from collections.abc import Collection
from statistics import mode

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from imbtree.io._source import TEXT, EncodedCells, flags

DATETIME, DURATION = "datetime64[us]", "timedelta64[us]"

_PROBE = 64
_CURRENCY = r"(?:(?:R|US|A|C)?\p{Sc}|USD|EUR|GBP|CHF)"
_QUANTITY = r"^-?\p{Sc}?\d+([.,]\d{3})*([.,]\d+)?( ?[%\p{Sc}]| [\pL°/]{1,5})?$"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DAY = "|".join([
    r"\d{4}[-/.]\d\d?[-/.]\d\d?",
    r"\d\d?[-/.]\d\d?[-/.]\d{4}",
    r"\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d",
    rf"\d\d?[-/. ]+{_MONTH}[-/., ]+\d\d(?:\d\d)?",
    rf"{_MONTH}[-. ]+\d\d?[-, ]+\d{{4}}",
])  # fmt: skip
_DATE = rf"(?i)^(?P<day>{_DAY})(?:[T, ]+(?P<clock>\d\d?:\d\d.*))?$"
_DAY_FORMATS = ["%Y-%m-%d", "%d-%b-%Y", "%d-%B-%Y", "%b-%d-%Y", "%B-%d-%Y"]
SHORT_YEAR = r"^(\d\d?[-/. ]+\w+[-/., ]+)(\d\d)(?:$|[T, ])"
_CLOCK_FORMATS = [
    form.format(rest)
    for form in ("%H:{}", "%H:{}%z", "%I:{}%p", "%H:{}%Z")
    for rest in ("%M:%S", "%M", "%M:%S.%f")
]
_DURATION = r"^(-?\d{1,5} days?(,? \+?\d\d?:\d\d:\d\d(\.\d+)?)?|-?\d{1,4}:[0-5]\d:[0-5]\d(\.\d+)?)$"


def matches(text: pa.Array, pattern: str) -> np.ndarray:
    """Tell which values contain a pattern."""
    return flags(pc.match_substring_regex(text, pattern))


def _probed(text: pa.Array) -> list[pa.Array]:
    return [text[:_PROBE], text] if len(text) > _PROBE else [text]


def all_match(text: pa.Array, pattern: str) -> bool:
    """Tell whether every value contains a pattern. The first few usually settle it."""
    found = (pc.match_substring_regex(part, pattern) for part in _probed(text))
    return all(pc.all(mask, min_count=0).as_py() for mask in found)


def _cast(text: pa.Array, dtype: pa.DataType) -> np.ndarray | None:
    """Let Arrow parse every value, if it can. It is slow to fail, so it tries a few first."""
    try:
        return [part.cast(dtype) for part in _probed(text)][-1].to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def parse_numbers(text: pa.Array, mark: str) -> np.ndarray:
    """Parse numbers that have the given decimal mark, each to the nearest float64."""
    plain = text
    if mark == ",":
        plain = pc.replace_substring(pc.replace_substring(text, ".", "_"), ",", ".")
    if (numbers := _cast(plain, pa.float64())) is None:
        numbers = _plain_spelling(text, mark).cast(pa.float64()).to_numpy(zero_copy_only=False)
    if (is_infinite := np.isinf(numbers)).any():  # 1e999 overflows, but "inf" is meant
        return np.where(is_infinite & matches(text, r"\d"), np.nan, numbers)
    return numbers


def _plain_spelling(text: pa.Array, mark: str) -> pa.Array:
    """Rewrite numbers without their grouping, currency and percent signs; the rest become null."""
    group = f"[{',' if mark == '.' else '.'} '\u2019\u00a0\u202f]"
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    digits = rf"(?:(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?|(?i:inf|infinity)"
    gap = "[ \u00a0\u202f]*"
    text = pc.replace_substring(text, "\u2212", "-")
    # Accountants write a negative number in brackets, or put the sign last.
    text = pc.replace_substring_regex(text, r"^([^-+\d(]*)\((.*)\)$|^(.*\d)-$", r"-\1\2\3")
    parts = pc.extract_regex(
        text,
        rf"^(?P<sign>[-+]?)(?:(?P<before>{_CURRENCY}){gap}(?P<minus>-?))?(?P<digits>{digits})"
        rf"(?:{gap}(?P<after>{_CURRENCY}|%))?$",
    )
    sign, before, minus, number, after = parts.flatten()
    nothing = pa.scalar("", text.type)
    number = pc.replace_substring(pc.replace_substring_regex(number, group, ""), mark, ".")
    units = pc.binary_join_element_wise(before, after, nothing)
    unit = mode(units.filter(pc.not_equal(units, ""))[:1000].to_pylist() or [""])
    # Dollars do not mix with euros, nor 5% with 5.
    fits = flags(pc.is_in(units, pa.array([unit, "%" if unit == "%" else ""], text.type)))
    exponent = pa.scalar("e-2" if unit == "%" else "", text.type)
    plain = pc.binary_join_element_wise(sign, minus, number, exponent, nothing)
    return pc.if_else(
        fits & matches(plain, r"(?i)^[-+]?([\d.]+(e[-+]?\d+)?|inf(inity)?)$"), plain, None
    )


def decimal_hints(cells: Collection[str], delimiter: str) -> dict[str, str]:
    """Find the decimal mark that a sample of all columns suggests for 1.234 and for 1,234."""
    text = pa.array([cell for cell in cells if "." in cell or "," in cell], TEXT)
    point, comma = (~np.isnan(parse_numbers(text, mark)) for mark in ".,")
    has_point, has_comma = delimiter == "," or (point > comma).any(), (comma > point).any()
    if has_point != has_comma:
        return dict.fromkeys(".,", "." if has_point else ",")
    return {} if has_point else {",": ","} if delimiter == ";" else {".": "."}


def only_spells(text: pa.Array, kind: str) -> bool:
    """Tell whether all values have the look of a kind, even if no one notation reads them all."""
    if kind != "numeric":
        return kind == "datetime" and all_match(text, _DATE) and all_match(text, r"\d{4}")
    # Measurements like 2.5 kg, as opposed to a few labels like 36 months.
    return all_match(text, _QUANTITY) and (
        len(text.unique()) > 20 or any(matches(text, r"^\D*\d+\.\d+ "))
    )


def parse_dates(text: pa.Array, dayfirst: bool, first_year: int) -> np.ndarray:
    """Parse dates with an optional time. A time with an offset is converted to UTC."""
    for zone in (None, "UTC"):
        if (dates := _cast(text, pa.timestamp("us", zone))) is not None:
            return dates
    day, clock = (EncodedCells.encode(part) for part in pc.extract_regex(text, _DATE).flatten())
    days = pc.replace_substring_regex(day.values, r"[-/., ]+", "-").to_pandas()
    days = days.str.replace(
        SHORT_YEAR, lambda m: f"{m[1]}{first_year + (int(m[2]) - first_year) % 100}", regex=True
    )
    clocks = pc.replace_substring_regex(pc.replace_substring(clock.values, " ", ""), "^$", "0:00")
    dates = _strptime(days, ["%d-%m-%Y" if dayfirst else "%m-%d-%Y", *_DAY_FORMATS])
    times = _strptime(clocks.to_pandas(), _CLOCK_FORMATS) - np.datetime64("1900")
    return dates[day.codes] + times[clock.codes]


def _strptime(text: pd.Series, formats: list[str]) -> np.ndarray:
    """Parse each value by the first format that fits it."""
    dates = np.full(len(text), "NaT", DATETIME)
    for form in formats:
        if (left := np.isnat(dates) & text.notna().to_numpy()).any():
            parsed = pd.to_datetime(text[left], format=form, errors="coerce", utc=True)
            dates[left] = parsed.dt.tz_localize(None)
    return dates


def parse_durations(text: pa.Array) -> np.ndarray:
    """Parse times of day, and durations as Python and pandas write them."""
    text = pc.replace_substring_regex(text, r"^(\d\d:\d\d)$", r"\1:00")
    text = pc.if_else(matches(text, _DURATION), text, None)
    return pd.to_timedelta(text.to_pandas(), errors="coerce").to_numpy(DURATION)
