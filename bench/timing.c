/* Wall-clock medians of a build and a search. */
#include "bench.h"

#include <math.h>
#include <stdlib.h>

/* In milliseconds. Cold caches are lost in a run of the first length, and a wait in the second. */
enum { LONG_FIRST_RUN = 250, LONG_GPU_RUN = 20 };

static timing run_once(const method *m, void *state, bool gpu, sheaf_rows *rows) {
    double start = idle_at(gpu);
    m->build(state);
    double built = idle_at(gpu);
    *rows = m->search(state);
    double end = idle_at(gpu);
    return (timing){1, built - start, end - built, end - start};
}

timing first_run(const method *m, void *state, bool gpu, int64_t results, double seconds,
                 sheaf_rows *rows) {
    bool reserved = m->reserve && results;
    if (reserved)
        m->reserve(state, results);
    timing run = run_once(m, state, gpu, rows);
    return reserved && run.total >= fmax(LONG_FIRST_RUN, 1e3 * seconds) ? run : (timing){0};
}

timing time_method(const method *m, void *state, bool gpu, int runs, double seconds) {
    double *builds = allocate(3 * runs, sizeof *builds), *searches = builds + runs;
    double *totals = searches + runs, deadline = idle_at(gpu) + 1e3 * seconds;
    int run = 0;
    do {
        timing steps = run_once(m, state, gpu, &(sheaf_rows){0});
        /* Again without the wait in the middle, which a program would not make. */
        if (gpu && steps.total < LONG_GPU_RUN) {
            double start = idle_at(gpu);
            m->build(state);
            m->search(state);
            steps.total = idle_at(gpu) - start;
        }
        builds[run] = steps.build;
        searches[run] = steps.search;
        totals[run++] = steps.total;
    } while (run < runs && idle_at(gpu) < deadline);
    timing result = {run, median(builds, run), median(searches, run), median(totals, run)};
    free(builds);
    return result;
}
