/* From a hit to the entry that a caller gets, for every device.
 *
 * Columns are written in two steps. Those that need the point are *measured* in tree order, where
 * neighbouring rows share their points: distances, vectors, and shifts if tags hold positions. That
 * step also sorts, and leaves the caller's indices in place of the tags. The rest are written in
 * the result's order, which streams through memory: see regroup.h. */
#ifndef SHEAF_ROWS_EMIT_ENTRY_H
#define SHEAF_ROWS_EMIT_ENTRY_H

#include "rows/result/rows.h"
#include "search/walk/query.h"
#include "search/walk/tags.h"

typedef struct sheaf_entry {
    int32_t id, position, image;
    double vector[3], d2;
} sheaf_entry;

SHEAF_SHARED sheaf_entry sheaf_entry_between(const sheaf_lattice *lattice, const double query[3],
                                             const double point[3], int32_t id, int32_t position,
                                             int32_t code) {
    sheaf_image image = {0, {0, 0, 0}};
    if (code)
        image = sheaf_image_from(lattice, code);
    sheaf_entry entry = {id, position, code, {0, 0, 0}, 0};
    entry.d2 = sheaf_vector_between(query, point, image.move, entry.vector);
    return entry;
}

SHEAF_SHARED sheaf_entry sheaf_entry_at(const sheaf_scope *scope, const sheaf_query *query,
                                        int32_t position, int32_t code) {
    double point[3];
    sheaf_view_point(&scope->tree, position, point);
    return sheaf_entry_between(code ? sheaf_lattice_at(scope, query->position) : NULL, query->at,
                               point, sheaf_view_id(&scope->tree, position), position, code);
}

/* The image of a tag that holds a position, given the vector with no shift. */
SHEAF_SHARED int32_t sheaf_image_of_tag(const sheaf_lattice *lattice, const sheaf_tags *tags,
                                        int32_t tag, const double vector[3]) {
    double beyond[3];
    for (int a = 0; a < 3; a++) {
        const double *dual = lattice->dual[a];
        beyond[a] = 0;
        for (int k = 0; k < 3; k++) /* Along an open axis, the vector may be infinite. */
            beyond[a] += dual[k] != 0 ? dual[k] * vector[k] : 0;
    }
    return sheaf_tag_image(tags, tag, beyond);
}

/* The entry for a tag that holds the position of this point, from the query at `from`. */
SHEAF_SHARED sheaf_entry sheaf_entry_of_tag(const sheaf_scope *scope, const sheaf_tags *tags,
                                            bool periodic, int32_t tag, int32_t from,
                                            const double query[3], const double point[3],
                                            int32_t id) {
    const int32_t position = periodic ? sheaf_tag_point(tags, tag) : tag;
    sheaf_entry entry = sheaf_entry_between(NULL, query, point, id, position, 0);
    if (!periodic || (tag < tags->points && entry.d2 < scope->unique2))
        return entry;
    const sheaf_lattice *lattice = sheaf_lattice_at(scope, from);
    return sheaf_entry_between(lattice, query, point, id, position,
                               sheaf_image_of_tag(lattice, tags, tag, entry.vector));
}

/* The shift between the points as the caller gave them, from the query at a position. */
SHEAF_SHARED void sheaf_entry_shift(const sheaf_scope *scope, int32_t query,
                                    const sheaf_entry *entry, int32_t shift[3]) {
    sheaf_image_cells(entry->image, shift);
    for (int a = 0; a < 3; a++) {
        if (scope->queries.wraps)
            shift[a] += scope->queries.wraps[(int64_t)query * 3 + a];
        if (scope->tree.wraps)
            shift[a] -= scope->tree.wraps[(int64_t)entry->position * 3 + a];
    }
}

/* Writes the measured columns of one entry. Where many are at hand, columns_gpu.cuh and
 * block_loops.h write the same in vectors. */
SHEAF_SHARED void sheaf_emit_entry(const sheaf_scope *scope, const sheaf_columns *to, int32_t query,
                                   int64_t at, const sheaf_entry *entry) {
    if (to->data[SHEAF_DISTANCES])
        sheaf_real_set(to->data[SHEAF_DISTANCES], at, to->wide,
                       sheaf_distance_of(&scope->measure, entry->d2));
    if (to->data[SHEAF_SHIFTS]) {
        int32_t shift[3];
        sheaf_entry_shift(scope, query, entry, shift);
        for (int a = 0; a < 3; a++)
            if (a < to->dims)
                ((int32_t *)to->data[SHEAF_SHIFTS])[at * to->dims + a] = shift[a];
    }
    if (to->data[SHEAF_VECTORS])
        for (int a = 0; a < 3; a++)
            if (a < to->dims)
                sheaf_real_set(to->data[SHEAF_VECTORS], at * to->dims + a, to->wide,
                               entry->vector[a]);
}

#endif
