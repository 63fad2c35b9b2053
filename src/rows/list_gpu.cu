/* Listing rows on the GPU. The count pass walks the tree and logs its hit masks. The fill pass
 * replays them into the rows, and walks again only for groups whose log did not fit. With an arena,
 * the count pass parks the rows of each group whose log is short. */
#include "rows/list_gpu.cuh"

enum {
    TILE_WARPS = 4,
    /* On each processor, which holds the kernel to 64 registers, or in float64 to 80. */
    COUNT_BLOCKS = 16,
    WIDE_COUNT_BLOCKS = 12
};

struct fill_sink {
    static constexpr bool TAKES_WHOLE_NODES = false, TAKES_WHOLE_TWIGS = true;
    const gpu_search &search;
    row_writer writer;
};

SHEAF_INLINE void sink_hits(fill_sink *sink, uint32_t mask, int32_t tag) {
    rows_append(&sink->writer, mask, tag);
}

/* In the order that testing would find them, which has the last leaf first. */
SHEAF_INLINE void sink_twig(fill_sink *sink, int32_t twig, bool mine) {
    rows_append_run(&sink->writer, mine, TWIG, [&](uint32_t k) {
        return tag_of<double>(sink->search, twig * TWIG + (int32_t)(k ^ (TWIG - WARP)));
    });
}

template <class Real, class... Place>
SHEAF_INLINE void count_plain(const gpu_search &search, const count_job &job, int32_t group,
                              count_stage<walk_stage> *stage, Place... place) {
    auto walk = [&](gpu_point<Real> query, count_sink *sink) {
        int queries = __popc(__ballot_sync(ALL_LANES, query.xyz[0] == query.xyz[0]));
        return (int64_t)walk_balls(search, no_limits(), leaf_of(search, group), query, &stage->walk,
                                   sink) *
               queries;
    };
    count_group<Real>(search, job, group, stage, walk, place...);
}

template <class Real>
static __global__ void __launch_bounds__(COUNT_WARPS *WARP, sizeof(Real) == sizeof(float)
                                                                ? COUNT_BLOCKS
                                                                : WIDE_COUNT_BLOCKS)
    count_hits(const __grid_constant__ gpu_search search, const __grid_constant__ count_job job) {
    __shared__ count_stage<walk_stage> stages[COUNT_WARPS];
    int warp = block_warp<COUNT_WARPS>();
    admit_next_kernel();
    if (!grid_thread())
        count_nonfinite(search, job.pass.totals);
    int32_t group = (int32_t)blockIdx.x * COUNT_WARPS + warp;
    if (group < search.groups && !(job.by_border && is_by_border(search, job, group)))
        count_plain<Real>(search, job, group, &stages[warp]);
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
    fill_rows(const __grid_constant__ gpu_search search, row_log log, sheaf_fill_pass pass,
              fill_grid grid) {
    __shared__ walk_stage for_walk;
    __shared__ row_stage for_rows;
    fill_groups(
        log, search.groups, grid, [&](int32_t group, log_record record, writer_share share) {
            gpu_point<Real> query = load_query<Real>(search, group);
            const int64_t *offsets = pass.offsets + max(query.index, 0);
            int64_t start = offsets[0], end = offsets[1];
            bool stored = (query.index >= 0) & (end <= pass.capacity);
            fill_sink sink = {search, {}};
            if (!rows_open(&sink.writer, &for_rows, pass.indices + (stored ? start : 0),
                           stored ? (uint32_t)(end - start) : 0, record.calls, share))
                return;
            if (record.calls != LOG_GIVEN_UP)
                log_replay(log, record, &sink.writer);
            else
                walk_balls(search, no_limits(), leaf_of(search, group), query, &for_walk, &sink);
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
    scoped.whole_after = pass->keep ? LOG_MOST_CALLS : 0; /* A whole node ends a log. */
    gpu_search search = scoped;
    if (pass->keep)
        SHEAF_TRY(
            log_create(ctx, search.groups, search.queries.count, pass->arena, pass->counter, log));
    count_job job = {*pass, *log, NULL};
    if (!sheaf_scope_is_plain(&scoped.scope)) {
        SHEAF_TRY(sheaf_find_border_gpu(ctx, scoped, &job));
        SHEAF_TRY(sheaf_count_scoped_gpu(ctx, scoped, job));
        if (!job.by_border)
            return SHEAF_OK;
    }
    SHEAF_TRY(sheaf_list_twigs_gpu(ctx, &search));
    int64_t threads = sheaf_greatest(search.groups, 1) * WARP;
    if (pass->arena.entries && pass->arena.places.scope != SHEAF_BY_WARP_)
        return sheaf_launch(ctx, in_float32(search) ? count_tiles<float> : count_tiles<double>,
                            threads, TILE_WARPS * WARP, search, job);
    return sheaf_launch(ctx, in_float32(search) ? count_hits<float> : count_hits<double>, threads,
                        COUNT_WARPS * WARP, search, job);
}

sheaf_status sheaf_list_fill_gpu(sheaf_context *ctx, const sheaf_list *list, const sheaf_fill *fill,
                                 const sheaf_regrouping *parked) {
    /* A later stretch of a stream is finished from positions, which the log may not have. */
    bool later = fill->extras.first, positions = list->positions || (later && fill->sort);
    row_log log = positions == list->positions ? *(const row_log *)list->saved : row_log();
    scoped_search scoped = scoped_search_of(&list->search, positions);
    scoped.whole_after = LOG_MOST_CALLS;
    gpu_search search = scoped;
    int64_t longest = sheaf_least(fill->pass.capacity, search.tree.count);
    fill_grid grid = fill_grid_for(ctx, log, search.groups, fill->images ? 0 : longest);
    if (later || !sheaf_scope_is_plain(&scoped.scope))
        SHEAF_TRY(sheaf_fill_scoped_gpu(ctx, scoped, log, *fill, grid));
    else
        SHEAF_TRY(sheaf_launch_early(ctx, in_float32(search) ? fill_rows<float> : fill_rows<double>,
                                     threads_of(grid), WARP, search, log, fill->pass, grid));
    if (positions || fill->sort)
        return sheaf_finish_rows_gpu(ctx, list, fill, parked ? &parked->arena : NULL);
    return parked ? sheaf_arena_regroup_gpu(ctx, parked) : SHEAF_OK;
}
