/* In many dimensions a query's walk for its nearest may test much of the cloud. The queries of a
 * leaf then sweep the tree together, so that the screen can rule out a leaf for all at once.
 *
 * Each keeps its least squares in order, a few more than it wants, with no regard to ties. Most are
 * only the screen's lower bounds, so the formula measures those points at the end. If the last
 * bound is surely above the squares that it wants, those are its nearest. If not, the query walks
 * alone. */
#ifndef SHEAF_SEARCH_NEAREST_SWEEP_LOOPS_H
#define SHEAF_SEARCH_NEAREST_SWEEP_LOOPS_H

#include "search/nearest/bound.h"
#include "search/nearest/square_loops.h"
#include "search/shape/screen_loops.h"

#include <float.h>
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

/* A key is a square whose low half has made way for a position. Empty places are infinite. */
SHEAF_STEP double key_of(double square, int32_t position) {
    uint64_t bits;
    memcpy(&bits, &(double){sheaf_lesser(square, DBL_MAX)}, sizeof bits);
    bits = bits >> 32 << 32 | (uint32_t)position;
    memcpy(&square, &bits, sizeof square);
    return square;
}

SHEAF_STEP int32_t position_in(double key) {
    uint64_t bits;
    memcpy(&bits, &key, sizeof bits);
    return (int32_t)(uint32_t)bits;
}

/* A lane's list, which has a zero before it. */
SHEAF_STEP double *keys_in(const sheaf_sweep *sweep, int lane) {
    return sweep->keys + (ptrdiff_t)lane * sheaf_sweep_room(sweep) + SHEAF_DOUBLES;
}

/* Inserts with no branch: each place keeps its key, or takes the new one or the one before it. */
SHEAF_STEP void keep_square(const sheaf_sweep *sweep, int lane, double square, int32_t position) {
    double *keys = keys_in(sweep, lane);
    const sheaf_doubles key = sheaf_doubles_all(key_of(square, position));
    for (int i = (sweep->length - 1) & -SHEAF_DOUBLES; i >= 0; i -= SHEAF_DOUBLES) {
        const sheaf_doubles moved = sheaf_doubles_max(sheaf_doubles_load(keys + i - 1), key);
        sheaf_words_store(keys + i,
                          (sheaf_words)sheaf_doubles_min(sheaf_doubles_load(keys + i), moved));
    }
}

/* No point that a lane's list lacks has a lesser square. It is infinite until the list is full. */
SHEAF_STEP double floor_of(const sheaf_sweep *sweep, int lane) {
    const double last = keys_in(sweep, lane)[sweep->length - 1];
    return last < INFINITY ? key_of(last, 0) : last;
}

/* Keeps the screen's bounds on the pairs of some lanes and some points of its last leaf. */
SHEAF_STEP void keep_screened(const sweeper *w, int32_t leaf, uint32_t lanes, uint32_t points,
                              uint32_t own_leaf) {
    enum { AT_ONCE = 64 / SHEAF_WIDTH }; /* Fewer loops end in a mispredicted branch. */
    const sheaf_sweep sweep = w->seeker->sweep;
    for (int first = 0; first < SHEAF_WIDTH; first += AT_ONCE) {
        uint64_t pairs = 0;
        for (int point = first; point < first + AT_ONCE; point++) {
            const uint32_t wanted = points >> point & 1 ? lanes & ~(own_leaf << point) : 0;
            pairs |= (uint64_t)(wanted & lanes_near_point(&w->screen, point))
                     << (point - first) * SHEAF_WIDTH;
        }
        for (; pairs; pairs &= pairs - 1) {
            const int point = first + __builtin_ctzll(pairs) / SHEAF_WIDTH;
            const int lane = __builtin_ctzll(pairs) % SHEAF_WIDTH;
            keep_square(&sweep, lane, least_square(&w->screen, point, lane),
                        leaf * SHEAF_WIDTH + point);
        }
    }
}

/* The formula, from the seeker's query to the points that it lists. */
SHEAF_STEP void measure_listed(const sheaf_seeker *s, int count, bool wide) {
    const sheaf_walk *walk = s->walk;
    const int dims = walk->scope->measure.dims;
    double query[SHEAF_SCREEN_MOST_DIMS];
    for (int axis = 0; axis < dims; axis++)
        query[axis] = sheaf_coordinate(&walk->queries, (uint32_t)s->query.position, axis);
    for (int first = 0; first < count; first += SHEAF_DOUBLES) {
        size_t places[SHEAF_DOUBLES];
        for (int lane = 0; lane < SHEAF_DOUBLES; lane++) {
            const size_t position = (size_t)s->list.positions[sheaf_least(first + lane, count - 1)];
            places[lane] = position / SHEAF_WIDTH * SHEAF_WIDTH * (size_t)walk->tree.axes +
                           position % SHEAF_WIDTH;
        }
        sheaf_doubles sums = {0};
        for (int axis = 0; axis < dims; axis++) {
            const sheaf_doubles gaps =
                gather_axis(walk->tree.leaves, places, axis, wide) - query[axis];
            sums += gaps * gaps;
        }
        sheaf_words_store(s->list.squares + first, (sheaf_words)sums);
    }
}

SHEAF_LOOP void sweep_leaf(sweeper *w, int32_t leaf, uint32_t lanes) {
    sheaf_seeker *s = w->seeker;
    const sheaf_walk *walk = s->walk;
    const void *stored = sheaf_leaf_at(&walk->tree, leaf, walk->tree.wide);
    s->tests += (int64_t)__builtin_popcount(lanes) * SHEAF_WIDTH;
    uint32_t screened = 0;
    if (__builtin_popcount(lanes) > 1) {
        lanes &= screen_leaf(&w->screen, stored, walk->tree.wide);
        screened = lanes & ~w->screen.blind;
    }
    if (!lanes)
        return;
    const uint32_t points = sheaf_children_in(&w->pass, -1, leaf);
    const uint32_t own_leaf = walk->scope->exclude_self && leaf == s->sweep.leaf;
    if (screened)
        keep_screened(w, leaf, screened, points, own_leaf);
    for (uint32_t left = lanes ^ screened; left; left &= left - 1) {
        const int lane = __builtin_ctz(left);
        _Alignas(64) double squares[SHEAF_WIDTH];
        measure_sizes(walk, s->sweep.leaf * SHEAF_WIDTH + lane, stored, TO_POINTS, squares);
        uint32_t near = sizes_within(squares, w->limits[lane], NULL) & points & ~(own_leaf << lane);
        for (; near; near &= near - 1)
            keep_square(&s->sweep, lane, squares[__builtin_ctz(near)],
                        leaf * SHEAF_WIDTH + __builtin_ctz(near));
    }
    for (; lanes; lanes &= lanes - 1) {
        const int lane = __builtin_ctz(lanes);
        const double floor = floor_of(&s->sweep, lane);
        if (floor < INFINITY) {
            w->limits[lane] = sheaf_lesser(sheaf_square_below(floor), w->limits[lane]);
            limit_screen(&w->screen, lane, w->limits[lane]);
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
        const bool bounded = floor_of(&s->sweep, __builtin_ctz(lanes)) < INFINITY;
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
        double *keys = keys_in(sweep, lane);
        for (int i = -1; i < sheaf_round_up(sweep->length, SHEAF_DOUBLES); i++)
            keys[i] = i < 0 ? 0 : INFINITY;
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
    const sheaf_scope *scope = s->walk->scope;
    const double *keys = keys_in(sweep, lane), floor = floor_of(sweep, lane);
    int listed = 0;
    for (; listed < sweep->length - 1 && keys[listed] < INFINITY; listed++)
        s->list.positions[listed] = position_in(keys[listed]);
    s->walk->tree.wide ? measure_listed(s, listed, true) : measure_listed(s, listed, false);
    sort_candidates(s, 0, listed, 0, listed);
    s->held = sheaf_least(listed, s->wanted);
    for (int i = 0; i < s->held; i++)
        if (s->list.squares[i] > scope->ball.r2 || s->list.squares[i] * SHEAF_SAME_ROOT >= floor)
            return false;
    if (s->use->sort == SHEAF_SORT_INDEX)
        sort_by_index(s);
    return true;
}

#endif
