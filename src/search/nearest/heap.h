/* A query's hits with the last in some order on top. One thread works on it. They are in its slots,
 * or else in its row, where they take no memory, since a position gives the distance again. */
#ifndef SHEAF_SEARCH_NEAREST_HEAP_H
#define SHEAF_SEARCH_NEAREST_HEAP_H

#include "rows/emit/entry.h"

typedef struct sheaf_heap {
    const sheaf_scope *scope;
    const sheaf_query *query;
    sheaf_sort sort;
    uint32_t length;
    int32_t *positions; /* The row's, or NULL for the slots. */
    int32_t *images;    /* Beside those, in a periodic cell. */
} sheaf_heap;

SHEAF_SHARED sheaf_slot sheaf_heap_at(const sheaf_heap *heap, int64_t node) {
    if (!heap->positions)
        return heap->query->slots[node * SHEAF_SLOT_STEP];
    sheaf_slot slot = {0, heap->positions[node], heap->images ? heap->images[node] : 0};
#ifndef __CUDACC__
    if (sheaf_is_general(&heap->scope->measure)) {
        slot.d2 = sheaf_size_to_point(heap->scope, heap->query->position, slot.position);
        return slot;
    }
#endif
    slot.d2 = sheaf_entry_at(heap->scope, heap->query->at, slot.position, slot.image).d2;
    return slot;
}

SHEAF_SHARED void sheaf_heap_put(const sheaf_heap *heap, int64_t node, sheaf_slot slot) {
    if (!heap->positions) {
        heap->query->slots[node * SHEAF_SLOT_STEP] = slot;
        return;
    }
    heap->positions[node] = slot.position;
    if (heap->images)
        heap->images[node] = slot.image;
}

/* Puts a hit in the place of a node, or below it. */
SHEAF_SHARED void sheaf_heap_sink(const sheaf_heap *heap, int64_t node, sheaf_slot slot) {
    for (int64_t child; (child = 2 * node + 1) < heap->length; node = child) {
        sheaf_slot later = sheaf_heap_at(heap, child);
        if (child + 1 < heap->length) {
            sheaf_slot other = sheaf_heap_at(heap, child + 1);
            if (sheaf_slot_precedes(heap->scope, heap->sort, later, other)) {
                later = other;
                child++;
            }
        }
        if (!sheaf_slot_precedes(heap->scope, heap->sort, slot, later))
            break;
        sheaf_heap_put(heap, node, later);
    }
    sheaf_heap_put(heap, node, slot);
}

SHEAF_SHARED void sheaf_heap_arrange(const sheaf_heap *heap) {
    for (int64_t node = heap->length / 2; node--;)
        sheaf_heap_sink(heap, node, sheaf_heap_at(heap, node));
}

/* Removes the top, which frees the place after the new last. */
SHEAF_SHARED sheaf_slot sheaf_heap_pop(sheaf_heap *heap) {
    sheaf_slot top = sheaf_heap_at(heap, 0), last = sheaf_heap_at(heap, --heap->length);
    sheaf_heap_sink(heap, 0, last);
    return top;
}

#endif
