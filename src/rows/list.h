/* A search as a source of rows, on each device. */
#ifndef SHEAF_ROWS_LIST_H
#define SHEAF_ROWS_LIST_H

#include "rows/emit/regroup.h"
#include "search/request.h"

SHEAF_C_BEGIN

/* What a sample shows of a GPU's rows. It is all zeros if none was taken. */
typedef struct sheaf_forecast {
    int64_t entries; /* The room that a row is likely to need in an arena, with a margin. */
    bool short_rows; /* Whether they take less room there than in a log. */
    bool in_order;   /* Whether the rows of a leaf are mostly neighbours in the result. */
} sheaf_forecast;

typedef struct sheaf_list {
    sheaf_search search;
    sheaf_row_source source; /* Its data is this list, which must not move. */
    sheaf_tags tags;
    /* With a cap, a row that passes it is listed whole and cut by the emitter, if there is room for
     * it. This says for each position whether its row is left to the walk for the nearest instead.
     */
    bool *overlong;
    const int32_t *twigs; /* GPU: as in a gpu_search. */
    sheaf_forecast forecast;
    int64_t log_entries; /* GPU: for each row, in a log that shares no arena. */
    int mark;            /* The scratch before this is the search's own. */
    void *saved;         /* Scratch in which the count pass leaves work for the fill pass. */
    bool *parked;        /* CPU: for each group of queries, if there is an arena. */
    struct sheaf_row_bins *bins; /* CPU: if the rows may go through bins. */
} sheaf_list;

/* `list` starts as zeros, and the caller closes its search whatever the status. */
sheaf_status sheaf_list_open(sheaf_context *ctx, const sheaf_tree *tree,
                             const sheaf_question *question, sheaf_list *list);

/* Saved work must not keep out a result that would fit, so after such a failure auto has a second
 * try with none. Returns whether the list is now set for that. */
bool sheaf_list_retry(sheaf_context *ctx, sheaf_list *list, sheaf_status status);

/* The longest row that a CPU lists under a cap. Past a few times the cap, the walk for the nearest
 * is quicker. */
static inline int64_t sheaf_longest_listed(int64_t cap) {
    enum { TIMES = 4, SPARE = 64, MOST = 4096 };
    return sheaf_greatest(sheaf_least(TIMES * cap + SPARE, MOST), cap);
}

/* Lists the twigs. If it `forecasts` too, it waits. */
sheaf_status sheaf_list_prepare_gpu(sheaf_context *ctx, sheaf_list *list, bool forecasts);

/* Count passes, whose data is a list. */
sheaf_status sheaf_list_count_cpu(sheaf_context *ctx, void *data, const sheaf_count_pass *pass);
sheaf_status sheaf_list_count_gpu(sheaf_context *ctx, void *data, const sheaf_count_pass *pass);
sheaf_status sheaf_nearest_count_gpu(sheaf_context *ctx, void *data, const sheaf_count_pass *pass);
sheaf_status sheaf_nearest_count_cpu(sheaf_context *ctx, void *data, const sheaf_count_pass *pass);

/* These write the indices and the measured columns of all but the overlong rows. A GPU leaves
 * parked rows in the arena unless it measures or sorts them, and then it empties `fill->arena`. */
sheaf_status sheaf_list_fill_cpu(sheaf_context *ctx, const sheaf_list *list,
                                 const sheaf_fill *fill);
sheaf_status sheaf_list_fill_gpu(sheaf_context *ctx, const sheaf_list *list, sheaf_fill *fill);

/* The same for the overlong rows, or for every row of a search for the nearest. */
sheaf_status sheaf_nearest_fill_gpu(sheaf_context *ctx, const sheaf_list *list,
                                    const sheaf_fill *fill);
sheaf_status sheaf_nearest_fill_cpu(sheaf_context *ctx, const sheaf_list *list,
                                    const sheaf_fill *fill);

SHEAF_C_END

#endif
