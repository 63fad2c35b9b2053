/* The two passes of rows that keep only the nearest, on the GPU. */
#include "search/nearest/nearest_gpu.cuh"

#include "rows/list.h"
#include "search/nearest/bound.h"

static __global__ void start_lengths(const __grid_constant__ gpu_search search, uint32_t *lengths,
                                     int32_t k, sheaf_totals *totals) {
    if (!grid_thread())
        count_nonfinite(search, totals);
    if (grid_thread() >= search.queries.count)
        return;
    int32_t position = (int32_t)grid_thread();
    gpu_point<double> query = load_point<double>(search.queries, position);
    bool finite = query.xyz[0] == query.xyz[0];
    lengths[query.index] = finite ? (uint32_t)sheaf_most_nearest(&search.scope, position, k) : 0;
}

static sheaf_status walk(sheaf_context *ctx, const gpu_search &search, nearest_job job) {
    int mark = ctx->scratch_count;
    SHEAF_TRY(sheaf_few_nearest_gpu(ctx, search, &job));
    SHEAF_TRY(sheaf_many_nearest_gpu(ctx, search, job));
    sheaf_scratch_release(ctx, mark);
    return SHEAF_OK;
}

sheaf_status sheaf_nearest_count_gpu(sheaf_context *ctx, void *data, const sheaf_count_pass *pass) {
    enum { BLOCK = 256 };
    const sheaf_list *list = (const sheaf_list *)data;
    const gpu_search search = gpu_search_of(&list->search);
    nearest_job job = {};
    job.k = (int32_t)list->source.cap;
    job.lengths = pass->lengths;
    SHEAF_TRY(sheaf_launch(ctx, start_lengths, sheaf_greatest(search.queries.count, 1), BLOCK,
                           search, job.lengths, job.k, pass->totals));
    if (!list->search.radius_was_cut)
        return search.ball.ball.r2 < INFINITY ? walk(ctx, search, job) : SHEAF_OK;

    int32_t fell_short;
    job.fell_short =
        (int32_t *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, sizeof fell_short, "the search");
    if (!job.fell_short)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_zero(ctx, SHEAF_MEMORY_DEVICE, job.fell_short, sizeof fell_short));
    SHEAF_TRY(walk(ctx, search, job));
    SHEAF_TRY(
        sheaf_gpu_copy(ctx->gpu, &fell_short, job.fell_short, sizeof fell_short, &ctx->error));
    return fell_short ? sheaf_nearest_too_far(ctx, job.k) : SHEAF_OK;
}

sheaf_status sheaf_nearest_fill_gpu(sheaf_context *ctx, const sheaf_list *list,
                                    const sheaf_fill *fill) {
    return walk(ctx, gpu_search_of(&list->search),
                {*fill, list->search.question.options.sort, (int32_t)list->source.cap, NULL, NULL,
                 list->overlong});
}
