/* The GPU's side of use.h, which includes it. A block is one warp, and a team. */
#ifndef SHEAF_SEARCH_USE_GPU_CUH
#define SHEAF_SEARCH_USE_GPU_CUH

#include "search/pass_gpu.cuh"

/* Lanes that use the same slot then use different banks. */
enum { SHEAF_SLOT_STEP = WARP };
static_assert((int)SHEAF_GPU_SEATS == (int)WARP, "a lane has a seat");

extern __shared__ __align__(16) unsigned char dynamic_shared[];

template <class Use>
struct use_sink {
    static constexpr bool TAKES_RUNS = Use::RUNS, TAKES_WHOLE_NODES = Use::RUNS;
    const sheaf_scope *scope;
    const typename Use::job *job;
    int32_t *offered; /* Shared. */
    sheaf_asker asker;
    typename Use::state state;
    sheaf_image image;
    int64_t found;
};

template <class Use>
SHEAF_INLINE void sink_image(use_sink<Use> *sink, const sheaf_image &image) {
    sink->image = image;
}

template <class Use>
SHEAF_INLINE void sink_hits(use_sink<Use> *sink, uint32_t mask, int32_t position) {
    sink->offered[sheaf_lane()] = position;
    __syncwarp();
    if constexpr (Use::BOUNDED) {
        for (uint32_t left = mask; left;) {
            double vector[3];
            sheaf_slot hit = {0, sink->offered[take_highest(&left)], sink->image.code};
            hit.d2 = sheaf_vector_to(sink->scope, sink->asker.query.at, hit.position, &sink->image,
                                     vector);
            Use::hit(sink->scope, sink->job, &sink->asker, &sink->state, hit);
        }
        if (mask)
            Use::settle(sink->scope, sink->job, &sink->asker, &sink->state);
    } else {
        sink->found += __popc(mask);
        while (mask)
            Use::hit(sink->scope, sink->job, &sink->asker, &sink->state,
                     sink->offered[take_highest(&mask)], &sink->image);
    }
    __syncwarp(); /* Everyone has read `offered`. */
}

template <class Use>
SHEAF_INLINE void sink_run(use_sink<Use> *sink, sheaf_run run, bool mine) {
    if (mine) {
        sink->found += run.count;
        Use::run(sink->scope, sink->job, &sink->asker, &sink->state, run, &sink->image);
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

template <class Use, class Real>
static __global__ void __launch_bounds__(WARP)
    use_hits(const __grid_constant__ scoped_search search,
             const __grid_constant__ typename Use::job job, sheaf_totals *totals) {
    __shared__ scope_stage<Real> stage;
    __shared__ int32_t offered[WARP];
    if (totals && !grid_thread())
        count_nonfinite(search, totals);
    for (int32_t leaf = (int32_t)blockIdx.x; leaf < search.queries.leaves; leaf += gridDim.x) {
        int32_t position = leaf * WARP + (int)sheaf_lane();
        use_sink<Use> sink = {&search.scope, &job, offered, {}, {}, {}, 0};
        sink.asker.seat = (int32_t)grid_thread();
        sink.asker.slots = (sheaf_slot *)dynamic_shared + sheaf_lane();
        bool wanted = position < *search.queries.finite;
        if (wanted) {
            sink.asker.query = sheaf_query_of(&search.scope, position);
            wanted = Use::begin(&search.scope, &job, &sink.asker, &sink.state);
        }
        int64_t tests =
            walk_scope<Use::BOUNDED>(search, leaf, wanted, &sink.asker.query.bound, &stage, &sink);
        if (wanted)
            Use::end(&search.scope, &job, &sink.asker, &sink.state);
        if (totals)
            add_to_totals(totals, sink.found, tests);
    }
}

template <class Use>
static sheaf_status launch_use(sheaf_context *ctx, const sheaf_search *search,
                               const typename Use::job *job, sheaf_use_plan plan) {
    scoped_search scoped = scoped_search_of(search, true);
    auto kernel = use_hits<Use, double>;
    if constexpr (!Use::BOUNDED)
        kernel = in_float32(scoped) ? use_hits<Use, float> : kernel;
    int64_t teams = sheaf_greatest(scoped.queries.leaves, 1);
    teams = plan.teams ? sheaf_least(plan.teams, teams) : teams;
    return sheaf_launch_sharing(ctx, kernel, teams * WARP, WARP,
                                (size_t)plan.slots * WARP * sizeof(sheaf_slot), scoped, *job,
                                plan.totals);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define SHEAF_STEP_OF_(name, step)                                                                 \
    template <class... Arguments>                                                                  \
    SHEAF_INLINE auto step(Arguments... arguments) {                                               \
        return name##_##step(arguments...);                                                        \
    }

#define SHEAF_USE_AS_(name, Job, State, runs, bounded)                                             \
    struct name##_use {                                                                            \
        typedef Job job;                                                                           \
        typedef State state;                                                                       \
        static constexpr bool RUNS = runs, BOUNDED = bounded;                                      \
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

#define SHEAF_USE_WITH_RUNS(name, Job, State) SHEAF_USE_AS_(name, Job, State, true, false)
#define SHEAF_USE_WITH_BOUNDS(name, Job, State) SHEAF_USE_AS_(name, Job, State, false, true)

#endif
