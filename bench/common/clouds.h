/* The benchmarks' clouds, which docs/performance.md describes. */
#ifndef BENCH_COMMON_CLOUDS_H
#define BENCH_COMMON_CLOUDS_H

#include <stdint.h>

typedef enum cloud_kind {
    UNIFORM,
    SKEWED,
    CLUSTERED,
    SCAN,
    OUTLIER,
    PLANE,
    LINE,
    DUPLICATES,
    GRADED,
    COINCIDENT, /* Half its points are one, so its result grows as their square. */
    CLOUDS
} cloud_kind;
extern const char *const cloud_names[CLOUDS];

typedef struct cloud {
    cloud_kind kind;
    int64_t count;
    uint64_t seed;
    const float *tile; /* The real points that SCAN repeats. */
    int64_t tile_count;
} cloud;

/* Rows keep about the same length whatever the number of points. */
double cloud_radius(const cloud *c);

/* Writes x, y and z of `count` of the points, from number `first`. */
void cloud_fill(const cloud *c, int64_t first, int64_t count, float *xyz);

#endif
