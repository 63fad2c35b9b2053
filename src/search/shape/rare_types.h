/* A table's long radius between a common type and a rare one would make every common point search
 * that far. So each pair's radius is *charged* to the rarer of its two types, and a walk skips a
 * box that is beyond both the charge of the query's leaf and the box's own. */
#ifndef SHEAF_SEARCH_SHAPE_RARE_TYPES_H
#define SHEAF_SEARCH_SHAPE_RARE_TYPES_H

#include "search/scope.h"
#include "sheaf/search.h"

/* For a scope with a table: sets `box_charges`, unless they would prune too little to pay. On a GPU
 * it may wait. */
sheaf_status sheaf_charge_rare_types(sheaf_context *ctx, const sheaf_radius_options *options,
                                     sheaf_scope *scope);

#endif
