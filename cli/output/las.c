/* Points that did not come from LAS are written as LAS 1.4, point format 6. */
#include "output/las.h"

#include "output/output.h"
#include "sample.h"

#include <math.h>
#include <string.h>
#include <time.h>

enum { AXES = 3, POINT_FORMAT = 6, POINT_SIZE = 30, AT_RETURNS = 14, AT_FLAGS = 15 };
enum { WKT = 1 << 4, FIRST_OF_ONE = 0x11, WITHHELD = 1 << 2 };

/* A coordinate is stored as an int32 that is multiplied by `scale` and added to `shift`. */
typedef struct axis_grid {
    double least, greatest, scale, shift;
} axis_grid;

/* The finest power of ten whose steps span the axis, about a round number near its middle. */
static axis_grid fit_grid(const result *r, int axis) {
    axis_grid g = {INFINITY, -INFINITY, 1, 0};
    for (int64_t i = 0; i < r->rows; i++) {
        if (!is_finite(&r->coordinates, i))
            continue;
        g.least = fmin(g.least, coordinate(&r->coordinates, i, axis));
        g.greatest = fmax(g.greatest, coordinate(&r->coordinates, i, axis));
    }
    if (g.least > g.greatest)
        g.least = g.greatest = 0;
    double half = g.greatest / 2 - g.least / 2, middle = g.least + half;
    g.shift = middle;
    if (half > 0) {
        g.scale = pow(10, fmax(ceil(log10(half / 2e9)), -300));
        g.shift = middle - remainder(middle, g.scale * 1e8);
    }
    return g;
}

static int32_t step_of(axis_grid g, double value) {
    return (int32_t)lround((value - g.shift) / g.scale);
}

static void store_real(uint8_t *bytes, int index, double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    las_store(bytes + index * sizeof bits, sizeof bits, bits);
}

static outcome write_header(const result *r, const extra_bytes *extra, const axis_grid *grids) {
    uint8_t header[HEADER_1_4] = {'L', 'A', 'S', 'F', [AT_MAJOR] = 1, [AT_MINOR] = 4};
    struct tm today = {0};
    gmtime_r(&(time_t){time(NULL)}, &today);
    las_store(header + AT_ENCODING, 2, WKT);
    memcpy(header + AT_SYSTEM, "OTHER", sizeof "OTHER");
    las_sign(header);
    las_store(header + AT_DAY, 2, (uint64_t)today.tm_yday + 1);
    las_store(header + AT_YEAR, 2, (uint64_t)today.tm_year + 1900);
    las_store(header + AT_HEADER_SIZE, 2, sizeof header);
    las_store(header + AT_POINTS_START, 4, sizeof header + RECORD_HEADER + extra->length);
    las_store(header + AT_RECORD_COUNT, 4, 1);
    header[AT_FORMAT] = POINT_FORMAT;
    las_store(header + AT_POINT_SIZE, 2, POINT_SIZE + extra->added);
    for (int axis = 0; axis < AXES; axis++) {
        axis_grid g = grids[axis];
        store_real(header + AT_SCALES, axis, g.scale);
        store_real(header + AT_SHIFTS, axis, g.shift);
        store_real(header + AT_BOUNDS, 2 * axis, step_of(g, g.greatest) * g.scale + g.shift);
        store_real(header + AT_BOUNDS, 2 * axis + 1, step_of(g, g.least) * g.scale + g.shift);
    }
    las_store(header + AT_COUNT, 8, (uint64_t)r->rows);
    las_store(header + AT_RETURN_COUNTS, 8, (uint64_t)r->rows);
    return output_write(WHOLE_FILE, header, sizeof header);
}

/* LAS has no NaN. Such a point keeps its index, in a corner, with the flag that deletes it. */
static outcome write_point(const result *r, const extra_bytes *extra, const axis_grid *grids,
                           int64_t point) {
    bool finite = is_finite(&r->coordinates, point);
    uint8_t record[POINT_SIZE] = {[AT_RETURNS] = FIRST_OF_ONE, [AT_FLAGS] = finite ? 0 : WITHHELD};
    for (int axis = 0; axis < AXES; axis++) {
        double value = finite ? coordinate(&r->coordinates, point, axis) : grids[axis].least;
        las_store(record + 4 * axis, 4, (uint32_t)step_of(grids[axis], value));
    }
    return las_write_point(extra, r, point, record, sizeof record);
}

static outcome write_table(const result *r) {
    if (strncmp(r->source_format, "LAS", 3) == 0 || strncmp(r->source_format, "LAZ", 3) == 0)
        return las_extend(r);
    axis_grid grids[AXES] = {fit_grid(r, 0), fit_grid(r, 1), fit_grid(r, 2)};
    extra_bytes extra = {.length = 0};
    TRY(las_describe(&extra, 0, r));
    TRY(write_header(r, &extra, grids));
    TRY(las_write_descriptors(&extra));
    for (int64_t point = 0; point < r->rows; point++)
        TRY(write_point(r, &extra, grids, point));
    return DONE;
}

const output_format LAS_FORMAT = {
    .extension = ".las", .has_coordinates = true, .write_table = write_table};
