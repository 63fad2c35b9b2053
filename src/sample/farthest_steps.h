/* Finding where each cloud lies and where its sampling starts, and sampling with no tree. */
#ifndef SHEAF_SAMPLE_FARTHEST_STEPS_H
#define SHEAF_SAMPLE_FARTHEST_STEPS_H

#include "core/each.h"
#include "sample/farthest.h"
#include "sheaf/query/ball.h"

SHEAF_INLINE bool is_finite_point(const sheaf_points *points, int32_t i) {
    bool finite = true;
    for (int axis = 0; axis < points->dims; axis++)
        finite &= fabs(sheaf_source_at(points, i, axis)) < (double)INFINITY;
    return finite;
}

SHEAF_INLINE void open_samples_step(const sheaf_sampling *s, int64_t c) {
    const int32_t *starts = s->tree.cloud_starts, *offsets = s->offsets.offsets;
    sheaf_sampled_cloud *cloud = &s->clouds[c];
    if (s->squares) { /* It counts no further than is needed. */
        for (int32_t i = offsets[c]; i < offsets[c + 1] && cloud->end < cloud->count; i++)
            cloud->end += is_finite_point(&s->points, i);
    } else {
        cloud->begin = starts ? starts[c] : 0;
        cloud->end = starts ? starts[c + 1] : sheaf_view_finite(&s->tree);
    }
    if (!cloud->count)
        return;
    if (cloud->end - cloud->begin < cloud->count) {
        sheaf_atomic_max(s->too_few, (int32_t)c + 1);
        return;
    }
    int32_t i = cloud->first;
    while (!is_finite_point(&s->points, i))
        i = i + 1 < offsets[c + 1] ? i + 1 : offsets[c];
    cloud->first = i;
    (void)sheaf_source_read(&s->points, i, cloud->at);
}
SHEAF_EACH(open_samples, sheaf_sampling)

/* With no tree: brings a point's square up to date with a turn's choice, and returns it. */
SHEAF_INLINE double lower_plainly(const sheaf_sampling *s, int32_t i, int32_t chosen,
                                  int32_t turn) {
    const double before = turn                             ? s->squares[i]
                          : is_finite_point(&s->points, i) ? (double)INFINITY
                                                           : SHEAF_CHOSEN;
    double square = 0;
    for (int axis = 0; axis < s->points.dims; axis++) {
        const double gap =
            sheaf_source_at(&s->points, i, axis) - sheaf_source_at(&s->points, chosen, axis);
        square += sheaf_product(gap, gap);
    }
    return s->squares[i] = i == chosen ? SHEAF_CHOSEN : square < before ? square : before;
}

#endif
