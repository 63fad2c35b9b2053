/* The memory of a cloud. */
#include "io/cloud.h"

#include "core/room.h"
#include "core/threads.h"

#include <inttypes.h>
#include <stdbool.h>

static size_t bytes_allowed(const sheaf_cloud *cloud, size_t wanted) {
    size_t allowed = sheaf_host_room(wanted);
    if (__builtin_add_overflow(allowed, cloud->points.count * cloud->points.stride, &allowed))
        allowed = SIZE_MAX;
    size_t limit = cloud->options.host_limit;
    return limit && limit < allowed ? limit : allowed;
}

/* The first parts take what does not divide. */
static uint64_t part_start(uint64_t total, uint64_t part, uint64_t parts) {
    return total / parts * part + (part < total % parts ? part : total % parts);
}

sheaf_status sheaf_cloud_allocate(sheaf_cloud *cloud, const sheaf_input *in, uint64_t total,
                                  int dims, sheaf_type type) {
    uint64_t part = cloud->options.part, parts = cloud->options.parts ? cloud->options.parts : 1;
    uint64_t first = part_start(total, part, parts);
    uint64_t count = part_start(total, part + 1, parts) - first;
    if (count > SHEAF_MAX_POINTS)
        return SHEAF_REFUSE(in, SHEAF_ERROR_LIMIT, "has %" PRIu64 " points%s; the limit is %d",
                            count, parts > 1 ? " in a part" : "", SHEAF_MAX_POINTS);
    cloud->part = (sheaf_part){(int64_t)first, (int64_t)total};
    int64_t scalar = type == SHEAF_FLOAT32 ? sizeof(float) : sizeof(double);
    size_t bytes = count * dims * scalar;
    size_t allowed = bytes_allowed(cloud, bytes);
    if (bytes > allowed)
        return SHEAF_REFUSE(in, SHEAF_ERROR_MEMORY,
                            "out of memory: %" PRIu64 " points need %zu bytes, and %zu are free",
                            count, bytes, allowed);
    cloud->data = sheaf_host_allocate(bytes);
    if (!cloud->data)
        return SHEAF_REFUSE(in, SHEAF_ERROR_MEMORY,
                            "out of memory: %" PRIu64 " points need %zu bytes", count, bytes);
    cloud->points = (sheaf_points){.data = cloud->data,
                                   .count = (int64_t)count,
                                   .stride = dims * scalar,
                                   .axis_stride = scalar,
                                   .dims = dims,
                                   .type = type,
                                   .memory = SHEAF_MEMORY_HOST};
    return SHEAF_OK;
}

int sheaf_cloud_threads(const sheaf_cloud *cloud, int64_t pieces) {
    if (pieces < 2)
        return 1;
    int64_t allowed = cloud->options.threads ? cloud->options.threads : sheaf_processor_count();
    return (int)sheaf_least(sheaf_least(allowed, SHEAF_MOST_READERS), pieces);
}

/* realloc moves a large block by remapping it, and room that is not written to takes no memory. */
static bool resize(sheaf_cloud *cloud, int64_t capacity) {
    void *data = realloc(cloud->data, (size_t)(capacity * cloud->points.stride));
    if (data) {
        cloud->points.data = cloud->data = data;
        cloud->capacity = capacity;
    }
    return data;
}

static sheaf_status grow(sheaf_cloud *cloud, const sheaf_input *in) {
    enum { LEAST = 1024 };
    int64_t count = cloud->points.count, stride = cloud->points.stride;
    if (count == SHEAF_MAX_POINTS)
        return SHEAF_REFUSE(in, SHEAF_ERROR_LIMIT, "has more points than the limit of %d",
                            SHEAF_MAX_POINTS);
    int64_t wanted = 2 * count + LEAST < SHEAF_MAX_POINTS ? 2 * count + LEAST : SHEAF_MAX_POINTS;
    size_t allowed = bytes_allowed(cloud, (size_t)(wanted * stride)) / (size_t)stride;
    if (allowed <= (size_t)count ||
        !resize(cloud, allowed < (size_t)wanted ? (int64_t)allowed : wanted))
        return SHEAF_REFUSE(in, SHEAF_ERROR_MEMORY,
                            "out of memory: the points need more than %" PRId64 " bytes",
                            count * stride);
    return SHEAF_OK;
}

sheaf_status sheaf_cloud_append(sheaf_cloud *cloud, const sheaf_input *in, const double *values) {
    if (cloud->points.count == cloud->capacity)
        SHEAF_TRY(grow(cloud, in));
    for (int axis = 0; axis < cloud->points.dims; axis++)
        sheaf_cloud_set(cloud, cloud->points.count, axis, values[axis]);
    cloud->part.total = ++cloud->points.count;
    return SHEAF_OK;
}

static sheaf_status grow_frames(sheaf_cloud *cloud, const sheaf_input *in) {
    enum { CELL = sizeof cloud->details.cell, FRAME = sizeof(int64_t) + CELL + SHEAF_AXES };
    size_t capacity = 2 * (size_t)cloud->frames.count + 1, bytes = capacity * FRAME;
    if (capacity > 1 && bytes > bytes_allowed(cloud, bytes))
        return SHEAF_OUT_OF_MEMORY(in, bytes);
    int64_t *offsets = realloc(cloud->frames.offsets, (capacity + 1) * sizeof *offsets);
    if (offsets)
        cloud->frames.offsets = offsets;
    double *cells = realloc(cloud->frames.cells, capacity * CELL);
    if (cells)
        cloud->frames.cells = cells;
    uint8_t *axes = realloc(cloud->frames.periodic_axes, capacity * SHEAF_AXES);
    if (axes)
        cloud->frames.periodic_axes = axes;
    if (!offsets || !cells || !axes)
        return SHEAF_OUT_OF_MEMORY(in, bytes);
    offsets[0] = 0;
    cloud->frames.capacity = (int64_t)capacity;
    return SHEAF_OK;
}

sheaf_status sheaf_cloud_end_frame(sheaf_cloud *cloud, const sheaf_input *in,
                                   const double cell[SHEAF_AXES * SHEAF_AXES], uint32_t periodic) {
    if (cloud->frames.count == cloud->frames.capacity)
        SHEAF_TRY(grow_frames(cloud, in));
    int64_t frame = cloud->frames.count++;
    cloud->frames.offsets[frame + 1] = cloud->points.count;
    memcpy(cloud->frames.cells + frame * SHEAF_AXES * SHEAF_AXES, cell, sizeof cloud->details.cell);
    for (int axis = 0; axis < SHEAF_AXES; axis++)
        cloud->frames.periodic_axes[frame * SHEAF_AXES + axis] = periodic >> axis & 1;
    return SHEAF_OK;
}

void sheaf_cloud_trim(sheaf_cloud *cloud) {
    if (cloud->points.count)
        resize(cloud, cloud->points.count);
}

sheaf_points sheaf_cloud_points(const sheaf_cloud *cloud) {
    return cloud ? cloud->points : (sheaf_points){0};
}

sheaf_part sheaf_cloud_part(const sheaf_cloud *cloud) {
    return cloud ? cloud->part : (sheaf_part){0};
}

void sheaf_cloud_destroy(sheaf_cloud *cloud) {
    if (!cloud)
        return;
    free(cloud->data);
    free(cloud->frames.offsets);
    free(cloud->frames.cells);
    free(cloud->frames.periodic_axes);
    free(cloud);
}

const char *sheaf_cloud_format(const sheaf_cloud *cloud) {
    return cloud ? cloud->format : "";
}

sheaf_cloud_details sheaf_cloud_describe(const sheaf_cloud *cloud) {
    return cloud ? cloud->details : (sheaf_cloud_details){0};
}

sheaf_frames sheaf_cloud_frames(const sheaf_cloud *cloud) {
    if (!cloud)
        return (sheaf_frames){0};
    return (sheaf_frames){cloud->frames.count, cloud->frames.offsets, cloud->frames.cells,
                          cloud->frames.periodic_axes};
}

int64_t sheaf_table_rows(const sheaf_table *table) {
    return sheaf_cloud_points((const sheaf_cloud *)table).count;
}

sheaf_part sheaf_table_part(const sheaf_table *table) {
    return sheaf_cloud_part((const sheaf_cloud *)table);
}

const double *sheaf_table_values(const sheaf_table *table) {
    return sheaf_cloud_points((const sheaf_cloud *)table).data;
}

void sheaf_table_destroy(sheaf_table *table) {
    sheaf_cloud_destroy((sheaf_cloud *)table);
}
