/* The test producers. This text is compiled as C11, as CUDA (producers.cu), and at run time with
 * recipe.h pasted in front. PRODUCERS has a bit for each that is wanted, in the order of `kind`. */
#include "sheaf/producer.h"

#include <string.h>

#ifndef CONFORMANCE_RECIPE_H
#include "recipe.h"
#endif

#ifndef PRODUCERS
#define PRODUCERS 31
#endif

#ifndef NAMED
#define NAMED(name) c_##name
#endif

SHEAF_PURE int64_t length_of(int64_t item, const recipe *r) {
    if (item < 0 || item >= r->items) {
        *r->strays = 1;
        return 0;
    }
    bool odd = item == r->odd_item;
    if (r->runs && r->runs[item]++ == 0)
        odd = false;
    return odd ? r->odd_length : r->lengths ? r->lengths[item] : r->length;
}

#if PRODUCERS & (1 | 8)
SHEAF_PURE uint8_t byte_of(int64_t item, int64_t j, const recipe *r) {
    return (uint8_t)(item + (item >> 8) + (item >> 31) + 3 * j + (j >> 8) + r->salt);
}
#endif

#if PRODUCERS & (2 | 4 | 16)
SHEAF_PURE uint32_t word_of(int64_t item, int64_t j, uint32_t k, const recipe *r) {
    return (uint32_t)(item + (j << ITEM_BITS)) + k * (uint32_t)WORD_STEP + r->salt;
}
#endif

#if PRODUCERS & 1
typedef SHEAF_EMITTER(uint8_t) byte_emitter;

/* Records that are not wanted come before, between and after those that are. */
SHEAF_PURE void emit_bytes(int64_t item, const recipe *r, byte_emitter *out) {
    const int64_t length = length_of(item, r);
    for (int64_t step = 0; step <= 2 * length; step++)
        sheaf_emit_if(out, step & 1, (uint8_t)(byte_of(item, step >> 1, r) + (step & 1) - 1));
}
SHEAF_PRODUCER(NAMED(bytes), emit_bytes, recipe, byte_emitter);
#endif

#if PRODUCERS & 2
typedef SHEAF_EMITTER(uint32_t) word_emitter;

/* Emits from two places, and returns early. */
SHEAF_PURE void emit_words(int64_t item, const recipe *r, word_emitter *out) {
    const int64_t length = length_of(item, r);
    if (length == 0)
        return;
    sheaf_emit(out, word_of(item, 0, 0, r));
    for (int64_t j = 1; j < length; j++)
        sheaf_emit(out, word_of(item, j, 0, r));
}
SHEAF_PRODUCER(NAMED(words), emit_words, recipe, word_emitter);
#endif

#if PRODUCERS & 4
typedef struct filling {
    uint32_t words[BLOB_WORDS - 2];
} filling;
typedef struct blob {
    uint32_t first;
    filling middle;
    uint32_t last;
} blob;
typedef SHEAF_EMITTER(blob) blob_emitter;

SHEAF_PURE void emit_blobs(int64_t item, const recipe *r, blob_emitter *out) {
    const int64_t length = length_of(item, r);
    for (int64_t j = 0; j < length; j++) {
        filling middle;
        for (uint32_t k = 0; k < BLOB_WORDS - 2; k++)
            middle.words[k] = word_of(item, j, k + 1, r);
        sheaf_emit(out, {word_of(item, j, 0, r), middle, word_of(item, j, BLOB_WORDS - 1, r)});
    }
}
SHEAF_PRODUCER(NAMED(blobs), emit_blobs, recipe, blob_emitter);
#endif

#if PRODUCERS & 8
SHEAF_SIZED_PRODUCER(NAMED(sized_bytes), length_of, byte_of, recipe, uint8_t);
#endif

#if PRODUCERS & 16
typedef struct triple {
    uint8_t bytes[TRIPLE_BYTES];
} triple;

SHEAF_PURE triple make_triple(int64_t item, int64_t j, const recipe *r) {
    if (item == r->odd_item && r->odd_length < 0)
        *r->strays = 1;
    const uint32_t words[] = {word_of(item, j, 0, r), word_of(item, j, 1, r),
                              word_of(item, j, 2, r)};
    triple made;
    memcpy(&made, words, sizeof made);
    return made;
}
SHEAF_SIZED_PRODUCER(NAMED(sized_triples), length_of, make_triple, recipe, triple);
#endif
