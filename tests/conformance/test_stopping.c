/* A context's `should_stop`, at every point of every kind of work on CPU threads. */
#include "search.h"
#include "sheaf/producer.h"

#include <pthread.h>

enum { POINTS = 1500, ITEMS = 5000 };

typedef struct patience {
    pthread_t caller;
    int64_t asked, limit;
} patience;

static bool has_run_out(void *data) {
    patience *p = data;
    EXPECT(pthread_equal(p->caller, pthread_self()), "a worker asked whether to stop");
    return ++p->asked > p->limit;
}

typedef SHEAF_EMITTER(int64_t) numbers;

SHEAF_PURE void emit_multiples(int64_t i, const int *of, numbers *out) {
    sheaf_emit_if(out, i % *of == 0, i);
}
SHEAF_PRODUCER(multiples, emit_multiples, int, numbers);

static sheaf_status list(trial *t, sheaf_strategy strategy) {
    request ask = {.strategy = strategy, .distances = strategy % 2};
    sheaf_status status = trial_search(t, ask);
    if (status == SHEAF_OK)
        trial_judge(t, ask);
    else
        EXPECT(!t->rows.indices && !t->rows.totals.stored, "a stopped search left rows");
    return status;
}

static sheaf_status collect(trial *t, sheaf_strategy strategy) {
    sheaf_records result = {0};
    sheaf_status status = sheaf_collect(
        t->target->ctx, &multiples,
        &SHEAF_COLLECT(.items = ITEMS, .data = &(int){5}, .strategy = strategy), &result);
    EXPECT_EQUAL(result.totals.stored, status ? 0 : ITEMS / 5);
    sheaf_records_free(&result);
    return status;
}

static sheaf_status nearest(trial *t, sheaf_strategy strategy) {
    (void)strategy;
    return sheaf_search_nearest(t->target->ctx, t->tree, &SHEAF_NEAREST(.k = 3), &t->rows);
}

static sheaf_status cluster(trial *t, sheaf_strategy strategy) {
    (void)strategy;
    int32_t labels[POINTS];
    return sheaf_search_clusters(t->target->ctx, t->tree,
                                 &SHEAF_CLUSTER(.radius = t->problem->radius, .min_points = 3),
                                 labels, NULL);
}

static sheaf_status count_pairs(trial *t, sheaf_strategy strategy) {
    (void)strategy;
    int64_t pairs;
    return sheaf_search_pairs(t->target->ctx, t->tree,
                              &SHEAF_PAIR(.edges = &t->problem->radius, .bins = 1), &pairs, NULL,
                              NULL);
}

/* Stops later and later, until the work gets to its end. */
static void stop_everywhere(trial *t, patience *p, sheaf_status (*work)(trial *, sheaf_strategy),
                            sheaf_strategy strategy) {
    for (p->limit = 0;; p->limit += 1 + p->limit / 3) {
        p->asked = 0;
        sheaf_status status = work(t, strategy);
        if (p->asked <= p->limit) {
            expect_ok(t->target->ctx, status);
            break;
        }
        EXPECT_EQUAL(p->asked, p->limit + 1);
        expect_refusal(status, sheaf_last_error(t->target->ctx), SHEAF_ERROR_STOPPED, "stop");
    }
    /* With more threads, the others may take every task. */
    if (t->target->options.threads == 1)
        EXPECT(p->limit > 1, "the work asked only %" PRId64 " times", p->asked);
}

static void stop_on_threads(problem *uniform, int threads) {
    patience p = {pthread_self(), 0, INT64_MAX};
    target on = target_with(&(target){.name = "cpu", .builder = SHEAF_BUILDER_CURVE},
                            SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU, .threads = threads,
                                          .should_stop = has_run_out, .stop_data = &p));
    trial t;
    if (trial_open(&t, &on, uniform, HOST_INPUT)) {
        FOR_EACH_STRATEGY (strategy) {
            stop_everywhere(&t, &p, list, strategy);
            stop_everywhere(&t, &p, collect, strategy);
        }
        stop_everywhere(&t, &p, nearest, 0);
        stop_everywhere(&t, &p, cluster, 0);
        stop_everywhere(&t, &p, count_pairs, 0);
    }
    trial_close(&t);
    sheaf_context_destroy(on.ctx);
}

void test_stopping(void) {
    if (!test_begin(SMALL, "contexts: should_stop ends any work, and the next call is right"))
        return;
    problem uniform = problem_of_shape(UNIFORM, POINTS, 3, SHEAF_FLOAT32, 6);
    stop_on_threads(&uniform, 1);
    stop_on_threads(&uniform, 3);
    problem_free(&uniform);
}
