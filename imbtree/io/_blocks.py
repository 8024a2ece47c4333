"""What every format's reader hands on: a description of the table, and blocks of untyped rows."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

MAX_COLUMNS = 100_000
MAX_CELLS = 10**9
BLOCK_CELLS = 2**21
WEIGHT = "row_weight"


class Cells(NamedTuple):
    """A column whose row i holds ``values[codes[i]]``, so that a repeated value is parsed once.

    A null value is missing. The same value may be listed more than once.
    """

    values: pa.Array
    codes: np.ndarray

    @classmethod
    def encode(cls, array: pa.Array) -> "Cells":
        if array.null_count or not pa.types.is_dictionary(array.type):
            array = array.dictionary_encode()
            values = pa.concat_arrays([array.dictionary, pa.nulls(1, array.type.value_type)])
            return cls(values, array.indices.cast("int32").fill_null(len(values) - 1).to_numpy())
        return cls(array.dictionary, array.indices.to_numpy())

    @classmethod
    def of_text(cls, cells: Sequence[str | None]) -> "Cells":
        return cls.encode(pa.array(cells, pa.string()))

    @classmethod
    def join(cls, parts: Sequence["Cells"]) -> "Cells":
        starts = np.cumsum([0] + [len(part.values) for part in parts[:-1]], dtype=np.int32)
        codes = [part.codes + start for part, start in zip(parts, starts, strict=True)]
        values = [part.values for part in parts]
        if values[0].type == pa.string():  # its offsets end at 2 GB
            values = [pa.chunked_array(values).cast(pa.large_string()).combine_chunks()]
        return cls(pa.concat_arrays(values), np.concatenate(codes))


class Block(NamedTuple):
    """Consecutive rows, with the line that each came from."""

    columns: list[Cells]
    lines: np.ndarray
    weights: np.ndarray | None = None


@dataclass
class Field:
    """What a file says about one of its columns."""

    name: str
    kind: str | None = None
    levels: list[Any] | None = None
    date_format: str | None = None
    keeps_order: bool = False
    """Whether the blocks list the levels in a declared order."""


@dataclass
class Source:
    """An open table."""

    fields: list[Field]
    blocks: Iterator[Block]
    outputs: list[str] = field(default_factory=list)
    unused: Collection[str] = ()
    """Columns that the file marks as neither features nor targets."""
    decimal_hints: dict[str, str] = field(default_factory=lambda: {".": ".", ",": "."})
    """The decimal mark to assume for a column like 1.234 (key ".") or 1,234 (key ",")."""
    line_word: str = "line"
    n_rows: int = 0
    """A lower bound on the number of rows, known before they take any memory."""


def check_names(names: Sequence[str], place: str) -> None:
    """Refuse a header that is too wide or repeats a name."""
    if len(names) > MAX_COLUMNS:
        raise ValueError(f"{place}: more than the limit of {MAX_COLUMNS:,} columns")
    for name, count in Counter(names).items():
        if name and count > 1:
            first = names.index(name)
            raise ValueError(
                f"{place}: the name {name!r} is repeated, in columns {first + 1} "
                f"and {names.index(name, first + 1) + 1}"
            )


def split_chunk(chunk: bytes, width: int, **dialect: Any) -> list[Cells] | None:
    """Split lines into columns at Arrow's speed, or return None if a line has another width.

    An empty line becomes a row of empty cells.
    """
    names = [str(i) for i in range(width)]
    types = dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(chunk),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=2**20, column_names=names),
            pyarrow.csv.ParseOptions(ignore_empty_lines=False, **dialect),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types),
        )
    except pa.ArrowInvalid:
        return None
    return [Cells.encode(column.combine_chunks()) for column in table.columns]


def keep_rows(block: Block, keep: np.ndarray) -> Block:
    """Select rows of an unweighted block."""
    if keep.all():
        return block
    return Block([Cells(values, codes[keep]) for values, codes in block.columns], block.lines[keep])


def blank_out(values: pa.Array, mask: np.ndarray) -> pa.Array:
    """Make some values null."""
    return pc.if_else(mask, None, values) if mask.any() else values


def flags(mask: pa.Array) -> np.ndarray:
    """Turn an Arrow mask into a NumPy one, with null as False."""
    return (mask.fill_null(False) if mask.null_count else mask).to_numpy(zero_copy_only=False)
