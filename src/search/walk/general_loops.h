/* The walk for balls of a general measure. Each query measures all sixteen boxes of a node for
 * itself, since in many dimensions the box around a group says little about them. The queries that
 * enter a box still do so together, while it is in the cache. */
#ifndef SHEAF_SEARCH_WALK_GENERAL_LOOPS_H
#define SHEAF_SEARCH_WALK_GENERAL_LOOPS_H

#include "search/nearest/bound.h"
#include "search/shape/screen_loops.h"
#include "search/walk/traversal_loops.h"

/* A ball that reaches fewer boxes of a node than this seldom encloses one. If it does, it will
 * enclose all of that box's children too. */
enum { FEW_REACHED = 4 };

/* For this many queries, screening all of a node's leaves is quicker than measuring its boxes. */
enum { SCREEN_ALL_LANES = 10 };

/* The queries of a leaf. */
typedef struct probes {
    screen screen;
    traversal *traversal;
    double r2[SHEAF_WIDTH]; /* Their outer limits. */
    /* Hits that wait: a chunk for each piece, which is a whole leaf. */
    uint32_t lanes;
    int held;
    sheaf_matches chunks[SHEAF_MAX_CHUNKS];
    sheaf_piece pieces[SHEAF_MAX_CHUNKS];
} probes;

SHEAF_STEP int32_t position_of(const probes *p, int lane) {
    return p->traversal->leaf * SHEAF_WIDTH + lane;
}

/* Whether the outer limits let through pairs that do not match. */
SHEAF_STEP bool limits_are_loose(const sheaf_scope *scope) {
    return scope->shape == SHEAF_SHAPE_SUM || scope->shape == SHEAF_SHAPE_TABLE;
}

/* The outer limits of a leaf's points, or at a higher level than -1 of a node's boxes. NULL where
 * only the query's count. */
SHEAF_STEP const double *own_limits(const sheaf_scope *scope, int level, int32_t node,
                                    double room[SHEAF_WIDTH]) {
    if (!scope->box_radii)
        return NULL;
    const double *radii =
        level < 0 ? scope->values + (int64_t)node * SHEAF_WIDTH
                  : scope->box_radii + sheaf_summary_index(&scope->tree, level, node * SHEAF_WIDTH);
    for (int i = 0; i < SHEAF_WIDTH; i++)
        room[i] = sheaf_outer_limit(scope, radii[i]);
    return room;
}

/* The boxes of a node, at these sizes from a query, that a table's charges leave within reach. */
SHEAF_LOOP uint32_t within_charges(const traversal *t, int level, int32_t node,
                                   const double *nearest) {
    const sheaf_scope *scope = t->walk->scope;
    const double *charges = scope->box_charges;
    const int32_t first = sheaf_summary_index(&scope->tree, level, node * SHEAF_WIDTH);
    _Alignas(64) double limits[SHEAF_WIDTH];
    for (int i = 0; i < SHEAF_WIDTH; i++)
        limits[i] = sheaf_limit_of(scope, charges[first + i]);
    return sizes_within(nearest, sheaf_limit_of(scope, charges[t->leaf]), limits);
}

/* Of the points of a leaf whose sizes or estimates are within the outer limits, those that match.
 */
SHEAF_LOOP uint32_t settle_points(const probes *p, int lane, int32_t leaf, const double *sizes,
                                  uint32_t matched) {
    const sheaf_scope *scope = p->traversal->walk->scope;
    const int32_t query = position_of(p, lane);
    uint32_t doubtful = matched;
    if (!limits_are_loose(scope))
        doubtful &= ~sizes_within(sizes, sure_estimate(&scope->measure, p->r2[lane]), NULL);
    for (; doubtful; doubtful &= doubtful - 1) {
        int32_t point = leaf * SHEAF_WIDTH + __builtin_ctz(doubtful);
        double size = scope->measure.norm == SHEAF_NORM_POWERS
                          ? sheaf_size_to_point(scope, query, point)
                          : sizes[point % SHEAF_WIDTH];
        double limit = sheaf_has_pair_rule(scope)
                           ? sheaf_pair_limit(scope, scope->values[query], scope->values[point])
                           : p->r2[lane];
        if (size > limit)
            matched ^= doubtful & -doubtful;
    }
    return matched;
}

SHEAF_LOOP void hand_over_leaves(probes *p) {
    if (!p->held)
        return;
    sheaf_hits hits = {{p->lanes, p->held, p->held, 0, 0}, p->chunks, p->pieces, NULL};
    deliver(p->traversal, &hits, p->chunks);
    p->lanes = p->held = 0;
}

SHEAF_LOOP void measure_leaf(probes *p, int32_t leaf, uint32_t lanes) {
    const sheaf_walk *walk = p->traversal->walk;
    const sheaf_scope *scope = walk->scope;
    const void *stored = sheaf_leaf_at(&walk->tree, leaf, walk->tree.wide);
    const bool exact = scope->measure.norm != SHEAF_NORM_POWERS && !limits_are_loose(scope);
    _Alignas(64) double limits[SHEAF_WIDTH], sizes[SHEAF_WIDTH];
    const double *own = own_limits(scope, -1, leaf, limits);
    uint32_t wanted = sheaf_children_in(&p->traversal->pass, -1, leaf), lucky = 0;
    p->traversal->tests += __builtin_popcount(lanes) * __builtin_popcount(wanted);
    if (p->screen.dims && __builtin_popcount(lanes) >= SCREEN_LEAST_LANES)
        lanes &= screen_leaf(&p->screen, stored, walk->tree.wide);
    p->chunks[p->held] = (sheaf_matches){{0}};
    for (; lanes; lanes &= lanes - 1) {
        int lane = __builtin_ctz(lanes);
        measure_sizes(walk, position_of(p, lane), stored, TO_POINTS, sizes);
        uint32_t matched = wanted & sizes_within(sizes, p->r2[lane], own);
        if (!exact && matched)
            matched = settle_points(p, lane, leaf, sizes, matched);
        p->chunks[p->held].matches[lane] = (uint16_t)matched;
        lucky |= (uint32_t)(matched != 0) << lane;
    }
    p->pieces[p->held] = (sheaf_piece){leaf, SHEAF_ALL_LANES};
    p->held += lucky != 0;
    p->lanes |= lucky;
    if (p->held == SHEAF_MAX_CHUNKS)
        hand_over_leaves(p);
}

/* The lanes whose mask has a box's bit. */
SHEAF_STEP uint32_t lanes_with(const int32_t masks[SHEAF_WIDTH], int box) {
    uint32_t lanes = 0;
    for (int i = 0; i < SHEAF_WIDTH; i += SHEAF_FLOATS)
        lanes |= sheaf_mask_of((sheaf_words_load(masks + i) & 1 << box) != 0) << i;
    return lanes;
}

/* The boxes of a node that a lane encloses, of those that it reaches. */
SHEAF_LOOP uint32_t enclosed_by(const probes *p, int lane, int level, int32_t node,
                                uint32_t boxes) {
    const sheaf_walk *walk = p->traversal->walk;
    const sheaf_scope *scope = walk->scope;
    _Alignas(64) double farthest[SHEAF_WIDTH];
    measure_sizes(walk, position_of(p, lane), sheaf_node_at(&walk->tree, level, node), TO_FARTHEST,
                  farthest);
    boxes &= sizes_within(farthest, p->r2[lane], NULL);
    if (scope->measure.norm != SHEAF_NORM_POWERS)
        return boxes;
    int32_t first = sheaf_summary_index(&scope->tree, level, node * SHEAF_WIDTH);
    uint32_t sure = sizes_within(farthest, sure_estimate(&scope->measure, p->r2[lane]), NULL);
    for (uint32_t left = boxes & ~sure; left; left &= left - 1)
        if (sheaf_size_to_box(scope, position_of(p, lane), first + __builtin_ctz(left), true) >
            p->r2[lane])
            boxes ^= left & -left;
    return boxes;
}

/* Hands a box as a run to the lanes that enclose it, if they can take it, and returns them. */
SHEAF_STEP uint32_t take_whole(const probes *p, int level, int32_t box, uint32_t enclosing) {
    const traversal *t = p->traversal;
    const sheaf_scope *scope = t->walk->scope;
    if (!enclosing)
        return 0;
    sheaf_run run = sheaf_run_under(scope, &t->pass, level, box);
    if (!run.count)
        return 0;
    if (scope->exclude_self && sheaf_box_is_own(scope, &t->pass, t->leaf, level, box))
        return 0;
    t->use(t->data, &(sheaf_hits){{enclosing, 0, 0, 1, 0}, p->chunks, p->pieces, &run});
    return enclosing;
}

SHEAF_LOOP void probe_node(probes *p, int level, int32_t node, uint32_t lanes) {
    const sheaf_walk *walk = p->traversal->walk;
    const sheaf_scope *scope = walk->scope;
    const bool takes_runs = !scope->nearest_image && !limits_are_loose(scope);
    const void *stored = sheaf_node_at(&walk->tree, level, node);
    _Alignas(64) double limits[SHEAF_WIDTH], nearest[SHEAF_WIDTH];
    _Alignas(64) int32_t reached[SHEAF_WIDTH] = {0}, enclosed[SHEAF_WIDTH] = {0};
    const double *own = own_limits(scope, level, node, limits);
    uint32_t live = sheaf_children_in(&p->traversal->pass, level, node), boxes = 0;
    if (!level && p->screen.dims && __builtin_popcount(lanes) >= SCREEN_ALL_LANES) {
        for (boxes = boxes_needed(p->traversal, lanes, 0, node, live); boxes; boxes &= boxes - 1)
            measure_leaf(p, node * SHEAF_WIDTH + __builtin_ctz(boxes), lanes);
        return;
    }
    for (uint32_t left = lanes; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        measure_sizes(walk, position_of(p, lane), stored, TO_NEAREST, nearest);
        uint32_t open = live & sizes_within(nearest, p->r2[lane], own);
        if (walk->scope->box_charges)
            open &= within_charges(p->traversal, level, node, nearest);
        if (takes_runs && __builtin_popcount(open) >= FEW_REACHED)
            enclosed[lane] = (int32_t)enclosed_by(p, lane, level, node, open);
        if (enclosed[lane] && scope->half)
            enclosed[lane] = (int32_t)boxes_in_half(p->traversal, 1u << lane, level, node,
                                                    (uint32_t)enclosed[lane], &open);
        reached[lane] = (int32_t)open;
        boxes |= open;
    }
    for (boxes = boxes_needed(p->traversal, lanes, level, node, boxes); boxes; boxes &= boxes - 1) {
        int child = __builtin_ctz(boxes);
        int32_t box = node * SHEAF_WIDTH + child;
        lanes = lanes_with(reached, child) ^ take_whole(p, level, box, lanes_with(enclosed, child));
        if (lanes && level)
            probe_node(p, level - 1, box, lanes);
        else if (lanes)
            measure_leaf(p, box, lanes);
    }
}

SHEAF_LOOP void walk_general(traversal *t, uint32_t lanes) {
    const sheaf_scope *scope = t->walk->scope;
    probes p;
    p.traversal = t;
    p.lanes = p.held = 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane++)
        p.r2[lane] = scope->values ? sheaf_outer_limit(scope, scope->values[position_of(&p, lane)])
                                   : scope->ball.r2;
    open_screen(&p.screen, t->walk, t->leaf, lanes, p.r2);
    probe_node(&p, t->walk->tree.levels.count - 1, 0, lanes);
    hand_over_leaves(&p);
}

#endif
