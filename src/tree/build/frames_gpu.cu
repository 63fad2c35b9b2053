/* A curve's frame for each cloud of a batch. Warps first box tiles of consecutive indices, whatever
 * their clouds. A warp for each cloud then joins the tiles inside it and the points at its ends. */
#include "tree/build/build_gpu.cuh"

enum { TILE = 16 * WARP };

SHEAF_INLINE void add_points(const sheaf_points &points, int64_t begin, int64_t end,
                             gpu_box<double> *bounds) {
#pragma unroll 4
    for (int64_t i = begin + sheaf_lane(); i < end; i += WARP) {
        gpu_point<double> point = {};
        if (sheaf_source_read(&points, i, point.xyz))
            box_add(bounds, box_of(point));
    }
}

static __global__ void __launch_bounds__(BUILD_BLOCK)
    box_tiles(sheaf_points points, gpu_box<double> *tiles) {
    int64_t begin = (int64_t)grid_warp() * TILE;
    if (begin + TILE > points.count)
        return;
    gpu_box<double> bounds = empty_box<double>();
    add_points(points, begin, begin + TILE, &bounds);
    bounds = warp_box(bounds);
    if (!sheaf_lane())
        tiles[grid_warp()] = bounds;
}

/* A warp for each 32 indices. A long cloud that starts among them holds the last. */
static __global__ void __launch_bounds__(BUILD_BLOCK)
    frame_clouds(sheaf_points points, sheaf_clouds clouds, const gpu_box<double> *tiles,
                 sheaf_frame *frames) {
    int64_t last = (int64_t)grid_warp() * WARP + (WARP - 1);
    if (last >= points.count)
        return;
    int32_t cloud = sheaf_cloud_at(clouds.offsets, clouds.count, (int32_t)last);
    int64_t begin = clouds.offsets[cloud], end = clouds.offsets[cloud + 1];
    if (begin / WARP != grid_warp() || end - begin <= WARP)
        return;

    int64_t head_end = sheaf_least(sheaf_round_up(begin, TILE), end);
    int64_t tail = sheaf_greatest(end / TILE * TILE, head_end);
    gpu_box<double> bounds = empty_box<double>();
    add_points(points, begin, head_end, &bounds);
    add_points(points, tail, end, &bounds);
#pragma unroll 4
    for (int64_t tile = head_end / TILE + sheaf_lane(); tile < tail / TILE; tile += WARP)
        box_add(&bounds, tiles[tile]);
    bounds = warp_box(bounds);
    if (!sheaf_lane())
        frames[grid_warp()] = sheaf_frame_of(bounds_of(bounds));
}

sheaf_status sheaf_frame_clouds(sheaf_context *ctx, const sheaf_points *points, sheaf_clouds clouds,
                                const sheaf_frame **frames) {
    int64_t tile_count = points->count / TILE, frame_count = points->count / WARP;
    size_t bytes = 0;
    size_t tiles_at = sheaf_carve(&bytes, (size_t)tile_count * sizeof(gpu_box<double>));
    size_t frames_at = sheaf_carve(&bytes, (size_t)frame_count * sizeof(sheaf_frame));
    char *scratch = (char *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "measuring the clouds");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    gpu_box<double> *tiles = (gpu_box<double> *)(scratch + tiles_at);
    sheaf_frame *made = (sheaf_frame *)(scratch + frames_at);
    *frames = made;
    SHEAF_TRY(sheaf_launch(ctx, box_tiles, tile_count * WARP, BUILD_BLOCK, *points, tiles));
    return sheaf_launch(ctx, frame_clouds, frame_count * WARP, BUILD_BLOCK, *points, clouds, tiles,
                        made);
}
