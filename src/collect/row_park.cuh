/* Parking a warp's 32 rows in an arena, from the calls that its log still holds.
 *
 * A row that is written to a random place shares its first and last sectors with others, and memory
 * must read each of those to change it. Short rows are therefore cheaper to park side by side, and
 * then to fetch in the result's order. */
#ifndef SHEAF_COLLECT_ROW_PARK_CUH
#define SHEAF_COLLECT_ROW_PARK_CUH

#include "collect/row_log.cuh"
#include "sheaf/producer/place.h"

enum { QUAD = sizeof(int4) / sizeof(int32_t), ROUND_QUADS = 4, ROUND = ROUND_QUADS * QUAD };

/* One for each warp, in shared memory. The two spare places spread reads over the banks. */
struct park_stage {
    int4 quads[ROUND_QUADS][WARP + 2];
};

/* Whether an arena has been used no faster than its `warps` have started. The slack is for the
 * warps that start together. */
SHEAF_INLINE bool arena_keeps_pace(const sheaf_arena &arena, int32_t warp, int32_t warps) {
    float share = (float)sheaf_atomic_load(&arena.places.board->needed) * (float)warps;
    return __any_sync(ALL_LANES, share <= (float)arena.capacity * (float)(warp + warps / 32 + 1));
}

/* What is left of a lane's row. It is read backwards, since the highest bit is the quickest to
 * find. Each lane goes through its own masks, so that none waits for the others at every call. */
struct held_row {
    uint32_t slots, mask;
    int slot;
};

SHEAF_INLINE int32_t take_last(const log_stage *stage, held_row *row) {
    if (!row->mask && row->slots) {
        row->slot = take_highest(&row->slots);
        row->mask = stage->masks[row->slot][sheaf_lane()];
    }
    return row->mask ? stage->values[row->slot][take_highest(&row->mask)] : 0;
}

/* This lane's row, with its padding, is the `padded` entries before to[end]. A store for each lane
 * would cost more than the search, so a round of each row is staged, and four lanes write it. */
SHEAF_INLINE void write_held_rows(const log_cursor &cursor, park_stage *stage, int32_t *to, int end,
                                  int padded) {
    held_row row = {0, 0, 0};
#pragma unroll
    for (int slot = 0; slot < LOG_PAGE; slot++)
        if (slot < cursor.held && cursor.stage->masks[slot][sheaf_lane()])
            row.slots |= 1u << slot;
    int lane = (int)sheaf_lane(), quad = lane % ROUND_QUADS, longest = sheaf_warp_max(padded);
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
        __syncwarp();
#pragma unroll
        for (int i = 0; i < ROUND_QUADS; i++)
            if (places[i] - done >= starts[i])
                *(int4 *)(to + (places[i] - done)) =
                    stage->quads[quad][(i * WARP + lane) / ROUND_QUADS];
    }
}

/* Returns the head of this lane's row. Rows that are parked leave the log. Where the arena is
 * `short_of_room`, those stay whose log is the smaller. place(entries) gives the warp's start. */
template <class Place>
SHEAF_INLINE uint64_t park_rows(const sheaf_arena &arena, log_cursor *cursor, park_stage *stage,
                                uint32_t length, bool short_of_room, Place place) {
    bool all_held = cursor->held == cursor->record.calls;
    /* Rows are padded to whole sectors, so that none is written in two parts. */
    uint32_t padded =
        all_held ? (length + SECTOR_ENTRIES - 1) / SECTOR_ENTRIES * SECTOR_ENTRIES : 0;
    uint32_t total, end = sheaf_warp_scan(padded, &total) + padded;
    total = (total + SECTOR_ENTRIES - 1) / SECTOR_ENTRIES * SECTOR_ENTRIES;
    if (short_of_room && total > log_held_entries(*cursor))
        total = 0;
    uint64_t start = place(total);
    if (!total || start + total > arena.capacity)
        return length;
    write_held_rows(*cursor, stage, arena.entries + start, (int)end, (int)padded);
    cursor->record.calls = cursor->held = 0;
    return sheaf_parked(start + end - length, length);
}

#endif
