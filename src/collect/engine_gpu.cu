/* The engine on a GPU. The kernels that run tiles are the producer's, from sheaf/producer/tile.h.
 */
#include "collect/block_scan.cuh"
#include "collect/engine.h"

enum {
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

sheaf_status sheaf_engine_tiles_gpu(const sheaf_engine *engine, int kernel) {
    const sheaf_producer *producer = engine->request->producer;
    return sheaf_gpu_status(producer->on_gpu(producer, kernel, &engine->job,
                                             engine->request->options.data, (unsigned)engine->tiles,
                                             engine->ctx->gpu->stream),
                            &engine->ctx->error);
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
    *outcome = sheaf_conclude(&job, known, wrote);
    if (totals)
        *totals = outcome->totals;
}

sheaf_status sheaf_engine_conclude_gpu(const sheaf_engine *engine, sheaf_totals known,
                                       sheaf_totals *device_totals) {
    return sheaf_launch(engine->ctx, conclude, 1, 1, engine->job, known, engine->wrote,
                        engine->outcome, device_totals);
}
