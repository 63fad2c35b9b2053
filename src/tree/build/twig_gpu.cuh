/* A twig is a node of level 1: 32 leaves, which fit in shared memory. A builder only has to find
 * each twig's points. One block then makes a kd-tree of them, and writes their leaves and boxes. */
#ifndef SHEAF_TREE_BUILD_TWIG_GPU_CUH
#define SHEAF_TREE_BUILD_TWIG_GPU_CUH

#include "tree/build/median_gpu.cuh"

/* The first splits keep few warps busy, so narrow blocks do the most work in a given time. Wide
 * ones finish sooner. */
enum { NARROW_TWIG_BLOCK = 4 * WARP, WIDE_TWIG_BLOCK = 16 * WARP };

/* Leaves each lane the registers for its 32 keys. */
#define TWIG_LAUNCH_BOUNDS(Real) __launch_bounds__(WIDE_TWIG_BLOCK, sizeof(double) / sizeof(Real))

static inline int twig_block(const sheaf_context *ctx, int64_t twigs) {
    return twigs > 2 * ctx->gpu->processors ? NARROW_TWIG_BLOCK : WIDE_TWIG_BLOCK;
}

/* Fills the room with fetch(source(position)), or with padding where the source is negative. */
template <class Real, class Source, class Fetch>
SHEAF_INLINE void gather_twig(twig_room<Real> *room, Source source, Fetch fetch) {
    enum { IN_FLIGHT = TWIG / NARROW_TWIG_BLOCK };
    for (int first = (int)threadIdx.x; first < TWIG; first += IN_FLIGHT * (int)blockDim.x) {
        int32_t from[IN_FLIGHT];
        gpu_point<Real> points[IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; k++) {
            int at = first + k * (int)blockDim.x;
            from[k] = at < TWIG ? source(at) : -1;
        }
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; k++)
            points[k] = from[k] < 0 ? no_point<Real>(-1) : fetch(from[k]);
#pragma unroll
        for (int k = 0; k < IN_FLIGHT; k++) {
            int at = first + k * (int)blockDim.x;
            if (at < TWIG)
                room->points[at] = as_stored(points[k]);
        }
    }
    __syncthreads();
}

/* Positions in a twig. */
struct twig_range {
    int begin, end;
};

/* Only the cloud that a split cuts through has to move. */
template <class Real>
SHEAF_INLINE twig_range cloud_around(const twig_room<Real> &room, sheaf_clouds clouds,
                                     twig_range cell, int middle) {
    int32_t cloud = sheaf_cloud_at(clouds.offsets, clouds.count, room.points[middle].index);
    int32_t first = clouds.offsets[cloud], end = clouds.offsets[cloud + 1];
    int earlier = 0, later = 0;
#pragma unroll 1
    for (int at = cell.begin + (int)sheaf_lane(); at < cell.end; at += WARP) {
        earlier += room.points[at].index < first;
        later += room.points[at].index >= end;
    }
    return {cell.begin + sheaf_warp_sum(earlier), cell.end - sheaf_warp_sum(later)};
}

/* The leaves of a cell, whose path from the root is the DEPTH bits of its number. */
template <int DEPTH>
SHEAF_INLINE twig_range cell_leaves(int leaves, int number) {
    twig_range cell = {0, leaves};
#pragma unroll
    for (int bit = DEPTH - 1; bit >= 0; bit--) {
        int middle = (cell.begin + cell.end) / 2;
        cell = number >> bit & 1 ? twig_range{middle, cell.end} : twig_range{cell.begin, middle};
    }
    return cell;
}

template <int DEPTH, class Real>
SHEAF_INLINE void split_any_cell(twig_room<Real> *room, sheaf_clouds clouds, int leaves, int finite,
                                 int number) {
    twig_range cell = cell_leaves<DEPTH>(leaves, number);
    int middle = (cell.begin + cell.end) / 2 * WARP;
    twig_range moving = {cell.begin * WARP, min(cell.end * WARP, finite)};
    if (clouds.count > 1 && middle < moving.end)
        moving = cloud_around(*room, clouds, moving, middle);
    if (moving.begin < middle && middle < moving.end)
        split_points<(WARP >> DEPTH), false>(room, moving.begin, moving.end - moving.begin,
                                             middle - moving.begin);
}

/* The usual twig has 32 leaves of one cloud, so its cells' sizes are constants. */
template <int DEPTH, class Real>
SHEAF_INLINE void split_usual_cell(twig_room<Real> *room, int finite, int number) {
    constexpr int SIZE = TWIG >> DEPTH;
    int begin = number * SIZE, count = min(finite - begin, SIZE);
    if (count > SIZE / 2)
        split_points<SIZE / WARP, true>(room, begin, count, SIZE / 2);
}

/* Splits the cells of this depth, a warp for each, and then those below. */
template <int DEPTH, bool USUAL, class Real>
SHEAF_INLINE void split_cells(twig_room<Real> *room, sheaf_clouds clouds, int leaves, int finite) {
    int warp = block_warp<WIDE_TWIG_BLOCK / WARP>();
#pragma unroll 1
    for (int number = warp; number < 1 << DEPTH; number += (int)blockDim.x / WARP) {
        if (USUAL)
            split_usual_cell<DEPTH>(room, finite, number);
        else
            split_any_cell<DEPTH>(room, clouds, leaves, finite, number);
    }
    __syncthreads(); /* Other warps take the halves. */
    if constexpr (DEPTH + 1 < WARP_BITS)
        split_cells<DEPTH + 1, USUAL>(room, clouds, leaves, finite);
}

/* Those of a batch's clouds that the twig's `finite` points are from. */
template <class Real>
SHEAF_INLINE sheaf_clouds clouds_within(const twig_room<Real> &room, sheaf_clouds clouds,
                                        int finite) {
    if (clouds.count <= 1 || !finite)
        return clouds;
    int32_t first = sheaf_cloud_at(clouds.offsets, clouds.count, room.points[0].index);
    int32_t last = sheaf_cloud_at(clouds.offsets, clouds.count, room.points[finite - 1].index);
    __syncthreads(); /* Those points are about to move. */
    return {clouds.offsets + first, last - first + 1};
}

/* A lane for each leaf. Each starts at a different point, and so in a different bank. */
template <class Real>
SHEAF_INLINE gpu_box<Real> box_leaves(const twig_room<Real> &room) {
    gpu_box<Real> box = empty_box<Real>();
#pragma unroll 8
    for (uint32_t k = 0; k < WARP; k++)
        box_add(&box, box_of(room.points[sheaf_lane() * WARP + (k ^ sheaf_lane())]));
    return box;
}

/* One warp writes the boxes of the leaves and of the twig. The last twig pads its level. */
template <class Real>
SHEAF_INLINE gpu_box<Real> store_boxes(const twig_room<Real> &room, const gpu_tree &tree,
                                       int32_t twig) {
    int32_t lane = (int32_t)sheaf_lane();
    gpu_box<Real> leaf = box_leaves(room), whole = warp_box(leaf);
    store_box(tree, 0, twig * WARP + lane, leaf);
    bool pads = twig + 1 == tree.levels.size[1] && twig % WARP + lane < WARP;
    if (tree.levels.count > 1 && (!lane || pads))
        store_box(tree, 1, twig + lane, lane ? empty_box<Real>() : whole);
    return whole;
}

/* Orders and writes a full room. `finite` counts the whole tree's points. Returns the twig's box to
 * the first warp. */
template <class Real>
SHEAF_INLINE gpu_box<Real> finish_twig(twig_room<Real> *room, const gpu_tree &tree,
                                       sheaf_clouds clouds, int32_t twig, int32_t finite) {
    finite = max(0, min(finite - twig * TWIG, (int)TWIG));
    clouds = clouds_within(*room, clouds, finite);
    int leaves = min(tree.leaves - twig * WARP, (int)WARP);
    if (leaves == WARP && clouds.count <= 1)
        split_cells<0, true>(room, clouds, leaves, finite);
    else
        split_cells<0, false>(room, clouds, leaves, finite);
    if (block_warp<WIDE_TWIG_BLOCK / WARP>() == 0)
        return store_boxes(*room, tree, twig);
    gpu_point<Real> *points = (gpu_point<Real> *)tree.points + twig * TWIG;
#pragma unroll 1
    for (int at = (int)threadIdx.x - WARP; at < TWIG; at += (int)blockDim.x - WARP)
        points[at] = room->points[at];
    return empty_box<Real>();
}

#endif
