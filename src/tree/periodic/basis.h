/* From a cell to its lattice, by the formula in docs/periodic.md, and to a reduced basis of that
 * lattice. Every device gets the same bits. */
#ifndef SHEAF_TREE_PERIODIC_BASIS_H
#define SHEAF_TREE_PERIODIC_BASIS_H

#include "tree/periodic/lattice.h"

/* A search may reach this many heights of the reduced cell. In the caller's cell that may be more,
 * up to what an image can hold. */
enum { SHEAF_MOST_SPAN = 100, SHEAF_MOST_SKEWED_SPAN = 500 };

typedef enum sheaf_cell_flaw {
    SHEAF_CELL_SOUND,
    SHEAF_CELL_EXTRA_VECTOR, /* A vector is periodic, but the points lack its axis. */
    SHEAF_CELL_NOT_FINITE,
    SHEAF_CELL_EXTRA_AXIS, /* A vector leaves the points' space. */
    SHEAF_CELL_LENGTH,
    SHEAF_CELL_SINGULAR
} sheaf_cell_flaw;

typedef struct sheaf_cell_verdict {
    sheaf_cell_flaw flaw;
    int vector, axis;
} sheaf_cell_verdict;

/* Short and nearly square vectors for the same lattice, among which few shifts are tried in vain.
 */
typedef struct sheaf_basis {
    int32_t shifts[3][3]; /* Each vector, in the caller's. */
    double vectors[3][3], dual[3][3], dual_length[3];
} sheaf_basis;

SHEAF_SHARED double sheaf_inner(const double a[3], const double b[3]) {
    return sheaf_dot(a[0], b[0], a[1], b[1], a[2], b[2]);
}

/* The cross product of the two vectors that follow vector a. */
SHEAF_SHARED void sheaf_cross_others(double vectors[3][3], int a, double product[3]) {
    const double *u = vectors[(a + 1) % 3], *v = vectors[(a + 2) % 3];
    for (int k = 0; k < 3; k++)
        product[k] = sheaf_product(u[(k + 1) % 3], v[(k + 2) % 3]) -
                     sheaf_product(u[(k + 2) % 3], v[(k + 1) % 3]);
}

#define SHEAF_MOST_SHEAR 0x1p16 /* A vector's length over the cell's height along it. */

/* Returns false if the cell is past the limit on shear. */
SHEAF_SHARED bool sheaf_find_duals(double cell[3][3], uint32_t periodic, double dual[3][3],
                                   double dual_length[3]) {
    const bool lone = !(periodic & (periodic - 1));
    double basis[3][3], normals[3][3], squares[3];
    /* Under this volume the duals may be nothing but rounding error. A cell within the limit has
     * more. */
    double least_volume = 1 / (2 * SHEAF_MOST_SHEAR * SHEAF_MOST_SHEAR);
    for (int a = 0; a < 3; a++) {
        for (int k = 0; k < 3; k++)
            basis[a][k] = cell[a][k];
        if (!(periodic >> a & 1))
            sheaf_cross_others(cell, a, basis[a]);
        squares[a] = sheaf_inner(basis[a], basis[a]);
        least_volume *= sqrt(squares[a]);
    }
    for (int a = 0; a < 3; a++)
        sheaf_cross_others(basis, a, normals[a]);
    const double volume = sheaf_inner(basis[0], normals[0]);
    bool sound = lone || fabs(volume) > least_volume;
    for (int a = 0; a < 3; a++) {
        for (int k = 0; k < 3; k++)
            dual[a][k] = !(periodic >> a & 1)
                             ? 0
                             : (lone ? cell[a][k] : normals[a][k]) / (lone ? squares[a] : volume);
        dual_length[a] = sqrt(sheaf_inner(dual[a], dual[a]));
        sound &= sqrt(squares[a]) * dual_length[a] <= SHEAF_MOST_SHEAR;
    }
    return sound;
}

/* Takes multiples of the two vectors that follow vector a off it, if that shortens it. */
SHEAF_SHARED bool sheaf_shorten(sheaf_basis *basis, int a, double next, double last) {
    const int b = (a + 1) % 3, c = (a + 2) % 3;
    double vector[3], shift[3];
    bool small = true;
    for (int k = 0; k < 3; k++) {
        vector[k] = sheaf_dot(1, basis->vectors[a][k], -next, basis->vectors[b][k], -last,
                              basis->vectors[c][k]);
        shift[k] = basis->shifts[a][k] - next * basis->shifts[b][k] - last * basis->shifts[c][k];
        small &= fabs(shift[k]) <= 0x1p12;
    }
    if (!small ||
        !(sheaf_inner(vector, vector) < 0.99 * sheaf_inner(basis->vectors[a], basis->vectors[a])))
        return false;
    for (int k = 0; k < 3; k++) {
        basis->vectors[a][k] = vector[k];
        basis->shifts[a][k] = (int32_t)shift[k];
    }
    return true;
}

/* How many times vector b is in vector a. */
SHEAF_SHARED double sheaf_times_in(const sheaf_basis *basis, int a, int b) {
    const double along = sheaf_inner(basis->vectors[a], basis->vectors[b]);
    const double square = sheaf_inner(basis->vectors[b], basis->vectors[b]);
    return 2 * fabs(along) > square ? rint(along / square) : 0;
}

SHEAF_SHARED void sheaf_basis_copy(const sheaf_lattice *lattice, sheaf_basis *basis) {
    for (int a = 0; a < 3; a++) {
        basis->dual_length[a] = lattice->dual_length[a];
        for (int k = 0; k < 3; k++) {
            basis->shifts[a][k] = a == k;
            basis->vectors[a][k] = lattice->cell[a][k];
            basis->dual[a][k] = lattice->dual[a][k];
        }
    }
}

/* Each vector is shortened by the others, alone and then together, until none can be. */
SHEAF_SHARED void sheaf_basis_reduce(const sheaf_lattice *lattice, sheaf_basis *basis) {
    sheaf_basis_copy(lattice, basis);
    /* A cell with little shear has nothing to gain. */
    double shear = 1;
    for (int a = 0; a < 3; a++)
        if (lattice->periodic >> a & 1)
            shear *= sheaf_inner(lattice->cell[a], lattice->cell[a]) *
                     sheaf_inner(lattice->dual[a], lattice->dual[a]);
    if (shear < 4)
        return;
    for (bool shorter = true; shorter;) {
        shorter = false;
        for (int a = 0; a < 3; a++) {
            shorter |= sheaf_shorten(basis, a, sheaf_times_in(basis, a, (a + 1) % 3), 0);
            shorter |= sheaf_shorten(basis, a, 0, sheaf_times_in(basis, a, (a + 2) % 3));
            for (int signs = 0; signs < 4 && lattice->periodic == SHEAF_PERIODIC_XYZ; signs++)
                shorter |= sheaf_shorten(basis, a, signs & 1 ? 1 : -1, signs & 2 ? 1 : -1);
        }
    }
    sheaf_find_duals(basis->vectors, lattice->periodic, basis->dual, basis->dual_length);
}

SHEAF_SHARED double sheaf_greatest_of(const double three[3]) {
    return sheaf_greater(sheaf_greater(three[0], three[1]), three[2]);
}

SHEAF_SHARED sheaf_cell_verdict sheaf_vector_judge(const double vector[3], int a, int dims) {
    sheaf_cell_verdict verdict = {a >= dims ? SHEAF_CELL_EXTRA_VECTOR : SHEAF_CELL_SOUND, a, 0};
    for (int k = 0; k < 3 && !verdict.flaw; k++) {
        verdict.axis = k;
        verdict.flaw = !(fabs(vector[k]) < (double)INFINITY) ? SHEAF_CELL_NOT_FINITE
                       : k >= dims && vector[k] != 0         ? SHEAF_CELL_EXTRA_AXIS
                                                             : SHEAF_CELL_SOUND;
    }
    const double square = sheaf_inner(vector, vector); /* Up to four lengths are multiplied. */
    if (!verdict.flaw && !(square >= 0x1p-400 && square <= 0x1p400))
        verdict.flaw = SHEAF_CELL_LENGTH;
    return verdict;
}

/* Completes a lattice that has its flags and its vectors, of which the open ones are zero. */
SHEAF_SHARED sheaf_cell_verdict sheaf_lattice_complete(sheaf_lattice *lattice, int dims,
                                                       sheaf_basis *basis) {
    sheaf_cell_verdict verdict = {SHEAF_CELL_SOUND, 0, 0};
    for (int a = 0; a < 3 && !verdict.flaw; a++)
        if (lattice->periodic >> a & 1)
            verdict = sheaf_vector_judge(lattice->cell[a], a, dims);
    if (!verdict.flaw &&
        !sheaf_find_duals(lattice->cell, lattice->periodic, lattice->dual, lattice->dual_length))
        verdict.flaw = SHEAF_CELL_SINGULAR;
    if (verdict.flaw)
        return verdict;
    sheaf_basis_reduce(lattice, basis);
    const double most_dual = sheaf_greatest_of(lattice->dual_length);
    const double least_height = lattice->periodic ? 1 / most_dual : 0;
    for (int k = 0; k < 3; k++) {
        bool matters =
            lattice->dual[0][k] != 0 || lattice->dual[1][k] != 0 || lattice->dual[2][k] != 0;
        lattice->farthest[k] = matters ? 0x1p28 * least_height : (double)INFINITY;
    }
    const double reduced_dual = sheaf_greatest_of(basis->dual_length);
    lattice->most_span = reduced_dual < most_dual
                             ? sheaf_lesser(floor(SHEAF_MOST_SPAN * (most_dual / reduced_dual)),
                                            SHEAF_MOST_SKEWED_SPAN)
                             : (double)SHEAF_MOST_SPAN;
    return verdict;
}

#endif
