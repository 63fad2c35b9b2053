/* What passes between libsheaf and the loops that sheaf/producer.h compiles into a program. It is
 * private, but programs carry it, so it counts towards SHEAF_LAYOUT. */
#ifndef SHEAF_PRODUCER_JOB_H
#define SHEAF_PRODUCER_JOB_H

#include "../kernel/base.h"
#include "../layout.h"

enum {
    SHEAF_TILE_THREADS_ = 256,
    SHEAF_LONGEST_ROW_ = 0x7fffffff,
    SHEAF_MOST_ALIGN_ = 64,
    SHEAF_MOST_BYTES_ = 2048 /* Of a record, and of the data. */
};

/* A warp's shared memory, and the most items that each of its threads takes: two records for each
 * fill it. */
#define SHEAF_STAGE_BYTES_ 4096
#define SHEAF_ROUNDS_(bytes)                                                                       \
    (64 * (bytes) > SHEAF_STAGE_BYTES_ ? 1 : SHEAF_STAGE_BYTES_ / 64 / ((bytes) < 4 ? 4 : (bytes)))

/* Totals stay below this, which leaves a look-back word two bits for its state. */
#define SHEAF_TOO_MANY_ (((uint64_t)1 << 62) - 1)

/* What a tile has published: nothing, the sum of its own items, or that of all up to its last. It
 * shares a word with the sum, so no fence is needed between them. */
enum { SHEAF_NO_SUM_, SHEAF_OWN_SUM_, SHEAF_RUNNING_SUM_ };
SHEAF_ANYWHERE_ uint64_t sheaf_state_word_(unsigned has, uint64_t sum) {
    return (uint64_t)has << 62 | (sum < SHEAF_TOO_MANY_ ? sum : SHEAF_TOO_MANY_);
}

/* The counters of one run, zero at its start. The busy ones have a cache line each. */
typedef struct sheaf_board_ {
    uint64_t needed, gap[15];
    uint64_t tickets, other_gap[15];
    uint64_t rerun;
    int64_t cut_item, cut_start,
        cut_length; /* The row that holds the first record past the capacity. */
    /* Zero, or one more than: an item whose count is out of range; one whose runs disagreed, or the
     * first of such a tile. */
    int64_t faulty, unsteady;
    uint32_t longest; /* Above SHEAF_LONGEST_ROW_ if a row or the total is too long. */
} sheaf_board_;

/* How one-pass work learns where its records go. */
enum { SHEAF_BY_WARP_, SHEAF_BY_BLOCK_, SHEAF_IN_ORDER_ };
typedef struct sheaf_places_ {
    sheaf_board_ *board;
    uint64_t *states; /* In order: a word for each tile, zero at the start. */
    int32_t scope;
} sheaf_places_;

/* What counting some items found. */
typedef struct sheaf_part_ {
    uint64_t total;
    uint32_t longest, rerun;
} sheaf_part_;

/* One warp would take too long over a huge sized row. It cuts the row into segments, and a later
 * kernel gives each a block. A segment has from one to two times 2^segment_bits records, so
 * its position over that number is a place in a table that no other segment has. */
typedef struct sheaf_segment_ {
    int64_t item, position;
    uint32_t first, length; /* Within the row. An unused place has no length. */
} sheaf_segment_;

/* Items are run in tiles, a block or a CPU task each. A position is a record's place in the result
 * less `skip`, and only positions from 0 to capacity - 1 are written. */
typedef struct sheaf_job_ {
    int64_t first, items; /* The producer sees first to first + items - 1. */
    const int64_t *device_items;
    uint32_t tile_items;
    int64_t skip, capacity;
    void *records;
    int64_t *starts, *counts; /* Optional: each item's position, and its length. */
    sheaf_places_ places;

    /* For the strategies that count before they fill, each tile has: */
    sheaf_part_ *parts;
    uint64_t *tile_starts;
    char *slots; /* Room for slot_count records, in which it is saved if it fits. */
    int64_t slot_count;
    int32_t saving; /* Whether this is the pass that counts and saves. */

    sheaf_segment_ *segments; /* Optional, and zero at the start. */
    int32_t segment_bits;

    const char *input; /* To prefetch, `ahead` tiles early. */
    int32_t input_stride, ahead;
} sheaf_job_;

SHEAF_ANYWHERE_ int64_t sheaf_clamp_(int64_t value, int64_t most) {
    return value < 0 ? 0 : value > most ? most : value;
}

SHEAF_ANYWHERE_ int64_t sheaf_true_count_(int64_t most, const int64_t *given) {
    return given ? sheaf_clamp_(*given, most) : most;
}

/* Whether `count` records from `start` hold the first position past the capacity. */
SHEAF_ANYWHERE_ bool sheaf_is_cut_(int64_t start, int64_t count, int64_t capacity) {
    return start <= capacity && capacity < start + count;
}

/* Some items for a CPU thread. The first record has `position`, and those whose position, taken as
 * unsigned, is below `room` are written. */
typedef struct sheaf_item_range_ {
    int64_t first, items;
    void *records;
    uint64_t position, room;
    uint64_t *ends; /* Gets the position after each item. */
} sheaf_item_range_;

typedef struct sheaf_form_ {
    int32_t layout; /* First in every release. */
    uint32_t is_visitor, is_sized;
    uint32_t record_bytes, record_align, data_bytes;
    uint32_t rounds;
} sheaf_form_;

enum { SHEAF_ONE_PASS_, SHEAF_COUNT_, SHEAF_FILL_, SHEAF_SEGMENTS_, SHEAF_KERNELS_ };

typedef struct sheaf_producer sheaf_producer;
struct sheaf_producer {
    sheaf_form_ form;
    /* Returns the longest row. Either may be NULL. */
    uint64_t (*on_cpu)(const void *data, const sheaf_item_range_ *range);
    /* Returns a cudaError_t. The program's own CUDA runtime launches its kernels. */
    int (*on_gpu)(const sheaf_producer *self, int kernel, const sheaf_job_ *job, const void *data,
                  unsigned blocks, void *stream);
};

#endif
