"""Writes an SQL query as Python calls, in which each kept value is a column of a subquery."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from imbtree.export._dialects import Dialect

MAX_COLUMNS = 1600  # PostgreSQL allows 1,664 in a SELECT, and SQLite 2,000
MAX_SUBQUERIES = 130  # each lies within the next, and DuckDB limits how deep they go
_MAX_CHAIN = 32  # a + b + c is nested too, and SQLite and DuckDB stop at a depth of 1,000

_OPERATORS = {
    **{"Add": "({} + {})", "Sub": "({} - {})", "Mul": "{} * {}", "Div": "({} / {})"},
    **{"Greater": "{} > {}", "GreaterOrEqual": "{} >= {}", "Equal": "{} = {}"},
    **{"Exp": "EXP({})", "Log": "LN({})", "Pow": "POWER({}, {})"},
}


class Value(NamedTuple):
    """An expression, and the columns of earlier subqueries that it reads."""

    text: str
    reads: frozenset[str] = frozenset()


class Query:
    """Has the operators that `_decision` asks for. Their arguments may also be Python numbers."""

    def __init__(self, engine: Dialect) -> None:
        self.engine = engine
        self._columns: dict[str, Value] = {}
        self._stages: dict[str, int] = {}

    def __getattr__(self, operator: str) -> Callable[..., Value]:
        return lambda *values: self.combine(_OPERATORS[operator].format, values)

    def combine(self, write: Callable[..., str], values: Iterable[Any]) -> Value:
        """Return the expression that `write` makes of some values' texts."""
        parts = [value if isinstance(value, Value) else self._number(value) for value in values]
        reads = frozenset().union(*(part.reads for part in parts))
        return Value(write(*(part.text for part in parts)), reads)

    def _number(self, number: float) -> Value:
        return Value(self.engine.double(number) if isinstance(number, float) else str(number))

    def Sum(self, *values: Any) -> Value:
        return self.combine(lambda *texts: f"({chain(texts, ' + ')})", values)

    def Max(self, *values: Any) -> Value:
        def greatest(*texts: str) -> str:
            if len(texts) > _MAX_CHAIN:  # SQLite's functions take 127 arguments
                return greatest(*(greatest(*group) for group in _groups(texts)))
            return f"{self.engine.greatest}({', '.join(texts)})" if texts[1:] else texts[0]

        return self.combine(greatest, values)

    def first(self, cases: Sequence[tuple[Any, Any]], default: Any) -> Value:
        template = "CASE" + " WHEN {} THEN {}" * len(cases) + " ELSE {} END" if cases else "{}"
        return self.combine(template.format, [*(x for case in cases for x in case), default])

    def keep(self, values: Iterable[Any]) -> list[Value]:
        return [self.name(self.combine(str, [value])) for value in values]

    def name(self, value: Value, name: str = "") -> Value:
        """Make a value a column of the first subquery that can compute it.

        Only a value with a given name may read the table itself.
        """
        if value.text in self._columns:
            return value
        stage = max((self._stages[read] + 1 for read in value.reads), default=0)
        name = name or f"v{len(self._columns)}"
        self._columns[name], self._stages[name] = value, stage
        return Value(name, frozenset([name]))

    def write(self, table: str, outputs: Sequence[tuple[str, Value]]) -> str:
        """Return the query. Each subquery passes on just the columns that later ones read."""
        needed = set().union(*(value.reads for _, value in outputs))
        n_stages = 1 + max((self._stages[name] for name in needed), default=0)
        check_size("subqueries", n_stages, MAX_SUBQUERIES, "Ask for fewer reasons")
        subqueries = []
        for stage in reversed(range(n_stages)):
            own = {n: v for n, v in self._columns.items() if self._stages[n] == stage}
            passed = [n for n in self._columns if n in needed and n not in own]
            own = {name: value for name, value in own.items() if name in needed}
            needed = set(passed).union(*(value.reads for value in own.values()))
            columns = [", ".join(passed)] if passed else []
            columns += [f"{value.text} AS {name}" for name, value in own.items()]
            check_size("columns", len(passed) + len(own), MAX_COLUMNS, "Use fewer columns or trees")
            source = f"imbtree_{stage}" if stage else f"{table} AS t"
            selected = ",\n    ".join(columns or ["1"])
            subqueries.append(
                f"imbtree_{stage + 1} AS (\n  SELECT\n    {selected}\n"
                f"  FROM {source} {self.engine.fence}\n)"
            )
        selected = ",\n  ".join(f"{value.text} AS {name}" for name, value in outputs)
        return (
            f"WITH {', '.join(subqueries[::-1])}\nSELECT\n  {selected}\nFROM imbtree_{n_stages}\n"
        )


def check_size(what: str, amount: int, limit: int, remedy: str) -> None:
    if amount > limit:
        raise ValueError(
            f"This model is too large for SQL: its query needs at least {amount:,} {what}, and "
            f"engines fail or stall above {limit:,}. {remedy}, or use to_onnx."
        )


def chain(parts: Sequence[str], operator: str) -> str:
    """Join parts with an operator, in brackets of brackets if there are many."""
    while len(parts) > _MAX_CHAIN:
        parts = [f"({operator.join(group)})" for group in _groups(parts)]
    return operator.join(parts)


def _groups(parts: Sequence[str]) -> list[Sequence[str]]:
    return [parts[start : start + _MAX_CHAIN] for start in range(0, len(parts), _MAX_CHAIN)]
