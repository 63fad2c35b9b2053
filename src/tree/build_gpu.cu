/* Building on the GPU: measure the cloud, let a builder fill the leaves, then box each level. */
#include "tree/build_gpu.cuh"

enum { BLOCKS_PER_PROCESSOR = 4, MEASURE_UNROLL = 4 };
static_assert((int)SHEAF_FRAME_SAMPLE == (int)BUILD_BLOCK, "a thread reads one sample");

struct measure {
    sheaf_bounds bounds;
    int32_t finite;
};

SHEAF_INLINE void measure_point(const sheaf_points &points, int64_t i, measure *so_far) {
    double xyz[3];
    if (i < points.count && sheaf_source_read(&points, i, xyz)) {
        bounds_add(&so_far->bounds, xyz, xyz);
        so_far->finite++;
    }
}

static __global__ void __launch_bounds__(BUILD_BLOCK, BLOCKS_PER_PROCESSOR)
    measure_parts(sheaf_points points, measure *parts) {
    measure mine = {empty_bounds(), 0};
    int64_t step = (int64_t)gridDim.x * BUILD_BLOCK;
    for (int64_t i = grid_thread(); i < points.count; i += MEASURE_UNROLL * step) {
#pragma unroll
        for (int k = 0; k < MEASURE_UNROLL; k++)
            measure_point(points, i + k * step, &mine);
    }
    measure all = {block_bounds(mine.bounds), sheaf_block_sum(mine.finite)};
    if (!threadIdx.x)
        parts[blockIdx.x] = all;
}

static __global__ void __launch_bounds__(BUILD_BLOCK)
    measure_whole(sheaf_points points, const measure *parts, int count, sheaf_frame *frame,
                  int32_t *finite) {
    measure mine = {empty_bounds(), 0}, sample = mine;
    measure_point(points, sheaf_frame_sample((int)threadIdx.x, points.count), &sample);
    for (int part = (int)threadIdx.x; part < count; part += BUILD_BLOCK) {
        bounds_add(&mine.bounds, parts[part].bounds.lo, parts[part].bounds.hi);
        mine.finite += parts[part].finite;
    }
    measure all = {block_bounds(mine.bounds), sheaf_block_sum(mine.finite)};
    sheaf_bounds bulk = block_bounds(sample.bounds);
    if (!threadIdx.x) {
        *frame = sheaf_frame_of(sheaf_bounds_trim(all.bounds, bulk));
        *finite = all.finite;
    }
}

/* A warp for each node of the level, those that pad its last group included. */
template <class Real>
static __global__ void box_level(const __grid_constant__ gpu_tree tree, int level) {
    int32_t node = grid_warp();
    gpu_box<Real> child = empty_box<Real>();
    if (node < tree.shape.size[level])
        child = load_box<Real>(tree, level - 1, node, sheaf_lane());
    store_union(tree, level, node, child);
}

template <class Real>
static __global__ void __launch_bounds__(BUILD_BLOCK)
    fill_in_order(sheaf_points points, gpu_tree tree, const int32_t *order) {
    place_leaf<Real>(points, tree, grid_warp(),
                     grid_thread() < tree.count ? order[grid_thread()] : -1);
}

static sheaf_status measure_cloud(sheaf_context *ctx, const sheaf_points *points,
                                  const gpu_tree &tree, sheaf_frame **frame) {
    int parts = (int)sheaf_least(sheaf_ceil_div(points->count, BUILD_BLOCK * MEASURE_UNROLL),
                                 (int64_t)ctx->gpu->processors * BLOCKS_PER_PROCESSOR);
    size_t bytes = sizeof **frame + (size_t)parts * sizeof(measure);
    *frame = (sheaf_frame *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "measuring the points");
    if (!*frame)
        return SHEAF_ERROR_MEMORY;
    measure *measures = (measure *)(*frame + 1);
    SHEAF_TRY(sheaf_launch(ctx, measure_parts, (int64_t)parts * BUILD_BLOCK, BUILD_BLOCK, *points,
                           measures));
    return sheaf_launch(ctx, measure_whole, BUILD_BLOCK, BUILD_BLOCK, *points, measures, parts,
                        *frame, tree.finite);
}

/* Takes the storage and counts the finite points. */
static sheaf_status start(sheaf_context *ctx, const sheaf_points *points, sheaf_tree *tree,
                          sheaf_frame **frame) {
    size_t bytes;
    tree->shape = sheaf_shape_of(tree->count, WARP);
    gpu_tree_of(tree, &bytes);
    SHEAF_TRY(sheaf_pool_take(ctx->pool, SHEAF_MEMORY_DEVICE, SHEAF_USE_TREE, bytes, "the tree",
                              &tree->storage, &ctx->error));
    return measure_cloud(ctx, points, gpu_tree_of(tree), frame);
}

/* All that follows from the leaves. */
static sheaf_status finish(sheaf_context *ctx, const sheaf_tree *tree) {
    gpu_tree view = gpu_tree_of(tree);
    for (int level = 1; level < view.shape.levels; level++)
        SHEAF_TRY(sheaf_launch(ctx, view.float64 ? box_level<double> : box_level<float>,
                               sheaf_round_up(view.shape.size[level], WARP) * WARP, BUILD_BLOCK,
                               view, level));
    return sheaf_clouds_find_starts(ctx, tree);
}

sheaf_status sheaf_tree_build_gpu(sheaf_context *ctx, const sheaf_points *points,
                                  sheaf_tree *tree) {
    sheaf_frame *frame;
    SHEAF_TRY(start(ctx, points, tree, &frame));
    gpu_tree view = gpu_tree_of(tree);
    sheaf_clouds clouds = sheaf_clouds_of(tree);
    SHEAF_TRY(tree->builder == SHEAF_BUILDER_KD
                  ? sheaf_order_kd_gpu(ctx, points, clouds, view)
                  : sheaf_order_curve_gpu(ctx, points, clouds, frame, view));
    return finish(ctx, tree);
}

sheaf_status sheaf_tree_fill_gpu(sheaf_context *ctx, const sheaf_points *points,
                                 const int32_t *order, sheaf_tree *tree) {
    sheaf_frame *frame;
    SHEAF_TRY(start(ctx, points, tree, &frame));
    gpu_tree view = gpu_tree_of(tree);
    SHEAF_TRY(sheaf_launch(ctx, view.float64 ? fill_in_order<double> : fill_in_order<float>,
                           padded_leaves(view) * WARP, BUILD_BLOCK, *points, view, order));
    return finish(ctx, tree);
}
