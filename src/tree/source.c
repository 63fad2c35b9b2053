#include "tree/source.h"

#include <inttypes.h>

enum { PACK_TASK = 1 << 16 };

sheaf_status sheaf_source_check(sheaf_context *ctx, sheaf_points *points, const char *name) {
    sheaf_error *error = &ctx->error;
    if (points->type != SHEAF_FLOAT32 && points->type != SHEAF_FLOAT64)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "%s: type must be SHEAF_FLOAT32 or SHEAF_FLOAT64", name);
    if (points->dims < 1)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "%s: dims is %d, but must be 1 or more",
                          name, points->dims);
    if (points->dims > SHEAF_MAX_DIMS)
        return SHEAF_FAIL(error, SHEAF_ERROR_LIMIT, "%s: dims is %d, past the limit of %d", name,
                          points->dims, SHEAF_MAX_DIMS);
    if (points->count < 0)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "%s: count is negative (%" PRId64 ")", name,
                          points->count);
    if (points->count > SHEAF_MAX_POINTS)
        return SHEAF_FAIL(error, SHEAF_ERROR_LIMIT,
                          "%s: count is %" PRId64 ", past the limit of %d (indices are 32-bit)",
                          name, points->count, SHEAF_MAX_POINTS);
    if (points->count && !points->data)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "%s: data is NULL", name);
    SHEAF_TRY(sheaf_memory_check(ctx, &points->memory, points->count ? points->data : NULL, name));

    int64_t size = sheaf_type_size(points->type);
    if (!points->stride)
        points->stride = points->dims * size;
    if (!points->axis_stride)
        points->axis_stride = size;
    if ((points->stride > -size && points->stride < size) ||
        (points->axis_stride > -size && points->axis_stride < size))
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "%s: a stride is shorter than one coordinate; strides are in bytes",
                          name);
    uint64_t offsets =
        (uintptr_t)points->data | (uint64_t)points->stride | (uint64_t)points->axis_stride;
    if (points->memory == SHEAF_MEMORY_DEVICE && offsets % (uint64_t)size)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "%s: in device memory, data and strides must be aligned to %d bytes",
                          name, (int)size);
    return SHEAF_OK;
}

typedef struct packing {
    const sheaf_points *points;
    char *to;
} packing;

static void pack_task(void *data, int64_t task, int thread) {
    (void)thread;
    const packing *job = data;
    const sheaf_points *points = job->points;
    int64_t size = sheaf_type_size(points->type);
    int64_t end = sheaf_least((task + 1) * PACK_TASK, points->count);
    for (int64_t i = task * PACK_TASK; i < end; i++)
        for (int axis = 0; axis < points->dims; axis++)
            memcpy(job->to + (i * points->dims + axis) * size,
                   (const char *)points->data + i * points->stride + axis * points->axis_stride,
                   (size_t)size);
}

sheaf_status sheaf_source_upload(sheaf_context *ctx, sheaf_points *points) {
    int64_t size = sheaf_type_size(points->type), stride = points->dims * size;
    size_t bytes = (size_t)(points->count * stride);
    void *device = sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "a copy of the points");
    if (!device)
        return SHEAF_ERROR_MEMORY;

    const void *packed = points->data;
    if (points->stride != stride || points->axis_stride != size) {
        packing job = {points, sheaf_scratch(ctx, SHEAF_MEMORY_HOST, bytes, "packing the points")};
        if (!job.to)
            return SHEAF_ERROR_MEMORY;
        sheaf_team_run(ctx->team, sheaf_ceil_div(points->count, PACK_TASK), SHEAF_LONG_RUN,
                       pack_task, &job);
        packed = job.to;
    }
    SHEAF_TRY(sheaf_copy(ctx, SHEAF_MEMORY_DEVICE, device, SHEAF_MEMORY_HOST, packed, bytes));
    points->data = device;
    points->stride = stride;
    points->axis_stride = size;
    points->memory = SHEAF_MEMORY_DEVICE;
    return SHEAF_OK;
}
