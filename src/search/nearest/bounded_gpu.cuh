/* The walk for queries with bounds, which their sink tightens as hits come. It is all in float64.
 * Each box that the warp's queries reach together is tested against each of them, nearest first,
 * and only those go on for which it may come before their bound. */
#ifndef SHEAF_SEARCH_NEAREST_BOUNDED_GPU_CUH
#define SHEAF_SEARCH_NEAREST_BOUNDED_GPU_CUH

#include "search/nearest/bound.h"
#include "search/walk/pass_gpu.cuh"

/* One for each warp, in shared memory. */
struct bounded_stage : group_stage {
    double at[3][WARP];
};

struct bounded_walk : group<double, BY_IMAGE> {
    const sheaf_query *query;
    double value;   /* Its radius, or its type. */
    int idle_below; /* This lane has no part in the boxes below this level, for now. */
    uint32_t tests;
};

SHEAF_INLINE double greatest_bound(const bounded_walk *w, bool active) {
    return sheaf_warp_max(active ? w->query->bound.d2 : -1.0);
}

SHEAF_INLINE sheaf_reach reach_of(const gpu_search &search, const bounded_walk *w, bool active) {
    const double *at = w->query->at;
    gpu_box<double> own = {{at[0], at[1], at[2]}, {at[0], at[1], at[2]}};
    return {bounds_of(warp_box(active ? own : empty_box<double>())),
            sheaf_warp_max(active ? sheaf_outer_limit(&search.scope, w->value) : -1.0),
            greatest_bound(w, active)};
}

/* The outer limit of the points under a box, where their own counts. */
SHEAF_INLINE double limit_under(const sheaf_scope *scope, int32_t index) {
    return scope->box_radii ? sheaf_outer_limit(scope, scope->box_radii[index]) : -1;
}

/* This lane's child of a node. */
struct child_view {
    double nearest;
    uint64_t turn;
};

/* Drops the children that the queries cannot reach. */
SHEAF_INLINE child_view survey(const gpu_search &search, const bounded_walk *w, int level,
                               int32_t parent, uint32_t *children) {
    const sheaf_scope *scope = &search.scope;
    const sheaf_pass *pass = &w->stage->pass;
    int32_t node = parent * WARP + (int)sheaf_lane();
    int32_t index = sheaf_summary_index(&scope->tree, level, node);
    sheaf_reach reach = reach_of(search, w, w->idle_below <= level);
    sheaf_bounds box = bounds_of(load_box<double>(search.tree, level, node));
    double nearest =
        sheaf_nearest_square(reach.box.lo, reach.box.hi, box.lo, box.hi, pass->image.move);
    *children &= __ballot_sync(
        ALL_LANES, nearest <= sheaf_lesser(sheaf_greater(reach.r2, limit_under(scope, index)),
                                           reach.bound * SHEAF_SAME_ROOT));
    return {nearest, sheaf_box_turn(&reach.box, &box, pass, nearest, scope->box_ids[index],
                                    sheaf_box_is_own(scope, pass, w->leaf, level, node))};
}

SHEAF_INLINE int take_first_in_turn(const child_view &child, uint32_t *children) {
    uint64_t turn = *children >> sheaf_lane() & 1 ? child.turn : UINT64_MAX;
    uint32_t first = __ballot_sync(ALL_LANES, turn == sheaf_warp_min(turn));
    *children &= ~first;
    return take_highest(&first);
}

/* Returns whether this lane must enter a box. */
SHEAF_INLINE bool examine(const gpu_search &search, bounded_walk *w, int level, int32_t node) {
    const sheaf_scope *scope = &search.scope;
    const sheaf_query *query = w->query;
    int32_t index = sheaf_summary_index(&scope->tree, level, node);
    sheaf_bounds box = bounds_of(load_box<double>(search.tree, level, node));
    double nearest =
        sheaf_nearest_square(query->at, query->at, box.lo, box.hi, w->stage->pass.image.move);
    bool active = w->idle_below <= level;
    bool enters =
        active &&
        nearest <= sheaf_greater(sheaf_outer_limit(scope, w->value), limit_under(scope, index)) &&
        sheaf_may_precede(nearest, scope->box_ids[index], query->bound);
    if (active)
        w->idle_below = enters ? 0 : level;
    return enters;
}

/* A node is examined as late as it can be, when the bounds are tightest. */
template <class Sink>
SHEAF_INLINE uint32_t visit(const gpu_search &search, bounded_walk *w, Sink *, int level,
                            int32_t parent) {
    if (level + 1 < search.tree.levels.count &&
        !__any_sync(ALL_LANES, examine(search, w, level + 1, parent)))
        return 0;
    return sheaf_children_in(&w->stage->pass, level, parent);
}

SHEAF_INLINE int next_child(const gpu_search &search, bounded_walk *w, int level, int32_t parent,
                            uint32_t *children) {
    uint32_t before = *children;
    child_view child = survey(search, w, level, parent, children);
    /* If none is left, any will do: it is turned away when it is examined. */
    return *children ? take_first_in_turn(child, children) : take_highest(&before);
}

/* The whole warp tests one query at a time, with a lane for each point. */
template <class Sink>
SHEAF_INLINE void test_leaf(const gpu_search &search, bounded_walk *w, Sink *sink, int32_t leaf,
                            uint32_t queries) {
    const sheaf_scope *scope = &search.scope;
    const bounded_stage *stage = static_cast<const bounded_stage *>(w->stage);
    const sheaf_image image = stage->pass.image;
    int32_t position = leaf * WARP + (int)sheaf_lane();
    bool present = position >= stage->pass.first && position < stage->pass.end;
    gpu_point<double> point = load_point<double>(search.tree, position);
    double value = sheaf_point_value(scope, position);
    uint32_t mask = 0;
    w->tests += present ? (uint32_t)__popc(queries) : 0;
    while (queries) {
        int owner = take_highest(&queries);
        double at[3] = {stage->at[0][owner], stage->at[1][owner], stage->at[2][owner]}, vector[3];
        double d2 = sheaf_vector_between(at, point.xyz, image.move, vector);
        double limit = scope->values
                           ? sheaf_pair_limit(scope, __shfl_sync(ALL_LANES, w->value, owner), value)
                           : scope->ball.r2;
        double bound = __shfl_sync(ALL_LANES, w->query->bound.d2, owner) * SHEAF_SAME_ROOT;
        uint32_t hits = __ballot_sync(ALL_LANES, present && d2 <= sheaf_lesser(limit, bound));
        mask = owner == (int)sheaf_lane() ? hits : mask;
    }
    sink_hits(sink, keep_hits(search, *w, mask, position, present), position);
}

template <class Sink>
SHEAF_INLINE void scan_leaves(const gpu_search &search, bounded_walk *w, Sink *sink, int32_t first,
                              uint32_t leaves) {
    child_view child = survey(search, w, 0, first / WARP, &leaves);
    while (leaves) {
        int32_t leaf = first + take_first_in_turn(child, &leaves);
        uint32_t queries = __ballot_sync(ALL_LANES, examine(search, w, 0, leaf));
        if (!queries)
            continue;
        test_leaf(search, w, sink, leaf, queries);
        leaves &= __ballot_sync(ALL_LANES, child.nearest <=
                                               greatest_bound(w, !w->idle_below) * SHEAF_SAME_ROOT);
    }
}

/* Searches for the `wanted` queries of a leaf, of which `query` is this lane's. Images go by
 * shells, so that the near ones tighten the bounds first. Returns the number of tests. */
template <class Sink>
SHEAF_INLINE int64_t walk_bounded(const gpu_search &search, int32_t leaf, bool wanted,
                                  const sheaf_query *query, bounded_stage *stage, Sink *sink) {
    int64_t tests = 0;
    for_each_cloud(search, leaf, wanted, [&](sheaf_pass pass, bool mine) {
        bounded_walk w = {{stage, leaf, mine, false},
                          query,
                          mine ? sheaf_query_value(&search.scope, query->position) : 0,
                          0,
                          0};
        __syncwarp(); /* Everyone has read the last queries. */
#pragma unroll
        for (int a = 0; a < 3; a++)
            stage->at[a][sheaf_lane()] = query->at[a];
        sheaf_images images = sheaf_images_start();
        for (bool more = true; more;) {
            while (sheaf_images_next(&pass.cell->lattice, &images, &pass.image)) {
                stage_pass(search, stage, pass, 0);
                sink_image(sink, pass.image);
                w.shifted = pass.image.code;
                w.idle_below = mine ? 0 : SHEAF_MAX_LEVELS;
                w.tests = 0;
                descend(search, &w, sink);
                tests += w.tests;
            }
            if (!pass.cell->lattice.periodic)
                break;
            sheaf_reach reach = reach_of(search, &w, mine);
            more = sheaf_images_widen(pass.cell, &reach.box,
                                      sheaf_images_radius(&search.scope, &reach), &images);
        }
    });
    return sheaf_warp_sum(tests);
}

#endif
