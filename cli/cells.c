#include "cells.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { CELL_NUMBERS = MAX_DIMS * MAX_DIMS };

static uint32_t axes_of_flags(const request *r, int dims) {
    return given(PERIODIC) ? r->periodic : (1U << dims) - 1;
}

/* `numbers` are a length for each dimension, or a vector for each. `cell` starts as zeros. */
static outcome fill_cell(flag_id id, const double *numbers, bool lengths, int dims, double *cell) {
    for (int i = 0; i < (lengths ? dims : dims * dims); i++) {
        if (lengths && numbers[i] < 0)
            return FAIL("%s %s: the length %g is negative", flags[id].name, flags[id].given,
                        numbers[i]);
        cell[(lengths ? i : i / dims) * MAX_DIMS + i % dims] = numbers[i];
    }
    return DONE;
}

static outcome take_cell(const request *r, inputs *in, sheaf_tree_options *tree) {
    int dims = in->dims;
    if (r->cell_numbers != dims && r->cell_numbers != dims * dims)
        return FAIL("--cell %s: %s is %d-D, so its cell is %d lengths or %d numbers, not %d",
                    flags[CELL].given, flags[CLOUD].given, dims, dims, dims * dims,
                    r->cell_numbers);
    double cell[CELL_NUMBERS] = {0};
    TRY(fill_cell(CELL, r->cell, r->cell_numbers == dims, dims, cell));
    memcpy(tree->cell, cell, sizeof cell);
    in->periodic = tree->periodic = axes_of_flags(r, dims);
    return DONE;
}

static bool are_zeros(const double *numbers, int count) {
    while (count && numbers[count - 1] == 0)
        count--;
    return !count;
}

/* Gives each of so many clouds a cell of zeros, with no periodic axis. */
static outcome allocate_cells(inputs *in, int64_t clouds, sheaf_tree_options *tree) {
    in->cells = calloc((size_t)clouds, CELL_NUMBERS * sizeof *in->cells);
    in->periodic_axes = calloc((size_t)clouds, MAX_DIMS);
    if (!in->cells || !in->periodic_axes)
        return FAIL("out of memory for %" PRId64 " cells", clouds);
    tree->cells = sheaf_host_array(in->cells, clouds * CELL_NUMBERS, SHEAF_FLOAT64);
    tree->periodic_axes = sheaf_host_array(in->periodic_axes, clouds * MAX_DIMS, SHEAF_UINT8);
    return DONE;
}

static void set_axis(inputs *in, int64_t cloud, int axis, bool repeats) {
    in->periodic_axes[cloud * MAX_DIMS + axis] = repeats;
    if (repeats)
        in->periodic |= 1U << axis;
}

/* A table has no pbc, so a vector of zeros stands for an open axis. */
static outcome take_table(const request *r, inputs *in, sheaf_tree_options *tree) {
    int dims = in->dims;
    int64_t clouds = in->batches ? in->batches : 1, rows = sheaf_table_rows(in->tables[CELLS]);
    if (rows != clouds && rows != clouds * dims)
        return FAIL("--cells %s: has %" PRId64 " rows, but needs one of lengths, or %d of vectors, "
                    "for each of the %" PRId64 " clouds of %s",
                    flags[CELLS].given, rows, dims, clouds, flags[CLOUD].given);
    TRY(allocate_cells(in, clouds, tree));
    const double *numbers = sheaf_table_values(in->tables[CELLS]);
    for (int64_t c = 0; c < clouds; c++, numbers += rows / clouds * dims) {
        double *cell = in->cells + c * CELL_NUMBERS;
        TRY(fill_cell(CELLS, numbers, rows == clouds, dims, cell));
        for (int axis = 0; axis < dims; axis++, cell += MAX_DIMS)
            set_axis(in, c, axis, axes_of_flags(r, dims) >> axis & 1 && !are_zeros(cell, dims));
    }
    return DONE;
}

static outcome refuse_frame(const inputs *in, int64_t frame) {
    char which[64] = "";
    if (in->frames[CLOUD])
        snprintf(which, sizeof which, "frame %" PRId64 " (counting from 0) ", frame);
    return FAIL("%s: %sis periodic, but has no Lattice in %d-D: give --cell, or --periodic none",
                flags[CLOUD].given, which, in->dims);
}

/* --periodic takes the place of each frame's pbc, but leaves the molecules among them open. */
static outcome take_frames(const request *r, inputs *in, sheaf_tree_options *tree) {
    sheaf_frames file = sheaf_cloud_frames(in->clouds[CLOUD]);
    if (in->frames[CLOUD] && given(BATCHES))
        return FAIL("--batches: cannot go with the cells of the frames of %s: give --cell, "
                    "--cells or --periodic none",
                    flags[CLOUD].given);
    TRY(allocate_cells(in, file.count, tree));
    memcpy(in->cells, file.cells, (size_t)file.count * CELL_NUMBERS * sizeof *in->cells);
    for (int64_t f = 0; f < file.count; f++) {
        bool has_cell = !are_zeros(file.cells + f * CELL_NUMBERS, CELL_NUMBERS);
        for (int axis = 0; axis < MAX_DIMS; axis++) {
            bool repeats = given(PERIODIC)
                               ? r->periodic >> axis & 1 && (has_cell || file.count == 1)
                               : file.periodic_axes[f * MAX_DIMS + axis];
            if (repeats && (!has_cell || in->dims != MAX_DIMS))
                return refuse_frame(in, f);
            set_axis(in, f, axis, repeats);
        }
    }
    /* A distributed search takes one cell only in this form. */
    if (file.count == 1) {
        tree->cells = tree->periodic_axes = (sheaf_array){0};
        tree->periodic = in->periodic;
        memcpy(tree->cell, file.cells, sizeof tree->cell);
    }
    return DONE;
}

outcome choose_cells(const request *r, inputs *in, sheaf_tree_options *tree) {
    const sheaf_cloud_details *file = &in->details[CLOUD];
    if (given(BOXES)) /* They hold the points where those lie. */
        return DONE;
    if (given(CELL))
        return take_cell(r, in, tree);
    if (given(CELLS))
        return take_table(r, in, tree);
    if (!file->has_cell && (r->periodic || given(NEAREST_IMAGE)))
        return MISUSE("%s: needs --cell, since %s has none",
                      flags[r->periodic ? PERIODIC : NEAREST_IMAGE].name, flags[CLOUD].given);
    return (given(PERIODIC) ? r->periodic : file->periodic) ? take_frames(r, in, tree) : DONE;
}
