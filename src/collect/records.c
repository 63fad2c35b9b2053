/* Collecting into a result that the library owns. */
#include "collect/destination.h"
#include "collect/storage.h"

static sheaf_route route_of(const sheaf_destination *to) {
    return (sheaf_route){to->request->runs_in, to->memory, {sheaf_record_bytes(to->request, 1)}};
}

static sheaf_status grow(sheaf_destination *to, sheaf_storage *storage,
                         const sheaf_totals *totals) {
    SHEAF_TRY(sheaf_storage_fit_entries(to->ctx, storage, route_of(to), totals));
    to->records = storage->columns[0].data;
    to->capacity = totals->needed;
    return SHEAF_OK;
}

/* Runs into the room that an earlier call left, or only counts if there is none. Then, unless all
 * fitted, makes room for exactly what is needed and writes it. */
static sheaf_status fill_storage(sheaf_destination *to, sheaf_storage *storage,
                                 sheaf_outcome *outcome) {
    sheaf_context *ctx = to->ctx;
    const sheaf_request *request = to->request;
    int mark = ctx->scratch_count;
    bool has_room = to->capacity > 0;
    sheaf_job_ job;
    sheaf_engine engine;
    SHEAF_TRY(sheaf_aim(to, &job));
    if (has_room || request->options.count_only) {
        SHEAF_TRY(sheaf_engine_run(ctx, request, job, &engine));
    } else {
        SHEAF_TRY(sheaf_engine_start(ctx, request, job, &engine));
        SHEAF_TRY(sheaf_engine_count(&engine));
    }
    SHEAF_TRY(sheaf_engine_finish(&engine, NULL, outcome));
    int64_t needed = outcome->totals.needed;
    if (request->options.count_only || (has_room && needed <= to->capacity))
        return sheaf_deliver(to, &engine.job, outcome);

    SHEAF_TRY(grow(to, storage, &outcome->totals));
    if (has_room) {
        sheaf_scratch_release(ctx, mark);
        SHEAF_TRY(sheaf_aim(to, &job));
        SHEAF_TRY(sheaf_engine_run(ctx, request, job, &engine));
    } else {
        SHEAF_TRY(sheaf_aim_records(to, &engine.job));
        SHEAF_TRY(sheaf_engine_write(&engine));
    }
    /* A filter has no offsets to end, and cannot be unsteady, so it needs no second wait. */
    if (request->is_filter)
        outcome->totals.stored = needed;
    else
        SHEAF_TRY(sheaf_engine_finish(&engine, NULL, outcome));
    if (outcome->totals.needed != needed)
        return sheaf_engine_unsteady(ctx, 0);
    if (has_room || sheaf_strategy_is_one_pass(engine.strategy))
        outcome->totals.rerun = outcome->items;
    SHEAF_TRY(sheaf_deliver(to, &engine.job, outcome));

    if (sheaf_pool_borrows(ctx->pool, request->runs_in))
        return SHEAF_OK;
    /* The next call knows the size, and plans otherwise. Its scratch goes to the pool now, so that
     * it need not allocate. */
    sheaf_error error = ctx->error;
    sheaf_scratch_release(ctx, mark);
    if (sheaf_aim(to, &job) || sheaf_engine_start(ctx, request, job, &engine))
        ctx->error = error;
    return SHEAF_OK;
}

/* Slots must not keep out a result that would fit, so auto has a second try with none. */
static sheaf_status fill_or_retry(sheaf_destination *to, sheaf_storage *storage,
                                  sheaf_outcome *outcome) {
    const sheaf_request *request = to->request;
    int mark = to->ctx->scratch_count;
    sheaf_status status = fill_storage(to, storage, outcome);
    if (status != SHEAF_ERROR_MEMORY || request->options.strategy || request->options.any_order ||
        outcome->totals.needed > sheaf_route_most(to->ctx, route_of(to)))
        return status;
    sheaf_scratch_release(to->ctx, mark);
    sheaf_pool_trim(to->ctx->pool); /* Or a small request would be given the slots' block. */
    sheaf_request lean = *request;
    lean.options.strategy = SHEAF_STRATEGY_TWO_PASS;
    *to = (sheaf_destination){to->ctx, &lean, to->memory, NULL, 0, to->starts, to->counts};
    status = fill_storage(to, storage, outcome);
    to->request = request;
    return status;
}

sheaf_status sheaf_request_owned(sheaf_context *ctx, const sheaf_request *request,
                                 sheaf_records *result) {
    if (!result)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "result is NULL");
    SHEAF_TRY(sheaf_storage_open(ctx, &result->storage));
    sheaf_storage *storage = result->storage;
    sheaf_allocation *records = &storage->columns[0], *heads = storage->heads;
    SHEAF_TRY(sheaf_check_apart(ctx, request, records->data, records->bytes));
    for (int i = 0; i < SHEAF_MOST_HEADS; i++)
        SHEAF_TRY(sheaf_check_apart(ctx, request, heads[i].data, heads[i].bytes));

    const sheaf_collect_options *options = &request->options;
    bool unordered = sheaf_request_is_unordered(request);
    sheaf_destination to = {ctx, request, options->memory, NULL, 0, NULL, NULL};
    if (options->rows) {
        size_t bytes = sheaf_head_bytes(request, options->items);
        for (int i = 0; i <= unordered; i++)
            SHEAF_TRY(sheaf_storage_fit(ctx, &heads[i], to.memory, bytes, "describing the rows"));
        to.starts = heads[0].data;
        to.counts = unordered ? heads[1].data : NULL;
    }
    if (!options->count_only)
        to.capacity = sheaf_storage_capacity(ctx, storage, route_of(&to));
    to.records = to.capacity ? records->data : NULL;

    sheaf_outcome outcome = {0};
    sheaf_status status = fill_or_retry(&to, storage, &outcome);
    result->totals = outcome.totals;
    if (status != SHEAF_OK) {
        result->totals.stored = 0;
        return status;
    }
    result->records = to.records;
    result->items = outcome.items;
    *(unordered ? &result->starts : &result->offsets) = to.starts;
    result->counts = to.counts;
    result->memory = to.memory;
    return SHEAF_OK;
}

sheaf_status sheaf_enter_for_records(sheaf_context *ctx, sheaf_records *result) {
    if (result)
        *result = (sheaf_records){.storage = result->storage};
    return sheaf_context_enter(ctx);
}

void sheaf_records_free(sheaf_records *result) {
    if (result) {
        sheaf_storage_free(result->storage);
        *result = (sheaf_records){0};
    }
}

sheaf_status sheaf_collect(sheaf_context *ctx, const sheaf_producer *producer,
                           const sheaf_collect_options *options, sheaf_records *result) {
    SHEAF_TRY(sheaf_enter_for_records(ctx, result));
    sheaf_request request;
    sheaf_status status = sheaf_request_of(ctx, producer, options, &request);
    return sheaf_context_leave(ctx, status ? status : sheaf_request_owned(ctx, &request, result));
}
