/* Small clouds on a GPU. One kernel checks the batch and the cells and makes the sites, and then a
 * warp for each query counts its row, and later fills it. The host learns nothing but the totals.
 */
#include "rows/emit/regroup.h"
#include "search/direct/nearest_gpu.cuh"
#include "search/direct/small_sweep_gpu.cuh"

enum { WARPS = 4, SITE_BLOCK = 128, MOST_CAP = STAGED_HITS / 2, MOST_WITH_NO_WAIT = 1 << 18 };

/* Past this many points in a cloud a tree is quicker. A search of few queries leaves the GPU idle
 * enough to take more, and one whose keys rule out little takes fewer. */
static int64_t most_points(bool keyed, int64_t queries) {
    const int64_t most = sheaf_least(4096 + 400000000 / queries, 32768);
    return keyed ? most : most / 8;
}

/* The direct path gives each query a warp, and a tree a lane. So a tree repays its launches and
 * waits after this many tests, of which a query's own steps are worth some. It never does for a
 * batch of small cells, whose many images it walks one by one. */
static bool tree_repays(sheaf_small_size size) {
    enum { QUERY_TESTS = 1500, SMALL_CELL = 512, ONE_TWIG = 1024 };
    const double tests = size.periodic ? 5.5e8 : size.batch || size.points > ONE_TWIG ? 3e8 : 4e7;
    return (double)size.queries * (double)(size.points + QUERY_TESTS) > tests &&
           !(size.periodic && size.batch && size.points <= SMALL_CELL);
}

bool sheaf_small_suits_gpu(const sheaf_question *question, sheaf_small_size size, bool only_way) {
    enum { MOST_QUERIES = 1 << 22 }; /* Beyond, a try in vain would cost too much. */
    if (question->options.cap > MOST_CAP)
        return false;
    return only_way ? size.points <= MOST_WITH_NO_WAIT
                    : size.queries <= MOST_QUERIES && !tree_repays(size) &&
                          size.points <= most_points(!question->nearest, size.queries);
}

SHEAF_INLINE void give_up(const small_job &job, sheaf_status why) {
    if (why)
        sheaf_atomic_store(&job.totals->fault, (int64_t)why);
}

/* These two stay within the arrays, even if those are out of order. */
SHEAF_INLINE int32_t cloud_of(const small_job &job, const sheaf_batch_input &batch, int64_t i) {
    if (batch.numbers.type) {
        const bool bad =
            sheaf_number_is_bad(&batch.numbers, i, batch.clouds ? batch.clouds : SHEAF_MAX_POINTS);
        give_up(job, bad ? SHEAF_ERROR_ARGUMENT : SHEAF_OK);
        return bad ? 0 : (int32_t)sheaf_integer_at(&batch.numbers, i);
    }
    const int64_t after = sheaf_first_at_least(&batch.offsets, i + 1);
    return (int32_t)sheaf_greatest(sheaf_least(after, batch.clouds) - 1, 0);
}

SHEAF_INLINE int32_t start_of(const sheaf_batch_input &batch, int64_t cloud) {
    const int64_t start = batch.numbers.type ? sheaf_first_at_least(&batch.numbers, cloud)
                          : batch.clouds     ? sheaf_integer_at(&batch.offsets, cloud)
                                             : cloud * batch.points;
    return (int32_t)sheaf_least(sheaf_greatest(start, 0), batch.points);
}

SHEAF_INLINE bool offset_is_bad(const sheaf_batch_input &batch, int64_t c) {
    if (c >= batch.offsets.count)
        return false;
    const int64_t offset = sheaf_integer_at(&batch.offsets, c);
    return (c ? offset < sheaf_integer_at(&batch.offsets, c - 1) : offset != 0) ||
           (c == batch.clouds && offset != batch.points);
}

/* Returns the number of points that the query will sweep. */
SHEAF_INLINE int32_t plan_row(const small_job &job, int32_t i, int32_t cloud,
                              const sheaf_small_cell &cell, const sheaf_site &site, point_key key) {
    const sheaf_small &small = job.small;
    small_row row = {start_of(small.points.batch, cloud), start_of(small.points.batch, cloud + 1),
                     small.cell_count > 1 ? cloud : 0, 0, key};
    /* No pair has a greater radius than one of its points has with itself. */
    const double own = sheaf_own_radius(&small.scope, site.value);
    const double images = sheaf_images_tried(&cell, sheaf_reach_radius(&small.scope, own, own));
    const double most = small.must_not_wait ? SHEAF_MAX_POINTS : 0x1p22;
    if (row.end - row.first > job.most_points ||
        !(images <= 0x1p20 && images * (row.end - row.first) <= most))
        give_up(job, SHEAF_ERROR_LIMIT);
    if (sheaf_has_pair_rule(&small.scope) && own > 0 &&
        (uint64_t)__double_as_longlong(own) > sheaf_atomic_load(job.greatest_radius))
        sheaf_atomic_max(job.greatest_radius, (uint64_t)__double_as_longlong(own));
    if (small.scope.half)
        row.first = i;
    if (site.xyz[0] != site.xyz[0])
        row.end = row.first;
    job.rows[i] = row;
    return row.end - row.first;
}

/* With its padding, which warps copy too. */
SHEAF_INLINE void store_cell(sheaf_small_cell *to, const sheaf_small_cell &cell) {
    uint64_t words[sizeof cell / sizeof(uint64_t)];
    memcpy(words, &cell, sizeof cell);
#pragma unroll
    for (size_t k = 0; k < sizeof words / sizeof *words; k++)
        ((uint64_t *)to)[k] = words[k];
}

static int64_t key_count(const sheaf_small &small) {
    return sheaf_round_up(small.points.given.count, KEY_TILE);
}

/* The threads take the points with the padding of their keys, then separate queries, then clouds.
 * Each makes its own cell, which is sooner than another launch. */
static __global__ void __launch_bounds__(SITE_BLOCK)
    make_sites(const __grid_constant__ small_job job, int64_t keys, int64_t sites) {
    const sheaf_small &small = job.small;
    admit_next_kernel();
    const bool is_point = grid_thread() < keys, is_cloud = grid_thread() >= sites;
    const int64_t i = grid_thread() - (is_point ? 0 : is_cloud ? sites : keys);
    const sheaf_side &side = is_point ? small.points : small.queries;
    const bool is_site = !is_cloud && i < side.given.count;
    const int32_t cloud = is_site ? cloud_of(job, side.batch, i) : (int32_t)i;
    sheaf_small_cell cell;
    memset(&cell, 0, sizeof cell);
    bool sound = is_site || (is_cloud && i < small.cell_count);
    if (sound) {
        const sheaf_status status = sheaf_small_cell_make(&small, cloud, &cell);
        give_up(job, status);
        sound = !status;
    }
    if (is_cloud && (offset_is_bad(small.points.batch, i) || offset_is_bad(small.queries.batch, i)))
        give_up(job, SHEAF_ERROR_ARGUMENT);
    if (is_cloud && sound)
        store_cell(small.made + i, cell);

    point_key key = {0, 0, 0};
    int64_t tests = 0;
    if (is_site && sound) {
        sheaf_site site;
        give_up(job, sheaf_site_make(&small.scope, &side, &cell.lattice, i, &site));
        side.sites[i] = site;
        key = key_of(cell, site, small.scope.ball.r);
        const bool is_query = is_point != small.separate;
        if (is_query)
            tests = plan_row(job, (int32_t)i, cloud, cell, site, key);
        if (site.xyz[0] != site.xyz[0] && is_point)
            sheaf_atomic_add(&job.totals->nonfinite_points, 1);
        if (site.xyz[0] != site.xyz[0] && is_query)
            sheaf_atomic_add(&job.totals->nonfinite_queries, 1);
    }
    if (is_point)
        job.keys[key_place(i)] = key.bytes;
    tests = sheaf_warp_sum(tests);
    if (tests && !sheaf_lane())
        sheaf_atomic_add(&job.totals->tests, tests);
}

template <bool PERIODIC>
static __global__ void __launch_bounds__(WARPS *WARP)
    count_small(const __grid_constant__ small_job job) {
    __shared__ sweep_stage stages[WARPS];
    const sheaf_small &small = job.small;
    const int warp = block_warp<WARPS>();
    const int64_t index = (int64_t)blockIdx.x * WARPS + warp;
    await_previous_kernel();
    admit_next_kernel();
    if (index >= small.queries.given.count)
        return;
    const uint32_t enough = small.nearest ? small.cap : UINT32_MAX;
    logged_hit *log = job.log + index * job.slots;
    uint32_t count = 0;
    /* An atomic load would bring every warp to one place in L2. A fault from this kernel is
     * harmless. */
    if (!__any_sync(ALL_LANES, job.totals->fault != 0)) {
        sweeper s;
        const double reach = load_query(job, (int32_t)index, &s);
        sweep<PERIODIC>(job, &stages[warp], &s, reach, [&](const sheaf_entry &entry, bool hit) {
            const uint32_t hits = __ballot_sync(ALL_LANES, hit), slot = count + rank_in(hits);
            if (hit && slot < job.slots)
                log[slot] = {entry.id, entry.image};
            count += __popc(hits);
            s.done = count >= enough;
        });
    }
    if (sheaf_lane())
        return;
    job.lengths[index] = min(count, enough);
    if (!small.cap && sheaf_small_ranks(&small) && count > STAGED_HITS)
        give_up(job, SHEAF_ERROR_LIMIT);
}

/* The entry of a hit that has been found before. */
template <bool PERIODIC>
SHEAF_INLINE sheaf_entry entry_of(const small_job &job, const sweeper &s, logged_hit hit,
                                  bool measured) {
    if (!measured)
        return {hit.point, hit.point, hit.image, {0, 0, 0}, 0};
    return sheaf_entry_between(&job.small.made[s.row.cell].lattice, s.query.xyz,
                               load_site(job.small.points.sites, hit.point).xyz, hit.point,
                               hit.point, PERIODIC ? hit.image : 0);
}

/* Gives the sink a row's hits once more: from the log, or by a sweep. */
template <bool PERIODIC, class Sink>
SHEAF_INLINE void revisit(const small_job &job, sweep_stage *stage, sweeper *s, double reach,
                          bool measured, Sink sink) {
    const uint32_t count = job.lengths[s->index];
    if (count > job.slots) {
        sweep<PERIODIC>(job, stage, s, reach, sink);
        return;
    }
    const logged_hit *log = job.log + (int64_t)s->index * job.slots;
    for (uint32_t slot = sheaf_lane(); slot - sheaf_lane() < count; slot += WARP)
        sink(entry_of<PERIODIC>(job, *s, log[min(slot, count - 1)], measured), slot < count);
}

SHEAF_INLINE bool is_measured(const sheaf_fill &fill) {
    return fill.columns.data[SHEAF_DISTANCES] || fill.columns.data[SHEAF_VECTORS];
}

SHEAF_INLINE void write_entry(const small_job &job, const sheaf_fill &fill, int32_t query,
                              int64_t at, const sheaf_entry &entry) {
    sheaf_fill_indices(&fill)[at] = entry.id;
    sheaf_emit_entry(&job.small.scope, &fill.columns, query, at, &entry);
    if (fill.columns.edges) {
        sheaf_edge_line(&fill.columns, false)[at] = query;
        sheaf_edge_line(&fill.columns, true)[at] = entry.id;
    }
}

/* A list orders its hits by one number: the index, and then the image. */
SHEAF_INLINE direct_hit hit_of(const sheaf_entry &entry) {
    return {sqrt(entry.d2), ((int64_t)entry.id << 32) + entry.image};
}

template <bool PERIODIC>
SHEAF_INLINE void fill_ranked(const small_job &job, const sheaf_fill &fill, sweep_stage *stage,
                              sweeper *s, double reach, sheaf_extent extent, direct_hit *hits) {
    hit_list list = {hits, 0, NAN};
    auto keep = [&](const sheaf_entry &entry, bool hit) {
        if (!__any_sync(ALL_LANES, hit))
            return;
        keep_nearest(&list, extent.length, hits, hit_of(entry), hit);
        s->limit = fmin(s->limit, list.farthest * list.farthest * SHEAF_SAME_ROOT);
    };
    if (!PERIODIC && job.small.nearest && extent.length <= WARP)
        sweep_nearest(job, stage, s, (int)extent.length, keep);
    else
        revisit<PERIODIC>(job, stage, s, reach, true, keep);
    __syncwarp();
    /* The list is in the order of indices until it is first cut. */
    if (job.small.sort != SHEAF_SORT_INDEX || list.count > extent.length)
        sort_hits(hits, list.count, true);
    if (job.small.sort == SHEAF_SORT_INDEX &&
        (list.count > extent.length || list.farthest == list.farthest))
        sort_hits(hits, extent.length, false);
    for (uint32_t n = sheaf_lane(); n < extent.length; n += WARP) {
        const int32_t image = (int32_t)hits[n].index;
        const logged_hit hit = {(int32_t)((hits[n].index - image) >> 32), image};
        write_entry(job, fill, s->index, extent.start + n,
                    entry_of<PERIODIC>(job, *s, hit, is_measured(fill)));
    }
}

template <bool PERIODIC, bool RANKED>
static __global__ void __launch_bounds__(WARPS *WARP)
    fill_small(const __grid_constant__ small_job job, const __grid_constant__ sheaf_fill fill) {
    __shared__ sweep_stage stages[WARPS];
    __shared__ direct_hit lists[WARPS][RANKED ? STAGED_HITS : 1];
    const int warp = block_warp<WARPS>();
    const int64_t index = (int64_t)blockIdx.x * WARPS + warp;
    if (index >= fill.rows || job.totals->fault)
        return;
    sweeper s;
    const double reach = load_query(job, (int32_t)index, &s);
    sheaf_extent extent = sheaf_row_extent(&fill, index);
    if (!extent.length)
        return;
    if constexpr (RANKED)
        fill_ranked<PERIODIC>(job, fill, &stages[warp], &s, reach, extent, lists[warp]);
    else
        revisit<PERIODIC>(job, &stages[warp], &s, reach, is_measured(fill),
                          [&](const sheaf_entry &entry, bool hit) {
                              const uint32_t hits = __ballot_sync(ALL_LANES, hit);
                              if (hit)
                                  write_entry(job, fill, s.index, extent.start + rank_in(hits),
                                              entry);
                              extent.start += __popc(hits);
                          });
}

/* A small search would not repay the memory for a log. */
static uint32_t log_slots(sheaf_context *ctx, const sheaf_small &small,
                          const sheaf_count_pass &pass) {
    enum { LEAST_QUERIES = 4096, MOST_SLOTS = 4 * WARP, MOST_BYTES = 128 << 20 };
    const int64_t queries = small.queries.given.count;
    if (!pass.will_fill || small.nearest || queries < LEAST_QUERIES)
        return 0;
    const int64_t bytes =
        sheaf_least((int64_t)sheaf_pool_allowance(ctx->pool, SHEAF_MEMORY_DEVICE), MOST_BYTES);
    return (uint32_t)sheaf_least(bytes / (queries * (int64_t)sizeof(logged_hit)), MOST_SLOTS);
}

sheaf_status sheaf_small_count_gpu(sheaf_context *ctx, void *data, const sheaf_count_pass *pass) {
    sheaf_small *small = (sheaf_small *)data;
    const int64_t queries = small->queries.given.count, keys = key_count(*small);
    size_t bytes = 0;
    sheaf_carve(&bytes, (size_t)queries * sizeof(small_row));
    const size_t keys_at = sheaf_carve(&bytes, (size_t)keys * sizeof(uint32_t));
    const uint32_t slots = log_slots(ctx, *small, *pass);
    const size_t log_at = sheaf_carve(&bytes, (size_t)queries * slots * sizeof(logged_hit));
    small->work = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, sizeof(small_job), "the search");
    char *scratch =
        small->work ? (char *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "the search") : NULL;
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    const bool periodic = small->points.wraps;
    const bool keyed = periodic || small->scope.ball.r < INFINITY;
    small_job &job = *(small_job *)small->work;
    job = {*small,
           (small_row *)scratch,
           (uint32_t *)(scratch + keys_at),
           pass->totals,
           pass->counter,
           pass->lengths,
           (logged_hit *)(scratch + log_at),
           slots,
           small->must_not_wait ? (int32_t)MOST_WITH_NO_WAIT
                                : (int32_t)most_points(keyed, queries)};

    const int64_t sites = keys + (small->separate ? queries : 0);
    const int64_t clouds =
        sheaf_greatest(small->cell_count, sheaf_greatest(small->points.batch.offsets.count,
                                                         small->queries.batch.offsets.count));
    SHEAF_TRY(sheaf_launch(ctx, make_sites, sites + clouds, SITE_BLOCK, job, keys, sites));
    return sheaf_launch_early(ctx, periodic ? count_small<true> : count_small<false>,
                              queries * WARP, WARPS * WARP, job);
}

sheaf_status sheaf_small_fill_gpu(sheaf_context *ctx, void *data, const sheaf_fill *fill) {
    const sheaf_small *small = (const sheaf_small *)data;
    const bool ranks = sheaf_small_ranks(small);
    return sheaf_launch(ctx,
                        small->points.wraps
                            ? (ranks ? fill_small<true, true> : fill_small<true, false>)
                            : (ranks ? fill_small<false, true> : fill_small<false, false>),
                        fill->rows * WARP, WARPS * WARP, *(const small_job *)small->work, *fill);
}
