/* The steps of thinning by voxel. A hash table holds a point of each cell, and that point's
 * coordinates are the key, so memory does not depend on the size of the grid. */
#ifndef SHEAF_SAMPLE_VOXEL_STEPS_H
#define SHEAF_SAMPLE_VOXEL_STEPS_H

#include "core/each.h"
#include "sample/thin.h"

/* A cell's points, as offsets from its first. They are added as whole numbers, in two digits of
 * DIGIT bits under the greatest offset, so that the order of adding changes nothing. */
typedef struct cell_sums {
    int64_t high[3], low[3];
    int32_t others;   /* Points besides the first. */
    int32_t exponent; /* Of the greatest offset, with float64's bias. */
} cell_sums;

enum { DIGIT = 31, EXPONENT_BIAS = 1023, FRACTION_BITS = 52 };

typedef struct voxel_job {
    sheaf_points points;
    sheaf_clouds clouds;
    double voxel;
    uint64_t slots;
    uint32_t *table;  /* In each slot, one more than a cell's lowest index so far, or zero. */
    uint32_t *firsts; /* For each point: its slot, and then what that holds in the end. */
    /* For each point: whether it is its cell's first, and then the cells before it. Their number
     * follows, and then one more than the highest index whose cell has no number, or zero. */
    int32_t *numbers;
    cell_sums *sums;
    sheaf_voxels out;
} voxel_job;

#define NO_SLOT UINT32_MAX

/* Returns false if the point is not finite, or a number is past 64 bits. */
SHEAF_INLINE bool find_cell(const voxel_job *job, int64_t i, int64_t cell[3]) {
    SHEAF_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        double place =
            axis < job->points.dims ? sheaf_source_at(&job->points, i, axis) / job->voxel : 0;
        if (!(place >= -0x1p63 && place < 0x1p63))
            return false;
        cell[axis] = (int64_t)place;
        cell[axis] -= (double)cell[axis] > place;
    }
    return true;
}

SHEAF_INLINE uint64_t first_slot(const voxel_job *job, const int64_t cell[3], int32_t cloud) {
    uint64_t hash = (uint64_t)cloud;
    SHEAF_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        hash = (hash + (uint64_t)cell[axis]) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 29;
    }
    return (hash * 0xbf58476d1ce4e5b9U >> 32) * job->slots >> 32;
}

SHEAF_INLINE bool is_in_cell(const voxel_job *job, int64_t i, const int64_t cell[3],
                             int32_t cloud) {
    int64_t own[3];
    return i >= job->clouds.offsets[cloud] && i < job->clouds.offsets[cloud + 1] &&
           find_cell(job, i, own) && own[0] == cell[0] && own[1] == cell[1] && own[2] == cell[2];
}

SHEAF_INLINE void enter_points_step(const voxel_job *job, int64_t i) {
    int64_t cell[3];
    uint32_t mine = (uint32_t)i + 1;
    if (!find_cell(job, i, cell)) {
        double xyz[3];
        if (sheaf_source_read(&job->points, i, xyz))
            sheaf_atomic_max(&job->numbers[job->points.count + 1], (int32_t)mine);
        job->firsts[i] = NO_SLOT;
        return;
    }
    int32_t cloud = sheaf_cloud_at(job->clouds.offsets, job->clouds.count, (int32_t)i);
    uint64_t slot = first_slot(job, cell, cloud);
    for (;; slot = slot + 1 < job->slots ? slot + 1 : 0) {
        uint32_t held = sheaf_atomic_load(&job->table[slot]);
        if (!held && sheaf_atomic_compare_swap(&job->table[slot], &held, mine))
            break;
        if (is_in_cell(job, held - 1, cell, cloud)) {
            if (mine < held)
                sheaf_atomic_min(&job->table[slot], mine);
            break;
        }
    }
    job->firsts[i] = (uint32_t)slot;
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
