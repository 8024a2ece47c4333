"""Delimited text, as spreadsheets and people save it."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from io import StringIO
from itertools import chain, islice, pairwise
from statistics import mode
from typing import Any, NamedTuple

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imbtree.io._blocks import (
    Block,
    Cells,
    Field,
    Source,
    check_names,
    flags,
    keep_rows,
    split_chunk,
)
from imbtree.io._files import Text
from imbtree.io._spelling import decimal_hints

_SAMPLE_LINES = 200
_SAMPLE_CHARS = 2**18
_DIALECT_CHARS = 2**13
_NUMBER = re.compile(r"[-+]?\d*+[.,]?\d*+(?<=\d)([eE][-+]?\d+)?")
_TOTALS = re.compile(r"(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt)\s*:?", re.IGNORECASE)


class _Record(NamedTuple):
    line: int
    last_line: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return len(self.cells) - self.cells.count("")


@dataclass
class _Layout:
    dialect: dict[str, Any]
    names: list[str]
    """A name for each cell of a row, empty where the header has none."""
    header_line: int


def open_csv(text: Text, delimiter: str | None, header_line: int | None) -> Source:
    """Find the dialect and the header, and leave the rows to be read on demand."""
    head = list(islice(text.lines(), header_line or 0))
    size = 0
    for count, line in enumerate(text.lines(), 1):
        head.append(line)
        size += len(line)
        if count >= _SAMPLE_LINES or (size > _SAMPLE_CHARS and count > 4):
            break
    skipped = max(0, (header_line or 0) - 1)
    if head and (announced := re.match(r'"?sep=(.)"?\W*$', head[0])):
        delimiter, skipped = delimiter or announced[1], max(skipped, 1)
    dialect = _dialect(head[skipped:], delimiter)
    extra: list[str] = []  # the rest of a quoted cell that the sample cuts through
    more = (extra.append(line) or line for line in text.lines())  # type: ignore[func-returns-value]
    sample = [row for row in _records(head[skipped:], more, skipped + 1, dialect) if row.n_filled]
    if not sample:
        raise ValueError("the file is empty" if not header_line else "header_line is past the end")
    if header_line == 0:
        names = [f"x{i + 1}" for i in range(len(sample[0].cells))]
        header, body = _Record(0, skipped, names), sample
    else:
        header, *body = sample if header_line else _from_header(sample)
    layout = _Layout(dialect, _names(header, body), header.line)
    chunks = text.chunks()
    first = "".join((head + extra)[header.last_line :]) + next(chunks, "")
    blocks = _blocks(text, chain([first] if first else [], chunks), layout, header.last_line + 1)
    return Source(
        [Field(name) for name in layout.names if name],
        _without_footer(blocks),
        decimal_hints=decimal_hints({c for row in body for c in row.cells}, dialect["delimiter"]),
    )


def _dialect(head: list[str], delimiter: str | None) -> dict[str, Any]:
    sample = "".join(head)
    if len(sample) > _DIALECT_CHARS:  # whole lines if they are short, else the start of each
        sample = "".join(head[: max(5, len(head) * _DIALECT_CHARS // len(sample))])
    sample = sample[: 8 * _DIALECT_CHARS].replace("\0", "")
    found = clevercsv.Detector().detect(sample, [delimiter] if delimiter else list(",;\t|"))
    quote = "'" if found and found.quotechar == "'" else '"'
    escapes = found and found.escapechar == "\\" and "\\" + quote in sample
    return {
        "delimiter": delimiter or (found and found.delimiter) or max(",;\t|", key=sample.count),
        "quotechar": quote,
        "escapechar": "\\" if escapes else None,
        "skipinitialspace": True,
    }


def _records(
    lines: list[str], more: Iterator[str], start: int, dialect: dict[str, Any]
) -> Iterator[_Record]:
    """Parse lines, and as many more as it takes to close their last quoted cell."""
    taken: list[str] = []

    def feed() -> Iterator[str]:
        for line in chain(lines, more):
            taken.append(line)
            yield line

    reader = csv.reader(feed(), **dialect)
    while reader.line_num < len(lines):
        number = start + reader.line_num
        try:
            cells = next(reader)
            # An unclosed quote would swallow the rows below it.
            if len(taken) > 1 or taken[0].count(dialect["quotechar"]) % 2:
                next(csv.reader(taken, strict=True, **dialect))
        except csv.Error as error:
            raise ValueError(f"line {number}: a quote is not closed properly ({error})") from None
        taken.clear()
        yield _Record(number, start + reader.line_num - 1, [cell.strip() for cell in cells])


def _from_header(sample: list[_Record]) -> list[_Record]:
    """Drop the titles, notes and group names above the header."""
    usual = mode(row.n_filled for row in reversed(sample))
    start = 0
    for row, below in pairwise(sample):
        indexed = not row.cells[0] and all(row.cells[1:]) and len(row.cells) == len(below.cells)
        apart = below.line > row.last_line + 1 or row.cells[0].startswith("#")
        narrow = len(row.cells) < len(below.cells) or below.n_filled < usual
        if indexed or not (
            row.n_filled <= usual / 2 or (apart and narrow and row.n_filled < usual)
        ):
            break
        start += 1
    header, *body = sample[start:]
    if _looks_like_data(header.cells, body):
        raise ValueError(
            f"line {header.line} looks like data, not column names; set header_line to the "
            "line of the names, or to 0 if there is none"
        )
    return sample[start:]


def _looks_like_data(cells: list[str], body: list[_Record]) -> bool:
    below = {cell for row in body if row.cells != cells for cell in enumerate(row.cells)}
    numbers = [float(cell.replace(",", ".")) for cell in cells if _NUMBER.fullmatch(cell)]
    repeats = sum(
        cell in below for cell in enumerate(cells) if cell[1] and not _NUMBER.fullmatch(cell[1])
    )
    # Positions, years and wavelengths make names, and they rise.
    rising = all(a < b for a, b in pairwise(numbers))
    if rising and not repeats and (len(numbers) > 2 or numbers[:2] in ([0], [0, 1])):
        return False
    return len(numbers) + repeats > len(cells) / 2 or (len(numbers) + repeats == len(cells))


def _names(header: _Record, body: list[_Record]) -> list[str]:
    names = [unicodedata.normalize("NFC", name) for name in header.cells]
    check_names(names, f"line {header.line}")
    if names[0] == "Unnamed: 0":  # pandas' name for an index that it saved and read again
        names[0] = ""
    # The header and the rows need not agree on trailing separators.
    n_named = max((i + 1 for i, name in enumerate(names) if name), default=0)
    widths = [
        len(row.cells) for row in body if len(row.cells) >= n_named and not any(row.cells[n_named:])
    ]
    return names[:n_named] + [""] * (mode(widths or [len(names)]) - n_named)


def _blocks(text: Text, chunks: Iterable[str], layout: _Layout, start: int) -> Iterator[Block]:
    for chunk in chunks:
        columns = _plain_columns(chunk, layout)
        if columns:
            lines = start + np.arange(len(columns[0].codes))
            start += len(lines)
        else:
            records = list(
                _records(StringIO(chunk).readlines(), text.lines(), start, layout.dialect)
            )
            start = records[-1].last_line + 1
            rows = [_checked(row, layout) for row in records if row.n_filled]
            columns = [Cells.of_text(cells) for cells in zip(*rows, strict=True)]
            lines = np.array([row.line for row in records if row.n_filled])
        if len(lines) and len((block := _tidy(columns, lines, layout.names)).lines):
            yield block


def _plain_columns(chunk: str, layout: _Layout) -> list[Cells] | None:
    """Split a chunk that has one row to a line, or return None."""
    delimiter, quote, escape, _ = layout.dialect.values()
    quoted = quote in chunk
    if delimiter == " " or escape:
        return None
    if quoted:
        last_line = chunk[chunk.rfind("\n", 0, -1) + 1 :]
        if last_line.count(quote) % 2 or " " + quote in chunk:
            return None
    columns = split_chunk(
        chunk, len(layout.names), delimiter=delimiter, quote_char=quote, newlines_in_values=quoted
    )
    if columns and quoted and len(columns[0].codes) != chunk.count("\n", 0, -1) + 1:
        return None
    return columns


def _checked(row: _Record, layout: _Layout) -> list[str]:
    found, expected = len(row.cells), len(layout.names)
    if found != expected:
        name = layout.names[found] if found < expected else ""
        raise ValueError(
            f"line {row.line}, column {repr(name) if name else min(found, expected) + 1}: the row "
            f"has {found} cells where the table has {expected}"
            + f" (its header is line {layout.header_line})"
            * bool(layout.header_line)
        )
    return row.cells


def _tidy(columns: list[Cells], lines: np.ndarray, names: list[str]) -> Block:
    """Trim the cells, mark the missing ones, and drop blank rows and nameless columns."""
    named = []
    filled = np.zeros(len(lines), bool)
    for position, (name, (values, codes)) in enumerate(zip(names, columns, strict=True)):
        values = pc.utf8_trim_whitespace(values)
        written = flags(pc.not_equal(values, ""))
        if not filled.all():
            filled |= written[codes]
        if name:
            missing = pc.is_in(values, pa.array(["", "?"]))
            named.append(Cells(pc.if_else(missing, None, values), codes))
        elif position and written.any():  # a nameless first column is a saved row index
            row = written[codes].argmax()
            raise ValueError(
                f"line {lines[row]}, column {position + 1}: the header has no name for "
                f"{values[codes[row]].as_py()[:60]!r}"
            )
    return keep_rows(Block(named, lines), filled)


def _without_footer(blocks: Iterator[Block]) -> Iterator[Block]:
    """Pass blocks on, but refuse a table that ends in totals or a note."""
    for block, following in pairwise(chain(blocks, [None])):
        assert block is not None
        if following is None:
            _check_last_row(block)
        yield block


def _check_last_row(block: Block) -> None:
    row = [(values[codes[-1]].as_py(), codes) for values, codes in block.columns]
    filled = [(cell, codes) for cell, codes in row if cell is not None]
    if not filled or len(block.lines) < 2:
        return
    cell, codes = filled[0]
    apart = block.lines[-1] > block.lines[-2] + 1
    note = apart and len(filled) == 1 < len(row) and not _NUMBER.fullmatch(cell)
    if (note or _TOTALS.fullmatch(cell)) and codes[-1] not in codes[:-1]:
        raise ValueError(
            f"line {block.lines[-1]}: {cell[:60]!r} looks like a totals row or a footer; "
            "delete it, or move it up if it is data"
        )
