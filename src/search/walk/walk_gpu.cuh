/* One pass of the GPU's walk, for any shape. The points of the leaves that the group reaches are
 * thinned to candidates and packed into chunks of 32, and each chunk is tested against all the
 * queries at once. The whole warp calls a sink:
 *
 *     sink_hits(sink, mask, tag)            This lane's query matches the lanes in `mask`.
 *     sink_run(sink, run, mine)             If `mine`, it matches a run.
 *     sink_twig(sink, twig, offset, mine)   If `mine`, it matches a twig, with this tag offset.
 *     sink_image(sink, image)               The hits that follow are of this image.
 *     sink_prune(sink, level, node, enter)  Optional: of the lanes' nodes to enter, those needed.
 */
#ifndef SHEAF_SEARCH_WALK_WALK_GPU_CUH
#define SHEAF_SEARCH_WALK_WALK_GPU_CUH

#include "search/shape/ball_gpu.cuh"
#include "search/walk/descend_gpu.cuh"
#include "search/walk/filter_gpu.cuh"

/* What a sink TAKES whole, with no tests. */
enum taking {
    COUNTS, /* Runs, of which it reads only the count. */
    RUNS,
    TWIGS /* In their turn, so that the order of a query's hits does not depend on other lanes. */
};

/* Up to this many boxes are quicker to test in turn than the queries are. */
enum { FEW_BOXES = 6 };

/* One for each warp, in shared memory. */
struct walk_stage : group_stage {
    candidate candidates[3 * WARP];
    int32_t twigs[WARP]; /* The group's list. */
};

template <class Shape>
struct walk {
    Shape shape;
    int held;        /* Candidates that wait in the stage. */
    uint32_t tested; /* Those before them. */
    int32_t leaves_met;
};

template <class Shape>
SHEAF_INLINE int32_t &listed_twig(const walk<Shape> *w) {
    return static_cast<walk_stage *>(w->shape.stage)->twigs[sheaf_lane()];
}

template <class Shape>
SHEAF_INLINE candidate *candidates_of(const walk<Shape> *w) {
    return static_cast<walk_stage *>(w->shape.stage)->candidates;
}

/* Whether a pass may have only a part of the tree. In the whole, padding fails every test by
 * itself. */
template <class Shape>
SHEAF_INLINE bool is_partial(const gpu_search &search) {
    return Shape::PASSES != ONE_PASS && search.partial;
}

template <class Shape>
SHEAF_INLINE uint32_t children_in(const gpu_search &search, const Shape &s, int level,
                                  int32_t parent) {
    return is_partial<Shape>(search) ? sheaf_children_in(&s.stage->pass, level, parent) : ALL_LANES;
}

template <class Shape>
SHEAF_INLINE bool is_in_pass(const gpu_search &search, const Shape &s, int32_t position) {
    return !is_partial<Shape>(search) ||
           (position >= s.stage->pass.first) & (position < s.stage->pass.end);
}

template <class Shape>
SHEAF_INLINE int32_t tag_offset(const Shape &s) {
    return Shape::PASSES == BY_IMAGE ? s.stage->tag_offset : 0;
}

/* The points of a node, for the lanes that have `reached` it, if each of those encloses it and can
 * take it whole. Otherwise none. A query is left out of its own COUNTS. */
template <taking TAKES, class Shape, class Real>
SHEAF_INLINE sheaf_run whole_run(const gpu_search &search, const Shape &s, int level, int32_t node,
                                 const gpu_box<Real> &box, bool reached) {
    const sheaf_scope *scope = &search.scope;
    bool has_self = scope->exclude_self && !is_shifted(s) && s.leaf >> WARP_BITS * level == node;
    if ((has_self && TAKES != COUNTS) ||
        __any_sync(ALL_LANES, reached && (kept_of(search, s, level, node) != KEPT_ALL ||
                                          !query_encloses(search, s, box))))
        return {0, 0};
    const sheaf_pass all = {0, INT32_MAX, NULL, {}};
    sheaf_run run = Shape::PASSES == ONE_PASS ? sheaf_run_under(scope, &all, level, node)
                                              : sheaf_run_under(scope, &s.stage->pass, level, node);
    run.count -= run.count && has_self;
    return run;
}

/* Tests one node against each query. Returns whether the walk must enter it. */
template <class Shape, class Sink>
SHEAF_INLINE bool examine(const gpu_search &search, const Shape &s, Sink *sink, int level,
                          int32_t node) {
    auto box = load_box<typename Shape::Real>(search.tree, level, node);
    bool reached =
        query_reaches(search, s, level, node, box) && kept_of(search, s, level, node) != KEPT_NONE;
    if (!__any_sync(ALL_LANES, reached))
        return false;
    if constexpr (Sink::TAKES != TWIGS) {
        sheaf_run run = whole_run<Sink::TAKES>(search, s, level, node, box, reached);
        if (__any_sync(ALL_LANES, run.count)) {
            sink_run(sink, run, reached);
            return false;
        }
    }
    return true;
}

template <class Sink>
SHEAF_INLINE uint32_t sink_prune(Sink *, int, int32_t, uint32_t enter) {
    return enter;
}

/* Each lane brings a node of `level`. Returns which of the `wanted` the walk must enter. */
template <class Shape, class Sink>
SHEAF_INLINE uint32_t sift(const gpu_search &search, walk<Shape> *w, Sink *sink, int level,
                           int32_t node, uint32_t wanted) {
    const Shape &s = w->shape;
    auto box = load_box<typename Shape::Real>(search.tree, level, node);
    uint32_t enter = __ballot_sync(ALL_LANES, group_reaches(search, s, level, node, box)) & wanted;
    enter = sink_prune(sink, level, node, enter);
    if (!level)
        w->leaves_met += __popc(enter);
    bool careful = w->leaves_met > search.careful_after;
    uint32_t suspects = 0; /* To examine one by one. */
    if ((Sink::TAKES != TWIGS || careful) && (level || w->leaves_met > search.whole_after))
        suspects = __ballot_sync(ALL_LANES, is_small(search, s, box));
    if constexpr (Shape::EQUAL_BALLS && Sink::TAKES == TWIGS)
        if (careful && !is_shifted(s))
            suspects &= ~__ballot_sync(ALL_LANES, box_encloses(search.ball.ball, own_box(s), box));
    if (careful && __any_sync(ALL_LANES, is_wide(search, s))) {
        bool in_turn = !Shape::EQUAL_BALLS || is_shifted(s) || __popc(enter) <= FEW_BOXES;
        if (in_turn)
            suspects = enter;
        else if constexpr (Shape::EQUAL_BALLS)
            enter &= boxes_reached(search, s, box);
    }
    for (suspects &= enter; suspects;) {
        int k = take_highest(&suspects);
        if (!examine(search, s, sink, level, __shfl_sync(ALL_LANES, node, k)))
            enter ^= 1u << k;
    }
    return enter;
}

template <class Shape>
SHEAF_INLINE bool has_list(const walk<Shape> *w) {
    return __any_sync(ALL_LANES, listed_twig(w) != NOT_LISTED);
}

/* A list stands for the children of the root. */
template <class Shape, class Sink>
SHEAF_INLINE uint32_t visit(const gpu_search &search, walk<Shape> *w, Sink *sink, int level,
                            int32_t parent) {
    if (search.tree.levels.count == TWIG_LEVEL)
        return 1; /* The only twig has no box. */
    bool listed = has_list(w);
    return sift(search, w, sink, level,
                listed ? max(listed_twig(w), 0) : parent * WARP + (int)sheaf_lane(),
                listed ? __ballot_sync(ALL_LANES, listed_twig(w) >= 0)
                       : children_in(search, w->shape, level, parent));
}

template <class Shape>
SHEAF_INLINE int next_child(const gpu_search &, walk<Shape> *, int, int32_t, uint32_t *children) {
    return take_highest(children);
}

/* Tests `count` of the held candidates, from `first`. */
template <class Shape, class Sink>
SHEAF_INLINE void test_chunk(const gpu_search &search, walk<Shape> *w, Sink *sink, int first,
                             int count) {
    __syncwarp(); /* Other lanes gathered them. */
    bool present = (int)sheaf_lane() < count;
    candidate mine = candidates_of(w)[first + (present ? (int)sheaf_lane() : 0)];
    int32_t tag = tag_of<typename Shape::Real>(search, mine.position) + tag_offset(w->shape);
    uint32_t mask = test_candidates(search, w->shape, mine, present);
    mask = keep_hits(search, w->shape, mask, mine.position, present);
    w->tested += (uint32_t)count;
    sink_hits(sink, mask, tag);
}

/* Tests the whole chunks, and moves the candidates that are left to the front. */
template <class Shape, class Sink>
SHEAF_INLINE void test_whole_chunks(const gpu_search &search, walk<Shape> *w, Sink *sink) {
    int first = 0;
#pragma unroll 1
    for (; w->held >= WARP; first += WARP, w->held -= WARP)
        test_chunk(search, w, sink, first, WARP);
    if ((int)sheaf_lane() < w->held)
        candidates_of(w)[sheaf_lane()] = candidates_of(w)[first + (int)sheaf_lane()];
    __syncwarp(); /* New candidates may take the places just read. */
}

/* Tests the few candidates that are left. */
template <class Shape, class Sink>
SHEAF_INLINE void test_held(const gpu_search &search, walk<Shape> *w, Sink *sink) {
    if (w->held)
        test_chunk(search, w, sink, 0, w->held);
    w->held = 0;
    __syncwarp(); /* New candidates may take their places. */
}

template <class Shape>
SHEAF_INLINE void gather_candidate(const gpu_search &search, walk<Shape> *w, candidate point,
                                   bool near) {
    near &= is_in_pass(search, w->shape, point.position);
    uint32_t kept = __ballot_sync(ALL_LANES, near);
    if (near)
        candidates_of(w)[w->held + rank_in(kept)] = point;
    w->held += __popc(kept);
}

/* Takes the leaves two at a time, so that their loads overlap. */
template <class Shape, class Sink>
SHEAF_INLINE void scan_twig(const gpu_search &search, walk<Shape> *w, Sink *sink, int32_t twig) {
    typedef typename Shape::Real Real;
    uint32_t leaves = sift(search, w, sink, 0, twig * WARP + (int)sheaf_lane(),
                           children_in(search, w->shape, 0, twig));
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
        for (int k = 0; k < 2; k++)
            near[k] = admit(search, w->shape, points[k], k ? other : one, &local[k]);
        if constexpr (Shape::FRAMED)
            if (__builtin_expect(!serves(w->shape.local), 0))
                for (int k = 0; k < 2; k++)
                    near[k] = admit_unframed(search, w->shape, k ? other : one);
        gather_candidate(search, w, {local[0], one}, near[0]);
        gather_candidate(search, w, {local[1], other}, near[1] & both);
        if (w->held >= WARP)
            test_whole_chunks(search, w, sink);
    }
}

/* Hands a twig whole to the lanes that reach it, if they can all take it so. */
template <class Shape, class Sink>
SHEAF_INLINE bool take_twig(const gpu_search &search, walk<Shape> *w, Sink *sink, int32_t twig) {
    if (search.tree.levels.count == TWIG_LEVEL)
        return false;
    auto box = load_box<typename Shape::Real>(search.tree, TWIG_LEVEL, twig);
    if (!__any_sync(ALL_LANES, is_small(search, w->shape, box)))
        return false;
    bool reached = query_reaches(search, w->shape, TWIG_LEVEL, twig, box);
    if (whole_run<TWIGS>(search, w->shape, TWIG_LEVEL, twig, box, reached).count < TWIG)
        return false;
    test_held(search, w, sink);
    sink_twig(sink, twig, tag_offset(w->shape), reached);
    return true;
}

/* This walk goes through its lowest level with no stack, so these leaves are twigs. */
template <class Shape, class Sink>
SHEAF_INLINE void scan_leaves(const gpu_search &search, walk<Shape> *w, Sink *sink, int32_t first,
                              uint32_t twigs) {
    while (twigs) {
        int k = take_highest(&twigs);
        int32_t listed = __shfl_sync(ALL_LANES, listed_twig(w), k),
                twig = listed >= 0 ? listed : first + k;
        if constexpr (Sink::TAKES == TWIGS)
            if (take_twig(search, w, sink, twig))
                continue;
        scan_twig(search, w, sink, twig);
    }
}

/* Makes the pass that is in the stage. Lists of twigs are for the cloud with no shift. */
template <class Shape, class Sink>
SHEAF_INLINE void walk_pass(const gpu_search &search, walk<Shape> *w, Sink *sink) {
    w->leaves_met = 0;
    begin_pass(search, &w->shape);
    descend(search, w, sink,
            has_list(w) ? TWIG_LEVEL : max(search.tree.levels.count - 1, (int)TWIG_LEVEL),
            TWIG_LEVEL);
    test_held(search, w, sink);
}

#endif
