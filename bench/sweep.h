/* The sweep: radius searches over a wide range of sizes, rows and shapes, to find cliffs. */
#ifndef BENCH_SWEEP_H
#define BENCH_SWEEP_H

#include "bench.h"

typedef enum series { BY_SIZE, BY_ROW, FEW_QUERIES, FEW_POINTS, SERIES } series;
enum { MOST_STEPS = 7 };

/* One search. It has no points if it was left out. */
typedef struct sample {
    int64_t points, queries, results; /* No queries if the points are their own. */
    double ms, peer_ms;               /* Build included. The second is zero with no peer. */
} sample;

typedef sample sweep[CLOUDS][SERIES][MOST_STEPS];

void print_sweep(sweep samples);
void plot_sweep(sweep samples, const char *device, const char *path);

#endif
