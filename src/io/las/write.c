/* Points that did not come from LAS are written as LAS 1.4, point format 6. */
#include "io/las/write.h"

#include "core/options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

enum { POINT_FORMAT = 6, POINT_SIZE = 30, AT_RETURNS = 14, AT_FLAGS = 15 };
enum { WKT = 1 << 4, FIRST_OF_ONE = 0x11, WITHHELD = 1 << 2 };

/* The greatest step: in the cloud's unit, and as a share of the width of its middle half. */
static const double MOST_STEP = 1e-3;

/* A coordinate is stored as an int32 that is multiplied by `scale` and added to `shift`. */
typedef struct axis_grid {
    double least, greatest, scale, shift;
} axis_grid;

/* Gives whether the point is finite. Axes that the cloud lacks are zero. */
static bool load_point(sheaf_points points, int64_t index, double point[SHEAF_AXES]) {
    bool single = points.type == SHEAF_FLOAT32;
    int64_t step = points.axis_stride ? points.axis_stride : single ? 4 : 8;
    const unsigned char *at = points.data;
    at += index * (points.stride ? points.stride : points.dims * step);
    for (int axis = 0; axis < SHEAF_AXES; axis++)
        point[axis] = axis >= points.dims
                          ? 0
                          : sheaf_load(at + axis * step, single ? SHEAF_F32 : SHEAF_F64,
                                       BYTE_ORDER == BIG_ENDIAN);
    return isfinite(point[0]) && isfinite(point[1]) && isfinite(point[2]);
}

typedef struct grid {
    axis_grid axes[SHEAF_AXES];
    int64_t finite;
} grid;

/* Each axis gets the finest power of ten whose steps span it, about a round number near its middle.
 */
static grid fit_grid(sheaf_points points) {
    grid g = {.finite = 0};
    double point[SHEAF_AXES];
    for (int64_t i = 0; i < points.count; i++) {
        if (!load_point(points, i, point))
            continue;
        for (int axis = 0; axis < SHEAF_AXES; axis++) {
            axis_grid *a = &g.axes[axis];
            a->least = g.finite ? fmin(a->least, point[axis]) : point[axis];
            a->greatest = g.finite ? fmax(a->greatest, point[axis]) : point[axis];
        }
        g.finite++;
    }
    for (axis_grid *a = g.axes; a < g.axes + SHEAF_AXES; a++) {
        double half = a->greatest / 2 - a->least / 2, middle = a->least + half;
        a->scale = half > 0 ? pow(10, fmax(ceil(log10(half / 2e9)), -300)) : MOST_STEP;
        a->shift = half > 0 ? middle - remainder(middle, a->scale * 1e8) : middle;
    }
    return g;
}

static int by_value(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* The medians of a sample, and the greatest distance between its quartiles. Stray points change
 * neither. */
static double measure_middle(sheaf_points points, int64_t finite, double medians[SHEAF_AXES]) {
    enum { MOST_SAMPLES = 512 };
    double sample[SHEAF_AXES][MOST_SAMPLES], point[SHEAF_AXES], width = 0;
    int64_t every = finite / MOST_SAMPLES + 1;
    size_t count = 0;
    for (int64_t i = 0, seen = 0; i < points.count; i++) {
        if (!load_point(points, i, point) || seen++ % every)
            continue;
        for (int axis = 0; axis < SHEAF_AXES; axis++)
            sample[axis][count] = point[axis];
        count++;
    }
    for (int axis = 0; axis < SHEAF_AXES && count; axis++) {
        qsort(sample[axis], count, sizeof(double), by_value);
        medians[axis] = sample[axis][count / 2];
        width = fmax(width, sample[axis][count - 1 - count / 4] - sample[axis][count / 4]);
    }
    return width;
}

static sheaf_status check_steps(sheaf_points points, const grid *g, sheaf_error *error) {
    double medians[SHEAF_AXES] = {0}, point[SHEAF_AXES];
    double width = measure_middle(points, g->finite, medians);
    double most = width > 0 && width < 1 ? MOST_STEP * width : MOST_STEP;
    for (int axis = 0; axis < SHEAF_AXES; axis++) {
        axis_grid a = g->axes[axis];
        if (a.least == a.greatest || a.scale <= most)
            continue;
        double stray = medians[axis] - a.least > a.greatest - medians[axis] ? a.least : a.greatest;
        int64_t index = 0;
        while (!load_point(points, index, point) || point[axis] != stray)
            index++;
        return SHEAF_FAIL(error, SHEAF_ERROR_LIMIT,
                          "point %" PRId64 " (counting from 0) has %c = %.9g, so far from the rest "
                          "that LAS would round every %c to a multiple of %g, where the limit is "
                          "%.3g: remove the point, or save in another format",
                          index, 'x' + axis, stray, 'x' + axis, a.scale, most);
    }
    return SHEAF_OK;
}

static int32_t step_of(axis_grid a, double value) {
    return (int32_t)lround((value - a.shift) / a.scale);
}

static void store_real(uint8_t *bytes, int index, double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    sheaf_las_store(bytes + index * sizeof bits, sizeof bits, bits);
}

/* LAS has no NaN. Such points lie one step outside the least corner, where no other does. */
static int32_t marker_step(axis_grid a) {
    return step_of(a, a.least) - 1;
}

static sheaf_status write_header(const sheaf_las_writer *w, const grid *g) {
    uint8_t header[HEADER_1_4] = {'L', 'A', 'S', 'F', [AT_MAJOR] = 1, [AT_MINOR] = 4};
    uint8_t marker[MARKER_RECORD];
    uint64_t count = (uint64_t)w->options.points.count;
    bool marked = (uint64_t)g->finite < count;
    struct tm today = {0};
    gmtime_r(&(time_t){time(NULL)}, &today);
    sheaf_las_store(header + AT_ENCODING, 2, WKT);
    memcpy(header + AT_SYSTEM, "OTHER", sizeof "OTHER");
    sheaf_las_sign(header);
    sheaf_las_store(header + AT_DAY, 2, (uint64_t)today.tm_yday + 1);
    sheaf_las_store(header + AT_YEAR, 2, (uint64_t)today.tm_year + 1900);
    sheaf_las_store(header + AT_HEADER_SIZE, 2, sizeof header);
    sheaf_las_store(header + AT_POINTS_START, 4,
                    sizeof header + RECORD_HEADER + w->length +
                        (marked ? RECORD_HEADER + sizeof marker : 0));
    sheaf_las_store(header + AT_RECORD_COUNT, 4, 1 + marked);
    header[AT_FORMAT] = POINT_FORMAT;
    sheaf_las_store(header + AT_POINT_SIZE, 2, POINT_SIZE + w->added);
    for (int axis = 0; axis < SHEAF_AXES; axis++) {
        axis_grid a = g->axes[axis];
        int32_t least = marked ? marker_step(a) : step_of(a, a.least);
        store_real(header + AT_SCALES, axis, a.scale);
        store_real(header + AT_SHIFTS, axis, a.shift);
        store_real(header + AT_BOUNDS, 2 * axis, step_of(a, a.greatest) * a.scale + a.shift);
        store_real(header + AT_BOUNDS, 2 * axis + 1, least * a.scale + a.shift);
        sheaf_las_store(marker + GRID_BYTES + 4 * axis, 4, (uint32_t)least);
    }
    memcpy(marker, header + AT_SCALES, GRID_BYTES);
    sheaf_las_store(header + AT_COUNT, 8, count);
    sheaf_las_store(header + AT_RETURN_COUNTS, 8, count);
    SHEAF_TRY(sheaf_las_put(w, header, sizeof header));
    if (marked)
        SHEAF_TRY(sheaf_las_put_record(w, MARKER_USER, MARKER_ID, "Points that are not finite",
                                       marker, sizeof marker));
    return sheaf_las_put_descriptors(w);
}

/* To other programs, a point that is not finite is withheld. */
static sheaf_status write_point(const sheaf_las_writer *w, const grid *g, int64_t index) {
    double point[SHEAF_AXES];
    bool finite = load_point(w->options.points, index, point);
    uint8_t record[POINT_SIZE] = {[AT_RETURNS] = FIRST_OF_ONE, [AT_FLAGS] = finite ? 0 : WITHHELD};
    for (int axis = 0; axis < SHEAF_AXES; axis++) {
        int32_t step = finite ? step_of(g->axes[axis], point[axis]) : marker_step(g->axes[axis]);
        sheaf_las_store(record + 4 * axis, 4, (uint32_t)step);
    }
    return sheaf_las_put_point(w, index, record, sizeof record);
}

static sheaf_status write_points(sheaf_las_writer *w) {
    grid g = fit_grid(w->options.points);
    SHEAF_TRY(check_steps(w->options.points, &g, w->error));
    SHEAF_TRY(sheaf_las_describe(w, 0));
    SHEAF_TRY(write_header(w, &g));
    for (int64_t i = 0; i < w->options.points.count; i++)
        SHEAF_TRY(write_point(w, &g, i));
    return SHEAF_OK;
}

static sheaf_status check_points(sheaf_points points, sheaf_error *error) {
    if (points.count < 0 || (points.count && !points.data) || points.dims < 1 ||
        points.dims > SHEAF_AXES || points.memory == SHEAF_MEMORY_DEVICE ||
        (points.type != SHEAF_FLOAT32 && points.type != SHEAF_FLOAT64))
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "LAS takes float32 or float64 points of 1 to 3 dimensions, on the host");
    return SHEAF_OK;
}

static sheaf_status check_fields(const sheaf_las_options *options, sheaf_error *error) {
    if (options->field_count < 0 || (options->field_count && !options->fields))
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "fields is NULL, or field_count negative");
    for (int32_t i = 0; i < options->field_count; i++) {
        const sheaf_las_field *f = &options->fields[i];
        if (!f->name || !*f->name || strlen(f->name) > SHEAF_MAX_LAS_NAME ||
            (!f->values && options->points.count) ||
            (f->type != SHEAF_INT32 && f->type != SHEAF_INT64 && f->type != SHEAF_FLOAT64))
            return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                              "field %d needs a name of 1 to %d bytes, and int32, int64 or float64 "
                              "values",
                              i, SHEAF_MAX_LAS_NAME);
    }
    return SHEAF_OK;
}

sheaf_status sheaf_las_check(sheaf_points points, sheaf_error *error) {
    SHEAF_TRY(check_points(points, error));
    grid g = fit_grid(points);
    return check_steps(points, &g, error);
}

sheaf_status sheaf_las_write(FILE *file, const sheaf_las_options *options, sheaf_error *error) {
    sheaf_las_options given;
    SHEAF_TRY(sheaf_options_read(&given, sizeof given, options, "sheaf_las_options", error));
    SHEAF_TRY(check_points(given.points, error));
    SHEAF_TRY(check_fields(&given, error));
    if (!file)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "file is NULL");
    sheaf_las_writer *w = calloc(1, sizeof *w);
    if (!w)
        return SHEAF_FAIL(error, SHEAF_ERROR_MEMORY, "out of memory for %zu bytes", sizeof *w);
    w->file = file;
    w->error = error;
    w->options = given;
    sheaf_status status = given.source ? sheaf_las_copy(w) : write_points(w);
    free(w);
    return status;
}
