/* A visit by way of rows. Each stretch of them is filled, and then folded. */
#include "rows/result/stretches.h"
#include "visit/visit.h"

enum { TASK_ROWS = 64 };

typedef struct folding {
    const sheaf_visit *visit;
    const sheaf_stretches *stretch;
} folding;

static sheaf_fold_rows_ job_for(const folding *f, int64_t first, int64_t end) {
    void *const *columns = f->stretch->columns.data;
    return (sheaf_fold_rows_){.first_query = first,
                              .queries = end - first,
                              .offsets = f->stretch->passes.heads.offsets + first,
                              .first_entry = f->stretch->begin.entry,
                              .indices = columns[SHEAF_INDICES],
                              .shifts = columns[SHEAF_SHIFTS],
                              .distances = columns[SHEAF_DISTANCES],
                              .vectors = columns[SHEAF_VECTORS],
                              .dims = f->visit->list->source.columns.dims,
                              .start = f->visit->start,
                              .accumulators = sheaf_accumulator(f->visit, first)};
}

static void fold_task(void *data, int64_t task, int thread) {
    const folding *f = data;
    const int64_t first = f->stretch->begin.row + task * TASK_ROWS;
    const sheaf_fold_rows_ job =
        job_for(f, first, sheaf_least(first + TASK_ROWS, f->stretch->end.row));
    if (!sheaf_is_stopping(f->visit->ctx, thread))
        sheaf_fold_on_cpu(f->visit, SHEAF_FOLD_ROWS_, &job);
}

static sheaf_status fold_stretch(const sheaf_visit *v, const sheaf_stretches *stretch) {
    folding f = {v, stretch};
    const sheaf_fold_rows_ whole = job_for(&f, stretch->begin.row, stretch->end.row);
    if (v->ctx->gpu)
        return sheaf_visit_launch(v, SHEAF_FOLD_ROWS_, &whole, whole.queries);
    sheaf_run_stoppable(v->ctx, sheaf_ceil_div(whole.queries, TASK_ROWS),
                        stretch->end.entry - stretch->begin.entry, fold_task, &f);
    return sheaf_stop_status(v->ctx);
}

sheaf_status sheaf_visit_rows(const sheaf_visit *v, sheaf_totals *totals) {
    sheaf_stretches stretches = {0};
    SHEAF_TRY(sheaf_stretches_count(v->ctx, &v->list->source,
                                    sheaf_stretches_budget(v->ctx, v->budget), INT64_MAX,
                                    &stretches));
    SHEAF_TRY(sheaf_stretches_open(&stretches));
    while (sheaf_stretches_remain(&stretches)) {
        SHEAF_TRY(sheaf_stretches_advance(&stretches));
        SHEAF_TRY(fold_stretch(v, &stretches));
    }
    if (totals) {
        *totals = stretches.totals;
        totals->stored = 0;
    }
    return SHEAF_OK;
}
