/* What the CPU builders share. Each puts the finite points in an order that does not depend on
 * the number of threads or the instruction set. */
#ifndef SHEAF_TREE_BUILD_BUILD_CPU_H
#define SHEAF_TREE_BUILD_BUILD_CPU_H

#include "core/parts.h"
#include "tree/layout_cpu.h"

enum { SHEAF_BATCH = SHEAF_WIDTH * SHEAF_WIDTH, SHEAF_GRID_BITS = 15 };

/* Some of the caller's points, whatever their type, stride and dimensions. Of any axes past the
 * third it shows only a coordinate that is not finite, as a NaN in x. */
typedef struct sheaf_batch {
    _Alignas(64) double xyz[3][SHEAF_BATCH];
    int32_t ids[SHEAF_BATCH];
    int count;
    int part; /* Of the source, in sheaf_build_read. */
} sheaf_batch;

/* Points as arrays of the tree's type, each padded to a whole width. */
typedef struct sheaf_columns {
    void *axis[3];
    int32_t *ids;
    bool wide;
} sheaf_columns;

/* How many values are less than some value, and how many are no greater. */
typedef struct sheaf_rank {
    int64_t below, through;
} sheaf_rank;

typedef struct sheaf_pivot {
    double value;
    int64_t below;
} sheaf_pivot;

/* Where one range of points goes in a split. Those below the pivot go left, and so do the first
 * of those equal to it, until the left side has its share. */
typedef struct sheaf_move {
    int axis;
    double pivot;
    int64_t ties;
    int64_t left, left_end, right, right_end;
} sheaf_move;

/* The vector loops of order_loops.h. Except by `measure`, a range is read in whole widths. */
typedef struct sheaf_order_loops {
    /* Each point's cell in a grid over the frame, as a number of SHEAF_GRID_BITS bits. */
    void (*grid_cells)(const sheaf_frame *frame, const sheaf_batch *batch, uint32_t *cells);
    /* For each such number, its place along the curve. */
    void (*curve_keys)(const sheaf_frame *frame, uint16_t *keys);
    /* Reads the batch's count of points, of three reals each, from `from` on. */
    void (*read)(const void *from, sheaf_batch *batch, bool wide);
    bool (*all_finite)(const sheaf_batch *batch);
    sheaf_bounds (*measure)(const sheaf_columns *points, int64_t begin, int64_t end);
    /* The value that sorting would put at index k. Each spare array has room for all the values,
     * and the first may be the values themselves. */
    sheaf_pivot (*select)(const void *values, int64_t count, int64_t k, void *const spare[2],
                          bool wide);
    /* Ranks both limits among the values, and keeps the values strictly between them. */
    void (*sift)(const void *values, int64_t count, const double limits[2], sheaf_rank ranks[2],
                 void *kept, bool wide);
    void (*move)(const sheaf_columns *from, int64_t begin, int64_t end, const sheaf_columns *to,
                 sheaf_move move);
    /* Splits SHEAF_BATCH points, with those bounds, and writes their leaves and ids. Returns false
     * if some are too close together for it, and then has written nothing. */
    bool (*split_node)(const sheaf_columns *from, int64_t begin, const sheaf_bounds *bounds,
                       void *leaves, int32_t *ids);
} sheaf_order_loops;

extern const sheaf_order_loops sheaf_order_portable, sheaf_order_avx2, sheaf_order_avx512;

typedef struct sheaf_build {
    sheaf_context *ctx;
    const sheaf_points *source;
    const sheaf_order_loops *loops;
    sheaf_layout tree;
    sheaf_bounds bounds; /* Of the finite points. */
    sheaf_parts source_parts;
    int64_t finite_before[SHEAF_MAX_PARTS + 1]; /* Each part of the source. */
    const int32_t *cloud_starts;                /* Or NULL. */
    int32_t clouds;
    bool *boxed; /* Optional. For each node of level 0, whether a builder has written it. */
} sheaf_build;

/* Reads the coordinates of the batch's ids, and repeats the last point up to a whole width. */
void sheaf_batch_read(const sheaf_points *source, sheaf_batch *batch);

/* The same for the source's points from `first`, as many as fit or come before `end`. */
void sheaf_batch_read_from(const sheaf_build *build, int64_t first, int64_t end,
                           sheaf_batch *batch);

/* Drops the points that are not finite. */
void sheaf_batch_keep_finite(const sheaf_build *build, sheaf_batch *batch);

/* Reads the finite ones of `count` points of the source's sample, from its `first`. */
void sheaf_batch_sample(const sheaf_build *build, int first, int count, sheaf_batch *batch);

sheaf_bounds sheaf_batch_bounds(const sheaf_build *build, sheaf_batch *batch);

/* Hands every finite point to `use`, on all threads. `first` counts the finite points before the
 * batch. */
typedef void sheaf_batch_use(void *data, const sheaf_batch *batch, int64_t first);
void sheaf_build_read(const sheaf_build *build, sheaf_batch_use *use, void *data);

/* Hands the positions of each cloud that has any to `use`, on all threads. */
typedef void sheaf_cloud_use(void *data, int64_t begin, int64_t end);
void sheaf_build_each_cloud(const sheaf_build *build, sheaf_cloud_use *use, void *data);

/* Ranges longer than this are ordered by all the threads together, and the rest by one each. */
static inline int64_t sheaf_build_share(const sheaf_build *build) {
    int64_t threads = build->ctx->threads;
    if (threads == 1)
        return INT64_MAX;
    return sheaf_greatest(build->tree.points / (threads * SHEAF_PARTS_PER_THREAD),
                          (int64_t)2 * SHEAF_LEAST_PART);
}

/* Boxes a whole node of leaves while they are in the cache, if the cloud is too large to stay
 * there. */
void sheaf_build_box_early(const sheaf_build *build, int64_t node);

/* Writes the tree's ids and leaves, but for the spare lanes. */
sheaf_status sheaf_order_kd(const sheaf_build *build, bool by_curve);

/* For more than three dimensions. Reorders the tree's ids, which list the finite points. */
sheaf_status sheaf_order_kd_ids(const sheaf_build *build);

#endif
