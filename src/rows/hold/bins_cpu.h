/* A detour for many short rows that are made in a scattered order. Written straight to its place,
 * each would miss the TLB, which can cost more than finding it. So a row goes to the next free
 * place of its *bin*, the range of the result that it shares with the rows near it, and each bin
 * is then put in order within the cache. No second copy of the result is held.
 *
 * The rows are made in parts, each by one thread, and every part has its own share of every bin. */
#ifndef SHEAF_ROWS_HOLD_BINS_CPU_H
#define SHEAF_ROWS_HOLD_BINS_CPU_H

#include "rows/result/columns.h"

/* The rows in the order in which they are made. Those that it lacks are empty. */
typedef struct sheaf_row_order {
    const int32_t *rows;
    const uint32_t *lengths;
    int64_t count;
} sheaf_row_order;

/* What a bin holds before a part's next row. */
typedef struct sheaf_bin_cursor {
    uint32_t entries, rows;
} sheaf_bin_cursor;

typedef struct sheaf_row_bins {
    sheaf_row_order order;
    const int64_t *offsets;
    int64_t rows;
    sheaf_columns columns;
    int bits; /* A bin has 2^bits rows. */
    int64_t count, parts, part_size;
    int64_t *starts;           /* For each bin, its first entry. */
    sheaf_bin_cursor *cursors; /* For each part and bin. */
    uint16_t *arrivals;        /* For each bin, its rows as they stand. */
    char *buffers;             /* For each thread. */
    size_t buffer_bytes;
} sheaf_row_bins;

/* Whether an order is long and scattered enough for its lengths to be worth keeping. */
bool sheaf_row_order_is_scattered(const int32_t *rows, int64_t count);

/* Given the fields down to `columns`, sets the rest. Parts are a multiple of `grain` rows long.
 * Returns false if bins would not pay, or if there is no memory for them, which is no error. */
bool sheaf_row_bins_open(sheaf_context *ctx, sheaf_row_bins *bins, int64_t grain);

/* Where to write the row at this index of the order. A part asks once for each of its rows. */
static inline int64_t sheaf_row_bins_claim(const sheaf_row_bins *bins, int64_t part, int64_t i) {
    int64_t row = bins->order.rows[i], bin = row >> bins->bits, first_row = bin << bins->bits;
    sheaf_bin_cursor *cursor = &bins->cursors[part * bins->count + bin], was = *cursor;
    *cursor = (sheaf_bin_cursor){was.entries + bins->order.lengths[i], was.rows + 1};
    bins->arrivals[first_row + was.rows] = (uint16_t)(row - first_row);
    return bins->starts[bin] + was.entries;
}

/* Moves every row to its own place. */
void sheaf_row_bins_close(sheaf_context *ctx, const sheaf_row_bins *bins);

#endif
