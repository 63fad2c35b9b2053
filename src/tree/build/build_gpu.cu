/* Building on the GPU: a builder fills the twigs, and the levels above them are boxed. A cloud of
 * one twig needs no builder, and takes one launch. */
#include "tree/build/twig_gpu.cuh"

/* A warp for each node of the level, those that pad its last group included. */
template <class Real>
static __global__ void box_level(const __grid_constant__ gpu_tree tree, int level) {
    await_previous_kernel();
    admit_next_kernel();
    int32_t node = grid_warp();
    gpu_box<Real> child = empty_box<Real>();
    if (node < tree.levels.size[level])
        child = load_box<Real>(tree, level - 1, node, sheaf_lane());
    gpu_box<Real> box = warp_box(child);
    if (!sheaf_lane())
        store_box(tree, level, node, box);
}

sheaf_status sheaf_box_levels(sheaf_context *ctx, const gpu_tree &tree, int level) {
    for (; level < tree.levels.count; level++)
        SHEAF_TRY(sheaf_launch_early(ctx, tree.float64 ? box_level<double> : box_level<float>,
                                     sheaf_round_up(tree.levels.size[level], WARP) * WARP,
                                     BUILD_BLOCK, tree, level));
    return SHEAF_OK;
}

/* One block. The points keep their order, but for the non-finite ones, which go last. */
template <class Real>
static __global__ void __launch_bounds__(WIDE_TWIG_BLOCK)
    build_one_twig(sheaf_points source, sheaf_clouds clouds,
                   const __grid_constant__ gpu_tree tree) {
    enum { EACH = TWIG / WIDE_TWIG_BLOCK };
    __shared__ twig_room<Real> room;
    int32_t first = (int32_t)threadIdx.x * EACH, mine = 0, finite;
    gpu_point<Real> points[EACH];
#pragma unroll
    for (int k = 0; k < EACH; k++)
        points[k] =
            first + k < tree.count ? read_point<Real>(source, first + k) : no_point<Real>(-1);
#pragma unroll
    for (int k = 0; k < EACH; k++)
        mine += is_finite(points[k]);
    int32_t before = sheaf_block_scan(mine, &finite);
#pragma unroll
    for (int k = 0; k < EACH; k++) {
        int32_t at = is_finite(points[k]) ? before++ : finite + (first + k - before);
        room.points[at] = as_stored(points[k]);
    }
    if (!threadIdx.x)
        *tree.finite = finite;
    __syncthreads();
    finish_twig(&room, tree, clouds, 0, finite);
}

/* A warp for each leaf, padding included. With no order, the points keep their own. */
template <class Real>
static __global__ void __launch_bounds__(BUILD_BLOCK)
    fill_in_order(sheaf_points source, gpu_tree tree, const int32_t *order) {
    int64_t at = grid_thread();
    gpu_point<Real> point =
        at < tree.count ? as_stored(read_point<Real>(source, order ? order[at] : (int32_t)at))
                        : no_point<Real>(-1);
    ((gpu_point<Real> *)tree.points)[at] = point;
    count_finite(tree.finite, tree.count, at < tree.count && !is_finite(point));
    gpu_box<Real> box = warp_box(point);
    if (!sheaf_lane())
        store_box(tree, 0, grid_warp(), box);
}

static sheaf_status take_storage(sheaf_context *ctx, sheaf_tree *tree) {
    size_t bytes;
    tree->levels = sheaf_levels_of(tree->count, WARP);
    gpu_tree_of(tree, &bytes);
    return sheaf_pool_take(ctx->pool, SHEAF_MEMORY_DEVICE, SHEAF_USE_TREE, bytes, "the tree",
                           &tree->storage, &ctx->error);
}

sheaf_status sheaf_tree_build_gpu(sheaf_context *ctx, const sheaf_points *points,
                                  sheaf_tree *tree) {
    if (tree->as_given)
        return sheaf_tree_fill_gpu(ctx, points, NULL, tree);
    SHEAF_TRY(take_storage(ctx, tree));
    gpu_tree view = gpu_tree_of(tree);
    sheaf_clouds clouds = sheaf_clouds_of(tree);
    if (view.count <= TWIG)
        SHEAF_TRY(sheaf_launch(ctx, view.float64 ? build_one_twig<double> : build_one_twig<float>,
                               WIDE_TWIG_BLOCK, WIDE_TWIG_BLOCK, *points, clouds, view));
    else if (tree->builder == SHEAF_BUILDER_KD)
        SHEAF_TRY(sheaf_build_kd_gpu(ctx, points, clouds, view));
    else
        SHEAF_TRY(sheaf_build_curve_gpu(ctx, points, clouds, view));
    return sheaf_clouds_find_starts(ctx, tree);
}

sheaf_status sheaf_tree_fill_gpu(sheaf_context *ctx, const sheaf_points *points,
                                 const int32_t *order, sheaf_tree *tree) {
    SHEAF_TRY(take_storage(ctx, tree));
    gpu_tree view = gpu_tree_of(tree);
    SHEAF_TRY(sheaf_gpu_zero(ctx->gpu, view.finite, sizeof *view.finite, &ctx->error));
    SHEAF_TRY(sheaf_launch(ctx, view.float64 ? fill_in_order<double> : fill_in_order<float>,
                           padded_leaves(view) * WARP, BUILD_BLOCK, *points, view, order));
    SHEAF_TRY(sheaf_box_levels(ctx, view, 1));
    return sheaf_clouds_find_starts(ctx, tree);
}
