/* What sheaf compare measured, and how it is shown. */
#ifndef SHEAF_CLI_COMPARE_COMPARISON_H
#define SHEAF_CLI_COMPARE_COMPARISON_H

#include "compare/trials.h"

enum { MOST_SIZES = 20 };

typedef struct comparison {
    way ways[MOST_WAYS]; /* The first is the one that speed-ups are taken against. */
    int way_count, size_count;
    int64_t sizes[MOST_SIZES]; /* Rising to the whole cloud. */
    timing timings[MOST_SIZES][MOST_WAYS];
    bool has_gpu;
    char gpu[sizeof(sheaf_error)]; /* Its name, or why there are no rows for it. */
    double start_seconds;          /* CUDA's. */
} comparison;

void describe_comparison(const job *j, const comparison *c);
void plot_comparison(const job *j, const comparison *c, FILE *svg);

#endif
