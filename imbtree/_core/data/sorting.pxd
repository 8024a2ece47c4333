from ..platform.interrupt cimport Interrupt
from .ranks cimport RankedTable
from .target cimport Target

cdef sort_columns(RankedTable ranks, Target target, int n_threads, Interrupt interrupt)
