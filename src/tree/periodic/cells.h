/* The cells of a batch: as the caller gives them, and as lattices. */
#ifndef SHEAF_TREE_PERIODIC_CELLS_H
#define SHEAF_TREE_PERIODIC_CELLS_H

#include "tree/periodic/lattice.h"
#include "tree/values.h"

SHEAF_C_BEGIN

/* The options of the same names. */
typedef struct sheaf_cells {
    uint32_t periodic;
    double cell[3][3];
    sheaf_array cells, periodic_axes;
} sheaf_cells;

/* Takes them from the options, and checks all but the arrays' counts and values. */
sheaf_status sheaf_cells_read(sheaf_context *ctx, const sheaf_tree_options *options, int dims,
                              sheaf_cells *cells);

static inline bool sheaf_cells_may_repeat(const sheaf_cells *cells) {
    return cells->periodic || cells->periodic_axes.count;
}

static inline bool sheaf_cells_vary(const sheaf_cells *cells) {
    return sheaf_cells_may_repeat(cells) &&
           (cells->cells.count > 9 || cells->periodic_axes.count > 3);
}

/* How many clouds the arrays are for. */
static inline int64_t sheaf_cells_count(const sheaf_cells *cells) {
    return sheaf_greatest(cells->cells.count / 9, cells->periodic_axes.count / 3);
}

/* Whether an array is for all the clouds, or for each. */
static inline bool sheaf_cells_fit(const sheaf_array *array, int64_t each, int64_t clouds) {
    return !array->type || array->count == each || (clouds && array->count == each * clouds);
}

/* Checks the counts and the values. If the clouds have lattices of their own, *each lists them in
 * host scratch and `common` has nothing but the flags that any has. If not, *each is NULL. */
sheaf_status sheaf_cells_to_lattices(sheaf_context *ctx, sheaf_cells cells, int dims,
                                     int64_t clouds, sheaf_lattice *common,
                                     const sheaf_lattice **each);

SHEAF_C_END

/* Returns a cloud's flags, and gives its vectors with the open ones zero. */
SHEAF_SHARED uint32_t sheaf_cell_of(const sheaf_cells *cells, int64_t cloud, double cell[3][3]) {
    const int64_t first = cells->cells.count > 9 ? 9 * cloud : 0;
    const uint8_t *axes = (const uint8_t *)cells->periodic_axes.data;
    uint32_t periodic = 0;
    for (int a = 0; a < 3; a++) {
        const bool repeats = axes ? axes[(cells->periodic_axes.count > 3 ? 3 * cloud : 0) + a] != 0
                                  : (cells->periodic >> a & 1) != 0;
        periodic |= (uint32_t)repeats << a;
        for (int k = 0; k < 3; k++) {
            const double x = cells->cells.count ? sheaf_float_at(&cells->cells, first + 3 * a + k)
                                                : cells->cell[a][k];
            cell[a][k] = repeats ? x : 0;
        }
    }
    return periodic;
}

#endif
