/* Half of a walk's boxes are above the twigs, and neighbouring leaves of queries meet the same
 * ones. So a warp first goes down once for each few leaves, and lists the twigs that they reach. */
#include "search/walk/pass_gpu.cuh"

enum {
    BLOCK = 128,
    /* On each processor. With fewer, the launch costs more than it saves. */
    LEAST_LEAVES = 64
};

template <class Real>
struct twig_walk {
    gpu_box<Real> box;
    int32_t *list; /* Filled from its end, since walks take the highest first. */
    int count;
};

template <class Real>
SHEAF_INLINE uint32_t visit(const gpu_search &search, twig_walk<Real> *w, void *, int level,
                            int32_t parent) {
    gpu_box<Real> child = load_box<Real>(search.tree, level, parent, sheaf_lane());
    return __ballot_sync(ALL_LANES,
                         w->count <= WARP && box_reaches(search.ball.ball, w->box, child));
}

template <class Real>
SHEAF_INLINE int next_child(const gpu_search &, twig_walk<Real> *, int, int32_t,
                            uint32_t *children) {
    return take_highest(children);
}

template <class Real>
SHEAF_INLINE void scan_leaves(const gpu_search &, twig_walk<Real> *w, void *, int32_t first,
                              uint32_t twigs) {
    w->count += __popc(twigs);
    if (w->count <= WARP && twigs >> sheaf_lane() & 1)
        w->list[WARP - w->count + rank_in(twigs)] = first + (int)sheaf_lane();
}

template <class Real>
static __global__ void __launch_bounds__(BLOCK)
    list_twigs(const __grid_constant__ gpu_search search, int32_t *lists) {
    int32_t group = (int32_t)blockIdx.x * (BLOCK / WARP) + block_warp<BLOCK / WARP>();
    if (group * LEAVES_A_LIST >= search.queries.leaves)
        return;
    twig_walk<Real> w = {load_box<Real>(search.queries, 0,
                                        group * LEAVES_A_LIST + (int)sheaf_lane() % LEAVES_A_LIST),
                         lists + (int64_t)group * WARP, 0};
    w.box = warp_box(w.box);
    descend(search, &w, (void *)NULL, search.tree.levels.count - 1, TWIG_LEVEL);
    __syncwarp(); /* A list that is too long is overwritten. */
    if (w.count > WARP || (int)sheaf_lane() < WARP - w.count)
        w.list[sheaf_lane()] = w.count > WARP ? NOT_LISTED : NO_TWIG;
}

sheaf_status sheaf_list_twigs_gpu(sheaf_context *ctx, gpu_search *search) {
    /* A list is of what the greatest ball reaches, in any cloud. */
    if (search->scope.shape == SHEAF_SHAPE_BOX || search->scope.tree.clouds ||
        search->tree.levels.count <= TWIG_LEVEL + 1 ||
        search->queries.leaves < ctx->gpu->processors * LEAST_LEAVES)
        return SHEAF_OK;
    int64_t entries = sheaf_ceil_div(search->queries.leaves, LEAVES_A_LIST) * WARP;
    int32_t *lists = (int32_t *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE,
                                              (size_t)entries * sizeof *lists, "the search");
    if (!lists)
        return SHEAF_ERROR_MEMORY;
    search->twigs = lists;
    return sheaf_launch(ctx, ball_is_float32(*search) ? list_twigs<float> : list_twigs<double>,
                        entries, BLOCK, *search, lists);
}
