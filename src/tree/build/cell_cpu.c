#include "tree/build/cell_cpu.h"

/* Columns of one length that start a whole number of pages apart would compete for cache sets. */
static size_t column_bytes(int64_t count, size_t size) {
    enum { PAGE = 4096, STAGGER = 512 };
    return (size_t)sheaf_round_up(count * (int64_t)size, PAGE) + STAGGER;
}

size_t sheaf_side_bytes(int64_t count, bool wide) {
    return 3 * column_bytes(count, sheaf_real_size(wide)) + column_bytes(count, sizeof(int32_t));
}

sheaf_columns sheaf_side_in(char *memory, int64_t count, bool wide) {
    size_t reals = column_bytes(count, sheaf_real_size(wide));
    return (sheaf_columns){
        {memory, memory + reals, memory + 2 * reals}, (int32_t *)(memory + 3 * reals), wide};
}

/* A ragged cell is split at the roundest position in its middle half. So nearly every node becomes
 * one cell, and the odd points at either end stay close together instead of forming a thin slab. */
int64_t sheaf_cell_middle(const sheaf_splitter *s, sheaf_cell c) {
    int64_t count = c.end - c.begin;
    if (!s->ragged)
        return c.begin + sheaf_kd_left(count, SHEAF_WIDTH);
    int64_t low = s->origin + c.begin + count / 4, high = s->origin + c.end - 1 - count / 4;
    int bits = 63 - __builtin_clzll((uint64_t)(low ^ high));
    return bits < SHEAF_WIDTH_BITS ? sheaf_round_up(c.begin + 1, SHEAF_WIDTH)
                                   : (high >> bits << bits) - s->origin;
}

static inline void write_lanes(const sheaf_splitter *s, sheaf_cell c, size_t count, bool wide) {
    const sheaf_layout *tree = &s->build->tree;
    size_t position = (size_t)(s->origin + c.begin), real = sheaf_real_size(wide);
    char *leaf = sheaf_leaf_at(tree, (int64_t)(position / SHEAF_WIDTH), wide);
    for (int axis = 0; axis < 3; axis++)
        memcpy(leaf + ((size_t)axis * SHEAF_WIDTH + position % SHEAF_WIDTH) * real,
               sheaf_column_at(s, c.side, axis, c.begin), count * real);
    memcpy(tree->ids + position, s->sides[c.side].ids + c.begin, count * sizeof *tree->ids);
}

static void write_leaf(const sheaf_splitter *s, sheaf_cell c) {
    bool wide = s->build->tree.wide;
    if (c.end - c.begin < SHEAF_WIDTH)
        write_lanes(s, c, (size_t)(c.end - c.begin), wide);
    else if (wide)
        write_lanes(s, c, SHEAF_WIDTH, true);
    else
        write_lanes(s, c, SHEAF_WIDTH, false);
}

void sheaf_cell_finish(const sheaf_splitter *s, sheaf_cell c) {
    const sheaf_order_loops *loops = s->build->loops;
    const sheaf_layout *tree = &s->build->tree;
    while (c.end > sheaf_round_up(c.begin + 1, SHEAF_WIDTH)) {
        sheaf_bounds bounds = loops->measure(&s->sides[c.side], c.begin, c.end);
        int64_t position = s->origin + c.begin;
        if (c.end - c.begin == SHEAF_BATCH && position % SHEAF_WIDTH == 0 &&
            loops->split_node(&s->sides[c.side], c.begin, &bounds,
                              sheaf_leaf_at(tree, position / SHEAF_WIDTH, tree->wide),
                              tree->ids + position)) {
            if (position % SHEAF_BATCH == 0)
                sheaf_build_box_early(s->build, position / SHEAF_BATCH);
            return;
        }
        int axis = sheaf_widest_axis(&bounds);
        int64_t middle = sheaf_cell_middle(s, c), share = middle - c.begin;
        sheaf_pivot median = sheaf_cell_select(s, c, sheaf_column_at(s, c.side, axis, c.begin),
                                               c.end - c.begin, share);
        loops->move(
            &s->sides[c.side], c.begin, c.end, &s->sides[!c.side],
            (sheaf_move){axis, median.value, share - median.below, c.begin, middle, middle, c.end});
        /* The right side goes first, since the left may spoil what follows it. */
        sheaf_cell_finish(s, (sheaf_cell){middle, c.end, !c.side});
        c = (sheaf_cell){c.begin, middle, !c.side};
    }
    write_leaf(s, c);
}
