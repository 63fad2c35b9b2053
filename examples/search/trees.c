/* The kinds of tree: in a periodic cell, over a batch of clouds, and refitted to moving points. */
#include "example.h"

/* A strip that repeats every 4 along x. The second point is given two cells away. */
static void periodic(sheaf_context *ctx, sheaf_rows *rows) {
    const double xy[] = {0.5, 0, 11.5, 0};
    sheaf_tree *tree;
    check(ctx,
          sheaf_tree_build(ctx, sheaf_points_f64(xy, 2, 2),
                           &SHEAF_TREE(.periodic = SHEAF_PERIODIC_X, .cell = {{4, 0}}), &tree));

    sheaf_radius_options options =
        SHEAF_RADIUS(.radius = 3, .half = true, .exclude_self = true, .shifts = true,
                     .vectors = true, .sort = SHEAF_SORT_DISTANCE);
    check(ctx, sheaf_search_radius(ctx, tree, &options, rows));
    expect_rows("two images of one pair", rows, "11  ");
    expect("their shifts", HOLDS(rows->shifts, int32_t, -3, 0, -2, 0));
    expect("their vectors", rows->vectors[0] == -1 && rows->vectors[2] == 3);

    options.nearest_image = true;
    check(ctx, sheaf_search_radius(ctx, tree, &options, rows));
    expect_rows("the nearest image alone", rows, "1  ");
    sheaf_tree_destroy(tree);
}

/* Three clouds on a line. The first and last overlap, and the second is empty. */
static void batch(sheaf_context *ctx, sheaf_rows *rows) {
    const float x[] = {0, 1, 0, 1, 2};
    const int64_t offsets[] = {0, 2, 2, 5};
    sheaf_tree *tree;
    check(ctx, sheaf_tree_build(ctx, sheaf_points_f32(x, 5, 1),
                                &SHEAF_TREE(.offsets = offsets, .clouds = 3), &tree));
    check(ctx, sheaf_search_radius(ctx, tree, &SHEAF_RADIUS(.radius = 1, .sort = SHEAF_SORT_INDEX),
                                   rows));
    expect_rows("no pair between clouds", rows, "01 01 23 234 34 ");
    sheaf_tree_destroy(tree);
}

static void refit(sheaf_context *ctx, sheaf_rows *rows) {
    float x[] = {9, 0, 5};
    int32_t order[3], order_after[3];
    sheaf_tree *tree;
    check(ctx, sheaf_tree_build(ctx, sheaf_points_f32(x, 3, 1), NULL, &tree));
    check(ctx, sheaf_tree_order(ctx, tree, order, SHEAF_MEMORY_HOST));

    x[2] = 8;
    check(ctx, sheaf_tree_refit(ctx, tree, sheaf_points_f32(x, 3, 1)));
    check(ctx, sheaf_search_radius(ctx, tree, &SHEAF_RADIUS(.radius = 1, .sort = SHEAF_SORT_INDEX),
                                   rows));
    expect_rows("neighbours after a move", rows, "02 1 02 ");
    check(ctx, sheaf_tree_order(ctx, tree, order_after, SHEAF_MEMORY_HOST));
    expect("the order is kept", memcmp(order, order_after, sizeof order) == 0);
    sheaf_tree_destroy(tree);
}

int main(void) {
    sheaf_context *ctx = start(NULL);
    sheaf_rows rows = {0};
    periodic(ctx, &rows);
    batch(ctx, &rows);
    refit(ctx, &rows);
    sheaf_rows_free(&rows);
    sheaf_context_destroy(ctx);
    return 0;
}
