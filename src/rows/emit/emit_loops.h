/* The CPU's emitter. A tag gives both the index and the distance, so a row of any length sorts in
 * place: quicksort cuts it into blocks, and within each an entry's rank is the number of entries
 * before it, which vectors count with no branch. Each block is then written a column at a time. */
#ifndef SHEAF_ROWS_EMIT_EMIT_LOOPS_H
#define SHEAF_ROWS_EMIT_EMIT_LOOPS_H

#include "core/simd.h"
#include "search/walk/hits_cpu.h"

enum { BLOCK = 96 };

typedef struct block {
    _Alignas(64) double vectors[3][BLOCK];
    double distances[BLOCK]; /* For a norm other than 2, sizes. */
    int32_t positions[BLOCK], ids[BLOCK], images[BLOCK], ranks[BLOCK];
    int count;
    bool shifted; /* Whether `images` is set, and may have one that is not zero. */
} block;

SHEAF_STEP void measure_unshifted(const sheaf_layout *stored, const double query[3], block *b,
                                  bool wide) {
    sheaf_layout tree = *stored;
    tree.wide = wide;
    tree.axes = 3;
    _Alignas(64) union {
        float narrow[3][BLOCK];
        double wide[3][BLOCK];
    } points;
    /* The last vector is made up with the first point. */
    const int padded = (int)sheaf_round_up(b->count, SHEAF_DOUBLES);
    for (int i = b->count; i < padded; i++)
        b->positions[i] = b->positions[0];
    for (int i = 0; i < padded; i++)
        for (int a = 0; a < 3; a++)
            sheaf_real_set(&points, a * BLOCK + i, wide,
                           sheaf_coordinate(&tree, b->positions[i], a));
    for (int i = 0; i < padded; i += SHEAF_DOUBLES) {
        sheaf_doubles d[3];
        for (int a = 0; a < 3; a++) {
            d[a] =
                wide ? sheaf_doubles_load(points.wide[a] + i) : sheaf_widen(points.narrow[a] + i);
            d[a] = (d[a] - query[a]) + 0.0; /* As adding a shift of zero does, this clears a -0. */
            sheaf_words_store(b->vectors[a] + i, (sheaf_words)d[a]);
        }
        sheaf_words_store(b->distances + i,
                          (sheaf_words)((d[0] * d[0] + d[1] * d[1]) + d[2] * d[2]));
    }
}

SHEAF_LOOP void measure_shifted(const sheaf_emitter *e, const sheaf_row *row, const int32_t *tags,
                                block *b) {
    const sheaf_scope *scope = e->walk->scope;
    int any = 0;
    for (int i = 0; i < b->count; i++)
        any |= sheaf_may_be_shifted(&scope->cell, e->tags, tags[i], b->distances[i]);
    b->shifted = any;
    for (int i = 0; any && i < b->count; i++) {
        b->images[i] = 0;
        if (!sheaf_may_be_shifted(&scope->cell, e->tags, tags[i], b->distances[i]))
            continue;
        const double vector[3] = {b->vectors[0][i], b->vectors[1][i], b->vectors[2][i]};
        b->images[i] = sheaf_image_of_tag(&scope->cell, e->tags, tags[i], vector);
        sheaf_entry entry = sheaf_entry_at(scope, row->query, b->positions[i], b->images[i]);
        b->distances[i] = entry.d2;
        for (int a = 0; a < 3; a++)
            b->vectors[a][i] = entry.vector[a];
    }
}

/* Sets all but the ranks, or if not `measured` only the positions and the ids. */
SHEAF_LOOP void load_block(const sheaf_emitter *e, const sheaf_row *row, const int32_t *tags,
                           int count, bool measured, block *restrict b) {
    const sheaf_scope *scope = e->walk->scope;
    const sheaf_layout *tree = &e->walk->tree;
    const sheaf_tags coding = *e->tags;
    const int32_t *ids = tree->ids;
    b->count = count;
    b->shifted = false;
    for (int i = 0; i < count; i++) {
        b->positions[i] = sheaf_tag_point(&coding, tags[i]);
        b->ids[i] = ids[b->positions[i]];
    }
    if (!measured)
        return;
    /* A general measure has vectors only in up to three dimensions. */
    if (!scope->measure.general || e->columns->data[SHEAF_VECTORS])
        tree->wide ? measure_unshifted(tree, row->query, b, true)
                   : measure_unshifted(tree, row->query, b, false);
    if (scope->measure.general)
        sheaf_sizes_to_points(scope, row->position, b->positions, count, b->distances);
    if (scope->cell.lattice.periodic)
        measure_shifted(e, row, tags, b);
    if (scope->measure.norm != SHEAF_NORM_SQUARES)
        return;
    for (int i = count; i % SHEAF_DOUBLES; i++)
        b->distances[i] = 0;
    for (int i = 0; i < count; i += SHEAF_DOUBLES)
        sheaf_words_store(b->distances + i,
                          (sheaf_words)sheaf_doubles_sqrt(sheaf_doubles_load(b->distances + i)));
}

/* Ranks the entries by a key: all of them if it is the `first`, and otherwise those that tie.
 * Returns whether no tie is left. */
SHEAF_STEP bool rank_by(block *b, const int32_t keys[BLOCK], bool first) {
    const int count = b->count;
    _Alignas(64) int32_t before[BLOCK];
    if (!first)
        memcpy(before, b->ranks, sizeof before);
    sheaf_words sums = {0};
    for (int i = 0; i < count; i += SHEAF_FLOATS) {
        sheaf_words own = sheaf_words_load(keys + i);
        sheaf_words tied = first ? (sheaf_words){0} : sheaf_words_load(before + i), ranks = tied;
        for (int other = 0; other < count; other++)
            ranks -= first ? keys[other] < own : (before[other] == tied) & (keys[other] < own);
        sheaf_words_store(b->ranks + i, ranks);
        sums += ranks & (sheaf_words_from(i) < count);
    }
    int sum = 0;
    for (int lane = 0; lane < SHEAF_FLOATS; lane++)
        sum += sums[lane];
    return sum == count * (count - 1) / 2;
}

/* Half of each distance's bits, as numbers that rise with it. */
SHEAF_STEP const int32_t *distance_keys(const block *b, bool low, int32_t keys[BLOCK]) {
    for (int i = 0; i < b->count; i++) {
        uint64_t bits;
        memcpy(&bits, &b->distances[i], sizeof bits);
        keys[i] = (int32_t)(low ? (uint32_t)bits ^ 1u << 31 : (uint32_t)(bits >> 32));
    }
    return keys;
}

/* The first key seldom leaves a tie. */
SHEAF_LOOP void rank_block(block *b, sheaf_sort sort) {
    _Alignas(64) int32_t keys[BLOCK];
    bool by_distance = sort == SHEAF_SORT_DISTANCE;
    if (rank_by(b, by_distance ? distance_keys(b, false, keys) : b->ids, true))
        return;
    if (by_distance &&
        (rank_by(b, distance_keys(b, true, keys), false) || rank_by(b, b->ids, false)))
        return;
    rank_by(b, b->images, false);
}

/* Writes the `kept` entries of lowest rank, from a place in the columns on. */
SHEAF_STEP void write_block(const sheaf_emitter *e, const sheaf_row *row, const block *b,
                            int64_t at, int kept, bool sorted) {
    const sheaf_scope *scope = e->walk->scope;
    const sheaf_columns to = *e->columns;
    int32_t order[BLOCK];
    for (int i = 0; sorted && i < b->count; i++)
        order[b->ranks[i]] = i;
#define ENTRY(k) (sorted ? order[k] : (k))
    int32_t *restrict indices = (int32_t *)to.data[SHEAF_INDICES] + at;
    for (int k = 0; k < kept; k++)
        indices[k] = b->ids[ENTRY(k)];
    if (to.data[SHEAF_DISTANCES] && scope->measure.norm == SHEAF_NORM_POWERS)
        for (int k = 0; k < kept; k++)
            sheaf_real_set(to.data[SHEAF_DISTANCES], at + k, to.wide,
                           sheaf_distance_of(&scope->measure, b->distances[ENTRY(k)]));
    else if (to.data[SHEAF_DISTANCES])
        for (int k = 0; k < kept; k++)
            sheaf_real_set(to.data[SHEAF_DISTANCES], at + k, to.wide, b->distances[ENTRY(k)]);
    for (int a = 0; to.data[SHEAF_VECTORS] && a < to.dims; a++)
        for (int k = 0; k < kept; k++)
            sheaf_real_set(to.data[SHEAF_VECTORS], (at + k) * to.dims + a, to.wide,
                           b->vectors[a][ENTRY(k)]);
    for (int k = 0; to.data[SHEAF_SHIFTS] && k < kept; k++) {
        int32_t shift[3], *restrict shifts = (int32_t *)to.data[SHEAF_SHIFTS] + (at + k) * to.dims;
        sheaf_entry_shift(scope, row->id, b->ids[ENTRY(k)], b->shifted ? b->images[ENTRY(k)] : 0,
                          shift);
        for (int a = 0; a < 3; a++)
            if (a < to.dims)
                shifts[a] = shift[a];
    }
#undef ENTRY
}

/* One sort of a row. If it only `selects`, the tags stay where they are, in their new order. */
typedef struct sorting {
    const sheaf_emitter *emitter;
    const sheaf_row *row;
    sheaf_sort sort;
    bool selects;
} sorting;

SHEAF_LOOP void finish_block(const sorting *s, int64_t first, int count) {
    const sheaf_emitter *e = s->emitter;
    const sheaf_row *row = s->row;
    int32_t *tags = row->tags + first;
    bool measured = s->sort == SHEAF_SORT_DISTANCE || e->columns->data[SHEAF_DISTANCES] ||
                    e->columns->data[SHEAF_VECTORS] || e->walk->scope->cell.lattice.periodic;
    block b;
    load_block(e, row, tags, count, measured, &b);
    if (!s->sort) {
        write_block(e, row, &b, row->extent.start + first, count, false);
        return;
    }
    rank_block(&b, s->sort);
    if (!s->selects) {
        write_block(e, row, &b, row->extent.start + first,
                    (int)sheaf_least(count, row->extent.length - first), true);
        return;
    }
    memcpy(b.ids, tags, (size_t)count * sizeof *tags);
    for (int i = 0; i < count; i++)
        tags[b.ranks[i]] = b.ids[i];
}

SHEAF_STEP sheaf_slot key_of(const sorting *s, int32_t tag) {
    const sheaf_emitter *e = s->emitter;
    const sheaf_scope *scope = e->walk->scope;
    const bool periodic = scope->cell.lattice.periodic;
    sheaf_slot key = {0, sheaf_tag_point(e->tags, tag), 0};
    if (s->sort == SHEAF_SORT_INDEX && !periodic)
        return key;
    if (scope->measure.general) {
        key.d2 = sheaf_size_to_point(scope, s->row->position, key.position);
        return key;
    }
    double point[3];
    sheaf_view_point(&scope->tree, key.position, point);
    sheaf_entry entry =
        sheaf_entry_of_tag(&scope->cell, e->tags, periodic, tag, s->row->query, point, 0);
    return (sheaf_slot){entry.d2, key.position, entry.image};
}

/* Whether an entry comes before the pivot. Unlike sheaf_slot_precedes, it seldom mispredicts. */
SHEAF_STEP bool precedes(const sorting *s, sheaf_slot key, sheaf_slot pivot) {
    const sheaf_scope *scope = s->emitter->walk->scope;
    const int32_t *ids = scope->tree.ids;
    if (s->sort == SHEAF_SORT_INDEX)
        return key.position == pivot.position ? key.image < pivot.image
                                              : ids[key.position] < ids[pivot.position];
    bool close = (key.d2 <= pivot.d2 * SHEAF_SAME_ROOT) & (pivot.d2 <= key.d2 * SHEAF_SAME_ROOT);
    return __builtin_expect(close, 0) ? sheaf_slot_precedes(scope, s->sort, key, pivot)
                                      : key.d2 < pivot.d2;
}

/* Moves to the front the entries before the median of three, and returns how many they are. No two
 * keys are equal, so neither side is empty. */
SHEAF_LOOP int64_t partition(const sorting *s, int32_t *tags, int64_t count) {
    sheaf_slot three[3];
    int64_t third = count / 3;
    for (int k = 0; k < 3; k++)
        three[k] = key_of(s, tags[k * third + sheaf_frame_sample((int)(count % 1024) + k, third)]);
    bool rising = precedes(s, three[0], three[1]);
    sheaf_slot pivot = rising == precedes(s, three[1], three[2])   ? three[1]
                       : rising == precedes(s, three[0], three[2]) ? three[2]
                                                                   : three[0];
    int64_t before = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t tag = tags[i];
        tags[i] = tags[before];
        tags[before] = tag;
        before += precedes(s, key_of(s, tag), pivot);
    }
    return before;
}

/* What lies past the row's extent is dropped unsorted. */
SHEAF_LOOP void finish_sorted(const sorting *s, int64_t first, int64_t count) {
    while (count > BLOCK && first < s->row->extent.length) {
        if (sheaf_is_stopping(s->emitter->walk->ctx, s->emitter->thread))
            return;
        int64_t before = partition(s, s->row->tags + first, count);
        /* Recursing on the shorter side bounds the depth. */
        if (before < count - before) {
            finish_sorted(s, first, before);
            first += before;
            count -= before;
        } else {
            finish_sorted(s, first + before, count - before);
            count = before;
        }
    }
    if (first < s->row->extent.length)
        finish_block(s, first, (int)count);
}

SHEAF_LOOP void emit_row(const sheaf_emitter *e, const sheaf_row *row) {
    const sorting asked = {e, row, e->sort, false};
    int64_t length = row->length;
    if (e->sort == SHEAF_SORT_INDEX && length > row->extent.length) {
        finish_sorted(&(sorting){e, row, SHEAF_SORT_DISTANCE, true}, 0, length);
        length = row->extent.length;
    }
    if (e->sort)
        finish_sorted(&asked, 0, length);
    for (int64_t first = 0; !e->sort && first < length; first += BLOCK) {
        enum { BETWEEN_QUESTIONS = 64 * BLOCK };
        if (first && first % BETWEEN_QUESTIONS == 0 && sheaf_is_stopping(e->walk->ctx, e->thread))
            return;
        finish_block(&asked, first, (int)sheaf_least(length - first, BLOCK));
    }
}

#endif
