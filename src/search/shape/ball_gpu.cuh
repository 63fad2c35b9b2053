/* Which boxes a ball reaches or encloses. Float32 errs on the safe side of each. */
#ifndef SHEAF_SEARCH_SHAPE_BALL_GPU_CUH
#define SHEAF_SEARCH_SHAPE_BALL_GPU_CUH

#include "search/shape/gaps_gpu.cuh"

/* Whether a pair with these gaps, or greater ones, can match. */
template <class Real>
SHEAF_INLINE bool may_match(const sheaf_ball &ball, const Real gap[3]) {
    return square_sum(gap) <= (sizeof(Real) == sizeof(float) ? (Real)ball.outer : (Real)ball.r2);
}

/* Whether every pair with these gaps, or smaller ones, matches. */
template <class Real>
SHEAF_INLINE bool must_match(const sheaf_ball &ball, const Real gap[3]) {
    return square_sum(gap) <= (sizeof(Real) == sizeof(float) ? (Real)ball.inner : (Real)ball.r2);
}

/* False for a NaN point. */
template <class Real>
SHEAF_INLINE bool point_reaches(const sheaf_ball &ball, const Real xyz[3],
                                const gpu_box<Real> &box) {
    Real gap[3];
    nearest_gaps(xyz, box, gap);
    return may_match(ball, gap);
}

/* What the formula says of the nearest place in a box, or the farthest. Float32 must not leave it
 * in doubt, or heaps of duplicates that are exactly r apart would be tested pair by pair. */
template <bool FARTHEST, class Real>
SHEAF_INLINE bool place_matches(const sheaf_ball &ball, const Real xyz[3],
                                const gpu_box<Real> &box) {
    Real gap[3];
    FARTHEST ? farthest_gaps(xyz, box, gap) : nearest_gaps(xyz, box, gap);
    if (must_match(ball, gap) || !may_match(ball, gap))
        return must_match(ball, gap);
    double exact[3];
    FARTHEST ? farthest_gaps(xyz, box, exact) : nearest_gaps(xyz, box, exact);
    return must_match(ball, exact);
}

template <class Real>
SHEAF_INLINE bool box_reaches(const sheaf_ball &ball, const gpu_box<Real> &from,
                              const gpu_box<Real> &box) {
    Real gap[3];
    nearest_gaps(from, box, gap);
    /* An empty box is infinitely far, which an infinite radius reaches. */
    return may_match(ball, gap) && (sizeof(Real) == sizeof(float) || box.lo[0] <= box.hi[0]);
}

template <class Real>
SHEAF_INLINE bool box_encloses(const sheaf_ball &ball, const gpu_box<Real> &from,
                               const gpu_box<Real> &box) {
    Real gap[3];
    farthest_gaps(from, box, gap);
    return must_match(ball, gap);
}

/* Small enough that balls are likely to cover it whole or miss it. */
template <class Real>
SHEAF_INLINE bool box_is_small(const sheaf_ball &ball, const gpu_box<Real> &box) {
    Real size[3] = {box.hi[0] - box.lo[0], box.hi[1] - box.lo[1], box.hi[2] - box.lo[2]};
    return may_match(ball, size);
}

#endif
