#include "collect/engine.h"

#include <inttypes.h>

enum {
    FEW_RECORDS = 32, /* Items for each. */
    /* Records an item in speculative's slots: when the size is not known, and at most. */
    USUAL_SLOTS = 2,
    MOST_SLOTS = 8,
    SPARE_BYTES = 128, /* For each tile, since rare hits vary most. */
    /* Bounds on the slots when the size is not known: for each item, and in all. */
    BLIND_ITEM_BYTES = 16,
    BLIND_BYTES = 256 << 20
};

static bool on_gpu(const sheaf_engine *engine) {
    return engine->request->runs_in == SHEAF_MEMORY_DEVICE;
}

static sheaf_strategy choose(const sheaf_request *request, int64_t capacity) {
    const sheaf_collect_options *options = &request->options;
    if (options->strategy)
        return options->strategy;
    if (options->count_only)
        return SHEAF_STRATEGY_TWO_PASS;
    if (options->any_order)
        return SHEAF_STRATEGY_RESERVE;
    /* With no room to write to, one pass would be wasted. And on a GPU a few records cost less to
     * move than every tile does to look back. */
    bool few = request->runs_in == SHEAF_MEMORY_DEVICE && !options->rows &&
               capacity < options->items / FEW_RECORDS;
    return !capacity || few ? SHEAF_STRATEGY_SPECULATIVE : SHEAF_STRATEGY_SINGLE_PASS;
}

/* Half as much again as a tile's share of the likely size. */
static int64_t slots_for_tile(const sheaf_engine *engine) {
    const sheaf_job_ *job = &engine->job;
    const sheaf_request *request = engine->request;
    int64_t record = request->producer->form.record_bytes, bytes_a_slot = engine->tiles * record;
    int64_t most = (int64_t)MOST_SLOTS * job->tile_items;
    int64_t share = sheaf_least(job->capacity / engine->tiles, most);
    int64_t blind =
        sheaf_least(sheaf_least(USUAL_SLOTS * record, BLIND_ITEM_BYTES) * job->tile_items,
                    BLIND_BYTES / engine->tiles) /
        record;
    int64_t slots = (job->capacity ? share + share / 2 : blind) + SPARE_BYTES / record;
    size_t allowed = sheaf_pool_allowance(engine->ctx->pool, request->runs_in);
    if (request->most_slot_bytes && request->most_slot_bytes < allowed)
        allowed = request->most_slot_bytes;
    return sheaf_least(sheaf_least(slots, most), (int64_t)allowed / bytes_a_slot);
}

sheaf_status sheaf_engine_start(sheaf_context *ctx, const sheaf_request *request, sheaf_job_ job,
                                sheaf_engine *engine) {
    *engine = (sheaf_engine){
        .ctx = ctx, .request = request, .strategy = choose(request, job.capacity), .job = job};
    if (SHEAF_ON_GPU(on_gpu(engine)))
        sheaf_engine_plan_gpu(engine);
    else
        SHEAF_TRY(sheaf_engine_plan_cpu(engine));
    engine->tiles = sheaf_greatest(sheaf_ceil_div(job.items, engine->job.tile_items), 1);
    /* Slots would save the start of a row, which a run that skips has no use for. */
    if (engine->strategy == SHEAF_STRATEGY_SPECULATIVE && !request->options.count_only && !job.skip)
        engine->job.slot_count = slots_for_tile(engine);

    size_t tiles = sheaf_strategy_is_one_pass(engine->strategy) ? 0 : (size_t)engine->tiles;
    size_t bytes = 0;
    sheaf_carve(&bytes, sheaf_places_bytes(engine->strategy, engine->tiles));
    bool has_segments = on_gpu(engine) && request->producer->form.is_sized;
    size_t segments_at =
        sheaf_carve(&bytes, has_segments ? SHEAF_SEGMENT_PLACES * sizeof *engine->segments : 0);
    size_t parts_at = sheaf_carve(&bytes, tiles * sizeof *job.parts);
    size_t starts_at = sheaf_carve(&bytes, tiles * sizeof *job.tile_starts);
    size_t slots_at = sheaf_carve(&bytes, tiles * (size_t)engine->job.slot_count *
                                              request->producer->form.record_bytes);
    char *scratch = sheaf_scratch(ctx, request->runs_in, bytes, "collecting");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    engine->job.places = sheaf_places_in(scratch, engine->strategy);
    engine->segments = has_segments ? (sheaf_segment_ *)(scratch + segments_at) : NULL;
    engine->job.parts = (sheaf_part_ *)(scratch + parts_at);
    engine->job.tile_starts = (uint64_t *)(scratch + starts_at);
    engine->job.slots = scratch + slots_at;
    return SHEAF_OK;
}

static sheaf_status run_tiles(const sheaf_engine *engine, int kernel) {
    if (SHEAF_ON_GPU(on_gpu(engine)))
        return sheaf_engine_tiles_gpu(engine, kernel);
    sheaf_engine_tiles_cpu(engine, kernel);
    return sheaf_stop_status(engine->ctx);
}

static sheaf_status clear_board(const sheaf_engine *engine) {
    return sheaf_zero(engine->ctx, engine->request->runs_in, engine->job.places.board,
                      sheaf_places_bytes(engine->strategy, engine->tiles));
}

sheaf_status sheaf_engine_count(sheaf_engine *engine) {
    sheaf_engine counter = *engine;
    SHEAF_TRY(clear_board(engine));
    if (sheaf_strategy_is_one_pass(engine->strategy)) {
        counter.job.capacity = 0;
        counter.job.starts = counter.job.counts = NULL;
        if (counter.job.places.scope == SHEAF_IN_ORDER_) /* A total is the same in any order. */
            counter.job.places.scope = SHEAF_BY_BLOCK_;
        return run_tiles(&counter, SHEAF_ONE_PASS_);
    }
    counter.job.saving = engine->job.slot_count > 0;
    SHEAF_TRY(run_tiles(&counter, counter.job.saving ? SHEAF_FILL_ : SHEAF_COUNT_));
    if (SHEAF_ON_GPU(on_gpu(engine)))
        return sheaf_engine_sum_gpu(engine);
    sheaf_engine_sum_cpu(engine);
    return SHEAF_OK;
}

sheaf_status sheaf_engine_write(sheaf_engine *engine) {
    engine->wrote = true;
    int kernel = sheaf_strategy_is_one_pass(engine->strategy) ? SHEAF_ONE_PASS_ : SHEAF_FILL_;
    if (kernel == SHEAF_ONE_PASS_)
        SHEAF_TRY(clear_board(engine));
    if (SHEAF_ON_GPU(on_gpu(engine)))
        return sheaf_engine_write_gpu(engine, kernel);
    return run_tiles(engine, kernel);
}

sheaf_status sheaf_engine_run(sheaf_context *ctx, const sheaf_request *request, sheaf_job_ job,
                              sheaf_engine *engine) {
    SHEAF_TRY(sheaf_engine_start(ctx, request, job, engine));
    if (request->options.count_only || !sheaf_strategy_is_one_pass(engine->strategy))
        SHEAF_TRY(sheaf_engine_count(engine));
    return request->options.count_only ? SHEAF_OK : sheaf_engine_write(engine);
}

sheaf_status sheaf_engine_finish(sheaf_engine *engine, sheaf_totals *device_totals,
                                 sheaf_outcome *outcome) {
    sheaf_context *ctx = engine->ctx;
    sheaf_totals known = {.strategy = engine->strategy,
                          .working_bytes = (int64_t)sheaf_scratch_bytes(ctx)};
    if (SHEAF_ON_GPU(on_gpu(engine))) {
        SHEAF_TRY(sheaf_engine_conclude_gpu(engine, known, device_totals, outcome));
    } else {
        sheaf_outcome found = sheaf_conclude(&engine->job, known, engine->wrote);
        if (device_totals)
            SHEAF_TRY(sheaf_copy(ctx, SHEAF_MEMORY_DEVICE, device_totals, SHEAF_MEMORY_HOST,
                                 &found.totals, sizeof known));
        if (outcome)
            *outcome = found;
    }
    if (!outcome)
        return SHEAF_OK;
    if (outcome->faulty)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT,
                          "the count of item %" PRId64 " is negative or over %d",
                          outcome->faulty - 1, SHEAF_LONGEST_ROW_);
    if (outcome->totals.fault == SHEAF_ERROR_LIMIT)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_LIMIT, "there are 2^62 records or more");
    return outcome->totals.fault
               ? sheaf_engine_unsteady(ctx, outcome->unsteady ? outcome->unsteady - 1
                                                              : engine->job.first)
               : SHEAF_OK;
}

sheaf_status sheaf_engine_unsteady(sheaf_context *ctx, int64_t item) {
    return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT,
                      "the producer yielded another number of records on its second run than on "
                      "its first, for item %" PRId64 " or a later one",
                      item);
}
