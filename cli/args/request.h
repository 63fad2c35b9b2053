/* What the flags ask for, as numbers. Switches are read with given(). */
#ifndef SHEAF_CLI_ARGS_REQUEST_H
#define SHEAF_CLI_ARGS_REQUEST_H

#include "args/flags.h"
#include "output/arrays.h"

#include <sheaf/answers.h>
#include <sheaf/io.h>

/* Zero stands for a flag that was not given, as it does in the library's options. */
typedef struct request {
    double radius, max_distance, norm;
    int64_t k, cap, width, min_points, min_size, max_size, threads;
    double voxel, spacing, std;
    int64_t count, start;
    size_t memory;
    int device, builder, strategy, sort, dtype;
    uint32_t periodic;
    double cell[MAX_DIMS * MAX_DIMS], viewpoint[MAX_DIMS], edges[SHEAF_MAX_PAIR_BINS];
    int cell_numbers, viewpoint_numbers, bins;
    sheaf_cloud_options reading[INPUT_END];
    uint8_t classes[INPUT_END][UINT8_MAX + 1];
} request;

extern const choice DEVICES[], TREES[];

/* Converts and checks all that can be without reading a file. */
outcome parse_request(request *r);

/* The limit that a flag's distance puts on the nearest, as the library takes it. */
double limit_of(flag_id id, double distance);

/* Checks the flags that depend on the cloud's dimensions. */
outcome fit_request(const request *r, int32_t dims);

#endif
