/* What the CPU's walk asks of a shape. Each step chooses once among loops that are specialised at
 * compile time. */
#ifndef SHEAF_SEARCH_SHAPE_SHAPE_LOOPS_H
#define SHEAF_SEARCH_SHAPE_SHAPE_LOOPS_H

#include "search/shape/ball_loops.h"
#include "search/shape/box_loops.h"

SHEAF_STEP bool is_boxes(const group *g) {
    return g->walk->scope->shape == SHEAF_SHAPE_BOX;
}

/* Makes a group of some lanes of a leaf of queries, and measures their reach. */
SHEAF_LOOP void make_group(group *g, const sheaf_walk *walk, const sheaf_pass *pass,
                           const corners *boxes, int32_t leaf, uint32_t lanes) {
    g->walk = walk;
    g->pass = pass;
    g->corners = boxes;
    g->leaf = leaf;
    g->lanes = lanes;
    g->box = sheaf_bounds_empty();
    is_boxes(g) ? measure_boxes(g) : measure_balls(g);
    g->may_enclose &= !walk->scope->nearest_image;
}

/* The tests of nodes: for each of some, the boxes that the group may reach. */
SHEAF_STEP void boxes_reached(const group *g, int level, const int32_t *nodes, int count,
                              uint32_t *restrict reached) {
    const sheaf_scope *scope = g->walk->scope;
    const sheaf_sides *sides = sheaf_node_at(&g->walk->tree, level, 0);
    const sheaf_bounds box = g->box;
    const double outer = g->outer;
    if (is_boxes(g))
        for (int i = 0; i < count; i++)
            reached[i] = boxes_meeting(sides + 3 * (int64_t)nodes[i], &box, false);
    else if (scope->box_radii)
        for (int i = 0; i < count; i++)
            reached[i] = boxes_within_pair_rule(
                g, sides + 3 * (int64_t)nodes[i], g->radius,
                scope->box_radii +
                    sheaf_summary_index(&scope->tree, level, nodes[i] * SHEAF_WIDTH));
    else if (g->pass->image.code)
        for (int i = 0; i < count; i++)
            reached[i] = boxes_within(sides + 3 * (int64_t)nodes[i], &box, g->pass->image.move,
                                      false, outer);
    else
        for (int i = 0; i < count; i++)
            reached[i] = boxes_within(sides + 3 * (int64_t)nodes[i], &box, NULL, false, outer);
    const double *charges = scope->box_charges;
    for (int i = 0; charges && i < count; i++)
        reached[i] &= boxes_within_pair_rule(
            g, sides + 3 * (int64_t)nodes[i], charges[g->leaf],
            charges + sheaf_summary_index(&scope->tree, level, nodes[i] * SHEAF_WIDTH));
}

/* The boxes of one node whose points match every query. */
SHEAF_STEP uint32_t boxes_enclosed(const group *g, int level, int32_t node) {
    const sheaf_sides *sides = sheaf_node_at(&g->walk->tree, level, node);
    return is_boxes(g) ? boxes_meeting(sides, &g->common, true)
                       : boxes_within(sides, &g->box, g->pass->image.move, true, g->inner);
}

/* For a group that reaches many boxes like this one: the lanes to split off from the others, or
 * none if it should stay whole. */
SHEAF_LOOP uint32_t lanes_to_split(const group *g, const sheaf_bounds *typical) {
    return g->lanes & (is_boxes(g) ? boxes_to_split(g, typical) : balls_to_split(g, typical));
}

SHEAF_LOOP void fit_frame(local_frame *frame, const group *g) {
    is_boxes(g) ? fit_boxes(frame, g) : fit_balls(frame, g);
}

/* Appends the wanted points of a leaf that are within the group's reach, and returns which they
 * are. `values` are the leaf's, under a pair rule. */
SHEAF_STEP uint32_t add_candidates(const local_frame *restrict frame, const void *leaf,
                                   const double *values, uint32_t wanted, candidates *restrict to,
                                   int count, conversion how, sheaf_shape test) {
    const bool has_values = test != SHEAF_SHAPE_BALL && test != SHEAF_SHAPE_BOX;
    uint32_t added = 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_FLOATS) {
        sheaf_floats p[3],
            own = has_values ? values_in_frame(frame, values, lane) : sheaf_floats_all(0);
        for (int axis = 0; axis < 3; axis++)
            p[axis] =
                to_frame(leaf, axis * SHEAF_WIDTH + lane, frame->origin[axis], frame->scale, how);
        uint32_t near = test == SHEAF_SHAPE_BOX
                            ? points_in_box(p, frame->boxes.around[0], frame->boxes.around[1], 1)
                            : near_balls(&frame->balls, p, own, test);
        near &= wanted >> lane;
        for (int axis = 0; axis < 3; axis++)
            sheaf_pack(to->xyz[axis] + count, (sheaf_words)p[axis], near);
        if (has_values)
            sheaf_pack(to->values + count, (sheaf_words)own, near);
        count += __builtin_popcount(near);
        added |= near << lane;
    }
    return added;
}

/* The test of chunks: for each, the pairs that must match and those that may. */
SHEAF_STEP void test_candidates(const local_frame *frame, const group *g, candidates *from,
                                int count, sheaf_matches *must, sheaf_matches *may) {
    /* NaN fills the last chunk, and fails every comparison. */
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_FLOATS) {
        for (int axis = 0; axis < 3; axis++)
            sheaf_floats_store(from->xyz[axis] + count + lane, sheaf_floats_all(NAN));
        sheaf_floats_store(from->values + count + lane, sheaf_floats_all(0));
    }
    for (int chunk = 0; g->lanes != SHEAF_ALL_LANES && chunk * SHEAF_WIDTH < count; chunk++)
        must[chunk] = may[chunk] = (sheaf_matches){{0}};
    const ball_frame *balls = &frame->balls;
    if (frame->test == SHEAF_SHAPE_BALL)
        test_balls(balls, g->lanes, from, NULL, count, SHEAF_SHAPE_BALL, must, may);
    else if (frame->test == SHEAF_SHAPE_GREATER)
        test_balls(balls, g->lanes, from, from->values, count, SHEAF_SHAPE_GREATER, must, may);
    else if (frame->test == SHEAF_SHAPE_SUM)
        test_balls(balls, g->lanes, from, from->values, count, SHEAF_SHAPE_SUM, must, may);
    else if (frame->test == SHEAF_SHAPE_TABLE)
        test_by_table(frame, g, from, count, must, may);
    else if (frame->boxes.exact)
        test_boxes(&frame->boxes, g->lanes, from, count, true, must, may);
    else
        test_boxes(&frame->boxes, g->lanes, from, count, false, must, may);
}

/* The exact test. */
SHEAF_STEP bool query_matches(const group *g, int lane, int32_t position) {
    return is_boxes(g) ? box_holds(g, lane, position) : ball_holds(g, lane, position);
}

#endif
