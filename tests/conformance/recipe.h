/* The data and records of the test producers. It includes nothing, so that NVRTC can read it. */
#ifndef CONFORMANCE_RECIPE_H
#define CONFORMANCE_RECIPE_H

/* Word k of record j of an item is item + (j << ITEM_BITS) + k * WORD_STEP + salt, so the first
 * record of a row names its item. A triple lacks the last byte of its third word, so that its size
 * is odd. A record of one byte is the low byte of
 * item + (item >> 8) + (item >> 31) + 3 * j + (j >> 8) + salt. */
enum { ITEM_BITS = 22, WORD_STEP = 0x3779b97f, BLOB_WORDS = 25, TRIPLE_BYTES = 11 };

typedef struct recipe {
    int64_t items;
    int32_t *strays;        /* Set if asked for an item or record that does not exist. */
    const int32_t *lengths; /* Of each row. Without them every row has `length` records. */
    int64_t length;
    int32_t *runs; /* Optional: counts the runs of each item. */
    /* This item has another length: always or, with `runs`, after its first run. -1 for none. */
    int64_t odd_item, odd_length;
    uint32_t salt;
} recipe;

#endif
