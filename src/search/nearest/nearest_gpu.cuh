/* What the GPU's two walks for the nearest share. Each either counts rows or fills them. */
#ifndef SHEAF_SEARCH_NEAREST_NEAREST_GPU_CUH
#define SHEAF_SEARCH_NEAREST_NEAREST_GPU_CUH

#include "rows/emit/columns_gpu.cuh"
#include "search/nearest/bound.h"
#include "search/walk/search_gpu.cuh"

struct nearest_job {
    sheaf_fill fill;
    sheaf_sort sort;
    int32_t k;
    /* In a count: for each row the most that it can have, which the walk lowers to its length. */
    uint32_t *lengths;
    /* If the search's radius has been cut to the limit on images: set when that leaves a row short.
     */
    int32_t *fell_short;
    const bool *wanted; /* NULL for all, or for each position whether its row is still to do. */
};

/* The row of the query at a position. It is empty if there is nothing to do for it. */
SHEAF_INLINE sheaf_extent extent_at(const gpu_search &search, const nearest_job &job,
                                    int32_t position) {
    if (position >= search.queries.count || (job.wanted && !job.wanted[position]))
        return {0, 0};
    int32_t id = sheaf_view_id(&search.scope.queries, position);
    return job.lengths ? sheaf_extent{0, job.lengths[id]} : sheaf_row_extent(&job.fill, id);
}

SHEAF_INLINE void end_count(const gpu_search &search, const nearest_job &job, int32_t position,
                            uint32_t found) {
    const int32_t id = sheaf_view_id(&search.scope.queries, position);
    if (job.fell_short && found < job.lengths[id] && sheaf_is_cut(&search.scope, position))
        sheaf_atomic_store(job.fell_short, 1);
    job.lengths[id] = min(found, job.lengths[id]);
}

/* The first does the rows that it can, and if there may be any changes `wanted` to the others. */
sheaf_status sheaf_few_nearest_gpu(sheaf_context *ctx, const gpu_search &search, nearest_job *job);
sheaf_status sheaf_many_nearest_gpu(sheaf_context *ctx, gpu_search search, const nearest_job &job);

#endif
