/* The radius that a pair has, for each shape but the box, and bounds on it for pruning. A point's
 * *value* is its radius, or with a table its type. */
#ifndef SHEAF_SEARCH_SHAPE_RULE_H
#define SHEAF_SEARCH_SHAPE_RULE_H

#include "search/scope.h"

/* The greatest square that is within a radius. It is negative if nothing is within. */
SHEAF_SHARED double sheaf_limit_of(const sheaf_scope *scope, double radius) {
    double size = sheaf_size_of(&scope->measure, radius);
    return scope->strict ? sheaf_square_below(size) : size;
}

/* Whether a pair's radius depends on the point as well as on the query. */
SHEAF_SHARED bool sheaf_has_pair_rule(const sheaf_scope *scope) {
    return scope->shape >= SHEAF_SHAPE_GREATER && scope->shape <= SHEAF_SHAPE_TABLE;
}

SHEAF_SHARED double sheaf_query_value(const sheaf_scope *scope, int32_t position) {
    return scope->values ? scope->values[position] : scope->ball.r;
}

SHEAF_SHARED double sheaf_point_value(const sheaf_scope *scope, int32_t position) {
    return sheaf_has_pair_rule(scope) ? scope->values[position] : 0;
}

/* The radius that a value stands for. For a type it is the greatest with any other. */
SHEAF_SHARED double sheaf_own_radius(const sheaf_scope *scope, double value) {
    return scope->shape == SHEAF_SHAPE_TABLE ? scope->table.greatest[(int32_t)value] : value;
}

/* The greatest radius of a pair whose query and point have at most these own radii. */
SHEAF_SHARED double sheaf_reach_radius(const sheaf_scope *scope, double query, double point) {
    return scope->shape == SHEAF_SHAPE_GREATER ? sheaf_greater(query, point)
           : scope->shape == SHEAF_SHAPE_SUM   ? query + point
                                               : query;
}

/* The same for the points under a box of the tree. */
SHEAF_SHARED double sheaf_reach_to_box(const sheaf_scope *scope, double query, int level,
                                       int32_t box) {
    if (!scope->box_radii)
        return query;
    return sheaf_reach_radius(scope, query,
                              scope->box_radii[sheaf_summary_index(&scope->tree, level, box)]);
}

/* The same for any point. */
SHEAF_SHARED double sheaf_reach_to_any(const sheaf_scope *scope, double query) {
    return scope->box_radii ? scope->ball.r : query;
}

/* Lowers the `reach` from a leaf of queries to the box at this index of a summary, by what a table
 * has charged to either. */
SHEAF_SHARED double sheaf_charged_reach(const sheaf_scope *scope, double reach, int32_t leaf,
                                        int32_t index) {
    const double *charges = scope->box_charges;
    return charges ? sheaf_lesser(reach, sheaf_greater(charges[leaf], charges[index])) : reach;
}

/* The least radius of a pair whose query has at least this own radius. */
SHEAF_SHARED double sheaf_sure_radius(const sheaf_scope *scope, double query) {
    return scope->shape == SHEAF_SHAPE_TABLE
               ? scope->least_radius
               : sheaf_reach_radius(scope, query, scope->least_radius);
}

SHEAF_SHARED double sheaf_pair_radius(const sheaf_scope *scope, double query, double point) {
    const sheaf_radius_table *table = &scope->table;
    return scope->shape == SHEAF_SHAPE_TABLE
               ? table->radii[(int32_t)query * table->types + (int32_t)point]
               : sheaf_reach_radius(scope, query, point);
}

/* A pair with these values matches exactly when its square is at most this. */
SHEAF_SHARED double sheaf_pair_limit(const sheaf_scope *scope, double query, double point) {
    return sheaf_limit_of(scope, sheaf_pair_radius(scope, query, point));
}

/* A group of queries tests candidates in a float32 frame, whose error grows with the greatest
 * radius that it must hold. So that one giant does not blur every frame, this is at most a few
 * times the group's own radius or half its diagonal. A pair whose radius is greater is *loose*, and
 * only the formula tests it. */
SHEAF_SHARED double sheaf_frame_radius(const sheaf_scope *scope, double own, double half_diagonal) {
    enum { MOST_TIMES = 8 };
    if (!scope->box_radii)
        return own;
    double scale = sheaf_greater(sheaf_reach_radius(scope, own, own), half_diagonal);
    return sheaf_lesser(scope->ball.r, MOST_TIMES * scale);
}

#endif
