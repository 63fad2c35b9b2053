/* The shapes that the GPU's kernels for rows are compiled for. */
#ifndef SHEAF_SEARCH_SHAPE_SHAPES_GPU_CUH
#define SHEAF_SEARCH_SHAPE_SHAPES_GPU_CUH

#include "search/shape/ball_gpu.cuh"
#include "search/shape/box_gpu.cuh"
#include "search/shape/radii_gpu.cuh"

/* Returns launch(a value of the search's shape). */
template <class Launch>
static sheaf_status with_shape(const gpu_search &search, Launch launch) {
    bool narrow = points_are_float32(search);
    if (search.scope.shape == SHEAF_SHAPE_BOX)
        return narrow ? launch(boxes<float, BY_CLOUD>()) : launch(boxes<double, BY_CLOUD>());
    if (search.scope.shape != SHEAF_SHAPE_BALL)
        return narrow ? launch(radii<float, BY_IMAGE>()) : launch(radii<double, BY_IMAGE>());
    narrow = ball_is_float32(search);
    if (sheaf_scope_is_plain(&search.scope))
        return narrow ? launch(balls<float, ONE_PASS>()) : launch(balls<double, ONE_PASS>());
    return narrow ? launch(balls<float, BY_IMAGE>()) : launch(balls<double, BY_IMAGE>());
}

#endif
