/* The last four levels of splits, from a node's 256 points to its leaves. Cells so small would
 * spend their time on mispredicted branches. So each point becomes one word, with a byte for each
 * axis and one for its number, and a bitonic network splits all the cells of a level at once.
 *
 * The words are a matrix of 16 rows. A cell is some consecutive lanes of every row, so most steps
 * of the network compare whole rows, and each lane ends as a leaf. */
#ifndef SHEAF_TREE_BUILD_NODE_LOOPS_H
#define SHEAF_TREE_BUILD_NODE_LOOPS_H

#include "core/prefetch.h"
#include "core/simd.h"
#include "tree/build/build_cpu.h"

enum {
    ROW_VECTORS = SHEAF_WIDTH / SHEAF_FLOATS,
    LAST = SHEAF_WIDTH - 1,
    FEWEST_STEPS = 8 /* A cell that is narrower, in steps of a byte, would be split badly. */
};

typedef sheaf_words word_row[ROW_VECTORS];

/* Gives each lane of a row's vector the word of lane ^ apart. */
SHEAF_STEP sheaf_words partners(const word_row row, int v, int apart) {
    return sheaf_swap_lanes(row[(v ^ apart / SHEAF_FLOATS) % ROW_VECTORS], apart % SHEAF_FLOATS);
}

/* Orders each row with row ^ apart. */
SHEAF_STEP void order_rows(word_row *rows, int v, int apart) {
#pragma GCC unroll 16
    for (int r = 0; r < SHEAF_WIDTH; r++)
        if (r < (r ^ apart)) {
            sheaf_words a = rows[r][v], b = rows[r ^ apart][v];
            rows[r][v] = sheaf_words_min(a, b);
            rows[r ^ apart][v] = sheaf_words_max(a, b);
        }
}

/* The same for `first`, and then for each lower power of two. */
SHEAF_STEP void merge_rows(word_row *rows, int v, int first) {
    order_rows(rows, v, first);
#pragma GCC unroll 3
    for (int apart = 4; apart; apart /= 2)
        if (2 * apart <= first)
            order_rows(rows, v, apart);
}

/* Orders each lane with lane ^ apart, of the same row or of the `mirrored` one. */
SHEAF_STEP void order_lanes(word_row *rows, int apart, bool mirrored) {
#pragma GCC unroll 8
    for (int r = 0; r < SHEAF_WIDTH / 2; r++) {
        word_row was[2];
        for (int v = 0; v < ROW_VECTORS; v++) {
            was[0][v] = rows[r][v];
            was[1][v] = rows[LAST - r][v];
        }
        for (int v = 0; v < ROW_VECTORS; v++) {
            sheaf_words lane = sheaf_words_from(v * SHEAF_FLOATS), lower = lane < (lane ^ apart);
#pragma GCC unroll 2
            for (int k = 0; k < 2; k++) {
                sheaf_words a = was[k][v], b = partners(was[k ^ mirrored], v, apart);
                rows[k ? LAST - r : r][v] =
                    sheaf_choose(lower, sheaf_words_min(a, b), sheaf_words_max(a, b));
            }
        }
    }
}

/* Moves the lesser half of each cell's words to the first half of its lanes. */
SHEAF_STEP void halve_cells(word_row *rows, int lanes) {
    for (int v = 0; v < ROW_VECTORS; v++)
#pragma GCC unroll 4
        for (int bits = 1; bits <= SHEAF_WIDTH_BITS; bits++)
            merge_rows(rows, v, (1 << bits) - 1);
    for (int sorted = 2;; sorted *= 2) {
        order_lanes(rows, sorted - 1, true);
        if (sorted == lanes)
            return;
        for (int apart = sorted / 4; apart; apart /= 2)
            order_lanes(rows, apart, false);
        for (int v = 0; v < ROW_VECTORS; v++)
            merge_rows(rows, v, SHEAF_WIDTH / 2);
    }
}

/* The least of each byte in each lane's cell, after flipping the bits of `flip`. */
SHEAF_STEP void least_in_cells(word_row *rows, int lanes, int32_t flip, word_row least) {
    for (int v = 0; v < ROW_VECTORS; v++) {
        least[v] = rows[0][v] ^ flip;
#pragma GCC unroll 15
        for (int r = 1; r < SHEAF_WIDTH; r++)
            least[v] = sheaf_bytes_min(least[v], rows[r][v] ^ flip);
    }
    for (int apart = 1; apart < lanes; apart *= 2)
        for (int v = 0; v < ROW_VECTORS; v++)
            least[v] = sheaf_bytes_min(least[v], partners(least, v, apart));
}

/* Swaps the byte of each cell's widest axis to the top. Returns false if a cell is too narrow. */
SHEAF_STEP bool lead_with_widest(word_row *rows, int lanes) {
    word_row lo, flipped_hi;
    least_in_cells(rows, lanes, 0, lo);
    least_in_cells(rows, lanes, -1, flipped_hi);
    for (int v = 0; v < ROW_VECTORS; v++) {
        /* No byte borrows from the next. */
        sheaf_unsigned sides =
            ((sheaf_unsigned)~flipped_hi[v] ^ 0x80808080) - ((sheaf_unsigned)lo[v] ^ 0x80808080);
        sheaf_words x = (sheaf_words)(sides >> 24), y = (sheaf_words)(sides >> 16 & 255);
        sheaf_words z = (sheaf_words)(sides >> 8 & 255), wider = sheaf_words_max(x, y);
        if (sheaf_mask_of(sheaf_words_max(wider, z) < FEWEST_STEPS))
            return false;
        sheaf_unsigned by = (sheaf_unsigned)sheaf_words_max((z > wider) & 16, (y > x) & 8);
#pragma GCC unroll 16
        for (int r = 0; r < SHEAF_WIDTH; r++) {
            sheaf_unsigned word = (sheaf_unsigned)rows[r][v],
                           differ = (word ^ word << by) >> 24 << 24;
            rows[r][v] = (sheaf_words)(word ^ differ ^ differ >> by);
        }
    }
    return true;
}

SHEAF_STEP bool split_node_as(sheaf_columns from, int64_t begin, sheaf_bounds bounds,
                              void *restrict leaves, int32_t *restrict ids, bool wide) {
    const size_t real = sheaf_real_size(wide);
    const double scale = 255 / sheaf_half_width(&bounds);
    if (!(scale <= DBL_MAX))
        return false;
    _Alignas(64) uint32_t words[SHEAF_BATCH];
    for (int i = 0; i < SHEAF_BATCH; i++) {
        uint32_t word = 0;
        for (int axis = 0; axis < 3; axis++) {
            double half = sheaf_real_at(from.axis[axis], begin + i, wide) / 2 - bounds.lo[axis] / 2;
            word = word << 8 | (uint32_t)(int32_t)(half * scale);
        }
        words[i] = (word << 8 | (uint32_t)i) ^ 0x80808000; /* The comparisons are signed. */
    }
    word_row rows[SHEAF_WIDTH];
#pragma GCC unroll 16
    for (int r = 0; r < SHEAF_WIDTH; r++)
        for (int v = 0; v < ROW_VECTORS; v++)
            rows[r][v] = sheaf_words_load(words + r * SHEAF_WIDTH + v * SHEAF_FLOATS);
#pragma GCC unroll 1
    for (int level = 0, lanes = SHEAF_WIDTH; lanes > 1; level++, lanes /= 2) {
        /* Each level fetches a quarter of the tree's memory that will be written. */
        const size_t quarter = SHEAF_BATCH / 4, first = (size_t)level * quarter;
        sheaf_prefetch((char *)leaves + first * 3 * real, quarter * 3 * real);
        sheaf_prefetch(ids + first, quarter * sizeof *ids);
        if (!lead_with_widest(rows, lanes))
            return false;
        halve_cells(rows, lanes);
    }
#pragma GCC unroll 16
    for (int r = 0; r < SHEAF_WIDTH; r++)
        for (int v = 0; v < ROW_VECTORS; v++)
            sheaf_words_store(words + r * SHEAF_WIDTH + v * SHEAF_FLOATS, rows[r][v] & 255);
    for (size_t leaf = 0; leaf < SHEAF_WIDTH; leaf++)
        for (size_t lane = 0; lane < SHEAF_WIDTH; lane++) {
            size_t at = (size_t)begin + words[lane * SHEAF_WIDTH + leaf];
            for (size_t axis = 0; axis < 3; axis++)
                memcpy((char *)leaves + ((leaf * 3 + axis) * SHEAF_WIDTH + lane) * real,
                       (const char *)from.axis[axis] + at * real, real);
            ids[leaf * SHEAF_WIDTH + lane] = from.ids[at];
        }
    return true;
}

SHEAF_LOOP bool split_node(const sheaf_columns *from, int64_t begin, const sheaf_bounds *bounds,
                           void *leaves, int32_t *ids) {
    return from->wide ? split_node_as(*from, begin, *bounds, leaves, ids, true)
                      : split_node_as(*from, begin, *bounds, leaves, ids, false);
}

#endif
