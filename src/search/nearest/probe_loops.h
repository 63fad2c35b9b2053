/* A group of queries that probe the tree, and how their hits are handed over. They go through a
 * node together (packet_loops.h), or each measures it for itself (single_loops.h). */
#ifndef SHEAF_SEARCH_NEAREST_PROBE_LOOPS_H
#define SHEAF_SEARCH_NEAREST_PROBE_LOOPS_H

#include "search/walk/traversal_loops.h"

/* The queries of a leaf, with zeros in the lanes that are not the group's. */
typedef struct probes {
    _Alignas(64) double at[3][SHEAF_WIDTH];
    double upper[3][SHEAF_WIDTH], r2[SHEAF_WIDTH];
    sheaf_lane_bounds *bounds; /* NULL unless the scope has box_ids. */
    int enough;                /* How many matches of one leaf are all that a lane can need. */
    traversal *traversal;
    /* Hits that wait: a chunk for each piece, which is a whole leaf. */
    uint32_t lanes;
    int held;
    sheaf_matches chunks[SHEAF_MAX_CHUNKS];
    sheaf_piece pieces[SHEAF_MAX_CHUNKS];
} probes;

SHEAF_LOOP void load_probes(probes *p, uint32_t lanes) {
    const sheaf_scope *scope = p->traversal->walk->scope;
    if (p->traversal->walk->singly) { /* Its coordinates are read where they are. */
        for (int lane = 0; lane < SHEAF_WIDTH; lane++)
            p->r2[lane] = scope->query_r2 ? scope->query_r2[p->traversal->leaf * SHEAF_WIDTH + lane]
                                          : scope->ball.r2;
        return;
    }
    memset(p, 0, offsetof(probes, bounds));
    for (; lanes; lanes &= lanes - 1) {
        int lane = __builtin_ctz(lanes);
        sheaf_query query;
        sheaf_query_load(scope, p->traversal->leaf * SHEAF_WIDTH + lane, &query);
        for (int a = 0; a < 3; a++) {
            p->at[a][lane] = query.at[a];
            p->upper[a][lane] = query.upper[a];
        }
        p->r2[lane] = query.r2;
    }
}

SHEAF_LOOP void hand_over_leaves(probes *p) {
    if (!p->held)
        return;
    sheaf_hits hits = {
        {p->lanes, p->held, p->held, 0, p->traversal->pass.image.code}, p->chunks, p->pieces, NULL};
    deliver(p->traversal, &hits, p->chunks);
    p->lanes = p->held = 0;
}

/* The chunk for the next leaf's matches. */
SHEAF_STEP sheaf_matches *open_leaf(probes *p, uint32_t lanes, uint32_t wanted) {
    p->traversal->tests += __builtin_popcount(lanes) * __builtin_popcount(wanted);
    p->chunks[p->held] = (sheaf_matches){{0}};
    return &p->chunks[p->held];
}

/* The matches that have enough others in their leaf that are surely nearer. */
SHEAF_LOOP uint32_t outrun(const sheaf_measure *measure, const double sizes[SHEAF_WIDTH],
                           uint32_t matched, int enough) {
    sheaf_longs nearer[SHEAF_WIDTH / SHEAF_DOUBLES] = {{0}};
    for (; matched; matched &= matched - 1) {
        double size = sizes[__builtin_ctz(matched)];
        size = size < SHEAF_SURE_ESTIMATE ? size * measure->slack + measure->floor : INFINITY;
        for (int i = 0; i < SHEAF_WIDTH; i += SHEAF_DOUBLES)
            nearer[i / SHEAF_DOUBLES] -= size < sheaf_doubles_load(sizes + i);
    }
    uint32_t kept = 0;
    for (int i = 0; i < SHEAF_WIDTH; i += SHEAF_DOUBLES) /* True is NaN, and false is zero. */
        kept |= sheaf_doubles_at_most((sheaf_doubles)(nearer[i / SHEAF_DOUBLES] >= enough),
                                      sheaf_doubles_all(0))
                << i;
    return ~kept;
}

/* Until a lane has a bound, whole leaves match. If it wants only a few, this drops the rest. */
SHEAF_STEP uint32_t thin_matches(const probes *p, int lane, uint32_t matched) {
    if (__builtin_popcount(matched) <= 2 * p->enough)
        return matched;
    return matched & ~outrun(&p->traversal->walk->scope->measure, p->bounds->squares[lane], matched,
                             p->enough);
}

/* `lucky` are the lanes that have a match in it. */
SHEAF_STEP void close_leaf(probes *p, int32_t leaf, uint32_t lucky) {
    p->pieces[p->held] = (sheaf_piece){leaf, SHEAF_ALL_LANES};
    p->held += lucky != 0;
    p->lanes |= lucky;
    /* Bounds should tighten before the next box is judged. */
    if (p->bounds || p->held == SHEAF_MAX_CHUNKS)
        hand_over_leaves(p);
}

SHEAF_STEP bool takes_runs(const probes *p) {
    return !p->bounds && !sheaf_scope_filters(p->traversal->walk->scope);
}

/* Hands a box as a run to those of the lanes that enclose it that can take it, and returns them. */
SHEAF_STEP uint32_t take_whole(const probes *p, int level, int32_t box, uint32_t enclosing) {
    const traversal *t = p->traversal;
    const sheaf_scope *scope = t->walk->scope;
    if (!enclosing)
        return 0;
    sheaf_run run = sheaf_run_under(scope, &t->pass, level, box);
    for (uint32_t left = enclosing; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        if (!sheaf_may_take(scope, &t->pass, t->leaf * SHEAF_WIDTH + lane, run))
            enclosing ^= 1u << lane;
    }
    if (enclosing)
        t->use(t->data,
               &(sheaf_hits){{enclosing, 0, 0, 1, t->pass.image.code}, p->chunks, p->pieces, &run});
    return enclosing;
}

/* Lists some children by their turns, no two of which are equal. */
SHEAF_STEP void order_by_turns(const int *children, const int64_t *turns, int count, int *order) {
    for (int i = 0; i < count; i++) {
        int before = 0;
        for (int other = 0; other < count; other++)
            before += turns[other] < turns[i];
        order[before] = children[i];
    }
}

#endif
