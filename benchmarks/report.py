"""Markdown tables, targets, and the pages of docs/ that the benchmarks write."""

import operator
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path
from string import Template
from typing import NamedTuple

import pandas as pd

from tests.cache import ROOT

DOCS = ROOT / "docs"

_RELATIONS = {"≥": operator.ge, "≤": operator.le, ">": operator.gt, "<": operator.lt}


class Target(NamedTuple):
    what: str
    measured: float
    relation: str
    bound: float

    @property
    def met(self) -> bool:
        return bool(_RELATIONS[self.relation](self.measured, self.bound))


def figure(value: float) -> str:
    """Write a number to three significant digits, but never round its whole part."""
    if pd.isna(value):
        return ""
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def markdown(table: pd.DataFrame) -> str:
    """Write a table without its index, in columns that line up in a terminal too."""
    cells = table.map(lambda cell: figure(cell) if isinstance(cell, float) else str(cell))
    rows = [list(table.columns), *cells.to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def targets_table(targets: Iterable[Target]) -> str:
    rows = [
        (t.what, f"{t.relation} {t.bound:.3g}", float(t.measured), "met" if t.met else "**missed**")
        for t in targets
    ]
    return markdown(pd.DataFrame(rows, columns=["What", "Target", "Measured", "Result"]))


def versions(*modules: str) -> str:
    return ", ".join(f"{module} {import_module(module).__version__}" for module in modules)


def write_page(name: str, **parts: str) -> None:
    """Write a page of docs/ from its template in pages/, which has a $name for each part."""
    template = Template((Path(__file__).with_name("pages") / name).read_text(encoding="utf-8"))
    (DOCS / name).write_text(template.substitute(parts), encoding="utf-8")
