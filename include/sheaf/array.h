/* Operations on arrays of numbers. Each runs where its array is: a host array on the context's CPU
 * threads, even in a GPU context, and a device array on its stream. All the arrays of one call are
 * in the same memory. Calls block only for what they return to the host, or to size a result. */
#ifndef SHEAF_ARRAY_H
#define SHEAF_ARRAY_H

#include "sheaf/collect.h"
#include "sheaf/type.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A borrowed view of packed, aligned numbers. */
typedef struct sheaf_array {
    const void *data;
    int64_t count; /* At most SHEAF_MAX_ITEMS. */
    sheaf_type type;
    sheaf_memory memory; /* Default: host. */
    /* Optional, for a call's first array on a device: like `device_items` in sheaf/collect.h. */
    const int64_t *device_count;
} sheaf_array;

static inline sheaf_array sheaf_host_array(const void *data, int64_t count, sheaf_type type) {
    sheaf_array array = {data, count, type, SHEAF_MEMORY_HOST, NULL};
    return array;
}

static inline sheaf_array sheaf_device_array(const void *data, int64_t count, sheaf_type type) {
    sheaf_array array = {data, count, type, SHEAF_MEMORY_DEVICE, NULL};
    return array;
}

/* Values are compared exactly, whatever the two types: no uint8 is below -1, and the float32
 * nearest 0.1 is above the float64 one. As in C, -0 equals 0, and NaN passes only NOT_EQUAL. */
typedef enum sheaf_comparison {
    SHEAF_NOT_EQUAL = 0,
    SHEAF_EQUAL = 1,
    SHEAF_LESS = 2,
    SHEAF_LESS_EQUAL = 3,
    SHEAF_GREATER = 4,
    SHEAF_GREATER_EQUAL = 5
} sheaf_comparison;

/* With all defaults, the values that are not zero are kept. */
typedef struct sheaf_select_options {
    size_t size;
    sheaf_number than; /* Default: zero. */
    /* Optional: int8 or uint8, one for each value. It is then the mask that is compared. */
    sheaf_array mask;
    sheaf_comparison keep;
    bool indices;   /* Return the int64 indices of the values, and not the values. */
    bool any_order; /* Allow any order, which is faster. */
    /* Where a library-owned result goes; default: with the array. Where a count goes; default:
     * host. */
    sheaf_memory memory;
} sheaf_select_options;

#define SHEAF_SELECT(...)                                                                          \
    ((sheaf_select_options){.size = sizeof(sheaf_select_options), __VA_ARGS__})

/* How many values a selection would keep. */
SHEAF_API sheaf_status sheaf_array_count(sheaf_context *ctx, sheaf_array values,
                                         const sheaf_select_options *options, int64_t *count);

/* These two are sheaf_collect and sheaf_collect_into, with a record for each value that is kept.
 * An output that overlaps an input is refused, here and in the expansions. */
SHEAF_API sheaf_status sheaf_array_select(sheaf_context *ctx, sheaf_array values,
                                          const sheaf_select_options *options,
                                          sheaf_records *result);
SHEAF_API sheaf_status sheaf_array_select_into(sheaf_context *ctx, sheaf_array values,
                                               const sheaf_select_options *options,
                                               const sheaf_output *output, sheaf_totals *totals);

typedef struct sheaf_expand_options {
    size_t size;
    sheaf_array values;  /* One for each count. Default: the int64 indices. */
    bool rows;           /* Also return the offsets. */
    sheaf_memory memory; /* Where a library-owned result goes. Default: with the arrays. */
} sheaf_expand_options;

#define SHEAF_EXPAND(...)                                                                          \
    ((sheaf_expand_options){.size = sizeof(sheaf_expand_options), __VA_ARGS__})

/* Repeats value i counts[i] times, in order. Counts are integers from 0 to 2^31 - 1. */
SHEAF_API sheaf_status sheaf_array_expand(sheaf_context *ctx, sheaf_array counts,
                                          const sheaf_expand_options *options,
                                          sheaf_records *result);
SHEAF_API sheaf_status sheaf_array_expand_into(sheaf_context *ctx, sheaf_array counts,
                                               const sheaf_expand_options *options,
                                               const sheaf_output *output, sheaf_totals *totals);

typedef struct sheaf_scan_options {
    size_t size;
    bool inclusive; /* Sum i includes value i. */
    bool wide;      /* The sums are int64, uint64 or float64, and not of the values' type. */
} sheaf_scan_options;

#define SHEAF_SCAN(...) ((sheaf_scan_options){.size = sizeof(sheaf_scan_options), __VA_ARGS__})

/* Writes a prefix sum for each value. `sums` may be the values themselves if it has their type; any
 * other overlap is refused. Integers wrap. Floats are added in float64 in a fixed order, so a call
 * gives the same bits every time, with any number of threads. As in any parallel scan, rounding
 * can leave a sum of non-negative floats slightly below the one before. */
SHEAF_API sheaf_status sheaf_array_scan(sheaf_context *ctx, sheaf_array values,
                                        const sheaf_scan_options *options, void *sums);

/* In the four extremes NaN loses to every number, -0 is below 0, and the lowest index wins a tie.
 */
typedef enum sheaf_reducer {
    SHEAF_SUM = 0, /* In 64 bits. Integers wrap; floats repeat bit for bit, as in a scan. */
    SHEAF_MIN = 1,
    SHEAF_MAX = 2,
    SHEAF_ARGMIN = 3,
    SHEAF_ARGMAX = 4
} sheaf_reducer;

typedef struct sheaf_reduce_options {
    size_t size;
    sheaf_reducer by;
    sheaf_memory memory; /* Where the result is. Default: host. */
} sheaf_reduce_options;

#define SHEAF_REDUCE(...)                                                                          \
    ((sheaf_reduce_options){.size = sizeof(sheaf_reduce_options), __VA_ARGS__})

typedef struct sheaf_reduction {
    sheaf_number value; /* Its type is SHEAF_TYPE_NONE for an extreme of no values. */
    int64_t index;      /* From ARGMIN and ARGMAX of some values; otherwise -1. */
} sheaf_reduction;

SHEAF_API sheaf_status sheaf_array_reduce(sheaf_context *ctx, sheaf_array values,
                                          const sheaf_reduce_options *options,
                                          sheaf_reduction *result);

/* Even bins over [low, high). Values outside, and NaN, are in none. */
typedef struct sheaf_histogram_options {
    size_t size;
    int64_t bins; /* From 1 to 2^31 - 1. */
    /* Finite, with low below high. For integer values they are whole numbers that int64 holds, or
     * uint64 for uint64 values, and the bins are exact. */
    sheaf_number low, high;
} sheaf_histogram_options;

#define SHEAF_HISTOGRAM(...)                                                                       \
    ((sheaf_histogram_options){.size = sizeof(sheaf_histogram_options), __VA_ARGS__})

/* Writes the number of values in each bin to `counts`, which is in the values' memory. */
SHEAF_API sheaf_status sheaf_array_histogram(sheaf_context *ctx, sheaf_array values,
                                             const sheaf_histogram_options *options,
                                             int64_t *counts);

#ifdef __cplusplus
}
#endif
#endif
