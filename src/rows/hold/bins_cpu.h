/* A detour for many short rows that are made in a scattered order. Written straight to its place,
 * each row and each length would miss the TLB, which can cost more than finding it. So a row goes
 * to the next free place of its *bin*, the range of the result that it shares with the rows near
 * it, and each bin is then put in order within the cache. No second copy of the result is held.
 *
 * The rows are made in parts, each by one thread, and every part has its own share of every bin. */
#ifndef SHEAF_ROWS_HOLD_BINS_CPU_H
#define SHEAF_ROWS_HOLD_BINS_CPU_H

#include "rows/result/columns.h"

/* What a bin holds before a part's next row. */
typedef struct sheaf_bin_cursor {
    uint32_t entries, rows;
} sheaf_bin_cursor;

typedef struct sheaf_row_bins {
    /* The rows in the order in which they are made, and their lengths before the cap. Those that
     * the order lacks are empty. */
    const int32_t *order;
    uint32_t *lengths;
    int64_t made, rows;
    uint32_t cap;

    int bits; /* A bin has 2^bits rows. */
    int64_t count, parts, part_size;
    int64_t *starts;           /* For each bin, its first entry. */
    sheaf_bin_cursor *cursors; /* For each part and bin. */
    uint32_t *arrivals;        /* For each bin, its rows as they come, under their lengths. */
    char *buffers;             /* For each thread. */
    size_t buffer_bytes;
} sheaf_row_bins;

/* Takes scratch for `made` lengths, up to a multiple of `grain`, for the caller to write. Returns
 * NULL if the order is too short or too regular to need bins, or if there is no memory, which is no
 * error. */
sheaf_row_bins *sheaf_row_bins_create(sheaf_context *ctx, const int32_t *order, int64_t made,
                                      int64_t rows, int64_t cap, int64_t grain);

/* Writes each length to its row's place in `lengths`. The rows have at most `entries` in all, of
 * `width` bytes in their widest column. Parts are a multiple of `grain` rows long. Returns whether
 * the rows may follow. */
bool sheaf_row_bins_count(sheaf_context *ctx, sheaf_row_bins *bins, int64_t entries, int64_t width,
                          int64_t grain, uint32_t *lengths);

/* Returns false if bins would not pay for these columns, or if there is no memory for them. */
bool sheaf_row_bins_open(sheaf_context *ctx, sheaf_row_bins *bins, const int64_t *offsets,
                         const sheaf_columns *columns);

static inline uint32_t sheaf_row_bins_length(const sheaf_row_bins *bins, int64_t i) {
    return bins->lengths[i] < bins->cap ? bins->lengths[i] : bins->cap;
}

/* Where to write the row at this index of the order. A part asks once for each of its rows. */
static inline int64_t sheaf_row_bins_claim(const sheaf_row_bins *bins, int64_t part, int64_t i) {
    int64_t bin = bins->order[i] >> bins->bits;
    uint32_t *entries = &bins->cursors[part * bins->count + bin].entries, before = *entries;
    *entries = before + sheaf_row_bins_length(bins, i);
    return bins->starts[bin] + before;
}

/* Moves every row to its own place. The bins cannot be opened again. */
void sheaf_row_bins_close(sheaf_context *ctx, const sheaf_row_bins *bins, const int64_t *offsets,
                          const sheaf_columns *columns);

#endif
