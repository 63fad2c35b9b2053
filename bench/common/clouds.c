/* The benchmark's clouds. Each point is a function of its number alone, so that threads can make
 * them in any order and a seed gives every machine the same cloud. */
#include "clouds.h"

#include "support/host.h"
#include "support/random.h"

#include <math.h>

const char *const cloud_names[] = {"uniform", "skewed", "clustered",  "scan",   "outlier",
                                   "plane",   "line",   "duplicates", "graded", "coincident"};

enum { MEAN_ROW = 32, SPHERES = 100, COPIES = 16 };

/* How many times denser the graded cloud is at one end than at the other. */
#define GRADE 1e6

typedef struct generator {
    const cloud *cloud;
    double radius;
    int64_t first; /* The number of the point that `out` starts with. */
    float *out;
} generator;

/* A permutation of [0, count): one of the next power of two, repeated until it lands inside. */
static int64_t shuffled(int64_t i, int64_t count) {
    int bits = 64 - __builtin_clzll((uint64_t)count);
    uint64_t x = (uint64_t)i, mask = ((uint64_t)1 << bits) - 1;
    do {
        for (uint64_t round = 1; round <= 4; round++) {
            x = (x * (mix_bits(round) | 1) + round) & mask;
            x ^= x >> (bits + 1) / 2;
        }
    } while (x >= (uint64_t)count);
    return (int64_t)x;
}

static void in_unit_cube(rng random, double xyz[3]) {
    for (int axis = 0; axis < 3; axis++)
        xyz[axis] = rng_unit(&random);
}

/* A point at `distance` from a numbered site of the unit cube, in a random direction. */
static void near_site(const cloud *c, int64_t site, double distance, rng *random, double xyz[3]) {
    in_unit_cube(rng_stream(2 * c->seed + 2, (uint64_t)site), xyz);
    double height = rng_signed(random), turn = M_PI * rng_signed(random);
    double across = distance * sqrt(1 - height * height);
    xyz[0] += across * cos(turn);
    xyz[1] += across * sin(turn);
    xyz[2] += distance * height;
}

/* One point in 100 is in a ball of 100, and one in 1,000 in a ball of 1,000. */
static void skewed_point(const generator *g, int64_t i, rng *random, double xyz[3]) {
    const cloud *c = g->cloud;
    int64_t small = c->count / 10000 * 100, large = c->count / 1000000 * 1000;
    if (i < small + large)
        near_site(c, i < small ? i / 100 : small + (i - small) / 1000,
                  g->radius / 2 * cbrt(rng_unit(random)), random, xyz);
}

/* Inverts the mass within a distance of a Plummer sphere's centre. */
static void plummer_point(const cloud *c, int64_t i, rng *random, double xyz[3]) {
    const double scale = 0.004, cut = 0.99;
    double root = cbrt(cut * rng_unit(random));
    near_site(c, i % SPHERES, scale * root / sqrt(1 - root * root), random, xyz);
}

static void scan_point(const cloud *c, int64_t i, double xyz[3]) {
    enum { TILES_A_LINE = 5, TILE_METRES = 45 };
    int64_t tile = i / c->tile_count, line = tile / TILES_A_LINE;
    const float *at = c->tile + 3 * (i % c->tile_count);
    xyz[0] = at[0] + (double)(TILE_METRES * (tile % TILES_A_LINE));
    xyz[1] = at[1] + (double)(TILE_METRES * line);
    xyz[2] = at[2];
}

static void make_point(const generator *g, int64_t i, double xyz[3]) {
    const cloud *c = g->cloud;
    rng random = rng_stream(2 * c->seed + 1, (uint64_t)(c->kind == DUPLICATES ? i / COPIES : i));
    in_unit_cube(random, xyz);
    if (c->kind == SKEWED)
        skewed_point(g, i, &random, xyz);
    else if (c->kind == CLUSTERED)
        plummer_point(c, i, &random, xyz);
    else if (c->kind == SCAN)
        scan_point(c, i, xyz);
    else if (c->kind == OUTLIER && i == 0)
        xyz[0] = xyz[1] = xyz[2] = 1e7;
    else if (c->kind == PLANE)
        xyz[2] = 0;
    else if (c->kind == LINE)
        xyz[1] = xyz[2] = xyz[0];
    else if (c->kind == GRADED)
        xyz[0] = -log1p(-xyz[0] * (1 - 1 / GRADE)) / log(GRADE);
    else if (c->kind == COINCIDENT && i % 2)
        xyz[0] = xyz[1] = xyz[2] = 0.5;
}

static void make_points(void *data, int64_t begin, int64_t end) {
    const generator *g = data;
    for (int64_t i = begin; i < end; i++) {
        double xyz[3];
        make_point(g, shuffled(g->first + i, g->cloud->count), xyz);
        for (int axis = 0; axis < 3; axis++)
            g->out[3 * i + axis] = (float)xyz[axis];
    }
}

double cloud_radius(const cloud *c) {
    double count = (double)c->count;
    double in_cube = cbrt(MEAN_ROW / (4 * M_PI / 3 * count));
    switch (c->kind) {
    case SKEWED:
        return in_cube / 4;
    case CLUSTERED:
        return 0.0005 * cbrt(1e7 / count);
    case SCAN:
        return 0.15;
    case PLANE:
        return sqrt(MEAN_ROW / (M_PI * count));
    case LINE:
        return MEAN_ROW * sqrt(3) / (2 * count);
    case DUPLICATES:
        return in_cube * cbrt(1 - (double)COPIES / MEAN_ROW);
    case GRADED:
        return in_cube / cbrt(log(GRADE) / 2);
    default:
        return in_cube;
    }
}

void cloud_fill(const cloud *c, int64_t first, int64_t count, float *xyz) {
    parallel_for(0, count, 1 << 16, make_points, &(generator){c, cloud_radius(c), first, xyz});
}
