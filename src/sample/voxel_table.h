/* A hash table holds a point of each cell, and that point's coordinates are the key, so memory does
 * not depend on the size of the grid. */
#ifndef SHEAF_SAMPLE_VOXEL_TABLE_H
#define SHEAF_SAMPLE_VOXEL_TABLE_H

#include "answers/steps.h"
#include "sample/thin.h"
#include "sheaf/kernel.h"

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

enum { NO_CELL = -1 };

typedef struct voxel_cell {
    int64_t bits[3]; /* Of floor(p / voxel). */
    int32_t cloud;   /* NO_CELL if the point is not finite, or a number is past 64 bits. */
    uint32_t hash;
} voxel_cell;

/* Adding zero makes one number of the two zeros. */
SHEAF_INLINE double cell_number(const voxel_job *job, int64_t i, int axis) {
    return axis < job->points.dims
               ? floor(sheaf_source_at(&job->points, i, axis) / job->voxel) + 0.0
               : 0;
}

SHEAF_INLINE voxel_cell cell_of(const voxel_job *job, int64_t i) {
    voxel_cell cell;
    cell.cloud = sheaf_cloud_at(job->clouds.offsets, job->clouds.count, (int32_t)i);
    uint64_t hash = (uint64_t)cell.cloud;
    SHEAF_UNROLL
    for (int axis = 0; axis < 3; axis++) {
        double number = cell_number(job, i, axis);
        if (!(number >= -0x1p63 && number < 0x1p63))
            cell.cloud = NO_CELL;
        cell.bits[axis] = sheaf_bits_of(number);
        hash ^= (uint64_t)cell.bits[axis];
        hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15U;
    }
    cell.hash = (uint32_t)(hash >> 32);
    return cell;
}

SHEAF_INLINE bool is_same_cell(const voxel_cell *a, const voxel_cell *b) {
    return !((a->bits[0] ^ b->bits[0]) | (a->bits[1] ^ b->bits[1]) | (a->bits[2] ^ b->bits[2]) |
             (a->cloud ^ b->cloud));
}

SHEAF_INLINE bool is_in_cell(const voxel_job *job, int64_t i, const voxel_cell *cell) {
    SHEAF_UNROLL
    for (int axis = 0; axis < 3; axis++)
        if (sheaf_bits_of(cell_number(job, i, axis)) != cell->bits[axis])
            return false;
    return i >= job->clouds.offsets[cell->cloud] && i < job->clouds.offsets[cell->cloud + 1];
}

SHEAF_INLINE uint32_t first_slot(const voxel_job *job, const voxel_cell *cell) {
    return (uint32_t)(cell->hash * job->slots >> 32);
}

/* Gives the slot of the point's cell, or NO_SLOT. */
SHEAF_INLINE uint32_t enter_point(const voxel_job *job, int64_t i, const voxel_cell *cell) {
    uint32_t mine = (uint32_t)i + 1;
    if (cell->cloud == NO_CELL) {
        double xyz[3];
        if (sheaf_source_read(&job->points, i, xyz))
            sheaf_atomic_max(&job->numbers[job->points.count + 1], (int32_t)mine);
        return NO_SLOT;
    }
    for (uint32_t slot = first_slot(job, cell);; slot = slot + 1 < job->slots ? slot + 1 : 0) {
        uint32_t held = sheaf_atomic_load(&job->table[slot]);
        if (!held && sheaf_atomic_compare_swap(&job->table[slot], &held, mine))
            return slot;
        if (is_in_cell(job, held - 1, cell)) {
            if (mine < held)
                sheaf_atomic_min(&job->table[slot], mine);
            return slot;
        }
    }
}

#endif
