/* A tree's order, and a new tree in the same order. A refit fills new storage and swaps it in, so a
 * failure changes nothing, and in a loop two sets of blocks take turns. */
#include "collect/scan.h"
#include "core/options.h"
#include "tree/refit_steps.h"

#include <inttypes.h>

/* Writes to the device's memory. A CPU tree does not hold its non-finite points, which are the
 * indices that are left over. */
static sheaf_status write_order(sheaf_context *ctx, const sheaf_tree *tree, int32_t *order) {
    sheaf_refit_job job = {.old = sheaf_view_of(tree), .old_order = order};
    if (ctx->gpu || tree->finite == tree->count)
        return list_order(ctx, &job, tree->count);
    bool *listed = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, (size_t)tree->count, "the order");
    if (!listed)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(list_order(ctx, &job, tree->finite));
    memset(listed, 0, (size_t)tree->count);
    for (int64_t position = 0; position < tree->finite; position++)
        listed[order[position]] = true;
    for (int64_t index = 0, position = tree->finite; index < tree->count; index++)
        if (!listed[index])
            order[position++] = (int32_t)index;
    return SHEAF_OK;
}

static sheaf_status give_order(sheaf_context *ctx, const sheaf_tree *tree, int32_t *order,
                               sheaf_memory memory) {
    SHEAF_TRY(sheaf_tree_open(ctx, tree));
    SHEAF_TRY(sheaf_flat_check(ctx, tree, "a tree's order"));
    SHEAF_TRY(sheaf_memory_check(ctx, &memory, NULL, "order"));
    if (!tree->count)
        return SHEAF_OK;
    SHEAF_TRY(sheaf_pointer_check(ctx, memory, order, sizeof *order, "order"));
    if (memory == sheaf_context_memory(ctx))
        return write_order(ctx, tree, order);
    size_t bytes = (size_t)tree->count * sizeof *order;
    int32_t *on_device = sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "the order");
    if (!on_device)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(write_order(ctx, tree, on_device));
    return sheaf_copy(ctx, memory, order, SHEAF_MEMORY_DEVICE, on_device, bytes);
}

sheaf_status sheaf_tree_order(sheaf_context *ctx, const sheaf_tree *tree, int32_t *order,
                              sheaf_memory memory) {
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(ctx, give_order(ctx, tree, order, memory));
}

/* The old order, with the points that have stopped or started being finite moved. */
static sheaf_status mend_order(sheaf_context *ctx, const sheaf_tree *old,
                               const sheaf_points *points, const int32_t **order) {
    size_t count = (size_t)old->count, bytes = 0;
    size_t orders_at = sheaf_carve(&bytes, 2 * count * sizeof(int32_t));
    size_t flags_at = sheaf_carve(&bytes, 2 * count * sizeof(uint32_t));
    size_t sums_at = sheaf_carve(&bytes, (2 * count + 1) * sizeof(int64_t));
    char *scratch = sheaf_scratch(ctx, sheaf_context_memory(ctx), bytes, "refitting the tree");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    sheaf_refit_job job = {.old = sheaf_view_of(old),
                           .offsets = sheaf_clouds_of(old).offsets,
                           .points = *points,
                           .old_order = (int32_t *)(scratch + orders_at),
                           .order = (int32_t *)(scratch + orders_at) + count,
                           .flags = (uint32_t *)(scratch + flags_at),
                           .sums = (int64_t *)(scratch + sums_at)};
    *order = job.order;
    sheaf_scan_job scan = sheaf_offsets_scan(job.flags, 2 * old->count, job.sums);
    SHEAF_TRY(write_order(ctx, old, job.old_order));
    SHEAF_TRY(flag_index(ctx, &job, old->count));
    SHEAF_TRY(flag_position(ctx, &job, old->count));
    if (SHEAF_ON_GPU(ctx->gpu))
        SHEAF_TRY(sheaf_scan_gpu(ctx, &scan));
    else
        sheaf_scan_cpu(ctx, &scan);
    return reorder(ctx, &job, old->count);
}

static sheaf_status fill_on_cpu(sheaf_context *ctx, const sheaf_tree *old,
                                const sheaf_points *points, sheaf_tree *tree) {
    const int32_t *order = sheaf_view_of(old).ids;
    tree->finite = sheaf_count_finite_cpu(ctx, points);
    if (old->finite < old->count || tree->finite < tree->count)
        SHEAF_TRY(mend_order(ctx, old, points, &order));
    SHEAF_TRY(sheaf_tree_fill_cpu(ctx, points, order, tree));
    return sheaf_order_wraps(ctx, tree);
}

/* Only a wait could tell that the order needs no mending. */
static sheaf_status fill_on_gpu(sheaf_context *ctx, const sheaf_tree *old,
                                const sheaf_points *points, sheaf_tree *tree) {
    const int32_t *order = NULL;
    if (!sheaf_tree_is_flat(old))
        SHEAF_TRY(mend_order(ctx, old, points, &order));
    if (SHEAF_ON_GPU(ctx->gpu)) {
        SHEAF_TRY(sheaf_tree_is_flat(old) ? sheaf_tree_build_flat_gpu(ctx, points, NULL, tree)
                                          : sheaf_tree_fill_gpu(ctx, points, order, tree));
        SHEAF_TRY(sheaf_order_wraps(ctx, tree));
        SHEAF_TRY(sheaf_gpu_mark(ctx->gpu, &tree->built, &ctx->error));
        /* Another context would reuse the old blocks while this stream still reads them. */
        if (old->storage.pool != ctx->pool)
            SHEAF_TRY(sheaf_gpu_wait(ctx->gpu, &ctx->error));
    }
    return SHEAF_OK;
}

static sheaf_status change_cells(sheaf_context *ctx, const sheaf_tree *old,
                                 const sheaf_tree_options *options, sheaf_tree_plan *plan) {
    sheaf_tree_options given;
    sheaf_cells cells;
    SHEAF_TRY(sheaf_options_read(&given, sizeof given, options, "sheaf_tree_options", &ctx->error));
    SHEAF_TRY(sheaf_cells_read(ctx, &given, old->dims, &cells));
    SHEAF_TRY(sheaf_boxsize_check(ctx, old->boxsize.data, sheaf_cells_may_repeat(&cells), old->dims,
                                  &plan->boxsize));
    return sheaf_cells_to_lattices(ctx, cells, old->dims, old->clouds, &plan->lattice,
                                   &plan->lattices);
}

/* NULL `cells` keeps the old ones. */
static sheaf_status refit_into(sheaf_context *ctx, const sheaf_tree *old, sheaf_points points,
                               const sheaf_tree_options *cells, sheaf_tree *tree) {
    sheaf_error *error = &ctx->error;
    SHEAF_TRY(sheaf_tree_open(ctx, old));
    SHEAF_TRY(sheaf_source_check(ctx, &points, "points"));
    if (points.count != old->count)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "points: count is %" PRId64 ", but the tree has %" PRId64, points.count,
                          old->count);
    if (points.dims != old->dims)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "points: dims is %d, but the tree has %d",
                          points.dims, old->dims);
    if (SHEAF_ON_GPU(ctx->gpu) && sheaf_gpu_is_capturing(ctx->gpu))
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "a refit moves the tree in memory, so a CUDA graph cannot record it");

    sheaf_tree_plan plan = {.builder = old->builder,
                            .lattice = old->lattice,
                            .clouds = old->clouds,
                            .boxsize = old->boxsize.data,
                            .refitted = old,
                            .lattices = old->host_lattices};
    if (cells)
        SHEAF_TRY(change_cells(ctx, old, cells, &plan));
    SHEAF_TRY(sheaf_tree_begin(ctx, &points, &plan, tree));
    return ctx->gpu ? fill_on_gpu(ctx, old, &points, tree) : fill_on_cpu(ctx, old, &points, tree);
}

static sheaf_status refit(sheaf_context *ctx, sheaf_tree *tree, sheaf_points points,
                          const sheaf_tree_options *cells) {
    SHEAF_TRY(sheaf_context_enter(ctx));
    sheaf_tree made = {0};
    sheaf_status status = refit_into(ctx, tree, points, cells, &made);
    sheaf_tree_clear(status == SHEAF_OK ? tree : &made);
    if (status == SHEAF_OK)
        *tree = made;
    return sheaf_context_leave(ctx, status);
}

sheaf_status sheaf_tree_refit(sheaf_context *ctx, sheaf_tree *tree, sheaf_points points) {
    return refit(ctx, tree, points, NULL);
}

sheaf_status sheaf_tree_refit_cells(sheaf_context *ctx, sheaf_tree *tree, sheaf_points points,
                                    const sheaf_tree_options *cells) {
    return refit(ctx, tree, points, cells ? cells : &SHEAF_TREE(.periodic = 0));
}
