/* What the steps of the answers share. */
#ifndef SHEAF_ANSWERS_STEPS_H
#define SHEAF_ANSWERS_STEPS_H

#include "search/walk/pass.h"

/* For numbers that are not negative, these rise as the number does. */
SHEAF_SHARED int64_t sheaf_bits_of(double number) {
    int64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return bits;
}

/* A whole box of the tree, whose summary can stand for its points, or at level -1 one point. */
typedef struct sheaf_portion {
    int32_t first, count;
    int32_t level, place;
} sheaf_portion;

/* Takes the largest box that it can, of a level under `levels`, off the front of a run. */
SHEAF_SHARED sheaf_portion sheaf_run_take(const sheaf_view *tree, sheaf_run *run, int levels) {
    /* The last box of a level may be short. */
    bool to_the_end = run->first + run->count == sheaf_view_finite(tree);
    sheaf_portion portion = {run->first, 1, -1, 0};
    for (int level = 0; level < levels; level++) {
        int64_t size = sheaf_box_start(level, 1);
        if (run->first & (size - 1) || (size > run->count && !to_the_end))
            break;
        portion.count = (int32_t)sheaf_least(size, run->count);
        portion.level = level;
        portion.place =
            sheaf_summary_index(tree, level, run->first >> SHEAF_LEAF_BITS * (level + 1));
    }
    run->first += portion.count;
    run->count -= portion.count;
    return portion;
}

/* Takes the positions that have the same value as its first off the front of a run. */
SHEAF_SHARED sheaf_run sheaf_run_take_equal(const int32_t *values, sheaf_run *run) {
    sheaf_run same = {run->first, 1};
    while (same.count < run->count && values[same.first + same.count] == values[same.first])
        same.count++;
    run->first += same.count;
    run->count -= same.count;
    return same;
}

/* The points of a box, which are none if it only pads the tree. */
SHEAF_SHARED sheaf_run sheaf_run_of_box(const sheaf_view *tree, int level, int64_t box) {
    int64_t end = sheaf_least(sheaf_box_start(level, box + 1), sheaf_view_finite(tree));
    int64_t first = sheaf_least(sheaf_box_start(level, box), end);
    sheaf_run run = {(int32_t)first, (int32_t)(end - first)};
    return run;
}

#endif
