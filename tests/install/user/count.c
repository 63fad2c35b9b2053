/* Prints the pairs within 1 among the points on standard input, with a piece of each library. */
#include <sheaf/io.h>
#include <sheaf/kernel.h>
#include <sheaf/query.h>
#include <sheaf/sheaf.h>

#include <stdio.h>

int main(void) {
    sheaf_cloud *cloud;
    sheaf_context *ctx;
    sheaf_tree *tree;
    sheaf_view view;
    sheaf_rows rows = {0};
    if (sheaf_cloud_read("-", NULL, &cloud, NULL) ||
        sheaf_context_create(&SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU), &ctx, NULL) ||
        sheaf_tree_build(ctx, sheaf_cloud_points(cloud), NULL, &tree) ||
        sheaf_search_radius(ctx, tree, &SHEAF_RADIUS(.radius = 1), &rows) ||
        sheaf_tree_view(ctx, tree, &view))
        return 1;
    int64_t pairs = 0;
    for (int32_t position = 0; position < sheaf_view_finite(&view); position++)
        SHEAF_FOR_NEIGHBOURS (hit, sheaf_region_around(&view, position, 1))
            sheaf_atomic_add(&pairs, 1);
    printf("%lld\n", (long long)pairs);
    return pairs != rows.totals.needed;
}
