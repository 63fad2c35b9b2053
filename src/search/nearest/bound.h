/* How a query's bound prunes and orders the boxes of a walk for the nearest. */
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

/* Boxes are entered in the order of this key, which no two siblings share: the queries' own box,
 * then the nearest, the most central, and among duplicates the one with the least index. */
SHEAF_SHARED uint64_t sheaf_box_turn(const sheaf_bounds *queries, const sheaf_bounds *box,
                                     const sheaf_pass *pass, double nearest, double least_id,
                                     bool own) {
    double apart[3];
    for (int a = 0; a < 3; a++)
        apart[a] = (box->lo[a] / 4 + box->hi[a] / 4) - (queries->lo[a] / 4 + queries->hi[a] / 4) +
                   pass->image.move[a] / 2;
    double order = nearest + 0x1p-20 * sheaf_square_sum(apart[0], apart[1], apart[2]);
    uint64_t bits;
    memcpy(&bits, &order, sizeof bits);
    return own ? 0 : ((bits >> 32) + 1) << 32 | (uint32_t)least_id;
}

#endif
