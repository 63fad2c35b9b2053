/* The CPU's walk. A group of queries goes down the tree many nodes at a time. Each level keeps the
 * boxes that the queries' shape reaches, in a list that is built with no branch on the outcome.
 * Enclosed boxes become runs. The points of the leaves that remain are thinned to candidates, and
 * each query is tested against all of those.
 *
 * Every buffer has a fixed size: a long list is walked a frontier at a time, and the hits are
 * handed over whenever their buffers fill. */
#ifndef SHEAF_SEARCH_WALK_WALK_LOOPS_H
#define SHEAF_SEARCH_WALK_WALK_LOOPS_H

#include "search/shape/shape_loops.h"
#include "search/walk/traversal_loops.h"

enum {
    FRONTIER = 32, /* Nodes that are opened together. */
    /* A wide group that reaches more boxes than this is cut in two. */
    MANY_LEAVES = 48,
    MANY_NODES = 16
};

/* The hits so far are those of one group. */
typedef struct walk_state {
    traversal *traversal;
    const sheaf_walk *walk; /* These two repeat the traversal's. */
    int32_t leaf;
    bool whole_tree; /* Whether the pass has every point. */

    bool framed;
    int candidate_count, piece_count, run_count;
    local_frame frame;
    candidates candidates;
    sheaf_piece pieces[SHEAF_MAX_CANDIDATES];
    sheaf_run runs[SHEAF_MAX_RUNS];
} walk_state;

/* Nodes of one level, and in each the boxes that are still in question. */
typedef struct frontier {
    int level, count;
    const int32_t *nodes;
    const uint32_t *open; /* NULL for all of them. */
} frontier;

/* Adds to `must` the pairs of `may` that the exact test passes. */
SHEAF_LOOP void settle_doubts(const group *g, const sheaf_hits *hits, sheaf_matches *must,
                              const sheaf_matches *may) {
    int32_t positions[SHEAF_MAX_CANDIDATES + SHEAF_WIDTH];
    list_candidates(hits, NULL, positions);
    for (int chunk = 0; chunk < hits->has.chunks; chunk++) {
        if (memcmp(&must[chunk], &may[chunk], sizeof *must) == 0)
            continue;
        for (int lane = 0; lane < SHEAF_WIDTH; lane++) {
            uint16_t *matches = &must[chunk].matches[lane];
            for (uint32_t left = may[chunk].matches[lane] ^ *matches; left; left &= left - 1) {
                int bit = __builtin_ctz(left);
                int32_t position = positions[chunk * SHEAF_WIDTH + bit];
                *matches |= (uint16_t)(query_matches(g, lane, position) << bit);
            }
        }
    }
}

SHEAF_STEP bool any_doubt(const sheaf_matches *must, const sheaf_matches *may, int chunks) {
    typedef uint64_t bits
        __attribute__((vector_size(sizeof(sheaf_matches)), aligned(2), may_alias));
    bits differ = {0};
    for (int chunk = 0; chunk < chunks; chunk++)
        differ |= ((const bits *)must)[chunk] ^ ((const bits *)may)[chunk];
    return differ[0] | differ[1] | differ[2] | differ[3];
}

SHEAF_STEP uint32_t lanes_matched(const sheaf_matches *chunks, int count) {
    uint32_t lanes = 0;
    sheaf_matches any = {{0}};
    for (int chunk = 0; chunk < count; chunk++)
        for (int lane = 0; lane < SHEAF_WIDTH; lane++)
            any.matches[lane] |= chunks[chunk].matches[lane];
    for (int lane = 0; lane < SHEAF_WIDTH; lane++)
        lanes |= (uint32_t)(any.matches[lane] != 0) << lane;
    return lanes;
}

SHEAF_LOOP __attribute__((noinline)) void hand_over(walk_state *w, const group *g) {
    if (!w->candidate_count && !w->run_count)
        return;
    _Alignas(64) sheaf_matches must[SHEAF_MAX_CHUNKS], may[SHEAF_MAX_CHUNKS];
    int chunks = (int)sheaf_ceil_div(w->candidate_count, SHEAF_WIDTH);
    sheaf_hits hits = {{g->lanes, chunks, w->piece_count, w->run_count, g->pass->image.code},
                       must,
                       w->pieces,
                       w->runs};
    if (chunks) /* With only runs, the frame may not have been fitted. */
        test_candidates(&w->frame, g, &w->candidates, w->candidate_count, must, may);
    if (any_doubt(must, may, chunks))
        settle_doubts(g, &hits, must, may);
    if (hits.has.image && !hits.has.runs) /* Only the queries near the cell's face have hits. */
        hits.has.lanes = (uint16_t)lanes_matched(must, chunks);
    deliver(w->traversal, &hits, must);
    w->traversal->tests += (int64_t)w->candidate_count * __builtin_popcount(g->lanes);
    w->candidate_count = w->piece_count = w->run_count = 0;
}

/* Returns how many of the leaves there was room for. */
SHEAF_STEP int gather_as(walk_state *w, const int32_t *leaves, int count, conversion how,
                         sheaf_shape test) {
    sheaf_layout tree = w->walk->tree;
    tree.axes = 3;
    const double *values = w->walk->scope->values;
    const bool has_values = test != SHEAF_SHAPE_BALL && test != SHEAF_SHAPE_BOX;
    /* The NaN in a leaf's spare lanes fails the test, unless a value lets it pass. */
    const bool whole_tree = w->whole_tree && !has_values;
    int held = w->candidate_count, pieces = w->piece_count, i = 0;
    for (; i < count && held <= SHEAF_MAX_CANDIDATES - SHEAF_WIDTH; i++) {
        const void *leaf = sheaf_leaf_at(&tree, leaves[i], how == FROM_FLOAT64);
        uint32_t wanted =
            whole_tree ? SHEAF_ALL_LANES : sheaf_children_in(&w->traversal->pass, -1, leaves[i]);
        uint32_t added = add_candidates(
            &w->frame, leaf, has_values ? values + (int64_t)leaves[i] * SHEAF_WIDTH : NULL, wanted,
            &w->candidates, held, how, test);
        w->pieces[pieces] = (sheaf_piece){leaves[i], added};
        pieces += added != 0;
        held += __builtin_popcount(added);
    }
    w->candidate_count = held;
    w->piece_count = pieces;
    return i;
}

SHEAF_STEP int gather_for(walk_state *w, const int32_t *leaves, int count, sheaf_shape test) {
    conversion how = w->frame.conversion;
    return how == FROM_FLOAT32_UNSCALED ? gather_as(w, leaves, count, FROM_FLOAT32_UNSCALED, test)
           : how == FROM_FLOAT32        ? gather_as(w, leaves, count, FROM_FLOAT32, test)
                                        : gather_as(w, leaves, count, FROM_FLOAT64, test);
}

SHEAF_LOOP void gather(walk_state *w, const group *g, const int32_t *leaves, int count) {
    if (!w->framed)
        fit_frame(&w->frame, g);
    w->framed = true;
    const sheaf_shape test = w->frame.test;
    for (int done = 0; !are_satisfied(w->traversal, g->lanes); hand_over(w, g)) {
        if (test == SHEAF_SHAPE_BALL)
            done += gather_for(w, leaves + done, count - done, SHEAF_SHAPE_BALL);
        else if (test == SHEAF_SHAPE_BOX)
            done += gather_for(w, leaves + done, count - done, SHEAF_SHAPE_BOX);
        else
            done += gather_for(w, leaves + done, count - done, test);
        if (done == count)
            return;
    }
}

/* Makes runs of the enclosed boxes of a node, and returns the boxes that it took. */
SHEAF_LOOP uint32_t add_runs(walk_state *w, const group *g, int level, int32_t node,
                             uint32_t boxes) {
    /* The queries of a run all match the same points, so a self must not be in one. */
    int32_t own_box = w->leaf >> level * SHEAF_WIDTH_BITS;
    if (w->walk->scope->exclude_self && !g->pass->image.code && own_box / SHEAF_WIDTH == node)
        boxes &= ~(1u << own_box % SHEAF_WIDTH);

    int box_bits = (level + 1) * SHEAF_WIDTH_BITS;
    for (uint32_t left = boxes; left;) {
        uint32_t carried = left + (left & -left); /* Clears the lowest row of set bits. */
        int64_t first = ((int64_t)node * SHEAF_WIDTH + __builtin_ctz(left)) << box_bits;
        int64_t end = ((int64_t)node * SHEAF_WIDTH + __builtin_ctz(carried)) << box_bits;
        left &= carried;
        if (w->run_count == SHEAF_MAX_RUNS)
            hand_over(w, g);
        first = sheaf_greatest(first, w->traversal->pass.first);
        w->runs[w->run_count++] = (sheaf_run){
            (int32_t)first, (int32_t)(sheaf_least(end, w->traversal->pass.end) - first)};
    }
    return boxes;
}

SHEAF_LOOP void walk_frontier(walk_state *w, const group *g, const frontier *s);

SHEAF_LOOP void walk_whole(walk_state *w, const group *g, const frontier *s) {
    w->framed = false;
    walk_frontier(w, g, s);
    hand_over(w, g);
    w->framed = false;
}

SHEAF_LOOP void walk_lanes(walk_state *w, const group *whole, uint32_t lanes, const frontier *s) {
    group g;
    make_group(&g, whole->walk, whole->pass, whole->corners, whole->leaf, lanes);
    walk_whole(w, &g, s);
}

SHEAF_STEP uint32_t live_boxes(const sheaf_layout *tree, int level, int32_t node) {
    return sheaf_live_lanes(tree->levels.size[level] - (int64_t)node * SHEAF_WIDTH);
}

SHEAF_LOOP void walk_frontier(walk_state *w, const group *g, const frontier *s) {
    const sheaf_layout *tree = &w->walk->tree;
    uint32_t open[FRONTIER];
    boxes_reached(g, s->level, s->nodes, s->count, open);
    for (int i = 0; i < s->count; i++)
        open[i] &= s->open         ? s->open[i]
                   : w->whole_tree ? live_boxes(tree, s->level, s->nodes[i])
                                   : sheaf_children_in(&w->traversal->pass, s->level, s->nodes[i]);
    const sheaf_walker *walker = w->traversal->walker;
    for (int i = 0; (walker->prune || walker->satisfied) && i < s->count; i++)
        open[i] = boxes_needed(w->traversal, g->lanes, s->level, s->nodes[i], open[i]);
    for (int i = 0; g->may_enclose && i < s->count; i++) {
        uint32_t enclosed = boxes_enclosed(g, s->level, s->nodes[i]) & open[i];
        if (enclosed && w->walk->scope->half)
            enclosed =
                boxes_in_half(w->traversal, g->lanes, s->level, s->nodes[i], enclosed, &open[i]);
        if (enclosed)
            open[i] ^= add_runs(w, g, s->level, s->nodes[i], enclosed);
    }
    int32_t reached[FRONTIER * SHEAF_WIDTH];
    int count = 0;
    for (int i = 0; i < s->count; i++)
        count += pack_numbers(reached + count, s->nodes[i], open[i]);

    bool many = count > (s->level ? MANY_NODES : MANY_LEAVES);
    uint32_t split = 0;
    if (many) {
        sheaf_bounds typical = sheaf_box_at(tree, s->level, (uint32_t)reached[count / 2]);
        split = lanes_to_split(g, &typical);
    }
    if (split) {
        frontier rest = {s->level, 0, reached, open};
        for (int i = 0; i < s->count; i++) {
            reached[rest.count] = s->nodes[i];
            open[rest.count] = open[i];
            rest.count += open[i] != 0;
        }
        hand_over(w, g);
        walk_lanes(w, g, split, &rest);
        walk_lanes(w, g, g->lanes ^ split, &rest);
    } else if (s->level) {
        for (int i = 0; i < count; i += FRONTIER)
            walk_frontier(w, g,
                          &(frontier){s->level - 1, (int)sheaf_least(count - i, FRONTIER),
                                      reached + i, NULL});
    } else if (count) {
        gather(w, g, reached, count);
    }
}

/* Lists the nodes of level 0 that a box of queries reaches. Returns -1 if they do not fit. */
SHEAF_LOOP int find_lowest_nodes(const sheaf_walk *walk, const sheaf_bounds *queries,
                                 int32_t nodes[SHEAF_MAX_LISTED]) {
    int count = 1;
    nodes[0] = 0;
    for (int level = walk->tree.levels.count - 1; level > 0; level--) {
        int32_t reached[SHEAF_MAX_LISTED + SHEAF_WIDTH] = {0};
        int held = 0;
        for (int i = 0; i < count; i++) {
            uint32_t boxes = boxes_within(sheaf_node_at(&walk->tree, level, nodes[i]), queries,
                                          NULL, false, walk->scope->ball.r2);
            held += pack_numbers(reached + held, nodes[i],
                                 boxes & live_boxes(&walk->tree, level, nodes[i]));
            if (held > SHEAF_MAX_LISTED)
                return -1;
        }
        memcpy(nodes, reached, SHEAF_MAX_LISTED * sizeof *nodes);
        count = held;
    }
    return count;
}

SHEAF_LOOP void make_node_list(const sheaf_walk *walk, int32_t owner, sheaf_node_list *list) {
    sheaf_bounds queries = sheaf_box_at(&walk->queries, 1, owner);
    *list = (sheaf_node_list){.owner = owner};
    list->count = find_lowest_nodes(walk, &queries, list->nodes);
    /* Reaching is mutual, so one test of a box serves all sixteen leaves. */
    for (int i = 0; i < list->count; i++) {
        sheaf_bounds box = sheaf_box_at(&walk->tree, 1, list->nodes[i]);
        list->reached_by[i] = (int32_t)boxes_within(sheaf_node_at(&walk->queries, 0, owner), &box,
                                                    NULL, false, walk->scope->ball.r2);
    }
}

/* Picks the nodes of level 0 that a leaf of queries reaches. Returns -1 if it must walk from the
 * top, as it should when it reaches many. */
SHEAF_LOOP int use_node_list(const group *g, sheaf_node_list *list,
                             int32_t nodes[SHEAF_MAX_LISTED]) {
    const sheaf_walk *walk = g->walk;
    if (g->lanes != SHEAF_ALL_LANES || is_boxes(g) || walk->queries.levels.count < 2 ||
        walk->tree.levels.count < 2 || walk->scope->tree.clouds)
        return -1;
    if (list->owner != g->leaf / SHEAF_WIDTH)
        make_node_list(walk, g->leaf / SHEAF_WIDTH, list);
    int count = 0;
    for (int i = 0; i < list->count; i += SHEAF_FLOATS) {
        sheaf_words own = sheaf_words_load(list->reached_by + i) & 1 << g->leaf % SHEAF_WIDTH;
        count += sheaf_pack_words(nodes + count, list->nodes + i, SHEAF_FLOATS,
                                  sheaf_mask_of(own > 0), false);
    }
    return list->count < 0 || count > MANY_NODES ? -1 : count;
}

/* Walks the cloud, and then each of its images that the queries reach. */
SHEAF_LOOP void walk_shapes(traversal *t, uint32_t lanes) {
    const sheaf_walk *walk = t->walk;
    corners boxes;
    if (walk->scope->shape == SHEAF_SHAPE_BOX &&
        !(lanes = load_corners(walk, t->leaf, lanes, &boxes)))
        return;
    group g;
    make_group(&g, walk, &t->pass, &boxes, t->leaf, lanes);
    walk_state w;
    w.traversal = t;
    w.walk = walk;
    w.leaf = t->leaf;
    w.whole_tree = t->pass.end - t->pass.first == walk->tree.points;
    w.candidate_count = w.piece_count = w.run_count = 0;

    const int32_t root = 0;
    const frontier top = {walk->tree.levels.count - 1, 1, &root, NULL};
    int32_t nodes[SHEAF_MAX_LISTED];
    frontier listed = {0, use_node_list(&g, &t->walker->nodes, nodes), nodes, NULL};
    walk_whole(&w, &g, listed.count < 0 ? &top : &listed);
    if (!t->pass.lattice->periodic)
        return;
    double r = sheaf_reach_to_any(walk->scope, g.radius);
    for (sheaf_images images = sheaf_images_start();
         sheaf_images_widen(walk->scope, t->pass.lattice, &g.box, r, &images);)
        while (next_image(t, &images))
            walk_whole(&w, &g, &top);
}

#endif
