/* The sizes and centres of clusters. Each is drawn in one piece, anywhere, so its mean is known
 * before the tree wraps its points. */
#include "draws.h"
#include "fence.h"

#include <float.h>
#include <stdlib.h>
#include <string.h>

enum { CLUSTERS = 12 };

typedef struct scattering {
    problem problem;
    int32_t *labels;
    int64_t sizes[CLUSTERS];
    long double sums[CLUSTERS][3];
} scattering;

/* A component of what is left of an axis, less its parts along the cell's vectors. */
static double open_part(const unit_cell *cell, int of, int axis) {
    double part = axis == of;
    for (int a = 0; a < 3; a++)
        part -= cell->dual[a][of] * cell->vector[a][axis];
    return part;
}

/* Along each vector of the cell a cluster is a rod of up to 0.9 cells, with no gap as wide as the
 * rest of the cell. Its points crowd at one end. The last cluster has none. */
static void scatter(scattering *s, double origin) {
    cloud *points = &s->problem.points;
    const unit_cell *cell = &s->problem.cell;
    double starts[CLUSTERS][3], lengths[CLUSTERS][3];
    for (int k = 0; k < CLUSTERS; k++)
        for (int a = 0; a < 3; a++) {
            starts[k][a] = 2 * rng_signed(&test_random);
            lengths[k][a] = (k < 2 ? 0.9 : 0.45) * (draw(2) ? 1 : -1);
        }
    for (int64_t i = 0; i < points->count; i++) {
        int32_t k = s->labels[i] = draw(4) ? (int32_t)draw(2) : (int32_t)draw(CLUSTERS) - 1;
        double at[3] = {0}, part = k >= 0 && s->sizes[k] <= 20 ? (double)s->sizes[k] / 20 : 0.02;
        for (int a = 0; a < points->dims; a++) {
            double along = k < 0 ? rng_signed(&test_random) : starts[k][a] + part * lengths[k][a];
            along += 0.01 * rng_signed(&test_random);
            for (int axis = 0; axis < 3; axis++)
                at[axis] += cell->periodic >> a & 1 ? along * cell->vector[a][axis]
                                                    : (along + origin) * open_part(cell, a, axis);
        }
        cloud_set(points, i, at);
        if (i % 97 == 96)
            points->at[i][0] = NAN;
        else if (k >= 0) {
            s->sizes[k]++;
            for (int axis = 0; axis < 3; axis++)
                s->sums[k][axis] += points->at[i][axis];
        }
    }
}

static void judge(const scattering *s, const int64_t *sizes, const double *centres) {
    const int dims = s->problem.points.dims;
    for (int k = 0; k < CLUSTERS; k++) {
        double mean[3] = {0};
        for (int a = 0; a < dims && s->sizes[k]; a++)
            mean[a] = (double)(s->sums[k][a] / s->sizes[k]);
        wrapped truth = cell_wrap(&s->problem.cell, mean);
        EXPECT_EQUAL(sizes[k], s->sizes[k]);
        for (int a = 0; a < dims; a++) {
            double got = centres[k * dims + a], room = 8 * DBL_EPSILON * (fabs(mean[a]) + 16);
            EXPECT(s->sizes[k] ? fabs(got - truth.at[a]) <= room : isnan(got),
                   "centre %d has %.17g on axis %d, not %.17g", k, got, a, truth.at[a]);
        }
    }
}

static void check_scattering(int64_t count, bool periodic) {
    const int dims = 1 + (int)draw(3);
    scattering s = {.problem = problem_unsolved(
                        cloud_of_zeros(count, dims, draw(2) ? SHEAF_FLOAT32 : SHEAF_FLOAT64), 0),
                    .labels = allocate(count, sizeof(int32_t))};
    if (periodic)
        s.problem.cell = cell_drawn(dims, 1);
    scatter(&s, periodic ? 0 : 1e5);
    double *first = NULL;
    FOR_EACH_TARGET (on) {
        trial t;
        if (trial_open(&t, on, &s.problem, input_drawn())) {
            const space where = target_space(on, draw(2));
            int32_t *labels = space_clone(where, s.labels, (size_t)count * sizeof *labels);
            fenced sizes = fenced_create(where, CLUSTERS, sizeof(int64_t), 0);
            fenced centres = fenced_create(where, (int64_t)CLUSTERS * dims, sizeof(double), 0);
            sheaf_cluster_measures wanted =
                SHEAF_CLUSTER_MEASURES(.sizes = sizes.data, .centres = centres.data,
                                       .memory = where.device ? SHEAF_MEMORY_DEVICE
                                                              : SHEAF_MEMORY_DEFAULT);
            expect_ok(on->ctx, sheaf_measure_clusters(on->ctx, t.tree, labels, CLUSTERS, &wanted));
            int64_t *got_sizes = fenced_fetch(&sizes, sizes.bytes, "sizes");
            double *got = fenced_fetch(&centres, centres.bytes, "centres");
            judge(&s, got_sizes, got);
            EXPECT(!first || memcmp(first, got, centres.bytes) == 0, "the targets' centres differ");
            if (count)
                expect_refused(on, sheaf_measure_clusters(on->ctx, t.tree, labels, 1, &wanted),
                               "labels[");
            free(first);
            first = got;
            free(got_sizes);
            fenced_free(&sizes);
            fenced_free(&centres);
            space_free(where, labels);
        }
        trial_close(&t);
    }
    free(first);
    free(s.labels);
    problem_free(&s.problem);
}

/* Axis 1 does not wrap. The last has the widest numbers that there are. */
static void in_a_box(void) {
    enum { DIMS = 5 };
    const double boxsize[DIMS] = {8, 0, 8, 16, 0}, truth[DIMS] = {0, 5, 7, 2, 0};
    const double points[][DIMS] = {{7.5, 7.5, 6.5, 15, -DBL_MAX}, {0.5, 2.5, 7.5, 5, DBL_MAX}};
    FOR_EACH_TARGET (on) {
        sheaf_tree *tree;
        double centre[DIMS];
        if (on->gpu ||
            !expect_ok(on->ctx, sheaf_tree_build(on->ctx, sheaf_points_f64(*points, 2, DIMS),
                                                 &SHEAF_TREE(.boxsize = boxsize), &tree)))
            continue;
        if (expect_ok(on->ctx, sheaf_measure_clusters(on->ctx, tree, (int32_t[]){0, 0}, 1,
                                                      &SHEAF_CLUSTER_MEASURES(.centres = centre))))
            for (int a = 0; a < DIMS; a++)
                EXPECT(centre[a] == truth[a], "axis %d has %g, not %g", a, centre[a], truth[a]);
        sheaf_tree_destroy(tree);
    }
}

void test_centres(void) {
    const bool small = run.scale == SMALL;
    if (test_begin(SMALL, "clusters: sizes and centres are right, far from the origin too")) {
        check_scattering(0, false);
        for (int n = 0; n < (small ? 1 : 10); n++)
            check_scattering(300 + draw(small ? 1 : 30000), false);
    }
    if (test_begin(SMALL, "clusters: centres are right across the faces of a cell"))
        for (int n = 0; n < (small ? 3 : 40); n++)
            check_scattering(300 + draw(small ? 1 : 3000), true);
    if (test_begin(SMALL, "clusters: centres are right across the faces of a boxsize"))
        in_a_box();
}
