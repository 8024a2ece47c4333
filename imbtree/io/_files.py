"""A local file as bytes or as text, within limits."""

import codecs
import gzip
import io
import zlib
from collections import deque
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, Any

import chardet

CHUNK_BYTES = 2**22
MAX_LINE_BYTES = 2**24
# Deflate reaches 1,030 to 1 on one repeated byte; a table of long repeated labels, about 60.
MAX_GZIP_RATIO = 500
FREE_GZIP_BYTES = 2**28
# Tables have too few words to tell one legacy code page from another, so only cp1252 competes.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


class _Inflated(io.RawIOBase):
    """The content of a gzip file, refused if it is damaged or a bomb."""

    def __init__(self, path: Path) -> None:
        self._file = gzip.GzipFile(path)
        self._limit = max(FREE_GZIP_BYTES, MAX_GZIP_RATIO * path.stat().st_size)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._file.readinto(buffer)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise ValueError(f"the gzip data is damaged or cut short ({error})") from None
        if self._file.tell() > self._limit:
            raise ValueError(
                f"the file expands more than {MAX_GZIP_RATIO} times, like a gzip bomb; "
                "unpack it yourself if you trust it"
            )
        return size

    def close(self) -> None:
        self._file.close()
        super().close()


def open_bytes(path: Path) -> IO[bytes]:
    """Open a file, unpacking it if it is gzipped."""
    if path.exists() and not path.is_file():
        raise ValueError("this is a directory, a pipe or a device, not a file")
    with path.open("rb") as file:
        gzipped = file.read(2) == b"\x1f\x8b"
    return io.BufferedReader(_Inflated(path)) if gzipped else path.open("rb")


def detect_encoding(path: Path) -> str:
    """Name the encoding, judged on the first stretch of the file that is not plain ASCII."""
    with open_bytes(path) as file:
        head = sample = file.read(2**16)
        while sample and sample.isascii():
            sample = file.read(2**16)
        sample = sample + file.read(2**10) or head
    encoding = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise ValueError("this is not a text or Parquet file; if it is text, set encoding")
    return encoding


class Text:
    """A file's text, to be read a line or a chunk at a time, in any mix."""

    def __init__(self, path: Path, encoding: str) -> None:
        self._path, self._encoding = path, encoding
        self._chunks = self._read()
        self._lines: deque[bytes] = deque()

    def close(self) -> None:
        """Close the file. Further reading starts again from the top."""
        self._chunks.close()
        self._chunks = self._read()
        self._lines.clear()

    def lines(self) -> Iterator[str]:
        """Yield the remaining lines, each ending in a line feed."""
        while self._lines or (chunk := next(self._chunks, b"")):
            if not self._lines:
                self._lines.extend(chunk.splitlines())
            yield self._lines.popleft().decode() + "\n"

    def chunks(self) -> Iterator[bytes]:
        """Yield the remaining text as UTF-8, in large pieces of whole lines."""
        while chunk := b"\n".join([*self._lines, b""]) or next(self._chunks, b""):
            self._lines.clear()
            yield chunk

    def _read(self) -> Generator[bytes, None, None]:
        decoder = codecs.getincrementaldecoder(self._encoding)()
        keeps_ascii = codecs.lookup(self._encoding).name in ("ascii", "utf-8")
        rest = b""
        with open_bytes(self._path) as file:
            while data := file.read(CHUNK_BYTES):
                at_end = len(data) < CHUNK_BYTES
                if not (keeps_ascii and data.isascii()) or decoder.getstate()[0]:
                    data = decoder.decode(data).replace("\ufeff", "").encode()
                # A carriage return at the very end may be half of a line end.
                end = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
                end = len(data) if at_end else end
                if end:
                    yield b"".join([rest, memoryview(data)[:end]])
                rest = data[end:] if end else rest + data
                if len(rest) > MAX_LINE_BYTES:
                    raise ValueError(f"a line is longer than the limit of {MAX_LINE_BYTES:,} bytes")
        if rest := rest + decoder.decode(b"", final=True).encode():
            yield rest


def split_lines(chunk: bytes) -> list[str]:
    """Decode the lines of a chunk, as `Text.lines` does."""
    return [line.decode() + "\n" for line in chunk.splitlines()]
