/* The kd builder on the GPU. The indices are sorted once along each axis, and every cell of the
 * tree then owns the same stretch of each list. That makes a split cheap and exact: the cell's
 * width on an axis is between the ends of that list, and its median is the middle of the widest
 * one. A stable partition carries the split to the other lists and keeps them sorted.
 *
 * All cells of a depth split together, down to twigs, so the time depends little on the points.
 * Cells start on whole twigs, and a warp takes one twig's stretch of one list. Non-finite points
 * are last in every list, and stay there. In a batch every list is sorted by cloud first, so splits
 * keep the clouds in turn. */
#include "collect/scan.h"
#include "tree/build/twig_gpu.cuh"

enum { IN_FLIGHT = 16 }; /* Loads of a lane. */

/* The cell that a twig is in. */
struct alignas(16) kd_cell {
    int32_t first, count; /* Points. */
    int32_t left;         /* How many of them go left: all, once the cell is a twig. */
    int16_t axis;         /* Of its split, or of its parent's. That list is already partitioned. */
    uint16_t spares;      /* A bit for each axis whose stretch is now in the spare list. */
};

struct kd_build {
    sheaf_points points;
    gpu_tree tree;
    int32_t twigs;
    int32_t *lists;      /* Indices: for each axis, a list and its spare. */
    kd_cell *cells;      /* For each twig. */
    uint8_t *went_right; /* For each index: the last depth at which it did, from 1. */
    /* For each twig and each axis but the split's: bits for those that go right, their number, and
     * its prefix sum. */
    uint32_t *masks, *counts;
    int64_t *ranks;
};

static int depth_of(int64_t count) {
    if (count <= TWIG)
        return 0;
    int64_t left = sheaf_kd_left(count, WARP);
    int depth = depth_of(count - left);
    return 1 + (2 * left == count ? depth : (int)sheaf_greatest(depth, depth_of(left)));
}

SHEAF_SHARED int32_t *list_of(const kd_build &b, int axis, int spares) {
    return b.lists + (int64_t)(2 * axis + (spares >> axis & 1)) * b.twigs * TWIG;
}

/* A twig needs only one list, so a split into two twigs is not carried to the others. */
SHEAF_INLINE bool is_carried(const kd_cell &cell) {
    return cell.left > TWIG || cell.count - cell.left > TWIG;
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
static __global__ void key_axis(sheaf_points points, int axis, int digit, uint64_t *words,
                                int32_t *finite_count) {
    int64_t i = grid_thread();
    bool finite = true;
    if (i < points.count) {
        uint32_t index = digit ? (uint32_t)words[i] : (uint32_t)i;
        double xyz[3];
        finite = sheaf_source_read(&points, index, xyz);
        double x = axis == 0 ? xyz[0] : axis == 1 ? xyz[1] : xyz[2];
        words[i] = (uint64_t)(finite ? sort_digit(points, x, digit) : UINT32_MAX) << 32 | index;
    }
    if (!axis && !digit)
        count_finite(finite_count, (int32_t)points.count, !finite);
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
        const int32_t *list = list_of(b, axis, cell.spares);
        double half_width = sheaf_source_at(&b.points, list[last], axis) / 2 -
                            sheaf_source_at(&b.points, list[cell.first], axis) / 2;
        if (half_width > most) {
            most = half_width;
            widest = axis;
        }
    }
    return widest;
}

/* A thread for each twig steps down to the child cell that it is in, and plans that cell's split.
 */
static __global__ void plan_splits(kd_build b, int depth) {
    int64_t twig = grid_thread();
    if (twig >= b.twigs)
        return;
    kd_cell cell = {0, b.tree.count, 0, 0, 0};
    if (depth > 1) {
        cell = b.cells[twig];
        cell.spares ^= is_carried(cell) ? 7 ^ 1 << cell.axis : 0;
        bool right = twig * TWIG >= cell.first + cell.left;
        cell.first += right ? cell.left : 0;
        cell.count = right ? cell.count - cell.left : cell.left;
    }
    cell.left = cell.count;
    if (cell.count > TWIG) {
        cell.left = (int32_t)sheaf_kd_left(cell.count, WARP);
        cell.axis = (int16_t)widest_axis(b, cell);
    }
    b.cells[twig] = cell;
}

/* A warp's stretch of a list. */
struct stretch {
    int32_t twig;
    kd_cell cell;
    int axis;
    int count;              /* Zero if there is nothing to do. */
    const int32_t *indices; /* Readable to the end of the twig. */
};

SHEAF_INLINE stretch stretch_of(const kd_build &b, int32_t twig, int axes_past_split) {
    stretch s = {twig, b.cells[twig], 0, 0, NULL};
    s.axis = (s.cell.axis + axes_past_split) % b.points.dims;
    s.count = is_carried(s.cell) ? min(b.tree.count - twig * TWIG, (int)TWIG) : 0;
    s.indices = list_of(b, s.axis, s.cell.spares) + twig * TWIG;
    return s;
}

/* The lane's indices from this leaf on, and -1 past the end. */
SHEAF_INLINE void load_indices(const stretch &s, int leaf, int32_t indices[IN_FLIGHT]) {
#pragma unroll
    for (int k = 0; k < IN_FLIGHT; k++) {
        int at = (leaf + k) * WARP + (int)sheaf_lane();
        indices[k] = at < s.count ? __ldcs(s.indices + at) : -1;
    }
}

/* A warp for each twig. */
static __global__ void __launch_bounds__(BUILD_BLOCK) mark_right(kd_build b, int depth) {
    if (grid_warp() >= b.twigs)
        return;
    stretch s = stretch_of(b, grid_warp(), 0);
    if (s.twig * TWIG < s.cell.first + s.cell.left)
        return;
    for (int leaf = 0; leaf * WARP < s.count; leaf += IN_FLIGHT) {
        int32_t indices[IN_FLIGHT];
        load_indices(s, leaf, indices);
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; k++)
            if (indices[k] >= 0)
                b.went_right[indices[k]] = (uint8_t)depth;
    }
}

/* This kernel and the next have a warp for each twig and each axis but the split's. */
static __global__ void __launch_bounds__(BUILD_BLOCK) find_right(kd_build b, int depth) {
    int32_t row = grid_warp();
    if (row >= (b.points.dims - 1) * b.twigs)
        return;
    stretch s = stretch_of(b, row % b.twigs, 1 + row / b.twigs);
    uint32_t mine = 0; /* A lane keeps one leaf's mask. */
    for (int leaf = 0; leaf * WARP < s.count; leaf += IN_FLIGHT) {
        int32_t indices[IN_FLIGHT], marks[IN_FLIGHT];
        load_indices(s, leaf, indices);
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; k++)
            marks[k] = indices[k] >= 0 ? b.went_right[indices[k]] : 0;
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; k++) {
            uint32_t mask = __ballot_sync(ALL_LANES, marks[k] == depth);
            mine = leaf + k == (int)sheaf_lane() ? mask : mine;
        }
    }
    b.masks[grid_thread()] = mine;
    int count = sheaf_warp_sum(__popc(mine));
    if (!sheaf_lane())
        b.counts[row] = (uint32_t)count;
}

static __global__ void __launch_bounds__(BUILD_BLOCK) partition_lists(kd_build b) {
    int32_t row = grid_warp();
    if (row >= (b.points.dims - 1) * b.twigs)
        return;
    stretch s = stretch_of(b, row % b.twigs, 1 + row / b.twigs);
    int32_t *to = list_of(b, s.axis, ~s.cell.spares);
    uint32_t mine = b.masks[grid_thread()];
    int32_t gone = (int32_t)(b.ranks[row] - b.ranks[row - s.twig + s.cell.first / TWIG]);
    for (int leaf = 0; leaf * WARP < s.count; leaf += IN_FLIGHT) {
        int32_t indices[IN_FLIGHT];
        load_indices(s, leaf, indices);
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; k++) {
            uint32_t mask = __shfl_sync(ALL_LANES, mine, leaf + k);
            int32_t at = s.twig * TWIG + (leaf + k) * WARP + (int)sheaf_lane();
            int32_t right_before = gone + rank_in(mask);
            if (indices[k] >= 0)
                to[mask >> sheaf_lane() & 1 ? s.cell.first + s.cell.left + right_before
                                            : at - right_before] = indices[k];
            gone += __popc(mask);
        }
    }
}

/* A block for each twig. */
template <class Real>
static __global__ void TWIG_LAUNCH_BOUNDS(Real)
    fill_twigs(const __grid_constant__ kd_build b, sheaf_clouds clouds) {
    __shared__ twig_room<Real> room;
    int32_t twig = (int32_t)blockIdx.x, first = twig * TWIG, finite = *b.tree.finite;
    kd_cell cell = b.cells[twig];
    const int32_t *list = list_of(b, cell.axis, cell.spares) + first;
    gather_twig(
        &room, [&](int at) { return at < b.tree.count - first ? list[at] : -1; },
        [&](int32_t index) { return read_point<Real>(b.points, index); });
    finish_twig(&room, b.tree, clouds, twig, finite);
}

static sheaf_status create_build(sheaf_context *ctx, kd_build *b) {
    size_t dims = (size_t)b->points.dims, twigs = (size_t)b->twigs, rows = (dims - 1) * twigs;
    size_t bytes = 0;
    size_t lists_at = sheaf_carve(&bytes, 2 * dims * twigs * TWIG * sizeof *b->lists);
    size_t cells_at = sheaf_carve(&bytes, twigs * sizeof *b->cells);
    size_t marks_at = sheaf_carve(&bytes, twigs * TWIG);
    size_t masks_at = sheaf_carve(&bytes, rows * WARP * sizeof *b->masks);
    size_t counts_at = sheaf_carve(&bytes, rows * sizeof *b->counts);
    size_t ranks_at = sheaf_carve(&bytes, (rows + 1) * sizeof *b->ranks);
    char *scratch = (char *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "ordering the points");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    b->lists = (int32_t *)(scratch + lists_at);
    b->cells = (kd_cell *)(scratch + cells_at);
    b->went_right = (uint8_t *)(scratch + marks_at);
    b->masks = (uint32_t *)(scratch + masks_at);
    b->counts = (uint32_t *)(scratch + counts_at);
    b->ranks = (int64_t *)(scratch + ranks_at);
    SHEAF_TRY(sheaf_gpu_zero(ctx->gpu, b->tree.finite, sizeof *b->tree.finite, &ctx->error));
    return sheaf_gpu_zero(ctx->gpu, b->went_right, twigs * TWIG, &ctx->error);
}

static sheaf_status sort_lists(sheaf_context *ctx, const kd_build &b, sheaf_clouds clouds) {
    int64_t count = b.tree.count;
    word_sorter sorter;
    SHEAF_TRY(sheaf_sorter_create(ctx, count, &sorter));
    for (int axis = 0; axis < b.points.dims; axis++) {
        for (int digit = 0; digit < (b.tree.float64 ? 2 : 1); digit++) {
            SHEAF_TRY(sheaf_launch(ctx, key_axis, count, BUILD_BLOCK, b.points, axis, digit,
                                   sorter.words, b.tree.finite));
            SHEAF_TRY(sheaf_sorter_run(ctx, &sorter, count, 32, 64));
        }
        if (clouds.count > 1) {
            int bits = bits_to_number((int64_t)clouds.count + 1);
            SHEAF_TRY(
                sheaf_launch(ctx, key_cloud, count, BUILD_BLOCK, clouds, count, sorter.words));
            SHEAF_TRY(sheaf_sorter_run(ctx, &sorter, count, 32, 32 + bits));
        }
        SHEAF_TRY(sheaf_launch(ctx, keep_indices, count, BUILD_BLOCK, sorter.words, count,
                               list_of(b, axis, 0)));
    }
    return SHEAF_OK;
}

static sheaf_status carry_splits(sheaf_context *ctx, const kd_build &b, int depth) {
    int64_t rows = (int64_t)(b.points.dims - 1) * b.twigs;
    sheaf_scan_job ranks = sheaf_offsets_scan(b.counts, rows, b.ranks);
    SHEAF_TRY(sheaf_launch(ctx, mark_right, (int64_t)b.twigs * WARP, BUILD_BLOCK, b, depth));
    SHEAF_TRY(sheaf_launch(ctx, find_right, rows * WARP, BUILD_BLOCK, b, depth));
    SHEAF_TRY(sheaf_scan_gpu(ctx, &ranks));
    return sheaf_launch(ctx, partition_lists, rows * WARP, BUILD_BLOCK, b);
}

sheaf_status sheaf_build_kd_gpu(sheaf_context *ctx, const sheaf_points *points, sheaf_clouds clouds,
                                gpu_tree tree) {
    kd_build b = {};
    b.points = *points;
    b.tree = tree;
    b.twigs = tree.levels.size[1];
    SHEAF_TRY(create_build(ctx, &b));
    SHEAF_TRY(sort_lists(ctx, b, clouds));
    /* On a line, the one list is already partitioned by every split. */
    int deepest = points->dims > 1 ? depth_of(tree.count) : 1;
    for (int depth = 1; depth <= deepest; depth++) {
        SHEAF_TRY(sheaf_launch(ctx, plan_splits, b.twigs, BUILD_BLOCK, b, depth));
        if (depth < deepest)
            SHEAF_TRY(carry_splits(ctx, b, depth));
    }
    int block = twig_block(ctx, b.twigs);
    SHEAF_TRY(sheaf_launch(ctx, tree.float64 ? fill_twigs<double> : fill_twigs<float>,
                           (int64_t)b.twigs * block, block, b, clouds));
    return sheaf_box_levels(ctx, tree, 2);
}
