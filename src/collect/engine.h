/* One run of a producer over some items, into arrays in the memory where it runs. */
#ifndef SHEAF_COLLECT_ENGINE_H
#define SHEAF_COLLECT_ENGINE_H

#include "collect/strategy.h"
#include "sheaf/collect.h"

#include <string.h>

SHEAF_C_BEGIN

typedef struct sheaf_span {
    const void *data;
    size_t bytes;
} sheaf_span;

/* What a public call asks for, once it has been checked. */
typedef struct sheaf_request {
    const sheaf_producer *producer;
    sheaf_collect_options options;
    sheaf_memory runs_in;
    sheaf_span inputs[2];   /* What it is known to read, and so must not write. */
    size_t most_slot_bytes; /* For speculative's slots. Zero is no limit. */
    /* For the library's own producers. */
    bool is_cheap; /* An item takes about a nanosecond. */
    bool
        is_filter; /* It has no rows, and at most a record an item. A CPU sets only the last end. */
} sheaf_request;

/* Checks that the context can run it, and that it is a visitor exactly if `visits`. */
sheaf_status sheaf_producer_check(sheaf_context *ctx, const sheaf_producer *producer, bool visits);
sheaf_status sheaf_items_check(sheaf_context *ctx, int64_t items, const int64_t *device_items,
                               const char *name);
sheaf_status sheaf_request_of(sheaf_context *ctx, const sheaf_producer *producer,
                              const sheaf_collect_options *options, sheaf_request *request);

/* The bodies of sheaf_collect and sheaf_collect_into. The first takes an emptied result. */
sheaf_status sheaf_request_owned(sheaf_context *ctx, const sheaf_request *request,
                                 sheaf_records *result);
sheaf_status sheaf_request_into(sheaf_context *ctx, const sheaf_request *request,
                                const sheaf_output *output, sheaf_totals *totals);

/* These enter the context, having emptied what the call returns, which may be NULL. */
static inline sheaf_status sheaf_enter_for_totals(sheaf_context *ctx, sheaf_totals *totals) {
    if (totals)
        memset(totals, 0, sizeof *totals);
    return sheaf_context_enter(ctx);
}
sheaf_status sheaf_enter_for_records(sheaf_context *ctx, sheaf_records *result);

static inline bool sheaf_request_is_unordered(const sheaf_request *request) {
    return request->options.strategy ? sheaf_strategy_is_unordered(request->options.strategy)
                                     : request->options.any_order;
}

static inline bool sheaf_spans_overlap(sheaf_span a, sheaf_span b) {
    uintptr_t from_a = (uintptr_t)a.data, from_b = (uintptr_t)b.data;
    return a.bytes && b.bytes &&
           (from_a <= from_b ? from_b - from_a < a.bytes : from_a - from_b < b.bytes);
}

typedef struct sheaf_outcome {
    sheaf_totals totals;
    int64_t items;
    int64_t cut_item, cut_start, cut_length, faulty, unsteady; /* As on the board. */
} sheaf_outcome;

enum { SHEAF_SEGMENT_PLACES = 4096 };

typedef struct sheaf_engine {
    sheaf_context *ctx;
    const sheaf_request *request;
    sheaf_strategy strategy;
    sheaf_job_ job;
    int64_t tiles;
    bool wrote;
    struct sheaf_workspace *workspaces; /* CPU: one for each thread. */
    sheaf_segment_ *segments; /* GPU: SHEAF_SEGMENT_PLACES of them, for a sized producer. */
} sheaf_engine;

/* Chooses the strategy and takes scratch. `job` has the items, the skip and the arrays. Its
 * capacity, or zero, is taken as the likely size; the records and capacity may change until
 * sheaf_engine_write. */
sheaf_status sheaf_engine_start(sheaf_context *ctx, const sheaf_request *request, sheaf_job_ job,
                                sheaf_engine *engine);

/* Learns the size, and writes no records. Strategies with two passes need this before they write.
 */
sheaf_status sheaf_engine_count(sheaf_engine *engine);
sheaf_status sheaf_engine_write(sheaf_engine *engine);

/* Starts, counts if that is needed, and writes. */
sheaf_status sheaf_engine_run(sheaf_context *ctx, const sheaf_request *request, sheaf_job_ job,
                              sheaf_engine *engine);

/* Ends the offsets and works out the totals. Both arguments are optional. Getting `outcome` waits,
 * and turns a fault into an error. */
sheaf_status sheaf_engine_finish(sheaf_engine *engine, sheaf_totals *device_totals,
                                 sheaf_outcome *outcome);

/* The error for a producer whose runs disagree. */
sheaf_status sheaf_engine_unsteady(sheaf_context *ctx, int64_t item);

/* What follows is between engine.c and the two devices. */

SHEAF_SHARED int64_t sheaf_tile_size(const sheaf_job_ *job, int64_t tile) {
    int64_t left = sheaf_true_count_(job->items, job->device_items) - tile * job->tile_items;
    return sheaf_clamp_(left, job->tile_items);
}

/* A counted tile's items that the fill pass runs. */
SHEAF_SHARED uint32_t sheaf_tile_rerun(const sheaf_job_ *job, int64_t tile, sheaf_part_ part) {
    bool saved = job->slot_count && part.total <= (uint64_t)job->slot_count;
    return saved ? part.rerun : (uint32_t)sheaf_tile_size(job, tile);
}

/* `totals` has the fields that the host knows. */
SHEAF_SHARED sheaf_outcome sheaf_conclude(const sheaf_job_ *job, sheaf_totals totals, bool wrote) {
    const sheaf_board_ *board = job->places.board;
    int64_t items = sheaf_true_count_(job->items, job->device_items);
    if (board->faulty || board->longest > SHEAF_LONGEST_ROW_) {
        totals.fault = SHEAF_ERROR_LIMIT;
    } else {
        totals.needed = (int64_t)board->needed - job->skip;
        totals.max_row = board->longest;
        totals.fault = board->unsteady || totals.needed < 0 ? SHEAF_ERROR_ARGUMENT : SHEAF_OK;
    }
    if (wrote && !totals.fault) {
        totals.stored = sheaf_least(totals.needed, job->capacity);
        totals.rerun = (int64_t)board->rerun;
        if (job->starts && !job->counts)
            job->starts[items] = totals.needed;
    }
    sheaf_outcome outcome = {
        totals,        items,          board->cut_item, board->cut_start, board->cut_length,
        board->faulty, board->unsteady};
    return outcome;
}

/* Each sets the size of tiles, and the CPU also takes its buffers. */
sheaf_status sheaf_engine_plan_cpu(sheaf_engine *engine);
void sheaf_engine_plan_gpu(sheaf_engine *engine);

/* Run every tile as `kernel` says. */
void sheaf_engine_tiles_cpu(const sheaf_engine *engine, int kernel);
sheaf_status sheaf_engine_tiles_gpu(const sheaf_engine *engine, int kernel);

/* Runs a kernel that writes the result, and then the one for the segments of huge rows. */
sheaf_status sheaf_engine_write_gpu(const sheaf_engine *engine, int kernel);

/* From the tiles' parts to their starts and the board. */
void sheaf_engine_sum_cpu(const sheaf_engine *engine);
sheaf_status sheaf_engine_sum_gpu(const sheaf_engine *engine);

/* Waits only if `outcome`, on the host, is wanted. */
sheaf_status sheaf_engine_conclude_gpu(const sheaf_engine *engine, sheaf_totals known,
                                       sheaf_totals *device_totals, sheaf_outcome *outcome);

SHEAF_C_END
#endif
