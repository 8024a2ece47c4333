# Processor intrinsics. Kernels are plain Cython; `vectorised` has the compiler inline one into
# a copy for each instruction set, so the logic exists once and every copy gives the same bits.

from libc.stdint cimport uint64_t

cdef extern from * nogil:
    """
    #define IMB_AT(level, call, ...) \\
        [&]() __attribute__((__VA_ARGS__)) { enum { IMB_WIDEST = level }; call; }()
    #if defined(__x86_64__)
    #define IMB_VECTORISED(level, call) ( \\
        (level) == 2 ? IMB_AT(2, call, target("avx512dq,avx512bw,avx512vl,bmi2"), flatten) : \\
        (level) == 1 ? IMB_AT(1, call, target("avx2,bmi2"), flatten) : IMB_AT(0, call, flatten))
    #define IMB_HAS __builtin_cpu_supports
    #define IMB_SIMD_LEVEL() (!(IMB_HAS("avx2") && IMB_HAS("bmi2")) ? 0 : \\
        IMB_HAS("avx512dq") && IMB_HAS("avx512bw") && IMB_HAS("avx512vl") ? 2 : 1)
    #else
    #define IMB_VECTORISED(level, call) IMB_AT(0, call, flatten)
    #define IMB_SIMD_LEVEL() 0
    #endif
    """
    void vectorised "IMB_VECTORISED"(int level, int call)
    const int WIDEST "IMB_WIDEST"  # in the arguments of that call: its copy's level
    int simd_level "IMB_SIMD_LEVEL"()  # 0 portable, 1 AVX2, 2 AVX-512
    int count_bits "__builtin_popcountll"(uint64_t)
    int lowest_bit "__builtin_ctzll"(uint64_t)
    int leading_zeros "__builtin_clzll"(uint64_t)
    void prefetch "__builtin_prefetch"(const void*)

cdef enum:
    LANES = 8  # doubles in the widest vector, and in a cache line
