/* What the GPU's count passes share, plain or not. */
#ifndef SHEAF_SEARCH_LIST_GPU_CUH
#define SHEAF_SEARCH_LIST_GPU_CUH

#include "collect/row_log.cuh"
#include "search/list.h"
#include "search/walk_gpu.cuh"

enum {
    /* Leaves differ in work, and a block holds its place until its slowest warp ends. */
    COUNT_WARPS = 2,
    /* Only leaves with more hits than this add to the running total, which spares the usual ones
     * an atomic that they would have to wait for. */
    HEAVY_LEAF = 1 << 13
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
        sink->cursor.calls = LOG_GIVEN_UP;
    log_append(sink->log, &sink->cursor, mask, tag);
}

SHEAF_INLINE void sink_whole(count_sink *sink, uint32_t count) {
    sink->length += count;
    sink->cursor.calls = LOG_GIVEN_UP;
}

SHEAF_INLINE void sink_run(count_sink *sink, sheaf_run run, bool mine) {
    sink_whole(sink, mine ? (uint32_t)run.count : 0);
}

SHEAF_INLINE bool is_cut_short(const sheaf_count_pass &pass) {
    return __any_sync(ALL_LANES, sheaf_atomic_load(&pass.totals->cut_short) != 0);
}

/* One lane adds its leaf's work. Until the prefix sum sets it, `needed` is the running total. */
SHEAF_INLINE void account(const sheaf_count_pass &pass, int64_t rows, int64_t hits, int64_t tests) {
    sheaf_totals *totals = pass.totals;
    sheaf_atomic_add(&totals->tests, tests);
    if (hits > HEAVY_LEAF && sheaf_atomic_add(&totals->needed, hits) + hits > pass.hopeless &&
        sheaf_count_is_costly(sheaf_atomic_load(&totals->tests), rows))
        sheaf_atomic_max(&totals->cut_short, (int64_t)1);
}

SHEAF_INLINE void account_rerun(const sheaf_count_pass &pass, const count_sink &sink, int queries) {
    if (!sheaf_lane() && sink.cursor.calls == LOG_GIVEN_UP && pass.will_fill)
        sheaf_atomic_add(&pass.totals->rerun, queries);
}

sheaf_status sheaf_count_scoped_gpu(sheaf_context *ctx, const scoped_search &search,
                                    const row_log &log, const sheaf_count_pass &pass);
sheaf_status sheaf_fill_scoped_gpu(sheaf_context *ctx, const scoped_search &search,
                                   const row_log &log, const sheaf_fill &fill);

#endif
