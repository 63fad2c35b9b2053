/* Wrapping points into a periodic cell. One read finds whether any must move. If none does the
 * builder takes the caller's own, and otherwise a wrapped copy in float64. */
#include "tree/periodic/wrap_steps.h"

static sheaf_status survey(sheaf_context *ctx, sheaf_wrap_job *job, bool *moved) {
    sheaf_memory memory = sheaf_context_memory(ctx);
    sheaf_wrap_findings found;
    job->found = sheaf_scratch(ctx, memory, sizeof found, "wrapping the points");
    if (!job->found)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_zero(ctx, memory, job->found, sizeof found));
    SHEAF_TRY(wrap_survey(ctx, job, job->points.count));
    SHEAF_TRY(sheaf_copy(ctx, SHEAF_MEMORY_HOST, &found, memory, job->found, sizeof found));
    if (found.too_far)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT,
                          "point %d is too far to wrap: more than 2^28 of the cell's least height "
                          "from the origin",
                          (int)(job->points.count - found.too_far));
    if (found.astray)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT,
                          "point %d is too far to wrap into a cell that is so sheared",
                          (int)(job->points.count - found.astray));
    *moved = found.moved;
    return SHEAF_OK;
}

sheaf_status sheaf_tree_wrap(sheaf_context *ctx, sheaf_points *points, sheaf_tree *tree) {
    sheaf_wrap_job job = {.points = *points,
                          .lattice = tree->lattice,
                          .lattices = tree->lattices,
                          .copy = tree->shared_lattice.data,
                          .clouds = sheaf_clouds_of(tree)};
    bool moved = false;
    if (tree->lattice.periodic && points->count)
        SHEAF_TRY(survey(ctx, &job, &moved));
    if (!moved)
        return SHEAF_OK;

    sheaf_memory memory = sheaf_context_memory(ctx);
    size_t count = (size_t)points->count, stride = (size_t)points->dims * sizeof(double);
    SHEAF_TRY(sheaf_pool_take(ctx->pool, memory, SHEAF_USE_TREE, count * sizeof(int32_t[3]),
                              "the tree", &tree->wraps, &ctx->error));
    job.wraps = tree->wraps.data;
    job.wrapped = sheaf_scratch(ctx, memory, count * stride, "wrapping the points");
    if (!job.wrapped)
        return SHEAF_ERROR_MEMORY;
    points->data = job.wrapped;
    points->stride = (int64_t)stride;
    points->axis_stride = sizeof(double);
    points->type = tree->type = SHEAF_FLOAT64;
    return wrap_points(ctx, &job, points->count);
}

sheaf_status sheaf_order_wraps(sheaf_context *ctx, sheaf_tree *tree) {
    if (!tree->wraps.data)
        return SHEAF_OK;
    sheaf_allocation ordered = {0};
    size_t bytes = (3 * (size_t)tree->count + 1) * sizeof(int32_t); /* A CPU reads them in fours. */
    SHEAF_TRY(sheaf_pool_take(ctx->pool, sheaf_context_memory(ctx), SHEAF_USE_TREE, bytes,
                              "the tree", &ordered, &ctx->error));
    const sheaf_wraps_order job = {sheaf_view_of(tree), ordered.data};
    sheaf_status status = order_wraps(ctx, &job, sheaf_view_end(&job.tree));
    sheaf_pool_return(&tree->wraps);
    tree->wraps = ordered;
    return status;
}
