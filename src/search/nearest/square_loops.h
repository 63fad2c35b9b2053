/* Squared distances in float64, to the sixteen points of a leaf or the sixteen boxes of a node.
 * `move` is that of a periodic image, or a constant NULL. */
#ifndef SHEAF_SEARCH_NEAREST_SQUARE_LOOPS_H
#define SHEAF_SEARCH_NEAREST_SQUARE_LOOPS_H

#include "search/nearest/candidate_loops.h"

SHEAF_STEP sheaf_doubles square_sums(const sheaf_doubles v[3]) {
    return (v[0] * v[0] + v[1] * v[1]) + v[2] * v[2];
}

SHEAF_STEP sheaf_doubles gap_between(sheaf_doubles above, sheaf_doubles below) {
    return sheaf_doubles_max(sheaf_doubles_max(above, below), sheaf_doubles_all(0));
}

SHEAF_STEP void squares_to_points(const void *leaf, bool wide, const double at[3],
                                  const double *move, double squares[SHEAF_WIDTH]) {
    for (int i = 0; i < SHEAF_WIDTH; i += SHEAF_DOUBLES) {
        sheaf_doubles v[3];
        for (int a = 0; a < 3; a++) {
            v[a] = leaf_coordinates(leaf, a * SHEAF_WIDTH + i, wide) - at[a];
            if (move)
                v[a] += move[a];
        }
        sheaf_words_store(squares + i, (sheaf_words)square_sums(v));
    }
}

/* From the box between `lo` and `hi`. See sheaf_nearest_square. */
SHEAF_STEP void squares_to_boxes(const sheaf_sides *sides, const double lo[3], const double hi[3],
                                 const double *move, double squares[SHEAF_WIDTH]) {
    for (int i = 0; i < SHEAF_WIDTH; i += SHEAF_DOUBLES) {
        sheaf_doubles gap[3];
        for (int a = 0; a < 3; a++) {
            sheaf_doubles above = sheaf_doubles_load(sides[a].lo + i) - hi[a];
            sheaf_doubles below = lo[a] - sheaf_doubles_load(sides[a].hi + i);
            gap[a] =
                move ? gap_between(above + move[a], below - move[a]) : gap_between(above, below);
        }
        sheaf_words_store(squares + i, (sheaf_words)square_sums(gap));
    }
}

/* The least of some squares, or one that is nearly so. Taking `base` off keeps apart those of a
 * distant query. */
SHEAF_STEP int least_lane(const double squares[SHEAF_WIDTH], double base, uint32_t lanes) {
    enum { NORMAL = 1 << 23, LEFT_OUT = 1 << 29 }; /* Keys are compared as normal floats. */
    sheaf_floats least = sheaf_floats_all(INFINITY);
    for (int i = 0; i < SHEAF_WIDTH; i += SHEAF_FLOATS) {
        sheaf_words keys = keys_of(squares + i, base, 0, SHEAF_WIDTH);
        keys = (keys >> 1 & -SHEAF_WIDTH) + sheaf_words_from(NORMAL + i) +
               ((((int32_t)lanes & 1 << sheaf_words_from(i)) == 0) & LEFT_OUT);
        least = i ? sheaf_floats_min(least, (sheaf_floats)keys) : (sheaf_floats)keys;
    }
#pragma GCC unroll 4
    for (int apart = SHEAF_FLOATS / 2; apart; apart /= 2)
        least = sheaf_floats_min(least, (sheaf_floats)sheaf_swap_lanes((sheaf_words)least, apart));
    return ((sheaf_words)least)[0] % SHEAF_WIDTH;
}

#endif
