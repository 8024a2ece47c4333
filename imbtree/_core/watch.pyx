"""Lets Ctrl-C, or a failure in another thread, stop work that runs without the GIL."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport monotonic

from concurrent.futures import CancelledError

cdef double SECONDS_BETWEEN_LOOKS = 0.05


@cython.final
cdef class Watch:
    """Shared by all the threads of one call."""

    def __cinit__(self):
        self.cancelled.store(False)
        self.next_look.store(monotonic() + SECONDS_BETWEEN_LOOKS)

    def cancel(self):
        """Make every later `poll` raise CancelledError."""
        self.cancelled.store(True)

    cdef int poll(self) except -1 nogil:
        cdef double now = monotonic()
        if self.cancelled.load() or now >= self.next_look.load():
            self.next_look.store(now + SECONDS_BETWEEN_LOOKS)
            look(self.cancelled.load())
        return 0


cdef int look(bint cancelled) except -1 with gil:
    if cancelled:
        raise CancelledError
    return PyErr_CheckSignals()
