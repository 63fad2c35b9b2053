#include "cell.h"

#include <math.h>
#include <string.h>

/* In cells: far more than rounding can carry an image. */
static const double margin = 0.01;

static double dot(const double a[3], const double b[3]) {
    return (a[0] * b[0] + a[1] * b[1]) + a[2] * b[2];
}

static double length_of(const double v[3]) {
    return hypot(hypot(v[0], v[1]), v[2]);
}

static void cross(const double a[3], const double b[3], double out[3]) {
    for (int k = 0; k < 3; k++)
        out[k] = a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3];
}

/* The normal to the face that the other two vectors span. */
static void face_normal(const unit_cell *c, int a, double normal[3]) {
    cross(c->vector[(a + 1) % 3], c->vector[(a + 2) % 3], normal);
}

/* A lone vector is its own normal. Two get their cross product as the third. */
static void find_dual(unit_cell *c, int a) {
    unit_cell whole = *c;
    double normal[3], first[3], divisor;
    if (c->periodic == 1u << a) {
        memcpy(normal, c->vector[a], sizeof normal);
        divisor = dot(normal, normal);
    } else {
        for (int b = 0; b < 3; b++)
            if (!(c->periodic >> b & 1))
                face_normal(c, b, whole.vector[b]);
        face_normal(&whole, a, normal);
        face_normal(&whole, 0, first);
        divisor = dot(whole.vector[0], first);
    }
    for (int k = 0; k < 3; k++)
        c->dual[a][k] = normal[k] / divisor;
}

unit_cell cell_of(uint32_t periodic, const double vectors[3][3]) {
    unit_cell c = {.periodic = periodic};
    for (int a = 0; a < 3; a++)
        if (periodic >> a & 1)
            memcpy(c.vector[a], vectors[a], sizeof c.vector[a]);
    for (int a = 0; a < 3; a++)
        if (periodic >> a & 1)
            find_dual(&c, a);
    return c;
}

unit_cell cell_of_cube(uint32_t periodic, double side) {
    return cell_of(periodic, (const double[3][3]){{side, 0, 0}, {0, side, 0}, {0, 0, side}});
}

double cell_height(const unit_cell *c) {
    return 1 / fmax(fmax(length_of(c->dual[0]), length_of(c->dual[1])), length_of(c->dual[2]));
}

static double move_along(const unit_cell *c, const int32_t cells[3], int k) {
    return (cells[0] * c->vector[0][k] + cells[1] * c->vector[1][k]) + cells[2] * c->vector[2][k];
}

wrapped cell_wrap(const unit_cell *c, const double xyz[3]) {
    wrapped w = {{xyz[0], xyz[1], xyz[2]}, {0}};
    if (!is_finite(xyz))
        return w;
    for (int a = 0; a < 3; a++)
        w.cells[a] = (int32_t)floor(dot(xyz, c->dual[a]));
    for (int k = 0; k < 3; k++)
        w.at[k] -= move_along(c, w.cells, k);
    return w;
}

void cell_vector(const unit_cell *c, const wrapped *from, const wrapped *to, const int32_t shift[3],
                 double vector[3]) {
    for (int k = 0; k < 3; k++)
        vector[k] = (to->at[k] - from->at[k]) + move_along(c, shift, k);
}

/* The shift, not a whole number, that would bring `to` level with `from` along one vector. */
static double level_shift(const unit_cell *c, const wrapped *from, const wrapped *to, int a) {
    return dot(from->at, c->dual[a]) - dot(to->at, c->dual[a]);
}

void cell_shifts(const unit_cell *c, const wrapped *from, const wrapped *to, double reach,
                 int32_t least[3], int32_t greatest[3]) {
    for (int a = 0; a < 3; a++) {
        double middle = level_shift(c, from, to, a);
        double cells = c->periodic >> a & 1 ? reach * sqrt(dot(c->dual[a], c->dual[a])) : 0;
        if (!(cells < 1000))
            die("the oracle cannot try the images in %g cells", cells);
        least[a] = (int32_t)ceil(middle - cells - margin);
        greatest[a] = (int32_t)floor(middle + cells + margin);
    }
}

double cell_near_distance(const unit_cell *c, const wrapped *from, const wrapped *to) {
    int32_t shift[3];
    double vector[3];
    for (int a = 0; a < 3; a++)
        shift[a] = (int32_t)round(level_shift(c, from, to, a));
    cell_vector(c, from, to, shift, vector);
    return sqrt(dot(vector, vector));
}
