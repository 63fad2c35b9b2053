/* The short way to append at the speed of memory: sheaf_for_each with a stage of its own.
 *
 *     sheaf_append_each(append, hits, x, n, [&](float value, uint64_t i, auto emit) {
 *         if (value > limit)
 *             emit(i);
 *     });
 */
#ifndef SHEAF_KERNEL_APPEND_EACH_H
#define SHEAF_KERNEL_APPEND_EACH_H

#include "for_each.h"
#include "stage.h"

/* Calls visit(items[i], i, emit) once for each i below n, and appends to `records` whatever it
 * passes to emit, any number of times. Every thread of the grid must make the call. Any launch
 * shape is right. It is fastest in blocks of 256 threads that emit up to one record an item. */
template <class Record, class T, class Visit>
SHEAF_INLINE void sheaf_append_each(sheaf_append append, Record *records, const T *items,
                                    uint64_t n, Visit visit) {
    constexpr unsigned STAGE_BYTES = 32 << 10, TILE = sheaf_tile_items<T>(256);
    constexpr unsigned FITTING = STAGE_BYTES / sizeof(Record);
    __shared__ SHEAF_STAGE(Record, TILE < FITTING ? TILE : FITTING) stage;
    sheaf_stage_begin(&stage, append, records);
    const auto emit = [](Record record) { sheaf_stage_push(&stage, record); };
    const auto visit_item = [&](const T &item, uint64_t i) { visit(item, i, emit); };
    /* A larger block takes the same tile, or it would overflow the stage. */
    sheaf_detail::visit_tiles<true>(items, n, min(sheaf_tile_items<T>(sheaf_thread_count()), TILE),
                                    visit_item, [] { sheaf_stage_flush(&stage); });
}

#endif
