/* The gaps between points and boxes, and their squares. Every step is monotonic, so the gaps to a
 * box give no more than those to any point in it. */
#ifndef SHEAF_SEARCH_SHAPE_GAPS_GPU_CUH
#define SHEAF_SEARCH_SHAPE_GAPS_GPU_CUH

#include "sheaf/query/ball.h"
#include "tree/build/box_gpu.cuh"

SHEAF_INLINE float square_sum(const float d[3]) {
    return fmaf(d[0], d[0], fmaf(d[1], d[1], d[2] * d[2]));
}

SHEAF_INLINE double square_sum(const double d[3]) {
    return sheaf_square_sum(d[0], d[1], d[2]);
}

/* The gaps from a point to the nearest and the farthest place in a box, worked out as T. */
template <class T, class Real>
SHEAF_INLINE void nearest_gaps(const Real xyz[3], const gpu_box<Real> &box, T gap[3]) {
#pragma unroll
    for (int a = 0; a < 3; a++)
        gap[a] = (T)xyz[a] - (T)fmin(fmax(xyz[a], box.lo[a]), box.hi[a]);
}

template <class T, class Real>
SHEAF_INLINE void farthest_gaps(const Real xyz[3], const gpu_box<Real> &box, T gap[3]) {
#pragma unroll
    for (int a = 0; a < 3; a++)
        gap[a] = fmax((T)box.hi[a] - (T)xyz[a], (T)xyz[a] - (T)box.lo[a]);
}

/* The same from any place in another box. */
template <class Real>
SHEAF_INLINE void nearest_gaps(const gpu_box<Real> &from, const gpu_box<Real> &box, Real gap[3]) {
#pragma unroll
    for (int a = 0; a < 3; a++)
        gap[a] = greater(greater((Real)0, box.lo[a] - from.hi[a]), from.lo[a] - box.hi[a]);
}

template <class Real>
SHEAF_INLINE void farthest_gaps(const gpu_box<Real> &from, const gpu_box<Real> &box, Real gap[3]) {
#pragma unroll
    for (int a = 0; a < 3; a++)
        gap[a] = fmax(box.hi[a] - from.lo[a], from.hi[a] - box.lo[a]);
}

#endif
