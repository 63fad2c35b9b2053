/* A *cell* is consecutive points that are yet to be split at medians. A split measures it, selects
 * the median on its widest axis, and moves the points to the other of two sets of columns, keeping
 * their order on each side. */
#ifndef SHEAF_TREE_BUILD_CELL_CPU_H
#define SHEAF_TREE_BUILD_CELL_CPU_H

#include "tree/build/build_cpu.h"

typedef struct sheaf_cell {
    int64_t begin, end; /* In the columns. */
    int side;           /* Which columns hold its points. */
} sheaf_cell;

typedef struct sheaf_splitter {
    const sheaf_build *build;
    sheaf_columns sides[2];
    int64_t origin; /* The position at which the columns start, which is a leaf's first. */
    bool ragged;    /* Whether the first cells begin and end anywhere, as piles and clouds do. */
} sheaf_splitter;

/* Of one set of columns. */
size_t sheaf_side_bytes(int64_t count, bool wide);
sheaf_columns sheaf_side_in(char *memory, int64_t count, bool wide);

static inline void *sheaf_column_at(const sheaf_splitter *s, int side, int axis, int64_t at) {
    return (char *)s->sides[side].axis[axis] + (size_t)at * sheaf_real_size(s->sides[side].wide);
}

/* Where a cell of more than one leaf is split. */
int64_t sheaf_cell_middle(const sheaf_splitter *s, sheaf_cell c);

/* The value of some rank. It works in the cell's room in the other columns, which is free until the
 * points move there. */
static inline sheaf_pivot sheaf_cell_select(const sheaf_splitter *s, sheaf_cell c,
                                            const void *values, int64_t count, int64_t rank) {
    void *const spare[2] = {sheaf_column_at(s, !c.side, 1, c.begin),
                            sheaf_column_at(s, !c.side, 2, c.begin)};
    return s->build->loops->select(values, count, rank, spare, s->build->tree.wide);
}

/* Splits a cell down to leaves, on one thread, and writes them and their ids to the tree. Unless it
 * is whole leaves or lies within one, it spoils the columns for a leaf's width past its end. */
void sheaf_cell_finish(const sheaf_splitter *s, sheaf_cell c);

#endif
