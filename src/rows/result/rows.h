/* Collecting rows of indices for a source that finds them out of order, as a search does. Every
 * strategy counts, takes a prefix sum and fills; they differ in what the count keeps for the fill.
 * Two-pass keeps nothing, speculative keeps a log of the work, and the others park the rows in an
 * arena. This layer owns the offsets, the totals, the capacity rule and the result's memory. */
#ifndef SHEAF_ROWS_RESULT_ROWS_H
#define SHEAF_ROWS_RESULT_ROWS_H

#include "rows/hold/arena.h"
#include "sheaf/rows.h"

SHEAF_C_BEGIN

/* Arrays in both passes are in the memory of the context's device. */
typedef struct sheaf_count_pass {
    uint32_t *lengths;    /* To write: the length of every row, unless there is an arena. */
    sheaf_arena arena;    /* To write: every head. */
    sheaf_totals *totals; /* Zeroed. The source sets nonfinite_points to cut_short, and rerun. */
    uint64_t *counter;    /* Zeroed, for the source's own use. */
    bool will_fill;
    bool keep; /* Whether to keep work for the fill pass. */
    /* No result with more entries can be stored. A source that has counted more, and for which
     * sheaf_count_is_costly holds, sets totals->cut_short and gives the remaining rows length 0. */
    int64_t hopeless;
} sheaf_count_pass;

typedef struct sheaf_fill_pass {
    const int64_t *offsets;
    int64_t capacity; /* Row i is written only if offsets[i + 1] <= capacity. */
    int32_t *indices;
    double *distances; /* NULL unless asked for. */
} sheaf_fill_pass;

/* The rest of a fill pass, which a plain search for a whole result does not need. */
typedef struct sheaf_fill_extras {
    /* Row i is written only if offsets[i] >= first, and entry e goes to place e - first. */
    int64_t first;
    int32_t *shifts; /* NULL unless asked for. */
    double *vectors; /* Likewise. */
} sheaf_fill_extras;

typedef struct sheaf_row_source {
    int64_t rows;
    int32_t dims; /* Of a shift or a vector. */
    bool count_only, distances, shifts, vectors;
    int64_t cap;             /* Longer rows are given this length, unless it is zero. */
    bool true_counts;        /* Whether the lengths before the cap are returned too. */
    sheaf_strategy strategy; /* Not AUTO. */
    int64_t most_tiles;      /* That claim places in an arena. */
    bool fixed_arena;        /* Whether an arena keeps its usual size when the result's is known. */
    size_t fill_bytes;       /* The scratch that `fill` takes for each entry. */
    /* Scratch that `count` takes lasts through `fill`, which regroups the rows that are `parked`
     * unless that is NULL. It may be called again with more capacity; or, with no arena, for one
     * stretch of rows after another. */
    sheaf_status (*count)(sheaf_context *ctx, void *data, const sheaf_count_pass *pass);
    sheaf_status (*fill)(sheaf_context *ctx, void *data, const sheaf_fill_pass *pass,
                         const sheaf_fill_extras *extras, const sheaf_regrouping *parked);
    void *data;
} sheaf_row_source;

/* A refusal should give the exact size when that is cheap, as it is for whole subtrees, so a count
 * is never cut short before it has made this many tests. */
SHEAF_SHARED bool sheaf_count_is_costly(int64_t tests, int64_t rows) {
    return tests > ((int64_t)1 << 30) + 256 * rows;
}

/* Into a library-owned result in `memory`, which is HOST or DEVICE. */
sheaf_status sheaf_rows_collect(sheaf_context *ctx, const sheaf_row_source *source,
                                sheaf_memory memory, sheaf_rows *rows);

/* Whether a result of that size could not be owned, whatever else were freed. */
bool sheaf_rows_are_hopeless(const sheaf_context *ctx, const sheaf_row_source *source,
                             sheaf_memory memory, int64_t entries);

/* Into the caller's buffers, which this checks. */
sheaf_status sheaf_rows_collect_into(sheaf_context *ctx, const sheaf_row_source *source,
                                     const sheaf_buffers *buffers, sheaf_totals *totals);

/* To a consumer, whose stream this checks. No strategy parks rows here. A fill may fail after
 * chunks have been handed over, so a failed call must not be tried again. `totals` may be NULL. */
sheaf_status sheaf_rows_stream(sheaf_context *ctx, const sheaf_row_source *source,
                               const sheaf_row_stream *stream, sheaf_totals *totals);

/* Empties a result and keeps its memory. */
void sheaf_rows_reset(sheaf_rows *rows);

SHEAF_C_END
#endif
