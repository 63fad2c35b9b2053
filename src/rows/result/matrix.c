#include "rows/result/matrix.h"

#include "core/options.h"
#include "rows/result/matrix_steps.h"

#include <inttypes.h>

sheaf_status sheaf_matrix_count(sheaf_context *ctx, const sheaf_list *list, sheaf_matrix *matrix,
                                sheaf_totals **totals) {
    const sheaf_row_source *source = &list->source;
    sheaf_memory memory = sheaf_context_memory(ctx);
    sheaf_count_pass pass = {.will_fill = true, .hopeless = INT64_MAX};
    size_t bytes = 0, totals_at = sheaf_carve(&bytes, sizeof *pass.totals);
    size_t counter_at = sheaf_carve(&bytes, sizeof *pass.counter);
    size_t lengths_at = sheaf_carve(&bytes, (size_t)source->rows * sizeof *pass.lengths);
    char *scratch = sheaf_scratch(ctx, memory, bytes, "counting the rows");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    *totals = pass.totals = (sheaf_totals *)(scratch + totals_at);
    pass.counter = (uint64_t *)(scratch + counter_at);
    pass.lengths = (uint32_t *)(scratch + lengths_at);
    *matrix = (sheaf_matrix){.width = source->cap, .lengths = pass.lengths};
    SHEAF_TRY(sheaf_zero(ctx, memory, scratch, lengths_at));
    return source->count(ctx, source->data, &pass);
}

static sheaf_status borrow(sheaf_context *ctx, const sheaf_buffers *buffers, sheaf_fill *fill,
                           sheaf_memory *memory) {
    sheaf_buffers to;
    if (!buffers)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "buffers is NULL");
    SHEAF_TRY(sheaf_options_read(&to, sizeof to, buffers, "sheaf_buffers", &ctx->error));
    if (fill->columns.edges || to.device_totals)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "a dense result has no %s",
                          to.device_totals ? "device_totals" : "edges");
    SHEAF_TRY(sheaf_memory_check(ctx, &to.memory, NULL, "buffers"));
    if (to.capacity < fill->end)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_CAPACITY,
                          "buffers.capacity is %" PRId64 ", but %" PRId64 " rows of %" PRId64
                          " need %" PRId64,
                          to.capacity, fill->rows, fill->matrix.width, fill->end);
    *memory = to.memory;
    return sheaf_columns_borrow(ctx, &fill->columns, &to);
}

/* On the CPU, whether every row is sure to have k entries. */
static bool rows_are_full(const sheaf_search *search) {
    const sheaf_scope *scope = &search->scope;
    return isinf(scope->ball.r2) && !scope->tree.clouds &&
           scope->queries.finite == scope->queries.count &&
           scope->tree.finite - scope->exclude_self >= search->question.options.cap;
}

/* A GPU's fill needs the lengths of the rows. A CPU's finds them as it goes, so it counts only to
 * learn whether the limit on periodic images leaves one short, or if it has no tree. */
static sheaf_status fill_matrix(sheaf_context *ctx, const sheaf_list *list, sheaf_fill *fill,
                                sheaf_totals *totals) {
    const sheaf_search *search = &list->search;
    sheaf_totals *counted = NULL;
    if (ctx->gpu || search->radius_was_cut || !search->tree)
        SHEAF_TRY(sheaf_matrix_count(ctx, list, &fill->matrix, &counted));
    if (counted || !rows_are_full(search))
        SHEAF_TRY(pad_matrix(ctx, fill, fill->rows));
    if (fill->end)
        SHEAF_TRY(list->source.fill(ctx, list->source.data, fill));
    if (!totals)
        return SHEAF_OK;
    if (counted)
        return sheaf_copy(ctx, SHEAF_MEMORY_HOST, totals, sheaf_context_memory(ctx), counted,
                          sizeof *totals);
    totals->nonfinite_points = search->tree->count - search->tree->finite;
    totals->nonfinite_queries = search->queries->count - search->queries->finite;
    return SHEAF_OK;
}

sheaf_status sheaf_matrix_collect(sheaf_context *ctx, const sheaf_list *list,
                                  const sheaf_buffers *buffers, sheaf_totals *totals) {
    const sheaf_row_source *source = &list->source;
    sheaf_fill fill = {.rows = source->rows,
                       .end = source->rows * source->cap,
                       .columns = source->columns,
                       .matrix = {.width = source->cap}};
    sheaf_memory memory;
    SHEAF_TRY(borrow(ctx, buffers, &fill, &memory));
    const sheaf_columns callers = fill.columns;
    bool staged = fill.end && memory != sheaf_context_memory(ctx);
    if (staged)
        SHEAF_TRY(sheaf_columns_take(ctx, &fill.columns, fill.end, "the result"));
    SHEAF_TRY(fill_matrix(ctx, list, &fill, totals));
    if (staged)
        SHEAF_TRY(sheaf_columns_fetch(ctx, &callers, &fill.columns, fill.end));
    if (totals) {
        totals->stored = totals->needed = fill.end;
        totals->working_bytes = (int64_t)sheaf_scratch_bytes(ctx);
    }
    return SHEAF_OK;
}
