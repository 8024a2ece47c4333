# Ways for a thread to wait.

cdef extern from * nogil:
    """
    #include <chrono>
    #include <thread>
    #define IMB_SLEEP(n) std::this_thread::sleep_for(std::chrono::microseconds(n))
    """
    void give_way "std::this_thread::yield"()
    void sleep_microseconds "IMB_SLEEP"(int n)
