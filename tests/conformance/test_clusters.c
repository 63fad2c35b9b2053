/* Connected components and DBSCAN, against a flood fill over the oracle's rows. */
#include "draws.h"
#include "fence.h"

#include <stdlib.h>

typedef struct labelling {
    int32_t *labels;
    int64_t clusters;
} labelling;

/* Clusters are filled in the order of their lowest core point, so the first to reach a border
 * point is its lowest. */
static labelling flood(const problem *p, int64_t min_points) {
    const int64_t count = p->points.count, least = min_points ? min_points : 1;
    labelling truth = {allocate(count, sizeof(int32_t)), 0};
    int32_t *stack = allocate(count, sizeof *stack);
    for (int64_t i = 0; i < count; i++)
        truth.labels[i] = -1;
    for (int32_t seed = 0; seed < count; seed++) {
        if (truth.labels[seed] >= 0 || p->truth[seed].length < least)
            continue;
        int64_t top = 0;
        stack[top++] = seed;
        truth.labels[seed] = (int32_t)truth.clusters++;
        while (top) {
            const true_row *row = &p->truth[stack[--top]];
            for (int64_t n = 0; row->length >= least && n < row->length; n++) {
                int32_t j = row->by_index[n].index;
                if (truth.labels[j] < 0) {
                    truth.labels[j] = truth.labels[seed];
                    stack[top++] = j;
                }
            }
        }
    }
    free(stack);
    return truth;
}

static sheaf_totals check_labels(const trial *t, int64_t min_points, labelling truth) {
    const target *on = t->target;
    const int64_t count = t->problem->points.count;
    fenced out = fenced_create(target_space(on, draw(2)), count, sizeof(int32_t), 4 * draw(2));
    sheaf_cluster_options options =
        SHEAF_CLUSTER(.radius = trial_options(t, LIST).radius, .min_points = min_points,
                      .memory = out.where.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_DEFAULT);
    sheaf_totals totals;
    if (expect_ok(on->ctx, sheaf_search_clusters(on->ctx, t->tree, &options, out.data, &totals))) {
        int32_t *labels = fenced_fetch(&out, out.bytes, "labels");
        for (int64_t i = 0; i < count; i++)
            if (!EXPECT(labels[i] == truth.labels[i],
                        "with min_points %" PRId64 ", point %" PRId64 " has label %d, not %d",
                        min_points, i, labels[i], truth.labels[i]))
                break;
        EXPECT_EQUAL(totals.needed, truth.clusters);
        EXPECT_EQUAL(totals.nonfinite_points, t->problem->nonfinite_points);
        free(labels);
    }
    fenced_free(&out);
    return totals;
}

/* Components, and DBSCAN with the length of some row, which is then just enough. */
static void check_clusters(problem p) {
    const int64_t count = p.points.count;
    const int64_t sizes[] = {draw(2), count ? p.truth[draw(count)].length + draw(2) : 2};
    labelling truth[] = {flood(&p, sizes[0]), flood(&p, sizes[1])};
    FOR_EACH_TARGET (on) {
        trial t;
        if (trial_open(&t, on, &p, input_drawn()))
            for (int k = 0; k < COUNT_OF(sizes); k++)
                check_labels(&t, sizes[k], truth[k]);
        trial_close(&t);
    }
    free(truth[0].labels);
    free(truth[1].labels);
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
    labelling truth = {allocate(count, sizeof(int32_t)), 0};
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
    labelling truth = {allocate(count, sizeof(int32_t)), 1};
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
    labelling truth = {allocate(count, sizeof(int32_t)), 1};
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
    if (test_begin(SMALL, "clusters: a radius of many periodic cells takes few tests"))
        many_cells_wide(small ? 100 : 5000);
}
