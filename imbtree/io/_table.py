"""Any supported file as one frame, or as a stream of frames."""

import os
import shutil
import tempfile
import unicodedata
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from imbtree._utils.errors import InputError, Remedy
from imbtree.io._arff import is_arff, open_arff
from imbtree.io._column import NOUNS, ColumnParser, KindOrLevels
from imbtree.io._csv import UNNAMED, open_csv
from imbtree.io._parquet import open_parquet
from imbtree.io._source import TEXT, WEIGHT, Block, EncodedCells, Source
from imbtree.io._text import Inflated, Text

NOTATION = "decimal", "dayfirst", "first_year"
MAX_COLUMNS, MAX_CELLS = 100_000, 10**9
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
    kinds: Mapping[str, KindOrLevels] | None = None,
    types: Mapping[str, KindOrLevels] | None = None,
    ignore: Collection[str] = (),
    decimal: str | None = None,
    dayfirst: bool | None = None,
    first_year: int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    quotechar: str = '"',
    header_line: int | None = None,
) -> pd.DataFrame:
    """Read a CSV, TSV, Parquet, ARFF or KEEL file, gzipped or not, or a folder of Parquet parts.

    Parameters
    ----------
    path : str or path-like
        A local file, whose content decides the format.
    kinds : mapping, optional
        The only columns to read, in this order, each with its kind: ``"numeric"``,
        ``"datetime"``, ``"duration"``, ``"nominal"``, or a list of levels to match by value.
    types : mapping, optional
        Kinds for some columns, in place of the declared or inferred ones. The rest are still read.
    ignore : collection of str, default=()
        Columns to leave out. Their values are not checked.
    decimal : str, optional
        The decimal mark, "." or ",", for a file that leaves it open.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February, for a file that leaves it open.
    first_year : int, optional
        The earliest year that two digits can mean.
    encoding : str, optional
        Python's name for the text's encoding. UTF-8, UTF-16, UTF-32 and cp1252 need none.
    delimiter : str, optional
        The character between cells. It is detected by default.
    quotechar : str, default='"'
        The character around a quoted cell.
    header_line : int, optional
        The line of a CSV file, from 1, that names the columns, or 0 to name them x1, x2, ...

    Returns
    -------
    pandas.DataFrame
        Columns of ``float64``, ``datetime64[us]``, ``timedelta64[us]`` or ``category``. Declared
        targets are in ``attrs["outputs"]``, and row weights in the index level ``"row_weight"``.

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous. The message gives the line, the column and the fix.

    See Also
    --------
    iter_table : Reads a file in parts.
    split_table : Splits the frame into what `fit` takes.

    Examples
    --------
    >>> from pathlib import Path
    >>> from imbtree.io import read_table
    >>> _ = Path("loans.csv").write_text("income,home,status\\n900,rent,bad\\n?,own,good\\n")
    >>> read_table("loans.csv")
       income  home status
    0   900.0  rent    bad
    1     NaN   own   good
    """
    with open_table(path, READ_BYTES, encoding, delimiter, quotechar, header_line) as source:
        columns = _select(source, kinds, types or {}, ignore, decimal, dayfirst, first_year)
        blocks, n_rows = [], 0
        for block in _blocks(source, columns):
            blocks.append(block)
            if max(n_rows := n_rows + len(block.lines), source.n_rows) * len(columns) > MAX_CELLS:
                raise ValueError(f"more than the limit of {MAX_CELLS:,} cells to read at once")
        frame = _frame(source, columns, blocks, 0)
    is_inferred = UNNAMED in frame.columns[:1] and UNNAMED not in (kinds or types or ())
    return frame.drop(columns=UNNAMED) if is_inferred and _is_row_index(frame[UNNAMED]) else frame


def iter_table(
    path: str | os.PathLike[str], kinds: Mapping[str, KindOrLevels], **options: Any
) -> Iterator[pd.DataFrame]:
    """Yield a file's rows as a series of frames, in memory that does not grow with the file.

    Parameters
    ----------
    path : str or path-like
        A local file. A fault in it raises `ValueError` when it is reached.
    kinds : mapping
        The columns to read, each with its kind, as in `read_table`.
    **options
        The options of `read_table`, from `decimal` on.

    Yields
    ------
    pandas.DataFrame
        The next rows. A file with no rows gives one empty frame.

    Examples
    --------
    >>> from pathlib import Path
    >>> from imbtree.io import iter_table
    >>> _ = Path("loans.csv").write_text("income,home,status\\n900,rent,bad\\n?,own,good\\n")
    >>> [part.shape for part in iter_table("loans.csv", {"income": "numeric"})]
    [(2, 1)]
    """
    for (frame,) in iter_selections(path, [kinds], **options):
        yield frame


def iter_selections(
    path: str | os.PathLike[str], selections: Sequence[Mapping[str, KindOrLevels]], **options: Any
) -> Iterator[list[pd.DataFrame]]:
    """Yield, for each block of rows, one frame for each of several `kinds`."""
    notation, start = [options.pop(name, None) for name in NOTATION], 0
    with open_table(path, STREAM_BYTES, **options) as source:
        chosen = [_select(source, kinds, {}, (), *notation) for kinds in selections]
        for block in _blocks(source, wanted := sorted(set().union(*chosen))):
            cells = dict(zip(wanted, block.columns, strict=True))
            parts = ((each, block._replace(columns=[cells[j] for j in each])) for each in chosen)
            yield [_frame(source, columns, [part], start) for columns, part in parts]
            start += len(block.lines)


def read_names(path: str | os.PathLike[str], **options: Any) -> list[str]:
    """Return the names of a file's columns. The options are those of :func:`iter_table`."""
    layout = {name: value for name, value in options.items() if name not in NOTATION}
    with open_table(path, STREAM_BYTES, **layout) as source:
        return [field.name for field in source.fields]


def split_table(
    frame: pd.DataFrame, target: str | None = None
) -> tuple[pd.DataFrame, pd.Series, np.ndarray | None]:
    """Split a frame from `read_table` into the arguments of `fit`.

    Parameters
    ----------
    frame : pandas.DataFrame
        The table.
    target : str, optional
        The class column. By default it is the file's declared output, or else the last column.

    Returns
    -------
    X : pandas.DataFrame
        The other columns, without any declared output.
    y : pandas.Series
        The classes. Whole numbers become integers, unless one is missing.
    sample_weight : ndarray or None
        The file's row weights, if it has any.

    Examples
    --------
    >>> from pathlib import Path
    >>> from imbtree.io import read_table, split_table
    >>> _ = Path("loans.csv").write_text("income,home,status\\n900,rent,bad\\n?,own,good\\n")
    >>> X, y, sample_weight = split_table(read_table("loans.csv"))
    >>> list(X), y.tolist(), sample_weight
    (['income', 'home'], ['bad', 'good'], None)
    """
    outputs = frame.attrs.get("outputs", [])
    if target is None and len(outputs) > 1:
        raise InputError(f"the file declares the outputs {outputs}", Remedy.TARGET)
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
def open_table(
    name: str | os.PathLike[str],
    size: int,
    encoding: str | None = None,
    delimiter: str | None = None,
    quotechar: str = '"',
    header_line: int | None = None,
) -> Iterator[Source]:
    """Open a table by its content, and put its name on every complaint about it."""
    marks, path = (delimiter or ",", quotechar), Path(name).expanduser()
    if len({*marks} & {*map(chr, range(1, 128))} - {"\r", "\n"}) != 2:
        raise ValueError(f"delimiter and quotechar must be different ASCII characters, not {marks}")
    if (header_line or 0) < 0:
        raise ValueError(f"header_line must be 0 or more, not {header_line}")
    if "://" in os.fspath(name) or path.is_fifo() or path.is_char_device():
        raise ValueError(f"{name}: only local files are read; save it to one first")
    try:
        if path.is_dir():
            yield open_parquet(path.resolve())
            return
        with path.open("rb") as raw:
            file: Any = Inflated(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            for start, advice in _OTHER_FORMATS.items():
                if file.peek(8).startswith(start):
                    raise ValueError(f"this is {advice}")
            if (is_parquet := file.peek(8).startswith(b"PAR1\x15")) and file is raw:
                yield open_parquet(path.resolve())
            elif is_parquet:  # it is read from its end, so it must be unpacked first
                # Windows would not let Arrow open a temporary file that is open here.
                with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
                    with (unpacked := Path(folder, "table")).open("wb") as copy:
                        shutil.copyfileobj(file, copy)
                    yield open_parquet(unpacked)
            elif is_arff(text := Text(file, encoding, size), path):
                yield open_arff(text)
            else:
                yield open_csv(text, delimiter, quotechar, header_line)
    except UnicodeError as error:
        tried = encoding or error.args[0]
        raise InputError(f"{name}: the text is not all {tried}", Remedy.ENCODING) from error
    except InputError as error:
        raise InputError(f"{name}: {error.problem}", error.remedy) from error
    except (EOFError, zlib.error) as error:
        raise ValueError(f"{name}: the gzip data is damaged or cut short ({error})") from error
    except (ValueError, LookupError, OSError, pa.ArrowException) as error:
        if getattr(error, "errno", None):  # Arrow reports damaged data as an OSError without one
            raise
        raise ValueError(f"{name}: {error}") from error


def _find(wanted: Collection[str], names: Sequence[str]) -> dict[str, str]:
    """Find each column by its name, or else as the only one that differs in case or padding."""

    def fold(name: str) -> str:
        return unicodedata.normalize("NFC", str(name)).strip().casefold()

    known = set(names)
    counts = Counter(map(fold, spare := known.difference(wanted)))
    similar = {fold(name): name for name in spare if counts[fold(name)] == 1}
    found = {name: name if name in known else similar.pop(fold(name), "") for name in wanted}
    if missing := [name for name in wanted if found[name] not in known]:
        asked, listed = (repr(list(part[:20]))[1:-1] for part in (missing, names))
        raise ValueError(
            f"no column {asked}; the columns are {listed}{', ...' * (len(names) > 20)}"
        )
    return found


def _select(
    source: Source,
    kinds: Mapping[str, KindOrLevels] | None,
    types: Mapping[str, KindOrLevels],
    ignore: Collection[str],
    *notation: Any,
) -> dict[int, ColumnParser]:
    """Choose the columns to read, and the kind of each: the caller's, else the file's."""
    if notation[0] not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {notation[0]!r}")
    names = [field.name for field in source.fields]
    if len(names) > MAX_COLUMNS:
        raise ValueError(f"more than the limit of {MAX_COLUMNS:,} columns")
    ignore = [ignore] if isinstance(ignore, str) else ignore
    if kinds is None:
        found = _find({*types, *ignore}, names)
        asked = {found[name]: kind for name, kind in types.items()}
        skipped = {*source.unused}.difference(asked).union(found[name] for name in ignore)
        chosen = {name: name for name in names if name not in skipped}
    else:
        asked, chosen = {**kinds, **types}, _find([n for n in kinds if n not in ignore], names)
    positions, counts, columns = {name: j for j, name in enumerate(names)}, Counter(names), {}
    for name, own in chosen.items():
        field = source.fields[j := positions[own]]
        if counts[own] > 1:
            where = f"in columns {names.index(own) + 1} and {j + 1}"
            raise InputError(f"the name {own!r} is repeated, {where}", Remedy.RENAME)
        columns[j] = ColumnParser(
            name, source, field, *_kind(asked.get(name, field.kind)), *notation
        )
    return columns


def _kind(kind: KindOrLevels | None) -> tuple[str | None, list[Any] | None]:
    if kind is not None and not isinstance(kind, str):
        levels = [level.item() if isinstance(level, np.generic) else level for level in kind]
        return "nominal", [level for level in levels if not pd.isna(level)]
    if kind not in (None, "nominal", *NOUNS):
        raise ValueError(f"a kind must be {', '.join(NOUNS)}, nominal or a list, not {kind!r}")
    return kind, None


def _is_row_index(column: pd.Series) -> bool:
    """Tell whether a column counts rows off, or holds a shuffled or filtered count from the top."""
    if column.dtype != np.float64 or (column % 1 != 0).any():
        return bool(column.isna().all())  # a margin left of the table
    is_drawn = column.is_unique and 0 <= column.min() < 10 and column.max() < 10 * len(column)
    is_count = ((column.diff() == 1) | (column == 0))[1:].all()
    return bool(is_drawn or (is_count and not column.between(1800, 2100).all()))  # not years


def _blocks(source: Source, columns: Collection[int]) -> Iterator[Block]:
    """Yield the blocks, or one empty block if there are no rows."""
    blocks = source.blocks(list(columns))
    yield next(
        blocks, Block([EncodedCells.encode(pa.array([], TEXT))] * len(columns), np.arange(0))
    )
    yield from blocks


def _frame(
    source: Source, columns: dict[int, ColumnParser], blocks: list[Block], start: int
) -> pd.DataFrame:
    lines = np.concatenate([block.lines for block in blocks])
    index: pd.Index = pd.RangeIndex(start, start + len(lines))
    if weighted := any(block.weights is not None for block in blocks):
        weights = [np.ones(len(b.lines)) if b.weights is None else b.weights for b in blocks]
        index = pd.MultiIndex.from_arrays([index, np.concatenate(weights)], names=[None, WEIGHT])
    data = {
        column.name: column.convert(
            EncodedCells.join([block.columns[j] for block in blocks]), lines
        )
        for j, column in enumerate(columns.values())
    }
    frame = pd.DataFrame(data, index=index, copy=False)
    outputs = [column.name for column in columns.values() if column.field.name in source.outputs]
    frame.attrs = {"outputs": outputs, "weighted": weighted}
    return frame
