/* The step of batch.c, for each point and for each offset. */
#ifndef SHEAF_TREE_BATCH_STEPS_H
#define SHEAF_TREE_BATCH_STEPS_H

#include "core/each.h"
#include "tree/batch.h"

typedef struct sheaf_batch_job {
    sheaf_array numbers;
    int64_t clouds;
    int64_t *bad; /* The count less the first bad number's index, or zero. The offsets follow. */
} sheaf_batch_job;

SHEAF_INLINE void find_offsets_step(const sheaf_batch_job *job, int64_t i) {
    if (i < job->numbers.count && sheaf_number_is_bad(&job->numbers, i, job->clouds))
        sheaf_atomic_max(job->bad, job->numbers.count - i);
    if (i <= job->clouds)
        job->bad[1 + i] = sheaf_first_at_least(&job->numbers, i);
}
SHEAF_EACH(find_offsets, sheaf_batch_job)

#endif
