/* Boxes as the shape of the GPU's walk. Real holds the points and the corners as they are, so every
 * test is exact, and there is no frame. */
#ifndef SHEAF_SEARCH_SHAPE_BOX_GPU_CUH
#define SHEAF_SEARCH_SHAPE_BOX_GPU_CUH

#include "search/shape/group_gpu.cuh"

template <class Real, passes PASSES>
struct boxes : group<Real, PASSES> {
    static constexpr bool EQUAL_BALLS = false, FRAMED = false;
    gpu_box<Real> own; /* Inside out unless this lane is live. */
};

/* Whether two boxes meet. With the second inside out, whether it lies within the first. */
template <class Real>
SHEAF_INLINE bool boxes_meet(const gpu_box<Real> &box, const Real lo[3], const Real hi[3]) {
    bool meet = true;
#pragma unroll
    for (int a = 0; a < 3; a++)
        meet &= (box.lo[a] <= hi[a]) & (lo[a] <= box.hi[a]);
    return meet;
}

template <class Real, passes PASSES>
SHEAF_INLINE bool load_group(const gpu_search &search, boxes<Real, PASSES> *s,
                             gpu_point<Real> query) {
    double lo[3] = {0, 0, 0}, hi[3] = {0, 0, 0};
    if (s->live) {
        sheaf_source_read(&search.scope.lower, query.index, lo);
        sheaf_source_read(&search.scope.upper, query.index, hi);
    }
    s->live &= lo[0] <= hi[0] && lo[1] <= hi[1] && lo[2] <= hi[2];
    s->own = empty_box<Real>();
#pragma unroll
    for (int a = 0; s->live && a < 3; a++) { /* Zeros get the signs that test_candidates needs. */
        s->own.lo[a] = lo[a] == 0 ? (Real)-0.0 : (Real)lo[a];
        s->own.hi[a] = hi[a] == 0 ? (Real)0.0 : (Real)hi[a];
    }
    set_own_box(*s, warp_box(s->own));
    return __any_sync(ALL_LANES, s->live);
}

template <class Real, passes PASSES>
SHEAF_INLINE void begin_pass(const gpu_search &, boxes<Real, PASSES> *) {}

template <class Real, passes PASSES>
SHEAF_INLINE bool group_reaches(const gpu_search &, const boxes<Real, PASSES> &s, int, int32_t,
                                const gpu_box<Real> &box) {
    /* An infinite box meets even the padding, which is inside out. */
    return boxes_meet(own_box(s), box.lo, box.hi) & (box.lo[0] <= box.hi[0]);
}

template <class Real, passes PASSES>
SHEAF_INLINE bool is_small(const gpu_search &, const boxes<Real, PASSES> &s,
                           const gpu_box<Real> &box) {
    return boxes_meet(own_box(s), box.hi, box.lo);
}

/* Boxes of any size and form may share a group. */
template <class Real, passes PASSES>
SHEAF_INLINE bool is_wide(const gpu_search &, const boxes<Real, PASSES> &) {
    return true;
}

template <class Real, passes PASSES>
SHEAF_INLINE bool query_reaches(const gpu_search &, const boxes<Real, PASSES> &s, int, int32_t,
                                const gpu_box<Real> &box) {
    return boxes_meet(s.own, box.lo, box.hi);
}

template <class Real, passes PASSES>
SHEAF_INLINE bool query_encloses(const gpu_search &, const boxes<Real, PASSES> &s,
                                 const gpu_box<Real> &box) {
    return boxes_meet(s.own, box.hi, box.lo);
}

template <class Real, passes PASSES>
SHEAF_INLINE bool admit(const gpu_search &, const boxes<Real, PASSES> &s, gpu_point<Real> point,
                        int32_t, float3 *local) {
    *local = make_float3(0, 0, 0);
    return boxes_meet(own_box(s), point.xyz, point.xyz);
}

SHEAF_INLINE uint32_t sign_word(float x) {
    return __float_as_uint(x);
}

SHEAF_INLINE uint32_t sign_word(double x) {
    return (uint32_t)((uint64_t)__double_as_longlong(x) >> 32);
}

/* Subtractions run at twice the rate of comparisons, and a difference's sign is exact. */
template <class Real, passes PASSES>
SHEAF_INLINE uint32_t test_candidates(const gpu_search &search, const boxes<Real, PASSES> &s,
                                      candidate mine, bool present) {
    struct alignas(16) axis {
        Real of[WARP];
    } *axes = (axis *)s.stage->axes;
    gpu_point<Real> point = load_point<Real>(search.tree, mine.position);
#pragma unroll
    for (int a = 0; a < 3; a++)
        axes[a].of[sheaf_lane()] = point.xyz[a];
    __syncwarp();
    uint32_t outside = 0;
#pragma unroll
    for (int k = WARP - 1; k >= 0; k--) {
        uint32_t signs = 0;
#pragma unroll
        for (int a = 0; a < 3; a++)
            signs |=
                sign_word(axes[a].of[k] - s.own.lo[a]) | sign_word(s.own.hi[a] - axes[a].of[k]);
        outside = __funnelshift_l(signs, outside, 1);
    }
    return ~outside & __ballot_sync(ALL_LANES, present);
}

#endif
