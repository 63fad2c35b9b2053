/* The NEON part of simd.h, which includes it. Every aarch64 processor has NEON, so there it takes
 * the place of simd_portable.h. */
#ifndef SHEAF_CORE_SIMD_NEON_H
#define SHEAF_CORE_SIMD_NEON_H

#include <arm_neon.h>

enum { SHEAF_CHEAP_EXACT_PACK = 0 };

/* NEON's own minimum and maximum give the NaN or the number, never the second operand. */
SHEAF_STEP sheaf_floats sheaf_floats_min(sheaf_floats a, sheaf_floats b) {
    return vbslq_f32(vcltq_f32(a, b), a, b);
}

SHEAF_STEP sheaf_floats sheaf_floats_max(sheaf_floats a, sheaf_floats b) {
    return vbslq_f32(vcgtq_f32(a, b), a, b);
}

SHEAF_STEP sheaf_doubles sheaf_doubles_min(sheaf_doubles a, sheaf_doubles b) {
    return vbslq_f64(vcltq_f64(a, b), a, b);
}

SHEAF_STEP sheaf_doubles sheaf_doubles_max(sheaf_doubles a, sheaf_doubles b) {
    return vbslq_f64(vcgtq_f64(a, b), a, b);
}

SHEAF_STEP sheaf_words sheaf_words_min(sheaf_words a, sheaf_words b) {
    return vminq_s32(a, b);
}

SHEAF_STEP sheaf_words sheaf_words_max(sheaf_words a, sheaf_words b) {
    return vmaxq_s32(a, b);
}

SHEAF_STEP sheaf_words sheaf_bytes_min(sheaf_words a, sheaf_words b) {
    return (sheaf_words)vminq_s8((int8x16_t)a, (int8x16_t)b);
}

SHEAF_STEP sheaf_floats sheaf_floats_clamp(sheaf_floats a, float limit) {
    return vmaxnmq_f32(vminnmq_f32(a, vdupq_n_f32(limit)), vdupq_n_f32(-limit));
}

SHEAF_STEP sheaf_floats sheaf_floats_fma(sheaf_floats a, sheaf_floats b, sheaf_floats c) {
    return vfmaq_f32(c, a, b);
}

SHEAF_STEP uint32_t sheaf_mask_of(sheaf_words truths) {
    return vaddvq_u32((uint32x4_t)truths & (uint32x4_t){1, 2, 4, 8});
}

SHEAF_STEP uint32_t sheaf_floats_at_most(sheaf_floats a, sheaf_floats b) {
    return sheaf_mask_of(a <= b);
}

SHEAF_STEP uint32_t sheaf_doubles_at_most(sheaf_doubles a, sheaf_doubles b) {
    return (uint32_t)vaddvq_u64(vcleq_f64(a, b) & (uint64x2_t){1, 2});
}

SHEAF_STEP sheaf_words sheaf_swap_lanes(sheaf_words vector, int apart) {
    if (apart & 1)
        vector = vrev64q_s32(vector);
    return apart & 2 ? (sheaf_words)vextq_s32(vector, vector, 2) : vector;
}

SHEAF_STEP sheaf_words sheaf_shift_in(sheaf_words before, sheaf_words vector) {
    return vextq_s32(before, vector, 3);
}

SHEAF_STEP sheaf_doubles sheaf_doubles_sqrt(sheaf_doubles a) {
    return vsqrtq_f64(a);
}

SHEAF_STEP sheaf_doubles sheaf_widen(const float *from) {
    return vcvt_f64_f32(vld1_f32(from));
}

SHEAF_STEP sheaf_floats sheaf_narrow(sheaf_doubles low, sheaf_doubles high) {
    return vcvt_high_f32_f64(vcvt_f32_f64(low), high);
}

SHEAF_STEP sheaf_words sheaf_compress(sheaf_words vector, uint32_t mask) {
    /* The numbers of each lane's four bytes, and for each mask, those of its set lanes. */
    enum { A = 0x03020100, B = 0x07060504, C = 0x0b0a0908, D = 0x0f0e0d0c };
    static const sheaf_words orders[16] = {
        {0}, {A},    {B},    {A, B},    {C},    {A, C},    {B, C},    {A, B, C},
        {D}, {A, D}, {B, D}, {A, B, D}, {C, D}, {A, C, D}, {B, C, D}, {A, B, C, D}};
    return (sheaf_words)vqtbl1q_u8((uint8x16_t)vector, (uint8x16_t)orders[mask]);
}

SHEAF_STEP void sheaf_pack(void *to, sheaf_words vector, uint32_t mask) {
    sheaf_words_store(to, sheaf_compress(vector, mask));
}

SHEAF_STEP void sheaf_pack_doubles(double *to, sheaf_doubles vector, uint32_t mask) {
    to[0] = vector[0];
    to[mask & 1] = vector[1];
}

SHEAF_STEP void sheaf_pack_exactly(void *to, sheaf_words vector, uint32_t mask) {
    sheaf_words packed = sheaf_compress(vector, mask);
    int count = __builtin_popcount(mask);
    if (count == SHEAF_FLOATS)
        sheaf_words_store(to, packed);
    else
        for (int lane = 0; lane < count; lane++)
            memcpy((int32_t *)to + lane, &(int32_t){packed[lane]}, sizeof(int32_t));
}

#endif
