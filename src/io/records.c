/* Records are decoded a buffer at a time and an axis at a time, so that each inner loop has one
 * type. Coordinates that are stored as the cloud holds them are only copied. Threads share a large
 * file, each with a buffer of its own. */
#include "io/records.h"

#include "core/threads.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

/* Below this every integer is a float64, and none of the integers above rounds to one of them. */
#define EXACT_INTEGERS 0x1p53

/* One axis of a run of records. */
typedef struct column {
    const unsigned char *from;
    const sheaf_layout *layout;
    int axis;
    int64_t first, count;
} column;

sheaf_scalar sheaf_scalar_find(const sheaf_scalar_name *names, const char *name) {
    while (names->name && strcasecmp(names->name, name) != 0)
        names++;
    return names->scalar;
}

sheaf_status sheaf_check_integer(const sheaf_input *in, int64_t point, double value) {
    if (fabs(value) >= EXACT_INTEGERS)
        return SHEAF_REFUSE(in, SHEAF_ERROR_LIMIT,
                            "point %" PRId64 " has an integer coordinate near %g, and float64 is "
                            "exact only below 2^53: subtract an origin first",
                            point, value);
    return SHEAF_OK;
}

bool sheaf_store(unsigned char *at, sheaf_scalar scalar, double value) {
    size_t size = sheaf_scalar_size(scalar);
    uint64_t bits = 0;
    if (scalar == SHEAF_F64) {
        memcpy(&bits, &value, sizeof bits);
    } else if (scalar == SHEAF_F32) {
        uint32_t narrow = 0;
        memcpy(&narrow, &(float){(float)value}, sizeof narrow);
        bits = narrow;
    } else if (fabs(value) < EXACT_INTEGERS) {
        bits = (uint64_t)(int64_t)value;
    }
    sheaf_store_bits(at, size, bits);
    return sheaf_scalar_is_float(scalar) || sheaf_load(at, scalar, false) == value;
}

/* The layout and the cloud are copied, so that the stores cannot alias them. */
__attribute__((always_inline)) static inline void decode_as(sheaf_scalar scalar, column run,
                                                            sheaf_cloud cloud) {
    sheaf_layout layout = *run.layout;
    sheaf_field field = layout.axes[run.axis];
    const unsigned char *at = run.from + field.offset;
    for (int64_t i = 0; i < run.count; i++) {
        double value = sheaf_load(at + i * layout.size, scalar, layout.big_endian);
        if (layout.scaled)
            value = value * field.scale + field.shift; /* The build forbids fusing the two. */
        sheaf_cloud_set(&cloud, run.first + i, run.axis, value);
    }
}

static sheaf_status decode(const sheaf_input *in, column run, sheaf_cloud *cloud) {
    sheaf_scalar scalar = run.layout->axes[run.axis].scalar;
    switch (scalar) {
    case SHEAF_SCALAR_NONE:
        break;
    case SHEAF_F32:
        decode_as(SHEAF_F32, run, *cloud);
        break;
    case SHEAF_F64:
        decode_as(SHEAF_F64, run, *cloud);
        break;
    case SHEAF_I32:
        decode_as(SHEAF_I32, run, *cloud);
        break;
    default: /* The rarer types share a loop. */
        decode_as(scalar, run, *cloud);
    }
    if (scalar == SHEAF_I64 || scalar == SHEAF_U64) {
        const double *values = (const double *)cloud->data + run.axis;
        for (int64_t i = run.first; i < run.first + run.count; i++)
            SHEAF_TRY(
                sheaf_check_integer(in, cloud->part.first + i, values[i * cloud->points.dims]));
    }
    return SHEAF_OK;
}

/* Whether each record holds the very bytes of its point. */
static bool is_verbatim(const sheaf_layout *layout, const sheaf_points *points) {
    sheaf_scalar scalar = points->type == SHEAF_FLOAT32 ? SHEAF_F32 : SHEAF_F64;
    bool same = layout->big_endian == (BYTE_ORDER == BIG_ENDIAN) && !layout->scaled;
    for (int axis = 0; axis < points->dims; axis++)
        same &=
            layout->axes[axis].scalar == scalar &&
            layout->axes[axis].offset == layout->axes[0].offset + axis * sheaf_scalar_size(scalar);
    return same;
}

__attribute__((always_inline)) static inline void copy_as(size_t bytes, column run, char *points) {
    const size_t size = run.layout->size;
    const unsigned char *from = run.from + run.layout->axes[0].offset;
    for (int64_t i = 0; i < run.count; i++)
        memcpy(points + (run.first + i) * bytes, from + i * size, bytes);
}

static sheaf_status decode_buffered(const sheaf_input *in, column run, sheaf_cloud *cloud) {
    bool copies = cloud->points.dims == SHEAF_AXES && is_verbatim(run.layout, &cloud->points);
    if (copies && cloud->points.type == SHEAF_FLOAT32)
        copy_as(SHEAF_AXES * sizeof(float), run, cloud->data);
    else if (copies)
        copy_as(SHEAF_AXES * sizeof(double), run, cloud->data);
    for (; !copies && run.axis < cloud->points.dims; run.axis++)
        SHEAF_TRY(decode(in, run, cloud));
    for (int64_t i = 0; run.layout->marked && i < run.count; i++)
        sheaf_apply_marker(run.layout, run.from + i * run.layout->size, cloud, run.first + i);
    return SHEAF_OK;
}

/* Reads the next records into points `first` to `end` - 1. */
static sheaf_status read_range(sheaf_input *in, const sheaf_layout *layout, sheaf_cloud *cloud,
                               int64_t first, int64_t end) {
    if (layout->size == (size_t)cloud->points.stride && !layout->marked &&
        is_verbatim(layout, &cloud->points)) {
        SHEAF_TRY(sheaf_input_expect(in, (end - first) * layout->size, "the points"));
        return sheaf_input_read(in, (char *)cloud->data + first * layout->size,
                                (end - first) * layout->size);
    }
    while (first < end) {
        SHEAF_TRY(sheaf_input_need(in, layout->size, "the points"));
        int64_t count =
            sheaf_least((int64_t)(sheaf_input_buffered(in) / layout->size), end - first);
        SHEAF_TRY(decode_buffered(in, (column){in->next, layout, 0, first, count}, cloud));
        in->next += count * layout->size;
        first += count;
    }
    return SHEAF_OK;
}

typedef struct sharing {
    const sheaf_input *in;
    const sheaf_layout *layout;
    sheaf_cloud *cloud;
    int64_t shares;
    unsigned char *buffers;
    bool failed;
} sharing;

static void read_share(void *data, int64_t share, int thread) {
    sharing *job = data;
    const int64_t count = job->cloud->points.count;
    const int64_t first = count * share / job->shares, end = count * (share + 1) / job->shares;
    const uint64_t start = sheaf_input_offset(job->in);
    sheaf_input own = *job->in;
    own.error = NULL;
    own.size = start + end * job->layout->size;
    own.buffer = job->buffers + (size_t)thread * (SHEAF_INPUT_BUFFER + 1);
    sheaf_input_seek(&own, start + first * job->layout->size);
    if (read_range(&own, job->layout, job->cloud, first, end))
        __atomic_store_n(&job->failed, true, __ATOMIC_RELAXED);
}

/* False if the file is too small for that, or at any failure, which one thread then puts in words.
 */
static bool read_on_threads(const sheaf_input *in, const sheaf_layout *layout, sheaf_cloud *cloud) {
    enum { LEAST_SHARE = 8 << 20 }; /* On a busy machine, a new thread may wait milliseconds. */
    const uint64_t bytes = (uint64_t)cloud->points.count * layout->size;
    if (in->fd < 0 || bytes > sheaf_input_left(in))
        return false;
    const int threads = sheaf_cloud_threads(cloud, (int64_t)(bytes / LEAST_SHARE));
    if (threads < 2)
        return false;
    sheaf_team *team = sheaf_team_create(threads);
    sharing job = {in,   layout, cloud, threads, malloc((size_t)threads * (SHEAF_INPUT_BUFFER + 1)),
                   false};
    job.failed = !team || !job.buffers;
    if (!job.failed)
        sheaf_team_run(team, threads, SHEAF_LONG_RUN, read_share, &job);
    sheaf_team_destroy(team);
    free(job.buffers);
    return !job.failed;
}

sheaf_status sheaf_read_records(sheaf_input *in, const sheaf_layout *layout, sheaf_cloud *cloud) {
    uint64_t end = sheaf_input_offset(in) + (uint64_t)cloud->part.total * layout->size;
    sheaf_input_skip(in, (uint64_t)cloud->part.first * layout->size);
    if (!read_on_threads(in, layout, cloud))
        SHEAF_TRY(read_range(in, layout, cloud, 0, cloud->points.count));
    sheaf_input_skip(in, end - sheaf_input_offset(in));
    return SHEAF_OK;
}

sheaf_status sheaf_read_planes(sheaf_input *in, const sheaf_layout *layout, sheaf_cloud *cloud) {
    uint64_t start = sheaf_input_offset(in), count = (uint64_t)cloud->part.total;
    for (size_t offset = 0; offset < layout->size; offset++) { /* In the file's order. */
        for (int axis = 0; axis < cloud->points.dims; axis++) {
            sheaf_field field = layout->axes[axis];
            if (field.offset != offset)
                continue;
            sheaf_layout plane = {.size = sheaf_scalar_size(field.scalar),
                                  .big_endian = layout->big_endian};
            plane.axes[axis].scalar = field.scalar;
            sheaf_input_skip(in, start + offset * count - sheaf_input_offset(in));
            SHEAF_TRY(sheaf_read_records(in, &plane, cloud));
        }
    }
    sheaf_input_skip(in, start + layout->size * count - sheaf_input_offset(in));
    return SHEAF_OK;
}
