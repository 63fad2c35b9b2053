/* A result that is counted once and then filled a stretch of whole rows at a time, into the same
 * scratch on the context's device. */
#ifndef SHEAF_ROWS_RESULT_STRETCHES_H
#define SHEAF_ROWS_RESULT_STRETCHES_H

#include "rows/result/offsets.h"
#include "rows/result/passes.h"

typedef struct sheaf_stretches {
    sheaf_passes passes;
    sheaf_totals totals;       /* Of the whole result, on the host. */
    int64_t room;              /* The most entries of a stretch. */
    sheaf_columns columns;     /* They start with the stretch's first entry. */
    sheaf_boundary begin, end; /* Of the stretch that was filled last. */
} sheaf_stretches;

/* The bytes to use of a caller's budget, where zero is the default. */
size_t sheaf_stretches_budget(const sheaf_context *ctx, size_t given);

/* Counts, and waits for the totals. The count may be cut short past `hopeless` entries. */
sheaf_status sheaf_stretches_count(sheaf_context *ctx, const sheaf_row_source *source,
                                   size_t budget, int64_t hopeless, sheaf_stretches *stretches);

/* Takes the scratch for a stretch. It is over the budget only by what is in proportion to the
 * rows or to the longest, and under it if memory is short. */
sheaf_status sheaf_stretches_open(sheaf_stretches *stretches);

/* Fills the next stretch, on a GPU in the order of the stream. It has a row, if any is left. */
sheaf_status sheaf_stretches_advance(sheaf_stretches *stretches);

static inline bool sheaf_stretches_remain(const sheaf_stretches *stretches) {
    return stretches->end.row < stretches->passes.source->rows;
}

#endif
