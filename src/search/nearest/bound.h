/* What bounds a walk for the nearest, on every device. */
#ifndef SHEAF_SEARCH_NEAREST_BOUND_H
#define SHEAF_SEARCH_NEAREST_BOUND_H

#include "search/walk/query.h"

/* The box around some queries, and the greatest squares that any of them wants. */
typedef struct sheaf_reach {
    sheaf_bounds box;
    double r2, bound;
} sheaf_reach;

/* These walks prune a pair rule as if a pair took the greater of two limits, one for each point.
 * This is that limit. It is exact unless the rule is a sum or a table. */
SHEAF_SHARED double sheaf_outer_limit(const sheaf_scope *scope, double value) {
    double own = sheaf_own_radius(scope, value);
    return sheaf_limit_of(scope, sheaf_reach_radius(scope, own, own));
}

/* The radius within which the queries' images must be walked. */
SHEAF_SHARED double sheaf_images_radius(const sheaf_scope *scope, const sheaf_reach *reach) {
    double r2 = sheaf_lesser(scope->box_radii ? scope->ball.r2 : reach->r2, reach->bound);
    return r2 < 0 ? -1 : sqrt(r2);
}

/* Whether a box at this squared distance, with this least index, can come before a bound. */
SHEAF_SHARED bool sheaf_may_precede(double d2, double least_id, sheaf_bound bound) {
    return d2 < bound.d2 || (d2 <= bound.d2 * SHEAF_SAME_ROOT && least_id <= bound.id);
}

/* In a search whose `radius_was_cut`: whether it was for the query at a position. */
SHEAF_SHARED bool sheaf_is_cut(const sheaf_scope *scope, int32_t position) {
    return scope->values[position] < scope->ball.r;
}

/* The length of a row that no radius limits. */
SHEAF_SHARED int64_t sheaf_most_nearest(const sheaf_scope *scope, int32_t position, int64_t k) {
    sheaf_pass cloud = sheaf_pass_of(scope, sheaf_view_cloud(&scope->queries, position), 0);
    int32_t points = cloud.end - cloud.first;
    bool endless = points && cloud.lattice->periodic && !scope->nearest_image;
    return endless ? k : sheaf_least(points - scope->exclude_self, k);
}

#endif
