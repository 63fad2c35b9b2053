/* Writes a simulated LiDAR scan of a street as a binary PLY file:  scene FILE.ply [SEED]
 *
 * A scanner on a tripod sends rays at even angles from three places along the street, and keeps
 * the first thing that each ray meets. So, as in a real scan, points lie on surfaces, thin out with
 * range, and leave shadows. The unit is the metre; x runs along the street and z up. */
#include <endian.h>
#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { STATIONS = 3, AZIMUTHS = 1200, ELEVATIONS = 320, MAX_SHAPES = 256 };

static const double STREET_END = 60, KERB = 6, FRONTAGE = 10, KERB_HEIGHT = 0.15;
static const double STATION_GAP = 30, SCANNER_HEIGHT = 2.2, MAX_RANGE = 70, RANGE_NOISE = 0.01;
static const double LOWEST_RAY = -0.45, HIGHEST_RAY = 0.6; /* Radians above the horizon. */
static const double FOLIAGE_DEPTH = 0.9; /* How far a ray gets into a crown, on average. */

typedef enum form { BOX, POST, CROWN } form;

/* A box, or the upright cylinder or the ellipsoid of foliage that fills it. */
typedef struct shape {
    form form;
    double centre[3], half[3];
} shape;

typedef struct scene {
    uint64_t random;
    int count;
    shape shapes[MAX_SHAPES];
} scene;

typedef struct ray {
    double from[3], along[3];
} ray;

/* The stretch of a ray that is inside a shape. Empty if enter > leave. */
typedef struct span {
    double enter, leave;
} span;

/* The top 53 bits of Knuth's 64-bit linear congruential generator. */
static double uniform(scene *s, double low, double high) {
    s->random = s->random * 6364136223846793005u + 1442695040888963407u;
    return low + (high - low) * (double)(s->random >> 11) * 0x1p-53;
}

/* A shape whose base is centred on (x, y, z). */
static void add(scene *s, form f, double x, double y, double z, double length, double width,
                double height) {
    if (s->count < MAX_SHAPES)
        s->shapes[s->count++] =
            (shape){f, {x, y, z + height / 2}, {length / 2, width / 2, height / 2}};
}

static void add_buildings(scene *s, double side) {
    const double depth = 12;
    double x = -STREET_END;
    while (x < STREET_END) {
        double length = uniform(s, 9, 20), setback = uniform(s, 0, 2.5), height = uniform(s, 7, 20);
        add(s, BOX, x + length / 2, side * (FRONTAGE + setback + depth / 2), 0, length, depth,
            height);
        x += length + uniform(s, 0, 3);
    }
}

static void add_cars(scene *s, double side) {
    double x = -STREET_END + uniform(s, 2, 10), y = side * (KERB - 1.1);
    while (x < STREET_END) {
        double length = uniform(s, 3.8, 4.9);
        add(s, BOX, x, y, 0.25, length, 1.8, 0.65);
        add(s, BOX, x - 0.2, y, 0.9, length * 0.55, 1.6, uniform(s, 0.5, 0.8));
        x += uniform(s, 6, 16);
    }
}

/* Trees and lamp posts take turns along the pavement. */
static void add_trees_and_lamps(scene *s, double side) {
    double x = -STREET_END + uniform(s, 0, 10), y = side * (KERB + 1);
    while (x < STREET_END) {
        double trunk = uniform(s, 2.5, 3.5), crown = uniform(s, 3.5, 5.5);
        add(s, POST, x, y, 0, 0.4, 0.4, trunk + 1);
        add(s, CROWN, x, y, trunk, crown, crown, crown * 1.1);
        x += uniform(s, 7, 10);
        add(s, POST, x, y, 0, 0.18, 0.18, 7);
        add(s, BOX, x, y - side * 0.8, 7, 0.25, 1.8, 0.15);
        x += uniform(s, 7, 10);
    }
}

static void lay_out(scene *s) {
    const double ground = 2 * (STREET_END + MAX_RANGE), pavement = FRONTAGE - KERB + 3;
    add(s, BOX, 0, 0, -1, ground, ground, 1);
    for (int side = -1; side <= 1; side += 2) {
        add(s, BOX, 0, side * (KERB + pavement / 2), 0, ground, pavement, KERB_HEIGHT);
        add_buildings(s, side);
        add_cars(s, side);
        add_trees_and_lamps(s, side);
    }
}

/* Scaled so that the shape's box is [-1, 1] on each axis, the shape is a unit ball in its first
 * `round` axes and a slab in each of the others. */
static span cross(const shape *p, const ray *r) {
    int round = p->form == CROWN ? 3 : p->form == POST ? 2 : 0;
    span inside = {0, INFINITY};
    double a = 0, b = 0, c = -1;
    for (int axis = 0; axis < 3; axis++) {
        double from = (r->from[axis] - p->centre[axis]) / p->half[axis];
        double along = r->along[axis] / p->half[axis];
        if (axis < round) {
            a += along * along;
            b += from * along;
            c += from * from;
        } else {
            double middle = -from / along, reach = 1 / fabs(along);
            inside.enter = fmax(inside.enter, middle - reach);
            inside.leave = fmin(inside.leave, middle + reach);
        }
    }
    if (!round)
        return inside;
    if (b * b < a * c)
        return (span){INFINITY, 0};
    double root = sqrt(b * b - a * c);
    return (span){fmax(inside.enter, (-b - root) / a), fmin(inside.leave, (-b + root) / a)};
}

static double first_return(scene *s, const shape *shapes, int count, const ray *r) {
    double nearest = INFINITY;
    for (const shape *p = shapes; p < shapes + count; p++) {
        span inside = cross(p, r);
        if (p->form == CROWN && inside.enter <= inside.leave)
            inside.enter -= FOLIAGE_DEPTH * log(1 - uniform(s, 0, 1));
        if (inside.enter <= inside.leave)
            nearest = fmin(nearest, inside.enter);
    }
    return nearest;
}

/* The rays of one azimuth lie in an upright plane, which few of the shapes reach. */
static int shapes_in_plane(const scene *s, const ray *r, double azimuth, shape *found) {
    double across[2] = {-sin(azimuth), cos(azimuth)};
    int count = 0;
    for (const shape *p = s->shapes; p < s->shapes + s->count; p++) {
        double gap = 0, reach = 0;
        for (int axis = 0; axis < 2; axis++) {
            gap += (p->centre[axis] - r->from[axis]) * across[axis];
            reach += p->half[axis] * fabs(across[axis]);
        }
        if (fabs(gap) <= reach)
            found[count++] = *p;
    }
    return count;
}

/* Appends the returns of one azimuth, and gives their number. */
static size_t sweep(scene *s, double station_x, double azimuth, float *xyz) {
    ray r = {.from = {station_x, 0, SCANNER_HEIGHT}};
    shape shapes[MAX_SHAPES];
    int shape_count = shapes_in_plane(s, &r, azimuth, shapes);
    size_t count = 0;
    for (int step = 0; step < ELEVATIONS; step++) {
        double elevation = LOWEST_RAY + (HIGHEST_RAY - LOWEST_RAY) * step / (ELEVATIONS - 1);
        r.along[0] = cos(elevation) * cos(azimuth);
        r.along[1] = cos(elevation) * sin(azimuth);
        r.along[2] = sin(elevation);
        double range = first_return(s, shapes, shape_count, &r);
        if (range > MAX_RANGE)
            continue;
        range += uniform(s, -RANGE_NOISE, RANGE_NOISE);
        for (int axis = 0; axis < 3; axis++)
            xyz[3 * count + axis] = (float)(r.from[axis] + range * r.along[axis]);
        count++;
    }
    return count;
}

static size_t scan(scene *s, float *xyz) {
    size_t count = 0;
    for (int station = 0; station < STATIONS; station++) {
        double x = (station - (STATIONS - 1) / 2.0) * STATION_GAP;
        /* Half a step keeps every ray off the axes, where `cross` would divide by zero. */
        for (int step = 0; step < AZIMUTHS; step++)
            count += sweep(s, x, 2 * M_PI * (step + 0.5) / AZIMUTHS, xyz + 3 * count);
    }
    return count;
}

static int write_ply(const char *path, const float *xyz, size_t count) {
    FILE *file = fopen(path, "wb");
    if (!file)
        return -1;
    fprintf(
        file,
        "ply\nformat binary_%s_endian 1.0\ncomment A simulated street scan, in metres\n"
        "element vertex %zu\nproperty float x\nproperty float y\nproperty float z\nend_header\n",
        BYTE_ORDER == BIG_ENDIAN ? "big" : "little", count);
    size_t written = fwrite(xyz, 3 * sizeof *xyz, count, file);
    return fclose(file) || written < count ? -1 : 0;
}

int main(int argc, char **argv) {
    static scene street = {.random = 1};
    static float xyz[3 * STATIONS * AZIMUTHS * ELEVATIONS];

    const char *extension = argc > 1 ? strrchr(argv[1], '.') : NULL;
    char *end = NULL;
    if (argc == 3)
        street.random = strtoull(argv[2], &end, 10);
    if (argc > 3 || !extension || strcasecmp(extension, ".ply") != 0 ||
        (end && (*end || end == argv[2]))) {
        fputs("Usage: scene FILE.ply [SEED], where SEED is a whole number\n", stderr);
        return 2;
    }

    lay_out(&street);
    size_t count = scan(&street, xyz);
    if (write_ply(argv[1], xyz, count)) {
        fprintf(stderr, "scene: cannot write %s: %s\n", argv[1], strerror(errno));
        return 1;
    }
    printf("%s: a simulated street scan of %zu points\n", argv[1], count);
    return 0;
}
