/* Collecting into the caller's arrays. */
#include "collect/destination.h"
#include "collect/storage.h"
#include "core/options.h"

enum { LARGE_STAGE = 256 << 20 };

/* Each array must be there if it is written, and apart from the inputs and the earlier arrays. */
static sheaf_status check_output(const sheaf_destination *to, const sheaf_output *output) {
    static const char *const names[] = {"output.records", "output.offsets", "output.starts",
                                        "output.counts"};
    const sheaf_request *request = to->request;
    size_t heads = sheaf_head_bytes(request, request->options.items);
    bool unordered = sheaf_request_is_unordered(request);
    const sheaf_span spans[] = {{output->records, sheaf_record_bytes(request, to->capacity)},
                                {output->offsets, unordered ? 0 : heads},
                                {output->starts, unordered ? heads : 0},
                                {output->counts, unordered ? heads : 0}};
    for (int i = 0; i < 4; i++) {
        if (i && spans[i].data && !request->options.rows)
            return SHEAF_FAIL(&to->ctx->error, SHEAF_ERROR_ARGUMENT,
                              "%s is given, but rows are not asked for", names[i]);
        if (!spans[i].bytes)
            continue;
        SHEAF_TRY(sheaf_pointer_check(to->ctx, to->memory, spans[i].data,
                                      i ? sizeof(int64_t) : request->producer->form.record_align,
                                      names[i]));
        SHEAF_TRY(sheaf_check_apart(to->ctx, request, spans[i].data, spans[i].bytes));
        for (int k = 0; k < i; k++)
            if (sheaf_spans_overlap(spans[k], spans[i]))
                return SHEAF_FAIL(&to->ctx->error, SHEAF_ERROR_ARGUMENT, "%s overlaps %s", names[i],
                                  names[k]);
    }
    return SHEAF_OK;
}

static sheaf_status read_output(const sheaf_output *output, sheaf_destination *to) {
    const sheaf_request *request = to->request;
    to->memory = output->memory;
    if (!request->options.count_only)
        to->capacity =
            sheaf_least(output->capacity, (int64_t)(PTRDIFF_MAX / sheaf_record_bytes(request, 1)));
    to->records = to->capacity ? output->records : NULL;
    if (sheaf_head_bytes(request, request->options.items)) {
        to->starts = sheaf_request_is_unordered(request) ? output->starts : output->offsets;
        to->counts = sheaf_request_is_unordered(request) ? output->counts : NULL;
    }
    return check_output(to, output);
}

/* A generous capacity must not cost as much scratch, so a large one is cut to what is needed. */
static sheaf_status trim_stage(sheaf_destination *to, int64_t *counted) {
    size_t bytes = sheaf_record_bytes(to->request, to->capacity);
    if (!sheaf_is_staged(to) ||
        (bytes <= LARGE_STAGE &&
         bytes <= sheaf_pool_allowance(to->ctx->pool, to->request->runs_in)))
        return SHEAF_OK;
    int mark = to->ctx->scratch_count;
    sheaf_request counting = *to->request;
    counting.options.count_only = true;
    sheaf_job_ job = {.items = counting.options.items,
                      .device_items = counting.options.device_items};
    sheaf_engine engine;
    sheaf_outcome outcome;
    SHEAF_TRY(sheaf_engine_run(to->ctx, &counting, job, &engine));
    SHEAF_TRY(sheaf_engine_finish(&engine, NULL, &outcome));
    sheaf_scratch_release(to->ctx, mark);
    *counted = outcome.totals.needed;
    to->capacity = sheaf_least(to->capacity, *counted);
    return SHEAF_OK;
}

sheaf_status sheaf_request_into(sheaf_context *ctx, const sheaf_request *request,
                                const sheaf_output *output, sheaf_totals *totals) {
    sheaf_output given;
    sheaf_destination to = {.ctx = ctx, .request = request};
    if (!output && !request->options.count_only)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "output is NULL");
    SHEAF_TRY(sheaf_options_read(&given, sizeof given, output, "sheaf_output", &ctx->error));
    SHEAF_TRY(sheaf_destination_check(ctx, "output", &given.memory, given.capacity,
                                      given.device_totals, totals));
    SHEAF_TRY(read_output(&given, &to));

    int64_t counted = -1;
    sheaf_job_ job;
    sheaf_engine engine;
    SHEAF_TRY(trim_stage(&to, &counted));
    SHEAF_TRY(sheaf_aim(&to, &job));
    SHEAF_TRY(sheaf_engine_run(ctx, request, job, &engine));
    if (!totals && !sheaf_is_staged(&to))
        return sheaf_engine_finish(&engine, given.device_totals, NULL);
    sheaf_outcome outcome = {0};
    sheaf_status status = sheaf_engine_finish(&engine, given.device_totals, &outcome);
    if (status == SHEAF_OK && counted >= 0 && counted != outcome.totals.needed)
        status = sheaf_engine_unsteady(ctx, 0);
    if (status == SHEAF_OK)
        status = sheaf_deliver(&to, &engine.job, &outcome);
    if (!totals)
        return status;
    *totals = outcome.totals;
    if (status != SHEAF_OK)
        totals->stored = 0;
    else if (!request->options.count_only)
        status = sheaf_destination_status(ctx, given.capacity, totals);
    return status;
}

sheaf_status sheaf_collect_into(sheaf_context *ctx, const sheaf_producer *producer,
                                const sheaf_collect_options *options, const sheaf_output *output,
                                sheaf_totals *totals) {
    SHEAF_TRY(sheaf_enter_for_totals(ctx, totals));
    sheaf_request request;
    sheaf_status status = sheaf_request_of(ctx, producer, options, &request);
    return sheaf_context_leave(ctx,
                               status ? status : sheaf_request_into(ctx, &request, output, totals));
}
