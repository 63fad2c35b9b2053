/* Queries with bounds go through a node as a packet. The boxes that the group reaches are tested
 * against each query, nearest first, and only those queries go on for which a box may come before
 * their bound. All is in float64. */
#ifndef SHEAF_SEARCH_NEAREST_PACKET_LOOPS_H
#define SHEAF_SEARCH_NEAREST_PACKET_LOOPS_H

#include "search/nearest/probe_loops.h"
#include "search/shape/ball_loops.h"
#include "search/shape/measure_loops.h"

SHEAF_STEP double greatest_bound(const probes *p, uint32_t lanes) {
    double bound = -1;
    for (; lanes; lanes &= lanes - 1)
        bound = sheaf_greater(bound, p->bounds->d2[__builtin_ctz(lanes)]);
    return bound;
}

SHEAF_STEP sheaf_reach reach_of(const probes *p, uint32_t lanes) {
    sheaf_reach reach = {sheaf_bounds_empty(), -1, greatest_bound(p, lanes)};
    for (; lanes; lanes &= lanes - 1) {
        int lane = __builtin_ctz(lanes);
        for (int a = 0; a < 3; a++)
            sheaf_bounds_cover(&reach.box, a, p->at[a][lane], p->at[a][lane]);
        reach.r2 = sheaf_greater(reach.r2, p->r2[lane]);
    }
    return reach;
}

/* A leaf's points, and their own outer limits. */
typedef struct leaf_vectors {
    sheaf_doubles xyz[SHEAF_WIDTH / SHEAF_DOUBLES][3], r2[SHEAF_WIDTH / SHEAF_DOUBLES];
} leaf_vectors;

SHEAF_STEP uint32_t points_matched(const probes *p, int lane, const leaf_vectors *points) {
    const double *move = p->traversal->pass.image.move;
    sheaf_doubles bound = sheaf_doubles_all(p->bounds->d2[lane] * SHEAF_SAME_ROOT);
    uint32_t matched = 0;
    for (int v = 0; v < SHEAF_WIDTH / SHEAF_DOUBLES; v++) {
        sheaf_doubles d[3];
        for (int a = 0; a < 3; a++)
            d[a] = (points->xyz[v][a] - p->at[a][lane]) + move[a];
        sheaf_doubles d2 = (d[0] * d[0] + d[1] * d[1]) + d[2] * d[2];
        sheaf_doubles r2 = sheaf_doubles_max(points->r2[v], sheaf_doubles_all(p->r2[lane]));
        sheaf_words_store(p->bounds->squares[lane] + v * SHEAF_DOUBLES, (sheaf_words)d2);
        matched |= sheaf_doubles_at_most(d2, sheaf_doubles_min(r2, bound)) << v * SHEAF_DOUBLES;
    }
    return matched;
}

SHEAF_LOOP void test_leaf(probes *p, int32_t leaf, uint32_t lanes) {
    const sheaf_walk *walk = p->traversal->walk;
    const sheaf_scope *scope = walk->scope;
    const void *stored = sheaf_leaf_at(&walk->tree, leaf, walk->tree.wide);
    double limits[SHEAF_WIDTH];
    const double *own = own_limits(scope, -1, leaf, limits);
    leaf_vectors points;
    for (int v = 0; v < SHEAF_WIDTH / SHEAF_DOUBLES; v++) {
        int first = v * SHEAF_DOUBLES;
        for (int a = 0; a < 3; a++)
            points.xyz[v][a] = leaf_coordinates(stored, a * SHEAF_WIDTH + first, walk->tree.wide);
        points.r2[v] = own ? sheaf_doubles_load(own + first) : sheaf_doubles_all(-1);
    }
    uint32_t wanted = sheaf_children_in(&p->traversal->pass, -1, leaf), lucky = 0;
    sheaf_matches *chunk = open_leaf(p, lanes, wanted);
    for (; lanes; lanes &= lanes - 1) {
        int lane = __builtin_ctz(lanes);
        uint32_t matched = wanted & points_matched(p, lane, &points);
        matched = keep_exact(p, lane, leaf, p->bounds->squares[lane], matched);
        matched = thin_matches(p, lane, matched);
        chunk->matches[lane] = (uint16_t)matched;
        lucky |= (uint32_t)(matched != 0) << lane;
    }
    close_leaf(p, leaf, lucky);
}

/* Returns the lanes that must enter a box. */
SHEAF_STEP uint32_t examine(const probes *p, int level, int32_t box, uint32_t lanes) {
    const sheaf_walk *walk = p->traversal->walk;
    const sheaf_scope *scope = walk->scope;
    const double *move = p->traversal->pass.image.move;
    int32_t index = sheaf_summary_index(&scope->tree, level, box);
    sheaf_bounds sides = sheaf_box_at(&walk->tree, level, (uint32_t)box);
    sheaf_doubles point_r2 = sheaf_doubles_all(
        scope->box_radii ? sheaf_outer_limit(scope, scope->box_radii[index]) : -1);
    uint32_t reaching = 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_DOUBLES) {
        sheaf_doubles gap[3];
        for (int a = 0; a < 3; a++) { /* See sheaf_nearest_square. */
            sheaf_doubles at = sheaf_doubles_load(p->at[a] + lane);
            gap[a] = sheaf_doubles_max(
                sheaf_doubles_max((sides.lo[a] - at) + move[a], (at - sides.hi[a]) - move[a]),
                sheaf_doubles_all(0));
        }
        sheaf_doubles near = (gap[0] * gap[0] + gap[1] * gap[1]) + gap[2] * gap[2];
        sheaf_doubles d2 = sheaf_doubles_load(p->bounds->d2 + lane);
        uint32_t within = sheaf_doubles_at_most(
            near, sheaf_doubles_max(sheaf_doubles_load(p->r2 + lane), point_r2));
        /* See sheaf_may_precede. */
        within &= ~sheaf_doubles_at_most(d2, near) |
                  (sheaf_doubles_at_most(near, d2 * SHEAF_SAME_ROOT) &
                   sheaf_doubles_at_most(sheaf_doubles_all(scope->box_ids[index]),
                                         sheaf_doubles_load(p->bounds->id + lane)));
        reaching |= within << lane;
    }
    return lanes & reaching;
}

/* The children of a node that the queries may reach, and how near each is to their box. */
SHEAF_STEP uint32_t children_reached(const probes *p, const sheaf_reach *reach, int level,
                                     int32_t node, double nearest[SHEAF_WIDTH]) {
    const traversal *t = p->traversal;
    const sheaf_sides *children = sheaf_node_at(&t->walk->tree, level, node);
    double limits[SHEAF_WIDTH];
    const double *own = own_limits(t->walk->scope, level, node, limits);
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_DOUBLES)
        sheaf_words_store(nearest + lane, (sheaf_words)box_squares(children, lane, &reach->box,
                                                                   t->pass.image.move, false));
    return sizes_within(nearest, reach->r2, own) &
           sizes_within(nearest, reach->bound * SHEAF_SAME_ROOT, NULL) &
           sheaf_children_in(&t->pass, level, node);
}

/* Lists the children in the order that they are to be entered, and returns how many there are. */
SHEAF_STEP int order_children(const probes *p, const sheaf_reach *reach, int level, int32_t node,
                              uint32_t children, const double nearest[SHEAF_WIDTH],
                              int order[SHEAF_WIDTH]) {
    const traversal *t = p->traversal;
    const sheaf_scope *scope = t->walk->scope;
    int listed[SHEAF_WIDTH], count = 0;
    int64_t turns[SHEAF_WIDTH];
    for (; children; children &= children - 1, count++) {
        int child = listed[count] = __builtin_ctz(children);
        int32_t box = node * SHEAF_WIDTH + child;
        sheaf_bounds bounds = sheaf_box_at(&t->walk->tree, level, (uint32_t)box);
        turns[count] =
            (int64_t)sheaf_box_turn(&reach->box, &bounds, &t->pass, nearest[child],
                                    scope->box_ids[sheaf_summary_index(&scope->tree, level, box)],
                                    sheaf_box_is_own(scope, &t->pass, t->leaf, level, box));
    }
    order_by_turns(listed, turns, count, order);
    return count;
}

SHEAF_LOOP void probe_as_packet(probes *p, int level, int32_t node, uint32_t lanes) {
    sheaf_reach reach = reach_of(p, lanes);
    double nearest[SHEAF_WIDTH];
    int order[SHEAF_WIDTH];
    uint32_t children = children_reached(p, &reach, level, node, nearest);
    int count = order_children(p, &reach, level, node, children, nearest, order);
    for (int i = 0; i < count; i++) {
        if (nearest[order[i]] > reach.bound * SHEAF_SAME_ROOT)
            continue;
        int32_t box = node * SHEAF_WIDTH + order[i];
        uint32_t entering = examine(p, level, box, lanes);
        if (!entering)
            continue;
        if (level)
            probe_as_packet(p, level - 1, box, entering);
        else
            test_leaf(p, box, entering);
        reach.bound = greatest_bound(p, lanes);
    }
}

#endif
