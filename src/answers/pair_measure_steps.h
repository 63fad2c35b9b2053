/* The steps of pair_steps.h that measure, for a general measure. Only the CPU has one, so they take
 * whole lists of hits, and the tree's own boxes. */
#ifndef SHEAF_ANSWERS_PAIR_MEASURE_STEPS_H
#define SHEAF_ANSWERS_PAIR_MEASURE_STEPS_H

#include "answers/pair_steps.h"

static void add_measured(sheaf_turn *turn, const int32_t *positions, int count,
                         const sheaf_image *image) {
    const pairing *job = turn->job;
    const pair_state state = *(const pair_state *)turn->state;
    const int32_t end = counted_end(turn->scope, &turn->query, image);
    int32_t counted[MOST_WAITING], bins[MOST_WAITING];
    double sizes[MOST_WAITING];
    for (int i = 0; i < count;) {
        int held = 0;
        for (; i < count && held < MOST_WAITING; i++) {
            counted[held] = positions[i];
            held += positions[i] < end;
        }
        sheaf_sizes_to_points(turn->scope, turn->query.position, counted, held, sizes);
        for (int k = 0; k < held; k++)
            bins[k] = sheaf_guide_bin(&job->guide, sizes[k]);
        for (int k = 0; k < held; k++)
            add_pairs(&state, bins[k], job->times,
                      state.weight * weight_at(job->weights, counted[k]));
    }
}

/* Takes whole the boxes, of a level under `levels`, that lie in one bin. */
static void add_measured_boxes(sheaf_turn *turn, sheaf_run run, int levels,
                               const sheaf_image *image) {
    const pairing *job = turn->job;
    const int32_t from = turn->query.position;
    int32_t positions[MOST_WAITING + SHEAF_LEAF];
    int held = 0;
    while (run.count > 0) {
        sheaf_portion box = sheaf_run_take(&job->tree, &run, levels);
        if (box.level >= 0 &&
            add_if_in_one_bin(job, (const pair_state *)turn->state, box,
                              sheaf_size_to_box(turn->scope, from, box.place, false),
                              sheaf_size_to_box(turn->scope, from, box.place, true)))
            continue;
        if (box.level > 0)
            add_measured_boxes(turn, (sheaf_run){box.first, box.count}, box.level, image);
        for (int32_t i = 0; box.level <= 0 && i < box.count; i++)
            positions[held++] = box.first + i;
        if (held > MOST_WAITING - SHEAF_LEAF) {
            add_measured(turn, positions, held, image);
            held = 0;
        }
    }
    if (held)
        add_measured(turn, positions, held, image);
}

static void add_measured_run(sheaf_turn *turn, sheaf_run run, const sheaf_image *image) {
    int32_t end = counted_end(turn->scope, &turn->query, image);
    run.count = (int32_t)sheaf_least(run.count, end - run.first);
    add_measured_boxes(turn, run, turn->scope->tree.levels.count, image);
}

static sheaf_status pair_up_measured(sheaf_context *ctx, const sheaf_search *search,
                                     const pairing *job, sheaf_use_plan plan) {
    static const sheaf_steps steps = {.begin = pair_up_begin_cpu,
                                      .hits = add_measured,
                                      .run = add_measured_run,
                                      .end = pair_up_end_cpu};
    return sheaf_use_cpu(ctx, search, job, &steps, plan);
}

#endif
