"""A file's text, within limits, and its lines split into cells."""

import codecs
import gzip
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import IO, Any

import chardet
import pyarrow as pa
import pyarrow.csv

from imbtree._utils.errors import InputError, Remedy
from imbtree.io._source import TEXT, EncodedCells

MAX_LINE = 2**24
# Deflate reaches 1,030 to 1 on one repeated byte; a table of long repeated labels, about 60.
MAX_GZIP_RATIO, FREE_GZIP_BYTES = 500, 2**25
# With any other code page among them, chardet misreads some tables in cp1252.
_ENCODINGS = ["cp1252", "utf-8", "utf-8-sig"]
_ENCODINGS += [f"utf-{bits}{order}" for bits in (16, 32) for order in ("", "-le", "-be")]
_LINE = re.compile(rb"([^\r\n]*)(\r\n?|\n)")


class Inflated(gzip.GzipFile):
    """The content of a gzip file, refused if it is a bomb."""

    def read(self, size: int | None = -1) -> bytes:
        if self.tell() > max(FREE_GZIP_BYTES, MAX_GZIP_RATIO * self.fileobj.tell()):  # type: ignore
            raise ValueError(f"it expands over {MAX_GZIP_RATIO} times, like a gzip bomb; unpack it")
        return super().read(size)


class Text:
    """A file's text, whose top can be read again before the rest is streamed."""

    def __init__(self, file: IO[bytes], encoding: str | None, size: int) -> None:
        self._rest = _chunks(file, encoding, size)
        self._top: list[bytes] = []

    def lines(self) -> Iterator[str]:
        """Yield the lines from the top, each ending in a line feed."""
        for i, chunk in enumerate(chain(self._top[:], self._rest)):
            self._top[i : i + 1] = [chunk]
            yield from (line[1].decode() + "\n" for line in _LINE.finditer(chunk))

    def below(self, n_lines: int) -> Iterator[bytes]:
        """Yield the text below some lines as UTF-8, in chunks of whole lines."""
        for chunk in chain(self._top, self._rest):
            ends = [0, *(line.end() for line in islice(_LINE.finditer(chunk), n_lines))]
            n_lines -= len(ends) - 1
            if ends[-1] < len(chunk):
                yield chunk[ends[-1] :]


def _chunks(file: Any, encoding: str | None, size: int) -> Iterator[bytes]:
    if encoding and codecs.lookup(encoding).name == "utf-8":
        encoding = "utf-8-sig"  # the same, with or without a byte-order mark
    decoder, rest = codecs.getincrementaldecoder(encoding)() if encoding else None, b""
    while data := file.read(size):
        # Plain ASCII is the same in every candidate, so the choice waits for other bytes.
        if not decoder and (not data.isascii() or b"\0" in data):
            data += file.readline(size)
            decoder = codecs.getincrementaldecoder(_encoding(data))()
        is_last = not file.peek(1)
        data = decoder.decode(data, is_last).encode() if decoder else data
        data += b"\n" * (is_last and not data.endswith(b"\n"))
        # A carriage return at the very end may be half of a line end.
        end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
        if len(rest) + (0 if end else len(data)) >= MAX_LINE:
            raise ValueError(f"a line is longer than the limit of {MAX_LINE:,} bytes")
        if end:
            yield b"".join([rest, memoryview(data)[:end]])
        rest = data[end:] if end else rest + data


def _encoding(data: bytes) -> str:
    found = chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    if found is None:
        raise InputError("this is not a text or Parquet file", Remedy.ENCODING_IF_TEXT)
    return found


def split_cells(chunk: bytes, width: int, block_size: int, **dialect: Any) -> list[EncodedCells]:
    """Split rows into columns. An empty line becomes a row of empty cells."""
    names = list(map(str, range(width)))
    types = dict.fromkeys(names, pa.dictionary(pa.int32(), TEXT))
    table = pyarrow.csv.read_csv(
        pa.BufferReader(chunk),
        pyarrow.csv.ReadOptions(use_threads=False, block_size=block_size, column_names=names),
        pyarrow.csv.ParseOptions(ignore_empty_lines=False, **dialect),
        pyarrow.csv.ConvertOptions(check_utf8=False, column_types=types),
    )
    return [EncodedCells.encode(column.combine_chunks()) for column in table.columns]
