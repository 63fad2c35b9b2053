/* The engine on a GPU. The kernels that run tiles are the producer's, from sheaf/producer/tile.h.
 */
#include "collect/block_scan.cuh"
#include "collect/engine.h"

enum {
    LEAST_SEGMENT_BITS = 11,
    SMALL_RESULT = 1 << 15,  /* A warp writes this many records in about the time of a launch. */
    TILES_PER_PROCESSOR = 4, /* Tiles shrink until there are this many. */
    WIDEST_PREFETCH = 64     /* Of an item that is larger, a producer may read little. */
};

void sheaf_engine_plan_gpu(sheaf_engine *engine) {
    const sheaf_gpu *gpu = engine->ctx->gpu;
    const sheaf_collect_options *options = &engine->request->options;
    sheaf_job_ *job = &engine->job;
    int64_t wanted = job->items / SHEAF_TILE_THREADS_ / gpu->processors / TILES_PER_PROCESSOR;
    int64_t rounds = sheaf_least(sheaf_greatest(wanted, 1), engine->request->producer->form.rounds);
    job->tile_items = (uint32_t)rounds * SHEAF_TILE_THREADS_;
    if (options->input && options->input_stride > 0 && options->input_stride <= WIDEST_PREFETCH) {
        job->input = (const char *)options->input;
        job->input_stride = (int32_t)options->input_stride;
        job->ahead = sheaf_gpu_tiles_ahead(gpu, job->tile_items * (size_t)job->input_stride);
    }
}

static sheaf_status launch(const sheaf_engine *engine, int kernel, const sheaf_job_ &job,
                           int64_t blocks) {
    const sheaf_producer *producer = engine->request->producer;
    return sheaf_gpu_status(producer->on_gpu(producer, kernel, &job, engine->request->options.data,
                                             (unsigned)blocks, engine->ctx->gpu->stream),
                            &engine->ctx->error);
}

sheaf_status sheaf_engine_tiles_gpu(const sheaf_engine *engine, int kernel) {
    return launch(engine, kernel, engine->job, engine->tiles);
}

sheaf_status sheaf_engine_write_gpu(const sheaf_engine *engine, int kernel) {
    sheaf_job_ job = engine->job;
    job.segment_bits = LEAST_SEGMENT_BITS;
    while (job.capacity >> job.segment_bits > SHEAF_SEGMENT_PLACES)
        job.segment_bits++;
    if (!engine->segments || job.capacity <= SMALL_RESULT ||
        !((int64_t)SHEAF_LONGEST_ROW_ >> job.segment_bits))
        return sheaf_engine_tiles_gpu(engine, kernel);
    int64_t places = job.capacity >> job.segment_bits;
    job.segments = engine->segments;
    SHEAF_TRY(sheaf_gpu_zero(engine->ctx->gpu, job.segments, (size_t)places * sizeof *job.segments,
                             &engine->ctx->error));
    SHEAF_TRY(launch(engine, kernel, job, engine->tiles));
    return launch(engine, SHEAF_SEGMENTS_, job, places);
}

static __global__ void __launch_bounds__(SCAN_BLOCK) sum_parts(sheaf_job_ job, int64_t tiles) {
    uint32_t longest = 0;
    uint64_t rerun = 0;
    uint64_t needed = scan_by_block<uint64_t>(
        tiles,
        [&](int64_t tile) {
            sheaf_part_ part = job.parts[tile];
            longest = max(longest, part.longest);
            rerun += sheaf_tile_rerun(&job, tile, part);
            return part.total;
        },
        [&](int64_t tile, uint64_t start) {
            job.tile_starts[tile] = start;
            longest = start < SHEAF_TOO_MANY_ ? longest : ~0U;
        });
    rerun = sheaf_block_sum(rerun);
    longest = sheaf_block_max(needed < SHEAF_TOO_MANY_ ? longest : ~0U);
    if (!threadIdx.x) {
        job.places.board->needed = needed;
        job.places.board->rerun = rerun;
        job.places.board->longest = longest;
    }
}

sheaf_status sheaf_engine_sum_gpu(const sheaf_engine *engine) {
    return sheaf_launch(engine->ctx, sum_parts, SCAN_BLOCK, SCAN_BLOCK, engine->job, engine->tiles);
}

static __global__ void conclude(sheaf_job_ job, sheaf_totals known, bool wrote,
                                sheaf_outcome *outcome, sheaf_totals *totals) {
    const sheaf_outcome found = sheaf_conclude(&job, known, wrote);
    if (outcome)
        *outcome = found;
    if (totals)
        *totals = found.totals;
}

sheaf_status sheaf_engine_conclude_gpu(const sheaf_engine *engine, sheaf_totals known,
                                       sheaf_totals *device_totals, sheaf_outcome *outcome) {
    static_assert(sizeof *outcome <= SHEAF_MAILBOX_BYTES);
    sheaf_context *ctx = engine->ctx;
    void *mailbox = NULL;
    if (outcome)
        SHEAF_TRY(sheaf_gpu_open_mailbox(ctx->gpu, &mailbox, &ctx->error));
    SHEAF_TRY(sheaf_launch(ctx, conclude, 1, 1, engine->job, known, engine->wrote,
                           (sheaf_outcome *)mailbox, device_totals));
    if (!outcome)
        return SHEAF_OK;
    SHEAF_TRY(sheaf_gpu_wait(ctx->gpu, &ctx->error));
    memcpy(outcome, mailbox, sizeof *outcome);
    return SHEAF_OK;
}
