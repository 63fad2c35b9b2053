/* Collect: runs a producer over n items, and returns every record that it emits.
 * sheaf/producer.h says how to write one. The records of one item are always side by side, in the
 * order in which it emitted them. */
#ifndef SHEAF_COLLECT_H
#define SHEAF_COLLECT_H

#include "sheaf/context.h"
#include "sheaf/totals.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SHEAF_MAX_ITEMS ((int64_t)1 << 38)

typedef struct sheaf_producer sheaf_producer;

typedef struct sheaf_collect_options {
    size_t size;
    int64_t items; /* The producer is given 0 to items - 1. At most SHEAF_MAX_ITEMS. */
    /* Optional, in device memory, read in the order of the stream: the true number of items, which
     * is clamped to 0 to `items`. It may be the `stored` of an earlier call's device totals. Not
     * for sheaf_collect_chunks. */
    const int64_t *device_items;
    /* The producer's own struct, in host memory, copied by the call. Pointers in it must be to the
     * memory of the context's device. Default: all zero. */
    const void *data;
    /* An optional hint: item i reads at `input` + i * `input_stride` bytes. A GPU then fetches
     * ahead, which speeds up cheap producers, and an output that overlaps it is refused. */
    const void *input;
    int64_t input_stride;
    sheaf_strategy strategy;
    bool any_order; /* Makes AUTO choose among the unordered strategies, and not the ordered. */
    /* Also say which records are whose: by `offsets` from an ordered strategy, and by `starts` and
     * `counts` from an unordered one. */
    bool rows;
    bool count_only;     /* Only the totals. An error with `rows`. */
    sheaf_memory memory; /* Where a library-owned result goes. Default: host. */
} sheaf_collect_options;

#define SHEAF_COLLECT(...)                                                                         \
    ((sheaf_collect_options){.size = sizeof(sheaf_collect_options), __VA_ARGS__})

/* A result that the library owns. Start from {0}, pass it to any number of calls, which reuse its
 * memory, and end with sheaf_records_free. Each call invalidates the earlier arrays, so a result
 * cannot be the input of the call that refills it. After a failure there are no arrays, and
 * `totals` holds what had been counted. Arrays that were not asked for are NULL. */
typedef struct sheaf_records {
    void *records;    /* totals.stored of them. */
    int64_t items;    /* How many were run. */
    int64_t *offsets; /* items + 1: item i has records offsets[i] to offsets[i + 1] - 1. */
    int64_t *starts;  /* Item i has counts[i] records, from starts[i]. */
    int64_t *counts;
    sheaf_totals totals;
    sheaf_memory memory;           /* Where the arrays are. */
    struct sheaf_storage *storage; /* Private. */
} sheaf_records;

/* Frees the arrays, from any thread, and zeroes *result. NULL is allowed. Device arrays are freed
 * in the order of the stream that filled them. */
SHEAF_API void sheaf_records_free(sheaf_records *result);

/* Collects into a result that the library sizes, and blocks until it is whole. A result that is
 * too large for memory is refused before it is allocated, with its size. One that is reused and
 * has room takes one pass and one wait; otherwise the size is learnt first. */
SHEAF_API sheaf_status sheaf_collect(sheaf_context *ctx, const sheaf_producer *producer,
                                     const sheaf_collect_options *options, sheaf_records *result);

/* Arrays that the caller owns, and that the producer does not read. The rows always describe the
 * whole result. Its first `capacity` records are stored, which may end inside a row, and nothing
 * after them is written. */
typedef struct sheaf_output {
    size_t size;
    sheaf_memory memory; /* Where all the arrays are. Default: host. */
    int64_t capacity;    /* In records. */
    void *records;       /* May be NULL when capacity is zero. */
    int64_t *offsets;    /* items + 1, for ordered rows. */
    int64_t *starts;     /* One an item, for unordered rows. */
    int64_t *counts;     /* Likewise. */
    /* Optional, in device memory: receives the totals in the order of the stream. */
    sheaf_totals *device_totals;
} sheaf_output;

#define SHEAF_OUTPUT(...) ((sheaf_output){.size = sizeof(sheaf_output), __VA_ARGS__})

/* Collects into the caller's arrays. `totals`, in host memory, gets `stored` and `needed`, and the
 * status is SHEAF_ERROR_CAPACITY when records did not fit.
 *
 * With device arrays and `device_totals`, `totals` may be NULL. The call then does not block and
 * may be captured in a CUDA graph. Checking `needed` and `fault` is the caller's job. */
SHEAF_API sheaf_status sheaf_collect_into(sheaf_context *ctx, const sheaf_producer *producer,
                                          const sheaf_collect_options *options,
                                          const sheaf_output *output, sheaf_totals *totals);

/* Consecutive records of a result, in host memory, valid until the consumer returns. */
typedef struct sheaf_chunk {
    const void *records;
    int64_t count;
    int64_t first; /* The place of records[0] in the whole result. */
    /* Item first_item + k has records offsets[k] to offsets[k + 1] - 1 of this chunk. A row that is
     * cut is the last of one chunk and the first of the next; every other item is in one chunk.
     * Without `rows`, offsets is NULL, and chunks with no records are left out. */
    int64_t first_item, items;
    const int64_t *offsets;
} sheaf_chunk;

/* Runs on the calling thread, and must not use the context. Returns false to stop. */
typedef bool sheaf_consumer(void *data, const sheaf_chunk *chunk);

/* Hands the result to `consume` in order, a chunk at a time, so it need not fit in memory. The
 * records that are held at once take at most `budget` bytes on the host, and the same on a GPU,
 * where one chunk is copied while the next is produced. Other scratch comes on top: under 4 MB, and
 * under 1 MB for each CPU thread. `totals` may be NULL; `stored` is what was handed over. Stopping
 * is no error, and sets `cut_short`. The strategy must be an ordered one.
 *
 * A row that spans several chunks is emitted again for each: give very long rows the sized form. */
SHEAF_API sheaf_status sheaf_collect_chunks(sheaf_context *ctx, const sheaf_producer *producer,
                                            const sheaf_collect_options *options, size_t budget,
                                            sheaf_consumer *consume, void *data,
                                            sheaf_totals *totals);

typedef struct sheaf_compile_options {
    size_t size;
    const char *file;         /* What error messages call the source. Default: "producer.c". */
    const char *const *flags; /* For NVRTC, such as "-DWIDTH=4" or "-Ifolder", ending in NULL. */
} sheaf_compile_options;

#define SHEAF_COMPILE(...)                                                                         \
    ((sheaf_compile_options){.size = sizeof(sheaf_compile_options), __VA_ARGS__})

/* Compiles the text of a file that defines the producer `name`, with NVRTC, for the context's GPU.
 * *producer is kept until the process ends, serves any context on that GPU, and is returned at once
 * when the same arguments come again. On failure it is NULL.
 *
 * Errors in the source give SHEAF_ERROR_ARGUMENT, with their lines. A CPU context checks the source
 * too, and then gives SHEAF_ERROR_UNAVAILABLE: for CPU threads, compile the file as C. */
SHEAF_API sheaf_status sheaf_producer_compile(sheaf_context *ctx, const char *source,
                                              const char *name,
                                              const sheaf_compile_options *options,
                                              const sheaf_producer **producer);

#ifdef __cplusplus
}
#endif
#endif
