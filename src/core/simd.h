/* Vectors for loops that are written once and compiled for each instruction set. A source file
 * picks its set by defining SHEAF_FOR_AVX512 or SHEAF_FOR_AVX2 first. Otherwise it gets NEON on
 * aarch64, and portable C elsewhere.
 *
 * Vectors have the set's own width and take C's operators. A mask has a bit for each lane. Each
 * set supplies what operators cannot say:
 *
 *   sheaf_floats_min, _max, sheaf_doubles_min, _max   the second operand, if either is NaN
 *   sheaf_words_min, _max, sheaf_bytes_min            signed
 *   sheaf_floats_clamp                                the nearest value from -limit to limit
 *   sheaf_floats_fma                                  a * b + c, fused or not
 *   sheaf_floats_at_most, sheaf_doubles_at_most       the mask of a <= b
 *   sheaf_mask_of                                     the mask of what a comparison gave
 *   sheaf_doubles_sqrt                                correctly rounded
 *   sheaf_widen, sheaf_narrow                         between the two types
 *   sheaf_swap_lanes     gives lane i the word of lane i ^ apart
 *   sheaf_shift_in       gives lane i the word of lane i - 1, and lane 0 the last of `before`
 *   sheaf_pack           stores the masked lanes in a row, and may overwrite a whole vector
 *   sheaf_pack_doubles   the same for float64
 *   sheaf_pack_exactly   the same, but writes nothing after them */
#ifndef SHEAF_CORE_SIMD_H
#define SHEAF_CORE_SIMD_H

#include "core/shared.h"

#include <string.h>

#if defined(SHEAF_FOR_AVX512)
#define SHEAF_TARGET target("avx512f,avx512vl,avx512bw,avx512dq,avx2,fma,bmi2,popcnt")
#define SHEAF_VECTOR_BYTES 64
#elif defined(SHEAF_FOR_AVX2)
#define SHEAF_TARGET target("avx2,fma,bmi2,popcnt")
#define SHEAF_VECTOR_BYTES 32
#else
#define SHEAF_TARGET
#define SHEAF_VECTOR_BYTES 16
#endif

/* Every function that uses vectors is one of these. A SHEAF_STEP is always inlined, so constant
 * arguments specialise it. */
#define SHEAF_LOOP static __attribute__((SHEAF_TARGET))
#define SHEAF_STEP static inline __attribute__((always_inline, SHEAF_TARGET))

enum { SHEAF_FLOATS = SHEAF_VECTOR_BYTES / 4, SHEAF_DOUBLES = SHEAF_VECTOR_BYTES / 8 };

typedef float sheaf_floats __attribute__((vector_size(SHEAF_VECTOR_BYTES)));
typedef double sheaf_doubles __attribute__((vector_size(SHEAF_VECTOR_BYTES)));
typedef int32_t sheaf_words __attribute__((vector_size(SHEAF_VECTOR_BYTES)));
typedef uint32_t sheaf_unsigned __attribute__((vector_size(SHEAF_VECTOR_BYTES)));
typedef int64_t sheaf_longs __attribute__((vector_size(SHEAF_VECTOR_BYTES)));

/* The mask of the first `count` lanes, from 0 to 32. */
SHEAF_STEP uint32_t sheaf_first_lanes(int64_t count) {
    return (uint32_t)(((uint64_t)1 << count) - 1);
}

/* The bits of a where `first` is set, and those of b elsewhere. */
SHEAF_STEP sheaf_words sheaf_choose(sheaf_words first, sheaf_words a, sheaf_words b) {
    return (a & first) | (b & ~first);
}

/* With memcpy in its place, GCC moves AVX2 vectors in two halves. */
typedef int32_t sheaf_loose_words
    __attribute__((vector_size(SHEAF_VECTOR_BYTES), aligned(4), may_alias));

SHEAF_STEP sheaf_words sheaf_words_load(const void *from) {
    return *(const sheaf_loose_words *)from;
}

SHEAF_STEP void sheaf_words_store(void *to, sheaf_words vector) {
    *(sheaf_loose_words *)to = vector;
}

SHEAF_STEP sheaf_floats sheaf_floats_load(const float *from) {
    return (sheaf_floats)sheaf_words_load(from);
}

SHEAF_STEP sheaf_doubles sheaf_doubles_load(const double *from) {
    return (sheaf_doubles)sheaf_words_load(from);
}

SHEAF_STEP void sheaf_floats_store(float *to, sheaf_floats vector) {
    sheaf_words_store(to, (sheaf_words)vector);
}

/* Subtracting zero changes no value, so compilers leave only the broadcast. */
SHEAF_STEP sheaf_floats sheaf_floats_all(float value) {
    return value - (sheaf_floats){0};
}

SHEAF_STEP sheaf_doubles sheaf_doubles_all(double value) {
    return value - (sheaf_doubles){0};
}

/* first, first + 1, ... */
SHEAF_STEP sheaf_words sheaf_words_from(int32_t first) {
    static const int32_t steps[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return sheaf_words_load(steps) + first;
}

#if defined(SHEAF_FOR_AVX512)
#include "core/simd_avx512.h"
#elif defined(SHEAF_FOR_AVX2)
#include "core/simd_avx2.h"
#elif defined(__aarch64__)
#include "core/simd_neon.h"
#else
#include "core/simd_portable.h"
#endif

/* One vector's share of a longer mask. */
SHEAF_STEP uint32_t sheaf_lanes_at(uint32_t mask, int first) {
    return mask >> first & sheaf_first_lanes(SHEAF_FLOATS);
}

/* Packs the masked ones of `count` 32-bit words, a whole number of vectors. Unless `exactly`, it
 * may overwrite all `count`. Returns how many it packed. */
SHEAF_STEP int sheaf_pack_words(void *to, const void *from, int count, uint32_t mask,
                                bool exactly) {
    int packed = 0;
    for (int i = 0; i < count; i += SHEAF_FLOATS) {
        sheaf_words vector = sheaf_words_load((const int32_t *)from + i);
        uint32_t lanes = sheaf_lanes_at(mask, i);
        if (exactly)
            sheaf_pack_exactly((int32_t *)to + packed, vector, lanes);
        else
            sheaf_pack((int32_t *)to + packed, vector, lanes);
        packed += __builtin_popcountll(lanes);
    }
    return packed;
}

/* The same for float64, and never exactly. */
SHEAF_STEP void sheaf_pack_wide(double *to, const double *from, int count, uint32_t mask) {
    for (int i = 0; i < count; i += SHEAF_DOUBLES) {
        uint32_t lanes = mask >> i & sheaf_first_lanes(SHEAF_DOUBLES);
        sheaf_pack_doubles(to, sheaf_doubles_load(from + i), lanes);
        to += __builtin_popcount(lanes);
    }
}

#endif
