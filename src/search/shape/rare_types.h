/* A table's long radius between a common type and a rare one would make every common point search
 * that far. So on the CPU each pair's radius is *charged* to the rarer of its two types, and a walk
 * skips a box that is beyond both the charge of the query's leaf and the box's own. */
#ifndef SHEAF_SEARCH_SHAPE_RARE_TYPES_H
#define SHEAF_SEARCH_SHAPE_RARE_TYPES_H

#include "search/scope.h"

/* For a scope with a table: a summary of the greatest charge, in scratch. It leaves *box_charges
 * alone if they would prune too little to pay. */
sheaf_status sheaf_charge_rare_types(sheaf_context *ctx, const sheaf_scope *scope,
                                     const double **box_charges);

#endif
