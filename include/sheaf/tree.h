/* A tree is a copy of the points in a spatial order, with a hierarchy of boxes over them. */
#ifndef SHEAF_TREE_H
#define SHEAF_TREE_H

#include "sheaf/array.h"
#include "sheaf/points.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct sheaf_tree sheaf_tree;

/* How the points are put in order. The choice changes the speed and the order inside unsorted
 * rows, never the neighbours. */
typedef enum sheaf_builder {
    /* The faster for a build plus one search. That is the curve, but kd in more than 3 dimensions,
     * and on the CPU with `for_nearest`. */
    SHEAF_BUILDER_AUTO = 0,
    SHEAF_BUILDER_KD = 1,    /* A balanced kd-tree: median splits on the widest axis. */
    SHEAF_BUILDER_CURVE = 2, /* A Hilbert curve, then median splits. In up to 3 dimensions. */
    SHEAF_BUILDER_NONE = 3   /* Not a choice: what a lazy tree reports until it is built. */
} sheaf_builder;

/* The cell vectors along which a cloud repeats: the first, the second and the third. */
enum { SHEAF_PERIODIC_X = 1, SHEAF_PERIODIC_Y = 2, SHEAF_PERIODIC_Z = 4, SHEAF_PERIODIC_XYZ = 7 };

typedef struct sheaf_tree_options {
    size_t size;
    sheaf_builder builder;
    uint32_t periodic; /* SHEAF_PERIODIC_ flags. Default: none, and the cell is not read. */
    /* Three vectors, of which only the periodic ones are read. They may be sheared, and are zero
     * on axes that the points lack. Points may lie outside the cell. */
    double cell[3][3];
    /* A batch of clouds that do not see each other: cloud c is the points from offsets[c] up to
     * offsets[c + 1]. They are `clouds` + 1 numbers from 0 to the number of points, which the call
     * copies. Indices stay those of the whole array. Default: one cloud. */
    const int64_t *offsets;
    int64_t clouds;
    /* On the CPU, in place of a cell: a length for each dimension, in host memory, which the call
     * copies. Axes with one that is not zero wrap around, and a point is as near as its nearest
     * image. Points may lie outside the box. Default: no axis wraps. */
    const double *boxsize;
    /* Tells SHEAF_BUILDER_AUTO that the tree will be searched for the nearest, or many times. Any
     * search works either way. */
    bool for_nearest;
    /* Puts off the build until a search needs it. Small clouds never do: they are searched
     * directly, which is quicker for one search. The points and every array of these options must
     * stay unchanged while the tree lives, faults in their values are reported by the search, and
     * only one thread may use the tree at a time. */
    bool lazy;
    sheaf_memory offsets_memory; /* Default: host. */
    /* In place of `offsets`: the cloud of each point, as integers that never fall. `clouds` may
     * then be zero, for as many as these or the cells name; on a GPU, reading that is a wait. */
    sheaf_array batch;
    /* In place of `cell`: nine float32 or float64 for each cloud, or nine for all. */
    sheaf_array cells;
    /* In place of `periodic`: three int8 or uint8 for each cloud, or three for all, which are not
     * zero for the vectors that are periodic. */
    sheaf_array periodic_axes;
} sheaf_tree_options;

#define SHEAF_TREE(...) ((sheaf_tree_options){.size = sizeof(sheaf_tree_options), __VA_ARGS__})

/* Builds a tree on the context's device. The caller destroys it; on failure *tree is NULL.
 * Points with a non-finite coordinate keep their index and match nothing.
 *
 * Any number of contexts on the same device may search the tree at once. On a GPU the work is
 * queued on the context's stream, and searches from other streams wait for it by themselves. Device
 * points must stay unchanged until it is done. The call blocks there only to read host arrays, to
 * check a batch or its cells, to wrap points into a cell, or for the curve builder to check its
 * keys. */
SHEAF_API sheaf_status sheaf_tree_build(sheaf_context *ctx, sheaf_points points,
                                        const sheaf_tree_options *options, sheaf_tree **tree);

/* Gives the tree new coordinates for the same points, of either type, and keeps their order. That
 * is quicker than a build, and searches slow down only as points leave their neighbours. No search
 * of the tree may be running, except on the context's own stream. On failure the tree is as it
 * was. The tree moves in memory, so CUDA graphs that search it must be recorded again. On a GPU the
 * call blocks only to read host points, to wrap them, or to take the tree over from the context
 * that built or last refitted it. */
SHEAF_API sheaf_status sheaf_tree_refit(sheaf_context *ctx, sheaf_tree *tree, sheaf_points points);

/* The same in new cells, or in none. Of `cells` it reads only `periodic`, `cell`, `cells` and
 * `periodic_axes`. */
SHEAF_API sheaf_status sheaf_tree_refit_cells(sheaf_context *ctx, sheaf_tree *tree,
                                              sheaf_points points, const sheaf_tree_options *cells);

/* Writes the index of every point in the tree's order, in which near points are near each other.
 * The clouds of a batch stay in turn, and non-finite points come last. `order` is in `memory`
 * (default: host). The call blocks only for host memory. */
SHEAF_API sheaf_status sheaf_tree_order(sheaf_context *ctx, const sheaf_tree *tree, int32_t *order,
                                        sheaf_memory memory);

/* Frees the tree, from any thread. NULL is allowed. Work queued on the stream that built it may
 * still be running; searches queued on other streams must have finished. */
SHEAF_API void sheaf_tree_destroy(sheaf_tree *tree);

/* The number of points, non-finite ones included. */
SHEAF_API int64_t sheaf_tree_size(const sheaf_tree *tree);

/* The number of clouds, or zero if it is not a batch. A lazy tree that was not told the number
 * learns it when it is built. */
SHEAF_API int64_t sheaf_tree_clouds(const sheaf_tree *tree);

/* The builder that was used; never AUTO. */
SHEAF_API sheaf_builder sheaf_tree_builder(const sheaf_tree *tree);

#ifdef __cplusplus
}
#endif
#endif
