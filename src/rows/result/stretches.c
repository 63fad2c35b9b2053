#include "rows/result/stretches.h"

enum {
    USUAL_BUDGET = 1 << 30,
    MEMORY_SHARE = 4, /* Leaves the rest for the tree and for the source's scratch. */
    /* Each fill looks at every query, so smaller stretches would make the work quadratic. */
    MOST_ROWS_PER_ENTRY = 4
};

size_t sheaf_stretches_budget(const sheaf_context *ctx, size_t given) {
    size_t wanted = given ? given : USUAL_BUDGET;
    size_t share = sheaf_pool_ceiling(ctx->pool, sheaf_context_memory(ctx)) / MEMORY_SHARE;
    return wanted < share ? wanted : share;
}

sheaf_status sheaf_stretches_count(sheaf_context *ctx, const sheaf_row_source *source,
                                   size_t budget, int64_t hopeless, sheaf_stretches *stretches) {
    sheaf_columns columns = source->columns;
    int64_t room = (int64_t)(budget / (sheaf_columns_entry_bytes(&columns) + source->fill_bytes));
    *stretches = (sheaf_stretches){
        .passes = {.ctx = ctx, .source = source}, .room = room, .columns = columns};
    /* With no room for an entry a row, one stretch is unlikely, and a log would dwarf it. */
    sheaf_holding holding = room < source->rows ? SHEAF_HOLD_NOTHING : SHEAF_HOLD_LOG;
    SHEAF_TRY(sheaf_passes_count(&stretches->passes,
                                 (sheaf_count_plan){INT64_MAX, 0, hopeless, holding}));
    SHEAF_TRY(sheaf_passes_fetch_totals(&stretches->passes, &stretches->totals));
    bool logged = holding == SHEAF_HOLD_LOG && source->strategy != SHEAF_STRATEGY_TWO_PASS;
    stretches->totals.strategy = logged ? SHEAF_STRATEGY_SPECULATIVE : SHEAF_STRATEGY_TWO_PASS;
    return SHEAF_OK;
}

sheaf_status sheaf_stretches_open(sheaf_stretches *stretches) {
    sheaf_context *ctx = stretches->passes.ctx;
    const sheaf_totals *totals = &stretches->totals;
    int64_t least =
        sheaf_greatest(totals->max_row, stretches->passes.source->rows / MOST_ROWS_PER_ENTRY);
    sheaf_error last_error = ctx->error;
    for (int64_t wanted = stretches->room;; wanted = stretches->room / 2) {
        stretches->room = sheaf_least(sheaf_greatest(wanted, least), totals->needed);
        sheaf_status status =
            sheaf_columns_take(ctx, &stretches->columns, stretches->room, "a stretch of rows");
        if (status == SHEAF_OK)
            ctx->error = last_error;
        if (status == SHEAF_OK || stretches->room <= least)
            return status;
    }
}

static sheaf_status find_end(sheaf_stretches *s) {
    const sheaf_passes *passes = &s->passes;
    int64_t rows = passes->source->rows, most = s->begin.entry + s->room;
    if (most >= s->totals.needed)
        s->end = (sheaf_boundary){rows, s->totals.needed};
    else if (SHEAF_ON_GPU(passes->ctx->gpu))
        return sheaf_boundary_within_gpu(passes->ctx, passes->heads.offsets, s->begin.row, rows,
                                         most, &s->end);
    else
        s->end = sheaf_boundary_within(passes->heads.offsets, s->begin.row, rows, most);
    return SHEAF_OK;
}

sheaf_status sheaf_stretches_advance(sheaf_stretches *stretches) {
    stretches->begin = stretches->end;
    SHEAF_TRY(find_end(stretches));
    return sheaf_passes_fill(&stretches->passes, stretches->begin.entry, stretches->end.entry,
                             &stretches->columns);
}
