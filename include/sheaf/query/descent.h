/* A place in a depth-first walk of a tree, which can be left and taken up again. The stack moves at
 * each step, so that no index varies and it stays in registers. */
#ifndef SHEAF_QUERY_DESCENT_H
#define SHEAF_QUERY_DESCENT_H

#include "view.h"

typedef struct sheaf_descent_ {
    int level;    /* Of the boxes in pending[0]. */
    int32_t node; /* Their parent. */
    /* The boxes that are still to be entered, at that level and at each one above it. */
    uint32_t pending[SHEAF_MAX_LEVELS];
} sheaf_descent_;

/* `bits` is not zero. */
SHEAF_ANYWHERE_ int sheaf_lowest_bit_(uint32_t bits) {
#ifdef __CUDA_ARCH__
    return __ffs((int)bits) - 1;
#else
    return __builtin_ctz(bits);
#endif
}

SHEAF_ANYWHERE_ int sheaf_count_bits_(uint32_t bits) {
#ifdef __CUDA_ARCH__
    return __popc(bits);
#else
    return __builtin_popcount(bits);
#endif
}

/* Above the top level, where one box stands for the whole tree if that is `wanted`. */
SHEAF_ANYWHERE_ sheaf_descent_ sheaf_descent_start_(const sheaf_view *view, bool wanted) {
    const sheaf_descent_ start = {view->levels.count, 0, {wanted, 0, 0, 0, 0, 0, 0}};
    return start;
}

/* Goes up to the lowest level that has a box pending. Returns false if none has. */
SHEAF_ANYWHERE_ bool sheaf_descent_rise_(const sheaf_view *view, sheaf_descent_ *descent) {
    while (!descent->pending[0]) {
        if (descent->level >= view->levels.count - 1)
            return false;
        for (int k = 0; k < SHEAF_MAX_LEVELS - 1; k++)
            descent->pending[k] = descent->pending[k + 1];
        descent->level++;
        descent->node >>= sheaf_view_bits(view);
    }
    return true;
}

/* Removes a pending child, and returns its box. */
SHEAF_ANYWHERE_ int32_t sheaf_descent_take_(const sheaf_view *view, sheaf_descent_ *descent,
                                            int child) {
    descent->pending[0] ^= 1U << child;
    return descent->node << sheaf_view_bits(view) | child;
}

/* Goes down into a box that was just taken. */
SHEAF_ANYWHERE_ void sheaf_descent_enter_(sheaf_descent_ *descent, int32_t box, uint32_t children) {
    for (int k = SHEAF_MAX_LEVELS - 1; k > 0; k--)
        descent->pending[k] = descent->pending[k - 1];
    descent->pending[0] = children;
    descent->level--;
    descent->node = box;
}

#endif
