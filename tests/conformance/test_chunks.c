/* Streaming a result to a consumer under a budget. */
#include "job.h"

#include <pthread.h>

typedef struct reader {
    const job *job;
    order ask;
    size_t budget;
    int64_t chunks, most_chunks;
    int64_t records; /* Handed over so far. */
    int64_t item;    /* Without rows, that of the latest record; with them, the next to come. */
    pthread_t caller;
    bool stopped;
} reader;

static bool judge_offsets(reader *r, const sheaf_chunk *c) {
    const job *j = r->job;
    if (!EXPECT_EQUAL(c->first_item, r->item) ||
        !EXPECT(c->offsets && c->items > 0 && c->items <= j->items - c->first_item,
                "a chunk has %" PRId64 " items, or no offsets", c->items))
        return false;
    for (int64_t k = 0; k <= c->items; k++) {
        int64_t place = j->offsets[c->first_item + k] - c->first;
        if (!EXPECT_EQUAL(c->offsets[k], place < 0 ? 0 : place > c->count ? c->count : place))
            return false;
    }
    r->item += c->items;
    r->item -= j->offsets[r->item] > c->first + c->count; /* The last row is cut. */
    return EXPECT_EQUAL(c->offsets[c->items], c->count);
}

static bool judge_chunk(reader *r, const sheaf_chunk *c) {
    const job *j = r->job;
    size_t size = record_sizes[j->kind];
    int64_t item = r->item;
    if (!EXPECT(!r->stopped, "a chunk came after the consumer had stopped") ||
        !EXPECT(pthread_equal(r->caller, pthread_self()), "the consumer ran on another thread") ||
        !EXPECT_EQUAL(c->first, r->records) ||
        !EXPECT(c->count >= 0 && c->count <= j->total - c->first, "a chunk has %" PRId64 " records",
                c->count) ||
        !(r->ask.rows ? judge_offsets(r, c)
                      : EXPECT(c->count && !c->offsets, "a chunk is empty, or has offsets")) ||
        !EXPECT_AT_MOST(c->count * (int64_t)size + (c->offsets ? 8 * (c->items + 1) : 0),
                        r->budget < INT64_MAX ? r->budget : INT64_MAX))
        return false;
    for (int64_t k = 0; k < c->count; k++) {
        while (j->offsets[item + 1] <= c->first + k)
            item++;
        if (!EXPECT(row_matches(j, item, c->first + k - j->offsets[item], 1,
                                (const char *)c->records + (size_t)k * size),
                    "record %" PRId64 " of the chunk at %" PRId64 " is wrong", k, c->first))
            return false;
    }
    r->item = r->ask.rows ? r->item : item;
    r->records += c->count;
    return true;
}

static bool read_chunk(void *data, const sheaf_chunk *chunk) {
    reader *r = data;
    r->stopped = !judge_chunk(r, chunk) || ++r->chunks == r->most_chunks;
    return !r->stopped;
}

static sheaf_status stream_to(reader *r, job *j, order ask, size_t budget, sheaf_consumer *consume,
                              sheaf_totals *totals) {
    r->job = j;
    r->ask = job_options(j, ask, OWNED_ON_HOST, (int64_t)budget);
    r->budget = budget;
    r->caller = pthread_self();
    return sheaf_collect_chunks(j->on->ctx, j->producer, &r->ask, budget, consume, r, totals);
}

void check_chunks(job *j, order ask, size_t budget, int64_t most_chunks) {
    reader r = {.most_chunks = most_chunks};
    sheaf_totals totals;
    if (!expect_ok(j->on->ctx, stream_to(&r, j, ask, budget, read_chunk, &totals)))
        return;
    EXPECT_EQUAL(totals.stored, r.records);
    if (r.stopped) {
        EXPECT(totals.cut_short, "stopping did not set cut_short");
        EXPECT(totals.needed >= r.records && totals.needed <= j->total, "needed is %" PRId64,
               totals.needed);
        EXPECT_AT_MOST(totals.max_row, j->max_row);
        return;
    }
    EXPECT(!ask.rows || r.item == j->items, "the chunks end at item %" PRId64, r.item);
    EXPECT_EQUAL(r.records, j->total);
    EXPECT_EQUAL(totals.needed, j->total);
    EXPECT_EQUAL(totals.max_row, j->max_row);
    EXPECT_EQUAL(totals.cut_short, 0);
    EXPECT(totals.strategy >= SHEAF_STRATEGY_TWO_PASS, "the strategy is not an ordered one");
}

static size_t least_budget(const job *j, bool rows) {
    return 2 * record_sizes[j->kind] + (rows ? 32 : 0);
}

static order draw_order(bool rows) {
    int64_t strategy = draw(4);
    return (order){.strategy = (sheaf_strategy)(strategy ? SHEAF_STRATEGY_RESERVE + strategy : 0),
                   .rows = rows};
}

static void tiny_budgets(const target *on) {
    static const int32_t lengths[] = {0, 0, 3, 1, 0, 5, 0};
    static const size_t extras[] = {0, 37, 1, 7, 16, 24, 100, 203};
    for (kind what = 0; what < KINDS; what++)
        for (int rows = 0; rows < 2; rows++) {
            job j = job_with_lengths(on, what, lengths, COUNT_OF(lengths));
            reader r = {0};
            size_t least = least_budget(&j, rows);
            expect_refused(on, stream_to(&r, &j, draw_order(rows), least - 1, read_chunk, NULL),
                           "budget");
            EXPECT_EQUAL(r.chunks, 0);
            for (int i = 0; i < (run.scale == SMALL ? 1 : COUNT_OF(extras)); i++)
                check_chunks(&j, draw_order(rows), least + extras[i], 0);
            job_free(&j);
        }
}

/* Budgets that give from one chunk to a few dozen, and so cut the longest rows many times. */
static void random_budgets(const target *model) {
    target on = target_on_threads(model, 3);
    bool small = run.scale == SMALL;
    for (int round = 0; round < (small ? 16 : 160); round++) {
        int64_t items = round % 13 == 0 ? round % 2 : draw(small ? 5000 : round % 7 ? 5000 : 70000);
        job j = job_create(&on, (kind)(round % KINDS), (profile)(round % PROFILES), items);
        bool rows = draw(2);
        size_t whole = (size_t)j.total * record_sizes[j.kind] + (rows ? 8 * (size_t)items : 0);
        size_t budget = least_budget(&j, rows) + 3 * whole / (size_t)(1 + draw(small ? 8 : 40));
        check_chunks(&j, draw_order(rows), round % 11 == 10 ? SIZE_MAX : budget, 0);
        job_free(&j);
    }
    sheaf_context_destroy(on.ctx);
}

static void long_rows(const target *on) {
    static const int32_t lengths[] = {1, 3000, 0, 2000, 2};
    for (kind what = WORDS; what < KINDS; what += SIZED_TRIPLES - WORDS) {
        job j = job_with_lengths(on, what, lengths, COUNT_OF(lengths));
        for (int rows = 0; rows < 2; rows++)
            check_chunks(&j, draw_order(rows), 1500 * record_sizes[what], 0);
        job_free(&j);
    }
}

/* The whole result would take 47 GB, and the context may hold little more than the budget. */
static void early_stop(const target *model) {
    enum { BUDGET = 40000, SCRATCH = 2 << 20 };
    static const int32_t lengths[] = {5, INT32_MAX, 0, INT32_MAX};
    sheaf_context_options options = model->options;
    options.threads = 2;
    options.host_limit = options.device_limit = BUDGET + SCRATCH;
    target on = target_with(model, options);
    job huge = job_with_lengths(&on, SIZED_TRIPLES, lengths, COUNT_OF(lengths));
    job plain = job_create(&on, WORDS, DENSE, 5000);
    for (int chunks = 1; chunks <= 3; chunks++) {
        check_chunks(&huge, draw_order(chunks % 2), BUDGET, chunks);
        check_chunks(&plain, draw_order(chunks % 2), BUDGET / 2, chunks);
    }
    check_chunks(&plain, draw_order(true), BUDGET, 0);
    job_free(&huge);
    job_free(&plain);
    sheaf_context_destroy(on.ctx);
}

/* The result is eight times the budget, and the context's peak counts what is held at once. */
static void budget_holds(const target *model) {
    enum { BUDGET = 4 << 20 };
    FOR_EACH_STRATEGY (strategy) {
        const order ask = {.strategy = strategy, .rows = draw(2)};
        if (!is_ordered(ask))
            continue;
        target on = target_on_threads(model, 3);
        job j = job_create(&on, BLOBS, DENSE, 75000);
        check_chunks(&j, ask, BUDGET, 0);
        EXPECT_AT_MOST(sheaf_context_usage(on.ctx, SHEAF_MEMORY_HOST).peak, BUDGET + BUDGET / 4);
        EXPECT_AT_MOST(sheaf_context_usage(on.ctx, SHEAF_MEMORY_DEVICE).peak, BUDGET + BUDGET / 4);
        job_free(&j);
        sheaf_context_destroy(on.ctx);
    }
}

/* Many tiles have few records, and speculative would like spare slots for each. */
static void slots_within_budget(const target *model) {
    enum { BUDGET = 4000 };
    int64_t bytes[2];
    for (int saves = 0; saves < 2; saves++) {
        target on = target_on_threads(model, 1);
        job j = job_uniform(&on, WORDS, 0, 1 << 18);
        sheaf_totals totals = {0};
        order ask = {.strategy = saves ? SHEAF_STRATEGY_SPECULATIVE : SHEAF_STRATEGY_TWO_PASS};
        expect_ok(on.ctx, stream_to(&(reader){0}, &j, ask, BUDGET, read_chunk, &totals));
        bytes[saves] = totals.working_bytes;
        job_free(&j);
        sheaf_context_destroy(on.ctx);
    }
    EXPECT_AT_MOST(bytes[1], bytes[0] + BUDGET / 2);
}

static bool use_context(void *data, const sheaf_chunk *chunk) {
    reader *r = data;
    const target *on = r->job->on;
    sheaf_records result = {0};
    expect_refused(on, sheaf_collect(on->ctx, r->job->producer, &r->ask, &result), "consumer");
    expect_refused(on, sheaf_context_trim(on->ctx), "consumer");
    sheaf_records_free(&result);
    return read_chunk(data, chunk);
}

static void bad_arguments(const target *on) {
    enum { BUDGET = 200 };
    job j = job_create(on, WORDS, ONES, 100);
    reader r = {0};
    expect_ok(on->ctx, stream_to(&r, &j, (order){0}, BUDGET, use_context, NULL));
    EXPECT_EQUAL(r.records, j.total);

    r = (reader){0};
    int64_t *number = space_clone(target_space(on, true), &j.items, sizeof j.items);
    const struct {
        order ask;
        const char *cause;
    } cases[] = {{{.device_items = number}, "device_items"},
                 {{.count_only = true}, "count_only"},
                 {{.strategy = SHEAF_STRATEGY_APPEND}, "order"}};
    for (int i = 0; i < COUNT_OF(cases); i++)
        expect_refused(on, stream_to(&r, &j, cases[i].ask, BUDGET, read_chunk, NULL),
                       cases[i].cause);
    expect_refused(on, stream_to(&r, &j, (order){0}, BUDGET, NULL, NULL), "consume");
    expect_refused(on, stream_to(&r, &j, (order){0}, 0, read_chunk, NULL), "budget");
    EXPECT_EQUAL(r.chunks, 0);
    space_free(target_space(on, true), number);
    job_free(&j);
}

/* Any chunks that come before the error must be right. */
static void broken_producers(const target *on) {
    for (kind what = WORDS; what < KINDS; what += SIZED_TRIPLES - WORDS) {
        job j = job_create(on, what, ONES, 100);
        j.recipe.odd_item = 70;
        j.recipe.odd_length = what == WORDS ? 0 : -1;
        if (what == WORDS)
            job_count_runs(&j);
        reader r = {0};
        order ask = {.strategy = SHEAF_STRATEGY_TWO_PASS};
        EXPECT_EQUAL(stream_to(&r, &j, ask, 300, read_chunk, NULL),
                     what == WORDS ? SHEAF_ERROR_ARGUMENT : SHEAF_ERROR_LIMIT);
        job_free(&j);
    }
}

enum { CUT_ITEM = 4 };

/* After the first chunk, the row that it cut has the recipe's `odd_length`. */
static bool change_cut_row(void *data, const sheaf_chunk *chunk) {
    const job *j = ((reader *)data)->job;
    int32_t length = (int32_t)j->recipe.odd_length;
    space_write(target_space(j->on, true), (int32_t *)j->recipe.lengths + CUT_ITEM, &length,
                sizeof length);
    return read_chunk(data, chunk);
}

/* The row spans more chunks than a GPU makes ahead. Those before the error must be right. */
static void cut_row_changes(const target *on) {
    static const int32_t lengths[] = {2, 2, 2, 2, 600, 30, 30, 30},
                         later[] = {601, 599, 1, 0, 5000, 450};
    for (int i = 0; i < (run.scale == SMALL ? 3 : COUNT_OF(later)); i++)
        for (kind what = WORDS; what < KINDS; what += SIZED_TRIPLES - WORDS) {
            job j = job_with_lengths(on, what, lengths, COUNT_OF(lengths));
            j.recipe.odd_length = later[i];
            reader r = {0};
            sheaf_status status = stream_to(&r, &j, draw_order(draw(2)), 200 * record_sizes[what],
                                            change_cut_row, NULL);
            expect_refused(on, status, "item 4 ");
            EXPECT(r.chunks > 0, "the error came before the change");
            job_free(&j);
        }
}

static bool empty_the_rows(void *data, const sheaf_chunk *chunk) {
    recipe *given = (recipe *)((reader *)data)->ask.data;
    given->lengths = NULL;
    return read_chunk(data, chunk);
}

static void consumer_changes_data(const target *on) {
    job j = job_create(on, WORDS, ONES, 600);
    const int32_t *lengths = j.recipe.lengths;
    reader r = {0};
    expect_ok(on->ctx, stream_to(&r, &j, (order){0}, 800, empty_the_rows, NULL));
    EXPECT_EQUAL(r.records, j.total);
    j.recipe.lengths = lengths;
    job_free(&j);
}

void test_chunks(void) {
    test_devices(SMALL, "chunks: from the least budget upward", tiny_budgets);
    test_devices(SMALL, "chunks: random rows and budgets", random_budgets);
    test_devices(SMALL, "chunks: rows longer than the budget", long_rows);
    test_devices(SMALL, "chunks: the consumer stops early", early_stop);
    test_devices(NORMAL, "chunks: the memory held stays near the budget", budget_holds);
    test_devices(NORMAL, "chunks: spare slots count towards the budget", slots_within_budget);
    test_devices(SMALL, "chunks: bad arguments, and a consumer that uses the context",
                 bad_arguments);
    test_devices(SMALL, "chunks: a producer that breaks its contract", broken_producers);
    test_devices(SMALL, "chunks: a cut row that grows or shrinks is an error", cut_row_changes);
    test_devices(SMALL, "chunks: the consumer may change the data struct", consumer_changes_data);
}
