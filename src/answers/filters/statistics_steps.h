/* Each cloud is cut into blocks, which are summed, and then their sums are. */
#ifndef SHEAF_ANSWERS_FILTERS_STATISTICS_STEPS_H
#define SHEAF_ANSWERS_FILTERS_STATISTICS_STEPS_H

#include "answers/filters/statistics.h"
#include "core/each.h"
#include "sheaf/query/ball.h"

enum { SUM_BLOCK = 1024 };

typedef struct summing {
    const double *values;
    sheaf_clouds clouds;
    bool about_mean; /* `found` has the means already. */
    sheaf_statistics *blocks, *found;
} summing;

/* This leaves each cloud room for its blocks, and at most one more. */
SHEAF_INLINE int64_t first_block(const summing *job, int64_t cloud) {
    return job->clouds.offsets[cloud] / SUM_BLOCK + cloud;
}

SHEAF_INLINE sheaf_statistics no_values(void) {
    sheaf_statistics none = {0, 0, INFINITY, -INFINITY, 0};
    return none;
}

SHEAF_INLINE void add_statistics(sheaf_statistics *to, sheaf_statistics more) {
    to->count += more.count;
    to->sum += more.sum;
    to->least = sheaf_lesser(to->least, more.least);
    to->greatest = sheaf_greater(to->greatest, more.greatest);
    to->squares += more.squares;
}

SHEAF_INLINE void sum_blocks_step(const summing *job, int64_t block) {
    int64_t cloud = 0;
    for (int64_t past = job->clouds.count; past - cloud > 1;) {
        int64_t middle = (cloud + past) / 2;
        if (first_block(job, middle) <= block)
            cloud = middle;
        else
            past = middle;
    }
    int64_t begin = job->clouds.offsets[cloud] + (block - first_block(job, cloud)) * SUM_BLOCK;
    int64_t end = sheaf_least(begin + SUM_BLOCK, job->clouds.offsets[cloud + 1]);
    double centre = job->about_mean ? sheaf_statistics_mean(&job->found[cloud]) : 0;
    sheaf_statistics sums = no_values();
    for (int64_t i = begin; i < end; i++) {
        double value = job->values[i];
        sheaf_statistics one = {1, value, value, value, sheaf_square_sum(value - centre, 0, 0)};
        if (!isnan(value))
            add_statistics(&sums, one);
    }
    job->blocks[block] = sums;
}
SHEAF_EACH(sum_blocks, summing)

SHEAF_INLINE void sum_clouds_step(const summing *job, int64_t cloud) {
    sheaf_statistics sums = no_values();
    for (int64_t block = first_block(job, cloud), end = first_block(job, cloud + 1); block < end;
         block++)
        add_statistics(&sums, job->blocks[block]);
    job->found[cloud] = sums;
}
SHEAF_EACH(sum_clouds, summing)

#endif
