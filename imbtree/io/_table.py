"""Any supported file as one frame, or as a stream of frames."""

import os
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from imbtree.io._arff import is_arff, open_arff
from imbtree.io._blocks import MAX_CELLS, WEIGHT, Block, Cells, Source
from imbtree.io._column import NOUNS, Column, Kind
from imbtree.io._csv import open_csv
from imbtree.io._files import Text, open_bytes
from imbtree.io._parquet import open_parquet

# Large chunks spread the cost per column; small ones keep a stream light.
READ_BYTES, STREAM_BYTES = 2**23, 2**21

_OTHER_FORMATS: dict[bytes | tuple[bytes, ...], str] = {
    b"PK\x03\x04": "a workbook (.xlsx, .ods) or a zip archive; save the sheet as CSV, or unpack it",
    b"\xd0\xcf\x11\xe0": "an Excel workbook (.xls); save the sheet as CSV",
    (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "compressed, but not with gzip; unpack it",
    (b'{"', b'[{"', b"{\n", b"[\n"): "JSON; save the table as CSV or Parquet",
}


def read_table(
    path: str | os.PathLike[str],
    *,
    kinds: Mapping[str, Kind] | None = None,
    types: Mapping[str, Kind] | None = None,
    ignore: Collection[str] = (),
    decimal: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header_line: int | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet, ARFF or KEEL file, gzipped or not.

    Parameters
    ----------
    path : str or path-like
        A local file. Its content decides the format.
    kinds : mapping, optional
        The only columns to read, in this order, each with its kind: ``"numeric"``,
        ``"datetime"``, ``"duration"``, ``"nominal"``, or a list of levels. Cells are matched to
        levels by value, so ``TRUE`` finds ``True`` and ``2.0`` finds ``2``; a cell that is none of
        them becomes a further category.
    types : mapping, optional
        Kinds for some columns, in place of the declared or inferred ones. The rest are still read.
    ignore : collection of str, default=()
        Columns to leave out. Their values are not checked.
    decimal : {".", ","}, optional
        The decimal mark, for a file that leaves it open.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February, for a file that leaves it open.
    encoding : str, optional
        The text encoding. Detected by default.
    delimiter : str, optional
        The character between the cells of a CSV file. Comma, semicolon, tab and bar are detected.
    header_line : int, optional
        The line of a CSV file, from 1, that names the columns, or 0 to name them x1, x2, ...
        By default it is the first line that is not a title.

    Returns
    -------
    pandas.DataFrame
        Columns of ``float64``, ``datetime64[us]``, ``timedelta64[us]`` or ``category``, whose
        levels are in the declared order if there is one, and otherwise sorted.

        The targets that a KEEL file declares are listed in ``frame.attrs["outputs"]``. ARFF row
        weights form the index level ``"row_weight"``: there they are no feature, and they stay
        with their rows through filtering, sorting and splitting. :func:`split_table` turns both
        into the arguments of ``fit``.

    Raises
    ------
    ValueError
        If the file is malformed, ambiguous or past a limit. The message gives the place.
    """
    with _open(path, READ_BYTES, encoding, delimiter, header_line) as source:
        columns = _select(source, kinds, types, ignore, decimal, dayfirst)
        blocks = []
        n_rows = 0
        for block in _narrow(source, columns):
            blocks.append(block)
            n_rows += len(block.lines)
            if max(n_rows, source.n_rows) * len(columns) > MAX_CELLS:
                raise ValueError(f"more than the limit of {MAX_CELLS:,} cells to read at once")
        return _frame(source, columns, _join(blocks), 0)


def iter_table(
    path: str | os.PathLike[str],
    kinds: Mapping[str, Kind],
    *,
    decimal: str | None = None,
    dayfirst: bool | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    header_line: int | None = None,
) -> Iterator[pd.DataFrame]:
    """Read a file as a series of frames, in memory that does not grow with the file.

    The parameters are those of :func:`read_table`. ``kinds`` is required, because a column's
    type cannot be inferred from a part of it.

    Yields
    ------
    pandas.DataFrame
        Consecutive rows, numbered through the file. A file with no rows gives one empty frame.
        A fault is raised on reaching it, so earlier frames may have been yielded.
    """
    with _open(path, STREAM_BYTES, encoding, delimiter, header_line) as source:
        columns = _select(source, kinds, None, (), decimal, dayfirst)
        start = 0
        for block in _narrow(source, columns):
            yield _frame(source, columns, block, start)
            start += len(block.lines)


def split_table(
    frame: pd.DataFrame, target: str | None = None
) -> tuple[pd.DataFrame, pd.Series, np.ndarray | None]:
    """Split a frame from :func:`read_table` into the arguments of ``fit``.

    Parameters
    ----------
    frame : pandas.DataFrame
        The table, or any selection of its rows.
    target : str, optional
        The class column. By default the file's declared output, else the last column.

    Returns
    -------
    X : pandas.DataFrame
        The columns other than the target and the declared outputs.
    y : pandas.Series
        The target. Whole numbers become integers, unless one is missing.
    sample_weight : ndarray or None
        The row weights, if the file has any.
    """
    outputs = frame.attrs.get("outputs", [])
    if target is None and len(outputs) > 1:
        raise ValueError(f"the file declares the outputs {outputs}; choose one as the target")
    if target is None:
        target = outputs[0] if outputs else frame.columns[-1]
    target = _find([target], list(frame.columns))[target]
    weighted = WEIGHT in frame.index.names
    if frame.attrs.get("weighted") and not weighted:
        raise ValueError(f"the file's row weights were lost with the index level {WEIGHT!r}")
    y = frame[target]
    if y.dtype == np.float64 and ((y.abs() < 2**53) & (y == y.round())).all():
        y = y.astype(np.int64)
    X = frame.drop(columns=[target, *outputs], errors="ignore")
    return X, y, frame.index.get_level_values(WEIGHT).to_numpy() if weighted else None


@contextmanager
def _open(
    name: str | os.PathLike[str],
    chunk_bytes: int,
    encoding: str | None,
    delimiter: str | None,
    header_line: int | None,
) -> Iterator[Source]:
    """Open a table by its content, and put its name on every complaint about it."""
    _check_layout(encoding, delimiter, header_line)
    if "://" in os.fspath(name):
        raise ValueError(f"{name}: only local files are read; download it first")
    path = Path(name).expanduser()
    try:
        with ExitStack() as stack:
            magic = stack.enter_context(open_bytes(path)).read(8)
            for start, advice in _OTHER_FORMATS.items():
                if magic.startswith(start):
                    raise ValueError(f"this is {advice}")
            if magic.startswith(b"PAR1\x15"):
                yield open_parquet(stack.enter_context(open_bytes(path)), stack)
                return
            text = stack.enter_context(closing(Text(path, encoding, chunk_bytes)))
            arff = path.name.lower().endswith((".arff", ".arff.gz")) or is_arff(text)
            yield open_arff(text) if arff else open_csv(text, delimiter, header_line)
    except (ValueError, OSError, pa.ArrowException) as error:
        if getattr(error, "errno", None):  # Arrow reports damaged data as an OSError without one
            raise
        raise ValueError(f"{name}: {error}") from error


def _check_layout(encoding: str | None, delimiter: str | None, header_line: int | None) -> None:
    try:
        "a".encode(encoding or "ascii")
    except LookupError:
        raise ValueError(f"unknown encoding {encoding!r}") from None
    if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in "\0\r\n\"'"):
        raise ValueError(f"delimiter must be one ASCII character, not {delimiter!r}")
    if header_line is not None and header_line < 0:
        raise ValueError(f"header_line must be 0 or more, not {header_line}")


def _find(wanted: Collection[str], names: Sequence[str]) -> dict[str, str]:
    """Find each column by its name, or else as the only one that differs in case or padding."""

    def fold(name: str) -> str:
        return unicodedata.normalize("NFC", str(name)).strip().casefold()

    spare = set(names).difference(wanted)
    counts = Counter(map(fold, spare))
    similar = {fold(name): name for name in spare if counts[fold(name)] == 1}
    known = set(names)
    found = {name: name if name in known else similar.pop(fold(name), "") for name in wanted}
    if missing := [name for name in wanted if found[name] not in known]:
        asked, listed = (", ".join(map(repr, part[:20])) for part in (missing, names))
        raise ValueError(
            f"no column {asked}; the columns are {listed}{', ...' * (len(names) > 20)}"
        )
    return found


def _select(
    source: Source,
    kinds: Mapping[str, Kind] | None,
    types: Mapping[str, Kind] | None,
    ignore: Collection[str],
    decimal: str | None,
    dayfirst: bool | None,
) -> list[Column]:
    """Choose the columns to read, and the kind of each: the caller's, else the file's."""
    if decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {decimal!r}")
    fields = {field.name: field for field in source.fields}
    ignore = [ignore] if isinstance(ignore, str) else ignore
    if kinds is None:
        found = _find({*(types or ()), *ignore}, list(fields))
        asked = {found[name]: kind for name, kind in (types or {}).items()}
        skipped = {*source.unused}.difference(asked).union(found[name] for name in ignore)
        chosen = {name: name for name in fields if name not in skipped}
    else:
        asked = {**kinds, **(types or {})}
        chosen = _find([name for name in kinds if name not in ignore], list(fields))
    return [
        Column(
            name, source, fields[own], *_kind(asked.get(name, fields[own].kind)), decimal, dayfirst
        )
        for name, own in chosen.items()
    ]


def _kind(kind: Kind | None) -> tuple[str | None, list[Any] | None]:
    if kind is not None and not isinstance(kind, str):
        levels = [level.item() if isinstance(level, np.generic) else level for level in kind]
        return "nominal", [level for level in levels if not pd.isna(level)]
    if kind not in (None, "nominal", *NOUNS):
        raise ValueError(f"a kind must be {', '.join(NOUNS)}, nominal or a list, not {kind!r}")
    return kind, None


def _narrow(source: Source, columns: list[Column]) -> Iterator[Block]:
    """Yield the wanted columns of each block, or of one empty block if there are no rows."""
    position = {field.name: i for i, field in enumerate(source.fields)}
    block = None
    for block in source.blocks:
        yield block._replace(columns=[block.columns[position[c.field.name]] for c in columns])
    if block is None:
        yield Block([Cells.of_text([])] * len(columns), np.arange(0))


def _join(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    weights = None
    if any(block.weights is not None for block in blocks):
        weights = np.concatenate(
            [np.ones(len(b.lines)) if b.weights is None else b.weights for b in blocks]
        )
    columns = [
        Cells.join(parts) for parts in zip(*(block.columns for block in blocks), strict=True)
    ]
    lines = np.concatenate([block.lines for block in blocks])
    blocks.clear()
    return Block(columns, lines, weights)


def _frame(source: Source, columns: list[Column], block: Block, start: int) -> pd.DataFrame:
    index: pd.Index = pd.RangeIndex(start, start + len(block.lines))
    if block.weights is not None:
        index = pd.MultiIndex.from_arrays([index, block.weights], names=[None, WEIGHT])
    data = {
        column.name: column.convert(cells, block.lines)
        for column, cells in zip(columns, block.columns, strict=True)
    }
    frame = pd.DataFrame(data, index=index, copy=False)
    frame.attrs = {
        "outputs": [column.name for column in columns if column.field.name in source.outputs],
        "weighted": block.weights is not None,
    }
    return frame
