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
    LOG_PAGE = 16, /* Calls in every page but a warp's last. */
    LOG_MOST_CALLS =
        256, /* Longer rows cost less to find again than the pages would save others. */
    LOG_GIVEN_UP = -1
};
static_assert(LOG_MOST_CALLS * WARP < ENTRIES_A_WRITER, "a row that is logged has one writer");

/* One for each warp, in shared memory. A call is a mask for each lane, and then a value for each.
 */
struct log_stage {
    uint32_t calls[LOG_PAGE][2 * WARP];
};

/* Pages are known by their first sector, and are only as long as their calls. */
struct log_page {
    uint32_t next, unused[SECTOR_ENTRIES - 1];
    uint2 calls[LOG_PAGE][WARP]; /* A mask and a value. */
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
    log_stage *stage;
    log_record record; /* Its calls include those held. */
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

SHEAF_INLINE log_cursor log_start(const row_log &log, log_stage *stage) {
    return {stage, {0, log.records ? 0 : LOG_GIVEN_UP}, 0, 0};
}

SHEAF_INLINE void log_give_up(log_cursor *cursor) {
    cursor->record.calls = LOG_GIVEN_UP;
    cursor->held = 0;
}

SHEAF_INLINE log_page *log_page_at(const row_log &log, uint32_t sector) {
    return (log_page *)(log.supply + (uint64_t)sector * SECTOR_ENTRIES);
}

/* The entries of the supply that the held calls would take. */
SHEAF_INLINE uint32_t log_held_entries(const log_cursor &cursor) {
    return SECTOR_ENTRIES + (uint32_t)cursor.held * 2 * WARP;
}

/* Returns their start, which may be past the capacity. */
SHEAF_INLINE uint64_t take_entries(const row_log &log, uint32_t entries) {
    bool takes = entries && !sheaf_lane();
    return __shfl_sync(ALL_LANES, takes ? sheaf_atomic_add(log.used, (uint64_t)entries) : 0, 0);
}

SHEAF_INLINE void log_spill(const row_log &log, log_cursor *cursor) {
    uint32_t entries = log_held_entries(*cursor);
    uint64_t start = take_entries(log, entries);
    if (start + entries > log.capacity)
        return log_give_up(cursor);
    uint32_t page = (uint32_t)(start / SECTOR_ENTRIES);
    if (cursor->record.calls == cursor->held)
        cursor->record.first = page;
    else if (!sheaf_lane())
        log_page_at(log, cursor->last)->next = page;
    cursor->last = page;
    uint2 *to = &log_page_at(log, page)->calls[0][sheaf_lane()];
    /* Streamed past the caches, which the producer's own data needs more. */
#pragma unroll 4
    for (int slot = 0; slot < cursor->held; slot++, to += WARP)
        __stcs(to, make_uint2(cursor->stage->calls[slot][sheaf_lane()],
                              cursor->stage->calls[slot][WARP + sheaf_lane()]));
    cursor->held = 0;
}

SHEAF_INLINE void log_append(const row_log &log, log_cursor *cursor, uint32_t mask, int32_t value) {
    if (!__any_sync(ALL_LANES, mask))
        return;
    if (cursor->held == LOG_PAGE)
        cursor->record.calls >= LOG_MOST_CALLS ? log_give_up(cursor) : log_spill(log, cursor);
    if (cursor->record.calls == LOG_GIVEN_UP)
        return;
    int slot = cursor->held++;
    cursor->stage->calls[slot][sheaf_lane()] = mask;
    cursor->stage->calls[slot][WARP + sheaf_lane()] = (uint32_t)value;
    cursor->record.calls++;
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

SHEAF_INLINE void log_replay(const row_log &log, log_record record, row_writer *writer) {
    constexpr int AT_ONCE = LOG_PAGE / 2;
    const log_page *page = log_page_at(log, record.first);
    for (int left = record.calls, first = 0; left > 0; left -= AT_ONCE, first ^= AT_ONCE) {
        const uint2 *from = &page->calls[first][sheaf_lane()];
        uint2 calls[AT_ONCE];
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++)
            calls[k] = k < left ? __ldcs(from + k * WARP) : make_uint2(0, 0);
        if (first && left > AT_ONCE)
            page = log_page_at(log, page->next);
#pragma unroll
        for (int k = 0; k < AT_ONCE; k++)
            if (k < left)
                rows_append(writer, calls[k].x, (int32_t)calls[k].y);
    }
}

#endif
