/* Counting pairs. Each device has its own search, and they share what is here.
 *
 * Each worker of queries adds to a table of its own, in a fixed order, and the tables are then
 * added in a fixed order. Among the tree's own points a pair is met once, from its later point. */
#ifndef SHEAF_ANSWERS_PAIRS_PAIRS_H
#define SHEAF_ANSWERS_PAIRS_PAIRS_H

#include "answers/pairs/guide.h"
#include "search/walk/use.h"

/* A bin has a cell for each lane of a warp. A CPU's worker takes its cells in turn, so that a pair
 * need not wait for the store of the one before. */
enum { CPU_BIN_CELLS = 4 };
#ifdef __CUDACC__
enum { BIN_CELLS = SHEAF_GPU_LANES };
#else
enum { BIN_CELLS = CPU_BIN_CELLS };
#endif

typedef struct pairing {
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
} pair_state;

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

SHEAF_INLINE bool add_box(const sheaf_scope *scope, const pairing *job, const sheaf_query *query,
                          const pair_state *state, sheaf_portion box, const sheaf_image *image) {
#ifndef __CUDACC__
    if (scope->measure.general)
        return add_if_in_one_bin(job, state, box,
                                 sheaf_size_to_box(scope, query->position, box.place, false),
                                 sheaf_size_to_box(scope, query->position, box.place, true));
#endif
    const double *at = query->at;
    double lo[3], hi[3];
    sheaf_view_box(&scope->tree, box.place, lo, hi);
    return add_if_in_one_bin(job, state, box, sheaf_nearest_square(at, at, lo, hi, image->move),
                             sheaf_farthest_square(at, at, lo, hi, image->move));
}

/* Adds boxes from the front of a run while they lie in one bin. Then takes off and returns a point,
 * or a leaf, that must be measured. It is empty once the run is. */
SHEAF_INLINE sheaf_run add_whole_boxes(const sheaf_scope *scope, const pairing *job,
                                       const sheaf_query *query, const pair_state *state,
                                       sheaf_run *run, const sheaf_image *image) {
    sheaf_run mixed = {0, 0};
    for (int levels = scope->tree.levels.count; run->count > 0 && !mixed.count;) {
        sheaf_run rest = *run;
        sheaf_portion portion = sheaf_run_take(&scope->tree, &rest, levels);
        bool added = portion.level >= 0 && add_box(scope, job, query, state, portion, image);
        if (!added && portion.level > 0) {
            levels = portion.level; /* Its children come next. */
            continue;
        }
        mixed.first = portion.first;
        mixed.count = added ? 0 : portion.count;
        *run = rest;
        levels = scope->tree.levels.count;
    }
    return mixed;
}

/* The end of the positions that a query counts. Of its own images it counts half. */
SHEAF_INLINE int32_t counted_end(const sheaf_scope *scope, const sheaf_query *query,
                                 const sheaf_image *image) {
    return scope->earlier_only ? query->position + (image->code > 0) : INT32_MAX;
}

/* Gives a query the cells at `lane` of a worker's tables. */
SHEAF_INLINE void begin_pairs(const pairing *job, const sheaf_query *query, int64_t worker,
                              int lane, pair_state *state) {
    int64_t table = (int64_t)job->bins * BIN_CELLS;
    state->counts = job->counts + (int32_t)worker % job->count_tables * table + lane;
    state->sums = job->sums ? job->sums + worker * table + lane : NULL;
    double weight = weight_at(job->query_weights, query->position);
    if (job->with_self)
        add_pairs(state, sheaf_guide_bin(&job->guide, 0), 1, weight * weight);
    state->weight = weight * job->times;
}

SHEAF_C_BEGIN

sheaf_status sheaf_pair_up_cpu(sheaf_context *ctx, const sheaf_search *search, const pairing *job,
                               sheaf_use_plan plan);
sheaf_status sheaf_pair_up_gpu(sheaf_context *ctx, const sheaf_search *search, const pairing *job,
                               sheaf_use_plan plan);

SHEAF_C_END
#endif
