/* A count pass's record of the rows_append calls that its fill pass would make, so that the fill
 * pass can replay them and skip the work of finding them.
 *
 * A warp holds its latest calls in shared memory, and spills them to pages from a common supply.
 * Memory is bounded: a warp whose record does not fit gives it up, and only that warp does its work
 * again. */
#ifndef SHEAF_ROWS_HOLD_LOG_GPU_CUH
#define SHEAF_ROWS_HOLD_LOG_GPU_CUH

#include "rows/hold/arena.h"
#include "rows/hold/writer_gpu.cuh"

enum {
    /* Longer rows cost less to find again than their pages would save others. */
    LOG_MOST_CALLS = 256,
    LOG_GIVEN_UP = -1,
    BURST_ENTRIES = 2 * SECTOR_ENTRIES /* What memory reads at a time. */
};
static_assert(LOG_MOST_CALLS * WARP < ENTRIES_A_WRITER, "a row that is logged has one writer");

/* Pages are known by their first sector. A warp's last is only as long as its calls. */
struct log_page {
    uint32_t next, unused[BURST_ENTRIES - 1];
    hit_page hits;
};

struct alignas(8) log_record {
    uint32_t first;
    int32_t calls; /* Or LOG_GIVEN_UP. */
};

struct row_log {
    log_record *records; /* For each warp. NULL when there is no log. */
    int32_t *supply;
    uint64_t *used, capacity; /* In entries of the supply. */
    bool parks;               /* Whether there is an arena. */
};

struct log_cursor {
    hit_page *page;
    log_record record; /* Of the calls before those that the page holds. */
    uint32_t last;
    int held;
};

/* Its size follows the rows alone, with at most `room` entries for each. An arena that warps take
 * from one by one serves as the supply. `counter` is zero. */
static inline sheaf_status log_create(sheaf_context *ctx, int32_t warps, int64_t rows, int64_t room,
                                      const sheaf_arena &arena, uint64_t *counter, row_log *log) {
    enum { RECORD_ENTRIES = sizeof(log_record) / sizeof(int32_t) };
    bool shares = arena.entries && arena.places.scope == SHEAF_BY_WARP_;
    size_t entries = (size_t)sheaf_least(
        sheaf_round_up(rows, WARP) * sheaf_least(room, SHEAF_GPU_LOG) -
            sheaf_round_up((int64_t)warps * RECORD_ENTRIES, SHEAF_BLOCK_ALIGN / sizeof(int32_t)),
        (int64_t)(sheaf_pool_allowance(ctx->pool, SHEAF_MEMORY_DEVICE) / sizeof *log->supply));
    size_t bytes = 0;
    size_t records_at = sheaf_carve(&bytes, (size_t)warps * sizeof *log->records);
    size_t supply_at = sheaf_carve(&bytes, shares ? 0 : entries * sizeof *log->supply);
    char *scratch = (char *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "saving the hits");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    log->parks = arena.entries;
    log->records = (log_record *)(scratch + records_at);
    log->supply = shares ? arena.entries : (int32_t *)(scratch + supply_at);
    log->used = shares ? &arena.places.board->needed : counter;
    log->capacity = (uint64_t)sheaf_least(shares ? (int64_t)arena.capacity : (int64_t)entries,
                                          (int64_t)UINT32_MAX * SECTOR_ENTRIES);
    return SHEAF_OK;
}

SHEAF_INLINE log_cursor log_start(const row_log &log, hit_page *page) {
    return {page, {0, log.records ? 0 : LOG_GIVEN_UP}, 0, 0};
}

SHEAF_INLINE void log_give_up(log_cursor *cursor) {
    cursor->record.calls = LOG_GIVEN_UP;
}

SHEAF_INLINE log_page *log_page_at(const row_log &log, uint32_t sector) {
    return (log_page *)(log.supply + (uint64_t)sector * SECTOR_ENTRIES);
}

/* The entries of the supply that the held calls would take. */
SHEAF_INLINE uint32_t log_held_entries(const log_cursor &cursor) {
    return BURST_ENTRIES + (uint32_t)cursor.held * CALL_QUADS * QUAD;
}

/* Returns their start, which may be past the capacity. */
SHEAF_INLINE uint64_t take_entries(const row_log &log, uint32_t entries) {
    bool takes = entries && !sheaf_lane();
    return __shfl_sync(ALL_LANES, takes ? sheaf_atomic_add(log.used, (uint64_t)entries) : 0, 0);
}

SHEAF_INLINE void log_spill(const row_log &log, log_cursor *cursor) {
    const uint32_t entries = log_held_entries(*cursor);
    const int held = cursor->held, before = cursor->record.calls;
    cursor->held = 0;
    if (before == LOG_GIVEN_UP || before + held > LOG_MOST_CALLS)
        return log_give_up(cursor);
    uint64_t start = take_entries(log, entries);
    if (start + entries > log.capacity)
        return log_give_up(cursor);
    uint32_t page = (uint32_t)(start / SECTOR_ENTRIES);
    if (!before)
        cursor->record.first = page;
    else if (!sheaf_lane())
        log_page_at(log, cursor->last)->next = page;
    cursor->last = page;
    cursor->record.calls += held;
    __syncwarp(); /* Lanes copy what others have put. */
    /* Streamed past the caches, which the producer's own data needs more. */
#pragma unroll 2
    for (int k = (int)sheaf_lane(); k < held * CALL_QUADS; k += WARP)
        __stcs(&log_page_at(log, page)->hits.quads[k], cursor->page->quads[k]);
    __syncwarp();
}

SHEAF_INLINE void log_append(const row_log &log, log_cursor *cursor, uint32_t mask, int32_t value) {
    if (!__any_sync(ALL_LANES, mask))
        return;
    if (cursor->held == PAGE_CALLS)
        log_spill(log, cursor);
    page_put(cursor->page, cursor->held++, mask, value);
}

SHEAF_INLINE void log_finish(const row_log &log, log_cursor *cursor, int32_t warp) {
    if (cursor->held)
        log_spill(log, cursor);
    if (log.records && !sheaf_lane())
        log.records[warp] = cursor->record;
}

SHEAF_INLINE log_record log_record_of(const row_log &log, int32_t warp) {
    return log.records ? log.records[warp] : log_record{0, LOG_GIVEN_UP};
}

SHEAF_INLINE void log_prefetch(const row_log &log, log_record record) {
    if (record.calls > 0)
        sheaf_detail::prefetch(&log_page_at(log, record.first)->hits,
                               (unsigned)min(record.calls, (int)PAGE_CALLS) * sizeof(hit_call));
}

SHEAF_INLINE void log_replay(const row_log &log, log_record record, row_writer *writer) {
    enum { EACH = PAGE_CALLS * CALL_QUADS / WARP };
    uint32_t next = record.first;
    for (int left = record.calls; left > 0; left -= PAGE_CALLS) {
        const log_page *page = log_page_at(log, next);
        const int lane = (int)sheaf_lane(), held = min(left, (int)PAGE_CALLS);
        int4 quads[EACH];
#pragma unroll
        for (int k = 0; k < EACH; k++)
            quads[k] = k * WARP + lane < held * CALL_QUADS
                           ? __ldcs(&page->hits.quads[k * WARP + lane])
                           : make_int4(0, 0, 0, 0);
        if (left > PAGE_CALLS)
            next = page->next;
#pragma unroll
        for (int k = 0; k < EACH; k++)
            writer->stage->page.quads[k * WARP + lane] = quads[k];
        __syncwarp();
        writer->held = held;
        rows_flush(writer);
    }
}

#endif
