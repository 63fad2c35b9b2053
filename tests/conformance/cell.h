/* The oracle's periodic cell, written from the formulas of docs/periodic.md. */
#ifndef CONFORMANCE_CELL_H
#define CONFORMANCE_CELL_H

#include "clouds.h"

typedef struct unit_cell {
    uint32_t periodic;   /* SHEAF_PERIODIC_ flags. */
    double vector[3][3]; /* Zero unless periodic, as are their duals. */
    double dual[3][3];
} unit_cell;

/* Reads only the periodic vectors. */
unit_cell cell_of(uint32_t periodic, const double vectors[3][3]);
unit_cell cell_of_cube(uint32_t periodic, double side);

/* The least distance between two opposite faces. */
double cell_height(const unit_cell *c);

/* A point, less the whole cells that it was from the origin. */
typedef struct wrapped {
    double at[3];
    int32_t cells[3];
} wrapped;

/* A point that is not finite stays as it is. */
wrapped cell_wrap(const unit_cell *c, const double xyz[3]);

/* The vector to an image, where `shift` is between the wrapped points. */
void cell_vector(const unit_cell *c, const wrapped *from, const wrapped *to, const int32_t shift[3],
                 double vector[3]);

/* Bounds, both included, on the shifts of the images that are within `reach`. */
void cell_shifts(const unit_cell *c, const wrapped *from, const wrapped *to, double reach,
                 int32_t least[3], int32_t greatest[3]);

/* The distance to some near image, which bounds that to the nearest. */
double cell_near_distance(const unit_cell *c, const wrapped *from, const wrapped *to);

#endif
