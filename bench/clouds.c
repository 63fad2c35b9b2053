/* The benchmark's clouds. Each point is a function of its number alone, so that threads can make
 * them in any order and every machine gets the same cloud. */
#include "bench.h"

#include "../tests/support/device.h"
#include "../tests/support/random.h"
#include "sheaf/io.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const cloud_names[] = {"uniform", "skewed", "clustered",  "scan",   "outlier",
                                   "plane",   "line",   "duplicates", "graded", "coincident"};

enum { POINT_SEED = 1, SITE_SEED = 2, MEAN_ROW = 32, SPHERES = 100, COPIES = 16 };

/* How many times denser the graded cloud is at one end than at the other. */
#define GRADE 1e6

typedef struct generator {
    const workload *workload;
    sheaf_points scan;
    int64_t first; /* The number of the point that `out` starts with. */
    void *out;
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
static void near_site(int64_t site, double distance, rng *random, double xyz[3]) {
    in_unit_cube(rng_stream(SITE_SEED, (uint64_t)site), xyz);
    double height = rng_signed(random), turn = M_PI * rng_signed(random);
    double across = distance * sqrt(1 - height * height);
    xyz[0] += across * cos(turn);
    xyz[1] += across * sin(turn);
    xyz[2] += distance * height;
}

/* One point in 100 is in a ball of 100, and one in 1,000 in a ball of 1,000. */
static void skewed_point(const workload *w, int64_t i, rng *random, double xyz[3]) {
    int64_t small = w->points.count / 10000 * 100, large = w->points.count / 1000000 * 1000;
    if (i < small + large)
        near_site(i < small ? i / 100 : small + (i - small) / 1000,
                  w->search.radius / 2 * cbrt(rng_unit(random)), random, xyz);
}

/* Inverts the mass within a distance of a Plummer sphere's centre. */
static void plummer_point(int64_t i, rng *random, double xyz[3]) {
    const double scale = 0.004, cut = 0.99;
    double root = cbrt(cut * rng_unit(random));
    near_site(i % SPHERES, scale * root / sqrt(1 - root * root), random, xyz);
}

static void scan_point(const sheaf_points *scan, int64_t i, double xyz[3]) {
    enum { TILES_A_LINE = 5, TILE_METRES = 45 };
    int64_t tile = i / scan->count, line = tile / TILES_A_LINE;
    const float *at = (const float *)scan->data + 3 * (i % scan->count);
    xyz[0] = at[0] + (double)(TILE_METRES * (tile % TILES_A_LINE));
    xyz[1] = at[1] + (double)(TILE_METRES * line);
    xyz[2] = at[2];
}

static void make_point(const generator *g, int64_t i, double xyz[3]) {
    const workload *w = g->workload;
    rng random = rng_stream(POINT_SEED, (uint64_t)(w->kind == DUPLICATES ? i / COPIES : i));
    in_unit_cube(random, xyz);
    if (w->kind == SKEWED)
        skewed_point(w, i, &random, xyz);
    else if (w->kind == CLUSTERED)
        plummer_point(i, &random, xyz);
    else if (w->kind == SCAN)
        scan_point(&g->scan, i, xyz);
    else if (w->kind == OUTLIER && i == 0)
        xyz[0] = xyz[1] = xyz[2] = 1e7;
    else if (w->kind == PLANE)
        xyz[2] = 0;
    else if (w->kind == LINE)
        xyz[1] = xyz[2] = xyz[0];
    else if (w->kind == GRADED)
        xyz[0] = -log1p(-xyz[0] * (1 - 1 / GRADE)) / log(GRADE);
    else if (w->kind == COINCIDENT && i % 2)
        xyz[0] = xyz[1] = xyz[2] = 0.5;
}

static void make_points(void *data, int64_t begin, int64_t end) {
    const generator *g = data;
    const sheaf_points *points = &g->workload->points;
    for (int64_t i = begin; i < end; i++) {
        double xyz[3];
        make_point(g, shuffled(g->first + i, points->count), xyz);
        for (int axis = 0; axis < 3; axis++)
            if (points->type == SHEAF_FLOAT64)
                ((double *)g->out)[3 * i + axis] = xyz[axis];
            else
                ((float *)g->out)[3 * i + axis] = (float)xyz[axis];
    }
}

/* Rows keep about the same length whatever the number of points. */
static double radius_of(cloud_kind kind, double count) {
    double in_cube = cbrt(MEAN_ROW / (4 * M_PI / 3 * count));
    switch (kind) {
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

static void generate(workload *w, generator *g, int64_t count) {
    w->search.radius = radius_of(w->kind, (double)w->points.count);
    w->points.data = g->out = allocate(count, point_bytes(w));
    parallel_for(0, count, 1 << 16, make_points, g);
    w->points.count = count;
}

void cloud_generate_part(workload *w, int64_t first, int64_t count) {
    generate(w, &(generator){.workload = w, .first = first}, count);
}

bool cloud_read(const char *data, const char *name, sheaf_points *points, sheaf_error *error) {
    char *path;
    if (asprintf(&path, "%s/%s", data, name) < 0)
        die("out of memory");
    sheaf_cloud *cloud;
    sheaf_status status = sheaf_cloud_read(path, NULL, &cloud, error);
    free(path);
    if (status != SHEAF_OK)
        return false;
    sheaf_points read = sheaf_cloud_points(cloud);
    if (read.type != SHEAF_FLOAT32 || read.dims != 3 || !read.count)
        die("%s: expected 3-D float32 points", name);
    size_t bytes = 3 * sizeof(float);
    *points = sheaf_points_f32(
        memcpy(allocate(read.count, bytes), read.data, (size_t)read.count * bytes), read.count, 3);
    sheaf_cloud_destroy(cloud);
    return true;
}

bool cloud_generate(workload *w, const char *data, sheaf_error *error) {
    generator g = {.workload = w};
    if (w->kind == SCAN && !cloud_read(data, "lone_star_local.npy", &g.scan, error))
        return false;
    generate(w, &g, w->points.count);
    free((void *)g.scan.data);
    return true;
}

static const space ON_GPU = {true, NULL};

void cloud_upload(workload *w) {
    const sheaf_points *queries = &w->search.queries;
    size_t each = point_bytes(w);
    w->device_points = space_clone(ON_GPU, w->points.data, each * (size_t)w->points.count);
    if (queries->data)
        w->device_queries = space_clone(ON_GPU, queries->data, each * (size_t)queries->count);
}

void cloud_unload(workload *w) {
    space_free(ON_GPU, (void *)w->device_points);
    space_free(ON_GPU, (void *)w->device_queries);
    w->device_points = w->device_queries = NULL;
}
