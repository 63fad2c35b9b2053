/* The AVX2 part of simd.h, which includes it. */
#ifndef SHEAF_CORE_SIMD_AVX2_H
#define SHEAF_CORE_SIMD_AVX2_H

#include <immintrin.h>

enum { SHEAF_CHEAP_EXACT_PACK = 0 };

SHEAF_STEP sheaf_floats sheaf_floats_min(sheaf_floats a, sheaf_floats b) {
    return _mm256_min_ps(a, b);
}

SHEAF_STEP sheaf_floats sheaf_floats_max(sheaf_floats a, sheaf_floats b) {
    return _mm256_max_ps(a, b);
}

SHEAF_STEP sheaf_doubles sheaf_doubles_min(sheaf_doubles a, sheaf_doubles b) {
    return _mm256_min_pd(a, b);
}

SHEAF_STEP sheaf_doubles sheaf_doubles_max(sheaf_doubles a, sheaf_doubles b) {
    return _mm256_max_pd(a, b);
}

SHEAF_STEP sheaf_words sheaf_words_min(sheaf_words a, sheaf_words b) {
    return (sheaf_words)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

SHEAF_STEP sheaf_words sheaf_words_max(sheaf_words a, sheaf_words b) {
    return (sheaf_words)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

SHEAF_STEP sheaf_words sheaf_bytes_min(sheaf_words a, sheaf_words b) {
    return (sheaf_words)_mm256_min_epi8((__m256i)a, (__m256i)b);
}

SHEAF_STEP sheaf_floats sheaf_floats_clamp(sheaf_floats a, float limit) {
    return sheaf_floats_max(sheaf_floats_min(a, sheaf_floats_all(limit)), sheaf_floats_all(-limit));
}

SHEAF_STEP sheaf_floats sheaf_floats_fma(sheaf_floats a, sheaf_floats b, sheaf_floats c) {
    return _mm256_fmadd_ps(a, b, c);
}

SHEAF_STEP uint32_t sheaf_mask_of(sheaf_words truths) {
    return (uint32_t)_mm256_movemask_ps((__m256)truths);
}

SHEAF_STEP uint32_t sheaf_floats_at_most(sheaf_floats a, sheaf_floats b) {
    return (uint32_t)_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LE_OQ));
}

SHEAF_STEP uint32_t sheaf_doubles_at_most(sheaf_doubles a, sheaf_doubles b) {
    return (uint32_t)_mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_LE_OQ));
}

SHEAF_STEP sheaf_words sheaf_swap_lanes(sheaf_words vector, int apart) {
    /* With a constant `apart`, these take a fraction of the time of the general permutation. */
    if (apart == 1)
        return (sheaf_words)_mm256_shuffle_epi32((__m256i)vector, 0xb1);
    if (apart == 2)
        return (sheaf_words)_mm256_shuffle_epi32((__m256i)vector, 0x4e);
    if (apart == 4)
        return (sheaf_words)_mm256_permute2x128_si256((__m256i)vector, (__m256i)vector, 1);
    return (sheaf_words)_mm256_permutevar8x32_epi32((__m256i)vector,
                                                    (__m256i)(sheaf_words_from(0) ^ apart));
}

SHEAF_STEP sheaf_words sheaf_shift_in(sheaf_words before, sheaf_words vector) {
    __m256i middle = _mm256_permute2x128_si256((__m256i)before, (__m256i)vector, 0x21);
    return (sheaf_words)_mm256_alignr_epi8((__m256i)vector, middle, 12);
}

SHEAF_STEP sheaf_doubles sheaf_doubles_sqrt(sheaf_doubles a) {
    return _mm256_sqrt_pd(a);
}

SHEAF_STEP sheaf_doubles sheaf_widen(const float *from) {
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
}

SHEAF_STEP sheaf_floats sheaf_narrow(sheaf_doubles low, sheaf_doubles high) {
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}

/* For each mask, the numbers of its set lanes, one a hexadecimal digit and the lowest last. Each
 * macro doubles a list of masks: without its lane, then with it. */
#define SHEAF_LANE0(higher) (higher), (higher) << 4
#define SHEAF_LANE1(higher) SHEAF_LANE0(higher), SHEAF_LANE0((higher) << 4 | 1)
#define SHEAF_LANE2(higher) SHEAF_LANE1(higher), SHEAF_LANE1((higher) << 4 | 2)
#define SHEAF_LANE3(higher) SHEAF_LANE2(higher), SHEAF_LANE2((higher) << 4 | 3)
#define SHEAF_LANE4(higher) SHEAF_LANE3(higher), SHEAF_LANE3((higher) << 4 | 4)
#define SHEAF_LANE5(higher) SHEAF_LANE4(higher), SHEAF_LANE4((higher) << 4 | 5)
#define SHEAF_LANE6(higher) SHEAF_LANE5(higher), SHEAF_LANE5((higher) << 4 | 6)
static const int32_t sheaf_set_lanes[256] = {SHEAF_LANE6(0), SHEAF_LANE6(7)};

SHEAF_STEP __m256i sheaf_compress(sheaf_words vector, uint32_t mask) {
    /* The permutation reads only the low three bits of each lane. */
    __m256i order = _mm256_srlv_epi32(_mm256_set1_epi32(sheaf_set_lanes[mask]),
                                      (__m256i)(sheaf_words_from(0) * 4));
    return _mm256_permutevar8x32_epi32((__m256i)vector, order);
}

SHEAF_STEP void sheaf_pack(void *to, sheaf_words vector, uint32_t mask) {
    _mm256_storeu_si256(to, sheaf_compress(vector, mask));
}

SHEAF_STEP void sheaf_pack_doubles(double *to, sheaf_doubles vector, uint32_t mask) {
    /* For each mask, the two words of each of its set lanes. */
    static const sheaf_words orders[16] = {{0},
                                           {0, 1},
                                           {2, 3},
                                           {0, 1, 2, 3},
                                           {4, 5},
                                           {0, 1, 4, 5},
                                           {2, 3, 4, 5},
                                           {0, 1, 2, 3, 4, 5},
                                           {6, 7},
                                           {0, 1, 6, 7},
                                           {2, 3, 6, 7},
                                           {0, 1, 2, 3, 6, 7},
                                           {4, 5, 6, 7},
                                           {0, 1, 4, 5, 6, 7},
                                           {2, 3, 4, 5, 6, 7},
                                           {0, 1, 2, 3, 4, 5, 6, 7}};
    sheaf_words_store(
        to, (sheaf_words)_mm256_permutevar8x32_epi32((__m256i)vector, (__m256i)orders[mask]));
}

SHEAF_STEP void sheaf_pack_exactly(void *to, sheaf_words vector, uint32_t mask) {
    sheaf_words written = sheaf_words_from(0) < __builtin_popcount(mask);
    _mm256_maskstore_epi32(to, (__m256i)written, sheaf_compress(vector, mask));
}

#endif
