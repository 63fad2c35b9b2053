/* The walk for equal balls. The points of the leaves that it reaches are filtered by the queries'
 * box and packed into chunks of 32, and each chunk is tested against all the queries at once.
 *
 * Real is float when all coordinates are and the ball is narrow, and otherwise double. */
#ifndef SHEAF_SEARCH_WALK_GPU_CUH
#define SHEAF_SEARCH_WALK_GPU_CUH

#include "search/descend_gpu.cuh"

/* Queries that span a gap have a box that reaches far more than they do. Once a warp has met this
 * many leaves, it tests each further box against the queries themselves. */
enum { CAREFUL_AFTER = 64 };

/* One for each warp, in shared memory. */
template <class Real>
struct walk_stage {
    gpu_point<Real> candidates[3 * WARP]; /* With their place in the tree for an index. */
    float4 chunk[WARP];
};

template <class Real, class Limits>
struct walk {
    Limits limits;
    walk_stage<Real> *stage;
    int32_t leaf;
    gpu_point<Real> query;
    bool live; /* Whether this lane has a finite query. */
    gpu_box<Real> box;
    local_queries<Real> local;
    int held;        /* Candidates that wait in the stage. */
    uint32_t tested; /* Those before them. */
    int32_t leaves_met;
};

SHEAF_INLINE float square_sum(const float d[3]) {
    return fmaf(d[0], d[0], fmaf(d[1], d[1], d[2] * d[2]));
}

SHEAF_INLINE double square_sum(const double d[3]) {
    return sheaf_square_sum(d[0], d[1], d[2]);
}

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
#pragma unroll
    for (int a = 0; a < 3; a++)
        gap[a] = fmax((Real)0, fmax(box.lo[a] - from.hi[a], from.lo[a] - box.hi[a]));
    /* An empty box is infinitely far, which an infinite radius reaches. */
    return may_match(ball, gap) && (sizeof(Real) == sizeof(float) || box.lo[0] <= box.hi[0]);
}

/* Small enough that balls are likely to cover it whole or miss it. */
template <class Real>
SHEAF_INLINE bool box_is_small(const sheaf_ball &ball, const gpu_box<Real> &box) {
    Real size[3] = {box.hi[0] - box.lo[0], box.hi[1] - box.lo[1], box.hi[2] - box.lo[2]};
    return may_match(ball, size);
}

/* Tests one node against each query. Returns whether the walk must enter it. */
template <class Real, class Limits, class Sink>
SHEAF_INLINE bool examine(const gpu_search &search, walk<Real, Limits> *w, Sink *sink, int level,
                          int32_t node) {
    gpu_box<Real> box = load_box<Real>(search.tree, level, node);
    bool reached = place_matches<false>(search.ball.ball, w->query.xyz, box);
    if (!__any_sync(ALL_LANES, reached))
        return false;
    if constexpr (Sink::TAKES_WHOLE_NODES) {
        if (!__any_sync(ALL_LANES,
                        reached && !place_matches<true>(search.ball.ball, w->query.xyz, box)))
            return !take_whole(search, w->limits, w->leaf, sink, level, node, reached);
    }
    return true;
}

/* Returns which of a parent's 32 children on `level` the walk must enter. */
template <class Real, class Limits, class Sink>
SHEAF_INLINE uint32_t visit(const gpu_search &search, walk<Real, Limits> *w, Sink *sink, int level,
                            int32_t parent) {
    gpu_box<Real> child = load_box<Real>(search.tree, level, parent, sheaf_lane());
    uint32_t enter = __ballot_sync(ALL_LANES, box_reaches(search.ball.ball, w->box, child)) &
                     children_in(w->limits, level, parent);
    if (!level)
        w->leaves_met += __popc(enter);
    uint32_t suspects = enter;
    if (w->leaves_met <= CAREFUL_AFTER)
        suspects &= Sink::TAKES_WHOLE_NODES
                        ? __ballot_sync(ALL_LANES, box_is_small(search.ball.ball, child))
                        : 0;
    while (suspects) {
        int k = take_highest(&suspects);
        if (!examine(search, w, sink, level, parent * WARP + k))
            enter ^= 1u << k;
    }
    return enter;
}

template <class Real, class Limits>
SHEAF_INLINE int next_child(const gpu_search &, walk<Real, Limits> *, int, int32_t,
                            uint32_t *children) {
    return take_highest(children);
}

/* Tests `count` of the held candidates, from `first`. */
template <class Real, class Limits, class Sink>
SHEAF_INLINE void test_chunk(const gpu_search &search, walk<Real, Limits> *w, Sink *sink, int first,
                             int count) {
    __syncwarp(); /* Other lanes gathered them. */
    bool present = (int)sheaf_lane() < count;
    gpu_point<Real> candidate = w->stage->candidates[first + (present ? (int)sheaf_lane() : 0)];
    int32_t tag = search.tag_positions ? candidate.index
                                       : load_point<Real>(search.tree, candidate.index).index;
    uint32_t mask =
        hit_mask(search.ball, w->local, w->query.xyz, candidate.xyz, present, w->stage->chunk);
    mask = keep_hits(search, w->limits, w->leaf, mask, candidate.index, present);
    w->tested += (uint32_t)count;
    sink_hits(sink, mask, tag);
}

/* Tests the whole chunks, and moves the candidates that are left to the front. */
template <class Real, class Limits, class Sink>
SHEAF_INLINE void test_whole_chunks(const gpu_search &search, walk<Real, Limits> *w, Sink *sink) {
    int first = 0;
#pragma unroll 1
    for (; w->held >= WARP; first += WARP, w->held -= WARP)
        test_chunk(search, w, sink, first, WARP);
    if ((int)sheaf_lane() < w->held)
        w->stage->candidates[sheaf_lane()] = w->stage->candidates[first + (int)sheaf_lane()];
    __syncwarp(); /* New candidates may take the places just read. */
}

template <class Real, class Limits>
SHEAF_INLINE void gather_candidate(const gpu_search &search, walk<Real, Limits> *w,
                                   gpu_point<Real> point, int32_t position, bool wanted) {
    bool near = wanted & has_point(w->limits, position) &
                point_reaches(search.ball.ball, point.xyz, w->box);
    uint32_t kept = __ballot_sync(ALL_LANES, near);
    point.index = position;
    if (near)
        w->stage->candidates[w->held + rank_in(kept)] = point;
    w->held += __popc(kept);
}

/* Takes the leaves two at a time, so that their loads overlap. */
template <class Real, class Limits, class Sink>
SHEAF_INLINE void scan_leaves(const gpu_search &search, walk<Real, Limits> *w, Sink *sink,
                              int32_t first, uint32_t leaves) {
    int32_t base = first * WARP + (int)sheaf_lane();
    while (leaves) {
        int32_t one = base + take_highest(&leaves) * WARP;
        int32_t other = leaves ? base + take_highest(&leaves) * WARP : one;
        gpu_point<Real> point = load_point<Real>(search.tree, one);
        gpu_point<Real> other_point = load_point<Real>(search.tree, other);
        gather_candidate(search, w, point, one, true);
        gather_candidate(search, w, other_point, other, other != one);
        if (w->held >= WARP)
            test_whole_chunks(search, w, sink);
    }
}

/* The box around the live queries. */
template <class Real>
SHEAF_INLINE gpu_box<Real> box_of(const gpu_search &search, const walk<Real, no_limits> *w) {
    return load_box<Real>(search.queries, 0, w->leaf);
}

template <class Real>
SHEAF_INLINE gpu_box<Real> box_of(const gpu_search &, const walk<Real, pass_limits> *w) {
    const Real far = (Real)INFINITY;
    gpu_box<Real> box;
#pragma unroll
    for (int a = 0; a < 3; a++) {
        box.lo[a] = sheaf_warp_min(w->live ? w->query.xyz[a] : far);
        box.hi[a] = sheaf_warp_max(w->live ? w->query.xyz[a] : -far);
    }
    return box;
}

/* Searches for the queries of one leaf, of which `query` is this lane's, or NaN. Returns the number
 * of candidates that each was tested against. */
template <class Real, class Limits, class Sink>
SHEAF_INLINE uint32_t walk_balls(const gpu_search &search, const Limits &limits, int32_t leaf,
                                 gpu_point<Real> query, walk_stage<Real> *stage, Sink *sink) {
    walk<Real, Limits> w = {};
    w.limits = limits;
    w.stage = stage;
    w.leaf = leaf;
    w.query = query;
    w.live = query.xyz[0] == query.xyz[0];
    w.box = box_of(search, &w);
    if (!__any_sync(ALL_LANES, w.live))
        return 0;
    w.local = localise(search.ball, w.box, query.xyz, w.live);
    descend(search, &w, sink);
    if (w.held)
        test_chunk(search, &w, sink, 0, w.held);
    return w.tested;
}

#endif
