"""The frame of a model file: a version, a JSON header and arrays, and a checksum."""

import hashlib
import json
import math
import struct
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

MAGIC = b"\x89IMBTREE"
VERSION = 2
MAX_HEADER_BYTES = 2**28
MAX_BODY_BYTES = 2**32
# Past its free bytes a part may expand only so many times, so that a small file cannot fill the
# memory. Version 2 allows less, because its integers widen as they are read.
EXPANSION = {1: (2**26, 100), 2: (2**23, 25)}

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

    def take_integers(self, *shape: int) -> np.ndarray:
        """Undo `put_integers`, for one array."""
        width = int(self.take("u1", 1)[0])
        require(1 <= width <= 8, "an array's integers are not of 1 to 8 bytes")
        planes = self.take("u1", width, *shape)
        folded = planes[-1].astype(np.min_scalar_type(256**width - 1))
        for plane in planes[-2::-1]:
            folded <<= 8
            folded |= plane
        return ((folded >> 1) ^ -(folded & 1)).view(f"i{folded.itemsize}").astype(np.int64)


def put_integers(body: bytearray, *arrays: ArrayLike) -> None:
    """Add arrays in as few bytes as they need: all the lowest bytes, then all the next.

    Bytes of like weight compress far better together. The sign is folded into the lowest bit.
    """
    for array in arrays:
        signed = np.ravel(array).astype(np.int64, copy=False)
        if not signed.any():
            body += b"\1" + bytes(len(signed))
            continue
        folded = ((signed << 1) ^ (signed >> 63)).view(np.uint64).astype("<u8", copy=False)
        body.append(width := (int(folded.max()).bit_length() + 7) // 8)
        body += folded.view("u1").reshape(-1, 8).T[:width].tobytes()


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def pack(header: Any, body: bytes | bytearray) -> bytes:
    """Return the bytes of a file."""
    text = json.dumps(header, separators=(",", ":"), allow_nan=False).encode()
    _check_sizes(len(text), len(body))
    # The arrays have runs, but few other repeats.
    text, packed = _deflate(text, zlib.Z_DEFAULT_STRATEGY), _deflate(body, zlib.Z_RLE)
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
    require(body_size <= _most_bytes(len(packed), version), "it expands over its limit")
    try:
        limit = min(_most_bytes(len(text), version), MAX_HEADER_BYTES)
        plain = text if version == 1 else _inflate(text, limit)
        header = json.loads(str(plain, "utf-8"))
        body = _inflate(packed, body_size)
    except (ValueError, RecursionError, zlib.error) as error:
        raise ValueError(f"its content is malformed ({error})") from None
    require(len(body) == body_size, "its arrays are not of the size that it states")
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


def _most_bytes(packed_size: int, version: int) -> int:
    free_bytes, ratio = EXPANSION[version]
    return max(free_bytes, ratio * packed_size)


def _deflate(data: bytes | bytearray, strategy: int) -> bytes:
    # Less memory means shorter blocks, each with a code that suits its own array.
    compressor = zlib.compressobj(memLevel=6, strategy=strategy)
    packed = compressor.compress(data) + compressor.flush()
    if len(data) > _most_bytes(len(packed), VERSION):
        return _deflate(data, zlib.Z_HUFFMAN_ONLY)  # at most 8 to 1
    return packed


def _inflate(packed: memoryview, limit: int) -> bytes:
    inflater = zlib.decompressobj()
    data = inflater.decompress(packed, limit + 1)
    is_whole = inflater.eof and not inflater.unused_data and len(data) <= limit
    require(is_whole, "a part is not of the size that it states, or expands over its limit")
    return data
