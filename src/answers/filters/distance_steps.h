/* From rows of at most one entry to an item for each query. */
#ifndef SHEAF_ANSWERS_FILTERS_DISTANCE_STEPS_H
#define SHEAF_ANSWERS_FILTERS_DISTANCE_STEPS_H

#include "core/each.h"
#include "sheaf/rows.h"

#include <math.h>

typedef struct distance_job {
    sheaf_rows rows;
    double *distances;
    int32_t *nearest; /* Or NULL. */
} distance_job;

SHEAF_INLINE void spread_nearest_step(const distance_job *job, int64_t i) {
    int64_t entry = job->rows.offsets[i];
    bool found = entry < job->rows.offsets[i + 1];
    job->distances[i] = found ? job->rows.distances[entry] : (double)NAN;
    if (job->nearest)
        job->nearest[i] = found ? job->rows.indices[entry] : -1;
}
SHEAF_EACH(spread_nearest, distance_job)

#endif
