/* Inputs that make a careless search for boxes, radii or the nearest quadratic. As in test_work.c,
 * work is measured by totals.tests. */
#include "draws.h"

#include <stdio.h>
#include <string.h>

enum { TESTS_A_QUERY = 2000, NEAREST = 8, SAMPLED_ROWS = 50 };

static int64_t many(void) {
    return run.scale == SMALL ? 3000 : 20000;
}

static problem sampled(problem p) {
    p.least_step = (p.queries.at ? p.queries.count : p.points.count) / SAMPLED_ROWS;
    problem_solve(&p);
    return p;
}

/* Returns the tests made, or zero after a failure. */
static int64_t tests_of(const target *on, problem *p, request ask) {
    trial t;
    bool right = trial_open(&t, on, p, NATIVE_INPUT) && trial_check(&t, ask);
    int64_t tests = right ? t.rows.totals.tests : 0;
    trial_close(&t);
    return tests;
}

/* Frees the problem. */
static void expect_cheap(const target *on, problem p, request ask, int64_t tests_a_query) {
    p = sampled(p);
    EXPECT_AT_MOST(tests_of(on, &p, ask), tests_a_query * p.queries.count);
    problem_free(&p);
}

/* Frees both problems. */
static void expect_like(const target *on, problem plain, problem harder, request ask, int times) {
    plain = sampled(plain);
    harder = sampled(harder);
    int64_t usual = tests_of(on, &plain, ask);
    EXPECT(usual > 0, "no test was counted");
    EXPECT_AT_MOST(tests_of(on, &harder, ask), times * usual);
    problem_free(&plain);
    problem_free(&harder);
}

static cloud uniform(int64_t count) {
    return cloud_of_shape(UNIFORM, count, 3, SHEAF_FLOAT32);
}

static cloud coincident(int64_t count) {
    return cloud_of_zeros(count, 3, SHEAF_FLOAT32);
}

/* Rows of about 20 in the unit cube. */
static double usual_radius(int64_t count) {
    return cbrt(20 / (4.2 * (double)count));
}

/* For rows, totals.tests leaves out the choosing of the nearest. Instead, these clouds are so large
 * that a quadratic search would not end. */
static void check_nearest(const target *on, cloud points) {
    problem p = sampled((problem){.points = points, .k = NEAREST, .radius = INFINITY});
    tests_of(on, &p, (request){.exclude_self = true});
    problem_free(&p);
    expect_ok(on->ctx, sheaf_context_trim(on->ctx));
}

static void nearest_of_coincident(const target *on) {
    check_nearest(on, coincident(run.scale == FULL ? 5000000 : 150000));
}

static void nearest_of_awkward(const target *on) {
    static const shape awkward[] = {CLUSTERED, LATTICE, LINE, DUPLICATES, NESTED, OUTLIERS};
    for (int i = 0; i < COUNT_OF(awkward); i++)
        check_nearest(on, cloud_of_shape(awkward[i], 1000000, 3, SHEAF_FLOAT32));
}

static void cap_on_whole_cloud(const target *on) {
    const request ask = {.cap = NEAREST};
    for (search_kind kind = BY_RADIUS; kind <= BY_TABLE; kind++)
        expect_cheap(on, with_radius(kind, uniform(many()), 2), ask, TESTS_A_QUERY);
    expect_cheap(on, (problem){.points = coincident(many())}, ask, TESTS_A_QUERY);
}

/* Half of the points are at the origin. */
static problem with_heap(int64_t count) {
    problem p = {.points = uniform(count), .radius = usual_radius(count)};
    for (int64_t i = 0; i < count / 2; i++)
        cloud_set(&p.points, i, (double[3]){0, 0, 0});
    cloud_shuffle(&p.points);
    return sampled(p);
}

static void half_of_heap(const target *on) {
    problem p = with_heap(run.scale == FULL ? 80000 : many());
    int64_t whole = tests_of(on, &p, (request){.cap = NEAREST});
    int64_t half = tests_of(on, &p, (request){.cap = NEAREST, .half = true});
    EXPECT_AT_MOST(half, 2 * whole);
    tests_of(on, &p, (request){.count_only = true, .half = true, .exclude_self = true});
    problem_free(&p);
}

/* Only for moments does totals.tests count the choosing of the nearest, and only on a CPU. */
static void expect_cheap_choice(const target *on, problem p) {
    p = sampled(p);
    trial t;
    if (trial_open(&t, on, &p, NATIVE_INPUT) && trial_check(&t, NEAREST_FIRST)) {
        sheaf_totals totals;
        sheaf_moment_options options = SHEAF_MOMENT(.k = p.k, .queries = t.queries.view);
        expect_ok(on->ctx, sheaf_search_moments(on->ctx, t.tree, &options,
                                                &SHEAF_MOMENTS(.counts = NULL), &totals));
        EXPECT_AT_MOST(totals.tests, TESTS_A_QUERY * p.queries.count);
    }
    trial_close(&t);
    problem_free(&p);
}

static void nearest_from_afar(const target *on) {
    for (int k = 1; k <= NEAREST; k *= NEAREST) {
        problem p = {
            .points = uniform(many()), .queries = uniform(many() / 8), .k = k, .radius = INFINITY};
        for (int64_t i = 0; i < p.points.count; i++)
            p.points.at[i][2] = 0;
        for (int64_t i = 0; i < p.queries.count; i++)
            p.queries.at[i][2] = 1000;
        expect_cheap_choice(on, p);
    }
}

static void nearest_in_heap(const target *on) {
    for (int k = 1; k <= NEAREST; k *= NEAREST)
        expect_cheap_choice(on, (problem){.points = coincident(many()),
                                          .queries = uniform(many() / 8),
                                          .k = k,
                                          .radius = INFINITY});
}

static void one_query(const target *on) {
    expect_cheap_choice(on, (problem){.points = uniform(10 * many()),
                                      .queries = uniform(1),
                                      .k = 20,
                                      .radius = INFINITY});
}

static void giant_radius(const target *on) {
    for (search_kind kind = BY_RADII; kind <= BY_SUM; kind++) {
        problem small = with_radius(kind, uniform(many()), usual_radius(many()));
        problem giant = with_radius(kind, uniform(many()), usual_radius(many()));
        giant.radii.at[0][0] = 0.9;
        expect_like(on, small, giant, LIST, 2);
    }
}

/* Only the first point has the second type, and none the third. */
static void rare_type(const target *on) {
    const double table[] = {usual_radius(many()), 0.9, 2, 0.9, 0, 2, 2, 2, 2};
    for (int cap = 0; cap <= 2; cap += 2) {
        problem p = {.points = uniform(many()),
                     .table = memcpy(allocate(1, sizeof table), table, sizeof table),
                     .type_count = 3,
                     .types = allocate(many(), sizeof(int32_t))};
        p.types[0] = 1;
        expect_cheap(on, p, (request){.cap = cap}, TESTS_A_QUERY / 2);
    }
}

static void counts_of_whole_cloud(const target *on) {
    const int64_t count = many();
    const unit_cell cube = cell_of_cube(SHEAF_PERIODIC_XYZ, 1);
    for (search_kind kind = BY_RADIUS; kind <= BY_TABLE; kind++) {
        expect_cheap(on, with_radius(kind, uniform(count), 2), COUNTS, TESTS_A_QUERY);
        expect_cheap(on, with_radius(kind, coincident(count), 0), COUNTS, TESTS_A_QUERY);
        problem strict = with_radius(kind, coincident(count), 0); /* Its rows are empty. */
        strict.strict = true;
        expect_cheap(on, strict, COUNTS, TESTS_A_QUERY);
    }
    expect_cheap(on, (problem){.points = coincident(count), .cell = cube, .radius = 0.1}, COUNTS,
                 TESTS_A_QUERY);
}

static problem boxes_round(cloud points, int64_t boxes) {
    problem p = {.points = points, .queries = coincident(boxes), .upper = coincident(boxes)};
    for (int64_t i = 0; i < boxes; i++) {
        cloud_set(&p.queries, i, (double[3]){0, i % 2 ? -INFINITY : 0, 0});
        cloud_set(&p.upper, i, (double[3]){1, 1, i % 3 ? INFINITY : 1});
    }
    return p;
}

static void box_round_whole_cloud(const target *on) {
    enum { A_LEAF_OR_TWO = 64 };
    expect_cheap(on, boxes_round(uniform(many()), 100), COUNTS, A_LEAF_OR_TWO);
    expect_cheap(on, boxes_round(uniform(70000), 1), LIST, A_LEAF_OR_TWO);
}

static void periodic_like_open(const target *on) {
    problem open = {.points = uniform(many()), .radius = usual_radius(many())}, periodic = open;
    periodic.points = uniform(many());
    periodic.cell = cell_of_cube(SHEAF_PERIODIC_XYZ, 1);
    expect_like(on, open, periodic, COUNTS, 2);
}

/* Were the clouds searched as one, every query would meet 50 times as many points. */
static void overlapping_clouds(const target *on) {
    enum { CLOUDS = 50 };
    const int64_t each = many() / CLOUDS;
    problem p = {.points = uniform(each * CLOUDS),
                 .radius = usual_radius(each),
                 .clouds = CLOUDS,
                 .offsets = allocate(CLOUDS + 1, sizeof(int64_t))};
    for (int c = 0; c <= CLOUDS; c++)
        p.offsets[c] = c * each;
    expect_cheap(on, p, COUNTS, each + 64);
}

/* Frees the problem. */
static void expect_too_large(const target *on, problem p, int64_t entries) {
    char size[32];
    snprintf(size, sizeof size, "%" PRId64 " bytes", entries * (int64_t)sizeof(int32_t));
    p.separate = p.queries.at;
    p.queries = p.separate ? p.queries : p.points;
    trial t;
    if (trial_open(&t, on, &p, NATIVE_INPUT)) {
        sheaf_status status = trial_search(&t, LIST);
        expect_refusal(status, sheaf_last_error(on->ctx), SHEAF_ERROR_MEMORY, size);
        EXPECT_EQUAL(t.rows.totals.needed, entries);
        EXPECT_AT_MOST(t.rows.totals.tests, TESTS_A_QUERY * p.queries.count);
    }
    trial_close(&t);
    problem_free(&p);
}

/* Each would take a terabyte. */
static void huge_lists(const target *on) {
    const int64_t count = 500000;
    expect_too_large(on, (problem){.points = uniform(count), .k = count, .radius = INFINITY},
                     count * count);
    expect_too_large(on, boxes_round(uniform(count), count), count * count);
}

void test_search_work(void) {
    test_devices(NORMAL, "work: the nearest among coincident points", nearest_of_coincident);
    test_devices(FULL, "work: the nearest among flat, repeated and nested points",
                 nearest_of_awkward);
    test_devices(NORMAL, "work: a cap on rows that hold the whole cloud", cap_on_whole_cloud);
    test_devices(SMALL, "work: a capped half list of a heap is at most twice a whole one",
                 half_of_heap);
    test_devices(SMALL, "work: the nearest in a flat cloud, from 1,000 widths above it",
                 nearest_from_afar);
    test_devices(SMALL, "work: the nearest in a heap, from around it", nearest_in_heap);
    test_devices(NORMAL, "work: one query's nearest do not depend on the size of the tree",
                 one_query);
    test_devices(NORMAL, "work: one giant radius does not slow the small ones", giant_radius);
    test_devices(SMALL, "work: a rare type's long radius does not slow the others", rare_type);
    test_devices(NORMAL, "work: whole clouds are counted for each shape, and in a cell",
                 counts_of_whole_cloud);
    test_devices(SMALL, "work: a box round the whole cloud needs almost no tests",
                 box_round_whole_cloud);
    test_devices(NORMAL, "work: a periodic cell at most doubles it", periodic_like_open);
    test_devices(SMALL, "work: a query meets only its own cloud of a batch", overlapping_clouds);
    test_devices(NORMAL, "work: huge lists of the nearest and of boxes are refused", huge_lists);
}
