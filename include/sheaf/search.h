/* Exact searches: by radius, for the nearest, and by box. Point j is within the radius of query i
 * exactly when
 *
 *     (dx*dx + dy*dy) + dz*dz <= radius*radius
 *
 * in float64 with no fused multiply-add, on every device and for either input type. With `strict`
 * the sum must be less. In a periodic
 * cell each image of a point is an entry of its own, and docs/periodic.md gives dx, dy and dz.
 *
 * The CPU also takes more dimensions, other norms and a tree with a boxsize. docs/search.md gives
 * the formula for those. */
#ifndef SHEAF_SEARCH_H
#define SHEAF_SEARCH_H

#include "sheaf/array.h"
#include "sheaf/rows.h"
#include "sheaf/tree.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The order inside a row. Images of one point that tie go by their shifts, first axis first. Sorted
 * rows are byte-identical on every device. */
typedef enum sheaf_sort {
    SHEAF_SORT_NONE = 0, /* Unspecified, but the same on every run. */
    SHEAF_SORT_INDEX = 1,
    SHEAF_SORT_DISTANCE = 2 /* Nearest first, ties by index. */
} sheaf_sort;

#define SHEAF_MAX_TYPES 1024

typedef struct sheaf_radius_options { // NOLINT(*.Padding): the fields are grouped by topic.
    size_t size;
    double radius; /* In the points' unit, not squared. From zero to infinity, both included. */
    /* Of either type, with the tree's number of dimensions. Default: the tree's own points. */
    sheaf_points queries;
    bool exclude_self; /* Leave index i, unshifted, out of row i. An error with separate queries. */
    bool count_only;   /* Row lengths with no entries. An error with anything about entries. */
    bool distances;
    sheaf_sort sort;
    /* Where a library-owned result goes. Default: where the caller's queries are, or the tree's
     * points were. */
    sheaf_memory memory;
    /* How the rows are gathered. It changes the speed and the memory, never the result. */
    sheaf_strategy strategy;

    /* With separate queries in a batch, their offsets for the tree's clouds. */
    const int64_t *query_offsets;
    /* A float32 or float64 radius for each query, in place of `radius`, which stays zero. On a GPU
     * the call blocks to check them. */
    sheaf_array radii;
    /* A longer row keeps only this many, the nearest with ties by index, and the result's `counts`
     * gives every row's true length. With no `sort`, rows are by distance. Default: no cap. */
    int64_t cap;
    /* Pair rules, of which one may be chosen. They need the tree's own points as the queries. */
    bool symmetric; /* With `radii`: a pair takes the greater of its two. */
    bool sum_radii; /* With `radii`: a pair takes their sum. */
    /* In place of `radius`: a pair of types a and b takes table[a * type_count + b]. The table is
     * symmetric and in host memory. `types` has an integer for each point, from 0 to
     * type_count - 1. On a GPU the call blocks to check them. */
    int32_t type_count; /* At most SHEAF_MAX_TYPES. */
    const double *table;
    sheaf_array types;
    bool strict; /* Leave out the points that are exactly at the radius. */
    /* Each pair once: row i has j > i, and itself with a shift that is zero or whose first non-zero
     * number is positive. An error with separate queries, or with radii and no pair rule. */
    bool half;
    bool nearest_image; /* Of the images of a point, only the nearest, with ties by shift. */
    bool shifts;        /* All zero where nothing is periodic. */
    bool vectors;       /* Like `shifts`, an error with a boxsize or more than 3 dimensions. */
    /* With `edges`: leave `offsets`, `indices` and `counts` out of a library-owned result. That
     * spares a small search their allocations. Buffers and chunks still have them. */
    bool edges_only;
    /* The p of the p-norm, from 1 to infinity, both included. Default: 2. Any other is an error on
     * a GPU and in a periodic cell. */
    double norm;
    sheaf_type dtype;  /* Of distances and vectors: SHEAF_FLOAT64, the default, or SHEAF_FLOAT32. */
    sheaf_edges edges; /* Also write the rows as an edge list. */
    sheaf_memory query_offsets_memory; /* Default: host. */
    sheaf_array query_batch; /* In place of `query_offsets`, as `batch` is of a tree's offsets. */
} sheaf_radius_options;

#define SHEAF_RADIUS(...)                                                                          \
    ((sheaf_radius_options){.size = sizeof(sheaf_radius_options), __VA_ARGS__})

/* Finds every point within the radius of each query, into a result that the library sizes.
 * A result too large for memory is refused before it is allocated, with its size. On a GPU the
 * call blocks until the total is known, and for host results until they have arrived. */
SHEAF_API sheaf_status sheaf_search_radius(sheaf_context *ctx, const sheaf_tree *tree,
                                           const sheaf_radius_options *options, sheaf_rows *rows);

/* The same search into the caller's buffers. `totals`, in host memory, gets `stored` and `needed`,
 * and the status is SHEAF_ERROR_CAPACITY when entries did not fit.
 *
 * With device buffers that have `device_totals`, `totals` may be NULL. The call then does not
 * block, and comparing `stored` with `needed` is the caller's job. It still blocks for `radii` or
 * `types`, and for separate queries that are on the host, periodic or in a batch.
 * docs/search.md says when a lazy tree does not. */
SHEAF_API sheaf_status sheaf_search_radius_into(sheaf_context *ctx, const sheaf_tree *tree,
                                                const sheaf_radius_options *options,
                                                const sheaf_buffers *buffers, sheaf_totals *totals);

/* The same search handed over in chunks. It blocks until the last. `totals` may be NULL, and its
 * `stored` is what was handed over. */
SHEAF_API sheaf_status sheaf_search_radius_chunks(sheaf_context *ctx, const sheaf_tree *tree,
                                                  const sheaf_radius_options *options,
                                                  const sheaf_row_stream *stream,
                                                  sheaf_totals *totals);

/* Fields that a radius search also has mean the same. */
typedef struct sheaf_nearest_options {
    size_t size;
    int64_t k;           /* At least 1. A row is shorter only if there are no more to find. */
    double max_distance; /* A radius that they must be within. Zero, the default, is infinity. */
    sheaf_points queries;
    const int64_t *query_offsets;
    bool exclude_self;
    bool nearest_image;
    bool distances, shifts, vectors, edges_only;
    sheaf_sort sort; /* Default: by distance. */
    sheaf_memory memory;
    double norm;
    sheaf_type dtype;
    sheaf_edges edges;
    sheaf_memory query_offsets_memory;
    sheaf_array query_batch;
} sheaf_nearest_options;

#define SHEAF_NEAREST(...)                                                                         \
    ((sheaf_nearest_options){.size = sizeof(sheaf_nearest_options), __VA_ARGS__})

/* Finds the k nearest points to each query: the first k of a radius row that is sorted by
 * distance. The three forms behave as those of a radius search do. */
SHEAF_API sheaf_status sheaf_search_nearest(sheaf_context *ctx, const sheaf_tree *tree,
                                            const sheaf_nearest_options *options, sheaf_rows *rows);
SHEAF_API sheaf_status sheaf_search_nearest_into(sheaf_context *ctx, const sheaf_tree *tree,
                                                 const sheaf_nearest_options *options,
                                                 const sheaf_buffers *buffers,
                                                 sheaf_totals *totals);
SHEAF_API sheaf_status sheaf_search_nearest_chunks(sheaf_context *ctx, const sheaf_tree *tree,
                                                   const sheaf_nearest_options *options,
                                                   const sheaf_row_stream *stream,
                                                   sheaf_totals *totals);

/* The same as a matrix with k entries for each query. A short row ends in indices of -1, distances
 * and vectors of infinity, and shifts of zero. The buffers need a capacity of k times the queries,
 * or else the status is SHEAF_ERROR_CAPACITY and nothing is written. Their `offsets` is not used,
 * and `edges` and `device_totals` are errors.
 *
 * `totals` may be NULL, and with device buffers the call then blocks only where
 * sheaf_search_nearest_into would. Its `stored` and `needed` are the size of the matrix. */
SHEAF_API sheaf_status sheaf_search_nearest_dense(sheaf_context *ctx, const sheaf_tree *tree,
                                                  const sheaf_nearest_options *options,
                                                  const sheaf_buffers *buffers,
                                                  sheaf_totals *totals);

typedef struct sheaf_box_options {
    size_t size;
    /* The corners of each box, of either type. Sides may be infinite. A box with lower > upper on
     * some axis is empty, and one with a NaN counts as a non-finite query. */
    sheaf_points lower, upper;
    const int64_t *query_offsets; /* In host memory. */
    bool count_only;
    sheaf_sort sort;     /* Not by distance. */
    sheaf_memory memory; /* Default: where `lower` is. */
    sheaf_strategy strategy;
    sheaf_edges edges;
} sheaf_box_options;

#define SHEAF_BOX(...) ((sheaf_box_options){.size = sizeof(sheaf_box_options), __VA_ARGS__})

/* Finds the points with lower <= x <= upper on every axis, a row for each box. The tree must not be
 * periodic, nor have more than 3 dimensions. The three forms behave as those of a radius search do.
 */
SHEAF_API sheaf_status sheaf_search_box(sheaf_context *ctx, const sheaf_tree *tree,
                                        const sheaf_box_options *options, sheaf_rows *rows);
SHEAF_API sheaf_status sheaf_search_box_into(sheaf_context *ctx, const sheaf_tree *tree,
                                             const sheaf_box_options *options,
                                             const sheaf_buffers *buffers, sheaf_totals *totals);
SHEAF_API sheaf_status sheaf_search_box_chunks(sheaf_context *ctx, const sheaf_tree *tree,
                                               const sheaf_box_options *options,
                                               const sheaf_row_stream *stream,
                                               sheaf_totals *totals);

#ifdef __cplusplus
}
#endif
#endif
