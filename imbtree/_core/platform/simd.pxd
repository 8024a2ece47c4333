# What compilers spell differently. Kernels are plain Cython. On x86-64, `vectorised` has GCC or
# Clang inline one into a copy for each instruction set, so the logic exists once and every copy
# gives the same bits. Elsewhere one copy serves: every ARM64 processor has NEON.
#
# Other compilers, such as MSVC, get standard C++. Defining IMB_STANDARD gives GCC and Clang the
# same, so that it can be tested.

from libc.stdint cimport uint64_t

cdef extern from * nogil:
    """
    #include <bitset>
    #include <stdint.h>

    #if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
    #define IMB_X86
    #elif defined(__AARCH64EL__) || defined(_M_ARM64)
    #define IMB_NEON
    #endif

    #if defined(__GNUC__) && !defined(IMB_STANDARD)
    #ifdef IMB_X86
    #define IMB_AVX
    #endif
    #ifdef __clang__  // its `flatten` reaches only one call deep
    #undef CYTHON_INLINE
    #define CYTHON_INLINE inline __attribute__((always_inline, unused))
    #endif
    #define IMB_FLAT __attribute__((flatten))
    #define imb_count_bits __builtin_popcountll
    #define imb_lowest_bit __builtin_ctzll
    #define imb_leading_zeros __builtin_clzll
    #define imb_prefetch __builtin_prefetch
    #else
    #define IMB_FLAT
    static inline int imb_count_bits(uint64_t bits) { return (int)std::bitset<64>(bits).count(); }
    static inline int imb_lowest_bit(uint64_t bits) { return imb_count_bits(~bits & (bits - 1)); }
    static inline int imb_leading_zeros(uint64_t bits) {
        for (int shift = 1; shift < 64; shift *= 2) bits |= bits >> shift;
        return imb_count_bits(~bits);
    }
    #ifdef IMB_X86
    #include <xmmintrin.h>
    #define imb_prefetch(address) _mm_prefetch((const char*)(address), _MM_HINT_T0)
    #else
    #define imb_prefetch(address) (void)(address)
    #endif
    #endif

    #ifdef IMB_AVX
    #define IMB_AVX2 __attribute__((target("avx2,bmi,bmi2")))
    #define IMB_AVX512 __attribute__((target("avx512dq,avx512bw,avx512vl,bmi,bmi2")))
    #define IMB_AT(level, set, call) [&]() set IMB_FLAT { enum { IMB_WIDEST = level }; call; }()
    #define IMB_VECTORISED(level, call) ((level) == 2 ? IMB_AT(2, IMB_AVX512, call) : \\
        (level) == 1 ? IMB_AT(1, IMB_AVX2, call) : IMB_AT(0, , call))
    #define IMB_HAS __builtin_cpu_supports
    #define IMB_SIMD_LEVEL() (!(IMB_HAS("avx2") && IMB_HAS("bmi") && IMB_HAS("bmi2")) ? 0 : \\
        IMB_HAS("avx512dq") && IMB_HAS("avx512bw") && IMB_HAS("avx512vl") ? 2 : 1)
    #else
    #define IMB_VECTORISED(level, call) [&](int IMB_WIDEST) IMB_FLAT { call; }(level)
    #define IMB_SIMD_LEVEL() 1
    #endif
    """
    void vectorised "IMB_VECTORISED"(int level, int call)
    const int WIDEST "IMB_WIDEST"  # in the arguments of that call: its copy's level
    int simd_level "IMB_SIMD_LEVEL"()  # 0 no intrinsics, 1 AVX2 (or NEON, or SSE2), 2 AVX-512
    int count_bits "imb_count_bits"(uint64_t)
    int lowest_bit "imb_lowest_bit"(uint64_t)
    int leading_zeros "imb_leading_zeros"(uint64_t)
    void prefetch "imb_prefetch"(const void*)

cdef enum:
    LANES = 8  # doubles in the widest vector, and in a cache line
