/* Answers about neighbourhoods that never hold the list of neighbours, and so take memory in
 * proportion to the points. Neighbours are those of sheaf/search.h, with the tree's periodic cell
 * and batch, and fields that a radius search also has mean the same.
 *
 * Results go to the caller's arrays, which are all in `memory` (default: host) and in the caller's
 * order. Each call blocks until they are whole. `totals` may be NULL. Its `needed` is the number of
 * pairs within the radius, except for clusters. */
#ifndef SHEAF_ANSWERS_H
#define SHEAF_ANSWERS_H

#include "sheaf/search.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sheaf_cluster_options {
    size_t size;
    double radius;
    /* A point with this many neighbours, itself included, is a core point. The default, 1, gives
     * the connected components, and more gives DBSCAN. */
    int64_t min_points;
    sheaf_memory memory;
    double norm;
    /* Optional, float32 or float64, one for each point and none negative or NaN: how many points it
     * counts as towards min_points. They are rounded up to 53 bits of min_points, so that their
     * sums are exact. */
    sheaf_array weights;
    /* Clusters with fewer points, or with more, are left out, and their points get -1. Default: no
     * limit. */
    int64_t min_size, max_size;
    bool *core; /* Optional: gets whether each point is core, even if its cluster is left out. */
} sheaf_cluster_options;

#define SHEAF_CLUSTER(...)                                                                         \
    ((sheaf_cluster_options){.size = sizeof(sheaf_cluster_options), __VA_ARGS__})

/* Joins core points that are neighbours into clusters, numbered from 0 by their lowest core index.
 * Any other point takes the lowest number among its core neighbours, or -1 if it has none or is
 * not finite. `labels` has room for every point, and is the same on every device. The number of
 * clusters goes to totals->needed. */
SHEAF_API sheaf_status sheaf_search_clusters(sheaf_context *ctx, const sheaf_tree *tree,
                                             const sheaf_cluster_options *options, int32_t *labels,
                                             sheaf_totals *totals);

/* Arrays with an item for each cluster. Either may be NULL. */
typedef struct sheaf_cluster_measures {
    size_t size;
    sheaf_memory memory; /* The labels' too. */
    int64_t *sizes;      /* Its points. */
    double *centres;     /* Their mean: a number for each dimension, or NaN if it has none. */
} sheaf_cluster_measures;

#define SHEAF_CLUSTER_MEASURES(...)                                                                \
    ((sheaf_cluster_measures){.size = sizeof(sheaf_cluster_measures), __VA_ARGS__})

/* Measures the clusters of a tree's finite points. Each has a label from -1, for none, to below
 * `clusters`. Along a periodic axis a cluster starts after the widest gap between its points, so it
 * may lie across a face, and its centre is wrapped. Results are the same on every device. */
SHEAF_API sheaf_status sheaf_measure_clusters(sheaf_context *ctx, const sheaf_tree *tree,
                                              const int32_t *labels, int64_t clusters,
                                              const sheaf_cluster_measures *measures);

typedef struct sheaf_moment_options {
    size_t size;
    double radius;
    sheaf_points queries;
    const int64_t *query_offsets;
    /* Normals face this place, of as many dimensions as the tree, in host memory. Default: the last
     * component of a normal that is not zero is positive. */
    const double *viewpoint;
    bool exclude_self;
    bool nearest_image;
    /* Only the k nearest count, with ties by index. A radius of zero then means infinity, as
     * `max_distance` does. Default: all within the radius. */
    int64_t k;
} sheaf_moment_options;

#define SHEAF_MOMENT(...)                                                                          \
    ((sheaf_moment_options){.size = sizeof(sheaf_moment_options), __VA_ARGS__})

/* Arrays with an item for each query, of d = the tree's dimensions. Any may be NULL. Items are NaN
 * for a query with no neighbour, and so is a normal from fewer than d, or from one place. */
typedef struct sheaf_moments {
    size_t size;
    sheaf_memory memory;
    int64_t *counts;
    double *centroids;   /* d numbers: the neighbours' mean, minus the query. */
    double *covariances; /* d * d numbers, about the mean and divided by the count. */
    double *eigenvalues; /* d numbers, of the covariance, least first. */
    double *normals;     /* d numbers: the unit eigenvector of the least. */
} sheaf_moments;

#define SHEAF_MOMENTS(...) ((sheaf_moments){.size = sizeof(sheaf_moments), __VA_ARGS__})

/* Describes the neighbours of each query. Sums are taken in float64 relative to a nearby point, so
 * large coordinates lose nothing, and in an order that repeats on one device. The tree must
 * have no boxsize, and at most 3 dimensions. */
SHEAF_API sheaf_status sheaf_search_moments(sheaf_context *ctx, const sheaf_tree *tree,
                                            const sheaf_moment_options *options,
                                            const sheaf_moments *moments, sheaf_totals *totals);

#define SHEAF_MAX_PAIR_BINS 4096

typedef struct sheaf_pair_options {
    size_t size;
    /* Rising radii, in host memory. Bin b has the pairs that are within edges[b] and within no
     * earlier edge, so the first starts at zero distance and includes it. */
    const double *edges;
    int64_t bins;
    sheaf_points queries;
    const int64_t *query_offsets;
    /* Optional, float32 or float64, one for each point and each separate query. Default: ones.
     * One that is not finite makes the sums of its pairs' bins so too. */
    sheaf_array weights, query_weights;
    bool exclude_self;
    bool half;
    bool nearest_image;
    bool strict; /* A bin then includes its lower edge, and not its upper one. */
    sheaf_memory memory;
    double norm;
} sheaf_pair_options;

#define SHEAF_PAIR(...) ((sheaf_pair_options){.size = sizeof(sheaf_pair_options), __VA_ARGS__})

/* Sorts the entries of a radius search into bins by distance. `counts` gets the pairs of each bin,
 * and `sums` the sum of their products of weights, in an order that repeats on one device. Either
 * may be NULL. */
SHEAF_API sheaf_status sheaf_search_pairs(sheaf_context *ctx, const sheaf_tree *tree,
                                          const sheaf_pair_options *options, int64_t *counts,
                                          double *sums, sheaf_totals *totals);

#ifdef __cplusplus
}
#endif
#endif
