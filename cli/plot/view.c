#include "plot/view.h"

#include "plot/scale.h"
#include "sample.h"

#include <inttypes.h>
#include <stdlib.h>

/* Points are drawn on a finer grid, whose cells are then averaged. */
enum { FINE = 2, WIDTH = FINE * CANVAS_WIDTH, HEIGHT = FINE * VIEW_HEIGHT, MARGIN = FINE * 24 };
enum { ACROSS, UP, TOWARDS, MOST_SAMPLES = 1 << 14 };

typedef struct camera {
    double axes[3][MAX_DIMS]; /* The directions across, up and towards the eye. */
    double centre[3], zoom;   /* Along those, and cells to the cloud's unit. */
} camera;

typedef struct film {
    struct cell {
        float nearness; /* In cells. */
        int32_t point;  /* Its index plus one, or zero. */
    } cells[HEIGHT][WIDTH];
    double sample[MOST_SAMPLES];
} film;

static double along(const double direction[MAX_DIMS], const double place[MAX_DIMS]) {
    return direction[0] * place[0] + direction[1] * place[1] + direction[2] * place[2];
}

/* The cloud's extent in a direction, less any strays that would shrink the rest to a dot. */
static scale extent(film *f, const sheaf_points *points, const double direction[MAX_DIMS]) {
    enum { ONE_STRAY_IN = 100 };
    int64_t taken = points->count < MOST_SAMPLES ? points->count : MOST_SAMPLES, count = 0;
    double place[MAX_DIMS];
    for (int64_t k = 0; k < taken; k++)
        if (load_point(points, sample_index(k, taken, points->count, 0), place))
            f->sample[count++] = along(direction, place);
    scale core = scale_of_sample(f->sample, count, ONE_STRAY_IN), all = core;
    double slack = core.most > core.least ? (core.most - core.least) / 5 : INFINITY;
    for (int64_t i = 0; i < points->count; i++) {
        double value = load_point(points, i, place) ? along(direction, place) : NAN;
        if (value < all.least && value >= core.least - slack)
            all.least = value;
        if (value > all.most && value <= core.most + slack)
            all.most = value;
    }
    return all;
}

/* `turn` is about z, and a `tilt` of zero looks straight down. Both are in degrees. */
static camera aim(film *f, const sheaf_points *points, double turn, double tilt) {
    double st = sin(turn * M_PI / 180), ct = cos(turn * M_PI / 180);
    double sl = sin(tilt * M_PI / 180), cl = cos(tilt * M_PI / 180);
    camera eye = {.axes = {{ct, st, 0}, {-st * cl, ct * cl, sl}, {st * sl, -ct * sl, cl}},
                  .zoom = INFINITY};
    const double room[3] = {WIDTH - 2 * MARGIN, HEIGHT - 2 * MARGIN, INFINITY};
    for (int i = ACROSS; i <= TOWARDS; i++) {
        scale s = extent(f, points, eye.axes[i]);
        eye.centre[i] = s.least / 2 + s.most / 2;
        eye.zoom = fmin(eye.zoom, room[i] / 2 / (s.most / 2 - s.least / 2));
    }
    eye.zoom = isnormal(eye.zoom) ? eye.zoom : 1;
    return eye;
}

/* Of two sides, the one from which the cloud is larger. */
static camera choose_camera(film *f, const sheaf_points *points) {
    enum { TURN = -25, TILT = 38 };
    if (points->dims < 3)
        return aim(f, points, 0, 0);
    camera front = aim(f, points, TURN, TILT), side = aim(f, points, TURN - 90, TILT);
    return side.zoom > 1.1 * front.zoom ? side : front;
}

/* Half a dot's width in cells: the fewer the points, the larger. */
static int dot_reach(int64_t points) {
    return (int)fmin(fmax(sqrt((double)WIDTH * HEIGHT / (double)(points + 1)) / 2.5, 1), 4 * FINE);
}

static void put_dot(film *f, int x, int y, int reach, struct cell dot) {
    for (int dy = -reach; dy <= reach; dy++)
        for (int dx = -reach; dx <= reach; dx++) {
            struct cell *cell = &f->cells[y + dy][x + dx];
            if (dx * dx + dy * dy <= reach * (reach + 1) &&
                (!cell->point || dot.nearness > cell->nearness))
                *cell = dot;
        }
}

/* Gives the number of finite points that miss the film. */
static int64_t expose(film *f, const sheaf_points *points, const camera *eye) {
    enum { EDGE = MARGIN / 2, DEEPEST = 1000 * WIDTH };
    int64_t missed = 0;
    int reach = dot_reach(points->count);
    for (int64_t i = 0; i < points->count; i++) {
        double place[MAX_DIMS], seen[3];
        if (!load_point(points, i, place))
            continue;
        for (int a = ACROSS; a <= TOWARDS; a++)
            seen[a] = (along(eye->axes[a], place) - eye->centre[a]) * eye->zoom;
        if (fabs(seen[ACROSS]) < WIDTH / 2.0 - EDGE && fabs(seen[UP]) < HEIGHT / 2.0 - EDGE &&
            fabs(seen[TOWARDS]) < DEEPEST)
            put_dot(f, (int)(WIDTH / 2.0 + seen[ACROSS]), (int)(HEIGHT / 2.0 - seen[UP]), reach,
                    (struct cell){(float)seen[TOWARDS], (int32_t)(i + 1)});
        else
            missed++;
    }
    return missed;
}

/* A cell darkens where nearer ones lie beside it, which outlines shapes with no need of normals. */
static double shadow(const film *f, int x, int y) {
    enum { STEP = 3, FULL_DEPTH = 40 };
    static const int AROUND[4][2] = {{STEP, 0}, {-STEP, 0}, {0, STEP}, {0, -STEP}};
    double sum = 0;
    for (int i = 0; i < 4; i++) {
        struct cell beside = f->cells[y + AROUND[i][1]][x + AROUND[i][0]];
        if (beside.point)
            sum += fmin(fmax(beside.nearness - f->cells[y][x].nearness, 0) / FULL_DEPTH, 1);
    }
    return sum / 6;
}

static void develop(const film *f, canvas *c, point_colour *colour_of, const void *data) {
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++) {
            int32_t point = f->cells[y][x].point;
            colour seen =
                point ? blend(colour_of(data, point - 1), BACKGROUND, shadow(f, x, y)) : BACKGROUND;
            colour *pixel = &c->pixels[y / FINE][x / FINE];
            *pixel = blend(*pixel, seen, 1.0 / (y % FINE * FINE + x % FINE + 1));
        }
}

static void draw_axes(canvas *c, const camera *eye, int dims) {
    enum { LENGTH = 36, LABEL = 50 };
    const double origin[2] = {70, VIEW_HEIGHT - 60};
    for (int axis = 0; axis < dims; axis++) {
        double across = eye->axes[ACROSS][axis], up = eye->axes[UP][axis];
        canvas_stroke(c, origin, (double[]){origin[0] + LENGTH * across, origin[1] - LENGTH * up},
                      LETTERING);
        canvas_text(c, (int)(origin[0] + LABEL * across) - 4, (int)(origin[1] - LABEL * up),
                    LETTERING, (char[]){(char)('x' + axis), '\0'});
    }
}

static void draw_ruler(canvas *c, const camera *eye) {
    enum { ABOUT = 150, RIGHT = CANVAS_WIDTH - 40, Y = CANVAS_HEIGHT - 44 };
    double length = rounded(ABOUT * FINE / eye->zoom, 1);
    int pixels = (int)fmin(length * eye->zoom / FINE, 2 * ABOUT);
    number_text label = tick_text(length);
    canvas_box(c, RIGHT - pixels, Y, pixels, 3, LETTERING);
    canvas_text(c, RIGHT - (pixels + text_width(label.text)) / 2, Y + 20, LETTERING, label.text);
}

outcome draw_view(canvas *c, sheaf_points points, point_colour *colour_of, const void *data) {
    film *f = calloc(1, sizeof *f);
    if (!f)
        return FAIL("--plot: out of memory for the picture");
    camera eye = choose_camera(f, &points);
    int64_t missed = expose(f, &points, &eye);
    develop(f, c, colour_of, data);
    free(f);
    draw_axes(c, &eye, points.dims);
    draw_ruler(c, &eye);
    if (missed) {
        char note[64];
        snprintf(note, sizeof note, "stray points out of view: %" PRId64, missed);
        canvas_text(c, CANVAS_WIDTH - 36 - text_width(note), VIEW_HEIGHT + 20, LETTERING, note);
    }
    return DONE;
}
