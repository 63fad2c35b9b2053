/* A group of queries that probe the tree, and how their hits are handed over. They go through a
 * node together (packet_loops.h), or each measures it for itself (single_loops.h). */
#ifndef SHEAF_SEARCH_NEAREST_PROBE_LOOPS_H
#define SHEAF_SEARCH_NEAREST_PROBE_LOOPS_H

#include "search/nearest/bound.h"
#include "search/walk/traversal_loops.h"

/* The queries of a leaf, with zeros in the lanes that are not the group's. */
typedef struct probes {
    _Alignas(64) double at[3][SHEAF_WIDTH];
    double r2[SHEAF_WIDTH];    /* Their outer limits. */
    sheaf_lane_bounds *bounds; /* NULL unless the scope has box_ids. */
    int enough;                /* How many matches of one leaf are all that a lane can need. */
    traversal *traversal;
    /* Hits that wait: a chunk for each piece, which is a whole leaf. */
    uint32_t lanes;
    int held;
    sheaf_matches chunks[SHEAF_MAX_CHUNKS];
    sheaf_piece pieces[SHEAF_MAX_CHUNKS];
} probes;

/* Whether the outer limits let through pairs that do not match. */
SHEAF_STEP bool limits_are_loose(const sheaf_scope *scope) {
    return scope->shape == SHEAF_SHAPE_SUM || scope->shape == SHEAF_SHAPE_TABLE;
}

SHEAF_LOOP void load_probes(probes *p, traversal *t, uint32_t lanes, sheaf_lane_bounds *bounds) {
    const sheaf_scope *scope = t->walk->scope;
    p->traversal = t;
    p->bounds = bounds;
    bool thins =
        bounds && bounds->wanted && !sheaf_scope_filters(scope) && !limits_are_loose(scope);
    p->enough = thins ? bounds->wanted + scope->exclude_self : SHEAF_WIDTH;
    for (int lane = 0; lane < SHEAF_WIDTH; lane++)
        p->r2[lane] = scope->values
                          ? sheaf_outer_limit(scope, scope->values[t->leaf * SHEAF_WIDTH + lane])
                          : scope->ball.r2;
    if (t->walk->singly) /* Its coordinates are read where they are. */
        return;
    memset(p->at, 0, sizeof p->at);
    for (; lanes; lanes &= lanes - 1)
        for (int a = 0, lane = __builtin_ctz(lanes); a < 3; a++)
            p->at[a][lane] = sheaf_coordinate(&t->walk->queries, t->leaf * SHEAF_WIDTH + lane, a);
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

/* Of the points of a leaf that are within the outer limits, those that match. */
SHEAF_STEP uint32_t keep_exact(const probes *p, int lane, int32_t leaf, const double *sizes,
                               uint32_t matched) {
    const sheaf_scope *scope = p->traversal->walk->scope;
    for (uint32_t left = limits_are_loose(scope) ? matched : 0; left; left &= left - 1) {
        int point = __builtin_ctz(left);
        if (sizes[point] > sheaf_pair_limit(scope,
                                            scope->values[p->traversal->leaf * SHEAF_WIDTH + lane],
                                            scope->values[leaf * SHEAF_WIDTH + point]))
            matched ^= 1u << point;
    }
    return matched;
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
    const sheaf_scope *scope = p->traversal->walk->scope;
    return !p->bounds && !sheaf_scope_filters(scope) && !limits_are_loose(scope);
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
