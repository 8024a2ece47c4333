"""Delimited text, as spreadsheets and people save it."""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice, pairwise
from statistics import mode
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from clevercsv.consistency import ConsistencyDetector
from clevercsv.dialect import SimpleDialect

from imbtree._utils.errors import InputError, Remedy
from imbtree.io._source import Block, EncodedCells, Field, Source, blank_out, flags
from imbtree.io._spelling import decimal_hints, parse_numbers
from imbtree.io._text import MAX_LINE, Text, split_cells

UNNAMED = "Unnamed: 0"  # as pandas calls a first column that has no name
_NUMBER = re.compile(r"[-+]?\d*+[.,]?\d*+(?<=\d)([eE][-+]?\d+)?")
_TOTALS = re.compile(r"(?i)(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt|average|mean)\s*:?")
_SAMPLE_ROWS, _SAMPLE_CHARS, _DIALECT_CHARS = 200, 2**18, 2**12


class _Row(NamedTuple):
    line: int
    end: int
    cells: list[str]

    @property
    def n_filled(self) -> int:
        return len(self.cells) - self.cells.count("")


def open_csv(text: Text, delimiter: str | None, quote: str, at: int | None) -> Source:
    """Find the dialect and the header, which is on line `at` if given. Rows are read on demand."""
    lines = text.lines()
    head = ["\n" for _ in islice(lines, max((at or 0) - 1, 0))]
    head += islice(lines, 5)
    head += islice(lines, min(_SAMPLE_ROWS, _SAMPLE_CHARS // len([" ", *head][-1])))
    if head and (announced := re.match(r'"?sep=(.)"?\W*$', head[0])):
        delimiter, head[0] = delimiter or announced[1], "\n"
    dialect = _dialect("".join(head).lstrip("\n")[:_DIALECT_CHARS], delimiter, quote)
    if not (rows := list(_sample(head, dialect))):
        raise ValueError("header_line is past the end" if at else "the file is empty")
    if at == 0:
        rows.insert(0, _Row(0, rows[0].line - 1, [f"x{i + 1}" for i in range(len(rows[0].cells))]))
    header, *body = _from_header(rows) if at is None else rows
    names = _names(header, body, all(head[row.line - 1].startswith(quote) for row in body))
    split = _split(text.below(header.end), dialect, names, header.end + 1)
    return Source(
        [Field(name) for name in names if name],
        partial(_blocks, split, names),
        decimal_hints=decimal_hints({c for row in body for c in row.cells}, dialect.delimiter),
    )


def _dialect(sample: str, delimiter: str | None, quote: str) -> Any:
    # A space separates only quoted names, as R writes them.
    delimiters = delimiter or (" " if re.match(r'("[^"]*" )+"[^"]*"\n', sample) else ",;\t|")
    # Where quotes are doubled instead of escaped, a letter cannot follow a backslash and a quote.
    escapes = ["", "\\"] if re.search(rf"\\{re.escape(quote)}[\w ]", sample) else [""]
    dialects = [SimpleDialect(d, quote, escape) for d in delimiters for escape in escapes]
    scores = ConsistencyDetector().compute_consistency_scores(sample.replace("\0", ""), dialects)
    return max(dialects, key=lambda dialect: scores[dialect].Q or 0)


def _sample(head: list[str], dialect: Any) -> Iterator[_Row]:
    reader, end = csv.reader(head, dialect.to_csv_dialect(), skipinitialspace=True), 0
    with suppress(csv.Error):  # `_split` locates the fault
        for cells in reader:
            row = _Row(end + 1, end := reader.line_num, [cell.strip() for cell in cells])
            if row.n_filled:
                yield row


def _from_header(rows: list[_Row]) -> list[_Row]:
    """Drop the titles, notes and group names above the header."""
    usual = mode(row.n_filled for row in reversed(rows))  # a tie goes to the lower rows
    for row, below in pairwise(rows):
        indexed = row.n_filled == len(below.cells) - 1 > 0 and not row.cells[0]
        apart = below.line > row.end + 1 or row.cells[0].startswith("#")
        narrow = row.n_filled < usual and (len(row.cells) < usual or below.n_filled < usual)
        if indexed or not (row.n_filled <= usual / 2 or (apart and narrow)):
            break
        rows = rows[1:]
    header, *body = rows
    # A title may have as many commas as the table.
    if len(body) > 1 and body[0].line - header.end > 1 == body[1].line - body[0].end:
        shares = [_data_share(row, body[i:]) for i, row in enumerate(body[:5], 1)]
        if not shares[0] and any(shares):
            raise InputError(
                f"line {header.line} or {body[0].line} may be the header", Remedy.HEADER
            )
    if _data_share(header, [row for row in body if row.cells != header.cells]) > 0.5:
        raise InputError(f"line {header.line} looks like data, not column names", Remedy.HEADER)
    return rows


def _data_share(row: _Row, below: list[_Row]) -> float:
    """Give the share of a row's cells that are numbers, or have a form that recurs below."""
    numbers, is_usual, n_repeats, n_names = [], True, 0, 0
    for i, cell in enumerate(row.cells):
        column = [other.cells[i] for other in below if i < len(other.cells) and other.cells[i]]
        if _NUMBER.fullmatch(cell):
            numbers.append(float(cell.replace(",", ".")))
            is_usual &= cell in column
        elif cell not in ("", "?"):
            form, *forms = re.sub(r"\d+", "0", "\0".join([cell, *column])).split("\0")
            n_repeats += form in forms
            # A word above free text could be either a name or a value.
            n_names += form not in forms and not 1 < len(set(forms)) == len(forms)
    # Positions, years and wavelengths do serve as names, and they rise.
    steps = np.diff(numbers)
    rising = set(steps) == {1} or (len(steps) > 8 and (steps > 0).all())
    n_data = 0 if rising and not (n_repeats or is_usual) else len(numbers) + n_repeats
    return n_data and n_data / (n_data + n_names)


def _names(header: _Row, body: list[_Row], is_quoted: bool) -> list[str]:
    """Name each cell of a row. R's row names and trailing separators get the empty name."""
    names = [unicodedata.normalize("NFC", name) for name in header.cells]
    names = [names[0] or UNNAMED, *names[1 : max(np.flatnonzero(names)) + 1]]
    if all(re.fullmatch("'.*'", name) for name in names):
        raise InputError(f"line {header.line} has its names in single quotes", Remedy.QUOTECHAR)
    firsts = [row.cells[0] for row in body]
    is_count = len(names) > 1 and firsts == [str(i + 1) for i in range(len(body))]
    is_labelled = is_count or (is_quoted and len(set(firsts)) == len(body))
    is_short = {len(row.cells) for row in body} == {len(header.cells) + 1}
    if is_labelled and is_short and any(row.cells[-1] for row in body):
        return ["", *names]
    extra = [len(row.cells) - len(names) for row in body if not any(row.cells[len(names) :])]
    return names + [""] * mode(extra or [len(header.cells) - len(names)])


def _split(pieces: Iterable[bytes], dialect: Any, names: list[str], start: int) -> Iterator[Block]:
    """Split the text into cells, and find the line on which each row starts."""
    d, q, e = map(re.escape, (dialect.delimiter, dialect.quotechar, dialect.escapechar))
    inner = f"(?:[^{q}{e}\r\n]|{q}{q}" + f"|{e}." * bool(e) + ")"
    plain = f"^(({q}{inner}*{q}| *([^{d}{q} \r\n][^{d}\r\n]*)?)[{d}\r\n])*$"
    quoted = f"{q}{inner}*+{q}|{q}(?:{inner}|\n)*+{q}(?= *[{d}\n])"
    cell = f" *+(?:{quoted}|(?!{q}))[^{d}\n]*+"
    rest = ""
    for chunk in pieces:
        rows = []
        # Arrow would let an unclosed quote swallow rows, and take one after a space for text.
        if rest or dialect.delimiter == " " or not _is_plain(chunk, dialect.quotechar, plain):
            text = rest + b"\n".join([*chunk.splitlines(), b""]).decode()
            rows = [row for row in re.findall(f"((?:{cell}{d})*+{cell}\n)|(?s:.+)", text) if row]
            rest = text[sum(map(len, rows)) :]
            chunk = re.sub(f"(?<![^{d}\n])(?=[ {q}]) *({quoted})?", r"\1", "".join(rows)).encode()
        if len(rest) > MAX_LINE:
            break
        if not chunk:
            continue
        odd: list[Any] = []
        columns = split_cells(
            chunk,
            len(names),
            len(chunk) + 1,
            delimiter=dialect.delimiter,
            quote_char=dialect.quotechar,
            escape_char=dialect.escapechar or False,
            invalid_row_handler=lambda row, odd=odd: odd.append(row) or "skip",
        )
        heights = np.ones(len(columns[0].codes) + len(odd), int)
        heights[: len(rows)] = [row.count("\n") for row in rows]
        lines = start + np.cumsum(heights) - heights
        for row in odd:
            if row.text.replace(dialect.delimiter, "").strip():
                found, width = row.actual_columns, len(names)
                column = [*names, ""][min(found, width)] or min(found, width) + 1
                raise InputError(
                    f"line {lines[row.number - 1]}, column {column!r}: the row has {found} "
                    f"cell{'s' * (found > 1)} where the table has {width}",
                    Remedy.ROW,
                )
        start += heights.sum()
        yield Block(columns, np.delete(lines, [row.number - 1 for row in odd]))
    if rest:
        raise ValueError(f"line {start}: a quote is not closed")


def _is_plain(chunk: bytes, quote: str, pattern: str) -> bool:
    return quote.encode() not in chunk or pc.match_substring_regex(chunk, pattern).as_py()


def _blocks(blocks: Iterable[Block], names: list[str], wanted: list[int]) -> Iterator[Block]:
    tidy = (block for raw in blocks if len((block := _tidy(raw, names)).lines))
    for current, following in pairwise(chain[Any](tidy, [None])):
        if not following:
            _check_last_row(current)
        yield Block([current.columns[j] for j in wanted], current.lines)


def _tidy(block: Block, names: list[str]) -> Block:
    """Trim the cells, mark the empty ones, and drop blank rows and nameless columns."""
    columns, lines, filled = [], block.lines, np.zeros(len(block.lines), bool)
    is_header = np.full(len(lines), len(names) > 1 and not all(map(_NUMBER.fullmatch, names)))
    for j, (name, (values, codes)) in enumerate(zip(names, block.columns, strict=True)):
        values = pc.utf8_trim_whitespace(values)
        written = ~flags(empty := pc.equal(values, ""))
        if not filled.all():
            filled |= written.take(codes)
        if name and name != UNNAMED and is_header.any():
            is_header &= flags(pc.equal(values, name)).take(codes)
        if name:
            columns.append(EncodedCells(blank_out(values, empty), codes))
        elif j and written.any():
            line = lines[written[codes].argmax()]
            raise ValueError(f"line {line}, column {j + 1}: the header has no name for this value")
    if is_header.any():
        raise ValueError(f"line {lines[is_header.argmax()]} repeats the header; delete it")
    kept = slice(None) if filled.all() else filled
    return Block([EncodedCells(values, codes[kept]) for values, codes in columns], lines[kept])


def _check_last_row(block: Block) -> None:
    """Refuse a note below a blank row, or a row that is labelled as totals and does add up."""
    filled = [cells for cells in block.columns if cells.values[cells.codes[-1]].is_valid]
    if not filled or (codes := filled[0].codes)[-1] in codes[:-1]:
        return
    label, *others = filled[0].values[codes[-1]].as_py(), *filled[1:]
    is_apart = np.diff(block.lines[-2:]).sum() > 1
    is_note = is_apart and len(filled) == 1 < len(block.columns) and not _NUMBER.fullmatch(label)
    if is_note or (others and _TOTALS.fullmatch(label) and all(map(_adds_up, others))):
        problem = "looks like a totals row or a footer; delete it"
        raise ValueError(f"line {block.lines[-1]}: {label!r:.60} {problem}")


def _adds_up(cells: EncodedCells) -> bool:
    """Tell whether the last cell is the mean of the others, or at least their sum."""
    readings = (parse_numbers(cells.values, mark)[cells.codes] for mark in ".,")
    above, last = np.split(min(readings, key=lambda numbers: np.isnan(numbers).sum()), [-1])
    total, count = np.nansum(above), np.isfinite(above).sum()
    return abs(last[0]) >= 0.99 * abs(total) or abs(last[0] * count - total) <= 0.01 * abs(total)
