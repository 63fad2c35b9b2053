/* Listing rows on the GPU. The count pass walks the tree and logs its hit masks. The fill pass
 * replays them into the rows, and walks again only for leaves whose log did not fit. With an arena,
 * the count pass parks the rows of each leaf whose log is short. */
#include "search/list_gpu.cuh"

enum {
    TILE_WARPS = 4,
    COUNT_BLOCKS = 14 /* On each processor: holds the kernel to 72 registers. */
};

struct fill_sink {
    static constexpr bool TAKES_WHOLE_NODES = false;
    row_writer writer;
};

SHEAF_INLINE void sink_hits(fill_sink *sink, uint32_t mask, int32_t tag) {
    rows_append(&sink->writer, mask, tag);
}

template <class Real, class... Place>
SHEAF_INLINE void count_plain(const gpu_search &search, const count_job &job, int32_t leaf,
                              count_stage<walk_stage> *stage, Place... place) {
    auto walk = [&](gpu_point<Real> query, count_sink *sink) {
        int queries = __popc(__ballot_sync(ALL_LANES, query.xyz[0] == query.xyz[0]));
        return (int64_t)walk_balls(search, no_limits(), leaf, query, &stage->walk, sink) * queries;
    };
    count_leaf<Real>(search, job, leaf, stage, walk, place...);
}

template <class Real>
static __global__ void __launch_bounds__(COUNT_WARPS *WARP, COUNT_BLOCKS)
    count_hits(const __grid_constant__ gpu_search search, const __grid_constant__ count_job job) {
    __shared__ count_stage<walk_stage> stages[COUNT_WARPS];
    int warp = block_warp<COUNT_WARPS>();
    if (!grid_thread())
        count_nonfinite(search, job.pass.totals);
    int32_t leaf = (int32_t)blockIdx.x * COUNT_WARPS + warp;
    if (leaf < search.queries.leaves && !(job.by_border && is_by_border(job, leaf)))
        count_plain<Real>(search, job, leaf, &stages[warp]);
}

/* The same where a block takes its place in the arena as one. */
template <class Real>
static __global__ void __launch_bounds__(TILE_WARPS *WARP)
    count_tiles(const __grid_constant__ gpu_search search, const __grid_constant__ count_job job) {
    __shared__ count_stage<walk_stage> stages[TILE_WARPS];
    const sheaf_places_ &places = job.pass.arena.places;
    int warp = block_warp<TILE_WARPS>();
    if (!grid_thread())
        count_nonfinite(search, job.pass.totals);
    int32_t tile = __shfl_sync(ALL_LANES, (int32_t)sheaf_detail::tile_number(places), 0);
    count_plain<Real>(search, job, tile * TILE_WARPS + warp, &stages[warp], [&](uint32_t entries) {
        return sheaf_detail::place(places, tile, {entries, 0, 0});
    });
}

template <class Real>
static __global__ void __launch_bounds__(WARP)
    fill_rows(const __grid_constant__ gpu_search search, row_log log, sheaf_fill_pass pass) {
    __shared__ walk_stage for_walk;
    __shared__ row_stage for_rows;
    fill_leaves(log, search.queries.leaves, [&](int32_t leaf, log_record record) {
        gpu_point<Real> query = load_point<Real>(search.queries, leaf * WARP + (int)sheaf_lane());
        const int64_t *offsets = pass.offsets + max(query.index, 0);
        int64_t start = offsets[0], end = offsets[1];
        bool stored = (query.index >= 0) & (end <= pass.capacity) & (start < end);
        fill_sink sink = {{&for_rows, stored ? pass.indices + start : NULL, 0}};
        if (record.calls != LOG_GIVEN_UP)
            log_replay(log, record, &sink.writer);
        else if (__any_sync(ALL_LANES, stored))
            walk_balls(search, no_limits(), leaf, query, &for_walk, &sink);
        rows_finish(&sink.writer);
    });
}

sheaf_status sheaf_list_count_gpu(sheaf_context *ctx, void *data, const sheaf_count_pass *pass) {
    sheaf_list *list = (sheaf_list *)data;
    list->saved = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, sizeof(row_log), "the search");
    if (!list->saved)
        return SHEAF_ERROR_MEMORY;
    row_log *log = (row_log *)list->saved;
    *log = row_log();
    scoped_search scoped = scoped_search_of(&list->search, list->positions);
    gpu_search search = scoped;
    if (pass->keep)
        SHEAF_TRY(log_create(ctx, search.queries.leaves, pass->arena, log));
    count_job job = {*pass, *log, NULL};
    if (!sheaf_scope_is_plain(&scoped.scope)) {
        SHEAF_TRY(sheaf_find_border_gpu(ctx, scoped, &job));
        SHEAF_TRY(sheaf_count_scoped_gpu(ctx, scoped, job));
        if (!job.by_border)
            return SHEAF_OK;
    }
    SHEAF_TRY(sheaf_list_twigs_gpu(ctx, &search));
    int64_t threads = sheaf_greatest(search.queries.count, 1);
    if (pass->arena.entries && pass->arena.places.scope != SHEAF_BY_WARP_)
        return sheaf_launch(ctx, in_float32(search) ? count_tiles<float> : count_tiles<double>,
                            threads, TILE_WARPS * WARP, search, job);
    return sheaf_launch(ctx, in_float32(search) ? count_hits<float> : count_hits<double>, threads,
                        COUNT_WARPS * WARP, search, job);
}

sheaf_status sheaf_list_fill_gpu(sheaf_context *ctx, const sheaf_list *list,
                                 const sheaf_fill *fill) {
    /* A later stretch of a stream is finished from positions, which the log may not have. */
    bool later = fill->extras.first, positions = list->positions || (later && fill->sort);
    row_log log = positions == list->positions ? *(const row_log *)list->saved : row_log();
    scoped_search scoped = scoped_search_of(&list->search, positions);
    gpu_search search = scoped;
    if (later || !sheaf_scope_is_plain(&scoped.scope))
        SHEAF_TRY(sheaf_fill_scoped_gpu(ctx, scoped, log, *fill));
    else
        SHEAF_TRY(sheaf_launch(ctx, in_float32(search) ? fill_rows<float> : fill_rows<double>,
                               fill_blocks(ctx, log, search.queries.leaves) * WARP, WARP, search,
                               log, fill->pass));
    return positions || fill->sort ? sheaf_finish_rows_gpu(ctx, list, fill) : SHEAF_OK;
}
