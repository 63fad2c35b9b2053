/* Making and joining boxes, for the GPU's builders and walks. */
#ifndef SHEAF_TREE_BUILD_BOX_GPU_CUH
#define SHEAF_TREE_BUILD_BOX_GPU_CUH

#include "tree/build/curve.h"
#include "tree/layout_gpu.cuh"

template <class Real>
SHEAF_INLINE gpu_box<Real> empty_box() {
    const Real far = (Real)INFINITY;
    gpu_box<Real> box = {{far, far, far}, {-far, -far, -far}};
    return box;
}

template <class Real>
SHEAF_INLINE sheaf_bounds bounds_of(const gpu_box<Real> &box) {
    return {{box.lo[0], box.lo[1], box.lo[2]}, {box.hi[0], box.hi[1], box.hi[2]}};
}

template <class Real>
SHEAF_INLINE gpu_box<Real> box_of(gpu_point<Real> point) {
    const Real *xyz = point.xyz;
    return {{xyz[0], xyz[1], xyz[2]}, {xyz[0], xyz[1], xyz[2]}};
}

/* `known` is not NaN, and wins if the other is. In float64 that takes half the steps of a fmin. */
template <class Real>
SHEAF_INLINE Real lesser(Real known, Real other) {
    return sizeof(Real) == sizeof(float) ? min(known, other) : other < known ? other : known;
}

template <class Real>
SHEAF_INLINE Real greater(Real known, Real other) {
    return sizeof(Real) == sizeof(float) ? max(known, other) : other > known ? other : known;
}

/* NaN adds nothing. */
template <class Real>
SHEAF_INLINE void box_add(gpu_box<Real> *box, const gpu_box<Real> &other) {
#pragma unroll
    for (int a = 0; a < 3; a++) {
        box->lo[a] = lesser(box->lo[a], other.lo[a]);
        box->hi[a] = greater(box->hi[a], other.hi[a]);
    }
}

/* The box around the lanes' boxes. */
template <class Real>
SHEAF_INLINE gpu_box<Real> warp_box(gpu_box<Real> box) {
#pragma unroll
    for (int a = 0; a < 3; a++) {
        box.lo[a] = sheaf_warp_min(box.lo[a]);
        box.hi[a] = sheaf_warp_max(box.hi[a]);
    }
    return box;
}

/* The box around the lanes' points, of which some may be NaN. */
template <class Real>
SHEAF_INLINE gpu_box<Real> warp_box(gpu_point<Real> point) {
    gpu_box<Real> box = empty_box<Real>();
    box_add(&box, box_of(point));
    return warp_box(box);
}

#endif
