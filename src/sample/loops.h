/* The CPU's loops for thinning, which are compiled for each instruction set, and their jobs. */
#ifndef SHEAF_SAMPLE_LOOPS_H
#define SHEAF_SAMPLE_LOOPS_H

#include "core/parts.h"
#include "sample/farthest.h"
#include "tree/layout_cpu.h"

/* Each task takes a run of clouds. Neighbouring runs may share the nodes at their ends, so task t
 * keeps what it knows of node n at n + t, which is no other task's place. */
typedef struct sheaf_sampler {
    sheaf_context *ctx;
    const sheaf_sampling *sampling;
    sheaf_layout tree;
    int64_t tasks;
    /* At 0, each point's squared distance to the nearest that was chosen. At l + 1, the greatest of
     * those in each box of level l, and that point's position. */
    double *squares[SHEAF_MAX_LEVELS + 1];
    int32_t *positions[SHEAF_MAX_LEVELS + 1];
} sheaf_sampler;

#define SHEAF_GONE (-1)

typedef struct sheaf_spacer {
    sheaf_context *ctx;
    const int64_t *offsets;
    const int32_t *starts; /* NULL for a lone cloud. */
    sheaf_layout tree;
    double square;      /* Of the spacing. */
    int32_t *positions; /* For each index, or SHEAF_GONE. */
} sheaf_spacer;

typedef struct sheaf_sample_loops {
    void (*sample_clouds)(void *sampler, int64_t task, int thread);
    void (*space_cloud)(void *spacer, int64_t cloud, int thread);
    sheaf_part_task *enter_points; /* Of a voxel_job. */
} sheaf_sample_loops;

extern const sheaf_sample_loops sheaf_sample_portable, sheaf_sample_avx2;

/* These loops wait on branches and memory, so AVX-512 has none of its own. */
static inline const sheaf_sample_loops *sheaf_sample_loops_for(const sheaf_context *ctx) {
#if defined(__x86_64__)
    if (ctx->simd != SHEAF_SIMD_PORTABLE)
        return &sheaf_sample_avx2;
#endif
    (void)ctx;
    return &sheaf_sample_portable;
}

#endif
