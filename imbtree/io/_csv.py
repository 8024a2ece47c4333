"""Delimited text, as spreadsheets and people save it."""

import csv
import re
import unicodedata
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from statistics import mode
from typing import Any, NamedTuple

import clevercsv
import numpy as np
import pyarrow.compute as pc

from imbtree.io._blocks import (
    Block,
    Cells,
    Field,
    Source,
    blank_out,
    check_names,
    flags,
    keep_rows,
    split_chunk,
)
from imbtree.io._files import Text, split_lines
from imbtree.io._spelling import decimal_hints

_SAMPLE_LINES = 200
_SAMPLE_CHARS = 2**18
_DIALECT_CHARS = 2**11
_NUMBER = re.compile(r"[-+]?\d*+[.,]?\d*+(?<=\d)([eE][-+]?\d+)?")
_DIGITS = re.compile(r"\d+")
_TOTALS = re.compile(r"(?i)(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|average)\s*:?")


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
    records = _records(head[skipped:], text.lines(), skipped + 1, dialect)
    sample = [row for row in records if row.n_filled]
    if not sample:
        raise ValueError("the file is empty" if not header_line else "header_line is past the end")
    if header_line == 0:
        names = [f"x{i + 1}" for i in range(len(sample[0].cells))]
        header, body = _Record(0, skipped, names), sample
    else:
        header, *body = sample if header_line else _from_header(sample)
    layout = _Layout(dialect, _names(header, body), header.line)
    text.close()  # and read again from below the header
    deque(islice(text.lines(), header.last_line), maxlen=0)
    return Source(
        [Field(name) for name in layout.names if name],
        _without_footer(_blocks(text, layout, header.last_line + 1)),
        decimal_hints=decimal_hints({c for row in body for c in row.cells}, dialect["delimiter"]),
    )


def _dialect(head: list[str], delimiter: str | None) -> dict[str, Any]:
    # The detector is slow, above all on long cells, so it sees a few lines with their cells cut.
    n_lines = max(10, len(head) * _DIALECT_CHARS // sum(map(len, head), 1))
    sample = "".join(head[:n_lines])[: 32 * _DIALECT_CHARS].replace("\0", "")
    sample = re.sub(r"""([^,;\t|"'\\\n]{40})[^,;\t|"'\\\n]+""", r"\1", sample)
    found = clevercsv.Detector().detect(sample, [delimiter] if delimiter else list(",;\t|"))
    quote = "'" if found and found.quotechar == "'" else '"'
    # Where quotes are doubled instead, a letter cannot follow a backslash and a quote.
    escapes = found and found.escapechar == "\\" and re.search(rf"\\{quote}[\w ]", sample)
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
            raise ValueError(
                f"line {number}: a quote is not closed, or a cell is too long ({error})"
            ) from None
        taken.clear()
        yield _Record(number, start + reader.line_num - 1, [cell.strip() for cell in cells])


def _from_header(sample: list[_Record]) -> list[_Record]:
    """Drop the titles, notes and group names above the header."""
    usual = mode(row.n_filled for row in reversed(sample))  # a tie goes to the lower rows
    start = 0
    for row, below in pairwise(sample):
        indexed = not row.cells[0] and all(row.cells[1:]) and len(row.cells) == len(below.cells)
        apart = below.line > row.last_line + 1 or row.cells[0].startswith("#")
        narrow = row.n_filled < usual and (len(row.cells) < usual or below.n_filled < usual)
        if indexed or not (row.n_filled <= usual / 2 or (apart and narrow)):
            break
        start += 1
    header, *body = sample[start:]
    advice = "set header_line to the line of the names, or to 0 if there is none"
    # A title may have as many commas as the table.
    if len(body) > 1 and body[0].line - header.last_line > 1 == body[1].line - body[0].last_line:
        shares = [_data_share(body[i], body[i + 1 :]) for i in range(min(5, len(body)))]
        if not shares[0] and any(shares):
            raise ValueError(f"line {header.line} or {body[0].line} may be the header; {advice}")
    if _data_share(header, [row for row in body if row.cells != header.cells]) > 0.5:
        raise ValueError(f"line {header.line} looks like data, not column names; {advice}")
    return sample[start:]


def _data_share(row: _Record, below: list[_Record]) -> float:
    """Give the share of a row's cells that are numbers, or have a form that recurs in their column.

    A gap, or a word above free text, could be either a name or a value, and is not counted.
    """
    numbers, is_usual, n_repeats, n_names = [], True, 0, 0
    for i, cell in enumerate(row.cells):
        column = [other.cells[i] for other in below if i < len(other.cells) and other.cells[i]]
        if _NUMBER.fullmatch(cell):
            numbers.append(float(cell.replace(",", ".")))
            is_usual &= cell in column
        elif cell not in ("", "?"):
            forms = {_DIGITS.sub("0", value) for value in column}
            if _DIGITS.sub("0", cell) in forms:
                n_repeats += 1
            elif not 1 < len(forms) == len(column):
                n_names += 1
    # Positions, years and wavelengths do serve as names, and they rise.
    steps = np.diff(numbers)
    rising = set(steps) == {1} or (len(steps) > 8 and (steps > 0).all())
    n_data = 0 if rising and not (n_repeats or is_usual) else len(numbers) + n_repeats
    return n_data and n_data / (n_data + n_names)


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


def _blocks(text: Text, layout: _Layout, start: int) -> Iterator[Block]:
    for chunk in text.chunks():
        columns = _plain_columns(chunk, layout)
        if columns:
            lines = start + np.arange(len(columns[0].codes))
            start += len(lines)
        else:
            records = list(_records(split_lines(chunk), text.lines(), start, layout.dialect))
            start = records[-1].last_line + 1
            rows = [_checked(row, layout) for row in records if row.n_filled]
            columns = [Cells.of_text(cells) for cells in zip(*rows, strict=True)]
            lines = np.array([row.line for row in records if row.n_filled])
        if len(lines) and len((block := _tidy(columns, lines, layout.names)).lines):
            yield block


def _plain_columns(chunk: bytes, layout: _Layout) -> list[Cells] | None:
    """Split a chunk that has one row to a line, or return None."""
    delimiter, quote, escape, _ = layout.dialect.values()
    if delimiter == " " or escape:
        return None
    lines = chunk.splitlines() if quote.encode() in chunk else None
    # Arrow would accept an open quote at the end, and not see one that follows a space.
    if lines and (lines[-1].count(quote.encode()) % 2 or f"{delimiter} {quote}".encode() in chunk):
        return None
    columns = split_chunk(
        chunk,
        len(layout.names),
        delimiter=delimiter,
        quote_char=quote,
        newlines_in_values=bool(lines),
    )
    return None if columns and lines and len(columns[0].codes) != len(lines) else columns


def _checked(row: _Record, layout: _Layout) -> list[str]:
    found, expected = len(row.cells), len(layout.names)
    if found != expected:
        name = layout.names[found] if found < expected else ""
        header = f" (its header is line {layout.header_line})" if layout.header_line else ""
        raise ValueError(
            f"line {row.line}, column {repr(name) if name else min(found, expected) + 1}: the row "
            f"has {found} cell{'s' * (found != 1)} where the table has {expected}{header}"
        )
    return row.cells


def _tidy(columns: list[Cells], lines: np.ndarray, names: list[str]) -> Block:
    """Trim the cells, mark the empty ones, and drop blank rows and nameless columns."""
    named = []
    filled = np.zeros(len(lines), bool)
    for position, (name, (values, codes)) in enumerate(zip(names, columns, strict=True)):
        values = pc.utf8_trim_whitespace(values)
        written = flags(pc.not_equal(values, ""))
        if not filled.all():
            filled |= written.take(codes)
        if name:
            named.append(Cells(blank_out(values, ~written), codes))
        elif position and written.any():  # a nameless first column is a saved row index
            row = written[codes].argmax()
            raise ValueError(
                f"line {lines[row]}, column {position + 1}: the header has no name for "
                f"{values[codes[row]].as_py()[:60]!r}"
            )
    _check_no_header(named, lines, [name for name in names if name])
    return keep_rows(Block(named, lines), filled)


def _check_no_header(columns: list[Cells], lines: np.ndarray, names: list[str]) -> None:
    """Refuse the header of a second file that was joined to the first."""
    if len(names) < 2 or all(map(_NUMBER.fullmatch, names)):
        return  # a row of data may well be the same
    is_header = np.ones(len(lines), bool)
    for name, (values, codes) in zip(names, columns, strict=True):
        is_header &= flags(pc.equal(values, name)).take(codes)
        if not is_header.any():
            return
    raise ValueError(f"line {lines[is_header.argmax()]} repeats the header; delete it")


def _without_footer(blocks: Iterator[Block]) -> Iterator[Block]:
    """Pass blocks on, but refuse a table that ends in totals or a note."""
    block = next(blocks, None)
    while block:
        if not (following := next(blocks, None)):
            _check_last_row(block)
        yield block
        block = following


def _check_last_row(block: Block) -> None:
    row = [(values[codes[-1]].as_py(), codes) for values, codes in block.columns]
    filled = [(cell, codes) for cell, codes in row if cell is not None]
    if not filled:
        return
    cell, codes = filled[0]
    apart = np.diff(block.lines[-2:]).sum() > 1
    note = apart and len(filled) == 1 < len(row) and not _NUMBER.fullmatch(cell)
    if (note or _TOTALS.fullmatch(cell)) and codes[-1] not in codes[:-1]:
        raise ValueError(
            f"line {block.lines[-1]}: {cell[:60]!r} looks like a totals row or a footer; "
            "delete it, or move it up if it is data"
        )
