/* The inside of a tree, and the builders of each device. */
#ifndef SHEAF_TREE_TREE_H
#define SHEAF_TREE_TREE_H

#include "sheaf/tree.h"
#include "tree/batch.h"
#include "tree/levels.h"
#include "tree/periodic/cells.h"
#include "tree/source.h"

SHEAF_C_BEGIN

/* What the caller gave for a tree, checked but for the values in its arrays. */
typedef struct sheaf_tree_input {
    sheaf_points points;
    sheaf_builder builder;
    bool for_nearest;
    sheaf_batch_input batch;
    sheaf_cells cells;
    const double *boxsize; /* In host memory, or NULL if no axis wraps. */
} sheaf_tree_input;

struct sheaf_tree {
    /* A lazy tree's, until it is built. Its builder is NONE, and it has nothing past `gpu`. */
    const sheaf_tree_input *input;

    /* Set before a device's builder runs. */
    int64_t count;
    int32_t dims;
    sheaf_type type; /* As stored: float64 if wrapping moved a point. */
    sheaf_builder builder;
    /* Queries only: no builder runs, so leaves may be of any extent, and on a GPU non-finite points
     * stay in their places. */
    bool as_given;
    sheaf_memory origin; /* Where the caller's points were. */
    int gpu;             /* CUDA device number, or -1 on the CPU. */

    /* If the clouds have lattices of their own, this has nothing but the flags that any has. Those
     * are then in the device's memory and in the host's. Queries borrow them. */
    sheaf_lattice lattice;
    const sheaf_lattice *lattices, *host_lattices;
    sheaf_allocation lattice_blocks[2];
    /* Otherwise, for views of a periodic tree with points: `lattice` in the device's memory. */
    sheaf_allocation shared_lattice;
    int64_t clouds; /* Zero unless it is a batch. */
    /* Both are empty or in the device's memory. `wraps` has three int32 for each position, the
     * cells that wrapping took off, unless all are zero. `cloud_starts` has an int32 for each cloud
     * of a batch, its first position, and then the number of finite points. The offsets follow. */
    sheaf_allocation wraps, cloud_starts;
    sheaf_allocation boxsize; /* Empty, or a float64 for each dimension, and not all zero. */

    /* Set by the builder. */
    sheaf_levels levels;
    sheaf_allocation
        storage;    /* Points and boxes, as layout_cpu.h or layout_gpu.cuh arranges them. */
    int64_t finite; /* CPU only: the GPU keeps this number in `storage`. */
    void *built;    /* GPU only: an event that follows the build, or NULL for queries. */
};

/* What a build is asked for, already checked. */
typedef struct sheaf_tree_plan {
    sheaf_builder builder;
    sheaf_lattice lattice;
    const int64_t *offsets; /* In host memory, or NULL. */
    int64_t clouds;
    const double *boxsize; /* In host memory, or NULL if no axis wraps. */
    bool as_given;
    const sheaf_tree *searched;    /* For queries: the tree that they are put to. */
    const sheaf_tree *refitted;    /* For a refit: the tree whose offsets it keeps. */
    const sheaf_lattice *lattices; /* In host memory, or NULL. Queries take those of their tree. */
} sheaf_tree_plan;

/* In more than three dimensions a GPU's tree has no order and no boxes. See flat_gpu.cuh. */
static inline bool sheaf_tree_is_flat(const sheaf_tree *tree) {
    return tree->gpu >= 0 && tree->dims > 3;
}

static inline bool sheaf_tree_is_batch(const sheaf_tree *tree) {
    return sheaf_tree_clouds(tree) || (tree->input && sheaf_batch_is_numbered(&tree->input->batch));
}

/* Refuses a flat tree on behalf of `what`. */
sheaf_status sheaf_flat_check(sheaf_context *ctx, const sheaf_tree *tree, const char *what);

/* A batch's `count` + 1 offsets, in the device's memory. NULL and zero if it is not one. */
typedef struct sheaf_clouds {
    const int32_t *offsets;
    int32_t count;
} sheaf_clouds;

static inline sheaf_clouds sheaf_clouds_of(const sheaf_tree *tree) {
    const int32_t *starts = (const int32_t *)tree->cloud_starts.data;
    sheaf_clouds clouds = {starts ? starts + tree->clouds + 1 : NULL, (int32_t)tree->clouds};
    return clouds;
}

/* Copies checked offsets to scratch in the device's memory. */
sheaf_status sheaf_clouds_upload(sheaf_context *ctx, const int64_t *offsets, int64_t count,
                                 sheaf_clouds *clouds);

/* Checks that there is a tree and that it is on the context's device. */
sheaf_status sheaf_tree_check(sheaf_context *ctx, const sheaf_tree *tree);

/* The same, and then builds it if it is lazy, and puts the context's stream behind its build. */
sheaf_status sheaf_tree_open(sheaf_context *ctx, const sheaf_tree *tree);

/* Builds a tree that is lazy. Where it must count its clouds, it has at least `least_clouds`. */
sheaf_status sheaf_tree_build_now(sheaf_context *ctx, const sheaf_tree *tree, int64_t least_clouds,
                                  bool must_not_wait);

/* Builds into a struct of the caller's, who ends with sheaf_tree_clear whatever the status.
 * `points` has passed sheaf_source_check. A search orders separate queries this way too. */
sheaf_status sheaf_tree_init(sheaf_context *ctx, sheaf_points points, const sheaf_tree_plan *plan,
                             sheaf_tree *tree);
void sheaf_tree_clear(sheaf_tree *tree);

/* The rest are the steps of a build or a refit. */

/* Checks the option, and sets *boxsize to it unless no axis wraps. */
sheaf_status sheaf_boxsize_check(sheaf_context *ctx, const double *lengths, bool periodic, int dims,
                                 const double **boxsize);

/* Starts the struct, and redirects `points` to what the tree is to hold, in the device's memory. */
sheaf_status sheaf_tree_begin(sheaf_context *ctx, sheaf_points *points, const sheaf_tree_plan *plan,
                              sheaf_tree *tree);
sheaf_status sheaf_tree_wrap(sheaf_context *ctx, sheaf_points *points, sheaf_tree *tree);
/* Puts the wraps, if there are any, in the order of a finished tree. */
sheaf_status sheaf_order_wraps(sheaf_context *ctx, sheaf_tree *tree);
sheaf_status sheaf_boxsize_apply(sheaf_context *ctx, const double *boxsize, sheaf_points *points,
                                 sheaf_tree *tree);

/* These give a batch its offsets: the caller's, or another tree's. */
sheaf_status sheaf_clouds_store(sheaf_context *ctx, const int64_t *offsets, sheaf_tree *tree);
sheaf_status sheaf_clouds_inherit(sheaf_context *ctx, const sheaf_tree *from, sheaf_tree *tree);

/* Fills `cloud_starts`, if there are any, once the tree's ids are in order of cloud. */
sheaf_status sheaf_clouds_find_starts(sheaf_context *ctx, const sheaf_tree *tree);

/* `points` is in the device's own memory. `storage` is taken from the pool as SHEAF_USE_TREE. */
sheaf_status sheaf_tree_build_cpu(sheaf_context *ctx, const sheaf_points *points, sheaf_tree *tree);
sheaf_status sheaf_tree_build_gpu(sheaf_context *ctx, const sheaf_points *points, sheaf_tree *tree);
sheaf_status sheaf_tree_build_flat_gpu(sheaf_context *ctx, const sheaf_points *points,
                                       const sheaf_tree *searched, sheaf_tree *tree);

/* The same with the order given, non-finite points last. On the CPU `finite` is set beforehand. */
int64_t sheaf_count_finite_cpu(sheaf_context *ctx, const sheaf_points *points);
sheaf_status sheaf_tree_fill_cpu(sheaf_context *ctx, const sheaf_points *points,
                                 const int32_t *order, sheaf_tree *tree);
sheaf_status sheaf_tree_fill_gpu(sheaf_context *ctx, const sheaf_points *points,
                                 const int32_t *order, sheaf_tree *tree);

SHEAF_C_END
#endif
