/* The steps of refit.c, for each position of the old tree or each index. */
#ifndef SHEAF_TREE_REFIT_STEPS_H
#define SHEAF_TREE_REFIT_STEPS_H

#include "core/each.h"
#include "tree/view.h"

typedef struct sheaf_refit_job {
    sheaf_view old;
    const int32_t *offsets; /* Of a batch, or NULL. */
    sheaf_points points;
    int32_t *old_order, *order;
    /* For each old position, whether its point is finite now. Then for each index, whether it is
     * not. So the prefix sum at an index is that non-finite point's new position. */
    uint32_t *flags;
    int64_t *sums;
} sheaf_refit_job;

SHEAF_INLINE void list_order_step(const sheaf_refit_job *job, int64_t position) {
    job->old_order[position] = sheaf_view_id(&job->old, (int32_t)position);
}
SHEAF_EACH(list_order, sheaf_refit_job)

SHEAF_INLINE void flag_index_step(const sheaf_refit_job *job, int64_t index) {
    double xyz[3];
    job->flags[job->old.count + index] = !sheaf_source_read(&job->points, index, xyz);
}
SHEAF_EACH(flag_index, sheaf_refit_job)

SHEAF_INLINE void flag_position_step(const sheaf_refit_job *job, int64_t position) {
    job->flags[position] = !job->flags[(int64_t)job->old.count + job->old_order[position]];
}
SHEAF_EACH(flag_position, sheaf_refit_job)

/* In each cloud the points that stay finite come first, and then the newcomers. Those were at the
 * old order's end by rising index, and so already by cloud. */
SHEAF_INLINE int64_t refit_finite_position(const sheaf_refit_job *job, int64_t position,
                                           int32_t index) {
    const int64_t *sums = job->sums;
    int32_t finite = sheaf_view_finite(&job->old);
    if (!job->offsets || sums[finite] == sums[job->old.count])
        return sums[position];
    const int32_t *starts = job->old.cloud_starts;
    int32_t cloud = sheaf_cloud_at(job->offsets, job->old.clouds, index);
    /* The same cloud's border in the other stretch of the old order. */
    int32_t border =
        position < finite ? finite + (job->offsets[cloud] - starts[cloud]) : starts[cloud + 1];
    return sums[position] + sums[border] - sums[finite];
}

SHEAF_INLINE void reorder_step(const sheaf_refit_job *job, int64_t position) {
    int32_t index = job->old_order[position];
    job->order[job->flags[position] ? refit_finite_position(job, position, index)
                                    : job->sums[(int64_t)job->old.count + index]] = index;
}
SHEAF_EACH(reorder, sheaf_refit_job)

#endif
