/* Expanding on a CPU. A row is written as whole vectors of its value, and the next row overwrites
 * the excess, so rows up to a vector long take no branch that could be mispredicted. */
#ifndef SHEAF_ARRAY_EXPAND_LOOPS_H
#define SHEAF_ARRAY_EXPAND_LOOPS_H

#include "array/loops.h"
#include "core/simd.h"

enum { COPY_BYTES = 32 };

/* Fills a row, and up to COPY_BYTES after it. `size` is a constant. */
SHEAF_STEP void repeat_loosely(char *to, uint64_t count, uint64_t bits, size_t size) {
    typedef uint8_t bytes __attribute__((vector_size(COPY_BYTES)));
    typedef uint16_t shorts __attribute__((vector_size(COPY_BYTES)));
    typedef uint32_t words __attribute__((vector_size(COPY_BYTES)));
    typedef uint64_t longs __attribute__((vector_size(COPY_BYTES)));
    const longs copies = size == 1   ? (longs)((bytes){0} + (uint8_t)bits)
                         : size == 2 ? (longs)((shorts){0} + (uint16_t)bits)
                         : size == 4 ? (longs)((words){0} + (uint32_t)bits)
                                     : (longs){0} + bits;
    memcpy(to, &copies, COPY_BYTES);
    if (__builtin_expect(count > COPY_BYTES / size, 0))
        for (size_t at = COPY_BYTES; at < count * size; at += COPY_BYTES)
            memcpy(to + at, &copies, COPY_BYTES);
}

/* Fills the part of the next row that is within the room. */
SHEAF_STEP void repeat_exactly(const sheaf_item_range_ *s, uint64_t count, uint64_t bits,
                               size_t size) {
    const int64_t stop = sheaf_clamp_((int64_t)(s->position + count), (int64_t)s->room);
    for (int64_t at = sheaf_greatest((int64_t)s->position, 0); at < stop; at++)
        memcpy((char *)s->records + (size_t)at * size, &bits, size);
}

SHEAF_STEP uint64_t bits_of(const sheaf_expansion *in, int64_t i, size_t size, bool indices) {
    return indices ? (uint64_t)i : sheaf_bits_at(in->values, i, size);
}

SHEAF_STEP uint64_t expand_sized(const sheaf_expansion *given, const sheaf_item_range_ *range,
                                 size_t size, bool indices) {
    const sheaf_expansion in = *given;
    sheaf_item_range_ s = *range;
    const size_t count_size = (size_t)sheaf_type_size(in.counts_type);
    uint64_t longest = 0;
    sheaf_values counts;
    for (int64_t first = s.first, end = first + s.items; first < end; first += SHEAF_ARRAY_BATCH) {
        sheaf_prefetch_batch(in.counts, first, count_size);
        if (!indices)
            sheaf_prefetch_batch(in.values, first, size);
        const int items = sheaf_values_read(in.counts, in.counts_type, first,
                                            sheaf_least(first + SHEAF_ARRAY_BATCH, end), &counts);
        uint64_t total = 0;
        for (int k = 0; k < items; k++) {
            longest = counts.u[k] > longest ? counts.u[k] : longest;
            total += counts.u[k];
        }
        if (longest > SHEAF_LONGEST_ROW_)
            s.room = 0;
        if (s.position < s.room && s.position + total + COPY_BYTES / size <= s.room) {
#pragma GCC unroll 4
            for (int k = 0; k < items; k++) {
                const uint64_t count = counts.u[k];
                repeat_loosely((char *)s.records + s.position * size, count,
                               bits_of(&in, first + k, size, indices), size);
                s.ends[k] = s.position += count;
            }
        } else {
            for (int k = 0; k < items; k++) {
                if (s.room)
                    repeat_exactly(&s, counts.u[k], bits_of(&in, first + k, size, indices), size);
                s.ends[k] = s.position += counts.u[k];
            }
        }
        s.ends += items;
    }
    return longest;
}

SHEAF_LOOP uint64_t expand_range(const void *expansion, const sheaf_item_range_ *s) {
    const sheaf_expansion *in = expansion;
    return in->size_place == 0   ? expand_sized(in, s, 1, false)
           : in->size_place == 1 ? expand_sized(in, s, 2, false)
           : in->size_place == 2 ? expand_sized(in, s, 4, false)
           : in->size_place == 3 ? expand_sized(in, s, 8, false)
                                 : expand_sized(in, s, 8, true);
}

#endif
