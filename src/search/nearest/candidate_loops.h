/* Putting a query's candidates in order. Quicksort cuts a long list into blocks, and within each a
 * candidate's place is the number of keys below its own, which vectors count with no branch. Only
 * squares that are nearly equal go to the exact comparison. */
#ifndef SHEAF_SEARCH_NEAREST_CANDIDATE_LOOPS_H
#define SHEAF_SEARCH_NEAREST_CANDIDATE_LOOPS_H

#include "search/nearest/nearest_cpu.h"
#include "search/shape/measure_loops.h"

enum { RANKED = 64 };

SHEAF_STEP sheaf_slot candidate_at(const sheaf_candidates *list, int64_t i) {
    return (sheaf_slot){list->squares[i], list->positions[i], list->images ? list->images[i] : 0};
}

SHEAF_STEP void put_candidate(const sheaf_candidates *list, int64_t i, sheaf_slot slot) {
    list->squares[i] = slot.d2;
    list->positions[i] = slot.position;
    if (list->images)
        list->images[i] = slot.image;
}

SHEAF_STEP sheaf_candidates candidates_from(const sheaf_candidates *list, int64_t first) {
    return (sheaf_candidates){list->squares + first, list->positions + first,
                              list->images ? list->images + first : NULL};
}

/* Keys that rise with some squares, all but for rounding. No two are equal, since their bits below
 * `numbers` count up from `first`. They leave the top two bits clear. */
SHEAF_STEP sheaf_words keys_of(const double *squares, double base, int first, int numbers) {
    sheaf_words bits = (sheaf_words)sheaf_narrow(
        sheaf_doubles_load(squares) - base, sheaf_doubles_load(squares + SHEAF_DOUBLES) - base);
    return (bits >> 1 & (INT32_MAX >> 1 & -numbers)) | sheaf_words_from(first);
}

SHEAF_LOOP void settle_ties(const sheaf_scope *scope, const sheaf_candidates *list, int count) {
    for (int i = 1; i < count; i++) {
        if (list->squares[i] > list->squares[i - 1] * SHEAF_SAME_ROOT)
            continue;
        sheaf_slot moving = candidate_at(list, i);
        int to = i;
        for (; to &&
               sheaf_slot_precedes(scope, SHEAF_SORT_DISTANCE, moving, candidate_at(list, to - 1));
             to--)
            put_candidate(list, to, candidate_at(list, to - 1));
        put_candidate(list, to, moving);
    }
}

SHEAF_STEP void rank_keys(const int32_t keys[RANKED], int count, int32_t ranks[RANKED]) {
    enum { AT_ONCE = 2 * SHEAF_FLOATS, STEP = 4 };
    for (int i = 0; i < count; i += AT_ONCE) {
        sheaf_words low = sheaf_words_load(keys + i);
        sheaf_words high = sheaf_words_load(keys + i + SHEAF_FLOATS);
        sheaf_words below_low = {0}, below_high = {0};
        for (const int32_t *k = keys; k < keys + count; k += STEP) {
            below_low -= (k[0] < low) + (k[1] < low) + (k[2] < low) + (k[3] < low);
            below_high -= (k[0] < high) + (k[1] < high) + (k[2] < high) + (k[3] < high);
        }
        sheaf_words_store(ranks + i, below_low);
        sheaf_words_store(ranks + i + SHEAF_FLOATS, below_high);
    }
}

SHEAF_LOOP void sort_block(const sheaf_scope *scope, sheaf_candidates list, int count) {
    _Alignas(64) double squares[RANKED];
    _Alignas(64) int32_t keys[RANKED], ranks[RANKED], words[RANKED];
    for (int i = 0; i < (int)sheaf_round_up(count, 2 * SHEAF_FLOATS); i += SHEAF_FLOATS) {
        sheaf_words spare = (sheaf_words_from(i) >= count) & INT32_MAX;
        sheaf_words_store(keys + i, keys_of(list.squares + i, 0, i, RANKED) | spare);
        sheaf_words_store(words + i, sheaf_words_load(list.positions + i));
        for (int half = i; half < i + SHEAF_FLOATS; half += SHEAF_DOUBLES)
            sheaf_words_store(squares + half, sheaf_words_load(list.squares + half));
    }
    rank_keys(keys, count, ranks);
    for (int i = 0; i < count; i++) {
        list.squares[ranks[i]] = squares[i];
        list.positions[ranks[i]] = words[i];
    }
    if (list.images) {
        memcpy(words, list.images, (size_t)count * sizeof *words);
        for (int i = 0; i < count; i++)
            list.images[ranks[i]] = words[i];
    }
    uint64_t close = 0;
    for (int i = 0; i < count; i += SHEAF_DOUBLES)
        close |=
            (uint64_t)sheaf_doubles_at_most(sheaf_doubles_load(list.squares + i + 1),
                                            sheaf_doubles_load(list.squares + i) * SHEAF_SAME_ROOT)
            << i;
    if (close & (((uint64_t)1 << (count - 1)) - 1))
        settle_ties(scope, &list, count);
}

SHEAF_STEP int64_t pack_candidates(const sheaf_candidates *to, int64_t at,
                                   const sheaf_candidates *from, int64_t first, uint32_t mask) {
    sheaf_pack_wide(to->squares + at, from->squares + first, SHEAF_WIDTH, mask);
    if (to->images)
        sheaf_pack_words(to->images + at, from->images + first, SHEAF_WIDTH, mask, false);
    return at +
           sheaf_pack_words(to->positions + at, from->positions + first, SHEAF_WIDTH, mask, false);
}

SHEAF_STEP void copy_candidates(sheaf_candidates to, const sheaf_candidates *from, int64_t count) {
    memcpy(to.squares, from->squares, (size_t)count * sizeof *to.squares);
    memcpy(to.positions, from->positions, (size_t)count * sizeof *to.positions);
    if (to.images)
        memcpy(to.images, from->images, (size_t)count * sizeof *to.images);
}

/* Moves to the front the candidates before the median of three, and returns how many they are. No
 * two are equal, so neither side is empty. */
SHEAF_LOOP int64_t split_candidates(const sheaf_seeker *s, sheaf_candidates list, int64_t count) {
    const sheaf_scope *scope = s->walk->scope;
    enum { SAMPLES = 3 };
    double squares[SAMPLES];
    int32_t positions[SAMPLES], images[SAMPLES];
    const sheaf_candidates sample = {squares, positions, images};
    for (int64_t i = 0, part = count / SAMPLES; i < SAMPLES; i++)
        put_candidate(
            &sample, i,
            candidate_at(&list, i * part + sheaf_frame_sample((int)(count % 1024 + i), part)));
    settle_ties(scope, &sample, SAMPLES);
    const sheaf_slot pivot = candidate_at(&sample, SAMPLES / 2);
    const sheaf_candidates lower = s->spare[0], upper = s->spare[1];
    /* A square up to this has a lesser root than the pivot's, unless it is too small to tell. */
    const double surely_before = pivot.d2 > 0x1p-900 && pivot.d2 < INFINITY
                                     ? pivot.d2 / SHEAF_SAME_ROOT / SHEAF_SAME_ROOT
                                     : -1;
    int64_t before = 0, after = 0;
    for (int64_t i = 0; i < count; i += SHEAF_WIDTH) {
        uint32_t live = sheaf_live_lanes(count - i);
        uint32_t earlier = live & sizes_within(list.squares + i, surely_before, NULL);
        uint32_t close =
            live & ~earlier & sizes_within(list.squares + i, pivot.d2 * SHEAF_SAME_ROOT, NULL);
        for (; close; close &= close - 1)
            if (sheaf_slot_precedes(scope, SHEAF_SORT_DISTANCE,
                                    candidate_at(&list, i + __builtin_ctz(close)), pivot))
                earlier |= close & -close;
        before = pack_candidates(&lower, before, &list, i, earlier);
        after = pack_candidates(&upper, after, &list, i, live & ~earlier);
    }
    copy_candidates(list, &lower, before);
    copy_candidates(candidates_from(&list, before), &upper, after);
    return before;
}

/* Sorts the candidates from `first` to `end`, as far as is needed to give the places from `least`
 * to `most` their own. */
SHEAF_LOOP void sort_candidates(const sheaf_seeker *s, int64_t first, int64_t end, int64_t least,
                                int64_t most) {
    while (first <= most && end > least && end - first > 1) {
        sheaf_candidates list = candidates_from(&s->list, first);
        if (end - first <= RANKED) {
            sort_block(s->walk->scope, list, (int)(end - first));
            return;
        }
        if (end - first > SHEAF_LONG_LIST && sheaf_is_stopping(s->walk->ctx, s->thread))
            return;
        int64_t middle = first + split_candidates(s, list, end - first);
        /* Recursing on the shorter side bounds the depth. */
        if (middle - first < end - middle) {
            sort_candidates(s, first, middle, least, most);
            first = middle;
        } else {
            sort_candidates(s, middle, end, least, most);
            end = middle;
        }
    }
}

/* The indices stand in for the squares, which are then measured again. */
SHEAF_LOOP void sort_by_index(const sheaf_seeker *s) {
    const sheaf_scope *scope = s->walk->scope;
    const sheaf_candidates *list = &s->list;
    for (int64_t i = 0; i < s->held; i++)
        list->squares[i] = sheaf_view_id(&scope->tree, list->positions[i]);
    sort_candidates(s, 0, s->held, 0, s->held);
    if (scope->measure.general)
        sheaf_sizes_to_points(scope, s->query.position, list->positions, s->held, list->squares);
    for (int64_t i = 0; !scope->measure.general && i < s->held; i++)
        list->squares[i] =
            sheaf_entry_at(scope, &s->query, list->positions[i], candidate_at(list, i).image).d2;
}

#endif
