/* What more dimensions, other norms and a boxsize cost, and what refuses them. */
#include "spaces.h"

#include <stdlib.h>
#include <string.h>

enum { DIMS = 5 };

/* Each coordinate is 1 plus up to its axis's width. */
static table table_of_widths(int64_t count, const double widths[DIMS]) {
    double *at = allocate(count * DIMS, sizeof *at);
    for (int64_t i = 0; i < count * DIMS; i++)
        at[i] = 1 + widths[i % DIMS] * rng_unit(&test_random);
    return table_of(at, count, DIMS, SHEAF_FLOAT64);
}

static sheaf_tree *tree_on(const target *on, sheaf_points points, sheaf_tree_options options) {
    sheaf_tree *tree;
    expect_ok(on->ctx, sheaf_tree_build(on->ctx, points, &options, &tree));
    return tree;
}

static void only_the_last_axes_vary(const target *on) {
    enum { COUNT = 36000 };
    table points = table_of_widths(COUNT, (double[]){0, 0, 0, 1, 1});
    int32_t *orders = allocate(2 * COUNT, sizeof *orders);
    sheaf_rows rows = {0};
    for (int i = 0; i < 2; i++) {
        target team = target_on_threads(on, i ? 3 : 1);
        sheaf_tree *tree = tree_on(&team, points.view, SHEAF_TREE(.builder = SHEAF_BUILDER_AUTO));
        expect_ok(team.ctx,
                  sheaf_tree_order(team.ctx, tree, orders + i * COUNT, SHEAF_MEMORY_HOST));
        sheaf_radius_options ask = SHEAF_RADIUS(.radius = 1e-3, .norm = 1, .count_only = true);
        expect_ok(team.ctx, sheaf_search_radius(team.ctx, tree, &ask, &rows));
        EXPECT_AT_MOST(rows.totals.tests, 32 * COUNT);
        sheaf_tree_destroy(tree);
        sheaf_context_destroy(team.ctx);
    }
    EXPECT(memcmp(orders, orders + COUNT, COUNT * sizeof *orders) == 0,
           "the order depends on the threads");
    sheaf_rows_free(&rows);
    free(orders);
    table_free(&points);
}

/* A heap of duplicates at a radius of zero, and a cloud that a radius covers only by wrapping. */
static void whole_nodes_are_counted(const target *on) {
    enum { COUNT = 4000 };
    static const double norms[] = {1, 2, 2.5, INFINITY}, boxsize[DIMS] = {0, 0, 0, 0, 1};
    sheaf_rows rows = {0};
    for (int width = 0; width < 2; width++) {
        table points = table_of_widths(COUNT, (double[]){0, 0, 0, 0, width});
        sheaf_tree *tree = tree_on(on, points.view, SHEAF_TREE(.boxsize = boxsize));
        for (int i = 0; i < COUNT_OF(norms); i++) {
            situation("width %d, norm %g", width, norms[i]);
            sheaf_radius_options ask =
                SHEAF_RADIUS(.radius = 0.5 * width, .norm = norms[i], .count_only = true);
            expect_ok(on->ctx, sheaf_search_radius(on->ctx, tree, &ask, &rows));
            EXPECT_EQUAL(rows.totals.needed, COUNT * COUNT);
            EXPECT_EQUAL(rows.totals.tests, 0);
        }
        sheaf_tree_destroy(tree);
        table_free(&points);
    }
    sheaf_rows_free(&rows);
}

/* On a line, a point at the radius matches and the next but a few does not, whatever the error in
 * the estimate of its power. */
static void powers_are_exact_at_the_boundary(const target *on, double norm) {
    enum { COUNT = 2000 };
    double *at = allocate(2 * COUNT, sizeof *at), *zeros = allocate(COUNT, sizeof *zeros);
    int64_t *offsets = allocate(2 * (COUNT + 1), sizeof *offsets), *ones = offsets + COUNT + 1;
    double *radii = allocate(COUNT, sizeof *radii);
    for (int i = 0; i < COUNT; i++) {
        radii[i] = at[2 * i] = exp2(1000 / norm * rng_signed(&test_random));
        at[2 * i + 1] = radii[i] * (1 + 0x1p-48);
        offsets[i + 1] = 2 * (ones[i + 1] = i + 1);
    }
    sheaf_tree *tree = tree_on(on, sheaf_points_f64(at, 2 * COUNT, 1),
                               SHEAF_TREE(.offsets = offsets, .clouds = COUNT));
    sheaf_radius_options ask =
        SHEAF_RADIUS(.radii = sheaf_host_array(radii, COUNT, SHEAF_FLOAT64), .norm = norm,
                     .queries = sheaf_points_f64(zeros, COUNT, 1), .query_offsets = ones);
    sheaf_rows rows = {0};
    situation("%s: norm %g", on->name, norm);
    if (expect_ok(on->ctx, sheaf_search_radius(on->ctx, tree, &ask, &rows)) &&
        EXPECT_EQUAL(rows.totals.stored, COUNT))
        for (int i = 0; i < COUNT && EXPECT_EQUAL(rows.indices[i], 2 * i);)
            i++;
    sheaf_rows_free(&rows);
    sheaf_tree_destroy(tree);
    free(at);
    free(zeros);
    free(offsets);
    free(radii);
}

static const double four[4] = {1, 2, 3, 4};

static void build_refused(const target *on, int dims, sheaf_tree_options options,
                          const char *cause) {
    sheaf_tree *tree;
    expect_refused(on, sheaf_tree_build(on->ctx, sheaf_points_f64(four, 1, dims), &options, &tree),
                   cause);
}

static void norm_refused(const target *on, sheaf_tree_options options, double norm,
                         const char *cause) {
    sheaf_tree *tree = tree_on(on, sheaf_points_f64(four, 1, 3), options);
    sheaf_context *ctx = on->ctx;
    sheaf_rows rows = {0};
    int64_t count;
    sheaf_pair_options pairs = SHEAF_PAIR(.edges = four, .bins = 1, .norm = norm);
    expect_refused(on, sheaf_search_radius(ctx, tree, &SHEAF_RADIUS(.norm = norm), &rows), cause);
    expect_refused(on, sheaf_search_nearest(ctx, tree, &SHEAF_NEAREST(.k = 1, .norm = norm), &rows),
                   cause);
    expect_refused(on, sheaf_search_pairs(ctx, tree, &pairs, &count, NULL, NULL), cause);
    expect_ok(ctx, sheaf_search_radius(ctx, tree, &SHEAF_RADIUS(.norm = 2), &rows));
    sheaf_rows_free(&rows);
    sheaf_tree_destroy(tree);
}

static void geometry_refused(const target *on, int dims, const double *boxsize, const char *cause) {
    sheaf_points point = sheaf_points_f64(four, 1, dims);
    sheaf_tree *tree = tree_on(on, point, SHEAF_TREE(.boxsize = boxsize));
    sheaf_context *ctx = on->ctx;
    sheaf_rows rows = {0};
    sheaf_box_options box = SHEAF_BOX(.lower = point, .upper = point);
    expect_refused(on, sheaf_search_box(ctx, tree, &box, &rows), cause);
    expect_refused(on, sheaf_search_radius(ctx, tree, &SHEAF_RADIUS(.shifts = true), &rows), cause);
    expect_refused(on, sheaf_search_radius(ctx, tree, &SHEAF_RADIUS(.vectors = true), &rows),
                   cause);
    expect_refused(on, sheaf_search_moments(ctx, tree, NULL, &SHEAF_MOMENTS(.counts = NULL), NULL),
                   cause);
    sheaf_rows_free(&rows);
    sheaf_tree_destroy(tree);
}

static void refusals(const target *on) {
    const sheaf_tree_options open = SHEAF_TREE(.periodic = 0);
    sheaf_tree_options cell = SHEAF_TREE(.periodic = SHEAF_PERIODIC_X, .cell = {{9}});
    norm_refused(on, open, 0.5, "norm");
    norm_refused(on, open, -INFINITY, "norm");
    norm_refused(on, open, NAN, "norm");
    if (on->gpu) {
        norm_refused(on, open, 1, "GPU");
        geometry_refused(on, 4, NULL, "dimensions");
        build_refused(on, 3, SHEAF_TREE(.boxsize = four), "GPU");
        return;
    }
    norm_refused(on, cell, 1, "periodic cell");
    build_refused(on, 4, cell, "periodic cell");
    build_refused(on, 4, SHEAF_TREE(.builder = SHEAF_BUILDER_CURVE), "curve");
    build_refused(on, 2, SHEAF_TREE(.boxsize = (double[]){1, -1}), "boxsize[1]");
    build_refused(on, 2, SHEAF_TREE(.boxsize = (double[]){NAN, 1}), "boxsize[0]");
    build_refused(on, 1, SHEAF_TREE(.boxsize = (double[]){INFINITY}), "boxsize[0]");
    cell.boxsize = four;
    build_refused(on, 3, cell, "boxsize");
    geometry_refused(on, 4, NULL, "dimensions");
    geometry_refused(on, 3, four, "boxsize");
}

static void vectors_go_with_any_norm(const target *on) {
    static const double points[] = {4, 6, 1, 2};
    sheaf_tree *tree = tree_on(on, sheaf_points_f64(points, 2, 2), SHEAF_TREE(.periodic = 0));
    sheaf_rows rows = {0};
    sheaf_radius_options ask = SHEAF_RADIUS(.radius = 7, .norm = 1, .exclude_self = true,
                                            .distances = true, .vectors = true);
    if (expect_ok(on->ctx, sheaf_search_radius(on->ctx, tree, &ask, &rows)) &&
        EXPECT_EQUAL(rows.totals.stored, 2))
        EXPECT(rows.distances[0] == 7 && rows.vectors[0] == -3 && rows.vectors[3] == 4,
               "the distance is %g, and the vector starts with %g", rows.distances[0],
               rows.vectors[0]);
    sheaf_rows_free(&rows);
    sheaf_tree_destroy(tree);
}

void test_measure_limits(void) {
    test_devices(SMALL, "measures: what cannot take them refuses by name", refusals);
    if (targets[0].gpu)
        return;
    if (test_begin(SMALL, "measures: the kd builder splits on any axis, whatever the threads"))
        only_the_last_axes_vary(targets);
    if (test_begin(SMALL, "measures: whole nodes are counted with no test"))
        whole_nodes_are_counted(targets);
    if (test_begin(SMALL, "measures: powers are exact at the boundary, at every scale"))
        FOR_EACH_TARGET (on)
            for (int i = 0; i < 4 && !on->gpu; i++)
                powers_are_exact_at_the_boundary(on, 1 + exp2(5 * i - 7 + rng_unit(&test_random)));
    if (test_begin(SMALL, "measures: vectors go with any norm"))
        vectors_go_with_any_norm(targets);
}
