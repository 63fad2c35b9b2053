/* Parking a warp's 32 rows in an arena, from the page that its log still holds.
 *
 * A row that is written to a random place shares its first and last sectors with others, and memory
 * must read each of those to change it. Short rows are therefore cheaper to park side by side, and
 * then to fetch in the result's order. */
#ifndef SHEAF_ROWS_HOLD_PARK_GPU_CUH
#define SHEAF_ROWS_HOLD_PARK_GPU_CUH

#include "rows/hold/log_gpu.cuh"
#include "sheaf/producer/place.h"

SHEAF_INLINE uint64_t arena_used(const sheaf_arena &arena) {
    return arena.entries ? sheaf_atomic_load(&arena.places.board->needed) : 0;
}

/* Whether an arena has been `used` no faster than its `warps` have started. The slack is for the
 * warps that start together. */
SHEAF_INLINE bool arena_keeps_pace(const sheaf_arena &arena, uint64_t used, int32_t warp,
                                   int32_t warps) {
    float share = (float)used * (float)warps;
    return __any_sync(ALL_LANES, share <= (float)arena.capacity * (float)(warp + warps / 32 + 1));
}

/* Where this lane's `entries` start among the warp's *total. Rows of whole bursts go first, so that
 * no row lies in more bursts than it must. */
SHEAF_INLINE uint32_t place_in_warp(uint32_t entries, uint32_t *total) {
    static_assert(PAGE_CALLS * WARP * WARP <= UINT16_MAX, "one word holds two sums");
    const bool odd = entries % BURST_ENTRIES;
    uint32_t both, before = sheaf_warp_scan(odd ? entries << 16 : entries, &both);
    const uint32_t whole = both & UINT16_MAX;
    *total = (whole + (both >> 16) + BURST_ENTRIES - 1) / BURST_ENTRIES * BURST_ENTRIES;
    return odd ? whole + (before >> 16) : before & UINT16_MAX;
}

/* Returns the head of this lane's row. Rows that are parked leave the log. Where the arena is
 * `short_of_room`, those stay whose log is the smaller. A row of up to `tiny` entries is held in
 * its head. place(entries) gives the warp's start. */
template <class Place>
SHEAF_INLINE uint64_t park_rows(const sheaf_arena &arena, log_cursor *cursor, round_stage *stage,
                                uint32_t length, bool short_of_room, uint32_t tiny, Place place) {
    bool parks = cursor->held && !cursor->record.calls;
    uint32_t padded = parks && length > tiny
                          ? (length + SECTOR_ENTRIES - 1) / SECTOR_ENTRIES * SECTOR_ENTRIES
                          : 0;
    uint32_t total, within = place_in_warp(padded, &total);
    parks &= !short_of_room || total <= log_held_entries(*cursor);
    uint64_t start = place(parks ? total : 0);
    page_row row = {row_in(cursor->page, cursor->held).slots, (int)padded};
    if (!parks || (total && start + total > arena.capacity))
        return length;
    start = total ? start + within : 0;
    int2 ending = write_page<true>(cursor->page, stage, row, arena.entries + start);
    cursor->held = 0;
    return padded   ? sheaf_parked(start + padded - length, length)
           : length ? sheaf_tiny_row(length, ending.x, ending.y)
                    : 0;
}

#endif
