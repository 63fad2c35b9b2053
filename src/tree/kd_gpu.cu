/* The kd builder on the GPU. The indices are sorted once along each axis, and every cell of the
 * tree then owns the same stretch of each list. That makes a split cheap and exact: the cell's
 * width on an axis is between the ends of that list, and its median is the middle of the widest
 * one. A stable partition carries the split to the other lists and keeps them sorted.
 *
 * All cells of a depth split together, so the time depends only on the number of points. Cells
 * start on whole leaves, so a warp never spans two. Non-finite points are last in every list, and
 * stay there. In a batch every list is sorted by cloud first, so splits keep the clouds in turn. */
#include "collect/scan.h"
#include "tree/build_gpu.cuh"

/* The cell that a leaf is in. */
struct alignas(16) kd_cell {
    int32_t first, count; /* Points. */
    int32_t left;         /* How many of them go left: all, once the cell is a leaf. */
    int32_t axis;
};

struct kd_build {
    sheaf_points points;
    gpu_tree tree;
    int64_t pitch;         /* Between the lists of two axes. */
    int32_t *lists, *next; /* Indices. */
    kd_cell *cells;        /* For each leaf. */
    uint8_t *went_right;   /* For each index: the last depth at which it did, from 1. */
    /* For each axis and leaf: the lanes that go right, their number, and its prefix sum. */
    uint32_t *masks, *counts;
    int64_t *ranks;
};

static int depth_of(int64_t count) {
    if (count <= WARP)
        return 0;
    int64_t left = sheaf_kd_left(count, WARP);
    int depth = depth_of(count - left);
    return 1 + (2 * left == count ? depth : (int)sheaf_greatest(depth, depth_of(left)));
}

/* Half of the bits of an integer that sorts as the coordinate does. */
SHEAF_INLINE uint32_t sort_digit(const sheaf_points &points, double x, int digit) {
    if (points.type == SHEAF_FLOAT32) {
        uint32_t bits = __float_as_uint((float)x);
        return bits >> 31 ? ~bits : bits | 1u << 31;
    }
    uint64_t bits = (uint64_t)__double_as_longlong(x);
    return (uint32_t)((bits >> 63 ? ~bits : bits | (uint64_t)1 << 63) >> 32 * digit);
}

/* Puts a 32-bit digit over each index: the low one first, then for float64 the high one. */
static __global__ void key_axis(sheaf_points points, int axis, int digit, uint64_t *words) {
    int64_t i = grid_thread();
    if (i >= points.count)
        return;
    uint32_t index = digit ? (uint32_t)words[i] : (uint32_t)i;
    double xyz[3];
    bool finite = sheaf_source_read(&points, index, xyz);
    double x = axis == 0 ? xyz[0] : axis == 1 ? xyz[1] : xyz[2];
    words[i] = (uint64_t)(finite ? sort_digit(points, x, digit) : UINT32_MAX) << 32 | index;
}

/* Puts the cloud in place of the highest digit, which has all its bits set only if not finite. */
static __global__ void key_cloud(sheaf_clouds clouds, int64_t count, uint64_t *words) {
    if (grid_thread() >= count)
        return;
    uint64_t word = words[grid_thread()];
    uint32_t index = (uint32_t)word;
    if (word >> 32 != UINT32_MAX)
        words[grid_thread()] =
            (uint64_t)sheaf_cloud_at(clouds.offsets, clouds.count, (int32_t)index) << 32 | index;
}

static __global__ void keep_indices(const uint64_t *words, int64_t count, int32_t *list) {
    if (grid_thread() < count)
        list[grid_thread()] = (int32_t)(uint32_t)words[grid_thread()];
}

SHEAF_INLINE int widest_axis(const kd_build &b, const kd_cell &cell) {
    int32_t last = min(cell.first + cell.count, *b.tree.finite) - 1;
    int widest = 0;
    double most = 0;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        if (axis >= b.points.dims || last <= cell.first)
            break;
        double lo[3], hi[3];
        sheaf_source_read(&b.points, b.lists[axis * b.pitch + cell.first], lo);
        sheaf_source_read(&b.points, b.lists[axis * b.pitch + last], hi);
        double half_width = hi[axis] / 2 - lo[axis] / 2;
        if (half_width > most) {
            most = half_width;
            widest = axis;
        }
    }
    return widest;
}

/* A thread for each leaf steps down to the child cell that it is in, and plans that cell's split.
 */
static __global__ void plan_splits(kd_build b, int depth) {
    int64_t leaf = grid_thread();
    if (leaf >= b.tree.leaves)
        return;
    kd_cell cell = {0, b.tree.count, 0, 0};
    if (depth > 1) {
        cell = b.cells[leaf];
        bool right = leaf * WARP >= cell.first + cell.left;
        cell.first += right ? cell.left : 0;
        cell.count = right ? cell.count - cell.left : cell.left;
    }
    bool splits = cell.count > WARP;
    cell.left = splits ? (int32_t)sheaf_kd_left(cell.count, WARP) : cell.count;
    cell.axis = splits ? widest_axis(b, cell) : 0;
    b.cells[leaf] = cell;
}

static __global__ void mark_right(kd_build b, int depth) {
    int64_t i = grid_thread();
    if (i >= b.tree.count)
        return;
    kd_cell cell = b.cells[grid_warp()];
    if (i >= cell.first + cell.left)
        b.went_right[b.lists[cell.axis * b.pitch + i]] = (uint8_t)depth;
}

static __global__ void find_right(kd_build b, int depth) {
    int32_t leaf = grid_warp();
    int64_t i = grid_thread();
    if (leaf >= b.tree.leaves)
        return;
    kd_cell cell = b.cells[leaf];
    bool right[3];
#pragma unroll
    for (int axis = 0; axis < 3; axis++)
        right[axis] = axis < b.points.dims && i < b.tree.count &&
                      (axis == cell.axis ? i >= cell.first + cell.left
                                         : b.went_right[b.lists[axis * b.pitch + i]] == depth);
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        uint32_t mask = __ballot_sync(ALL_LANES, right[axis]);
        if (axis < b.points.dims && !sheaf_lane()) {
            b.masks[axis * b.tree.leaves + leaf] = mask;
            b.counts[axis * b.tree.leaves + leaf] = (uint32_t)__popc(mask);
        }
    }
}

static __global__ void partition_lists(kd_build b) {
    int32_t leaf = grid_warp();
    int64_t i = grid_thread();
    if (i >= b.tree.count)
        return;
    kd_cell cell = b.cells[leaf];
    int32_t index[3], to[3];
    /* All loads come before the first store, so that they are in flight together. */
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        if (axis >= b.points.dims)
            break;
        int32_t row = axis * b.tree.leaves;
        uint32_t mask = b.masks[row + leaf];
        int32_t right_before =
            (int32_t)(b.ranks[row + leaf] - b.ranks[row + cell.first / WARP]) + rank_in(mask);
        index[axis] = b.lists[axis * b.pitch + i];
        to[axis] = mask >> sheaf_lane() & 1 ? cell.first + cell.left + right_before
                                            : (int32_t)i - right_before;
    }
#pragma unroll
    for (int axis = 0; axis < 3; axis++)
        if (axis < b.points.dims)
            b.next[axis * b.pitch + to[axis]] = index[axis];
}

template <class Real>
static __global__ void fill_leaves(kd_build b) {
    int32_t index = grid_thread() < b.tree.count ? b.lists[grid_thread()] : -1;
    place_leaf<Real>(b.points, b.tree, grid_warp(), index);
}

static sheaf_status create_build(sheaf_context *ctx, kd_build *b) {
    b->pitch = (int64_t)b->tree.leaves * WARP;
    size_t dims = (size_t)b->points.dims, leaves = (size_t)b->tree.leaves, bytes = 0;
    size_t lists_at = sheaf_carve(&bytes, 2 * dims * (size_t)b->pitch * sizeof *b->lists);
    size_t cells_at = sheaf_carve(&bytes, leaves * sizeof *b->cells);
    size_t marks_at = sheaf_carve(&bytes, (size_t)b->pitch);
    size_t masks_at = sheaf_carve(&bytes, 2 * dims * leaves * sizeof *b->masks);
    size_t ranks_at = sheaf_carve(&bytes, (dims * leaves + 1) * sizeof *b->ranks);
    char *scratch = (char *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "ordering the points");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    b->lists = (int32_t *)(scratch + lists_at);
    b->next = b->lists + dims * (size_t)b->pitch;
    b->cells = (kd_cell *)(scratch + cells_at);
    b->went_right = (uint8_t *)(scratch + marks_at);
    b->masks = (uint32_t *)(scratch + masks_at);
    b->counts = b->masks + dims * leaves;
    b->ranks = (int64_t *)(scratch + ranks_at);
    return sheaf_gpu_zero(ctx->gpu, b->went_right, (size_t)b->pitch, &ctx->error);
}

static sheaf_status sort_lists(sheaf_context *ctx, const kd_build &b, sheaf_clouds clouds) {
    int64_t count = b.tree.count;
    word_sorter sorter;
    SHEAF_TRY(sheaf_sorter_create(ctx, count, &sorter));
    for (int axis = 0; axis < b.points.dims; axis++) {
        for (int digit = 0; digit < (b.tree.float64 ? 2 : 1); digit++) {
            SHEAF_TRY(sheaf_launch(ctx, key_axis, count, BUILD_BLOCK, b.points, axis, digit,
                                   sorter.words));
            SHEAF_TRY(sheaf_sorter_run(ctx, &sorter, count, 32, 64));
        }
        if (clouds.count > 1) {
            int bits = bits_to_number((int64_t)clouds.count + 1);
            SHEAF_TRY(
                sheaf_launch(ctx, key_cloud, count, BUILD_BLOCK, clouds, count, sorter.words));
            SHEAF_TRY(sheaf_sorter_run(ctx, &sorter, count, 32, 32 + bits));
        }
        SHEAF_TRY(sheaf_launch(ctx, keep_indices, count, BUILD_BLOCK, sorter.words, count,
                               b.lists + axis * b.pitch));
    }
    return SHEAF_OK;
}

static sheaf_status split_cells(sheaf_context *ctx, kd_build *b, int depth) {
    int64_t flags = (int64_t)b->points.dims * b->tree.leaves;
    sheaf_scan_job ranks = sheaf_offsets_scan(b->counts, flags, b->ranks);
    SHEAF_TRY(sheaf_launch(ctx, plan_splits, b->tree.leaves, BUILD_BLOCK, *b, depth));
    SHEAF_TRY(sheaf_launch(ctx, mark_right, b->pitch, BUILD_BLOCK, *b, depth));
    SHEAF_TRY(sheaf_launch(ctx, find_right, b->pitch, BUILD_BLOCK, *b, depth));
    SHEAF_TRY(sheaf_scan_gpu(ctx, &ranks));
    SHEAF_TRY(sheaf_launch(ctx, partition_lists, b->pitch, BUILD_BLOCK, *b));
    int32_t *done = b->lists;
    b->lists = b->next;
    b->next = done;
    return SHEAF_OK;
}

sheaf_status sheaf_order_kd_gpu(sheaf_context *ctx, const sheaf_points *points, sheaf_clouds clouds,
                                gpu_tree tree) {
    kd_build b = {};
    b.points = *points;
    b.tree = tree;
    SHEAF_TRY(create_build(ctx, &b));
    SHEAF_TRY(sort_lists(ctx, b, clouds));
    for (int depth = 1, deepest = depth_of(tree.count); depth <= deepest; depth++)
        SHEAF_TRY(split_cells(ctx, &b, depth));
    return sheaf_launch(ctx, tree.float64 ? fill_leaves<double> : fill_leaves<float>,
                        padded_leaves(tree) * WARP, BUILD_BLOCK, b);
}
