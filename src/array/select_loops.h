/* Selecting on a CPU: a batch of values is tested, and those that pass are packed by vectors. */
#ifndef SHEAF_ARRAY_SELECT_LOOPS_H
#define SHEAF_ARRAY_SELECT_LOOPS_H

#include "array/loops.h"
#include "core/simd.h"

/* The sizes of what is tested and of a record, and whether that is an index. All are constants. */
typedef struct select_sizes {
    size_t tested, record;
    bool indices;
} select_sizes;

/* Stores item i's record at `to`, whether it is kept or not, and returns the place of the next. */
SHEAF_STEP char *pack_one(const sheaf_selection *in, int64_t i, bool kept, char *to,
                          select_sizes sizes) {
    memcpy(to,
           sizes.indices ? (const char *)&i : (const char *)in->values + (size_t)i * sizes.record,
           sizes.record);
    return to + kept * sizes.record;
}

/* The same for a vector of items, of which `truths` are kept. */
SHEAF_STEP char *pack_vector(const sheaf_selection *in, int64_t first, const int32_t *truths,
                             char *to, select_sizes sizes) {
    const uint32_t mask = sheaf_mask_of(sheaf_words_load(truths));
    if (sizes.record == sizeof(int32_t)) {
        sheaf_pack(to, sheaf_words_load((const int32_t *)in->values + first), mask);
        return to + (size_t)__builtin_popcount(mask) * sizes.record;
    }
    if (sizes.record < sizeof(int32_t)) {
        for (int lane = 0; lane < SHEAF_FLOATS; lane++)
            to = pack_one(in, first + lane, truths[lane] & 1, to, sizes);
        return to;
    }
    static const int64_t steps[] = {0, 1, 2, 3, 4, 5, 6, 7};
    for (int lane = 0; lane < SHEAF_FLOATS; lane += SHEAF_DOUBLES) {
        const uint32_t half = mask >> lane & sheaf_first_lanes(SHEAF_DOUBLES);
        const sheaf_longs records =
            sizes.indices
                ? (sheaf_longs)sheaf_words_load(steps) + (first + lane)
                : (sheaf_longs)sheaf_words_load((const int64_t *)in->values + first + lane);
        sheaf_pack_doubles((double *)to, (sheaf_doubles)records, half);
        to += (size_t)__builtin_popcount(half) * sizes.record;
    }
    return to;
}

SHEAF_STEP bool passes(const sheaf_selection *in, int64_t i, size_t size) {
    return sheaf_keeps(&in->keying, sheaf_bits_at(in->tested, i, size), size);
}

/* Returns how many pass, of fewer than 2^32. With any room at all, there must be room for every
 * item. */
SHEAF_STEP uint64_t select_sized(const sheaf_selection *given, const sheaf_item_range_ *s,
                                 select_sizes sizes) {
    const sheaf_selection in = *given;
    if (in.keying.empty) /* Tested here, it drops out of the loops. */
        return 0;
    const int64_t end = s->first + s->items;
    const bool writes = s->room;
    char *to = s->records;
    uint32_t counted = 0;
    int64_t first = s->first;
    for (; first + SHEAF_ARRAY_BATCH <= end; first += SHEAF_ARRAY_BATCH) {
        int32_t truths[SHEAF_ARRAY_BATCH];
        sheaf_prefetch_batch(in.tested, first, sizes.tested);
        for (int k = 0; k < SHEAF_ARRAY_BATCH; k++)
            truths[k] = -(int32_t)passes(&in, first + k, sizes.tested);
        if (writes)
            for (int k = 0; k < SHEAF_ARRAY_BATCH; k += SHEAF_FLOATS)
                to = pack_vector(&in, first + k, truths + k, to, sizes);
        else
            for (int k = 0; k < SHEAF_ARRAY_BATCH; k++)
                counted -= (uint32_t)truths[k];
    }
    for (; first < end; first++) {
        const bool kept = passes(&in, first, sizes.tested);
        counted += kept;
        if (writes)
            to = pack_one(&in, first, kept, to, sizes);
    }
    return writes ? (uint64_t)(to - (char *)s->records) / sizes.record : counted;
}

SHEAF_STEP uint64_t select_values(const sheaf_selection *in, const sheaf_item_range_ *s,
                                  size_t size) {
    if (in->selected == SHEAF_TESTED)
        return select_sized(in, s, (select_sizes){size, size, false});
    if (in->selected == SHEAF_INDICES)
        return select_sized(in, s, (select_sizes){size, sizeof(int64_t), true});
    return select_sized(in, s, (select_sizes){1, size, false});
}

SHEAF_LOOP uint64_t select_items(const sheaf_selection *in, const sheaf_item_range_ *s) {
    return in->size_place == 0   ? select_values(in, s, 1)
           : in->size_place == 1 ? select_values(in, s, 2)
           : in->size_place == 2 ? select_values(in, s, 4)
                                 : select_values(in, s, 8);
}

SHEAF_LOOP uint64_t select_range(const void *selection, const sheaf_item_range_ *s) {
    s->ends[s->items - 1] = select_items(selection, s);
    return s->ends[s->items - 1] > 0;
}

#endif
