/* Whose memory a context uses, how much of it stays, and when it goes back. */
#include "search.h"

#include <stdlib.h>
#include <string.h>

/* The program's allocator. It fails its `failing`th call, and offsets its memory by `skew`. */
typedef struct ledger {
    space where;
    int64_t calls, failing, held, blocks;
    size_t skew;
} ledger;

static void *ledger_allocate(void *data, size_t bytes, void **handle) {
    ledger *book = data;
    if (++book->calls == book->failing)
        return NULL;
    book->held += (int64_t)bytes;
    book->blocks++;
    *handle = space_allocate(book->where, bytes + book->skew);
    return (char *)*handle + book->skew;
}

static void ledger_free(void *data, void *memory, size_t bytes, void *handle) {
    ledger *book = data;
    EXPECT((char *)handle + book->skew == memory, "the handle is another block's");
    book->held -= (int64_t)bytes;
    book->blocks--;
    stream_wait(book->where.stream);
    space_free(book->where, handle);
}

static target with_ledger(const target *model, ledger *book) {
    sheaf_context_options options = model->options;
    book->where = target_space(model, true);
    options.allocator = (sheaf_allocator){ledger_allocate, ledger_free, book};
    return target_with(model, options);
}

static problem small_problem(void) {
    return problem_of_shape(UNIFORM, run.scale == SMALL ? 150 : 3000, 3, SHEAF_FLOAT32, 10);
}

static void all_is_the_allocators(const target *model) {
    ledger book = {0};
    target on = with_ledger(model, &book);
    problem p = small_problem();
    trial t;
    if (trial_open(&t, &on, &p, NATIVE_INPUT)) {
        EXPECT_EQUAL(book.blocks, 1);
        int64_t before = book.calls;
        trial_check(&t, NEAREST_FIRST);
        EXPECT_EQUAL(book.blocks, 4);         /* With the offsets, indices and distances. */
        EXPECT_EQUAL(book.calls - before, 4); /* Those three, and all the scratch. */
        EXPECT_EQUAL(sheaf_context_usage(on.ctx, SHEAF_MEMORY_DEVICE).held, book.held);
    }
    sheaf_context_destroy(on.ctx);
    t.target = model;
    trial_close(&t);
    EXPECT_EQUAL(book.held, 0);
    problem_free(&p);
}

static void allocator_fails(const target *model) {
    problem p = small_problem();
    int refusals = 0;
    for (ledger book = {0}; book.calls >= book.failing;) {
        book = (ledger){.failing = book.failing + 1};
        target on = with_ledger(model, &book);
        trial t;
        sheaf_status status = trial_build(&t, &on, &p, NATIVE_INPUT);
        if (status || (status = trial_search(&t, NEAREST_FIRST)))
            refusals += expect_refusal(status, sheaf_last_error(on.ctx), SHEAF_ERROR_MEMORY,
                                       "out of device memory");
        else
            trial_judge(&t, NEAREST_FIRST);
        trial_close(&t);
        EXPECT_EQUAL(book.held, 0);
        sheaf_context_destroy(on.ctx);
    }
    EXPECT(refusals > 0, "nothing was refused");
    problem_free(&p);
}

static void bad_allocators(const target *model) {
    ledger book = {.skew = 8};
    target on = with_ledger(model, &book);
    void *data;
    expect_refused(&on, sheaf_memory_allocate(on.ctx, 100, NULL, &data), "not aligned to 256");
    EXPECT_EQUAL(book.held, 0);
    sheaf_context_destroy(on.ctx);
    sheaf_error error;
    on.options.allocator.free = NULL;
    expect_refusal(sheaf_context_create(&on.options, &on.ctx, &error), error.message,
                   SHEAF_ERROR_ARGUMENT, "allocate and free");
}

static void spare_is_bounded(const target *model) {
    enum { SPARE = 100000, BLOCKS = 5 };
    sheaf_context_options options = model->options;
    *(model->gpu ? &options.device_spare : &options.host_spare) = SPARE;
    sheaf_context *ctx = target_with(model, options).ctx;
    void *blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++)
        expect_ok(ctx, sheaf_memory_allocate(ctx, SPARE / 2, NULL, &blocks[i]));
    for (int i = 0; i < BLOCKS; i++)
        expect_ok(ctx, sheaf_memory_free(ctx, blocks[i]));
    EXPECT_EQUAL(sheaf_context_usage(ctx, sheaf_context_memory(ctx)).held, SPARE);
    sheaf_context_destroy(ctx);
}

static void old_spares_make_way(const target *model) {
    enum { BLOCKS = 100 };
    target on = target_with(model, model->options);
    void *blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++)
        expect_ok(on.ctx, sheaf_memory_allocate(on.ctx, 100, NULL, &blocks[i]));
    for (int i = 0; i < BLOCKS; i++)
        expect_ok(on.ctx, sheaf_memory_free(on.ctx, blocks[i]));
    for (int round = 0; round < 3; round++) {
        expect_ok(on.ctx, sheaf_memory_allocate(on.ctx, 10, NULL, blocks));
        expect_ok(on.ctx, sheaf_memory_free(on.ctx, blocks[0]));
    }
    EXPECT_EQUAL(target_allocations(&on), BLOCKS + 1);

    /* A GPU's search also takes host memory, which those blocks must not keep out either. */
    const float xyz[] = {0, 1, 2};
    sheaf_tree *tree = NULL;
    sheaf_rows rows = {0};
    expect_ok(on.ctx, sheaf_tree_build(on.ctx, sheaf_points_f32(xyz, 3, 1), NULL, &tree));
    expect_ok(on.ctx, sheaf_search_radius(on.ctx, tree, &SHEAF_RADIUS(.radius = 1), &rows));
    int64_t allocations = target_allocations(&on);
    expect_ok(on.ctx, sheaf_search_radius(on.ctx, tree, &SHEAF_RADIUS(.radius = 1), &rows));
    EXPECT_EQUAL(target_allocations(&on), allocations);
    sheaf_rows_free(&rows);
    sheaf_tree_destroy(tree);
    sheaf_context_destroy(on.ctx);
}

/* The result is used again, and freed, while the block keeps its first indices. */
static void array_outlives_its_result(const target *model) {
    target on = target_with(model, model->options);
    space where = target_space(&on, true);
    problem p = small_problem();
    trial t;
    if (trial_open(&t, &on, &p, NATIVE_INPUT) && trial_check(&t, EVERYTHING)) {
        size_t bytes = (size_t)t.rows.totals.stored * sizeof(int32_t);
        const int32_t *indices = t.rows.indices;
        int32_t *before = space_fetch(where, indices, bytes);
        EXPECT(!sheaf_storage_detach(t.rows.storage, indices + 1), "part of an array was detached");
        sheaf_detached *block = sheaf_storage_detach(t.rows.storage, indices);
        EXPECT(block && !sheaf_detached_handle(block), "there is no block, or it has a handle");
        trial_check(&t, NEAREST_FIRST);
        trial_close(&t);
        expect_ok(on.ctx, sheaf_context_trim(on.ctx));
        EXPECT_EQUAL(sheaf_context_usage(on.ctx, sheaf_context_memory(on.ctx)).held, bytes);
        int32_t *after = space_fetch(where, indices, bytes);
        EXPECT(memcmp(before, after, bytes) == 0, "the indices have changed");
        sheaf_detached_free(block);
        free(before);
        free(after);
    } else {
        trial_close(&t);
    }
    sheaf_context_destroy(on.ctx);
    problem_free(&p);
}

/* Nothing opens the gate, so the copy is still queued when the rows are freed. */
static void free_follows_queued_work(const target *model) {
    if (device_is_standin()) {
        test_skip("the stand-in queues no work");
        return;
    }
    target on = target_with(model, model->options);
    space where = target_space(&on, true);
    problem p = small_problem();
    trial t;
    bool searched = trial_open(&t, &on, &p, NATIVE_INPUT) && trial_check(&t, LIST);
    sheaf_context_destroy(on.ctx);
    t.target = model;
    if (searched) {
        size_t bytes = (size_t)t.rows.totals.stored * sizeof(int32_t);
        void *right = space_fetch(where, t.rows.indices, bytes);
        void *copy = space_allocate(where, bytes);
        gate late = {0};
        stream_hold(where.stream, &late);
        stream_copy(where.stream, copy, t.rows.indices, bytes);
        sheaf_rows_free(&t.rows);
        EXPECT(late.forced, "the rows were freed before the work that reads them");
        void *read = space_fetch(where, copy, bytes);
        EXPECT(memcmp(read, right, bytes) == 0, "the work read other entries");
        space_free(where, copy);
        free(right);
        free(read);
    }
    trial_close(&t);
    problem_free(&p);
}

void test_allocator(void) {
    test_gpu(SMALL, "allocator: it has all device memory, and scratch only during a call",
             all_is_the_allocators);
    test_gpu(SMALL, "allocator: its failure is reported, and leaks nothing", allocator_fails);
    test_gpu(SMALL, "allocator: a wrong one is refused", bad_allocators);
    test_devices(SMALL, "memory: a context keeps no more than its spare", spare_is_bounded);
    test_devices(SMALL, "memory: many unused blocks do not keep a new one out",
                 old_spares_make_way);
    test_devices(SMALL, "memory: a detached array outlives its result", array_outlives_its_result);
    test_gpu(NORMAL, "memory: a free follows the stream's work after the context has ended",
             free_follows_queued_work);
}
