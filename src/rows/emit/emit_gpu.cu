/* Measuring and sorting rows on the GPU, in place, so that they need no memory beyond the result.
 *
 * Short rows are sorted in short_rows_gpu.cuh. A block takes a long one through shared memory a
 * tile at a time, and sorts it with a bitonic network. Every exchange of that network puts the
 * lesser entry first, so the entries that a row lacks to a power of two can be left out. */
#include "rows/emit/deal_gpu.cuh"
#include "rows/emit/short_rows_gpu.cuh"

#include <type_traits>

enum { LONG_TILE = 2048, LONG_BLOCK = 512, LONG_BLOCKS_PER_PROCESSOR = 4 };

/* Memory must read and rewrite a sector that a row shares with one written long before or after. An
 * atomic on the entry just written has the cache do that, which is quicker unless the row fits a
 * sector. */
SHEAF_INLINE void complete_sectors(const sheaf_columns &to, int64_t at) {
    for (int c = SHEAF_INDICES; c <= SHEAF_DISTANCES; c++)
        if (to.data[c])
            atomicOr((unsigned *)((char *)to.data[c] + at * to.width[c]), 0);
}

struct fetched_tag {
    gpu_point<double> point;
    int32_t tag;
};

/* Short rows that are not sorted. It needs little shared memory, which leaves the points to L1. */
template <emit_kind KIND>
static __global__ void __launch_bounds__(SHORT_WARPS *WARP)
    measure_short_rows(const __grid_constant__ emit_job job) {
    enum { AT_ONCE = KIND >= ANY_COLUMNS ? 2 : 4 };
    /* An entry's number is added to `tags` and `start`, and runs from `held` up to `length`. */
    __shared__ row all_rows[SHORT_WARPS][WARP];
    __shared__ vector_stage stages[SHORT_WARPS];
    int warp = block_warp<SHORT_WARPS>();
    if ((int32_t)blockIdx.x * SHORT_WARPS + warp >= job.queries.leaves)
        return;
    row *rows = all_rows[warp];
    row mine = take_short_row<KIND>(job);
    row_deal deal = deal_rows(mine.held, 0);
    if (mine.held) {
        mine.tags -= deal.first;
        mine.start -= deal.first;
        mine.held = deal.first;
        mine.length += deal.first;
        rows[deal.rank] = mine;
    }
    deal_entries<AT_ONCE>(
        deal,
        [&](int rank, uint32_t number, bool live) {
            int32_t tag = live ? rows[rank].tags[number] : 0;
            return fetched_tag{point_of<KIND>(job, tag), tag};
        },
        [&](int rank, uint32_t number, bool live, const fetched_tag &fetched) {
            const row &r = rows[rank];
            put_entry<KIND>(&job.scope, job.fill.columns, &stages[warp], r.number, r.start + number,
                            entry_of<KIND>(job, r, fetched.tag, fetched.point), live);
            /* Rows are parked only where the result outgrows the cache. */
            if (job.fill.arena.entries && live && r.length - r.held > SECTOR_ENTRIES &&
                (number == r.held || number + 1 == r.length))
                complete_sectors(job.fill.columns, r.start + number);
        });
}

/* What a long row's sort holds for an entry. */
template <emit_kind KIND>
using long_key = std::conditional_t<KIND == INDICES, int32_t, sort_key>;

template <emit_kind KIND>
SHEAF_INLINE long_key<KIND> load_key(const emit_job &job, const row &r, uint32_t k) {
    if constexpr (KIND == INDICES)
        return r.tags[k];
    else
        return key_of<KIND>(job, r, r.tags[k]);
}

SHEAF_INLINE int32_t tag_in(int32_t key) {
    return key;
}

SHEAF_INLINE int32_t tag_in(sort_key key) {
    return key.tag;
}

template <emit_kind>
SHEAF_INLINE bool precedes(const emit_job &, const row &, int32_t a, int32_t b) {
    return a < b;
}

/* One step of the network that merges runs of `span`: exchange(low, high) for the pairs of entries
 * below `length` that differ in the bit `gap`. The first step of a merge mirrors its upper half. */
template <class Exchange>
SHEAF_INLINE void network_step(uint32_t length, uint32_t span, uint32_t gap, Exchange exchange) {
    uint32_t flip = 2 * gap == span ? span - 1 : gap;
    for (uint32_t pair = threadIdx.x;; pair += LONG_BLOCK) {
        uint32_t low = 2 * pair - (pair & (gap - 1));
        if (low >= length)
            break;
        if ((low ^ flip) < length)
            exchange(low, low ^ flip);
    }
    __syncthreads();
}

/* The steps of a merge of `span` that stay inside a tile; in a first pass, all smaller merges too.
 */
template <emit_kind KIND>
SHEAF_INLINE void sort_tile(const emit_job &job, const row &r, long_key<KIND> *tile,
                            uint32_t length, uint32_t span) {
    auto exchange = [&](uint32_t low, uint32_t high) {
        long_key<KIND> a = tile[low], b = tile[high];
        if (precedes<KIND>(job, r, b, a)) {
            tile[low] = b;
            tile[high] = a;
        }
    };
    if (span > LONG_TILE) {
        for (uint32_t gap = LONG_TILE / 2; gap; gap /= 2)
            network_step(length, span, gap, exchange);
        return;
    }
    for (span = 2; span / 2 < length; span *= 2)
        for (uint32_t gap = span / 2; gap; gap /= 2)
            network_step(length, span, gap, exchange);
}

/* The steps of a merge that cross tiles work on the tags in the result itself. */
template <emit_kind KIND>
SHEAF_INLINE void merge_across_tiles(const emit_job &job, const row &r, uint32_t span) {
    for (uint32_t gap = span / 2; gap >= LONG_TILE; gap /= 2)
        network_step(r.length, span, gap, [&](uint32_t low, uint32_t high) {
            auto a = load_key<KIND>(job, r, low), b = load_key<KIND>(job, r, high);
            if (precedes<KIND>(job, r, b, a)) {
                r.tags[low] = tag_in(b);
                r.tags[high] = tag_in(a);
            }
        });
}

template <emit_kind KIND>
SHEAF_INLINE void sort_long_row(const emit_job &job, const row &r, long_key<KIND> *tile) {
    for (uint32_t span = LONG_TILE;; span *= 2) {
        merge_across_tiles<KIND>(job, r, span);
        for (uint32_t first = 0; first < r.length; first += LONG_TILE) {
            uint32_t length = min(r.length - first, (uint32_t)LONG_TILE);
            for (uint32_t k = threadIdx.x; k < length; k += LONG_BLOCK)
                tile[k] = load_key<KIND>(job, r, first + k);
            __syncthreads();
            sort_tile<KIND>(job, r, tile, length, span);
            for (uint32_t k = threadIdx.x; k < length; k += LONG_BLOCK)
                r.tags[first + k] = tag_in(tile[k]);
            __syncthreads(); /* The next merge reads these tags. */
        }
        if (span >= r.length)
            return;
    }
}

template <emit_kind KIND>
static __global__ void __launch_bounds__(LONG_BLOCK)
    emit_long_rows(const __grid_constant__ emit_job job) {
    __shared__ long_key<KIND> tile[LONG_TILE];
    __shared__ vector_stage stages[LONG_BLOCK / WARP];
    for (uint64_t listed = blockIdx.x; listed < job.long_count.tally->needed; listed += gridDim.x) {
        const row r = row_of<KIND>(job, job.long_rows[listed]);
        if (job.sort)
            sort_long_row<KIND>(job, r, tile);
        for (uint32_t k = threadIdx.x; KIND != INDICES && k - sheaf_lane() < r.length;
             k += LONG_BLOCK)
            emit<KIND>(job, &stages[threadIdx.x / WARP], r, k, k < r.length ? r.tags[k] : 0,
                       k < r.length);
    }
}

/* Makes room to list the long rows. It takes that even if the totals show that there are none, so
 * that a later fill which goes ahead of its totals allocates nothing. */
static sheaf_status expect_long_rows(sheaf_context *ctx, emit_job *job) {
    const sheaf_fill &fill = job->fill;
    int64_t most = sheaf_least(fill.rows, (fill.end - fill.first) / SHORT_ROW);
    size_t bytes = sizeof(sheaf_tally) + (size_t)most * sizeof *job->long_rows;
    sheaf_tally *tally =
        (sheaf_tally *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "sorting rows");
    if (!tally)
        return SHEAF_ERROR_MEMORY;
    if (!most || (fill.totals && fill.totals->max_row <= SHORT_ROW))
        return SHEAF_OK;
    job->long_count = {tally, (uint64_t)most};
    job->long_rows = (int32_t *)(tally + 1);
    return sheaf_gpu_zero(ctx->gpu, tally, sizeof *tally, &ctx->error);
}

template <emit_kind KIND>
static sheaf_status launch(sheaf_context *ctx, emit_job job) {
    auto short_rows = sort_short_rows<KIND>;
    if constexpr (KIND > NO_COLUMN)
        short_rows = job.sort ? short_rows : measure_short_rows<KIND>;
    if (job.cuts && job.sort == SHEAF_SORT_INDEX) { /* The nearest are chosen first. */
        emit_job choosing = job;
        choosing.sort = SHEAF_SORT_DISTANCE;
        choosing.only_cuts = true;
        SHEAF_TRY(sheaf_launch(ctx, short_rows, job.fill.rows, SHORT_WARPS * WARP, choosing));
        job.cuts = false;
    }
    SHEAF_TRY(expect_long_rows(ctx, &job));
    SHEAF_TRY(sheaf_launch(ctx, short_rows, job.fill.rows, SHORT_WARPS * WARP, job));
    int64_t blocks = sheaf_least((int64_t)job.long_count.capacity,
                                 (int64_t)ctx->gpu->processors * LONG_BLOCKS_PER_PROCESSOR);
    constexpr emit_kind LONG_KIND = KIND == INDICES || KIND > ANY_COLUMNS ? KIND : ANY_COLUMNS;
    return sheaf_launch(ctx, emit_long_rows<LONG_KIND>, blocks * LONG_BLOCK, LONG_BLOCK, job);
}

static int index_shift_for(int32_t points) {
    int shift = 0;
    while (points >> shift >> ROUGH_BITS)
        shift++;
    return shift;
}

sheaf_status sheaf_emit_gpu(sheaf_context *ctx, const sheaf_list *list, sheaf_fill *fill) {
    const sheaf_search *search = &list->search;
    void *const *columns = fill->columns.data;
    emit_job job = {};
    job.tree = gpu_tree_of(search->tree);
    job.queries = gpu_tree_of(search->queries);
    job.scope = search->scope;
    job.tags = list->tags;
    job.fill = *fill;
    job.overlong = list->overlong;
    job.sort = search->question.options.sort;
    job.cuts = list->overlong && fill->arena.entries;
    job.index_shift = index_shift_for(job.tree.count);
    fill->arena = sheaf_arena(); /* Parked rows go straight to the result. */
    if (!job.tags.positions)
        return launch<INDICES>(ctx, job);
    if (job.scope.lattice.periodic)
        return launch<ANY_COLUMNS_IN_CELL>(ctx, job);
    if (columns[SHEAF_SHIFTS] || columns[SHEAF_VECTORS])
        return launch<ANY_COLUMNS>(ctx, job);
    if (!columns[SHEAF_DISTANCES])
        return launch<NO_COLUMN>(ctx, job);
    return fill->columns.wide ? launch<WIDE_DISTANCES>(ctx, job)
                              : launch<NARROW_DISTANCES>(ctx, job);
}
