/* The part of simd.h that needs no particular processor. Compilers map its 16-byte vectors to
 * whatever the target has. */
#ifndef SHEAF_CORE_SIMD_PORTABLE_H
#define SHEAF_CORE_SIMD_PORTABLE_H

enum { SHEAF_CHEAP_EXACT_PACK = 0 };

SHEAF_STEP sheaf_floats sheaf_floats_min(sheaf_floats a, sheaf_floats b) {
    return (sheaf_floats)sheaf_choose(a < b, (sheaf_words)a, (sheaf_words)b);
}

SHEAF_STEP sheaf_floats sheaf_floats_max(sheaf_floats a, sheaf_floats b) {
    return (sheaf_floats)sheaf_choose(a > b, (sheaf_words)a, (sheaf_words)b);
}

SHEAF_STEP sheaf_doubles sheaf_doubles_min(sheaf_doubles a, sheaf_doubles b) {
    return (sheaf_doubles)sheaf_choose((sheaf_words)(a < b), (sheaf_words)a, (sheaf_words)b);
}

SHEAF_STEP sheaf_doubles sheaf_doubles_max(sheaf_doubles a, sheaf_doubles b) {
    return (sheaf_doubles)sheaf_choose((sheaf_words)(a > b), (sheaf_words)a, (sheaf_words)b);
}

SHEAF_STEP sheaf_words sheaf_words_min(sheaf_words a, sheaf_words b) {
    return sheaf_choose(a < b, a, b);
}

SHEAF_STEP sheaf_words sheaf_words_max(sheaf_words a, sheaf_words b) {
    return sheaf_choose(a > b, a, b);
}

SHEAF_STEP sheaf_words sheaf_bytes_min(sheaf_words a, sheaf_words b) {
    typedef int8_t bytes __attribute__((vector_size(SHEAF_VECTOR_BYTES)));
    return sheaf_choose((sheaf_words)((bytes)a < (bytes)b), a, b);
}

SHEAF_STEP sheaf_floats sheaf_floats_clamp(sheaf_floats a, float limit) {
    return sheaf_floats_max(sheaf_floats_min(a, sheaf_floats_all(limit)), sheaf_floats_all(-limit));
}

SHEAF_STEP sheaf_floats sheaf_floats_fma(sheaf_floats a, sheaf_floats b, sheaf_floats c) {
    return a * b + c;
}

SHEAF_STEP uint32_t sheaf_mask_of(sheaf_words truths) {
    sheaf_longs bits = (sheaf_longs)(truths & (sheaf_words){1, 2, 4, 8});
    int64_t halves = bits[0] | bits[1];
    return (uint32_t)(halves | halves >> 32);
}

SHEAF_STEP uint32_t sheaf_floats_at_most(sheaf_floats a, sheaf_floats b) {
    return sheaf_mask_of(a <= b);
}

SHEAF_STEP uint32_t sheaf_doubles_at_most(sheaf_doubles a, sheaf_doubles b) {
    return (uint32_t)(a[0] <= b[0]) | (uint32_t)(a[1] <= b[1]) << 1;
}

SHEAF_STEP sheaf_words sheaf_swap_lanes(sheaf_words vector, int apart) {
    return (sheaf_words){vector[apart], vector[1 ^ apart], vector[2 ^ apart], vector[3 ^ apart]};
}

SHEAF_STEP sheaf_words sheaf_shift_in(sheaf_words before, sheaf_words vector) {
    return (sheaf_words){before[3], vector[0], vector[1], vector[2]};
}

SHEAF_STEP sheaf_doubles sheaf_doubles_sqrt(sheaf_doubles a) {
    return (sheaf_doubles){__builtin_sqrt(a[0]), __builtin_sqrt(a[1])};
}

SHEAF_STEP sheaf_doubles sheaf_widen(const float *from) {
    return (sheaf_doubles){from[0], from[1]};
}

SHEAF_STEP sheaf_floats sheaf_narrow(sheaf_doubles low, sheaf_doubles high) {
    return (sheaf_floats){(float)low[0], (float)low[1], (float)high[0], (float)high[1]};
}

SHEAF_STEP void sheaf_pack(void *to, sheaf_words vector, uint32_t mask) {
    char *at = to;
    for (int lane = 0; lane < SHEAF_FLOATS; lane++) {
        int32_t word = vector[lane];
        memcpy(at, &word, sizeof word);
        at += (mask >> lane & 1) * sizeof word;
    }
}

SHEAF_STEP void sheaf_pack_doubles(double *to, sheaf_doubles vector, uint32_t mask) {
    to[0] = vector[0];
    to[mask & 1] = vector[1];
}

SHEAF_STEP void sheaf_pack_exactly(void *to, sheaf_words vector, uint32_t mask) {
    for (char *at = to; mask; mask &= mask - 1, at += sizeof(int32_t)) {
        int32_t word = vector[__builtin_ctz(mask)];
        memcpy(at, &word, sizeof word);
    }
}

#endif
