/* What the array operations share, and their forms for each device. */
#ifndef SHEAF_ARRAY_ARRAY_H
#define SHEAF_ARRAY_ARRAY_H

#include "array/keys.h"
#include "collect/engine.h"
#include "collect/values.h"
#include "sheaf/kernel/bins.h"

SHEAF_C_BEGIN

/* Checks a view and resolves its default memory. */
sheaf_status sheaf_array_check(sheaf_context *ctx, sheaf_array *array, const char *name);

/* The same for an optional array with one number for each of `first`'s. */
sheaf_status sheaf_array_check_beside(sheaf_context *ctx, sheaf_array *array, const char *name,
                                      const sheaf_array *first);

sheaf_status sheaf_number_check(sheaf_context *ctx, sheaf_number number, const char *name);

static inline sheaf_span sheaf_array_span(const sheaf_array *array) {
    sheaf_span span = {array->data, (size_t)(array->count * sheaf_type_size(array->type))};
    return span;
}

/* From 1, 2, 4 or 8 bytes to a place in a table. */
static inline int sheaf_size_place(sheaf_type type) {
    return __builtin_ctzll((uint64_t)sheaf_type_size(type));
}

/* What a selection returns of the items that it keeps, and its data. */
typedef enum sheaf_selected { SHEAF_TESTED, SHEAF_INDICES, SHEAF_MASKED } sheaf_selected;
typedef struct sheaf_selection {
    const void *tested, *values;
    sheaf_keying keying;
    sheaf_selected selected;
    int size_place; /* Of the values if they are masked, and otherwise of what is tested. */
} sheaf_selection;

/* Checks the options, and gives the array that is compared, and how. */
sheaf_status sheaf_selection_read(sheaf_context *ctx, sheaf_array *values,
                                  const sheaf_select_options *options, sheaf_select_options *given,
                                  sheaf_array *tested, sheaf_keying *keying);

enum { SHEAF_INDICES_PLACE = 4 };
typedef struct sheaf_expansion {
    const void *counts, *values;
    sheaf_type counts_type;
    int size_place; /* Of the values, or SHEAF_INDICES_PLACE. */
} sheaf_expansion;

/* These give a producer its GPU form. */
void sheaf_selection_on_gpu(const sheaf_selection *selection, sheaf_producer *producer);
void sheaf_expansion_on_gpu(const sheaf_expansion *expansion, sheaf_producer *producer);

/* A count of the values that `keying` keeps, or a reduction. */
typedef struct sheaf_reduce_job {
    sheaf_array values;
    sheaf_reducer by;
    sheaf_keying keying;
    int64_t *count; /* One of these two is given, in the values' memory. */
    sheaf_reduction *result;
} sheaf_reduce_job;

/* `best` is the index of an extreme, and `sum` has the bits of a sum or count. */
SHEAF_SHARED void sheaf_reduce_conclude(const sheaf_reduce_job *job, uint64_t sum, int64_t best) {
    const sheaf_array *values = &job->values;
    sheaf_reduction result = {{SHEAF_TYPE_NONE, {0}}, -1};
    if (job->by == SHEAF_SUM) {
        result.value.type = sheaf_type_widened(values->type);
        result.value.u = sum;
    } else if (sheaf_true_count_(values->count, values->device_count)) {
        result.value = sheaf_value_at(values->data, values->type, best);
        result.index = job->by >= SHEAF_ARGMIN ? best : -1;
    }
    if (job->count)
        *job->count = (int64_t)sum;
    else
        *job->result = result;
}

sheaf_status sheaf_reduce_gpu(sheaf_context *ctx, const sheaf_reduce_job *job);

typedef struct sheaf_histogram_job {
    sheaf_array values;
    sheaf_bins whole; /* For integers, after `flip`. */
    uint64_t flip;    /* Moves uint64 into the order of int64. */
    double low, high;
    uint32_t bins;
    uint64_t *counts; /* In the values' memory. */
} sheaf_histogram_job;

/* Writes the counts. The second form adds to them. */
sheaf_status sheaf_histogram_run(sheaf_context *ctx, const sheaf_histogram_job *job);
sheaf_status sheaf_histogram_gpu(sheaf_context *ctx, const sheaf_histogram_job *job);

SHEAF_C_END
#endif
