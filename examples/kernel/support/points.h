/* What the example that searches adds to example.h: its points, and the answer to check it by. */
#ifndef SHEAF_EXAMPLE_POINTS_H
#define SHEAF_EXAMPLE_POINTS_H

#include <sheaf/query.h>
#include <sheaf/search.h>

/* Points in the unit cube, with about 32 neighbours each. */
#ifdef __CUDACC__
#define ITEMS (1 << 21)
#define RADIUS 0.0154
#define BLOCK_WARPS 8
#define DEVICE SHEAF_DEVICE_GPU
#else
#define ITEMS (1 << 15)
#define RADIUS 0.0616
#define BLOCK_WARPS 1
#define DEVICE SHEAF_DEVICE_CPU
#endif

#define ONE_ITEM_A_GPU_THREAD
#define EXAMPLE_SEARCHES
#include "example.h"

SHEAF_INLINE void write_pair(uint32_t *to, int32_t query, int32_t point) {
    to[0] = (uint32_t)query;
    to[1] = (uint32_t)point;
}

static void check(const sheaf_context *ctx, sheaf_status status) {
    require(status == SHEAF_OK, sheaf_last_error(ctx));
}

static sheaf_context *start_context(void) {
    static sheaf_context_options options;
    options.size = sizeof options;
    options.device = DEVICE;
    sheaf_context *ctx;
    sheaf_error error;
    require(sheaf_context_create(&options, &ctx, &error) == SHEAF_OK, error.message);
    return ctx;
}

static sheaf_tree *tree_of_random_points(sheaf_context *ctx) {
    static float xyz[3 * ITEMS];
    for (uint32_t i = 0; i < 3 * ITEMS; i++)
        xyz[i] = (float)item(i) * 0x1p-32F;
    sheaf_tree *tree;
    check(ctx, sheaf_tree_build(ctx, sheaf_points_f32(xyz, ITEMS, 3), NULL, &tree));
    return tree;
}

/* Both kernels must list the pairs of the library's own search. */
static bool compare_with_library(sheaf_context *ctx, const sheaf_tree *tree, void (*by_thread)(job),
                                 void (*by_warp)(job), job j) {
    static sheaf_radius_options options;
    static sheaf_rows rows;
    options.size = sizeof options;
    options.radius = RADIUS;
    check(ctx, sheaf_search_radius(ctx, tree, &options, &rows));
    answer right = {2 * (unsigned long long)rows.totals.stored, 0};
    for (int64_t i = 0; i < rows.count; i++)
        for (int64_t at = rows.offsets[i]; at < rows.offsets[i + 1]; at++)
            right.record_sum += (unsigned long long)(i + rows.indices[at]);
    sheaf_rows_free(&rows);

    printf("Search a kd-tree from your own kernel (%d points on %s)\n", ITEMS, DEVICE_NAME);
    const bool thread_is_right = attempt("an atomic for each", by_thread, j, right, "right");
    return attempt("count, reserve, fill", by_warp, j, right, "right") && thread_is_right;
}

#endif
