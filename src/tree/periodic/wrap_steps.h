/* The steps of wrap.c, for each of the caller's points. */
#ifndef SHEAF_TREE_PERIODIC_WRAP_STEPS_H
#define SHEAF_TREE_PERIODIC_WRAP_STEPS_H

#include "core/each.h"
#include "tree/view.h"

/* All zero at first. A refused point is noted as the count less its index, so the first one wins.
 */
typedef struct sheaf_wrap_findings {
    int32_t moved, too_far, astray;
} sheaf_wrap_findings;

typedef struct sheaf_wrap_job {
    sheaf_points points;
    sheaf_lattice lattice;
    double farthest[3]; /* From the origin, on each axis. */
    sheaf_wrap_findings *found;
    double *wrapped; /* Packed. */
    int32_t *wraps;
} sheaf_wrap_job;

SHEAF_INLINE void wrap_note(int32_t *finding, int32_t value) {
    if (sheaf_atomic_load(finding) < value)
        sheaf_atomic_max(finding, value);
}

SHEAF_INLINE bool wrap_is_inside(const sheaf_lattice *lattice, const double xyz[3], double slack) {
    bool inside = true;
    for (int a = 0; a < 3; a++) {
        double along = sheaf_lattice_along(lattice, a, xyz);
        inside &= along >= -slack && along < 1 + slack;
    }
    return inside;
}

SHEAF_INLINE void wrap_survey_step(const sheaf_wrap_job *job, int64_t i) {
    double xyz[3];
    int32_t cells[3], from_end = (int32_t)(job->points.count - i);
    if (!sheaf_source_read(&job->points, i, xyz))
        return;
    bool too_far = false;
    for (int k = 0; k < 3; k++)
        too_far |= fabs(xyz[k]) > job->farthest[k];
    if (too_far) {
        wrap_note(&job->found->too_far, from_end);
    } else if (!wrap_is_inside(&job->lattice, xyz, 0)) {
        wrap_note(&job->found->moved, 1);
        /* The duals of three nearly parallel vectors lose too many digits for a far point. */
        sheaf_lattice_wrap(&job->lattice, xyz, cells);
        if (!wrap_is_inside(&job->lattice, xyz, SHEAF_WRAP_SLACK))
            wrap_note(&job->found->astray, from_end);
    }
}
SHEAF_EACH(wrap_survey, sheaf_wrap_job)

SHEAF_INLINE void wrap_points_step(const sheaf_wrap_job *job, int64_t i) {
    double xyz[3];
    int32_t cells[3] = {0, 0, 0};
    if (sheaf_source_read(&job->points, i, xyz))
        sheaf_lattice_wrap(&job->lattice, xyz, cells);
    for (int k = 0; k < 3; k++) {
        job->wraps[3 * i + k] = cells[k];
        if (k < job->points.dims)
            job->wrapped[job->points.dims * i + k] = xyz[k];
    }
}
SHEAF_EACH(wrap_points, sheaf_wrap_job)

typedef struct sheaf_wraps_order {
    sheaf_view tree; /* Its wraps are still by index. */
    int32_t *ordered;
} sheaf_wraps_order;

SHEAF_INLINE void order_wraps_step(const sheaf_wraps_order *job, int64_t position) {
    const int64_t index = sheaf_view_id(&job->tree, (int32_t)position);
    for (int k = 0; k < 3; k++)
        job->ordered[3 * position + k] = job->tree.wraps[3 * index + k];
}
SHEAF_EACH(order_wraps, sheaf_wraps_order)

#endif
