/* Writes of 32 rows by one warp, a page of hits at a time. Each lane owns a row, which may lie
 * anywhere in the result.
 *
 * Very long rows may have several writers, which all make the same calls and take turns to write.
 */
#ifndef SHEAF_ROWS_HOLD_WRITER_GPU_CUH
#define SHEAF_ROWS_HOLD_WRITER_GPU_CUH

#include "rows/hold/page_gpu.cuh"

/* Of a row. Fewer do not repay another warp's finding them. */
enum { ENTRIES_A_WRITER = 1 << 15 };

struct alignas(16) row_target {
    int32_t *to;
    uint32_t mask;
};

/* One for each warp, in shared memory. */
struct row_stage {
    hit_page page;
    union {
        round_stage rounds;
        row_target targets[WARP];
    };
};

/* One of `count`, which is a power of two. */
struct writer_share {
    uint32_t number, count;
};

struct row_writer {
    row_stage *stage;
    int32_t *next;      /* Where this lane's entries in the page go. NULL drops its row. */
    int held;           /* Calls in the page. */
    writer_share share; /* Its number counts down, and the turn is this writer's at zero. */
};

/* This lane's row is `length` entries at `to`. Returns whether this writer has any to write. */
SHEAF_INLINE bool rows_open(row_writer *writer, row_stage *stage, int32_t *to, uint32_t length,
                            writer_share share) {
    uint32_t longest = sheaf_warp_max(length);
    while (share.count > 1 && share.count > longest / ENTRIES_A_WRITER)
        share.count /= 2;
    *writer = {stage, length ? to : NULL, 0, share};
    return longest && share.number < share.count;
}

/* A sector that a row shares must be read before it can be changed. That is far quicker if it has
 * been asked for just before. */
SHEAF_INLINE void rows_prefetch_ends(const row_writer &writer, uint32_t length) {
    const int32_t *first = writer.next, *end = first + length;
    if ((uintptr_t)first / sizeof *first % SECTOR_ENTRIES)
        prefetch_sector(first);
    if ((uintptr_t)end / sizeof *end % SECTOR_ENTRIES)
        prefetch_sector(end - 1);
}

/* Passes the next `turns`, and returns the first that is this writer's, which may be later. */
SHEAF_INLINE uint32_t take_turns(row_writer *writer, uint32_t turns) {
    uint32_t own = writer->share.number & (writer->share.count - 1);
    writer->share.number -= turns;
    return own;
}

/* The whole warp stores each mask's entries at once. */
SHEAF_INLINE void write_masks(row_stage *stage, int calls, int32_t *to) {
#pragma unroll 1
    for (int slot = 0; slot < calls; slot++) {
        const hit_call &call = stage->page.calls[slot];
        const uint32_t mask = to ? call.masks[sheaf_lane()] : 0;
        const uint32_t rows = __ballot_sync(ALL_LANES, mask);
        const int32_t value = call.values[sheaf_lane()];
        __syncwarp(); /* Everyone has read the stage. */
        if (mask)
            stage->targets[rank_in(rows)] = {to, mask};
        to += __popc(mask);
        __syncwarp();
#pragma unroll 4
        for (int k = 0; k < __popc(rows); k++) {
            row_target target = stage->targets[k];
            if (target.mask >> sheaf_lane() & 1)
                target.to[rank_in(target.mask)] = value;
        }
    }
}

/* Empties the page. Writing it costs a step for each entry of its longest row, or else for each
 * mask, which is less where masks are full or few rows have any. */
SHEAF_INLINE void rows_flush(row_writer *writer) {
    if (!writer->held)
        return;
    row_stage *stage = writer->stage;
    page_row row = writer->next ? row_in(&stage->page, writer->held) : page_row{0, 0};
    if (!take_turns(writer, 1)) {
        if (sheaf_warp_sum(__popc(row.slots)) <= sheaf_warp_max(row.length))
            write_masks(stage, writer->held, writer->next);
        else
            write_page<false>(&stage->page, &stage->rounds, row, writer->next);
    }
    __syncwarp(); /* Everyone has read the page. */
    writer->next += row.length;
    writer->held = 0;
}

/* Every lane offers a value, and appends to its row those of the lanes in its `mask`, in order. */
SHEAF_INLINE void rows_append(row_writer *writer, uint32_t mask, int32_t value) {
    if (!__any_sync(ALL_LANES, mask))
        return;
    page_put(&writer->stage->page, writer->held++, mask, value);
    if (writer->held == PAGE_CALLS)
        rows_flush(writer);
}

/* Appends value(0) to value(count - 1) to the rows of the lanes that say they are `mine`. */
template <class Value>
SHEAF_INLINE void rows_append_run(row_writer *writer, bool mine, uint32_t count, Value value) {
    enum : uint32_t { IN_FLIGHT = 8, TURN = IN_FLIGHT * WARP };
    rows_flush(writer);
    mine = mine && writer->next;
    uint32_t rows = __ballot_sync(ALL_LANES, mine);
    for (uint32_t first = take_turns(writer, (count + TURN - 1) / TURN) * TURN; first < count;
         first += writer->share.count * TURN) {
        uint32_t own = first + sheaf_lane();
        int32_t values[IN_FLIGHT];
#pragma unroll
        for (uint32_t k = 0; k < IN_FLIGHT; k++)
            values[k] = value(min(own + k * WARP, count - 1));
        for (uint32_t left = rows; left;) {
            int32_t *to = (int32_t *)__shfl_sync(ALL_LANES, (unsigned long long)writer->next,
                                                 take_highest(&left));
#pragma unroll
            for (uint32_t k = 0; k < IN_FLIGHT; k++)
                if (own + k * WARP < count)
                    to[own + k * WARP] = values[k];
        }
    }
    if (mine)
        writer->next += count;
}

#endif
