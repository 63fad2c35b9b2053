/* A periodic cell: the formulas that wrap a point into it and shift a point by it, for every
 * device. docs/periodic.md states them for users. */
#ifndef SHEAF_QUERY_LATTICE_H
#define SHEAF_QUERY_LATTICE_H

#include "ball.h"

/* Vectors that are not periodic are zero, and so are their duals. */
typedef struct sheaf_lattice {
    uint32_t periodic; /* A bit for each vector. */
    double cell[3][3];
    double dual[3][3];     /* A place dotted with dual[a] is its coordinate along cell[a]. */
    double dual_length[3]; /* One over the cell's height along each vector. */
    double farthest[3];    /* On each axis, from the origin, of a point that may be wrapped. */
    double most_span;      /* The most heights that a search may reach. */
} sheaf_lattice;

/* A wrapped point's coordinates along the cell are from 0 to 1, give or take this. A point that
 * would miss is refused. */
#define SHEAF_WRAP_SLACK (1.0 / 64)

SHEAF_ANYWHERE_ double sheaf_lattice_along(const sheaf_lattice *lattice, int a,
                                           const double xyz[3]) {
    const double *dual = lattice->dual[a];
    return sheaf_dot(xyz[0], dual[0], xyz[1], dual[1], xyz[2], dual[2]);
}

/* A whole number of each vector. Negating the numbers negates it exactly. */
SHEAF_ANYWHERE_ void sheaf_lattice_move(const sheaf_lattice *lattice, const int32_t cells[3],
                                        double move[3]) {
    for (int k = 0; k < 3; k++)
        move[k] = sheaf_dot(cells[0], lattice->cell[0][k], cells[1], lattice->cell[1][k], cells[2],
                            lattice->cell[2][k]);
}

/* Takes whole cells off a finite point that is within the limit. */
SHEAF_ANYWHERE_ void sheaf_lattice_wrap(const sheaf_lattice *lattice, double xyz[3],
                                        int32_t cells[3]) {
    double move[3];
    for (int a = 0; a < 3; a++)
        cells[a] = (int32_t)floor(sheaf_lattice_along(lattice, a, xyz));
    sheaf_lattice_move(lattice, cells, move);
    for (int k = 0; k < 3; k++)
        xyz[k] -= move[k];
}

SHEAF_ANYWHERE_ bool sheaf_lattice_holds(const sheaf_lattice *lattice, const double xyz[3],
                                         double slack) {
    bool inside = true;
    for (int a = 0; a < 3; a++) {
        double along = sheaf_lattice_along(lattice, a, xyz);
        inside &= along >= -slack && along < 1 + slack;
    }
    return inside;
}

SHEAF_ANYWHERE_ bool sheaf_is_too_far(const sheaf_lattice *lattice, const double xyz[3]) {
    bool too_far = false;
    for (int k = 0; k < 3; k++)
        too_far |= fabs(xyz[k]) > lattice->farthest[k];
    return too_far;
}

/* An image is a shift between wrapped points, packed into one number. Zero is no shift, and images
 * compare as their shifts do, first axis first. */
enum { SHEAF_IMAGE_BITS = 10, SHEAF_IMAGE_BASE = 1 << SHEAF_IMAGE_BITS };

SHEAF_ANYWHERE_ int32_t sheaf_image_of(const int32_t cells[3]) {
    return (cells[0] * SHEAF_IMAGE_BASE + cells[1]) * SHEAF_IMAGE_BASE + cells[2];
}

SHEAF_ANYWHERE_ void sheaf_image_cells(int32_t image, int32_t cells[3]) {
    const int32_t half[3] = {SHEAF_IMAGE_BASE / 2, SHEAF_IMAGE_BASE / 2, SHEAF_IMAGE_BASE / 2};
    int32_t digits = image + sheaf_image_of(half);
    for (int a = 0; a < 3; a++)
        cells[a] = (digits >> (2 - a) * SHEAF_IMAGE_BITS & (SHEAF_IMAGE_BASE - 1)) - half[a];
}

#endif
