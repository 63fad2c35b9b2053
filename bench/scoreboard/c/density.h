/* The user's own function that is timed: a density, as SPH takes one. */
#ifndef BENCH_SCOREBOARD_DENSITY_H
#define BENCH_SCOREBOARD_DENSITY_H

#include "sheaf/visit.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct particles {
    const float *masses;
    double per_radius;
} particles;

/* Sums mass * (1 - distance / radius)^2 as a double. */
extern const sheaf_producer density;

#ifdef __cplusplus
}
#endif
#endif
