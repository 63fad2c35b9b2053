#include "tree/flat_gpu.cuh"
#include "tree/layout_gpu.cuh"
#include "tree/view.h"

static_assert((int)SHEAF_LEAF == (int)WARP && sizeof(gpu_point<float>) == 4 * sizeof(float) &&
                  sizeof(gpu_point<double>) == 4 * sizeof(double),
              "view.h repeats the layout");

void sheaf_view_fill_gpu(const sheaf_tree *tree, sheaf_view *view) {
    if (sheaf_tree_is_flat(tree)) { /* Only its indices can be read, which are its positions. */
        static_assert(sizeof(flat_norm) == sizeof(gpu_point<float>),
                      "ids lie as in float32 points");
        view->ids = &flat_tree_of(tree).norms->index;
        view->wide = false;
        view->finite = view->count;
        return;
    }
    gpu_tree layout = gpu_tree_of(tree);
    view->reals = layout.points;
    view->boxes = layout.groups;
    view->ids = (const int32_t *)((const char *)layout.points + 3 * sheaf_type_size(tree->type));
    view->device_finite = layout.finite;
}
