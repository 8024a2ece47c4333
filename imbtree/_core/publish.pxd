from .draft cimport Draft

cdef dict publish(Draft draft, smoothings)
