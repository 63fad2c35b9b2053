/* Records are decoded a buffer at a time and an axis at a time, so that each inner loop has one
 * type. */
#include "io/records.h"

#include <inttypes.h>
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

sheaf_status sheaf_read_records(sheaf_input *in, const sheaf_layout *layout, sheaf_cloud *cloud) {
    uint64_t end = sheaf_input_offset(in) + (uint64_t)cloud->part.total * layout->size;
    sheaf_input_skip(in, (uint64_t)cloud->part.first * layout->size);
    for (int64_t first = 0; first < cloud->points.count;) {
        SHEAF_TRY(sheaf_input_need(in, layout->size, "the points"));
        int64_t count = (int64_t)(sheaf_input_buffered(in) / layout->size);
        if (count > cloud->points.count - first)
            count = cloud->points.count - first;
        for (int axis = 0; axis < cloud->points.dims; axis++)
            SHEAF_TRY(decode(in, (column){in->next, layout, axis, first, count}, cloud));
        for (int64_t i = 0; layout->marked && i < count; i++)
            sheaf_apply_marker(layout, in->next + i * layout->size, cloud, first + i);
        in->next += count * layout->size;
        first += count;
    }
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
