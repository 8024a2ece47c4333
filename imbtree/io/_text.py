"""A file's text, within limits, and its lines split into cells."""

import gzip
import io
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

import chardet
import pyarrow as pa
import pyarrow.csv

from imbtree.io._source import TEXT, Cells

MAX_LINE = 2**24
_TOO_LONG = f"a line is longer than the limit of {MAX_LINE:,} characters"
# Deflate reaches 1,030 to 1 on one repeated byte; a table of long repeated labels, about 60.
MAX_GZIP_RATIO, FREE_GZIP_BYTES = 500, 2**25
# Tables have too few words to tell one legacy code page from another, so only cp1252 competes.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_SAMPLE_BYTES = 2**23


class Inflated(gzip.GzipFile):
    """The content of a gzip file, refused if it is a bomb."""

    def read1(self, size: int = -1) -> bytes:
        if self.tell() > max(FREE_GZIP_BYTES, MAX_GZIP_RATIO * self.fileobj.tell()):  # type: ignore
            raise ValueError(f"it expands over {MAX_GZIP_RATIO} times, like a gzip bomb; unpack it")
        return super().read1(size)


def open_text(file: IO[bytes], encoding: str | None) -> IO[str]:
    if encoding is None:
        sample = file.read(_SAMPLE_BYTES)
        encoding = chardet.detect(
            sample, max_bytes=_SAMPLE_BYTES, include_encodings=_ENCODINGS, compat_names=False
        )["encoding"]
    if encoding is None:
        raise ValueError("this is not a text or Parquet file; if it is text, set encoding")
    file.seek(0)
    return io.TextIOWrapper(file, "utf-8" if encoding == "ascii" else encoding, newline="")


def read_lines(text: IO[str]) -> Iterator[str]:
    """Yield the remaining lines, each ending in a line feed."""
    while line := text.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise ValueError(_TOO_LONG)
        yield line.rstrip("\r\n") + "\n"


def chunks(text: Any, size: int, n_skipped: int) -> Iterator[bytes]:
    """Yield the text below some lines as UTF-8, in whole lines of about `size` bytes together."""
    text.seek(0)
    start = sum(map(len, islice(text, n_skipped)))
    text.seek(0)
    text.reconfigure(newline="\n")  # or Python would look at each character for line ends
    text.read(start)
    parts: list[bytes] = []
    while part := text.read(size // 16).encode():  # small reads stay in the cache
        # A carriage return at the very end may be half of a line end.
        end = len(parts) >= 16 and max(part.rfind(b"\n"), part.rfind(b"\r", 0, -1)) + 1
        if end:
            yield b"".join([*parts, part[:end]])
            parts.clear()
        elif len(parts) * (size // 16) > size + MAX_LINE:
            raise ValueError(_TOO_LONG)
        parts.append(part[end:])
    if last := b"".join(parts):
        yield last if last.endswith(b"\n") else last + b"\n"


def split_cells(chunk: bytes, width: int, block_size: int, **dialect: Any) -> list[Cells]:
    """Split rows into columns. An empty line becomes a row of empty cells."""
    names = list(map(str, range(width)))
    types = dict.fromkeys(names, pa.dictionary(pa.int32(), TEXT))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(chunk),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=block_size, column_names=names),
        pyarrow.csv.ParseOptions(ignore_empty_lines=False, **dialect),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types),
    )
    return [Cells.encode(column.combine_chunks()) for column in table.columns]
