/* Results: a row of entries for each query, in the queries' order (CSR).
 * Row i is entries offsets[i] to offsets[i + 1] - 1. */
#ifndef SHEAF_ROWS_H
#define SHEAF_ROWS_H

#include "sheaf/context.h"
#include "sheaf/totals.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* An edge list is two lines of int64 with a number for each entry: its query, and its point. */
typedef enum sheaf_edges {
    SHEAF_EDGES_NONE = 0,
    SHEAF_EDGES_QUERY_FIRST = 1,
    SHEAF_EDGES_POINT_FIRST = 2 /* As a graph network's messages flow. */
} sheaf_edges;

/* A result that the library owns. Start from {0}, pass it to any number of calls, which reuse its
 * memory, and end with sheaf_rows_free. Each call invalidates the earlier arrays. After a failure
 * there are no rows, and `totals` holds what had been counted.
 *
 * Arrays that were not asked for are NULL. Device arrays are ready in the order of the context's
 * stream; host arrays and the other fields are ready when the call returns. */
typedef struct sheaf_rows {
    int64_t count;     /* Rows. */
    int64_t *offsets;  /* count + 1 of them. NULL when only counting. */
    int32_t *indices;  /* totals.stored indices into the points of the tree. */
    double *distances; /* As many: the root of the tested sum. */
    int64_t *counts;   /* The neighbours of each query: when only counting, or before a cap. */
    sheaf_totals totals;
    sheaf_memory memory;           /* Where the arrays are. */
    struct sheaf_storage *storage; /* Private. */
    /* A number for each entry and dimension. The vector goes from the query to the point, and is
     * that point minus the query plus its shift times the cell's vectors. */
    int32_t *shifts;
    double *vectors;
    /* In place of `distances` and `vectors` with a dtype of float32: those, rounded once. */
    float *distances_f32, *vectors_f32;
    int64_t *edges; /* Both lines, each of totals.stored numbers. */
} sheaf_rows;

/* Frees the arrays, from any thread, and zeroes *rows. NULL is allowed. Device arrays are freed in
 * the order of the stream that filled them: work on other streams must have finished with them. */
SHEAF_API void sheaf_rows_free(sheaf_rows *rows);

/* These two read only `count`, `offsets`, `indices`, `totals.stored` and `memory` (default: host),
 * so the rows may be put together from the caller's own arrays. They write to an array in that same
 * memory, on a device in the order of the stream.
 *
 * The first writes both lines of the edge list, each of totals.stored numbers. It numbers the
 * queries from `first_row`, which is for the rows of a chunk. */
SHEAF_API sheaf_status sheaf_rows_edges(sheaf_context *ctx, const sheaf_rows *rows,
                                        int64_t first_row, sheaf_edges order, int64_t *edges);

/* The second writes `width` numbers for each row: its indices, and then `fill`. It blocks to check
 * that no row is longer. If one is, the status is SHEAF_ERROR_CAPACITY and nothing is written. */
SHEAF_API sheaf_status sheaf_rows_pad(sheaf_context *ctx, const sheaf_rows *rows, int64_t width,
                                      int32_t fill, int32_t *matrix);

/* Arrays that the caller owns. `offsets` always describes the whole result. The leading rows that
 * fit whole in `capacity` are stored, and nothing after them is written. */
typedef struct sheaf_buffers {
    size_t size;
    sheaf_memory memory; /* Where all the arrays are. Default: host. */
    int64_t capacity;    /* Entries that each array of them has room for. */
    int64_t *offsets;    /* One more than there are queries. Unused when only counting. */
    int32_t *indices;    /* May be NULL when capacity is zero. */
    double *distances;   /* Used when distances are asked for. */
    int64_t *counts;     /* One a query. Used when only counting, and with a cap. */
    /* Optional, in device memory: receives the totals in the order of the stream. */
    sheaf_totals *device_totals;
    int32_t *shifts; /* Used when asked for: a number for each entry and dimension. */
    double *vectors; /* Likewise. */
    float *distances_f32, *vectors_f32; /* Used in place of the others with a dtype of float32. */
    int64_t *edges; /* Used when asked for: two lines, each of `capacity` numbers. */
} sheaf_buffers;

#define SHEAF_BUFFERS(...) ((sheaf_buffers){.size = sizeof(sheaf_buffers), __VA_ARGS__})

/* Consecutive entries of a result, in host memory, valid until the consumer returns. */
typedef struct sheaf_row_chunk {
    int64_t first, count; /* The place of its first entry in the whole result, and its entries. */
    /* Row first_row + k has entries offsets[k] to offsets[k + 1] - 1 of this chunk. A row that is
     * cut is the last of one chunk and the first of the next; every other row is in one chunk. */
    int64_t first_row, rows;
    const int64_t *offsets;
    const int64_t *counts; /* One for each of its rows, with a cap. */
    const int32_t *indices;
    const double *distances;
    const int32_t *shifts;
    const double *vectors;
    const float *distances_f32, *vectors_f32;
    const int64_t *edges[2];    /* The two lines. Queries are numbered as in the whole result. */
    const sheaf_totals *totals; /* Of the whole result, which is counted before the first chunk. */
} sheaf_row_chunk;

/* Runs on the calling thread, and must not use the context. Returns false to stop, which is no
 * error and sets `cut_short`. */
typedef bool sheaf_row_consumer(void *data, const sheaf_row_chunk *chunk);

/* Where a result goes that need not fit in memory: to a consumer, in order, a chunk at a time.
 * There is always a first chunk. */
typedef struct sheaf_row_stream {
    size_t size;
    sheaf_row_consumer *consume;
    void *data;
    /* The most bytes of chunks to hold on the host, and on a GPU. Scratch comes on top, in
     * proportion to the points and to the longest row. Default: 1 GiB, or less if memory is. */
    size_t budget;
    /* A result with more entries is refused with SHEAF_ERROR_LIMIT before any chunk, and is not
     * counted to the end if that would take long. Default: no limit. */
    int64_t most_entries;
} sheaf_row_stream;

#define SHEAF_ROW_STREAM(...) ((sheaf_row_stream){.size = sizeof(sheaf_row_stream), __VA_ARGS__})

#ifdef __cplusplus
}
#endif
#endif
