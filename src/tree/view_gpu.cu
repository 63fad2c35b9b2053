#include "tree/layout_gpu.cuh"
#include "tree/view.h"

static_assert((int)SHEAF_LEAF == (int)WARP && sizeof(gpu_point<float>) == 4 * sizeof(float) &&
                  sizeof(gpu_point<double>) == 4 * sizeof(double),
              "view.h repeats the layout");

void sheaf_view_fill_gpu(const sheaf_tree *tree, sheaf_view *view) {
    gpu_tree layout = gpu_tree_of(tree);
    view->reals = layout.points;
    view->ids = (const int32_t *)((const char *)layout.points + 3 * sheaf_type_size(tree->type));
    view->device_finite = layout.finite;
}
