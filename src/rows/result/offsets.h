/* From 32-bit row lengths to 64-bit offsets and totals. */
#ifndef SHEAF_ROWS_RESULT_OFFSETS_H
#define SHEAF_ROWS_RESULT_OFFSETS_H

#include "collect/scan.h"
#include "sheaf/rows.h"

SHEAF_C_BEGIN

/* Arrays are in the memory of the context's device. `offsets` and `counts` may be NULL. */
typedef struct sheaf_offsets_job {
    uint32_t *lengths;     /* A CPU cuts them to the cap. */
    const uint64_t *heads; /* NULL, or on a GPU an arena's, in place of the lengths. */
    int64_t rows;
    int64_t capacity;
    uint32_t cap;     /* A longer row is given this length. */
    int64_t *offsets; /* Gets rows + 1 exclusive sums. */
    int64_t *counts;  /* Gets the lengths before the cap. */
    /* Gets `needed`, `max_row` and the next two. With offsets, `stored` gets the greatest that is
     * within capacity. */
    sheaf_totals *totals;
    int64_t strategy, working_bytes;
    sheaf_totals *copies[2]; /* Those that are not NULL get the finished totals too. */
    void *zeros;             /* On a GPU, sheaf_offsets_bytes_gpu of them. */
} sheaf_offsets_job;

/* A place between two rows: how many rows and entries come before it. */
typedef struct sheaf_boundary {
    int64_t row, entry;
} sheaf_boundary;

/* The last of boundaries `least` to `most` with at most `entries` before it, or else `least`. */
SHEAF_SHARED sheaf_boundary sheaf_boundary_within(const int64_t *offsets, int64_t least,
                                                  int64_t most, int64_t entries) {
    while (least < most) {
        int64_t middle = (least + most + 1) / 2;
        if (offsets[middle] <= entries)
            least = middle;
        else
            most = middle - 1;
    }
    sheaf_boundary found = {least, offsets[least]};
    return found;
}

/* The same for offsets on the GPU. It waits. */
sheaf_status sheaf_boundary_within_gpu(sheaf_context *ctx, const int64_t *offsets, int64_t least,
                                       int64_t most, int64_t entries, sheaf_boundary *found);

/* Sets the totals, once the offsets are written. */
SHEAF_SHARED void sheaf_offsets_conclude(const sheaf_offsets_job *job, int64_t needed,
                                         int64_t max_row) {
    sheaf_totals *totals = job->totals;
    totals->needed = needed;
    totals->max_row = max_row;
    totals->strategy = job->strategy;
    totals->working_bytes = job->working_bytes;
    if (job->offsets)
        totals->stored =
            needed <= job->capacity
                ? needed
                : sheaf_boundary_within(job->offsets, 0, job->rows, job->capacity).entry;
    const sheaf_totals finished = *totals;
    for (int k = 0; k < 2; k++)
        if (job->copies[k])
            *job->copies[k] = finished;
}

void sheaf_offsets_cpu(sheaf_context *ctx, const sheaf_offsets_job *job);
size_t sheaf_offsets_bytes_gpu(int64_t rows);
sheaf_status sheaf_offsets_gpu(sheaf_context *ctx, const sheaf_offsets_job *job);

SHEAF_C_END
#endif
