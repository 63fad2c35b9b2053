/* The nearest as a dense matrix, and inputs that are hard for a walk that seeks the nearest. */
#include "draws.h"
#include "fence.h"

#include <stdlib.h>
#include <string.h>

enum { INDICES, DISTANCES, SHIFTS, VECTORS, COLUMNS_ASKED };

/* Whether a matrix entry is the oracle's, or is padding if there is none. */
static bool entry_is_right(void *const got[COLUMNS_ASKED], int64_t at, int dims, bool narrow,
                           const entry *truth) {
    const entry padding = {INFINITY, -1, {0}, {INFINITY, INFINITY, INFINITY}};
    truth = truth ? truth : &padding;
    const int32_t *indices = got[INDICES], *shifts = got[SHIFTS];
    bool right = indices[at] == truth->index;
    if (got[DISTANCES])
        right &= narrow ? ((float *)got[DISTANCES])[at] == (float)truth->distance
                        : ((double *)got[DISTANCES])[at] == truth->distance;
    for (int a = 0; a < dims; a++) {
        right &= !shifts || shifts[at * dims + a] == truth->shift[a];
        if (got[VECTORS])
            right &= narrow ? ((float *)got[VECTORS])[at * dims + a] == (float)truth->vector[a]
                            : ((double *)got[VECTORS])[at * dims + a] == truth->vector[a];
    }
    return EXPECT(right, "entry %" PRId64 " has the index %d, and should be point %d at %a", at,
                  indices[at], truth->index, truth->distance);
}

static sheaf_sort order_wanted;

static int compare_entries(const void *a, const void *b) {
    return entry_precedes(order_wanted, b, a) - entry_precedes(order_wanted, a, b);
}

static void judge_matrix(const problem *p, request ask, void *const got[COLUMNS_ASKED]) {
    entry *room = allocate(p->longest, sizeof *room), *sorted = allocate(p->longest, sizeof *room);
    order_wanted = ask.sort ? ask.sort : SHEAF_SORT_DISTANCE;
    bool right = true;
    for (int64_t row = 0, count; right && row < p->queries.count; row += p->step) {
        true_row truth = problem_row(p, ask, row, room, &count);
        for (int64_t n = 0; n < truth.length; n++)
            sorted[n] = truth.by_index[n];
        qsort(sorted, (size_t)truth.length, sizeof *sorted, compare_entries);
        for (int64_t n = 0; right && n < p->k; n++)
            right = entry_is_right(got, row * p->k + n, p->points.dims, ask.dtype == SHEAF_FLOAT32,
                                   n < truth.length ? &sorted[n] : NULL);
    }
    free(room);
    free(sorted);
}

static void check_matrix(const trial *t, request ask) {
    const problem *p = t->problem;
    const space where = target_space(t->target, draw(2));
    const size_t real = ask.dtype == SHEAF_FLOAT32 ? 4 : 8, dims = (size_t)p->points.dims;
    const size_t sizes[COLUMNS_ASKED] = {4, ask.distances * real, ask.shifts * dims * 4,
                                         ask.vectors * dims * real};
    const int64_t entries = p->queries.count * p->k;
    fenced out[COLUMNS_ASKED] = {0};
    for (int c = 0; c < COLUMNS_ASKED; c++)
        if (sizes[c])
            out[c] = fenced_create(where, entries, sizes[c], 0);
    sheaf_buffers buffers =
        SHEAF_BUFFERS(.memory = where.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_HOST,
                      .capacity = entries, .indices = out[INDICES].data, .shifts = out[SHIFTS].data,
                      .distances = out[DISTANCES].data, .distances_f32 = out[DISTANCES].data,
                      .vectors = out[VECTORS].data, .vectors_f32 = out[VECTORS].data);
    sheaf_nearest_options options = trial_nearest_options(t, ask);
    options.dtype = ask.dtype;
    sheaf_totals room, *totals = draw(2) ? &room : NULL;
    sheaf_context *ctx = t->target->ctx;
    bool ran = expect_ok(ctx, sheaf_search_nearest_dense(ctx, t->tree, &options, &buffers, totals));
    void *got[COLUMNS_ASKED];
    for (int c = 0; c < COLUMNS_ASKED; c++)
        got[c] = fenced_fetch(&out[c], out[c].bytes, "a column");
    if (ran)
        judge_matrix(p, ask, got);
    if (ran && totals) {
        EXPECT_EQUAL(totals->stored, entries);
        EXPECT_EQUAL(totals->nonfinite_points, p->nonfinite_points);
        EXPECT_EQUAL(totals->nonfinite_queries, p->nonfinite_queries);
    }
    for (int c = 0; c < COLUMNS_ASKED; c++) {
        free(got[c]);
        fenced_free(&out[c]);
    }
}

/* Frees the problem, which is solved. */
static void check_matrices(problem p) {
    if (p.k > INT16_MAX) { /* Drawn to be more than any row has. */
        p.k = 2 * p.points.count + 1;
        problem_solve(&p);
    }
    FOR_EACH_TARGET (on) {
        request ask = {.distances = draw(4),
                       .shifts = !draw(3),
                       .vectors = !draw(3),
                       .exclude_self = !p.separate && draw(2),
                       .sort = (sheaf_sort)draw(SHEAF_SORT_DISTANCE + 1),
                       .dtype = draw(2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64};
        trial t;
        if (trial_open(&t, on, &p, input_drawn()))
            check_matrix(&t, ask);
        trial_close(&t);
    }
    problem_free(&p);
}

static problem solved(problem p) {
    problem_solve(&p);
    return p;
}

static void short_rows(void) {
    for (int count = 0; count < 40; count += 13)
        check_matrices(solved((problem){
            .points = cloud_of_shape(count % 2 ? NONFINITE : UNIFORM, count, 3, SHEAF_FLOAT32),
            .queries = cloud_of_shape(count % 2 ? UNIFORM : NONFINITE, 50, 3, SHEAF_FLOAT64),
            .radius = INFINITY,
            .k = 30}));
}

static void check_one_nearest(cloud points, cloud queries, double limit) {
    check_matrices(
        solved((problem){.points = points, .queries = queries, .radius = limit, .k = 1}));
}

/* A CPU walks for these a leaf of queries at a time. */
static void one_nearest(int64_t count) {
    for (shape kind = UNIFORM; kind < SHAPES; kind++) {
        int dims = draw(3) ? 3 : 1 + (int)draw(2);
        check_one_nearest(
            cloud_of_shape(kind, count, dims, draw(2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64),
            cloud_of_shape(draw(3) ? kind : (shape)draw(SHAPES), count / 2 + 1, dims,
                           SHEAF_FLOAT64),
            draw(3) ? INFINITY : 0.05);
    }
    const double sizes[] = {1e200, 1e154, 1e-160, 1e-200}; /* Squares overflow or underflow. */
    for (int i = 0; i < COUNT_OF(sizes); i++)
        check_one_nearest(cloud_of_size(sizes[i], count, SHEAF_FLOAT64),
                          cloud_of_size(sizes[i], count / 4, SHEAF_FLOAT64), INFINITY);
}

/* Each query is between two points, whose squares are 1 and the next float64. Both roots are 1, so
 * the index decides, whether or not the two are in one leaf. */
static void one_nearest_of_two(int64_t count) {
    cloud points = cloud_of_zeros(count + 1, 2, SHEAF_FLOAT32);
    cloud queries = cloud_of_zeros(count, 2, SHEAF_FLOAT32);
    for (int64_t i = 0; i <= count; i++)
        cloud_set(&points, i, (double[3]){2 * (double)i, i % 2 ? 0x1p-26 : 0});
    for (int64_t i = 0; i < count; i++)
        cloud_set(&queries, i, (double[3]){2 * (double)i + 1});
    cloud_shuffle(&points);
    check_one_nearest(points, queries, INFINITY);
}

static void refusals(const target *on) {
    problem p = problem_unsolved(cloud_of_shape(UNIFORM, 10, 3, SHEAF_FLOAT32), 1);
    int32_t indices[30];
    memset(indices, UNTOUCHED, sizeof indices);
    const sheaf_buffers whole = SHEAF_BUFFERS(.capacity = 30, .indices = indices);
    const struct {
        sheaf_nearest_options options;
        sheaf_buffers buffers;
        sheaf_status status;
        const char *cause;
    } cases[] = {
        {SHEAF_NEAREST(.k = 4), whole, SHEAF_ERROR_CAPACITY, "need 40"},
        {SHEAF_NEAREST(.k = 0), whole, SHEAF_ERROR_ARGUMENT, "k is 0"},
        {SHEAF_NEAREST(.k = INT64_MAX), whole, SHEAF_ERROR_LIMIT, "k is"},
        {SHEAF_NEAREST(.k = 3, .distances = true), whole, SHEAF_ERROR_ARGUMENT, "distances"},
        {SHEAF_NEAREST(.k = 3, .edges = SHEAF_EDGES_QUERY_FIRST), whole, SHEAF_ERROR_ARGUMENT,
         "edges"},
        {SHEAF_NEAREST(.k = 3), SHEAF_BUFFERS(.capacity = 30), SHEAF_ERROR_ARGUMENT, "indices"}};
    trial t;
    if (trial_open(&t, on, &p, HOST_INPUT)) {
        for (int i = 0; i < COUNT_OF(cases); i++) {
            sheaf_status status = sheaf_search_nearest_dense(on->ctx, t.tree, &cases[i].options,
                                                             &cases[i].buffers, NULL);
            expect_refusal(status, sheaf_last_error(on->ctx), cases[i].status, cases[i].cause);
        }
        EXPECT(is_untouched(indices, sizeof indices), "a refused call wrote indices");
        expect_refused(on,
                       sheaf_search_moments(on->ctx, t.tree, &SHEAF_MOMENT(.k = -1),
                                            &SHEAF_MOMENTS(.counts = NULL), NULL),
                       "k is negative");
    }
    trial_close(&t);
    problem_free(&p);
}

static void builder_for_nearest(const target *on) {
    const float xyz[2][3] = {{0, 0, 0}, {1, 2, 3}};
    for (int n = 0; n < 4; n++) {
        const sheaf_tree_options options =
            SHEAF_TREE(.builder = n / 2 ? SHEAF_BUILDER_CURVE : SHEAF_BUILDER_AUTO,
                       .for_nearest = n % 2);
        sheaf_tree *tree;
        if (expect_ok(on->ctx,
                      sheaf_tree_build(on->ctx, sheaf_points_f32(xyz[0], 2, 3), &options, &tree)))
            EXPECT_EQUAL(sheaf_tree_builder(tree),
                         n == 1 && !on->gpu ? SHEAF_BUILDER_KD : SHEAF_BUILDER_CURVE);
        sheaf_tree_destroy(tree);
    }
}

void test_nearest(void) {
    const bool small = run.scale == SMALL;
    if (test_begin(SMALL, "nearest: a dense matrix has the oracle's rows, and then padding"))
        for (int n = 0; n < (run.scale == FULL ? 1000 : small ? 16 : 150); n++)
            check_matrices(problem_drawn(BY_NEAREST, draw(draw(4) ? (small ? 200 : 500) : 40)));
    if (test_begin(SMALL, "nearest: too few points and non-finite queries give padded rows"))
        short_rows();
    if (test_begin(SMALL, "nearest: one for each point of another cloud, of every shape and scale"))
        one_nearest(small ? 300 : 5000);
    if (test_begin(SMALL, "nearest: one of two whose squares differ and whose roots do not"))
        one_nearest_of_two(small ? 300 : 3000);
    test_devices(SMALL, "nearest: a CPU builds a kd-tree for them, unless told otherwise",
                 builder_for_nearest);
    test_devices(SMALL, "nearest: bad buffers and options are refused, with nothing written",
                 refusals);
}
