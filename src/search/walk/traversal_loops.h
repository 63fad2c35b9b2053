/* What every walk of a group shares: where its hits go, and which are dropped on the way although
 * they are near enough. */
#ifndef SHEAF_SEARCH_WALK_TRAVERSAL_LOOPS_H
#define SHEAF_SEARCH_WALK_TRAVERSAL_LOOPS_H

#include "rows/write_loops.h"
#include "search/walk/images.h"

typedef struct traversal {
    const sheaf_walk *walk;
    sheaf_walker *walker;
    int32_t leaf;
    sheaf_pass pass;
    sheaf_hits_use *use;
    void *data;
    int64_t tests;
    uint32_t deliveries;
} traversal;

/* Moves the pass on to the next image of a shell. A radius may span millions of them, so this also
 * asks whether to stop. */
SHEAF_STEP bool next_image(traversal *t, sheaf_images *images) {
    return sheaf_images_next(t->pass.lattice, images, &t->pass.image) &&
           !sheaf_is_stopping(t->walk->ctx, t->walker->thread);
}

SHEAF_STEP bool are_satisfied(const traversal *t, uint32_t lanes) {
    return !(lanes & ~t->walker->satisfied);
}

/* Of the boxes of a node that some lanes reach, those that the use of the hits still needs. */
SHEAF_STEP uint32_t boxes_needed(const traversal *t, uint32_t lanes, int level, int32_t node,
                                 uint32_t boxes) {
    if (are_satisfied(t, lanes))
        return 0;
    return t->walker->prune && boxes ? t->walker->prune(t->data, lanes, level, node, boxes) : boxes;
}

SHEAF_LOOP void unmatch_selves(const traversal *t, const sheaf_hits *hits, sheaf_matches *chunks) {
    for (int i = 0, candidate = 0; i < hits->has.pieces; i++) {
        if (hits->pieces[i].leaf != t->leaf) {
            candidate += __builtin_popcount(hits->pieces[i].lanes);
            continue;
        }
        for (uint32_t left = hits->pieces[i].lanes; left; left &= left - 1, candidate++)
            chunks[candidate / SHEAF_WIDTH].matches[__builtin_ctz(left)] &=
                (uint16_t) ~(1u << candidate % SHEAF_WIDTH);
    }
}

SHEAF_LOOP void unmatch_lower_ids(const traversal *t, const sheaf_hits *hits,
                                  sheaf_matches *chunks) {
    _Alignas(64) int32_t ids[SHEAF_MAX_CANDIDATES + SHEAF_WIDTH];
    list_candidates(hits, t->walk->tree.ids, ids);
    const int32_t *query_ids = t->walk->queries.ids + (int64_t)t->leaf * SHEAF_WIDTH;
    _Alignas(64) int32_t least[SHEAF_WIDTH], lower[SHEAF_WIDTH];
    for (int lane = 0; lane < SHEAF_WIDTH; lane++)
        least[lane] = sheaf_half_from(query_ids[lane], t->pass.image.code);
    for (int chunk = 0; chunk < hits->has.chunks; chunk++) {
        for (int lane = 0; lane < SHEAF_WIDTH; lane += SHEAF_FLOATS) {
            sheaf_words bits = {0}; /* A comparison gives -1, so each step shifts in one bit. */
            for (int k = SHEAF_WIDTH - 1; k >= 0; k--)
                bits += bits - (ids[chunk * SHEAF_WIDTH + k] < sheaf_words_load(least + lane));
            sheaf_words_store(lower + lane, bits);
        }
        for (int lane = 0; lane < SHEAF_WIDTH; lane++)
            chunks[chunk].matches[lane] &= (uint16_t)~lower[lane];
    }
}

/* Of the boxes of a node that some lanes enclose, a half list takes whole those with only higher
 * indices, which this returns. It takes those with only lower ones out of `open`. Builders keep
 * coincident points in the order of their indices, so nearly all their boxes are of those kinds. */
SHEAF_LOOP uint32_t boxes_in_half(const traversal *t, uint32_t lanes, int level, int32_t node,
                                  uint32_t enclosed, uint32_t *open) {
    const sheaf_walk *walk = t->walk;
    int32_t least = INT32_MAX, greatest = 0;
    for (; lanes; lanes &= lanes - 1) {
        int32_t id = walk->queries.ids[(int64_t)t->leaf * SHEAF_WIDTH + __builtin_ctz(lanes)];
        least = (int32_t)sheaf_least(least, sheaf_half_from(id, t->pass.image.code));
        greatest = (int32_t)sheaf_greatest(greatest, sheaf_half_from(id, t->pass.image.code));
    }
    const int32_t first = sheaf_summary_index(&walk->scope->tree, level, node * SHEAF_WIDTH);
    uint32_t higher = 0;
    for (; enclosed; enclosed &= enclosed - 1) {
        int box = __builtin_ctz(enclosed);
        higher |= (uint32_t)(walk->tree.least_ids[first + box] >= greatest) << box;
        *open ^= (uint32_t)(walk->scope->last_ids[first + box] < least) << box;
    }
    return higher;
}

SHEAF_LOOP void unmatch_farther_images(const traversal *t, const sheaf_hits *hits,
                                       sheaf_matches *chunks) {
    int32_t positions[SHEAF_MAX_CANDIDATES + SHEAF_WIDTH];
    list_candidates(hits, NULL, positions);
    for (uint32_t lanes = hits->has.lanes; lanes; lanes &= lanes - 1) {
        int lane = __builtin_ctz(lanes);
        double query[3];
        sheaf_query_at(&t->walk->queries, t->leaf, lane, query);
        for (int chunk = 0; chunk < hits->has.chunks; chunk++)
            for (uint32_t left = chunks[chunk].matches[lane]; left; left &= left - 1) {
                int32_t position = positions[chunk * SHEAF_WIDTH + __builtin_ctz(left)];
                if (!sheaf_image_is_nearest(t->walk->scope, &t->pass, query, position))
                    chunks[chunk].matches[lane] ^= (uint16_t)(left & -left);
            }
    }
}

/* A group may have millions of hits, and a use may be slow with each. Once the search is stopping,
 * the count stands still, so that all the later hits are dropped. */
SHEAF_STEP bool drops_hits(traversal *t) {
    enum { BETWEEN_QUESTIONS = 32 };
    bool stopping = t->deliveries % BETWEEN_QUESTIONS == BETWEEN_QUESTIONS - 1 &&
                    sheaf_is_stopping(t->walk->ctx, t->walker->thread);
    t->deliveries += !stopping;
    return stopping;
}

/* `chunks` are those of the hits. */
SHEAF_STEP void deliver(traversal *t, const sheaf_hits *hits, sheaf_matches *chunks) {
    const sheaf_scope *scope = t->walk->scope;
    if (drops_hits(t))
        return;
    if (scope->exclude_self && !hits->has.image)
        unmatch_selves(t, hits, chunks);
    if (scope->half)
        unmatch_lower_ids(t, hits, chunks);
    if (scope->nearest_image)
        unmatch_farther_images(t, hits, chunks);
    t->use(t->data, hits);
}

#endif
