/* Chains of calls that never wait: each takes its number of items from the totals of the last. */
#include "job.h"

#include <stdlib.h>
#include <string.h>

enum { MOST = 2500 };

/* The first call keeps some items. Their number is that of the second call's items, and also that
 * of the first call's records that are summed. */
typedef struct chain {
    const target *on;
    job first[2], second[2]; /* For two inputs, which keep different numbers of items. */
    int32_t *input;
    order asks[2];
    bins outputs[2];
    fenced sum;
} chain;

static chain chain_create(const target *on, sheaf_strategy strategy) {
    chain c = {.on = on, .first = {job_create(on, WORDS, ONES, MOST)}};
    c.first[1] = job_create(on, WORDS, RARE, MOST);
    int32_t lengths[MOST];
    for (int i = 0; i < MOST; i++)
        lengths[i] = (int32_t)draw(i % 100 ? 3 : 200);
    for (int v = 0; v < 2; v++)
        c.second[v] = job_with_lengths(on, SIZED_TRIPLES, lengths, c.first[v].total);

    order ask = {.strategy = strategy, .rows = true};
    const job *largest[] = {c.first, c.second};
    c.asks[0] = job_options(c.first, ask, INTO_WITHOUT_WAITING, 0);
    c.asks[1] = job_options(c.second, ask, INTO_WITHOUT_WAITING, 0);
    c.first[1].recipe.salt = c.first[0].recipe.salt;
    c.second[1].recipe.salt = c.second[0].recipe.salt;
    for (int k = 0; k < 2; k++)
        c.outputs[k] = bins_create(on, INTO_WITHOUT_WAITING, record_sizes[largest[k]->kind],
                                   largest[k]->total, c.asks[k]);
    c.asks[1].device_items = &c.outputs[0].output.device_totals->stored;
    c.input = space_allocate(target_space(on, true), sizeof lengths);
    c.sum = fenced_create(target_space(on, true), 1, sizeof(sheaf_reduction), 0);
    return c;
}

static void chain_free(chain *c) {
    for (int k = 0; k < 2; k++) {
        job_free(&c->first[k]);
        job_free(&c->second[k]);
        bins_free(&c->outputs[k]);
    }
    space_free(c->sum.where, c->input);
    fenced_free(&c->sum);
}

static void chain_feed(const chain *c, int version) {
    stream_copy(c->on->options.stream, c->input, c->first[version].recipe.lengths,
                MOST * sizeof *c->input);
    bins_wipe(&c->outputs[0]);
    bins_wipe(&c->outputs[1]);
    fenced_wipe(&c->sum);
}

static void chain_queue(const chain *c) {
    static recipe data; /* Spoilt after each call, which must have copied it. */
    sheaf_context *ctx = c->on->ctx;
    const job *jobs[] = {c->first, c->second};
    for (int k = 0; k < 2; k++) {
        order ask = c->asks[k];
        data = jobs[k]->recipe;
        data.lengths = k ? data.lengths : c->input;
        ask.data = &data;
        expect_ok(ctx,
                  sheaf_collect_into(ctx, jobs[k]->producer, &ask, &c->outputs[k].output, NULL));
        data.salt++;
    }
    sheaf_array kept = sheaf_device_array(c->outputs[0].records.data, MOST, SHEAF_UINT32);
    kept.device_count = c->asks[1].device_items;
    expect_ok(ctx, sheaf_array_reduce(ctx, kept, &SHEAF_REDUCE(.memory = SHEAF_MEMORY_DEVICE),
                                      c->sum.data));
}

static void chain_judge(const chain *c, int version) {
    const job *jobs[] = {&c->first[version], &c->second[version]};
    uint64_t sum = 0;
    for (int k = 0; k < 2; k++) {
        sheaf_records answer = bins_fetch(&c->outputs[k], jobs[k]->items, NULL);
        if (judge_records(jobs[k], c->asks[k], &answer, INT64_MAX) && k == 0)
            for (int64_t i = 0; i < answer.totals.stored; i++)
                sum += ((uint32_t *)answer.records)[i];
        fetched_free(&answer);
    }
    sheaf_reduction *reduced = fenced_fetch(&c->sum, sizeof *reduced, "the sum");
    EXPECT_EQUAL(reduced->value.u, sum);
    free(reduced);
}

/* Each replay meets the scratch memory as the one before left it. */
static void replayed(const target *model) {
    target on = target_on_threads(model, 1);
    void *stream = on.options.stream;
    FOR_EACH_STRATEGY (strategy) {
        chain c = chain_create(&on, strategy);
        graph_start(stream);
        chain_queue(&c);
        void *graph = graph_end(stream);
        for (int round = 0; round < (run.scale == SMALL ? 2 : 4); round++) {
            chain_feed(&c, round % 2);
            graph_launch(graph, stream);
            chain_judge(&c, round % 2);
        }
        graph_destroy(graph);
        chain_free(&c);
    }
    sheaf_context_destroy(on.ctx);
}

/* The input arrives behind a gate that opens only after the calls have returned. The first round
 * has none, because CUDA may wait for the whole device when it loads a kernel or grows a pool. */
static void never_waits(const target *on) {
    FOR_EACH_STRATEGY (strategy) {
        chain c = chain_create(on, strategy);
        gate until = {true, false};
        for (int round = 0; round < 2; round++) {
            until.open = round == 0 || device_is_standin();
            stream_hold(on->options.stream, &until);
            chain_feed(&c, round);
            chain_queue(&c);
            until.open = true;
            chain_judge(&c, round);
        }
        chain_free(&c);
        if (!EXPECT(!until.forced, "a call waited for the stream"))
            return;
    }
}

void test_collect_stream(void) {
    test_gpu(SMALL, "collect: a chain of calls replays from a CUDA graph", replayed);
    /* Only at full scale, because under sanitizers every launch waits. */
    test_gpu(FULL, "collect: a chain of calls is queued without waiting", never_waits);
}
