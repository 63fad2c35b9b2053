/* Finishing and sorting rows on the GPU, in place, so that they need no memory beyond the result.
 *
 * A team of threads takes a row through shared memory a tile at a time, and sorts it with a bitonic
 * network. Every exchange of that network puts the lesser entry first, so the entries that a row
 * lacks to a power of two can be left out. A warp takes a short row, and a block a long one. */
#include "search/list.h"
#include "tree/layout_gpu.cuh"

enum {
    SHORT_ROW = 256,
    SHORT_WARPS = 4,
    LONG_TILE = 2048,
    LONG_BLOCK = 512,
    LONG_BLOCKS_PER_PROCESSOR = 4
};

struct finish {
    gpu_tree tree, queries;
    sheaf_fill_pass pass;
    sheaf_sort sort;
    sheaf_append long_count;
    int32_t *long_rows; /* Places of queries in their tree. */
};

/* For images, shifts, vectors, and the later stretches of a stream. Its entries are sheaf_slots. */
struct rich_finish : finish {
    sheaf_scope scope;
    sheaf_fill fill;
};

struct row {
    double query[3];
    int64_t start;
    uint32_t length;
    int32_t id; /* Only for a rich finish. */
};

/* An entry is made from the tag that the fill pass wrote: an index, or a place in the tree. */
struct plain_entry {
    int32_t tag;
};

struct alignas(16) measured_entry {
    double distance;
    int32_t index, tag;
};

SHEAF_INLINE void load(const finish &f, const row &r, uint32_t k, plain_entry *entry) {
    entry->tag = f.pass.indices[r.start + k];
}

SHEAF_INLINE void load(const finish &f, const row &r, uint32_t k, measured_entry *entry) {
    int32_t tag = f.pass.indices[r.start + k];
    gpu_point<double> p = load_point<double>(f.tree, tag);
    double sum =
        sheaf_square_sum(r.query[0] - p.xyz[0], r.query[1] - p.xyz[1], r.query[2] - p.xyz[2]);
    *entry = measured_entry{sqrt(sum), p.index, tag};
}

SHEAF_INLINE void load(const rich_finish &f, const row &r, uint32_t k, sheaf_slot *entry) {
    *entry = sheaf_entry_load(&f.scope, &f.fill, r.query, r.start + k);
}

/* Puts an entry back, unfinished. */
template <class Entry>
SHEAF_INLINE void store(const finish &f, int64_t start, uint32_t k, const Entry &entry) {
    f.pass.indices[start + k] = entry.tag;
}

SHEAF_INLINE void store(const rich_finish &f, int64_t start, uint32_t k, sheaf_slot entry) {
    sheaf_entry_store(&f.fill, start + k, entry);
}

SHEAF_INLINE void emit(const rich_finish &f, const row &r, int64_t at, sheaf_slot entry) {
    sheaf_entry_finish(&f.scope, &f.fill, r.query, r.id, at, entry);
}

SHEAF_INLINE void emit(const finish &f, const row &, int64_t at, plain_entry entry) {
    f.pass.indices[at] = entry.tag;
}

SHEAF_INLINE void emit(const finish &f, const row &, int64_t at, measured_entry entry) {
    f.pass.indices[at] = entry.index;
    if (f.pass.distances)
        f.pass.distances[at] = entry.distance;
}

SHEAF_INLINE bool precedes(const finish &, plain_entry a, plain_entry b) {
    return a.tag < b.tag;
}

SHEAF_INLINE bool precedes(const finish &f, measured_entry a, measured_entry b) {
    if (f.sort == SHEAF_SORT_DISTANCE && a.distance != b.distance)
        return a.distance < b.distance;
    return a.index < b.index;
}

SHEAF_INLINE bool precedes(const rich_finish &f, sheaf_slot a, sheaf_slot b) {
    return sheaf_slot_precedes(&f.scope, f.sort, a, b);
}

template <int TEAM>
SHEAF_INLINE void team_barrier() {
    if (TEAM == WARP)
        __syncwarp();
    else
        __syncthreads();
}

/* One step of the network that merges runs of `span`: exchange(low, high) for the pairs of entries
 * below `length` that differ in the bit `gap`. The first step of a merge mirrors its upper half. */
template <int TEAM, class Exchange>
SHEAF_INLINE void network_step(uint32_t length, uint32_t span, uint32_t gap, Exchange exchange) {
    uint32_t flip = 2 * gap == span ? span - 1 : gap;
    for (uint32_t pair = threadIdx.x % TEAM;; pair += TEAM) {
        uint32_t low = 2 * pair - (pair & (gap - 1));
        if (low >= length)
            break;
        if ((low ^ flip) < length)
            exchange(low, low ^ flip);
    }
    team_barrier<TEAM>();
}

/* The steps of a merge of `span` that stay inside a tile; in a first pass, all smaller merges too.
 */
template <class Entry, int TEAM, int TILE, class Finish>
SHEAF_INLINE void sort_tile(const Finish &f, Entry *tile, uint32_t length, uint32_t span) {
    auto exchange = [&](uint32_t low, uint32_t high) {
        Entry a = tile[low], b = tile[high];
        if (precedes(f, b, a)) {
            tile[low] = b;
            tile[high] = a;
        }
    };
    if (span > TILE) {
        for (uint32_t gap = TILE / 2; gap; gap /= 2)
            network_step<TEAM>(length, span, gap, exchange);
        return;
    }
    for (span = 2; span / 2 < length; span *= 2)
        for (uint32_t gap = span / 2; gap; gap /= 2)
            network_step<TEAM>(length, span, gap, exchange);
}

/* The steps of a merge that cross tiles work on the tags in the result itself. */
template <class Entry, int TEAM, int TILE, class Finish>
SHEAF_INLINE void merge_across_tiles(const Finish &f, const row &r, uint32_t span) {
    for (uint32_t gap = span / 2; gap >= TILE; gap /= 2)
        network_step<TEAM>(r.length, span, gap, [&](uint32_t low, uint32_t high) {
            Entry a, b;
            load(f, r, low, &a);
            load(f, r, high, &b);
            if (precedes(f, b, a)) {
                store(f, r.start, low, b);
                store(f, r.start, high, a);
            }
        });
}

template <class Entry, int TEAM, int TILE, class Finish>
SHEAF_INLINE void finish_row(const Finish &f, const row &r, Entry *tile) {
    for (uint32_t span = TILE;; span *= 2) {
        bool last = TEAM == WARP || !f.sort || span >= r.length;
        merge_across_tiles<Entry, TEAM, TILE>(f, r, span);
        for (uint32_t first = 0; first < r.length; first += TILE) {
            uint32_t length = min(r.length - first, (uint32_t)TILE);
            for (uint32_t k = threadIdx.x % TEAM; k < length; k += TEAM)
                load(f, r, first + k, &tile[k]);
            team_barrier<TEAM>();
            if (f.sort)
                sort_tile<Entry, TEAM, TILE>(f, tile, length, span);
            for (uint32_t k = threadIdx.x % TEAM; k < length; k += TEAM) {
                if (last)
                    emit(f, r, r.start + first + k, tile[k]);
                else
                    store(f, r.start + first, k, tile[k]);
            }
            team_barrier<TEAM>(); /* The next merge reads these tags. */
        }
        if (last)
            return;
    }
}

/* Empty for padding, and for a row that was not stored. */
SHEAF_INLINE row row_of(const finish &f, int32_t position) {
    gpu_point<double> query = load_point<double>(f.queries, position);
    row r = {{query.xyz[0], query.xyz[1], query.xyz[2]}, 0, 0, 0};
    if (query.index >= 0 && f.pass.offsets[query.index + 1] <= f.pass.capacity) {
        r.start = f.pass.offsets[query.index];
        r.length = (uint32_t)(f.pass.offsets[query.index + 1] - r.start);
    }
    return r;
}

SHEAF_INLINE row row_of(const rich_finish &f, int32_t position) {
    gpu_point<double> query = load_point<double>(f.queries, position);
    sheaf_place place = query.index < 0 ? sheaf_place() : sheaf_row_place(&f.fill, query.index);
    return {{query.xyz[0], query.xyz[1], query.xyz[2]}, place.start, place.length, query.index};
}

/* A warp for each leaf of queries, whose rows share their points. It lists the long rows. */
template <class Entry, class Finish>
static __global__ void __launch_bounds__(SHORT_WARPS *WARP)
    finish_short_rows(const __grid_constant__ Finish f) {
    __shared__ Entry tiles[SHORT_WARPS][SHORT_ROW];
    if (grid_warp() >= f.queries.leaves)
        return;
    row mine = row_of(f, (int32_t)grid_thread());
    uint64_t slot;
    if (sheaf_reserve(f.long_count, mine.length > SHORT_ROW, &slot))
        f.long_rows[slot] = (int32_t)grid_thread();
    for (uint32_t rows = __ballot_sync(ALL_LANES, mine.length && mine.length <= SHORT_ROW); rows;) {
        int owner = take_highest(&rows);
        row r;
        r.id = sizeof f == sizeof(finish) ? 0 : __shfl_sync(ALL_LANES, mine.id, owner);
#pragma unroll
        for (int a = 0; a < 3; a++)
            r.query[a] = __shfl_sync(ALL_LANES, mine.query[a], owner);
        r.start = __shfl_sync(ALL_LANES, mine.start, owner);
        r.length = __shfl_sync(ALL_LANES, mine.length, owner);
        finish_row<Entry, WARP, SHORT_ROW>(f, r, tiles[threadIdx.x / WARP]);
    }
}

template <class Entry, class Finish>
static __global__ void __launch_bounds__(LONG_BLOCK)
    finish_long_rows(const __grid_constant__ Finish f) {
    __shared__ Entry tile[LONG_TILE];
    for (uint64_t k = blockIdx.x; k < f.long_count.tally->needed; k += gridDim.x)
        finish_row<Entry, LONG_BLOCK, LONG_TILE>(f, row_of(f, f.long_rows[k]), tile);
}

template <class Entry, class Finish>
static sheaf_status launch(sheaf_context *ctx, const Finish &f) {
    int64_t rows = f.queries.count;
    int64_t blocks = sheaf_least(rows, (int64_t)ctx->gpu->processors * LONG_BLOCKS_PER_PROCESSOR);
    SHEAF_TRY(sheaf_launch(ctx, finish_short_rows<Entry, Finish>, rows, SHORT_WARPS * WARP, f));
    return sheaf_launch(ctx, finish_long_rows<Entry, Finish>, blocks * LONG_BLOCK, LONG_BLOCK, f);
}

sheaf_status sheaf_finish_rows_gpu(sheaf_context *ctx, const sheaf_list *list,
                                   const sheaf_fill *fill) {
    const sheaf_search *search = &list->search;
    finish f = {
        gpu_tree_of(search->tree), gpu_tree_of(search->queries), fill->pass, fill->sort, {}, NULL};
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
        return launch<sheaf_slot>(ctx, rich_finish{f, search->scope, *fill});
    return list->positions ? launch<measured_entry>(ctx, f) : launch<plain_entry>(ctx, f);
}
