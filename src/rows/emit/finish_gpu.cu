/* Finishing and sorting rows on the GPU, in place, so that they need no memory beyond the result.
 *
 * Short rows are sorted in short_rows_gpu.cuh. A block takes a long one through shared memory a
 * tile at a time, and sorts it with a bitonic network. Every exchange of that network puts the
 * lesser entry first, so the entries that a row lacks to a power of two can be left out. */
#include "rows/emit/deal_gpu.cuh"
#include "rows/emit/short_rows_gpu.cuh"

#include <type_traits>

enum { LONG_TILE = 2048, LONG_BLOCK = 512, LONG_BLOCKS_PER_PROCESSOR = 4 };

/* A store to a sector that a row shares with one written long before or after makes memory read and
 * rewrite it. An atomic has the cache do that, which is quicker. */
template <class T>
SHEAF_INLINE void scatter(T *column, const row &r, int64_t at, T value) {
    enum { IN_SECTOR = 32 / sizeof(T) };
    uint32_t k = (uint32_t)(at - r.start),
             behind = (uintptr_t)(column + at) / sizeof(T) % IN_SECTOR;
    if (k < behind || k - behind + IN_SECTOR > r.length)
        sheaf_atomic_exchange(column + at, value);
    else
        column[at] = value;
}

/* Rows are parked only where the result outgrows the cache. */
template <class Finish>
SHEAF_INLINE void emit_far(const Finish &f, const row &r, int64_t at,
                           typename Finish::entry entry) {
    if constexpr (std::is_same_v<Finish, measured_finish>) {
        if (f.arena.entries && f.pass.distances) {
            scatter(f.pass.indices, r, at, entry.index);
            return scatter(f.pass.distances, r, at, entry.distance);
        }
    }
    emit(f, r, at, entry);
}

/* Short rows that are not sorted. It needs little shared memory, which leaves the points to L1. */
template <class Finish>
static __global__ void __launch_bounds__(SHORT_WARPS *WARP)
    finish_short_rows(const __grid_constant__ Finish f) {
    enum { TAGS_AT_ONCE = 4 };
    __shared__ struct dealt_row {
        row r;
        const int32_t *tags;
        uint32_t first;
    } all_rows[SHORT_WARPS][WARP];
    int warp = block_warp<SHORT_WARPS>();
    if ((int32_t)blockIdx.x * SHORT_WARPS + warp >= f.queries.leaves)
        return;
    dealt_row *rows = all_rows[warp];
    row mine = take_short_row(f);
    row_deal deal = deal_rows(mine.length, 0);
    if (mine.length)
        rows[deal.rank] = {mine, tags_of(f, mine) - deal.first, deal.first};
    deal_entries<TAGS_AT_ONCE>(
        deal, [&](int rank, uint32_t entry) { return rows[rank].tags[entry]; },
        [&](int rank, uint32_t entry, int32_t tag) {
            row r = rows[rank].r;
            int64_t at = r.start + (entry - rows[rank].first);
            emit_far(f, r, at, entry_of(f, r, at, tag & INT32_MAX));
        });
}

template <class Finish>
SHEAF_INLINE typename Finish::entry load(const Finish &f, const row &r, uint32_t k) {
    return entry_of(f, r, r.start + k, f.pass.indices[r.start + k]);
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
template <class Finish, class Entry>
SHEAF_INLINE void sort_tile(const Finish &f, Entry *tile, uint32_t length, uint32_t span) {
    auto exchange = [&](uint32_t low, uint32_t high) {
        Entry a = tile[low], b = tile[high];
        if (precedes(f, b, a)) {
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
template <class Finish>
SHEAF_INLINE void merge_across_tiles(const Finish &f, const row &r, uint32_t span) {
    for (uint32_t gap = span / 2; gap >= LONG_TILE; gap /= 2)
        network_step(r.length, span, gap, [&](uint32_t low, uint32_t high) {
            auto a = load(f, r, low), b = load(f, r, high);
            if (precedes(f, b, a)) {
                store(f, r.start + low, b);
                store(f, r.start + high, a);
            }
        });
}

template <class Finish, class Entry>
SHEAF_INLINE void finish_long_row(const Finish &f, const row &r, Entry *tile) {
    for (uint32_t span = LONG_TILE;; span *= 2) {
        bool last = !f.sort || span >= r.length;
        merge_across_tiles(f, r, span);
        for (uint32_t first = 0; first < r.length; first += LONG_TILE) {
            uint32_t length = min(r.length - first, (uint32_t)LONG_TILE);
            for (uint32_t k = threadIdx.x; k < length; k += LONG_BLOCK)
                tile[k] = load(f, r, first + k);
            __syncthreads();
            if (f.sort)
                sort_tile(f, tile, length, span);
            for (uint32_t k = threadIdx.x; k < length; k += LONG_BLOCK) {
                if (last)
                    emit(f, r, r.start + first + k, tile[k]);
                else
                    store(f, r.start + first + k, tile[k]);
            }
            __syncthreads(); /* The next merge reads these tags. */
        }
        if (last)
            return;
    }
}

template <class Finish>
static __global__ void __launch_bounds__(LONG_BLOCK)
    finish_long_rows(const __grid_constant__ Finish f) {
    __shared__ typename Finish::entry tile[LONG_TILE];
    for (uint64_t k = blockIdx.x; k < f.long_count.tally->needed; k += gridDim.x)
        finish_long_row(f, row_of(f, f.long_rows[k]), tile);
}

template <class Finish>
static sheaf_status launch(sheaf_context *ctx, const Finish &f) {
    int64_t rows = f.queries.count;
    int64_t blocks = sheaf_least(rows, (int64_t)ctx->gpu->processors * LONG_BLOCKS_PER_PROCESSOR);
    auto short_rows = sort_short_rows<Finish>;
    if constexpr (needs_points<Finish>)
        short_rows = f.sort ? short_rows : finish_short_rows<Finish>;
    SHEAF_TRY(sheaf_launch(ctx, short_rows, rows, SHORT_WARPS * WARP, f));
    return sheaf_launch(ctx, finish_long_rows<Finish>, blocks * LONG_BLOCK, LONG_BLOCK, f);
}

static int index_shift_for(int32_t points) {
    int shift = 0;
    while (points >> shift >> ROUGH_BITS)
        shift++;
    return shift;
}

sheaf_status sheaf_finish_rows_gpu(sheaf_context *ctx, const sheaf_list *list,
                                   const sheaf_fill *fill, const sheaf_arena *arena) {
    const sheaf_search *search = &list->search;
    finish f = {};
    f.tree = gpu_tree_of(search->tree);
    f.queries = gpu_tree_of(search->queries);
    f.pass = fill->pass;
    f.sort = fill->sort;
    if (arena)
        f.arena = *arena;
    f.index_shift = index_shift_for(f.tree.count);
    int64_t rows = f.queries.count;
    size_t bytes = sizeof(sheaf_tally) + (size_t)rows * sizeof *f.long_rows;
    sheaf_tally *tally =
        (sheaf_tally *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "sorting rows");
    if (!tally)
        return SHEAF_ERROR_MEMORY;
    f.long_count.tally = tally;
    f.long_count.capacity = (uint64_t)rows;
    f.long_rows = (int32_t *)(tally + 1);
    SHEAF_TRY(sheaf_gpu_zero(ctx->gpu, tally, sizeof *tally, &ctx->error));

    if (fill->images || fill->extras.shifts || fill->extras.vectors || fill->extras.first)
        return launch(ctx, rich_finish{f, search->scope, *fill});
    return list->positions ? launch(ctx, measured_finish{f}) : launch(ctx, plain_finish{f});
}
