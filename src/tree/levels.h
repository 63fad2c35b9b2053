/* The levels that every tree has, whatever ordered its points. A leaf is `width` consecutive
 * points, and each node boxes `width` consecutive nodes of the level below, so a node needs no
 * pointers. The width is the device's vector width: 16 on the CPU and 32 on the GPU. Non-finite
 * points come after all the finite ones. */
#ifndef SHEAF_TREE_LEVELS_H
#define SHEAF_TREE_LEVELS_H

#include "core/shared.h"
#include "sheaf/query/view.h"

static inline sheaf_levels sheaf_levels_of(int64_t points, int width) {
    sheaf_levels levels = {0, {0}, {0}, 0};
    int64_t size = points;
    do {
        size = sheaf_ceil_div(size, width);
        levels.size[levels.count] = (int32_t)size;
        levels.first[levels.count++] = levels.boxes;
        levels.boxes += (int32_t)sheaf_round_up(sheaf_greatest(size, 1), width);
    } while (size > width);
    return levels;
}

/* How many of `count` points (more than `width`) go left in a kd split: the median, moved to a
 * border between whole subtrees so that every node is one kd cell. */
SHEAF_SHARED int64_t sheaf_kd_left(int64_t count, int width) {
    int64_t subtree = width;
    while (subtree * width < count)
        subtree *= width;
    return sheaf_ceil_div(count, subtree) / 2 * subtree;
}

#endif
