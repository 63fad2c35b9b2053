/* The step of batch.c, for each point and for each offset. */
#ifndef SHEAF_TREE_BATCH_STEPS_H
#define SHEAF_TREE_BATCH_STEPS_H

#include "core/each.h"
#include "tree/batch.h"

typedef struct sheaf_batch_job {
    sheaf_array numbers;
    int64_t clouds;
    /* Zero, or the count less the index of the first number that is out of range. One that falls
     * comes before those, and adds the count again. The offsets follow. */
    int64_t *bad;
} sheaf_batch_job;

SHEAF_INLINE void find_offsets_step(const sheaf_batch_job *job, int64_t i) {
    const sheaf_array *numbers = &job->numbers;
    if (i < numbers->count && sheaf_number_is_bad(numbers, i, job->clouds)) {
        const bool falls = i && sheaf_integer_at(numbers, i) < sheaf_integer_at(numbers, i - 1);
        sheaf_atomic_max(job->bad, (1 + falls) * numbers->count - i);
    }
    if (i <= job->clouds)
        job->bad[1 + i] = sheaf_first_at_least(numbers, i);
}
SHEAF_EACH(find_offsets, sheaf_batch_job)

#endif
