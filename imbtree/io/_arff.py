"""ARFF and its KEEL dialect."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imbtree.io._arff_dates import EPOCH, DateFormat
from imbtree.io._source import BLOCK_CELLS, TEXT, Block, EncodedCells, Field, Source, flags
from imbtree.io._text import Text, split_cells

# Bag-of-words files have about 40 cells to a character.
MAX_SPARSE_RATIO = 200
FREE_SPARSE_CELLS = 10**8
MAX_HEADER_LINES = 10**6

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_VALUE = re.compile(rf"""{_QUOTED}|[^\s,{{}}%'"][^\s,{{}}%]*+""", re.ASCII)
_TOKEN = re.compile(rf"""{_VALUE.pattern}|%.*|,(?=\s*+,)|[{{}}]|['"].*""", re.ASCII)
_DECLARATION = re.compile(r"\s*(@[a-zA-Z]+)(.*)")
_ATTRIBUTE = re.compile(rf"\s*+({_QUOTED}|[^\s{{%]++)\s*+(\w*+)(.*)")
_ESCAPE = re.compile(r"\\(u(?![dD][89a-fA-F])[0-9a-fA-F]{4}|[0-3][0-7]{2}|[0-7]{1,2}|.)")
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_MISSING = ("?", "<null>")
_KINDS = {
    **dict.fromkeys(["numeric", "real", "integer"], "numeric"),
    "string": "nominal",
    "date": "datetime",
}


def is_arff(text: Text, path: Path) -> bool:
    """Tell whether the name says ARFF, or the first line that is no comment opens a header."""
    first = next((line.strip() for line in _head(text) if not _is_comment(line)), "")
    is_named = path.name.lower().endswith((".arff", ".arff.gz"))
    return is_named or bool(re.match(r"@(relation|attribute)(\s|$)", first, re.IGNORECASE))


def open_arff(text: Text) -> Source:
    """Read the header, and leave the rows to be read on demand."""
    fields: list[Field] = []
    roles: dict[str, list[str]] = {"@input": [], "@output": []}
    for number, line in enumerate(_head(text), 1):
        # Descriptions above the header sometimes lose a comment sign.
        if _is_comment(line) or not (fields or line.lstrip().startswith("@")):
            continue
        with _on_line(number):
            match = _DECLARATION.match(line)
            keyword, rest = (match[1].lower().removesuffix("s"), match[2]) if match else ("", "")
            if keyword == "@data" and fields and not _tokens(rest):
                break
            if keyword == "@attribute":
                fields.append(_attribute(rest))
            elif keyword in roles:
                roles[keyword] += map(_unquote, _tokens(rest))
            elif keyword != "@relation":
                raise ValueError(f"expected @attribute lines, then @data, not {line.strip():.60}")
    else:
        raise ValueError(f"no @data line ends the header (of at most {MAX_HEADER_LINES:,} lines)")
    names = [field.name for field in fields]
    inputs, outputs = roles.values()
    if unknown := {*inputs, *outputs}.difference(names):
        raise ValueError(f"@inputs or @outputs names {min(unknown)!r}, which is no attribute")
    others = set(names).difference(inputs or names, outputs)
    if others and not outputs:  # KEEL takes whatever is not an input as an output
        outputs, others = [name for name in names if name in others], set()
    source: Source = Source(
        fields,
        lambda wanted: _blocks(text.below(number), source, number + 1, wanted),
        outputs,
        others,
    )
    return source


def _head(text: Text) -> Iterator[str]:
    return islice(text.lines(), MAX_HEADER_LINES)


def _is_comment(line: str) -> bool:
    return line.lstrip()[:1] in ("", "%", "#")


@contextmanager
def _on_line(number: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"line {number}: {error}") from None


def _tokens(line: str) -> list[str]:
    """Split a line at commas and blanks into braces and values, which keep their quotes."""
    tokens = _TOKEN.findall(line)
    if tokens and tokens[-1].startswith("%"):
        tokens.pop()
    if tokens and tokens[-1][0] in "'\"" and not _VALUE.fullmatch(tokens[-1]):
        raise ValueError(f"a quote is never closed: {tokens[-1]:.60}")
    if "," in tokens:
        raise ValueError("a value is empty; write ? for a missing one")
    return tokens


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    if code[0] in "01234567":
        return chr(int(code, 8))
    return chr(int(code[1:], 16)) if len(code) > 1 else _CONTROLS.get(code, code)


def _unquote(token: str) -> str:
    if token in ("{", "}"):
        raise ValueError(f"unexpected {token}")
    return _ESCAPE.sub(_unescape, token[1:-1]) if token[0] in "'\"" else token


def _value(token: str) -> str | None:
    return None if token in _MISSING else _unquote(token)


def _attribute(declaration: str) -> Field:
    match = _ATTRIBUTE.match(declaration)
    if not match or not _VALUE.match(match[1]) or not _unquote(match[1]):
        raise ValueError("an attribute needs a name and a type")
    name, word, rest = _unquote(match[1]), match[2].lower(), _tokens(match[3])
    if not word and rest[:1] == ["{"] and rest[-1] == "}":
        levels = [level for level in map(_value, rest[1:-1]) if level is not None]
        return Field(name, "nominal", list(dict.fromkeys(levels)))
    if word not in _KINDS:
        raise ValueError(
            f"the type of {name!r} must be numeric, real, integer, string, date or {{a, b, ...}}, "
            f"not {(match[2] + match[3]).strip()[:60]!r} (a name with spaces needs quotes)"
        )
    pattern = " ".join(map(_unquote, rest)) if word == "date" else ""
    return Field(name, _KINDS[word], parse_dates=DateFormat(pattern).parse if pattern else None)


def _blocks(
    pieces: Iterator[bytes], source: Source, start: int, wanted: list[int]
) -> Iterator[Block]:
    for block in _whole_blocks(pieces, source, start):
        yield block._replace(columns=[block.columns[j] for j in wanted])


def _whole_blocks(pieces: Iterator[bytes], source: Source, start: int) -> Iterator[Block]:
    fields = source.fields
    n_chars = 0
    for chunk in pieces:
        if plain := _plain_block(chunk, len(fields), start):
            block, start = plain
            yield block
            continue
        lines = [line.decode() + "\n" for line in chunk.splitlines()]
        numbered = [
            row for row in enumerate(lines, start) if row[1].lstrip(", \t\v\f")[0] not in "%\n"
        ]
        start += len(lines)
        n_chars += len(chunk)
        source.n_rows += len(numbered)
        n_cells = source.n_rows * len(fields)
        if n_cells > max(FREE_SPARSE_CELLS, MAX_SPARSE_RATIO * n_chars):
            raise ValueError(
                f"the sparse rows would expand to {n_cells:,} cells or more, past the limit of "
                f"{MAX_SPARSE_RATIO} for each character of data"
            )
        remaining = iter(numbered)
        while batch := list(islice(remaining, 4 * BLOCK_CELLS // len(fields))):
            yield _general_block(batch, fields)


def _plain_block(chunk: bytes, width: int, start: int) -> tuple[Block, int] | None:
    """Read rows that hold one value between each pair of commas, and number the next line."""
    try:
        columns = split_cells(chunk, width, 2**19, quote_char=False)
    except pa.ArrowInvalid:  # a line has another width
        return None
    ends = np.cumsum([len(column.values) for column in columns])
    tokens = pc.ascii_trim_whitespace(pa.concat_arrays([column.values for column in columns]))
    empty = flags(pc.equal(tokens, ""))
    special = pc.match_substring_regex(tokens, r"""['"%{}?<\s\v]""")
    specials = tokens.filter(special)
    # Most are just quoted, and need no work in Python.
    hard = pc.invert(pc.match_substring_regex(specials, r"""^('[^'\\]*'|"[^"\\]*")$"""))
    others = specials.filter(hard).to_pylist()
    if not all(map(_VALUE.fullmatch, others)):
        return None
    unquoted = pc.utf8_slice_codeunits(specials, 1, -1)
    decoded = pc.replace_with_mask(unquoted, hard, pa.array(map(_value, others), TEXT))
    values = pc.replace_with_mask(pc.if_else(empty, None, tokens), special, decoded)
    spans = [
        slice(end - len(column.values), end) for column, end in zip(columns, ends, strict=True)
    ]
    cells = [
        EncodedCells(values[span], old.codes) for old, span in zip(columns, spans, strict=True)
    ]
    lines = start + np.arange(len(cells[0].codes))
    block = Block(cells, lines)
    if empty.any():
        gaps = sum(empty[span][new.codes] for new, span in zip(cells, spans, strict=True))
        if not np.isin(gaps, (0, width)).all():
            return None
        kept = np.equal(gaps, 0)
        block = Block([EncodedCells(values, codes[kept]) for values, codes in cells], lines[kept])
    return block, start + len(lines)


def _general_block(numbered: list[tuple[int, str]], fields: list[Field]) -> Block:
    """Read rows of any form: sparse, weighted, commented or separated by blanks."""
    values = [[_omitted(field)] for field in fields]
    codes = np.zeros((len(fields), len(numbered)), np.int32)
    weights = np.full(len(numbered), np.nan)
    for row, (number, line) in enumerate(numbered):
        with _on_line(number):
            tokens = _tokens(line)
            if len(tokens) > 3 and tokens[-3] == "{" and tokens[-1] == "}":
                weights[row] = _weight(tokens[-2])
                del tokens[-3:]
            for column, token in _cells(tokens, len(fields)):
                codes[column, row] = len(values[column])
                values[column].append(_value(token))
    columns = []
    for listed, positions in zip(values, codes, strict=True):
        if positions.all():
            listed[0] = None
        cells = EncodedCells.encode(pa.array(listed, TEXT))
        columns.append(EncodedCells(cells.values, cells.codes[positions]))
    lines = np.array([number for number, _ in numbered])
    return Block(columns, lines, None if np.isnan(weights).all() else np.nan_to_num(weights, nan=1))


def _cells(tokens: list[str], width: int) -> Iterator[tuple[int, str]]:
    """Pair each value of a row with its column."""
    if tokens[:1] != ["{"]:
        if len(tokens) != width:
            raise ValueError(
                f"{len(tokens)} values for {width} attributes"
                + " (a value with spaces or commas needs quotes)" * (len(tokens) > width)
            )
        return enumerate(tokens)
    indices = tokens[1:-1:2]
    if tokens[-1] != "}" or len(tokens) % 2 or not all(map(str.isdecimal, indices)):
        raise ValueError("a sparse row must read {index value, index value, ...}")
    columns = list(map(int, indices))
    if len(set(columns)) < len(columns) or max(columns, default=0) >= width:
        raise ValueError(f"the indices of a sparse row must differ, and run from 0 to {width - 1}")
    return zip(columns, tokens[2:-1:2], strict=True)


def _weight(token: str) -> float:
    weight = float(token) if re.fullmatch(r"\+?(\d++\.?\d*+|\.\d+)([eE][-+]?\d+)?", token) else -1
    if not 0 <= weight < math.inf:
        raise ValueError(f"a row's weight must be a finite number of 0 or more, not {token:.60}")
    return weight


def _omitted(field: Field) -> str | None:
    """Spell the value that a sparse row leaves out: the attribute's zero, which is not missing."""
    if field.kind == "datetime":
        return EPOCH
    if field.kind == "numeric":
        return "0"
    return "" if field.levels is None else next(iter(field.levels), None)
