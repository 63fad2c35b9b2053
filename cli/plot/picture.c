#include "plot/picture.h"

#include "codecs/codecs.h"
#include "plot/scale.h"
#include "plot/view.h"
#include "sample.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { LEFT = 40, TITLE_Y = VIEW_HEIGHT + 20, KEY_Y = VIEW_HEIGHT + 56, KEY_ROW = 30 };
enum { KEY_END = CANVAS_WIDTH - 260 }; /* The ruler is beyond. */

static const colour NONE = {{104, 108, 116}};

typedef struct legend {
    canvas *canvas;
    int x, y; /* Of the next key. */
} legend;

typedef struct colouring {
    point_colour *colour_of;
    void (*explain)(const void *data, legend *l);
} colouring;

static void add_key(legend *l, colour swatch, const char *name) {
    enum { SIDE = 16, GAP = 26 };
    if (l->x + GAP + text_width(name) > KEY_END) {
        l->x = LEFT;
        l->y += KEY_ROW;
    }
    canvas_box(l->canvas, l->x, l->y - SIDE / 2, SIDE, SIDE, swatch);
    l->x = canvas_text(l->canvas, l->x + GAP, l->y, LETTERING, name) + GAP;
}

static outcome draw(FILE *png, sheaf_points points, const char *title, colouring how,
                    const void *data) {
    canvas *c = calloc(1, sizeof *c);
    if (!c)
        return FAIL("--plot: out of memory for the picture");
    canvas_box(c, 0, 0, CANVAS_WIDTH, CANVAS_HEIGHT, BACKGROUND);
    canvas_text(c, LEFT, TITLE_Y, LETTERING, title);
    how.explain(data, &(legend){c, LEFT, KEY_Y});
    outcome done = draw_view(c, points, how.colour_of, data);
    if (done == DONE)
        done = write_png(png, c->pixels, CANVAS_WIDTH, CANVAS_HEIGHT);
    free(c);
    return done;
}

typedef struct by_amount {
    const double *amounts;
    scale range;
    bool some, none; /* Whether any point in the picture has an amount, and any lacks one. */
    bool fractions;
} by_amount;

static bool is_amount(double value) {
    return value > 0 && isfinite(value);
}

/* Lighter at every step, so that it also reads in grey. */
static colour ramp(double place) {
    static const colour STOPS[] = {
        {{72, 56, 168}}, {{38, 124, 206}}, {{30, 182, 170}}, {{146, 216, 86}}, {{255, 240, 110}}};
    enum { LAST = sizeof STOPS / sizeof *STOPS - 1 };
    int stop = (int)fmin(place * LAST, LAST - 1);
    return blend(STOPS[stop], STOPS[stop + 1], place * LAST - stop);
}

static colour colour_amount(const void *data, int64_t point) {
    const by_amount *by = data;
    return is_amount(by->amounts[point]) ? ramp(scale_place(&by->range, by->amounts[point])) : NONE;
}

static void explain_amounts(const void *data, legend *l) {
    enum { LENGTH = 800 };
    const by_amount *by = data;
    if (by->some) {
        for (int x = 0; x < LENGTH; x++)
            canvas_box(l->canvas, LEFT + x, KEY_Y - 8, 1, 16, ramp(x / (LENGTH - 1.0)));
        double ticks[MOST_TICKS];
        for (int i = 0, end = 0, count = scale_ticks(&by->range, ticks); i < count; i++) {
            if (!by->fractions && ticks[i] != floor(ticks[i]))
                continue;
            int x = LEFT + (int)(scale_place(&by->range, ticks[i]) * (LENGTH - 1));
            number_text label = tick_text(ticks[i]);
            canvas_box(l->canvas, x, KEY_Y + 8, 1, 6, LETTERING);
            x -= text_width(label.text) / 2 - 2;
            if (x > end)
                end = canvas_text(l->canvas, x, KEY_Y + KEY_ROW, LETTERING, label.text);
        }
        l->x += LENGTH + 2 * KEY_ROW;
    }
    if (by->none)
        add_key(l, NONE, "zero or none");
}

/* A few extreme amounts would leave all the rest one colour, so they share those of the ends. */
static scale usual_range(const double *amounts, int64_t points, scale all) {
    enum { MOST_SAMPLES = 4096, ONE_EXTREME_IN = 200, LOGARITHMIC_FROM = 20 };
    double sample[MOST_SAMPLES];
    int64_t taken = points < MOST_SAMPLES ? points : MOST_SAMPLES, count = 0;
    for (int64_t k = 0; k < taken; k++) {
        sample[count] = amounts[sample_index(k, taken, points, 0)];
        count += is_amount(sample[count]);
    }
    scale usual = scale_of_sample(sample, count, ONE_EXTREME_IN);
    if (usual.least == usual.most)
        usual = all;
    return scale_over(usual.least, usual.most, usual.most >= usual.least * LOGARITHMIC_FROM);
}

outcome picture_amounts(FILE *png, sheaf_points points, const char *title, const double *amounts) {
    by_amount by = {.amounts = amounts};
    double least = INFINITY, most = 0;
    for (int64_t i = 0; i < points.count; i++) {
        if (!is_amount(amounts[i])) {
            by.none = by.none || is_finite(&points, i);
        } else {
            by.some = true;
            by.fractions |= amounts[i] != floor(amounts[i]);
            least = fmin(least, amounts[i]);
            most = fmax(most, amounts[i]);
        }
    }
    by.range = usual_range(amounts, points.count, (scale){fmin(least, most), most, false});
    return draw(png, points, title, (colouring){colour_amount, explain_amounts}, &by);
}

enum { NAMED = 6 };

typedef struct by_cluster {
    const int32_t *labels;
    const int64_t *sizes; /* From label 0, with noise before it. */
    int64_t clusters;
    int32_t largest[NAMED];
    int named;
} by_cluster;

/* The largest have strong colours of their own. The rest have pale ones, far apart in turn. */
static colour colour_label(const by_cluster *by, int32_t label) {
    static const colour STRONG[NAMED] = {{{52, 120, 210}}, {{245, 145, 30}},  {{60, 190, 90}},
                                         {{230, 60, 70}},  {{170, 100, 230}}, {{245, 225, 50}}};
    if (label < 0)
        return NONE;
    for (int rank = 0; rank < by->named; rank++)
        if (by->largest[rank] == label)
            return STRONG[rank];
    const double golden_angle = M_PI * (3 - sqrt(5));
    colour pale;
    for (int i = 0; i < 3; i++)
        pale.rgb[i] = (uint8_t)(195 + 60 * cos(label * golden_angle + i * 2 * M_PI / 3));
    return pale;
}

static colour colour_cluster(const void *data, int64_t point) {
    const by_cluster *by = data;
    return colour_label(by, by->labels[point]);
}

static void explain_clusters(const void *data, legend *l) {
    const by_cluster *by = data;
    char name[48];
    for (int rank = 0; rank < by->named; rank++) {
        int32_t label = by->largest[rank];
        snprintf(name, sizeof name, "%d: %" PRId64 " points", label, by->sizes[label]);
        add_key(l, colour_label(by, label), name);
    }
    snprintf(name, sizeof name, "noise: %" PRId64, by->sizes[-1]);
    if (by->sizes[-1])
        add_key(l, NONE, name);
    if (by->clusters > by->named)
        add_key(l, LETTERING, "pale: smaller");
}

outcome picture_clusters(FILE *png, sheaf_points points, const char *title, const int32_t *labels,
                         const int64_t *sizes, int64_t clusters) {
    by_cluster by = {labels, sizes + 1, clusters, {0}, 0};
    for (int32_t label = 0; label < clusters; label++) {
        int rank = by.named < NAMED ? by.named++ : NAMED;
        for (; rank > 0 && by.sizes[by.largest[rank - 1]] < by.sizes[label]; rank--)
            if (rank < NAMED)
                by.largest[rank] = by.largest[rank - 1];
        if (rank < NAMED)
            by.largest[rank] = label;
    }
    return draw(png, points, title, (colouring){colour_cluster, explain_clusters}, &by);
}

typedef struct by_normal {
    const double *normals;
    int dims;
} by_normal;

/* Opposite normals look the same, or noise would speckle every wall. */
static colour colour_direction(const double *normal, int dims) {
    enum { DARKEST = 70 };
    colour seen = {{DARKEST, DARKEST, DARKEST}};
    for (int axis = 0; axis < dims; axis++) {
        if (isnan(normal[axis]))
            return NONE;
        seen.rgb[axis] = (uint8_t)(DARKEST + (UINT8_MAX - DARKEST) * fmin(fabs(normal[axis]), 1));
    }
    return seen;
}

static colour colour_normal(const void *data, int64_t point) {
    const by_normal *by = data;
    return colour_direction(by->normals + point * by->dims, by->dims);
}

static void explain_normals(const void *data, legend *l) {
    static const char *const NAMES[] = {"along x", "along y", "along z"};
    const by_normal *by = data;
    for (int axis = 0; axis < by->dims && axis < 3; axis++)
        add_key(l, colour_direction((double[]){axis == 0, axis == 1, axis == 2}, 3), NAMES[axis]);
    add_key(l, NONE, "too few neighbours");
}

outcome picture_normals(FILE *png, sheaf_points points, const char *title, const double *normals) {
    return draw(png, points, title, (colouring){colour_normal, explain_normals},
                &(by_normal){normals, points.dims});
}

typedef struct by_choice {
    const bool *keep;
    bool show_kept;
    int64_t kept, removed;
} by_choice;

static colour colour_of_choice(const by_choice *by, bool kept) {
    static const colour GREEN = {{130, 230, 110}}, RED = {{255, 70, 60}};
    return kept != by->show_kept ? NONE : kept ? GREEN : RED;
}

static colour colour_choice(const void *data, int64_t point) {
    const by_choice *by = data;
    return colour_of_choice(by, by->keep[point]);
}

static void explain_choice(const void *data, legend *l) {
    const by_choice *by = data;
    char name[48];
    snprintf(name, sizeof name, "kept: %" PRId64, by->kept);
    add_key(l, colour_of_choice(by, true), name);
    snprintf(name, sizeof name, "removed: %" PRId64, by->removed);
    add_key(l, colour_of_choice(by, false), name);
}

outcome picture_subset(FILE *png, sheaf_points points, const char *title, const bool *keep,
                       bool show_kept) {
    by_choice by = {keep, show_kept, 0, 0};
    for (int64_t i = 0; i < points.count; i++)
        ++*(keep[i] ? &by.kept : &by.removed);
    return draw(png, points, title, (colouring){colour_choice, explain_choice}, &by);
}
