#include "tree/view.h"

#include "search/request.h"
#include "sheaf/query.h"
#include "tree/layout_cpu.h"

_Static_assert((int)SHEAF_LEAF == (int)SHEAF_WIDTH, "view.h repeats the layout");
_Static_assert(SHEAF_MAX_DIMS <= INT16_MAX, "a view holds the number of axes");

sheaf_view sheaf_view_of(const sheaf_tree *tree) {
    sheaf_view view = {.wraps = tree->wraps.data,
                       .cloud_starts = tree->cloud_starts.data,
                       .lattices = tree->lattices ? tree->lattices : tree->shared_lattice.data,
                       .own_lattices = tree->lattices,
                       .count = (int32_t)tree->count,
                       .clouds = (int32_t)tree->clouds,
                       .on_gpu = tree->gpu >= 0,
                       .wide = tree->type == SHEAF_FLOAT64,
                       .dims = (int16_t)tree->dims,
                       .levels = tree->levels};
    if (SHEAF_ON_GPU(tree->gpu >= 0)) {
        sheaf_view_fill_gpu(tree, &view);
    } else {
        sheaf_layout layout = sheaf_layout_of(tree);
        view.reals = layout.leaves;
        view.boxes = layout.nodes;
        view.axes = (int16_t)layout.axes;
        view.ids = layout.ids;
        view.finite = (int32_t)layout.points;
    }
    return view;
}

static sheaf_status make_view(sheaf_context *ctx, const sheaf_tree *tree, sheaf_view *view) {
    if (!view)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "view is NULL");
    SHEAF_TRY(sheaf_tree_open(ctx, tree));
    SHEAF_TRY(sheaf_space_check(ctx, tree, "views"));
    *view = sheaf_view_of(tree);
    return SHEAF_OK;
}

sheaf_status sheaf_tree_view(sheaf_context *ctx, const sheaf_tree *tree, sheaf_view *view) {
    SHEAF_TRY(sheaf_context_enter(ctx));
    return sheaf_context_leave(ctx, make_view(ctx, tree, view));
}
