/* A search as a source of rows, on each device. */
#ifndef SHEAF_ROWS_LIST_H
#define SHEAF_ROWS_LIST_H

#include "rows/emit/entries.h"
#include "search/request.h"

SHEAF_C_BEGIN

typedef struct sheaf_list {
    sheaf_search search;
    sheaf_row_source source; /* Its data is this list, which must not move. */
    const double *box_ids;   /* With a cap. */
    bool positions;          /* Whether rows hold positions until they are finished. */
    int mark;                /* The scratch before this is the search's own. */
    void *saved;             /* Scratch in which the count pass leaves work for the fill pass. */
    bool *parked;            /* CPU: for each group of queries, if there is an arena. */
    uint32_t *lengths;       /* CPU: of the row at each position, if rows may go through bins. */
} sheaf_list;

/* `list` starts as zeros, and the caller closes its search whatever the status. */
sheaf_status sheaf_list_open(sheaf_context *ctx, const sheaf_tree *tree,
                             const sheaf_question *question, sheaf_list *list);

/* Saved work must not keep out a result that would fit, so after such a failure auto has a second
 * try with none. Returns whether the list is now set for that. */
bool sheaf_list_retry(sheaf_context *ctx, sheaf_list *list, sheaf_status status);

/* Whether a sample of a large search on the CPU has rows that fit an arena of the usual size. */
bool sheaf_list_rows_are_short(sheaf_context *ctx, const sheaf_list *list);

/* Count passes, whose data is a list. */
sheaf_status sheaf_list_count_cpu(sheaf_context *ctx, void *data, const sheaf_count_pass *pass);
sheaf_status sheaf_list_count_gpu(sheaf_context *ctx, void *data, const sheaf_count_pass *pass);
sheaf_status sheaf_nearest_count(sheaf_context *ctx, void *data, const sheaf_count_pass *pass);

sheaf_status sheaf_list_fill_cpu(sheaf_context *ctx, const sheaf_list *list,
                                 const sheaf_fill *fill);
sheaf_status sheaf_list_fill_gpu(sheaf_context *ctx, const sheaf_list *list, const sheaf_fill *fill,
                                 const sheaf_regrouping *parked);
sheaf_status sheaf_nearest_fill(sheaf_context *ctx, const sheaf_list *list, const sheaf_fill *fill);

/* After a GPU's fill pass, sorts the rows and adds what goes with their entries. It takes parked
 * rows straight from the arena, if there is one. */
sheaf_status sheaf_finish_rows_gpu(sheaf_context *ctx, const sheaf_list *list,
                                   const sheaf_fill *fill, const sheaf_arena *arena);

SHEAF_C_END
#endif
