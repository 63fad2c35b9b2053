/* What is measured, and the input of each line. */
#include "queries.h"

#include "../../tests/support/random.h"

#include <math.h>
#include <stdlib.h>

enum { LARGE = 10000000, SMALL = 1000000, CLOUD_SIZE = 8192, BATCH = 512 * CLOUD_SIZE };

const line lines[] = {
    {"radius", .points = LARGE},
    {"half", "radius", .points = LARGE, .half = true},
    {"radii", "radius", .points = LARGE, .radii = true},
    {"symmetric", "radius", .points = LARGE, .radii = true, .symmetric = true},
    {"box", "radius", BOX, .points = LARGE},
    {"refit", "radius", .points = LARGE, .refit = true},
    {"order", .call = ORDER, .points = LARGE},
    {"periodic", "radius", .points = LARGE, .periodic = true},
    {"shifts", "radius", .points = LARGE, .periodic = true, .shifts = true},
    {"unwrapped", "radius", .points = LARGE, .periodic = true, .unwrapped = true, .shifts = true},
    {"nearest-image", .points = SMALL, .periodic = true, .nearest_image = true, .vectors = true},
    {"one-cloud", .points = BATCH, .mean_row = 32},
    {"batch", "one-cloud", .points = BATCH, .mean_row = 32, .cloud_size = CLOUD_SIZE},
    {"nearest", .call = NEAREST, .points = SMALL, .k = 16},
    {"distances", "nearest", NEAREST, .points = SMALL, .k = 16, .distances = true},
    {"cap", "nearest", .points = SMALL, .k = 16},
    {"components", .call = CLUSTERS, .cloud = CLUSTERED, .points = LARGE, .k = 1},
    {"dbscan", "components", CLUSTERS, CLUSTERED, LARGE, .k = 10},
    {"normals", .call = NORMALS, .cloud = SCAN, .points = LARGE},
    {"pairs", .call = PAIRS, .points = LARGE},
    {"weighted", "pairs", PAIRS, .points = LARGE, .weights = true},
    {"visitor", "radius", VISIT, .points = LARGE, .weights = true},
    {"stream", .call = STREAM, .points = LARGE, .mean_row = 440}, /* Over 2^32 entries. */
};
const int line_count = COUNT_OF(lines);
_Static_assert(COUNT_OF(lines) <= MOST_LINES, "a flag has a bit for each");

/* Solves for the chance that two points of the unit cube are within r, which is a polynomial. */
static double radius_for(double mean_row, int64_t count) {
    double chance = (mean_row - 1) / (double)(count - 1), r = 0;
    for (int step = 0; step < 50; step++)
        r = cbrt(chance / (4 * M_PI / 3 - r * (3 * M_PI / 2 - r * (1.6 - r / 6))));
    return r;
}

/* The points, each coordinate moved by a number from `least` to `most`. */
static float *moved(const input *in, double least, double most) {
    float *xyz = allocate(3 * in->count, sizeof *xyz);
    rng random = rng_stream(1, 0);
    for (int64_t i = 0; i < 3 * in->count; i++)
        xyz[i] = (float)(in->xyz[i] + least + (most - least) * rng_unit(&random));
    return xyz;
}

static void place_in_cell(input *in) {
    for (int64_t i = 0; i < 3 * in->count; i++)
        if (in->xyz[i] == 1) /* Rounding to float32 put it there, which is outside. */
            in->xyz[i] = 0;
    for (int64_t i = 0; i < in->count && in->line->unwrapped; i++)
        in->xyz[3 * i] += 0.5f;
}

static void make_batch(input *in) {
    in->clouds = in->count / in->line->cloud_size;
    in->offsets = allocate(in->clouds + 1, sizeof *in->offsets);
    for (int64_t c = 0; c <= in->clouds; c++)
        in->offsets[c] = c * in->line->cloud_size;
}

/* Boxes have the volume of the ball. */
static void make_boxes(input *in) {
    double half_side = in->radius * cbrt(M_PI / 6);
    in->lower = moved(in, -half_side, -half_side);
    in->upper = moved(in, half_side, half_side);
    in->reach = 1.75 * half_side;
}

static void make_radii(input *in) {
    rng random = rng_stream(2, 0);
    in->radii = allocate(in->count, sizeof *in->radii);
    for (int64_t i = 0; i < in->count; i++)
        in->radii[i] = (float)(in->radius * (1 + rng_signed(&random) / 4));
    in->reach = 1.26 * in->radius;
}

/* Small whole numbers, whose sums are exact in any order. */
static void make_weights(input *in) {
    in->weights = allocate(in->count, sizeof *in->weights);
    for (int64_t i = 0; i < in->count; i++)
        in->weights[i] = (float)(1 + i % 4);
}

bool input_make(input *in, const line *of, int64_t shrink, const char *data, sheaf_error *error) {
    int64_t count = of->points / shrink;
    if (of->points == BATCH) /* Whole clouds, and at least two. */
        count = (count < 2 * CLOUD_SIZE ? 2 : count / CLOUD_SIZE) * CLOUD_SIZE;
    *in = (input){.line = of,
                  .count = count,
                  .cloud = {.kind = of->cloud, .points = sheaf_points_f32(NULL, count, 3)}};
    if (!cloud_generate(&in->cloud, data, error))
        return false;
    in->xyz = (float *)in->cloud.points.data;
    in->radius = in->reach = of->mean_row > 0
                                 ? radius_for(of->mean_row, of->cloud_size ? of->cloud_size : count)
                                 : in->cloud.search.radius;
    for (int b = 0; b < PAIR_BINS; b++)
        in->edges[b] = in->radius * (b + 1) / PAIR_BINS;
    if (of->periodic)
        place_in_cell(in);
    if (of->cloud_size)
        make_batch(in);
    if (of->call == BOX)
        make_boxes(in);
    if (of->radii)
        make_radii(in);
    if (of->weights)
        make_weights(in);
    if (of->refit)
        in->earlier = moved(in, -in->radius / 10, in->radius / 10);
    return true;
}

void input_free(input *in) {
    void *arrays[] = {in->offsets, in->xyz,   in->earlier, in->lower,
                      in->upper,   in->radii, in->weights};
    for (int i = 0; i < COUNT_OF(arrays); i++)
        free(arrays[i]);
}
