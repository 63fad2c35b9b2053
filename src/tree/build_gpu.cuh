/* What the two GPU builders share. Each finds an order, then puts the points in their leaves. */
#ifndef SHEAF_TREE_BUILD_GPU_CUH
#define SHEAF_TREE_BUILD_GPU_CUH

#include "tree/curve.h"
#include "tree/layout_gpu.cuh"

enum { BUILD_BLOCK = 256 };

/* Write every leaf with its box, padding included. *tree.finite is set before they run, and so is
 * *frame, in device memory. */
sheaf_status sheaf_order_kd_gpu(sheaf_context *ctx, const sheaf_points *points, sheaf_clouds clouds,
                                gpu_tree tree);
sheaf_status sheaf_order_curve_gpu(sheaf_context *ctx, const sheaf_points *points,
                                   sheaf_clouds clouds, const sheaf_frame *frame, gpu_tree tree);

/* Gives a frame, in scratch, to each cloud with more points than a leaf. No two of those start in
 * the same 32 indices, so a cloud's is (*frames)[its offset / 32]. */
sheaf_status sheaf_frame_clouds(sheaf_context *ctx, const sheaf_points *points, sheaf_clouds clouds,
                                const sheaf_frame **frames);

static inline int bits_to_number(int64_t count) {
    return count > 1 ? 64 - __builtin_clzll((unsigned long long)count - 1) : 0;
}

/* 64-bit words to sort, with the room that sorting them needs, all in scratch. */
struct word_sorter {
    uint64_t *words, *spare;
    void *work;
    size_t work_bytes;
};

sheaf_status sheaf_sorter_create(sheaf_context *ctx, int64_t count, word_sorter *sorter);

/* A stable sort of the first `count` words by the bits from `first_bit` to below `end_bit`. It may
 * swap `words` and `spare`. */
sheaf_status sheaf_sorter_run(sheaf_context *ctx, word_sorter *sorter, int64_t count, int first_bit,
                              int end_bit);

template <class Real>
SHEAF_INLINE gpu_box<Real> empty_box() {
    const Real far = (Real)INFINITY;
    gpu_box<Real> box = {{far, far, far}, {-far, -far, -far}};
    return box;
}

SHEAF_INLINE sheaf_bounds empty_bounds() {
    const double far = INFINITY;
    sheaf_bounds bounds = {{far, far, far}, {-far, -far, -far}};
    return bounds;
}

SHEAF_INLINE void bounds_add(sheaf_bounds *bounds, const double lo[3], const double hi[3]) {
#pragma unroll
    for (int a = 0; a < 3; a++) {
        bounds->lo[a] = fmin(bounds->lo[a], lo[a]);
        bounds->hi[a] = fmax(bounds->hi[a], hi[a]);
    }
}

SHEAF_INLINE sheaf_bounds block_bounds(sheaf_bounds bounds) {
#pragma unroll
    for (int a = 0; a < 3; a++) {
        bounds.lo[a] = sheaf_block_min(bounds.lo[a]);
        bounds.hi[a] = sheaf_block_max(bounds.hi[a]);
    }
    return bounds;
}

/* Stores the box around the lanes' boxes as a node, and returns it. */
template <class Real>
SHEAF_INLINE gpu_box<Real> store_union(const gpu_tree &tree, int level, int32_t node,
                                       gpu_box<Real> box) {
    uint32_t at = (uint32_t)(tree.shape.first[level] + node);
    box_group<Real> &group = ((box_group<Real> *)tree.groups)[at / WARP];
#pragma unroll
    for (int a = 0; a < 3; a++) {
        box.lo[a] = sheaf_warp_min(box.lo[a]);
        box.hi[a] = sheaf_warp_max(box.hi[a]);
        if (!sheaf_lane()) {
            group.lo[a][at % WARP] = box.lo[a];
            group.hi[a][at % WARP] = box.hi[a];
        }
    }
    return box;
}

/* A warp fills a leaf with the caller's points, a lane for each; a negative index pads. Returns the
 * leaf's box. */
template <class Real>
SHEAF_INLINE gpu_box<Real> place_leaf(const sheaf_points &points, const gpu_tree &tree,
                                      int32_t leaf, int32_t index) {
    gpu_point<Real> point = {{(Real)NAN, (Real)NAN, (Real)NAN}, index};
    gpu_box<Real> box = empty_box<Real>();
    double xyz[3];
    if (index >= 0 && sheaf_source_read(&points, index, xyz)) {
#pragma unroll
        for (int a = 0; a < 3; a++)
            point.xyz[a] = box.lo[a] = box.hi[a] = (Real)xyz[a];
    }
    ((gpu_point<Real> *)tree.points)[leaf * WARP + (int)sheaf_lane()] = point;
    return store_union(tree, 0, leaf, box);
}

#endif
