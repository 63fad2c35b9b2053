/* A few nearest points in open space, chosen from top-k lists. A query whose top-k list ends in a
 * tie is left to the steps of nearest_steps.h, as is every other kind of search. */
#include "search/nearest/nearest_steps.h"
#include "search/nearest/top_k_gpu.cuh"

/* The places on a top-k list beyond those wanted. Two let a pair tie for the last. */
enum { SPARE_PLACES = 2 };

/* Sorts the exact hits of a top-k list into the slots. Returns false if it may lack one. */
template <int SIZE>
SHEAF_INLINE bool settle_top_k(const sheaf_scope *scope, const rough_hit list[SIZE],
                               sheaf_query *query, chosen *state) {
    float last_wanted = list[SIZE - SPARE_PLACES - 1].square;
    if (!is_surely_nearer(last_wanted, list[SIZE - 1].square))
        return false;
    /* Only a constant can index a register, so the hits go through the slots, where none is
     * overwritten before its turn. */
    int listed = 0;
#pragma unroll
    for (int i = 0; i < SIZE - 1; i++)
        if (list[i].square >= 0 && !is_surely_nearer(last_wanted, list[i].square))
            query->slots[listed++ * SHEAF_SLOT_STEP].position = list[i].position;
    for (int i = 0; i < listed; i++) {
        int32_t position = query->slots[i * SHEAF_SLOT_STEP].position;
        add_to_slots(scope, query->slots, state,
                     {sheaf_entry_at(scope, query->at, position, 0).d2, position, 0});
    }
    return true;
}

/* Rows lie at random places, so neighbouring lanes write neighbouring entries. */
template <int MOST>
SHEAF_INLINE void write_rows(const sheaf_scope *scope, const choosing *job, int32_t leaf,
                             const sheaf_slot *slots, const chosen &state) {
    for (int turn = (int)sheaf_lane(); turn < MOST * WARP; turn += WARP) {
        int owner = turn / MOST, i = turn % MOST;
        int64_t start = __shfl_sync(ALL_LANES, state.extent.start, owner);
        if (i >= __shfl_sync(ALL_LANES, (int)state.held, owner))
            continue;
        double query[3] = {0, 0, 0};
        if (job->fill.columns.data[SHEAF_VECTORS])
            sheaf_view_point(&scope->queries, leaf * WARP + owner, query);
        int32_t id = job->fill.columns.data[SHEAF_SHIFTS]
                         ? sheaf_view_id(&scope->queries, leaf * WARP + owner)
                         : 0;
        emit_hit(scope, &job->fill, query, id, start + i, slots[i * SHEAF_SLOT_STEP + owner]);
    }
}

/* Makes a pass for each cloud that the leaf has queries of. */
template <class Real, int SIZE>
SHEAF_INLINE void fill_top_k(const gpu_search &search, top_k_walk<Real, SIZE> *w, int32_t position,
                             int wanted) {
#pragma unroll
    for (int i = 0; i < SIZE; i++)
        w->list[i] = {i < SIZE - SPARE_PLACES - wanted ? -1 : INFINITY, 0};
    for_each_cloud(search, position / WARP, wanted, [&](const sheaf_pass &pass, bool mine) {
        w->pass = pass;
        walk_top_k(search, w, position, mine);
    });
}

/* A block is one warp. A row's length is known, and its points are the nearest whatever the radius.
 */
template <class Real, int MOST>
static __global__ void __launch_bounds__(WARP)
    choose_top_k(const __grid_constant__ gpu_search search, const __grid_constant__ choosing job,
                 bool *ties) {
    enum { SIZE = MOST + SPARE_PLACES };
    __shared__ union {
        top_k_stage<Real> walk;
        sheaf_slot slots[(SIZE - 1) * SHEAF_SLOT_STEP];
    } stage;
    const sheaf_scope *scope = &search.scope;
    int32_t group = (int32_t)blockIdx.x, position = position_in(search, group);
    bool member = is_finite_member(search, group);
    chosen state = {};
    if (member && (!job.wanted || job.wanted[position]))
        state.extent = sheaf_row_extent(&job.fill, sheaf_view_id(&scope->queries, position));
    if (member && !state.extent.length)
        ties[position] = false;
    if (!__any_sync(ALL_LANES, state.extent.length))
        return;
    top_k_walk<Real, SIZE> w = {};
    w.stage = &stage.walk;
    fill_top_k(search, &w, position, (int)state.extent.length);
    __syncwarp(); /* The slots take the place of the queues. */

    bool tied = false;
    if (state.extent.length) {
        sheaf_query query = {};
        sheaf_query_load(scope, position, &query);
        query.slots = stage.slots + sheaf_lane();
        tied = !settle_top_k<SIZE>(scope, w.list, &query, &state);
        if (!tied && job.sort == SHEAF_SORT_INDEX)
            choose_end(scope, &job, &query, &state);
    }
    if (state.extent.length)
        ties[position] = tied;
    __syncwarp(); /* Other lanes read these slots. */
    if (job.sort != SHEAF_SORT_INDEX)
        write_rows<MOST>(scope, &job, position / WARP, stage.slots, state);
}

template <int MOST>
static sheaf_status launch(sheaf_context *ctx, const gpu_search &search, const choosing &job,
                           bool *ties) {
    bool wide = !points_are_float32(search);
    return sheaf_launch(ctx, wide ? choose_top_k<double, MOST> : choose_top_k<float, MOST>,
                        (int64_t)search.groups * WARP, WARP, search, job, ties);
}

sheaf_status sheaf_choose_few_gpu(sheaf_context *ctx, const sheaf_search *search, choosing *job) {
    const sheaf_scope *scope = &search->scope;
    if (job->k > WARP || scope->cell.lattice.periodic || sheaf_has_pair_rule(scope) ||
        sheaf_scope_filters(scope))
        return SHEAF_OK;
    gpu_search on_gpu = gpu_search_of(search);
    size_t bytes = (size_t)sheaf_greatest(on_gpu.queries.count, 1) * sizeof(bool);
    bool *tied = (bool *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "the search");
    if (!tied)
        return SHEAF_ERROR_MEMORY;
    auto launch_for_k = job->k <= WARP / 4   ? launch<WARP / 4>
                        : job->k <= WARP / 2 ? launch<WARP / 2>
                                             : launch<WARP>;
    SHEAF_TRY(launch_for_k(ctx, on_gpu, *job, tied));
    job->wanted = tied;
    return SHEAF_OK;
}
