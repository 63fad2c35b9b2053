/* Searches of a cloud that is spread over the ranks of an MPI communicator. Link with libsheaf_mpi.
 *
 * Each rank brings any share of the points, or none, and gets the results for that share. They are
 * those of one machine that holds all the points in the order of their ids, with ids in place of
 * indices. Points have 1 to 3 dimensions, and distance is Euclidean.
 *
 * Calls that are marked collective block, and every rank makes them in the same order with the same
 * options. If one fails on any rank it fails on all, with the same status and message. A failure of
 * MPI itself goes to the communicator's error handler; if that returns, the status is
 * SHEAF_ERROR_IO, other ranks may not know of it, and the group can only be destroyed.
 *
 * All arrays are in host memory, also where a context is on a GPU. A group serves one thread at a
 * time, and calls MPI only from that thread, so MPI_THREAD_FUNNELED is enough. */
#ifndef SHEAF_MPI_H
#define SHEAF_MPI_H

#include "sheaf/answers.h"

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The ranks of a communicator, each with the context that it searches on. */
typedef struct sheaf_mpi_group sheaf_mpi_group;

/* These may differ between ranks. */
typedef struct sheaf_mpi_group_options {
    size_t size;
    /* Most bytes to hold in a call, with its rows but without the context's memory, which has its
     * own limit. Default: what the system allows. */
    size_t host_limit;
    /* Data travels in messages of at most this many bytes, from 64 to 2^30. The least that any rank
     * gives is used. Default: 256 KiB. */
    size_t piece_bytes;
} sheaf_mpi_group_options;

#define SHEAF_MPI_GROUP(...)                                                                       \
    ((sheaf_mpi_group_options){.size = sizeof(sheaf_mpi_group_options), __VA_ARGS__})

/* Collective. Makes a group on a duplicate of the intracommunicator, so that its messages never
 * meet the caller's. The context is borrowed for the group's life. A rank that could not make its
 * context passes NULL, and the call then fails on all. On failure *group is NULL. */
SHEAF_API sheaf_status sheaf_mpi_group_create(MPI_Comm comm, sheaf_context *ctx,
                                              const sheaf_mpi_group_options *options,
                                              sheaf_mpi_group **group, sheaf_error *error);

/* Collective. After MPI_Finalize it only frees the memory. NULL is allowed. */
SHEAF_API void sheaf_mpi_group_destroy(sheaf_mpi_group *group);

/* The cause of the group's latest failure, or "". Unless every rank failed by itself, it starts
 * with the lowest rank that did. Valid until the next call on the group. */
SHEAF_API const char *sheaf_mpi_last_error(const sheaf_mpi_group *group);

/* What one rank did in a search. The five times add up to that of the call. */
typedef struct sheaf_mpi_report {
    double partition_seconds; /* Sampling, splitting space, and finding where each point goes. */
    double exchange_seconds;  /* Moving points and results, and joining clusters across ranks. */
    double build_seconds, search_seconds; /* On the context. */
    double wait_seconds;                  /* For slower ranks, between those steps. */
    int64_t owned;                        /* Points, or separate queries, that it searched for. */
    int64_t halo;                         /* Other points that it held for them. */
    int64_t tests;                        /* Its search work, as in sheaf_totals. */
    int64_t sent_bytes;                   /* Of points and results, to other ranks. */
    int64_t peak_bytes;                   /* Of host memory, with its rows and its context's. */
    int64_t builder;                      /* The sheaf_builder of its tree. */
} sheaf_mpi_report;

/* This rank's report of the group's latest search. */
SHEAF_API sheaf_mpi_report sheaf_mpi_last_report(const sheaf_mpi_group *group);

/* One rank's share of a cloud, borrowed for a call. */
typedef struct sheaf_mpi_cloud {
    size_t size;
    /* Ranks may differ in type and strides. A rank with no points may leave this zero. */
    sheaf_points points;
    /* One for each point, not negative, and distinct over all ranks. A repeated id is an error if
     * its points meet on a rank. Default: the points are numbered from 0, rank after rank. */
    const int64_t *ids;
    /* The periodic cell and the builder. A batch, `cells` and a boxsize are errors, and `lazy`
     * changes nothing. Default: open space. */
    const sheaf_tree_options *tree;
    /* Leave each row with the rank whose region its point or query is in, which spares sending it
     * back. The result's `row_ids` then names the rows. An error for pairs and clusters. */
    bool by_region;
} sheaf_mpi_cloud;

#define SHEAF_MPI_CLOUD(...) ((sheaf_mpi_cloud){.size = sizeof(sheaf_mpi_cloud), __VA_ARGS__})

/* A row for each of this rank's points or queries, in their order, as in sheaf_rows. Start from
 * {0}, pass it to any number of calls, which reuse its memory, and end with sheaf_mpi_rows_free.
 * Each call invalidates the earlier arrays, and a failure leaves none. */
typedef struct sheaf_mpi_rows {
    int64_t count;
    int64_t *offsets; /* count + 1 of them, from zero. NULL when only counting. */
    int64_t *ids;
    double *distances;
    int64_t *counts;
    int32_t *shifts;
    double *vectors;
    sheaf_totals totals; /* Of all ranks together. */
    float *distances_f32, *vectors_f32;
    /* With `by_region`: the id of each row's point, or the number of its query, counted rank after
     * rank. Each is on one rank. Those of the region come first, rising, and then any that the rank
     * brought and that are not finite. */
    int64_t *row_ids;
    size_t capacities[7]; /* Private. */
} sheaf_mpi_rows;

/* Frees the arrays and zeroes *rows. Not collective. NULL is allowed. */
SHEAF_API void sheaf_mpi_rows_free(sheaf_mpi_rows *rows);

/* Collective. As sheaf_search_radius, but with no `edges`. `queries`, `radii` and `types` are this
 * rank's own: if any rank gives separate queries, one that does not has none. */
SHEAF_API sheaf_status sheaf_mpi_search_radius(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                               const sheaf_radius_options *options,
                                               sheaf_mpi_rows *rows);

/* Collective. As sheaf_search_nearest, but with no `edges`, and with this rank's own `queries`. */
SHEAF_API sheaf_status sheaf_mpi_search_nearest(sheaf_mpi_group *group,
                                                const sheaf_mpi_cloud *cloud,
                                                const sheaf_nearest_options *options,
                                                sheaf_mpi_rows *rows);

/* Collective. As sheaf_search_pairs, with this rank's own queries and weights. Every rank gets the
 * bins of the whole cloud. Sums repeat bit for bit for the same shares on the same devices, and
 * otherwise differ by the rounding of their additions. */
SHEAF_API sheaf_status sheaf_mpi_search_pairs(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                              const sheaf_pair_options *options, int64_t *counts,
                                              double *sums, sheaf_totals *totals);

/* Collective. As sheaf_search_clusters, with a label for each of this rank's points. In `totals`,
 * which may be NULL, `needed` is the number of clusters in the whole cloud, `stored` the points
 * that are in one, and `max_row` those in the largest. It refuses `weights`, `core`, and a
 * `norm` other than 2. */
SHEAF_API sheaf_status sheaf_mpi_search_clusters(sheaf_mpi_group *group,
                                                 const sheaf_mpi_cloud *cloud,
                                                 const sheaf_cluster_options *options,
                                                 int64_t *labels, sheaf_totals *totals);

#ifdef __cplusplus
}
#endif
#endif
