/* How far apart two places are, in any number of dimensions and any p-norm, and in a rectangular
 * periodic box. docs/search.md states the formula for users.
 *
 * The gaps along the axes are folded into a size, which is compared with the size of the radius.
 * With a norm of 2 a size is a square. As in ball.h every step is monotonic, so applying the
 * formula to the least or greatest gaps to a box bounds it for all the points inside. */
#ifndef SHEAF_SEARCH_SHAPE_MEASURE_H
#define SHEAF_SEARCH_SHAPE_MEASURE_H

#include "tree/tree.h"

typedef enum sheaf_norm {
    SHEAF_NORM_SQUARES,  /* p = 2. */
    SHEAF_NORM_SUM,      /* p = 1. */
    SHEAF_NORM_GREATEST, /* p = infinity. */
    SHEAF_NORM_POWERS    /* Any other, by pow. */
} sheaf_norm;

typedef struct sheaf_measure {
    /* Whether it is anything but the formula of ball.h, which is all that a GPU has. */
    bool general;
    sheaf_norm norm;
    int32_t dims;
    double p;
    /* A size that is more than another's estimate times `slack`, plus `floor`, comes after it. */
    double slack, floor;
    const double *boxsize;           /* Or NULL. */
    const struct sheaf_sides *nodes; /* The tree's, on the CPU. */
} sheaf_measure;

/* Vectors estimate a power from below, as 2 to the p times a logarithm. These cover the errors in
 * the logarithm and the exponent, with as much again to spare. Exponents stay within the last. */
#define SHEAF_LOG_MARGIN 0x1p-15
#define SHEAF_EXPONENT_MARGIN 0x1p-16
#define SHEAF_MOST_EXPONENT 1000

/* An estimate from here up may stand for any greater size. */
#define SHEAF_SURE_ESTIMATE 0x1p999

/* `p` has been checked. */
sheaf_measure sheaf_measure_of(const sheaf_tree *tree, double p);

/* These two are constants in a GPU's code. */
SHEAF_SHARED bool sheaf_is_general(const sheaf_measure *measure) {
#ifdef __CUDACC__
    (void)measure;
    return false;
#else
    return measure->general;
#endif
}

SHEAF_SHARED sheaf_norm sheaf_norm_of(const sheaf_measure *measure) {
    return sheaf_is_general(measure) ? measure->norm : SHEAF_NORM_SQUARES;
}

/* Of a radius, or of one gap. */
SHEAF_SHARED double sheaf_size_of(const sheaf_measure *measure, double length) {
    sheaf_norm norm = sheaf_norm_of(measure);
    return norm == SHEAF_NORM_SQUARES  ? length * length
           : norm == SHEAF_NORM_POWERS ? pow(fabs(length), measure->p)
                                       : fabs(length);
}

SHEAF_SHARED double sheaf_distance_of(const sheaf_measure *measure, double size) {
    sheaf_norm norm = sheaf_norm_of(measure);
    return norm == SHEAF_NORM_SQUARES  ? sqrt(size)
           : norm == SHEAF_NORM_POWERS ? pow(size, 1 / measure->p)
                                       : size;
}

#endif
