/* What the two GPU builders share. Each finds the points of every twig, and twig_gpu.cuh does the
 * rest. */
#ifndef SHEAF_TREE_BUILD_BUILD_GPU_CUH
#define SHEAF_TREE_BUILD_BUILD_GPU_CUH

#include "tree/build/box_gpu.cuh"

enum { BUILD_BLOCK = 256 };

/* Each writes the whole of a tree that has more than one twig. */
sheaf_status sheaf_build_kd_gpu(sheaf_context *ctx, const sheaf_points *points, sheaf_clouds clouds,
                                gpu_tree tree);
sheaf_status sheaf_build_curve_gpu(sheaf_context *ctx, const sheaf_points *points,
                                   sheaf_clouds clouds, gpu_tree tree);

/* Boxes this level and those above it. */
sheaf_status sheaf_box_levels(sheaf_context *ctx, const gpu_tree &tree, int level);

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
SHEAF_INLINE void store_box(const gpu_tree &tree, int level, int32_t node,
                            const gpu_box<Real> &box) {
    uint32_t at = (uint32_t)(tree.levels.first[level] + node);
    box_group<Real> &group = ((box_group<Real> *)tree.groups)[at / WARP];
#pragma unroll
    for (int a = 0; a < 3; a++) {
        group.lo[a][at % WARP] = box.lo[a];
        group.hi[a][at % WARP] = box.hi[a];
    }
}

/* One of the caller's points, whose type is Real. It only loads, so that many can be in flight. */
template <class Real>
SHEAF_INLINE gpu_point<Real> read_point(const sheaf_points &points, int32_t index) {
    const char *at = (const char *)points.data + index * points.stride;
    gpu_point<Real> point = {{0, 0, 0}, index};
#pragma unroll
    for (int a = 0; a < 3; a++)
        if (a < points.dims)
            point.xyz[a] = __ldg((const Real *)(at + a * points.axis_stride));
    return point;
}

template <class Real>
SHEAF_INLINE bool is_finite(const gpu_point<Real> &point) {
    const Real far = (Real)INFINITY;
    return fabs(point.xyz[0]) < far && fabs(point.xyz[1]) < far && fabs(point.xyz[2]) < far;
}

template <class Real>
SHEAF_INLINE gpu_point<Real> as_stored(const gpu_point<Real> &point) {
    return is_finite(point) ? point : no_point<Real>(point.index);
}

/* Every thread of a grid that reads all `count` points says how many of its own are not finite.
 * *finite starts at zero. Counting those makes atomics rare. */
SHEAF_INLINE void count_finite(int32_t *finite, int32_t count, int32_t spoilt) {
    int32_t change = (grid_warp() ? 0 : count) - sheaf_warp_sum(spoilt);
    if (change && !sheaf_lane())
        atomicAdd(finite, change);
}

#endif
