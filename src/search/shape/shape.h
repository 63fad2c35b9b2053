/* From the caller's radius, radii or table to a scope's shape. */
#ifndef SHEAF_SEARCH_SHAPE_SHAPE_H
#define SHEAF_SEARCH_SHAPE_SHAPE_H

#include "search/scope.h"
#include "sheaf/search.h"

/* Refuses options that contradict each other, or that need the tree's own points. */
sheaf_status sheaf_shape_check(sheaf_context *ctx, const sheaf_radius_options *options,
                               bool separate_queries);

/* The scope has its views and its measure. This may use scratch, and waits to check radii or types.
 */
sheaf_status sheaf_shape_make(sheaf_context *ctx, const sheaf_radius_options *options,
                              sheaf_scope *scope);

/* Two of its steps, which need no tree. The second gives the table's greatest radius. */
sheaf_shape sheaf_shape_of(const sheaf_radius_options *options);
sheaf_status sheaf_table_make(sheaf_context *ctx, const sheaf_radius_options *options,
                              sheaf_scope *scope, double *greatest);

#endif
