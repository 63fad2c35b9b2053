/* Points that did not come from LAS are written as LAS 1.4, in point format 6, or 7 with colour. */
#include "io/las/write.h"

#include <stdlib.h>
#include <time.h>

enum { COLOUR_FORMAT = 7, AT_COLOUR = 30 };
enum { WKT = 1 << 4, FIRST_OF_ONE = 0x11, WITHHELD = 1 << 2 };

/* The greatest step: in the cloud's unit, and as a share of the width of its middle half. */
static const double MOST_STEP = 1e-3;

/* A coordinate is stored as an int32 that is multiplied by `scale` and added to `shift`. */
typedef struct axis_grid {
    double least, greatest, scale, shift;
} axis_grid;

/* Gives whether the point is kept and finite. */
static bool load_point(const sheaf_writing *w, int64_t index, double point[SHEAF_AXES]) {
    return sheaf_writing_keeps(w, index) && sheaf_writing_point(w, index, point);
}

typedef struct grid {
    axis_grid axes[SHEAF_AXES];
    int64_t finite;
} grid;

/* Each axis gets the finest power of ten whose steps span it, about a round number near its middle.
 */
static grid fit_grid(const sheaf_writing *w) {
    grid g = {.finite = 0};
    double point[SHEAF_AXES];
    for (int64_t i = 0; i < w->options.points.count; i++) {
        if (!load_point(w, i, point))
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
static double measure_middle(const sheaf_writing *w, int64_t finite, double medians[SHEAF_AXES]) {
    enum { MOST_SAMPLES = 512 };
    double sample[SHEAF_AXES][MOST_SAMPLES], point[SHEAF_AXES], width = 0;
    int64_t every = finite / MOST_SAMPLES + 1;
    size_t count = 0;
    for (int64_t i = 0, seen = 0; i < w->options.points.count; i++) {
        if (!load_point(w, i, point) || seen++ % every)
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

static sheaf_status check_steps(const sheaf_writing *w, const grid *g) {
    double medians[SHEAF_AXES] = {0}, point[SHEAF_AXES];
    double width = measure_middle(w, g->finite, medians);
    double most = width > 0 && width < 1 ? MOST_STEP * width : MOST_STEP;
    for (int axis = 0; axis < SHEAF_AXES; axis++) {
        axis_grid a = g->axes[axis];
        if (a.least == a.greatest || a.scale <= most)
            continue;
        double stray = medians[axis] - a.least > a.greatest - medians[axis] ? a.least : a.greatest;
        int64_t index = 0;
        while (!load_point(w, index, point) || point[axis] != stray)
            index++;
        return SHEAF_FAIL(w->error, SHEAF_ERROR_LIMIT,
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

/* LAS has no NaN. Such points lie one step outside the least corner, where no other does. */
static int32_t marker_step(axis_grid a) {
    return step_of(a, a.least) - 1;
}

typedef struct new_file {
    sheaf_las_writer *l;
    grid grid;
    double colour_factor, intensity_factor; /* They bring a source's range to LAS's 16 bits. */
} new_file;

static void fill_header(const new_file *f) {
    uint8_t *header = f->l->header;
    struct tm today = {0};
    gmtime_r(&(time_t){time(NULL)}, &today);
    memcpy(header, (uint8_t[]){'L', 'A', 'S', 'F'}, 4);
    header[AT_MAJOR] = 1;
    header[AT_MINOR] = 4;
    f->l->header_size = HEADER_1_4;
    sheaf_store_bits(header + AT_ENCODING, 2, WKT);
    memcpy(header + AT_SYSTEM, "OTHER", sizeof "OTHER");
    sheaf_store_bits(header + AT_DAY, 2, (uint64_t)today.tm_yday + 1);
    sheaf_store_bits(header + AT_YEAR, 2, (uint64_t)today.tm_year + 1900);
    sheaf_store_bits(header + AT_HEADER_SIZE, 2, HEADER_1_4);
    for (size_t axis = 0; axis < SHEAF_AXES; axis++) {
        sheaf_store(header + AT_SCALES + 8 * axis, SHEAF_F64, f->grid.axes[axis].scale);
        sheaf_store(header + AT_SHIFTS + 8 * axis, SHEAF_F64, f->grid.axes[axis].shift);
    }
}

static sheaf_status put_marker(void *data) {
    const new_file *f = data;
    const sheaf_writing *w = f->l->w;
    int64_t kept = 0;
    for (int64_t i = 0; i < w->options.points.count; i++)
        kept += sheaf_writing_keeps(w, i);
    if (kept == f->grid.finite)
        return SHEAF_OK;
    uint8_t marker[MARKER_RECORD];
    memcpy(marker, f->l->header + AT_SCALES, GRID_BYTES);
    for (size_t axis = 0; axis < SHEAF_AXES; axis++)
        sheaf_store_bits(marker + GRID_BYTES + 4 * axis, 4,
                         (uint32_t)marker_step(f->grid.axes[axis]));
    return sheaf_las_put_record(f->l, MARKER_USER, MARKER_ID, "Points that are not finite", marker,
                                sizeof marker);
}

static void store_brightness(uint8_t *at, double value) {
    sheaf_store(at, SHEAF_U16, round(fmin(fmax(value, 0), UINT16_MAX)));
}

/* To other programs, a point that is not finite is withheld. */
static sheaf_status put_point(void *data, const sheaf_cursor *source, int64_t index) {
    const new_file *f = data;
    uint8_t *record = memset(f->l->record, 0, f->l->own_size);
    double point[SHEAF_AXES];
    bool finite = sheaf_writing_point(f->l->w, index, point);
    record[AT_RETURNS] = FIRST_OF_ONE;
    record[AT_FLAGS] = finite ? 0 : WITHHELD;
    for (size_t axis = 0; axis < SHEAF_AXES; axis++) {
        axis_grid a = f->grid.axes[axis];
        sheaf_store_bits(record + 4 * axis, 4,
                         (uint32_t)(finite ? step_of(a, point[axis]) : marker_step(a)));
    }
    if (source)
        store_brightness(record + AT_INTENSITY,
                         sheaf_cursor_value(source, source->intensity) * f->intensity_factor);
    for (size_t i = 0; source && f->l->format == COLOUR_FORMAT && i < 3; i++)
        store_brightness(record + AT_COLOUR + 2 * i,
                         sheaf_cursor_value(source, source->colour[i]) * f->colour_factor);
    SHEAF_TRY(sheaf_writing_replace(f->l->w, f->l->w->blank, index, record));
    return sheaf_las_put_point(f->l, index);
}

/* Reals that end by 1 are fractions. Other intensities stay as they are, if they fit. */
static double factor_for(const sheaf_attribute *a, double greatest) {
    if (a && sheaf_scalar_is_float(a->scalar) && greatest <= 1)
        return UINT16_MAX;
    return greatest > UINT16_MAX ? UINT16_MAX / greatest : 1;
}

static sheaf_status find_factors(new_file *f) {
    const sheaf_writing *w = f->l->w;
    if (!w->file || !w->first || (!w->first->intensity && !sheaf_writing_has_colour(w)))
        return SHEAF_OK;
    const sheaf_attribute *red = w->first->colour[0];
    sheaf_brightest brightest;
    SHEAF_TRY(sheaf_writing_brightest(w, &brightest));
    f->intensity_factor = factor_for(w->first->intensity, brightest.intensity);
    f->colour_factor = factor_for(red, brightest.colour);
    if (f->colour_factor == 1 && brightest.colour <= UINT8_MAX)
        f->colour_factor = (double)UINT16_MAX / UINT8_MAX;
    return SHEAF_OK;
}

sheaf_status sheaf_las_write_new(sheaf_las_writer *l) {
    new_file f = {.l = l, .grid = fit_grid(l->w)};
    SHEAF_TRY(check_steps(l->w, &f.grid));
    SHEAF_TRY(find_factors(&f));
    fill_header(&f);
    l->format = l->w->blank->las.format;
    l->own_size = sheaf_las_point_size(l->format);
    return sheaf_las_put_file(
        l, &(sheaf_las_content){.data = &f, .put_point = put_point, .put_records = put_marker});
}
