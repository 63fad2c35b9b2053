/* A tree in host memory. A point's place in tree order is its position. Only the finite points are
 * stored, and the levels are theirs. */
#ifndef SHEAF_TREE_LAYOUT_CPU_H
#define SHEAF_TREE_LAYOUT_CPU_H

#include "tree/build/curve.h"
#include "tree/tree.h"

enum { SHEAF_WIDTH = 16, SHEAF_WIDTH_BITS = 4, SHEAF_ALL_LANES = (1 << SHEAF_WIDTH) - 1 };

/* One axis of a node, which is sixteen boxes of one level. They are float64 in every tree, so that
 * pruning is the distance formula itself. */
typedef struct sheaf_sides {
    double lo[SHEAF_WIDTH], hi[SHEAF_WIDTH];
} sheaf_sides;

/* The spare lanes of the last leaf repeat its last id, with NaN for coordinates. Those of the last
 * node of a level repeat its last box. */
typedef struct sheaf_layout {
    int64_t points;
    bool wide; /* Whether coordinates are float64. */
    int axes;  /* The dimensions, made up to three with zeros. */
    sheaf_levels levels;
    char *leaves;       /* Each is 16 x, 16 y, 16 z and so on. */
    int32_t *ids;       /* The caller's index at each position. */
    sheaf_sides *nodes; /* Each has one for each axis. */
    double *least_ids;  /* Under each box, level by level. */
} sheaf_layout;

/* Where the arrays of a tree's storage start, and its size. */
typedef struct sheaf_storage_plan {
    size_t leaves, ids, nodes, least_ids, bytes;
} sheaf_storage_plan;

static inline int sheaf_axes_of(const sheaf_tree *tree) {
    return tree->dims > 3 ? tree->dims : 3;
}

static inline sheaf_storage_plan sheaf_storage_plan_of(const sheaf_tree *tree) {
    size_t lanes = (size_t)tree->levels.size[0] * SHEAF_WIDTH;
    size_t axes = (size_t)sheaf_axes_of(tree), boxes = (size_t)tree->levels.boxes;
    sheaf_storage_plan plan = {0};
    plan.leaves = sheaf_carve(&plan.bytes, lanes * axes * (size_t)sheaf_type_size(tree->type));
    plan.ids = sheaf_carve(&plan.bytes, lanes * sizeof(int32_t));
    plan.nodes = sheaf_carve(&plan.bytes, boxes / SHEAF_WIDTH * axes * sizeof(sheaf_sides));
    plan.least_ids = sheaf_carve(&plan.bytes, boxes * sizeof(double));
    return plan;
}

static inline sheaf_layout sheaf_layout_of(const sheaf_tree *tree) {
    sheaf_storage_plan plan = sheaf_storage_plan_of(tree);
    char *storage = tree->storage.data;
    return (sheaf_layout){.points = tree->finite,
                          .wide = tree->type == SHEAF_FLOAT64,
                          .axes = sheaf_axes_of(tree),
                          .levels = tree->levels,
                          .leaves = storage + plan.leaves,
                          .ids = (int32_t *)(storage + plan.ids),
                          .nodes = (sheaf_sides *)(storage + plan.nodes),
                          .least_ids = (double *)(storage + plan.least_ids)};
}

/* A leaf's coordinates. `wide` repeats the layout's, so that loops can make it a constant. */
static inline void *sheaf_leaf_at(const sheaf_layout *tree, int64_t leaf, bool wide) {
    return tree->leaves + (size_t)leaf * (size_t)tree->axes * SHEAF_WIDTH * sheaf_real_size(wide);
}

static inline double sheaf_coordinate(const sheaf_layout *tree, uint32_t position, int axis) {
    return sheaf_real_at(sheaf_leaf_at(tree, position / SHEAF_WIDTH, tree->wide),
                         axis * SHEAF_WIDTH + position % SHEAF_WIDTH, tree->wide);
}

/* Node n of a level holds that level's boxes 16n to 16n + 15. Box b of level 0 is around leaf b,
 * and of any other level around node b of the level below. */
static inline sheaf_sides *sheaf_node_at(const sheaf_layout *tree, int level, int64_t node) {
    return tree->nodes + ((uint32_t)tree->levels.first[level] / SHEAF_WIDTH + node) * tree->axes;
}

/* Its first three axes. */
static inline sheaf_bounds sheaf_box_at(const sheaf_layout *tree, int level, uint32_t box) {
    const sheaf_sides *node = sheaf_node_at(tree, level, box / SHEAF_WIDTH);
    sheaf_bounds bounds;
    for (int axis = 0; axis < 3; axis++) {
        bounds.lo[axis] = node[axis].lo[box % SHEAF_WIDTH];
        bounds.hi[axis] = node[axis].hi[box % SHEAF_WIDTH];
    }
    return bounds;
}

/* The lanes that are not spare, in a leaf or node with `left` entries from its first on. */
static inline uint32_t sheaf_live_lanes(int64_t left) {
    return (1u << sheaf_least(left, SHEAF_WIDTH)) - 1;
}

static inline sheaf_bounds sheaf_bounds_empty(void) {
    return (sheaf_bounds){{INFINITY, INFINITY, INFINITY}, {-INFINITY, -INFINITY, -INFINITY}};
}

static inline void sheaf_bounds_cover(sheaf_bounds *bounds, int axis, double lo, double hi) {
    bounds->lo[axis] = bounds->lo[axis] < lo ? bounds->lo[axis] : lo;
    bounds->hi[axis] = bounds->hi[axis] > hi ? bounds->hi[axis] : hi;
}

static inline void sheaf_bounds_join(sheaf_bounds *bounds, const sheaf_bounds *other) {
    for (int axis = 0; axis < 3; axis++)
        sheaf_bounds_cover(bounds, axis, other->lo[axis], other->hi[axis]);
}

/* Halved, so that it cannot overflow. */
static inline double sheaf_half_side(const sheaf_bounds *bounds, int axis) {
    return bounds->hi[axis] / 2 - bounds->lo[axis] / 2;
}

static inline int sheaf_widest_axis(const sheaf_bounds *bounds) {
    int widest = sheaf_half_side(bounds, 1) > sheaf_half_side(bounds, 0);
    return sheaf_half_side(bounds, 2) > sheaf_half_side(bounds, widest) ? 2 : widest;
}

static inline double sheaf_half_width(const sheaf_bounds *bounds) {
    return sheaf_half_side(bounds, sheaf_widest_axis(bounds));
}

#endif
