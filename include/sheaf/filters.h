/* The steps that a scan goes through: thinning, outliers, the distance to another cloud, and
 * features. The clouds of a batch are treated each on its own.
 *
 * Results go to the caller's arrays, which are in `memory` (default: host), and each call blocks
 * until they are whole. All but features are the same to the bit on every device. */
#ifndef SHEAF_FILTERS_H
#define SHEAF_FILTERS_H

#include "sheaf/answers.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Exactly one of `voxel`, `spacing`, `count` and `counts` is set. Distances are those of
 * sheaf/search.h. */
typedef struct sheaf_thin_options {
    size_t size;
    /* Keep the lowest index in each cell floor(p / voxel), whose numbers must fit int64. */
    double voxel;
    /* In the given order, keep each point unless a kept one is nearer than this. It runs on the
     * CPU, in a GPU's context too. */
    double spacing;
    /* Keep this many of each cloud: each in turn is the farthest from those before it, with ties by
     * index. The first is the cloud's point `start`, or the next finite one, going round. */
    int64_t count, start;
    const int64_t *offsets; /* A batch, as sheaf_tree_options gives one. */
    int64_t clouds;
    sheaf_memory memory;
    /* In place of `count` or `start`: one for each cloud, in host memory. A count may be zero, and
     * that cloud's start is then not read. */
    const int64_t *counts, *starts;
} sheaf_thin_options;

#define SHEAF_THIN(...) ((sheaf_thin_options){.size = sizeof(sheaf_thin_options), __VA_ARGS__})

/* Chooses among finite points, of up to 3 dimensions unless by count. Their indices go to
 * `indices`, and their number to *kept, in host memory. With `count` they come cloud by cloud in
 * the order chosen, and need room for just so many. Otherwise they rise, and need room for every
 * point. */
SHEAF_API sheaf_status sheaf_points_thin(sheaf_context *ctx, sheaf_points points,
                                         const sheaf_thin_options *options, int32_t *indices,
                                         int64_t *kept);

/* Each array has room for an item for every point, and any may be NULL. */
typedef struct sheaf_voxels {
    size_t size;
    int32_t *indices;  /* For each cell: its lowest index. Cells are numbered in that order. */
    int64_t *counts;   /* For each cell: its points. */
    double *centroids; /* For each cell: their mean, a number for each dimension. */
    int32_t *cells;    /* For each point: its cell, or -1 if it is not finite. */
} sheaf_voxels;

#define SHEAF_VOXELS(...) ((sheaf_voxels){.size = sizeof(sheaf_voxels), __VA_ARGS__})

/* Describes the cells of options->voxel that hold a point. Their number goes to *cells. */
SHEAF_API sheaf_status sheaf_points_voxels(sheaf_context *ctx, sheaf_points points,
                                           const sheaf_thin_options *options,
                                           const sheaf_voxels *voxels, int64_t *cells);

/* With `min_points`, the rule is by radius. Otherwise it is statistical. */
typedef struct sheaf_outlier_options {
    size_t size;
    /* An outlier's mean distance to its k nearest others is more than `std` sample deviations above
     * the mean of that over its cloud. Defaults: 8 and 2. On a GPU or in a periodic cell, scratch
     * grows with k times the points. */
    int64_t k;
    double std;
    /* An outlier has fewer than `min_points` within `radius`, itself included. */
    double radius;
    int64_t min_points;
    sheaf_memory memory;
} sheaf_outlier_options;

#define SHEAF_OUTLIER(...)                                                                         \
    ((sheaf_outlier_options){.size = sizeof(sheaf_outlier_options), __VA_ARGS__})

/* Writes for each point whether it is an outlier, as one that is not finite always is. `totals` may
 * be NULL, and its `needed` is their number. */
SHEAF_API sheaf_status sheaf_search_outliers(sheaf_context *ctx, const sheaf_tree *tree,
                                             const sheaf_outlier_options *options, bool *outliers,
                                             sheaf_totals *totals);

/* Over the queries of one cloud that have a distance. The last three are NaN if none has. */
typedef struct sheaf_distance_summary {
    int64_t count;
    double mean, rms, greatest;
} sheaf_distance_summary;

typedef struct sheaf_distance_options {
    size_t size;
    sheaf_points queries;
    const int64_t *query_offsets;
    sheaf_memory memory;
} sheaf_distance_options;

#define SHEAF_DISTANCE(...)                                                                        \
    ((sheaf_distance_options){.size = sizeof(sheaf_distance_options), __VA_ARGS__})

/* Writes each query's distance to the tree's nearest point and that point's index, or NaN and -1 if
 * the query is not finite or finds none. `summaries` is in host memory, with one for each cloud.
 * Any of the three may be NULL. For the other direction, swap the clouds. */
SHEAF_API sheaf_status sheaf_search_distance(sheaf_context *ctx, const sheaf_tree *tree,
                                             const sheaf_distance_options *options,
                                             double *distances, int32_t *nearest,
                                             sheaf_distance_summary *summaries);

/* With a >= b >= c the square roots of a neighbourhood's eigenvalues, as in PDAL's
 * filters.covariancefeatures. All are NaN for fewer than 3 neighbours, or if a is zero. */
typedef struct sheaf_features {
    double linearity;  /* (a - b) / a */
    double planarity;  /* (b - c) / a */
    double scattering; /* c / a */
    /* The z of the unit vector along a |u| + b |v| + c |w|, for the eigenvectors u, v and w. */
    double verticality;
} sheaf_features;

/* Writes the features of each query's neighbours, from sheaf_search_moments with these options. The
 * tree must have 3 dimensions. */
SHEAF_API sheaf_status sheaf_search_features(sheaf_context *ctx, const sheaf_tree *tree,
                                             const sheaf_moment_options *options,
                                             sheaf_features *features, sheaf_memory memory,
                                             sheaf_totals *totals);

#ifdef __cplusplus
}
#endif
#endif
