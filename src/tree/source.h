/* Reading the caller's points. */
#ifndef SHEAF_TREE_SOURCE_H
#define SHEAF_TREE_SOURCE_H

#include "core/context.h"
#include "core/types.h"
#include "sheaf/points.h"

#include <math.h>
#include <string.h>

SHEAF_C_BEGIN

/* Checks the view and fills in its defaults. `name` is "points" or "queries". */
sheaf_status sheaf_source_check(sheaf_context *ctx, sheaf_points *points, const char *name);

/* Redirects a checked view of host points to a packed copy in device scratch. */
sheaf_status sheaf_source_upload(sheaf_context *ctx, sheaf_points *points);

/* One coordinate of a checked view. */
SHEAF_SHARED double sheaf_source_at(const sheaf_points *points, int64_t i, int axis) {
    const char *at = (const char *)points->data + i * points->stride;
    at += axis * points->axis_stride;
#ifdef __CUDA_ARCH__
    return points->type == SHEAF_FLOAT64 ? *(const double *)at : *(const float *)at;
#else
    double wide;
    float narrow;
    if (points->type == SHEAF_FLOAT64)
        memcpy(&wide, at, sizeof wide);
    else
        memcpy(&narrow, at, sizeof narrow);
    return points->type == SHEAF_FLOAT64 ? wide : narrow;
#endif
}

/* Whether point i is finite on the axes past the third, which only a CPU reads here. */
static inline bool sheaf_source_rest_is_finite(const sheaf_points *points, int64_t i) {
    bool finite = true;
    for (int axis = 3; axis < points->dims; axis++)
        finite &= fabs(sheaf_source_at(points, i, axis)) < (double)INFINITY;
    return finite;
}

/* The first three coordinates of point i, with zero on the missing axes, which leaves the distance
 * formula's value as it is. Returns whether the point is finite. */
SHEAF_SHARED bool sheaf_source_read(const sheaf_points *points, int64_t i, double xyz[3]) {
    bool finite = true;
    for (int axis = 0; axis < 3; axis++) {
        xyz[axis] = 0;
        if (axis >= points->dims)
            continue;
        xyz[axis] = sheaf_source_at(points, i, axis);
        finite &= fabs(xyz[axis]) < (double)INFINITY;
    }
#ifndef __CUDACC__
    finite &= sheaf_source_rest_is_finite(points, i);
#endif
    return finite;
}

SHEAF_C_END
#endif
