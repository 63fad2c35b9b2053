#include "args/request.h"

#include "report.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <string.h>
#include <strings.h>

const choice DEVICES[] = {
    {"auto", SHEAF_DEVICE_AUTO}, {"cpu", SHEAF_DEVICE_CPU}, {"gpu", SHEAF_DEVICE_GPU}, {NULL, 0}};
const choice TREES[] = {{"kd", SHEAF_BUILDER_KD}, {"curve", SHEAF_BUILDER_CURVE}, {NULL, 0}};

static const choice SORTS[] = {
    {"index", SHEAF_SORT_INDEX}, {"distance", SHEAF_SORT_DISTANCE}, {NULL, 0}};
static const choice DTYPES[] = {{"float32", SHEAF_FLOAT32}, {"float64", SHEAF_FLOAT64}, {NULL, 0}};
static const choice SEPARATORS[] = {
    {"comma", ','}, {",", ','},     {"semicolon", ';'}, {";", ';'},   {"tab", '\t'}, {"\t", '\t'},
    {"\\t", '\t'},  {"space", ' '}, {" ", ' '},         {"bar", '|'}, {"|", '|'},    {NULL, 0}};
static const choice DECIMALS[] = {
    {"point", '.'}, {".", '.'}, {"comma", ','}, {",", ','}, {NULL, 0}};
static const choice EMPTY_ROW_USES[] = {
    {"keep", SHEAF_EMPTY_ROWS_KEEP}, {"skip", SHEAF_EMPTY_ROWS_SKIP}, {NULL, 0}};

static outcome parse_strategy(int *strategy) {
    choice strategies[SHEAF_STRATEGY_SINGLE_PASS + 2] = {0};
    for (int i = 0; i <= SHEAF_STRATEGY_SINGLE_PASS; i++)
        strategies[i] = (choice){sheaf_strategy_name(i), i};
    return parse_choice(&flags[STRATEGY], strategies, strategy);
}

static outcome parse_reading(const flag *f, int64_t threads, sheaf_cloud_options *options) {
    int64_t stride = 0, skip = 0;
    int separator = 0, decimal = 0, empty_rows = 0;
    TRY(parse_whole(&f[STRIDE], 1, INT32_MAX, &stride));
    TRY(parse_whole(&f[SKIP], 0, INT32_MAX, &skip));
    TRY(parse_choice(&f[SEPARATOR], SEPARATORS, &separator));
    TRY(parse_choice(&f[DECIMAL], DECIMALS, &decimal));
    TRY(parse_choice(&f[EMPTY_ROWS], EMPTY_ROW_USES, &empty_rows));
    *options =
        SHEAF_CLOUD(.threads = threads, .columns = f[COLUMNS].given, .stride = (int32_t)stride,
                    .skip = (int32_t)skip, .separator = separator, .decimal = decimal,
                    .empty_rows = empty_rows, .no_header = f[NO_HEADER].given,
                    .degrees = f[DEGREES].given, .frames = true);
    return DONE;
}

static outcome parse_classes(const flag *f, uint8_t *classes, sheaf_cloud_options *options) {
    double values[UINT8_MAX + 1];
    TRY(parse_list(f, UINT8_MAX + 1, values, &options->class_count));
    for (int i = 0; i < options->class_count; i++) {
        if (values[i] < 0 || values[i] > UINT8_MAX || values[i] != floor(values[i]))
            return MISUSE("%s: %g is not a whole number from 0 to 255", f->name, values[i]);
        classes[i] = (uint8_t)values[i];
    }
    options->classes = classes;
    return DONE;
}

static outcome parse_size(const flag *f, double *size) {
    TRY(parse_length(f, size));
    if (f->given && (*size == 0 || isinf(*size)))
        return MISUSE("%s: '%s' is not positive and finite", f->name, f->given);
    return DONE;
}

static outcome parse_filters(request *r) {
    TRY(parse_size(&flags[VOXEL], &r->voxel));
    TRY(parse_size(&flags[SPACING], &r->spacing));
    TRY(parse_size(&flags[STD], &r->std));
    TRY(parse_whole(&flags[SAMPLE_COUNT], 1, SHEAF_MAX_POINTS, &r->count));
    TRY(parse_whole(&flags[START], 0, SHEAF_MAX_POINTS, &r->start));
    TRY(parse_whole(&flags[OTHERS], 1, INT64_MAX, &r->k));
    return parse_whole(&flags[LEAST_POINTS], 1, INT64_MAX, &r->min_points);
}

static outcome parse_finite_list(const flag *f, int most, double *values, int *count) {
    TRY(parse_list(f, most, values, count));
    for (int i = 0; i < *count; i++)
        if (isinf(values[i]))
            return MISUSE("%s: '%s' has a number that is not finite", f->name, f->given);
    return DONE;
}

static outcome parse_axes(uint32_t *axes) {
    const char *text = flags[PERIODIC].given;
    if (!text || strcasecmp(text, "none") == 0)
        return DONE;
    for (const char *c = text; *c; c++) {
        int axis = tolower((unsigned char)*c) - 'x';
        if (axis >= 0 && axis < MAX_DIMS)
            *axes |= 1U << axis;
        else if (*c != ',' || !*axes)
            return MISUSE("--periodic: '%s' is neither some of the letters xyz nor 'none'", text);
    }
    return DONE;
}

static outcome divide_radius(request *r) {
    int64_t bins = 0;
    double first = 0;
    bool logarithmic = given(LOG_FROM);
    TRY(parse_whole(&flags[BINS], 1, SHEAF_MAX_PAIR_BINS - logarithmic, &bins));
    TRY(parse_length(&flags[LOG_FROM], &first));
    if (!bins || !given(RADIUS))
        return DONE;
    if (r->radius == 0 || isinf(r->radius))
        return MISUSE("-r: '%s' cannot be cut into bins", flags[RADIUS].given);
    if (logarithmic && !(first > 0 && first < r->radius))
        return MISUSE("--log-from: '%s' is not between 0 and the radius", flags[LOG_FROM].given);
    if (logarithmic)
        r->edges[r->bins++] = first;
    /* Decimal logarithms keep the powers of ten exact. */
    double from = logarithmic ? log10(first) : 0, to = logarithmic ? log10(r->radius) : r->radius;
    for (int64_t i = 1; i < bins; i++) {
        double edge = from + (to - from) * ((double)i / (double)bins);
        /* So that a third of 0.3 is the 0.1 that a person would type, and not just below it. */
        r->edges[r->bins++] = rounded(logarithmic ? pow(10, edge) : edge, DBL_DIG);
    }
    r->edges[r->bins++] = r->radius;
    return DONE;
}

static outcome parse_bins(request *r) {
    const flag *f = &flags[given(BIN_EDGES) ? BIN_EDGES : BINS];
    TRY(given(BIN_EDGES) ? parse_list(f, SHEAF_MAX_PAIR_BINS, r->edges, &r->bins)
                         : divide_radius(r));
    if (r->edges[0] < 0)
        return MISUSE("%s: %g is negative", f->name, r->edges[0]);
    for (int i = 1; i < r->bins; i++)
        if (r->edges[i] <= r->edges[i - 1])
            return MISUSE("%s: the edges must rise, but %g follows %g", f->name, r->edges[i],
                          r->edges[i - 1]);
    return DONE;
}

outcome parse_request(request *r) {
    TRY(parse_length(&flags[RADIUS], &r->radius));
    TRY(parse_length(&flags[MAX_DISTANCE], &r->max_distance));
    TRY(parse_length(&flags[NORM], &r->norm));
    if (given(NORM) && r->norm < 1)
        return MISUSE("--norm: '%s' is less than 1", flags[NORM].given);
    TRY(parse_whole(&flags[K], 1, INT64_MAX, &r->k));
    TRY(parse_whole(&flags[CAP], 1, INT64_MAX, &r->cap));
    TRY(parse_whole(&flags[PADDED], 1, INT32_MAX, &r->width));
    TRY(parse_whole(&flags[MIN_POINTS], 1, INT64_MAX, &r->min_points));
    TRY(parse_whole(&flags[MIN_SIZE], 1, INT64_MAX, &r->min_size));
    TRY(parse_whole(&flags[MAX_SIZE], given(MIN_SIZE) ? r->min_size : 1, INT64_MAX, &r->max_size));
    TRY(parse_whole(&flags[THREADS], 1, SHEAF_MAX_THREADS, &r->threads));
    TRY(parse_bytes(&flags[MEMORY], &r->memory));
    TRY(parse_choice(&flags[DEVICE], DEVICES, &r->device));
    TRY(parse_choice(&flags[TREE], TREES, &r->builder));
    TRY(parse_strategy(&r->strategy));
    TRY(parse_choice(&flags[SORT], SORTS, &r->sort));
    TRY(parse_choice(&flags[DTYPE], DTYPES, &r->dtype));
    TRY(parse_finite_list(&flags[CELL], MAX_DIMS * MAX_DIMS, r->cell, &r->cell_numbers));
    TRY(parse_axes(&r->periodic));
    TRY(parse_finite_list(&flags[VIEWPOINT], MAX_DIMS, r->viewpoint, &r->viewpoint_numbers));
    TRY(parse_bins(r));
    TRY(parse_filters(r));
    for (flag_id id = CLOUD; id < INPUT_END; id++) {
        TRY(parse_reading(reading_flags[id], r->threads, &r->reading[id]));
        TRY(parse_classes(&reading_flags[id][CLASSES], r->classes[id], &r->reading[id]));
    }
    if (given(BOXES) && r->sort == SHEAF_SORT_DISTANCE)
        return MISUSE("--sort: the points in a box have no distances; sort by index");
    if (given(BOXES) && given(COUNT) && given(PLOT))
        return MISUSE("--plot: cannot go with --count here, since counts of boxes name no points");
    return DONE;
}

double limit_of(flag_id id, double distance) {
    /* To the library zero is no limit. The least number above it has the same square. */
    return given(id) ? fmax(distance, DBL_TRUE_MIN) : INFINITY;
}

outcome fit_request(const request *r, int32_t dims) {
    if (given(VIEWPOINT) && r->viewpoint_numbers != dims)
        return FAIL("--viewpoint %s: %s is %d-D, so it takes %d numbers", flags[VIEWPOINT].given,
                    flags[CLOUD].given, dims, dims);
    if (r->periodic >> dims)
        return FAIL("--periodic %s: %s is %d-D", flags[PERIODIC].given, flags[CLOUD].given, dims);
    return DONE;
}
