"""Numbers a column's distinct values in the order in which they appear, with -1 for a gap.

pandas and Arrow can do so too, but on a column of a few levels they take longer than a tree does.
"""

cimport cython
from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from cpython.object cimport PyObject
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy, memset
from libcpp.vector cimport vector

import numpy as np

cdef enum:
    RECENT_BITS = 9
    HEAD = 32  # bytes of a string that are compared without a branch on its length
    HEAD_WORDS = 4
    SLOTS_PER_TEXT = 8  # at least, so that most strings are in their first slot
    MAX_INLINE = 12  # bytes of a string that an Arrow view holds itself

cdef extern from *:
    const uint64_t GOLDEN "0x9E3779B97F4A7C15ULL"
    const uint64_t STRIDE "0xD6E8FEB86659FD92ULL"  # even, so that each multiplier is odd

ctypedef fused offset_t:
    int32_t
    int64_t

cdef struct Text:
    uint64_t head[HEAD_WORDS]  # padded with zeros
    const uint8_t* data
    Py_ssize_t length
    uint64_t hash

cdef uint8_t[2 * HEAD] MASKS  # from HEAD - n on, it keeps the first n bytes
memset(MASKS, 0xFF, HEAD)


def code_objects(values):
    """Return the codes and the distinct values of a 1-D array of objects. None and NaN are gaps."""
    if values.dtype != object or values.ndim != 1:
        raise TypeError("Expected a 1-D array of objects.")
    codes = np.empty(len(values), np.intp)
    cdef Py_ssize_t[::1] out = codes
    cdef Py_ssize_t i, slot
    cdef dict index = {}
    cdef PyObject* address
    # Rows with the same value mostly share one object, which its address finds without hashing.
    cdef PyObject* recent[1 << RECENT_BITS]
    cdef Py_ssize_t[1 << RECENT_BITS] recent_codes
    memset(recent, 0, sizeof(recent))
    cdef Py_buffer buffer  # a typed view of objects must be writable, and pandas' arrays are not
    PyObject_GetBuffer(values, &buffer, PyBUF_RECORDS_RO)
    try:
        for i in range(out.shape[0]):
            memcpy(&address, <char*>buffer.buf + i * buffer.strides[0], sizeof(address))
            slot = <uint64_t><size_t>address * GOLDEN >> (64 - RECENT_BITS)
            if recent[slot] != address:
                recent[slot], recent_codes[slot] = address, code_object(index, <object>address)
            out[i] = recent_codes[slot]
    finally:
        PyBuffer_Release(&buffer)
    return codes, list(index)


cdef inline Py_ssize_t code_object(dict index, value) except -2:
    if value is None or (type(value) is float and value != value):
        return -1
    if (code := index.get(value)) is None:
        code = index[value] = len(index)
    return code


def code_strings(list chunks not None, offset_dtype):
    """Return the codes and the distinct values of Arrow string arrays, laid end to end.

    `offset_dtype` is that of their offsets, or None if they are string views.
    """
    codes = np.empty(sum(map(len, chunks)), np.intp)
    cdef Py_ssize_t[::1] out = codes
    cdef Py_ssize_t i, n, start = 0
    cdef Texts texts = Texts()
    cdef const uint8_t[::1] is_valid
    cdef const uint8_t* valid
    for chunk in filter(len, chunks):
        n, (bitmap, places, *data) = len(chunk), chunk.buffers()
        first, stop = chunk.offset, chunk.offset + n
        valid = NULL
        if chunk.null_count:
            bits = np.unpackbits(as_bytes(bitmap)[first // 8 : stop // 8 + 1], bitorder="little")
            is_valid = bits[first % 8 :]
            valid = &is_valid[0]
        if offset_dtype is None:
            views = np.frombuffer(places, np.int32, 4 * n, 16 * first).reshape(n, 4)
            code_views(texts, views, list(map(as_bytes, data)), valid, &out[start])
        else:
            offsets = np.frombuffer(places, offset_dtype, stop + 1)[first:]
            if offsets.itemsize == 4:
                code_ranges[int32_t](texts, offsets, as_bytes(data[0]), valid, &out[start])
            else:
                code_ranges[int64_t](texts, offsets, as_bytes(data[0]), valid, &out[start])
        start += n
    return codes, [
        (<const char*>texts.found[i].data)[: texts.found[i].length].decode()
        for i in range(<Py_ssize_t>texts.found.size())
    ]


cdef as_bytes(buffer):
    return np.frombuffer(b"" if buffer is None else buffer, np.uint8)


cdef int code_ranges(
    Texts texts, const offset_t[::1] offsets, const uint8_t[::1] data,
    const uint8_t* valid, Py_ssize_t* out,
) except -1:
    cdef Py_ssize_t i, n = offsets.shape[0] - 1, size = data.shape[0]
    cdef const uint8_t* base = &data[0] if size else MASKS
    cdef const offset_t* ends = &offsets[1]
    cdef offset_t length
    cdef size_t all_lengths = 0
    with nogil:
        for i in range(n):
            all_lengths |= ends[i] - ends[i - 1]
        for i in range(n):
            length = ends[i] - ends[i - 1]
            if valid != NULL and not valid[i]:
                out[i] = -1
            elif all_lengths < 8:
                out[i] = texts.code_of(base, size, ends[i - 1], length, 1)
            elif all_lengths < 16:
                out[i] = texts.code_of(base, size, ends[i - 1], length, 2)
            else:
                out[i] = texts.code_of(base, size, ends[i - 1], length, HEAD_WORDS)
    return 0


cdef int code_views(
    Texts texts, const int32_t[:, ::1] views, list data, const uint8_t* valid, Py_ssize_t* out
) except -1:
    """A view has a length, and then a short string, or a prefix, a buffer and a start."""
    cdef vector[const uint8_t*] bases
    cdef vector[Py_ssize_t] sizes
    cdef const uint8_t[::1] buffer
    cdef Py_ssize_t i, source, start
    cdef bint is_long, has_long = False
    bases.push_back(<const uint8_t*>&views[0, 0])
    sizes.push_back(16 * views.shape[0])
    for buffer in data:
        bases.push_back(&buffer[0] if buffer.shape[0] else MASKS)
        sizes.push_back(buffer.shape[0])
    with nogil:
        for i in range(views.shape[0]):
            has_long |= views[i, 0] > MAX_INLINE
        for i in range(views.shape[0]):
            if valid != NULL and not valid[i]:
                out[i] = -1
                continue
            if not has_long:
                out[i] = texts.code_of(bases[0], sizes[0], 16 * i + 4, views[i, 0], 2)
                continue
            # Arithmetic, since a branch between short and long levels would be mispredicted.
            is_long = views[i, 0] > MAX_INLINE
            source = is_long * (<Py_ssize_t>views[i, 2] + 1)
            start = is_long * <Py_ssize_t>views[i, 3] + (1 - is_long) * (16 * i + 4)
            if <size_t>source >= bases.size():
                refuse()
            out[i] = texts.code_of(bases[source], sizes[source], start, views[i, 0], HEAD_WORDS)
    return 0


@cython.final
cdef class Texts:
    """A hash table of strings, which stay in their arrays' buffers."""

    cdef vector[Text] found
    cdef vector[int32_t] slots  # 2 ** (64 - shift) of them, each with a code or -1
    cdef int shift

    def __cinit__(self):
        self.shift = 55
        self.enlarge()

    cdef inline Py_ssize_t code_of(
        self, const uint8_t* buffer, Py_ssize_t size, Py_ssize_t start, Py_ssize_t length,
        int n_words,
    ) except -1 nogil:
        """Find a short string in its first slot, or else search. `n_words` must hold its head."""
        cdef const uint8_t* masks
        cdef uint64_t[HEAD_WORDS] head
        cdef uint64_t difference, hash = 0
        cdef int i, code
        if (<size_t>length <= HEAD) & (start >= 0) & (start <= size - HEAD):
            masks = MASKS + HEAD - length
            for i in range(n_words):
                head[i] = word_at(buffer + start + 8 * i) & word_at(masks + 8 * i)
                hash += spread(head[i], i)
            if (code := self.slots[finish(hash, length) >> self.shift]) >= 0:
                difference = self.found[code].length ^ length
                for i in range(n_words):
                    difference |= self.found[code].head[i] ^ head[i]
                if difference == 0:
                    return code
        if start < 0 or length < 0 or start > size - length:
            refuse()
        return self.search(buffer + start, length)

    cdef Py_ssize_t search(self, const uint8_t* data, Py_ssize_t length) except -1 nogil:
        cdef Text text
        cdef Text* known
        cdef Py_ssize_t i
        text.data, text.length, text.hash = data, length, 0
        memset(text.head, 0, HEAD)
        memcpy(text.head, data, min(length, <Py_ssize_t>HEAD))
        for i in range(HEAD_WORDS):
            text.hash += spread(text.head[i], i)
        for i from HEAD <= i < length by 8:
            text.hash = finish(text.hash, word_at(data + min(i, length - 8)))
        text.hash = finish(text.hash, length)
        cdef size_t slot = text.hash >> self.shift
        while self.slots[slot] >= 0:
            known = &self.found[self.slots[slot]]
            if known.hash == text.hash and known.length == length:
                if memcmp(known.data, data, length) == 0:
                    return self.slots[slot]
            slot = (slot + 1) & (self.slots.size() - 1)
        if self.found.size() == INT32_MAX:
            raise ValueError("it has too many distinct values.")
        self.slots[slot] = self.found.size()
        self.found.push_back(text)
        if SLOTS_PER_TEXT * self.found.size() > self.slots.size():
            self.enlarge()
        return self.found.size() - 1

    cdef int enlarge(self) except -1 nogil:
        cdef size_t code, slot
        self.shift -= 1
        self.slots.clear()
        self.slots.resize(1ULL << (64 - self.shift), -1)
        for code in range(self.found.size()):
            slot = self.found[code].hash >> self.shift
            while self.slots[slot] >= 0:
                slot = (slot + 1) & (self.slots.size() - 1)
            self.slots[slot] = code
        return 0


cdef inline uint64_t word_at(const uint8_t* data) noexcept nogil:
    cdef uint64_t word
    memcpy(&word, data, 8)
    return word


cdef inline uint64_t spread(uint64_t word, int place) noexcept nogil:
    """A word's part of a hash. It is 0 for padding, so that a short string can skip that."""
    return (word ^ word >> 29) * (GOLDEN + place * STRIDE) if place else word


cdef inline uint64_t finish(uint64_t hash, uint64_t word) noexcept nogil:
    return ((hash ^ hash >> 32) + word * GOLDEN) * GOLDEN


cdef int refuse() except -1 with gil:
    raise ValueError("its Arrow array is malformed: a string lies outside its buffer.")
