/* Measuring a CPU tree's nodes and leaves from one point, for the samplers. They choose a point at
 * a time, and so have no group of queries to share a walk. */
#ifndef SHEAF_SAMPLE_AROUND_CPU_H
#define SHEAF_SAMPLE_AROUND_CPU_H

#include "search/shape/ball.h"
#include "tree/layout_cpu.h"

typedef struct sheaf_around {
    sheaf_layout tree;
    int32_t begin, end; /* The positions of the point's cloud, which are not none. */
    double at[3];
} sheaf_around;

/* The lanes of a node or leaf that hold some of the cloud. */
typedef struct sheaf_lane_range {
    int from, to;
} sheaf_lane_range;

/* The box of that level which holds a position. At level -1 it is the position itself. */
static inline int64_t sheaf_box_holding(int64_t position, int level) {
    return position >> SHEAF_WIDTH_BITS * (level + 1);
}

/* A leaf is a node of level -1. */
static inline sheaf_lane_range sheaf_around_lanes(const sheaf_around *a, int level, int64_t node) {
    int64_t first = node * SHEAF_WIDTH;
    return (sheaf_lane_range){
        (int)sheaf_greatest(sheaf_box_holding(a->begin, level) - first, 0),
        (int)sheaf_least(sheaf_box_holding(a->end - 1, level) + 1 - first, SHEAF_WIDTH)};
}

static inline void sheaf_around_move(sheaf_around *a, int32_t position) {
    for (int axis = 0; axis < 3; axis++)
        a->at[axis] = sheaf_coordinate(&a->tree, (uint32_t)position, axis);
}

/* No point in a box has a lesser squared distance than the box. */
static inline void sheaf_around_boxes(const sheaf_around *a, int level, int64_t node,
                                      double *restrict squares) {
    const sheaf_sides *sides = sheaf_node_at(&a->tree, level, node);
    for (int lane = 0; lane < SHEAF_WIDTH; lane++) {
        double gap[3];
        SHEAF_UNROLL
        for (int axis = 0; axis < 3; axis++)
            gap[axis] = sheaf_lesser(sheaf_greater(a->at[axis], sides[axis].lo[lane]),
                                     sides[axis].hi[lane]) -
                        a->at[axis];
        squares[lane] = sheaf_square_sum(gap[0], gap[1], gap[2]);
    }
}

static inline void sheaf_around_points_as(const sheaf_around *a, int64_t leaf, bool wide,
                                          double *restrict squares) {
    const void *reals = sheaf_leaf_at(&a->tree, leaf, wide);
    for (int lane = 0; lane < SHEAF_WIDTH; lane++)
        squares[lane] =
            sheaf_square_sum(sheaf_real_at(reals, lane, wide) - a->at[0],
                             sheaf_real_at(reals, SHEAF_WIDTH + lane, wide) - a->at[1],
                             sheaf_real_at(reals, 2 * SHEAF_WIDTH + lane, wide) - a->at[2]);
}

static inline void sheaf_around_points(const sheaf_around *a, int64_t leaf,
                                       double *restrict squares) {
    if (a->tree.wide)
        sheaf_around_points_as(a, leaf, true, squares);
    else
        sheaf_around_points_as(a, leaf, false, squares);
}

#endif
