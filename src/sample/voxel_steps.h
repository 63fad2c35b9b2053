/* The steps of thinning by voxel. */
#ifndef SHEAF_SAMPLE_VOXEL_STEPS_H
#define SHEAF_SAMPLE_VOXEL_STEPS_H

#include "core/each.h"
#include "sample/voxel_table.h"

/* A CPU does this in voxel_loops.h. */
SHEAF_INLINE void enter_points_step(const voxel_job *job, int64_t i) {
    voxel_cell cell = cell_of(job, i);
    job->firsts[i] = enter_point(job, i, &cell);
}
SHEAF_EACH(enter_points, voxel_job)

SHEAF_INLINE void flag_firsts_step(const voxel_job *job, int64_t i) {
    job->firsts[i] = job->firsts[i] == NO_SLOT ? 0 : job->table[job->firsts[i]];
    job->numbers[i] = job->firsts[i] == i + 1;
}
SHEAF_EACH(flag_firsts, voxel_job)

/* The point's offset from the first of its cell. Returns that cell's sums, or NULL if the point is
 * the first, or has no cell. */
SHEAF_INLINE cell_sums *offset_in_cell(const voxel_job *job, int64_t i, double offset[3]) {
    int64_t first = (int64_t)job->firsts[i] - 1;
    if (first < 0 || first == i)
        return NULL;
    SHEAF_UNROLL
    for (int axis = 0; axis < 3; axis++)
        offset[axis] = axis < job->points.dims ? sheaf_source_at(&job->points, i, axis) -
                                                     sheaf_source_at(&job->points, first, axis)
                                               : 0;
    return &job->sums[job->numbers[first]];
}

SHEAF_INLINE void name_cells_step(const voxel_job *job, int64_t i) {
    uint32_t first = job->firsts[i];
    if (job->out.cells)
        job->out.cells[i] = first ? job->numbers[first - 1] : -1;
    if (job->out.indices && first == i + 1)
        job->out.indices[job->numbers[i]] = (int32_t)i;
    double offset[3];
    cell_sums *sums = job->sums ? offset_in_cell(job, i, offset) : NULL;
    if (!sums)
        return;
    /* Kept from zero, so that the unit of a digit is a normal number. */
    int32_t exponent = 2 * DIGIT;
    for (int axis = 0; axis < 3; axis++) {
        uint64_t bits;
        memcpy(&bits, &offset[axis], sizeof bits);
        exponent = (int32_t)sheaf_greatest(exponent, (int64_t)(bits << 1 >> (FRACTION_BITS + 1)));
    }
    if (exponent > sheaf_atomic_load(&sums->exponent))
        sheaf_atomic_max(&sums->exponent, exponent);
}
SHEAF_EACH(name_cells, voxel_job)

/* The power of two that brings every offset of the cell under 2^DIGIT. */
SHEAF_INLINE double digit_scale(const cell_sums *sums) {
    uint64_t bits = (uint64_t)(2 * EXPONENT_BIAS + DIGIT - 1 - sums->exponent) << FRACTION_BITS;
    double scale;
    memcpy(&scale, &bits, sizeof scale);
    return scale;
}

SHEAF_INLINE void add_offsets_step(const voxel_job *job, int64_t i) {
    double offset[3];
    cell_sums *sums = offset_in_cell(job, i, offset);
    if (!sums)
        return;
    sheaf_atomic_add(&sums->others, 1);
    for (int axis = 0; axis < 3; axis++) {
        double scaled = offset[axis] * digit_scale(sums);
        int64_t high = (int64_t)scaled, low = (int64_t)((scaled - (double)high) * 0x1p31);
        if (high)
            sheaf_atomic_add(&sums->high[axis], high);
        if (low)
            sheaf_atomic_add(&sums->low[axis], low);
    }
}
SHEAF_EACH(add_offsets, voxel_job)

SHEAF_INLINE void describe_cells_step(const voxel_job *job, int64_t i) {
    if (job->firsts[i] != i + 1)
        return;
    int64_t cell = job->numbers[i];
    const cell_sums *sums = &job->sums[cell];
    if (job->out.counts)
        job->out.counts[cell] = sums->others + 1;
    for (int axis = 0; job->out.centroids && axis < job->points.dims; axis++) {
        double sum = (double)sums->high[axis] + (double)sums->low[axis] * 0x1p-31;
        double mean = sums->others ? sum / (sums->others + 1) / digit_scale(sums) : 0;
        job->out.centroids[cell * job->points.dims + axis] =
            sheaf_source_at(&job->points, i, axis) + mean;
    }
}
SHEAF_EACH(describe_cells, voxel_job)

#endif
