/* Listing rows on the GPU. The count pass walks the tree and logs its hit masks. The fill pass
 * replays them into the rows, and walks again only for leaves whose log did not fit. With an arena,
 * the count pass replays its own log there at once. */
#include "search/list_gpu.cuh"
#include "sheaf/producer/place.h"

enum {
    PARK_WARPS = 4,
    COUNT_BLOCKS = 16 /* On each processor: holds the kernel to 64 registers. */
};

struct fill_sink {
    static constexpr bool TAKES_WHOLE_NODES = false;
    row_writer writer;
};

SHEAF_INLINE void sink_hits(fill_sink *sink, uint32_t mask, int32_t tag) {
    rows_append(&sink->writer, mask, tag);
}

/* What a lane knows once its leaf is counted. */
struct counted {
    int32_t row; /* Or -1. */
    uint32_t length;
    log_cursor cursor;
};

template <class Real>
SHEAF_INLINE counted count_leaf(const gpu_search &search, const row_log &log,
                                const sheaf_count_pass &pass, int32_t leaf,
                                walk_stage<Real> *stage) {
    if (!grid_thread())
        count_nonfinite(search, pass.totals);
    if (leaf >= search.queries.leaves)
        return {-1, 0, {0, 0}};
    gpu_point<Real> query = load_point<Real>(search.queries, leaf * WARP + (int)sheaf_lane());
    count_sink sink = {log, log_start(log, leaf), 0, false, false};
    uint32_t candidates = 0;
    if (!is_cut_short(pass))
        candidates = walk_balls(search, no_limits(), leaf, query, stage, &sink);

    int64_t hits = sheaf_warp_sum((int64_t)sink.length);
    int queries = __popc(__ballot_sync(ALL_LANES, query.xyz[0] == query.xyz[0]));
    if (!sheaf_lane())
        account(pass, search.queries.count, hits, (int64_t)candidates * queries);
    account_rerun(pass, sink, queries);
    return {query.index, sink.length, sink.cursor};
}

template <class Real>
static __global__ void __launch_bounds__(COUNT_WARPS *WARP, COUNT_BLOCKS)
    count_hits(gpu_search search, row_log log, sheaf_count_pass pass) {
    __shared__ walk_stage<Real> stages[COUNT_WARPS];
    int warp = block_warp<COUNT_WARPS>();
    int32_t leaf = (int32_t)blockIdx.x * COUNT_WARPS + warp;
    counted mine = count_leaf(search, log, pass, leaf, &stages[warp]);
    log_finish(log, mine.cursor, leaf);
    if (mine.row >= 0)
        pass.lengths[mine.row] = mine.length;
}

template <class Real>
static __global__ void __launch_bounds__(PARK_WARPS *WARP)
    park_rows(gpu_search search, row_log log, sheaf_count_pass pass) {
    __shared__ walk_stage<Real> walk_stages[PARK_WARPS];
    __shared__ row_stage row_stages[PARK_WARPS];
    const sheaf_arena &arena = pass.arena;
    int warp = block_warp<PARK_WARPS>();
    int32_t tile = __shfl_sync(ALL_LANES, (int32_t)sheaf_detail::tile_number(arena.places), 0);
    int32_t leaf = tile * PARK_WARPS + warp;
    counted mine = count_leaf(search, log, pass, leaf, &walk_stages[warp]);

    /* A whole log bounds the rows, far below the longest that can be parked. */
    bool logged = mine.cursor.calls != LOG_GIVEN_UP;
    uint32_t total, before = sheaf_warp_scan(logged ? mine.length : 0, &total);
    uint64_t start = sheaf_detail::place(arena.places, tile, {total, 0, 0});
    bool parked = logged && start + total <= arena.capacity;
    if (mine.row >= 0)
        arena.heads[mine.row] = parked ? sheaf_parked(start + before, mine.length) : mine.length;
    if (parked) {
        row_writer writer = {&row_stages[warp], arena.entries + start + before, 0};
        __syncwarp(); /* One lane linked the log's pages. */
        log_replay(log, leaf, mine.cursor.calls, &writer);
        rows_finish(&writer);
        mine.cursor.calls = 0;
    }
    log_finish(log, mine.cursor, leaf);
}

template <class Real>
static __global__ void __launch_bounds__(WARP)
    fill_rows(gpu_search search, row_log log, sheaf_fill_pass pass) {
    __shared__ walk_stage<Real> for_walk;
    __shared__ row_stage for_rows;
    int32_t leaf = (int32_t)blockIdx.x;
    gpu_point<Real> query = load_point<Real>(search.queries, leaf * WARP + (int)sheaf_lane());
    int32_t calls = log_calls(log, leaf);
    if (!calls)
        return;
    fill_sink sink = {{&for_rows, NULL, 0}};
    if (query.index >= 0 && pass.offsets[query.index + 1] <= pass.capacity)
        sink.writer.next = pass.indices + pass.offsets[query.index];
    if (calls != LOG_GIVEN_UP)
        log_replay(log, leaf, calls, &sink.writer);
    else if (__any_sync(ALL_LANES, sink.writer.next != NULL))
        walk_balls(search, no_limits(), leaf, query, &for_walk, &sink);
    rows_finish(&sink.writer);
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
        SHEAF_TRY(log_create(ctx, search.queries.leaves, log));
    if (!sheaf_scope_is_plain(&scoped.scope))
        return sheaf_count_scoped_gpu(ctx, scoped, *log, *pass);
    if (pass->arena.entries)
        return sheaf_launch(ctx, in_float32(search) ? park_rows<float> : park_rows<double>,
                            sheaf_greatest(search.queries.count, 1), PARK_WARPS * WARP, search,
                            *log, *pass);
    return sheaf_launch(ctx, in_float32(search) ? count_hits<float> : count_hits<double>,
                        sheaf_greatest(search.queries.count, 1), COUNT_WARPS * WARP, search, *log,
                        *pass);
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
                               search.queries.count, WARP, search, log, fill->pass));
    return positions || fill->sort ? sheaf_finish_rows_gpu(ctx, list, fill) : SHEAF_OK;
}
