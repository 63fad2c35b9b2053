/* Every strategy gives the records that plain loops give, wherever they go. */
#include "job.h"

#include <stdlib.h>
#include <string.h>

#define MEBIBYTE ((int64_t)1 << 20)

/* Enough for several tiles of any size, and at larger scales for every thread or processor. */
static int64_t many_items(void) {
    return run.scale == SMALL ? 9000 : 70000;
}

static void edges_of_tiles(const target *on) {
    static const int64_t sizes[] = {0, 1, 33, 257, 513, 1025, 2049, 4097, 256, 4095, 4096, 8193};
    sheaf_records result = {0};
    for (int i = 0; i < (run.scale == SMALL ? 8 : COUNT_OF(sizes)); i++)
        for (kind what = 0; what < KINDS; what++) {
            job j = job_create(on, what,
                               what % 2         ? ONES
                               : sizes[i] > 600 ? SKEWED
                                                : DENSE,
                               sizes[i]);
            FOR_EACH_STRATEGY (strategy)
                if (run.scale > SMALL || (i + what + strategy) % 3 == 0)
                    check_at_random(&j, strategy, &result);
            job_free(&j);
        }
    sheaf_records_free(&result);
}

/* One result serves every call, so it meets other record sizes, rows and memories. */
static void random_jobs(const target *model) {
    static const int threads[] = {1, 2, 7};
    int rounds = run.scale == SMALL ? 5 : run.scale == NORMAL ? 24 : 40;
    for (int t = 0; t < COUNT_OF(threads); t++) {
        target on = target_on_threads(model, threads[t]);
        sheaf_records result = {0};
        for (int round = 0; round < rounds; round++) {
            kind what = (kind)((round + t) % KINDS);
            int64_t most = draw(3) ? 3000 : many_items();
            job j = job_create(&on, what, (profile)((t * rounds + round) % PROFILES),
                               draw(what == BLOBS ? most / 4 : most));
            FOR_EACH_STRATEGY (strategy)
                check_at_random(&j, strategy, &result);
            job_free(&j);
        }
        sheaf_context_destroy(on.ctx);
        sheaf_records_free(&result);
    }
}

/* Each thread has many items, and on a real GPU blocks wait for each other and look back far. */
static void large_tiles(const target *on) {
    static const struct {
        kind kind;
        profile rows;
        int tile;
    } cases[] = {{WORDS, SKEWED, 4096}, {BYTES, PATCHY, 2048}, {SIZED_TRIPLES, SKEWED, 1024}};
    for (int c = 0; c < COUNT_OF(cases); c++) {
        job j = job_create(on, cases[c].kind, cases[c].rows, items_for_tiles_of(cases[c].tile));
        FOR_EACH_STRATEGY (strategy)
            if (strategy)
                check_into(&j, (order){.strategy = strategy, .rows = c || strategy % 2},
                           native_outlet(on, false), j.total - draw(2) * draw(j.total / 8));
        job_free(&j);
    }
}

static void longest_rows(const target *on) {
    job j = job_create(on, WORDS, HALF, 1000003);
    FOR_EACH_STRATEGY (strategy)
        check_into(&j, (order){.strategy = strategy, .rows = true}, native_outlet(on, false),
                   j.total);
    job_free(&j);
}

/* A GPU cuts these rows into segments: whole ones, with a rest, side by side, and at the capacity.
 */
static void huge_sized_rows(const target *on) {
    static const int32_t lengths[] = {3, 2047, 2048, 2049, 0, 4095, 4096, 40, 21001, 1};
    for (kind what = SIZED_BYTES; what < KINDS; what++) {
        job j = job_with_lengths(on, what, lengths, COUNT_OF(lengths));
        FOR_EACH_STRATEGY (strategy)
            check_into(&j, (order){.strategy = strategy, .rows = true}, native_outlet(on, false),
                       j.total - (strategy + what) % 2 * (1 + draw(2000)));
        job_free(&j);
    }
}

static void every_capacity(const target *on) {
    static const int32_t lengths[] = {2, 0, 3, 1, 0, 0, 2, 0};
    for (kind what = WORDS; what < KINDS; what += SIZED_TRIPLES - WORDS) {
        job j = job_with_lengths(on, what, lengths, COUNT_OF(lengths));
        job hundred = job_create(on, what, ONES, 100);
        FOR_EACH_STRATEGY (strategy) {
            for (int64_t room = 0; room <= j.total + 1; room += run.scale == SMALL ? 4 : 1)
                check_into(&j, (order){.strategy = strategy, .rows = true},
                           native_outlet(on, false), room);
            check_into(&hundred, (order){.strategy = strategy}, INTO_HOST, 10);
        }
        job_free(&hundred);
        job_free(&j);
    }
}

/* Only the records that fit are made, so this is quick. */
static void totals_past_32_bits(const target *on) {
    static const int32_t lengths[] = {INT32_MAX, 3, INT32_MAX, 0, INT32_MAX};
    job j = job_with_lengths(on, SIZED_TRIPLES, lengths, COUNT_OF(lengths));
    EXPECT_EQUAL(j.total, 6442450944);
    FOR_EACH_STRATEGY (strategy)
        check_into(&j, (order){.strategy = strategy, .rows = true}, native_outlet(on, false), 8);
    sheaf_records result = {0};
    check_owned(&j, (order){.count_only = true}, OWNED_ON_HOST, &result);
    EXPECT(!result.records, "counting left records");
    sheaf_records_free(&result);
    job_free(&j);
}

static void blocks_in_reverse(const target *on) {
    if (!device_is_standin()) {
        test_skip("only the stand-in can choose the order of blocks");
        return;
    }
    device_reverse_blocks(true);
    for (kind what = WORDS; what < KINDS; what += SIZED_BYTES - WORDS) {
        job j = job_create(on, what, SKEWED, 5 * 4096 + 1);
        FOR_EACH_STRATEGY (strategy)
            if (strategy >= SHEAF_STRATEGY_TWO_PASS)
                check_into(&j, (order){.strategy = strategy, .rows = true}, INTO_DEVICE, j.total);
        job_free(&j);
    }
    device_reverse_blocks(false);
}

static void reuse_with(const target *model, order ask, outlet to) {
    target on = target_on_threads(model, 1);
    job small = job_create(&on, WORDS, RARE, 300);
    job large = job_create(&on, WORDS, SKEWED, many_items() / 4);
    sheaf_records result = {0};
    check_owned(&small, ask, to, &result);
    check_owned(&large, ask, to, &result);
    int64_t before = target_allocations(&on);
    const void *records = result.records;
    check_owned(&small, ask, to, &result);
    check_owned(&large, ask, to, &result);
    EXPECT_EQUAL(target_allocations(&on), before);
    EXPECT(result.records == records, "the records moved");

    sheaf_records_free(&result);
    EXPECT(!result.records && !result.storage && !result.totals.needed, "freeing left something");
    if (expect_ok(on.ctx, sheaf_context_trim(on.ctx))) {
        EXPECT_EQUAL(sheaf_context_usage(on.ctx, SHEAF_MEMORY_HOST).held, 0);
        EXPECT_EQUAL(sheaf_context_usage(on.ctx, SHEAF_MEMORY_DEVICE).held, 0);
    }
    job_free(&small);
    job_free(&large);
    sheaf_context_destroy(on.ctx);
}

static void reuse(const target *on) {
    sheaf_records_free(NULL);
    FOR_EACH_STRATEGY (strategy)
        reuse_with(on, (order){.strategy = strategy, .rows = true}, native_outlet(on, true));
    if (on->gpu)
        reuse_with(on, (order){.rows = true}, OWNED_ON_HOST);
}

static int64_t items_run_again(const job *j) {
    int32_t *runs = job_runs(j);
    int64_t again = 0;
    for (int64_t i = 0; i < j->items; i++)
        again += runs[i] > 1;
    free(runs);
    return again;
}

/* Rows have one record, but for one in the middle, which has `longest`. */
static void reruns_with(const target *on, int32_t longest) {
    int64_t items = many_items();
    int32_t *lengths = allocate(items, sizeof *lengths);
    for (int64_t i = 0; i < items; i++)
        lengths[i] = i == items / 2 ? longest : 1;
    job j = job_with_lengths(on, WORDS, lengths, items);
    FOR_EACH_STRATEGY (strategy) {
        job_count_runs(&j);
        int64_t rerun =
            check_into(&j, (order){.strategy = strategy}, native_outlet(on, false), j.total).rerun;
        EXPECT_AT_MOST(items_run_again(&j), rerun);
        if (strategy == SHEAF_STRATEGY_TWO_PASS)
            EXPECT_EQUAL(rerun, items);
        else if (strategy)
            EXPECT_AT_MOST(rerun, longest > 1 ? items / 2 : 0);
    }
    if (longest == 1) {
        sheaf_records result = {0};
        for (int round = 0; round < 2; round++) {
            job_count_runs(&j);
            check_owned(&j, (order){.strategy = SHEAF_STRATEGY_SINGLE_PASS},
                        native_outlet(on, true), &result);
        }
        EXPECT_EQUAL(items_run_again(&j), 0);
        sheaf_records_free(&result);
    }
    job_free(&j);
    free(lengths);
}

static void reruns(const target *on) {
    reruns_with(on, 1);
    reruns_with(on, 20000);
}

static void working_memory(const target *model) {
    FOR_EACH_STRATEGY (strategy) {
        target on = target_on_threads(model, 4);
        job j = job_create(&on, WORDS, HALF, many_items());
        int64_t working = check_into(&j, (order){.strategy = strategy, .rows = true},
                                     native_outlet(&on, false), j.total)
                              .working_bytes;
        int64_t peak = (int64_t)(sheaf_context_usage(on.ctx, SHEAF_MEMORY_HOST).peak +
                                 sheaf_context_usage(on.ctx, SHEAF_MEMORY_DEVICE).peak);
        EXPECT_AT_MOST(working, peak);
        EXPECT_AT_MOST(peak, 2 * working + MEBIBYTE);
        EXPECT_AT_MOST(peak, 64 * j.items + 16 * j.total + 4 * MEBIBYTE);
        job_free(&j);
        sheaf_context_destroy(on.ctx);
    }
}

static void context_memory(const target *on) {
    static const char text[] = "seventeen letters";
    char back[sizeof text] = "";
    void *first, *second, *none = back;
    situation("%s", on->name);
    if (!expect_ok(on->ctx, sheaf_memory_allocate(on->ctx, sizeof text, text, &first)) ||
        !expect_ok(on->ctx, sheaf_memory_allocate(on->ctx, sizeof text, NULL, &second)))
        return;
    expect_ok(on->ctx, sheaf_context_trim(on->ctx));
    expect_ok(on->ctx, sheaf_memory_copy(on->ctx, second, first, sizeof text));
    expect_ok(on->ctx, sheaf_memory_copy(on->ctx, second, "SEVEN", 5));
    expect_ok(on->ctx, sheaf_memory_copy(on->ctx, back, second, sizeof text));
    EXPECT(strcmp(back, "SEVENteen letters") == 0, "the copies gave '%s'", back);
    space_read(target_space(on, true), back, first, sizeof text);
    EXPECT(strcmp(back, text) == 0, "the allocation holds '%s'", back);
    expect_ok(on->ctx, sheaf_memory_copy(on->ctx, NULL, NULL, 0));
    expect_refused(on, sheaf_memory_copy(on->ctx, NULL, first, 1), "NULL");
    expect_refused(on, sheaf_memory_allocate(on->ctx, 1, NULL, NULL), "NULL");
    expect_refused(on, sheaf_memory_free(on->ctx, back), "allocate");
    expect_ok(on->ctx, sheaf_memory_free(on->ctx, first));
    expect_ok(on->ctx, sheaf_memory_free(on->ctx, second));
    expect_ok(on->ctx, sheaf_memory_free(on->ctx, NULL));

    sheaf_context_options options = on->options;
    options.host_limit = options.device_limit = MEBIBYTE;
    target brief = target_with(on, options);
    sheaf_status status = sheaf_memory_allocate(brief.ctx, SIZE_MAX - 7, NULL, &none);
    expect_refusal(status, sheaf_last_error(brief.ctx), SHEAF_ERROR_MEMORY, "bytes");
    EXPECT(!none, "a failure left memory");
    /* These are not freed: the end of the context must do that, or a leak checker objects. */
    for (size_t bytes = 0; bytes < 100; bytes++)
        expect_ok(brief.ctx, sheaf_memory_allocate(brief.ctx, bytes, NULL, &first));
    sheaf_context_destroy(brief.ctx);
}

void test_collect(void) {
    test_devices(SMALL, "collect: 0, 1, 33 and a tile of items and one more", edges_of_tiles);
    test_devices(SMALL, "collect: random rows, options and capacities", random_jobs);
    test_devices(scale_for_large_tiles(), "collect: the largest tiles", large_tiles);
    test_devices(FULL, "collect: a million items, and a row of half as many", longest_rows);
    test_devices(SMALL, "collect: a few huge sized rows", huge_sized_rows);
    test_devices(SMALL, "collect: a capacity may end anywhere", every_capacity);
    test_devices(SMALL, "collect: three rows of 2^31 into room for 8", totals_past_32_bits);
    test_gpu(SMALL, "collect: blocks that start in reverse end in order", blocks_in_reverse);
    test_devices(SMALL, "collect: a result grows, and then allocates nothing", reuse);
    test_devices(SMALL, "collect: only what is reported runs again", reruns);
    test_devices(SMALL, "collect: memory follows the results, not the longest row", working_memory);
    test_devices(SMALL, "collect: a context allocates, copies and frees", context_memory);
}
