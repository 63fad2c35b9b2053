/* Each stretch of rows is filled, and then the engine runs the visitor over its queries. */
#include "collect/visit.h"

#include "collect/engine.h"
#include "core/options.h"
#include "rows/result/stretches.h"

/* As a visitor's loops take it. */
typedef struct visitor_data {
    _Alignas(SHEAF_MOST_ALIGN_) sheaf_visited_ rows;
    char own[SHEAF_MOST_BYTES_];
} visitor_data;

_Static_assert(offsetof(visitor_data, own) == SHEAF_MOST_ALIGN_, "any data may follow the rows");

typedef struct visit {
    visitor_data data;
    sheaf_context *ctx;
    const sheaf_row_source *source;
    const sheaf_producer *visitor;
    sheaf_visit_options options;
    sheaf_stretches stretches;
    char *accumulators; /* On the context's device: the caller's own, or scratch. */
} visit;

static sheaf_status read_options(visit *v, const sheaf_visit_options *given) {
    sheaf_context *ctx = v->ctx;
    sheaf_visit_options *options = &v->options;
    SHEAF_TRY(sheaf_producer_check(ctx, v->visitor, true));
    SHEAF_TRY(
        sheaf_options_read(options, sizeof *options, given, "sheaf_visit_options", &ctx->error));
    sheaf_memory host = SHEAF_MEMORY_HOST;
    SHEAF_TRY(sheaf_memory_check(ctx, &host, options->data, "data"));
    SHEAF_TRY(sheaf_memory_check(ctx, &host, options->start, "start"));
    SHEAF_TRY(sheaf_memory_check(ctx, &options->memory, NULL, "accumulators"));
    if (v->source->rows)
        SHEAF_TRY(sheaf_pointer_check(ctx, options->memory, options->accumulators,
                                      v->visitor->form.record_align, "accumulators"));
    if (options->data)
        memcpy(v->data.own, options->data, v->visitor->form.data_bytes);
    return SHEAF_OK;
}

static bool is_staged(const visit *v) {
    return v->options.memory != sheaf_context_memory(v->ctx);
}

static size_t bytes_for(const visit *v, int64_t accumulators) {
    return (size_t)accumulators * v->visitor->form.record_bytes;
}

static sheaf_status place_accumulators(visit *v) {
    sheaf_context *ctx = v->ctx;
    sheaf_memory memory = sheaf_context_memory(ctx);
    size_t bytes = 0;
    sheaf_carve(&bytes, bytes_for(v, 1));
    size_t stage_at = sheaf_carve(&bytes, is_staged(v) ? bytes_for(v, v->source->rows) : 0);
    char *start = sheaf_scratch(ctx, memory, bytes, "the array of accumulators");
    if (!start)
        return SHEAF_ERROR_MEMORY;
    v->data.rows.start = start;
    v->accumulators = is_staged(v) ? start + stage_at : v->options.accumulators;
    return v->options.start ? sheaf_copy(ctx, memory, start, SHEAF_MEMORY_HOST, v->options.start,
                                         bytes_for(v, 1))
                            : sheaf_zero(ctx, memory, start, bytes_for(v, 1));
}

static sheaf_status fold_stretch(visit *v) {
    sheaf_context *ctx = v->ctx;
    const sheaf_stretches *stretch = &v->stretches;
    void *const *columns = stretch->columns.data;
    v->data.rows = (sheaf_visited_){.offsets = stretch->passes.heads.offsets,
                                    .first = stretch->begin.entry,
                                    .indices = columns[SHEAF_INDICES],
                                    .shifts = columns[SHEAF_SHIFTS],
                                    .distances = columns[SHEAF_DISTANCES],
                                    .vectors = columns[SHEAF_VECTORS],
                                    .start = v->data.rows.start,
                                    .dims = v->source->columns.dims};
    /* Counting one record an item costs nothing, and then no tile waits for a slower one. */
    sheaf_request request = {.producer = v->visitor,
                             .options = {.data = &v->data, .strategy = SHEAF_STRATEGY_TWO_PASS},
                             .runs_in = sheaf_context_memory(ctx)};
    int64_t queries = stretch->end.row - stretch->begin.row;
    sheaf_job_ job = {.first = stretch->begin.row,
                      .items = queries,
                      .capacity = queries,
                      .records = v->accumulators + bytes_for(v, stretch->begin.row)};
    int mark = ctx->scratch_count;
    sheaf_engine engine;
    SHEAF_TRY(sheaf_engine_run(ctx, &request, job, &engine));
    sheaf_scratch_release(ctx, mark);
    return SHEAF_OK;
}

static sheaf_status run_visit(visit *v, const sheaf_visit_options *given) {
    sheaf_context *ctx = v->ctx;
    SHEAF_TRY(read_options(v, given));
    SHEAF_TRY(place_accumulators(v));
    SHEAF_TRY(sheaf_stretches_count(ctx, v->source, sheaf_stretches_budget(ctx, v->options.budget),
                                    INT64_MAX, &v->stretches));
    SHEAF_TRY(sheaf_stretches_open(&v->stretches));
    while (sheaf_stretches_remain(&v->stretches)) {
        SHEAF_TRY(sheaf_stretches_advance(&v->stretches));
        SHEAF_TRY(fold_stretch(v));
    }
    if (SHEAF_ON_GPU(ctx->gpu))
        return is_staged(v) ? sheaf_gpu_copy(ctx->gpu, v->options.accumulators, v->accumulators,
                                             bytes_for(v, v->source->rows), &ctx->error)
                            : sheaf_gpu_wait(ctx->gpu, &ctx->error);
    return SHEAF_OK;
}

sheaf_status sheaf_rows_visit(sheaf_context *ctx, const sheaf_row_source *source,
                              const sheaf_producer *visitor, const sheaf_visit_options *options,
                              sheaf_totals *totals) {
    visit v = {.ctx = ctx, .source = source, .visitor = visitor};
    sheaf_status status = run_visit(&v, options);
    if (totals) {
        *totals = v.stretches.totals;
        totals->stored = 0;
    }
    return status;
}
