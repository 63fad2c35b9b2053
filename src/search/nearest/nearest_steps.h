/* Keeping the nearest of a query's hits, for both devices. Once a query has as many as it wants,
 * the last of them bounds its walk. A few are kept sorted in its slots, and more as a heap in the
 * row itself. */
#ifndef SHEAF_SEARCH_NEAREST_NEAREST_STEPS_H
#define SHEAF_SEARCH_NEAREST_NEAREST_STEPS_H

#include "search/nearest/heap.h"
#include "search/walk/use.h"

typedef struct choosing {
    sheaf_fill fill;
    sheaf_sort sort;
    uint32_t *lengths; /* If set, hits are only counted, up to k. */
    int32_t k;
    bool in_slots;
    int32_t *images; /* For each entry, if rows are heaps in a periodic cell. */
    /* If the search's radius has been cut to the limit on images: set when a row is short. */
    int32_t *fell_short;
    const bool *wanted; /* NULL for all, or for each position whether its row is to be filled. */
} choosing;

SHEAF_C_BEGIN
/* Fills the rows that it can, and if there may be any changes `wanted` to the others. */
sheaf_status sheaf_choose_few_gpu(sheaf_context *ctx, const sheaf_search *search, choosing *job);
SHEAF_C_END

typedef struct chosen {
    sheaf_extent extent; /* Its length is how many are wanted. */
    uint32_t held;
} chosen;

SHEAF_INLINE sheaf_heap heap_of(const sheaf_scope *scope, const choosing *job,
                                const sheaf_query *query, const chosen *state, sheaf_sort sort) {
    int64_t start = state->extent.start;
    sheaf_heap heap = {scope,
                       query,
                       sort,
                       state->extent.length,
                       job->in_slots ? NULL : sheaf_fill_indices(&job->fill) + start,
                       job->images ? job->images + start : NULL};
    return heap;
}

SHEAF_INLINE void emit_hit(const sheaf_scope *scope, const sheaf_fill *fill, const double query[3],
                           int32_t row, int64_t at, sheaf_slot hit) {
    sheaf_entry entry = {sheaf_view_id(&scope->tree, hit.position), hit.image, {0, 0, 0}, 0};
    if (fill->columns.data[SHEAF_VECTORS])
        entry = sheaf_entry_at(scope, query, hit.position, hit.image);
    entry.d2 = hit.d2;
    sheaf_fill_indices(fill)[at] = entry.id;
    sheaf_emit_entry(scope, &fill->columns, row, at, &entry);
}

/* The length of a row that no radius limits. */
SHEAF_INLINE uint32_t full_length(const sheaf_scope *scope, const choosing *job, int32_t position) {
    sheaf_pass all = sheaf_pass_of(scope, sheaf_view_cloud(&scope->queries, position), 0);
    int32_t points = all.end - all.first;
    bool endless = points && scope->cell.lattice.periodic && !scope->nearest_image;
    return (uint32_t)(endless ? job->k : sheaf_least(points - scope->exclude_self, job->k));
}

#ifndef __CUDACC__
/* Rows lie at random places, so the next leaf's offsets are fetched during this leaf's walk. */
static inline __attribute__((always_inline)) void
look_ahead(const sheaf_scope *scope, const choosing *job, int32_t position) {
    if (!job->fill.offsets || position >= sheaf_view_finite(&scope->queries) - SHEAF_LEAF)
        return;
    int32_t row = sheaf_view_id(&scope->queries, position + SHEAF_LEAF);
    __builtin_prefetch(job->fill.offsets + row);
    __builtin_prefetch(job->fill.offsets + row + 1);
}
#endif

SHEAF_INLINE bool choose_begin(const sheaf_scope *scope, const choosing *job, sheaf_query *query,
                               chosen *state) {
    state->held = 0;
    if (!job->lengths) {
        if (job->wanted && !job->wanted[query->position])
            return false;
        state->extent = sheaf_row_extent(&job->fill, query->id);
#ifndef __CUDACC__
        look_ahead(scope, job, query->position);
        sheaf_row_prefetch(&job->fill.columns, state->extent);
#endif
        return state->extent.length;
    }
    state->extent.length = job->lengths[query->id] = full_length(scope, job, query->position);
    return state->extent.length && scope->ball.r2 < (double)INFINITY &&
           !(job->fell_short && sheaf_atomic_load(job->fell_short));
}

SHEAF_INLINE void add_to_slots(const sheaf_scope *scope, sheaf_slot *slots, chosen *state,
                               sheaf_slot hit) {
    bool full = state->held == state->extent.length;
    state->held += !full;
    sheaf_slot *hole = slots + (size_t)(state->held - 1) * SHEAF_SLOT_STEP;
    double beyond = hit.d2 * SHEAF_SAME_ROOT;
    if (full && hole->d2 <= beyond && !sheaf_slot_precedes(scope, SHEAF_SORT_DISTANCE, hit, *hole))
        return;
    for (; hole > slots && hole[-SHEAF_SLOT_STEP].d2 > beyond; hole -= SHEAF_SLOT_STEP)
        *hole = hole[-SHEAF_SLOT_STEP];
    /* Only near ties are left. */
    for (; hole > slots && hole[-SHEAF_SLOT_STEP].d2 * SHEAF_SAME_ROOT >= hit.d2 &&
           sheaf_slot_precedes(scope, SHEAF_SORT_DISTANCE, hit, hole[-SHEAF_SLOT_STEP]);
         hole -= SHEAF_SLOT_STEP)
        *hole = hole[-SHEAF_SLOT_STEP];
    *hole = hit;
}

SHEAF_INLINE void add_to_heap(sheaf_heap heap, chosen *state, sheaf_slot hit) {
    if (state->held < state->extent.length) {
        sheaf_heap_put(&heap, state->held, hit);
        if (++state->held == state->extent.length)
            sheaf_heap_arrange(&heap);
    } else if (sheaf_slot_precedes(heap.scope, heap.sort, hit, sheaf_heap_at(&heap, 0))) {
        sheaf_heap_sink(&heap, 0, hit);
    }
}

SHEAF_INLINE void choose_hit(const sheaf_scope *scope, const choosing *job, sheaf_query *query,
                             chosen *state, sheaf_slot hit) {
    if (job->in_slots)
        add_to_slots(scope, query->slots, state, hit);
    else if (job->lengths)
        state->held += state->held < state->extent.length;
    else
        add_to_heap(heap_of(scope, job, query, state, SHEAF_SORT_DISTANCE), state, hit);
}

SHEAF_INLINE void choose_settle(const sheaf_scope *scope, const choosing *job, sheaf_query *query,
                                chosen *state) {
    sheaf_bound *bound = &query->bound;
    if (state->held < state->extent.length)
        return;
    if (job->lengths) {
        bound->d2 = -1;
        return;
    }
    sheaf_heap heap = heap_of(scope, job, query, state, SHEAF_SORT_DISTANCE);
    sheaf_slot last = sheaf_heap_at(&heap, job->in_slots ? state->held - 1 : 0);
    bound->d2 = last.d2;
    bound->id = sheaf_view_id(&scope->tree, last.position);
}

SHEAF_INLINE void choose_end(const sheaf_scope *scope, const choosing *job, sheaf_query *query,
                             chosen *state) {
    if (job->lengths) {
        job->lengths[query->id] = state->held;
        if (job->fell_short && state->held < state->extent.length)
            sheaf_atomic_store(job->fell_short, 1);
        return;
    }
    sheaf_heap heap = heap_of(scope, job, query, state, job->sort);
    bool sorted = job->in_slots && job->sort == SHEAF_SORT_DISTANCE;
    heap.length = state->held; /* It is short only if the search was stopped. */
    if (!sorted)
        sheaf_heap_arrange(&heap);
    while (heap.length) {
#ifndef __CUDACC__
        enum { BETWEEN_QUESTIONS = 1 << 12 };
        if (heap.length % BETWEEN_QUESTIONS == 0 && sheaf_task_is_stopping())
            return;
#endif
        sheaf_slot last = sorted ? sheaf_heap_at(&heap, --heap.length) : sheaf_heap_pop(&heap);
        emit_hit(scope, &job->fill, query->at, query->id, state->extent.start + heap.length, last);
    }
}
SHEAF_USE_WITH_BOUNDS(choose, choosing, chosen)

#endif
