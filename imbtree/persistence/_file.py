"""The frame of a model file: a version, a JSON header, compressed arrays and a checksum."""

import hashlib
import json
import math
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np

MAGIC = b"\x89IMBTREE"
VERSION = 2
MAX_HEADER_BYTES = 2**28
MAX_BODY_BYTES = 2**32
# Past its free bytes a body may expand only so far, so that a small file cannot fill the memory.
FREE_BODY_BYTES, MAX_RATIO = 2**26, 100

_PREFIX = struct.Struct("<8sIIQ")  # the magic, the version, and the sizes of header and body
_CHECKSUM_BYTES = 32


class Body:
    """Arrays laid end to end, to be taken in order, as a version of the format lays them out."""

    def __init__(self, data: bytes | bytearray, version: int = VERSION) -> None:
        self._rest, self.version = memoryview(data), version

    def __len__(self) -> int:
        return len(self._rest)

    def take(self, dtype: str, *shape: int) -> np.ndarray:
        """Return a copy of the next array, in the machine's byte order."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        require(min(shape) >= 0 and size <= len(self), "an array reaches past the end of the file")
        data, self._rest = self._rest[:size], self._rest[size:]
        return np.frombuffer(data, dtype).reshape(shape).astype(np.dtype(dtype).newbyteorder("="))


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def pack(header: Any, body: bytes | bytearray) -> bytes:
    """Return the bytes of a file."""
    text = json.dumps(header, separators=(",", ":"), allow_nan=False).encode()
    _check_sizes(len(text), len(body))
    packed = zlib.compress(body, 1)
    if _expands_too_far(len(packed), len(body)):
        compressor = zlib.compressobj(strategy=zlib.Z_HUFFMAN_ONLY)  # at most 8 to 1
        packed = compressor.compress(body) + compressor.flush()
    content = _PREFIX.pack(MAGIC, VERSION, len(text), len(body)) + text + packed
    return content + hashlib.sha256(content).digest()


def unpack(path: Path) -> tuple[Any, Body]:
    """Return a file's header and body, or raise ValueError."""
    content = _read_checked(path)
    _, version, header_size, body_size = _PREFIX.unpack_from(content)
    require(version <= VERSION, f"its format is version {version}; upgrade imbtree to open it")
    require(version > 0, "there is no format version 0")
    _check_sizes(header_size, body_size)
    text, packed = content[_PREFIX.size :][:header_size], content[_PREFIX.size + header_size :]
    require(not _expands_too_far(len(packed), body_size), f"it expands over {MAX_RATIO} times")

    inflater = zlib.decompressobj()
    try:
        header = json.loads(str(text, "utf-8"))
        body = inflater.decompress(packed, body_size + 1)
    except (ValueError, RecursionError, zlib.error) as error:
        raise ValueError(f"its content is malformed ({error})") from None
    is_whole = inflater.eof and not inflater.unused_data and len(body) == body_size
    require(is_whole, "its arrays are not of the size that it states")
    return header, Body(body, version)


def _read_checked(path: Path) -> memoryview:
    """Return all that comes before the checksum, if it matches."""
    require(path.is_file() or not path.exists(), "it is a directory, a pipe or a device")
    with path.open("rb") as file:
        require(file.read(len(MAGIC)) == MAGIC, "it is not an imbtree model file")
        limit = MAX_HEADER_BYTES + MAX_BODY_BYTES
        require(path.stat().st_size <= limit, f"it is larger than the limit of {limit:,} bytes")
        file.seek(0)
        data = memoryview(file.read())
    content, checksum = data[:-_CHECKSUM_BYTES], data[-_CHECKSUM_BYTES:]
    is_intact = len(content) >= _PREFIX.size and hashlib.sha256(content).digest() == checksum
    require(is_intact, "it was altered or cut short, for its checksum does not match")
    return content


def _check_sizes(header_size: int, body_size: int) -> None:
    require(header_size <= MAX_HEADER_BYTES, f"its header is over {MAX_HEADER_BYTES:,} bytes")
    require(body_size <= MAX_BODY_BYTES, f"its arrays are over {MAX_BODY_BYTES:,} bytes")


def _expands_too_far(packed_size: int, body_size: int) -> bool:
    return body_size > max(FREE_BODY_BYTES, MAX_RATIO * packed_size)
