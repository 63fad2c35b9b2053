/* Connected components and DBSCAN, against a flood fill over the oracle's rows. */
#include "draws.h"
#include "fence.h"

#include <stdlib.h>
#include <string.h>

typedef struct labelling {
    int32_t *labels;
    int64_t clusters;
    bool *core; /* Or NULL, if it is not known. */
} labelling;

/* Weights are eighths, so that their sums are exact. They have no `at` for ones. */
typedef struct rules {
    int64_t min_points, min_size, max_size;
    cloud weights;
} rules;

static double weight_around(const problem *p, const rules *by, int64_t i) {
    double weight = 0;
    for (int64_t n = 0; n < p->truth[i].length; n++)
        weight += by->weights.at ? by->weights.at[p->truth[i].by_index[n].index][0] : 1;
    return weight;
}

static void drop_by_size(const rules *by, int64_t count, labelling *truth) {
    int32_t *numbers = allocate(truth->clusters, sizeof *numbers), kept = 0;
    for (int64_t i = 0; i < count; i++)
        if (truth->labels[i] >= 0)
            numbers[truth->labels[i]]++;
    for (int64_t k = 0; k < truth->clusters; k++)
        numbers[k] =
            numbers[k] < by->min_size || (by->max_size && numbers[k] > by->max_size) ? -1 : kept++;
    for (int64_t i = 0; i < count; i++)
        if (truth->labels[i] >= 0)
            truth->labels[i] = numbers[truth->labels[i]];
    truth->clusters = kept;
    free(numbers);
}

/* Clusters are filled in the order of their lowest core point, so the first to reach a border
 * point is its lowest. */
static labelling flood(const problem *p, const rules *by) {
    const int64_t count = p->points.count;
    labelling truth = {allocate(count, sizeof(int32_t)), 0, allocate(count, sizeof(bool))};
    int32_t *stack = allocate(count, sizeof *stack);
    for (int64_t i = 0; i < count; i++) {
        truth.labels[i] = -1;
        truth.core[i] = weight_around(p, by, i) >= (by->min_points ? (double)by->min_points : 1);
    }
    for (int32_t seed = 0; seed < count; seed++) {
        if (truth.labels[seed] >= 0 || !truth.core[seed])
            continue;
        int64_t top = 0;
        stack[top++] = seed;
        truth.labels[seed] = (int32_t)truth.clusters++;
        while (top) {
            const int32_t i = stack[--top];
            for (int64_t n = 0; truth.core[i] && n < p->truth[i].length; n++) {
                int32_t j = p->truth[i].by_index[n].index;
                if (truth.labels[j] < 0) {
                    truth.labels[j] = truth.labels[seed];
                    stack[top++] = j;
                }
            }
        }
    }
    free(stack);
    drop_by_size(by, count, &truth);
    return truth;
}

static sheaf_totals check_by_rules(const trial *t, const rules *by, labelling truth) {
    const target *on = t->target;
    const int64_t count = t->problem->points.count;
    fenced out = fenced_create(target_space(on, draw(2)), count, sizeof(int32_t), 4 * draw(2));
    fenced core = truth.core && draw(2) ? fenced_create(out.where, count, 1, draw(2)) : (fenced){0};
    sheaf_cluster_options options =
        SHEAF_CLUSTER(.radius = trial_options(t, LIST).radius, .min_points = by->min_points,
                      .min_size = by->min_size, .max_size = by->max_size, .core = core.data,
                      .memory = out.where.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_DEFAULT);
    placed weights = {0};
    if (by->weights.at) {
        weights = cloud_place(&by->weights, PACKED, target_space(on, draw(2)));
        options.weights = (sheaf_array){.data = weights.view.data,
                                        .count = count,
                                        .type = weights.view.type,
                                        .memory = weights.view.memory};
    }
    sheaf_totals totals;
    if (expect_ok(on->ctx, sheaf_search_clusters(on->ctx, t->tree, &options, out.data, &totals))) {
        int32_t *labels = fenced_fetch(&out, out.bytes, "labels");
        bool *flags = fenced_fetch(&core, core.bytes, "core");
        for (int64_t i = 0; i < count; i++)
            if (!EXPECT(labels[i] == truth.labels[i],
                        "with min_points %" PRId64 ", point %" PRId64 " has label %d, not %d",
                        by->min_points, i, labels[i], truth.labels[i]))
                break;
        if (flags && truth.core)
            EXPECT(memcmp(flags, truth.core, core.bytes) == 0, "the core points differ");
        EXPECT_EQUAL(totals.needed, truth.clusters);
        EXPECT_EQUAL(totals.nonfinite_points, t->problem->nonfinite_points);
        free(labels);
        free(flags);
    }
    placed_free(&weights);
    fenced_free(&out);
    fenced_free(&core);
    return totals;
}

static sheaf_totals check_labels(const trial *t, int64_t min_points, labelling truth) {
    return check_by_rules(t, &(rules){.min_points = min_points}, truth);
}

static rules rules_drawn(const problem *p) {
    const int64_t count = p->points.count;
    rules by = {.min_size = draw(2) * draw(9)};
    by.max_size = draw(2) * (by.min_size + draw(count / 2 + 1));
    if (draw(3)) {
        by.weights = cloud_of_zeros(count, 1, draw(2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64);
        for (int64_t i = 0; i < count; i++)
            by.weights.at[i][0] = draw(300) ? (double)(draw(2) * draw(17)) / 8 : 0x1p30;
    }
    by.min_points = count ? (int64_t)weight_around(p, &by, draw(count)) : 0;
    return by;
}

/* Components, DBSCAN with the length of some row, which is then just enough, and other rules. */
static void check_clusters(problem p) {
    const int64_t count = p.points.count;
    const rules by[] = {{.min_points = draw(2)},
                        {.min_points = count ? p.truth[draw(count)].length + draw(2) : 2},
                        rules_drawn(&p)};
    labelling truth[] = {flood(&p, &by[0]), flood(&p, &by[1]), flood(&p, &by[2])};
    FOR_EACH_TARGET (on) {
        trial t;
        if (trial_open(&t, on, &p, input_drawn()))
            for (int k = 0; k < COUNT_OF(by); k++)
                check_by_rules(&t, &by[k], truth[k]);
        trial_close(&t);
    }
    for (int k = 0; k < COUNT_OF(by); k++) {
        free(truth[k].labels);
        free(truth[k].core);
        free(by[k].weights.at);
    }
    problem_free(&p);
}

static void drawn_problems(int count, int64_t most_points) {
    while (count) {
        problem p = problem_drawn(BY_RADIUS, draw(draw(4) ? most_points : 40));
        if (p.separate || p.nearest_image) {
            problem_free(&p);
            continue;
        }
        check_clusters(p);
        count--;
    }
}

/* `each` points at each of some places on a line, in turn. Their labels are known. */
static void check_heaps(const double *places, const int32_t *labels, int heaps, int64_t each,
                        double radius, int64_t min_points) {
    enum { TESTS_A_POINT = 250, BYTES_A_POINT = 28, BYTES_BESIDES = 1 << 12 };
    const int64_t count = heaps * each;
    problem p = problem_unsolved(cloud_of_zeros(count, 3, SHEAF_FLOAT32), radius);
    labelling truth = {allocate(count, sizeof(int32_t)), 0, NULL};
    for (int64_t i = 0; i < count; i++) {
        p.points.at[i][0] = places[i % heaps];
        truth.labels[i] = labels[i % heaps];
        truth.clusters += truth.labels[i] == truth.clusters;
    }
    FOR_EACH_TARGET (on) {
        trial t = {0};
        if (on->primary && trial_open(&t, on, &p, NATIVE_INPUT)) {
            sheaf_totals totals = check_labels(&t, min_points, truth);
            EXPECT_AT_MOST(totals.tests, TESTS_A_POINT * count);
            EXPECT_AT_MOST(totals.working_bytes, BYTES_A_POINT * count + BYTES_BESIDES);
        }
        trial_close(&t);
    }
    free(truth.labels);
    problem_free(&p);
}

/* The heap at 0 borders on two clusters, and so do the boxes that it takes whole. It must join
 * neither to the other. */
static void border_between_two(int64_t each) {
    check_heaps((double[]){0, 2, 2, 1, -1, -2, -2, 3, 9}, (int32_t[]){0, 0, 0, 0, 1, 1, 1, 0, -1},
                9, each, 1, 4 * each);
}

static void coincident(int64_t count) {
    check_heaps((double[]){1}, (int32_t[]){0}, 1, count, 0, 1);
    check_heaps((double[]){1}, (int32_t[]){0}, 1, count, 0, count);
}

/* Every point depends on the next, so one lost union splits it. */
static void chain(int64_t count) {
    problem p = problem_unsolved(cloud_of_zeros(count, 1, SHEAF_FLOAT64), 1);
    labelling truth = {allocate(count, sizeof(int32_t)), 1, NULL};
    for (int64_t i = 0; i < count; i++)
        p.points.at[i][0] = (double)i;
    cloud_shuffle(&p.points);
    FOR_EACH_TARGET (model) {
        if (!model->primary)
            continue;
        target on = target_on_threads(model, 5);
        trial t;
        if (trial_open(&t, &on, &p, NATIVE_INPUT)) {
            check_labels(&t, 1, truth);
            check_labels(&t, 3, truth);
            p.radius = INFINITY;
            EXPECT_AT_MOST(check_labels(&t, 1, truth).tests, 200 * count);
            EXPECT_AT_MOST(check_labels(&t, count, truth).tests, 200 * count);
            p.radius = 1;
        }
        trial_close(&t);
        sheaf_context_destroy(on.ctx);
    }
    free(truth.labels);
    problem_free(&p);
}

static void many_cells_wide(int64_t count) {
    problem p = problem_unsolved(cloud_of_shape(UNIFORM, count, 3, SHEAF_FLOAT32), 20);
    p.cell = cell_of_cube(SHEAF_PERIODIC_XYZ, 1);
    labelling truth = {allocate(count, sizeof(int32_t)), 1, NULL};
    FOR_EACH_TARGET (on) {
        trial t = {0};
        if (on->primary && trial_open(&t, on, &p, NATIVE_INPUT)) {
            EXPECT_AT_MOST(check_labels(&t, 1, truth).tests, 200 * count);
            EXPECT_AT_MOST(check_labels(&t, 10, truth).tests, 2000 * count);
        }
        trial_close(&t);
    }
    free(truth.labels);
    problem_free(&p);
}

/* Two cubes, which a radius joins only once it spans the gap between them. */
static void two_cubes(int64_t count, double least_radius) {
    enum { GAP = 3, TESTS_A_POINT = 600 };
    problem p = problem_unsolved(cloud_of_shape(UNIFORM, count, 3, SHEAF_FLOAT32), 0);
    labelling truth = {allocate(count, sizeof(int32_t)), 0, NULL};
    for (int64_t i = 1; i < count; i += 2)
        cloud_set(&p.points, i,
                  (double[3]){p.points.at[i][0] + 1 + GAP, p.points.at[i][1], p.points.at[i][2]});
    FOR_EACH_TARGET (on) {
        trial t = {0};
        bool built = on->primary && trial_open(&t, on, &p, NATIVE_INPUT);
        for (int doublings = 0; built && (p.radius = ldexp(least_radius, doublings)) < 10;
             doublings++) {
            truth.clusters = p.radius < GAP ? 2 : 1;
            for (int64_t i = 0; i < count; i++)
                truth.labels[i] = (int32_t)(i % truth.clusters);
            EXPECT_AT_MOST(check_labels(&t, 2, truth).tests, TESTS_A_POINT * count);
        }
        trial_close(&t);
    }
    free(truth.labels);
    problem_free(&p);
}

/* Added one by one in float64, ten tenths are less than one. */
static void tenths_make_one(void) {
    enum { COUNT = 10 };
    problem p = problem_unsolved(cloud_of_zeros(COUNT, 3, SHEAF_FLOAT64), 0);
    rules by = {.weights = cloud_of_zeros(COUNT, 1, SHEAF_FLOAT64)};
    for (int i = 0; i < COUNT; i++)
        by.weights.at[i][0] = 0.1;
    FOR_EACH_TARGET (on) {
        trial t;
        if (trial_open(&t, on, &p, NATIVE_INPUT))
            check_by_rules(&t, &by, (labelling){(int32_t[COUNT]){0}, 1, NULL});
        trial_close(&t);
    }
    free(by.weights.at);
    problem_free(&p);
}

void test_clusters(void) {
    const bool small = run.scale == SMALL;
    if (test_begin(SMALL, "clusters: drawn problems are labelled as by a flood fill"))
        drawn_problems(run.scale == FULL ? 1000 : small ? 6 : 80, small ? 200 : 500);
    if (test_begin(NORMAL, "clusters: every shape, near the radius at which it comes together"))
        for (shape kind = 0; kind < SHAPES; kind++)
            check_clusters(problem_of_shape(kind, 2000, 2 + (int)draw(2),
                                            draw(2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64, 4));
    if (test_begin(SMALL, "clusters: rows long enough to hold whole boxes"))
        for (int n = 0; n < (small ? 1 : 4); n++)
            check_clusters(problem_of_shape(n % 2 ? DUPLICATES : CLUSTERED, small ? 400 : 1500,
                                            1 + n / 2, SHEAF_FLOAT32, small ? 90 : 200));
    if (test_begin(SMALL, "clusters: a border point joins the lowest, and joins no two")) {
        border_between_two(1);
        border_between_two(small ? 70 : 10000);
    }
    if (test_begin(SMALL, "clusters: coincident points take few tests")) {
        coincident(run.scale == FULL ? 5000000 : small ? 600 : 100000);
        check_heaps((double[]){1}, (int32_t[]){-1}, 1, 100, 0, 101);
    }
    if (test_begin(SMALL, "clusters: a chain holds, and a radius over all of it takes few tests"))
        chain(run.scale == FULL ? 5000000 : small ? 600 : 100000);
    if (test_begin(SMALL, "clusters: the tests a point do not grow with the radius"))
        two_cubes(small ? 2400 : 2 * 160000, small ? 0.5 : 0.0625);
    if (test_begin(SMALL, "clusters: weights are rounded up, so ten tenths make a core point"))
        tenths_make_one();
    if (test_begin(SMALL, "clusters: a radius of many periodic cells takes few tests"))
        many_cells_wide(small ? 100 : 5000);
}
