#include "collect/destination.h"

sheaf_status sheaf_check_apart(sheaf_context *ctx, const sheaf_request *request, const void *data,
                               size_t bytes) {
    for (int i = 0; i < 2; i++)
        if (sheaf_spans_overlap(request->inputs[i], (sheaf_span){data, bytes}))
            return SHEAF_FAIL(
                &ctx->error, SHEAF_ERROR_ARGUMENT,
                "the output overlaps the input, which is still read while it is written");
    return SHEAF_OK;
}

/* Scratch for an array, or the array itself. */
static sheaf_status stage(const sheaf_destination *to, void *array, size_t bytes, void **staged) {
    *staged = array;
    if (!array || !sheaf_is_staged(to))
        return SHEAF_OK;
    *staged = sheaf_scratch(to->ctx, to->request->runs_in, bytes, "the result");
    return *staged ? SHEAF_OK : SHEAF_ERROR_MEMORY;
}

sheaf_status sheaf_aim_records(const sheaf_destination *to, sheaf_job_ *job) {
    job->capacity = to->capacity;
    return stage(to, to->records, sheaf_record_bytes(to->request, to->capacity), &job->records);
}

sheaf_status sheaf_aim(const sheaf_destination *to, sheaf_job_ *job) {
    const sheaf_collect_options *options = &to->request->options;
    void *starts, *counts;
    SHEAF_TRY(stage(to, to->starts, sheaf_head_bytes(to->request, options->items), &starts));
    SHEAF_TRY(stage(to, to->counts, sheaf_head_bytes(to->request, options->items), &counts));
    *job = (sheaf_job_){.items = options->items,
                        .device_items = options->device_items,
                        .starts = starts,
                        .counts = counts};
    return sheaf_aim_records(to, job);
}

sheaf_status sheaf_deliver(const sheaf_destination *to, const sheaf_job_ *job,
                           const sheaf_outcome *outcome) {
    if (!sheaf_is_staged(to))
        return SHEAF_OK;
    sheaf_memory from = to->request->runs_in;
    size_t heads = sheaf_head_bytes(to->request, outcome->items);
    SHEAF_TRY(sheaf_copy(to->ctx, to->memory, to->starts, from, job->starts, heads));
    SHEAF_TRY(
        sheaf_copy(to->ctx, to->memory, to->counts, from, job->counts, to->counts ? heads : 0));
    return sheaf_copy(to->ctx, to->memory, to->records, from, job->records,
                      sheaf_record_bytes(to->request, outcome->totals.stored));
}
