/* Wall-clock medians of a build and a search. */
#include "bench.h"

#include <stdlib.h>

timing time_method(const method *m, void *state, bool gpu, int runs, double seconds) {
    double *builds = allocate(3 * runs, sizeof *builds), *searches = builds + runs;
    double *totals = searches + runs, deadline = idle_at(gpu) + 1e3 * seconds, end;
    int run = 0;
    do {
        double start = idle_at(gpu);
        m->build(state);
        double built = idle_at(gpu);
        m->search(state);
        end = idle_at(gpu);
        builds[run] = built - start;
        searches[run] = end - built;
        if (gpu) { /* Again without the wait in the middle, which a program would not make. */
            start = end;
            m->build(state);
            m->search(state);
            end = idle_at(gpu);
        }
        totals[run++] = end - start;
    } while (run < runs && end < deadline);
    timing result = {run, median(builds, run), median(searches, run), median(totals, run)};
    free(builds);
    return result;
}
