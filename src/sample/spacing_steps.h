/* Packing strided points, so that one copy can bring them to the host. */
#ifndef SHEAF_SAMPLE_SPACING_STEPS_H
#define SHEAF_SAMPLE_SPACING_STEPS_H

#include "core/each.h"
#include "tree/source.h"

typedef struct point_packing {
    sheaf_points points;
    double *packed;
} point_packing;

SHEAF_INLINE void pack_points_step(const point_packing *job, int64_t i) {
    for (int axis = 0; axis < job->points.dims; axis++)
        job->packed[i * job->points.dims + axis] = sheaf_source_at(&job->points, i, axis);
}
SHEAF_EACH(pack_points, point_packing)

#endif
