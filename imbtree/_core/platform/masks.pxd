# Up to 64 items at a time, as the bits of a word. Compilers cannot vectorise these two operations,
# so they are intrinsics, each with a portable twin. `level` is WIDEST, inside `vectorised`.

from libc.stdint cimport uint32_t, uint64_t

from .simd cimport prefetch

cdef extern from * nogil:
    """
    #if defined(IMB_X86)
    #include <immintrin.h>
    #elif defined(IMB_NEON)
    #include <arm_neon.h>
    #endif

    // For each mask over N items of WIDTH parts, the parts of the kept items in order.
    template <int N, int WIDTH>
    struct imb_shuffles {
        uint8_t of[1 << N][N * WIDTH] = {};
        constexpr imb_shuffles() {
            for (int mask = 0; mask < 1 << N; mask++)
                for (int part = 0, n = 0; part < N * WIDTH; part++)
                    if (mask >> part / WIDTH & 1) of[mask][n++] = (uint8_t)part;
        }
    };

    #ifdef IMB_AVX
    IMB_AVX512
    static inline uint64_t imb_flagged_512(const uint32_t* items, int n, uint32_t flag) {
        uint64_t valid = _bzhi_u64(~0ULL, n), found = 0;
        for (int i = 0; i < 64; i += 16)
            found |= (uint64_t)_mm512_test_epi32_mask(
                _mm512_maskz_loadu_epi32(valid >> i, items + i), _mm512_set1_epi32(flag)) << i;
        return found;
    }

    IMB_AVX512
    static inline void imb_pick_512(const uint32_t* items, int n, uint64_t kept, uint32_t* out) {
        for (int i = 0; i < 64; i += 16) {
            __mmask16 part = kept >> i;
            int count = imb_count_bits(part);
            _mm512_mask_storeu_epi32(out, _bzhi_u32(~0U, count),
                _mm512_maskz_compress_epi32(part, _mm512_maskz_loadu_epi32(part, items + i)));
            out += count;
        }
    }

    IMB_AVX512
    static inline void imb_pick_512(const double* items, int n, uint64_t kept, double* out) {
        for (int i = 0; i < n; i += 8) {
            unsigned char part = kept >> i;
            int count = imb_count_bits(part);
            _mm512_mask_storeu_pd(out, _bzhi_u32(~0U, count),
                _mm512_maskz_compress_pd(part, _mm512_maskz_loadu_pd(part, items + i)));
            out += count;
        }
    }

    IMB_AVX2
    static inline uint64_t imb_flagged_8(const uint32_t* items, uint32_t flag) {
        return _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_slli_epi32(
            _mm256_loadu_si256((const __m256i*)items), imb_leading_zeros(flag) - 32)));
    }

    IMB_AVX2
    static inline void imb_pick_8(const uint32_t* items, int kept, uint32_t* out) {
        static constexpr imb_shuffles<8, 1> shuffles;
        _mm256_storeu_si256((__m256i*)out, _mm256_permutevar8x32_epi32(
            _mm256_loadu_si256((const __m256i*)items),
            _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i*)shuffles.of[kept]))));
    }
    #elif defined(IMB_X86)
    static inline uint64_t imb_flagged_8(const uint32_t* items, uint32_t flag) {
        __m128i flags = _mm_set1_epi32(flag), sets[2];
        for (int i = 0; i < 2; i++)
            sets[i] = _mm_cmpeq_epi32(
                _mm_and_si128(_mm_loadu_si128((const __m128i*)items + i), flags), flags);
        return _mm_movemask_ps(_mm_castsi128_ps(sets[0]))
            | _mm_movemask_ps(_mm_castsi128_ps(sets[1])) << 4;
    }
    #elif defined(IMB_NEON)
    static inline uint64_t imb_flagged_8(const uint32_t* items, uint32_t flag) {
        static const uint16_t bits[8] = {1, 2, 4, 8, 16, 32, 64, 128};
        uint32x4_t flags = vdupq_n_u32(flag);
        return vaddvq_u16(vandq_u16(vld1q_u16(bits), vuzp1q_u16(
            vreinterpretq_u16_u32(vtstq_u32(vld1q_u32(items), flags)),
            vreinterpretq_u16_u32(vtstq_u32(vld1q_u32(items + 4), flags)))));
    }

    static inline void imb_pick_8(const uint32_t* items, int kept, uint32_t* out) {
        static constexpr imb_shuffles<4, 4> shuffles;
        uint8x16_t low = vld1q_u8((const uint8_t*)items);
        uint8x16_t high = vld1q_u8((const uint8_t*)items + 16);
        vst1q_u8((uint8_t*)out, vqtbl1q_u8(low, vld1q_u8(shuffles.of[kept & 15])));
        out += imb_count_bits(kept & 15);
        vst1q_u8((uint8_t*)out, vqtbl1q_u8(high, vld1q_u8(shuffles.of[kept >> 4])));
    }
    #endif

    static CYTHON_INLINE uint64_t imb_flagged(
        int level, const uint32_t* items, int n, uint32_t flag
    ) {
        uint64_t found = 0;
        int i = 0;
    #ifdef IMB_AVX
        if (level == 2) return imb_flagged_512(items, n, flag);
    #endif
    #if defined(IMB_X86) || defined(IMB_NEON)
        for (; level && i + 8 <= n; i += 8) found |= imb_flagged_8(items + i, flag) << i;
    #endif
        for (; i < n; i++) found |= (uint64_t)((items[i] & flag) != 0) << i;
        return found;
    }

    template <class T>
    static CYTHON_INLINE void imb_pick(int level, const T* items, int n, uint64_t kept, T* out) {
    #ifdef IMB_AVX
        if (level == 2) return imb_pick_512(items, n, kept, out);
    #endif
    #if defined(IMB_AVX) || defined(IMB_NEON)
        // Eight items are written each time, so at least as many must be left to keep.
        if constexpr (sizeof(T) == 4)
            for (T* end = out + imb_count_bits(kept); level && end - out >= 8; kept >>= 8) {
                imb_pick_8(items, kept & 255, out);
                items += 8, out += imb_count_bits(kept & 255);
            }
    #endif
        for (; kept; kept &= kept - 1) *out++ = items[imb_lowest_bit(kept)];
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
