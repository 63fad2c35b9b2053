/* Parking a warp's 32 rows in an arena, from the calls that its log still holds.
 *
 * A row that is written to a random place shares its first and last sectors with others, and memory
 * must read each of those to change it. Short rows are therefore cheaper to park side by side, and
 * then to fetch in the result's order. */
#ifndef SHEAF_ROWS_HOLD_PARK_GPU_CUH
#define SHEAF_ROWS_HOLD_PARK_GPU_CUH

#include "rows/hold/log_gpu.cuh"
#include "sheaf/producer/place.h"

enum { QUAD = sizeof(int4) / sizeof(int32_t), ROUND_QUADS = 4, ROUND = ROUND_QUADS * QUAD };

/* One for each warp, in shared memory. The two spare places spread reads over the banks. */
struct park_stage {
    int4 quads[ROUND_QUADS][WARP + 2];
};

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

/* What is left of a lane's row. It is read backwards, since the highest bit is the quickest to
 * find. Each lane goes through its own masks, so that none waits for the others at every call. */
struct held_row {
    uint32_t slots; /* Those with a mask for it, from the one in hand down. */
    uint32_t mask;
    int slot;
};

/* It has no branch, so lanes stay together. Past the row's start it gives padding of any value. */
SHEAF_INLINE int32_t take_last(const log_stage *stage, held_row *row) {
    bool spent = !row->mask;
    row->slots = spent ? bits_below(row->slots, row->slot) : row->slots;
    row->slot = highest_bit(row->slots | 1);
    const uint32_t *call = stage->calls[row->slot];
    if (spent)
        row->mask = call[sheaf_lane()];
    return (int32_t)call[WARP + take_highest(&row->mask)];
}

/* This lane's row, with its padding, is the `padded` entries before to[end]. A store for each lane
 * would cost more than the search, so a round of each row is staged, and four lanes write it.
 * Returns the row's last two entries. */
SHEAF_INLINE int2 write_held_rows(const log_cursor &cursor, park_stage *stage, int32_t *to, int end,
                                  int padded) {
    held_row row = {0, 0, LOG_PAGE};
#pragma unroll 1
    for (int slot = cursor.held - 1; slot >= 0; slot--)
        row.slots = 2 * row.slots + (cursor.stage->calls[slot][sheaf_lane()] != 0);
    int lane = (int)sheaf_lane(), quad = lane % ROUND_QUADS,
        longest = max(sheaf_warp_max(padded), 1);
    int2 ending = {0, 0};
    int places[ROUND_QUADS], starts[ROUND_QUADS];
#pragma unroll
    for (int i = 0; i < ROUND_QUADS; i++) {
        int owner = (i * WARP + lane) / ROUND_QUADS;
        places[i] = __shfl_sync(ALL_LANES, end, owner) - ROUND + quad * QUAD;
        starts[i] = __shfl_sync(ALL_LANES, end - padded, owner);
    }
#pragma unroll 1
    for (int done = 0; done < longest; done += ROUND) {
        __syncwarp(); /* Lanes read the values of others, and the stage has been in use. */
#pragma unroll 1
        for (int k = 0; k < ROUND_QUADS && done + k * QUAD < longest; k++) {
            int4 entries;
            entries.w = take_last(cursor.stage, &row);
            entries.z = take_last(cursor.stage, &row);
            entries.y = take_last(cursor.stage, &row);
            entries.x = take_last(cursor.stage, &row);
            stage->quads[ROUND_QUADS - 1 - k][lane] = entries;
        }
        if (!done)
            ending = {stage->quads[ROUND_QUADS - 1][lane].z, stage->quads[ROUND_QUADS - 1][lane].w};
        __syncwarp();
#pragma unroll
        for (int i = 0; i < ROUND_QUADS; i++)
            if (places[i] - done >= starts[i])
                *(int4 *)(to + (places[i] - done)) =
                    stage->quads[quad][(i * WARP + lane) / ROUND_QUADS];
    }
    return ending;
}

/* Returns the head of this lane's row. Rows that are parked leave the log. Where the arena is
 * `short_of_room`, those stay whose log is the smaller. A row of up to `tiny` entries is held in
 * its head. place(entries) gives the warp's start. */
template <class Place>
SHEAF_INLINE uint64_t park_rows(const sheaf_arena &arena, log_cursor *cursor, park_stage *stage,
                                uint32_t length, bool short_of_room, uint32_t tiny, Place place) {
    bool parks = cursor->held && cursor->held == cursor->record.calls;
    /* Rows are padded to whole sectors, so that none is written in two parts. */
    uint32_t padded = parks && length > tiny
                          ? (length + SECTOR_ENTRIES - 1) / SECTOR_ENTRIES * SECTOR_ENTRIES
                          : 0;
    uint32_t total, end = sheaf_warp_scan(padded, &total) + padded;
    parks &= !short_of_room || total <= log_held_entries(*cursor);
    uint64_t start = place(parks ? total : 0);
    if (!parks || (total && start + total > arena.capacity))
        return length;
    int2 ending =
        write_held_rows(*cursor, stage, arena.entries + (total ? start : 0), (int)end, (int)padded);
    cursor->record.calls = cursor->held = 0;
    return padded   ? sheaf_parked(start + end - length, length)
           : length ? sheaf_tiny_row(length, ending.x, ending.y)
                    : 0;
}

#endif
