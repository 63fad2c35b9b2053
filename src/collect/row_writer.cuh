/* Staged writes of 32 rows by one warp.
 *
 * Each lane owns a row, which may lie anywhere in the result. Were each to store its own entries,
 * every store would touch 32 sectors. Entries wait in shared memory instead, and the whole warp
 * writes a row at a time, which is four times as fast. */
#ifndef SHEAF_COLLECT_ROW_WRITER_CUH
#define SHEAF_COLLECT_ROW_WRITER_CUH

#include "core/launch.cuh"

enum {
    SECTOR_ENTRIES = 32 / sizeof(int32_t),
    ROW_STAGE = 2 * WARP - SECTOR_ENTRIES /* Two stores cover it, wherever in a sector it starts. */
};

/* One for each warp, in shared memory. */
struct row_stage {
    int32_t offered[WARP];
    int32_t waiting[WARP][ROW_STAGE + 1]; /* The odd length spreads rows over the banks. */
};

struct row_writer {
    row_stage *stage;
    int32_t *next; /* Where this lane's waiting entries go. NULL drops its row. */
    int waiting;
};

SHEAF_INLINE void rows_flush(row_writer *writer, uint32_t rows) {
    int lane = (int)sheaf_lane();
    bool mine = rows >> lane & 1;
    __syncwarp(); /* Lanes read what others staged. */
    while (rows) {
        int row = take_highest(&rows);
        int32_t *to = (int32_t *)__shfl_sync(ALL_LANES, (unsigned long long)writer->next, row);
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

/* Every lane offers a value, and appends to its row those of the lanes in its `mask`, in order. */
SHEAF_INLINE void rows_append(row_writer *writer, uint32_t mask, int32_t value) {
    row_stage *stage = writer->stage;
    mask = writer->next ? mask : 0;
    uint32_t full = __ballot_sync(ALL_LANES, writer->waiting + __popc(mask) > ROW_STAGE);
    if (full)
        rows_flush(writer, full);
    stage->offered[sheaf_lane()] = value;
    __syncwarp();
    writer->waiting += __popc(mask);
    for (int32_t *to = &stage->waiting[sheaf_lane()][writer->waiting]; mask;)
        *--to = stage->offered[take_highest(&mask)];
    __syncwarp(); /* Everyone has read `offered`. */
}

SHEAF_INLINE void rows_finish(row_writer *writer) {
    rows_flush(writer, __ballot_sync(ALL_LANES, writer->waiting));
}

#endif
