# Cython declares vector assignment, `assign(n, value)` and `priority_queue.push` without
# `except +`, so running out of memory in one would abort the process. These raise MemoryError.

cdef extern from * nogil:
    """
    #define IMB_REFILL(items, n, value) ((items).clear(), (items).resize(n, value))
    #define IMB_COPY(items, source) (items) = (source)
    #define IMB_PUSH(queue, item) (queue).push(item)
    """
    void refill "IMB_REFILL"(...) except +  # (vector, n, value)
    void copy_into "IMB_COPY"(...) except +  # (vector, source)
    void enqueue "IMB_PUSH"(...) except +  # (queue, item)
