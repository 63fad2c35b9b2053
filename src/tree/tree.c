#include "tree/tree.h"

#include "core/options.h"

#include <inttypes.h>
#include <stdlib.h>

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
                         .clouds = plan->clouds};
    if (ctx->gpu && points->memory == SHEAF_MEMORY_HOST)
        SHEAF_TRY(sheaf_source_upload(ctx, points));
    return plan->boxsize ? sheaf_boxsize_apply(ctx, plan->boxsize, points, tree)
                         : sheaf_tree_wrap(ctx, points, tree);
}

sheaf_status sheaf_tree_init(sheaf_context *ctx, sheaf_points points, const sheaf_tree_plan *plan,
                             sheaf_tree *tree) {
    int mark = ctx->scratch_count;
    SHEAF_TRY(sheaf_tree_begin(ctx, &points, plan, tree));
    if (plan->clouds)
        SHEAF_TRY(sheaf_clouds_store(ctx, plan->offsets, tree));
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
}

sheaf_status sheaf_tree_open(sheaf_context *ctx, const sheaf_tree *tree) {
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
    if (SHEAF_ON_GPU(ctx->gpu) && tree->storage.pool != ctx->pool)
        return sheaf_gpu_follow(ctx->gpu, tree->built, error);
    return SHEAF_OK;
}

sheaf_status sheaf_flat_check(sheaf_context *ctx, const sheaf_tree *tree, const char *what) {
    if (!sheaf_tree_is_flat(tree))
        return SHEAF_OK;
    return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                      "the tree has %d dimensions, but a GPU takes 1, 2 or 3 for %s: use the CPU",
                      tree->dims, what);
}

static sheaf_status make_plan(sheaf_context *ctx, const sheaf_points *points,
                              const sheaf_tree_options *options, sheaf_tree_plan *plan) {
    sheaf_error *error = &ctx->error;
    sheaf_tree_options given;
    SHEAF_TRY(sheaf_options_read(&given, sizeof given, options, "sheaf_tree_options", error));
    if ((unsigned)given.builder > SHEAF_BUILDER_CURVE)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "builder %d is not a sheaf_builder",
                          (int)given.builder);
    if (points->dims > 3 && (given.builder == SHEAF_BUILDER_CURVE || given.periodic))
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "points: dims is %d, but %s takes 1, 2 or 3",
                          points->dims, given.periodic ? "a periodic cell" : "the curve builder");
    if (given.clouds < 0)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "clouds is negative (%" PRId64 ")",
                          given.clouds);
    if (given.clouds > SHEAF_MAX_POINTS)
        return SHEAF_FAIL(error, SHEAF_ERROR_LIMIT, "clouds is %" PRId64 ", past the limit of %d",
                          given.clouds, SHEAF_MAX_POINTS);
    if (given.offsets && !given.clouds && points->count)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "there are offsets, but clouds is 0");
    if (given.clouds)
        SHEAF_TRY(sheaf_offsets_check(ctx, given.offsets, given.clouds, points->count, "offsets"));
    /* The boxes over a curve overlap, which costs a CPU's walk for the nearest a third more. A GPU
     * makes the lower levels of every tree by kd splits. */
    if (!given.builder && given.for_nearest && !ctx->gpu)
        given.builder = SHEAF_BUILDER_KD;
    *plan = (sheaf_tree_plan){
        .builder = given.builder, .offsets = given.offsets, .clouds = given.clouds};
    SHEAF_TRY(sheaf_boxsize_check(ctx, &given, points->dims, &plan->boxsize));
    return sheaf_lattice_make(&given, points->dims, &plan->lattice, error);
}

static sheaf_status build(sheaf_context *ctx, sheaf_points points,
                          const sheaf_tree_options *options, sheaf_tree **tree) {
    sheaf_error *error = &ctx->error;
    sheaf_tree_plan plan;
    if (!tree)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "tree is NULL");
    SHEAF_TRY(sheaf_source_check(ctx, &points, "points"));
    SHEAF_TRY(make_plan(ctx, &points, options, &plan));

    sheaf_tree *made = malloc(sizeof *made);
    if (!made)
        return SHEAF_FAIL(error, SHEAF_ERROR_MEMORY, "out of host memory: a tree needs %zu bytes",
                          sizeof *made);
    sheaf_status status = sheaf_tree_init(ctx, points, &plan, made);
    if (SHEAF_ON_GPU(ctx->gpu) && status == SHEAF_OK)
        status = sheaf_gpu_mark(ctx->gpu, &made->built, error);
    if (status == SHEAF_OK)
        *tree = made;
    else
        sheaf_tree_destroy(made);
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

sheaf_builder sheaf_tree_builder(const sheaf_tree *tree) {
    return tree->builder;
}
