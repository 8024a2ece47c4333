"""A local file as bytes or as text, within limits."""

import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import chardet

CHUNK_CHARS = 2**21
MAX_LINE_CHARS = 2**24
# Deflate reaches 1,030 to 1 on one repeated byte; a table of long repeated labels, about 60.
MAX_GZIP_RATIO = 500
FREE_GZIP_BYTES = 2**28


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
    era = chardet.EncodingEra.MODERN_WEB
    encoding = chardet.detect(sample, encoding_era=era, prefer_superset=True)["encoding"]
    if encoding is None:
        raise ValueError("this is not a text or Parquet file; if it is text, set encoding")
    return encoding


class Text(io.TextIOWrapper):
    """A file's text, read a line or a chunk at a time. Every line end becomes a line feed."""

    def __init__(self, path: Path, encoding: str) -> None:
        super().__init__(open_bytes(path), encoding)

    def line(self) -> str:
        """Read up to the next line end."""
        line = self.readline(MAX_LINE_CHARS)
        if len(line) == MAX_LINE_CHARS:
            raise ValueError(f"a line is longer than the limit of {MAX_LINE_CHARS:,} characters")
        # A byte-order mark survives a named encoding and the joining of files.
        return line.removeprefix("\ufeff")

    def lines(self) -> Iterator[str]:
        """Yield the remaining lines."""
        return iter(self.line, "")

    def chunks(self) -> Iterator[str]:
        """Yield the remaining text in large pieces of whole lines."""
        while chunk := self.read(CHUNK_CHARS):
            yield chunk + self.line()
