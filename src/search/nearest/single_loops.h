/* Balls of any measure go through a node singly: each query measures all sixteen boxes for itself.
 * In many dimensions, or where queries are sparse, the box around a group says little about them.
 * The queries that enter a box still do so together, while it is in the cache. */
#ifndef SHEAF_SEARCH_NEAREST_SINGLE_LOOPS_H
#define SHEAF_SEARCH_NEAREST_SINGLE_LOOPS_H

#include "search/nearest/probe_loops.h"
#include "search/shape/measure_loops.h"

#include <float.h>

/* A ball that reaches fewer boxes of a node than this seldom encloses one. If it does, it will
 * enclose all of that box's children too. */
enum { FEW_REACHED = 4 };

SHEAF_STEP int32_t position_of(const probes *p, int lane) {
    return p->traversal->leaf * SHEAF_WIDTH + lane;
}

/* The sizes that a lane wants. `own` are the sizes of their own radii, or NULL. */
SHEAF_STEP uint32_t sizes_wanted(const probes *p, int lane, const double *sizes,
                                 const double *own) {
    double bound = p->bounds ? p->bounds->d2[lane] * SHEAF_SAME_ROOT : INFINITY;
    return own ? sizes_within(sizes, p->r2[lane], own) & sizes_within(sizes, bound, NULL)
               : sizes_within(sizes, sheaf_lesser(p->r2[lane], bound), NULL);
}

/* Puts sizes in the place of the estimates that matched, where they are wanted or could differ. */
SHEAF_LOOP void settle_points(const probes *p, int lane, int32_t leaf, uint32_t matched,
                              double *sizes) {
    const sheaf_scope *scope = p->traversal->walk->scope;
    if (!p->bounds && !limits_are_loose(scope))
        matched &= ~sizes_within(sizes, sure_estimate(&scope->measure, p->r2[lane]), NULL);
    for (; matched; matched &= matched - 1) {
        int point = __builtin_ctz(matched);
        sizes[point] = sheaf_size_to_point(scope, position_of(p, lane), leaf * SHEAF_WIDTH + point);
    }
}

SHEAF_LOOP void measure_leaf(probes *p, int32_t leaf, uint32_t lanes) {
    const sheaf_walk *walk = p->traversal->walk;
    const sheaf_scope *scope = walk->scope;
    _Alignas(64) double room[SHEAF_WIDTH][SHEAF_WIDTH];
    double(*sizes)[SHEAF_WIDTH] = p->bounds ? p->bounds->squares : room;
    const void *stored = sheaf_leaf_at(&walk->tree, leaf, walk->tree.wide);
    measure_lanes((measuring){walk, p->traversal->leaf, lanes, stored, sizes}, TO_POINTS);

    double limits[SHEAF_WIDTH];
    const double *own = own_limits(scope, -1, leaf, limits);
    uint32_t wanted = sheaf_children_in(&p->traversal->pass, -1, leaf), lucky = 0;
    sheaf_matches *chunk = open_leaf(p, lanes, wanted);
    for (; lanes; lanes &= lanes - 1) {
        int lane = __builtin_ctz(lanes);
        uint32_t matched = wanted & sizes_wanted(p, lane, sizes[lane], own);
        /* With radii of their own, a point may match although a nearer estimate proves not to. */
        if (!own)
            matched = thin_matches(p, lane, matched);
        if (scope->measure.norm == SHEAF_NORM_POWERS && matched) {
            settle_points(p, lane, leaf, matched, sizes[lane]);
            matched &= sizes_wanted(p, lane, sizes[lane], own);
        }
        matched = keep_exact(p, lane, leaf, sizes[lane], matched);
        chunk->matches[lane] = (uint16_t)matched;
        lucky |= (uint32_t)(matched != 0) << lane;
    }
    close_leaf(p, leaf, lucky);
}

/* A node, as some lanes see it. */
typedef struct survey {
    int level;
    int32_t node, index; /* The index is its first box's, in a summary. */
    /* For each lane, a bit for each box that it is yet to enter, and the size to each box. */
    _Alignas(64) int32_t open[SHEAF_WIDTH];
    double nearest[SHEAF_WIDTH][SHEAF_WIDTH];
} survey;

/* The lanes whose mask has a box's bit. As floats, true is NaN and false is zero. */
SHEAF_STEP uint32_t lanes_with(const int32_t masks[SHEAF_WIDTH], int box) {
    uint32_t lanes = 0;
    for (int i = 0; i < SHEAF_WIDTH; i += SHEAF_FLOATS) {
        sheaf_words without = (sheaf_words_load(masks + i) & 1 << box) == 0;
        lanes |= sheaf_floats_at_most((sheaf_floats)without, sheaf_floats_all(0)) << i;
    }
    return lanes;
}

SHEAF_STEP uint32_t any_of(const int32_t masks[SHEAF_WIDTH]) {
    int32_t any = 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane++)
        any |= masks[lane];
    return (uint32_t)any;
}

/* Closes the boxes that are out of each lane's reach. */
SHEAF_STEP void narrow(const probes *p, survey *s, uint32_t lanes) {
    double limits[SHEAF_WIDTH];
    const double *own = own_limits(p->traversal->walk->scope, s->level, s->node, limits);
    for (; lanes; lanes &= lanes - 1) {
        int lane = __builtin_ctz(lanes);
        s->open[lane] &= (int32_t)sizes_wanted(p, lane, s->nearest[lane], own);
    }
}

/* Of the boxes whose estimates say that a lane may enclose them, those that it does. */
SHEAF_LOOP uint32_t settle_boxes(const probes *p, const survey *s, int lane, uint32_t boxes,
                                 const double *farthest) {
    const sheaf_scope *scope = p->traversal->walk->scope;
    uint32_t sure = sizes_within(farthest, sure_estimate(&scope->measure, p->r2[lane]), NULL);
    for (uint32_t left = boxes & ~sure; left; left &= left - 1)
        if (sheaf_size_to_box(scope, position_of(p, lane), s->index + __builtin_ctz(left), true) >
            p->r2[lane])
            boxes ^= left & -left;
    return boxes;
}

SHEAF_LOOP void take_enclosed(const probes *p, survey *s, uint32_t lanes) {
    const sheaf_walk *walk = p->traversal->walk;
    for (uint32_t left = lanes; left; left &= left - 1)
        if (__builtin_popcount((uint32_t)s->open[__builtin_ctz(left)]) < FEW_REACHED)
            lanes ^= left & -left;
    if (!lanes)
        return;
    _Alignas(64) double farthest[SHEAF_WIDTH][SHEAF_WIDTH];
    _Alignas(64) int32_t enclosed[SHEAF_WIDTH] = {0};
    const void *stored = sheaf_node_at(&walk->tree, s->level, s->node);
    measure_lanes((measuring){walk, p->traversal->leaf, lanes, stored, farthest}, TO_FARTHEST);
    for (; lanes; lanes &= lanes - 1) {
        int lane = __builtin_ctz(lanes);
        uint32_t boxes = (uint32_t)s->open[lane] & sizes_within(farthest[lane], p->r2[lane], NULL);
        if (walk->scope->measure.norm == SHEAF_NORM_POWERS && boxes)
            boxes = settle_boxes(p, s, lane, boxes, farthest[lane]);
        enclosed[lane] = (int32_t)boxes;
    }
    for (uint32_t boxes = any_of(enclosed); boxes; boxes &= boxes - 1) {
        int box = __builtin_ctz(boxes);
        uint32_t taken =
            take_whole(p, s->level, s->node * SHEAF_WIDTH + box, lanes_with(enclosed, box));
        for (int lane = 0; lane < SHEAF_WIDTH; lane++)
            s->open[lane] ^= (int32_t)(taken >> lane & 1) << box;
    }
}

SHEAF_LOOP void probe_singly(probes *p, int level, int32_t node, uint32_t lanes);

SHEAF_STEP void enter(probes *p, const survey *s, int box, uint32_t lanes) {
    if (s->level)
        probe_singly(p, s->level - 1, s->node * SHEAF_WIDTH + box, lanes);
    else
        measure_leaf(p, s->node * SHEAF_WIDTH + box, lanes);
}

SHEAF_STEP void enter_all(probes *p, const survey *s, const int32_t masks[SHEAF_WIDTH]) {
    for (uint32_t boxes = any_of(masks); boxes; boxes &= boxes - 1)
        enter(p, s, __builtin_ctz(boxes), lanes_with(masks, __builtin_ctz(boxes)));
}

/* The bit of the nearest of some boxes, of which there is at least one. */
SHEAF_STEP uint32_t nearest_of(const double nearest[SHEAF_WIDTH], uint32_t boxes) {
    uint32_t least = boxes & sizes_within(nearest, 0, NULL);
    if (!least) {
        double size = INFINITY;
        for (uint32_t left = boxes; left; left &= left - 1)
            size = sheaf_lesser(size, nearest[__builtin_ctz(left)]);
        least = boxes & sizes_within(nearest, size, NULL);
    }
    return least & -least;
}

/* A lane with no bound yet gets a good one from the box that it is in, or else from its nearest. */
SHEAF_STEP void enter_own_boxes(probes *p, survey *s, uint32_t lanes) {
    _Alignas(64) int32_t own_boxes[SHEAF_WIDTH] = {0};
    lanes &= ~sizes_within(p->bounds->d2, DBL_MAX, NULL);
    if (!lanes)
        return;
    const traversal *t = p->traversal;
    int own = (t->leaf >> SHEAF_WIDTH_BITS * s->level) % SHEAF_WIDTH;
    bool has_own =
        sheaf_box_is_own(t->walk->scope, &t->pass, t->leaf, s->level, s->node * SHEAF_WIDTH + own);
    for (uint32_t left = lanes; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        if (has_own)
            own_boxes[lane] = s->open[lane] & 1 << own;
        else if (s->open[lane])
            own_boxes[lane] = (int32_t)nearest_of(s->nearest[lane], (uint32_t)s->open[lane]);
        s->open[lane] ^= own_boxes[lane];
    }
    enter_all(p, s, own_boxes);
    narrow(p, s, lanes);
}

/* Those of some lanes for which a box may still come before the bound. */
SHEAF_STEP uint32_t lanes_bettered(const probes *p, const survey *s, int box, uint32_t lanes) {
    const sheaf_scope *scope = p->traversal->walk->scope;
    const sheaf_measure *measure = &scope->measure;
    double least_id = scope->box_ids[s->index + box];
    uint32_t bettered = 0;
    for (; lanes; lanes &= lanes - 1) {
        int lane = __builtin_ctz(lanes);
        double size = s->nearest[lane][box], bound = p->bounds->d2[lane];
        bool loses_ties = least_id > p->bounds->id[lane];
        /* An estimate never ties, so it would not prune duplicates. */
        if (measure->norm == SHEAF_NORM_POWERS && loses_ties && size < bound &&
            !(size <= sure_estimate(measure, bound)))
            size = sheaf_size_to_box(scope, position_of(p, lane), s->index + box, false);
        /* See sheaf_may_precede. */
        bettered |= (uint32_t)((size < bound) | ((size <= bound * SHEAF_SAME_ROOT) & !loses_ties))
                    << lane;
    }
    return bettered;
}

/* Boxes take turns by their nearest lane, and duplicates by their least index. */
SHEAF_STEP void enter_nearest_first(probes *p, const survey *s, uint32_t lanes) {
    uint32_t boxes = any_of(s->open);
    if (!boxes)
        return;
    _Alignas(64) double least[SHEAF_WIDTH];
    for (int i = 0; i < SHEAF_WIDTH; i += SHEAF_DOUBLES) {
        sheaf_doubles size = sheaf_doubles_all(INFINITY);
        for (uint32_t left = lanes; left; left &= left - 1)
            size = sheaf_doubles_min(size, sheaf_doubles_load(s->nearest[__builtin_ctz(left)] + i));
        sheaf_words_store(least + i, (sheaf_words)size);
    }
    const double *least_ids = p->traversal->walk->scope->box_ids + s->index;
    int listed[SHEAF_WIDTH], order[SHEAF_WIDTH], count = 0;
    int64_t turns[SHEAF_WIDTH];
    for (; boxes; boxes &= boxes - 1, count++) {
        int box = listed[count] = __builtin_ctz(boxes);
        memcpy(&turns[count], &least[box], sizeof *turns);
        turns[count] = (turns[count] & ~(int64_t)UINT32_MAX) | (int32_t)least_ids[box];
    }
    order_by_turns(listed, turns, count, order);
    for (int i = 0; i < count; i++) {
        uint32_t entering = lanes_bettered(p, s, order[i], lanes_with(s->open, order[i]));
        if (entering)
            enter(p, s, order[i], entering);
    }
}

SHEAF_LOOP void probe_singly(probes *p, int level, int32_t node, uint32_t lanes) {
    const sheaf_walk *walk = p->traversal->walk;
    survey s;
    s.level = level;
    s.node = node;
    s.index = sheaf_summary_index(&walk->scope->tree, level, node * SHEAF_WIDTH);
    const void *stored = sheaf_node_at(&walk->tree, level, node);
    measure_lanes((measuring){walk, p->traversal->leaf, lanes, stored, s.nearest}, TO_NEAREST);
    int32_t live = (int32_t)sheaf_children_in(&p->traversal->pass, level, node);
    for (int i = 0; i < SHEAF_WIDTH; i += SHEAF_FLOATS)
        sheaf_words_store(s.open + i, -((int32_t)lanes >> sheaf_words_from(i) & 1) & live);
    narrow(p, &s, lanes);
    if (p->bounds) {
        enter_own_boxes(p, &s, lanes);
        enter_nearest_first(p, &s, lanes);
        return;
    }
    if (takes_runs(p))
        take_enclosed(p, &s, lanes);
    enter_all(p, &s, s.open);
}

#endif
