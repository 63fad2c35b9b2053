/* Comparing numbers of any type by their bits, so that loops depend only on a type's size.
 *
 * A value's bits, moved to the top of a word, turn into a key that sorts as the value does. Every
 * comparison is then a range of keys, which may wrap round, and NaN lies beyond both infinities. */
#ifndef SHEAF_ARRAY_KEYS_H
#define SHEAF_ARRAY_KEYS_H

#include "collect/values.h"

#include <string.h>

SHEAF_C_BEGIN

/* The fields are at the top of their words too. */
typedef struct sheaf_keying {
    uint64_t negative_flip; /* Applied to values with their top bit set, */
    uint64_t flip;          /* and this to all. */
    uint64_t low, span;     /* The range. */
    bool empty;
} sheaf_keying;

long double sheaf_number_exactly(sheaf_number number);

/* Keeps the values that pass a comparison. */
sheaf_keying sheaf_keying_compare(sheaf_type type, sheaf_comparison keep, sheaf_number than);

/* Ranks the numbers from the least, or from the greatest. */
sheaf_keying sheaf_keying_order(sheaf_type type, bool greatest);

/* Value i of an array whose type has `size` bytes, a constant. */
static inline uint64_t sheaf_bits_at(const void *data, int64_t i, size_t size) {
    union {
        uint8_t one;
        uint16_t two;
        uint32_t four;
        uint64_t eight;
    } bits;
    memcpy(&bits, (const char *)data + (size_t)i * size, size);
    return size == 1 ? bits.one : size == 2 ? bits.two : size == 4 ? bits.four : bits.eight;
}

/* A key's distance from the start of the range, in a word of type W that holds `size` bytes. */
#define SHEAF_RANK_IN(name, W)                                                                     \
    SHEAF_SHARED W name(const sheaf_keying *keying, W bits, size_t size) {                         \
        const int width = 8 * (int)sizeof(W), below = 64 - width;                                  \
        bits <<= width - 8 * (int)size;                                                            \
        bits ^= (0 - (bits >> (width - 1))) & (W)(keying->negative_flip >> below);                 \
        return (bits ^ (W)(keying->flip >> below)) - (W)(keying->low >> below);                    \
    }
SHEAF_RANK_IN(sheaf_rank32, uint32_t)
SHEAF_RANK_IN(sheaf_rank64, uint64_t)

/* `size` is a constant, and up to four bytes take half the instructions on a GPU. */
SHEAF_SHARED bool sheaf_keeps(const sheaf_keying *keying, uint64_t bits, size_t size) {
    bool inside = size <= 4
                      ? sheaf_rank32(keying, (uint32_t)bits, size) <= (uint32_t)(keying->span >> 32)
                      : sheaf_rank64(keying, bits, size) <= keying->span;
    return inside & !keying->empty;
}

/* Least for the value that wins. All NaNs share the one rank after the numbers. */
SHEAF_SHARED uint64_t sheaf_rank_of(const sheaf_keying *keying, uint64_t bits, size_t size) {
    if (size <= 4) {
        uint32_t rank = sheaf_rank32(keying, (uint32_t)bits, size),
                 last = (uint32_t)(keying->span >> 32);
        return rank < last ? rank : last;
    }
    uint64_t rank = sheaf_rank64(keying, bits, size);
    return rank < keying->span ? rank : keying->span;
}

SHEAF_C_END
#endif
