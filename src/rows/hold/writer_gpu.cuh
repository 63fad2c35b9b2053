/* Writes of 32 rows by one warp.
 *
 * Each lane owns a row, which may lie anywhere in the result. Were each to store its own entries,
 * every store would touch 32 sectors. So the whole warp writes a row at a time. The entries of
 * short rows wait in shared memory until there are enough, and those of long ones go at once.
 *
 * Very long rows may have several writers, which all make the same calls and take turns to write.
 */
#ifndef SHEAF_ROWS_HOLD_WRITER_GPU_CUH
#define SHEAF_ROWS_HOLD_WRITER_GPU_CUH

#include "core/launch.cuh"

enum {
    SECTOR_ENTRIES = 32 / sizeof(int32_t),
    ROW_STAGE =
        2 * WARP - SECTOR_ENTRIES, /* Two stores cover it, wherever in a sector it starts. */
    /* Staging does not repay its steps for a row this long, or for so many masks this full. */
    LONG_ROW = 2048,
    DENSE_CALLS = 16,
    DENSE_MASK = 26,
    ENTRIES_A_WRITER = 1 << 15 /* Of a row. Fewer do not repay another warp's finding them. */
};

struct alignas(16) row_target {
    int32_t *to;
    uint32_t mask;
};

/* One for each warp, in shared memory. */
union row_stage {
    struct {
        int32_t offered[WARP];
        int32_t waiting[WARP][ROW_STAGE + 1]; /* The odd length spreads rows over the banks. */
    };
    row_target targets[WARP];
};

/* One of `count`, which is a power of two. */
struct writer_share {
    uint32_t number, count;
};

struct row_writer {
    row_stage *stage;
    int32_t *next; /* Where this lane's waiting entries go. NULL drops its row. */
    int waiting;
    bool direct;
    writer_share share; /* Its number counts down, and the turn is this writer's at zero. */
};

/* This lane's row is `length` entries at `to`, from so many `calls` if that is positive.
 * Returns whether this writer has any to write. */
SHEAF_INLINE bool rows_open(row_writer *writer, row_stage *stage, int32_t *to, uint32_t length,
                            int calls, writer_share share) {
    uint32_t longest = sheaf_warp_max(length);
    while (share.count > 1 && share.count > longest / ENTRIES_A_WRITER)
        share.count /= 2;
    bool dense = calls >= DENSE_CALLS && longest >= (uint32_t)calls * DENSE_MASK;
    *writer = {stage, length ? to : NULL, 0, dense || longest >= LONG_ROW, share};
    return longest && share.number < share.count;
}

/* Passes the next `turns`, and returns the first that is this writer's, which may be later. */
SHEAF_INLINE uint32_t take_turns(row_writer *writer, uint32_t turns) {
    uint32_t own = writer->share.number & (writer->share.count - 1);
    writer->share.number -= turns;
    return own;
}

SHEAF_INLINE int32_t *next_of(const row_writer *writer, int row) {
    return (int32_t *)__shfl_sync(ALL_LANES, (unsigned long long)writer->next, row);
}

SHEAF_INLINE void rows_flush(row_writer *writer, uint32_t rows) {
    int lane = (int)sheaf_lane();
    bool mine = rows >> lane & 1;
    __syncwarp(); /* Lanes read what others staged. */
    while (rows) {
        int row = take_highest(&rows);
        int32_t *to = next_of(writer, row);
        int count = __shfl_sync(ALL_LANES, writer->waiting, row);
        /* Stores start on a sector's border, so that no sector is written in two parts. */
        int k = lane - (int)((uintptr_t)to / sizeof *to % SECTOR_ENTRIES);
#pragma unroll
        for (int part = 0; part * WARP < ROW_STAGE + SECTOR_ENTRIES; part++, k += WARP)
            if ((unsigned)k < (unsigned)count)
                to[k] = writer->stage->waiting[row][k];
    }
    __syncwarp(); /* The stage is about to be reused. */
    if (mine) {
        writer->next += writer->waiting;
        writer->waiting = 0;
    }
}

/* Makes room, but keeps the entries past the last sector's border. */
SHEAF_INLINE void rows_drain(row_writer *writer, uint32_t rows) {
    bool mine = rows >> sheaf_lane() & 1;
    int kept =
        mine ? (int)((uintptr_t)(writer->next + writer->waiting) / sizeof(int32_t) % SECTOR_ENTRIES)
             : 0;
    int written = writer->waiting -= kept;
    rows_flush(writer, rows);
    int32_t *own = writer->stage->waiting[sheaf_lane()];
#pragma unroll
    for (int k = 0; k < SECTOR_ENTRIES - 1; k++)
        if (k < kept)
            own[k] = own[written + k];
    writer->waiting += kept;
}

SHEAF_INLINE void append_staged(row_writer *writer, uint32_t mask, int32_t value) {
    row_stage *stage = writer->stage;
    uint32_t full = __ballot_sync(ALL_LANES, writer->waiting + __popc(mask) > ROW_STAGE);
    if (full)
        rows_drain(writer, full);
    stage->offered[sheaf_lane()] = value;
    __syncwarp();
    writer->waiting += __popc(mask);
    for (int32_t *to = &stage->waiting[sheaf_lane()][writer->waiting]; mask;)
        *--to = stage->offered[take_highest(&mask)];
}

SHEAF_INLINE void append_direct(row_writer *writer, uint32_t mask, int32_t value) {
    uint32_t rows = take_turns(writer, 1) ? 0 : __ballot_sync(ALL_LANES, mask);
    if (rows >> sheaf_lane() & 1)
        writer->stage->targets[rank_in(rows)] = {writer->next, mask};
    writer->next += __popc(mask);
    __syncwarp();
#pragma unroll 4
    for (int k = 0; k < __popc(rows); k++) {
        row_target target = writer->stage->targets[k];
        if (target.mask >> sheaf_lane() & 1)
            target.to[rank_in(target.mask)] = value;
    }
}

/* Every lane offers a value, and appends to its row those of the lanes in its `mask`, in order. */
SHEAF_INLINE void rows_append(row_writer *writer, uint32_t mask, int32_t value) {
    mask = writer->next ? mask : 0;
    writer->direct ? append_direct(writer, mask, value) : append_staged(writer, mask, value);
    __syncwarp(); /* Everyone has read the stage. */
}

/* Appends value(0) to value(count - 1) to the rows of the lanes that say they are `mine`. */
template <class Value>
SHEAF_INLINE void rows_append_run(row_writer *writer, bool mine, uint32_t count, Value value) {
    enum : uint32_t { IN_FLIGHT = 8, TURN = IN_FLIGHT * WARP };
    mine = mine && writer->next;
    uint32_t rows = __ballot_sync(ALL_LANES, mine);
    if (!writer->direct)
        rows_flush(writer, rows);
    for (uint32_t first = take_turns(writer, (count + TURN - 1) / TURN) * TURN; first < count;
         first += writer->share.count * TURN) {
        uint32_t own = first + sheaf_lane();
        int32_t values[IN_FLIGHT];
#pragma unroll
        for (uint32_t k = 0; k < IN_FLIGHT; k++)
            values[k] = value(min(own + k * WARP, count - 1));
        for (uint32_t left = rows; left;) {
            int32_t *to = next_of(writer, take_highest(&left));
#pragma unroll
            for (uint32_t k = 0; k < IN_FLIGHT; k++)
                if (own + k * WARP < count)
                    to[own + k * WARP] = values[k];
        }
    }
    if (mine)
        writer->next += count;
}

/* Rows of a sector or so take fewer steps when each lane writes its own. */
SHEAF_INLINE void rows_finish(row_writer *writer) {
    if (__any_sync(ALL_LANES, writer->waiting > SECTOR_ENTRIES))
        return rows_flush(writer, __ballot_sync(ALL_LANES, writer->waiting));
    for (int k = 0; k < writer->waiting; k++)
        writer->next[k] = writer->stage->waiting[sheaf_lane()][k];
    __syncwarp(); /* The stage is about to be reused. */
}

#endif
