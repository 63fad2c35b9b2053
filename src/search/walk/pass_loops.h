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

SHEAF_LOOP void walk_cloud(probes *p, uint32_t lanes, sheaf_node_list *node_list) {
    traversal *t = p->traversal;
    const sheaf_scope *scope = t->walk->scope;
    bool equal_balls = sheaf_balls_are_equal(scope);
    if (!equal_balls || scope->lattice.periodic)
        load_probes(p, lanes);
    if (equal_balls)
        walk_balls(t, lanes, node_list);
    else
        walk_probes(p, lanes);
    for (sheaf_images images = sheaf_images_start(); scope->lattice.periodic;) {
        sheaf_reach reach = reach_of(p, lanes);
        if (!sheaf_images_widen(scope, &reach, &images))
            return;
        while (sheaf_images_next(&scope->lattice, &images, &t->pass.image))
            walk_probes(p, lanes);
    }
}

SHEAF_LOOP int64_t walk_group(const sheaf_walk *walk, sheaf_group queries,
                              sheaf_node_list *node_list, sheaf_lane_bounds *bounds,
                              sheaf_hits_use *use, void *data) {
    const sheaf_scope *scope = walk->scope;
    traversal t = {.walk = walk, .leaf = queries.leaf, .use = use, .data = data};
    probes p;
    p.traversal = &t;
    p.bounds = scope->box_ids ? bounds : NULL;
    bool thins = p.bounds && p.bounds->wanted && !sheaf_scope_filters(scope);
    p.enough = thins ? p.bounds->wanted + scope->exclude_self : SHEAF_WIDTH;
    int32_t first = queries.leaf * SHEAF_WIDTH;
    for (uint32_t left = queries.lanes, lanes; left; left ^= lanes) {
        int32_t cloud = sheaf_view_cloud(&scope->queries, first + __builtin_ctz(left));
        lanes = left;
        if (scope->queries.clouds)
            lanes &= sheaf_live_lanes(scope->queries.cloud_starts[cloud + 1] - first);
        t.pass = sheaf_pass_of(scope, cloud, queries.leaf);
        if (t.pass.first < t.pass.end)
            walk_cloud(&p, lanes, node_list);
    }
    return t.tests;
}

#endif
