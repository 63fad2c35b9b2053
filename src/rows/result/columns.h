/* The arrays that a result has for its entries, as one table. */
#ifndef SHEAF_ROWS_RESULT_COLUMNS_H
#define SHEAF_ROWS_RESULT_COLUMNS_H

#include "rows/result/rows.h"

enum { SHEAF_INDICES, SHEAF_DISTANCES, SHEAF_SHIFTS, SHEAF_VECTORS, SHEAF_COLUMNS };

typedef struct sheaf_columns {
    size_t width[SHEAF_COLUMNS]; /* The bytes of an entry, or zero if it is not asked for. */
    void *data[SHEAF_COLUMNS];   /* NULL if it is not asked for. */
} sheaf_columns;

/* Those that a source asks for, with no arrays yet. */
sheaf_columns sheaf_columns_of(const sheaf_row_source *source);

size_t sheaf_columns_entry_bytes(const sheaf_columns *columns);

/* What a block needs beyond its entries, for each array to start on a block's alignment. */
size_t sheaf_columns_padding(const sheaf_columns *columns);

/* Cuts a block with room for the entries and the padding into the arrays. */
void sheaf_columns_place(sheaf_columns *columns, void *block, int64_t entries);

/* The same in scratch on the context's device. */
sheaf_status sheaf_columns_take(sheaf_context *ctx, sheaf_columns *columns, int64_t entries,
                                const char *what);

/* Takes the arrays from a caller's buffers, and checks them unless they have no capacity. */
sheaf_status sheaf_columns_borrow(sheaf_context *ctx, sheaf_columns *columns,
                                  const sheaf_buffers *buffers);

/* The same arrays from a later entry on. */
sheaf_columns sheaf_columns_from(const sheaf_columns *columns, int64_t entry);

/* Queues a copy of leading entries from the context's GPU to the host. */
sheaf_status sheaf_columns_queue_copy(sheaf_context *ctx, const sheaf_columns *to,
                                      const sheaf_columns *from, int64_t entries);

#endif
