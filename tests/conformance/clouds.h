/* Clouds as the oracle sees them, and as the library is given them. */
#ifndef CONFORMANCE_CLOUDS_H
#define CONFORMANCE_CLOUDS_H

#include "harness.h"

#include <math.h>

/* Coordinates are zero on missing axes, and exact in `type`. */
typedef struct cloud {
    double (*at)[3];
    int64_t count;
    int dims;
    sheaf_type type;
} cloud;

/* Every point at the origin. The caller frees `at`. */
cloud cloud_of_zeros(int64_t count, int dims, sheaf_type type);
cloud cloud_from(const double (*xyz)[3], int count, int dims, sheaf_type type);
void cloud_set(cloud *c, int64_t i, const double xyz[3]);
void cloud_shuffle(cloud *c);
double round_to(sheaf_type type, double value);

static inline bool is_finite(const double xyz[3]) {
    return isfinite(xyz[0]) && isfinite(xyz[1]) && isfinite(xyz[2]);
}

typedef enum shape {
    UNIFORM, /* The unit cube. */
    CLUSTERED,
    LATTICE,
    PLANE,
    LINE,
    DUPLICATES,
    OUTLIERS,
    NESTED,
    UTM,
    NONFINITE,
    ZEROS,
    SHAPES
} shape;
extern const char *const shape_names[SHAPES];

/* Drawn from `test_random`. */
cloud cloud_of_shape(shape kind, int64_t count, int dims, sheaf_type type);
cloud cloud_of_size(double size, int64_t count, sheaf_type type); /* From -size to size. */

typedef enum layout {
    PACKED,
    PADDED,
    BACKWARDS,
    COLUMNS,
    AXES_BACKWARDS,
    UNALIGNED,
    LAYOUTS
} layout;
extern const char *const layout_names[LAYOUTS];

/* A cloud laid out in a block with no byte to spare, so that a sanitizer sees any stray read. */
typedef struct placed {
    sheaf_points view;
    space where;
    char *block;
    size_t bytes;
} placed;

placed cloud_place(const cloud *c, layout how, space where);

/* Overwrites the points before freeing them, as a caller may once a call has returned. */
void placed_free(placed *p);

#endif
