/* Entering a run of points in the table of voxels, on a CPU thread. A scan's next point is often in
 * a cell that was just seen, and then needs neither the table nor an atomic. */
#ifndef SHEAF_SAMPLE_VOXEL_LOOPS_H
#define SHEAF_SAMPLE_VOXEL_LOOPS_H

#include "core/simd.h"
#include "sample/loops.h"
#include "sample/voxel_table.h"

/* Cells are found for a block of points first, while their slots are fetched. */
enum { VOXEL_BLOCK = 64, RECENT_CELLS = 1024 };

typedef struct recent_cell {
    voxel_cell cell;
    uint32_t slot;
} recent_cell;

SHEAF_LOOP void enter_run(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const voxel_job job = *(const voxel_job *)data;
    recent_cell recent[RECENT_CELLS];
    for (int i = 0; i < RECENT_CELLS; i++)
        recent[i].cell = (voxel_cell){.cloud = NO_CELL};
    for (int64_t first = begin; first < end; first += VOXEL_BLOCK) {
        const int count = (int)sheaf_least(end - first, VOXEL_BLOCK);
        voxel_cell cells[VOXEL_BLOCK];
        for (int k = 0; k < count; k++) {
            cells[k] = cell_of(&job, first + k);
            __builtin_prefetch(&job.table[first_slot(&job, &cells[k])], 1);
        }
        for (int k = 0; k < count; k++) {
            recent_cell *seen = &recent[cells[k].hash % RECENT_CELLS];
            if (cells[k].cloud == NO_CELL || !is_same_cell(&seen->cell, &cells[k]))
                *seen = (recent_cell){cells[k], enter_point(&job, first + k, &cells[k])};
            job.firsts[first + k] = seen->slot;
        }
    }
}

#endif
