/* The kinds of query, on five points in a plane:
 *
 *     3
 *     0 1 2 . . . 4
 */
#include "example.h"

#include <math.h>

static const float xy[] = {0, 0, 1, 0, 2, 0, 0, 1, 6, 0};

static void boxes(sheaf_context *ctx, const sheaf_tree *tree, sheaf_rows *rows) {
    const double lower[] = {0, 0, 2, -INFINITY}, upper[] = {1, 1, INFINITY, INFINITY};
    sheaf_box_options options =
        SHEAF_BOX(.lower = sheaf_points_f64(lower, 2, 2), .upper = sheaf_points_f64(upper, 2, 2),
                  .sort = SHEAF_SORT_INDEX);
    check(ctx, sheaf_search_box(ctx, tree, &options, rows));
    expect_rows("a square and a half-plane", rows, "013 24 ");
}

static void nearest(sheaf_context *ctx, const sheaf_tree *tree, sheaf_rows *rows) {
    sheaf_nearest_options options = SHEAF_NEAREST(.k = 2, .exclude_self = true);
    check(ctx, sheaf_search_nearest(ctx, tree, &options, rows));
    expect_rows("the two nearest", rows, "13 02 10 01 21 ");

    const float place[] = {5, 0};
    options = SHEAF_NEAREST(.k = 3, .max_distance = 3, .queries = sheaf_points_f32(place, 1, 2),
                            .distances = true);
    check(ctx, sheaf_search_nearest(ctx, tree, &options, rows));
    expect_rows("up to three within 3 of a place", rows, "42 ");
    expect("their distances", rows->distances[0] == 1 && rows->distances[1] == 3);
}

static void cap_and_half(sheaf_context *ctx, const sheaf_tree *tree, sheaf_rows *rows) {
    sheaf_radius_options options = SHEAF_RADIUS(.radius = 2, .cap = 2, .sort = SHEAF_SORT_DISTANCE);
    check(ctx, sheaf_search_radius(ctx, tree, &options, rows));
    expect_rows("at most two in a row", rows, "01 10 21 30 4 ");
    expect("the rows' true lengths", HOLDS(rows->counts, int64_t, 4, 4, 3, 3, 1));

    options =
        SHEAF_RADIUS(.radius = 1, .half = true, .exclude_self = true, .sort = SHEAF_SORT_INDEX);
    check(ctx, sheaf_search_radius(ctx, tree, &options, rows));
    expect_rows("each pair once", rows, "13 2    ");
}

static void radii(sheaf_context *ctx, const sheaf_tree *tree, sheaf_rows *rows) {
    const float each[] = {1, 0, 0, 0, 4};
    sheaf_radius_options options =
        SHEAF_RADIUS(.radii = sheaf_host_array(each, 5, SHEAF_FLOAT32), .sort = SHEAF_SORT_INDEX);
    check(ctx, sheaf_search_radius(ctx, tree, &options, rows));
    expect_rows("a radius for each", rows, "013 1 2 3 24 ");

    options.symmetric = true;
    check(ctx, sheaf_search_radius(ctx, tree, &options, rows));
    expect_rows("the greater of a pair's radii", rows, "013 01 24 03 24 ");
}

/* A row may be cut between two chunks, so this adds to what the row has so far. */
static bool add_up_indices(void *data, const sheaf_row_chunk *chunk) {
    int64_t *sums = data;
    for (int64_t row = 0; row < chunk->rows; row++)
        for (int64_t k = chunk->offsets[row]; k < chunk->offsets[row + 1]; k++)
            sums[chunk->first_row + row] += chunk->indices[k];
    return true;
}

static void stream(sheaf_context *ctx, const sheaf_tree *tree) {
    int64_t sums[5] = {0};
    sheaf_row_stream to = SHEAF_ROW_STREAM(.consume = add_up_indices, .data = sums, .budget = 128);
    check(ctx, sheaf_search_radius_chunks(ctx, tree, &SHEAF_RADIUS(.radius = 2), &to, NULL));
    expect("rows streamed through 128 bytes", HOLDS(sums, int64_t, 6, 6, 3, 4, 4));
}

int main(void) {
    sheaf_context *ctx = start(NULL);
    sheaf_tree *tree;
    sheaf_rows rows = {0};
    check(ctx, sheaf_tree_build(ctx, sheaf_points_f32(xy, 5, 2), NULL, &tree));
    boxes(ctx, tree, &rows);
    nearest(ctx, tree, &rows);
    cap_and_half(ctx, tree, &rows);
    radii(ctx, tree, &rows);
    stream(ctx, tree);
    sheaf_rows_free(&rows);
    sheaf_tree_destroy(tree);
    sheaf_context_destroy(ctx);
    return 0;
}
