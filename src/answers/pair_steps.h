/* The steps of counting pairs, for both devices.
 *
 * Each worker of queries adds to a table of its own, in a fixed order, and the tables are then
 * added in a fixed order. Among the tree's own points a pair is met once, from its later point. */
#ifndef SHEAF_ANSWERS_PAIR_STEPS_H
#define SHEAF_ANSWERS_PAIR_STEPS_H

#include "answers/guide.h"
#include "core/each.h"
#include "search/walk/use.h"

/* A bin has a cell for each lane of a warp. A CPU worker is one thread, and needs one. */
#ifdef __CUDACC__
enum { BIN_CELLS = SHEAF_GPU_LANES };
#else
enum { BIN_CELLS = 1 };
#endif

enum { MOST_WAITING = 64 };

typedef struct pairing {
    sheaf_view tree;
    sheaf_bounds *boxes; /* Summary. */
    int level;
    sheaf_guide guide;
    const double *weights, *box_weights, *query_weights; /* By position, or NULL for ones. */
    int64_t *counts;
    double *sums; /* NULL if there are no weights. */
    int32_t bins, count_tables;
    int32_t times;  /* How many pairs each one that is met stands for. */
    bool with_self; /* Whether each query is to add its pair with itself. */
} pairing;

typedef struct pair_state {
    int64_t *counts; /* The query's cells in the first bin. */
    double *sums;
    double weight;
    sheaf_slot *waiting; /* Pairs yet to be added: a weight in `d2`, a bin in `position`. */
    int64_t held;
} pair_state;

SHEAF_INLINE void bound_boxes_step(const pairing *job, int64_t box) {
    sheaf_bounds all = {{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
    for (sheaf_run run = sheaf_run_of_box(&job->tree, job->level, box); run.count;) {
        sheaf_portion portion = sheaf_run_take(&job->tree, &run, job->level);
        sheaf_bounds own;
        if (portion.level < 0) {
            sheaf_view_point(&job->tree, portion.first, own.lo);
            sheaf_view_point(&job->tree, portion.first, own.hi);
        } else {
            own = job->boxes[portion.place];
        }
        for (int a = 0; a < 3; a++) {
            all.lo[a] = sheaf_lesser(all.lo[a], own.lo[a]);
            all.hi[a] = sheaf_greater(all.hi[a], own.hi[a]);
        }
    }
    job->boxes[sheaf_summary_index(&job->tree, job->level, (int32_t)box)] = all;
}
SHEAF_EACH(bound_boxes, pairing)

SHEAF_INLINE double weight_at(const double *weights, int32_t position) {
    return weights ? weights[position] : 1;
}

SHEAF_INLINE void add_pairs(const pair_state *state, int32_t bin, int64_t count, double weight) {
    int32_t cell = bin * BIN_CELLS;
#ifdef __CUDACC__
    /* Warps share tables of counts. A sum is one thread's, and an atomic spares it the wait. */
    sheaf_atomic_add(&state->counts[cell], count);
    if (state->sums)
        sheaf_atomic_add(&state->sums[cell], weight);
#else
    state->counts[cell] += count;
    if (state->sums)
        state->sums[cell] += weight;
#endif
}

SHEAF_INLINE void add_waiting(const pairing *job, pair_state *state) {
    const pair_state cells = *state;
    for (int64_t k = 0, times = job->times; k < cells.held; k++)
        add_pairs(&cells, cells.waiting[k].position, times, cells.waiting[k].d2);
    state->held = 0;
}

SHEAF_INLINE void add_point(const sheaf_scope *scope, const pairing *job, const double query[3],
                            pair_state *state, int32_t position, const sheaf_image *image) {
    double vector[3], d2 = sheaf_vector_to(scope, query, position, image, vector);
    int32_t bin = sheaf_guide_bin(&job->guide, d2);
    double weight = state->weight * weight_at(job->weights, position);
#ifdef __CUDACC__
    add_pairs(state, bin, job->times, weight);
#else
    /* A store to a place that takes this long to find would hold up the next pair's loads. */
    state->waiting[state->held].d2 = weight;
    state->waiting[state->held].position = bin;
    if (++state->held == MOST_WAITING)
        add_waiting(job, state);
#endif
}

/* Adds a box if all its points are in one bin. The formula is monotonic, so its nearest and
 * farthest places tell exactly. */
SHEAF_INLINE bool add_if_in_one_bin(const pairing *job, const pair_state *state,
                                    sheaf_portion portion, double nearest, double farthest) {
    int32_t bin = sheaf_guide_bin(&job->guide, nearest);
    if (farthest > job->guide.edges2[bin])
        return false;
    add_pairs(state, bin, (int64_t)portion.count * job->times,
              state->weight * (job->weights ? job->box_weights[portion.place] : portion.count));
    return true;
}

SHEAF_INLINE bool add_box(const pairing *job, const double query[3], const pair_state *state,
                          sheaf_portion portion, const sheaf_image *image) {
    const sheaf_bounds box = job->boxes[portion.place];
    double nearest = sheaf_nearest_square(query, query, box.lo, box.hi, image->move);
    double farthest = sheaf_farthest_square(query, query, box.lo, box.hi, image->move);
    return add_if_in_one_bin(job, state, portion, nearest, farthest);
}

/* The end of the positions that a query counts. Of its own images it counts half. */
SHEAF_INLINE int32_t counted_end(const sheaf_scope *scope, const sheaf_query *query,
                                 const sheaf_image *image) {
    return scope->earlier_only ? query->position + (image->code > 0) : INT32_MAX;
}

SHEAF_INLINE bool pair_up_begin(const sheaf_scope *scope, const pairing *job, sheaf_query *query,
                                pair_state *state) {
    (void)scope;
    /* Counts on a GPU need no workers, since their order does not matter. */
    int32_t number = BIN_CELLS > 1 && !job->sums ? query->position : query->lane_number;
    int64_t worker = number / SHEAF_LEAF, lane = number % BIN_CELLS, table = job->bins * BIN_CELLS;
    state->counts = job->counts + (int32_t)worker % job->count_tables * table + lane;
    state->sums = job->sums ? job->sums + worker * table + lane : NULL;
    double weight = weight_at(job->query_weights, query->position);
    if (job->with_self)
        add_pairs(state, sheaf_guide_bin(&job->guide, 0), 1, weight * weight);
    state->weight = weight * job->times;
    state->waiting = query->slots;
    state->held = 0;
    return true;
}

SHEAF_INLINE void pair_up_hit(const sheaf_scope *scope, const pairing *job, sheaf_query *query,
                              pair_state *state, int32_t position, const sheaf_image *image) {
    if (position < counted_end(scope, query, image))
        add_point(scope, job, query->at, state, position, image);
}

SHEAF_INLINE void pair_up_run(const sheaf_scope *scope, const pairing *job, sheaf_query *query,
                              pair_state *state, sheaf_run run, const sheaf_image *image) {
    run.count = (int32_t)sheaf_least(run.count, counted_end(scope, query, image) - run.first);
    for (int levels = job->tree.levels.count; run.count > 0;) {
        sheaf_run rest = run;
        sheaf_portion portion = sheaf_run_take(&job->tree, &rest, levels);
        bool added = portion.level >= 0 && add_box(job, query->at, state, portion, image);
        if (!added && portion.level > 0) {
            levels = portion.level; /* Its children come next. */
            continue;
        }
        for (int32_t i = 0; !added && i < portion.count; i++)
            add_point(scope, job, query->at, state, portion.first + i, image);
        run = rest;
        levels = job->tree.levels.count;
    }
}

SHEAF_INLINE void pair_up_end(const sheaf_scope *scope, const pairing *job, sheaf_query *query,
                              pair_state *state) {
    (void)scope, (void)query;
    add_waiting(job, state);
}
SHEAF_USE_WITH_RUNS(pair_up, pairing, pair_state)

/* Item i gets the sum of `terms` cells, `step` apart from cell i * spacing, that are before `end`.
 * The arrays of one type are NULL. */
typedef struct adding {
    const int64_t *counts;
    const double *sums;
    int64_t *to_counts;
    double *to_sums;
    int64_t spacing, step, terms, end;
} adding;

SHEAF_INLINE void add_cells_step(const adding *job, int64_t i) {
    int64_t count = 0, first = i * job->spacing;
    int64_t end = sheaf_least(first + job->terms * job->step, job->end);
    double sum = 0;
    for (int64_t cell = first; cell < end; cell += job->step) {
        if (job->counts)
            count += job->counts[cell];
        else
            sum += job->sums[cell];
    }
    if (job->to_counts)
        job->to_counts[i] = count;
    if (job->to_sums)
        job->to_sums[i] = job->counts ? (double)count : sum;
}
SHEAF_EACH(add_cells, adding)

#endif
