/* Looking at some of a cloud's points, the same ones on every run. */
#ifndef SHEAF_CLI_SAMPLE_H
#define SHEAF_CLI_SAMPLE_H

#include "output/arrays.h"

#include <math.h>

/* One index from the kth of `taken` equal stretches of `all`. It is drawn, since even steps could
 * keep time with a scanner's. Samples with different seeds are independent. */
static inline int64_t sample_index(int64_t k, int64_t taken, int64_t all, uint64_t seed) {
    const uint64_t odd = 0x9E3779B97F4A7C15;
    uint64_t bits = ((uint64_t)k + 1 + (seed << 32)) * odd;
    bits = (bits ^ bits >> 29) * odd;
    return (k * all + (int64_t)((bits >> 24) % (uint64_t)all)) / taken;
}

/* Gives whether the point is finite. */
static inline bool load_point(const sheaf_points *points, int64_t index, double place[MAX_DIMS]) {
    for (int axis = 0; axis < MAX_DIMS; axis++)
        place[axis] = coordinate(points, index, axis);
    return isfinite(place[0]) && isfinite(place[1]) && isfinite(place[2]);
}

static inline bool is_finite(const sheaf_points *points, int64_t index) {
    double place[MAX_DIMS];
    return load_point(points, index, place);
}

#endif
