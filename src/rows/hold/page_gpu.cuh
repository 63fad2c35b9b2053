/* A *page* of a warp's hits, in shared memory, and writing it out as 32 rows.
 *
 * In each *call* every lane offers a value, and has a mask of the lanes whose values go in its row.
 */
#ifndef SHEAF_ROWS_HOLD_PAGE_GPU_CUH
#define SHEAF_ROWS_HOLD_PAGE_GPU_CUH

#include "core/launch.cuh"

enum {
    PAGE_CALLS = 16,
    SECTOR_ENTRIES = 32 / sizeof(int32_t),
    QUAD = sizeof(int4) / sizeof(int32_t),
    ROUND_QUADS = 4,
    ROUND = ROUND_QUADS * QUAD
};

struct hit_call {
    uint32_t masks[WARP];
    int32_t values[WARP];
};

enum { CALL_QUADS = sizeof(hit_call) / sizeof(int4) };

union hit_page {
    hit_call calls[PAGE_CALLS];
    int4 quads[PAGE_CALLS * CALL_QUADS];
};

/* One for each warp, in shared memory. The two spare places spread reads over the banks. */
struct round_stage {
    int4 quads[ROUND_QUADS][WARP + 2];
};

SHEAF_INLINE void page_put(hit_page *page, int slot, uint32_t mask, int32_t value) {
    page->calls[slot].masks[sheaf_lane()] = mask;
    page->calls[slot].values[sheaf_lane()] = value;
}

/* What a page has for one lane. */
struct page_row {
    uint32_t slots; /* Those of the calls with a mask for it. */
    int length;
};

SHEAF_INLINE page_row row_in(const hit_page *page, int calls) {
    page_row row = {0, 0};
#pragma unroll 2
    for (int slot = calls - 1; slot >= 0; slot--) {
        uint32_t mask = page->calls[slot].masks[sheaf_lane()];
        row = {2 * row.slots + (mask != 0), row.length + __popc(mask)};
    }
    return row;
}

/* What is left of a lane's row. It is read backwards, since the highest bit is the quickest to
 * find. Each lane goes through its own masks, so that none waits for the others at every call. */
struct row_reader {
    uint32_t slots, mask;
    const hit_call *call;
};

/* It has no branch, so lanes stay together. Past the row's start it gives padding of any value. */
SHEAF_INLINE int32_t take_last(const hit_page *page, row_reader *row) {
    bool spent = !row->mask;
    int slot = highest_bit(row->slots | 1);
    row->slots = spent ? bits_below(row->slots, slot) : row->slots;
    row->call = spent ? &page->calls[slot] : row->call;
    if (spent)
        row->mask = row->call->masks[sheaf_lane()];
    return ((const int32_t *)(row->call + 1) - WARP)[take_highest(&row->mask)];
}

/* Stores those of the entries from number k on that are among a row's `length`. */
template <bool PADDED>
SHEAF_INLINE void store_quad(int32_t *row, int k, int length, const int4 &staged) {
    if (k < (PADDED ? 0 : 1 - QUAD))
        return;
    const int4 quad = staged;
    if (PADDED || (k >= 0 && k + QUAD <= length)) {
        *(int4 *)(row + k) = quad;
        return;
    }
    const int32_t entries[QUAD] = {quad.x, quad.y, quad.z, quad.w};
#pragma unroll
    for (int i = 0; i < QUAD; i++)
        if ((unsigned)(k + i) < (unsigned)length)
            row[k + i] = entries[i];
}

/* Writes this lane's row at `to`, and returns its last two entries if it is PADDED. That means that
 * it is given as whole sectors, of which it fills the end.
 *
 * A store for each lane would cost more than the search, so a round of each row is staged, and four
 * lanes write it. Rounds start on a sector's border, so that no sector is written in two parts. */
template <bool PADDED>
SHEAF_INLINE int2 write_page(const hit_page *page, round_stage *stage, page_row row, int32_t *to) {
    const int beyond =
        PADDED ? 0 : (int)(-((uintptr_t)(to + row.length) / sizeof *to) % SECTOR_ENTRIES);
    row_reader reader = {row.slots, (1u << beyond) - 1, page->calls};
    const int lane = (int)sheaf_lane(), quad = lane % ROUND_QUADS, span = row.length + beyond,
              longest = max(sheaf_warp_max(span), 1);
    int32_t *rows[ROUND_QUADS];
    int places[ROUND_QUADS], lengths[ROUND_QUADS];
#pragma unroll
    for (int i = 0; i < ROUND_QUADS; i++) {
        int owner = (i * WARP + lane) / ROUND_QUADS;
        rows[i] = (int32_t *)__shfl_sync(ALL_LANES, (unsigned long long)to, owner);
        places[i] = __shfl_sync(ALL_LANES, span, owner) - ROUND + quad * QUAD;
        lengths[i] = PADDED ? 0 : __shfl_sync(ALL_LANES, row.length, owner);
    }
    int2 ending = {0, 0};
#pragma unroll 1
    for (int done = 0; done < longest; done += ROUND) {
        __syncwarp(); /* Lanes read the values of others, and the stage has been in use. */
#pragma unroll
        for (int k = 0; k < ROUND_QUADS; k++) {
            if (done + k * QUAD >= longest)
                break;
            int4 entries;
            entries.w = take_last(page, &reader);
            entries.z = take_last(page, &reader);
            entries.y = take_last(page, &reader);
            entries.x = take_last(page, &reader);
            stage->quads[ROUND_QUADS - 1 - k][lane] = entries;
            if (!done && !k)
                ending = {entries.z, entries.w};
        }
        __syncwarp();
#pragma unroll
        for (int i = 0; i < ROUND_QUADS; i++)
            store_quad<PADDED>(rows[i], places[i] - done, lengths[i],
                               stage->quads[quad][(i * WARP + lane) / ROUND_QUADS]);
    }
    return ending;
}

#endif
