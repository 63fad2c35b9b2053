/* A context's `should_stop`, at every point of every kind of work on CPU threads. */
#include "draws.h"
#include "sheaf/producer.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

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

static sheaf_status list_as(trial *t, request ask) {
    sheaf_status status = trial_search(t, ask);
    if (status == SHEAF_OK)
        trial_judge(t, ask);
    else
        EXPECT(!t->rows.indices && !t->rows.totals.stored, "a stopped search left rows");
    return status;
}

static sheaf_status list(trial *t, sheaf_strategy strategy) {
    return list_as(t, (request){.strategy = strategy, .distances = strategy % 2});
}

/* What a stopped walk leaves unwritten must not be read as tags, so it is made no valid one. */
static sheaf_status list_measured(trial *t, sheaf_strategy strategy) {
    for (int64_t at = 0; at < t->rows.totals.stored; at++)
        t->rows.indices[at] = INT32_MIN;
    return list_as(t, (request){.strategy = strategy,
                                .shifts = true,
                                .vectors = true,
                                .edges = SHEAF_EDGES_QUERY_FIRST,
                                .sort = (sheaf_sort)(strategy % 3),
                                .cap = strategy == SHEAF_STRATEGY_AUTO ? 40 : 0});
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

static target stoppable(int threads, bool (*should_stop)(void *), void *data) {
    return target_with(&(target){.name = "cpu", .builder = SHEAF_BUILDER_CURVE},
                       SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU, .threads = threads,
                                     .should_stop = should_stop, .stop_data = data));
}

static void stop_on_threads(problem *searched, int threads) {
    patience p = {pthread_self(), 0, INT64_MAX};
    target on = stoppable(threads, has_run_out, &p);
    trial t;
    if (trial_open(&t, &on, searched, HOST_INPUT)) {
        FOR_EACH_STRATEGY (strategy) {
            stop_everywhere(&t, &p, searched->cell.periodic ? list_measured : list, strategy);
            stop_everywhere(&t, &p, collect, strategy);
        }
        stop_everywhere(&t, &p, nearest, 0);
        stop_everywhere(&t, &p, cluster, 0);
        stop_everywhere(&t, &p, count_pairs, 0);
    }
    trial_close(&t);
    sheaf_context_destroy(on.ctx);
}

/* Frees the problem. */
static void stop_any_work(problem p) {
    problem_solve(&p);
    stop_on_threads(&p, 1);
    stop_on_threads(&p, 3);
    problem_free(&p);
}

/* A worker stays in its first item until the caller's thread has asked more often than it could
 * without waiting. So that a caller who stops asking fails the test, the worker gives up in the
 * end.
 */
typedef struct standoff {
    pthread_t caller;
    atomic_int asked, workers, gave_up;
} standoff;

enum { STANDOFF_ITEMS = 8, ENOUGH_QUESTIONS = 2 * STANDOFF_ITEMS + 4 };

static bool has_asked_enough(void *data) {
    standoff *s = data;
    return ++s->asked >= ENOUGH_QUESTIONS;
}

static void await_count(standoff *s, const atomic_int *count, int least) {
    for (int naps = 0; *count < least && !s->gave_up; naps++) {
        s->gave_up |= naps > 20000;
        usleep(1000);
    }
}

typedef struct standoff_data {
    standoff *shared;
} standoff_data;

SHEAF_PURE void hold_worker(int64_t i, const standoff_data *in, numbers *out) {
    standoff *s = in->shared;
    if (i == 0) {
        usleep(2000); /* The caller runs it alone, and learns that the rest are worth a worker. */
    } else if (pthread_equal(s->caller, pthread_self())) {
        await_count(s, &s->workers, 1);
    } else {
        s->workers = 1;
        await_count(s, &s->asked, ENOUGH_QUESTIONS);
    }
    sheaf_emit(out, i);
}
SHEAF_PRODUCER(holder, hold_worker, standoff_data, numbers);

/* Under single-pass the caller waits for an earlier tile, and otherwise for the end of the pass. */
static void caller_asks_while_waiting(sheaf_strategy strategy) {
    standoff s = {.caller = pthread_self()};
    target on = stoppable(2, has_asked_enough, &s);
    sheaf_records result = {0};
    sheaf_status status = sheaf_collect(
        on.ctx, &holder,
        &SHEAF_COLLECT(.items = STANDOFF_ITEMS, .data = &(standoff_data){&s}, .strategy = strategy),
        &result);
    EXPECT(!s.gave_up, "the caller asked only %d times while a worker was busy", (int)s.asked);
    expect_refusal(status, sheaf_last_error(on.ctx), SHEAF_ERROR_STOPPED, "stop");
    sheaf_records_free(&result);
    sheaf_context_destroy(on.ctx);
}

enum { LONG_ROW = 40000 };

static problem one_long_row(void) {
    return problem_with_queries(cloud_of_shape(UNIFORM, LONG_ROW, 3, SHEAF_FLOAT32),
                                cloud_of_shape(UNIFORM, 1, 3, SHEAF_FLOAT32), 2);
}

/* The distances start as zeros, and none of the true ones is. */
static int64_t distances_written(const double *distances, int64_t step) {
    int64_t written = 0;
    for (int64_t at = 0; at < LONG_ROW; at += step)
        written += distances[at] != 0;
    return written;
}

static bool writing_has_begun(void *distances) {
    return distances_written(distances, 500) > 0;
}

/* A row as it is found, sorted, and as a heap of the nearest. */
static void long_row_is_left_unfinished(void) {
    problem p = one_long_row();
    for (int form = 0; form < 3; form++) {
        double *distances = allocate(LONG_ROW, sizeof *distances);
        int32_t *indices = allocate(LONG_ROW, sizeof *indices);
        target on = stoppable(1, writing_has_begun, distances);
        p.k = form == 2 ? LONG_ROW : 0;
        trial t;
        if (trial_open(&t, &on, &p, HOST_INPUT)) {
            sheaf_status status = trial_search_into(
                &t,
                (request){.distances = true, .sort = form ? SHEAF_SORT_DISTANCE : SHEAF_SORT_NONE},
                &SHEAF_BUFFERS(.capacity = LONG_ROW, .offsets = (int64_t[2]){0}, .indices = indices,
                               .distances = distances),
                &(sheaf_totals){0});
            expect_refusal(status, sheaf_last_error(on.ctx), SHEAF_ERROR_STOPPED, "stop");
            EXPECT_AT_MOST(distances_written(distances, 1), LONG_ROW / 4);
        }
        trial_close(&t);
        sheaf_context_destroy(on.ctx);
        free(distances);
        free(indices);
    }
    problem_free(&p);
}

/* Each of these is the work of one group of queries. */
static void one_group_asks_often(void) {
    enum { OFTEN = 20, IMAGES = 4000 };
    patience p = {pthread_self(), 0, INT64_MAX};
    target on = stoppable(1, has_run_out, &p);
    problem lone = problem_unsolved(cloud_of_zeros(1, 3, SHEAF_FLOAT64), 10);
    lone.cell = cell_of_cube(SHEAF_PERIODIC_XYZ, 1);
    trial t;
    if (trial_open(&t, &on, &lone, HOST_INPUT)) {
        expect_ok(on.ctx, trial_search(&t, COUNTS));
        EXPECT_AT_MOST(IMAGES, p.asked);
        p.asked = 0;
        expect_ok(on.ctx, count_pairs(&t, 0));
        EXPECT_AT_MOST(IMAGES, p.asked);
    }
    trial_close(&t);
    problem_free(&lone);

    problem row = one_long_row();
    if (trial_open(&t, &on, &row, HOST_INPUT)) {
        p.asked = 0;
        row.k = LONG_ROW - 1;
        /* With no room for entries, the nearest within a radius are only counted. */
        EXPECT_EQUAL(trial_search_into(&t, LIST, &SHEAF_BUFFERS(.offsets = (int64_t[2]){0}),
                                       &(sheaf_totals){0}),
                     SHEAF_ERROR_CAPACITY);
        EXPECT_AT_MOST(OFTEN, p.asked);
    }
    trial_close(&t);
    problem_free(&row);
    sheaf_context_destroy(on.ctx);
}

void test_stopping(void) {
    if (test_begin(SMALL, "stop: should_stop ends any work, and the next call is right"))
        stop_any_work(problem_of_shape(UNIFORM, POINTS, 3, SHEAF_FLOAT32, 6));
    if (test_begin(SMALL, "stop: the same between the images of a periodic cell"))
        stop_any_work((problem){.points = cloud_of_shape(UNIFORM, 36, 2, SHEAF_FLOAT32),
                                .cell = cell_of_cube(SHEAF_PERIODIC_X | SHEAF_PERIODIC_Y, 1),
                                .radius = 1.1});
    if (test_begin(SMALL, "stop: the caller goes on asking while it waits for a worker")) {
        caller_asks_while_waiting(SHEAF_STRATEGY_TWO_PASS);
        caller_asks_while_waiting(SHEAF_STRATEGY_SINGLE_PASS);
    }
    if (test_begin(SMALL, "stop: a long row is left unfinished"))
        long_row_is_left_unfinished();
    if (test_begin(SMALL, "stop: one group with many images or many hits asks often"))
        one_group_asks_often();
}
