#include "rows/result/offsets.h"

#include "core/parts.h"
#include "sheaf/kernel.h"

typedef struct survey {
    const sheaf_offsets_job *job;
    int64_t needed, max_row;
} survey;

static void survey_part(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    survey *s = data;
    uint32_t *lengths = s->job->lengths, cap = s->job->cap;
    int64_t sum = 0, *counts = s->job->counts;
    uint32_t longest = 0;
    for (int64_t row = begin; counts && row < end; row++)
        counts[row] = lengths[row];
    for (int64_t row = begin; cap < UINT32_MAX && row < end; row++)
        lengths[row] = lengths[row] < cap ? lengths[row] : cap;
    for (int64_t row = begin; row < end; row++) {
        sum += lengths[row];
        longest = lengths[row] > longest ? lengths[row] : longest;
    }
    sheaf_grid_sum(&s->needed, sum);
    sheaf_grid_max(&s->max_row, longest);
}

void sheaf_offsets_cpu(sheaf_context *ctx, const sheaf_offsets_job *job) {
    sheaf_parts parts = sheaf_parts_of(ctx, 0, job->rows);
    survey s = {job, 0, 0};
    sheaf_parts_run(&parts, survey_part, &s);
    sheaf_scan_job scan = sheaf_offsets_scan(job->lengths, job->rows, job->offsets);
    if (job->offsets)
        sheaf_scan_cpu(ctx, &scan);
    sheaf_offsets_conclude(job, s.needed, s.max_row);
}
