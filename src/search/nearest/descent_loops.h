/* One query's walk for its nearest. It measures the sixteen boxes of a node at once, and enters
 * those that may come before its bound, nearest first. All is in float64.
 *
 * The query before it shortens the walk in two ways. The walk starts from a leaf that is known to
 * be near, and climbs. And it starts with a guess for a bound, so that the candidates are seldom
 * sorted more than once. If the guess leaves too few, the query walks again with none. */
#ifndef SHEAF_SEARCH_NEAREST_DESCENT_LOOPS_H
#define SHEAF_SEARCH_NEAREST_DESCENT_LOOPS_H

#include "search/nearest/bound.h"
#include "search/nearest/packet_loops.h"
#include "search/nearest/sweep_loops.h"
#include "search/walk/traversal_loops.h"

/* A constant `plain` specialises the steps for the usual measure, with no shift and no filter. */
typedef struct descent {
    sheaf_seeker *seeker;
    sheaf_pass pass;
    double own_limit;    /* The query's outer limit. */
    double radius_limit; /* No match has a greater square. */
    double limit;        /* Nor has any that is still wanted. */
    int64_t full;        /* With this many candidates, the bound is tightened. */
    bool guessing;       /* While the bound is the guess, the order of the boxes does not matter. */
} descent;

/* A node on the path from the top, with its boxes that are yet to be entered. */
typedef struct open_node {
    _Alignas(64) double nearest[SHEAF_WIDTH];
    double base; /* No box is nearer. */
    int32_t node;
    uint32_t open;
} open_node;

SHEAF_STEP void set_bound(descent *d, double d2, int32_t id) {
    d->seeker->query.bound = (sheaf_bound){d2, id};
    d->limit = sheaf_lesser(d->radius_limit, d2 * SHEAF_SAME_ROOT);
}

SHEAF_LOOP void tighten(descent *d) {
    sheaf_seeker *s = d->seeker;
    int64_t last = s->wanted - 1;
    sort_candidates(s, 0, s->held, last, last);
    if (s->list.squares[last] <= s->query.bound.d2)
        set_bound(d, s->list.squares[last], s->walk->tree.ids[s->list.positions[last]]);
    s->held = s->wanted;
    d->guessing = false;
    d->full = sheaf_most_candidates(s->wanted);
}

SHEAF_STEP void measure_leaf_points(const descent *d, int32_t leaf, double *squares, bool plain) {
    const sheaf_walk *walk = d->seeker->walk;
    const bool wide = walk->tree.wide;
    const void *stored = sheaf_leaf_at(&walk->tree, leaf, wide);
    if (!plain && walk->scope->measure.general) {
        measure_sizes(walk, d->seeker->query.position, stored, TO_POINTS, squares);
        return;
    }
    squares_to_points(stored, wide, d->seeker->query.at, plain ? NULL : d->pass.image.move,
                      squares);
}

SHEAF_STEP void open_boxes(const descent *d, int level, int32_t node, uint32_t closed,
                           open_node *to, bool plain) {
    const sheaf_walk *walk = d->seeker->walk;
    const sheaf_sides *sides = sheaf_node_at(&walk->tree, level, node);
    to->node = node;
    to->open = !walk->scope->tree.clouds
                   ? sheaf_live_lanes(walk->tree.levels.size[level] - node * SHEAF_WIDTH)
                   : sheaf_children_in(&d->pass, level, node);
    to->open &= ~closed;
    if (!to->open) /* As it is above a small cloud of a batch. */
        return;
    if (!plain && walk->scope->measure.general) {
        measure_sizes(walk, d->seeker->query.position, sides, TO_NEAREST, to->nearest);
        return;
    }
    const double *at = d->seeker->query.at;
    squares_to_boxes(sides, at, at, plain ? NULL : d->pass.image.move, to->nearest);
}

/* Of the points of a leaf that are within the limit, those that match. It puts sizes in the place
 * of their estimates. */
SHEAF_LOOP uint32_t keep_matches(const descent *d, int32_t leaf, double *squares, uint32_t near) {
    const sheaf_scope *scope = d->seeker->walk->scope;
    const sheaf_query *query = &d->seeker->query;
    const bool estimated = scope->measure.norm == SHEAF_NORM_POWERS;
    for (uint32_t left = near; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        int32_t position = leaf * SHEAF_WIDTH + lane;
        if (estimated)
            squares[lane] = sheaf_size_to_point(scope, query->position, position);
        bool matches = squares[lane] <= d->limit;
        if (sheaf_has_pair_rule(scope))
            matches &= squares[lane] <= sheaf_pair_limit(scope, scope->values[query->position],
                                                         scope->values[position]);
        if (scope->half)
            matches &= sheaf_view_id(&scope->tree, position) >=
                       sheaf_half_from(query->id, d->pass.image.code);
        if (matches && scope->nearest_image)
            matches = sheaf_image_is_nearest(scope, &d->pass, query->at, position);
        near ^= (uint32_t)!matches << lane;
    }
    return near;
}

SHEAF_STEP void test_leaf(descent *d, int32_t leaf, double base, bool plain) {
    sheaf_seeker *s = d->seeker;
    _Alignas(64) double squares[SHEAF_WIDTH];
    measure_leaf_points(d, leaf, squares, plain);
    s->tests += SHEAF_WIDTH;
    uint32_t matched = sizes_within(squares, d->limit, NULL);
    if (s->walk->scope->exclude_self && leaf == s->query.position / SHEAF_WIDTH &&
        !d->pass.image.code)
        matched &= ~(1u << s->query.position % SHEAF_WIDTH);
    if (s->walk->scope->tree.clouds)
        matched &= sheaf_children_in(&d->pass, -1, leaf);
    if (!plain && s->filters)
        matched = keep_matches(d, leaf, squares, matched & sheaf_children_in(&d->pass, -1, leaf));
    if (!s->use->sort) {
        s->held += __builtin_popcount(matched);
        if (s->held >= s->wanted)
            set_bound(d, -1, 0);
        return;
    }
    if (s->wanted == 1) { /* Any match is a bound. */
        if (!matched)
            return;
        double least = squares[least_lane(squares, base, matched)];
        if (least < s->query.bound.d2) {
            /* It may be surely nearer than the only one so far. */
            s->held -= (s->held == 1) & (least * SHEAF_SAME_ROOT < s->list.squares[0]);
            set_bound(d, least, INT32_MAX);
        }
        matched &= sizes_within(squares, d->limit, NULL);
    }
    sheaf_pack_wide(s->list.squares + s->held, squares, SHEAF_WIDTH, matched);
    for (int i = 0; s->list.images && i < SHEAF_WIDTH; i++)
        s->list.images[s->held + i] = d->pass.image.code;
    s->held += pack_numbers(s->list.positions + s->held, leaf, matched);
    if (s->held >= d->full)
        tighten(d);
}

/* Whether a box that is within the limit may hold a match that comes before the bound. */
SHEAF_LOOP bool may_hold(const descent *d, int32_t index, double nearest) {
    const sheaf_seeker *s = d->seeker;
    const sheaf_scope *scope = s->walk->scope;
    const sheaf_bound bound = s->query.bound;
    const double least_id = s->walk->tree.least_ids[index];
    if (scope->last_ids && scope->last_ids[index] < s->query.id)
        return false;
    if (scope->box_radii &&
        nearest > sheaf_greater(d->own_limit, sheaf_outer_limit(scope, scope->box_radii[index])))
        return false;
    if (scope->box_charges &&
        nearest >
            sheaf_limit_of(scope, sheaf_charged_reach(scope, INFINITY,
                                                      s->query.position / SHEAF_WIDTH, index)))
        return false;
    /* An estimate never ties, so it would not prune duplicates. */
    if (scope->measure.norm == SHEAF_NORM_POWERS && least_id > bound.id && nearest < bound.d2 &&
        !(nearest <= sure_estimate(&scope->measure, bound.d2)))
        nearest = sheaf_size_to_box(scope, s->query.position, index, false);
    return sheaf_may_precede(nearest, least_id, bound);
}

/* Among boxes that tie with the bound, as duplicates do, the one with the least index tightens it
 * most. This closes those that cannot, and returns that one, or -1. */
SHEAF_LOOP int least_index_lane(const descent *d, int level, open_node *n) {
    const sheaf_walk *walk = d->seeker->walk;
    int32_t first = sheaf_summary_index(&walk->scope->tree, level, n->node * SHEAF_WIDTH);
    const double *ids = walk->tree.least_ids + first;
    int best = -1;
    for (uint32_t left = n->open; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        if (!may_hold(d, first + lane, n->nearest[lane]))
            n->open ^= 1u << lane;
        else if (best < 0 || ids[lane] < ids[best])
            best = lane;
    }
    return best;
}

/* Takes the next box to enter off a node, or returns -1. */
SHEAF_STEP int next_box(const descent *d, int level, open_node *n, bool plain) {
    while (n->open && (n->open &= sizes_within(n->nearest, d->limit, NULL))) {
        int lane = d->guessing ? __builtin_ctz(n->open) : least_lane(n->nearest, n->base, n->open);
        if (!(n->nearest[lane] < d->seeker->query.bound.d2) &&
            (lane = least_index_lane(d, level, n)) < 0)
            break;
        n->open ^= 1u << lane;
        int32_t box = n->node * SHEAF_WIDTH + lane;
        if (plain || !d->seeker->filters ||
            may_hold(d, sheaf_summary_index(&d->seeker->walk->scope->tree, level, box),
                     n->nearest[lane]))
            return lane;
    }
    return -1;
}

/* With a bound for several, ordering a node's leaves costs more than it saves. This leaves open
 * those that may tie with the bound. */
SHEAF_STEP void test_leaves(descent *d, open_node *n, bool plain) {
    if (!n->open)
        return;
    n->open &= sizes_within(n->nearest, d->limit, NULL);
    for (uint32_t left = n->open; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        if (n->nearest[lane] < d->seeker->query.bound.d2) {
            n->open ^= 1u << lane;
            test_leaf(d, n->node * SHEAF_WIDTH + lane, 0, plain);
        }
    }
}

/* Walks a pass from the top, or from the leaf `start` if that is not negative. */
SHEAF_STEP void descend_as(descent *d, int32_t start, bool plain) {
    const int top = d->seeker->walk->tree.levels.count - 1;
    open_node path[SHEAF_MAX_LEVELS];
    int level = start < 0 ? top : 0;
    for (int up = level; up <= top; up++) {
        int32_t box = start < 0 ? 0 : start >> SHEAF_WIDTH_BITS * up;
        open_boxes(d, up, box / SHEAF_WIDTH, (uint32_t)(start >= 0) << box % SHEAF_WIDTH, &path[up],
                   plain);
        path[up].base = 0;
    }
    if (start >= 0)
        test_leaf(d, start, 0, plain);
    while (level <= top) {
        open_node *n = &path[level];
        if (!level && d->seeker->wanted > 1 && d->seeker->query.bound.d2 < INFINITY)
            test_leaves(d, n, plain);
        int lane = next_box(d, level, n, plain);
        if (lane < 0) {
            level++;
        } else if (level) {
            if (sheaf_seeker_stops(d->seeker))
                return;
            open_boxes(d, --level, n->node * SHEAF_WIDTH + lane, 0, n - 1, plain);
            n[-1].base = n->nearest[lane];
        } else {
            test_leaf(d, n->node * SHEAF_WIDTH + lane, n->nearest[lane], plain);
        }
    }
}

SHEAF_LOOP void descend(descent *d, int32_t start) {
    descend_as(d, start, false);
}

/* Walks the images of the query's cloud, by shells. */
SHEAF_LOOP void descend_images(descent *d) {
    const sheaf_seeker *s = d->seeker;
    const sheaf_scope *scope = s->walk->scope;
    const double *at = s->query.at;
    sheaf_reach reach = {{{at[0], at[1], at[2]}, {at[0], at[1], at[2]}}, d->own_limit, 0};
    for (sheaf_images images = sheaf_images_start();;) {
        reach.bound = s->query.bound.d2;
        if (!sheaf_images_widen(scope, d->pass.lattice, &reach.box,
                                sheaf_images_radius(scope, &reach), &images))
            return;
        while (sheaf_images_next(d->pass.lattice, &images, &d->pass.image)) {
            if (sheaf_is_stopping(s->walk->ctx, s->thread))
                return;
            descend(d, -1);
        }
    }
}

SHEAF_STEP int32_t first_leaf(const descent *d) {
    const sheaf_seeker *s = d->seeker;
    /* Among duplicates, the least indices are the nearest to all. */
    bool own =
        s->walk->queries.leaves == s->walk->tree.leaves && (s->last_leaf < 0 || s->last_square > 0);
    int32_t leaf = own ? s->query.position / SHEAF_WIDTH : s->last_leaf;
    bool in_pass = leaf >= d->pass.first / SHEAF_WIDTH && leaf <= (d->pass.end - 1) / SHEAF_WIDTH;
    return in_pass ? leaf : -1;
}

SHEAF_LOOP __attribute__((noinline)) void seek_alone(sheaf_seeker *s) {
    const sheaf_scope *scope = s->walk->scope;
    const int32_t position = s->query.position;
    descent d = {.seeker = s,
                 .pass = sheaf_pass_of(scope, sheaf_view_cloud(&scope->queries, position), 0),
                 .own_limit = scope->values ? sheaf_outer_limit(scope, scope->values[position])
                                            : scope->ball.r2};
    d.radius_limit = scope->box_radii ? scope->ball.r2 : d.own_limit;
    s->held = 0;
    if (d.pass.first >= d.pass.end)
        return;
    const int32_t start = first_leaf(&d);
    const int64_t tests = s->tests;
    bool whole;
    double guess = s->wanted > 1 && s->last_leaf >= 0 ? s->last_square * s->growth : INFINITY;
    for (;;) {
        s->held = 0;
        set_bound(&d, guess, INT32_MAX);
        d.full = guess < INFINITY || s->wanted == 1 ? sheaf_most_candidates(s->wanted) : s->wanted;
        d.guessing = guess < INFINITY;
        d.pass.image = (sheaf_image){0, {0, 0, 0}};
        if (!s->filters && !scope->measure.general)
            descend_as(&d, start, true);
        else
            descend(&d, start);
        if (scope->lattice.periodic)
            descend_images(&d);
        if (!s->use->sort || s->stopped) {
            s->held = sheaf_least(s->held, s->wanted);
            return;
        }
        if (s->held > 1)
            sort_candidates(s, 0, s->held, 0, s->wanted - 1);
        s->held = sheaf_least(s->held, s->wanted);
        whole = s->held == s->wanted && s->list.squares[s->held - 1] <= guess;
        if (whole || guess >= d.radius_limit)
            break;
        guess = INFINITY;
    }
    s->sweep.pays = sweep_pays(s->tests - tests, &d.pass);
    s->last_leaf = s->held && s->follows ? s->list.positions[0] / SHEAF_WIDTH : -1;
    s->last_square = whole ? s->list.squares[s->held - 1] : INFINITY;
    if (s->use->sort == SHEAF_SORT_INDEX)
        sort_by_index(s);
}

/* Whether the query's packet has left it one point of one leaf. */
SHEAF_STEP bool take_from_packet(sheaf_seeker *s) {
    const sheaf_layout *tree = &s->walk->tree;
    const uint32_t position = (uint32_t)s->query.position, lane = position % SHEAF_WIDTH;
    if (s->packet.leaf != (int32_t)(position / SHEAF_WIDTH))
        walk_packet(s, (int32_t)(position / SHEAF_WIDTH));
    const int32_t leaf = s->last_leaf = (int32_t)s->packet.leaves[lane];
    if (!(s->packet.settled >> lane & 1))
        return false;
    _Alignas(64) double squares[SHEAF_WIDTH];
    squares_to_points(sheaf_leaf_at(tree, leaf, tree->wide), tree->wide, s->query.at, NULL,
                      squares);
    const uint32_t close = sizes_within(squares, s->packet.limits[lane], NULL);
    s->list.squares[0] = squares[__builtin_ctz(close)];
    s->list.positions[0] = leaf * SHEAF_WIDTH + __builtin_ctz(close);
    s->held = 1;
    return !(close & (close - 1));
}

SHEAF_LOOP void seek_nearest(sheaf_seeker *s) {
    if (s->in_packets ? !take_from_packet(s) : !s->sweep.length || !take_from_sweep(s))
        seek_alone(s);
}

#endif
