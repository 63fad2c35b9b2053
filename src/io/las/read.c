/* ASPRS LAS 1.0 to 1.5. Every point format starts with x, y and z as little-endian int32, and the
 * header gives a record's length, so extra bytes need no parsing. */
#include "io/columns.h"
#include "io/content.h"
#include "io/formats.h"
#include "io/las/layout.h"
#include "io/las/laz.h"
#include "io/las/metadata.h"

#include <inttypes.h>
#include <stdlib.h>

/* Until the points are reached, the header is at in->next. */
static uint64_t integer_at(const sheaf_input *in, size_t offset, size_t size) {
    return sheaf_load_bits(in->next + offset, size, false);
}

static double double_at(const sheaf_input *in, size_t offset, int index) {
    return sheaf_load(in->next + offset + index * sizeof(double), SHEAF_F64, false);
}

static sheaf_status load_header(sheaf_input *in) {
    SHEAF_TRY(sheaf_input_need(in, HEADER_1_0, "the header"));
    int major = in->next[AT_MAJOR], minor = in->next[AT_MINOR];
    if (major != 1 || minor > 5)
        return SHEAF_MALFORMED(in, "is LAS %d.%d; sheaf reads 1.0 to 1.5", major, minor);

    /* Some writers of 1.3 keep the older header. What 1.3 and 1.5 add can be done without. */
    size_t least = minor >= 4 ? HEADER_1_4 : HEADER_1_0;
    size_t size = integer_at(in, AT_HEADER_SIZE, 2);
    if (size < least)
        return SHEAF_MALFORMED(in, "the header has %zu bytes, but LAS 1.%d needs %zu", size, minor,
                               least);
    if (integer_at(in, AT_POINTS_START, 4) < size)
        return SHEAF_MALFORMED(in, "the offset to the points lies inside the header");
    return sheaf_input_need(in, size, "the header");
}

static sheaf_status read_axis(const sheaf_input *in, int axis, sheaf_field *field) {
    *field = (sheaf_field){.scalar = SHEAF_I32,
                           .offset = axis * sizeof(int32_t),
                           .scale = double_at(in, AT_SCALES, axis),
                           .shift = double_at(in, AT_SHIFTS, axis)};
    /* A writer that derives the scale from the extent gives a flat axis a scale of zero. */
    bool flat = double_at(in, AT_BOUNDS, 2 * axis) == double_at(in, AT_BOUNDS, 2 * axis + 1);
    if (!isfinite(field->scale) || !isfinite(field->shift) || (field->scale == 0 && !flat))
        return SHEAF_MALFORMED(in, "%c has an unusable scale (%g) or offset (%g)", 'x' + axis,
                               field->scale, field->shift);
    return SHEAF_OK;
}

static sheaf_status read_layout(const sheaf_input *in, sheaf_layout *layout) {
    size_t format = in->next[AT_FORMAT] & ~COMPRESSED;
    if (format >= POINT_FORMATS)
        return SHEAF_MALFORMED(in, "point format %zu is not one of LAS's 0 to 10", format);
    *layout = (sheaf_layout){.size = integer_at(in, AT_POINT_SIZE, 2), .scaled = true};
    if (layout->size < sheaf_las_point_size(format))
        return SHEAF_MALFORMED(in, "a record has %zu bytes, but point format %zu needs %zu",
                               layout->size, format, sheaf_las_point_size(format));
    for (int axis = 0; axis < SHEAF_AXES; axis++)
        SHEAF_TRY(read_axis(in, axis, &layout->axes[axis]));
    return SHEAF_OK;
}

/* From 1.4 there are two counts, and writers leave either at zero. */
static sheaf_status read_count(const sheaf_input *in, uint64_t *count) {
    uint64_t legacy = integer_at(in, AT_LEGACY_COUNT, 4);
    uint64_t wide = in->next[AT_MINOR] >= 4 ? integer_at(in, AT_COUNT, 8) : 0;
    if (legacy && wide && legacy != wide)
        return SHEAF_MALFORMED(in, "the header's two point counts differ: %" PRIu64 " and %" PRIu64,
                               legacy, wide);
    *count = legacy ? legacy : wide;
    return SHEAF_OK;
}

/* The bytes from `start` to the waveforms, the extended records or the end of the file. */
static uint64_t room_for_points(const sheaf_input *in, uint64_t start) {
    int minor = in->next[AT_MINOR];
    uint64_t ends[2] = {0, 0};
    if (minor >= 3 && integer_at(in, AT_HEADER_SIZE, 2) >= HEADER_1_3)
        ends[0] = integer_at(in, AT_WAVEFORMS_START, 8);
    if (minor >= 4 && integer_at(in, AT_EXTENDED_COUNT, 4))
        ends[1] = integer_at(in, AT_EXTENDED_START, 8);
    uint64_t end = in->size;
    for (int i = 0; i < 2; i++)
        if (ends[i] >= start && ends[i] < end)
            end = ends[i];
    return end - start;
}

static sheaf_status read_classes(sheaf_input *in, uint64_t start, size_t size, int format,
                                 int64_t count, uint8_t **classes) {
    if (!(*classes = malloc((size_t)count + 1)))
        return SHEAF_OUT_OF_MEMORY(in, count);
    for (int64_t i = 0; i < count; i++) {
        SHEAF_TRY(sheaf_input_need_at(in, start + (uint64_t)i * size, size, "the points"));
        (*classes)[i] = (uint8_t)sheaf_las_class(in->next, format);
    }
    return SHEAF_OK;
}

/* If `classes` is not NULL, it may get an array of them, for the caller to free. */
static sheaf_status read_points(sheaf_input *in, sheaf_cloud *cloud, uint8_t **classes) {
    if (!sheaf_content_starts(in, "LASF"))
        return sheaf_content_refuse(in, "LAS", sheaf_content_name(in));
    sheaf_layout layout;
    uint64_t count = 0;
    SHEAF_TRY(load_header(in));
    SHEAF_TRY(read_layout(in, &layout));
    SHEAF_TRY(read_count(in, &count));

    uint64_t start = integer_at(in, AT_POINTS_START, 4);
    SHEAF_TRY(sheaf_input_expect(in, start, "the variable-length records"));
    SHEAF_TRY(sheaf_las_read_metadata(in, cloud, &layout));
    uint64_t room = room_for_points(in, start);
    bool compressed = in->next[AT_FORMAT] & COMPRESSED;
    int format = in->next[AT_FORMAT] & ~COMPRESSED;
    SHEAF_NAME_FORMAT(cloud, "%s 1.%d, point format %d", compressed ? "LAZ" : "LAS",
                      in->next[AT_MINOR], format);
    if (compressed) {
        sheaf_laz laz = {.layout = layout,
                         .count = count,
                         .records = integer_at(in, AT_RECORD_COUNT, 4),
                         .start = start,
                         .end = start + room,
                         .format = format,
                         .classes = classes};
        sheaf_input_skip(in, integer_at(in, AT_HEADER_SIZE, 2));
        return sheaf_read_laz(in, &laz, cloud);
    }

    SHEAF_TRY(sheaf_input_promise(in, count, layout.size, room, "points"));
    if (count == 0 && room >= layout.size)
        return SHEAF_MALFORMED(in,
                               "the header counts no points, but %" PRIu64
                               " bytes of them follow: the file's writer did not finish",
                               room);

    SHEAF_TRY(sheaf_cloud_allocate(cloud, in, count, SHEAF_AXES, SHEAF_FLOAT64));
    sheaf_input_skip(in, start);
    SHEAF_TRY(sheaf_read_records(in, &layout, cloud));
    return classes ? read_classes(in, start, layout.size, format, (int64_t)count, classes)
                   : SHEAF_OK;
}

static sheaf_status choose_axes(const sheaf_input *in, const sheaf_cloud *cloud,
                                sheaf_columns *axes) {
    static const char *const NAMES[SHEAF_AXES] = {" x ", " y ", " z "};
    SHEAF_TRY(sheaf_columns_parse(in, cloud, axes));
    for (int i = 0; i < axes->count; i++) {
        for (int axis = 0; axis < SHEAF_AXES && axes->at[i] < 0; axis++)
            if (sheaf_name_is(axes->names[i], NAMES[axis]))
                axes->at[i] = axis;
        if (axes->at[i] < 0 || axes->at[i] >= SHEAF_AXES)
            return SHEAF_REFUSE(in, SHEAF_ERROR_ARGUMENT,
                                "--columns: those of LAS and LAZ are x, y and z");
    }
    if (!axes->count)
        *axes = (sheaf_columns){.count = SHEAF_AXES, .at = {0, 1, 2}};
    return SHEAF_OK;
}

/* Packs the chosen axes of the chosen classes where all the points were. */
static void select_points(sheaf_cloud *cloud, const sheaf_columns *axes, const uint8_t *classes) {
    double *values = cloud->data, point[SHEAF_AXES];
    int64_t kept = 0;
    for (int64_t i = 0; i < cloud->points.count; i++) {
        if (classes && !sheaf_wants_class(&cloud->options, classes[i]))
            continue;
        memcpy(point, values + i * SHEAF_AXES, sizeof point);
        for (int axis = 0; axis < axes->count; axis++)
            values[kept * axes->count + axis] = point[axes->at[axis]];
        kept++;
    }
    cloud->part.total -= cloud->points.count - kept;
    cloud->points.count = kept;
    cloud->points.dims = axes->count;
    cloud->points.stride = axes->count * (int64_t)sizeof *values;
}

sheaf_status sheaf_read_las(sheaf_input *in, sheaf_cloud *cloud) {
    sheaf_columns axes;
    SHEAF_TRY(choose_axes(in, cloud, &axes));
    uint8_t *classes = NULL;
    sheaf_status status = read_points(in, cloud, cloud->options.class_count ? &classes : NULL);
    if (status == SHEAF_OK && (classes || cloud->options.columns))
        select_points(cloud, &axes, classes);
    free(classes);
    return status;
}
