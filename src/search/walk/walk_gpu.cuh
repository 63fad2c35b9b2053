/* The walk for equal balls. The points of the leaves that it reaches are filtered by the queries'
 * box and packed into chunks of 32, and each chunk is tested against all the queries at once.
 *
 * Real is float when all coordinates are and the ball is narrow, and otherwise double. */
#ifndef SHEAF_SEARCH_WALK_WALK_GPU_CUH
#define SHEAF_SEARCH_WALK_WALK_GPU_CUH

#include "search/shape/ball_gpu.cuh"
#include "search/walk/descend_gpu.cuh"

#include <type_traits>

/* Up to this many boxes are quicker to test in turn than the queries are. */
enum { FEW_BOXES = 6 };

struct alignas(16) candidate {
    float3 local;
    int32_t position;
};

/* One for each warp, in shared memory. */
struct walk_stage {
    candidate candidates[3 * WARP];
    factor_stage chunk;
    /* Around the live queries. Registers are too scarce for it. */
    union alignas(16) {
        gpu_box<float> narrow;
        gpu_box<double> wide;
    } box;
};

template <class Real, class Limits>
struct walk {
    Limits limits;
    walk_stage *stage;
    int32_t leaf;
    bool live; /* Whether this lane has a query, which is then finite. */
    local_queries<Real> local;
    int held;        /* Candidates that wait in the stage. */
    uint32_t tested; /* Those before them. */
    int32_t leaves_met;
    int32_t twig; /* This lane's in the list. */
};

template <class Real, class Limits>
SHEAF_INLINE gpu_box<Real> &own_box(const walk<Real, Limits> *w) {
    if constexpr (sizeof(Real) == sizeof(float))
        return w->stage->box.narrow;
    else
        return w->stage->box.wide;
}

/* It is seldom needed, so it takes no registers. */
template <class Real, class Limits>
SHEAF_INLINE gpu_point<Real> own_query(const gpu_search &search, const walk<Real, Limits> *w) {
    gpu_point<Real> query = load_point<Real>(search.queries, w->leaf * WARP + (int)sheaf_lane());
    return w->live ? query : no_point<Real>(-1);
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

/* Each lane brings a box. Returns those that some query may reach. */
template <class Real, class Limits>
SHEAF_INLINE uint32_t boxes_reached(const gpu_search &search, const walk<Real, Limits> *w,
                                    const gpu_box<Real> &box) {
    gpu_point<Real> own = own_query(search, w);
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

/* Each lane brings a node of `level`. Returns which of the `wanted` the walk must enter. */
template <class Real, class Limits, class Sink>
SHEAF_INLINE uint32_t sift(const gpu_search &search, walk<Real, Limits> *w, Sink *sink, int level,
                           int32_t node, uint32_t wanted) {
    gpu_box<Real> box = load_box<Real>(search.tree, level, node);
    uint32_t enter =
        __ballot_sync(ALL_LANES, box_reaches(search.ball.ball, own_box(w), box)) & wanted;
    if (!level)
        w->leaves_met += __popc(enter);
    bool careful = w->leaves_met > search.careful_after;
    uint32_t suspects = 0; /* To examine one by one. */
    if ((Sink::TAKES_WHOLE_NODES || careful) && (level || w->leaves_met > search.whole_after))
        suspects = enter & __ballot_sync(ALL_LANES, box_is_small(search.ball.ball, box));
    if (careful && !Sink::TAKES_WHOLE_NODES)
        suspects &= ~__ballot_sync(ALL_LANES, box_encloses(search.ball.ball, own_box(w), box));
    if (careful && __any_sync(ALL_LANES, !box_is_small(search.ball.ball, own_box(w)))) {
        if (__popc(enter) > FEW_BOXES)
            enter &= boxes_reached(search, w, box);
        else
            suspects = enter;
    }
    for (suspects &= enter; suspects;) {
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
    if (search.tree.levels.count == TWIG_LEVEL)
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
    int32_t tag = tag_of<Real>(search, mine.position);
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

/* Tests the few candidates that are left. */
template <class Real, class Limits, class Sink>
SHEAF_INLINE void test_held(const gpu_search &search, walk<Real, Limits> *w, Sink *sink) {
    if (w->held)
        test_chunk(search, w, sink, 0, w->held);
    w->held = 0;
    __syncwarp(); /* New candidates may take their places. */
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
    int32_t base = twig * TWIG + (int)sheaf_lane();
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
                near[k] =
                    point_reaches(search.ball.ball,
                                  load_point<Real>(search.tree, k ? other : one).xyz, own_box(w));
        gather_candidate(w, {local[0], one}, near[0]);
        gather_candidate(w, {local[1], other}, near[1] & both);
        if (w->held >= WARP)
            test_whole_chunks(search, w, sink);
    }
}

/* Each lane brings a twig. Returns those of `twigs` in which every query matches every place. */
template <class Real>
SHEAF_INLINE uint32_t whole_twigs(const gpu_search &search, const walk<Real, no_limits> *w,
                                  int32_t twig, uint32_t twigs) {
    bool whole = (twigs >> sheaf_lane() & 1) && twig < *search.tree.finite / TWIG &&
                 !(search.exclude_self && twig == w->leaf / WARP);
    return __ballot_sync(ALL_LANES, whole && box_encloses(search.ball.ball, own_box(w),
                                                          load_box<Real>(search.tree, 1, twig)));
}

/* This walk goes through its lowest level with no stack, so these leaves are twigs. */
template <class Real, class Limits, class Sink>
SHEAF_INLINE void scan_leaves(const gpu_search &search, walk<Real, Limits> *w, Sink *sink,
                              int32_t first, uint32_t twigs) {
    uint32_t whole = 0;
    if constexpr (Sink::TAKES_WHOLE_TWIGS)
        if (search.tree.levels.count > TWIG_LEVEL)
            whole =
                whole_twigs(search, w, w->twig >= 0 ? w->twig : first + (int)sheaf_lane(), twigs);
    while (twigs) {
        int k = take_highest(&twigs);
        int32_t listed = __shfl_sync(ALL_LANES, w->twig, k),
                twig = listed >= 0 ? listed : first + k;
        if (!(whole >> k & 1)) {
            scan_twig(search, w, sink, twig);
        } else if constexpr (Sink::TAKES_WHOLE_TWIGS) {
            test_held(search, w, sink);
            sink_twig(sink, twig, w->live);
        }
    }
}

/* The box around the live queries. */
template <class Real, class Limits>
SHEAF_INLINE gpu_box<Real> box_of(const gpu_search &search, const walk<Real, Limits> *w,
                                  gpu_point<Real> query) {
    bool whole_leaf = std::is_same_v<Limits, no_limits> && search.group_bits == WARP_BITS;
    return whole_leaf ? load_box<Real>(search.queries, 0, w->leaf) : warp_box(query);
}

/* Searches for some queries of one leaf, of which `query` is this lane's, or NaN. Returns the
 * number of candidates that each was tested against. */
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
    gpu_box<Real> box = box_of(search, &w, query);
    if (!__any_sync(ALL_LANES, w.live))
        return 0;
    if (!sheaf_lane())
        own_box(&w) = box; /* The barriers in localise show it to the others. */
    w.local = localise(search.ball, box, query.xyz, w.live, &stage->chunk);
    descend(search, &w, sink,
            has_list(&w) ? TWIG_LEVEL : max(search.tree.levels.count - 1, (int)TWIG_LEVEL),
            TWIG_LEVEL);
    test_held(search, &w, sink);
    return w.tested;
}

#endif
