/* Moments and normals, against two passes over the oracle's rows in long double, whose range holds
 * the square of any float64. */
#include "draws.h"
#include "fence.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

typedef long double wide;

enum { COUNT, CENTROID, COVARIANCE, EIGENVALUES, NORMAL_VECTOR, ARRAYS, ALL = (1 << ARRAYS) - 1 };
static const char *const array_names[] = {"counts", "centroids", "covariances", "eigenvalues",
                                          "normals"};

typedef struct description {
    int64_t count;
    bool coincident;
    wide centroid[3], covariance[3][3], eigenvalues[3];
    wide length_slack, square_slack;
} description;

/* What is asked, and the truth for each query. */
typedef struct survey {
    problem problem;
    request ask;
    const double *viewpoint;
    description *truth;
} survey;

/* Host copies of the arrays that were wanted. */
typedef struct result {
    void *array[ARRAYS];
    size_t bytes[ARRAYS];
    sheaf_totals totals;
} result;

static void rotate(wide m[3][3], int p, int q) {
    wide angle = atan2l(2 * m[p][q], m[q][q] - m[p][p]) / 2, c = cosl(angle), s = sinl(angle);
    for (int side = 0; side < 2; side++)
        for (int k = 0; k < 3; k++) {
            wide *a = side ? &m[p][k] : &m[k][p], *b = side ? &m[q][k] : &m[k][q], kept = *a;
            *a = c * kept - s * *b;
            *b = s * kept + c * *b;
        }
}

/* Jacobi's method. */
static void solve_eigenvalues(description *d, int dims) {
    wide m[3][3];
    memcpy(m, d->covariance, sizeof m);
    for (bool moved = true; moved;) {
        moved = false;
        for (int p = 0; p < dims; p++)
            for (int q = p + 1; q < dims; q++)
                if (fabsl(m[p][q]) > (m[0][0] + m[1][1] + m[2][2]) * DBL_EPSILON / 8) {
                    rotate(m, p, q);
                    moved = true;
                }
    }
    for (int a = 0; a < dims; a++) {
        int rank = 0;
        for (int b = 0; b < dims; b++)
            rank += m[b][b] < m[a][a] || (m[b][b] == m[a][a] && b < a);
        d->eigenvalues[rank] = m[a][a];
    }
}

/* From the first neighbour, which in open space rounds nothing that matters. */
static wide offset_of(const problem *p, true_row row, int64_t n, int axis) {
    const entry *e = &row.by_index[n], *first = row.by_index;
    return p->cell.periodic ? (wide)e->vector[axis] - first->vector[axis]
                            : (wide)p->points.at[e->index][axis] - p->points.at[first->index][axis];
}

/* The tolerances of docs/answers.md. */
static void set_slack(const problem *p, int64_t query, true_row row, wide width, description *d) {
    wide farthest = 0, size = 0, roundings = (wide)(row.length + 16) * DBL_EPSILON;
    const unit_cell *cell = problem_cell(p, query);
    wrapped at = cell_wrap(cell, p->queries.at[query]);
    for (int a = 0; a < 3; a++) {
        for (int64_t n = 0; n < row.length; n++)
            farthest = fmaxl(farthest, fabs(row.by_index[n].vector[a]));
        size += fabs(at.at[a]) + fabs(cell->vector[0][a]) + fabs(cell->vector[1][a]) +
                fabs(cell->vector[2][a]);
    }
    wide blur = p->cell.periodic ? 4 * DBL_EPSILON * (size + farthest) : 0;
    blur += 1e-270L * (isinf(p->radius * p->radius) ? 1 : p->radius);
    d->length_slack = roundings * width + 4 * DBL_EPSILON * farthest + blur;
    d->square_slack = roundings * width * width + 2 * blur * (width + blur);
}

static description describe_row(const problem *p, int64_t query, true_row row) {
    description d = {.count = row.length};
    wide mean[3] = {0}, width = 0;
    for (int64_t n = 0; n < row.length; n++)
        for (int a = 0; a < 3; a++) {
            mean[a] += offset_of(p, row, n, a) / row.length;
            d.centroid[a] += (wide)row.by_index[n].vector[a] / row.length;
        }
    for (int64_t n = 0; n < row.length; n++) {
        wide v[3];
        for (int a = 0; a < 3; a++)
            v[a] = offset_of(p, row, n, a) - mean[a];
        width = fmaxl(width, 2 * sqrtl(v[0] * v[0] + v[1] * v[1] + v[2] * v[2]));
        for (int k = 0; k < 9; k++)
            d.covariance[k / 3][k % 3] += v[k / 3] * v[k % 3] / row.length;
    }
    /* By the points as given, since rounding in a cell may give two of them one vector. */
    d.coincident = true;
    for (int64_t n = 1; n < row.length; n++)
        for (int a = 0; a < 3; a++)
            d.coincident &=
                p->points.at[row.by_index[n].index][a] == p->points.at[row.by_index->index][a] &&
                row.by_index[n].shift[a] == row.by_index->shift[a];
    solve_eigenvalues(&d, p->points.dims);
    set_slack(p, query, row, width, &d);
    return d;
}

static survey survey_of(problem p, request ask, const double *viewpoint) {
    survey s = {p, ask, viewpoint, allocate(p.queries.count, sizeof(description))};
    entry *room = allocate(p.longest, sizeof *room);
    for (int64_t i = 0, count; i < p.queries.count; i += p.step)
        s.truth[i] = describe_row(&p, i, problem_row(&p, ask, i, room, &count));
    free(room);
    return s;
}

static void survey_free(survey *s) {
    problem_free(&s->problem);
    free(s->truth);
}

static result ask_for(const trial *t, const survey *s, int wanted) {
    const int64_t dims = t->problem->points.dims;
    const int64_t widths[ARRAYS] = {1, dims, dims * dims, dims, dims};
    const space where = target_space(t->target, draw(2));
    fenced out[ARRAYS] = {0};
    for (int k = 0; k < ARRAYS; k++)
        if (wanted >> k & 1)
            out[k] = fenced_create(where, t->problem->queries.count * widths[k], 8, 8 * draw(2));
    sheaf_radius_options like = trial_options(t, s->ask);
    sheaf_moment_options options =
        SHEAF_MOMENT(.radius = t->problem->radius, .k = t->problem->k, .queries = like.queries,
                     .query_offsets = t->problem->query_offsets, .viewpoint = s->viewpoint,
                     .exclude_self = like.exclude_self, .nearest_image = like.nearest_image);
    sheaf_moments moments =
        SHEAF_MOMENTS(.memory = where.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_DEFAULT,
                      .counts = out[COUNT].data, .centroids = out[CENTROID].data,
                      .covariances = out[COVARIANCE].data, .eigenvalues = out[EIGENVALUES].data,
                      .normals = out[NORMAL_VECTOR].data);
    result got = {0};
    sheaf_context *ctx = t->target->ctx;
    expect_ok(ctx, sheaf_search_moments(ctx, t->tree, &options, &moments, &got.totals));
    for (int k = 0; k < ARRAYS; k++) {
        got.bytes[k] = out[k].bytes;
        got.array[k] = fenced_fetch(&out[k], out[k].bytes, array_names[k]);
        fenced_free(&out[k]);
    }
    return got;
}

static void result_free(result *got) {
    for (int k = 0; k < ARRAYS; k++)
        free(got->array[k]);
}

/* A number past float64's range must be infinite, unless the slack is past it too. */
static bool is_near(const result *got, int array, int64_t at, bool exists, wide truth, wide slack) {
    if (!got->array[array])
        return true;
    double value = ((const double *)got->array[array])[at];
    bool right = !exists ? isnan(value)
                         : value >= (double)(truth - slack) - 2 * DBL_TRUE_MIN &&
                               value <= (double)(truth + slack) + 2 * DBL_TRUE_MIN &&
                               (array != EIGENVALUES || value >= 0);
    return EXPECT(right, "%s[%" PRId64 "] is %.17g, not %.17Lg within %Lg", array_names[array], at,
                  value, exists ? truth : NAN, slack);
}

static bool normal_is_right(const survey *s, int64_t query, const double *normal) {
    const description *d = &s->truth[query];
    const int dims = s->problem.points.dims;
    wide length2 = 0, residual = 0, facing = 0, apart = 0, last = 0;
    int nans = 0;
    for (int a = 0; a < dims; a++) {
        wide image = -d->eigenvalues[0] * normal[a];
        for (int b = 0; b < dims; b++)
            image += d->covariance[a][b] * normal[b];
        residual = fmaxl(residual, fabsl(image));
        length2 += normal[a] * normal[a];
        last = normal[a] != 0 ? normal[a] : last;
        nans += isnan(normal[a]) != 0;
        wide to_viewpoint = s->viewpoint ? s->viewpoint[a] - s->problem.queries.at[query][a] : 0;
        facing += to_viewpoint * normal[a];
        apart += fabsl(to_viewpoint) + fabs(s->problem.queries.at[query][a]);
    }
    /* Points that are within the blur of each other may be taken to coincide. */
    if (d->eigenvalues[dims - 1] <= d->square_slack && nans == dims)
        return true;
    bool right = d->count < dims || d->coincident
                     ? nans == dims
                     : fabsl(length2 - 1) < 16 * DBL_EPSILON && residual <= d->square_slack &&
                           (s->viewpoint ? facing >= -1e-14 * apart : last > 0);
    return EXPECT(right,
                  "the normal of query %" PRId64 ", from %" PRId64 " points, has a square of %.17Lg"
                  ", a residual of %Lg against %Lg, a last component of %Lg, and faces by %Lg",
                  query, d->count, length2, residual, d->square_slack, last, facing);
}

static bool query_is_right(const survey *s, const result *got, int64_t i) {
    const description *d = &s->truth[i];
    const int dims = s->problem.points.dims;
    const int64_t *counts = got->array[COUNT];
    const double *normals = got->array[NORMAL_VECTOR];
    bool right = !counts || EXPECT_EQUAL(counts[i], d->count);
    for (int a = 0; a < dims; a++) {
        int64_t at = i * dims + a;
        right = right && is_near(got, CENTROID, at, d->count, d->centroid[a], d->length_slack) &&
                is_near(got, EIGENVALUES, at, d->count, d->eigenvalues[a], d->square_slack);
        for (int b = 0; right && b < dims; b++)
            right = is_near(got, COVARIANCE, at * dims + b, d->count, d->covariance[a][b],
                            d->square_slack);
    }
    return right && (!normals || normal_is_right(s, i, normals + i * dims));
}

static void judge(const survey *s, const result *got) {
    const problem *p = &s->problem;
    for (int64_t i = 0; i < p->queries.count; i += p->step)
        if (!query_is_right(s, got, i))
            return;
    if (p->step == 1)
        EXPECT_EQUAL(got->totals.needed, problem_total(p, s->ask, p->queries.count));
    EXPECT_EQUAL(got->totals.nonfinite_points, p->nonfinite_points);
    EXPECT_EQUAL(got->totals.nonfinite_queries, p->nonfinite_queries);
}

typedef void further_check(const survey *s, const result *got);

/* With a further check, every array is asked for. */
static void check_survey(survey s, further_check *also) {
    FOR_EACH_TARGET (on) {
        trial t;
        if (trial_open(&t, on, &s.problem, input_drawn())) {
            result got = ask_for(&t, &s, also || on->primary ? ALL : (int)draw(ALL + 1));
            judge(&s, &got);
            if (also)
                also(&s, &got);
            result_free(&got);
        }
        trial_close(&t);
    }
    survey_free(&s);
}

static void drawn_problem(search_kind kind, int64_t count) {
    problem p = problem_drawn(kind, count);
    double viewpoint[3] = {rng_signed(&test_random), 3 * rng_signed(&test_random), 0.5};
    request ask = {.exclude_self = !p.separate && draw(2)};
    check_survey(survey_of(p, ask, draw(2) ? viewpoint : NULL), NULL);
}

/* Each cloud of a batch is the six ends of three axes, turned at random. Their lengths are equal,
 * nearly equal, tiny or zero in every combination. */
static void degenerate_shapes(int turns) {
    static const double lengths[] = {0, 1e-9, 1e-4, 0.5, 1, 1 + 1e-15, 1 + 1e-8};
    const int kinds = COUNT_OF(lengths), clouds = kinds * kinds * turns;
    problem p = {.points = cloud_of_zeros(6 * clouds, 3, SHEAF_FLOAT64),
                 .radius = 3,
                 .clouds = clouds,
                 .offsets = allocate(clouds + 1, sizeof(int64_t))};
    for (int c = 0; c < clouds; c++) {
        const double length[3] = {1, lengths[c % kinds], lengths[c / kinds % kinds]};
        double w[3] = {rng_signed(&test_random), rng_signed(&test_random), (double)draw(2)};
        double w2 = square_distance(w, (double[3]){0}), turn = draw(5) ? 2 / w2 : 0;
        for (int end = 0; end < 6; end++)
            for (int a = 0, axis = (end / 2 + c) % 3; a < 3; a++)
                p.points.at[6 * c + end][a] =
                    (end % 2 ? 1 : -1) * length[end / 2] * ((a == axis) - turn * w[a] * w[axis]);
        p.offsets[c + 1] = 6 * (c + 1);
    }
    problem_solve(&p);
    check_survey(survey_of(p, LIST, NULL), NULL);
}

static int flat_axis;

static void normals_are_the_flat_axis(const survey *s, const result *got) {
    const double(*normals)[3] = got->array[NORMAL_VECTOR], (*values)[3] = got->array[EIGENVALUES];
    for (int64_t i = 0; i < s->problem.queries.count; i++)
        if (s->truth[i].count >= 3 &&
            !EXPECT(normals[i][(flat_axis + 1) % 3] == 0 && normals[i][(flat_axis + 2) % 3] == 0 &&
                        values[i][0] == 0,
                    "query %" PRId64 " has the normal (%g, %g, %g) and the eigenvalue %g", i,
                    normals[i][0], normals[i][1], normals[i][2], values[i][0]))
            return;
}

static void planes_in_utm(int64_t count) {
    for (flat_axis = 0; flat_axis < 3; flat_axis++) {
        cloud points = cloud_of_shape(UTM, count, 3, SHEAF_FLOAT64);
        for (int64_t i = 0; i < count; i++)
            points.at[i][flat_axis] = points.at[0][flat_axis];
        problem p = problem_of(points, radius_for(&points, &points, 8));
        check_survey(survey_of(p, LIST, NULL), normals_are_the_flat_axis);
    }
}

/* The slack at an infinite radius assumes a cloud of ordinary size, and would hide everything. */
static void at_scale(double size, double radius, sheaf_type type) {
    survey s = survey_of(problem_of(cloud_of_size(size, 40, type), radius), LIST, NULL);
    for (int64_t i = 0; i < s.problem.queries.count; i++)
        s.truth[i].square_slack = fminl(s.truth[i].square_slack, 1e-12L * size * size);
    check_survey(s, NULL);
}

static void nearest_at_scale(double size, sheaf_type type) {
    problem p = {.points = cloud_of_size(size, 40, type), .radius = INFINITY, .k = 7};
    problem_solve(&p);
    survey s = survey_of(p, LIST, NULL);
    for (int64_t i = 0; i < p.queries.count; i++)
        s.truth[i].square_slack = fminl(s.truth[i].square_slack, 1e-12L * size * size);
    check_survey(s, NULL);
}

/* The query is so far off that its vectors to the two points are equal. */
static void pair_keeps_its_covariance(const survey *s, const result *got) {
    (void)s;
    const double *covariance = got->array[COVARIANCE];
    EXPECT(covariance[0] == 0.25, "the variance is %g, not 0.25", covariance[0]);
}

static void nearest_to_a_distant_query(void) {
    const double pair[][3] = {{0, 0, 0}, {1, 0, 0}}, far[][3] = {{1e17, 0, 0}, {3e14, -2e14, 1e13}};
    for (int64_t k = 2; k < 200; k *= 8) {
        problem p = {.points = k > 2 ? cloud_of_size(1, 150, SHEAF_FLOAT32)
                                     : cloud_from(pair, 2, 3, SHEAF_FLOAT64),
                     .queries = cloud_from(far, 2, 3, SHEAF_FLOAT64),
                     .radius = INFINITY,
                     .k = k};
        problem_solve(&p);
        check_survey(survey_of(p, LIST, NULL), k > 2 ? NULL : pair_keeps_its_covariance);
    }
}

static void extreme_scales(void) {
    nearest_at_scale(1e200, SHEAF_FLOAT64);
    nearest_at_scale(1e-200, SHEAF_FLOAT64);
    nearest_at_scale(1e25, SHEAF_FLOAT32);
    nearest_at_scale(1e-25, SHEAF_FLOAT32);
    at_scale(1e200, 1e200, SHEAF_FLOAT64);
    at_scale(1e153, 1e153, SHEAF_FLOAT64);
    at_scale(1e-200, 1e-200, SHEAF_FLOAT64);
    at_scale(1e-200, 1, SHEAF_FLOAT64);
    at_scale(1e-310, INFINITY, SHEAF_FLOAT64);
    at_scale(1e25, 1e25, SHEAF_FLOAT32);
    at_scale(1e-25, INFINITY, SHEAF_FLOAT32);
    cloud far = cloud_from((const double[][3]){{1e9, -1e9, 1e9}}, 1, 3, SHEAF_FLOAT64);
    problem p = problem_with_queries(cloud_of_size(1, 70, SHEAF_FLOAT64), far, 1e10);
    check_survey(survey_of(p, LIST, NULL), NULL);
}

static void tests_are_few(const survey *s, const result *got) {
    EXPECT_AT_MOST(got->totals.tests, 200 * s->problem.queries.count);
    EXPECT_EQUAL(got->totals.needed, s->problem.points.count * s->problem.points.count);
}

static void whole_cloud(cloud points, double radius) {
    problem p = {.points = points, .radius = radius, .least_step = points.count / 3};
    problem_solve(&p);
    check_survey(survey_of(p, LIST, NULL), tests_are_few);
}

/* Ten heaps of six points. */
static problem heaps(int64_t k) {
    problem p = {.points = cloud_of_zeros(60, 3, SHEAF_FLOAT64), .radius = 0.5, .k = k};
    for (int i = 0; i < 60; i++)
        cloud_set(&p.points, i, (double[3]){i % 10 + 0.1, 0.3, 1e6 / 3});
    problem_solve(&p);
    return p;
}

static void no_normals(const survey *s, const result *got) {
    const double *normals = got->array[NORMAL_VECTOR];
    for (int64_t i = 0; i < 3 * s->problem.queries.count; i++)
        if (!EXPECT(isnan(normals[i]), "normals[%" PRId64 "] is %g", i, normals[i]))
            return;
}

/* A summary of the boxes would take 72 bytes for each leaf. */
static void has_no_summary(const survey *s, const result *got) {
    EXPECT_AT_MOST(got->totals.working_bytes, s->problem.points.count + 4096);
}

static void few_queries(int64_t count) {
    for (int far = 0; far < 2; far++) {
        problem p =
            problem_with_queries(cloud_of_shape(UNIFORM, count, 3, SHEAF_FLOAT32),
                                 cloud_of_shape(UNIFORM, 3, 3, SHEAF_FLOAT32), far ? 1.5 : 0.15);
        check_survey(survey_of(p, LIST, NULL), far ? NULL : has_no_summary);
    }
}

static void same_bits(const target *model) {
    problem p = {.points =
                     cloud_of_shape(CLUSTERED, run.scale == SMALL ? 500 : 20000, 3, SHEAF_FLOAT32)};
    p.queries = p.points;
    p.radius = radius_for(&p.points, &p.points, 60);
    result got[2] = {0};
    for (int k = 0; k < 2; k++) {
        target on = target_on_threads(model, k ? 7 : 1);
        trial t;
        if (trial_open(&t, &on, &p, NATIVE_INPUT))
            got[k] = ask_for(&t, &(survey){0}, ALL);
        trial_close(&t);
        sheaf_context_destroy(on.ctx);
    }
    for (int k = 0; k < ARRAYS && got[0].array[k] && got[1].array[k]; k++)
        EXPECT(!memcmp(got[0].array[k], got[1].array[k], got[0].bytes[k]), "%s differ",
               array_names[k]);
    result_free(&got[0]);
    result_free(&got[1]);
    problem_free(&p);
}

void test_moments(void) {
    const bool small = run.scale == SMALL;
    if (test_begin(SMALL, "moments: drawn problems agree with two passes in long double"))
        for (int n = 0; n < (run.scale == FULL ? 1000 : small ? 8 : 100); n++)
            drawn_problem(BY_RADIUS, draw(draw(4) ? (small ? 200 : 500) : 40));
    if (test_begin(SMALL, "moments: of the nearest, in drawn problems"))
        for (int n = 0; n < (run.scale == FULL ? 1000 : small ? 12 : 100); n++)
            drawn_problem(BY_NEAREST, draw(draw(4) ? (small ? 300 : 500) : 40));
    if (test_begin(SMALL, "moments: points at one place have no normal"))
        for (int64_t k = 0; k <= 5; k += 5)
            check_survey(survey_of(heaps(k), LIST, NULL), no_normals);
    if (test_begin(SMALL,
                   "moments: a few queries take no memory for the tree, however far they reach"))
        few_queries(small ? 6000 : 200000);
    if (test_begin(SMALL, "moments: flat, collinear and isotropic neighbourhoods"))
        degenerate_shapes(small ? 1 : 10);
    if (test_begin(SMALL, "moments: a plane across an axis, in UTM, has exactly that normal"))
        planes_in_utm(small ? 70 : 900);
    if (test_begin(SMALL, "moments: extreme scales and a distant query lose nothing"))
        extreme_scales();
    if (test_begin(SMALL, "moments: the nearest to a distant query keep their covariance"))
        nearest_to_a_distant_query();
    if (test_begin(SMALL, "moments: coincident points, or a radius over all, take few tests")) {
        whole_cloud(cloud_of_zeros(small ? 400 : 30001, 3, SHEAF_FLOAT32), 0);
        whole_cloud(cloud_of_shape(UTM, small ? 400 : 30001, 3, SHEAF_FLOAT64), 100);
    }
    test_devices(SMALL, "moments: the same bits with any number of threads", same_bits);
}
