/* Outliers, distances to another cloud and features, against the oracle's rows. */
#include "draws.h"
#include "fence.h"

#include <stdlib.h>
#include <string.h>

static sheaf_memory memory_of(const fenced *f) {
    return f->where.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_DEFAULT;
}

static const int64_t *offsets_or(const int64_t *offsets, const int64_t *whole) {
    return offsets ? offsets : whole;
}

static int64_t clouds_of(const problem *p) {
    return p->clouds ? p->clouds : 1;
}

/* With every row solved: for the k nearest, or by radius if k is zero. */
static problem problem_for(int64_t k, int64_t count, bool separate) {
    for (;; count -= count / 16) {
        problem p = problem_drawn(k ? BY_NEAREST : BY_RADIUS, count);
        bool fits = p.separate == separate && !p.nearest_image;
        if (fits && k) {
            p.k = k;
            problem_set_radius(&p, INFINITY);
        }
        if (fits && p.step == 1 && p.radius > 0)
            return p;
        problem_free(&p);
    }
}

/* NaN if the row is empty. */
static double mean_distance(problem *p, int64_t i, entry *room) {
    int64_t count;
    true_row row = problem_row(p, NEAREST_FIRST, i, room, &count);
    double sum = row.length ? 0 : NAN;
    for (int64_t n = 0; n < row.length; n++)
        sum += row.by_index[n].distance;
    return row.length > 1 ? sum / (double)(row.length - 1) : sum;
}

enum { EITHER = 2 };

/* For each point of a cloud: whether it is an outlier, or EITHER if rounding decides. */
static void judge_spread(problem *p, int64_t begin, int64_t end, double std, char *truth) {
    entry *room = allocate(p->longest, sizeof *room);
    double *means = allocate(end, sizeof *means);
    long double count = 0, sum = 0, squares = 0;
    for (int64_t i = begin; i < end; i++) {
        means[i] = mean_distance(p, i, room);
        count += isfinite(means[i]) != 0;
        sum += isfinite(means[i]) ? means[i] : 0;
    }
    for (int64_t i = begin; i < end; i++)
        squares += isfinite(means[i]) ? powl(means[i] - sum / count, 2) : 0;
    long double limit = sum / count + std * sqrtl(squares / (count - 1));
    for (int64_t i = begin; i < end; i++)
        truth[i] = (char)(fabsl(means[i] - limit) < 1e-12 * limit && squares > 0
                              ? EITHER
                              : !isfinite(means[i]) || (squares > 0 && means[i] > limit));
    free(means);
    free(room);
}

/* The first target settles what was EITHER, so that all must agree. */
static void check_outliers(problem *p, sheaf_outlier_options options, char *truth) {
    FOR_EACH_TARGET (on) {
        trial t;
        fenced out = fenced_create(target_space(on, draw(2)), p->points.count, 1, draw(2));
        options.memory = memory_of(&out);
        sheaf_totals totals;
        if (trial_open(&t, on, p, input_drawn()) &&
            expect_ok(on->ctx,
                      sheaf_search_outliers(on->ctx, t.tree, &options, out.data, &totals))) {
            char *found = fenced_fetch(&out, out.bytes, "outliers");
            int64_t outliers = 0, wrong = 0;
            for (int64_t i = 0; i < p->points.count; i++) {
                truth[i] = (char)(truth[i] == EITHER ? found[i] : truth[i]);
                outliers += truth[i];
                wrong += found[i] != truth[i];
            }
            EXPECT_EQUAL(wrong, 0);
            EXPECT_EQUAL(totals.needed, outliers);
            free(found);
        }
        trial_close(&t);
        fenced_free(&out);
    }
    free(truth);
    problem_free(p);
}

static void statistical_outliers(int64_t count) {
    sheaf_outlier_options options = SHEAF_OUTLIER(.k = draw(12), .std = (double)draw(4) / 2);
    problem p = problem_for((options.k ? options.k : 8) + 1, count, false);
    char *truth = allocate(p.points.count, 1);
    const int64_t *offsets = offsets_or(p.offsets, (int64_t[]){0, p.points.count});
    for (int64_t c = 0; c < clouds_of(&p); c++)
        judge_spread(&p, offsets[c], offsets[c + 1], options.std > 0 ? options.std : 2, truth);
    check_outliers(&p, options, truth);
}

static void lonely_outliers(int64_t count) {
    problem p = problem_for(0, count, false);
    int64_t least = 1 + (p.points.count ? p.truth[draw(p.points.count)].length : 0);
    char *truth = allocate(p.points.count, 1);
    for (int64_t i = 0; i < p.points.count; i++)
        truth[i] = (char)(p.truth[i].length < least);
    check_outliers(&p, SHEAF_OUTLIER(.radius = p.radius, .min_points = least), truth);
}

static bool is_near(double found, long double truth, double slack) {
    return isnan(truth) ? isnan(found) : found == truth || fabsl(found - truth) <= slack;
}

static void judge_distances(problem *p, int64_t begin, int64_t end, const double *distances,
                            const int32_t *nearest, sheaf_distance_summary found) {
    entry *room = allocate(p->longest, sizeof *room);
    long double sum = 0, squares = 0, greatest = NAN;
    int64_t count = 0, length;
    for (int64_t i = begin; i < end; i++) {
        true_row row = problem_row(p, NEAREST_FIRST, i, room, &length);
        entry e = row.length ? row.by_index[0] : (entry){.distance = NAN, .index = -1};
        if (!EXPECT(nearest[i] == e.index && is_near(distances[i], e.distance, 0),
                    "query %" PRId64 " is %g from %d, not %g from %d", i, distances[i], nearest[i],
                    e.distance, e.index))
            break;
        count += row.length;
        sum += row.length ? e.distance : 0;
        squares += row.length ? powl(e.distance, 2) : 0;
        greatest = fmaxl(greatest, e.distance);
    }
    double slack = 1e-12 * (double)greatest;
    EXPECT(found.count == count && is_near(found.mean, sum / count, slack) &&
               is_near(found.rms, sqrtl(squares / count), slack) &&
               is_near(found.greatest, greatest, 0),
           "%" PRId64 " distances with mean %g, RMS %g and greatest %g are wrong", found.count,
           found.mean, found.rms, found.greatest);
    free(room);
}

static void check_distances(problem p) {
    const int64_t *offsets = offsets_or(p.query_offsets, (int64_t[]){0, p.queries.count});
    const size_t bytes = (size_t)clouds_of(&p) * sizeof(sheaf_distance_summary);
    sheaf_distance_summary *earlier = NULL;
    FOR_EACH_TARGET (on) {
        trial t;
        space where = target_space(on, draw(2));
        fenced far = fenced_create(where, p.queries.count, sizeof(double), 0);
        fenced which = fenced_create(where, p.queries.count, sizeof(int32_t), 4);
        sheaf_distance_summary *found = allocate(1, bytes);
        if (trial_open(&t, on, &p, input_drawn()) &&
            expect_ok(on->ctx,
                      sheaf_search_distance(on->ctx, t.tree,
                                            &SHEAF_DISTANCE(.queries = t.queries.view,
                                                            .query_offsets = p.query_offsets,
                                                            .memory = memory_of(&far)),
                                            far.data, which.data, found))) {
            double *distances = fenced_fetch(&far, far.bytes, "distances");
            int32_t *nearest = fenced_fetch(&which, which.bytes, "nearest");
            for (int64_t c = 0; c < clouds_of(&p); c++)
                judge_distances(&p, offsets[c], offsets[c + 1], distances, nearest, found[c]);
            EXPECT(!earlier || !memcmp((char *)earlier, (char *)found, bytes), "summaries differ");
            free(distances);
            free(nearest);
        }
        free(earlier);
        earlier = found;
        trial_close(&t);
        fenced_free(&far);
        fenced_free(&which);
    }
    free(earlier);
    problem_free(&p);
}

static void distances_to_other(int64_t count) {
    check_distances(problem_for(1, count, true));
}

/* Enough queries for their sums to be taken in several blocks. */
static void long_sums(void) {
    problem p = {.points = cloud_of_shape(UNIFORM, 9, 3, SHEAF_FLOAT32),
                 .queries = cloud_of_shape(NONFINITE, 4000, 3, SHEAF_FLOAT64),
                 .k = 1,
                 .clouds = 3};
    p.offsets = offsets_drawn(p.points.count, p.clouds);
    p.query_offsets = offsets_drawn(p.queries.count, p.clouds);
    problem_set_radius(&p, INFINITY);
    check_distances(p);
}

/* The corners of a box have its axes as eigenvectors, and its half sides as the roots of their
 * eigenvalues. Puts them around x = `place`, turned at random, and gives their features. */
static sheaf_features put_box(double (*corners)[3], double place) {
    double sides[] = {1, 0.5 + 0.4 * rng_unit(&test_random), 0.4 * rng_unit(&test_random)};
    double mirror[3], length = 0, sum[3] = {0};
    for (int a = 0; a < 3; a++) {
        mirror[a] = rng_signed(&test_random);
        length += mirror[a] * mirror[a];
    }
    for (int side = 0; side < 3; side++)
        for (int a = 0; a < 3; a++) {
            double step = sides[side] * ((side == a) - 2 * mirror[side] * mirror[a] / length);
            sum[a] += fabs(step);
            for (int corner = 0; corner < 8; corner++)
                corners[corner][a] += (corner >> side & 1 ? step : -step) + (side || a ? 0 : place);
        }
    return (sheaf_features){1 - sides[1], sides[1] - sides[2], sides[2],
                            sum[2] / hypot(hypot(sum[0], sum[1]), sum[2])};
}

/* The last two points are too few to have features. */
static void features_of_boxes(int64_t boxes) {
    problem p = problem_unsolved(cloud_of_zeros(8 * boxes + 2, 3, SHEAF_FLOAT64), 0);
    sheaf_features *truth = allocate(boxes + 1, sizeof *truth);
    for (int64_t b = 0; b < boxes; b++)
        truth[b] = put_box(p.points.at + 8 * b, 10 * (double)(b + 1));
    p.points.at[8 * boxes][0] = 1;
    truth[boxes] = (sheaf_features){NAN, NAN, NAN, NAN};
    FOR_EACH_TARGET (on) {
        trial t;
        fenced out = fenced_create(target_space(on, draw(2)), p.points.count, sizeof *truth, 0);
        if (trial_open(&t, on, &p, input_drawn()) &&
            expect_ok(on->ctx, sheaf_search_features(on->ctx, t.tree,
                                                     &SHEAF_MOMENT(.radius = 4, .k = 8 * draw(2)),
                                                     out.data, memory_of(&out), NULL))) {
            sheaf_features *found = fenced_fetch(&out, out.bytes, "features");
            for (int64_t i = 0; i < p.points.count; i++) {
                sheaf_features f = found[i], right = truth[i / 8];
                if (!EXPECT(is_near(f.linearity, right.linearity, 1e-6) &&
                                is_near(f.planarity, right.planarity, 1e-6) &&
                                is_near(f.scattering, right.scattering, 1e-6) &&
                                is_near(f.verticality, right.verticality, 1e-6),
                            "point %" PRId64 " has the wrong features", i))
                    break;
            }
            free(found);
        }
        trial_close(&t);
        fenced_free(&out);
    }
    free(truth);
    problem_free(&p);
}

static void refusals(const target *on) {
    problem p = problem_unsolved(cloud_of_shape(UNIFORM, 4, 2, SHEAF_FLOAT32), 0);
    const struct {
        sheaf_outlier_options options;
        const char *cause;
    } rules[] = {{SHEAF_OUTLIER(.k = -1), "k"},
                 {SHEAF_OUTLIER(.std = NAN), "std"},
                 {SHEAF_OUTLIER(.std = -1), "std"},
                 {SHEAF_OUTLIER(.radius = 1), "min_points"},
                 {SHEAF_OUTLIER(.min_points = 2), "radius"},
                 {SHEAF_OUTLIER(.radius = NAN, .min_points = 2), "radius"},
                 {SHEAF_OUTLIER(.k = 1, .radius = 1, .min_points = 2), "cannot go with"}};
    sheaf_features out[4];
    memset(out, UNTOUCHED, sizeof out);
    trial t;
    if (trial_open(&t, on, &p, HOST_INPUT)) {
        for (int i = 0; i < COUNT_OF(rules); i++)
            expect_refused(
                on, sheaf_search_outliers(on->ctx, t.tree, &rules[i].options, (bool *)out, NULL),
                rules[i].cause);
        expect_refused(on, sheaf_search_outliers(on->ctx, t.tree, NULL, NULL, NULL), "outliers");
        expect_refused(on, sheaf_search_outliers(on->ctx, NULL, NULL, (bool *)out, NULL), "tree");
        expect_refused(on, sheaf_search_distance(on->ctx, t.tree, NULL, (double *)out, NULL, NULL),
                       "queries");
        expect_refused(on, sheaf_search_features(on->ctx, t.tree, NULL, out, 0, NULL),
                       "3 dimensions");
        EXPECT(is_untouched(out, sizeof out), "a refusal wrote a result");
    }
    trial_close(&t);
    problem_free(&p);
}

static void repeat(void (*test)(int64_t count)) {
    const bool small = run.scale == SMALL;
    for (int n = 0; n < (run.scale == FULL ? 300 : small ? 4 : 25); n++)
        test(draw(draw(4) ? (small ? 150 : 400) : 10));
}

void test_filters(void) {
    if (test_begin(SMALL, "filters: an outlier is far from its nearest, for its own cloud"))
        repeat(statistical_outliers);
    if (test_begin(SMALL, "filters: an outlier has too few within the radius"))
        repeat(lonely_outliers);
    if (test_begin(SMALL, "filters: distances to another cloud, and their summary"))
        repeat(distances_to_other);
    if (test_begin(SMALL, "filters: a summary of thousands of distances"))
        long_sums();
    if (test_begin(SMALL, "filters: the corners of a box have the features of its sides"))
        features_of_boxes(run.scale == SMALL ? 20 : 2000);
    test_devices(SMALL, "filters: a bad argument writes nothing", refusals);
}
