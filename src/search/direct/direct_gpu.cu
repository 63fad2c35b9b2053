/* A warp takes up to 16 queries past every point of their clouds, a tile at a time. The points that
 * the bounds cannot rule out wait in a queue for each query, until there are enough for every lane
 * to put one to the formula. Hits therefore come by rising index.
 *
 * For a few nearest, an earlier sweep finds how far they can be, so that the formula sees few more
 * points than the row has. */
#include "search/direct/direct.h"

#include "rows/emit/lane_sort_gpu.cuh"
#include "rows/emit/regroup.h"
#include "search/direct/nearest_gpu.cuh"
#include "search/direct/pairs_gpu.cuh"
#include "search/shape/rule.h"

#include <float.h>

enum {
    DIRECT_WARPS = 4,
    DIRECT_BLOCKS = 4, /* On each processor, which holds a kernel to 128 registers. */
    QUEUE = 2 * WARP,
    MOST_BOUNDED = 2 * TILE_POINTS, /* The longest row that the earlier sweep can bound. */
    /* Rows that need lists are filled in windows of so many entries, which bounds the scratch. */
    WINDOW = 1 << 23
};

struct direct_job {
    sheaf_scope scope;
    flat_tree tree, queries;
    uint32_t cap; /* Or zero. */
    bool nearest;
    sheaf_sort sort;
    int32_t warp_queries;
};

/* What the holders of a query know of it. */
struct direct_query {
    int32_t index;
    int32_t begin, end; /* The points that it may match. */
    float reach;        /* No hit has a greater lower bound. NaN if it wants none. */
    float sure;         /* A point whose upper bound is at most this is a hit. */
};

struct direct_queues {
    int32_t points[TILE_QUERIES][QUEUE + 1]; /* The odd length spreads them over the banks. */
};

SHEAF_INLINE int64_t first_query(const direct_job &job) {
    return (int64_t)grid_warp() * job.warp_queries;
}

SHEAF_INLINE direct_query held_query(const direct_job &job) {
    const sheaf_scope *scope = &job.scope;
    const int held = query_held_by((int)sheaf_lane());
    int64_t index = first_query(job) + held;
    if (held >= job.warp_queries || index >= job.queries.count)
        return {-1, 0, 0, NAN, NAN};
    direct_query query = {(int32_t)index, 0, 0, NAN, NAN};
    if (isnan(job.queries.norms[index].upper))
        return query;
    int32_t cloud = cloud_of(job.queries, query.index);
    query.begin = scope->half ? query.index : cloud_start(job.tree, cloud);
    query.end = cloud_start(job.tree, cloud + 1);
    double radius = sheaf_own_radius(scope, sheaf_query_value(scope, query.index));
    double sure = sheaf_limit_of(scope, sheaf_sure_radius(scope, radius));
    query.reach = (float)sheaf_limit_of(scope, sheaf_reach_to_any(scope, radius));
    query.sure = sure < (double)INFINITY ? fminf((float)sure, FLT_MAX) : INFINITY;
    return query;
}

/* The points that any of the warp's queries wants. */
struct point_range {
    int64_t begin, end;
};

SHEAF_INLINE point_range range_of(const direct_query &query) {
    bool wants = !isnan(query.reach);
    return {sheaf_warp_min(wants ? query.begin : INT32_MAX), sheaf_warp_max(wants ? query.end : 0)};
}

/* The points of a tile that come before an index. */
SHEAF_INLINE uint32_t points_before(int64_t tile, int32_t index) {
    int32_t count = index - (int32_t)tile;
    return count >= TILE_POINTS ? ~0U : (1U << max(count, 0)) - 1;
}

/* Those that a query may match. */
SHEAF_INLINE uint32_t allowed_in(const direct_job &job, const direct_query &query, int64_t tile) {
    uint32_t self = (uint32_t)(query.index - tile);
    return points_before(tile, query.end) & ~points_before(tile, query.begin) &
           ~(job.scope.exclude_self && self < TILE_POINTS ? 1U << self : 0);
}

/* A square that at least `length` of a query's points are within, or NaN. It keeps the two least
 * upper bounds at each of a tile's 32 places, and takes that rank among them. Bounds are positive,
 * so their bits sort as they do, with NaN last. */
SHEAF_INLINE float bound_nearest(const direct_job &job, const direct_query &query,
                                 uint32_t length) {
    enum { KEYS = 2 * LANE_POINTS };
    uint32_t least[2][KEYS];
#pragma unroll
    for (int i = 0; i < 2 * KEYS; i++)
        least[i / KEYS][i % KEYS] = ~0U;
    const point_range range = range_of(query);
    for (int64_t tile = range.begin; tile < range.end; tile += TILE_POINTS) {
        uint32_t own = allowed_in(job, query, tile);
        const uint32_t allowed[2] = {from_holder(own, 0), from_holder(own, 1)};
        bound_tile(
            job.queries, first_query(job), job.tree, tile, [&](int h, int n, float, float upper) {
                uint32_t key = allowed[h] >> tile_point(n) & 1 ? __float_as_uint(upper) : ~0U;
                order_keys(&least[h][2 * n], &key);
                least[h][2 * n + 1] = min(least[h][2 * n + 1], key);
            });
    }
    uint32_t bound = ~0U;
#pragma unroll
    for (int h = 0; h < 2; h++) {
        sort_in_subwarps<KEYS>(least[h], 4);
        uint32_t rank = from_holder(length, h) - 1, key = 0;
#pragma unroll
        for (uint32_t i = 0; i < KEYS; i++)
            key = max(key, i <= rank % KEYS ? least[h][i] : 0);
        key = __shfl_sync(ALL_LANES, key, (int)(rank / KEYS % 4), 4);
        if ((int)sheaf_lane() % 2 == h)
            bound = key;
    }
    return __uint_as_float(bound);
}

/* Finds the hits of the warp's queries, and returns the points that it has swept.
 *
 * If COUNTS, take_sure(count) gives the holders those that need no formula. The warp calls
 * take(holder, point, square, hit) with a point of one query in each lane. Either may lower the
 * query's reach. */
template <bool COUNTS, class TakeSure, class Take>
SHEAF_INLINE int64_t sweep(const direct_job &job, direct_query *query, direct_queues *queues,
                           TakeSure take_sure, Take take) {
    const sheaf_scope *scope = &job.scope;
    const int lane = (int)sheaf_lane();
    const bool queues_points = lane % 4 < 2; /* One holder of each query does. */
    const point_range range = range_of(*query);
    uint32_t head = 0, tail = 0;
    bool last = range.begin >= range.end;
    int64_t tile = range.begin;
    while (!last) {
        const float reach[2] = {from_holder(query->reach, 0), from_holder(query->reach, 1)};
        const float sure[2] = {from_holder(query->sure, 0), from_holder(query->sure, 1)};
        uint32_t near[2] = {0, 0}, within[2] = {0, 0};
        bound_tile(job.queries, first_query(job), job.tree, tile,
                   [&](int h, int n, float lower, float upper) {
                       near[h] |= lower <= reach[h] ? 1U << tile_point(n) : 0;
                       within[h] |= upper <= sure[h] ? 1U << tile_point(n) : 0;
                   });
        uint32_t open = to_holders(near) & allowed_in(job, *query, tile);
        if (COUNTS) {
            uint32_t hits = to_holders(within) & open;
            take_sure((uint32_t)__popc(hits));
            open &= ~hits;
        }
        for (; queues_points && open; open &= open - 1)
            queues->points[query_held_by(lane)][tail++ % QUEUE] =
                (int32_t)tile + __ffs((int)open) - 1;
        tile += TILE_POINTS;
        last = tile >= range.end || __all_sync(ALL_LANES, isnan(query->reach));

        __syncwarp(); /* The queues have been written. */
        for (uint32_t due;
             (due = __ballot_sync(ALL_LANES, tail - head >= (last ? 1 : (uint32_t)WARP)));) {
            int holder = highest_bit(due);
            uint32_t from = __shfl_sync(ALL_LANES, head, holder);
            uint32_t count = min(__shfl_sync(ALL_LANES, tail, holder) - from, (uint32_t)WARP);
            int32_t index = __shfl_sync(ALL_LANES, query->index, holder);
            int32_t point = queues->points[query_held_by(holder)]
                                          [(from + min((uint32_t)lane, count - 1)) % QUEUE];
            double square = exact_square(job.queries, index, job.tree, point);
            double limit = sheaf_pair_limit(scope, sheaf_query_value(scope, index),
                                            sheaf_point_value(scope, point));
            take(holder, point, square, (uint32_t)lane < count && square <= limit);
            head += lane == holder ? count : 0;
        }
        __syncwarp(); /* And read. */
    }
    return tile - range.begin;
}

/* Whether this lane holds the same query as another. */
SHEAF_INLINE bool holds_with(int holder) {
    return ((int)sheaf_lane() & ~2) == holder;
}

SHEAF_INLINE void count_nonfinite(const flat_tree &tree, int64_t *total) {
    int64_t count = 0;
    for (int64_t i = grid_thread(); i < tree.count; i += (int64_t)gridDim.x * blockDim.x)
        count += isnan(tree.norms[i].upper);
    if (count)
        sheaf_atomic_add(total, count);
}

static __global__ void __launch_bounds__(DIRECT_WARPS *WARP, DIRECT_BLOCKS)
    count_directly(const __grid_constant__ direct_job job, const sheaf_count_pass pass) {
    __shared__ direct_queues queues[DIRECT_WARPS];
    sheaf_totals *totals = pass.totals;
    count_nonfinite(job.tree, &totals->nonfinite_points);
    count_nonfinite(job.queries, &totals->nonfinite_queries);
    direct_query query = held_query(job);
    if (__any_sync(ALL_LANES, sheaf_atomic_load(&totals->cut_short) != 0))
        query.reach = NAN;

    const uint32_t enough = job.nearest ? job.cap : UINT32_MAX;
    uint32_t length = 0;
    auto add = [&](uint32_t hits) {
        length = min(length + hits, enough);
        query.reach = length == enough ? NAN : query.reach;
    };
    int64_t swept = sweep<true>(job, &query, &queues[block_warp<DIRECT_WARPS>()], add,
                                [&](int holder, int32_t, double, bool hit) {
                                    uint32_t hits = __ballot_sync(ALL_LANES, hit);
                                    add(holds_with(holder) ? (uint32_t)__popc(hits) : 0);
                                });
    bool writes = sheaf_lane() % 4 < 2 && query.index >= 0;
    if (writes)
        pass.lengths[query.index] = length;

    /* Until the prefix sum sets it, `needed` is the running total. */
    int64_t hits = sheaf_warp_sum<int64_t>(writes ? length : 0);
    int64_t tests = swept * __popc(__ballot_sync(ALL_LANES, writes));
    if (sheaf_lane() || !tests)
        return;
    tests += sheaf_atomic_add(&totals->tests, tests);
    if (pass.hopeless < INT64_MAX &&
        sheaf_atomic_add(&totals->needed, hits) + hits > pass.hopeless &&
        sheaf_count_is_costly(tests, job.queries.count))
        sheaf_atomic_max(&totals->cut_short, (int64_t)1);
}

SHEAF_INLINE void write_hit(const sheaf_fill &fill, int64_t at, int32_t query, direct_hit hit) {
    const sheaf_columns *columns = &fill.columns;
    sheaf_fill_indices(&fill)[at] = (int32_t)hit.index;
    if (columns->data[SHEAF_DISTANCES])
        sheaf_real_set(columns->data[SHEAF_DISTANCES], at, columns->wide, hit.distance);
    if (columns->edges) {
        sheaf_edge_line(columns, false)[at] = query;
        sheaf_edge_line(columns, true)[at] = hit.index;
    }
}

/* The extent of a query's row, if it starts within a window. Otherwise the query wants no hits. */
SHEAF_INLINE sheaf_extent claim_row(const sheaf_fill &fill, direct_query *query, int64_t first,
                                    int64_t end) {
    sheaf_extent extent = {0, 0};
    if (query->index >= 0)
        extent = sheaf_row_extent(&fill, query->index);
    if (extent.start < first || extent.start >= end)
        extent.length = 0;
    if (!extent.length)
        query->reach = NAN;
    return extent;
}

/* Rows that have every hit, by index. */
static __global__ void __launch_bounds__(DIRECT_WARPS *WARP, DIRECT_BLOCKS)
    fill_by_index(const __grid_constant__ direct_job job, const __grid_constant__ sheaf_fill fill) {
    __shared__ direct_queues queues[DIRECT_WARPS];
    direct_query query = held_query(job);
    int64_t next = claim_row(fill, &query, 0, INT64_MAX).start;
    sweep<false>(
        job, &query, &queues[block_warp<DIRECT_WARPS>()], [](uint32_t) {},
        [&](int holder, int32_t point, double square, bool hit) {
            uint32_t hits = __ballot_sync(ALL_LANES, hit);
            int64_t at = __shfl_sync(ALL_LANES, next, holder) + rank_in(hits);
            int32_t index = __shfl_sync(ALL_LANES, query.index, holder);
            if (hit)
                write_hit(fill, at, index, {sqrt(square), point});
            next += holds_with(holder) ? __popc(hits) : 0;
        });
}

/* The hits that a list has room for, for each entry of its row. With no cap there are no more. */
SHEAF_SHARED int list_room(uint32_t cap) {
    return cap ? 2 : 1;
}

/* Rows that are chosen or sorted by distance, and start in the window from entry `first` on. */
static __global__ void __launch_bounds__(DIRECT_WARPS *WARP, DIRECT_BLOCKS)
    fill_by_distance(const __grid_constant__ direct_job job,
                     const __grid_constant__ sheaf_fill fill, int64_t first, direct_hit *lists) {
    __shared__ direct_queues queues[DIRECT_WARPS];
    __shared__ direct_hit stages[DIRECT_WARPS][STAGED_HITS];
    const int warp = block_warp<DIRECT_WARPS>();
    direct_query query = held_query(job);
    const sheaf_extent extent = claim_row(fill, &query, first, first + WINDOW);
    /* Where the radius depends on the point, the nearest points need not be hits. */
    if (job.cap && job.cap <= MOST_BOUNDED && !sheaf_has_pair_rule(&job.scope)) {
        float bound = bound_nearest(job, query, extent.length);
        query.reach = bound < query.reach ? bound : query.reach;
    }

    hit_list own = {lists + (extent.length ? extent.start - first : 0) * list_room(job.cap), 0,
                    NAN};
    auto list_of = [&](int holder) { return sheaf_detail::from_lane(own, holder, ALL_LANES); };
    sweep<false>(
        job, &query, &queues[warp], [](uint32_t) {},
        [&](int holder, int32_t point, double square, bool hit) {
            hit_list list = list_of(holder);
            keep_nearest(&list, __shfl_sync(ALL_LANES, extent.length, holder), stages[warp],
                         {sqrt(square), point}, hit);
            if (!holds_with(holder))
                return;
            own = list;
            float bound = (float)(list.farthest * list.farthest);
            query.reach = list.farthest == 0 ? NAN : bound < query.reach ? bound : query.reach;
        });

    for (uint32_t due = __ballot_sync(ALL_LANES, sheaf_lane() % 4 < 2 && extent.length); due;) {
        int holder = take_highest(&due);
        const sheaf_extent row = sheaf_detail::from_lane(extent, holder, ALL_LANES);
        direct_hit *hits = sorted_hits(list_of(holder), stages[warp]);
        if (job.sort == SHEAF_SORT_INDEX)
            sort_hits(hits, row.length, false);
        for (uint32_t n = sheaf_lane(); n < row.length; n += WARP)
            write_hit(fill, row.start + n, (int32_t)first_query(job) + query_held_by(holder),
                      hits[n]);
    }
}

static direct_job job_of(const sheaf_search *search) {
    const sheaf_question *question = &search->question;
    return {search->scope,
            flat_tree_of(search->tree),
            flat_tree_of(search->queries),
            (uint32_t)question->options.cap,
            question->nearest,
            question->options.sort,
            TILE_QUERIES};
}

/* About `busy` queries have work. Where they would leave the GPU idle, each warp takes fewer. */
template <class Kernel, class... Arguments>
static sheaf_status launch(sheaf_context *ctx, Kernel kernel, int64_t busy, direct_job job,
                           Arguments... arguments) {
    enum { LEAST_WARPS = DIRECT_BLOCKS * DIRECT_WARPS / 2 }; /* On each processor. */
    while (job.warp_queries > 1 && busy / job.warp_queries < LEAST_WARPS * ctx->gpu->processors)
        job.warp_queries /= 2;
    int64_t warps = sheaf_greatest(sheaf_ceil_div(job.queries.count, job.warp_queries), 1);
    return sheaf_launch(ctx, kernel, warps * WARP, DIRECT_WARPS * WARP, job, arguments...);
}

static sheaf_status count_rows(sheaf_context *ctx, void *data, const sheaf_count_pass *pass) {
    const direct_job job = job_of((const sheaf_search *)data);
    return launch(ctx, count_directly, job.queries.count, job, *pass);
}

static size_t list_bytes(const direct_job &job) {
    return job.cap || job.sort == SHEAF_SORT_DISTANCE ? list_room(job.cap) * sizeof(direct_hit) : 0;
}

static sheaf_status fill_rows(sheaf_context *ctx, void *data, const sheaf_fill *fill) {
    const direct_job job = job_of((const sheaf_search *)data);
    const int64_t longest = sheaf_least(job.tree.count, job.cap ? job.cap : UINT32_MAX);
    int64_t entries = fill->end - fill->first;
    if (fill->offsets) /* The caller's capacity may be far more than the rows can take. */
        entries = sheaf_least(entries, longest * fill->rows);
    /* A window, or a stream's chunk, has only some of the rows. */
    auto rows_in = [&](int64_t some) {
        double all = (double)(fill->totals ? fill->totals->needed : entries);
        return (int64_t)((double)fill->rows * fmin((double)some / all, 1));
    };
    if (!list_bytes(job))
        return launch(ctx, fill_by_index, rows_in(entries), job, *fill);
    size_t bytes = (size_t)sheaf_least(entries, WINDOW + longest) * list_bytes(job);
    auto *lists = (direct_hit *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "sorting rows");
    if (!lists)
        return SHEAF_ERROR_MEMORY;
    for (int64_t first = 0; first < entries; first += WINDOW)
        SHEAF_TRY(launch(ctx, fill_by_distance, rows_in(sheaf_least(entries, WINDOW)), job, *fill,
                         first, lists));
    return SHEAF_OK;
}

sheaf_row_source sheaf_direct_source_gpu(sheaf_search *search) {
    const sheaf_radius_options *options = &search->question.options;
    sheaf_row_source source = {};
    source.rows = search->queries->count;
    source.columns = sheaf_columns_for(options, search->tree->dims);
    source.count_only = options->count_only;
    source.cap = options->cap;
    source.true_counts = options->cap && !search->question.nearest;
    source.strategy = SHEAF_STRATEGY_TWO_PASS;
    source.fill_bytes = list_bytes(job_of(search));
    source.count = count_rows;
    source.fill = fill_rows;
    source.data = search;
    return source;
}
