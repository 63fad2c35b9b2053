/* The GPU's side of use.h, which includes it. A block is one warp, and a worker. */
#ifndef SHEAF_SEARCH_WALK_USE_GPU_CUH
#define SHEAF_SEARCH_WALK_USE_GPU_CUH

#include "search/walk/pass_gpu.cuh"

/* Lanes that use the same slot then use different banks. */
enum { SHEAF_SLOT_STEP = WARP };
static_assert((int)SHEAF_GPU_LANES == (int)WARP, "a lane has a number");

/* The blocks of an open kernel that must fit a processor, which limits their registers. No
 * architecture allows fewer. */
enum { OPEN_BLOCKS = 16 };

extern __shared__ __align__(16) unsigned char dynamic_shared[];

/* What a use is given for a hit. */
enum hit_form { HIT_POSITION, HIT_POINT, HIT_SLOT };

/* The candidates of one call of sink_hits, in shared memory. */
template <hit_form FORM>
struct hit_stage {
    int32_t positions[WARP];
};

template <>
struct hit_stage<HIT_POINT> {
    double points[3][WARP];
};

/* OPEN says that the scope is_open. */
template <class Use, bool OPEN>
struct use_sink {
    static constexpr bool TAKES_RUNS = Use::FORM != HIT_SLOT, TAKES_WHOLE_NODES = TAKES_RUNS,
                          TAKES_WHOLE_TWIGS = false;
    const scoped_search *search;
    const typename Use::job *job;
    hit_stage<Use::FORM> *stage;
    sheaf_query query;
    typename Use::state state;
    sheaf_image image;
    int64_t found;
};

/* Equal balls with no images. Their kernel leaves out the other walk, and needs fewer registers. */
static inline bool is_open(const sheaf_scope *scope) {
    return sheaf_balls_are_equal(scope) && !scope->lattice.periodic;
}

template <class Use, bool OPEN>
SHEAF_INLINE void sink_image(use_sink<Use, OPEN> *sink, const sheaf_image &image) {
    /* Adding a negative zero changes no number, so the compiler drops it. */
    sink->image = OPEN ? sheaf_image{0, {-0.0, -0.0, -0.0}} : image;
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

template <class Use, bool OPEN>
SHEAF_INLINE void use_hit(use_sink<Use, OPEN> *sink, int candidate) {
    const sheaf_scope *scope = &sink->search->scope;
    const hit_stage<Use::FORM> *stage = sink->stage;
    if constexpr (Use::FORM == HIT_POSITION) {
        Use::hit(scope, sink->job, &sink->query, &sink->state, stage->positions[candidate],
                 &sink->image);
    } else if constexpr (Use::FORM == HIT_POINT) {
        double point[3] = {stage->points[0][candidate], stage->points[1][candidate],
                           stage->points[2][candidate]};
        Use::hit(scope, sink->job, &sink->query, &sink->state, point, &sink->image);
    } else {
        double vector[3];
        sheaf_slot hit = {0, stage->positions[candidate], sink->image.code};
        hit.d2 = sheaf_vector_to(scope, sink->query.at, hit.position, &sink->image, vector);
        Use::hit(scope, sink->job, &sink->query, &sink->state, hit);
    }
}

template <class Use, bool OPEN>
SHEAF_INLINE void sink_hits(use_sink<Use, OPEN> *sink, uint32_t mask, int32_t position) {
    offer(sink->search->tree, sink->stage, position);
    __syncwarp();
    for (uint32_t left = mask; left;)
        use_hit(sink, take_highest(&left));
    if constexpr (Use::FORM != HIT_SLOT)
        sink->found += __popc(mask);
    else if (mask)
        Use::settle(&sink->search->scope, sink->job, &sink->query, &sink->state);
    __syncwarp(); /* Everyone has read the stage. */
}

template <class Use, bool OPEN>
SHEAF_INLINE void sink_run(use_sink<Use, OPEN> *sink, sheaf_run run, bool mine) {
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

template <class Use, class Real, bool OPEN>
static __global__ void __launch_bounds__(WARP, OPEN ? OPEN_BLOCKS : 0)
    use_hits(const __grid_constant__ scoped_search search,
             const __grid_constant__ typename Use::job job, sheaf_totals *totals) {
    __shared__ scope_stage stage;
    __shared__ hit_stage<Use::FORM> hits;
    if (totals && !grid_thread())
        count_nonfinite(search, totals);
    for (int32_t group = (int32_t)blockIdx.x; group < search.groups; group += gridDim.x) {
        int32_t position = position_in(search, group);
        use_sink<Use, OPEN> sink = {&search, &job, &hits, {}, {}, {}, 0};
        sink.query.lane_number = (int32_t)grid_thread();
        sink.query.slots = (sheaf_slot *)dynamic_shared + sheaf_lane();
        bool wanted = is_finite_member(search, group);
        if (wanted) {
            sheaf_query_load(&search.scope, position, &sink.query);
            wanted = Use::begin(&search.scope, &job, &sink.query, &sink.state);
        }
        int64_t tests = walk_scope<Real, Use::FORM == HIT_SLOT, OPEN>(
            search, leaf_of(search, group), wanted, &sink.query.bound, &stage, &sink);
        if (wanted) {
            /* Read again, so that what only `end` needs takes no registers during the walk. */
            if (Use::FORM == HIT_POINT)
                sheaf_query_load(&search.scope, position, &sink.query);
            Use::end(&search.scope, &job, &sink.query, &sink.state);
        }
        if (totals)
            add_to_totals(totals, sink.found, tests);
    }
}

template <class Use>
static sheaf_status launch_use(sheaf_context *ctx, const sheaf_search *search,
                               const typename Use::job *job, sheaf_use_plan plan) {
    scoped_search scoped = scoped_search_of(search, true);
    if (plan.workers) { /* Smaller groups would only take turns. */
        scoped.group_bits = scoped.compact_bits = WARP_BITS;
        scoped.groups = scoped.queries.leaves;
    }
    auto kernel = use_hits<Use, double, false>;
    if constexpr (Use::FORM != HIT_SLOT) {
        if (is_open(&scoped.scope))
            kernel = in_float32(scoped) ? use_hits<Use, float, true> : use_hits<Use, double, true>;
        else if (in_float32(scoped))
            kernel = use_hits<Use, float, false>;
    }
    int64_t workers = sheaf_greatest(scoped.groups, 1);
    workers = plan.workers ? sheaf_least(plan.workers, workers) : workers;
    return sheaf_launch_as(
        ctx, kernel, {workers * WARP, WARP, (size_t)plan.slots * WARP * sizeof(sheaf_slot), false},
        scoped, *job, plan.totals);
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
        SHEAF_STEP_OF_(name, settle)                                                               \
        SHEAF_STEP_OF_(name, end)                                                                  \
    };                                                                                             \
    extern "C" sheaf_status sheaf_##name##_gpu(sheaf_context *ctx, const sheaf_search *search,     \
                                               const Job *job, sheaf_use_plan plan) {              \
        return launch_use<name##_use>(ctx, search, job, plan);                                     \
    }
// NOLINTEND(bugprone-macro-parentheses)

#define SHEAF_USE_WITH_RUNS(name, Job, State) SHEAF_USE_AS_(name, Job, State, HIT_POSITION)
#define SHEAF_USE_WITH_POINTS(name, Job, State) SHEAF_USE_AS_(name, Job, State, HIT_POINT)
#define SHEAF_USE_WITH_BOUNDS(name, Job, State) SHEAF_USE_AS_(name, Job, State, HIT_SLOT)

#endif
