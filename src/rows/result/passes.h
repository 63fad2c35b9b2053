/* The two passes of a source of rows, with arrays in the memory of the context's device. */
#ifndef SHEAF_ROWS_RESULT_PASSES_H
#define SHEAF_ROWS_RESULT_PASSES_H

#include "rows/result/rows.h"

/* The arrays that a result has for its rows. Each is NULL if it is not asked for. */
typedef struct sheaf_heads {
    int64_t *offsets, *counts;
} sheaf_heads;

typedef struct sheaf_passes {
    sheaf_context *ctx;
    const sheaf_row_source *source;
    sheaf_heads heads;           /* Counting takes scratch for these, unless they are given. */
    sheaf_totals *device_totals; /* The caller's, or NULL. */
    bool must_not_wait;          /* If so, the totals cannot be fetched. */
    sheaf_totals *totals;
    const sheaf_totals *fetched; /* Their copy on the host, once there is one. */
    sheaf_arena arena;
} sheaf_passes;

/* How much of its work a count may hold for the fill, if the strategy holds as much. */
typedef enum sheaf_holding { SHEAF_HOLD_NOTHING, SHEAF_HOLD_LOG, SHEAF_HOLD_ROWS } sheaf_holding;

typedef struct sheaf_count_plan {
    int64_t capacity;
    int64_t likely;   /* The size that there is room for, or zero. */
    int64_t hopeless; /* As in sheaf_count_pass. */
    sheaf_holding holding;
} sheaf_count_plan;

static inline bool sheaf_source_has_counts(const sheaf_row_source *source) {
    return source->count_only || source->true_counts;
}

/* Heads that share a block. */
size_t sheaf_heads_bytes(const sheaf_row_source *source);
sheaf_heads sheaf_heads_in(const sheaf_row_source *source, void *block);

/* Writes the heads and the totals. */
sheaf_status sheaf_passes_count(sheaf_passes *passes, sheaf_count_plan plan);

/* These copy to the host, and wait. The first waits only for the count, so a fill may go ahead. */
sheaf_status sheaf_passes_fetch_totals(sheaf_passes *passes, sheaf_totals *to);
sheaf_status sheaf_passes_fetch_heads(const sheaf_passes *passes, sheaf_heads to);

/* Writes the rows that lie within entries `first` to `end` - 1, with entry `first` at the start of
 * the columns, and releases the scratch that the source took for it. */
sheaf_status sheaf_passes_fill(const sheaf_passes *passes, int64_t first, int64_t end,
                               const sheaf_columns *to);

#endif
