/* The AVX-512 part of simd.h, which includes it. */
#ifndef SHEAF_CORE_SIMD_AVX512_H
#define SHEAF_CORE_SIMD_AVX512_H

#include <immintrin.h>

/* Whether sheaf_pack_exactly costs about what sheaf_pack does. */
enum { SHEAF_CHEAP_EXACT_PACK = 1 };

SHEAF_STEP sheaf_floats sheaf_floats_min(sheaf_floats a, sheaf_floats b) {
    return _mm512_min_ps(a, b);
}

SHEAF_STEP sheaf_floats sheaf_floats_max(sheaf_floats a, sheaf_floats b) {
    return _mm512_max_ps(a, b);
}

SHEAF_STEP sheaf_doubles sheaf_doubles_min(sheaf_doubles a, sheaf_doubles b) {
    return _mm512_min_pd(a, b);
}

SHEAF_STEP sheaf_doubles sheaf_doubles_max(sheaf_doubles a, sheaf_doubles b) {
    return _mm512_max_pd(a, b);
}

SHEAF_STEP sheaf_words sheaf_words_min(sheaf_words a, sheaf_words b) {
    return (sheaf_words)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

SHEAF_STEP sheaf_words sheaf_words_max(sheaf_words a, sheaf_words b) {
    return (sheaf_words)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

SHEAF_STEP sheaf_words sheaf_bytes_min(sheaf_words a, sheaf_words b) {
    return (sheaf_words)_mm512_min_epi8((__m512i)a, (__m512i)b);
}

SHEAF_STEP sheaf_floats sheaf_floats_clamp(sheaf_floats a, float limit) {
    enum { LESSER_MAGNITUDE_WITH_FIRST_SIGN = 2 };
    return _mm512_range_ps(a, sheaf_floats_all(limit), LESSER_MAGNITUDE_WITH_FIRST_SIGN);
}

SHEAF_STEP sheaf_floats sheaf_floats_fma(sheaf_floats a, sheaf_floats b, sheaf_floats c) {
    return _mm512_fmadd_ps(a, b, c);
}

SHEAF_STEP uint32_t sheaf_mask_of(sheaf_words truths) {
    return _mm512_movepi32_mask((__m512i)truths);
}

SHEAF_STEP uint32_t sheaf_floats_at_most(sheaf_floats a, sheaf_floats b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LE_OQ);
}

SHEAF_STEP uint32_t sheaf_doubles_at_most(sheaf_doubles a, sheaf_doubles b) {
    return _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ);
}

SHEAF_STEP sheaf_words sheaf_swap_lanes(sheaf_words vector, int apart) {
    return (sheaf_words)_mm512_permutexvar_epi32((__m512i)(sheaf_words_from(0) ^ apart),
                                                 (__m512i)vector);
}

SHEAF_STEP sheaf_words sheaf_shift_in(sheaf_words before, sheaf_words vector) {
    return (sheaf_words)_mm512_alignr_epi32((__m512i)vector, (__m512i)before, 15);
}

SHEAF_STEP sheaf_doubles sheaf_doubles_sqrt(sheaf_doubles a) {
    return _mm512_sqrt_pd(a);
}

SHEAF_STEP sheaf_doubles sheaf_widen(const float *from) {
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
}

SHEAF_STEP sheaf_floats sheaf_narrow(sheaf_doubles low, sheaf_doubles high) {
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high),
                              1);
}

/* Compressing straight to memory is far slower than this on some processors. */
SHEAF_STEP __m512i sheaf_compress(sheaf_words vector, uint32_t mask) {
    return _mm512_mask_compress_epi32((__m512i)vector, (__mmask16)mask, (__m512i)vector);
}

SHEAF_STEP void sheaf_pack(void *to, sheaf_words vector, uint32_t mask) {
    _mm512_storeu_si512(to, sheaf_compress(vector, mask));
}

SHEAF_STEP void sheaf_pack_doubles(double *to, sheaf_doubles vector, uint32_t mask) {
    _mm512_storeu_pd(to, _mm512_mask_compress_pd(vector, (__mmask8)mask, vector));
}

SHEAF_STEP void sheaf_pack_exactly(void *to, sheaf_words vector, uint32_t mask) {
    _mm512_mask_storeu_epi32(to, (__mmask16)_pext_u32(mask, mask), sheaf_compress(vector, mask));
}

#endif
