/* Where a one-pass strategy parks rows of indices, in the order that it finds them, until their
 * offsets are known and they can be regrouped. */
#ifndef SHEAF_ROWS_HOLD_ARENA_H
#define SHEAF_ROWS_HOLD_ARENA_H

#include "collect/strategy.h"

SHEAF_C_BEGIN

enum {
    SHEAF_PARKED_BITS = 24, /* A parked row is shorter than 2^24. */
    SHEAF_TINY_ROW = 2,
    SHEAF_ARENA_SLACK = 8, /* Entries that may be read past the end. */
    /* Entries a row: in a CPU's arena of unknown size, and in a GPU's log that has no arena. */
    SHEAF_USUAL_ARENA = 24,
    SHEAF_GPU_LOG = 36
};

typedef struct sheaf_arena {
    sheaf_places_ places;
    int32_t *entries; /* NULL when there is no arena. */
    uint64_t capacity;
    /* Rows lie at random places, so one word for each says all: its length, sheaf_parked or, on a
     * GPU, sheaf_tiny_row. */
    uint64_t *heads;
} sheaf_arena;

SHEAF_SHARED uint64_t sheaf_parked(uint64_t start, uint32_t length) {
    return (uint64_t)1 << 62 | start << SHEAF_PARKED_BITS | length;
}

/* These two take any head but a tiny row. */
SHEAF_SHARED uint32_t sheaf_parked_length(uint64_t head) {
    return head >> 62 ? (uint32_t)head & ((1U << SHEAF_PARKED_BITS) - 1) : 0;
}

SHEAF_SHARED uint64_t sheaf_parked_start(uint64_t head) {
    return head << 2 >> (SHEAF_PARKED_BITS + 2);
}

/* A row of one or two entries is held in its head, which spares a fetch from a random place. The
 * top bit of the last entry marks it, and that of the other says that there is no other. */
SHEAF_SHARED uint64_t sheaf_tiny_row(uint32_t length, int32_t other, int32_t last) {
    return (uint64_t)1 << 63 | (uint64_t)last << 32 | (length > 1 ? (uint32_t)other : 1U << 31);
}

SHEAF_SHARED uint32_t sheaf_head_length(uint64_t head) {
    if (head >> 63)
        return SHEAF_TINY_ROW - ((uint32_t)head >> 31);
    return head >> 62 ? sheaf_parked_length(head) : (uint32_t)head;
}

/* Where a parked or tiny row is, or NULL for any other. Ignore the top bit of its entries. */
SHEAF_SHARED const int32_t *sheaf_held_entries(const sheaf_arena *arena, int64_t row,
                                               uint64_t head) {
    if (head >> 63)
        return (const int32_t *)(arena->heads + row + 1) - sheaf_head_length(head);
    return head >> 62 ? arena->entries + sheaf_parked_start(head) : NULL;
}

/* Takes scratch for about `entries` entries, or fewer under a tight memory limit. The caller sets
 * `heads`. */
sheaf_status sheaf_arena_create(sheaf_context *ctx, sheaf_strategy strategy, int64_t tiles,
                                int64_t entries, sheaf_arena *arena);

/* Turns the heads into lengths. */
void sheaf_arena_measure_cpu(sheaf_context *ctx, const sheaf_arena *arena, int64_t rows,
                             uint32_t *lengths);

SHEAF_C_END
#endif
