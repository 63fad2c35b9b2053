/* Saying what is wrong with a periodic cell. */
#include "core/error.h"
#include "tree/periodic/basis.h"

#include <inttypes.h>
#include <string.h>

static sheaf_status refuse(const double cell[3][3], int dims, int64_t cloud,
                           sheaf_cell_verdict verdict, sheaf_error *error) {
    const int a = verdict.vector, k = verdict.axis;
    const double length = hypot(hypot(cell[a][0], cell[a][1]), cell[a][2]);
    char whose[40] = "";
    if (cloud >= 0)
        (void)snprintf(whose, sizeof whose, "cloud %" PRId64 ": ", cloud);
#define REFUSE(words, ...) SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "%s" words, whose, __VA_ARGS__)
    if (verdict.flaw == SHEAF_CELL_EXTRA_VECTOR)
        return REFUSE("periodic has the flag of axis %c, but the points have %d dimensions",
                      "xyz"[a], dims);
    if (verdict.flaw == SHEAF_CELL_NOT_FINITE)
        return REFUSE("cell[%d][%d] is %g, but must be finite", a, k, cell[a][k]);
    if (verdict.flaw == SHEAF_CELL_EXTRA_AXIS)
        return REFUSE("cell[%d][%d] is %g, but must be 0: the points have %d dimensions", a, k,
                      cell[a][k], dims);
    if (verdict.flaw == SHEAF_CELL_SINGULAR)
        return REFUSE("the cell is singular: its height along a periodic vector is under 2^-%d of "
                      "that vector's length",
                      ilogb(SHEAF_MOST_SHEAR));
    if (length == 0)
        return REFUSE("the cell is singular: cell[%d] is periodic, but has no length", a);
    return REFUSE("cell[%d] has length %g, but must have one from 2^-200 to 2^200", a, length);
}

sheaf_status sheaf_lattice_make(const double cell[3][3], uint32_t periodic, int dims, int64_t cloud,
                                sheaf_lattice *lattice, sheaf_error *error) {
    if (periodic > SHEAF_PERIODIC_XYZ)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "periodic is %u, which is not a set of SHEAF_PERIODIC_ flags", periodic);
    memset(lattice, 0, sizeof *lattice);
    lattice->periodic = periodic;
    for (int a = 0; a < 3; a++)
        if (periodic >> a & 1)
            memcpy(lattice->cell[a], cell[a], sizeof lattice->cell[a]);
    sheaf_basis basis;
    sheaf_cell_verdict verdict = sheaf_lattice_complete(lattice, dims, &basis);
    return verdict.flaw ? refuse(cell, dims, cloud, verdict, error) : SHEAF_OK;
}
