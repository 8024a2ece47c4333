"""Lets Ctrl-C, or a failure in another thread, stop work that runs without the GIL."""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from cpython.time cimport monotonic

from concurrent.futures import CancelledError

cdef extern from "pythread.h" nogil:
    unsigned long this_thread "PyThread_get_thread_ident"()

cdef double SECONDS_BETWEEN_LOOKS = 0.05


@cython.final
cdef class Interrupt:
    """Shared by all the threads of one call."""

    def __cinit__(self):
        self.cancelled.store(False)
        self.caller, self.next_look = this_thread(), monotonic() + SECONDS_BETWEEN_LOOKS

    def cancel(self):
        """Make every later `poll` raise CancelledError."""
        self.cancelled.store(True)

    cdef int poll(self) except -1 nogil:
        if self.cancelled.load():
            return look(True)
        # Python gives signals to the main thread alone, so a helper must not take its turn to look.
        if this_thread() == self.caller and monotonic() >= self.next_look:
            self.next_look = monotonic() + SECONDS_BETWEEN_LOOKS
            return look(False)
        return 0


cdef int look(bint cancelled) except -1 with gil:
    if cancelled:
        raise CancelledError
    return PyErr_CheckSignals()
