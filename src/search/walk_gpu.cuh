/* The walk for equal balls. The points of the leaves that it reaches are filtered by the queries'
 * box and packed into chunks of 32, and each chunk is tested against all the queries at once.
 *
 * Real is float when all coordinates are and the ball is narrow, and otherwise double. */
#ifndef SHEAF_SEARCH_WALK_GPU_CUH
#define SHEAF_SEARCH_WALK_GPU_CUH

#include "search/descend_gpu.cuh"
#include "search/gaps_gpu.cuh"

/* Queries that span a gap have a box that reaches far more than they do. Once a warp has met this
 * many leaves, it tests each further box against the queries themselves. */
enum { CAREFUL_AFTER = 64 };

struct alignas(16) candidate {
    float3 local;
    int32_t position;
};

/* One for each warp, in shared memory. */
struct walk_stage {
    candidate candidates[3 * WARP];
    factor_stage chunk;
};

template <class Real, class Limits>
struct walk {
    Limits limits;
    walk_stage *stage;
    int32_t leaf;
    bool live; /* Whether this lane has a query, which is then finite. */
    gpu_box<Real> box;
    local_queries<Real> local;
    int held;        /* Candidates that wait in the stage. */
    uint32_t tested; /* Those before them. */
    int32_t leaves_met;
    int32_t twig; /* This lane's in the list. */
};

/* It is seldom needed, so it takes no registers. */
template <class Real, class Limits>
SHEAF_INLINE gpu_point<Real> own_query(const gpu_search &search, const walk<Real, Limits> *w) {
    gpu_point<Real> query = load_point<Real>(search.queries, w->leaf * WARP + (int)sheaf_lane());
    if (!w->live)
        query.xyz[0] = query.xyz[1] = query.xyz[2] = (Real)NAN;
    return query;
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
    gpu_point<Real> query = own_query(search, w);
    bool reached = place_matches<false>(search.ball.ball, query.xyz, box);
    if (!__any_sync(ALL_LANES, reached))
        return false;
    if constexpr (Sink::TAKES_WHOLE_NODES) {
        if (!__any_sync(ALL_LANES,
                        reached && !place_matches<true>(search.ball.ball, query.xyz, box)))
            return !take_whole(search, w->limits, w->leaf, sink, level, node, reached);
    }
    return true;
}

/* Each lane brings a node of `level`. Returns which of the `wanted` the walk must enter. */
template <class Real, class Limits, class Sink>
SHEAF_INLINE uint32_t sift(const gpu_search &search, walk<Real, Limits> *w, Sink *sink, int level,
                           int32_t node, uint32_t wanted) {
    gpu_box<Real> box = load_box<Real>(search.tree, level, node);
    uint32_t enter = __ballot_sync(ALL_LANES, box_reaches(search.ball.ball, w->box, box)) & wanted;
    if (!level)
        w->leaves_met += __popc(enter);
    uint32_t suspects = enter;
    if (w->leaves_met <= CAREFUL_AFTER)
        suspects &= Sink::TAKES_WHOLE_NODES
                        ? __ballot_sync(ALL_LANES, box_is_small(search.ball.ball, box))
                        : 0;
    while (suspects) {
        int k = take_highest(&suspects);
        if (!examine(search, w, sink, level, __shfl_sync(ALL_LANES, node, k)))
            enter ^= 1u << k;
    }
    return enter;
}

template <class Real, class Limits>
SHEAF_INLINE bool has_list(const walk<Real, Limits> *w) {
    return __any_sync(ALL_LANES, w->twig != NOT_LISTED);
}

/* A list stands for the children of the root. */
template <class Real, class Limits, class Sink>
SHEAF_INLINE uint32_t visit(const gpu_search &search, walk<Real, Limits> *w, Sink *sink, int level,
                            int32_t parent) {
    if (search.tree.shape.levels == TWIG_LEVEL)
        return 1; /* The only twig has no box. */
    bool listed = has_list(w);
    return sift(
        search, w, sink, level, listed ? max(w->twig, 0) : parent * WARP + (int)sheaf_lane(),
        listed ? __ballot_sync(ALL_LANES, w->twig >= 0) : children_in(w->limits, level, parent));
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
    candidate mine = w->stage->candidates[first + (present ? (int)sheaf_lane() : 0)];
    int32_t tag =
        search.tag_positions ? mine.position : load_point<Real>(search.tree, mine.position).index;
    uint32_t mask = 0, doubtful = ALL_LANES;
    if (w->local.band > 0)
        mask = likely_hits(w->local, mine.local, present, &w->stage->chunk, &doubtful);
    if (doubtful)
        mask =
            exact_hits(search.ball.ball.r2, own_query(search, w).xyz,
                       load_point<Real>(search.tree, mine.position).xyz, present, doubtful, mask);
    mask = keep_hits(search, w->limits, w->leaf, mask, mine.position, present);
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
SHEAF_INLINE void gather_candidate(walk<Real, Limits> *w, candidate point, bool near) {
    near &= has_point(w->limits, point.position);
    uint32_t kept = __ballot_sync(ALL_LANES, near);
    if (near)
        w->stage->candidates[w->held + rank_in(kept)] = point;
    w->held += __popc(kept);
}

/* Takes the leaves two at a time, so that their loads overlap. */
template <class Real, class Limits, class Sink>
SHEAF_INLINE void scan_twig(const gpu_search &search, walk<Real, Limits> *w, Sink *sink,
                            int32_t twig) {
    uint32_t leaves =
        sift(search, w, sink, 0, twig * WARP + (int)sheaf_lane(), children_in(w->limits, 0, twig));
    int32_t base = twig * WARP * WARP + (int)sheaf_lane();
    while (leaves) {
        int32_t one = base + take_highest(&leaves) * WARP;
        bool both = leaves;
        int32_t other = both ? base + take_highest(&leaves) * WARP : one;
        gpu_point<Real> points[2] = {load_point<Real>(search.tree, one),
                                     load_point<Real>(search.tree, other)};
        float3 local[2];
        bool near[2];
#pragma unroll
        for (int k = 0; k < 2; k++) {
            local[k] = to_local(w->local, points[k].xyz);
            near[k] = may_reach(w->local, local[k]);
        }
        if (__builtin_expect(!(w->local.band > 0), 0))
            for (int k = 0; k < 2; k++)
                near[k] = point_reaches(search.ball.ball,
                                        load_point<Real>(search.tree, k ? other : one).xyz, w->box);
        gather_candidate(w, {local[0], one}, near[0]);
        gather_candidate(w, {local[1], other}, near[1] & both);
        if (w->held >= WARP)
            test_whole_chunks(search, w, sink);
    }
}

/* This walk goes through its lowest level with no stack, so these leaves are twigs. */
template <class Real, class Limits, class Sink>
SHEAF_INLINE void scan_leaves(const gpu_search &search, walk<Real, Limits> *w, Sink *sink,
                              int32_t first, uint32_t twigs) {
    while (twigs) {
        int k = take_highest(&twigs);
        int32_t listed = __shfl_sync(ALL_LANES, w->twig, k);
        scan_twig(search, w, sink, listed >= 0 ? listed : first + k);
    }
}

/* The box around the live queries. */
template <class Real>
SHEAF_INLINE gpu_box<Real> box_of(const gpu_search &search, const walk<Real, no_limits> *w,
                                  const Real *) {
    return load_box<Real>(search.queries, 0, w->leaf);
}

template <class Real>
SHEAF_INLINE gpu_box<Real> box_of(const gpu_search &, const walk<Real, pass_limits> *w,
                                  const Real query[3]) {
    const Real far = (Real)INFINITY;
    gpu_box<Real> box;
#pragma unroll
    for (int a = 0; a < 3; a++) {
        box.lo[a] = sheaf_warp_min(w->live ? query[a] : far);
        box.hi[a] = sheaf_warp_max(w->live ? query[a] : -far);
    }
    return box;
}

/* Searches for the queries of one leaf, of which `query` is this lane's, or NaN. Returns the number
 * of candidates that each was tested against. */
template <class Real, class Limits, class Sink>
SHEAF_INLINE uint32_t walk_balls(const gpu_search &search, const Limits &limits, int32_t leaf,
                                 gpu_point<Real> query, walk_stage *stage, Sink *sink) {
    walk<Real, Limits> w = {};
    w.limits = limits;
    w.stage = stage;
    w.leaf = leaf;
    w.twig =
        search.twigs ? search.twigs[leaf / LEAVES_A_LIST * WARP + (int)sheaf_lane()] : NOT_LISTED;
    w.live = query.xyz[0] == query.xyz[0];
    w.box = box_of(search, &w, query.xyz);
    if (!__any_sync(ALL_LANES, w.live))
        return 0;
    w.local = localise(search.ball, w.box, query.xyz, w.live, &stage->chunk);
    descend(search, &w, sink,
            has_list(&w) ? TWIG_LEVEL : max(search.tree.shape.levels - 1, (int)TWIG_LEVEL),
            TWIG_LEVEL);
    if (w.held)
        test_chunk(search, &w, sink, 0, w.held);
    return w.tested;
}

#endif
