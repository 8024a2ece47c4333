"""What differs between SQL engines: how to write a value, and how to read a column."""

import math
import re
from bisect import bisect_right
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from imbtree._data import Column, Level
from imbtree.export._levels import Lookup

_MICROSECONDS = 10**6


class Dialect:
    """The standard's way, where an engine does not depart from it.

    The query cannot know a column's type, so each reading holds for all the types of its kind.
    """

    # Ends a subquery so that it is computed once a row, and not copied into each of its uses.
    fence: ClassVar[str] = "OFFSET 0"
    greatest: ClassVar[str] = "GREATEST"
    # Read a column as the text that a driver returns, with no collation.
    as_text: ClassVar[str]
    # Read a column as whole microseconds whatever the session's time zone, by the column's kind.
    as_time: ClassVar[dict[str, str]]
    has_number_type: ClassVar[str]
    # A cast to a double can differ, for this type, from the number that its text spells.
    has_inexact_cast: ClassVar[str]

    def identifier(self, name: str) -> str:
        if not name:
            raise ValueError("SQL cannot name a table or a column by the empty string.")
        return _quoted(name, '"')

    def text(self, value: str) -> str:
        return _quoted(value, "'")

    def double(self, value: float) -> str:
        return f"'{value!r}'::float8"

    def literal(self, value: Level) -> str:
        if isinstance(value, str):
            return self.text(value)
        return self.threshold(value) if isinstance(value, float) else str(value).upper()

    def threshold(self, value: float) -> str:
        """Write a number whose last bit matters."""
        return self.double(value)

    def unpooled(self, constant: str, name: str) -> str:
        """Write one of very many constants, each of which is compared with a column."""
        return constant

    def among(self, name: str, codes: list[int]) -> str:
        return f"{name} IN ({', '.join(map(str, codes))})" if codes else "FALSE"

    def number(self, source: str) -> str:
        return f"NULLIF(CAST({source} AS DOUBLE PRECISION), 'NaN')"

    def printed_number(self, source: str) -> str:
        """Read a number as a driver does that gets it as text."""
        printed = self.number(f"CAST({source} AS TEXT)")
        is_inexact = self.has_inexact_cast.format(source)
        return f"CASE WHEN {is_inexact} THEN {printed} ELSE {self.number(source)} END"

    def widened_number(self, source: str) -> str:
        """Read a number for a model that got any float32 in it as it is, and not as text."""
        return self.number(source)

    def time(self, source: str, kind: str, column: Column) -> str:
        if kind not in self.as_time:
            raise ValueError(
                f"SQLite has no type for the durations in {column.name!r}. Store them as numbers, "
                "and fit on those."
            )
        return self.as_time[kind].format(source)

    def code(self, source: str, column: Column, lookup: Lookup) -> str:
        """Read a nominal column as the code of a level to look up, as -1, or as NULL if missing."""
        present, matches = f"{source} IS NOT NULL", []
        if lookup.kinds in ({"datetime"}, {"duration"}):
            (kind,) = lookup.kinds
            time = self.time(source, kind, column)
            ticks = {_microseconds(str(level), kind): code for level, code in lookup.levels.items()}
            present, matches = f"{time} IS NOT NULL", [self._match(time, ticks)]
        elif lookup.kinds == {"boolean"}:
            matches = [self._match(self.boolean(source), lookup.levels)]
            present = f"{self.boolean(source)} IS NOT NULL"
        elif lookup.is_numeric:
            present = f"{self.number(source)} IS NOT NULL"
            matches = self._match_numbers(source, lookup)
        else:
            texts = {level: code for level, code in lookup.levels.items() if isinstance(level, str)}
            if len(texts) < len(lookup.levels):
                self.refuse_mixed(column)
            matches = [self._match(self.text_level(source, list(texts)), texts)]
            if lookup.numbers:
                as_text = f"CAST({source} AS TEXT)"  # so that the query compiles for any type
                number = _first(self._match_numbers(as_text, lookup))
                matches.append(f"CASE WHEN {self.has_number_type.format(source)} THEN {number} END")
        return f"CASE WHEN {present} THEN {_first(matches)} END"

    def boolean(self, source: str) -> str:
        return f"CAST({source} AS BOOLEAN)"

    def whole_number(self, source: str) -> str:
        """Read a number without rounding it to a double."""
        return f"CAST({source} AS DECIMAL(38, 0))"

    def text_level(self, source: str, levels: list[str]) -> str:
        return self.as_text.format(source)

    def refuse_mixed(self, column: Column) -> None:
        raise ValueError(f"One SQL column cannot hold the text and numbers of {column.name!r}.")

    def _match(self, reading: str, code_of: dict[Any, int]) -> str:
        cases = [f"WHEN {self.literal(value)} THEN {code}" for value, code in code_of.items()]
        return f"CASE {reading} {' '.join(cases)} END" if cases else ""

    def _match_numbers(self, source: str, lookup: Lookup) -> list[str]:
        large = {n: c for n, c in lookup.numbers.items() if type(n) is int and abs(n) >= 2**53}
        small = {float(n): code for n, code in lookup.numbers.items() if n not in large}
        number = self.number(source)
        matches = [self._match(self.whole_number(source), large), self._match(number, small)]
        if any(type(n) is float for n in lookup.numbers) and self.printed_number(source) != number:
            matches.append(self._match(self.printed_number(source), small))
        if lookup.singles:
            cases = []
            for single, code in lookup.singles.items():
                ends = np.nextafter(np.float32(single), np.array([-np.inf, np.inf], "f4")).tolist()
                low, high = (self.threshold((single + end) / 2) for end in ends)
                cases.append(f"WHEN {number} BETWEEN {low} AND {high} THEN {code}")
            matches.append(f"CASE {' '.join(cases)} END")
        return matches

    def bound(self, threshold: float, column: Column) -> str:
        """Write a threshold in the units that `read` gives."""
        if column.kind == "numeric":
            return self.threshold(threshold)
        # The last microsecond that prediction, which rounds to float64 seconds, sends left.
        reach = 2 + 4 * math.ceil(math.ulp(threshold) * _MICROSECONDS)
        near = round(threshold * _MICROSECONDS)
        ticks = range(near - reach, near + reach)
        return str(ticks[bisect_right(ticks, threshold, key=_seconds) - 1])


class DuckDB(Dialect):
    as_text = (
        "CASE WHEN typeof({0}) = 'BLOB' THEN decode(TRY_CAST({0} AS BLOB)) "
        'ELSE CAST({0} AS TEXT) END COLLATE "binary"'
    )
    as_time: ClassVar = {
        "datetime": "CASE WHEN isfinite({0}) THEN epoch_us({0}) "
        "WHEN {0} > DATE '1970-01-01' THEN 1e18::BIGINT WHEN isinf({0}) THEN -1e18::BIGINT END",
        "duration": "epoch_us({0}) - CASE WHEN typeof({0}) = 'TIME WITH TIME ZONE' "
        "THEN date_part('timezone', TRY_CAST({0} AS TIMETZ)) * 1000000 ELSE 0 END",
    }
    has_number_type = "typeof({0}) SIMILAR TO '.*INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL.*'"
    has_inexact_cast = "typeof({0}) LIKE 'DECIMAL%'"
    widened_number = Dialect.printed_number

    def double(self, value: float) -> str:
        # Without an exponent it would be a DECIMAL.
        return repr(value) if "e" in repr(value) else f"{value!r}e0"

    def among(self, name: str, codes: list[int]) -> str:
        # It would turn each long IN, or list_contains, into a join over all rows.
        return f"list_position({codes}, {name}) > 0" if codes[1:] else super().among(name, codes)


class PostgreSQL(Dialect):
    # concat writes a value as a driver gets it. A cast strips CHAR(n) and adds /32 to an inet.
    as_text = (
        "CASE WHEN pg_typeof({0}) = 'bytea'::regtype THEN convert_from(concat({0})::bytea, 'UTF8') "
        'ELSE concat({0}) END COLLATE "C"'
    )
    as_time: ClassVar = {
        "datetime": "ROUND(EXTRACT(EPOCH FROM {0}) * 1000000)",
        # Drivers give a year 365 days, and EPOCH a quarter of a day more.
        "duration": "ROUND((EXTRACT(EPOCH FROM {0}) - CASE WHEN pg_typeof({0}) = "
        "'interval'::regtype THEN 21600 * EXTRACT(YEAR FROM {0}::text::interval) ELSE 0 END) "
        "* 1000000)",
    }
    has_number_type = (
        "pg_typeof({0})::text IN "
        "('smallint', 'integer', 'bigint', 'numeric', 'real', 'double precision')"
    )
    has_inexact_cast = "pg_typeof({0}) = 'real'::regtype"

    def text_level(self, source: str, levels: list[str]) -> str:
        reading = super().text_level(source, levels)
        if any(level.endswith(" ") for level in levels):
            return reading
        # The model may have been fitted on the text before CHAR(n) padded it.
        return f"CASE WHEN concat({source}) LIKE '% ' THEN {source}::text ELSE {reading} END"

    def text(self, value: str) -> str:
        # Only an E string means the same under either setting of standard_conforming_strings.
        quoted = super().text(value)
        return "E" + quoted.replace("\\", "\\\\") if "\\" in value else quoted

    def identifier(self, name: str) -> str:
        if len(name.encode()) > 63:
            raise ValueError(f"PostgreSQL cuts names at 63 bytes, and {name!r} is longer.")
        return super().identifier(name)


class SQLite(Dialect):
    fence = "LIMIT -1 OFFSET 0"
    greatest = "MAX"
    as_text = "CAST({0} AS TEXT) COLLATE BINARY"
    # strftime keeps only milliseconds and knows only offsets with a colon, so the text is cut up.
    as_time: ClassVar = {
        "datetime": "CASE WHEN typeof({0}) <> 'text' THEN round({0} * 1000000) ELSE COALESCE("
        "CASE WHEN instr({0}, '.') = 0 THEN strftime('%s', {0}) * 1000000 END, (SELECT "
        "(strftime('%s', substr(clock, 1, 19)) - (substr(zone, 1, 1) || '1') * (substr(zone, 2, 2) "
        "* 3600 + substr(zone, 4, 2) * 60 + substr(zone, 6, 2))) * 1000000 "
        "+ CAST(round(('0' || substr(clock, 20)) * 1000000) AS INTEGER) "
        "FROM (SELECT replace(trim(substr({0}, 1, sign - 1), ' ZUTC'), ',', '.') AS clock, "
        "replace(substr({0}, sign), ':', '') AS zone "
        "FROM (SELECT 10 + instr(replace(substr({0}, 11), '-', '+') || '+', '+') AS sign) "
        "LIMIT -1 OFFSET 0))) END"
    }
    has_number_type = "typeof({0}) IN ('integer', 'real')"

    def double(self, value: float) -> str:
        return repr(value)

    def threshold(self, value: float) -> str:
        # SQLite can misread a decimal by one bit. Scaling an integer by powers of two is exact.
        if value.is_integer() and abs(value) < 2**53:
            return str(int(value))
        fraction, exponent = math.frexp(value)
        n_full, rest = divmod(abs(exponent - 53), 62)
        operator = " * " if exponent > 53 else " / "
        powers = [f"(1 << {bits})" for bits in [62] * n_full + [rest]]
        return f"({int(fraction * 2**53)} * 1.0{operator}{operator.join(powers)})"

    def unpooled(self, constant: str, name: str) -> str:
        # SQLite seeks each constant operand among all the earlier ones, in time that grows with the
        # square of their number. One that seems to depend on a column is left alone.
        return re.sub(r"-?\d+", rf"COALESCE(\g<0>, {name})", constant, count=1)

    def number(self, source: str) -> str:
        return f"CAST({self.whole_number(source)} AS REAL)"

    printed_number = number

    def whole_number(self, source: str) -> str:
        # A cast alone reads other text as 0, such as the '' that .import stores for an empty cell.
        return f"CASE WHEN CAST({source} AS NUMERIC) = {source} THEN CAST({source} AS NUMERIC) END"

    def boolean(self, source: str) -> str:
        words = f"CASE lower({source}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END"
        return f"COALESCE({self.whole_number(source)}, {words})"

    def refuse_mixed(self, column: Column) -> None:
        """Accept the column: each cell has a type of its own."""


DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgresql": PostgreSQL()}
DIALECTS["postgres"] = DIALECTS["postgresql"]


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return mark + text.replace(mark, mark * 2) + mark


def _first(matches: list[str]) -> str:
    """Return the first code that is found, or -1."""
    return f"COALESCE({', '.join(filter(None, matches))}, -1)" if any(matches) else "-1"


def _microseconds(level: str, kind: str) -> int:
    """Return the date or the duration that a level spells."""
    if kind == "datetime":
        return int(np.datetime64(level, "us").astype(np.int64))
    days, _, clock = level.rpartition(", ")
    return pd.Timedelta(clock).value // 1000 + int(days.split(" ")[0] or 0) * 86400 * _MICROSECONDS


def _seconds(microseconds: int) -> float:
    whole, rest = divmod(microseconds, _MICROSECONDS)
    return whole + rest / _MICROSECONDS
