/* The walk of one thread. It stops at each leaf with a mask of its hits, so that the lanes of a
 * warp test their leaves together and then take their hits together. A ball goes through the sieve,
 * and a box takes the exact test. */
#ifndef SHEAF_QUERY_THREAD_H
#define SHEAF_QUERY_THREAD_H

#include "descent.h"
#include "node.h"

typedef struct sheaf_thread_walk_ {
    sheaf_region region;
    sheaf_pass_ pass;
    sheaf_sieve_ sieve;
    sheaf_descent_ descent;
    int32_t next_image, leaf_start;
    uint32_t mask; /* The leaf's hits that the loop has not finished with. */
} sheaf_thread_walk_;

SHEAF_ANYWHERE_ sheaf_thread_walk_ sheaf_thread_begin_(sheaf_region region) {
    const sheaf_thread_walk_ walk = {region,
                                     {0, 0, 0, {0, 0, 0}},
                                     {false, {0, 0, 0}, 0, 0},
                                     sheaf_descent_start_(region.view_, false),
                                     sheaf_first_image_(&region),
                                     0,
                                     0};
    return walk;
}

SHEAF_ANYWHERE_ bool sheaf_thread_begin_pass_(sheaf_thread_walk_ *walk) {
    const sheaf_region *region = &walk->region;
    if (walk->next_image == SHEAF_NO_IMAGE_)
        return false;
    walk->pass = sheaf_pass_through_(region->view_, region->cloud_, walk->next_image);
    walk->next_image = sheaf_image_after_(region, walk->next_image);
    walk->sieve = sheaf_own_sieve_(region, region->radius_, &walk->pass);
    walk->sieve.serves &= !region->is_box_;
    walk->descent = sheaf_descent_start_(region->view_, true);
    return walk->pass.first < walk->pass.end;
}

/* The children of a node that the region may reach. */
SHEAF_ANYWHERE_ uint32_t sheaf_thread_children_(const sheaf_thread_walk_ *walk, int level,
                                                int32_t node) {
    const sheaf_view *view = walk->region.view_;
    const int bits = sheaf_view_bits(view);
    uint32_t children = sheaf_pass_children_(view, &walk->pass, level, node);
    if (!walk->sieve.serves) {
        for (uint32_t left = children; left; left &= left - 1)
            if (!sheaf_reaches_box_(&walk->region, &walk->pass, level,
                                    node << bits | sheaf_lowest_bit_(left)))
                children ^= left & -left;
        return children;
    }
    return children & sheaf_sift_node_(&walk->region, &walk->pass, &walk->sieve, level, node).signs;
}

/* The points of a leaf that the region holds. */
SHEAF_ANYWHERE_ uint32_t sheaf_thread_points_(const sheaf_thread_walk_ *walk, int32_t leaf) {
    const sheaf_view *view = walk->region.view_;
    const int bits = sheaf_view_bits(view);
    uint32_t hits = sheaf_pass_children_(view, &walk->pass, -1, leaf);
    if (walk->sieve.serves) {
        const sheaf_sifted_ sifted =
            sheaf_sift_leaf_(&walk->region, &walk->pass, &walk->sieve, leaf);
        hits &= sifted.signs;
        if (!sheaf_is_in_doubt_(&sifted, &walk->sieve))
            return hits;
    }
    for (uint32_t left = hits; left; left &= left - 1)
        if (!sheaf_holds_point_(&walk->region, &walk->pass, leaf << bits | sheaf_lowest_bit_(left)))
            hits ^= left & -left;
    return hits;
}

/* Goes on to the next leaf, if there is one. A hit that is left over means a `break`. */
SHEAF_ANYWHERE_ bool sheaf_thread_advance_(sheaf_thread_walk_ *walk) {
    const sheaf_view *view = walk->region.view_;
    sheaf_descent_ *descent = &walk->descent;
    if (walk->mask)
        return false;
    int32_t box;
    for (;;) {
        if (!sheaf_descent_rise_(view, descent) && !sheaf_thread_begin_pass_(walk))
            return false;
        box = sheaf_descent_take_(view, descent, sheaf_lowest_bit_(descent->pending[0]));
        if (!descent->level)
            break;
        sheaf_descent_enter_(descent, box, sheaf_thread_children_(walk, descent->level - 1, box));
    }
    walk->leaf_start = box << sheaf_view_bits(view);
    walk->mask = sheaf_thread_points_(walk, box);
    return true;
}

SHEAF_ANYWHERE_ bool sheaf_thread_hit_(const sheaf_thread_walk_ *walk, sheaf_neighbour *hit) {
    if (!walk->mask)
        return false;
    sheaf_describe_(&walk->region, &walk->pass, walk->leaf_start + sheaf_lowest_bit_(walk->mask),
                    hit);
    return true;
}

#endif
