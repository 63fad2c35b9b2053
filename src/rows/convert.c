/* Finished rows in other forms: an edge list, and a padded matrix. */
#include "rows/convert_steps.h"
#include "rows/emit/regroup.h"

#include <inttypes.h>

#define REFUSE(...) SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, __VA_ARGS__)

static sheaf_status check_rows(sheaf_context *ctx, const sheaf_rows *rows, sheaf_memory *memory) {
    if (!rows)
        return REFUSE("rows is NULL");
    *memory = rows->memory;
    SHEAF_TRY(sheaf_memory_check(ctx, memory, NULL, "rows"));
    if (*memory != sheaf_context_memory(ctx))
        return REFUSE("the rows are in host memory, so they need a context on the CPU");
    if (rows->count < 0 || rows->totals.stored < 0)
        return REFUSE("rows.count or rows.totals.stored is negative");
    SHEAF_TRY(sheaf_pointer_check(ctx, *memory, rows->offsets, sizeof(int64_t), "rows.offsets"));
    return rows->totals.stored
               ? sheaf_pointer_check(ctx, *memory, rows->indices, sizeof(int32_t), "rows.indices")
               : SHEAF_OK;
}

static sheaf_status write_edges(sheaf_context *ctx, const sheaf_rows *rows, int64_t first_row,
                                sheaf_edges order, int64_t *edges) {
    sheaf_memory memory;
    SHEAF_TRY(check_rows(ctx, rows, &memory));
    if (order != SHEAF_EDGES_QUERY_FIRST && order != SHEAF_EDGES_POINT_FIRST)
        return REFUSE("order must be SHEAF_EDGES_QUERY_FIRST or SHEAF_EDGES_POINT_FIRST");
    if (first_row < 0 || first_row > INT64_MAX - rows->count)
        return REFUSE("first_row is %" PRId64 ", which is out of range", first_row);
    if (!rows->totals.stored)
        return SHEAF_OK;
    SHEAF_TRY(sheaf_pointer_check(ctx, memory, edges, sizeof *edges, "edges"));
    sheaf_regrouping job = {
        .fill = {.offsets = rows->offsets,
                 .rows = rows->count,
                 .end = rows->totals.stored,
                 .columns = {.data[SHEAF_INDICES] = rows->indices, .edges = order}}};
    job.first_row = first_row;
    sheaf_columns_place_edges(&job.fill.columns, edges, rows->totals.stored);
    if (SHEAF_ON_GPU(ctx->gpu))
        return sheaf_regroup_gpu(ctx, &job);
    sheaf_add_columns_cpu(ctx, &job);
    return SHEAF_OK;
}

sheaf_status sheaf_rows_edges(sheaf_context *ctx, const sheaf_rows *rows, int64_t first_row,
                              sheaf_edges order, int64_t *edges) {
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(ctx, write_edges(ctx, rows, first_row, order, edges));
}

static sheaf_status check_fit(sheaf_context *ctx, sheaf_memory memory, padding *job) {
    int64_t misfit, ends[2];
    if (!(job->misfit = sheaf_scratch(ctx, memory, sizeof misfit, "padding the rows")))
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_zero(ctx, memory, job->misfit, sizeof misfit));
    SHEAF_TRY(find_misfit(ctx, job, job->rows));
    SHEAF_TRY(sheaf_copy(ctx, SHEAF_MEMORY_HOST, &misfit, memory, job->misfit, sizeof misfit));
    if (!misfit)
        return SHEAF_OK;
    int64_t row = job->rows - misfit;
    SHEAF_TRY(sheaf_copy(ctx, SHEAF_MEMORY_HOST, ends, memory, job->offsets + row, sizeof ends));
    if (ends[0] < 0 || ends[0] > ends[1] || ends[1] > job->stored)
        return REFUSE("row %" PRId64 " is not within the %" PRId64 " entries that are stored", row,
                      job->stored);
    return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_CAPACITY,
                      "row %" PRId64 " has %" PRId64 " entries, more than the width of %" PRId64
                      ": give a greater width, or search with a cap",
                      row, ends[1] - ends[0], job->width);
}

static sheaf_status write_padded(sheaf_context *ctx, const sheaf_rows *rows, padding job) {
    sheaf_memory memory;
    SHEAF_TRY(check_rows(ctx, rows, &memory));
    if (job.width < 0)
        return REFUSE("width is negative (%" PRId64 ")", job.width);
    if (rows->count && job.width)
        SHEAF_TRY(sheaf_pointer_check(ctx, memory, job.matrix, sizeof *job.matrix, "matrix"));
    job.offsets = rows->offsets;
    job.indices = rows->indices;
    job.rows = rows->count;
    job.stored = rows->totals.stored;
    SHEAF_TRY(check_fit(ctx, memory, &job));
    return job.width ? pad_rows(ctx, &job, ctx->gpu ? job.rows * ITEMS_A_ROW : job.rows) : SHEAF_OK;
}

sheaf_status sheaf_rows_pad(sheaf_context *ctx, const sheaf_rows *rows, int64_t width, int32_t fill,
                            int32_t *matrix) {
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(
        ctx, write_padded(ctx, rows, (padding){.width = width, .fill = fill, .matrix = matrix}));
}
