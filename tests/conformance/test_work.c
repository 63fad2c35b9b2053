/* Inputs that make a careless search quadratic, or its counters overflow. Work is measured by
 * totals.tests, which does not depend on how busy the machine is. */
#include "search.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Rows of about 30 cost a few hundred tests a query; brute force costs one for every point. */
enum { TESTS_A_QUERY = 2000 };

/* Counts on one target. Returns the tests made, or zero after a failure. */
static int64_t tests_to_count(const target *on, problem *p) {
    trial t;
    bool right = trial_open(&t, on, p, NATIVE_INPUT) && trial_check(&t, COUNTS);
    int64_t tests = right ? t.rows.totals.tests : 0;
    trial_close(&t);
    return tests;
}

static void expect_cheap(problem p, int64_t tests_a_query) {
    FOR_EACH_TARGET (on)
        EXPECT_AT_MOST(tests_to_count(on, &p), tests_a_query * p.queries.count);
    problem_free(&p);
}

static void outlier_costs_little(int64_t count, sheaf_type type) {
    problem clean = problem_of_shape(UNIFORM, count, 3, type, 20);
    cloud with = cloud_of_zeros(count + 1, 3, type);
    memcpy(with.at, clean.points.at, (size_t)count * sizeof *with.at);
    cloud_set(&with, count, (double[3]){1e7, -1e7, 1e7});
    problem spoilt = problem_of(with, clean.radius);
    FOR_EACH_TARGET (on) {
        int64_t without = tests_to_count(on, &clean);
        EXPECT(without > 0, "no test was counted");
        EXPECT_AT_MOST(tests_to_count(on, &spoilt), 2 * without);
    }
    problem_free(&clean);
    problem_free(&spoilt);
}

/* Every row has `length` entries, which are counted without looking at each. */
static bool expect_even_counts(trial *t, bool exclude_self, int64_t length) {
    const int64_t count = t->problem->points.count;
    request ask = {.count_only = true, .exclude_self = exclude_self, .memory = SHEAF_MEMORY_HOST};
    if (!expect_ok(t->target->ctx, trial_search(t, ask)) || !EXPECT_EQUAL(t->rows.count, count))
        return false;
    for (int64_t row = 0; row < count; row++)
        if (!EXPECT_EQUAL(t->rows.counts[row], length))
            return false;
    return EXPECT_EQUAL(t->rows.totals.needed, count * length) &&
           EXPECT_EQUAL(t->rows.totals.max_row, length) &&
           EXPECT_AT_MOST(t->rows.totals.tests, TESTS_A_QUERY * count);
}

static void count_passes_32_bits(void) {
    problem p = problem_unsolved(cloud_of_zeros(65567, 3, SHEAF_FLOAT32), 1);
    FOR_EACH_TARGET (on) {
        trial t;
        if (trial_open(&t, on, &p, NATIVE_INPUT) && expect_even_counts(&t, false, 65567))
            EXPECT_EQUAL(t.rows.totals.needed, 4299031489);
        trial_close(&t);
    }
    problem_free(&p);
}

/* The lengths of shuffled rows go through bins, which have 16 bits for each. */
static void heap_among_shuffled_points(void) {
    enum { COUNT = 400000, EVERY = 6, HEAP = (COUNT + EVERY - 1) / EVERY };
    cloud points = cloud_of_zeros(COUNT, 3, SHEAF_FLOAT32);
    for (int64_t i = 0; i < COUNT; i++)
        points.at[i][0] = i % EVERY ? (double)(1 + i * 104729 % COUNT) : 0;
    problem p = problem_unsolved(points, 0.5);
    request ask = {.count_only = true, .memory = SHEAF_MEMORY_HOST};
    trial t;
    bool right = trial_open(&t, &targets[0], &p, NATIVE_INPUT) &&
                 expect_ok(targets[0].ctx, trial_search(&t, ask));
    for (int64_t row = 0; right && row < COUNT; row++)
        right = EXPECT_EQUAL(t.rows.counts[row], row % EVERY ? 1 : HEAP);
    trial_close(&t);
    problem_free(&p);
}

static void two_heaps(sheaf_type type) {
    enum { HEAP = 100000 };
    cloud points = cloud_of_zeros(2 * HEAP, 3, type), query = cloud_of_zeros(1, 3, type);
    for (int i = 0; i < 2 * HEAP; i++)
        points.at[i][0] = 1 + i % 2;
    query.at[0][0] = 1;
    problem p = problem_with_queries(points, query, 0), self = problem_unsolved(points, 0);
    EXPECT_EQUAL(p.truth[0].length, HEAP);
    check_requests(&p, NATIVE_INPUT, (request[]){LIST, NEAREST_FIRST}, 2);
    FOR_EACH_TARGET (on) {
        trial t;
        if (trial_open(&t, on, &self, NATIVE_INPUT))
            expect_even_counts(&t, true, HEAP - 1);
        trial_close(&t);
    }
    problem_free(&p); /* `self` owns nothing else. */
}

/* Just inside or just outside the radius, where float32 cannot tell. */
static void heaps_a_radius_apart(double radius) {
    enum { HEAP = 3200 };
    problem p = problem_unsolved(cloud_of_zeros(2 * HEAP, 3, SHEAF_FLOAT32), radius);
    for (int i = 0; i < 2 * HEAP; i++)
        p.points.at[i][0] = 1 + i % 2;
    FOR_EACH_TARGET (on) {
        trial t;
        if (trial_open(&t, on, &p, NATIVE_INPUT) &&
            expect_even_counts(&t, false, radius < 1 ? HEAP : 2 * HEAP))
            EXPECT_AT_MOST(t.rows.totals.tests, 100 * HEAP);
        trial_close(&t);
    }
    problem_free(&p);
}

static void expect_exact_refusal(trial *t, int64_t pairs) {
    char size[32];
    snprintf(size, sizeof size, "%" PRId64 " bytes", pairs * (int64_t)sizeof(int32_t));
    sheaf_status status = trial_search(t, LIST);
    expect_refusal(status, sheaf_last_error(t->target->ctx), SHEAF_ERROR_MEMORY, size);
    EXPECT_EQUAL(t->rows.totals.needed, pairs);
    EXPECT_EQUAL(t->rows.totals.cut_short, 0);
    EXPECT_AT_MOST(t->rows.totals.tests, TESTS_A_QUERY * t->problem->points.count);
}

/* The list would take terabytes. */
static void everything_matches(cloud points, double radius) {
    problem p = problem_unsolved(points, radius);
    FOR_EACH_TARGET (on) {
        trial t;
        if (trial_open(&t, on, &p, NATIVE_INPUT) && expect_even_counts(&t, false, points.count))
            expect_exact_refusal(&t, points.count * points.count);
        trial_close(&t);
    }
    problem_free(&p);
}

static void expect_every_index_once(const trial *t, int64_t row) {
    space from = target_space(t->target, true);
    int64_t count = t->rows.count, ends[2];
    space_read(from, ends, t->rows.offsets + row, sizeof ends);
    if (!EXPECT_EQUAL(ends[0], row * count) || !EXPECT_EQUAL(ends[1], (row + 1) * count))
        return;
    int32_t *indices =
        space_fetch(from, t->rows.indices + ends[0], (size_t)count * sizeof *indices);
    bool *seen = allocate(count, sizeof *seen);
    for (int64_t k = 0; k < count; k++) {
        if (!EXPECT(indices[k] >= 0 && indices[k] < count && !seen[indices[k]],
                    "row %" PRId64 " repeats or wrongly holds %d", row, indices[k]))
            break;
        seen[indices[k]] = true;
    }
    free(seen);
    free(indices);
}

static void list_passes_32_bits(void) {
    enum { COUNT = 65600 };
    problem p = problem_unsolved(cloud_of_shape(UNIFORM, COUNT, 3, SHEAF_FLOAT32), 2);
    FOR_EACH_TARGET (on) {
        if (!on->primary)
            continue;
        trial t;
        if (trial_open(&t, on, &p, NATIVE_INPUT)) {
            sheaf_status status = trial_search(&t, LIST);
            if (status == SHEAF_ERROR_MEMORY)
                test_skip(sheaf_last_error(on->ctx));
            else if (expect_ok(on->ctx, status) &&
                     EXPECT_EQUAL(t.rows.totals.stored, (int64_t)COUNT * COUNT))
                for (int64_t row = COUNT - 1; row >= 0; row -= 997)
                    expect_every_index_once(&t, row);
        }
        trial_close(&t);
        expect_ok(on->ctx, sheaf_context_trim(on->ctx));
    }
    problem_free(&p);
}

void test_work(void) {
    static const shape awkward[] = {CLUSTERED, LATTICE, PLANE, LINE, DUPLICATES, NESTED, NONFINITE};
    if (test_begin(SMALL, "work: a far outlier at most doubles it"))
        outlier_costs_little(run.scale == SMALL ? 3000 : 60000, SHEAF_FLOAT32);
    if (test_begin(NORMAL, "work: linear for flat, repeated, nested and non-finite points"))
        for (int i = 0; i < COUNT_OF(awkward); i++)
            expect_cheap(problem_of_shape(awkward[i], 30000, 3, (sheaf_type)(1 + i % 2), 20),
                         TESTS_A_QUERY);
    /* The queries of a leaf share their candidates, which here are different for each. */
    if (test_begin(NORMAL, "work: sparse queries do not visit the points between them"))
        expect_cheap(problem_with_queries(cloud_of_shape(UNIFORM, 400000, 3, SHEAF_FLOAT32),
                                          cloud_of_shape(UNIFORM, 64, 3, SHEAF_FLOAT32), 0.01),
                     TESTS_A_QUERY);
    if (test_begin(NORMAL, "work: 65,567 coincident points count past 32 bits"))
        count_passes_32_bits();
    if (test_begin(NORMAL, "work: a heap among shuffled points is counted in full"))
        heap_among_shuffled_points();
    if (test_begin(SMALL, "work: heaps a radius apart are not tested pair by pair")) {
        heaps_a_radius_apart(1);
        heaps_a_radius_apart(nextafter(1, 0));
    }
    if (test_begin(NORMAL, "work: two heaps of 100,000 are told apart at r = 0"))
        FOR_EACH_TYPE (type)
            two_heaps(type);
    if (test_begin(NORMAL, "work: a million points within r are counted, and their list refused"))
        everything_matches(cloud_of_shape(UNIFORM, 1000000, 3, SHEAF_FLOAT64), 2);
    if (test_begin(FULL, "work: 5 million coincident points are counted, and their list refused"))
        everything_matches(cloud_of_zeros(5000000, 3, SHEAF_FLOAT32), 0);
    if (test_begin(FULL, "work: a list of more than 2^32 entries"))
        list_passes_32_bits();
}
