/* The GPU's count pass. It walks the tree, and logs its hit masks for the fill pass. With an arena,
 * it parks the rows of each group whose log is short. */
#include "rows/hold/park_gpu.cuh"
#include "rows/list.h"
#include "search/shape/shapes_gpu.cuh"
#include "search/walk/pass_gpu.cuh"

enum {
    /* Groups differ in work, and a block holds its place until its slowest warp ends. */
    COUNT_WARPS = 2,
    TILE_WARPS = 4,
    /* Only groups with more hits than this add to the running total, which spares the usual ones
     * an atomic that they would have to wait for. */
    HEAVY_GROUP = 1 << 13
};

/* The blocks on each processor. 16 hold a kernel to 64 registers, 14 to 72, and 12 to 80. */
template <class Shape>
constexpr int count_blocks = (Shape::PASSES == ONE_PASS              ? 16
                              : Shape::EQUAL_BALLS || !Shape::FRAMED ? 14
                                                                     : 12) -
                             (sizeof(typename Shape::Real) == sizeof(float) ? 0 : 4);

struct count_job {
    sheaf_count_pass pass;
    row_log log;
    bool *overlong; /* NULL unless there is a cap. */
    uint32_t cap;
    bool paced; /* Whether a log may take less of the arena than parked rows. */
};

/* One for each warp, in shared memory. */
struct count_stage {
    union {
        walk_stage walk;
        round_stage rounds;
    };
    hit_page page;
};

struct count_sink {
    static constexpr taking TAKES = COUNTS;
    const row_log &log;
    log_cursor cursor;
    uint32_t length;
};

SHEAF_INLINE void sink_image(count_sink *, const sheaf_image &) {}

SHEAF_INLINE void sink_hits(count_sink *sink, uint32_t mask, int32_t tag) {
    sink->length += (uint32_t)__popc(mask);
    log_append(sink->log, &sink->cursor, mask, tag);
}

SHEAF_INLINE void sink_run(count_sink *sink, sheaf_run run, bool mine) {
    sink->length += mine ? (uint32_t)run.count : 0;
    log_give_up(&sink->cursor);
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
        sheaf_count_is_costly(sheaf_atomic_load(&totals->tests), rows)) {
        sheaf_atomic_store(&totals->cut_short, 1);
        sheaf_atomic_store(pass.flag, 1);
    }
}

/* One thread sets these. With no log, every query that can match is run again. */
SHEAF_INLINE void start_totals(const gpu_search &search, const count_job &job) {
    count_nonfinite(search, job.pass.totals);
    if (job.pass.will_fill && !job.log.records)
        job.pass.totals->rerun = *search.queries.finite;
}

/* Counts the rows of a group, and parks or logs them. place(entries) is as in park_rows. It is
 * called for a group past the last too. */
template <class Shape, class Place>
SHEAF_INLINE void count_group(const gpu_search &search, const count_job &job, int32_t group,
                              count_stage *stage, Place place) {
    typedef typename Shape::Real Real;
    const sheaf_count_pass &pass = job.pass;
    bool exists = group < search.groups;
    /* These three loads overlap. */
    uint64_t used = job.paced ? arena_used(pass.arena) : 0;
    uint64_t cut_short = sheaf_atomic_load(pass.flag);
    gpu_point<Real> query = load_query<Real>(search, exists ? group : 0);
    bool short_of_room = !arena_keeps_pace(pass.arena, used, group, search.groups);
    count_sink sink = {job.log, log_start(job.log, &stage->page), 0};
    int64_t tests = 0;
    if (exists && !__any_sync(ALL_LANES, cut_short != 0))
        tests = walk_group<Shape>(search, leaf_of(search, group), query, &stage->walk, &sink);
    account(pass, search.queries.count, sink.length, tests);

    query = load_query<Real>(search, exists ? group : 0); /* The walk had need of the registers. */
    uint64_t head = sink.length;
    /* A row that passes the cap can be cut only in the arena. */
    if (job.overlong && __any_sync(ALL_LANES, sink.length > job.cap))
        short_of_room = false;
    /* The emitter writes over positions, which would spoil a head. */
    uint32_t tiny = search.tags.positions ? 0 : SHEAF_TINY_ROW;
    if (pass.arena.entries)
        head = park_rows(pass.arena, &sink.cursor, &stage->rounds, sink.length, short_of_room, tiny,
                         place);
    if (!exists)
        return;
    log_finish(job.log, &sink.cursor, group);
    bool overlong = sink.length > job.cap && head == sink.length;
    bool given_up = sink.cursor.record.calls == LOG_GIVEN_UP && query.xyz[0] == query.xyz[0];
    uint32_t rerun = __ballot_sync(ALL_LANES, given_up || overlong);
    if (rerun && job.log.records && !sheaf_lane())
        sheaf_atomic_add(&pass.totals->rerun, __popc(rerun));
    if (query.index < 0)
        return;
    if (job.overlong)
        job.overlong[position_in(search, group)] = overlong;
    if (pass.arena.entries)
        pass.arena.heads[query.index] = head;
    else
        pass.lengths[query.index] = sink.length;
}

template <class Shape>
static __global__ void __launch_bounds__(COUNT_WARPS *WARP, count_blocks<Shape>)
    count_hits(const __grid_constant__ gpu_search search, const __grid_constant__ count_job job) {
    __shared__ count_stage stages[COUNT_WARPS];
    int warp = block_warp<COUNT_WARPS>();
    admit_next_kernel();
    if (!grid_thread())
        start_totals(search, job);
    int32_t group = (int32_t)blockIdx.x * COUNT_WARPS + warp;
    if (group < search.groups)
        count_group<Shape>(search, job, group, &stages[warp],
                           [&](uint32_t entries) { return take_entries(job.log, entries); });
}

/* The same for a plain search in which a block takes its place in the arena as one. */
template <class Real>
static __global__ void __launch_bounds__(TILE_WARPS *WARP)
    count_tiles(const __grid_constant__ gpu_search search, const __grid_constant__ count_job job) {
    __shared__ count_stage stages[TILE_WARPS];
    const sheaf_places_ &places = job.pass.arena.places;
    int warp = block_warp<TILE_WARPS>();
    if (!grid_thread())
        start_totals(search, job);
    int32_t tile = __shfl_sync(ALL_LANES, (int32_t)sheaf_detail::tile_number(places), 0);
    count_group<balls<Real, ONE_PASS>>(
        search, job, tile * TILE_WARPS + warp, &stages[warp], [&](uint32_t entries) {
            return sheaf_detail::place(places, tile, {entries, 0, 0});
        });
}

sheaf_status sheaf_list_count_gpu(sheaf_context *ctx, void *data, const sheaf_count_pass *pass) {
    sheaf_list *list = (sheaf_list *)data;
    list->saved = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, sizeof(row_log), "the search");
    if (!list->saved)
        return SHEAF_ERROR_MEMORY;
    row_log *log = (row_log *)list->saved;
    *log = row_log();
    gpu_search search = gpu_search_of(&list->search, list->tags);
    /* A whole node ends a log, but a half list's log would fill with pairs that it then cuts. */
    search.whole_after = pass->keep && !search.scope.box_last_ids ? LOG_MOST_CALLS : 0;
    if (pass->keep)
        SHEAF_TRY(log_create(ctx, search.groups, search.queries.count, list->log_entries,
                             pass->arena, pass->counter, log));
    search.twigs = list->twigs;
    count_job job = {*pass, *log, list->overlong,
                     list->overlong ? (uint32_t)list->source.cap : UINT32_MAX,
                     !list->forecast.short_rows};
    int64_t threads = sheaf_greatest(search.groups, 1) * WARP;
    if (pass->arena.entries && pass->arena.places.scope != SHEAF_BY_WARP_)
        return sheaf_launch(ctx, ball_is_float32(search) ? count_tiles<float> : count_tiles<double>,
                            threads, TILE_WARPS * WARP, search, job);
    return with_shape(search, [&](auto shape) {
        return sheaf_launch(ctx, count_hits<decltype(shape)>, threads, COUNT_WARPS * WARP, search,
                            job);
    });
}
