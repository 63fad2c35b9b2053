/* Thinning by spacing. Each choice depends on those before, so it runs on the CPU, a thread to a
 * cloud. */
#include "answers/call.h"
#include "sample/loops.h"
#include "sample/spacing_steps.h"
#include "sample/thin.h"

/* Leaves the indices that are kept at the front of `list`, which has room for every point. */
static sheaf_status space(sheaf_context *cpu, const sheaf_thinning *t, int32_t *list,
                          int64_t *kept) {
    enum { LEAST_NS_A_POINT = 10 };
    sheaf_tree tree = {0};
    sheaf_status status = sheaf_thinning_tree(cpu, t, &tree);
    if (status == SHEAF_OK) {
        sheaf_spacer job = {.ctx = cpu,
                            .offsets = t->offsets,
                            .starts = tree.cloud_starts.data,
                            .tree = sheaf_layout_of(&tree),
                            .square = t->options.spacing * t->options.spacing,
                            .positions = list};
        sheaf_team_run(cpu->team, t->clouds, tree.finite * LEAST_NS_A_POINT,
                       sheaf_sample_loops_for(cpu)->space_cloud, &job);
        status = sheaf_stop_status(cpu);
    }
    sheaf_tree_clear(&tree);
    for (int32_t i = 0; status == SHEAF_OK && i < t->points.count; i++)
        if (list[i] != SHEAF_GONE)
            list[(*kept)++] = i;
    return status;
}

static sheaf_status download(sheaf_context *ctx, sheaf_points *points) {
    size_t bytes = (size_t)(points->count * points->dims) * sizeof(double);
    point_packing job = {*points, sheaf_answer_room(ctx, 1, bytes, "packing the points")};
    double *copy = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, bytes, "a copy of the points");
    if (!job.packed || !copy)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(pack_points(ctx, &job, points->count));
    SHEAF_TRY(sheaf_answer_read(ctx, copy, job.packed, bytes));
    *points = sheaf_points_f64(copy, points->count, points->dims);
    return sheaf_source_check(ctx, points, "points");
}

/* A tree is built on its context's device, so a GPU's context borrows another. */
static sheaf_status space_beside_gpu(sheaf_context *ctx, sheaf_thinning *t, int32_t *list,
                                     int64_t *kept) {
    if (t->points.memory == SHEAF_MEMORY_DEVICE)
        SHEAF_TRY(download(ctx, &t->points));
    sheaf_context *cpu;
    SHEAF_TRY(sheaf_context_create(
        &SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU, .threads = ctx->threads,
                       .host_limit = sheaf_pool_ceiling(ctx->pool, SHEAF_MEMORY_HOST),
                       .should_stop = ctx->should_stop, .stop_data = ctx->stop_data),
        &cpu, &ctx->error));
    sheaf_status status = sheaf_context_enter(cpu);
    if (status == SHEAF_OK)
        status = sheaf_context_leave(cpu, space(cpu, t, list, kept));
    if (status != SHEAF_OK)
        ctx->error = cpu->error;
    sheaf_context_destroy(cpu);
    return status;
}

sheaf_status sheaf_thin_by_spacing(sheaf_context *ctx, sheaf_thinning *t, int32_t *indices,
                                   int64_t *kept) {
    sheaf_memory memory = t->options.memory;
    SHEAF_TRY(sheaf_pointer_check(ctx, memory, indices, sizeof *indices, "indices"));
    int32_t *list =
        sheaf_scratch(ctx, SHEAF_MEMORY_HOST, (size_t)t->points.count * sizeof *list, "thinning");
    if (!list)
        return SHEAF_ERROR_MEMORY;
    int64_t found = 0;
    SHEAF_TRY(ctx->gpu ? space_beside_gpu(ctx, t, list, &found) : space(ctx, t, list, &found));
    SHEAF_TRY(sheaf_copy(ctx, memory, indices, SHEAF_MEMORY_HOST, list, found * sizeof *list));
    *kept = found;
    return SHEAF_OK;
}
