/* The cloud that a reader fills. */
#ifndef SHEAF_IO_CLOUD_H
#define SHEAF_IO_CLOUD_H

#include "io/input.h"
#include "sheaf/io.h"

#include <string.h>

enum { SHEAF_AXES = 3 };

/* A table is a cloud too, with a dimension for each column. */
struct sheaf_cloud {
    sheaf_cloud_options options;
    int table_width; /* Zero unless a table is being read. */
    char format[64];
    sheaf_points points;
    sheaf_part part;
    sheaf_cloud_details details;
    int64_t capacity; /* In points, of a cloud that is appended to. */
    void *data;       /* The same as points.data, but writable. */
    struct {
        int64_t count, capacity, *offsets;
        double *cells;
        uint8_t *periodic_axes;
    } frames;
};

/* Makes room, once, for the cloud's part of the `total` points that the file is known to hold. */
sheaf_status sheaf_cloud_allocate(sheaf_cloud *cloud, const sheaf_input *in, uint64_t total,
                                  int dims, sheaf_type type);

enum { SHEAF_MOST_READERS = 64 };

/* How many threads are to share so many pieces of the file. */
int sheaf_cloud_threads(const sheaf_cloud *cloud, int64_t pieces);

/* Adds a point to a float64 cloud that was allocated with none. */
sheaf_status sheaf_cloud_append(sheaf_cloud *cloud, const sheaf_input *in, const double *values);

/* Makes a frame of the points that were appended since the last one. */
sheaf_status sheaf_cloud_end_frame(sheaf_cloud *cloud, const sheaf_input *in,
                                   const double cell[SHEAF_AXES * SHEAF_AXES], uint32_t periodic);

/* Gives back the room that appending left over. */
void sheaf_cloud_trim(sheaf_cloud *cloud);

static inline bool sheaf_wants_class(const sheaf_cloud_options *options, int class) {
    return !options->class_count || memchr(options->classes, class, (size_t)options->class_count);
}

/* The end of a refusal. */
#define SHEAF_IN_DEGREES                                                                           \
    "in degrees, which are not lengths: project the points first, or give --degrees to take them " \
    "as they are"

#define SHEAF_NAME_FORMAT(cloud, ...) snprintf((cloud)->format, sizeof(cloud)->format, __VA_ARGS__)

static inline void sheaf_cloud_set(sheaf_cloud *cloud, int64_t point, int axis, double value) {
    int64_t at = point * cloud->points.dims + axis;
    if (cloud->points.type == SHEAF_FLOAT32)
        ((float *)cloud->data)[at] = (float)value;
    else
        ((double *)cloud->data)[at] = value;
}

#endif
