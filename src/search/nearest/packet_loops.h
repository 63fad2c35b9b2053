/* A packet is the sixteen queries of a leaf, when each wants only its nearest point. A query's own
 * walk is then too short to keep the processor busy, so they first walk together, one in each lane.
 * That finds the leaf that has each one's nearest, and whether any other leaf comes close. If none
 * does, that leaf is all that the query has left to test. All is in float64. */
#ifndef SHEAF_SEARCH_NEAREST_PACKET_LOOPS_H
#define SHEAF_SEARCH_NEAREST_PACKET_LOOPS_H

#include "search/nearest/square_loops.h"

typedef struct packet {
    sheaf_doubles at[3][VECTORS];
    /* For each query: the least square in any leaf, the number of that leaf, and the least in any
     * other. No square above `limit` matters. That is NaN once a query has left the packet. */
    sheaf_doubles least[VECTORS], second[VECTORS], limit[VECTORS];
    sheaf_longs leaf[VECTORS];
    const sheaf_layout *tree;
    sheaf_bounds box;
    int budget; /* The boxes that it may still try. */
    int64_t tests;
} packet;

/* The queries that are within their limits of a box. */
SHEAF_STEP uint32_t packet_reaches(const packet *p, const sheaf_sides *sides, int box) {
    uint32_t lanes = 0;
    for (int v = 0; v < VECTORS; v++) {
        sheaf_doubles gap[3];
        for (int a = 0; a < 3; a++)
            gap[a] = gap_between(sides[a].lo[box] - p->at[a][v], p->at[a][v] - sides[a].hi[box]);
        lanes |= sheaf_doubles_at_most(square_sums(gap), p->limit[v]) << v * SHEAF_DOUBLES;
    }
    return lanes;
}

SHEAF_STEP void packet_test_leaf(packet *p, int32_t leaf, uint32_t lanes) {
    _Alignas(64) double points[3 * SHEAF_WIDTH];
    const void *stored = sheaf_leaf_at(p->tree, leaf, p->tree->wide);
    for (int i = 0; i < 3 * SHEAF_WIDTH; i += SHEAF_DOUBLES)
        sheaf_words_store(points + i, (sheaf_words)leaf_coordinates(stored, i, p->tree->wide));
    while (lanes) {
        const int v = __builtin_ctz(lanes) / SHEAF_DOUBLES;
        lanes &= ~sheaf_first_lanes((v + 1) * SHEAF_DOUBLES);
        sheaf_doubles least = sheaf_doubles_all(INFINITY);
#pragma GCC unroll 4
        for (int i = 0; i < SHEAF_WIDTH; i++) {
            sheaf_doubles to[3];
            for (int a = 0; a < 3; a++)
                to[a] = points[a * SHEAF_WIDTH + i] - p->at[a][v];
            least = sheaf_doubles_min(square_sums(to), least);
        }
        /* Duplicates would draw a query to all their leaves. Its own walk prunes them by index. */
        sheaf_longs tied = least == p->least[v];
        p->leaf[v] ^= (p->leaf[v] ^ leaf) & (least < p->least[v]);
        p->second[v] = sheaf_doubles_min(sheaf_doubles_max(least, p->least[v]), p->second[v]);
        p->least[v] = sheaf_doubles_min(least, p->least[v]);
        p->limit[v] =
            (sheaf_doubles)((sheaf_longs)sheaf_doubles_min(least * SHEAF_SAME_ROOT, p->limit[v]) |
                            tied);
        p->tests += SHEAF_DOUBLES * SHEAF_WIDTH;
    }
}

SHEAF_STEP double greatest_limit(const packet *p) {
    sheaf_doubles most = {0};
    for (int v = 0; v < VECTORS; v++)
        most = sheaf_doubles_max(p->limit[v], most);
#pragma GCC unroll 4
    for (int apart = SHEAF_FLOATS / 2; apart > 1; apart /= 2)
        most = sheaf_doubles_max(most, (sheaf_doubles)sheaf_swap_lanes((sheaf_words)most, apart));
    return most[0];
}

/* It enters first the boxes that are nearest to the packet, usually all that overlap it, and then
 * the others that are still within a limit. */
SHEAF_LOOP void packet_visit(packet *p, int level, int32_t node) {
    const sheaf_sides *sides = sheaf_node_at(p->tree, level, node);
    _Alignas(64) double nearest[SHEAF_WIDTH];
    squares_to_boxes(sides, p->box.lo, p->box.hi, NULL, nearest);
    uint32_t open = sheaf_live_lanes(p->tree->levels.size[level] - node * SHEAF_WIDTH);
    double reach = nearest[least_lane(nearest, 0, open)];
    for (int turn = 0; turn < 2; turn++) {
        uint32_t now = open & sizes_within(nearest, turn ? greatest_limit(p) : reach, NULL);
        for (open ^= now; now && --p->budget >= 0; now &= now - 1) {
            int box = __builtin_ctz(now);
            uint32_t lanes = packet_reaches(p, sides, box);
            if (lanes && level)
                packet_visit(p, level - 1, node * SHEAF_WIDTH + box);
            else if (lanes)
                packet_test_leaf(p, node * SHEAF_WIDTH + box, lanes);
        }
    }
}

/* Fills the seeker's `packet` for a leaf of queries. */
SHEAF_LOOP void walk_packet(sheaf_seeker *s, int32_t leaf) {
    /* A usual packet tries 20 boxes. One that spans a gap is better left to its queries. */
    enum { BUDGET = 128, GROWTH = 4 };
    const sheaf_layout *queries = &s->walk->queries;
    const double guess = sheaf_lesser(s->packet.guess, s->walk->scope->ball.r2);
    packet p;
    p.tree = &s->walk->tree;
    p.box = sheaf_box_at(queries, 0, leaf);
    p.budget = BUDGET;
    p.tests = 0;
    for (int v = 0; v < VECTORS; v++) {
        for (int a = 0; a < 3; a++)
            p.at[a][v] = leaf_coordinates(sheaf_leaf_at(queries, leaf, queries->wide),
                                          a * SHEAF_WIDTH + v * SHEAF_DOUBLES, queries->wide);
        p.least[v] = p.second[v] = sheaf_doubles_all(INFINITY);
        p.limit[v] = sheaf_doubles_all(guess);
        p.leaf[v] = (sheaf_longs){0} - 1;
    }
    packet_visit(&p, p.tree->levels.count - 1, 0);
    s->tests += p.tests;
    uint32_t settled = 0;
    for (int v = 0; v < VECTORS; v++) {
        sheaf_doubles close = p.least[v] * SHEAF_SAME_ROOT;
        settled |=
            (sheaf_doubles_at_most(close, p.limit[v]) & ~sheaf_doubles_at_most(p.second[v], close))
            << v * SHEAF_DOUBLES;
        sheaf_words_store(s->packet.limits + v * SHEAF_DOUBLES, (sheaf_words)close);
        sheaf_words_store(s->packet.leaves + v * SHEAF_DOUBLES, (sheaf_words)p.leaf[v]);
    }
    s->packet.leaf = leaf;
    s->packet.settled = p.budget < 0 ? 0 : settled;
    s->packet.guess = s->packet.settled == SHEAF_ALL_LANES ? greatest_limit(&p) * GROWTH : INFINITY;
}

#endif
