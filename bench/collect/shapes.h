/* The workloads: how many records an item has, given its value. Record j of item i is i + j. */
#ifndef BENCH_COLLECT_SHAPES_H
#define BENCH_COLLECT_SHAPES_H

#include <stdint.h>

#ifdef __CUDACC__
#define ANYWHERE static inline __host__ __device__
#else
#define ANYWHERE static inline
#endif

typedef enum shape {
    SKEWED,
    COSTLY,
    DENSE,
    RARE,
    LONG,
    BELOW,   /* For selections: one record if the value is below a limit. */
    TOP_BYTE /* For the float32 prefix sum. */
} shape;

enum { HASH_ROUNDS = 100 };

/* A bijection on 32 bits: Chris Wellons's lowbias32. */
ANYWHERE uint32_t hash(uint32_t x) {
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return x ^ x >> 16;
}

/* One or two; but 100 for one item in 1,000, and 1,000 for one in 10,000. */
ANYWHERE uint32_t skewed_length(uint32_t value) {
    uint32_t lot = value % 10000;
    return lot == 0 ? 1000 : lot <= 10 ? 100 : 1 + (value >> 31);
}

ANYWHERE uint32_t costly_length(uint32_t value) {
    for (int round = 0; round < HASH_ROUNDS; round++)
        value = hash(value);
    return skewed_length(value);
}

ANYWHERE uint32_t dense_length(uint32_t value) {
    return 8 + value % 17;
}

ANYWHERE uint32_t rare_length(uint32_t value) {
    return value < UINT32_MAX / 100;
}

/* The values are the lengths: n/2, n/4, n/8 and so on, evenly spaced among empty rows. */
ANYWHERE uint32_t long_length(uint32_t value) {
    return value;
}

ANYWHERE uint32_t long_value(int64_t item, int64_t items) {
    int64_t spacing = items / 32;
    return item % spacing == spacing / 2 ? (uint32_t)(items >> (item / spacing + 1)) : 0;
}

#endif
