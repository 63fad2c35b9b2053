/* Union-find for any number of threads, with no lock and only relaxed atomics.
 *
 * A root is its own parent, and a compare-and-swap hangs it under a senior of another set. Any
 * other store gives a node that is no longer a root another of its ancestors. So every value that
 * an entry has ever held is an ancestor: a stale read costs a step, and can neither split a set
 * nor close a loop. A forest may start with any points hung under any roots. */
#ifndef SHEAF_ANSWERS_CLUSTERS_FOREST_H
#define SHEAF_ANSWERS_CLUSTERS_FOREST_H

#include "sheaf/kernel.h"

/* A shuffle of the nodes. It keeps paths logarithmic, where their own order would hang the points
 * of a line in one chain. */
SHEAF_INLINE uint32_t sheaf_seniority(int32_t node) {
    uint32_t bits = (uint32_t)node * 0x9e3779b1u;
    return (bits ^ bits >> 15) * 0x85ebca6bu;
}

/* The root, or a node that was the root during the call. It shortens the path as it goes. */
SHEAF_INLINE int32_t sheaf_forest_root(int32_t *parents, int32_t node) {
    int32_t parent = sheaf_atomic_load(&parents[node]);
    while (parent != node) {
        int32_t above = sheaf_atomic_load(&parents[parent]);
        if (above == parent)
            break;
        sheaf_atomic_store(&parents[node], above);
        node = parent;
        parent = above;
    }
    return parent;
}

/* Whether `root`, which is or was one, is on the way up from a node. It does not read the root's
 * entry, at which all the points of a large set would queue. */
SHEAF_INLINE bool sheaf_forest_is_under(int32_t *parents, int32_t node, int32_t root) {
    for (int32_t at = node, steps = 0; at != root; steps++) {
        int32_t parent = sheaf_atomic_load(&parents[at]);
        if (parent == at)
            return false;
        if (steps)
            sheaf_atomic_store(&parents[node], parent);
        at = parent;
    }
    return true;
}

/* Joins two sets, and returns an ancestor of both nodes that was their root. */
SHEAF_INLINE int32_t sheaf_forest_join(int32_t *parents, int32_t a, int32_t b) {
    for (;;) {
        a = sheaf_forest_root(parents, a);
        b = a == b ? a : sheaf_forest_root(parents, b);
        if (a == b)
            return a;
        bool a_is_senior = sheaf_seniority(a) > sheaf_seniority(b);
        int32_t senior = a_is_senior ? a : b, junior = a_is_senior ? b : a, seen = junior;
        if (sheaf_atomic_compare_swap(&parents[junior], &seen, senior))
            return senior;
        a = senior;
        b = seen;
    }
}

#endif
