/* Joining the core points that are neighbours, in a forest.
 *
 * Cheap steps first join points that are next to each other in tree order, and a summary records
 * the boxes whose core points are then all in one set. A search finds the other links. It passes
 * over such a box once its queries are in that set too, so the wider the radius, the less is left.
 * The search has two rounds. The leaves at which the first sets break off go first, since they
 * join the most, and the summary is made again for the others.
 *
 * Each device has its own first step and its own search, and they share what is here. */
#ifndef SHEAF_ANSWERS_CLUSTERS_JOIN_H
#define SHEAF_ANSWERS_CLUSTERS_JOIN_H

#include "answers/clusters/forest.h"
#include "answers/steps.h"
#include "search/request.h"

enum {
    NOISE = -1,       /* The label of no cluster, and the parent of a point that is not core. */
    NONE = INT32_MAX, /* Above every position and index, and the least of nothing. */
    LOOK_BACK = 4     /* How many of the points before it a point tries first. */
};

typedef struct joining {
    int32_t *parents; /* By position. */
    /* Summary: a core point whose set has all those of the box. If they may be in several sets, the
     * complement of one of them, and if there are none, NONE. */
    int32_t *box_sets;
    int32_t *taken; /* Summary: whether some core point has all of the box for neighbours. */
    bool *leaves;   /* Which of them take part in the next search. */
    bool all_core;  /* If not, `parents` starts with NOISE at those that are not, and only there. */
} joining;

/* Whether the points at two positions are neighbours with no shift. */
SHEAF_INLINE bool are_neighbours(const sheaf_scope *scope, int32_t a, int32_t b) {
    const sheaf_view *tree = &scope->tree;
    if (tree->clouds && sheaf_view_cloud(tree, a) != sheaf_view_cloud(tree, b))
        return false;
#ifndef __CUDACC__
    if (scope->measure.general)
        return sheaf_size_to_point(scope, a, b) <= scope->ball.r2;
#endif
    double from[3], to[3];
    sheaf_view_point(tree, a, from);
    sheaf_view_point(tree, b, to);
    return sheaf_square_sum(to[0] - from[0], to[1] - from[1], to[2] - from[2]) <= scope->ball.r2;
}

/* Whether the points of one box are all neighbours of those of another, which is in the same cloud.
 * It does not know with a general measure. */
SHEAF_INLINE bool boxes_are_neighbours(const sheaf_scope *scope, int32_t one, int32_t other) {
    const double still[3] = {0, 0, 0};
    sheaf_bounds a, b;
    sheaf_view_box(&scope->tree, one, a.lo, a.hi);
    sheaf_view_box(&scope->tree, other, b.lo, b.hi);
    return !scope->measure.general &&
           sheaf_farthest_square(a.lo, a.hi, b.lo, b.hi, still) <= scope->ball.r2;
}

SHEAF_INLINE bool is_in_one_cloud(const sheaf_view *tree, sheaf_run run) {
    return !tree->clouds ||
           sheaf_view_cloud(tree, run.first) == sheaf_view_cloud(tree, run.first + run.count - 1);
}

/* Whether a box may have a core point that is outside the set of `root`. */
SHEAF_INLINE bool box_adds_to(const joining *job, int32_t place, int32_t root) {
    int32_t set = job->box_sets[place];
    return set != NONE && (set < 0 || !sheaf_forest_is_under(job->parents, set, root));
}

/* The core point that stands for a portion of a run, or NONE. If the others may be in other sets,
 * a later step joins them to it. */
SHEAF_INLINE int32_t take_portion(const joining *job, sheaf_portion portion) {
    if (portion.level < 0)
        return sheaf_atomic_load(&job->parents[portion.first]) == NOISE ? (int32_t)NONE
                                                                        : portion.first;
    int32_t set = job->box_sets[portion.place];
    if (set < 0 && !sheaf_atomic_load(&job->taken[portion.place]))
        sheaf_atomic_store(&job->taken[portion.place], 1);
    return set < 0 ? ~set : set;
}

SHEAF_C_BEGIN

/* Plants the forest with sets inside each leaf, and fills the lowest level of `box_sets`. */
sheaf_status sheaf_seed_leaves_cpu(sheaf_context *ctx, const sheaf_search *search,
                                   const joining *job);
sheaf_status sheaf_seed_leaves_gpu(sheaf_context *ctx, const sheaf_search *search,
                                   const joining *job);

/* One round of the search. It adds to the totals as a use does. */
sheaf_status sheaf_join_cpu(sheaf_context *ctx, const sheaf_search *search, const joining *job,
                            sheaf_totals *totals);
sheaf_status sheaf_join_gpu(sheaf_context *ctx, const sheaf_search *search, const joining *job,
                            sheaf_totals *totals);

SHEAF_C_END
#endif
