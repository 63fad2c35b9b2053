/* The mean and spread of a number for each point, cloud by cloud. Sums are taken in one order,
 * whatever the device, the threads and the cloud's place in its batch. */
#ifndef SHEAF_ANSWERS_FILTERS_STATISTICS_H
#define SHEAF_ANSWERS_FILTERS_STATISTICS_H

#include "tree/tree.h"

SHEAF_C_BEGIN

/* Of the values that are not NaN. */
typedef struct sheaf_statistics {
    int64_t count;
    double sum, least, greatest;
    double squares; /* The sum of squares about zero, or about the mean if that was asked for. */
} sheaf_statistics;

/* Rounding cannot take it outside the values. */
SHEAF_SHARED double sheaf_statistics_mean(const sheaf_statistics *s) {
    return s->count ? fmin(fmax(s->sum / (double)s->count, s->least), s->greatest) : (double)NAN;
}

/* Sets *found to scratch in the device's memory, with an item for each cloud. */
sheaf_status sheaf_statistics_of(sheaf_context *ctx, const double *values, int64_t count,
                                 sheaf_clouds clouds, bool about_mean, sheaf_statistics **found);

SHEAF_C_END
#endif
