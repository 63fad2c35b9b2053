/* Measuring a CPU tree's nodes and leaves from one point, for the samplers. They choose a point at
 * a time, and so have no group of queries to share a walk. A leaf is a node of level -1. */
#ifndef SHEAF_SAMPLE_AROUND_LOOPS_H
#define SHEAF_SAMPLE_AROUND_LOOPS_H

#include "core/simd.h"
#include "sample/loops.h"

typedef struct around {
    sheaf_layout tree;
    int32_t begin, end; /* The positions of the point's cloud, which are not none. */
    double at[3];
} around;

/* The box of that level which holds a position. At level -1 it is the position itself. */
SHEAF_STEP int64_t box_holding(int64_t position, int level) {
    return position >> SHEAF_WIDTH_BITS * (level + 1);
}

/* The lanes of a node that hold some of the cloud. */
SHEAF_STEP uint32_t lanes_in_cloud(const around *a, int level, int64_t node) {
    int64_t first = node * SHEAF_WIDTH;
    return sheaf_live_lanes(box_holding(a->end - 1, level) + 1 - first) &
           ~sheaf_live_lanes(sheaf_greatest(box_holding(a->begin, level) - first, 0));
}

SHEAF_STEP void move_to(around *a, int32_t position) {
    for (int axis = 0; axis < 3; axis++)
        a->at[axis] = sheaf_coordinate(&a->tree, (uint32_t)position, axis);
}

/* The squared distances to a vector of a node's members, from `lane` on. No point in a box has a
 * lesser one than the box. */
SHEAF_STEP sheaf_doubles squares_to(const around *a, int level, int64_t node, int lane) {
    sheaf_doubles d[3];
    SHEAF_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        const sheaf_doubles at = sheaf_doubles_all(a->at[axis]);
        const int place = axis * SHEAF_WIDTH + lane;
        if (level >= 0) {
            const sheaf_sides *sides = sheaf_node_at(&a->tree, level, node) + axis;
            d[axis] = sheaf_doubles_min(sheaf_doubles_max(at, sheaf_doubles_load(sides->lo + lane)),
                                        sheaf_doubles_load(sides->hi + lane));
        } else if (a->tree.wide) {
            d[axis] = sheaf_doubles_load((double *)sheaf_leaf_at(&a->tree, node, true) + place);
        } else {
            d[axis] = sheaf_widen((float *)sheaf_leaf_at(&a->tree, node, false) + place);
        }
        d[axis] -= at;
    }
    return (d[0] * d[0] + d[1] * d[1]) + d[2] * d[2];
}

/* The mask of a < b, which may be anything where one is NaN. */
SHEAF_STEP uint32_t lanes_less(sheaf_doubles a, sheaf_doubles b) {
    return sheaf_doubles_at_most(b, a) ^ sheaf_first_lanes(SHEAF_DOUBLES);
}

#endif
