/* Expanding on a CPU. A row is written as whole vectors of its value, and the next row overwrites
 * the excess, so rows up to a vector long take no branch that could be mispredicted. */
#ifndef SHEAF_ARRAY_EXPAND_LOOPS_H
#define SHEAF_ARRAY_EXPAND_LOOPS_H

#include "array/loops.h"
#include "core/simd.h"

/* Fills the positions from `start` up to `end` that are within the room. `size` is a constant. */
SHEAF_STEP void repeat_value(const sheaf_stretch_ *s, uint64_t start, uint64_t end, uint64_t bits,
                             size_t size) {
    typedef uint64_t copies __attribute__((vector_size(32)));
    const uint64_t lanes = sizeof(copies) / size;
    const copies vector = (copies){0} + bits * (UINT64_MAX / (UINT64_MAX >> (64 - 8 * size)));
    char *records = s->records;
    if (__builtin_expect(start <= end && end < s->room && end + lanes <= s->room, 1)) {
        do
            memcpy(records + start * size, &vector, sizeof vector);
        while (__builtin_expect((start += lanes) < end, 0));
        return;
    }
    const int64_t stop = sheaf_clamp_((int64_t)end, (int64_t)s->room);
    for (int64_t at = sheaf_greatest((int64_t)start, 0); at < stop; at++)
        memcpy(records + (size_t)at * size, &bits, size);
}

SHEAF_STEP uint64_t expand_sized(const sheaf_expansion *given, const sheaf_stretch_ *stretch,
                                 size_t size, bool indices) {
    const sheaf_expansion in = *given;
    sheaf_stretch_ s = *stretch;
    const size_t count_size = (size_t)sheaf_type_size(in.counts_type);
    uint64_t longest = 0;
    sheaf_values counts;
    for (int64_t first = s.first, end = first + s.items; first < end; first += SHEAF_ARRAY_BATCH) {
        sheaf_prefetch_batch(in.counts, first, count_size);
        if (!indices)
            sheaf_prefetch_batch(in.values, first, size);
        const int items = sheaf_values_read(in.counts, in.counts_type, first,
                                            sheaf_least(first + SHEAF_ARRAY_BATCH, end), &counts);
        for (int k = 0; k < items; k++)
            longest = counts.u[k] > longest ? counts.u[k] : longest;
        if (longest > SHEAF_LONGEST_ROW_)
            s.room = 0;
        for (int k = 0; k < items; k++) {
            const uint64_t start = s.position;
            *s.ends++ = s.position += counts.u[k];
            repeat_value(
                &s, start, s.position,
                indices ? (uint64_t)(first + k) : sheaf_bits_at(in.values, first + k, size), size);
        }
    }
    return longest;
}

SHEAF_LOOP uint64_t expand_stretch(const void *expansion, const sheaf_stretch_ *s) {
    const sheaf_expansion *in = expansion;
    return in->size_place == 0   ? expand_sized(in, s, 1, false)
           : in->size_place == 1 ? expand_sized(in, s, 2, false)
           : in->size_place == 2 ? expand_sized(in, s, 4, false)
           : in->size_place == 3 ? expand_sized(in, s, 8, false)
                                 : expand_sized(in, s, 8, true);
}

#endif
