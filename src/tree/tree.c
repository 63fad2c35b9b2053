#include "tree/tree.h"

#include "core/options.h"

#include <stdlib.h>

static sheaf_status store_lattices(sheaf_context *ctx, const sheaf_lattice *lattices,
                                   sheaf_tree *tree) {
    const size_t bytes = (size_t)tree->clouds * sizeof *lattices;
    for (int k = 0; k < (ctx->gpu ? 2 : 1); k++) {
        const sheaf_memory memory = k ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_HOST;
        sheaf_allocation *block = &tree->lattice_blocks[k];
        SHEAF_TRY(
            sheaf_pool_take(ctx->pool, memory, SHEAF_USE_TREE, bytes, "cells", block, &ctx->error));
        SHEAF_TRY(sheaf_copy(ctx, memory, block->data, SHEAF_MEMORY_HOST, lattices, bytes));
        tree->lattices = block->data;
    }
    tree->host_lattices = tree->lattice_blocks[0].data;
    return SHEAF_OK;
}

sheaf_status sheaf_tree_begin(sheaf_context *ctx, sheaf_points *points, const sheaf_tree_plan *plan,
                              sheaf_tree *tree) {
    sheaf_builder usual = points->dims > 3 ? SHEAF_BUILDER_KD : SHEAF_BUILDER_CURVE;
    *tree = (sheaf_tree){.count = points->count,
                         .dims = points->dims,
                         .type = points->type,
                         .builder = plan->builder ? plan->builder : usual,
                         .as_given = plan->as_given,
                         .origin = points->memory,
                         .gpu = ctx->gpu ? ctx->gpu->number : -1,
                         .lattice = plan->lattice,
                         .lattices = plan->searched ? plan->searched->lattices : NULL,
                         .clouds = plan->clouds};
    if (plan->clouds)
        SHEAF_TRY(plan->refitted ? sheaf_clouds_inherit(ctx, plan->refitted, tree)
                                 : sheaf_clouds_store(ctx, plan->offsets, tree));
    if (plan->lattices)
        SHEAF_TRY(store_lattices(ctx, plan->lattices, tree));
    else if (plan->lattice.periodic && points->count && !plan->searched) /* Wrapping fills it. */
        SHEAF_TRY(sheaf_pool_take(ctx->pool, sheaf_context_memory(ctx), SHEAF_USE_TREE,
                                  sizeof plan->lattice, "the cell", &tree->shared_lattice,
                                  &ctx->error));
    if (ctx->gpu && points->memory == SHEAF_MEMORY_HOST)
        SHEAF_TRY(sheaf_source_upload(ctx, points));
    return plan->boxsize ? sheaf_boxsize_apply(ctx, plan->boxsize, points, tree)
                         : sheaf_tree_wrap(ctx, points, tree);
}

sheaf_status sheaf_tree_init(sheaf_context *ctx, sheaf_points points, const sheaf_tree_plan *plan,
                             sheaf_tree *tree) {
    int mark = ctx->scratch_count;
    SHEAF_TRY(sheaf_tree_begin(ctx, &points, plan, tree));
    if (SHEAF_ON_GPU(sheaf_tree_is_flat(tree)))
        SHEAF_TRY(sheaf_tree_build_flat_gpu(ctx, &points, plan->searched, tree));
    else if (SHEAF_ON_GPU(ctx->gpu))
        SHEAF_TRY(sheaf_tree_build_gpu(ctx, &points, tree));
    else
        SHEAF_TRY(sheaf_tree_build_cpu(ctx, &points, tree));
    sheaf_scratch_release(ctx, mark);
    return sheaf_order_wraps(ctx, tree);
}

void sheaf_tree_clear(sheaf_tree *tree) {
    bool switched;
    if (SHEAF_ON_GPU(tree->built) &&
        !sheaf_gpu_enter(sheaf_pool_gpu(tree->storage.pool), &switched, NULL)) {
        sheaf_gpu_unmark(tree->built);
        sheaf_gpu_leave(switched);
    }
    sheaf_pool_return(&tree->storage);
    sheaf_pool_return(&tree->wraps);
    sheaf_pool_return(&tree->cloud_starts);
    sheaf_pool_return(&tree->boxsize);
    sheaf_pool_return(&tree->lattice_blocks[0]);
    sheaf_pool_return(&tree->lattice_blocks[1]);
    sheaf_pool_return(&tree->shared_lattice);
}

sheaf_status sheaf_tree_check(sheaf_context *ctx, const sheaf_tree *tree) {
    sheaf_error *error = &ctx->error;
    if (!tree)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "tree is NULL");
    if (tree->gpu < 0 && ctx->gpu)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "the tree was built on the CPU, and needs a context on that device");
    if (tree->gpu != (ctx->gpu ? ctx->gpu->number : -1))
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "the tree was built on GPU %d, and needs a context on that device",
                          tree->gpu);
    return SHEAF_OK;
}

sheaf_status sheaf_tree_open(sheaf_context *ctx, const sheaf_tree *tree) {
    SHEAF_TRY(sheaf_tree_check(ctx, tree));
    if (tree->input)
        return sheaf_tree_build_now(ctx, tree, 0, false);
    if (SHEAF_ON_GPU(ctx->gpu) && tree->storage.pool != ctx->pool)
        return sheaf_gpu_follow(ctx->gpu, tree->built, &ctx->error);
    return SHEAF_OK;
}

sheaf_status sheaf_flat_check(sheaf_context *ctx, const sheaf_tree *tree, const char *what) {
    if (!sheaf_tree_is_flat(tree))
        return SHEAF_OK;
    return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                      "the tree has %d dimensions, but a GPU takes 1, 2 or 3 for %s: use the CPU",
                      tree->dims, what);
}

static sheaf_status read_input(sheaf_context *ctx, const sheaf_tree_options *given,
                               sheaf_tree_input *input) {
    sheaf_error *error = &ctx->error;
    const int dims = input->points.dims;
    if ((unsigned)given->builder > SHEAF_BUILDER_CURVE)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "builder %d is not a sheaf_builder to choose", (int)given->builder);
    if (dims > 3 && given->builder == SHEAF_BUILDER_CURVE)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "points: dims is %d, but the curve builder takes 1, 2 or 3", dims);
    input->builder = given->builder;
    input->for_nearest = given->for_nearest;
    input->batch =
        (sheaf_batch_input){.points = input->points.count,
                            .clouds = given->clouds,
                            .offsets = {.data = given->offsets, .memory = given->offsets_memory},
                            .numbers = given->batch};
    SHEAF_TRY(sheaf_batch_check(ctx, &input->batch));
    SHEAF_TRY(sheaf_cells_read(ctx, given, dims, &input->cells));
    return sheaf_boxsize_check(ctx, given->boxsize, sheaf_cells_may_repeat(&input->cells), dims,
                               &input->boxsize);
}

static sheaf_status make_plan(sheaf_context *ctx, const sheaf_tree_input *input,
                              int64_t least_clouds, bool must_not_wait, sheaf_tree_plan *plan) {
    sheaf_batch_input batch = input->batch;
    if (!batch.clouds && sheaf_batch_is_numbered(&batch)) {
        batch.clouds = sheaf_greatest(least_clouds, sheaf_cells_count(&input->cells));
        SHEAF_TRY(sheaf_batch_count_clouds(ctx, &batch, &batch.clouds));
    }
    *plan = (sheaf_tree_plan){
        .builder = input->builder, .clouds = batch.clouds, .boxsize = input->boxsize};
    /* The boxes over a curve overlap, which costs a CPU's walk for the nearest a third more. A GPU
     * makes the lower levels of every tree by kd splits, but waits to check the curve's keys. */
    if (!plan->builder && (ctx->gpu ? must_not_wait : input->for_nearest))
        plan->builder = SHEAF_BUILDER_KD;
    SHEAF_TRY(sheaf_batch_offsets(ctx, &batch, &plan->offsets));
    return sheaf_cells_to_lattices(ctx, input->cells, input->points.dims, batch.clouds,
                                   &plan->lattice, &plan->lattices);
}

sheaf_status sheaf_tree_build_now(sheaf_context *ctx, const sheaf_tree *tree, int64_t least_clouds,
                                  bool must_not_wait) {
    int mark = ctx->scratch_count;
    sheaf_tree_plan plan;
    SHEAF_TRY(make_plan(ctx, tree->input, least_clouds, must_not_wait, &plan));
    sheaf_tree made;
    sheaf_status status = sheaf_tree_init(ctx, tree->input->points, &plan, &made);
    if (SHEAF_ON_GPU(ctx->gpu) && status == SHEAF_OK)
        status = sheaf_gpu_mark(ctx->gpu, &made.built, &ctx->error);
    if (status == SHEAF_OK)
        *(sheaf_tree *)tree = made; /* Only one thread uses a lazy tree. */
    else
        sheaf_tree_clear(&made);
    sheaf_scratch_release(ctx, mark);
    return status;
}

typedef struct tree_with_input {
    sheaf_tree tree;
    sheaf_tree_input input;
} tree_with_input;

static sheaf_status build(sheaf_context *ctx, sheaf_points points,
                          const sheaf_tree_options *options, sheaf_tree **tree) {
    sheaf_error *error = &ctx->error;
    sheaf_tree_options given;
    if (!tree)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "tree is NULL");
    SHEAF_TRY(sheaf_source_check(ctx, &points, "points"));
    SHEAF_TRY(sheaf_options_read(&given, sizeof given, options, "sheaf_tree_options", error));
    sheaf_tree_input input = {.points = points};
    SHEAF_TRY(read_input(ctx, &given, &input));

    tree_with_input *made = malloc(sizeof *made);
    if (!made)
        return SHEAF_FAIL(error, SHEAF_ERROR_MEMORY, "out of host memory: a tree needs %zu bytes",
                          sizeof *made);
    made->input = input;
    made->tree = (sheaf_tree){.input = &made->input,
                              .count = points.count,
                              .dims = points.dims,
                              .type = points.type,
                              .builder = SHEAF_BUILDER_NONE,
                              .origin = points.memory,
                              .gpu = ctx->gpu ? ctx->gpu->number : -1};
    sheaf_status status = given.lazy ? SHEAF_OK : sheaf_tree_build_now(ctx, &made->tree, 0, false);
    if (status == SHEAF_OK)
        *tree = &made->tree;
    else
        free(made);
    return status;
}

sheaf_status sheaf_tree_build(sheaf_context *ctx, sheaf_points points,
                              const sheaf_tree_options *options, sheaf_tree **tree) {
    if (tree)
        *tree = NULL;
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(ctx, build(ctx, points, options, tree));
}

void sheaf_tree_destroy(sheaf_tree *tree) {
    if (tree)
        sheaf_tree_clear(tree);
    free(tree);
}

int64_t sheaf_tree_size(const sheaf_tree *tree) {
    return tree->count;
}

int64_t sheaf_tree_clouds(const sheaf_tree *tree) {
    return tree->input ? tree->input->batch.clouds : tree->clouds;
}

sheaf_builder sheaf_tree_builder(const sheaf_tree *tree) {
    return tree->builder;
}
