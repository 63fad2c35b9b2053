/* The GPU's emitter: the rows that it reads, their order, and the writing of an entry. */
#ifndef SHEAF_ROWS_EMIT_EMIT_GPU_CUH
#define SHEAF_ROWS_EMIT_EMIT_GPU_CUH

#include "rows/emit/entry.h"
#include "rows/emit/vectors_gpu.cuh"
#include "rows/hold/log_gpu.cuh"
#include "rows/list.h"
#include "tree/layout_gpu.cuh"

/* What a kernel's tags hold. Indices are only sorted, and their rows go in the order of memory.
 * Other rows go in tree order, where they share their points. */
enum tag_kind { INDICES, POSITIONS, POSITIONS_AND_IMAGES };

enum { SHORT_ROW = 512, SHORT_WARPS = 2 };
static_assert(LOG_PAGE * WARP <= SHORT_ROW, "a parked row is short");

struct emit_job {
    gpu_tree tree, queries;
    sheaf_scope scope;
    sheaf_tags tags;
    sheaf_fill fill;
    const bool *overlong;
    sheaf_sort sort;
    bool cuts;       /* Whether a parked row is read past its cap, and cut after the sort. */
    bool only_cuts;  /* Whether to leave the other rows alone, and to write tags back. */
    bool measures;   /* Whether there is a measured column. */
    int index_shift; /* Makes an index a rough key. */
    sheaf_append long_count;
    int32_t *long_rows; /* As row_of numbers them. */
    int xdirect, xedge;
};

struct row {
    double query[3];
    int32_t *tags; /* Ignore their top bits. */
    int64_t start;
    uint32_t held, length; /* Of the tags, and in the result. */
    int32_t id;
    bool tiny;
};

/* Empty for padding, and for a row that is not this job's. */
template <tag_kind KIND>
SHEAF_INLINE row row_of(const emit_job &job, int32_t number) {
    row r = {{0, 0, 0}, NULL, 0, 0, 0, number, false};
    if (KIND != INDICES) {
        gpu_point<double> query = load_point<double>(job.queries, number);
        memcpy(r.query, query.xyz, sizeof r.query);
        r.id = query.index;
    }
    if (r.id < 0 || r.id >= job.queries.count || (job.overlong && job.overlong[number]))
        return r;
    const sheaf_arena &arena = job.fill.arena;
    uint64_t head = arena.entries ? arena.heads[r.id] : 0;
    sheaf_extent extent = sheaf_row_extent(&job.fill, r.id);
    r.tags = (int32_t *)sheaf_held_entries(&arena, r.id, head);
    r.start = extent.start;
    r.held = r.length = extent.length;
    r.tiny = head >> 63;
    if (!r.tags)
        r.tags = sheaf_fill_indices(&job.fill) + r.start;
    else if (job.cuts && r.length)
        r.held = sheaf_head_length(head);
    if (job.only_cuts && r.held == r.length)
        r.held = 0;
    return r;
}

/* A store to a sector that a row shares with one written long before or after makes memory read and
 * rewrite it. The cache does that more quickly, if it has the sector by then. */
SHEAF_INLINE void prefetch_ends(const emit_job &job, const row &r) {
    const sheaf_columns &columns = job.fill.columns;
#pragma unroll
    for (int c = SHEAF_INDICES; c <= SHEAF_VECTORS; c++) {
        if (!columns.data[c] || (c == SHEAF_INDICES && !job.xdirect))
            continue;
        uintptr_t begin = (uintptr_t)columns.data[c] + r.start * columns.width[c];
        uintptr_t end = begin + r.length * columns.width[c];
#ifndef SHEAF_STANDIN
        if (begin % 32)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(begin));
        if (end % 32)
            asm volatile("prefetch.global.L2 [%0];" ::"l"(end - 1));
#else
        (void)end;
#endif
    }
}

/* This thread's row. A long one is listed for later, and comes back empty. */
template <tag_kind KIND>
SHEAF_INLINE row take_short_row(const emit_job &job) {
    row mine = row_of<KIND>(job, (int32_t)grid_thread());
    uint64_t listed;
    if (job.long_rows && sheaf_reserve(job.long_count, mine.held > SHORT_ROW, &listed))
        job.long_rows[listed] = (int32_t)grid_thread();
    mine.held = mine.held > SHORT_ROW ? 0 : mine.held;
    if (KIND != INDICES && job.xedge == 1 && mine.held && job.fill.arena.entries && !job.only_cuts)
        prefetch_ends(job, mine);
    return mine;
}

template <tag_kind KIND>
SHEAF_INLINE gpu_point<double> point_of(const emit_job &job, int32_t tag) {
    return load_point<double>(job.tree,
                              KIND == POSITIONS_AND_IMAGES ? sheaf_tag_point(&job.tags, tag) : tag);
}

template <tag_kind KIND>
SHEAF_INLINE sheaf_entry entry_of(const emit_job &job, const row &r, int32_t tag) {
    gpu_point<double> point = point_of<KIND>(job, tag);
    return sheaf_entry_of_tag(&job.scope.cell, &job.tags, KIND == POSITIONS_AND_IMAGES, tag,
                              r.query, point.xyz, point.index);
}

/* An entry as a sort compares it. */
struct alignas(16) sort_key {
    double d2;
    int32_t id, tag;
};

template <tag_kind KIND>
SHEAF_INLINE sort_key key_of(const emit_job &job, const row &r, int32_t tag) {
    sheaf_entry entry = entry_of<KIND>(job, r, tag);
    return {entry.d2, entry.id, tag};
}

/* See sheaf_slot_precedes. */
template <tag_kind KIND>
SHEAF_INLINE bool precedes(const emit_job &job, const row &r, sort_key a, sort_key b) {
    if (job.sort == SHEAF_SORT_DISTANCE && sheaf_distances_differ(&job.scope.measure, a.d2, b.d2))
        return a.d2 < b.d2;
    if (KIND == POSITIONS_AND_IMAGES && a.id == b.id)
        return entry_of<KIND>(job, r, a.tag).image < entry_of<KIND>(job, r, b.tag).image;
    return a.id < b.id;
}

/* Most rows hold their own query, and the root of zero would send the warp down a slow path. */
SHEAF_INLINE double root_of(double square) {
    double root = sqrt(square == 0 ? 1 : square);
    return square == 0 ? 0 : root;
}

template <class T>
SHEAF_INLINE void scatter(const emit_job &job, T *column, const row &r, int64_t at, T value) {
    enum { IN_SECTOR = 32 / sizeof(T) };
    uint32_t k = (uint32_t)(at - r.start),
             behind = (uintptr_t)(column + at) / sizeof(T) % IN_SECTOR;
    if (job.xedge == 2 && (k < behind || k - behind + IN_SECTOR > r.length))
        sheaf_atomic_exchange(column + at, value);
    else
        column[at] = value;
}

/* Puts a tag or an index in the place of a row's tag k. The last of a tiny row keeps its mark. */
SHEAF_INLINE void write_back(const row &r, uint32_t k, int32_t value) {
    bool marked = r.tiny && (uintptr_t)(r.tags + k) % sizeof(uint64_t);
    r.tags[k] = marked ? value | INT32_MIN : value;
}

/* The whole warp calls this. Each lane that is `live` writes a tag's entry as number k of a row. */
template <tag_kind KIND>
SHEAF_INLINE void emit(const emit_job &job, vector_stage *stage, const row &r, uint32_t k,
                       int32_t tag, bool live) {
    const sheaf_columns &to = job.fill.columns;
    const int64_t at = r.start + k;
    if (KIND == INDICES || job.only_cuts) {
        if (live && KIND == INDICES)
            sheaf_fill_indices(&job.fill)[at] = tag;
        else if (live)
            write_back(r, k, tag);
        return;
    }
    auto put_id = [&](int32_t id) {
        if (live && job.xdirect)
            scatter(job, sheaf_fill_indices(&job.fill), r, at, id);
        else if (live)
            write_back(r, k, id);
    };
    tag = live ? tag : 0;
    if (!job.measures)
        return put_id(point_of<KIND>(job, tag).index);
    sheaf_entry entry = entry_of<KIND>(job, r, tag);
    put_id(entry.id);
    if (live && to.data[SHEAF_DISTANCES]) {
        if (to.wide)
            scatter(job, (double *)to.data[SHEAF_DISTANCES], r, at, root_of(entry.d2));
        else
            scatter(job, (float *)to.data[SHEAF_DISTANCES], r, at, (float)root_of(entry.d2));
    }
    if (to.data[SHEAF_SHIFTS]) {
        int32_t shift[3] = {0, 0, 0};
        if (live)
            sheaf_entry_shift(&job.scope, r.id, entry.id, entry.image, shift);
        put_vectors(stage, (int32_t *)to.data[SHEAF_SHIFTS], to.dims, at, shift, live);
    }
    if (to.data[SHEAF_VECTORS] && to.wide)
        put_vectors(stage, (double *)to.data[SHEAF_VECTORS], to.dims, at, entry.vector, live);
    else if (to.data[SHEAF_VECTORS])
        put_vectors(stage, (float *)to.data[SHEAF_VECTORS], to.dims, at, entry.vector, live);
}

/* After a fill pass, sorts the rows and writes their measured columns. */
sheaf_status sheaf_emit_gpu(sheaf_context *ctx, const sheaf_list *list, sheaf_fill *fill);

#endif
