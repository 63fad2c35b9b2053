/* Putting a producer to the library, and judging its records against plain loops. */
#ifndef CONFORMANCE_JOB_H
#define CONFORMANCE_JOB_H

#include "fence.h"
#include "recipe.h"

/* The producers of producers.c. */
typedef enum kind { BYTES, WORDS, BLOBS, SIZED_BYTES, SIZED_TRIPLES, KINDS } kind;
extern const char *const kind_names[KINDS];
extern const size_t record_sizes[KINDS];

/* As compiled for C11, or for CUDA where the build has it. */
const sheaf_producer *producer_of(kind what, bool cuda);

/* The lengths of the rows. */
typedef enum profile {
    NOTHING,
    ONES,
    RARE,    /* One item in 50 has a record. */
    DENSE,   /* 0 to 9. */
    SKEWED,  /* 1 or 2, with a few in the hundreds. */
    PATCHY,  /* Long stretches of empty, short and longer rows. */
    BY_LANE, /* Odd items have as many as their place in a warp. */
    HALF,    /* 0 or 1, and three rows of up to half the number of items. */
    PROFILES
} profile;

typedef struct job {
    const target *on;
    kind kind;
    const sheaf_producer *producer;
    const char *name;
    int64_t items, total, max_row;
    int64_t *offsets; /* Of the result in order. */
    recipe recipe;
} job;

/* A GPU uses tiles of `tile` items only for a job that keeps all its processors busy. These are the
 * number of items for that, and the least scale that can afford them. */
static inline int64_t items_for_tiles_of(int64_t tile) {
    return tile * (device_is_standin() ? 8 : 600) + 1;
}
static inline scale scale_for_large_tiles(void) {
    return device_is_standin() ? SMALL : NORMAL;
}

/* Both draw from `test_random`. The second copies the lengths. */
job job_create(const target *on, kind what, profile rows, int64_t items);
job job_with_lengths(const target *on, kind what, const int32_t *lengths, int64_t items);

/* Every row has the same length. There are no `offsets`, so it may be of any size. */
job job_uniform(const target *on, kind what, int64_t length, int64_t items);

/* Fails the test if the producer was ever asked for an item or a record outside the job. */
void job_free(job *j);

/* Makes the producer count its runs from now on; and a copy of the counts, to be freed. */
void job_count_runs(job *j);
int32_t *job_runs(const job *j);

/* Record k of an item, where records are bytes. */
uint8_t true_byte(const job *j, int64_t item, int64_t k);

/* Whether `records` are those of an item from its record `from` on. */
bool row_matches(const job *j, int64_t item, int64_t from, int64_t count, const void *records);

/* Where a result goes. A CPU has the first two. */
typedef enum outlet {
    OWNED_ON_HOST,
    INTO_HOST,
    OWNED_ON_DEVICE,
    INTO_DEVICE,
    INTO_WITH_BOTH_TOTALS,
    INTO_WITHOUT_WAITING
} outlet;

outlet random_outlet(const target *on);
static inline outlet native_outlet(const target *on, bool owned) {
    return (outlet)((on->gpu ? OWNED_ON_DEVICE : OWNED_ON_HOST) + !owned);
}
static inline bool is_owned(outlet to) {
    return to == OWNED_ON_HOST || to == OWNED_ON_DEVICE;
}

/* What to ask for. `size`, `data` and `memory` are filled in, and `items` if it is zero. */
typedef sheaf_collect_options order;

bool is_ordered(order ask);

/* Completes an order, and makes it the situation that failures report. It changes the salt, so
 * that what an earlier call left behind is wrong. */
order job_options(job *j, order ask, outlet to, int64_t capacity);

/* The caller's side of a call into its own arrays. */
typedef struct bins {
    fenced records, offsets, starts, counts, totals;
    size_t record_size;
    sheaf_output output;
} bins;

/* Has the rows that `ask` needs, for ask.items. Arrays get no more alignment than they need. */
bins bins_create(const target *on, outlet to, size_t record_size, int64_t capacity, order ask);
void bins_wipe(const bins *b);
void bins_free(bins *b);

/* The status of a call into `b` that needs room for `needed` records. */
bool expect_fit(const target *on, sheaf_status status, const bins *b, const sheaf_totals *totals,
                int64_t needed);

/* Host copies of a result, to be freed with fetched_free. The first checks the guards, and with no
 * `totals` takes those on the device. */
sheaf_records bins_fetch(const bins *b, int64_t items, const sheaf_totals *totals);
sheaf_records owned_fetch(const target *on, const sheaf_records *result, size_t record_size);
void fetched_free(sheaf_records *answer);

bool judge_totals(const job *j, order ask, const sheaf_totals *totals, int64_t capacity);

/* Compares a result in host memory with plain loops. */
bool judge_records(const job *j, order ask, const sheaf_records *answer, int64_t capacity);

/* These collect and then judge. The second returns the totals. */
bool check_owned(job *j, order ask, outlet to, sheaf_records *result);
sheaf_totals check_into(job *j, order ask, outlet to, int64_t capacity);

/* Draws the outlet, rows, capacity and the other options. `result` serves if the outlet is owned.
 */
void check_at_random(job *j, sheaf_strategy strategy, sheaf_records *result);

/* Streams the result under a budget, stops after `most_chunks`, and judges what was handed over. */
void check_chunks(job *j, order ask, size_t budget, int64_t most_chunks);

#endif
