/* Prints the neighbours of each of a few points, nearest first. */
#include <sheaf/sheaf.h>

#include <stdio.h>

static int report(const char *message) {
    fprintf(stderr, "%s\n", message);
    return 1;
}

static void print_rows(const sheaf_rows *rows) {
    for (int i = 0; i < rows->count; i++) {
        printf("%d:", i);
        for (int64_t k = rows->offsets[i]; k < rows->offsets[i + 1]; k++)
            printf(" %d", rows->indices[k]);
        printf("\n");
    }
}

int main(void) {
    const float xyz[] = {0, 0, 0, 1, 0, 0, 1, 0.5f, 0, 5, 5, 5};
    sheaf_context *ctx;
    sheaf_error error;
    if (sheaf_context_create(NULL, &ctx, &error)) /* The GPU if there is one. */
        return report(error.message);

    sheaf_tree *tree;
    sheaf_rows rows = {0};
    sheaf_radius_options options = SHEAF_RADIUS(.radius = 1, .sort = SHEAF_SORT_DISTANCE);
    int failed = sheaf_tree_build(ctx, sheaf_points_f32(xyz, 4, 3), NULL, &tree) ||
                 sheaf_search_radius(ctx, tree, &options, &rows);
    if (failed)
        report(sheaf_last_error(ctx));
    else
        print_rows(&rows);

    sheaf_rows_free(&rows);
    sheaf_tree_destroy(tree);
    sheaf_context_destroy(ctx);
    return failed;
}
