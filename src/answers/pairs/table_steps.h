/* The step that adds up the tables of pair counts, for both devices. */
#ifndef SHEAF_ANSWERS_PAIRS_TABLE_STEPS_H
#define SHEAF_ANSWERS_PAIRS_TABLE_STEPS_H

#include "core/each.h"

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
