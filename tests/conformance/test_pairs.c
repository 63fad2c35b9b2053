/* Pair counts, against the oracle's rows sorted into bins one entry at a time. */
#include "draws.h"
#include "fence.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

/* What is asked, and the truth. Weights are clouds of one dimension, or have no `at`. */
typedef struct census {
    problem problem;
    request ask;
    int64_t bins;
    double edges[SHEAF_MAX_PAIR_BINS];
    cloud weights, query_weights;
    int64_t counts[SHEAF_MAX_PAIR_BINS];
    long double sums[SHEAF_MAX_PAIR_BINS], sizes[SHEAF_MAX_PAIR_BINS];
} census;

typedef struct result {
    int64_t *counts;
    double *sums;
    sheaf_totals totals;
} result;

static census *census_of(problem p) {
    census *c = allocate(1, sizeof *c);
    c->problem = p;
    return c;
}

static void census_free(census *c) {
    problem_free(&c->problem);
    free(c->weights.at);
    free(c->query_weights.at);
    free(c);
}

static cloud weights_drawn(int64_t count) {
    cloud weights = cloud_of_zeros(count, 1, draw(2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64);
    for (int64_t i = 0; i < count; i++)
        cloud_set(&weights, i, (double[3]){ldexp(rng_signed(&test_random) + 0.5, (int)draw(9))});
    return weights;
}

static int rising(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The distance of some pair or the number next to it, or any share of the radius. */
static double edge_drawn(const problem *p) {
    const true_row *row = p->queries.count ? &p->truth[draw(p->queries.count)] : NULL;
    if (!row || !row->length || !draw(4))
        return fmin(p->radius, 2) * pow(rng_unit(&test_random), draw(8) ? 1 : 300);
    double distance = row->by_index[draw(row->length)].distance;
    return draw(2) ? distance : nextafter(distance, draw(2) ? 0 : INFINITY);
}

static void draw_edges(census *c, int64_t most) {
    for (int64_t b = 0; b < most; b++)
        c->edges[b] = b ? fmin(edge_drawn(&c->problem), c->problem.radius) : c->problem.radius;
    qsort(c->edges, (size_t)most, sizeof *c->edges, rising);
    for (int64_t b = 0; b < most; b++)
        if (!b || c->edges[b] > c->edges[c->bins - 1])
            c->edges[c->bins++] = c->edges[b];
}

static double weight_of(const cloud *weights, int64_t i) {
    return weights->at ? weights->at[i][0] : 1;
}

static void add_to_bin(census *c, int64_t bin, int64_t pairs, long double weight) {
    c->counts[bin] += pairs;
    c->sums[bin] += weight;
    c->sizes[bin] += fabsl(weight);
}

static void solve_census(census *c) {
    const problem *p = &c->problem;
    entry *room = allocate(p->longest, sizeof *room);
    for (int64_t i = 0, count; i < p->queries.count; i++) {
        true_row row = problem_row(p, c->ask, i, room, &count);
        long double own = weight_of(p->separate ? &c->query_weights : &c->weights, i);
        for (const entry *e = row.by_index; e < row.by_index + row.length; e++) {
            double square = square_distance(e->vector, (double[3]){0});
            int64_t bin = 0;
            while (p->strict ? square >= c->edges[bin] * c->edges[bin]
                             : square > c->edges[bin] * c->edges[bin])
                bin++;
            add_to_bin(c, bin, 1, own * weight_of(&c->weights, e->index));
        }
    }
    free(room);
}

static sheaf_array array_of(const placed *weights) {
    const sheaf_points *view = &weights->view;
    return (sheaf_array){
        .data = view->data, .count = view->count, .type = view->type, .memory = view->memory};
}

static result ask_for(const trial *t, const census *c, bool with_counts, bool with_sums) {
    const target *on = t->target;
    const space where = target_space(on, draw(2));
    fenced counts = with_counts ? fenced_create(where, c->bins, 8, 0) : (fenced){0};
    fenced sums = with_sums ? fenced_create(where, c->bins, 8, 8) : (fenced){0};
    placed weights[2] = {0};
    for (int k = 0; k < 2; k++) {
        const cloud *given = k ? &c->query_weights : &c->weights;
        if (given->at)
            weights[k] = cloud_place(given, PACKED, target_space(on, draw(2)));
    }
    sheaf_radius_options like = trial_options(t, c->ask);
    sheaf_pair_options options =
        SHEAF_PAIR(.edges = c->edges, .bins = c->bins, .queries = like.queries,
                   .query_offsets = t->problem->query_offsets, .weights = array_of(&weights[0]),
                   .query_weights = array_of(&weights[1]), .exclude_self = like.exclude_self,
                   .half = like.half, .strict = like.strict, .nearest_image = like.nearest_image,
                   .memory = where.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_DEFAULT);
    result got;
    expect_ok(on->ctx,
              sheaf_search_pairs(on->ctx, t->tree, &options, counts.data, sums.data, &got.totals));
    got.counts = fenced_fetch(&counts, counts.bytes, "counts");
    got.sums = fenced_fetch(&sums, sums.bytes, "sums");
    fenced_free(&counts);
    fenced_free(&sums);
    placed_free(&weights[0]);
    placed_free(&weights[1]);
    return got;
}

static void result_free(result *got) {
    free(got->counts);
    free(got->sums);
}

static void judge(const census *c, const result *got) {
    int64_t pairs = 0;
    for (int64_t b = 0; b < c->bins; b++) {
        long double slack = c->sizes[b] * DBL_EPSILON * fmin((double)c->counts[b], 1000);
        if ((got->counts && !EXPECT(got->counts[b] == c->counts[b],
                                    "bin %" PRId64 " of %" PRId64 " has %" PRId64 ", not %" PRId64,
                                    b, c->bins, got->counts[b], c->counts[b])) ||
            (got->sums &&
             !EXPECT(fabsl(got->sums[b] - c->sums[b]) <= slack,
                     "bin %" PRId64 " sums to %.17g, not %.17Lg", b, got->sums[b], c->sums[b])))
            return;
        pairs += c->counts[b];
    }
    EXPECT_EQUAL(got->totals.needed, pairs);
    EXPECT_EQUAL(got->totals.nonfinite_points, c->problem.nonfinite_points);
    EXPECT_EQUAL(got->totals.nonfinite_queries, c->problem.nonfinite_queries);
}

/* Returns the most tests that a target made. */
static int64_t check_census(census *c) {
    enum { MOST_BYTES = 20 << 20, BYTES_A_POINT = 280 };
    int64_t tests = 0;
    FOR_EACH_TARGET (on) {
        trial t;
        if (trial_open(&t, on, &c->problem, input_drawn())) {
            result got = ask_for(&t, c, on->primary || draw(4), on->primary || draw(4));
            judge(c, &got);
            EXPECT_AT_MOST(got.totals.working_bytes,
                           MOST_BYTES + BYTES_A_POINT * c->problem.queries.count);
            tests = got.totals.tests > tests ? got.totals.tests : tests;
            result_free(&got);
        }
        trial_close(&t);
    }
    census_free(c);
    return tests;
}

static void check_drawn(problem p, int64_t most_bins) {
    census *c = census_of(p);
    c->ask = (request){.exclude_self = !p.separate && draw(2), .half = !p.separate && draw(2)};
    draw_edges(c, most_bins);
    if (draw(3))
        c->weights = weights_drawn(p.points.count);
    if (p.separate && draw(2))
        c->query_weights = weights_drawn(p.queries.count);
    solve_census(c);
    check_census(c);
}

/* A GPU does not order the queries of a small tree, so finite ones follow the others. */
static void weights_after_nonfinite(void) {
    cloud queries = cloud_of_shape(UNIFORM, 70, 3, SHEAF_FLOAT32);
    for (int i = 0; i < 40; i++)
        queries.at[i][i % 3] = NAN;
    census *c =
        census_of(problem_with_queries(cloud_of_shape(UNIFORM, 20, 3, SHEAF_FLOAT32), queries, 2));
    c->bins = 1;
    c->edges[0] = 2;
    c->query_weights = weights_drawn(queries.count);
    solve_census(c);
    EXPECT_EQUAL(c->counts[0], 30 * 20);
    check_census(c);
}

static void most_bins(int64_t count) {
    census *c = census_of(problem_of(cloud_of_shape(UNIFORM, count, 2, SHEAF_FLOAT32), 0.25));
    for (; c->bins < SHEAF_MAX_PAIR_BINS; c->bins++)
        c->edges[c->bins] = 0.25 * (double)(c->bins + 1) / SHEAF_MAX_PAIR_BINS;
    c->weights = weights_drawn(count);
    solve_census(c);
    check_census(c);
}

/* Several edges have the same square, of zero or of infinity. The first of them takes the pairs. */
static void extreme_edges(double size, bool strict) {
    static const double edges[] = {0, 1e-250, 1e-200, 1e-160, 1, 1e150, 1e160, 1e200, INFINITY};
    census *c = census_of((problem){
        .points = cloud_of_size(size, 40, SHEAF_FLOAT64), .radius = INFINITY, .strict = strict});
    problem_solve(&c->problem);
    c->bins = COUNT_OF(edges);
    memcpy(c->edges, edges, sizeof edges);
    solve_census(c);
    check_census(c);
}

/* Points of weight 2 at x = 0, and as many of weight 3 at x = 1. */
static void two_heaps(int64_t each, bool half, bool strict) {
    enum { TESTS_A_POINT = 150 };
    census *c = census_of(problem_unsolved(cloud_of_zeros(2 * each, 3, SHEAF_FLOAT32), 2));
    c->problem.strict = strict;
    c->ask.half = c->ask.exclude_self = half;
    c->bins = 4;
    memcpy(c->edges, (double[]){0, 0.5, 1, 2}, 4 * sizeof(double));
    c->weights = cloud_of_zeros(2 * each, 1, SHEAF_FLOAT32);
    for (int64_t i = 1; i <= 2 * each; i++) {
        c->problem.points.at[i - 1][0] = (double)(i % 2);
        c->weights.at[i - 1][0] = (double)(2 + i % 2);
    }
    int64_t within = half ? each * (each - 1) / 2 : each * each;
    int64_t across = half ? each * each : 2 * each * each;
    add_to_bin(c, 0 + strict, 2 * within, (4.0L + 9) * within);
    add_to_bin(c, 2 + strict, across, 6.0L * across);
    EXPECT_AT_MOST(check_census(c), TESTS_A_POINT * 2 * each);
}

static void images_of_one_point(bool half) {
    problem p = problem_unsolved(cloud_of_zeros(1, 3, SHEAF_FLOAT64), 1.8);
    p.cell = cell_of_cube(SHEAF_PERIODIC_XYZ, 1);
    census *c = census_of(p);
    c->ask = (request){.exclude_self = true, .half = half};
    for (; c->bins < 3; c->bins++) {
        int64_t images = (int64_t[]){6, 12, 8}[c->bins] / (half ? 2 : 1);
        c->edges[c->bins] = (double[]){1.1, 1.5, 1.8}[c->bins];
        add_to_bin(c, c->bins, images, images);
    }
    check_census(c);
}

/* The tree is a line, of which the query reaches the same nine points however long it is. */
static void one_query(int64_t count) {
    enum { MOST_TESTS = 256, MOST_BYTES = 16 << 10 };
    problem p = problem_unsolved(cloud_of_zeros(count, 1, SHEAF_FLOAT32), 4);
    for (int64_t i = 0; i < count; i++)
        p.points.at[i][0] = (double)i;
    const double query = 100, edges[] = {1, 4};
    const sheaf_pair_options options =
        SHEAF_PAIR(.edges = edges, .bins = 2, .queries = sheaf_points_f64(&query, 1, 1));
    FOR_EACH_TARGET (on) {
        trial t = {0};
        int64_t counts[2];
        sheaf_totals totals;
        if (on->primary && trial_open(&t, on, &p, NATIVE_INPUT) &&
            expect_ok(on->ctx,
                      sheaf_search_pairs(on->ctx, t.tree, &options, counts, NULL, &totals))) {
            EXPECT_EQUAL(counts[0], 3);
            EXPECT_EQUAL(counts[1], 6);
            EXPECT_AT_MOST(totals.tests, MOST_TESTS);
            EXPECT_AT_MOST(totals.working_bytes, MOST_BYTES);
        }
        trial_close(&t);
    }
    problem_free(&p);
}

static void same_bits(const target *model) {
    cloud points = cloud_of_shape(CLUSTERED, run.scale == SMALL ? 500 : 20000, 3, SHEAF_FLOAT32);
    census *c = census_of(problem_unsolved(points, radius_for(&points, &points, 60)));
    for (; c->bins < 8; c->bins++)
        c->edges[c->bins] = c->problem.radius * (double)(c->bins + 1) / 8;
    c->weights = weights_drawn(points.count);
    result got[2] = {0};
    for (int k = 0; k < 2; k++) {
        target on = target_on_threads(model, k ? 7 : 1);
        trial t;
        if (trial_open(&t, &on, &c->problem, NATIVE_INPUT))
            got[k] = ask_for(&t, c, true, true);
        trial_close(&t);
        sheaf_context_destroy(on.ctx);
    }
    for (int64_t b = 0; b < c->bins && got[0].sums && got[1].sums; b++)
        EXPECT(got[0].sums[b] == got[1].sums[b], "bin %" PRId64 " sums to %a and then to %a", b,
               got[0].sums[b], got[1].sums[b]);
    result_free(&got[0]);
    result_free(&got[1]);
    census_free(c);
}

void test_pairs(void) {
    const bool small = run.scale == SMALL;
    if (test_begin(SMALL, "pairs: drawn problems, with edges at the pairs' own distances"))
        for (int n = 0; n < (run.scale == FULL ? 1000 : small ? 8 : 100); n++)
            check_drawn(problem_drawn(n % 2 ? BY_STRICT_RADIUS : BY_RADIUS,
                                      draw(draw(4) ? (small ? 200 : 500) : 40)),
                        1 + draw(draw(4) ? 8 : 200));
    if (test_begin(SMALL, "pairs: bins wide enough to hold whole boxes"))
        for (int n = 0; n < (small ? 1 : 4); n++)
            check_drawn(problem_of_shape(n % 2 ? DUPLICATES : CLUSTERED, small ? 400 : 1500,
                                         1 + n / 2, SHEAF_FLOAT32, 200),
                        3);
    if (test_begin(SMALL, "pairs: weights of queries that follow non-finite ones"))
        weights_after_nonfinite();
    if (test_begin(SMALL, "pairs: the most bins, in little memory"))
        most_bins(small ? 60 : 600);
    if (test_begin(SMALL, "pairs: edges whose squares overflow or underflow"))
        for (int n = 0; n < 6; n++)
            extreme_edges((double[]){1e-200, 1e-160, 1e154}[n / 2], n % 2);
    if (test_begin(SMALL, "pairs: heaps count past 32 bits with few tests"))
        for (int form = 0; form < 4; form++)
            two_heaps(run.scale == FULL ? 2500000 : small ? 300 : 46341, form % 2, form / 2);
    if (test_begin(SMALL, "pairs: one point in a periodic cube has 6, 12 and 8 images"))
        for (int half = 0; half < 2; half++)
            images_of_one_point(half);
    if (test_begin(SMALL, "pairs: one query's tests and memory do not grow with the tree"))
        one_query(run.scale == FULL ? 4000000 : small ? 12000 : 1000000);
    test_devices(SMALL, "pairs: the same bits with any number of threads", same_bits);
}
