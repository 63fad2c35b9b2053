/* How results are gathered, and what a call reports about them. */
#ifndef SHEAF_TOTALS_H
#define SHEAF_TOTALS_H

#include "sheaf/status.h"

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* How work finds its place in the result. All give the same results. */
typedef enum sheaf_strategy {
    SHEAF_STRATEGY_AUTO = 0,     /* Chosen by rule, never by timing. */
    SHEAF_STRATEGY_APPEND = 1,   /* In any order: an atomic reservation for each warp. */
    SHEAF_STRATEGY_RESERVE = 2,  /* In any order: one for each block. */
    SHEAF_STRATEGY_TWO_PASS = 3, /* In order: count, prefix sum, fill. */
    SHEAF_STRATEGY_SPECULATIVE =
        4,                         /* In order: fixed slots, and a second run where they ran out. */
    SHEAF_STRATEGY_SINGLE_PASS = 5 /* In order: each block looks back for its start. */
} sheaf_strategy;

/* "auto", "append", "reserve", "two-pass", "speculative" or "single-pass", in static storage.
 * NULL for any other value. */
SHEAF_API const char *sheaf_strategy_name(sheaf_strategy strategy);

typedef struct sheaf_totals {
    int64_t stored;            /* Results written. Zero when only counting. */
    int64_t needed;            /* Results in all. */
    int64_t max_row;           /* The most for one item or query. */
    int64_t nonfinite_points;  /* Search: points of the tree that match nothing. */
    int64_t nonfinite_queries; /* Search: queries whose row is empty for the same reason. */
    int64_t tests;             /* Search: point-to-point tests made to count, a measure of work. */
    /* Non-zero if the work was given up, so that `needed` and `max_row` are lower bounds: with
     * SHEAF_ERROR_MEMORY once a count has passed all the memory there is, or when a consumer
     * stops. */
    int64_t cut_short;
    int64_t strategy;      /* The sheaf_strategy that gathered records or rows; never AUTO then. */
    int64_t rerun;         /* Items or queries that need more than one run under it. */
    int64_t working_bytes; /* Scratch for counting and placing the results. */
    /* For totals on the device: zero, or the sheaf_status of a fault found there, in which case
     * `stored` is zero. */
    int64_t fault;
} sheaf_totals;

#ifdef __cplusplus
}
#endif
#endif
