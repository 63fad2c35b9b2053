/* How do I search a kd-tree from my own kernel? This lists every pair of points within a radius. */
#include "support/points.h"

static __global__ void by_thread(job j) {
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x) {
        const sheaf_region ball = sheaf_region_around(&j.tree, i, RADIUS);
        uint64_t at;
        SHEAF_FOR_NEIGHBOURS (hit, ball)
            if (sheaf_reserve(j.append, 2, &at)) /* False once the buffer is full. */
                write_pair(j.records + at, ball.index, hit.index);
    }
}

static __global__ void by_warp(job j) {
    __shared__ sheaf_warp_stage stages[BLOCK_WARPS];
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x) {
        const sheaf_region ball = sheaf_region_around(&j.tree, i, RADIUS);
        uint64_t slots = 0, at;
        SHEAF_WARP_FOR_NEIGHBOURS (hit, ball, &stages[threadIdx.x / 32])
            slots += 2;
        const bool fits = sheaf_reserve_warp(j.append, slots, &at);
        SHEAF_WARP_FOR_NEIGHBOURS (hit, ball, &stages[threadIdx.x / 32]) {
            if (!fits)
                break;
            write_pair(j.records + at, ball.index, hit.index);
            at += 2;
        }
    }
}

static bool example(job j) {
    sheaf_context *ctx = start_context();
    sheaf_tree *tree = tree_of_random_points(ctx);
    check(ctx, sheaf_tree_view(ctx, tree, &j.tree));

    sheaf_bag pairs;
    if (sheaf_bag_create(&pairs, sizeof(uint32_t), 1000, NULL) == SHEAF_OK) {
        do
            launch(by_thread, into_bag(j, &pairs));
        while (sheaf_bag_retry(&pairs, NULL));
    }
    require(pairs.status == SHEAF_OK, pairs.cause);

    const bool passed = compare_with_library(ctx, tree, by_thread, by_warp, into_bag(j, &pairs));
    sheaf_bag_destroy(&pairs);
    sheaf_tree_destroy(tree);
    sheaf_context_destroy(ctx);
    return passed;
}
