/* The GPU's side of pairs.h. Each lane measures and adds one pair at a time. */
#include "answers/pairs/pairs.h"

#include "answers/pairs/table_steps.h"

SHEAF_INLINE bool pair_up_begin(const sheaf_scope *, const pairing *job, sheaf_query *query,
                                pair_state *state) {
    /* Counts need no workers, since their order does not matter. */
    int32_t number = job->sums ? query->lane_number : query->position;
    begin_pairs(job, query, number / BIN_CELLS, number % BIN_CELLS, state);
    return true;
}

SHEAF_INLINE void pair_up_hit(const sheaf_scope *scope, const pairing *job, sheaf_query *query,
                              pair_state *state, int32_t position, const sheaf_image *image) {
    if (position >= counted_end(scope, query, image))
        return;
    double vector[3], d2 = sheaf_vector_to(scope, query->at, position, image, vector);
    add_pairs(state, sheaf_guide_bin(&job->guide, d2), job->times,
              state->weight * weight_at(job->weights, position));
}

SHEAF_INLINE void pair_up_run(const sheaf_scope *scope, const pairing *job, sheaf_query *query,
                              pair_state *state, sheaf_run run, const sheaf_image *image) {
    run.count = (int32_t)sheaf_least(run.count, counted_end(scope, query, image) - run.first);
    while (run.count > 0) {
        sheaf_run mixed = add_whole_boxes(scope, job, query, state, &run, image);
        for (int32_t i = 0; i < mixed.count; i++)
            pair_up_hit(scope, job, query, state, mixed.first + i, image);
    }
}

SHEAF_INLINE void pair_up_end(const sheaf_scope *, const pairing *, sheaf_query *, pair_state *) {}

SHEAF_USE_WITH_RUNS(pair_up, pairing, pair_state)
