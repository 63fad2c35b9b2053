/* The CPU's traversal. A group of queries makes a pass over the tree for each cloud that it has
 * queries of, and for each image of that cloud that they reach. */
#ifndef SHEAF_SEARCH_WALK_PASS_LOOPS_H
#define SHEAF_SEARCH_WALK_PASS_LOOPS_H

#include "search/walk/general_loops.h"
#include "search/walk/walk_loops.h"

SHEAF_LOOP int64_t walk_group(const sheaf_walk *walk, sheaf_group queries, sheaf_walker *walker,
                              sheaf_hits_use *use, void *data) {
    const sheaf_scope *scope = walk->scope;
    traversal t;
    t.walk = walk;
    t.walker = walker;
    t.leaf = queries.leaf;
    t.use = use;
    t.data = data;
    t.tests = t.deliveries = 0;
    int32_t first = queries.leaf * SHEAF_WIDTH;
    for (uint32_t left = queries.lanes, lanes; left; left ^= lanes) {
        int32_t cloud = sheaf_view_cloud(&scope->queries, first + __builtin_ctz(left));
        lanes = left;
        if (scope->queries.clouds)
            lanes &= sheaf_live_lanes(scope->queries.cloud_starts[cloud + 1] - first);
        t.pass = sheaf_pass_of(scope, cloud, queries.leaf);
        if (t.pass.first >= t.pass.end)
            continue;
        if (scope->measure.general)
            walk_general(&t, lanes);
        else
            walk_shapes(&t, lanes);
    }
    return t.tests;
}

#endif
