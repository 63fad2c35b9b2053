/* The steps behind summary.h, for both devices. */
#ifndef SHEAF_SEARCH_SUMMARY_STEPS_H
#define SHEAF_SEARCH_SUMMARY_STEPS_H

#include "collect/values.h"
#include "core/each.h"
#include "search/summary.h"
#include "search/walk/pass.h"

/* Maxima, which are all zero to begin with. */
typedef struct findings {
    double greatest;
    uint64_t least; /* The complement of its bits. */
    int64_t bad;    /* Counted back from the end, and so 1 for the last. */
} findings;

typedef struct ordering {
    sheaf_view tree;
    sheaf_array values;
    double *ordered;
    findings *found; /* Or NULL. */
    double most;     /* A greater value is bad. */
} ordering;

SHEAF_INLINE double value_at(const ordering *job, int64_t index) {
    sheaf_number value = sheaf_value_at(job->values.data, job->values.type, index);
    return value.type == SHEAF_FLOAT64 ? value.f
           : value.type == SHEAF_INT64 ? (double)value.i
                                       : (double)value.u;
}

/* A walk reads whole leaves, so the positions that pad the last get a value too. */
SHEAF_INLINE void order_values_step(const ordering *job, int64_t i) {
    bool present = i < sheaf_view_end(&job->tree);
    job->ordered[i] = present ? value_at(job, sheaf_view_id(&job->tree, (int32_t)i)) : 0;
    if (!job->found || i >= job->values.count)
        return;
    double value = value_at(job, i) + 0.0; /* Adding zero clears the sign of a zero. */
    if (!(value >= 0 && value <= job->most)) {
        sheaf_atomic_max(&job->found->bad, job->values.count - i);
        return;
    }
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    /* Looking first keeps the threads from queueing at one address. */
    if (value > sheaf_atomic_load(&job->found->greatest))
        sheaf_atomic_max(&job->found->greatest, value);
    if (~bits > sheaf_atomic_load(&job->found->least))
        sheaf_atomic_max(&job->found->least, ~bits);
}
SHEAF_EACH(order_values, ordering)

typedef struct folding {
    sheaf_view tree;
    const double *values;
    const double *of_type; /* If set, the values are types, and stand for these. */
    double *summary;
    sheaf_fold fold;
    int level;
} folding;

SHEAF_INLINE void fold_level_step(const folding *job, int64_t box) {
    int64_t below =
        sheaf_ceil_div(sheaf_view_finite(&job->tree), sheaf_box_start(job->level - 1, 1));
    const double *from = job->level
                             ? job->summary + sheaf_summary_index(&job->tree, job->level - 1, 0)
                             : job->values;
    /* Indices and radii are all that is folded by order. */
    double result = job->fold == SHEAF_FOLD_LEAST ? INT32_MAX : 0;
    for (int64_t i = box * SHEAF_LEAF; i < sheaf_least((box + 1) * SHEAF_LEAF, below); i++) {
        double value = from ? from[i] : sheaf_view_id(&job->tree, (int32_t)i);
        if (job->of_type && !job->level)
            value = job->of_type[(int32_t)value];
        result = job->fold == SHEAF_FOLD_SUM     ? result + value
                 : job->fold == SHEAF_FOLD_LEAST ? sheaf_lesser(result, value)
                                                 : sheaf_greater(result, value);
    }
    job->summary[sheaf_summary_index(&job->tree, job->level, (int32_t)box)] = result;
}
SHEAF_EACH(fold_level, folding)

typedef struct spreading {
    sheaf_view tree;
    const double *of_cloud;
    bool varies;
    double *ordered;
} spreading;

SHEAF_INLINE void spread_values_step(const spreading *job, int64_t i) {
    job->ordered[i] = job->of_cloud[job->varies ? sheaf_view_cloud(&job->tree, (int32_t)i) : 0];
}
SHEAF_EACH(spread_values, spreading)

typedef struct centring {
    sheaf_points lower, upper;
    void *middles;
    bool wide; /* Whether those are float64. */
} centring;

SHEAF_INLINE void centre_boxes_step(const centring *job, int64_t i) {
    double lo[3], hi[3];
    sheaf_source_read(&job->lower, i, lo);
    sheaf_source_read(&job->upper, i, hi);
    for (int a = 0; a < 3; a++) {
        bool no_lo = fabs(lo[a]) == (double)INFINITY, no_hi = fabs(hi[a]) == (double)INFINITY;
        double middle = no_lo && no_hi ? 0 : no_lo ? hi[a] : no_hi ? lo[a] : lo[a] / 2 + hi[a] / 2;
        if (a < job->lower.dims)
            sheaf_real_set(job->middles, i * job->lower.dims + a, job->wide, middle);
    }
}
SHEAF_EACH(centre_boxes, centring)

#endif
