/* The answers are one machine's, on any number of ranks. */
#include "harness.h"

#include <math.h>
#include <string.h>

/* Rows, the nearest, pair counts and components. Gives the number of pairs. */
static int64_t check_all(const team *t, const scene *s, double radius) {
    const double edges[] = {radius / 2, radius};
    bool two = edges[0] < edges[1];
    check_pairs(t, s, NULL, false, SHEAF_PAIR(.edges = edges + !two, .bins = 1 + two));
    check_clusters(t, s, SHEAF_CLUSTER(.radius = radius));
    check_nearest(t, s, NULL, SHEAF_NEAREST(.k = 9, .exclude_self = true, .shifts = true));
    return check_rows(t, s, NULL, false,
                      SHEAF_RADIUS(.radius = radius, .sort = SHEAF_SORT_DISTANCE, .distances = true,
                                   .shifts = true))
        .needed;
}

static void empty_rank(const team *t) {
    scene s = scene_make(600, 3, 1, &(rng){1});
    s.sharing = FIRST_EMPTY;
    CHECK(check_all(t, &s, 0.12) > 3 * s.count, "the points have too few neighbours");
    scene_free(&s);
}

static void fewer_points_than_ranks(const team *t) {
    for (int64_t count = 0; count <= 2; count += 2) {
        scene s = scene_make(count, 2, 1, &(rng){2});
        CHECK_EQUAL(check_all(t, &s, 2), count * count);
        scene_free(&s);
    }
}

static void coincident(const team *t) {
    scene s = scene_make(65567, 3, 1, &(rng){3});
    memset(s.points, 0, (size_t)s.count * sizeof *s.points);
    s.sharing = SHUFFLED;
    CHECK_EQUAL(check_rows(t, &s, NULL, false, SHEAF_RADIUS(.count_only = true)).needed,
                4299031489);
    CHECK(sheaf_mpi_last_report(t->group).owned < 1.3 * (double)s.count / t->ranks,
          "coincident points are not shared");
    s.count = 150;
    CHECK_EQUAL(check_all(t, &s, 0), 150 * 150);
    scene_free(&s);
}

static void wide_radius(const team *t) {
    scene s = scene_make(150, 3, 1, &(rng){4});
    s.sharing = SHUFFLED;
    check_all(t, &s, 0.8);
    CHECK_EQUAL(check_all(t, &s, INFINITY), 150 * 150);
    s.count = 12;
    s.tree = SHEAF_TREE(.periodic = SHEAF_PERIODIC_XYZ,
                        .cell = {{1, 0, 0}, {0.5, 1, 0}, {-0.25, 0.75, 1}});
    CHECK(check_all(t, &s, 2.5) > 50 * s.count * s.count, "images are missing");
    scene_free(&s);
}

/* It crosses the whole square 60 times, and its ids are in no order along it. */
static void snake(const team *t) {
    enum { LINES = 60, STEPS = 120, COUNT = LINES * (STEPS + 1), PRIME = 4099 };
    scene s = scene_make(COUNT, 2, 1, &(rng){5});
    for (int64_t k = 0; k < COUNT; k++) {
        int64_t line = k / (STEPS + 1), step = k % (STEPS + 1), x = step - (step == STEPS);
        double *point = s.points[k * PRIME % COUNT];
        point[0] = (double)(line % 2 ? STEPS - 1 - x : x);
        point[1] = (double)(2 * line + (step == STEPS));
    }
    s.sharing = SHUFFLED;
    CHECK_EQUAL(check_clusters(t, &s, SHEAF_CLUSTER(.radius = 1)).needed, 1);
    CHECK(sheaf_mpi_last_report(t->group).owned > 0, "the snake misses this rank");
    s.points[COUNT / 2 * PRIME % COUNT][0] = NAN;
    CHECK_EQUAL(check_clusters(t, &s, SHEAF_CLUSTER(.radius = 1)).needed, 2);
    scene_free(&s);
}

/* The formula, not the geometry, decides where squares overflow or vanish. */
static void extreme_scales(const team *t) {
    const double scales[] = {1e-200, 1e200, 1.7e308}, radii[] = {0, 1e155, 1e150};
    for (int k = 0; k < COUNT_OF(scales); k++) {
        scene s = scene_make(40, 2, 1, &(rng){6});
        for (int64_t i = 0; i < s.count; i++)
            s.points[i][0] = (2 * s.points[i][0] - 1) * scales[k], s.points[i][1] *= scales[k];
        CHECK_EQUAL(check_rows(t, &s, NULL, false, SHEAF_RADIUS(.radius = radii[k])).needed,
                    k < 2 ? 40 * 40 : 40);
        check_nearest(t, &s, NULL, SHEAF_NEAREST(.k = 3));
        scene_free(&s);
    }
}

/* The limit's square rounds up, to infinity or the least double, and admits the other point. */
static void extreme_limits(const team *t) {
    const double limits[] = {1e200, 1.7e-162}, gaps[] = {1e300, 2e-162};
    for (int k = 0; k < COUNT_OF(limits); k++) {
        scene s = scene_make(2, 1, 1, &(rng){13});
        s.points[0][0] = 0;
        s.points[1][0] = gaps[k];
        sheaf_nearest_options options = SHEAF_NEAREST(.k = 2, .max_distance = limits[k]);
        CHECK_EQUAL(check_nearest(t, &s, NULL, options).needed, 4);
        scene_free(&s);
    }
}

/* Distances fall on the radius and on the edges, and images tie, all give or take a rounding. */
static void crystal(const team *t) {
    enum { SIDE = 6 };
    scene s = scene_make(SIDE * SIDE * SIDE, 3, 1, &(rng){7});
    for (int64_t i = 0; i < s.count; i++)
        for (int64_t a = 0, rest = i * 7 % s.count; a < 3; a++, rest /= SIDE)
            s.points[i][a] = 0.1 * (double)(rest % SIDE);
    s.tree =
        SHEAF_TREE(.periodic = SHEAF_PERIODIC_XYZ, .cell = {{0.6, 0, 0}, {0, 0.6, 0}, {0, 0, 0.6}});
    check_all(t, &s, 0.1);
    double edges[12];
    for (int b = 0; b < COUNT_OF(edges); b++)
        edges[b] = sqrt(0.01 * (9 + b));
    check_pairs(t, &s, NULL, true,
                SHEAF_PAIR(.edges = edges, .bins = 12, .half = true, .nearest_image = true));
    scene_free(&s);
}

/* Pairs lie exactly at the radius under every rule, also across regions and faces. */
static void strict_rules(const team *t) {
    enum { COUNT = 40 };
    scene s = scene_make(COUNT, 1, 1, &(rng){11});
    double table[SCENE_TYPES * SCENE_TYPES];
    for (int k = 0; k < COUNT_OF(table); k++)
        table[k] = 2;
    for (int64_t i = 0; i < s.count; i++) {
        s.points[i][0] = (double)i;
        s.values[i] = 1;
    }
    s.tree = SHEAF_TREE(.periodic = SHEAF_PERIODIC_X, .cell = {{COUNT}});
    for (int strict = 0; strict < 2; strict++) {
        int64_t pairs = (strict ? 3 : 5) * COUNT;
        sheaf_radius_options sum = SHEAF_RADIUS(.sum_radii = true, .strict = strict);
        sheaf_radius_options typed =
            SHEAF_RADIUS(.table = table, .type_count = SCENE_TYPES, .strict = strict);
        sheaf_pair_options binned =
            SHEAF_PAIR(.edges = (double[]){1, 2}, .bins = 2, .strict = strict);
        CHECK_EQUAL(check_rows(t, &s, NULL, true, sum).needed, pairs);
        CHECK_EQUAL(check_rows(t, &s, NULL, false, typed).needed, pairs);
        CHECK_EQUAL(check_pairs(t, &s, NULL, false, binned).needed, pairs);
        binned.half = binned.nearest_image = true;
        CHECK_EQUAL(check_pairs(t, &s, NULL, false, binned).needed, (pairs + COUNT) / 2);
    }
    scene_free(&s);
}

/* A search reaches 100 cells each way, so one point has too few images, and three have enough. */
static void nearest_beyond_a_region(const team *t) {
    scene s = scene_make(3, 1, 1, &(rng){12});
    s.tree = SHEAF_TREE(.periodic = SHEAF_PERIODIC_X, .cell = {{1}});
    sheaf_nearest_options options = SHEAF_NEAREST(.k = 500, .exclude_self = true, .shifts = true);
    CHECK_EQUAL(check_nearest(t, &s, NULL, options).needed, 1500);
    share part = share_make(t, &s);
    options.k = 700;
    CHECK_EQUAL(sheaf_mpi_search_nearest(t->group, &part.cloud, &options, t->rows),
                SHEAF_ERROR_LIMIT);
    CHECK(strstr(sheaf_mpi_last_error(t->group), "700 nearest"), "the message names no k");
    s.tree.periodic = 0;
    CHECK_EQUAL(check_nearest(t, &s, NULL, SHEAF_NEAREST(.k = INT64_MAX)).needed, 9);
    share_free(&part);
    scene_free(&s);
}

/* Two points make two regions, and the radius is the least that joins them. Their places in a
 * turned cell are rounded in another way than their distance is. */
static void on_the_boundary(const team *t) {
    for (current_seed = 0; current_seed < 20; current_seed++) {
        rng random = rng_stream(current_seed, 1);
        scene s = scene_make(2, 3, 1, &random);
        s.tree = SHEAF_TREE(.periodic = SHEAF_PERIODIC_Y,
                            .cell = {{0}, {5 + rng_unit(&random), 3, rng_signed(&random)}});
        double square = 0;
        for (int a = 0; a < 3; a++) {
            s.points[0][a] += s.tree.cell[1][a] / 2;
            s.points[1][a] += s.tree.cell[1][a] / 2;
            square += (s.points[1][a] - s.points[0][a]) * (s.points[1][a] - s.points[0][a]);
        }
        double radius = sqrt(square);
        radius = radius * radius < square ? nextafter(radius, 2) : radius;
        CHECK_EQUAL(check_rows(t, &s, NULL, false, SHEAF_RADIUS(.radius = radius)).needed, 4);
        scene_free(&s);
    }
}

/* Gaps from the faces of such a cell, taken as if at right angles, would be far too long. */
static void steep_shear(const team *t) {
    scene s = scene_make(30, 2, 1, &(rng){8});
    s.tree = SHEAF_TREE(.periodic = SHEAF_PERIODIC_X | SHEAF_PERIODIC_Y, .cell = {{1, 0}, {4, 1}});
    check_all(t, &s, 0.15);
    s.count = 2;
    memcpy(s.points, (double[2][3]){{2.5, 0.5}, {2.5, 0.56}}, 2 * sizeof *s.points);
    CHECK_EQUAL(check_rows(t, &s, NULL, false, SHEAF_RADIUS(.radius = 0.065)).needed, 4);
    scene_free(&s);
}

static void one_giant_radius(const team *t) {
    scene s = scene_make(200, 3, 0.001, &(rng){9});
    s.values[77] = 2;
    CHECK_EQUAL(check_rows(t, &s, NULL, true, SHEAF_RADIUS(.symmetric = true)).needed,
                200 + 2 * 199);
    CHECK_EQUAL(check_rows(t, &s, NULL, true, SHEAF_RADIUS(.radius = 0)).needed, 200 + 199);
    scene_free(&s);
}

/* Two images are equally far once the root is taken, but an edge lies between their squares. */
static void nearest_images_tie(const team *t) {
    const double far = 0.5 + 0x1p-53, near = 1 - far;
    double y = 1, edges[2] = {0, 2};
    for (int step = 0; !edges[0]; step++) {
        y = 1 + step / 1000.0;
        double less = near * near + y * y, more = far * far + y * y, root = sqrt(less);
        edges[0] = root == sqrt(more) && less <= root * root && root * root < more ? root : 0;
    }
    scene s = scene_make(2, 2, 1, &(rng){10});
    s.tree = SHEAF_TREE(.periodic = SHEAF_PERIODIC_X, .cell = {{1}});
    for (int first = 0; first < 2; first++) {
        s.points[first][0] = s.points[first][1] = 0;
        s.points[!first][0] = far;
        s.points[!first][1] = y;
        check_pairs(t, &s, NULL, true,
                    SHEAF_PAIR(.edges = edges, .bins = 2, .half = true, .nearest_image = true));
    }
    scene_free(&s);
}

/* The second rank searches on its CPU. */
static void mixed_devices(const team *t) {
    team mixed = *t;
    CHECK(
        !sheaf_mpi_group_create(t->comm, t->rank ? t->reference : t->ctx, NULL, &mixed.group, NULL),
        "no group");
    empty_rank(&mixed);
    sheaf_mpi_group_destroy(mixed.group);
}

const test ANSWER_TESTS[] = {
    {"a rank may bring nothing", empty_rank, 0},
    {"there may be fewer points than ranks", fewer_points_than_ranks, 0},
    {"all points may coincide", coincident, 0},
    {"the radius may be wider than a region, or a cell", wide_radius, 0},
    {"a cluster may snake through every rank", snake, 0},
    {"squares may overflow or vanish", extreme_scales, 0},
    {"the square of max_distance may overflow or underflow", extreme_limits, 2},
    {"distances may tie in a crystal", crystal, 0},
    {"every rule may be strict", strict_rules, 0},
    {"the nearest may be more than a region has", nearest_beyond_a_region, 0},
    {"a pair may lie on the boundary in a turned cell", on_the_boundary, 2},
    {"a cell may be steeply sheared", steep_shear, 0},
    {"one radius may be far greater than the rest", one_giant_radius, 0},
    {"a half list breaks ties from the lower id", nearest_images_tie, 2},
    {"random clouds and options", random_options, 0},
    {0}};

const test DEVICE_TESTS[] = {{"two ranks share a GPU", random_options_on_gpu, 2},
                             {"one rank has a GPU and the other does not", mixed_devices, 2},
                             {0}};
