/* A rectangular periodic box, on the CPU. The tree holds points that are inside it, so that the
 * measure need only compare a gap with its complement. As with a cell, the builder takes the
 * caller's own points unless one must move. */
#include "core/parts.h"
#include "tree/tree.h"

sheaf_status sheaf_boxsize_check(sheaf_context *ctx, const double *lengths, bool periodic, int dims,
                                 const double **boxsize) {
    sheaf_error *error = &ctx->error;
    *boxsize = NULL;
    if (!lengths)
        return SHEAF_OK;
    if (ctx->gpu)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "a GPU takes no boxsize: use the CPU, or a periodic cell");
    if (periodic)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "boxsize cannot go with a periodic cell");
    SHEAF_TRY(sheaf_pointer_check(ctx, SHEAF_MEMORY_HOST, lengths, sizeof *lengths, "boxsize"));
    for (int axis = 0; axis < dims; axis++) {
        if (!(lengths[axis] >= 0 && isfinite(lengths[axis])))
            return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                              "boxsize[%d] is %g, but must be finite, and zero or more", axis,
                              lengths[axis]);
        if (lengths[axis] > 0)
            *boxsize = lengths;
    }
    return SHEAF_OK;
}

typedef struct wrapping {
    sheaf_points points;
    const double *lengths;
    double *wrapped; /* Packed. */
    bool outside[SHEAF_MAX_PARTS];
} wrapping;

static bool is_outside(double x, double length) {
    return length > 0 && (x < 0 || x >= length);
}

static void survey_part(void *data, int part, int64_t begin, int64_t end) {
    wrapping *job = data;
    bool outside = false;
    for (int64_t i = begin; i < end && !outside; i++)
        for (int axis = 0; axis < job->points.dims; axis++)
            outside |= is_outside(sheaf_source_at(&job->points, i, axis), job->lengths[axis]);
    job->outside[part] = outside;
}

/* The remainder is exact. An infinite coordinate becomes NaN, and so is still not finite. */
static void wrap_part(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const wrapping *job = data;
    for (int64_t i = begin; i < end; i++)
        for (int axis = 0; axis < job->points.dims; axis++) {
            double x = sheaf_source_at(&job->points, i, axis), length = job->lengths[axis];
            if (is_outside(x, length)) {
                x = fmod(x, length);
                x += x < 0 ? length : 0;
            }
            job->wrapped[i * job->points.dims + axis] = x;
        }
}

sheaf_status sheaf_boxsize_apply(sheaf_context *ctx, const double *boxsize, sheaf_points *points,
                                 sheaf_tree *tree) {
    size_t stride = (size_t)points->dims * sizeof(double);
    SHEAF_TRY(sheaf_pool_take(ctx->pool, SHEAF_MEMORY_HOST, SHEAF_USE_TREE, stride, "the tree",
                              &tree->boxsize, &ctx->error));
    memcpy(tree->boxsize.data, boxsize, stride);

    wrapping job = {.points = *points, .lengths = boxsize};
    sheaf_parts parts = sheaf_parts_of(ctx, 0, points->count);
    sheaf_parts_run(&parts, survey_part, &job);
    if (!memchr(job.outside, true, sizeof job.outside))
        return SHEAF_OK;
    job.wrapped = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, (size_t)points->count * stride,
                                "wrapping the points");
    if (!job.wrapped)
        return SHEAF_ERROR_MEMORY;
    sheaf_parts_run(&parts, wrap_part, &job);
    *points = sheaf_points_f64(job.wrapped, points->count, points->dims);
    tree->type = SHEAF_FLOAT64;
    return sheaf_source_check(ctx, points, "points");
}
