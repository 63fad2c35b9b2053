/* The CPU's traversal. A group of queries makes a pass over the tree for each cloud that it has
 * queries of, and for each image of that cloud that they reach. */
#ifndef SHEAF_SEARCH_WALK_PASS_LOOPS_H
#define SHEAF_SEARCH_WALK_PASS_LOOPS_H

#include "search/nearest/packet_loops.h"
#include "search/nearest/single_loops.h"
#include "search/walk/walk_loops.h"

SHEAF_STEP void walk_probes(probes *p, uint32_t lanes) {
    const sheaf_walk *walk = p->traversal->walk;
    p->lanes = p->held = 0;
    if (walk->singly)
        probe_singly(p, walk->tree.levels.count - 1, 0, lanes);
    else
        probe_as_packet(p, walk->tree.levels.count - 1, 0, lanes);
    hand_over_leaves(p);
}

/* The walk for the nearest, and for a general measure. */
SHEAF_LOOP void probe_cloud(traversal *t, uint32_t lanes, sheaf_lane_bounds *bounds) {
    const sheaf_scope *scope = t->walk->scope;
    probes p;
    load_probes(&p, t, lanes, scope->box_ids ? bounds : NULL);
    walk_probes(&p, lanes);
    for (sheaf_images images = sheaf_images_start(); t->pass.cell->lattice.periodic;) {
        sheaf_reach reach = reach_of(&p, lanes);
        if (!sheaf_images_widen(t->pass.cell, &reach.box, sheaf_images_radius(scope, &reach),
                                &images))
            return;
        while (next_image(t, &images))
            walk_probes(&p, lanes);
    }
}

SHEAF_LOOP int64_t walk_group(const sheaf_walk *walk, sheaf_group queries, sheaf_walker *walker,
                              sheaf_lane_bounds *bounds, sheaf_hits_use *use, void *data) {
    const sheaf_scope *scope = walk->scope;
    traversal t = {.walk = walk, .walker = walker, .leaf = queries.leaf, .use = use, .data = data};
    int32_t first = queries.leaf * SHEAF_WIDTH;
    for (uint32_t left = queries.lanes, lanes; left; left ^= lanes) {
        int32_t cloud = sheaf_view_cloud(&scope->queries, first + __builtin_ctz(left));
        lanes = left;
        if (scope->queries.clouds)
            lanes &= sheaf_live_lanes(scope->queries.cloud_starts[cloud + 1] - first);
        t.pass = sheaf_pass_of(scope, cloud, queries.leaf);
        if (t.pass.first >= t.pass.end)
            continue;
        if (scope->box_ids || scope->measure.general)
            probe_cloud(&t, lanes, bounds);
        else
            walk_shapes(&t, lanes);
    }
    return t.tests;
}

#endif
