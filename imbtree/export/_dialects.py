"""What differs between SQL engines: how to write a value, and how to read a column."""

import math
from bisect import bisect_right
from typing import ClassVar

from imbtree._input.schema import Column, Level

_MICROSECONDS = 10**6


class Dialect:
    """The standard's way, where an engine does not depart from it."""

    # Ends a subquery so that it is computed once a row, and not copied into each of its uses.
    fence: ClassVar[str] = "OFFSET 0"
    microseconds: ClassVar[str]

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

    def among(self, name: str, codes: str) -> str:
        return f"{name} IN ({codes})"

    def number(self, source: str) -> str:
        return f"NULLIF(CAST({source} AS DOUBLE PRECISION), 'NaN')"

    def time(self, source: str, column: Column) -> str:
        """Read a date or a duration as whole microseconds, whatever the session's time zone."""
        return self.microseconds.format(source)

    def level(self, source: str, column: Column) -> str:
        """Read a nominal column as the type of its levels."""
        types = set(map(type, column.levels))
        if str in types and len(types) > 1:
            raise ValueError(f"One SQL column cannot hold the text and numbers of {column.name!r}.")
        if str in types:  # an enum cannot be compared with a value that it lacks
            return f"CAST({source} AS TEXT)"
        return f"CAST({source} AS BOOLEAN)" if types == {bool} else source

    def read(self, source: str, column: Column) -> str:
        """Read a column as a number or a level code, and as NULL if missing or unseen."""
        if column.kind == "numeric":
            return self.number(source)
        if column.kind != "nominal":
            return self.time(source, column)
        codes = (f"WHEN {self.literal(level)} THEN {i}" for i, level in enumerate(column.levels))
        return f"CASE {self.level(source, column)} {' '.join(codes)} END"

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
    microseconds = "epoch_us({})"

    def double(self, value: float) -> str:
        # Without an exponent it would be a DECIMAL.
        return repr(value) if "e" in repr(value) else f"{value!r}e0"

    def among(self, name: str, codes: str) -> str:
        # It would turn each long IN, or list_contains, into a join over all rows.
        return f"list_position([{codes}], {name}) > 0" if "," in codes else f"{name} = {codes}"


class PostgreSQL(Dialect):
    microseconds = "CAST(EXTRACT(EPOCH FROM {}) * 1000000 AS BIGINT)"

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
    # strftime keeps only milliseconds, so the fraction is cut out of the text and read apart.
    microseconds = (
        "CASE WHEN typeof({0}) = 'text' THEN "
        "strftime('%s', substr({0}, 1, 19) || ltrim(substr({0}, 20), '.0123456789')) * 1000000 "
        "+ CAST(round(CAST('0' || substr({0}, 20) AS REAL) * 1000000) AS INTEGER) "
        "ELSE round({0} * 1000000) END"
    )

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

    def number(self, source: str) -> str:
        return f"CAST(NULLIF({source}, '') AS REAL)"  # .import stores an empty cell as ''

    def time(self, source: str, column: Column) -> str:
        if column.kind == "duration":
            raise ValueError(
                f"SQLite has no type for the durations in {column.name!r}. Store them as numbers, "
                "and fit on those."
            )
        return super().time(source, column)

    def level(self, source: str, column: Column) -> str:
        return f"{source} COLLATE BINARY"


DIALECTS = {"sqlite": SQLite(), "duckdb": DuckDB(), "postgresql": PostgreSQL()}
DIALECTS["postgres"] = DIALECTS["postgresql"]


def _quoted(text: str, mark: str) -> str:
    if "\0" in text:
        raise ValueError(f"SQL cannot hold the NUL character in {text!r}.")
    return mark + text.replace(mark, mark * 2) + mark


def _seconds(microseconds: int) -> float:
    whole, rest = divmod(microseconds, _MICROSECONDS)
    return whole + rest / _MICROSECONDS
