/* Finishing a row that holds positions. A position gives both the id and the distance, so a row of
 * any length sorts in place: quicksort cuts it into short stretches, and within each an entry's
 * place is the number of entries before it, which vectors count with no branch. */
#ifndef SHEAF_ROWS_EMIT_SORT_LOOPS_H
#define SHEAF_ROWS_EMIT_SORT_LOOPS_H

#include "core/simd.h"
#include "search/walk/hits_cpu.h"

enum { SHORT_ROW = 96 };

typedef struct short_row {
    _Alignas(64) double distances[SHORT_ROW];
    int32_t ids[SHORT_ROW], places[SHORT_ROW];
} short_row;

SHEAF_STEP void square_distances(const sheaf_row *row, const int32_t *positions, int64_t count,
                                 double *restrict squares, bool wide) {
    sheaf_layout tree = *row->tree;
    tree.wide = wide;
    tree.axes = 3;
    for (int64_t i = 0; i < count; i++)
        squares[i] = sheaf_square_distance(row->query, &tree, positions[i]);
}

/* What a row is sorted by: distances, or for a norm other than 2 sizes. */
SHEAF_STEP void measure_entries(const sheaf_row *row, const int32_t *positions, int64_t count,
                                double *distances) {
    const sheaf_measure *measure = &row->scope->measure;
    if (measure->general)
        sheaf_sizes_to_points(row->scope, row->position, positions, count, distances);
    else if (row->tree->wide)
        square_distances(row, positions, count, distances, true);
    else
        square_distances(row, positions, count, distances, false);
    if (measure->norm == SHEAF_NORM_SQUARES)
        for (int64_t i = 0; i < count; i++)
            distances[i] = sqrt(distances[i]);
}

SHEAF_STEP void place_by_index(short_row *s, int count) {
    for (int first = 0; first < count; first += SHEAF_FLOATS) {
        sheaf_words ids = sheaf_words_load(s->ids + first), places = {0};
        for (int other = 0; other < count; other++)
            places -= s->ids[other] < ids;
        sheaf_words_store(s->places + first, places);
    }
}

SHEAF_STEP void place_by_distance(short_row *s, int count) {
    int sum = 0;
    for (int first = 0; first < count; first += SHEAF_DOUBLES) {
        sheaf_doubles distances = sheaf_doubles_load(s->distances + first);
        sheaf_longs places = {0};
        for (int other = 0; other < count; other++)
            places -= (sheaf_longs)(s->distances[other] < distances);
        for (int lane = 0; lane < SHEAF_DOUBLES; lane++)
            s->places[first + lane] = (int32_t)places[lane];
    }
    for (int i = 0; i < count; i++)
        sum += s->places[i];
    if (sum == count * (count - 1) / 2)
        return;

    /* Some distances are equal, and share a place. */
    int32_t shared[SHORT_ROW];
    memcpy(shared, s->places, sizeof shared);
    for (int first = 0; first < count; first += SHEAF_FLOATS) {
        sheaf_words ids = sheaf_words_load(s->ids + first), own = sheaf_words_load(shared + first);
        sheaf_words places = own;
        for (int other = 0; other < count; other++)
            places -= (shared[other] == own) & (s->ids[other] < ids);
        sheaf_words_store(s->places + first, places);
    }
}

SHEAF_LOOP void finish_short(const sheaf_row *row, int64_t first, int count) {
    int32_t *entries = row->entries + first;
    short_row s;
    for (int i = 0; i < count; i++)
        s.ids[i] = row->tree->ids[entries[i]];
    if (row->distances || row->sort == SHEAF_SORT_DISTANCE)
        measure_entries(row, entries, count, s.distances);

    if (row->sort == SHEAF_SORT_INDEX)
        place_by_index(&s, count);
    else
        place_by_distance(&s, count);

    if (row->only_sort)
        memcpy(s.ids, entries, (size_t)count * sizeof *entries);
    for (int i = 0; i < count; i++)
        entries[s.places[i]] = s.ids[i];
    if (row->distances)
        for (int i = 0; i < count; i++)
            row->distances[first + s.places[i]] = s.distances[i];
}

typedef struct sort_key {
    double distance;
    int32_t id;
} sort_key;

SHEAF_STEP sort_key key_of(const sheaf_row *row, int32_t position, bool by_distance) {
    sort_key key = {0, row->tree->ids[position]};
    if (by_distance)
        measure_entries(row, &position, 1, &key.distance);
    return key;
}

SHEAF_STEP bool precedes(sort_key a, sort_key b) {
    return (a.distance < b.distance) | ((a.distance == b.distance) & (a.id < b.id));
}

/* Moves to the front the entries before the median of three, and returns how many they are. No two
 * keys are equal, so neither side is empty. */
SHEAF_STEP int64_t partition(const sheaf_row *row, int32_t *entries, int64_t count,
                             bool by_distance) {
    sort_key three[3];
    int64_t third = count / 3;
    for (int k = 0; k < 3; k++) {
        int64_t scattered = sheaf_frame_sample((int)(count % 1024) + k, third);
        three[k] = key_of(row, entries[k * third + scattered], by_distance);
    }
    bool rising = precedes(three[0], three[1]);
    sort_key pivot = rising == precedes(three[1], three[2])   ? three[1]
                     : rising == precedes(three[0], three[2]) ? three[2]
                                                              : three[0];
    int64_t before = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t position = entries[i];
        entries[i] = entries[before];
        entries[before] = position;
        before += precedes(key_of(row, position, by_distance), pivot);
    }
    return before;
}

SHEAF_LOOP void finish_sorted(const sheaf_row *row, int64_t first, int64_t count) {
    while (count > SHORT_ROW) {
        int32_t *entries = row->entries + first;
        int64_t before = row->sort == SHEAF_SORT_DISTANCE ? partition(row, entries, count, true)
                                                          : partition(row, entries, count, false);
        /* Recursing on the shorter side bounds the depth. */
        if (before < count - before) {
            finish_sorted(row, first, before);
            first += before;
            count -= before;
        } else {
            finish_sorted(row, first + before, count - before);
            count = before;
        }
    }
    finish_short(row, first, (int)count);
}

SHEAF_STEP void finish_unsorted(const sheaf_row *row) {
    if (row->distances)
        measure_entries(row, row->entries, row->length, row->distances);
    for (int64_t i = 0; i < row->length; i++)
        row->entries[i] = row->tree->ids[row->entries[i]];
}

SHEAF_LOOP void finish_row(const sheaf_row *row) {
    const sheaf_measure *measure = &row->scope->measure;
    if (row->sort != SHEAF_SORT_NONE)
        finish_sorted(row, 0, row->length);
    else
        finish_unsorted(row);
    if (row->distances && measure->norm == SHEAF_NORM_POWERS)
        for (int64_t i = 0; i < row->length; i++)
            row->distances[i] = sheaf_distance_of(measure, row->distances[i]);
}

#endif
