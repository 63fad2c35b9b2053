/* In many dimensions a query's walk for its nearest may test much of the cloud. The queries of a
 * leaf then sweep the tree together, so that the screen can rule out a leaf for all at once.
 *
 * Each keeps its least squares in order, one more than it wants, with no regard to ties. If that
 * last one is surely farther than the one before, the others are its nearest. If not, the query
 * walks alone. */
#ifndef SHEAF_SEARCH_NEAREST_SWEEP_LOOPS_H
#define SHEAF_SEARCH_NEAREST_SWEEP_LOOPS_H

#include "search/nearest/bound.h"
#include "search/nearest/square_loops.h"
#include "search/shape/screen_loops.h"

#include <string.h>

/* Whether a query that took so many tests would be quicker in a sweep. */
SHEAF_STEP bool sweep_pays(int64_t tests, const sheaf_pass *cloud) {
    enum { SHARE = 64 };
    return tests * SHARE >= cloud->end - cloud->first;
}

typedef struct sweeper {
    sheaf_seeker *seeker;
    sheaf_pass pass;
    double limits[SHEAF_WIDTH]; /* No greater square would be kept. */
    screen screen;
} sweeper;

SHEAF_STEP void keep_square(sweeper *w, int lane, double square, int32_t position) {
    sheaf_sweep *sweep = &w->seeker->sweep;
    const int last = sweep->length - 1;
    double *squares = sweep->squares + (ptrdiff_t)lane * sweep->length;
    int32_t *positions = sweep->positions + (ptrdiff_t)lane * sweep->length;
    int at = sweep->held[lane] <= last ? sweep->held[lane]++ : last;
    for (; at && squares[at - 1] > square; at--) {
        squares[at] = squares[at - 1];
        positions[at] = positions[at - 1];
    }
    squares[at] = square;
    positions[at] = position;
    if (sweep->held[lane] > last) {
        w->limits[lane] = nextafter(squares[last], -1);
        limit_screen(&w->screen, lane, w->limits[lane]);
    }
}

SHEAF_LOOP void sweep_leaf(sweeper *w, int32_t leaf, uint32_t lanes) {
    sheaf_seeker *s = w->seeker;
    const sheaf_walk *walk = s->walk;
    const void *stored = sheaf_leaf_at(&walk->tree, leaf, walk->tree.wide);
    s->tests += (int64_t)__builtin_popcount(lanes) * SHEAF_WIDTH;
    if (__builtin_popcount(lanes) > 1)
        lanes &= screen_leaf(&w->screen, stored, walk->tree.wide);
    for (; lanes; lanes &= lanes - 1) {
        const int lane = __builtin_ctz(lanes);
        _Alignas(64) double squares[SHEAF_WIDTH];
        measure_sizes(walk, s->sweep.leaf * SHEAF_WIDTH + lane, stored, TO_POINTS, squares);
        uint32_t near =
            sizes_within(squares, w->limits[lane], NULL) & sheaf_children_in(&w->pass, -1, leaf);
        if (walk->scope->exclude_self && leaf == s->sweep.leaf)
            near &= ~(1u << lane);
        for (; near; near &= near - 1) {
            const int point = __builtin_ctz(near);
            if (squares[point] <= w->limits[lane])
                keep_square(w, lane, squares[point], leaf * SHEAF_WIDTH + point);
        }
    }
}

/* It enters first the boxes that are nearest to the lanes as a whole. Once there is a bound, it
 * takes a node's leaves as they lie in memory. */
SHEAF_LOOP void sweep_node(sweeper *w, int level, int32_t node, uint32_t lanes) {
    sheaf_seeker *s = w->seeker;
    _Alignas(64) double nearest[SHEAF_WIDTH][SHEAF_WIDTH], sums[SHEAF_WIDTH] = {0};
    uint32_t open = 0;
    for (uint32_t left = lanes; left; left &= left - 1) {
        const int lane = __builtin_ctz(left);
        measure_sizes(s->walk, s->sweep.leaf * SHEAF_WIDTH + lane,
                      sheaf_node_at(&s->walk->tree, level, node), TO_NEAREST, nearest[lane]);
        open |= sizes_within(nearest[lane], w->limits[lane], NULL);
        for (int box = 0; box < SHEAF_WIDTH; box++)
            sums[box] += nearest[lane][box];
    }
    open &= sheaf_children_in(&w->pass, level, node);
    while (open && !sheaf_seeker_stops(s)) {
        const bool bounded = s->sweep.held[__builtin_ctz(lanes)] == s->sweep.length;
        const int box = bounded && !level ? __builtin_ctz(open) : least_lane(sums, 0, open);
        open ^= 1u << box;
        uint32_t entering = 0;
        for (uint32_t left = lanes; left; left &= left - 1) {
            const int lane = __builtin_ctz(left);
            entering |= (uint32_t)(nearest[lane][box] <= w->limits[lane]) << lane;
        }
        if (entering && level)
            sweep_node(w, level - 1, node * SHEAF_WIDTH + box, entering);
        else if (entering)
            sweep_leaf(w, node * SHEAF_WIDTH + box, entering);
    }
}

/* Sweeps for the seeker's query, and for those after it in its leaf and its cloud. */
SHEAF_LOOP __attribute__((noinline)) void sweep_tree(sheaf_seeker *s) {
    const sheaf_scope *scope = s->walk->scope;
    const int32_t cloud = sheaf_view_cloud(&scope->queries, s->query.position);
    sheaf_sweep *sweep = &s->sweep;
    sweeper w;
    w.seeker = s;
    w.pass = sheaf_pass_of(scope, cloud, 0);
    sweep->leaf = s->query.position / SHEAF_WIDTH;
    sweep->lanes = 0;
    for (int lane = s->query.position % SHEAF_WIDTH; lane < SHEAF_WIDTH; lane++) {
        const int32_t position = sweep->leaf * SHEAF_WIDTH + lane;
        if (position >= s->walk->queries.points ||
            sheaf_view_cloud(&scope->queries, position) != cloud)
            break;
        sweep->lanes |= 1u << lane;
        sweep->held[lane] = 0;
        w.limits[lane] = scope->ball.r2;
    }
    open_screen(&w.screen, s->walk, sweep->leaf, sweep->lanes, w.limits);
    if (!w.screen.dims || w.pass.first >= w.pass.end) {
        sweep->lanes = 0;
        return;
    }
    const int64_t before = s->tests;
    sweep_node(&w, s->walk->tree.levels.count - 1, 0, sweep->lanes);
    sweep->pays = sweep_pays((s->tests - before) / __builtin_popcount(sweep->lanes), &w.pass);
}

/* Whether a sweep has found the query's nearest. */
SHEAF_STEP bool take_from_sweep(sheaf_seeker *s) {
    const sheaf_sweep *sweep = &s->sweep;
    const int32_t leaf = s->query.position / SHEAF_WIDTH, lane = s->query.position % SHEAF_WIDTH;
    if (sweep->leaf != leaf || !(sweep->lanes >> lane & 1)) {
        if (!sweep->pays)
            return false;
        sweep_tree(s);
        if (!sweep->lanes)
            return false;
    }
    const double *squares = sweep->squares + (ptrdiff_t)lane * sweep->length;
    s->held = sheaf_least(sweep->held[lane], s->wanted);
    if (s->held < sweep->held[lane] && squares[s->held] <= squares[s->held - 1] * SHEAF_SAME_ROOT)
        return false;
    memcpy(s->list.squares, squares, (size_t)s->held * sizeof *squares);
    memcpy(s->list.positions, sweep->positions + (ptrdiff_t)lane * sweep->length,
           (size_t)s->held * sizeof *sweep->positions);
    if (s->use->sort == SHEAF_SORT_INDEX)
        sort_by_index(s);
    else
        sort_candidates(s, 0, s->held, 0, s->held);
    return true;
}

#endif
