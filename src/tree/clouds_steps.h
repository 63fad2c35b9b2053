/* The step of clouds.c, for each cloud and once more. */
#ifndef SHEAF_TREE_CLOUDS_STEPS_H
#define SHEAF_TREE_CLOUDS_STEPS_H

#include "core/each.h"
#include "tree/view.h"

typedef struct sheaf_clouds_job {
    sheaf_view tree;
    const int32_t *offsets;
    int32_t *starts;
} sheaf_clouds_job;

/* A cloud starts at its offset less the non-finite points before it, so mostly this has no search
 * to do. */
SHEAF_INLINE void find_start_step(const sheaf_clouds_job *job, int64_t cloud) {
    int32_t offset = job->offsets[cloud], finite = sheaf_view_finite(&job->tree);
    int32_t low = (int32_t)sheaf_greatest(offset - (job->tree.count - finite), 0);
    int32_t high = (int32_t)sheaf_least(offset, finite);
    while (low < high) {
        int32_t middle = low + (high - low) / 2;
        if (sheaf_view_id(&job->tree, middle) < offset)
            low = middle + 1;
        else
            high = middle;
    }
    job->starts[cloud] = low;
}
SHEAF_EACH(find_start, sheaf_clouds_job)

#endif
