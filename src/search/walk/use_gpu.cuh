/* The GPU's side of use.h, which includes it. A block is one warp, and a worker. */
#ifndef SHEAF_SEARCH_WALK_USE_GPU_CUH
#define SHEAF_SEARCH_WALK_USE_GPU_CUH

#include "search/walk/pass_gpu.cuh"

static_assert((int)SHEAF_GPU_LANES == (int)WARP, "a lane has a number");

/* The blocks of a kernel with no images that must fit a processor, which limits their registers. No
 * architecture allows fewer. */
enum { OPEN_BLOCKS = 16 };

/* What a use is given for a hit. */
enum hit_form { HIT_POSITION, HIT_POINT };

/* The candidates of one call of sink_hits, in shared memory. */
template <hit_form FORM>
struct hit_stage {
    int32_t positions[WARP];
};

template <>
struct hit_stage<HIT_POINT> {
    double points[3][WARP];
};

template <class Use>
struct use_sink {
    static constexpr taking TAKES = RUNS;
    const gpu_search *search;
    const typename Use::job *job;
    hit_stage<Use::FORM> *stage;
    sheaf_query query;
    typename Use::state state;
    sheaf_image image;
    int64_t found;
};

template <class Use>
SHEAF_INLINE void sink_image(use_sink<Use> *sink, const sheaf_image &image) {
    sink->image = image;
}

template <class Use>
SHEAF_INLINE uint32_t sink_prune(use_sink<Use> *sink, int, int32_t, uint32_t enter) {
    return __all_sync(ALL_LANES, sink->query.satisfied) ? 0 : enter;
}

template <hit_form FORM>
SHEAF_INLINE void offer(const gpu_tree &, hit_stage<FORM> *stage, int32_t position) {
    stage->positions[sheaf_lane()] = position;
}

SHEAF_INLINE void offer(const gpu_tree &tree, hit_stage<HIT_POINT> *stage, int32_t position) {
    if ((uint32_t)position >= (uint32_t)tree.count)
        return;
    gpu_point<double> point = load_point<double>(tree, position);
#pragma unroll
    for (int a = 0; a < 3; a++)
        stage->points[a][sheaf_lane()] = point.xyz[a];
}

template <class Use>
SHEAF_INLINE void use_hit(use_sink<Use> *sink, int candidate) {
    const sheaf_scope *scope = &sink->search->scope;
    const hit_stage<Use::FORM> *stage = sink->stage;
    if constexpr (Use::FORM == HIT_POSITION) {
        Use::hit(scope, sink->job, &sink->query, &sink->state, stage->positions[candidate],
                 &sink->image);
    } else {
        double point[3] = {stage->points[0][candidate], stage->points[1][candidate],
                           stage->points[2][candidate]};
        Use::hit(scope, sink->job, &sink->query, &sink->state, point, &sink->image);
    }
}

template <class Use>
SHEAF_INLINE void sink_hits(use_sink<Use> *sink, uint32_t mask, int32_t position) {
    offer(sink->search->tree, sink->stage, position);
    __syncwarp();
    for (uint32_t left = mask; left;)
        use_hit(sink, take_highest(&left));
    sink->found += __popc(mask);
    __syncwarp(); /* Everyone has read the stage. */
}

template <class Use>
SHEAF_INLINE void sink_run(use_sink<Use> *sink, sheaf_run run, bool mine) {
    if (mine) {
        sink->found += run.count;
        Use::run(&sink->search->scope, sink->job, &sink->query, &sink->state, run, &sink->image);
    }
}

SHEAF_INLINE void add_to_totals(sheaf_totals *totals, int64_t found, int64_t tests) {
    int64_t all = sheaf_warp_sum(found), most = sheaf_warp_max(found);
    if (sheaf_lane())
        return;
    sheaf_atomic_add(&totals->needed, all);
    sheaf_atomic_add(&totals->tests, tests);
    if (most > sheaf_atomic_load(&totals->max_row))
        sheaf_atomic_max(&totals->max_row, most);
}

template <class Use, class Shape>
static __global__ void __launch_bounds__(WARP, Shape::PASSES == BY_IMAGE ? 0 : OPEN_BLOCKS)
    use_hits(const __grid_constant__ gpu_search search,
             const __grid_constant__ typename Use::job job, sheaf_totals *totals,
             const bool *leaves) {
    typedef typename Shape::Real Real;
    __shared__ walk_stage stage;
    __shared__ hit_stage<Use::FORM> hits;
    if (totals && !grid_thread())
        count_nonfinite(search, totals);
    for (int32_t group = (int32_t)blockIdx.x; group < search.groups; group += gridDim.x) {
        int32_t position = position_in(search, group), leaf = leaf_of(search, group);
        if (leaves && !leaves[leaf])
            continue;
        /* Adding a negative zero changes no number, so with no images the compiler drops it. */
        use_sink<Use> sink = {&search, &job, &hits, {}, {}, {0, {-0.0, -0.0, -0.0}}, 0};
        sink.query.lane_number = (int32_t)grid_thread();
        bool wanted = is_finite_member(search, group);
        if (wanted) {
            sheaf_query_load(&search.scope, position, &sink.query);
            wanted = Use::begin(&search.scope, &job, &sink.query, &sink.state);
        }
        sink.query.satisfied |= !wanted;
        int64_t tests = walk_group<Shape>(
            search, leaf, wanted ? load_point<Real>(search.queries, position) : no_point<Real>(-1),
            &stage, &sink);
        if (wanted) {
            /* Read again, so that what only `end` needs takes no registers during the walk. */
            if (Use::FORM == HIT_POINT)
                sheaf_query_load(&search.scope, position, &sink.query);
            Use::end(&search.scope, &job, &sink.query, &sink.state);
        }
        if (totals && __any_sync(ALL_LANES, wanted))
            add_to_totals(totals, sink.found, tests);
    }
}

template <class Use>
static sheaf_status launch_use(sheaf_context *ctx, const sheaf_search *search,
                               const typename Use::job *job, sheaf_use_plan plan) {
    gpu_search on_gpu = gpu_search_of(search);
    if (plan.workers) { /* Smaller groups would only take turns. */
        on_gpu.group_bits = on_gpu.compact_bits = WARP_BITS;
        on_gpu.groups = on_gpu.queries.leaves;
    }
    auto kernel = use_hits<Use, balls<double, BY_IMAGE>>;
    if (!on_gpu.scope.lattice.periodic)
        kernel = ball_is_float32(on_gpu) ? use_hits<Use, balls<float, BY_CLOUD>>
                                         : use_hits<Use, balls<double, BY_CLOUD>>;
    else if (ball_is_float32(on_gpu))
        kernel = use_hits<Use, balls<float, BY_IMAGE>>;
    int mark = ctx->scratch_count;
    SHEAF_TRY(sheaf_list_twigs_gpu(ctx, &on_gpu));
    int64_t workers = sheaf_greatest(on_gpu.groups, 1);
    workers = plan.workers ? sheaf_least(plan.workers, workers) : workers;
    SHEAF_TRY(
        sheaf_launch(ctx, kernel, workers * WARP, WARP, on_gpu, *job, plan.totals, plan.leaves));
    sheaf_scratch_release(ctx, mark);
    return SHEAF_OK;
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SHEAF_STEP_OF_(name, step)                                                                 \
    template <class... Arguments>                                                                  \
    SHEAF_INLINE auto step(Arguments... arguments) {                                               \
        return name##_##step(arguments...);                                                        \
    }

#define SHEAF_USE_AS_(name, Job, State, form)                                                      \
    struct name##_use {                                                                            \
        typedef Job job;                                                                           \
        typedef State state;                                                                       \
        static constexpr hit_form FORM = form;                                                     \
        SHEAF_STEP_OF_(name, begin)                                                                \
        SHEAF_STEP_OF_(name, hit)                                                                  \
        SHEAF_STEP_OF_(name, run)                                                                  \
        SHEAF_STEP_OF_(name, end)                                                                  \
    };                                                                                             \
    extern "C" sheaf_status sheaf_##name##_gpu(sheaf_context *ctx, const sheaf_search *search,     \
                                               const Job *job, sheaf_use_plan plan) {              \
        return launch_use<name##_use>(ctx, search, job, plan);                                     \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define SHEAF_USE_WITH_RUNS(name, Job, State) SHEAF_USE_AS_(name, Job, State, HIT_POSITION)
#define SHEAF_USE_WITH_POINTS(name, Job, State) SHEAF_USE_AS_(name, Job, State, HIT_POINT)

#endif
