/* Searching a tree from your own kernel, producer or CPU thread, for a query that it has just
 * computed. The answers are exactly those of sheaf/search.h.
 *
 *     __global__ void count(sheaf_view tree, double radius, int *counts) {
 *         const double centre[3] = {...};
 *         int found = 0;
 *         SHEAF_FOR_NEIGHBOURS(hit, sheaf_region_ball(&tree, 0, centre, radius))
 *             found += hit.index % 2;
 *         ...
 *     }
 *
 * This is C11, and also compiles under nvcc and NVRTC, for both devices. Only sheaf_tree_view needs
 * the library. Do not use -ffast-math or --use_fast_math. Of what is in sheaf/query/, only the
 * names that this file mentions are public. */
#ifndef SHEAF_QUERY_H
#define SHEAF_QUERY_H

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) ||                                     \
    (defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__)
#error "sheaf/query.h would give wrong hits under -ffast-math: add -fno-fast-math for this file"
#endif

#include "query/nearest.h"
#include "query/thread.h"

#ifdef __CUDACC__
#include "query/warp.h"
#endif

#ifndef __CUDACC_RTC__
#include "tree.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Gives a view of a tree: a small struct, in host memory, that a kernel takes by value. The tree
 * has at most 3 dimensions and no boxsize. Kernels on the context's stream may use the view at
 * once, and the call does not wait for the GPU.
 *
 * Any number of threads may read through a view, but only on the tree's device, and only until the
 * tree is refitted or destroyed. Nothing checks those two. */
SHEAF_API sheaf_status sheaf_tree_view(sheaf_context *ctx, const sheaf_tree *tree,
                                       sheaf_view *view);

#ifdef __cplusplus
}
#endif
#endif

/* The finite points have *positions* from 0 to sheaf_view_finite(view) - 1, in the tree's order.
 * sheaf_view_id(view, position) is the caller's index of one, and sheaf_view_point(view, position,
 * xyz) gives its three coordinates, wrapped into any periodic cell.
 *
 * A sheaf_region is what a query covers. It keeps the pointer to the view. Coordinates have the
 * tree's number of dimensions, and `cloud` is 0 unless the tree is a batch. A region holds nothing
 * if its `status` is not SHEAF_OK. */

/* The points within a radius, which is from zero to infinity. It is empty for a centre that is not
 * finite. */
SHEAF_ANYWHERE_ sheaf_region sheaf_region_ball(const sheaf_view *view, int32_t cloud,
                                               const double *centre, double radius) {
    return sheaf_ball_at_(view, cloud, centre, radius);
}

/* The same around the tree's own point at a position, in its cloud. It holds that point too, and
 * has its `index`. If there is no such position it is empty, with an index of -1. */
SHEAF_ANYWHERE_ sheaf_region sheaf_region_around(const sheaf_view *view, int64_t position,
                                                 double radius) {
    return sheaf_ball_around_(view, view, position < sheaf_view_finite(view) ? position : -1,
                              radius);
}

/* The points with lower <= x <= upper on every axis, in a tree with no periodic cell. */
SHEAF_ANYWHERE_ sheaf_region sheaf_region_box(const sheaf_view *view, int32_t cloud,
                                              const double *lower, const double *upper) {
    return sheaf_box_between_(view, cloud, lower, upper);
}

/* The region if it is wanted, and otherwise nothing: for a lane that has no query. */
SHEAF_ANYWHERE_ sheaf_region sheaf_region_if(bool wanted, sheaf_region region) {
    region.is_empty_ |= !wanted;
    return region;
}

/* A loop over the points of a region, with `hit` as a new sheaf_neighbour. The thread walks alone,
 * so the loop may be anywhere, nested too, and may be left in any way. The order depends only on
 * the tree. */
#define SHEAF_FOR_NEIGHBOURS(hit, region)                                                          \
    for (sheaf_thread_walk_ hit##_walk_ = sheaf_thread_begin_(region);                             \
         sheaf_thread_advance_(&hit##_walk_);)                                                     \
        for (sheaf_neighbour hit; sheaf_thread_hit_(&hit##_walk_, &(hit));                         \
             hit##_walk_.mask &= hit##_walk_.mask - 1)

/* The same hits in the same order, from a walk that a warp shares. It is several times as fast if
 * the lanes' regions are near each other, and slower if they are not. `stage` points to the warp's
 * own sheaf_warp_stage, in shared memory.
 *
 * All 32 lanes must reach the loop, with regions of one tree that are all balls or all boxes. A
 * lane may leave it only by `break`, and the body runs in divergent code. On a CPU, where there are
 * no warps, it is the loop above. */
#ifdef __CUDACC__
#define SHEAF_WARP_FOR_NEIGHBOURS(hit, region, stage)                                              \
    for (sheaf_detail::warp_walk hit##_walk_(region, stage); hit##_walk_.advance();)               \
        for (sheaf_neighbour hit; hit##_walk_.peek(&(hit)); hit##_walk_.pop())
#else
typedef struct sheaf_warp_stage {
    char unused_;
} sheaf_warp_stage;

#define SHEAF_WARP_FOR_NEIGHBOURS(hit, region, stage)                                              \
    SHEAF_FOR_NEIGHBOURS (hit, ((void)(stage), (region)))
#endif

/* Writes the k points of a ball that are nearest to its centre, nearest first, with ties by index
 * and then by shift. Returns how many there are, or minus a sheaf_status. The thread walks alone.
 */
SHEAF_ANYWHERE_ int sheaf_region_nearest(sheaf_region ball, int k, sheaf_neighbour *nearest) {
    return sheaf_find_nearest_(&ball, k, nearest);
}

#endif
