/* What collecting takes beyond its result, and what happens when there is little to spare. */
#include "job.h"

#define MEBIBYTE ((int64_t)1 << 20)

/* A limit of zero is none. The fixed number of threads keeps their scratch the same everywhere. */
static target limited(const target *model, int64_t limit) {
    sheaf_context_options options = model->options;
    options.threads = 1;
    *(model->gpu ? &options.device_limit : &options.host_limit) = (size_t)limit;
    return target_with(model, options);
}

static int64_t peak_of(const target *on) {
    return (int64_t)sheaf_context_usage(on->ctx, sheaf_context_memory(on->ctx)).peak;
}

/* Only the second call knows the size. Rows this large then get more slots and smaller tiles. */
static void call_twice(const target *model, sheaf_strategy strategy, outlet to) {
    target on = limited(model, 0);
    job j = job_uniform(&on, BLOBS, 5, run.scale == SMALL ? 100 : 16384);
    order ask = job_options(&j, (order){.strategy = strategy, .rows = true}, to, 0);
    sheaf_records result = {0};
    expect_ok(on.ctx, sheaf_collect(on.ctx, j.producer, &ask, &result));
    int64_t after_first = target_allocations(&on);
    if (expect_ok(on.ctx, sheaf_collect(on.ctx, j.producer, &ask, &result)))
        judge_totals(&j, ask, &result.totals, INT64_MAX);
    EXPECT_EQUAL(target_allocations(&on), after_first);
    sheaf_records_free(&result);
    job_free(&j);
    sheaf_context_destroy(on.ctx);
}

static void second_call(const target *on) {
    FOR_EACH_STRATEGY (strategy)
        call_twice(on, strategy, native_outlet(on, true));
    if (on->gpu)
        call_twice(on, SHEAF_STRATEGY_AUTO, OWNED_ON_HOST);
}

/* A freed result's block comes back for a smaller one, which then grows into the rest of it. */
static void block_comes_back(const target *model) {
    static const int64_t sizes[] = {250, 150, 225};
    target on = limited(model, 0);
    sheaf_records result = {0};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        job j = job_create(&on, WORDS, ONES, sizes[i]);
        check_owned(&j, (order){0}, native_outlet(&on, true), &result);
        if (i != 1)
            sheaf_records_free(&result);
        job_free(&j);
    }
    sheaf_context_destroy(on.ctx);
}

/* Returns the peak. The second round meets a result with room. */
static int64_t collect_under(const target *model, sheaf_strategy strategy, int64_t limit) {
    target on = limited(model, limit);
    job j = job_create(&on, BLOBS, ONES, 700);
    sheaf_records result = {0};
    for (int round = 0; round < (limit ? 2 : 1); round++)
        check_owned(&j, (order){.strategy = strategy, .rows = true}, native_outlet(&on, true),
                    &result);
    int64_t peak = peak_of(&on);
    sheaf_records_free(&result);
    job_free(&j);
    sheaf_context_destroy(on.ctx);
    return peak;
}

static void auto_fits(const target *on) {
    int64_t limit = collect_under(on, SHEAF_STRATEGY_TWO_PASS, 0);
    EXPECT(collect_under(on, SHEAF_STRATEGY_AUTO, 0) > limit, "the limit is not tight");
    collect_under(on, SHEAF_STRATEGY_AUTO, limit);
}

/* The capacity is overstated, which is safe since nothing after the result is written. */
static void overstate(const target *model, order ask, int64_t capacity, int64_t limit) {
    target on = limited(model, limit);
    job j = job_create(&on, WORDS, RARE, model->gpu ? 500 : 1 << 17);
    ask = job_options(&j, ask, INTO_HOST, capacity);
    bins b = bins_create(&on, INTO_HOST, record_sizes[j.kind], j.total, ask);
    b.output.capacity = capacity;
    sheaf_totals totals;
    if (expect_ok(on.ctx, sheaf_collect_into(on.ctx, j.producer, &ask, &b.output, &totals))) {
        sheaf_records answer = bins_fetch(&b, j.items, &totals);
        judge_records(&j, ask, &answer, capacity);
        fetched_free(&answer);
    }
    EXPECT_AT_MOST(peak_of(&on), MEBIBYTE);
    bins_free(&b);
    job_free(&j);
    sheaf_context_destroy(on.ctx);
}

static void generous_capacity(const target *on) {
    overstate(on, (order){0}, INT64_MAX, 0);
    overstate(on, (order){.any_order = true}, 256 * MEBIBYTE, 0);
    overstate(on, (order){.strategy = SHEAF_STRATEGY_TWO_PASS}, 8 * MEBIBYTE, 16 * MEBIBYTE);
}

/* Slots for two records an item would take 200 bytes an item. */
static void one_large_record(const target *model) {
    target on = limited(model, 0);
    job j = job_uniform(&on, BLOBS, 0, run.scale == SMALL ? 4000 : 1 << 17);
    j.recipe.odd_item = 5;
    j.recipe.odd_length = j.total = j.max_row = 1;
    sheaf_records result = {0};
    for (int round = 0; round < 3; round++) {
        order ask = {.strategy = round == 2 ? SHEAF_STRATEGY_SPECULATIVE : SHEAF_STRATEGY_AUTO};
        ask = job_options(&j, ask, native_outlet(&on, true), 0);
        if (expect_ok(on.ctx, sheaf_collect(on.ctx, j.producer, &ask, &result)))
            judge_totals(&j, ask, &result.totals, INT64_MAX);
        EXPECT_AT_MOST(result.totals.working_bytes,
                       (round ? 1 : 17) * j.items + (on.gpu ? 4096 : 700000));
    }
    sheaf_records_free(&result);
    job_free(&j);
    sheaf_context_destroy(on.ctx);
}

void test_collect_memory(void) {
    test_devices(SMALL, "collect: an identical second call allocates nothing", second_call);
    test_devices(SMALL, "collect: a result grows within a block that came back", block_comes_back);
    test_devices(SMALL, "collect: auto delivers under any limit that two-pass can", auto_fits);
    test_devices(SMALL, "collect: a generous capacity costs little scratch", generous_capacity);
    test_devices(SMALL, "collect: one large record takes little working memory", one_large_record);
}
