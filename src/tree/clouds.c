/* The clouds of a batch: their offsets among the caller's indices, and their starts among the
 * tree's positions. */
#include "tree/clouds_steps.h"

static size_t list_bytes(const sheaf_tree *tree) {
    return (size_t)(tree->clouds + 1) * sizeof(int32_t);
}

static sheaf_status take_lists(sheaf_context *ctx, sheaf_tree *tree, int32_t **offsets) {
    SHEAF_TRY(sheaf_pool_take(ctx->pool, sheaf_context_memory(ctx), SHEAF_USE_TREE,
                              2 * list_bytes(tree), "the batch", &tree->cloud_starts, &ctx->error));
    *offsets = (int32_t *)sheaf_clouds_of(tree).offsets;
    return SHEAF_OK;
}

/* `stored` is in the device's memory. */
static sheaf_status narrow_offsets(sheaf_context *ctx, const int64_t *offsets, int64_t clouds,
                                   int32_t *stored) {
    size_t bytes = (size_t)(clouds + 1) * sizeof *stored;
    int32_t *narrow = ctx->gpu ? sheaf_scratch(ctx, SHEAF_MEMORY_HOST, bytes, "the batch") : stored;
    if (!narrow)
        return SHEAF_ERROR_MEMORY;
    for (int64_t c = 0; c <= clouds; c++)
        narrow[c] = (int32_t)offsets[c];
    if (SHEAF_ON_GPU(ctx->gpu))
        return sheaf_gpu_copy(ctx->gpu, stored, narrow, bytes, &ctx->error);
    return SHEAF_OK;
}

sheaf_status sheaf_clouds_store(sheaf_context *ctx, const int64_t *offsets, sheaf_tree *tree) {
    int32_t *stored;
    SHEAF_TRY(take_lists(ctx, tree, &stored));
    return narrow_offsets(ctx, offsets, tree->clouds, stored);
}

sheaf_status sheaf_clouds_upload(sheaf_context *ctx, const int64_t *offsets, int64_t count,
                                 sheaf_clouds *clouds) {
    int32_t *stored = sheaf_scratch(ctx, sheaf_context_memory(ctx),
                                    (size_t)(count + 1) * sizeof *stored, "the batch");
    *clouds = (sheaf_clouds){stored, (int32_t)count};
    return stored ? narrow_offsets(ctx, offsets, count, stored) : SHEAF_ERROR_MEMORY;
}

sheaf_status sheaf_clouds_inherit(sheaf_context *ctx, const sheaf_tree *from, sheaf_tree *tree) {
    const int32_t *offsets = sheaf_clouds_of(from).offsets;
    int32_t *stored;
    SHEAF_TRY(take_lists(ctx, tree, &stored));
    if (SHEAF_ON_GPU(ctx->gpu))
        return sheaf_gpu_queue_copy(ctx->gpu, stored, offsets, list_bytes(tree), &ctx->error);
    return sheaf_copy(ctx, SHEAF_MEMORY_HOST, stored, SHEAF_MEMORY_HOST, offsets, list_bytes(tree));
}

sheaf_status sheaf_clouds_find_starts(sheaf_context *ctx, const sheaf_tree *tree) {
    if (!tree->clouds)
        return SHEAF_OK;
    sheaf_clouds_job job = {sheaf_view_of(tree), sheaf_clouds_of(tree).offsets,
                            tree->cloud_starts.data};
    return find_start(ctx, &job, tree->clouds + 1);
}
