/* Collecting rows of indices for a source that finds them out of order, as a search does. Every
 * strategy counts, takes a prefix sum and fills; they differ in what the count keeps for the fill.
 * Two-pass keeps nothing, speculative keeps a log of the work, and the others park the rows in an
 * arena. This layer owns the offsets, the totals, the capacity rule and the result's memory. */
#ifndef SHEAF_ROWS_RESULT_ROWS_H
#define SHEAF_ROWS_RESULT_ROWS_H

#include "rows/hold/arena.h"
#include "rows/result/columns.h"

SHEAF_C_BEGIN

/* Arrays in both passes are in the memory of the context's device. */
typedef struct sheaf_count_pass {
    uint32_t
        *lengths; /* To write: the length of every row before a cap, unless there is an arena. */
    sheaf_arena arena;    /* To write: every head. */
    sheaf_totals *totals; /* Zeroed. The source sets nonfinite_points to cut_short, and rerun. */
    /* Zeroed, for the source's own use. They have a cache line each, since a load would wait for
     * the atomics on its line. */
    uint64_t *counter, *flag;
    bool will_fill;
    bool keep; /* Whether to keep work for the fill pass. */
    /* No result with more entries can be stored. A source that has counted more, and for which
     * sheaf_count_is_costly holds, sets totals->cut_short and gives the remaining rows length 0. */
    int64_t hopeless;
} sheaf_count_pass;

/* Rows that start `width` entries apart. */
typedef struct sheaf_matrix {
    int64_t width;
    const uint32_t
        *lengths;         /* Of each row. On a CPU it may be NULL: a row is then up to `width`. */
    const int32_t *lines; /* Where each row is in the matrix, or NULL if they are in order. */
} sheaf_matrix;

typedef struct sheaf_fill {
    const int64_t *offsets; /* NULL for a matrix, which only a search for the nearest fills. */
    int64_t rows;
    /* The rows that lie within entries `first` to `end` - 1 are written, with entry `first` at the
     * start of the columns. */
    int64_t first, end;
    sheaf_columns columns;
    sheaf_arena arena;          /* Where the count pass parked rows. */
    const sheaf_totals *totals; /* On the host, or NULL if the fill goes ahead of them. */
    sheaf_matrix matrix;
} sheaf_fill;

/* A row's entries in the columns. */
typedef struct sheaf_extent {
    int64_t start;
    uint32_t length;
} sheaf_extent;

/* Empty for a row that this fill does not write. */
SHEAF_SHARED sheaf_extent sheaf_row_extent(const sheaf_fill *fill, int64_t row) {
    const sheaf_matrix *matrix = &fill->matrix;
    int64_t begin, end;
    if (fill->offsets) {
        begin = fill->offsets[row];
        end = fill->offsets[row + 1];
    } else {
        begin = (matrix->lines ? matrix->lines[row] : row) * matrix->width;
        end = begin + (matrix->lengths ? matrix->lengths[row] : matrix->width);
    }
    bool written = (begin >= fill->first) & (begin <= end) & (end <= fill->end);
    sheaf_extent extent = {written ? begin - fill->first : 0,
                           written ? (uint32_t)(end - begin) : 0};
    return extent;
}

SHEAF_SHARED int32_t *sheaf_fill_indices(const sheaf_fill *fill) {
    return (int32_t *)fill->columns.data[SHEAF_INDICES];
}

typedef struct sheaf_row_source {
    int64_t rows;
    sheaf_columns columns; /* With no arrays. */
    bool count_only;
    int64_t cap;             /* Longer rows are given this length, unless it is zero. */
    bool true_counts;        /* Whether the lengths before the cap are returned too. */
    sheaf_strategy strategy; /* Not AUTO. */
    int64_t most_tiles;      /* That claim places in an arena. */
    int64_t arena_entries;   /* For each row, in an arena of the usual size. */
    size_t fill_bytes;       /* The scratch that `fill` takes for each entry. */
    bool fills_once;         /* Whether `fill` uses up what `count` has kept for a row. */
    /* Scratch that `count` takes lasts through `fill`. That may be called again with more capacity;
     * or, with no arena, for one stretch of rows after another. */
    sheaf_status (*count)(sheaf_context *ctx, void *data, const sheaf_count_pass *pass);
    sheaf_status (*fill)(sheaf_context *ctx, void *data, const sheaf_fill *fill);
    void *data;
} sheaf_row_source;

/* A refusal should give the exact size when that is cheap, as it is for whole subtrees, so a count
 * is never cut short before it has made this many tests. */
SHEAF_SHARED bool sheaf_count_is_costly(int64_t tests, int64_t rows) {
    return tests > ((int64_t)1 << 30) + 256 * rows;
}

/* Into a library-owned result in `memory`, which is HOST or DEVICE. */
sheaf_status sheaf_rows_collect(sheaf_context *ctx, const sheaf_row_source *source,
                                sheaf_memory memory, bool edges_only, sheaf_rows *rows);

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
