/* Producers that only a CPU needs to run, and so cost no kernels to compile. */
#include "harness.h"
#include "sheaf/producer.h"

#include <unistd.h>

enum { ITEMS = 50, LONG_ROW = 20000 };

typedef struct table {
    const int *values;
    int64_t *makes;
} table;

typedef SHEAF_EMITTER(const int *) pointers;

SHEAF_PURE void point_at_odd(int64_t i, const table *in, pointers *out) {
    sheaf_emit_if(out, in->values[i] % 2, in->values + i);
}
SHEAF_PRODUCER(odd_values, point_at_odd, table, pointers);

SHEAF_PURE int64_t long_row(int64_t i, const table *in) {
    return in->values[i];
}

SHEAF_PURE int64_t make_and_count(int64_t i, int64_t j, const table *in) {
    ++*in->makes;
    return i + j;
}
SHEAF_SIZED_PRODUCER(counted, long_row, make_and_count, table, int64_t);

typedef struct watch {
    const sheaf_context *ctx;
} watch;

typedef SHEAF_EMITTER(sheaf_progress) readings;

SHEAF_PURE void read_progress(int64_t i, const watch *in, readings *out) {
    sheaf_emit_if(out, i % 1000 == 0, sheaf_context_progress(in->ctx));
}
SHEAF_PRODUCER(watcher, read_progress, watch, readings);

typedef struct delay {
    int64_t late_item, times;
} delay;

typedef SHEAF_EMITTER(int64_t) numbers;

SHEAF_PURE void emit_late(int64_t i, const delay *in, numbers *out) {
    if (i == in->late_item)
        usleep(10000);
    for (int64_t k = 0; k < i % 2 * in->times; k++)
        sheaf_emit(out, i / 2 * in->times + k);
}
SHEAF_PRODUCER(dawdler, emit_late, delay, numbers);

static target one_cpu_thread(void) {
    return target_with(&(target){.name = "cpu"},
                       SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU, .threads = 1));
}

static void pointer_records(void) {
    target cpu = one_cpu_thread();
    int values[ITEMS];
    for (int i = 0; i < ITEMS; i++)
        values[i] = i;
    sheaf_collect_options ask = SHEAF_COLLECT(.items = ITEMS, .data = &(table){.values = values});
    sheaf_records result = {0};
    if (expect_ok(cpu.ctx, sheaf_collect(cpu.ctx, &odd_values, &ask, &result)) &&
        EXPECT_EQUAL(result.totals.stored, ITEMS / 2))
        for (int k = 0; k < ITEMS / 2; k++)
            EXPECT_EQUAL(((const int **)result.records)[k] - values, 2 * k + 1);
    sheaf_records_free(&result);
    sheaf_context_destroy(cpu.ctx);
}

static bool counts_upward(void *data, const sheaf_chunk *chunk) {
    (void)data;
    for (int64_t k = 0; k < chunk->count; k++)
        if (!EXPECT_EQUAL(((const int64_t *)chunk->records)[k], chunk->first + k))
            return false;
    return true;
}

static void made_once(void) {
    enum { BUDGET = 1024 };
    target cpu = one_cpu_thread();
    FOR_EACH_STRATEGY (strategy) {
        if (strategy == SHEAF_STRATEGY_APPEND || strategy == SHEAF_STRATEGY_RESERVE)
            continue;
        situation("%s", sheaf_strategy_name(strategy));
        int64_t makes = 0;
        table in = {&(int){LONG_ROW}, &makes};
        sheaf_collect_options ask = SHEAF_COLLECT(.items = 1, .data = &in, .strategy = strategy);
        sheaf_totals totals;
        expect_ok(cpu.ctx, sheaf_collect_chunks(cpu.ctx, &counted, &ask, BUDGET, counts_upward,
                                                NULL, &totals));
        EXPECT_EQUAL(totals.stored, LONG_ROW);
        EXPECT_AT_MOST(makes, LONG_ROW + LONG_ROW / 4);
    }
    sheaf_context_destroy(cpu.ctx);
}

/* While one item is late, the other threads hold their tiles until their buffers are full. */
static void tiles_are_held(void) {
    enum { MANY = 400000, THREADS = 3, BUDGET = 1 << 20 };
    target cpu = target_with(&(target){.name = "cpu"},
                             SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU, .threads = THREADS));
    for (int64_t times = 0; times < 3; times++) {
        situation("%d records for odd items", (int)times);
        sheaf_collect_options ask =
            SHEAF_COLLECT(.items = MANY, .data = &(delay){MANY / 4, times}, .rows = true,
                          .strategy = SHEAF_STRATEGY_SINGLE_PASS);
        sheaf_records result = {0};
        if (expect_ok(cpu.ctx, sheaf_collect(cpu.ctx, &dawdler, &ask, &result)) &&
            EXPECT_EQUAL(result.totals.stored, MANY / 2 * times)) {
            counts_upward(NULL,
                          &(sheaf_chunk){.records = result.records, .count = result.totals.stored});
            for (int64_t i = 0; i <= MANY && EXPECT_EQUAL(result.offsets[i], i / 2 * times); i++)
                continue;
        }
        sheaf_records_free(&result);
        sheaf_totals totals;
        ask.rows = false;
        expect_ok(cpu.ctx, sheaf_collect_chunks(cpu.ctx, &dawdler, &ask, BUDGET, counts_upward,
                                                NULL, &totals));
        EXPECT_EQUAL(totals.stored, MANY / 2 * times);
    }
    sheaf_context_destroy(cpu.ctx);
}

static void progress_rises(void) {
    enum { READINGS = 66 };
    target cpu = one_cpu_thread();
    sheaf_collect_options ask =
        SHEAF_COLLECT(.items = (READINGS - 1) * 1000 + 1, .data = &(watch){cpu.ctx},
                      .strategy = SHEAF_STRATEGY_TWO_PASS);
    sheaf_records result = {0};
    if (expect_ok(cpu.ctx, sheaf_collect(cpu.ctx, &watcher, &ask, &result)) &&
        EXPECT_EQUAL(result.totals.stored, READINGS)) {
        const sheaf_progress *seen = result.records;
        EXPECT(seen[0].steps > 1, "the pass has one step");
        EXPECT_EQUAL(seen[0].begun, 1);
        for (int k = 1; k < READINGS; k++)
            EXPECT_AT_MOST(seen[k - 1].begun, seen[k].begun);
        EXPECT_EQUAL(seen[READINGS - 1].begun, seen[0].steps);
    }
    EXPECT_EQUAL(sheaf_context_progress(cpu.ctx).steps, 0);
    sheaf_records_free(&result);
    sheaf_context_destroy(cpu.ctx);
}

void test_cpu_producers(void) {
    if (test_begin(SMALL, "contexts: progress rises through a pass, and is zero after it"))
        progress_rises();
    if (test_begin(SMALL, "collect: a record may be a pointer"))
        pointer_records();
    if (test_begin(SMALL, "collect: tiles behind a late one keep their order"))
        tiles_are_held();
    if (test_begin(SMALL, "chunks: a CPU makes a long sized row about once"))
        made_once();
}
