/* The columns that are written in the result's order: the indices of parked rows, the edge list,
 * and shifts if tags hold indices. */
#ifndef SHEAF_ROWS_EMIT_REGROUP_H
#define SHEAF_ROWS_EMIT_REGROUP_H

#include "rows/result/rows.h"
#include "search/walk/tags.h"

SHEAF_C_BEGIN

typedef struct sheaf_regrouping {
    sheaf_fill fill; /* Rows that are not parked are in its indices. */
    sheaf_tags tags;
    bool shifts;
    int64_t first_row; /* The number that the edge list gives to row 0. */
} sheaf_regrouping;

/* Whether there is more to write than the indices of parked rows. */
static inline bool sheaf_regrouping_adds_columns(const sheaf_regrouping *job) {
    return job->shifts || job->fill.columns.edges;
}

/* The line of the edge list that has the queries, or the points. */
SHEAF_SHARED int64_t *sheaf_edge_line(const sheaf_columns *columns, bool points) {
    bool first = points == (columns->edges == SHEAF_EDGES_POINT_FIRST);
    return (int64_t *)(first ? columns->data[SHEAF_FIRST_LINE] : columns->data[SHEAF_SECOND_LINE]);
}

SHEAF_SHARED void sheaf_tag_shift(const sheaf_tags *tags, int32_t tag, int32_t shift[3]) {
    const double zeros[3] = {0, 0, 0};
    sheaf_image_cells(tag < tags->points ? 0 : sheaf_tag_image(tags, tag, zeros), shift);
}

/* A CPU takes two calls. The first moves the parked rows to their offsets, and may spoil the places
 * of the others, so it goes before them. The second adds the other columns. */
void sheaf_unpark_cpu(sheaf_context *ctx, const sheaf_fill *fill);
void sheaf_add_columns_cpu(sheaf_context *ctx, const sheaf_regrouping *job);

sheaf_status sheaf_regroup_gpu(sheaf_context *ctx, const sheaf_regrouping *job);

SHEAF_C_END

#endif
