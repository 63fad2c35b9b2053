/* Equal balls as the shape of the GPU's walk. Real is float only if the ball is narrow too. With no
 * shift, boxes are judged in Real, which errs on the safe side. */
#ifndef SHEAF_SEARCH_SHAPE_BALL_GPU_CUH
#define SHEAF_SEARCH_SHAPE_BALL_GPU_CUH

#include "search/shape/group_gpu.cuh"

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

template <class Real, passes PASSES>
struct balls : group<Real, PASSES> {
    static constexpr bool EQUAL_BALLS = true, FRAMED = true;
    local_queries<Real> local;
};

template <class Real, passes PASSES>
SHEAF_INLINE bool load_group(const gpu_search &search, balls<Real, PASSES> *s,
                             gpu_point<Real> query) {
    bool whole_leaf = PASSES == ONE_PASS && search.group_bits == WARP_BITS;
    set_own_box(*s, whole_leaf ? load_box<Real>(search.queries, 0, s->leaf) : warp_box(query));
    return __any_sync(ALL_LANES, s->live);
}

template <class Real, passes PASSES>
SHEAF_INLINE void begin_pass(const gpu_search &search, balls<Real, PASSES> *s) {
    float growth;
    float3 q = fit_frame(search, *s, search.ball, own_box(*s), &s->local, &growth);
    set_rows(&s->local, q, search.ball.r2 * growth * growth, s->live, &s->stage->factors);
}

template <class Real, passes PASSES>
SHEAF_INLINE double images_radius(const gpu_search &search, const balls<Real, PASSES> &) {
    return search.ball.ball.r;
}

template <class Real, passes PASSES>
SHEAF_INLINE bool group_reaches(const gpu_search &search, const balls<Real, PASSES> &s, int,
                                int32_t, const gpu_box<Real> &box) {
    return is_shifted(s) ? exactly_reaches(s, own_box(s), box, search.ball.ball.r2)
                         : box_reaches(search.ball.ball, own_box(s), box);
}

template <class Real, passes PASSES>
SHEAF_INLINE bool is_small(const gpu_search &search, const balls<Real, PASSES> &,
                           const gpu_box<Real> &box) {
    Real size[3] = {box.hi[0] - box.lo[0], box.hi[1] - box.lo[1], box.hi[2] - box.lo[2]};
    return may_match(search.ball.ball, size);
}

template <class Real, passes PASSES>
SHEAF_INLINE bool is_wide(const gpu_search &search, const balls<Real, PASSES> &s) {
    return !is_small(search, s, own_box(s));
}

template <bool FARTHEST, class Real, passes PASSES>
SHEAF_INLINE bool place_matches(const gpu_search &search, const balls<Real, PASSES> &s,
                                const gpu_box<Real> &box) {
    gpu_point<Real> query = own_query(search, s);
    return is_shifted(s)
               ? s.live && exact_square<FARTHEST>(s, box_of(query), box) <= search.ball.ball.r2
               : place_matches<FARTHEST>(search.ball.ball, query.xyz, box);
}

template <class Real, passes PASSES>
SHEAF_INLINE bool query_reaches(const gpu_search &search, const balls<Real, PASSES> &s, int,
                                int32_t, const gpu_box<Real> &box) {
    return place_matches<false>(search, s, box);
}

template <class Real, passes PASSES>
SHEAF_INLINE bool query_encloses(const gpu_search &search, const balls<Real, PASSES> &s,
                                 const gpu_box<Real> &box) {
    return place_matches<true>(search, s, box);
}

/* Each lane brings a box. Returns those that some query may reach, with no shift. */
template <class Real, passes PASSES>
SHEAF_INLINE uint32_t boxes_reached(const gpu_search &search, const balls<Real, PASSES> &s,
                                    const gpu_box<Real> &box) {
    gpu_point<Real> own = own_query(search, s);
    bool reached = false;
#pragma unroll 4
    for (int k = 0; k < WARP; k++) {
        Real query[3];
#pragma unroll
        for (int a = 0; a < 3; a++)
            query[a] = __shfl_sync(ALL_LANES, own.xyz[a], k);
        reached |= point_reaches(search.ball.ball, query, box);
    }
    return __ballot_sync(ALL_LANES, reached);
}

template <class Real, passes PASSES>
SHEAF_INLINE bool admit(const gpu_search &, const balls<Real, PASSES> &s, gpu_point<Real> point,
                        int32_t, float3 *local) {
    *local = to_local(*s.local.map, point.xyz);
    return may_reach(*s.local.map, *local);
}

template <class Real, passes PASSES>
SHEAF_INLINE bool admit_unframed(const gpu_search &search, const balls<Real, PASSES> &s,
                                 int32_t position) {
    gpu_point<Real> point = load_point<Real>(search.tree, position);
    return is_shifted(s) ? group_reaches(search, s, -1, position, box_of(point))
                         : point_reaches(search.ball.ball, point.xyz, own_box(s));
}

template <class Real, passes PASSES>
SHEAF_INLINE uint32_t test_candidates(const gpu_search &search, const balls<Real, PASSES> &s,
                                      candidate mine, bool present) {
    uint32_t mask = 0, doubtful = ALL_LANES;
    if (serves(s.local))
        mask = likely_hits(s.local, mine.local, present, &s.stage->factors, &doubtful);
    if (!doubtful)
        return mask;
    return exact_hits(search, s, mine.position, present, doubtful, mask,
                      [&](int) { return search.ball.ball.r2; });
}

#endif
