# Up to 64 items at a time, as the bits of a word. Compilers cannot vectorise these two operations,
# so they are intrinsics, each with a portable twin. `level` is WIDEST, inside `vectorised`.

from libc.stdint cimport uint32_t, uint64_t

from .simd cimport prefetch

cdef extern from * nogil:
    """
    #if defined(__x86_64__)
    #include <immintrin.h>

    __attribute__((target("avx512f,bmi2")))
    static inline uint64_t imb_flagged_512(const uint32_t* items, int n, uint32_t flag) {
        uint64_t valid = _bzhi_u64(~0ULL, n), found = 0;
        for (int i = 0; i < 64; i += 16)
            found |= (uint64_t)_mm512_test_epi32_mask(
                _mm512_maskz_loadu_epi32(valid >> i, items + i), _mm512_set1_epi32(flag)) << i;
        return found;
    }

    __attribute__((target("avx512f,bmi2")))
    static inline void imb_pick_512(const uint32_t* items, int n, uint64_t kept, uint32_t* out) {
        for (int i = 0; i < 64; i += 16) {
            __mmask16 part = kept >> i;
            int count = __builtin_popcount(part);
            _mm512_mask_storeu_epi32(out, _bzhi_u32(~0U, count),
                _mm512_maskz_compress_epi32(part, _mm512_maskz_loadu_epi32(part, items + i)));
            out += count;
        }
    }

    __attribute__((target("avx512f,bmi2")))
    static inline void imb_pick_512(const double* items, int n, uint64_t kept, double* out) {
        for (int i = 0; i < n; i += 8) {
            unsigned char part = kept >> i;
            int count = __builtin_popcount(part);
            _mm512_mask_storeu_pd(out, _bzhi_u32(~0U, count),
                _mm512_maskz_compress_pd(part, _mm512_maskz_loadu_pd(part, items + i)));
            out += count;
        }
    }
    #endif

    static inline uint64_t imb_flagged(int level, const uint32_t* items, int n, uint32_t flag) {
        uint64_t found = 0;
        int i = 0;
    #if defined(__x86_64__)
        if (level == 2) return imb_flagged_512(items, n, flag);
        for (; level == 1 && i + 4 <= n; i += 4)
            found |= (uint64_t)_mm_movemask_ps(_mm_castsi128_ps(_mm_slli_epi32(
                _mm_loadu_si128((const __m128i*)(items + i)), __builtin_clz(flag)))) << i;
    #endif
        for (; i < n; i++) found |= (uint64_t)((items[i] & flag) != 0) << i;
        return found;
    }

    template <class T>
    static inline void imb_pick(int level, const T* items, int n, uint64_t kept, T* out) {
    #if defined(__x86_64__)
        if (level == 2) return imb_pick_512(items, n, kept, out);
    #endif
        for (; kept; kept &= kept - 1) *out++ = items[__builtin_ctzll(kept)];
    }
    """
    # A bit for each of `n` items that has the one-bit `flag`.
    uint64_t flagged "imb_flagged"(int level, const uint32_t* items, int n, uint32_t flag)
    # Copy the kept ones of `n` items, in order. `out` may be `items`, or lie before it.
    void pick "imb_pick"[T](int level, const T* items, int n, uint64_t kept, T* out)


cdef inline uint64_t first_bits(Py_ssize_t n) noexcept nogil:
    """For `n` from 1 to 64."""
    return ~0ULL >> (64 - n)


cdef inline void prefetch_word(const uint32_t* items) noexcept nogil:
    cdef int line
    for line in range(4):
        prefetch(items + 16 * line)
