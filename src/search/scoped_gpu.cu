/* The passes of list_gpu.cu for a search that is not plain, and for the later stretches of a
 * stream.
 */
#include "search/list_gpu.cuh"
#include "search/pass_gpu.cuh"

enum {
    BORDER_BLOCK = 128,
    SCOPED_BLOCKS = 8 /* On each processor: holds the count to 128 registers. */
};

SHEAF_INLINE bool reaches_an_image(const scoped_search &search, int32_t leaf) {
    const sheaf_scope *scope = &search.scope;
    int top = search.tree.shape.levels - 1;
    sheaf_reach reach = {load_bounds(search.queries, 0, leaf), scope->ball.r2, INFINITY};
    if (reach.box.lo[0] > reach.box.hi[0])
        return false;
    for (sheaf_images images = sheaf_images_start(); sheaf_images_widen(scope, &reach, &images);)
        for (sheaf_image image; sheaf_images_next(&scope->lattice, &images, &image);)
            for (int32_t node = 0; node < search.tree.shape.size[top]; node++) {
                sheaf_bounds box = load_bounds(search.tree, top, node);
                if (sheaf_excess(false, reach.box.lo, reach.box.hi, box.hi, box.lo, image.move) <=
                    reach.r2)
                    return true;
            }
    return false;
}

static __global__ void __launch_bounds__(BORDER_BLOCK)
    find_border(const __grid_constant__ scoped_search search, bool *by_border) {
    if (grid_thread() < search.queries.leaves)
        by_border[grid_thread()] = reaches_an_image(search, (int32_t)grid_thread());
}

sheaf_status sheaf_find_border_gpu(sheaf_context *ctx, const scoped_search &search,
                                   count_job *job) {
    sheaf_scope open = search.scope;
    open.lattice.periodic = 0;
    if (!sheaf_scope_is_plain(&open))
        return SHEAF_OK;
    bool *by_border = (bool *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE,
                                            (size_t)search.queries.leaves + 1, "the search");
    if (!by_border)
        return SHEAF_ERROR_MEMORY;
    job->by_border = by_border;
    return sheaf_launch(ctx, find_border, search.queries.leaves, BORDER_BLOCK, search, by_border);
}

template <class Real>
static __global__ void __launch_bounds__(COUNT_WARPS *WARP, SCOPED_BLOCKS)
    count_scoped(const __grid_constant__ scoped_search search,
                 const __grid_constant__ count_job job) {
    __shared__ count_stage<scope_stage> stages[COUNT_WARPS];
    int warp = block_warp<COUNT_WARPS>();
    int32_t leaf = (int32_t)blockIdx.x * COUNT_WARPS + warp;
    if (!grid_thread())
        count_nonfinite(search, job.pass.totals);
    if (leaf >= search.queries.leaves || (job.by_border && !is_by_border(job, leaf)))
        return;
    count_leaf<Real>(search, job, leaf, &stages[warp], [&](gpu_point<Real>, count_sink *sink) {
        bool finite = leaf * WARP + (int)sheaf_lane() < *search.queries.finite;
        return walk_scope<Real, false>(search, leaf, finite, NULL, &stages[warp].walk, sink);
    });
}

struct scoped_sink {
    static constexpr bool TAKES_RUNS = true, TAKES_WHOLE_NODES = false;
    const scoped_search &search;
    const sheaf_fill &fill;
    row_writer writer;
    int32_t image; /* Zero unless it is to be written. */
};

SHEAF_INLINE void sink_image(scoped_sink *sink, const sheaf_image &image) {
    sink->image = sink->fill.images ? image.code : 0;
}

SHEAF_INLINE int32_t *image_of(const scoped_sink *sink, const int32_t *entry) {
    return sink->fill.images + (entry - sink->fill.pass.indices);
}

SHEAF_INLINE void sink_hits(scoped_sink *sink, uint32_t mask, int32_t tag) {
    for (int k = 0; sink->image && k < __popc(mask); k++)
        image_of(sink, sink->writer.next)[sink->writer.waiting + k] = sink->image;
    rows_append(&sink->writer, mask, tag);
}

/* The whole warp copies the run to one row at a time. */
SHEAF_INLINE void sink_run(scoped_sink *sink, sheaf_run run, bool mine) {
    uint32_t rows = __ballot_sync(ALL_LANES, mine);
    rows_flush(&sink->writer, rows);
    while (rows) {
        int32_t *to = (int32_t *)__shfl_sync(ALL_LANES, (unsigned long long)sink->writer.next,
                                             take_highest(&rows));
        for (int64_t k = sheaf_lane(); k < run.count; k += WARP) {
            int32_t position = run.first + (int32_t)k;
            to[k] = sink->search.tag_positions ? position
                                               : sheaf_view_id(&sink->search.scope.tree, position);
            if (sink->image)
                image_of(sink, to)[k] = sink->image;
        }
    }
    if (mine)
        sink->writer.next += run.count;
}

template <class Real>
static __global__ void __launch_bounds__(WARP)
    fill_scoped(const __grid_constant__ scoped_search search, row_log log,
                const __grid_constant__ sheaf_fill fill) {
    __shared__ scope_stage for_walk;
    __shared__ row_stage for_rows;
    fill_leaves(log, search.queries.leaves, [&](int32_t leaf, log_record record) {
        int32_t position = leaf * WARP + (int)sheaf_lane();
        sheaf_place place = {0, 0};
        if (position < search.queries.count)
            place = sheaf_row_place(&fill, sheaf_view_id(&search.scope.queries, position));
        if (!__any_sync(ALL_LANES, place.length))
            return;
        scoped_sink sink = {
            search, fill, {&for_rows, place.length ? fill.pass.indices + place.start : NULL, 0}, 0};
        if (record.calls != LOG_GIVEN_UP)
            log_replay(log, record, &sink.writer);
        else
            walk_scope<Real, false>(search, leaf, place.length, NULL, &for_walk, &sink);
        rows_finish(&sink.writer);
    });
}

sheaf_status sheaf_count_scoped_gpu(sheaf_context *ctx, const scoped_search &search,
                                    const count_job &job) {
    return sheaf_launch(ctx, in_float32(search) ? count_scoped<float> : count_scoped<double>,
                        sheaf_greatest(search.queries.count, 1), COUNT_WARPS * WARP, search, job);
}

sheaf_status sheaf_fill_scoped_gpu(sheaf_context *ctx, const scoped_search &search,
                                   const row_log &log, const sheaf_fill &fill) {
    return sheaf_launch(ctx, in_float32(search) ? fill_scoped<float> : fill_scoped<double>,
                        fill_blocks(ctx, log, search.queries.leaves) * WARP, WARP, search, log,
                        fill);
}
