/* A count pass's record of the rows_append calls that its fill pass would make, so that the fill
 * pass can replay them and skip the work of finding them.
 *
 * Every warp owns one page and reserves more from a common supply. Memory is bounded: a warp whose
 * record does not fit gives it up, and only that warp does its work again. */
#ifndef SHEAF_COLLECT_ROW_LOG_CUH
#define SHEAF_COLLECT_ROW_LOG_CUH

#include "collect/row_writer.cuh"

enum {
    LOG_PAGE = 8,        /* Calls in a page. */
    LOG_MEAN_CALLS = 18, /* The supply: 144 bytes a row. */
    LOG_MOST_CALLS = 96, /* Longer rows cost less to find again than the pages would save others. */
    LOG_GIVEN_UP = -1
};

struct log_page {
    uint2 call[LOG_PAGE][WARP]; /* A mask and a value. */
};

struct row_log {
    log_page *pages; /* NULL when there is no log. */
    int32_t *next_page;
    int32_t *calls; /* For each warp: a count, or LOG_GIVEN_UP. */
    sheaf_append supply;
    int32_t warps;
};

struct log_cursor {
    int32_t page, calls;
};

/* Leaves *log empty if the allowance has no page for each warp. */
static inline sheaf_status log_create(sheaf_context *ctx, int32_t warps, row_log *log) {
    int64_t share = (int64_t)sheaf_pool_allowance(ctx->pool, SHEAF_MEMORY_DEVICE);
    int64_t pages =
        sheaf_least((int64_t)warps * LOG_MEAN_CALLS / LOG_PAGE, share / (int64_t)sizeof(log_page));
    if (pages < warps)
        return SHEAF_OK;
    size_t bytes = 0;
    size_t tally_at = sheaf_carve(&bytes, sizeof(sheaf_tally));
    size_t calls_at = sheaf_carve(&bytes, (size_t)warps * sizeof *log->calls);
    size_t next_at = sheaf_carve(&bytes, (size_t)pages * sizeof *log->next_page);
    size_t pages_at = sheaf_carve(&bytes, (size_t)pages * sizeof *log->pages);
    char *scratch = (char *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "saving the hits");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    log->pages = (log_page *)(scratch + pages_at);
    log->next_page = (int32_t *)(scratch + next_at);
    log->calls = (int32_t *)(scratch + calls_at);
    log->supply.tally = (sheaf_tally *)(scratch + tally_at);
    log->supply.capacity = (uint64_t)(pages - warps);
    log->warps = warps;
    return sheaf_gpu_zero(ctx->gpu, log->supply.tally, sizeof(sheaf_tally), &ctx->error);
}

SHEAF_INLINE log_cursor log_start(const row_log &log, int32_t warp) {
    log_cursor cursor = {warp, log.pages ? 0 : LOG_GIVEN_UP};
    return cursor;
}

SHEAF_INLINE bool log_turn_page(const row_log &log, log_cursor *cursor) {
    int32_t page = -1;
    if (!sheaf_lane() && cursor->calls < LOG_MOST_CALLS) {
        uint64_t slot;
        if (sheaf_reserve(log.supply, 1, &slot)) {
            page = log.warps + (int32_t)slot;
            log.next_page[cursor->page] = page;
        }
    }
    cursor->page = __shfl_sync(ALL_LANES, page, 0);
    return cursor->page >= 0;
}

SHEAF_INLINE void log_append(const row_log &log, log_cursor *cursor, uint32_t mask, int32_t value) {
    if (cursor->calls == LOG_GIVEN_UP || !__any_sync(ALL_LANES, mask))
        return;
    int call = cursor->calls & (LOG_PAGE - 1);
    if (cursor->calls && !call && !log_turn_page(log, cursor)) {
        cursor->calls = LOG_GIVEN_UP;
        return;
    }
    /* Streamed past the caches, which the producer's own data needs more. */
    __stcs(&log.pages[cursor->page].call[call][sheaf_lane()], make_uint2(mask, (uint32_t)value));
    cursor->calls++;
}

SHEAF_INLINE void log_finish(const row_log &log, log_cursor cursor, int32_t warp) {
    if (log.pages && warp < log.warps && !sheaf_lane())
        log.calls[warp] = cursor.calls;
}

SHEAF_INLINE int32_t log_calls(const row_log &log, int32_t warp) {
    return log.pages ? log.calls[warp] : LOG_GIVEN_UP;
}

SHEAF_INLINE void log_replay(const row_log &log, int32_t warp, int32_t left, row_writer *writer) {
    for (int32_t page = warp; left > 0; left -= LOG_PAGE) {
        uint2 calls[LOG_PAGE];
#pragma unroll
        for (int k = 0; k < LOG_PAGE; k++)
            calls[k] = k < left ? __ldcs(&log.pages[page].call[k][sheaf_lane()]) : make_uint2(0, 0);
        if (left > LOG_PAGE)
            page = log.next_page[page];
#pragma unroll
        for (int k = 0; k < LOG_PAGE; k++)
            if (k < left)
                rows_append(writer, calls[k].x, (int32_t)calls[k].y);
    }
}

#endif
