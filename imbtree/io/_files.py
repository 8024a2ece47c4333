"""A local file as bytes or as text, within limits."""

import codecs
import gzip
import io
import re
import warnings
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, Any

import chardet

MAX_LINE_BYTES = 2**24
# Deflate reaches 1,030 to 1 on one repeated byte; a table of long repeated labels, about 60.
MAX_GZIP_RATIO = 500
FREE_GZIP_BYTES = 2**25
# Tables have too few words to tell one legacy code page from another, so only cp1252 competes.
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_ACCENTED = re.compile(r"\w{0,20}[^\0-\x7f]\w{0,20}")
_LINE = re.compile(rb"([^\r\n]*)\r?\n?")


class _Inflated(io.RawIOBase):
    """The content of a gzip file, refused if it is damaged or a bomb."""

    def __init__(self, path: Path) -> None:
        self._packed = path.open("rb")
        self._file = gzip.GzipFile(fileobj=self._packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._file.readinto(buffer)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ValueError(f"the gzip data is damaged or cut short ({error})") from None
        if self._file.tell() > max(FREE_GZIP_BYTES, MAX_GZIP_RATIO * self._packed.tell()):
            raise ValueError(
                f"the file expands more than {MAX_GZIP_RATIO} times, like a gzip bomb; "
                "unpack it yourself if you trust it"
            )
        return size

    def close(self) -> None:
        self._packed.close()
        super().close()


def open_bytes(path: Path) -> IO[bytes]:
    """Open a file, unpacking it if it is gzipped."""
    if path.exists() and not path.is_file():
        raise ValueError("this is a directory, a pipe or a device, not a file")
    with path.open("rb") as file:
        gzipped = file.read(2) == b"\x1f\x8b"
    return io.BufferedReader(_Inflated(path)) if gzipped else path.open("rb")


class Text:
    """A file's text, to be read a line or a chunk at a time, in any mix."""

    def __init__(self, path: Path, encoding: str | None, chunk_bytes: int) -> None:
        self._path, self._encoding, self._chunk_bytes = path, encoding, chunk_bytes
        self._chunks = self._read()
        self._chunk, self._position = b"", 0

    def close(self) -> None:
        """Close the file. Further reading starts again from the top."""
        self._chunks.close()
        self._chunks = self._read()
        self._chunk, self._position = b"", 0

    def lines(self) -> Iterator[str]:
        """Yield the remaining lines, each ending in a line feed."""
        while self._has_more() and (line := _LINE.match(self._chunk, self._position)):
            self._position = line.end()
            yield line[1].decode() + "\n"

    def chunks(self) -> Iterator[bytes]:
        """Yield the remaining text as UTF-8, in large pieces of whole lines."""
        while self._has_more():
            start, self._position = self._position, len(self._chunk)
            yield self._chunk[start:]

    def _has_more(self) -> bool:
        if self._position == len(self._chunk):
            self._chunk, self._position = next(self._chunks, b""), 0
        return bool(self._chunk)

    def _read(self) -> Generator[bytes, None, None]:
        rest = b""
        with open_bytes(self._path) as file:
            for data, at_end in self._as_utf8(file):
                # A carriage return at the very end may be half of a line end.
                end = len(data) if at_end else max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
                if end or at_end:
                    yield b"".join([rest, memoryview(data)[:end]])
                rest = data[end:] if end else rest + data
                if len(rest) > MAX_LINE_BYTES:
                    raise ValueError(f"a line is longer than the limit of {MAX_LINE_BYTES:,} bytes")

    def _as_utf8(self, file: IO[bytes]) -> Iterator[tuple[bytes, bool]]:
        """Yield each piece, and whether it is the last. Plain ASCII needs no encoding."""
        encoding, decoder, at_end = self._encoding, None, False
        while not at_end:
            data = file.read(self._chunk_bytes)
            at_end = len(data) < self._chunk_bytes
            if encoding or not data.isascii() or b"\0" in data[:8]:
                encoding = encoding or _detect_encoding(data)
                try:
                    decoder = decoder or codecs.getincrementaldecoder(encoding)()
                    data = decoder.decode(data, at_end).replace("\ufeff", "").encode()
                except UnicodeError:
                    raise ValueError(f"the text is not all {encoding}; set encoding") from None
            yield data, at_end


def _detect_encoding(data: bytes) -> str:
    encoding = chardet.detect(
        data, include_encodings=_ENCODINGS, max_bytes=len(data), compat_names=False
    )["encoding"]
    if encoding is None:
        raise ValueError("this is not a text or Parquet file; if it is text, set encoding")
    if encoding == "cp1252" and (word := _ACCENTED.search(data.decode(encoding, "replace"))):
        advice = f"set encoding if {word[0]!r} is misspelt"
        warnings.warn(f"the text is not UTF-8, so it is read as cp1252; {advice}", stacklevel=2)
    return encoding


def split_lines(chunk: bytes) -> list[str]:
    """Decode the lines of a chunk, as `Text.lines` does."""
    return [line.decode() + "\n" for line in chunk.splitlines()]
