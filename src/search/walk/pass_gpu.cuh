/* A search that is not plain. A group of queries makes a pass over the tree for each cloud that it
 * has queries of, and for each image of that cloud that they reach. */
#ifndef SHEAF_SEARCH_WALK_PASS_GPU_CUH
#define SHEAF_SEARCH_WALK_PASS_GPU_CUH

#include "search/nearest/bounded_gpu.cuh"
#include "search/walk/walk_gpu.cuh"

/* One for each warp, in shared memory. */
struct scope_stage {
    union {
        walk_stage balls;
        probe_stage probes;
    };
    offers offered;
};

/* These return this lane's share of the tests. `mine` says whether its query takes part. */
template <class Real, class Sink>
SHEAF_INLINE int64_t pass_balls(const gpu_search &search, const pass_limits &limits, bool mine,
                                walk_stage *stage, Sink *sink) {
    gpu_point<Real> query = load_point<Real>(search.queries, limits.position);
    query = mine ? query : no_point<Real>(-1);
    uint32_t tested = walk_balls(search, limits, limits.position / WARP, query, stage, sink);
    return mine ? tested : 0;
}

template <bool BOUNDED, class Sink>
SHEAF_INLINE int64_t pass_probes(const gpu_search &search, const pass_limits &limits, bool mine,
                                 bool unshifted_too, const sheaf_bound *bound, probe_stage *stage,
                                 Sink *sink) {
    const sheaf_scope *scope = limits.scope;
    probe_walk<BOUNDED> w = {limits, stage, {}, bound, limits.position / WARP, 0, 0};
    if (mine)
        sheaf_query_load(scope, limits.position, &w.query);
#pragma unroll
    for (int a = 0; a < 3; a++) {
        stage->at[a][sheaf_lane()] = w.query.at[a];
        stage->upper[a][sheaf_lane()] = w.query.upper[a];
    }
    __syncwarp();
    int64_t tests = 0;
    sheaf_images images = sheaf_images_start();
    for (bool more = unshifted_too;; more = true) {
        while (more && sheaf_images_next(&scope->lattice, &images, &w.limits.pass.image)) {
            w.idle_below = mine ? 0 : SHEAF_MAX_LEVELS;
            w.tests = 0;
            sink_image(sink, w.limits.pass.image);
            descend(search, &w, sink);
            tests += w.tests;
        }
        if (!scope->lattice.periodic)
            return tests;
        sheaf_reach reach = reach_of(&w, mine);
        if (!sheaf_images_widen(scope, &reach, &images))
            return tests;
    }
}

/* Searches for the queries of a leaf that are `wanted`, which are finite. `bound` is this lane's,
 * if BOUNDED. OPEN promises equal balls and no images. Returns the number of tests. */
template <class Real, bool BOUNDED, bool OPEN = false, class Sink>
SHEAF_INLINE int64_t walk_scope(const scoped_search &search, int32_t leaf, bool wanted,
                                const sheaf_bound *bound, scope_stage *stage, Sink *sink) {
    const sheaf_scope *scope = &search.scope;
    int32_t position = leaf * WARP + (int)sheaf_lane();
    int32_t id = sheaf_view_id(&scope->queries, position);
    int32_t own_cloud = wanted ? sheaf_view_cloud(&scope->queries, position) : -1;
    int64_t tests = 0;
    for (uint32_t left = __ballot_sync(ALL_LANES, wanted); left;) {
        int32_t cloud = __shfl_sync(ALL_LANES, own_cloud, take_highest(&left));
        bool mine = own_cloud == cloud;
        left &= ~__ballot_sync(ALL_LANES, mine);
        pass_limits limits = {scope, sheaf_pass_of(scope, cloud, leaf), &stage->offered, position,
                              id};
        if (limits.pass.first >= limits.pass.end)
            continue;
        bool balls = OPEN || (!BOUNDED && sheaf_balls_are_equal(scope));
        if constexpr (!BOUNDED) {
            sink_image(sink, limits.pass.image);
            if (balls)
                tests += pass_balls<Real>(search, limits, mine, &stage->balls, sink);
        }
        __syncwarp(); /* The two walks share the stage. */
        if (!OPEN && (!balls || scope->lattice.periodic))
            tests +=
                pass_probes<BOUNDED>(search, limits, mine, !balls, bound, &stage->probes, sink);
        __syncwarp();
    }
    return sheaf_warp_sum(tests);
}

#endif
