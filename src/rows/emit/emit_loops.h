/* The CPU's emitter. A tag gives both the index and the distance, so a row of any length sorts in
 * place: quicksort cuts it into blocks, and within each an entry's rank is the number of entries
 * before it, which vectors count with no branch. */
#ifndef SHEAF_ROWS_EMIT_EMIT_LOOPS_H
#define SHEAF_ROWS_EMIT_EMIT_LOOPS_H

#include "rows/emit/block_loops.h"

/* Ranks the entries by a key: all of them if it is the `first`, and otherwise those that tie.
 * Returns whether no tie is left. The spare lanes of the last vector get the rank `count`. */
SHEAF_STEP bool rank_by(const int32_t *from, int count, int32_t *ranks, bool first) {
    _Alignas(64) int32_t keys[BLOCK], before[BLOCK];
    for (int i = 0; i < count; i += SHEAF_FLOATS) {
        sheaf_words live = sheaf_words_from(i) < count;
        sheaf_words_store(keys + i, (sheaf_words_load(from + i) & live) | (INT32_MAX & ~live));
        if (!first)
            sheaf_words_store(before + i, sheaf_words_load(ranks + i));
    }
    sheaf_words sums = {0};
    for (int i = 0; i < count; i += SHEAF_FLOATS) {
        sheaf_words own = sheaf_words_load(keys + i);
        sheaf_words tied = first ? (sheaf_words){0} : sheaf_words_load(before + i), rank = tied;
        for (int other = 0; other < count; other += SHEAF_FLOATS)
            for (int k = other; k < other + SHEAF_FLOATS; k++)
                rank -= first ? keys[k] < own : (before[k] == tied) & (keys[k] < own);
        sheaf_words_store(ranks + i, rank);
        sums += rank & (sheaf_words_from(i) < count);
    }
    int sum = 0;
    for (int lane = 0; lane < SHEAF_FLOATS; lane++)
        sum += sums[lane];
    return sum == count * (count - 1) / 2;
}

SHEAF_LOOP __attribute__((noinline)) bool break_ties(const int32_t *keys, int count,
                                                     int32_t *ranks) {
    return rank_by(keys, count, ranks, false);
}

/* The high or the low half of each distance's bits, as numbers that rise with it. */
SHEAF_STEP const int32_t *distance_keys(const block *b, bool low, int32_t keys[BLOCK]) {
    for (int first = 0; first < b->count; first += SHEAF_FLOATS)
        for (int i = first; i < first + SHEAF_FLOATS; i++) {
            uint64_t bits;
            memcpy(&bits, &b->distances[i], sizeof bits);
            keys[i] = (int32_t)(low ? (uint32_t)bits ^ 1U << 31 : (uint32_t)(bits >> 32));
        }
    return keys;
}

/* These seldom leave a tie. */
SHEAF_STEP const int32_t *first_keys(const block *b, sheaf_sort sort, int32_t room[BLOCK]) {
    return sort == SHEAF_SORT_DISTANCE ? distance_keys(b, false, room) : b->ids;
}

SHEAF_LOOP void rank_block(const block *b, sheaf_sort sort, int32_t ranks[BLOCK]) {
    _Alignas(64) int32_t keys[BLOCK];
    const int count = b->count;
    bool done = rank_by(first_keys(b, sort, keys), count, ranks, true);
    if (!done && sort == SHEAF_SORT_DISTANCE)
        done = break_ties(distance_keys(b, true, keys), count, ranks) ||
               break_ties(b->ids, count, ranks);
    if (!done)
        break_ties(b->images, count, ranks);
}

/* Moves each of a column's numbers, which have `size` bytes, to the place of its rank. */
SHEAF_STEP void place_by_rank(void *restrict to, const void *from, size_t size,
                              const int32_t *ranks, int count) {
    for (int first = 0; first < count; first += SHEAF_FLOATS)
        for (int i = first; i < first + SHEAF_FLOATS; i++)
            memcpy((char *)to + (size_t)ranks[i] * size, (const char *)from + (size_t)i * size,
                   size);
}

/* One sort of a row. If it only `selects`, the tags stay in the row, in their new order. */
typedef struct sorting {
    const sheaf_emitter *emitter;
    const sheaf_row *row;
    sheaf_sort sort;
    bool selects;
} sorting;

SHEAF_STEP detail detail_of_keys(sheaf_sort sort) {
    return sort == SHEAF_SORT_DISTANCE ? DISTANCES : IDS_ONLY;
}

SHEAF_LOOP void finish_block(const sorting *s, int64_t first, int count) {
    const sheaf_emitter *e = s->emitter;
    const sheaf_row *row = s->row;
    void *const *columns = e->columns->data;
    int32_t *tags = row->tags + first;
    block b, sorted;
    load_block(e, row, tags, count, (int)sheaf_least(sheaf_greatest(row->bare - first, 0), count),
               columns[SHEAF_VECTORS]     ? VECTORS_TOO
               : columns[SHEAF_DISTANCES] ? DISTANCES
                                          : detail_of_keys(s->sort),
               &b);
    if (!s->sort) {
        write_block(e, row, &b, row->extent.start + first);
        return;
    }
    _Alignas(64) int32_t ranks[BLOCK];
    rank_block(&b, s->sort, ranks);
    if (s->selects) {
        memcpy(b.ids, tags, (size_t)count * sizeof *tags);
        for (int i = 0; i < count; i++)
            tags[ranks[i]] = b.ids[i];
        return;
    }
    place_by_rank(sorted.ids, b.ids, sizeof *b.ids, ranks, count);
    if (columns[SHEAF_SHIFTS])
        place_by_rank(sorted.positions, b.positions, sizeof *b.positions, ranks, count);
    if (columns[SHEAF_SHIFTS] && b.shifted)
        place_by_rank(sorted.images, b.images, sizeof *b.images, ranks, count);
    if (columns[SHEAF_DISTANCES])
        place_by_rank(sorted.distances, b.distances, sizeof *b.distances, ranks, count);
    for (int a = 0; columns[SHEAF_VECTORS] && a < 3; a++)
        place_by_rank(sorted.vectors[a], b.vectors[a], sizeof *b.distances, ranks, count);
    sorted.shifted = b.shifted;
    sorted.count = (int)sheaf_least(count, row->extent.length - first);
    write_block(e, row, &sorted, row->extent.start + first);
}

/* An entry's place in a sorted row. With a sort by index, the distance is zero. */
typedef struct sort_key {
    double distance;
    int32_t id, image;
} sort_key;

SHEAF_STEP sort_key key_at(const sorting *s, const block *b, int i) {
    return (sort_key){s->sort == SHEAF_SORT_DISTANCE ? b->distances[i] : 0, b->ids[i],
                      b->shifted ? b->images[i] : 0};
}

SHEAF_STEP bool precedes(sort_key a, sort_key b) {
    return a.distance != b.distance ? a.distance < b.distance
           : a.id != b.id           ? a.id < b.id
                                    : a.image < b.image;
}

/* For a row that has been shuffled, and so is all bare or not at all. */
SHEAF_STEP void load_keys(const sorting *s, const int32_t *tags, int count, block *b) {
    load_block(s->emitter, s->row, tags, count, s->row->bare ? count : 0, detail_of_keys(s->sort),
               b);
}

/* Loads a sample, and returns where its median is. */
SHEAF_STEP int load_median(const sorting *s, const int32_t *tags, int64_t count, block *b) {
    enum { SAMPLE = 15 };
    _Alignas(64) int32_t sample[SAMPLE], ranks[BLOCK];
    const int64_t share = count / SAMPLE;
    for (int k = 0; k < SAMPLE; k++)
        sample[k] = tags[k * share + sheaf_frame_sample((int)(count % 1024) + k, share)];
    load_keys(s, sample, SAMPLE, b);
    rank_block(b, s->sort, ranks);
    int median = 0;
    for (int k = 0; k < SAMPLE; k++)
        median = ranks[k] == SAMPLE / 2 ? k : median;
    return median;
}

/* Moves to the front the entries before a pivot, and returns how many they are. No two keys are
 * equal, so neither side is empty. */
SHEAF_LOOP int64_t partition(const sorting *s, int32_t *tags, int64_t count) {
    _Alignas(64) int32_t room[BLOCK], own[BLOCK], low[BLOCK], high[BLOCK];
    block b;
    const int median = load_median(s, tags, count, &b);
    const sort_key pivot = key_at(s, &b, median);
    const int32_t cut = first_keys(&b, s->sort, room)[median];
    int64_t before = 0;
    for (int64_t first = 0; first < count; first += BLOCK) {
        const int some = (int)sheaf_least(count - first, BLOCK);
        load_keys(s, tags + first, some, &b);
        memcpy(own, tags + first, (size_t)some * sizeof *tags);
        const int32_t *keys = first_keys(&b, s->sort, room);
        int lows = 0, highs = 0;
        for (int i = 0; i < some; i += SHEAF_FLOATS) {
            uint32_t live = sheaf_first_lanes(sheaf_least(some - i, SHEAF_FLOATS));
            uint32_t below = live & sheaf_mask_of(sheaf_words_load(keys + i) < cut);
            for (uint32_t tied = live & sheaf_mask_of(sheaf_words_load(keys + i) == cut); tied;
                 tied &= tied - 1)
                below |= precedes(key_at(s, &b, i + __builtin_ctz(tied)), pivot) ? tied & -tied : 0;
            lows += sheaf_pack_words(low + lows, own + i, SHEAF_FLOATS, below, false);
            highs += sheaf_pack_words(high + highs, own + i, SHEAF_FLOATS, live ^ below, false);
        }
        /* The low entries displace some earlier high ones, which go to the back with the new. */
        int displaced = (int)sheaf_least(lows, first - before);
        memcpy(high + highs, tags + before, (size_t)displaced * sizeof *tags);
        highs += displaced;
        memcpy(tags + before, low, (size_t)lows * sizeof *tags);
        memcpy(tags + first + some - highs, high, (size_t)highs * sizeof *tags);
        before += lows;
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

SHEAF_LOOP void emit_row(const sheaf_emitter *e, sheaf_row *row) {
    const sorting asked = {e, row, e->sort, false};
    int64_t length = row->length;
    const bool selects = e->sort == SHEAF_SORT_INDEX && length > row->extent.length;
    if (row->bare < length && (selects || (e->sort && length > BLOCK)))
        row->bare = 0; /* The tags are about to be shuffled. */
    if (selects) {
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
