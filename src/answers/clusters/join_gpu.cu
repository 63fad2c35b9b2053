/* The GPU's side of join.h. A join is a chain of loads that each wait for the last, so a warp does
 * not join as it meets a hit. It lists the distinct pairs of sets that it meets, and later joins a
 * pair in each lane. */
#include "answers/clusters/join.h"

#include "search/walk/pass_gpu.cuh"

enum {
    WARPS = 4,
    OPEN_BLOCKS = 6, /* That must fit a processor, if a kernel has no images. */
    /* A walk that has tested this many chunks joins what it has, in the hope of pruning more. */
    CHUNKS_A_JOIN = 8,
    /* After this many, a group that is still in several sets tests each box against each query.
     * That is slower for each box, but a stray query no longer keeps the others from pruning. */
    PATIENCE = 48
};

SHEAF_INLINE uint32_t warp_or(uint32_t bits) {
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(ALL_LANES, bits);
#else
    for (int apart = 1; apart < WARP; apart *= 2)
        bits |= __shfl_xor_sync(ALL_LANES, bits, apart);
    return bits;
#endif
}

/* The lanes whose points are within the ball of this lane's, by the formula. */
template <class Real>
SHEAF_INLINE uint32_t near_lanes(const sheaf_ball &ball, const gpu_point<Real> *leaf) {
    const gpu_point<Real> own = leaf[sheaf_lane()];
    uint32_t must = 0, may = 0;
#pragma unroll
    for (int k = 0; k < WARP; k++) {
        const gpu_point<Real> other = leaf[k];
        const Real gap[3] = {other.xyz[0] - own.xyz[0], other.xyz[1] - own.xyz[1],
                             other.xyz[2] - own.xyz[2]};
        must |= (uint32_t)must_match(ball, gap) << k;
        may |= (uint32_t)may_match(ball, gap) << k;
    }
    for (may ^= must; may;) {
        int k = take_highest(&may);
        must |= (uint32_t)place_matches<false>(ball, own.xyz, box_of(leaf[k])) << k;
    }
    return must;
}

/* A warp finds all the links inside a leaf, so the search can leave them out. */
template <class Real>
static __global__ void __launch_bounds__(WARPS *WARP)
    seed_leaves(const __grid_constant__ gpu_search search, const joining job) {
    __shared__ gpu_point<Real> stages[WARPS][WARP];
    gpu_point<Real> *stage = stages[block_warp<WARPS>()];
    int32_t leaf = (int32_t)blockIdx.x * WARPS + block_warp<WARPS>();
    if (leaf >= search.tree.leaves)
        return;
    int32_t position = leaf * WARP + (int)sheaf_lane();
    bool core = position < *search.tree.finite && (job.all_core || job.parents[position] != NOISE);
    uint32_t cores = __ballot_sync(ALL_LANES, core);
    stage[sheaf_lane()] = load_point<Real>(search.tree, position);
    __syncwarp();
    uint32_t near = near_lanes(search.ball.ball, stage) & (core ? cores : 0);
    if (search.scope.tree.clouds)
        near &= __match_any_sync(ALL_LANES, sheaf_view_cloud(&search.scope.tree, position));

    uint32_t own = 1u << sheaf_lane(), set = own; /* This lane's. */
    for (uint32_t left = __ballot_sync(ALL_LANES, near & ~own), found; left; left ^= found) {
        found = left & -left;
        for (uint32_t before = 0; found != before;) {
            before = found;
            found = __ballot_sync(ALL_LANES, near & found);
        }
        set = found & own ? found : set;
    }
    int32_t parent = leaf * WARP + __ffs((int)set) - 1;
    if (core)
        job.parents[position] = parent;
    if (cores ? own == (cores & -cores) : !sheaf_lane())
        job.box_sets[leaf] = !cores ? (int32_t)NONE : set == cores ? parent : ~parent;
}

sheaf_status sheaf_seed_leaves_gpu(sheaf_context *ctx, const sheaf_search *search,
                                   const joining *job) {
    gpu_search on_gpu = gpu_search_of(search);
    return sheaf_launch(ctx, ball_is_float32(on_gpu) ? seed_leaves<float> : seed_leaves<double>,
                        (int64_t)on_gpu.tree.leaves * WARP, WARPS * WARP, on_gpu, *job);
}

/* One for each warp, in shared memory. */
struct join_stage {
    walk_stage walk;
    int2 pairs[2 * WARP];
};

struct join_sink {
    static constexpr taking TAKES = RUNS;
    const gpu_search *search;
    const joining *job;
    join_stage *stage;
    int32_t leaf;
    int32_t set;    /* A point in the set of this lane's query, or NOISE if it has none. */
    int32_t leader; /* The highest lane with the same. */
    bool one_set;   /* Whether all the queries have the same. */
    int held;       /* Pairs. */
    int chunks;     /* Tested since pairs were last joined. */
    int patience;   /* The chunks that are left of PATIENCE. */
    bool in_image;  /* Whether the pass has a shift. */
    bool only_images;
};

SHEAF_INLINE void find_sets(join_sink *sink, bool live) {
    sink->set = live ? sheaf_forest_root(sink->job->parents, sink->set) : (int32_t)NOISE;
    uint32_t lanes = __ballot_sync(ALL_LANES, live);
    uint32_t same = __match_any_sync(ALL_LANES, sink->set);
    sink->leader = highest_bit(same);
    sink->one_set = __any_sync(ALL_LANES, same == lanes);
}

SHEAF_INLINE void join_held(join_sink *sink) {
    __syncwarp(); /* Other lanes listed them. */
#pragma unroll 1
    for (int k = (int)sheaf_lane(); k < sink->held; k += WARP)
        sheaf_forest_join(sink->job->parents, sink->stage->pairs[k].x, sink->stage->pairs[k].y);
    __syncwarp(); /* New pairs may take their places. */
    sink->patience = max(sink->patience - sink->chunks, 0);
    sink->held = sink->chunks = 0;
}

/* Lists the pair of this lane's set and `other`, unless that is NOISE. Lanes with the same `other`
 * have the same `key`, which is under 32. */
SHEAF_INLINE void hold_pair(join_sink *sink, int32_t other, int key) {
    bool wanted = other != NOISE && other != sink->set;
    uint32_t same = __match_any_sync(ALL_LANES, wanted ? key * WARP + sink->leader : -1);
    wanted &= highest_bit(same) == (int)sheaf_lane();
    uint32_t lanes = __ballot_sync(ALL_LANES, wanted);
    if (wanted)
        sink->stage->pairs[sink->held + rank_in(lanes)] = make_int2(sink->set, other);
    sink->held += __popc(lanes);
    if (sink->held > WARP)
        join_held(sink);
}

SHEAF_INLINE void sink_image(join_sink *sink, const sheaf_image &image) {
    sink->in_image = image.code;
}

SHEAF_INLINE void sink_hits(join_sink *sink, uint32_t mask, int32_t position) {
    sink->chunks++;
    uint32_t hit = warp_or(mask);
    if (!hit)
        return;
    int32_t parent =
        hit >> sheaf_lane() & 1 ? sheaf_atomic_load(&sink->job->parents[position]) : (int32_t)NOISE;
    uint32_t siblings = __match_any_sync(ALL_LANES, parent);
    mask &= __ballot_sync(ALL_LANES, parent != NOISE);
    while (__any_sync(ALL_LANES, mask)) {
        int k = mask ? highest_bit(mask) : 0;
        int32_t other = __shfl_sync(ALL_LANES, parent, k);
        uint32_t done = __shfl_sync(ALL_LANES, siblings, k);
        hold_pair(sink, mask ? other : (int32_t)NOISE, highest_bit(done));
        mask &= ~done;
    }
}

SHEAF_INLINE void sink_run(join_sink *sink, sheaf_run run, bool mine) {
    const sheaf_view *tree = &sink->search->scope.tree;
    sink->chunks++;
    while (run.count) {
        int32_t core = take_portion(sink->job, sheaf_run_take(tree, &run, tree->levels.count));
        hold_pair(sink, mine && core != NONE ? core : (int32_t)NOISE, 0);
    }
}

/* Whether a query that is outside the set of this lane's box reaches it. `set` is that of this
 * lane's query. Few groups need this, so the others do not pay for its registers. */
static __device__ __noinline__ bool outsider_reaches(const sheaf_scope *scope, const joining *job,
                                                     const double *move, int32_t leaf, int32_t set,
                                                     int32_t place) {
    int32_t of_box = job->box_sets[place];
    if (of_box >= 0 && of_box != NONE)
        of_box = sheaf_forest_root(job->parents, of_box);
    double lo[3], hi[3], at[3];
    sheaf_view_box(&scope->tree, place, lo, hi);
    bool reached = false;
    for (uint32_t left = __ballot_sync(ALL_LANES, set != NOISE); left;) {
        int k = take_highest(&left);
        sheaf_view_point(&scope->tree, leaf * WARP + k, at);
        reached |= __shfl_sync(ALL_LANES, set, k) != of_box &&
                   sheaf_nearest_square(at, at, lo, hi, move) <= scope->ball.r2;
    }
    return reached && of_box != NONE;
}

SHEAF_INLINE uint32_t sink_prune(join_sink *sink, int level, int32_t node, uint32_t enter) {
    if (sink->only_images && !sink->in_image)
        return 0;
    if (sink->chunks >= CHUNKS_A_JOIN) {
        join_held(sink);
        find_sets(sink, sink->set != NOISE);
    }
    bool needed = (enter >> sheaf_lane() & 1) && (level || sink->in_image || node != sink->leaf);
    const sheaf_scope *scope = &sink->search->scope;
    int32_t place = needed ? sheaf_summary_index(&scope->tree, level, node) : 0;
    if (sink->one_set) {
        int32_t root = sheaf_warp_max(sink->set);
        needed = needed && box_adds_to(sink->job, place, root);
    } else if (!sink->patience && __any_sync(ALL_LANES, needed)) {
        needed &= outsider_reaches(scope, sink->job, sink->stage->walk.pass.image.move, sink->leaf,
                                   sink->set, place);
    }
    return __ballot_sync(ALL_LANES, needed);
}

/* Whether a leaf is near enough to a face of the cell to reach an image. */
SHEAF_INLINE bool may_reach_images(const gpu_search &search, int32_t leaf) {
    const sheaf_bounds box = bounds_of(load_box<double>(search.tree, 0, leaf));
    if (box.lo[0] > box.hi[0])
        return false;
    if (search.scope.lattices) /* The leaf may have points of several cells. */
        return true;
    sheaf_shift_range range = sheaf_shifts_reached(&search.scope, &search.scope.lattice,
                                                   (int)sheaf_lane() % 3, search.ball.ball.r, &box);
    return __any_sync(ALL_LANES, range.lo != range.hi);
}

/* The order of joins does not matter, so images have a launch of their own, and only the few leaves
 * near a face pay for their registers. */
template <class Shape>
static __global__ void __launch_bounds__(WARPS *WARP, Shape::PASSES == BY_IMAGE ? 0 : OPEN_BLOCKS)
    join_neighbours(const __grid_constant__ gpu_search search, const __grid_constant__ joining job,
                    sheaf_totals *totals) {
    typedef typename Shape::Real Real;
    __shared__ join_stage stages[WARPS];
    join_stage *stage = &stages[block_warp<WARPS>()];
    int32_t group = (int32_t)blockIdx.x * WARPS + block_warp<WARPS>();
    if (!grid_thread())
        count_nonfinite(search, totals);
    if (group >= search.groups || !job.leaves[leaf_of(search, group)])
        return;
    join_sink sink = {};
    sink.search = &search;
    sink.job = &job;
    sink.stage = stage;
    sink.patience = PATIENCE;
    sink.leaf = leaf_of(search, group);
    sink.only_images = Shape::PASSES == BY_IMAGE;
    if (sink.only_images && !may_reach_images(search, sink.leaf))
        return;
    gpu_point<Real> query = load_query<Real>(search, group);
    sink.set = query.xyz[0] == query.xyz[0]
                   ? sheaf_atomic_load(&job.parents[position_in(search, group)])
                   : (int32_t)NOISE;
    bool live = sink.set != NOISE;
    find_sets(&sink, live);
    int64_t tests = walk_group<Shape>(search, sink.leaf, live ? query : no_point<Real>(-1),
                                      &stage->walk, &sink);
    join_held(&sink);
    if (tests && !sheaf_lane())
        sheaf_atomic_add(&totals->tests, tests);
}

template <passes PASSES>
static sheaf_status launch_join(sheaf_context *ctx, const gpu_search &search, const joining &job,
                                sheaf_totals *totals) {
    return sheaf_launch(ctx,
                        ball_is_float32(search) ? join_neighbours<balls<float, PASSES>>
                                                : join_neighbours<balls<double, PASSES>>,
                        sheaf_greatest(search.groups, 1) * WARP, WARPS * WARP, search, job, totals);
}

sheaf_status sheaf_join_gpu(sheaf_context *ctx, const sheaf_search *search, const joining *job,
                            sheaf_totals *totals) {
    gpu_search on_gpu = gpu_search_of(search);
    int mark = ctx->scratch_count;
    SHEAF_TRY(sheaf_list_twigs_gpu(ctx, &on_gpu));
    SHEAF_TRY(launch_join<BY_CLOUD>(ctx, on_gpu, *job, totals));
    if (search->scope.lattice.periodic)
        SHEAF_TRY(launch_join<BY_IMAGE>(ctx, on_gpu, *job, totals));
    sheaf_scratch_release(ctx, mark);
    return SHEAF_OK;
}
