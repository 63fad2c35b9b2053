/* The arrays that a result has for its entries, as one table. */
#ifndef SHEAF_ROWS_RESULT_COLUMNS_H
#define SHEAF_ROWS_RESULT_COLUMNS_H

#include "core/context.h"
#include "sheaf/search.h"

SHEAF_C_BEGIN

enum {
    SHEAF_INDICES,
    SHEAF_DISTANCES,
    SHEAF_SHIFTS,
    SHEAF_VECTORS,
    SHEAF_FIRST_LINE, /* Of the edge list. */
    SHEAF_SECOND_LINE,
    SHEAF_COLUMNS
};

typedef struct sheaf_columns {
    size_t width[SHEAF_COLUMNS]; /* The bytes of an entry, or zero if it is not asked for. */
    void *data[SHEAF_COLUMNS];   /* NULL if it is not asked for. */
    int32_t dims;                /* Of a shift or a vector. */
    bool wide;                   /* Whether distances and vectors are float64. */
    /* For a GPU's nearest: the indices are positions, and each shift is one number, its image. */
    bool by_position;
    sheaf_edges edges;
} sheaf_columns;

/* Those that the options ask for, with no arrays yet. */
sheaf_columns sheaf_columns_for(const sheaf_radius_options *options, int32_t dims);

size_t sheaf_columns_entry_bytes(const sheaf_columns *columns);

/* What a block needs beyond its entries, for each array to start on a block's alignment. */
size_t sheaf_columns_padding(const sheaf_columns *columns);

/* Cuts a block with room for the entries and the padding into the arrays. */
void sheaf_columns_place(sheaf_columns *columns, void *block, int64_t entries);

/* Cuts one array, if it is not NULL, into the two lines of an edge list. */
void sheaf_columns_place_edges(sheaf_columns *columns, int64_t *edges, int64_t entries);

/* The same as sheaf_columns_place, in scratch on the context's device. */
sheaf_status sheaf_columns_take(sheaf_context *ctx, sheaf_columns *columns, int64_t entries,
                                const char *what);

/* Takes the arrays from a caller's buffers, and checks them unless they have no capacity. */
sheaf_status sheaf_columns_borrow(sheaf_context *ctx, sheaf_columns *columns,
                                  const sheaf_buffers *buffers);

/* Gives the arrays to the fields of a sheaf_rows or a sheaf_row_chunk that have the same names. */
#define SHEAF_COLUMNS_SHOW(columns, to)                                                            \
    do {                                                                                           \
        (to)->indices = (columns).data[SHEAF_INDICES];                                             \
        (to)->shifts = (columns).data[SHEAF_SHIFTS];                                               \
        (to)->distances = (columns).wide ? (columns).data[SHEAF_DISTANCES] : NULL;                 \
        (to)->vectors = (columns).wide ? (columns).data[SHEAF_VECTORS] : NULL;                     \
        (to)->distances_f32 = (columns).wide ? NULL : (columns).data[SHEAF_DISTANCES];             \
        (to)->vectors_f32 = (columns).wide ? NULL : (columns).data[SHEAF_VECTORS];                 \
    } while (0)

/* The same arrays from a later entry on. */
sheaf_columns sheaf_columns_from(const sheaf_columns *columns, int64_t entry);

/* Copies leading entries from the context's GPU to the host, and waits. */
sheaf_status sheaf_columns_fetch(sheaf_context *ctx, const sheaf_columns *to,
                                 const sheaf_columns *from, int64_t entries);

/* The same without the wait, into pinned memory. */
sheaf_status sheaf_columns_queue_copy(sheaf_context *ctx, const sheaf_columns *to,
                                      const sheaf_columns *from, int64_t entries);

SHEAF_C_END

#endif
