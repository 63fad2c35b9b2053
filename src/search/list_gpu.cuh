/* What the GPU's passes share, plain or not. */
#ifndef SHEAF_SEARCH_LIST_GPU_CUH
#define SHEAF_SEARCH_LIST_GPU_CUH

#include "collect/row_park.cuh"
#include "search/list.h"
#include "search/walk_gpu.cuh"

enum {
    /* Leaves differ in work, and a block holds its place until its slowest warp ends. */
    COUNT_WARPS = 2,
    /* Only leaves with more hits than this add to the running total, which spares the usual ones
     * an atomic that they would have to wait for. */
    HEAVY_LEAF = 1 << 13
};

struct count_job {
    sheaf_count_pass pass;
    row_log log;
    /* NULL, or for each leaf whether it may reach a shifted image. If not, its search is plain. */
    const bool *by_border;
};

/* The vote shows the compiler that all lanes agree. */
SHEAF_INLINE bool is_by_border(const count_job &job, int32_t leaf) {
    return __any_sync(ALL_LANES, job.by_border[leaf]);
}

/* One for each warp, in shared memory. */
template <class WalkStage>
struct count_stage {
    union {
        WalkStage walk;
        park_stage park;
    };
    log_stage log;
};

struct count_sink {
    static constexpr bool TAKES_RUNS = true, TAKES_WHOLE_NODES = true;
    const row_log &log;
    log_cursor cursor;
    uint32_t length;
    bool needs_images; /* The log has no room for them. */
    bool shifted;
};

SHEAF_INLINE void sink_image(count_sink *sink, const sheaf_image &image) {
    sink->shifted = image.code;
}

SHEAF_INLINE void sink_hits(count_sink *sink, uint32_t mask, int32_t tag) {
    sink->length += (uint32_t)__popc(mask);
    if (sink->needs_images && sink->shifted && __any_sync(ALL_LANES, mask))
        log_give_up(&sink->cursor);
    log_append(sink->log, &sink->cursor, mask, tag);
}

SHEAF_INLINE void sink_whole(count_sink *sink, uint32_t count) {
    sink->length += count;
    log_give_up(&sink->cursor);
}

SHEAF_INLINE void sink_run(count_sink *sink, sheaf_run run, bool mine) {
    sink_whole(sink, mine ? (uint32_t)run.count : 0);
}

SHEAF_INLINE bool is_cut_short(const sheaf_count_pass &pass) {
    return __any_sync(ALL_LANES, sheaf_atomic_load(&pass.totals->cut_short) != 0);
}

/* Adds a leaf's work. Until the prefix sum sets it, `needed` is the running total. */
SHEAF_INLINE void account(const sheaf_count_pass &pass, int64_t rows, uint32_t length,
                          int64_t tests) {
    sheaf_totals *totals = pass.totals;
    if (!sheaf_lane())
        sheaf_atomic_add(&totals->tests, tests);
    if (sheaf_warp_sum(min(length, (uint32_t)HEAVY_LEAF + 1)) <= HEAVY_LEAF)
        return;
    int64_t hits = sheaf_warp_sum((int64_t)length);
    if (!sheaf_lane() && sheaf_atomic_add(&totals->needed, hits) + hits > pass.hopeless &&
        sheaf_count_is_costly(sheaf_atomic_load(&totals->tests), rows))
        sheaf_atomic_max(&totals->cut_short, (int64_t)1);
}

/* Counts the rows of a leaf, and parks or logs them. walk(query, sink) returns the number of tests,
 * and place(entries) is as in park_rows. It is called for a leaf past the last too. */
template <class Real, class Stage, class Walk, class Place>
SHEAF_INLINE void count_leaf(const gpu_search &search, const count_job &job, int32_t leaf,
                             Stage *stage, Walk walk, Place place) {
    const sheaf_count_pass &pass = job.pass;
    bool exists = leaf < search.queries.leaves;
    int32_t position = exists ? leaf * WARP + (int)sheaf_lane() : 0;
    gpu_point<Real> query = load_point<Real>(search.queries, position);
    bool short_of_room =
        pass.arena.entries && !arena_keeps_pace(pass.arena, leaf, search.queries.leaves);
    count_sink sink = {job.log, log_start(job.log, &stage->log), 0, search.tag_positions, false};
    int64_t tests = exists && !is_cut_short(pass) ? walk(query, &sink) : 0;
    account(pass, search.queries.count, sink.length, tests);

    query = load_point<Real>(search.queries, position); /* The walk had need of the registers. */
    uint64_t head = sink.length;
    if (pass.arena.entries)
        head = park_rows(pass.arena, &sink.cursor, &stage->park, sink.length, short_of_room, place);
    if (!exists)
        return;
    log_finish(job.log, &sink.cursor, leaf);
    if (sink.cursor.record.calls == LOG_GIVEN_UP && pass.will_fill) {
        int queries = __popc(__ballot_sync(ALL_LANES, query.xyz[0] == query.xyz[0]));
        if (!sheaf_lane())
            sheaf_atomic_add(&pass.totals->rerun, queries);
    }
    if (query.index >= 0 && pass.arena.entries)
        pass.arena.heads[query.index] = head;
    else if (query.index >= 0)
        pass.lengths[query.index] = sink.length;
}

/* The same for a warp that takes its place in the arena by itself. */
template <class Real, class Stage, class Walk>
SHEAF_INLINE void count_leaf(const gpu_search &search, const count_job &job, int32_t leaf,
                             Stage *stage, Walk walk) {
    count_leaf<Real>(search, job, leaf, stage, walk,
                     [&](uint32_t entries) { return take_entries(job.log, entries); });
}

/* The one-warp blocks of a fill pass. Where most leaves are parked, each looks at several. */
static inline int64_t fill_blocks(const sheaf_context *ctx, const row_log &log, int64_t leaves) {
    enum { LEAVES_A_BLOCK = 16, BLOCKS_A_PROCESSOR = 64 };
    int64_t enough = (int64_t)ctx->gpu->processors * BLOCKS_A_PROCESSOR;
    return log.parks ? sheaf_least(leaves, sheaf_greatest(leaves / LEAVES_A_BLOCK, enough))
                     : leaves;
}

/* Calls fill(leaf, record) for this block's leaves that have rows left to write. */
template <class Fill>
SHEAF_INLINE void fill_leaves(const row_log &log, int32_t leaves, Fill fill) {
    uint32_t mine = blockIdx.x + sheaf_lane() * gridDim.x;
    log_record record =
        mine < (uint32_t)leaves ? log_record_of(log, (int32_t)mine) : log_record{0, 0};
    for (uint32_t left = __ballot_sync(ALL_LANES, record.calls); left;) {
        int owner = take_highest(&left);
        fill((int32_t)(blockIdx.x + owner * gridDim.x),
             sheaf_detail::from_lane(record, owner, ALL_LANES));
    }
}

/* Gives a plain search its `twigs`, in scratch, if they are worth listing. */
sheaf_status sheaf_list_twigs_gpu(sheaf_context *ctx, gpu_search *search);

/* Sets `by_border` for a periodic search that is otherwise plain. */
sheaf_status sheaf_find_border_gpu(sheaf_context *ctx, const scoped_search &search, count_job *job);

sheaf_status sheaf_count_scoped_gpu(sheaf_context *ctx, const scoped_search &search,
                                    const count_job &job);
sheaf_status sheaf_fill_scoped_gpu(sheaf_context *ctx, const scoped_search &search,
                                   const row_log &log, const sheaf_fill &fill);

#endif
