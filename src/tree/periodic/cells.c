#include "tree/periodic/cells.h"

#include <inttypes.h>
#include <string.h>

#define REFUSE(...) SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, __VA_ARGS__)

sheaf_status sheaf_cells_read(sheaf_context *ctx, const sheaf_tree_options *options, int dims,
                              sheaf_cells *cells) {
    *cells = (sheaf_cells){.periodic = options->periodic,
                           .cells = options->cells,
                           .periodic_axes = options->periodic_axes};
    memcpy(cells->cell, options->cell, sizeof cells->cell);
    if (sheaf_array_is_given(&cells->cells))
        SHEAF_TRY(sheaf_values_check(ctx, &cells->cells, SHEAF_REALS, "cells"));
    if (sheaf_array_is_given(&cells->periodic_axes)) {
        if (cells->periodic)
            return REFUSE("periodic_axes takes the place of periodic, which must then be 0");
        SHEAF_TRY(sheaf_values_check(ctx, &cells->periodic_axes, SHEAF_BYTES, "periodic_axes"));
    }
    if (cells->periodic > SHEAF_PERIODIC_XYZ)
        return REFUSE("periodic is %u, which is not a set of SHEAF_PERIODIC_ flags",
                      cells->periodic);
    if (dims > 3 && sheaf_cells_may_repeat(cells))
        return REFUSE("points: dims is %d, but a periodic cell takes 1, 2 or 3", dims);
    return SHEAF_OK;
}

static sheaf_status fetch(sheaf_context *ctx, sheaf_array *array, int each, int64_t clouds,
                          const char *name) {
    if (!sheaf_cells_fit(array, each, clouds))
        return REFUSE("%s: count is %" PRId64 ", but must be %d for all clouds, or %d for each of "
                      "the %" PRId64,
                      name, array->count, each, each, sheaf_greatest(clouds, 1));
    return sheaf_values_bring(ctx, array, SHEAF_MEMORY_HOST, name);
}

sheaf_status sheaf_cells_to_lattices(sheaf_context *ctx, sheaf_cells cells, int dims,
                                     int64_t clouds, sheaf_lattice *common,
                                     const sheaf_lattice **each) {
    *each = NULL;
    *common = (sheaf_lattice){0};
    SHEAF_TRY(fetch(ctx, &cells.cells, 9, clouds, "cells"));
    SHEAF_TRY(fetch(ctx, &cells.periodic_axes, 3, clouds, "periodic_axes"));
    if (!sheaf_cells_may_repeat(&cells))
        return SHEAF_OK;
    const bool vary = sheaf_cells_vary(&cells);
    sheaf_lattice *made =
        vary ? sheaf_scratch(ctx, SHEAF_MEMORY_HOST, (size_t)clouds * sizeof *made, "cells")
             : common;
    if (!made)
        return SHEAF_ERROR_MEMORY;
    for (int64_t c = 0; c < (vary ? clouds : 1); c++) {
        double cell[3][3];
        const uint32_t periodic = sheaf_cell_of(&cells, c, cell);
        SHEAF_TRY(sheaf_lattice_make((const double(*)[3])cell, periodic, dims, vary ? c : -1,
                                     &made[c], &ctx->error));
        common->periodic |= periodic;
    }
    *each = vary && common->periodic ? made : NULL;
    return SHEAF_OK;
}
