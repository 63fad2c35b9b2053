/* Numbers that go with the points of a tree, in the order that a walk needs them. Results are in
 * the device's scratch. */
#ifndef SHEAF_SEARCH_SUMMARY_H
#define SHEAF_SEARCH_SUMMARY_H

#include "search/scope.h"
#include "sheaf/array.h"

static inline bool sheaf_array_is_given(const sheaf_array *values) {
    return values->data || values->count || values->type;
}

/* Checks that the caller's array has a float for each point, and lists them by position. */
sheaf_status sheaf_order_values(sheaf_context *ctx, const sheaf_view *tree, sheaf_array values,
                                const char *name, const double **ordered);

/* The same for the radii of a scope's queries, which it turns into sizes. It waits to check them,
 * and to learn the largest. */
sheaf_status sheaf_order_radii(sheaf_context *ctx, const sheaf_scope *scope, sheaf_array radii,
                               const double **squares, double *largest);

typedef enum sheaf_fold { SHEAF_FOLD_LEAST, SHEAF_FOLD_GREATEST, SHEAF_FOLD_SUM } sheaf_fold;

/* Folds the values under each box, in a fixed order. They are by position, or NULL for the points'
 * indices. sheaf_summary_index finds a box's result. */
sheaf_status sheaf_summarise(sheaf_context *ctx, const sheaf_view *tree, const double *values,
                             sheaf_fold fold, const double **summary);

/* A point to stand for each box, which is NaN if a side is. The corners are in device memory. */
sheaf_status sheaf_box_middles(sheaf_context *ctx, const sheaf_points *lower,
                               const sheaf_points *upper, sheaf_points *middles);

#endif
