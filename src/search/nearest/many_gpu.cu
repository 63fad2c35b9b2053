/* Rows of any number of nearest, by the walk of many_gpu.cuh. A long row takes several rounds, each
 * of which selects the points that follow those of the last, so no row needs any scratch. A row by
 * index first takes the rounds by distance, only to learn its farthest point. */
#include "search/nearest/many_gpu.cuh"

#include "search/summary.h"

enum { WARPS = 4, LONGEST_ROUND = 256, NO_BOUND = NO_KEY - 1 };

/* Readies the stage for a walk that starts with no shift, after the `last` point or from the first.
 * `farthest` stays if the order is by index. */
SHEAF_INLINE void begin_round(query_stage *stage, sheaf_sort sort, bool goes_on) {
    __syncwarp(); /* Everyone has read the stage. */
    if (!sheaf_lane()) {
        const sheaf_slot none = {0, NO_POSITION, 0};
        if (sort != SHEAF_SORT_INDEX || !goes_on)
            stage->farthest = sort == SHEAF_SORT_INDEX ? stage->last : none;
        stage->sort = sort;
        stage->floor = goes_on ? stage->last : none;
        stage->highest = none;
        stage->pass.image = {0, {0, 0, 0}};
        stage->images = sheaf_images_start();
        stage->images.next[0]++;
    }
    __syncwarp();
}

/* A bound that most likely leaves the round enough points, and so spares it the far ones. A first
 * round goes by the last query, which was near, and allows for the scatter of its farthest point.
 */
template <class Real>
SHEAF_INLINE int32_t guess_bound(const query_stage *stage, int wanted, uint32_t done) {
    const float growth =
        done ? 1.25f * (float)wanted / (float)done + 0.01f : 2 / sqrtf((float)wanted);
    const double square = done ? stage->floor.d2 : stage->first_square;
    return leading_bits((Real)(square * (1 + growth))) + 2 * KEY_SLACK<Real>;
}

template <class Real>
SHEAF_INLINE void count_row(const gpu_search &search, const nearest_job &job, list_room room,
                            uint32_t most) {
    begin_round(stage_in(room), SHEAF_SORT_DISTANCE, false);
    const int count = list_candidates<Real>(search, room, (int)most, NO_BOUND, true).count;
    if (!sheaf_lane())
        end_count(search, job, stage_in(room)->position, (uint32_t)count);
}

template <class Real>
SHEAF_INLINE void fill_row(const gpu_search &search, const nearest_job &job, list_room room,
                           sheaf_extent extent) {
    query_stage *stage = stage_in(room);
    sheaf_sort sort = SHEAF_SORT_DISTANCE;
    bool guesses = true;
    for (uint32_t done = 0;;) {
        const int wanted = (int)min(extent.length - done, (uint32_t)LONGEST_ROUND);
        begin_round(stage, sort, done);
        const int32_t bound = guesses && sort == SHEAF_SORT_DISTANCE
                                  ? guess_bound<Real>(stage, wanted, done)
                                  : NO_BOUND;
        const candidate_list list = list_candidates<Real>(search, room, wanted, bound, false);
        guesses = bound == NO_BOUND || (list.count >= wanted && list.bound < bound);
        if (!guesses)
            continue;
        for_each_ranked<Real>(
            search, list, wanted, [&](int rank, const sheaf_entry &entry, bool live) {
                if (sort == job.sort)
                    put_entry<ANY_COLUMNS>(&search.scope, job.fill.columns, &stage->vectors,
                                           stage->position, extent.start + done + rank, entry,
                                           live && rank < wanted);
            });
        if (!done && sort == SHEAF_SORT_DISTANCE && !sheaf_lane())
            stage->first_square = stage->last.d2;
        done += (uint32_t)wanted;
        if (done < extent.length)
            continue;
        if (sort == job.sort)
            return;
        sort = job.sort;
        done = 0;
    }
}

/* A block takes `each` consecutive queries for each of its warps, and deals them out in turn, so
 * that the warps meet the same leaves at the same time. */
template <class Real, bool COUNTS>
static __global__ void __launch_bounds__(WARPS *WARP, sizeof(Real) == sizeof(float) ? 8 : 6)
    find_many(const __grid_constant__ gpu_search search, const __grid_constant__ nearest_job job,
              list_room room, int each) {
    const int warp = block_warp<WARPS>();
    const int64_t mine = ((int64_t)blockIdx.x * each + sheaf_lane()) * WARPS + warp;
    const int32_t position = (int32_t)sheaf_least(mine, search.queries.count);
    const sheaf_extent extent =
        (int)sheaf_lane() < each ? extent_at(search, job, position) : sheaf_extent{0, 0};
    room.offset = warp * room_bytes(room);
    query_stage *stage = stage_in(room);
    if (!sheaf_lane())
        stage->first_square = INFINITY;
    for (uint32_t left = __ballot_sync(ALL_LANES, extent.length); left;) {
        const int owner = take_highest(&left);
        __syncwarp(); /* Everyone has read the stage. */
        if ((int)sheaf_lane() == owner) {
            const gpu_point<double> query = load_point<double>(search.queries, position);
            memcpy(stage->at, query.xyz, sizeof stage->at);
            stage->value = sheaf_query_value(&search.scope, position);
            stage->position = position;
            stage->id = query.index;
            stage->pass =
                sheaf_pass_of(&search.scope, sheaf_view_cloud(&search.scope.queries, position), 0);
        }
        const sheaf_extent row = sheaf_detail::from_lane(extent, owner, ALL_LANES);
        if constexpr (COUNTS)
            count_row<Real>(search, job, room, row.length);
        else
            fill_row<Real>(search, job, room, row);
        /* The search has failed, and each short row takes every image. */
        if (COUNTS && job.fell_short && __any_sync(ALL_LANES, sheaf_atomic_load(job.fell_short)))
            return;
    }
}

sheaf_status sheaf_many_nearest_gpu(sheaf_context *ctx, gpu_search search, const nearest_job &job) {
    enum { MOST_EACH = 32, WARPS_A_PROCESSOR = 128 };
    if (!search.scope.box_ids)
        SHEAF_TRY(sheaf_summarise(ctx, &search.scope.tree, NULL, SHEAF_FOLD_LEAST,
                                  &search.scope.box_ids));
    list_room room = {0, 4 * WARP, search.scope.lattice.periodic != 0};
    while (room.capacity < MOST_CANDIDATES && room.capacity < 2 * (int64_t)job.k + WARP)
        room.capacity *= 2;
    const int64_t count = search.queries.count;
    const int each =
        (int)sheaf_least(count / (ctx->gpu->processors * WARPS_A_PROCESSOR) + 1, MOST_EACH);
    auto kernel = job.lengths                  ? find_many<double, true>
                  : points_are_float32(search) ? find_many<float, false>
                                               : find_many<double, false>;
    return sheaf_launch_as(
        ctx, kernel,
        {sheaf_ceil_div(count, each) * WARP, WARPS * WARP, WARPS * room_bytes(room), false}, search,
        job, room, each);
}
