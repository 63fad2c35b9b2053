/* A borrowed view of the caller's coordinates. */
#ifndef SHEAF_POINTS_H
#define SHEAF_POINTS_H

#include "sheaf/context.h"
#include "sheaf/type.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Indices are 32-bit, so a tree or a set of queries holds at most this many points. */
#define SHEAF_MAX_POINTS INT32_MAX

/* The most dimensions that points can have. */
#define SHEAF_MAX_DIMS 16384

/* Coordinate a of point i is at byte i * stride + a * axis_stride from data. Strides may be
 * negative. In device memory, data and both strides are multiples of the type's size.
 *
 * sheaf never writes to the points. Host points may change as soon as a call returns. Device
 * points are read in the order of the context's stream. */
typedef struct sheaf_points {
    const void *data;
    int64_t count;
    int64_t stride;      /* Bytes between points. Default: dims * the type's size. */
    int64_t axis_stride; /* Bytes between a point's coordinates. Default: the type's size. */
    int32_t dims;        /* From 1 to SHEAF_MAX_DIMS. */
    sheaf_type type;     /* SHEAF_FLOAT32 or SHEAF_FLOAT64. */
    sheaf_memory memory; /* Default: host. */
} sheaf_points;

/* `count` packed host points of `dims` coordinates each. */
static inline sheaf_points sheaf_points_f32(const float *data, int64_t count, int32_t dims) {
    sheaf_points points = {data, count, 0, 0, dims, SHEAF_FLOAT32, SHEAF_MEMORY_HOST};
    return points;
}

static inline sheaf_points sheaf_points_f64(const double *data, int64_t count, int32_t dims) {
    sheaf_points points = {data, count, 0, 0, dims, SHEAF_FLOAT64, SHEAF_MEMORY_HOST};
    return points;
}

/* The same view, marked as being in device memory. */
static inline sheaf_points sheaf_points_on_device(sheaf_points points) {
    points.memory = SHEAF_MEMORY_DEVICE;
    return points;
}

#ifdef __cplusplus
}
#endif
#endif
