/* A search whose hits go to a visitor. Most run it inside the walk. The rest fill a stretch of rows
 * at a time, and fold those. */
#ifndef SHEAF_VISIT_VISIT_H
#define SHEAF_VISIT_VISIT_H

#include "rows/list.h"
#include "sheaf/producer/job.h"
#include "sheaf/visit.h"
#include "sheaf/visitor/job.h"

/* A call that has been checked. */
typedef struct sheaf_visit {
    _Alignas(SHEAF_MOST_ALIGN_) char data[SHEAF_MOST_BYTES_];
    sheaf_context *ctx;
    const sheaf_list *list; /* It has distances. */
    const sheaf_producer *visitor;
    size_t budget;
    /* Both are on the context's device. */
    const void *start;
    char *accumulators;
} sheaf_visit;

static inline void *sheaf_accumulator(const sheaf_visit *v, int64_t query) {
    return v->accumulators + (size_t)query * v->visitor->form.record_bytes;
}

static inline void sheaf_fold_on_cpu(const sheaf_visit *v, int kind, const void *job) {
    v->visitor->on_cpu(&(sheaf_fold_call_){kind, job, v->data}, NULL);
}

/* Launches one of the visitor's kernels, with at least that many threads. */
sheaf_status sheaf_visit_launch(const sheaf_visit *v, int kernel, const void *job, int64_t threads);

/* The three ways to fill the accumulators. On a GPU they need not wait, unless `totals` is given.
 */
sheaf_status sheaf_visit_rows(const sheaf_visit *v, sheaf_totals *totals);
sheaf_status sheaf_visit_walk_cpu(const sheaf_visit *v, sheaf_totals *totals);
sheaf_status sheaf_visit_walk_gpu(const sheaf_visit *v, sheaf_totals *totals);

#endif
