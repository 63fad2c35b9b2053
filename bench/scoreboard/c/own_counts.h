#ifndef BENCH_SCOREBOARD_OWN_COUNTS_H
#define BENCH_SCOREBOARD_OWN_COUNTS_H

#include "sheaf/query.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Queues a kernel on stream 0, in which a thread or a `warp` walks. The points are all finite. */
void count_in_own_kernel(const sheaf_view *tree, int64_t points, double radius, bool warp,
                         int64_t *counts);

#ifdef __cplusplus
}
#endif
#endif
