/* Seeded clouds of every shape, size and layout, against the oracle. */
#include "search.h"

#include <math.h>
#include <string.h>

static sheaf_type any_type(void) {
    return rng_below(&test_random, 2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64;
}

static void check_shape(shape kind, int64_t count, int dims, sheaf_type type, double mean_row,
                        int extra) {
    problem p = problem_of_shape(kind, count, dims, type, mean_row);
    check_problem(&p, extra);
    problem_free(&p);
}

static void shape_in_each_form(shape kind) {
    FOR_EACH_TYPE (type) {
        if (run.scale == SMALL) {
            check_shape(kind, 450, 3, type, 12, 1);
            continue;
        }
        for (int dims = 1; dims <= 3; dims++)
            check_shape(kind, 1200 + rng_below(&test_random, 1500), dims, type, 30, 2);
        check_shape(kind, 3000, 3, type, 1.5, 1);
        check_shape(kind, 700, 3, type, 250, 1);
    }
}

/* A leaf holds 16 or 32 points and a node as many children, so levels fill at their powers. */
static void sizes_around(int64_t border) {
    for (int64_t count = border - 1; count <= border + 1; count++)
        FOR_EACH_TYPE (type)
            check_shape(count == border ? CLUSTERED : UNIFORM, count, 3, type, 8, 1);
}

static void every_request(sheaf_type type) {
    problem p = problem_of_shape(DUPLICATES, run.scale == SMALL ? 200 : 3000, 3, type, 40);
    request asks[REQUESTS];
    for (int i = 0; i < REQUESTS; i++)
        asks[i] = request_number(i);
    check_requests(&p, NATIVE_INPUT, asks, REQUESTS);
    problem_free(&p);
}

/* Queries walk out of a dense ball, so their rows run from the whole cloud down to nothing. */
static void rows_of_every_length(int64_t count, int queries) {
    cloud walk = cloud_of_zeros(queries, 3, any_type());
    for (int i = 0; i < queries; i++)
        cloud_set(&walk, i, (double[3]){0.5 + 1.5 * i / (queries - 1), 0.5, 0.5});
    problem p = problem_with_queries(cloud_of_shape(UNIFORM, count, 3, any_type()), walk, 0.9);
    EXPECT_EQUAL(p.truth[0].length, count);
    EXPECT_EQUAL(p.truth[queries - 1].length, 0);
    const request asks[] = {
        LIST, COUNTS, NEAREST_FIRST, {.sort = SHEAF_SORT_INDEX}, {.sort = SHEAF_SORT_DISTANCE}};
    check_requests(&p, NATIVE_INPUT, asks, COUNT_OF(asks));
    problem_free(&p);
}

static void separate_queries(shape kind, int64_t count, int64_t queries) {
    FOR_EACH_TYPE (type)
        FOR_EACH_TYPE (query_type) {
            int dims = type == query_type ? 3 : 1 + (int)rng_below(&test_random, 3);
            cloud points = cloud_of_shape(kind, count, dims, type);
            cloud asked = cloud_of_shape(kind, queries, dims, query_type);
            problem p = problem_with_queries(points, asked, radius_for(&points, &asked, 10));
            check_problem(&p, 1);
            problem_free(&p);
        }
}

/* Enough queries for a GPU to list the twigs of each few leaves. Most are in one spot, and the
 * rest reach more twigs than a list holds. */
static void crowd_and_strays(int64_t queries) {
    enum { STRAYS = 200 };
    cloud points = cloud_of_shape(UNIFORM, 36000, 3, any_type());
    cloud asked = cloud_of_shape(UNIFORM, queries, 3, any_type());
    for (int64_t i = STRAYS; i < queries; i++)
        cloud_set(&asked, i,
                  (double[3]){asked.at[i][0] / 8, asked.at[i][1] / 8, asked.at[i][2] / 8});
    problem p = problem_with_queries(points, asked, 0.03);
    check_requests(&p, NATIVE_INPUT, (request[]){LIST}, 1);
    problem_free(&p);
}

static problem problem_with_few_queries(sheaf_type type, int dims) {
    return problem_with_queries(cloud_of_shape(NONFINITE, 150, dims, type),
                                cloud_of_shape(NONFINITE, 40, dims, any_type()), 0.2);
}

static void any_layout(layout how) {
    FOR_EACH_TYPE (type)
        for (int dims = run.scale == SMALL ? 3 : 1; dims <= 3; dims++) {
            problem p = problem_with_few_queries(type, dims);
            check_requests(&p, (input){.layout = how}, &LIST, 1);
            if (how != UNALIGNED)
                check_requests(
                    &p, (input){.layout = how, .device_points = true, .device_queries = true},
                    &LIST, 1);
            problem_free(&p);
        }
}

/* One result moves between the memories as it is reused. */
static void any_memory(const target *on, problem *p, input in) {
    trial t;
    if (trial_open(&t, on, p, in))
        for (sheaf_memory memory = 0; memory <= (on->gpu ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_HOST);
             memory++) {
            trial_check(&t, (request){.distances = true, .memory = memory});
            trial_check(&t, (request){.count_only = true, .memory = memory});
        }
    trial_close(&t);
}

static void any_memories(void) {
    problem self = problem_of_shape(UNIFORM, 100, 3, any_type(), 8);
    problem apart = problem_with_few_queries(any_type(), 3);
    FOR_EACH_TARGET (on)
        for (int mix = 0; mix < 4; mix++) {
            input in = {.device_points = mix & 1, .device_queries = mix & 2};
            any_memory(on, &apart, in);
            if (!in.device_queries)
                any_memory(on, &self, in);
        }
    problem_free(&self);
    problem_free(&apart);
}

static void order_repeats(const target *on, problem *p) {
    trial first, again = {0};
    if (trial_open(&first, on, p, HOST_INPUT) && trial_check(&first, LIST) &&
        trial_open(&again, on, p, HOST_INPUT))
        for (int i = 0; i < 2 && trial_check(&again, LIST); i++)
            EXPECT(memcmp(first.rows.indices, again.rows.indices,
                          (size_t)first.rows.totals.stored * sizeof(int32_t)) == 0,
                   "the order inside rows changed");
    trial_close(&first);
    trial_close(&again);
}

static void orders_repeat(void) {
    const shape kinds[] = {DUPLICATES, NESTED};
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        problem p = problem_of_shape(kinds[i], run.scale == SMALL ? 600 : 20000, 3, any_type(), 30);
        FOR_EACH_TARGET (on)
            order_repeats(on, &p);
        problem_free(&p);
    }
}

static void test_sizes(void) {
    static const int64_t borders[] = {1, 16, 32, 64, 256, 512, 1024, 2048, 4096, 8192};
    if (test_begin(SMALL, "sizes: around a leaf and a node"))
        for (int i = 0; borders[i] <= 256; i++)
            sizes_around(borders[i]);
    if (test_begin(SMALL, "sizes: 1025 and 4097 points")) {
        check_shape(NONFINITE, 1025, 3, SHEAF_FLOAT64, 4, 0);
        check_shape(OUTLIERS, 4097, 3, SHEAF_FLOAT32, 4, 0);
    }
    if (test_begin(SMALL, "sizes: 32769 points")) {
        problem p = problem_of_shape(UNIFORM, 32769, 3, SHEAF_FLOAT32, 2);
        check_requests(&p, NATIVE_INPUT, &LIST, 1);
        problem_free(&p);
    }
    if (test_begin(NORMAL, "sizes: around 512 to 8192"))
        for (int i = 0; i < COUNT_OF(borders); i++)
            if (borders[i] > 256)
                sizes_around(borders[i]);
    if (test_begin(NORMAL, "sizes: 65537 points")) {
        check_shape(NONFINITE, 65537, 3, SHEAF_FLOAT32, 8, 1);
        check_shape(NESTED, 65537, 3, SHEAF_FLOAT64, 8, 1);
    }
    if (test_begin(FULL, "sizes: every shape at 300,000 points"))
        for (shape kind = 0; kind < SHAPES; kind++)
            if (kind != ZEROS && kind != UTM) /* Their ties would make rows of thousands. */
                check_shape(kind, 300000, 3, any_type(), 12, 1);
    if (test_begin(FULL, "sizes: millions of points")) {
        check_shape(OUTLIERS, (1 << 20) + 1, 3, SHEAF_FLOAT32, 8, 1);
        check_shape(UTM, 2000003, 3, SHEAF_FLOAT64, 4, 0);
    }
}

void test_random_clouds(void) {
    bool small = run.scale == SMALL;
    for (shape kind = 0; kind < SHAPES; kind++)
        if (test_begin(SMALL, "shapes: %s", shape_names[kind]))
            shape_in_each_form(kind);
    test_sizes();
    if (test_begin(SMALL, "options: every mix gives the true rows"))
        FOR_EACH_TYPE (type)
            every_request(type);
    if (test_begin(SMALL, "options: unsorted rows keep their order from run to run"))
        orders_repeat();
    if (test_begin(SMALL, "rows: from empty to thousands long"))
        rows_of_every_length(small ? 2500 : 5000, small ? 12 : 150);
    if (test_begin(NORMAL, "rows: from empty to 70,000 long"))
        rows_of_every_length(70000, 12);
    if (test_begin(SMALL, "queries: sparse against a dense tree"))
        separate_queries(UNIFORM, small ? 1100 : 40000, small ? 35 : 150);
    if (test_begin(SMALL, "queries: dense against a sparse tree"))
        separate_queries(CLUSTERED, 129, small ? 300 : 9000);
    if (test_begin(SMALL, "queries: a crowd and a few strays"))
        crowd_and_strays(small ? 4096 : 300000);
    if (test_begin(SMALL, "queries: against too few points to be worth ordering"))
        for (shape kind = 0; kind < SHAPES; kind += small ? SHAPES : 1)
            separate_queries(kind, 128, 300);
    if (test_begin(NORMAL, "queries: of every shape"))
        for (shape kind = 0; kind < SHAPES; kind++)
            separate_queries(kind, 1100, 600);
    for (layout how = 0; how < LAYOUTS; how++)
        if (test_begin(SMALL, "layouts: %s", layout_names[how]))
            any_layout(how);
    if (test_begin(SMALL, "layouts: points, queries and result each in either memory"))
        any_memories();
}
