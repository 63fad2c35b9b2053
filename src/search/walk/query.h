/* One query as the steps of a use see it, and the order of its hits. */
#ifndef SHEAF_SEARCH_WALK_QUERY_H
#define SHEAF_SEARCH_WALK_QUERY_H

#include "search/walk/pass.h"
#include "sheaf/search.h"

/* A query may give up on points that come after this one, by distance and then by index. */
typedef struct sheaf_bound {
    double d2;
    int32_t id;
} sheaf_bound;

/* A hit with its squared distance. */
typedef struct sheaf_slot {
    double d2;
    int32_t position, image;
} sheaf_slot;

typedef struct sheaf_query {
    int32_t position, id;
    double at[3];
    sheaf_bound bound; /* Hits beyond it may still come. */
    bool satisfied;    /* A step sets it once it needs no more hits, though some may come. */
    /* With workers, this is worker * SHEAF_LEAF + lane. Queries that share a number run in turn, in
     * a fixed order. */
    int32_t lane_number;
} sheaf_query;

/* Sets all but the last field. */
SHEAF_SHARED void sheaf_query_load(const sheaf_scope *scope, int32_t position, sheaf_query *query) {
    query->position = position;
    query->id = sheaf_view_id(&scope->queries, position);
    query->bound.d2 = INFINITY;
    query->bound.id = INT32_MAX;
    query->satisfied = false;
    sheaf_view_point(&scope->queries, position, query->at);
}

/* Whether two squares have different places in a row that is sorted by distance. That goes by
 * roots, which only close squares can share. With any other norm it goes by sizes. */
SHEAF_SHARED bool sheaf_distances_differ(const sheaf_measure *measure, double a, double b) {
    return sheaf_norm_of(measure) == SHEAF_NORM_SQUARES ? sheaf_roots_differ(a, b) : a != b;
}

/* The order of a sorted row. */
SHEAF_SHARED bool sheaf_slot_precedes(const sheaf_scope *scope, sheaf_sort sort, sheaf_slot a,
                                      sheaf_slot b) {
    if (sort == SHEAF_SORT_DISTANCE && sheaf_distances_differ(&scope->measure, a.d2, b.d2))
        return a.d2 < b.d2;
    if (a.position == b.position)
        return a.image < b.image;
    return sheaf_view_id(&scope->tree, a.position) < sheaf_view_id(&scope->tree, b.position);
}

#endif
