/* A use of hits that is written once, as steps for one query, and runs on the context's device.
 *
 *     bool NAME_begin(const sheaf_scope *, const Job *, sheaf_query *, State *)
 *     void NAME_hit(const sheaf_scope *, const Job *, sheaf_query *, State *,
 *                   int32_t position, const sheaf_image *)
 *     void NAME_run(const sheaf_scope *, const Job *, sheaf_query *, State *,
 *                   sheaf_run, const sheaf_image *)
 *     void NAME_end(const sheaf_scope *, const Job *, sheaf_query *, State *)
 *     SHEAF_USE_WITH_RUNS(NAME, Job, State)
 *
 * SHEAF_USE_WITH_POINTS is the same, but its NAME_hit has the point's three coordinates in place of
 * its position. A GPU then reads each point once for a whole leaf of queries.
 *
 * These are SHEAF_INLINE, in a header that one C file and one CUDA file include. The C file gets
 *
 *     static sheaf_status NAME(sheaf_context *, const sheaf_search *, const Job *, sheaf_use_plan);
 *
 * which on a GPU does not wait. `begin` is called for each finite query, and if it returns false
 * nothing more is. A run is points that all match. Hits come in an order that repeats on one
 * device, whatever the threads. Steps may use the atomics of sheaf/kernel.h. */
#ifndef SHEAF_SEARCH_WALK_USE_H
#define SHEAF_SEARCH_WALK_USE_H

#include "search/request.h"
#include "search/walk/query.h"
#include "sheaf/kernel.h"

typedef struct sheaf_use_plan {
    /* Optional, in the device's memory. `tests` and `needed` are added to and `max_row` is
     * raised; the non-finite points and queries are set. */
    sheaf_totals *totals;
    const bool *leaves; /* Optional, in the device's memory: which leaves of queries take part. */
    int32_t workers;    /* Zero, or how many leaves of queries may run at once. */
} sheaf_use_plan;

enum { SHEAF_MOST_STATE = 256, SHEAF_GPU_LANES = 32 };

/* SHEAF_LEAF, for host code that serves both devices. */
static inline int sheaf_group_lanes(const sheaf_context *ctx) {
    return ctx->gpu ? (int)SHEAF_GPU_LANES : (int)SHEAF_LEAF;
}

#ifdef __CUDACC__
#include "search/walk/use_gpu.cuh"
#else
#include "search/walk/use_cpu.h"
#endif

#endif
