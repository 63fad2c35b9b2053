/* Seeded random numbers (SplitMix64), and the checksum built on their mixing step. */
#ifndef SUPPORT_RANDOM_H
#define SUPPORT_RANDOM_H

#include <stdint.h>

#ifdef __CUDACC__
#define RANDOM_INLINE static inline __host__ __device__
#else
#define RANDOM_INLINE static inline
#endif

typedef struct rng {
    uint64_t state;
} rng;

RANDOM_INLINE uint64_t mix_bits(uint64_t x) {
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9u;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebu;
    return x ^ (x >> 31);
}

/* Summed over a result, this does not depend on the order inside rows. */
RANDOM_INLINE uint64_t pair_hash(int64_t row, int32_t index) {
    return mix_bits(((uint64_t)(row + 1) << 32) | (uint32_t)index);
}

/* One of many independent sequences, so that threads need not share one. */
static inline rng rng_stream(uint64_t seed, uint64_t stream) {
    rng random = {mix_bits(mix_bits(seed + 1) + stream)};
    return random;
}

static inline uint64_t rng_bits(rng *random) {
    random->state += 0x9e3779b97f4a7c15u;
    return mix_bits(random->state);
}

/* In [0, 1). */
static inline double rng_unit(rng *random) {
    return (double)(rng_bits(random) >> 11) * 0x1p-53;
}

/* In [-1, 1). */
static inline double rng_signed(rng *random) {
    return 2 * rng_unit(random) - 1;
}

static inline int64_t rng_below(rng *random, int64_t bound) {
    return (int64_t)(rng_unit(random) * (double)bound);
}

#endif
