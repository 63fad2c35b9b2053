/* Checking a periodic cell, and finding its duals by the formula in docs/periodic.md. */
#include "tree/periodic/lattice.h"

#include "core/error.h"

#include <string.h>

#define LONGEST 0x1p200   /* Up to four lengths are multiplied together. */
#define MOST_SHEAR 0x1p16 /* A vector's length over the cell's height along it. */

static double dot(const double a[3], const double b[3]) {
    return sheaf_dot(a[0], b[0], a[1], b[1], a[2], b[2]);
}

static double length_of(const double v[3]) {
    return hypot(hypot(v[0], v[1]), v[2]);
}

/* The cross product of the two vectors that follow vector a. */
static void cross_others(double vectors[3][3], int a, double product[3]) {
    const double *u = vectors[(a + 1) % 3], *v = vectors[(a + 2) % 3];
    for (int k = 0; k < 3; k++)
        product[k] = u[(k + 1) % 3] * v[(k + 2) % 3] - u[(k + 2) % 3] * v[(k + 1) % 3];
}

static sheaf_status check_vector(const double v[3], int a, int dims, sheaf_error *error) {
    if (a >= dims)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "periodic has the flag of axis %c, but the points have %d dimensions",
                          "xyz"[a], dims);
    for (int k = 0; k < 3; k++) {
        if (!isfinite(v[k]))
            return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "cell[%d][%d] is %g, but must be finite",
                              a, k, v[k]);
        if (k >= dims && v[k] != 0)
            return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                              "cell[%d][%d] is %g, but must be 0: the points have %d dimensions", a,
                              k, v[k], dims);
    }
    double length = length_of(v);
    if (length == 0)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "the cell is singular: cell[%d] is periodic, but has no length", a);
    if (length < 1 / LONGEST || length > LONGEST)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "cell[%d] has length %g, but must have one from 2^-200 to 2^200", a,
                          length);
    return SHEAF_OK;
}

/* Returns false if the volume is so small that the duals may be nothing but rounding error. A cell
 * within the limit on shear has more. */
static bool find_duals(sheaf_lattice *lattice) {
    if (__builtin_popcount(lattice->periodic) == 1) {
        int a = __builtin_ctz(lattice->periodic);
        for (int k = 0; k < 3; k++)
            lattice->dual[a][k] = lattice->cell[a][k] / dot(lattice->cell[a], lattice->cell[a]);
        return true;
    }
    double basis[3][3], normals[3][3], least_volume = 1 / (2 * MOST_SHEAR * MOST_SHEAR);
    memcpy(basis, lattice->cell, sizeof basis);
    for (int a = 0; a < 3; a++)
        if (!(lattice->periodic >> a & 1))
            cross_others(basis, a, basis[a]);
    for (int a = 0; a < 3; a++) {
        cross_others(basis, a, normals[a]);
        least_volume *= length_of(basis[a]);
    }
    double volume = dot(basis[0], normals[0]);
    for (int a = 0; a < 3; a++)
        for (int k = 0; k < 3 && lattice->periodic >> a & 1; k++)
            lattice->dual[a][k] = normals[a][k] / volume;
    return fabs(volume) > least_volume;
}

sheaf_status sheaf_lattice_make(const sheaf_tree_options *options, int dims, sheaf_lattice *lattice,
                                sheaf_error *error) {
    *lattice = (sheaf_lattice){.periodic = options->periodic};
    if (!options->periodic)
        return SHEAF_OK;
    if (options->periodic > SHEAF_PERIODIC_XYZ)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "periodic is %u, which is not a set of SHEAF_PERIODIC_ flags",
                          options->periodic);
    for (int a = 0; a < 3; a++)
        if (options->periodic >> a & 1) {
            SHEAF_TRY(check_vector(options->cell[a], a, dims, error));
            memcpy(lattice->cell[a], options->cell[a], sizeof lattice->cell[a]);
        }
    bool sound = find_duals(lattice);
    for (int a = 0; a < 3; a++) {
        lattice->dual_length[a] = sqrt(dot(lattice->dual[a], lattice->dual[a]));
        sound &= length_of(lattice->cell[a]) * lattice->dual_length[a] <= MOST_SHEAR;
    }
    if (!sound)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "the cell is singular: its height along a periodic vector is under "
                          "2^-16 of that vector's length");
    return SHEAF_OK;
}
