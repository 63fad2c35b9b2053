/* The passes of list_gpu.cu for a search that is not plain, and for the later stretches of a
 * stream.
 */
#include "search/list_gpu.cuh"
#include "search/pass_gpu.cuh"

template <class Real>
static __global__ void __launch_bounds__(COUNT_WARPS *WARP)
    count_scoped(const __grid_constant__ scoped_search search, row_log log, sheaf_count_pass pass) {
    __shared__ scope_stage<Real> stages[COUNT_WARPS];
    int warp = block_warp<COUNT_WARPS>();
    int32_t leaf = (int32_t)blockIdx.x * COUNT_WARPS + warp;
    if (!grid_thread())
        count_nonfinite(search, pass.totals);
    if (leaf >= search.queries.leaves)
        return;
    int32_t position = leaf * WARP + (int)sheaf_lane();
    bool finite = position < *search.queries.finite;
    count_sink sink = {log, log_start(log, leaf), 0, search.tag_positions, false};
    int64_t tests = 0;
    if (!is_cut_short(pass))
        tests = walk_scope<false>(search, leaf, finite, NULL, &stages[warp], &sink);
    int64_t hits = sheaf_warp_sum((int64_t)sink.length);
    if (!sheaf_lane())
        account(pass, search.queries.count, hits, tests);
    account_rerun(pass, sink, __popc(__ballot_sync(ALL_LANES, finite)));
    log_finish(log, sink.cursor, leaf);
    if (position < search.queries.count)
        pass.lengths[sheaf_view_id(&search.scope.queries, position)] = sink.length;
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
    __shared__ scope_stage<Real> for_walk;
    __shared__ row_stage for_rows;
    int32_t leaf = (int32_t)blockIdx.x, position = leaf * WARP + (int)sheaf_lane();
    sheaf_place place = {0, 0};
    if (position < search.queries.count)
        place = sheaf_row_place(&fill, sheaf_view_id(&search.scope.queries, position));
    if (!__any_sync(ALL_LANES, place.length))
        return;
    scoped_sink sink = {
        search, fill, {&for_rows, place.length ? fill.pass.indices + place.start : NULL, 0}, 0};
    int32_t calls = log_calls(log, leaf);
    if (calls != LOG_GIVEN_UP)
        log_replay(log, leaf, calls, &sink.writer);
    else
        walk_scope<false>(search, leaf, place.length, NULL, &for_walk, &sink);
    rows_finish(&sink.writer);
}

sheaf_status sheaf_count_scoped_gpu(sheaf_context *ctx, const scoped_search &search,
                                    const row_log &log, const sheaf_count_pass &pass) {
    return sheaf_launch(ctx, in_float32(search) ? count_scoped<float> : count_scoped<double>,
                        sheaf_greatest(search.queries.count, 1), COUNT_WARPS * WARP, search, log,
                        pass);
}

sheaf_status sheaf_fill_scoped_gpu(sheaf_context *ctx, const scoped_search &search,
                                   const row_log &log, const sheaf_fill &fill) {
    return sheaf_launch(ctx, in_float32(search) ? fill_scoped<float> : fill_scoped<double>,
                        search.queries.count, WARP, search, log, fill);
}
