/* The collect benchmark. A trial is one way to do one piece of work on one device. Its input, its
 * true answer and its result all stay in that device's memory. */
#ifndef BENCH_COLLECT_TRIAL_H
#define BENCH_COLLECT_TRIAL_H

#include "common/measure.h"
#include "shapes.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The array operations come after the producers. */
typedef enum topic { SCALING = LONG + 1, SELECT, SCAN, REDUCE, HISTOGRAM, EXPAND, TOPICS } topic;

typedef struct settings {
    unsigned topics; /* A bit for each shape up to LONG, and each topic. */
    bool auto_only;
    int runs;
} settings;

/* The arrays are allocated once, for 2^size items of a producer or four times as many values. */
enum { ARRAY_SHIFT = 2, MAX_BINS = 1 << 16 };

typedef struct trial {
    const settings *settings;
    sheaf_context *ctx;
    bool gpu, has_peers;
    int size;
    double bandwidth; /* Bytes a millisecond. */

    /* The input. */
    shape shape;
    uint32_t limit; /* For BELOW. */
    bool repeats;   /* An item's records are copies of its value, and not i + j. */
    int64_t items;
    uint32_t *values;

    /* The true rows, in order: record k belongs to item owners[k]. */
    uint32_t *lengths, *owners;
    int64_t *offsets, total, capacity;
    uint64_t checksum; /* Of the records, in any order. */

    /* What is asked for. */
    const sheaf_producer *producer;
    sheaf_strategy strategy;
    bool any_order, rows, peer;
    sheaf_type type; /* Of a prefix sum. */
    sheaf_reducer by;
    int bins;

    /* The result. Prefix sums and histograms go in `records`. */
    uint32_t *records;
    int64_t *places, *counts; /* Offsets; or starts and counts. */
    sheaf_totals *totals;
    sheaf_reduction *reduction;
} trial;

/* Does the work, or on a GPU queues it. */
typedef sheaf_status runner(const trial *t);
/* Returns what is wrong with the result, or NULL. */
typedef const char *checker(const trial *t);

/* trial.c */
void trial_open(trial *t);
void trial_close(trial *t);
sheaf_output output_of(const trial *t);
sheaf_totals *host_totals(const trial *t); /* NULL on a GPU, so that the call need not wait. */
sheaf_totals fetch_totals(const trial *t);

/* Sets the true rows from the values and the shape. */
void find_offsets(trial *t);
void find_rows(trial *t);
checker check_rows;

/* Checks one run, then returns the median milliseconds of some more. If the check fails, it says so
 * on standard error, counts a failure and returns NaN. */
double measure(trial *t, const char *name, runner *run, checker *check);
int failures(void);

/* Prints a cell of a Markdown table to three figures, or a dash for NaN. */
void print_cell(double value, const char *unit);

/* truth.cu: passes over n indices on the trial's device. Each returns a sum, and waits. */
typedef uint64_t pass(const trial *t, int64_t n);
enum { GROUP = 1024 }; /* Items that one thread adds up for the true offsets. */
pass write_values, write_nonzero_values, write_constant, write_floats, write_lengths, sum_groups,
    write_offsets, own_short_rows, own_the_rest, spoil_owners, spoil_records, spoil_rows;
pass hash_truth, hash_records, hash_bins, sum_values, count_better, count_equal;
pass wrong_rows, wrong_records, wrong_sums;

/* The peers: with_threads.c and with_cub.cu. */
runner count_then_fill;
bool cub_runs_here(void);
void print_cub_version(void);
runner cub_count_scan_fill, cub_select, cub_count, cub_scan, cub_reduce, cub_histogram, cub_expand;
#ifdef SHEAF_WITH_CUDA
#define IF_CUDA(peer) (peer)
#else
#define IF_CUDA(peer) NULL
#endif

/* The tables: strategies.c and arrays.c. */
void compare_strategies(trial *t);
void compare_threads(const trial *base);
void compare_devices(void);
void compare_arrays(trial *t);

#ifdef __cplusplus
}
#endif
#endif
