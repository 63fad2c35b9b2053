/* From the rows of a search, each of which has its own point, to outliers. */
#ifndef SHEAF_ANSWERS_FILTERS_OUTLIER_STEPS_H
#define SHEAF_ANSWERS_FILTERS_OUTLIER_STEPS_H

#include "answers/filters/statistics.h"
#include "core/each.h"
#include "sheaf/filters.h"

typedef struct outlier_job {
    sheaf_rows rows;
    sheaf_outlier_options options;
    sheaf_clouds clouds;
    double *means; /* NaN for a point that is not finite, or whose distances overflow. */
    sheaf_statistics *statistics;
    bool *outliers;
    int64_t *count;
} outlier_job;

/* Of the distances to `count` nearest, one of which is the point itself. */
SHEAF_INLINE double mean_to_others(double sum, int64_t count) {
    return !count || isinf(sum) ? (double)NAN : sum / (double)sheaf_greatest(count - 1, 1);
}

SHEAF_INLINE void average_rows_step(const outlier_job *job, int64_t i) {
    int64_t begin = job->rows.offsets[i], end = job->rows.offsets[i + 1];
    double sum = 0;
    for (int64_t entry = begin; entry < end; entry++)
        sum += job->rows.distances[entry];
    job->means[i] = mean_to_others(sum, end - begin);
}
SHEAF_EACH(average_rows, outlier_job)

SHEAF_INLINE bool is_outlier(const outlier_job *job, int64_t i) {
    if (job->options.min_points)
        return job->rows.counts[i] < job->options.min_points;
    const sheaf_statistics *s =
        &job->statistics[sheaf_cloud_at(job->clouds.offsets, job->clouds.count, (int32_t)i)];
    if (isnan(job->means[i]))
        return true;
    double excess = job->means[i] - sheaf_statistics_mean(s);
    return excess > 0 && excess > job->options.std * sqrt(s->squares / (double)(s->count - 1));
}

SHEAF_INLINE void mark_outliers_step(const outlier_job *job, int64_t i) {
    job->outliers[i] = is_outlier(job, i);
    if (job->outliers[i])
        sheaf_atomic_add(job->count, 1);
}
SHEAF_EACH(mark_outliers, outlier_job)

#endif
