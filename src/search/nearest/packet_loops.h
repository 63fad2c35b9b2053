/* Probes of any shape go through a node together. The boxes that the group reaches are tested
 * against each query, and only those queries go on that reach a box and do not enclose it. This is
 * scope.h in vectors, all in float64. */
#ifndef SHEAF_SEARCH_NEAREST_PACKET_LOOPS_H
#define SHEAF_SEARCH_NEAREST_PACKET_LOOPS_H

#include "search/nearest/probe_loops.h"
#include "search/shape/measure_loops.h"

/* Boxes, one to a lane or the same in all. */
typedef struct box_vectors {
    sheaf_doubles lo[3], hi[3];
} box_vectors;

SHEAF_STEP box_vectors boxes_at(const double lo[3][SHEAF_WIDTH], const double hi[3][SHEAF_WIDTH],
                                int lane) {
    box_vectors boxes;
    for (int a = 0; a < 3; a++) {
        boxes.lo[a] = sheaf_doubles_load(lo[a] + lane);
        boxes.hi[a] = sheaf_doubles_load(hi[a] + lane);
    }
    return boxes;
}

SHEAF_STEP box_vectors boxes_of(const sheaf_sides *node, int lane) {
    box_vectors boxes;
    for (int a = 0; a < 3; a++) {
        boxes.lo[a] = sheaf_doubles_load(node[a].lo + lane);
        boxes.hi[a] = sheaf_doubles_load(node[a].hi + lane);
    }
    return boxes;
}

SHEAF_STEP box_vectors box_in_all(const sheaf_bounds *box) {
    box_vectors boxes;
    for (int a = 0; a < 3; a++) {
        boxes.lo[a] = sheaf_doubles_all(box->lo[a]);
        boxes.hi[a] = sheaf_doubles_all(box->hi[a]);
    }
    return boxes;
}

/* See sheaf_excess. */
SHEAF_STEP sheaf_doubles excess(const traversal *t, const box_vectors *queries,
                                const sheaf_doubles lo[3], const sheaf_doubles hi[3]) {
    const double *move = t->pass.image.move;
    sheaf_doubles gap[3];
    for (int a = 0; a < 3; a++)
        gap[a] = sheaf_doubles_max(sheaf_doubles_max((hi[a] - queries->hi[a]) + move[a],
                                                     (queries->lo[a] - lo[a]) - move[a]),
                                   sheaf_doubles_all(0));
    return t->walk->scope->boxes ? sheaf_doubles_max(sheaf_doubles_max(gap[0], gap[1]), gap[2])
                                 : (gap[0] * gap[0] + gap[1] * gap[1]) + gap[2] * gap[2];
}

SHEAF_STEP double greatest_bound(const probes *p, uint32_t lanes) {
    double bound = p->bounds ? -1 : INFINITY;
    for (lanes = p->bounds ? lanes : 0; lanes; lanes &= lanes - 1)
        bound = sheaf_greater(bound, p->bounds->d2[__builtin_ctz(lanes)]);
    return bound;
}

SHEAF_STEP sheaf_reach reach_of(const probes *p, uint32_t lanes) {
    sheaf_reach reach = {sheaf_bounds_empty(), -1, greatest_bound(p, lanes)};
    for (; lanes; lanes &= lanes - 1) {
        int lane = __builtin_ctz(lanes);
        for (int a = 0; a < 3; a++)
            sheaf_bounds_cover(&reach.box, a, p->at[a][lane], p->upper[a][lane]);
        reach.r2 = sheaf_greater(reach.r2, p->r2[lane]);
    }
    return reach;
}

/* A leaf's points, and the squares of their own radii. */
typedef struct leaf_vectors {
    sheaf_doubles xyz[SHEAF_WIDTH / SHEAF_DOUBLES][3], r2[SHEAF_WIDTH / SHEAF_DOUBLES];
} leaf_vectors;

SHEAF_STEP uint32_t points_matched(const probes *p, int lane, const leaf_vectors *points,
                                   bool boxes) {
    const double *move = p->traversal->pass.image.move;
    double bound = p->bounds ? p->bounds->d2[lane] * SHEAF_SAME_ROOT : INFINITY;
    uint32_t matched = 0;
    for (int v = 0; v < SHEAF_WIDTH / SHEAF_DOUBLES; v++) {
        const sheaf_doubles *xyz = points->xyz[v];
        uint32_t within = SHEAF_ALL_LANES;
        sheaf_doubles d[3];
        for (int a = 0; a < 3; a++) {
            d[a] = (xyz[a] - p->at[a][lane]) + move[a];
            if (boxes)
                within &= sheaf_doubles_at_most(sheaf_doubles_all(p->at[a][lane]), xyz[a]) &
                          sheaf_doubles_at_most(xyz[a], sheaf_doubles_all(p->upper[a][lane]));
        }
        if (!boxes) {
            sheaf_doubles d2 = (d[0] * d[0] + d[1] * d[1]) + d[2] * d[2];
            sheaf_doubles r2 = sheaf_doubles_max(points->r2[v], sheaf_doubles_all(p->r2[lane]));
            within = sheaf_doubles_at_most(d2, sheaf_doubles_min(r2, sheaf_doubles_all(bound)));
            if (p->bounds)
                sheaf_words_store(p->bounds->squares[lane] + v * SHEAF_DOUBLES, (sheaf_words)d2);
        }
        matched |= within << v * SHEAF_DOUBLES;
    }
    return matched;
}

SHEAF_LOOP void test_leaf(probes *p, int32_t leaf, uint32_t lanes) {
    const sheaf_walk *walk = p->traversal->walk;
    const sheaf_scope *scope = walk->scope;
    const void *stored = sheaf_leaf_at(&walk->tree, leaf, walk->tree.wide);
    leaf_vectors points;
    for (int v = 0; v < SHEAF_WIDTH / SHEAF_DOUBLES; v++) {
        int first = v * SHEAF_DOUBLES;
        for (int a = 0; a < 3; a++)
            points.xyz[v][a] = leaf_coordinates(stored, a * SHEAF_WIDTH + first, walk->tree.wide);
        points.r2[v] =
            scope->box_r2
                ? sheaf_doubles_load(scope->query_r2 + (int64_t)leaf * SHEAF_WIDTH + first)
                : sheaf_doubles_all(-1);
    }
    uint32_t wanted = sheaf_children_in(&p->traversal->pass, -1, leaf), lucky = 0;
    sheaf_matches *chunk = open_leaf(p, lanes, wanted);
    for (; lanes; lanes &= lanes - 1) {
        int lane = __builtin_ctz(lanes);
        uint32_t matched = wanted & (scope->boxes ? points_matched(p, lane, &points, true)
                                                  : points_matched(p, lane, &points, false));
        matched = thin_matches(p, lane, matched);
        chunk->matches[lane] = (uint16_t)matched;
        lucky |= (uint32_t)(matched != 0) << lane;
    }
    close_leaf(p, leaf, lucky);
}

SHEAF_STEP uint32_t lanes_enclosing(const probes *p, const box_vectors *sides) {
    uint32_t enclosing = 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_DOUBLES) {
        box_vectors queries = boxes_at(p->at, p->upper, lane);
        sheaf_doubles far = excess(p->traversal, &queries, sides->lo, sides->hi);
        enclosing |= sheaf_doubles_at_most(far, sheaf_doubles_load(p->r2 + lane)) << lane;
    }
    return enclosing;
}

/* Returns the lanes that must enter a box. */
SHEAF_STEP uint32_t examine(const probes *p, int level, int32_t box, uint32_t lanes) {
    const sheaf_walk *walk = p->traversal->walk;
    const sheaf_scope *scope = walk->scope;
    int32_t place = sheaf_summary_index(&scope->tree, level, box);
    sheaf_bounds bounds = sheaf_box_at(&walk->tree, level, (uint32_t)box);
    box_vectors sides = box_in_all(&bounds);
    sheaf_doubles point_r2 = sheaf_doubles_all(scope->box_r2 ? scope->box_r2[place] : -1);
    uint32_t reaching = 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_DOUBLES) {
        box_vectors queries = boxes_at(p->at, p->upper, lane);
        sheaf_doubles near = excess(p->traversal, &queries, sides.hi, sides.lo);
        uint32_t within = sheaf_doubles_at_most(
            near, sheaf_doubles_max(sheaf_doubles_load(p->r2 + lane), point_r2));
        if (p->bounds) { /* See sheaf_may_precede. */
            sheaf_doubles d2 = sheaf_doubles_load(p->bounds->d2 + lane);
            within &= ~sheaf_doubles_at_most(d2, near) |
                      (sheaf_doubles_at_most(near, d2 * SHEAF_SAME_ROOT) &
                       sheaf_doubles_at_most(sheaf_doubles_all(scope->box_ids[place]),
                                             sheaf_doubles_load(p->bounds->id + lane)));
        }
        reaching |= within << lane;
    }
    lanes &= reaching;
    if (lanes && takes_runs(p))
        lanes ^= take_whole(p, level, box, lanes & lanes_enclosing(p, &sides));
    return lanes;
}

/* The children of a node that the queries may reach, and how near each is to their box. */
SHEAF_STEP uint32_t children_reached(const probes *p, const sheaf_reach *reach, int level,
                                     int32_t node, double nearest[SHEAF_WIDTH]) {
    const sheaf_scope *scope = p->traversal->walk->scope;
    const sheaf_sides *children = sheaf_node_at(&p->traversal->walk->tree, level, node);
    int32_t place = sheaf_summary_index(&scope->tree, level, node * SHEAF_WIDTH);
    box_vectors queries = box_in_all(&reach->box);
    uint32_t reached = 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_DOUBLES) {
        box_vectors boxes = boxes_of(children, lane);
        sheaf_doubles near = excess(p->traversal, &queries, boxes.hi, boxes.lo);
        sheaf_doubles r2 = sheaf_doubles_all(reach->r2);
        if (scope->box_r2)
            r2 = sheaf_doubles_max(r2, sheaf_doubles_load(scope->box_r2 + place + lane));
        r2 = sheaf_doubles_min(r2, sheaf_doubles_all(reach->bound * SHEAF_SAME_ROOT));
        sheaf_words_store(nearest + lane, (sheaf_words)near);
        reached |= sheaf_doubles_at_most(near, r2) << lane;
    }
    return reached & sheaf_children_in(&p->traversal->pass, level, node);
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
        int child = order[count] = listed[count] = __builtin_ctz(children);
        if (!p->bounds)
            continue;
        int32_t box = node * SHEAF_WIDTH + child;
        sheaf_bounds bounds = sheaf_box_at(&t->walk->tree, level, (uint32_t)box);
        turns[count] =
            (int64_t)sheaf_box_turn(&reach->box, &bounds, &t->pass, nearest[child],
                                    scope->box_ids[sheaf_summary_index(&scope->tree, level, box)],
                                    sheaf_box_is_own(scope, &t->pass, t->leaf, level, box));
    }
    if (p->bounds)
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
