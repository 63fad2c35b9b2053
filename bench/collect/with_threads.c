/* The CPU's peer: threads count a block of items each, one adds up the blocks, and threads fill. */
#include "trial.h"

#include <stdlib.h>

enum { BLOCK_ITEMS = 4096 };

typedef struct job {
    const trial *t;
    int64_t *starts; /* One a block. */
} job;

static inline uint32_t length_of(bool costly, uint32_t value) {
    return costly ? costly_length(value) : skewed_length(value);
}

static void count_block(void *data, int64_t begin, int64_t end) {
    const job *j = data;
    const uint32_t *values = j->t->values;
    bool costly = j->t->shape == COSTLY;
    int64_t sum = 0;
    for (int64_t i = begin; i < end; i++)
        sum += length_of(costly, values[i]);
    j->starts[begin / BLOCK_ITEMS] = sum;
}

static void fill_block(void *data, int64_t begin, int64_t end) {
    const job *j = data;
    const trial t = *j->t;
    int64_t at = j->starts[begin / BLOCK_ITEMS];
    for (int64_t i = begin; i < end; i++) {
        if (t.rows)
            t.places[i] = at;
        uint32_t length = length_of(t.shape == COSTLY, t.values[i]);
        for (uint32_t k = 0; k < length; k++)
            t.records[at++] = (uint32_t)i + k;
    }
}

sheaf_status count_then_fill(const trial *t) {
    int threads = sheaf_context_threads(t->ctx);
    int64_t blocks = (t->items + BLOCK_ITEMS - 1) / BLOCK_ITEMS, total = 0;
    job j = {t, allocate(blocks, sizeof *j.starts)};
    parallel_for(threads, t->items, BLOCK_ITEMS, count_block, &j);
    for (int64_t block = 0; block < blocks; block++) {
        int64_t count = j.starts[block];
        j.starts[block] = total;
        total += count;
    }
    parallel_for(threads, t->items, BLOCK_ITEMS, fill_block, &j);
    t->places[t->items] = t->totals->needed = total;
    free(j.starts);
    return SHEAF_OK;
}
