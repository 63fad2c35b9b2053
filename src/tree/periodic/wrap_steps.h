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
    const sheaf_lattice *lattices; /* Or NULL. */
    sheaf_lattice
        *copy; /* Or NULL. The survey writes `lattice` here, which spares a GPU a transfer. */
    sheaf_clouds clouds;
    sheaf_wrap_findings *found;
    double *wrapped; /* Packed. */
    int32_t *wraps;
} sheaf_wrap_job;

SHEAF_INLINE void wrap_note(int32_t *finding, int32_t value) {
    if (sheaf_atomic_load(finding) < value)
        sheaf_atomic_max(finding, value);
}

SHEAF_INLINE const sheaf_lattice *wrap_lattice(const sheaf_wrap_job *job, int64_t i) {
    return job->lattices
               ? &job->lattices[sheaf_cloud_at(job->clouds.offsets, job->clouds.count, (int32_t)i)]
               : &job->lattice;
}

SHEAF_INLINE void wrap_survey_step(const sheaf_wrap_job *job, int64_t i) {
    double xyz[3];
    int32_t cells[3], from_end = (int32_t)(job->points.count - i);
    if (!i && job->copy)
        *job->copy = job->lattice;
    if (!sheaf_source_read(&job->points, i, xyz))
        return;
    const sheaf_lattice *lattice = wrap_lattice(job, i);
    if (sheaf_is_too_far(lattice, xyz)) {
        wrap_note(&job->found->too_far, from_end);
    } else if (!sheaf_lattice_holds(lattice, xyz, 0)) {
        wrap_note(&job->found->moved, 1);
        /* The duals of three nearly parallel vectors lose too many digits for a far point. */
        sheaf_lattice_wrap(lattice, xyz, cells);
        if (!sheaf_lattice_holds(lattice, xyz, SHEAF_WRAP_SLACK))
            wrap_note(&job->found->astray, from_end);
    }
}
SHEAF_EACH(wrap_survey, sheaf_wrap_job)

SHEAF_INLINE void wrap_points_step(const sheaf_wrap_job *job, int64_t i) {
    double xyz[3];
    int32_t cells[3] = {0, 0, 0};
    if (sheaf_source_read(&job->points, i, xyz))
        sheaf_lattice_wrap(wrap_lattice(job, i), xyz, cells);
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
