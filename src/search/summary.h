/* Numbers that go with the points of a tree, in the order that a walk needs them. Results are in
 * the device's scratch. */
#ifndef SHEAF_SEARCH_SUMMARY_H
#define SHEAF_SEARCH_SUMMARY_H

#include "search/scope.h"
#include "tree/values.h"

SHEAF_C_BEGIN

/* Checks that the caller's array has a float for each point, and lists them by position. */
sheaf_status sheaf_order_values(sheaf_context *ctx, const sheaf_view *tree, sheaf_array values,
                                const char *name, const double **ordered);

typedef struct sheaf_value_range {
    double least, greatest;
    int64_t first_bad; /* The index of the first that is negative, NaN or too great, or else -1. */
} sheaf_value_range;

/* The same for radii, or for integers below `types` if that is not zero. It waits to learn their
 * range. */
sheaf_status sheaf_order_and_survey(sheaf_context *ctx, const sheaf_view *tree, sheaf_array values,
                                    int32_t types, const char *name, const double **ordered,
                                    sheaf_value_range *range);

typedef enum sheaf_fold { SHEAF_FOLD_LEAST, SHEAF_FOLD_GREATEST, SHEAF_FOLD_SUM } sheaf_fold;

/* Folds the values under each box, in a fixed order. They are by position, or NULL for the points'
 * indices. sheaf_summary_index finds a box's result. */
sheaf_status sheaf_summarise(sheaf_context *ctx, const sheaf_view *tree, const double *values,
                             sheaf_fold fold, const double **summary);

/* For a scope with a table: the greatest under each box, of a number for each type on the host. */
sheaf_status sheaf_summarise_types(sheaf_context *ctx, const sheaf_scope *scope,
                                   const double *of_type, const double **summary);

/* Lists by position a number for each cloud, or one for all, which are on the host. */
sheaf_status sheaf_spread_over_clouds(sheaf_context *ctx, const sheaf_view *tree,
                                      const double *of_cloud, int64_t count,
                                      const double **ordered);

/* A point to stand for each box, which is NaN if a side is, and float32 if both corners are. They
 * are in the device's memory. */
sheaf_status sheaf_box_middles(sheaf_context *ctx, const sheaf_points *lower,
                               const sheaf_points *upper, sheaf_points *middles);

SHEAF_C_END
#endif
