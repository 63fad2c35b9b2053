/* Timing one range search in several ways, and checking that they agree. */
#ifndef SHEAF_CLI_COMPARE_TRIALS_H
#define SHEAF_CLI_COMPARE_TRIALS_H

#include "commands/commands.h"

enum { MOST_WAYS = 10 };
enum { BUILD, SEARCH, TRANSFER, PHASES };

typedef struct way {
    sheaf_device device;
    int32_t threads;
    sheaf_builder builder;
    sheaf_strategy strategy;
    char name[40];
} way;

typedef struct timing {
    double seconds[PHASES];
    size_t peak_bytes; /* Of the device's own memory. */
    sheaf_totals totals;
} timing;

static inline double device_seconds(const timing *t) {
    return t->seconds[BUILD] + t->seconds[SEARCH];
}

static inline double total_seconds(const timing *t) {
    return device_seconds(t) + t->seconds[TRANSFER];
}

/* Searches `points` with the job's radius or boxes in each way. It fails unless every way gives the
 * rows of the first, which must be on the CPU. */
outcome run_trials(job *j, sheaf_points points, const way *ways, int count, timing *timings);

#endif
