/* What the GPU's passes share, plain or not. */
#ifndef SHEAF_ROWS_LIST_GPU_CUH
#define SHEAF_ROWS_LIST_GPU_CUH

#include "rows/hold/park_gpu.cuh"
#include "rows/list.h"
#include "search/walk/walk_gpu.cuh"

enum {
    /* Groups differ in work, and a block holds its place until its slowest warp ends. */
    COUNT_WARPS = 2,
    /* Only groups with more hits than this add to the running total, which spares the usual ones
     * an atomic that they would have to wait for. */
    HEAVY_GROUP = 1 << 13
};

struct count_job {
    sheaf_count_pass pass;
    row_log log;
    /* NULL, or for each leaf whether it may reach a shifted image. If not, its search is plain. */
    const bool *by_border;
};

/* The vote shows the compiler that all lanes agree. */
SHEAF_INLINE bool is_by_border(const gpu_search &search, const count_job &job, int32_t group) {
    return __any_sync(ALL_LANES, job.by_border[leaf_of(search, group)]);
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
    static constexpr bool TAKES_RUNS = true, TAKES_WHOLE_NODES = true, TAKES_WHOLE_TWIGS = false;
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

/* Adds a group's work. Until the prefix sum sets it, `needed` is the running total. */
SHEAF_INLINE void account(const sheaf_count_pass &pass, int64_t rows, uint32_t length,
                          int64_t tests) {
    sheaf_totals *totals = pass.totals;
    if (!sheaf_lane())
        sheaf_atomic_add(&totals->tests, tests);
    if (sheaf_warp_sum(min(length, (uint32_t)HEAVY_GROUP + 1)) <= HEAVY_GROUP)
        return;
    int64_t hits = sheaf_warp_sum((int64_t)length);
    if (!sheaf_lane() && sheaf_atomic_add(&totals->needed, hits) + hits > pass.hopeless &&
        sheaf_count_is_costly(sheaf_atomic_load(&totals->tests), rows))
        sheaf_atomic_max(&totals->cut_short, (int64_t)1);
}

/* Counts the rows of a group, and parks or logs them. walk(query, sink) returns the number of
 * tests, and place(entries) is as in park_rows. It is called for a group past the last too. */
template <class Real, class Stage, class Walk, class Place>
SHEAF_INLINE void count_group(const gpu_search &search, const count_job &job, int32_t group,
                              Stage *stage, Walk walk, Place place) {
    const sheaf_count_pass &pass = job.pass;
    bool exists = group < search.groups;
    /* These three loads overlap. */
    uint64_t used = arena_used(pass.arena);
    int64_t cut_short = sheaf_atomic_load(&pass.totals->cut_short);
    gpu_point<Real> query = load_query<Real>(search, exists ? group : 0);
    bool short_of_room = !arena_keeps_pace(pass.arena, used, group, search.groups);
    count_sink sink = {job.log, log_start(job.log, &stage->log), 0, search.tag_positions, false};
    int64_t tests = exists && !__any_sync(ALL_LANES, cut_short != 0) ? walk(query, &sink) : 0;
    account(pass, search.queries.count, sink.length, tests);

    query = load_query<Real>(search, exists ? group : 0); /* The walk had need of the registers. */
    uint64_t head = sink.length;
    if (pass.arena.entries)
        head = park_rows(pass.arena, &sink.cursor, &stage->park, sink.length, short_of_room, place);
    if (!exists)
        return;
    log_finish(job.log, &sink.cursor, group);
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
SHEAF_INLINE void count_group(const gpu_search &search, const count_job &job, int32_t group,
                              Stage *stage, Walk walk) {
    count_group<Real>(search, job, group, stage, walk,
                      [&](uint32_t entries) { return take_entries(job.log, entries); });
}

/* The one-warp blocks of a fill pass: so many for each of the writers that a row may have. */
struct fill_grid {
    uint32_t blocks, writers;
};

/* Where most groups are parked, a block looks at several. Where there are few, and a row may
 * be as long as `longest`, more writers fill the device. */
static inline fill_grid fill_grid_for(const sheaf_context *ctx, const row_log &log, int64_t groups,
                                      int64_t longest) {
    enum { GROUPS_A_BLOCK = 16, BLOCKS_A_PROCESSOR = 64 };
    int64_t enough = (int64_t)ctx->gpu->processors * BLOCKS_A_PROCESSOR, writers = 1;
    while (2 * writers * groups < enough && 2 * writers * ENTRIES_A_WRITER <= longest)
        writers *= 2;
    if (log.parks)
        groups = sheaf_least(groups, sheaf_greatest(groups / GROUPS_A_BLOCK, enough));
    return {(uint32_t)groups, (uint32_t)writers};
}

static inline int64_t threads_of(fill_grid grid) {
    return (int64_t)grid.blocks * grid.writers * WARP;
}

/* Calls fill(group, record, share) for this block's groups that have rows left to write. */
template <class Fill>
SHEAF_INLINE void fill_groups(const row_log &log, int32_t groups, fill_grid grid, Fill fill) {
    await_previous_kernel();
    uint32_t first = blockIdx.x % grid.blocks, mine = first + sheaf_lane() * grid.blocks;
    writer_share share = {blockIdx.x / grid.blocks, grid.writers};
    log_record record =
        mine < (uint32_t)groups ? log_record_of(log, (int32_t)mine) : log_record{0, 0};
    /* A log is too short for a row that has several writers. */
    bool wanted = share.number ? record.calls == LOG_GIVEN_UP : record.calls != 0;
    for (uint32_t left = __ballot_sync(ALL_LANES, wanted); left;) {
        int owner = take_highest(&left);
        fill((int32_t)(first + owner * grid.blocks),
             sheaf_detail::from_lane(record, owner, ALL_LANES), share);
    }
}

/* Gives a plain search its `twigs`, in scratch, if they are worth listing. */
sheaf_status sheaf_list_twigs_gpu(sheaf_context *ctx, gpu_search *search);

/* Sets `by_border` for a periodic search that is otherwise plain. */
sheaf_status sheaf_find_border_gpu(sheaf_context *ctx, const scoped_search &search, count_job *job);

sheaf_status sheaf_count_scoped_gpu(sheaf_context *ctx, const scoped_search &search,
                                    const count_job &job);
sheaf_status sheaf_fill_scoped_gpu(sheaf_context *ctx, const scoped_search &search,
                                   const row_log &log, const sheaf_fill &fill, fill_grid grid);

#endif
