/* From the positions that a walk finds to the entries that a caller gets, for every device. */
#ifndef SHEAF_ROWS_EMIT_ENTRIES_H
#define SHEAF_ROWS_EMIT_ENTRIES_H

#include "rows/result/rows.h"
#include "search/walk/images.h"
#include "sheaf/search.h"

/* Where rows go. Until it is finished, an entry is a position in `indices`, and an image. */
typedef struct sheaf_fill {
    sheaf_fill_pass pass;
    sheaf_fill_extras extras;
    int32_t *images; /* Zeros to begin with. NULL unless entries are finished in a periodic cell. */
    sheaf_sort sort;
    int32_t dims;
} sheaf_fill;

typedef struct sheaf_extent {
    int64_t start;
    uint32_t length;
} sheaf_extent;

/* Empty for a row that this pass does not write. */
SHEAF_SHARED sheaf_extent sheaf_row_extent(const sheaf_fill *fill, int32_t row) {
    int64_t begin = fill->pass.offsets[row], end = fill->pass.offsets[row + 1];
    bool written = begin >= fill->extras.first && end <= fill->pass.capacity;
    sheaf_extent place = {written ? begin - fill->extras.first : 0,
                          written ? (uint32_t)(end - begin) : 0};
    return place;
}

#ifndef __CUDACC__
/* A fixed number of lines, so that there is no branch on the row's length. */
static inline __attribute__((always_inline)) void
sheaf_column_prefetch(const void *column, size_t entry_bytes, sheaf_extent place, int lines) {
    enum { LINE = 64 };
    int64_t first = place.start * (int64_t)entry_bytes, bytes = place.length * (int64_t)entry_bytes;
    for (int line = 0; column && line < lines; line++)
        __builtin_prefetch((const char *)column + first + sheaf_least(line * LINE, bytes - 1), 1,
                           2);
}
#endif

/* Rows lie at random places, so a CPU asks for one well before it writes there. GCC drops
 * a call that only prefetches, unless it is inlined first. */
SHEAF_SHARED __attribute__((always_inline)) void sheaf_row_prefetch(const sheaf_fill *fill,
                                                                    sheaf_extent place) {
#ifdef __CUDACC__
    (void)fill;
    (void)place;
#else
    if (!place.length)
        return;
    sheaf_column_prefetch(fill->pass.indices, sizeof(int32_t), place, 4);
    sheaf_column_prefetch(fill->pass.distances, sizeof(double), place, 8);
    sheaf_column_prefetch(fill->images, sizeof(int32_t), place, 4);
    sheaf_column_prefetch(fill->extras.shifts, fill->dims * sizeof(int32_t), place, 8);
    sheaf_column_prefetch(fill->extras.vectors, fill->dims * sizeof(double), place, 16);
#endif
}

SHEAF_SHARED double sheaf_entry_vector(const sheaf_scope *scope, const double query[3],
                                       int32_t position, int32_t code, double vector[3]) {
    sheaf_image image = {0, {0, 0, 0}};
    if (code)
        image = sheaf_image_from(&scope->lattice, code);
    return sheaf_vector_to(scope, query, position, &image, vector);
}

SHEAF_SHARED sheaf_slot sheaf_entry_load(const sheaf_scope *scope, const sheaf_fill *fill,
                                         const double query[3], int64_t at) {
    double vector[3];
    sheaf_slot slot = {0, fill->pass.indices[at], fill->images ? fill->images[at] : 0};
    slot.d2 = sheaf_entry_vector(scope, query, slot.position, slot.image, vector);
    return slot;
}

SHEAF_SHARED void sheaf_entry_store(const sheaf_fill *fill, int64_t at, sheaf_slot slot) {
    fill->pass.indices[at] = slot.position;
    if (fill->images)
        fill->images[at] = slot.image;
}

/* The shift between the points as the caller gave them. */
SHEAF_SHARED void sheaf_entry_shift(const sheaf_scope *scope, int32_t row, int32_t id, int32_t code,
                                    int32_t shift[3]) {
    sheaf_image_cells(code, shift);
    for (int a = 0; a < 3; a++) {
        if (scope->queries.wraps)
            shift[a] += scope->queries.wraps[(int64_t)row * 3 + a];
        if (scope->tree.wraps)
            shift[a] -= scope->tree.wraps[(int64_t)id * 3 + a];
    }
}

SHEAF_SHARED void sheaf_entry_finish(const sheaf_scope *scope, const sheaf_fill *fill,
                                     const double query[3], int32_t row, int64_t at,
                                     sheaf_slot slot) {
    int32_t id = fill->pass.indices[at] = sheaf_view_id(&scope->tree, slot.position);
    if (fill->pass.distances)
        fill->pass.distances[at] = sheaf_distance_of(&scope->measure, slot.d2);
    if (fill->extras.shifts) {
        int32_t shift[3];
        sheaf_entry_shift(scope, row, id, slot.image, shift);
        for (int a = 0; a < 3; a++)
            if (a < fill->dims)
                fill->extras.shifts[at * fill->dims + a] = shift[a];
    }
    if (fill->extras.vectors) {
        double vector[3];
        sheaf_entry_vector(scope, query, slot.position, slot.image, vector);
        for (int a = 0; a < 3; a++)
            if (a < fill->dims)
                fill->extras.vectors[at * fill->dims + a] = vector[a];
    }
}

/* The order of a sorted row. It goes by roots, which only close squares can share. With any other
 * norm it goes by sizes. */
SHEAF_SHARED bool sheaf_slot_precedes(const sheaf_scope *scope, sheaf_sort sort, sheaf_slot a,
                                      sheaf_slot b) {
    if (sort == SHEAF_SORT_DISTANCE && a.d2 != b.d2 &&
        (a.d2 > b.d2 * SHEAF_SAME_ROOT || b.d2 > a.d2 * SHEAF_SAME_ROOT ||
         sheaf_norm_of(&scope->measure) != SHEAF_NORM_SQUARES || sqrt(a.d2) != sqrt(b.d2)))
        return a.d2 < b.d2;
    if (a.position == b.position)
        return a.image < b.image;
    return sheaf_view_id(&scope->tree, a.position) < sheaf_view_id(&scope->tree, b.position);
}

/* An unfinished row, arranged in place with its last entry in the sort on top. One thread works on
 * it, and it takes no memory, since a position gives the distance again. */
typedef struct sheaf_heap {
    const sheaf_scope *scope;
    const sheaf_fill *fill;
    const double *query;
    sheaf_extent place;
    sheaf_sort sort;
    int32_t position; /* The query's position. */
} sheaf_heap;

SHEAF_SHARED sheaf_slot sheaf_heap_at(const sheaf_heap *heap, int64_t node) {
#ifndef __CUDACC__
    if (sheaf_is_general(&heap->scope->measure)) {
        int32_t position = heap->fill->pass.indices[heap->place.start + node];
        return (sheaf_slot){sheaf_size_to_point(heap->scope, heap->position, position), position,
                            0};
    }
#endif
    return sheaf_entry_load(heap->scope, heap->fill, heap->query, heap->place.start + node);
}

/* Puts an entry in the place of a node, or below it. */
SHEAF_SHARED void sheaf_heap_sink(const sheaf_heap *heap, int64_t node, sheaf_slot slot) {
    for (int64_t child; (child = 2 * node + 1) < heap->place.length; node = child) {
        sheaf_slot later = sheaf_heap_at(heap, child);
        if (child + 1 < heap->place.length) {
            sheaf_slot other = sheaf_heap_at(heap, child + 1);
            if (sheaf_slot_precedes(heap->scope, heap->sort, later, other)) {
                later = other;
                child++;
            }
        }
        if (!sheaf_slot_precedes(heap->scope, heap->sort, slot, later))
            break;
        sheaf_entry_store(heap->fill, heap->place.start + node, later);
    }
    sheaf_entry_store(heap->fill, heap->place.start + node, slot);
}

SHEAF_SHARED void sheaf_heap_arrange(const sheaf_heap *heap) {
    for (int64_t node = heap->place.length / 2; node--;)
        sheaf_heap_sink(heap, node, sheaf_heap_at(heap, node));
}

/* Finishes the row, and unless the sort is NONE sorts it. It need not be arranged. */
SHEAF_SHARED void sheaf_heap_finish(sheaf_heap heap, int32_t row) {
    if (heap.sort)
        sheaf_heap_arrange(&heap);
    while (heap.place.length) {
        sheaf_slot last = sheaf_heap_at(&heap, --heap.place.length);
        if (heap.sort) {
            sheaf_slot top = sheaf_heap_at(&heap, 0);
            sheaf_heap_sink(&heap, 0, last);
            last = top;
        }
        sheaf_entry_finish(heap.scope, heap.fill, heap.query, row,
                           heap.place.start + heap.place.length, last);
    }
}

#endif
