#include "clouds.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const shape_names[] = {"uniform",
                                   "clustered",
                                   "lattice",
                                   "plane",
                                   "line",
                                   "duplicates",
                                   "far outliers",
                                   "nested scales",
                                   "UTM offsets",
                                   "non-finite rows",
                                   "signed zeros and denormals"};
const char *const layout_names[] = {"packed",       "padded",         "backwards",
                                    "column-major", "axes backwards", "unaligned"};

double round_to(sheaf_type type, double value) {
    /* Volatile, because GCC 12's vectoriser can drop a conversion to float and back. */
    volatile float narrow = type == SHEAF_FLOAT32 ? (float)value : 0;
    return type == SHEAF_FLOAT32 ? narrow : value;
}

cloud cloud_of_zeros(int64_t count, int dims, sheaf_type type) {
    return (cloud){allocate(count, sizeof(double[3])), count, dims, type};
}

void cloud_set(cloud *c, int64_t i, const double xyz[3]) {
    for (int axis = 0; axis < 3; axis++)
        c->at[i][axis] = axis < c->dims ? round_to(c->type, xyz[axis]) : 0;
}

cloud cloud_from(const double (*xyz)[3], int count, int dims, sheaf_type type) {
    cloud c = cloud_of_zeros(count, dims, type);
    for (int i = 0; i < count; i++)
        cloud_set(&c, i, xyz[i]);
    return c;
}

cloud cloud_of_size(double size, int64_t count, sheaf_type type) {
    cloud c = cloud_of_zeros(count, 3, type);
    for (int64_t i = 0; i < count; i++) {
        double xyz[3];
        for (int axis = 0; axis < 3; axis++)
            xyz[axis] = size * rng_signed(&test_random);
        cloud_set(&c, i, xyz);
    }
    return c;
}

void cloud_shuffle(cloud *c) {
    for (int64_t i = c->count - 1; i > 0; i--) {
        int64_t other = rng_below(&test_random, i + 1);
        double kept[3];
        memcpy(kept, c->at[i], sizeof kept);
        memmove(c->at[i], c->at[other], sizeof kept);
        memcpy(c->at[other], kept, sizeof kept);
    }
}

/* The same point of the unit cube each time that a key is given. */
static double site(int64_t key, int axis) {
    rng random = rng_stream((uint64_t)key, (uint64_t)axis);
    return rng_unit(&random);
}

/* `pick`, in [0, 1), is the same for all the axes of a point. */
static double coordinate(shape kind, const cloud *c, int64_t i, int axis, double pick) {
    static const double map_origin[] = {637000.25, 5512000.5, 410};
    static const double specials[] = {NAN, INFINITY, -INFINITY, -NAN};
    double u = rng_unit(&test_random);
    switch (kind) {
    case CLUSTERED:
        return site((int64_t)(pick * 7), axis) + 0.05 * pow(2 * u - 1, 5);
    case LATTICE: { /* In scan order, with many equal distances. */
        double side = ceil(pow((double)c->count, 1.0 / c->dims));
        return 0.1 * fmod(floor((double)i / pow(side, axis)), side);
    }
    case PLANE:
        return axis == 1 ? -3 : u;
    case LINE:
        return pick * (axis - 0.75);
    case DUPLICATES: /* From single points to groups of many leaves. */
        return site((int64_t)(pick * pick * (double)c->count / 8), axis);
    case OUTLIERS:
        return i % 401 == 7 ? (u - 0.5) * pow(10, 7 + 30 * pick) : u;
    case NESTED: /* Each group would share one key of a curve drawn over the group before. */
        return u * pow(1e-6, floor(6 * pow(pick, 6)));
    case UTM:
        return map_origin[axis] + 40 * u;
    case NONFINITE:
        return rng_below(&test_random, 8) ? u : specials[(int)(4 * u)];
    case ZEROS: {
        double least = c->type == SHEAF_FLOAT32 ? FLT_TRUE_MIN : DBL_TRUE_MIN;
        double size = pick < 0.03 ? 0 : pick < 0.06 ? least * floor(9 * u) : u;
        return rng_below(&test_random, 2) ? size : -size;
    }
    default:
        return u;
    }
}

cloud cloud_of_shape(shape kind, int64_t count, int dims, sheaf_type type) {
    cloud c = cloud_of_zeros(count, dims, type);
    for (int64_t i = 0; i < count; i++) {
        double xyz[3], pick = rng_unit(&test_random);
        for (int axis = 0; axis < 3; axis++)
            xyz[axis] = coordinate(kind, &c, i, axis, pick);
        cloud_set(&c, i, xyz);
    }
    return c;
}

/* In either type, a number made of these bytes is a NaN. */
enum { FILLER = 0xff };

placed cloud_place(const cloud *c, layout how, space where) {
    int64_t size = c->type == SHEAF_FLOAT32 ? sizeof(float) : sizeof(double);
    int64_t stride = c->dims * size, axis_stride = size, first = 0;
    int64_t last_point = c->count ? c->count - 1 : 0, last_axis = c->dims - 1;
    if (how == PADDED || how == UNALIGNED) {
        first = how == PADDED ? size : 1;
        stride += first;
    } else if (how == COLUMNS) {
        stride = size;
        axis_stride = (c->count + 3) * size;
    }
    size_t bytes = (size_t)(first + last_point * stride + last_axis * axis_stride + size);
    if (how == BACKWARDS) {
        first = last_point * stride;
        stride = -stride;
    } else if (how == AXES_BACKWARDS) {
        first = last_axis * axis_stride;
        axis_stride = -axis_stride;
    }

    char *image = memset(allocate((int64_t)bytes, 1), FILLER, bytes);
    for (int64_t i = 0; i < c->count; i++)
        for (int axis = 0; axis < c->dims; axis++) {
            char *to = image + first + i * stride + axis * axis_stride;
            if (c->type == SHEAF_FLOAT32)
                memcpy(to, &(float){(float)c->at[i][axis]}, sizeof(float));
            else
                memcpy(to, &c->at[i][axis], sizeof(double));
        }
    char *block = space_allocate(where, bytes);
    space_write(where, block, image, bytes);
    free(image);

    sheaf_points view = {
        .data = block + first, .count = c->count, .dims = c->dims, .type = c->type};
    if (how != PACKED) {
        view.stride = stride;
        view.axis_stride = axis_stride;
    }
    return (placed){where.device ? sheaf_points_on_device(view) : view, where, block, bytes};
}

void placed_free(placed *p) {
    char *filler = memset(allocate((int64_t)p->bytes, 1), FILLER, p->bytes);
    space_write(p->where, p->block, filler, p->bytes);
    space_free(p->where, p->block);
    free(filler);
    *p = (placed){0};
}
