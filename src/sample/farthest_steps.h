/* Finding where each cloud lies in the tree, and where its sampling starts. */
#ifndef SHEAF_SAMPLE_FARTHEST_STEPS_H
#define SHEAF_SAMPLE_FARTHEST_STEPS_H

#include "core/each.h"
#include "sample/farthest.h"

SHEAF_INLINE void open_samples_step(const sheaf_sampling *s, int64_t c) {
    const int32_t *starts = s->tree.cloud_starts, *offsets = s->offsets.offsets;
    sheaf_sampled_cloud *cloud = &s->clouds[c];
    cloud->begin = starts ? starts[c] : 0;
    cloud->end = starts ? starts[c + 1] : sheaf_view_finite(&s->tree);
    if (!cloud->count)
        return;
    if (cloud->end - cloud->begin < cloud->count) {
        sheaf_atomic_max(s->too_few, (int32_t)c + 1);
        return;
    }
    int32_t i = cloud->first;
    while (!sheaf_source_read(&s->points, i, cloud->at))
        i = i + 1 < offsets[c + 1] ? i + 1 : offsets[c];
    cloud->first = i;
}
SHEAF_EACH(open_samples, sheaf_sampling)

#endif
