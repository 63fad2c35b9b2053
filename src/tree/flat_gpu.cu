/* Building a flat tree, in one launch with a warp for each point. */
#include "tree/flat_gpu.cuh"

#include "search/shape/matrix_gpu.cuh"

struct flat_build {
    sheaf_points source;
    flat_tree tree;
    /* The tree whose clouds give the centres, and its points. Queries share those of the points. */
    flat_tree searched;
    sheaf_points centres;
};

/* A centre is the median of three of the cloud's points on each axis, which an outlier cannot drag
 * away. */
SHEAF_INLINE double centre_at(const sheaf_points &points, int64_t first, int64_t count, int axis) {
    if (!count)
        return 0;
    double a = sheaf_source_at(&points, first + count / 6, axis);
    double b = sheaf_source_at(&points, first + count / 2, axis);
    double c = sheaf_source_at(&points, first + count * 5 / 6, axis);
    double median = fmax(fmin(a, b), fmin(fmax(a, b), c));
    return fabs(median) < (double)INFINITY ? median : 0;
}

static __global__ void store_points(const __grid_constant__ flat_build job) {
    const flat_tree &tree = job.tree;
    const int64_t point = grid_thread() / WARP;
    if (point >= padded_points(tree))
        return;
    const int lane = (int)sheaf_lane(), dims = job.source.dims, width = tree.quads * QUAD;
    const int32_t cloud = cloud_of(tree, (int32_t)sheaf_least(point, tree.count));
    const int32_t first = cloud_start(job.searched, cloud);
    const int32_t count = cloud_start(job.searched, cloud + 1) - first;
    auto given = [&](int axis) {
        return axis < dims ? sheaf_source_at(&job.source, point, axis) : 0;
    };
    auto centred = [&](int axis) {
        return axis < dims ? given(axis) - centre_at(job.centres, first, count, axis) : 0;
    };

    bool finite = point < tree.count;
    double square = 0;
    for (int axis = lane; point < tree.count && axis < width; axis += WARP) {
        double x = given(axis), u = centred(axis);
        sheaf_real_set(tree.coordinates, point * width + axis, tree.float64, x);
        finite &= fabs(x) < (double)INFINITY;
        square += u * u;
    }
    finite = __all_sync(ALL_LANES, finite);
    square = fmax(sheaf_warp_sum(square), FLAT_LEAST_SQUARE);

    bool bounded = finite && square <= FLAT_MOST_SQUARE;
    float scale = bounded ? sqrtf((float)square) / (float)FLAT_LENGTH : 1;
    double inverse = 1 / scale;
    for (int axis = 2 * lane; axis < tree.slices * SLICE; axis += 2 * WARP) {
        int pair = axis % SLICE / 2;
        factors_of(tree, axis / SLICE, point)[pair / QUAD].pairs[pair % QUAD] =
            bounded ? pack_halves((float)(centred(axis) * inverse),
                                  (float)(centred(axis + 1) * inverse))
                    : 0;
    }
    double band = FLAT_BAND * square + 2 * FLAT_LEAST_SQUARE;
    float unbounded = finite ? INFINITY : NAN;
    if (!lane)
        tree.norms[point] = {bounded ? (float)(square - band) : -unbounded,
                             bounded ? (float)(square + band) : unbounded, scale, (int32_t)point};
}

sheaf_status sheaf_tree_build_flat_gpu(sheaf_context *ctx, const sheaf_points *points,
                                       const sheaf_tree *searched, sheaf_tree *tree) {
    size_t bytes;
    flat_tree_of(tree, &bytes);
    SHEAF_TRY(sheaf_pool_take(ctx->pool, SHEAF_MEMORY_DEVICE, SHEAF_USE_TREE, bytes, "the tree",
                              &tree->storage, &ctx->error));
    flat_build job = {*points, flat_tree_of(tree), flat_tree_of(searched ? searched : tree),
                      *points};
    if (searched) {
        job.centres.data = job.searched.coordinates;
        job.centres.type = searched->type;
        job.centres.axis_stride = sheaf_type_size(searched->type);
        job.centres.stride = job.centres.axis_stride * job.searched.quads * QUAD;
    }
    return sheaf_launch(ctx, store_points, padded_points(job.tree) * WARP, 8 * WARP, job);
}
