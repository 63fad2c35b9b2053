/* The eigenvalues of a covariance, and the eigenvector of the least, with no iteration.
 *
 * Of the three roots of the characteristic cubic only the one that stands apart is well
 * conditioned, so only it is used. It gives one eigenvector, and a rotation in the plane across
 * that gives the other two. Errors are a few roundings of the trace, and a row of zeros gives a
 * vector that is exactly its axis. */
#ifndef SHEAF_ANSWERS_MOMENTS_EIGEN_H
#define SHEAF_ANSWERS_MOMENTS_EIGEN_H

#include "core/shared.h"
#include "sheaf/query/ball.h"

#include <float.h>
#include <math.h>

typedef struct sheaf_vector {
    double x, y, z;
} sheaf_vector;

typedef struct sheaf_symmetric {
    double xx, yy, zz, xy, xz, yz;
} sheaf_symmetric;

typedef struct sheaf_eigen {
    double values[3];
    sheaf_vector least;
} sheaf_eigen;

SHEAF_SHARED sheaf_vector vector_of(double x, double y, double z) {
    sheaf_vector v = {x, y, z};
    return v;
}

SHEAF_SHARED double vector_dot(sheaf_vector a, sheaf_vector b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

SHEAF_SHARED sheaf_vector vector_cross(sheaf_vector a, sheaf_vector b) {
    return vector_of(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}

SHEAF_SHARED sheaf_vector vector_times(sheaf_vector v, double factor) {
    return vector_of(v.x * factor, v.y * factor, v.z * factor);
}

SHEAF_SHARED sheaf_vector vector_plus(sheaf_vector a, sheaf_vector b) {
    return vector_of(a.x + b.x, a.y + b.y, a.z + b.z);
}

SHEAF_SHARED sheaf_vector vector_unit(sheaf_vector v) {
    return vector_times(v, 1 / sqrt(vector_dot(v, v)));
}

SHEAF_SHARED sheaf_symmetric matrix_times(sheaf_symmetric m, double factor) {
    sheaf_symmetric scaled = {m.xx * factor, m.yy * factor, m.zz * factor,
                              m.xy * factor, m.xz * factor, m.yz * factor};
    return scaled;
}

SHEAF_SHARED sheaf_vector matrix_apply(sheaf_symmetric m, sheaf_vector v) {
    return vector_of(m.xx * v.x + m.xy * v.y + m.xz * v.z, m.xy * v.x + m.yy * v.y + m.yz * v.z,
                     m.xz * v.x + m.yz * v.y + m.zz * v.z);
}

/* The matrix of cofactors. */
SHEAF_SHARED sheaf_symmetric matrix_adjugate(sheaf_symmetric m) {
    sheaf_symmetric a = {m.yy * m.zz - m.yz * m.yz, m.xx * m.zz - m.xz * m.xz,
                         m.xx * m.yy - m.xy * m.xy, m.xz * m.yz - m.xy * m.zz,
                         m.xy * m.yz - m.xz * m.yy, m.xy * m.xz - m.xx * m.yz};
    return a;
}

/* The root of x^3 - 3x - 2h that is farthest from the other two, for h from -1 to 1. The fitted
 * cubic is within 1e-4 of it, and each of Newton's steps squares the error. */
SHEAF_SHARED double lone_root(double h) {
    double size = fabs(h);
    double x = ((0.01888711 * size - 0.08176201) * size + 0.33080833) * size + 1.73212376;
    for (int step = 0; step < 2; step++)
        x -= (x * (x * x - 3) - 2 * size) / (3 * (x * x - 1));
    return copysign(x, h);
}

/* The eigenvector of that root, for a matrix whose trace is about 1. */
SHEAF_SHARED sheaf_vector lone_vector(sheaf_symmetric m) {
    /* Taking the mean off by differences leaves no trace, even where the diagonal's are tiny. */
    double xy = m.xx - m.yy, yz = m.yy - m.zz, zx = m.zz - m.xx, third = 1.0 / 3;
    m.xx = (xy - zx) * third;
    m.yy = (yz - xy) * third;
    m.zz = (zx - yz) * third;
    double squares =
        m.xx * m.xx + m.yy * m.yy + m.zz * m.zz + 2 * (m.xy * m.xy + m.xz * m.xz + m.yz * m.yz);
    if (squares < DBL_MIN) /* Isotropic: any vector will do. */
        return vector_of(0, 0, 1);
    m = matrix_times(m, sqrt(6 / squares));
    sheaf_symmetric a = matrix_adjugate(m);
    double root = lone_root((m.xx * a.xx + m.xy * a.xy + m.xz * a.xz) / 2);
    m.xx -= root;
    m.yy -= root;
    m.zz -= root;
    /* Each column is now a multiple of the vector, and the greatest diagonal has the longest. */
    a = matrix_adjugate(m);
    return vector_unit(a.xx > a.yy && a.xx > a.zz ? vector_of(a.xx, a.xy, a.xz)
                       : a.yy > a.zz              ? vector_of(a.xy, a.yy, a.yz)
                                                  : vector_of(a.xz, a.yz, a.zz));
}

/* The first two values, and the vector, in the plane of two orthogonal unit vectors. */
SHEAF_SHARED sheaf_eigen eigen_in_plane(sheaf_symmetric m, sheaf_vector u, sheaf_vector v) {
    sheaf_vector mu = matrix_apply(m, u);
    double uu = vector_dot(u, mu), uv = vector_dot(v, mu), vv = vector_dot(v, matrix_apply(m, v));
    double half = fabs(uu - vv) / 2;
    double tangent = uv * uv < DBL_MIN ? 0 : uv / (half + sqrt(half * half + uv * uv));
    sheaf_vector lesser = uu < vv ? u : v, greater = uu < vv ? v : u;
    sheaf_eigen e = {{(uu < vv ? uu : vv) - tangent * uv, (uu < vv ? vv : uu) + tangent * uv, 0},
                     vector_unit(vector_plus(lesser, vector_times(greater, -tangent)))};
    return e;
}

SHEAF_SHARED sheaf_eigen eigen_in_space(sheaf_symmetric m) {
    sheaf_vector w = lone_vector(m);
    sheaf_vector u =
        vector_unit(fabs(w.x) > fabs(w.y) ? vector_of(-w.z, 0, w.x) : vector_of(0, w.z, -w.y));
    sheaf_eigen e = eigen_in_plane(m, u, vector_cross(w, u));
    double lone = vector_dot(w, matrix_apply(m, w)), low = e.values[0], high = e.values[1];
    if (lone <= low)
        e.least = w;
    e.values[0] = lone <= low ? lone : low;
    e.values[1] = lone <= low ? low : lone <= high ? lone : high;
    e.values[2] = lone <= high ? high : lone;
    return e;
}

/* Values are least first and never negative. Rows past `dims` are zero, and are left out. */
SHEAF_SHARED sheaf_eigen sheaf_eigen_of(sheaf_symmetric m, int dims) {
    /* The trace is the greatest, unless the whole matrix is the rounding error of a zero one. */
    double negative = -sheaf_lesser(m.xx, sheaf_lesser(m.yy, m.zz));
    double across = sheaf_greater(fabs(m.xy), sheaf_greater(fabs(m.xz), fabs(m.yz)));
    double size =
        sheaf_greater(m.xx + m.yy + m.zz, sheaf_greater(sheaf_greater(negative, across), DBL_MIN));
    sheaf_eigen e = {{m.xx < 0 ? 0 : m.xx, 0, 0}, {1, 0, 0}};
    if (dims == 1)
        return e;
    m = matrix_times(m, 1 / size);
    e = dims == 2 ? eigen_in_plane(m, vector_of(1, 0, 0), vector_of(0, 1, 0)) : eigen_in_space(m);
    for (int k = 0; k < 3; k++)
        e.values[k] = e.values[k] <= 0 ? 0 : e.values[k] * size;
    return e;
}

#endif
