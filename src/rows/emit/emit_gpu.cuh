/* The GPU's emitter: the rows that it reads, their order, and the writing of an entry. */
#ifndef SHEAF_ROWS_EMIT_EMIT_GPU_CUH
#define SHEAF_ROWS_EMIT_EMIT_GPU_CUH

#include "rows/emit/columns_gpu.cuh"
#include "rows/hold/log_gpu.cuh"
#include "rows/list.h"
#include "tree/layout_gpu.cuh"

enum { SHORT_ROW = 512, SHORT_WARPS = 2 };
static_assert(PAGE_CALLS * WARP <= SHORT_ROW, "a parked row is short");

struct emit_job {
    gpu_tree tree, queries;
    sheaf_scope scope;
    sheaf_tags tags;
    sheaf_fill fill;
    const bool *overlong;
    sheaf_sort sort;
    bool cuts;       /* Whether a parked row is read past its cap, and cut after the sort. */
    bool only_cuts;  /* Whether to leave the other rows alone, and to write tags back. */
    int index_shift; /* Makes an index a rough key. */
    sheaf_append long_count;
    int32_t *long_rows; /* As row_of numbers them. */
};

struct row {
    double query[3];
    int32_t *tags; /* Ignore their top bits. */
    int64_t start;
    uint32_t held, length; /* Of the tags, and in the result. */
    int32_t number;        /* Its query's position, or with INDICES its index. */
};

/* Empty for padding, and for a row that is not this job's. */
template <emit_kind KIND>
SHEAF_INLINE row row_of(const emit_job &job, int32_t number) {
    row r = {{0, 0, 0}, NULL, 0, 0, 0, number};
    int32_t id = number;
    if (KIND != INDICES) {
        gpu_point<double> query = load_point<double>(job.queries, number);
        memcpy(r.query, query.xyz, sizeof r.query);
        id = query.index;
    }
    if (id < 0 || id >= job.queries.count || (job.overlong && job.overlong[number]))
        return r;
    const sheaf_arena &arena = job.fill.arena;
    uint64_t head = arena.entries ? arena.heads[id] : 0;
    sheaf_extent extent = sheaf_row_extent(&job.fill, id);
    r.tags = (int32_t *)sheaf_held_entries(&arena, id, head);
    r.start = extent.start;
    r.held = r.length = extent.length;
    if (!r.tags)
        r.tags = sheaf_fill_indices(&job.fill) + r.start;
    else if (job.cuts && r.length)
        r.held = sheaf_head_length(head);
    if (job.only_cuts && r.held == r.length)
        r.held = 0;
    return r;
}

/* This thread's row. A long one is listed for later, and comes back empty. */
template <emit_kind KIND>
SHEAF_INLINE row take_short_row(const emit_job &job) {
    row mine = row_of<KIND>(job, (int32_t)grid_thread());
    uint64_t listed;
    if (job.long_rows && sheaf_reserve(job.long_count, mine.held > SHORT_ROW, &listed))
        job.long_rows[listed] = (int32_t)grid_thread();
    mine.held = mine.held > SHORT_ROW ? 0 : mine.held;
    return mine;
}

template <emit_kind KIND>
SHEAF_INLINE gpu_point<double> point_of(const emit_job &job, int32_t tag) {
    return load_point<double>(job.tree,
                              KIND == ANY_COLUMNS_IN_CELL ? sheaf_tag_point(&job.tags, tag) : tag);
}

template <emit_kind KIND>
SHEAF_INLINE sheaf_entry entry_of(const emit_job &job, const row &r, int32_t tag,
                                  const gpu_point<double> &point) {
    return sheaf_entry_of_tag(&job.scope, &job.tags, KIND == ANY_COLUMNS_IN_CELL, tag, r.number,
                              r.query, point.xyz, point.index);
}

template <emit_kind KIND>
SHEAF_INLINE sheaf_entry entry_of(const emit_job &job, const row &r, int32_t tag) {
    return entry_of<KIND>(job, r, tag, point_of<KIND>(job, tag));
}

/* An entry as a sort compares it. */
struct alignas(16) sort_key {
    double d2;
    int32_t id, tag;
};

template <emit_kind KIND>
SHEAF_INLINE sort_key key_of(const emit_job &job, const row &r, int32_t tag) {
    sheaf_entry entry = entry_of<KIND>(job, r, tag);
    return {entry.d2, entry.id, tag};
}

/* See sheaf_slot_precedes. */
template <emit_kind KIND>
SHEAF_INLINE bool precedes(const emit_job &job, const row &r, sort_key a, sort_key b) {
    if (job.sort == SHEAF_SORT_DISTANCE && sheaf_distances_differ(&job.scope.measure, a.d2, b.d2))
        return a.d2 < b.d2;
    if (KIND == ANY_COLUMNS_IN_CELL && a.id == b.id)
        return entry_of<KIND>(job, r, a.tag).image < entry_of<KIND>(job, r, b.tag).image;
    return a.id < b.id;
}

/* The whole warp calls this. Each lane that is `live` writes a tag of the row as its entry k. Every
 * lane brings a valid tag. */
template <emit_kind KIND>
SHEAF_INLINE void emit(const emit_job &job, vector_stage *stage, const row &r, uint32_t k,
                       int32_t tag, bool live) {
    if constexpr (KIND != INDICES)
        put_entry<KIND>(&job.scope, job.fill.columns, stage, r.number, r.start + k,
                        entry_of<KIND>(job, r, tag), live);
    else if (live)
        sheaf_fill_indices(&job.fill)[r.start + k] = tag;
}

/* After a fill pass, sorts the rows and writes their measured columns. */
sheaf_status sheaf_emit_gpu(sheaf_context *ctx, const sheaf_list *list, sheaf_fill *fill);

#endif
