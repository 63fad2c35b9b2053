/* Answers that never hold the list of neighbours, for points on level ground 100 up:
 *
 *     2 3
 *     0 1 . . . 4 5 . . 6
 */
#include "example.h"

#include <math.h>

enum { COUNT = 7 };
static const double xyz[COUNT][3] = {{0, 0, 100}, {1, 0, 100}, {0, 1, 100}, {1, 1, 100},
                                     {5, 0, 100}, {6, 0, 100}, {9, 0, 100}};

static void clusters(sheaf_context *ctx, const sheaf_tree *tree) {
    int32_t labels[COUNT];
    sheaf_totals totals;
    check(ctx, sheaf_search_clusters(ctx, tree, &SHEAF_CLUSTER(.radius = 1), labels, &totals));
    expect("three components", totals.needed == 3 && HOLDS(labels, int32_t, 0, 0, 0, 0, 1, 1, 2));

    check(ctx, sheaf_search_clusters(ctx, tree, &SHEAF_CLUSTER(.radius = 1, .min_points = 3),
                                     labels, NULL));
    expect("DBSCAN's cluster and noise", HOLDS(labels, int32_t, 0, 0, 0, 0, -1, -1, -1));
}

static bool near(double value, double expected) {
    return fabs(value - expected) < 1e-12;
}

static void normals(sheaf_context *ctx, const sheaf_tree *tree) {
    const double below[3] = {0, 0, 0};
    int64_t counts[COUNT];
    double centroids[COUNT][3], covariances[COUNT][9], eigenvalues[COUNT][3], normal[COUNT][3];
    sheaf_moments into =
        SHEAF_MOMENTS(.counts = counts, .centroids = centroids[0], .covariances = covariances[0],
                      .eigenvalues = eigenvalues[0], .normals = normal[0]);
    check(ctx, sheaf_search_moments(ctx, tree, &SHEAF_MOMENT(.radius = 1.5, .viewpoint = below),
                                    &into, NULL));
    expect("counts", HOLDS(counts, int64_t, 4, 4, 4, 4, 2, 2, 1));
    expect("the square's middle, from a corner",
           near(centroids[1][0], -0.5) && near(centroids[1][1], 0.5));
    expect("its spread", near(covariances[0][0], 0.25) && near(eigenvalues[0][0], 0));
    expect("its normal faces the viewpoint", near(normal[0][2], -1));
    expect("two points have no normal", isnan(normal[4][2]));
}

static void pairs(sheaf_context *ctx, const sheaf_tree *tree) {
    const double edges[] = {1, 2, 3}, masses[COUNT] = {1, 1, 1, 1, 2, 3, 10};
    int64_t counts[3];
    double sums[3];
    sheaf_pair_options options =
        SHEAF_PAIR(.edges = edges, .bins = 3, .half = true, .exclude_self = true,
                   .weights = sheaf_host_array(masses, COUNT, SHEAF_FLOAT64));
    check(ctx, sheaf_search_pairs(ctx, tree, &options, counts, sums, NULL));
    expect("pairs by distance", HOLDS(counts, int64_t, 5, 2, 1));
    expect("weighted by their masses", sums[0] == 10 && sums[1] == 2 && sums[2] == 30);
}

int main(void) {
    sheaf_context *ctx = start(NULL);
    sheaf_tree *tree;
    check(ctx, sheaf_tree_build(ctx, sheaf_points_f64(xyz[0], COUNT, 3), NULL, &tree));
    clusters(ctx, tree);
    normals(ctx, tree);
    pairs(ctx, tree);
    sheaf_tree_destroy(tree);
    sheaf_context_destroy(ctx);
    return 0;
}
