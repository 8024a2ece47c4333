from .draft cimport Draft
from .ranks cimport Ranks

cdef int snap_thresholds(Draft draft, Ranks ranks) except -1
