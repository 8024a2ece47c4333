"""What every format's reader hands on: a description of the table, and blocks of untyped rows."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BLOCK_CELLS = 2**21
WEIGHT = "row_weight"
TEXT = pa.large_string()


class EncodedCells(NamedTuple):
    """A column whose row i holds ``values[codes[i]]``, so that a repeated value is parsed once."""

    values: pa.Array
    codes: np.ndarray

    @classmethod
    def encode(cls, array: pa.Array) -> "EncodedCells":
        array = array.dictionary_encode()
        values, codes = array.dictionary, array.indices
        if codes.null_count:
            values = pa.concat_arrays([values, pa.nulls(1, values.type)])
            codes = codes.cast("int32").fill_null(len(values) - 1)
        return cls(values, codes.to_numpy())

    @classmethod
    def join(cls, parts: Sequence["EncodedCells"]) -> "EncodedCells":
        codes, row, start = np.empty(sum(len(part.codes) for part in parts), np.intp), 0, 0
        for part in parts:
            np.add(part.codes, start, out=codes[row : row + len(part.codes)], dtype=np.intp)
            row, start = row + len(part.codes), start + len(part.values)
        return cls(pa.concat_arrays([part.values for part in parts]), codes)


class Block(NamedTuple):
    """Consecutive rows, with the line that each came from."""

    columns: list[EncodedCells]
    lines: np.ndarray
    weights: np.ndarray | None = None


@dataclass
class Field:
    """What a file says about one of its columns."""

    name: str
    kind: str | None = None
    levels: list[Any] | None = None
    parse_dates: Callable[[pa.Array], np.ndarray] | None = None
    keeps_order: bool = False  # the blocks list the levels in a declared order


@dataclass
class Source:
    """An open table. `blocks` reads the columns at the given positions."""

    fields: list[Field]
    blocks: Callable[[list[int]], Iterator[Block]]
    outputs: Collection[str] = ()
    unused: Collection[str] = ()  # neither features nor targets
    # The decimal mark to assume for a column like 1.234 (key ".") or 1,234 (key ",").
    decimal_hints: dict[str, str] = field(default_factory=lambda: {".": ".", ",": "."})
    line_word: str = "line"
    n_rows: int = 0  # a lower bound, known before the rows take any memory


def blank_out(values: pa.Array, mask: pa.Array) -> pa.Array:
    return pc.if_else(mask, None, values) if mask.true_count else values


def flags(mask: pa.Array) -> np.ndarray:
    """Turn an Arrow mask into a NumPy one, with null as False."""
    return (mask.fill_null(False) if mask.null_count else mask).to_numpy(zero_copy_only=False)
