/* The passes of list_gpu.cu for a search that is not plain, and for the later stretches of a
 * stream.
 */
#include "rows/list_gpu.cuh"
#include "search/walk/pass_gpu.cuh"

enum {
    BORDER_BLOCK = 128,
    SCOPED_BLOCKS = 8 /* On each processor: holds the count to 128 registers. */
};

SHEAF_INLINE bool reaches_an_image(const scoped_search &search, int32_t leaf) {
    const sheaf_scope *scope = &search.scope;
    int top = search.tree.levels.count - 1;
    sheaf_reach reach = {load_bounds(search.queries, 0, leaf), scope->ball.r2, INFINITY};
    if (reach.box.lo[0] > reach.box.hi[0])
        return false;
    for (sheaf_images images = sheaf_images_start(); sheaf_images_widen(scope, &reach, &images);)
        for (sheaf_image image; sheaf_images_next(&scope->lattice, &images, &image);)
            for (int32_t node = 0; node < search.tree.levels.size[top]; node++) {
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
    int32_t group = (int32_t)blockIdx.x * COUNT_WARPS + warp;
    if (!grid_thread())
        count_nonfinite(search, job.pass.totals);
    if (group >= search.groups || (job.by_border && !is_by_border(search, job, group)))
        return;
    count_group<Real>(search, job, group, &stages[warp], [&](gpu_point<Real>, count_sink *sink) {
        return walk_scope<Real, false>(search, leaf_of(search, group),
                                       is_finite_member(search, group), NULL, &stages[warp].walk,
                                       sink);
    });
}

struct scoped_sink {
    static constexpr bool TAKES_RUNS = true, TAKES_WHOLE_NODES = false, TAKES_WHOLE_TWIGS = false;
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

SHEAF_INLINE void sink_run(scoped_sink *sink, sheaf_run run, bool mine) {
    rows_append_run(&sink->writer, mine, (uint32_t)run.count, [&](uint32_t k) {
        return tag_of<double>(sink->search, run.first + (int32_t)k);
    });
    for (uint32_t rows = __ballot_sync(ALL_LANES, mine && sink->image); rows;) {
        int32_t *end = image_of(sink, next_of(&sink->writer, take_highest(&rows)));
        for (int64_t k = sheaf_lane(); k < run.count; k += WARP)
            end[k - run.count] = sink->image;
    }
}

template <class Real>
static __global__ void __launch_bounds__(WARP)
    fill_scoped(const __grid_constant__ scoped_search search, row_log log,
                const __grid_constant__ sheaf_fill fill, fill_grid grid) {
    __shared__ scope_stage for_walk;
    __shared__ row_stage for_rows;
    fill_groups(
        log, search.groups, grid, [&](int32_t group, log_record record, writer_share share) {
            int32_t position = position_in(search, group);
            sheaf_extent place = {0, 0};
            if (is_finite_member(search, group))
                place = sheaf_row_extent(&fill, sheaf_view_id(&search.scope.queries, position));
            scoped_sink sink = {search, fill, {}, 0};
            if (!rows_open(&sink.writer, &for_rows,
                           fill.pass.indices + (place.length ? place.start : 0), place.length,
                           record.calls, share))
                return;
            if (record.calls != LOG_GIVEN_UP)
                log_replay(log, record, &sink.writer);
            else
                walk_scope<Real, false>(search, leaf_of(search, group), place.length, NULL,
                                        &for_walk, &sink);
            rows_finish(&sink.writer);
        });
}

sheaf_status sheaf_count_scoped_gpu(sheaf_context *ctx, const scoped_search &search,
                                    const count_job &job) {
    return sheaf_launch(ctx, in_float32(search) ? count_scoped<float> : count_scoped<double>,
                        sheaf_greatest(search.groups, 1) * WARP, COUNT_WARPS * WARP, search, job);
}

sheaf_status sheaf_fill_scoped_gpu(sheaf_context *ctx, const scoped_search &search,
                                   const row_log &log, const sheaf_fill &fill, fill_grid grid) {
    return sheaf_launch_early(ctx, in_float32(search) ? fill_scoped<float> : fill_scoped<double>,
                              threads_of(grid), WARP, search, log, fill, grid);
}
