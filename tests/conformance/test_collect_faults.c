/* Bad arguments, producers that break their contract, and results that cannot be held. */
#include "job.h"
#include "sheaf/producer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MEBIBYTE ((size_t)1 << 20)

static void expect_no_arrays(const sheaf_records *r) {
    EXPECT(!r->records && !r->offsets && !r->starts && !r->counts && !r->totals.stored,
           "a failure left a result");
}

static void expect_usable(const target *on, sheaf_records *result) {
    job j = job_create(on, WORDS, DENSE, 40);
    check_owned(&j, (order){.rows = true}, native_outlet(on, true), result);
    job_free(&j);
}

/* `result` holds arrays when this is first called, and they must go. */
static void bad_order(const job *j, order ask, sheaf_records *result, sheaf_status expected,
                      const char *cause) {
    sheaf_context *ctx = j->on->ctx;
    ask.data = &j->recipe;
    sheaf_status status = sheaf_collect(ctx, j->producer, &ask, result);
    expect_refusal(status, sheaf_last_error(ctx), expected, cause);
    expect_no_arrays(result);
}

static void bad_orders(const job *j) {
    const sheaf_status wrong = SHEAF_ERROR_ARGUMENT;
    const target *on = j->on;
    const int64_t on_host = 1;
    sheaf_records r = {0};
    expect_usable(on, &r);
    bad_order(j, SHEAF_COLLECT(.items = -1), &r, wrong, "items");
    bad_order(j, SHEAF_COLLECT(.items = SHEAF_MAX_ITEMS + 1), &r, SHEAF_ERROR_LIMIT, "items");
    bad_order(j, SHEAF_COLLECT(.strategy = (sheaf_strategy)6), &r, wrong, "strategy");
    bad_order(j, SHEAF_COLLECT(.strategy = (sheaf_strategy)-1), &r, wrong, "strategy");
    bad_order(j, SHEAF_COLLECT(.rows = true, .count_only = true), &r, wrong, "count_only");
    bad_order(j, SHEAF_COLLECT(.memory = (sheaf_memory)3), &r, wrong, "memory");
    bad_order(j, (order){.items = 1}, &r, wrong, "size");
    bad_order(j, SHEAF_COLLECT(.items = 1, .input = j->recipe.lengths), &r, wrong, "input_stride");
    bad_order(j, SHEAF_COLLECT(.items = 1, .device_items = &on_host), &r, wrong, "device_items");
    if (!on->gpu)
        bad_order(j, SHEAF_COLLECT(.memory = SHEAF_MEMORY_DEVICE), &r, wrong, "device memory");

    order good = SHEAF_COLLECT(.items = j->items, .data = &j->recipe);
    expect_ok(on->ctx, sheaf_collect(on->ctx, j->producer, NULL, &r));
    EXPECT_EQUAL(r.items, 0);
    expect_refused(on, sheaf_collect(on->ctx, NULL, &good, &r), "producer");
    expect_refused(on, sheaf_collect(on->ctx, j->producer, &good, NULL), "result");
    EXPECT_EQUAL(sheaf_collect(NULL, j->producer, &good, &r), wrong);
    if (on->gpu)
        expect_refused(on, sheaf_collect(on->ctx, producer_of(WORDS, false), &good, &r), "nvcc");

    sheaf_producer foreign = *j->producer;
    foreign.form.layout++;
    expect_refused(on, sheaf_collect(on->ctx, &foreign, &good, &r), "compile it again");
    expect_ok(on->ctx, sheaf_collect(on->ctx, j->producer, &good, &r));
    EXPECT_EQUAL(r.totals.stored, j->total);
    sheaf_records_free(&r);
}

static void bad_output(const job *j, order ask, sheaf_output output, const char *cause) {
    sheaf_totals totals;
    expect_refused(j->on, sheaf_collect_into(j->on->ctx, j->producer, &ask, &output, &totals),
                   cause);
}

/* Refuses the good output of `b` with one field changed. */
#define BAD_OUTPUT(field, value, cause)                                                            \
    do {                                                                                           \
        sheaf_output changed = b.output;                                                           \
        changed.field = (value);                                                                   \
        bad_output(j, ask, changed, cause);                                                        \
    } while (0)

static void bad_outputs(job *j, sheaf_strategy strategy) {
    const target *on = j->on;
    outlet to = native_outlet(on, false);
    order ask = job_options(j, (order){.strategy = strategy, .rows = true}, to, j->total);
    bins b = bins_create(on, to, record_sizes[j->kind], j->total, ask);
    sheaf_totals totals;
    BAD_OUTPUT(size, 0, "size");
    BAD_OUTPUT(capacity, -1, "capacity");
    BAD_OUTPUT(records, NULL, "records");
    BAD_OUTPUT(records, (char *)b.records.data + 1, "aligned");
    BAD_OUTPUT(memory, (sheaf_memory)3, "memory");
    BAD_OUTPUT(memory, on->gpu ? SHEAF_MEMORY_HOST : SHEAF_MEMORY_DEVICE, "device memory");
    BAD_OUTPUT(device_totals, &totals, "device_totals");
    if (is_ordered(ask)) {
        BAD_OUTPUT(offsets, NULL, "offsets");
        BAD_OUTPUT(records, b.output.offsets + j->items, "offsets overlaps output.records");
    } else {
        BAD_OUTPUT(starts, NULL, "starts");
        BAD_OUTPUT(counts, NULL, "counts");
        BAD_OUTPUT(counts, b.output.starts, "counts overlaps output.starts");
        BAD_OUTPUT(records, b.output.counts, "counts overlaps output.records");
    }
    order no_rows = ask;
    no_rows.rows = false;
    bad_output(j, no_rows, b.output, "rows");
    expect_refused(on, sheaf_collect_into(on->ctx, j->producer, &ask, NULL, &totals), "output");
    expect_refused(on, sheaf_collect_into(on->ctx, j->producer, &ask, &b.output, NULL), "totals");
    free(fenced_fetch(&b.records, 0, "the records of a refused call"));
    bins_free(&b);
}

static void bad_arguments(const target *on) {
    static const char *const names[] = {"auto",     "append",      "reserve",
                                        "two-pass", "speculative", "single-pass"};
    FOR_EACH_STRATEGY (strategy)
        EXPECT(strcmp(sheaf_strategy_name(strategy), names[strategy]) == 0, "%s", names[strategy]);
    EXPECT(!sheaf_strategy_name((sheaf_strategy)6) && !sheaf_strategy_name((sheaf_strategy)-1),
           "a strategy that does not exist has a name");
    job j = job_create(on, WORDS, ONES, 10);
    bad_orders(&j);
    bad_outputs(&j, SHEAF_STRATEGY_SINGLE_PASS);
    bad_outputs(&j, SHEAF_STRATEGY_RESERVE);
    job_free(&j);
}

/* The input is the second word of each pair, so its last stride reaches into the output. */
static void output_after_input(const target *on) {
    enum { ITEMS = 4, PAIR = 2 * sizeof(uint32_t) };
    job j = job_create(on, WORDS, ONES, ITEMS);
    outlet to = native_outlet(on, false);
    bins b = bins_create(on, to, sizeof(uint32_t), 3 * (int64_t)ITEMS, (order){0});
    uint32_t *pairs = b.records.data, *after = pairs + 2 * (size_t)ITEMS, records[ITEMS];
    order ask = job_options(&j, (order){.input = pairs + 1, .input_stride = PAIR}, to, ITEMS);
    b.output.capacity = ITEMS;
    b.output.records = after - 1;
    bad_output(&j, ask, b.output, "overlaps the input");
    b.output.records = after;
    sheaf_records answer = {.records = records};
    if (expect_ok(on->ctx,
                  sheaf_collect_into(on->ctx, j.producer, &ask, &b.output, &answer.totals))) {
        space_read(b.records.where, records, after, sizeof records);
        judge_records(&j, ask, &answer, ITEMS);
    }
    bins_free(&b);
    job_free(&j);
}

/* Collects into `b`. Returns the status, or the fault in the device's totals if it does not wait.
 */
static sheaf_status outcome(const job *j, order ask, outlet to, const bins *b) {
    sheaf_totals totals = {.stored = -1};
    bool waits = to != INTO_WITHOUT_WAITING;
    sheaf_status status =
        sheaf_collect_into(j->on->ctx, j->producer, &ask, &b->output, waits ? &totals : NULL);
    if (!waits && expect_ok(j->on->ctx, status)) {
        space_read(b->totals.where, &totals, b->totals.data, sizeof totals);
        status = (sheaf_status)totals.fault;
    }
    EXPECT(!status || !totals.stored, "a failure stored %" PRId64 " records", totals.stored);
    fenced_check(&b->records, "the records");
    fenced_check(&b->offsets, "the offsets");
    fenced_check(&b->starts, "the starts");
    fenced_check(&b->counts, "the counts");
    return status;
}

static outlet draw_into(const target *on) {
    return !on->gpu ? INTO_HOST : draw(2) ? INTO_DEVICE : INTO_WITHOUT_WAITING;
}

/* Outside the odd row, every place of an ordered result holds its own record or nothing. */
static void expect_rows_intact(const job *j, const bins *b) {
    char *records = fenced_fetch(&b->records, b->records.bytes, "the records");
    const char *at = records;
    bool right = true;
    for (int64_t i = 0; right && i < j->items; i++)
        for (int64_t k = 0; right && k < j->offsets[i + 1] - j->offsets[i]; k++) {
            right = EXPECT(i == j->recipe.odd_item || is_untouched(at, b->record_size) ||
                               row_matches(j, i, k, 1, at),
                           "record %" PRId64 " of item %" PRId64 " was overwritten", k, i);
            at += b->record_size;
        }
    free(records);
}

/* Two passes compare whole tiles, so they may name an earlier item. */
static void expect_blame(const job *j, sheaf_strategy strategy, sheaf_status status) {
    if (!expect_refused(j->on, status, "producer") || !expect_refused(j->on, status, "item "))
        return;
    int64_t named = strtoll(strstr(sheaf_last_error(j->on->ctx), "item ") + 5, NULL, 10);
    if (strategy == SHEAF_STRATEGY_TWO_PASS || strategy == SHEAF_STRATEGY_SPECULATIVE)
        EXPECT_AT_MOST(named, j->recipe.odd_item);
    else
        EXPECT_EQUAL(named, j->recipe.odd_item);
}

/* A strategy that runs the odd item once never sees it change, and must succeed. */
static void change_of_mind(job *j, sheaf_strategy strategy) {
    outlet to = draw_into(j->on);
    job_count_runs(j);
    order ask = job_options(j, (order){.strategy = strategy, .rows = draw(2)}, to, j->total);
    bins b = bins_create(j->on, to, record_sizes[j->kind], j->total, ask);
    sheaf_status status = outcome(j, ask, to, &b);
    int32_t *runs = job_runs(j);
    bool again = runs[j->recipe.odd_item] > 1;
    EXPECT(again || strategy != SHEAF_STRATEGY_TWO_PASS, "two passes ran an item once");
    if (again && to != INTO_WITHOUT_WAITING)
        expect_blame(j, strategy, status);
    else
        EXPECT_EQUAL(status, again ? SHEAF_ERROR_ARGUMENT : SHEAF_OK);
    if (is_ordered(ask))
        expect_rows_intact(j, &b);
    free(runs);
    bins_free(&b);
}

static void second_run_differs(const target *on) {
    enum { ITEMS = 1100 };
    static const struct {
        kind kind;
        int32_t item, first, later;
    } cases[] = {{WORDS, 500, 2, 3},         {WORDS, 0, 2, 0},
                 {WORDS, 7, 0, 5000},        {WORDS, ITEMS - 1, 20000, 20001},
                 {WORDS, 40, 20000, 19999},  {BLOBS, 300, 50, 60},
                 {WORDS, 600, 9, 5},         {SIZED_TRIPLES, 500, 2, 700},
                 {SIZED_TRIPLES, 31, 700, 2}};
    for (int c = 0; c < COUNT_OF(cases); c++) {
        int32_t lengths[ITEMS];
        for (int i = 0; i < ITEMS; i++)
            lengths[i] = i == cases[c].item ? cases[c].first : (int32_t)draw(3);
        job j = job_with_lengths(on, cases[c].kind, lengths, ITEMS);
        j.recipe.odd_item = cases[c].item;
        j.recipe.odd_length = cases[c].later;
        FOR_EACH_STRATEGY (strategy)
            if (strategy)
                change_of_mind(&j, strategy);

        sheaf_records result = {0};
        job_count_runs(&j);
        order ask = job_options(&j, (order){.strategy = SHEAF_STRATEGY_TWO_PASS},
                                native_outlet(on, true), 0);
        expect_refused(on, sheaf_collect(on->ctx, j.producer, &ask, &result), "producer");
        expect_no_arrays(&result);
        expect_usable(on, &result);
        sheaf_records_free(&result);
        job_free(&j);
    }
}

/* job_free checks that no record was made for a negative count. */
static void bad_counts(const target *on) {
    /* The last two look like 1 in 32 bits. */
    static const int64_t counts[] = {-1,        0x80000000,  INT64_MIN,
                                     INT64_MAX, 0x100000001, -0xffffffffL};
    job j = job_create(on, SIZED_TRIPLES, DENSE, 600);
    sheaf_records result = {0};
    int turn = 0;
    FOR_EACH_STRATEGY (strategy) {
        for (int round = 0; round < (run.scale == SMALL ? 1 : COUNT_OF(counts)); round++) {
            outlet to = draw_into(on);
            j.recipe.odd_item = draw(j.items);
            j.recipe.odd_length = counts[turn++ % COUNT_OF(counts)];
            order ask =
                job_options(&j, (order){.strategy = strategy, .rows = draw(2)}, to, j.total);
            bins b = bins_create(on, to, record_sizes[j.kind], j.total, ask);
            EXPECT_EQUAL(outcome(&j, ask, to, &b), SHEAF_ERROR_LIMIT);
            bins_free(&b);
        }
        char cause[80];
        snprintf(cause, sizeof cause, "item %" PRId64 " is negative or over 2147483647",
                 j.recipe.odd_item);
        bad_order(&j,
                  SHEAF_COLLECT(.items = j.items, .strategy = strategy, .count_only = strategy % 2),
                  &result, SHEAF_ERROR_LIMIT, cause);
    }
    expect_usable(on, &result);
    sheaf_records_free(&result);
    job_free(&j);
}

static void too_large_for(const target *model, outlet to, size_t limit, int64_t length) {
    sheaf_context_options options = model->options;
    options.threads = 2;
    *(to == OWNED_ON_HOST ? &options.host_limit : &options.device_limit) = limit;
    target on = target_with(model, options);
    job j = job_uniform(&on, SIZED_TRIPLES, length, 1000);
    char size[32];
    snprintf(size, sizeof size, "%" PRId64 " bytes", j.total * TRIPLE_BYTES);
    sheaf_records result = {0};
    FOR_EACH_STRATEGY (strategy) {
        order ask = job_options(&j, (order){.strategy = strategy}, to, (int64_t)limit);
        sheaf_status status = sheaf_collect(on.ctx, j.producer, &ask, &result);
        bool whole = !result.totals.cut_short;
        expect_refusal(status, sheaf_last_error(on.ctx), SHEAF_ERROR_MEMORY,
                       whole ? size : "bytes");
        expect_no_arrays(&result);
        EXPECT(whole ? result.totals.needed == j.total : result.totals.needed <= j.total,
               "needed is %" PRId64, result.totals.needed);
        if (strategy % 3 == 1) /* So that some of the refusals meet a result in use. */
            expect_usable(&on, &result);
    }
    sheaf_memory memory = to == OWNED_ON_HOST ? SHEAF_MEMORY_HOST : SHEAF_MEMORY_DEVICE;
    EXPECT_AT_MOST(sheaf_context_usage(on.ctx, memory).peak, 16 * MEBIBYTE);
    sheaf_records_free(&result);
    job_free(&j);
    sheaf_context_destroy(on.ctx);
}

static void too_large(const target *on) {
    too_large_for(on, native_outlet(on, true), 32 * MEBIBYTE, 3300);
    if (on->gpu)
        too_large_for(on, OWNED_ON_HOST, 32 * MEBIBYTE, 3300);
    if (run.scale > SMALL)
        too_large_for(on, native_outlet(on, true), 0, INT32_MAX);
}

void test_collect_faults(void) {
    test_devices(SMALL, "collect: bad arguments are refused with their cause", bad_arguments);
    test_devices(SMALL, "collect: an output may start where a strided input ends",
                 output_after_input);
    test_devices(SMALL, "collect: a second run that differs is an error, and stays in its row",
                 second_run_differs);
    test_devices(SMALL, "collect: a count that is negative or too large is refused", bad_counts);
    test_devices(SMALL, "collect: a result too large for memory is refused with its size",
                 too_large);
}

/* Nothing of CUDA's can be freed afterwards, so the job's arrays are left. */
static void lose_device(const target *model) {
    if (device_is_standin()) {
        test_skip("on the stand-in a fault ends the program");
        return;
    }
    target gpu = target_with(model, SHEAF_CONTEXT(.device = SHEAF_DEVICE_GPU));
    sheaf_records result = {0};
    expect_usable(&gpu, &result);
    job j = job_uniform(&gpu, WORDS, 1, 100);
    j.recipe.items = 0; /* Every item is now a stray, and is reported through a null pointer. */
    j.recipe.strays = NULL;
    for (int round = 0; round < 2; round++) {
        order ask = job_options(&j, (order){0}, OWNED_ON_DEVICE, 0);
        sheaf_status status = sheaf_collect(gpu.ctx, j.producer, &ask, &result);
        expect_refusal(status, sheaf_last_error(gpu.ctx), SHEAF_ERROR_DEVICE, "lost");
        expect_no_arrays(&result);
    }
    sheaf_records_free(&result);
    sheaf_context_destroy(gpu.ctx);

    target cpu = target_with(&(target){.name = "cpu"}, SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU));
    expect_usable(&cpu, &result);
    sheaf_records_free(&result);
    sheaf_context_destroy(cpu.ctx);
}

/* Only at full scale, because compute-sanitizer would report the fault. */
void test_lost_device(void) {
    test_gpu(FULL, "collect: a producer that faults loses the GPU, and the CPU works on",
             lose_device);
}
