/* Clouds, cells, shares and options drawn from seeds. */
#include "harness.h"

#include <math.h>
#include <stdlib.h>

/* Distances tie on a grid of this many steps, and fall on radii that are whole steps. */
enum { GRID = 16 };

static bool one_in(rng *random, int64_t ways) {
    return rng_below(random, ways) == 0;
}

static sheaf_tree_options draw_cell(int32_t dims, rng *random) {
    sheaf_tree_options tree = SHEAF_TREE(.builder = (sheaf_builder)rng_below(random, 3));
    tree.periodic = one_in(random, 3) ? 0 : (uint32_t)(1 + rng_below(random, (1 << dims) - 1));
    tree.lazy = one_in(random, 2);
    double shear = one_in(random, 3) ? 0 : 0.45;
    for (int a = 0; a < dims; a++)
        for (int k = 0; k < dims; k++)
            tree.cell[a][k] = a == k ? (one_in(random, 4) ? -1 : 1) : shear * rng_signed(random);
    return tree;
}

/* Some points are clumped, repeated, on a grid, many cells away or not finite. */
static scene draw_scene(int64_t count, int32_t dims, double radius, sheaf_tree_options tree,
                        rng *random) {
    scene s = scene_make(count, dims, radius, random);
    s.tree = tree;
    s.sharing = (sharing)rng_below(random, SHARINGS);
    s.narrow = one_in(random, 2);
    s.by_region = one_in(random, 3);
    bool clumped = one_in(random, 2), unwrapped = one_in(random, 2), spoilt = one_in(random, 2);
    bool on_grid = one_in(random, 3);
    for (int64_t i = 0; i < count; i++) {
        double *point = s.points[i], apart = one_in(random, 4) ? 0 : radius;
        const double *other = s.points[rng_below(random, i + 1)];
        for (int a = 0, near = clumped && one_in(random, 3); near && a < dims; a++)
            point[a] = other[a] + apart * rng_signed(random);
        for (int a = 0; a < dims && on_grid; a++)
            point[a] = round(point[a] * GRID) / GRID;
        for (int a = 0; a < dims && unwrapped; a++) {
            double cells = tree.periodic >> a & 1 ? floor(40 * rng_signed(random)) : 0;
            for (int k = 0; k < dims; k++)
                point[k] += cells * tree.cell[a][k];
        }
        if (spoilt && one_in(random, 20))
            point[rng_below(random, dims)] = one_in(random, 2) ? NAN : -INFINITY;
        for (int a = 0; a < dims && s.narrow; a++)
            point[a] = (float)point[a];
    }
    return s;
}

static sheaf_radius_options draw_rows(double radius, bool own, bool valued, rng *random) {
    sheaf_radius_options options = SHEAF_RADIUS(.radius = valued ? 0 : radius);
    options.exclude_self = own && one_in(random, 3);
    options.symmetric = own && valued && one_in(random, 2);
    options.sum_radii = own && valued && !options.symmetric && !one_in(random, 3);
    options.half = own && (!valued || options.symmetric || options.sum_radii) && one_in(random, 3);
    options.strict = one_in(random, 3);
    options.nearest_image = one_in(random, 3);
    options.count_only = one_in(random, 4);
    if (options.count_only)
        return options;
    options.sort = (sheaf_sort)rng_below(random, 3);
    options.cap = one_in(random, 4) ? 1 + rng_below(random, 6) : 0;
    options.distances = one_in(random, 2);
    options.shifts = one_in(random, 2);
    options.vectors = one_in(random, 2);
    options.dtype = one_in(random, 3) ? SHEAF_FLOAT32 : SHEAF_FLOAT64;
    return options;
}

static void check_table(const team *t, const scene *s, double radius, rng *random) {
    double table[SCENE_TYPES][SCENE_TYPES];
    for (int a = 0; a < SCENE_TYPES; a++)
        for (int b = 0; b <= a; b++)
            table[a][b] = table[b][a] = radius * (double)rng_below(random, a + 2) / 2;
    sheaf_radius_options options = draw_rows(0, true, false, random);
    options.table = *table;
    options.type_count = SCENE_TYPES;
    check_rows(t, s, NULL, false, options);
}

static sheaf_nearest_options draw_nearest(double radius, bool own, rng *random) {
    sheaf_nearest_options options = SHEAF_NEAREST(.k = 1 + rng_below(random, 4));
    options.k += one_in(random, 3) ? rng_below(random, 30) : 0;
    options.max_distance = one_in(random, 3) ? radius : 0;
    options.exclude_self = own && one_in(random, 2);
    options.nearest_image = one_in(random, 3);
    options.sort = (sheaf_sort)rng_below(random, 3);
    options.distances = one_in(random, 2);
    options.shifts = one_in(random, 2);
    options.vectors = one_in(random, 2);
    options.dtype = one_in(random, 3) ? SHEAF_FLOAT32 : SHEAF_FLOAT64;
    return options;
}

static void check_seed(const team *t, uint64_t seed) {
    rng stream = rng_stream(current_seed = seed, 0), *random = &stream;
    int32_t dims = 1 + (int32_t)rng_below(random, 3);
    int64_t count = 1 + rng_below(random, one_in(random, 4) ? 20 : 500);
    double radius = 0.8 * pow((0.2 + 4 * rng_unit(random)) / (double)count, 1.0 / dims);
    radius = one_in(random, 3) ? ceil(radius * GRID) / GRID : radius;
    sheaf_tree_options tree = draw_cell(dims, random);
    scene s = draw_scene(count, dims, radius, tree, random);
    scene other = draw_scene(rng_below(random, 200), dims, radius, tree, random);
    const scene *queries = one_in(random, 4) ? &other : NULL;
    bool valued = one_in(random, 2);
    sheaf_radius_options rows = draw_rows(radius, !queries, valued, random);
    check_rows(t, &s, queries, valued, rows);
    check_nearest(t, &s, queries, draw_nearest(radius, !queries, random));
    if (!queries && !valued)
        check_table(t, &s, radius, random);
    const double edges[] = {0, radius / 3, radius};
    check_pairs(t, &s, queries, valued,
                SHEAF_PAIR(.edges = edges, .bins = 3, .exclude_self = rows.exclude_self,
                           .half = rows.half, .strict = rows.strict,
                           .nearest_image = rows.nearest_image));
    int64_t min_points = one_in(random, 2) ? 0 : rng_below(random, 9);
    int64_t min_size = one_in(random, 2) ? 0 : rng_below(random, 6);
    int64_t max_size = one_in(random, 2) ? 0 : min_size + rng_below(random, 40);
    check_clusters(t, &s,
                   SHEAF_CLUSTER(.radius = 0.7 * radius, .min_points = min_points,
                                 .min_size = min_size, .max_size = max_size));
    scene_free(&s);
    scene_free(&other);
}

/* SHEAF_MPI_SEEDS asks for more of them. */
void random_options(const team *t) {
    const char *asked = getenv("SHEAF_MPI_SEEDS");
    int64_t seeds = asked ? whole_number("SHEAF_MPI_SEEDS", asked, 1, INT32_MAX) : 40;
    for (int64_t k = 0; k < seeds; k++)
        check_seed(t, (uint64_t)(k * 8 + t->ranks));
}

void random_options_on_gpu(const team *t) {
    CHECK_EQUAL(sheaf_context_device(t->ctx), SHEAF_DEVICE_GPU);
    for (uint64_t seed = 0; seed < 6; seed++)
        check_seed(t, seed);
    CHECK(sheaf_context_usage(t->ctx, SHEAF_MEMORY_DEVICE).peak > 0, "the GPU was not used");
}
