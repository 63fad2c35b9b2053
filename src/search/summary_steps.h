/* The steps behind summary.h, for both devices. */
#ifndef SHEAF_SEARCH_SUMMARY_STEPS_H
#define SHEAF_SEARCH_SUMMARY_STEPS_H

#include "core/each.h"
#include "search/scope.h"
#include "search/summary.h"

/* All zero to begin with. */
typedef struct radii_found {
    double largest;
    int64_t first_bad; /* Counted back from the end, and so 1 for the last. */
} radii_found;

typedef struct ordering {
    sheaf_view tree;
    sheaf_points values;
    double *ordered;
    radii_found *radii; /* NULL unless they are radii. */
    sheaf_measure measure;
} ordering;

SHEAF_INLINE double value_at(const ordering *job, int64_t index) {
    double value[3];
    sheaf_source_read(&job->values, index, value);
    return value[0];
}

SHEAF_INLINE void order_values_step(const ordering *job, int64_t i) {
    if (i < sheaf_view_end(&job->tree)) {
        double value = value_at(job, sheaf_view_id(&job->tree, (int32_t)i));
        job->ordered[i] = job->radii ? sheaf_size_of(&job->measure, value) : value;
    }
    if (!job->radii)
        return;
    double radius = value_at(job, i);
    if (!(radius >= 0))
        sheaf_atomic_max(&job->radii->first_bad, job->values.count - i);
    else if (radius > sheaf_atomic_load(&job->radii->largest))
        sheaf_atomic_max(&job->radii->largest, radius);
}
SHEAF_EACH(order_values, ordering)

typedef struct folding {
    sheaf_view tree;
    const double *values;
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
    /* Indices and squared radii are all that is folded by order. */
    double result = job->fold == SHEAF_FOLD_LEAST ? INT32_MAX : 0;
    for (int64_t i = box * SHEAF_LEAF; i < sheaf_least((box + 1) * SHEAF_LEAF, below); i++) {
        double value = from ? from[i] : sheaf_view_id(&job->tree, (int32_t)i);
        result = job->fold == SHEAF_FOLD_SUM     ? result + value
                 : job->fold == SHEAF_FOLD_LEAST ? sheaf_lesser(result, value)
                                                 : sheaf_greater(result, value);
    }
    job->summary[sheaf_summary_index(&job->tree, job->level, (int32_t)box)] = result;
}
SHEAF_EACH(fold_level, folding)

typedef struct centring {
    sheaf_points lower, upper;
    double *middles;
} centring;

SHEAF_INLINE void centre_boxes_step(const centring *job, int64_t i) {
    double lo[3], hi[3];
    sheaf_source_read(&job->lower, i, lo);
    sheaf_source_read(&job->upper, i, hi);
    for (int a = 0; a < 3; a++) {
        bool no_lo = fabs(lo[a]) == (double)INFINITY, no_hi = fabs(hi[a]) == (double)INFINITY;
        double middle = no_lo && no_hi ? 0 : no_lo ? hi[a] : no_hi ? lo[a] : lo[a] / 2 + hi[a] / 2;
        if (a < job->lower.dims)
            job->middles[i * job->lower.dims + a] = middle;
    }
}
SHEAF_EACH(centre_boxes, centring)

#endif
