/* The walk for queries of any shape, all in float64. Each box that the warp's queries reach
 * together is tested against each of them, and only those go on that reach it and do not enclose
 * it. */
#ifndef SHEAF_SEARCH_NEAREST_BOUNDED_GPU_CUH
#define SHEAF_SEARCH_NEAREST_BOUNDED_GPU_CUH

#include "search/walk/descend_gpu.cuh"
#include "tree/box_gpu.cuh"

/* The queries, in the warp's shared memory. */
struct probe_stage {
    double at[3][WARP], upper[3][WARP];
};

/* BOUNDED says that the scope has box_ids. */
template <bool BOUNDED>
struct probe_walk {
    pass_limits limits;
    probe_stage *stage;
    sheaf_query query;
    const sheaf_bound *bound; /* The sink may tighten it. */
    int32_t leaf;
    int idle_below; /* This lane has no part in the boxes below this level, for now. */
    uint32_t tests;
};

SHEAF_INLINE sheaf_bounds load_bounds(const gpu_tree &tree, int level, int32_t node) {
    return bounds_of(load_box<double>(tree, level, node));
}

template <bool BOUNDED>
SHEAF_INLINE double greatest_bound(const probe_walk<BOUNDED> *w, bool active) {
    return BOUNDED ? sheaf_warp_max(active ? w->bound->d2 : -1.0) : (double)INFINITY;
}

template <bool BOUNDED>
SHEAF_INLINE sheaf_reach reach_of(const probe_walk<BOUNDED> *w, bool active) {
    const double far = INFINITY;
    sheaf_reach reach;
#pragma unroll
    for (int a = 0; a < 3; a++) {
        reach.box.lo[a] = sheaf_warp_min(active ? w->query.at[a] : far);
        reach.box.hi[a] = sheaf_warp_max(active ? w->query.upper[a] : -far);
    }
    reach.r2 = sheaf_warp_max(active ? w->query.r2 : -1.0);
    reach.bound = greatest_bound(w, active);
    return reach;
}

/* This lane's child of a node. */
struct child_view {
    double nearest;
    uint64_t turn;
};

/* Drops the children that the queries cannot reach. */
template <bool BOUNDED>
SHEAF_INLINE child_view survey(const gpu_search &search, const probe_walk<BOUNDED> *w, int level,
                               int32_t parent, uint32_t *children) {
    const sheaf_scope *scope = w->limits.scope;
    const sheaf_pass *pass = &w->limits.pass;
    int32_t node = parent * WARP + (int)sheaf_lane();
    int32_t place = sheaf_summary_index(&scope->tree, level, node);
    sheaf_reach reach = reach_of(w, w->idle_below <= level);
    sheaf_bounds box = load_bounds(search.tree, level, node);
    child_view child = {
        sheaf_excess(scope->boxes, reach.box.lo, reach.box.hi, box.hi, box.lo, pass->image.move),
        0};
    *children &= __ballot_sync(ALL_LANES, sheaf_is_within(child.nearest, reach.r2,
                                                          scope->box_r2 ? scope->box_r2[place] : -1,
                                                          reach.bound));
    if (BOUNDED)
        child.turn = sheaf_box_turn(&reach.box, &box, pass, child.nearest, scope->box_ids[place],
                                    sheaf_box_is_own(scope, pass, w->leaf, level, node));
    return child;
}

SHEAF_INLINE int take_first_in_turn(const child_view &child, uint32_t *children) {
    uint64_t turn = *children >> sheaf_lane() & 1 ? child.turn : UINT64_MAX;
    uint32_t first = __ballot_sync(ALL_LANES, turn == sheaf_warp_min(turn));
    *children &= ~first;
    return take_highest(&first);
}

/* Returns whether this lane must enter a box. */
template <bool BOUNDED, class Sink>
SHEAF_INLINE bool examine(const gpu_search &search, probe_walk<BOUNDED> *w, Sink *sink, int level,
                          int32_t node) {
    const sheaf_scope *scope = w->limits.scope;
    const sheaf_pass *pass = &w->limits.pass;
    const sheaf_query &q = w->query;
    int32_t place = sheaf_summary_index(&scope->tree, level, node);
    sheaf_bounds box = load_bounds(search.tree, level, node);
    double nearest = sheaf_excess(scope->boxes, q.at, q.upper, box.hi, box.lo, pass->image.move);
    bool active = w->idle_below <= level;
    bool enters =
        active && nearest <= sheaf_greater(q.r2, scope->box_r2 ? scope->box_r2[place] : -1);
    if (BOUNDED)
        enters = enters && sheaf_may_precede(nearest, scope->box_ids[place], *w->bound);
    if constexpr (Sink::TAKES_RUNS) {
        double farthest =
            sheaf_excess(scope->boxes, q.at, q.upper, box.lo, box.hi, pass->image.move);
        sheaf_run run = sheaf_run_under(scope, pass, level, node);
        bool takes = enters && farthest <= q.r2 && !sheaf_scope_filters(scope) &&
                     sheaf_may_take(scope, pass, q.position, run);
        if (__any_sync(ALL_LANES, takes))
            sink_run(sink, run, takes);
        enters = enters && !takes;
    }
    if (active)
        w->idle_below = enters ? 0 : level;
    return enters;
}

/* A node is examined as late as it can be, when the bounds are tightest. */
template <bool BOUNDED, class Sink>
SHEAF_INLINE uint32_t visit(const gpu_search &search, probe_walk<BOUNDED> *w, Sink *sink, int level,
                            int32_t parent) {
    if (level + 1 < search.tree.levels.count &&
        !__any_sync(ALL_LANES, examine(search, w, sink, level + 1, parent)))
        return 0;
    uint32_t children = children_in(w->limits, level, parent);
    if (!BOUNDED)
        survey(search, w, level, parent, &children);
    return children;
}

template <bool BOUNDED>
SHEAF_INLINE int next_child(const gpu_search &search, probe_walk<BOUNDED> *w, int level,
                            int32_t parent, uint32_t *children) {
    if (!BOUNDED)
        return take_highest(children);
    uint32_t before = *children;
    child_view child = survey(search, w, level, parent, children);
    /* If none is left, any will do: it is turned away when it is examined. */
    return *children ? take_first_in_turn(child, children) : take_highest(&before);
}

/* The whole warp tests one query at a time, with a lane for each point. */
template <bool BOUNDED, class Sink>
SHEAF_INLINE void test_leaf(const gpu_search &search, probe_walk<BOUNDED> *w, Sink *sink,
                            int32_t leaf, uint32_t queries) {
    const sheaf_scope *scope = w->limits.scope;
    const sheaf_image *image = &w->limits.pass.image;
    int32_t position = leaf * WARP + (int)sheaf_lane();
    bool present = has_point(w->limits, position);
    gpu_point<double> point = load_point<double>(search.tree, position);
    double point_r2 = scope->box_r2 && present ? scope->query_r2[position] : -1;
    uint32_t mask = 0;
    w->tests += present ? (uint32_t)__popc(queries) : 0;
    while (queries) {
        int owner = take_highest(&queries);
        double at[3], upper[3], vector[3];
#pragma unroll
        for (int a = 0; a < 3; a++) {
            at[a] = w->stage->at[a][owner];
            upper[a] = scope->boxes ? w->stage->upper[a][owner] : 0;
        }
        double size = scope->boxes
                          ? sheaf_excess(true, at, upper, point.xyz, point.xyz, image->move)
                          : sheaf_vector_between(at, point.xyz, image, vector);
        double r2 = scope->query_r2 ? __shfl_sync(ALL_LANES, w->query.r2, owner) : scope->ball.r2;
        double bound = BOUNDED ? __shfl_sync(ALL_LANES, w->bound->d2, owner) : (double)INFINITY;
        uint32_t hits =
            __ballot_sync(ALL_LANES, present && sheaf_is_within(size, r2, point_r2, bound));
        mask = owner == (int)sheaf_lane() ? hits : mask;
    }
    mask = keep_hits(search, w->limits, w->leaf, mask, position, present);
    sink_hits(sink, mask, search.tag_positions ? position : point.index);
}

template <bool BOUNDED, class Sink>
SHEAF_INLINE void scan_leaves(const gpu_search &search, probe_walk<BOUNDED> *w, Sink *sink,
                              int32_t first, uint32_t leaves) {
    child_view child = {0, 0};
    if (BOUNDED)
        child = survey(search, w, 0, first / WARP, &leaves);
    while (leaves) {
        int32_t leaf =
            first + (BOUNDED ? take_first_in_turn(child, &leaves) : take_highest(&leaves));
        uint32_t queries = __ballot_sync(ALL_LANES, examine(search, w, sink, 0, leaf));
        if (queries)
            test_leaf(search, w, sink, leaf, queries);
        if (BOUNDED && queries)
            leaves &= __ballot_sync(ALL_LANES, child.nearest <= greatest_bound(w, !w->idle_below) *
                                                                    SHEAF_SAME_ROOT);
    }
}

#endif
