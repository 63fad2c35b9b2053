/* The builders' vector loops, compiled once for each instruction set into the table that
 * SHEAF_ORDER_LOOPS names. build_cpu.h says what each does. A constant `wide` specialises a step
 * for float64 or float32. */
#ifndef SHEAF_TREE_BUILD_ORDER_LOOPS_H
#define SHEAF_TREE_BUILD_ORDER_LOOPS_H

#include "tree/build/node_loops.h"

/* Bit i, below 8, moves to bit dims * i. Unlike the curve's own spreads, it stays in 32-bit lanes.
 */
SHEAF_STEP uint32_t spread_bits(uint32_t x, int dims) {
    if (dims == 1)
        return x;
    x = (x | x << 4 * (dims - 1)) & (dims == 2 ? 0x0f0f : 0x00f00f);
    x = (x | x << 2 * (dims - 1)) & (dims == 2 ? 0x3333 : 0x0c30c3);
    return (x | x << (dims - 1)) & (dims == 2 ? 0x5555 : 0x249249);
}

/* With `dims` constant these have no branch, and the compiler computes a vector at a time. */
SHEAF_STEP void grid_cells_in(sheaf_frame frame, int dims, const sheaf_batch *restrict batch,
                              uint32_t *restrict cells) {
    const int bits = SHEAF_GRID_BITS / dims;
    const double *along[3];
    for (int k = 0; k < dims; k++)
        along[k] = batch->xyz[frame.axis[k]];
    for (int i = 0, count = (int)sheaf_round_up(batch->count, SHEAF_WIDTH); i < count; i++) {
        uint32_t cell = 0;
        for (int k = 0; k < dims; k++)
            cell |= sheaf_frame_cell(&frame, k, along[k][i], bits) << k * bits;
        cells[i] = cell;
    }
}

SHEAF_STEP void curve_keys_in(int dims, uint16_t *keys) {
    const int bits = SHEAF_GRID_BITS / dims;
    for (uint32_t i = 0; i < 1 << SHEAF_GRID_BITS; i++) {
        uint32_t cell[3] = {0, 0, 0}, key = 0;
        for (int k = 0; k < dims; k++)
            cell[k] = i >> k * bits & ((1u << bits) - 1);
        if (dims > 1)
            sheaf_hilbert_transpose(cell, dims, bits);
        for (int k = 0; k < dims; k++)
            key = key << 1 | spread_bits(cell[k], dims);
        keys[i] = (uint16_t)key;
    }
}

SHEAF_LOOP __attribute__((flatten)) void grid_cells(const sheaf_frame *frame,
                                                    const sheaf_batch *batch, uint32_t *cells) {
    if (frame->dims == 3)
        grid_cells_in(*frame, 3, batch, cells);
    else if (frame->dims == 2)
        grid_cells_in(*frame, 2, batch, cells);
    else
        grid_cells_in(*frame, 1, batch, cells);
}

SHEAF_LOOP __attribute__((flatten)) void curve_keys(const sheaf_frame *frame, uint16_t *keys) {
    if (frame->dims == 3)
        curve_keys_in(3, keys);
    else if (frame->dims == 2)
        curve_keys_in(2, keys);
    else
        curve_keys_in(1, keys);
}

/* A constant stride lets the compiler read whole vectors, and sort their lanes by axis. */
SHEAF_STEP void read_as(const char *restrict from, sheaf_batch *restrict batch, bool wide) {
    typedef float loose_float __attribute__((aligned(1), may_alias));
    typedef double loose_double __attribute__((aligned(1), may_alias));
    for (size_t i = 0, count = (size_t)batch->count; i < count; i++)
        for (size_t axis = 0; axis < 3; axis++)
            batch->xyz[axis][i] = wide ? ((const loose_double *)from)[3 * i + axis]
                                       : ((const loose_float *)from)[3 * i + axis];
}

SHEAF_LOOP void read_packed(const void *from, sheaf_batch *batch, bool wide) {
    wide ? read_as(from, batch, true) : read_as(from, batch, false);
}

/* Zero times a coordinate is NaN unless that is finite. */
SHEAF_LOOP bool all_finite(const sheaf_batch *batch) {
    sheaf_doubles flaws = {0};
    for (int i = 0; i < batch->count; i += SHEAF_DOUBLES)
        flaws += sheaf_doubles_load(batch->xyz[0] + i) * 0 +
                 sheaf_doubles_load(batch->xyz[1] + i) * 0 +
                 sheaf_doubles_load(batch->xyz[2] + i) * 0;
    return sheaf_doubles_at_most(flaws, sheaf_doubles_all(0)) == sheaf_first_lanes(SHEAF_DOUBLES);
}

SHEAF_STEP sheaf_words lesser(sheaf_words a, sheaf_words b, bool wide) {
    return wide ? (sheaf_words)sheaf_doubles_min((sheaf_doubles)a, (sheaf_doubles)b)
                : (sheaf_words)sheaf_floats_min((sheaf_floats)a, (sheaf_floats)b);
}

SHEAF_STEP sheaf_words greater(sheaf_words a, sheaf_words b, bool wide) {
    return wide ? (sheaf_words)sheaf_doubles_max((sheaf_doubles)a, (sheaf_doubles)b)
                : (sheaf_words)sheaf_floats_max((sheaf_floats)a, (sheaf_floats)b);
}

SHEAF_STEP const void *real_address(const void *reals, int64_t i, bool wide) {
    return (const char *)reals + (size_t)i * sheaf_real_size(wide);
}

SHEAF_STEP double first_real(sheaf_words vector, bool wide) {
    return wide ? ((sheaf_doubles)vector)[0] : ((sheaf_floats)vector)[0];
}

/* Covers a whole number of vectors of one axis. */
SHEAF_STEP void cover_vectors(sheaf_bounds *bounds, int axis, const void *reals, int64_t count,
                              bool wide) {
    int lanes = wide ? SHEAF_DOUBLES : SHEAF_FLOATS;
    sheaf_words lo = sheaf_words_load(reals), hi = lo;
    for (int64_t i = lanes; i < count; i += lanes) {
        sheaf_words next = sheaf_words_load(real_address(reals, i, wide));
        lo = lesser(lo, next, wide);
        hi = greater(hi, next, wide);
    }
#pragma GCC unroll 4
    for (int apart = SHEAF_FLOATS / 2; apart > wide; apart /= 2) {
        lo = lesser(lo, sheaf_swap_lanes(lo, apart), wide);
        hi = greater(hi, sheaf_swap_lanes(hi, apart), wide);
    }
    bounds->lo[axis] = first_real(lo, wide);
    bounds->hi[axis] = first_real(hi, wide);
}

SHEAF_STEP sheaf_bounds measure_as(const sheaf_columns *points, int64_t begin, int64_t end,
                                   bool wide) {
    sheaf_bounds bounds = sheaf_bounds_empty();
    int64_t whole = (end - begin) & -SHEAF_WIDTH;
    for (int axis = 0; axis < 3 && whole; axis++)
        cover_vectors(&bounds, axis, real_address(points->axis[axis], begin, wide), whole, wide);
    for (int64_t i = begin + whole; i < end; i++)
        for (int axis = 0; axis < 3; axis++) {
            double value = sheaf_real_at(points->axis[axis], i, wide);
            sheaf_bounds_cover(&bounds, axis, value, value);
        }
    return bounds;
}

SHEAF_LOOP sheaf_bounds measure(const sheaf_columns *points, int64_t begin, int64_t end) {
    return points->wide ? measure_as(points, begin, end, true)
                        : measure_as(points, begin, end, false);
}

/* Of sixteen values, those less than a pivot and those no greater. */
typedef struct comparison {
    uint32_t below, through;
} comparison;

SHEAF_STEP comparison compare(const void *reals, int64_t first, int64_t end, double pivot,
                              bool wide) {
    uint32_t from = 0, through = 0, live = sheaf_live_lanes(end - first);
    for (int lane = 0; lane < SHEAF_WIDTH; lane += wide ? SHEAF_DOUBLES : SHEAF_FLOATS) {
        sheaf_words values = sheaf_words_load(real_address(reals, first + lane, wide));
        if (wide) {
            from |= sheaf_doubles_at_most(sheaf_doubles_all(pivot), (sheaf_doubles)values) << lane;
            through |= sheaf_doubles_at_most((sheaf_doubles)values, sheaf_doubles_all(pivot))
                       << lane;
        } else {
            sheaf_floats limit = sheaf_floats_all((float)pivot);
            from |= sheaf_floats_at_most(limit, (sheaf_floats)values) << lane;
            through |= sheaf_floats_at_most((sheaf_floats)values, limit) << lane;
        }
    }
    return (comparison){~from & live, through & live};
}

/* Packs the masked ones of sixteen values. To be exact, a float64 moves as two words. */
SHEAF_STEP void pack_reals(void *to, int64_t at, const void *from, int64_t first, uint32_t mask,
                           bool exactly, bool wide) {
    if (wide && !exactly) {
        sheaf_pack_wide((double *)to + at, (const double *)from + first, SHEAF_WIDTH, mask);
        return;
    }
    sheaf_pack_words((char *)to + (size_t)at * sheaf_real_size(wide),
                     real_address(from, first, wide), wide ? 2 * SHEAF_WIDTH : SHEAF_WIDTH,
                     wide ? (uint32_t)sheaf_spread2(mask) * 3 : mask, exactly);
}

/* Reads sixteen values into vectors. */
SHEAF_STEP void hold(sheaf_words *to, const void *reals, int64_t first, bool wide) {
    const int32_t *words = real_address(reals, first, wide);
    for (int i = 0; i < (1 + wide) * SHEAF_WIDTH / SHEAF_FLOATS; i++)
        to[i] = sheaf_words_load(words + i * SHEAF_FLOATS);
}

enum { FEW_TO_SELECT = 2 * SHEAF_WIDTH };

/* The answer is the value with the most below it, of those with no more than k. */
SHEAF_STEP sheaf_pivot select_by_ranks(const void *values, int64_t count, int64_t k, bool wide) {
    int64_t best = 0; /* The rank, then the index, so that one maximum finds both. */
    for (int64_t i = 0; i < count; i++) {
        double value = sheaf_real_at(values, i, wide);
        int64_t below = __builtin_popcount(compare(values, 0, count, value, wide).below);
        if (count > SHEAF_WIDTH)
            below += __builtin_popcount(compare(values, SHEAF_WIDTH, count, value, wide).below);
        best = sheaf_greatest(best, (below * FEW_TO_SELECT + i) & -(int64_t)(below <= k));
    }
    return (sheaf_pivot){sheaf_real_at(values, best % FEW_TO_SELECT, wide), best / FEW_TO_SELECT};
}

/* The median of three values from scattered places, so that no order of the input is a bad one. */
SHEAF_STEP double guess_median(const void *values, int64_t count, int round, bool wide) {
    double a = sheaf_real_at(values, sheaf_frame_sample(3 * round, count), wide);
    double b = sheaf_real_at(values, sheaf_frame_sample(3 * round + 1, count), wide);
    double c = sheaf_real_at(values, sheaf_frame_sample(3 * round + 2, count), wide);
    double low = a < b ? a : b, high = a > b ? a : b;
    high = high < c ? high : c;
    return low > high ? low : high;
}

/* Quickselect. It packs in place, which is safe because a store never passes what was just read. */
SHEAF_STEP sheaf_pivot select_as(const void *values, int64_t count, int64_t k, void *const spare[2],
                                 bool wide) {
    void *lower = spare[0], *upper = spare[1];
    int64_t dropped_below = 0;
    for (int round = 0; count > FEW_TO_SELECT; round++) {
        double pivot = guess_median(values, count, round, wide);
        int64_t below = 0, above = 0;
        for (int64_t i = 0; i < count; i += SHEAF_WIDTH) {
            sheaf_words held[2 * SHEAF_WIDTH / SHEAF_FLOATS];
            hold(held, values, i, wide);
            comparison c = compare(held, 0, count - i, pivot, wide);
            uint32_t over = ~c.through & sheaf_live_lanes(count - i);
            pack_reals(lower, below, held, 0, c.below, false, wide);
            pack_reals(upper, above, held, 0, over, false, wide);
            below += __builtin_popcount(c.below);
            above += __builtin_popcount(over);
        }
        int64_t through = count - above;
        if (k >= below && k < through)
            return (sheaf_pivot){pivot, dropped_below + below};
        bool is_above = k >= through;
        values = is_above ? upper : lower;
        count = is_above ? above : below;
        k -= is_above ? through : 0;
        dropped_below += is_above ? through : 0;
    }
    sheaf_pivot pivot = select_by_ranks(values, count, k, wide);
    pivot.below += dropped_below;
    return pivot;
}

SHEAF_LOOP sheaf_pivot select_value(const void *values, int64_t count, int64_t k,
                                    void *const spare[2], bool wide) {
    return wide ? select_as(values, count, k, spare, true)
                : select_as(values, count, k, spare, false);
}

SHEAF_STEP void add_rank(sheaf_rank *rank, comparison c) {
    rank->below += __builtin_popcount(c.below);
    rank->through += __builtin_popcount(c.through);
}

SHEAF_STEP void sift_as(const void *values, int64_t count, double low, double high,
                        sheaf_rank ranks[2], void *kept, bool wide) {
    sheaf_rank of_low = {0, 0}, of_high = {0, 0};
    for (int64_t i = 0, packed = 0; i < count; i += SHEAF_WIDTH) {
        comparison with_low = compare(values, i, count, low, wide);
        comparison with_high = compare(values, i, count, high, wide);
        uint32_t between = with_high.below & ~with_low.through;
        pack_reals(kept, packed, values, i, between, false, wide);
        packed += __builtin_popcount(between);
        add_rank(&of_low, with_low);
        add_rank(&of_high, with_high);
    }
    ranks[0] = of_low;
    ranks[1] = of_high;
}

SHEAF_LOOP void sift(const void *values, int64_t count, const double limits[2], sheaf_rank ranks[2],
                     void *kept, bool wide) {
    if (wide)
        sift_as(values, count, limits[0], limits[1], ranks, kept, true);
    else
        sift_as(values, count, limits[0], limits[1], ranks, kept, false);
}

/* Takes the lowest lanes of a mask, up to *allowed of them. */
SHEAF_STEP uint32_t take_lanes(uint32_t mask, int64_t *allowed) {
    if (__builtin_popcount(mask) <= *allowed) {
        *allowed -= __builtin_popcount(mask);
        return mask;
    }
    uint32_t rest = mask;
    for (; *allowed; --*allowed)
        rest &= rest - 1;
    return mask ^ rest;
}

/* Sixteen points. Reading them all before any store lets the reads overlap. */
typedef struct held_points {
    sheaf_words axis[3][2 * SHEAF_WIDTH / SHEAF_FLOATS], ids[SHEAF_WIDTH / SHEAF_FLOATS];
} held_points;

/* What lies past `end` is another range's, so near it the packing is exact. */
SHEAF_STEP int64_t move_lanes(const held_points *from, uint32_t mask, const sheaf_columns *to,
                              int64_t at, int64_t end, bool wide) {
    bool exactly = SHEAF_CHEAP_EXACT_PACK || end - at < SHEAF_WIDTH;
#pragma GCC unroll 3
    for (int axis = 0; axis < 3; axis++)
        pack_reals(to->axis[axis], at, from->axis[axis], 0, mask, exactly, wide);
    return at + sheaf_pack_words(to->ids + at, from->ids, SHEAF_WIDTH, mask, exactly);
}

/* Twelve streams are more than the processor follows across the borders of pages. */
enum { OUT_OF_CACHE = 1024, AHEAD = 4 * SHEAF_WIDTH };

SHEAF_STEP void prefetch_columns(const sheaf_columns *columns, int64_t at, bool wide) {
    for (int axis = 0; axis < 3; axis++)
        __builtin_prefetch(real_address(columns->axis[axis], at, wide));
    __builtin_prefetch(columns->ids + at);
}

SHEAF_STEP void move_as(sheaf_columns from, int64_t begin, int64_t end, sheaf_columns to,
                        const void *values, sheaf_move m, bool wide) {
    for (int64_t i = begin; i < end; i += SHEAF_WIDTH) {
        if (end - i > OUT_OF_CACHE) {
            prefetch_columns(&from, i + 2 * AHEAD, wide);
            prefetch_columns(&to, (i & SHEAF_WIDTH ? m.left : m.right) + AHEAD, wide);
        }
        held_points held;
        for (int axis = 0; axis < 3; axis++)
            hold(held.axis[axis], from.axis[axis], i, wide);
        hold(held.ids, from.ids, i, false);
        comparison c = compare(values, i, end, m.pivot, wide);
        uint32_t left = c.below | take_lanes(c.through & ~c.below & -(m.ties > 0), &m.ties);
        uint32_t right = ~left & sheaf_live_lanes(end - i);
        m.left = move_lanes(&held, left, &to, m.left, m.left_end, wide);
        m.right = move_lanes(&held, right, &to, m.right, m.right_end, wide);
    }
}

SHEAF_LOOP void move(const sheaf_columns *from, int64_t begin, int64_t end, const sheaf_columns *to,
                     sheaf_move m) {
    if (from->wide)
        move_as(*from, begin, end, *to, from->axis[m.axis], m, true);
    else
        move_as(*from, begin, end, *to, from->axis[m.axis], m, false);
}

#define SHEAF_ORDER_LOOPS                                                                          \
    {                                                                                              \
        grid_cells, curve_keys, read_packed, all_finite, measure, select_value, sift, move,        \
            split_node                                                                             \
    }

#endif
