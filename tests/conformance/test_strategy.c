/* A radius search gives the same rows under every strategy. */
#include "search.h"

#include <stdlib.h>
#include <string.h>

static bool same_bytes(const void *a, const void *b, int64_t count, size_t size) {
    return !a || !count || memcmp(a, b, (size_t)count * size) == 0;
}

/* Even the order inside unsorted rows is the same. */
static void compare_strategies(trial *t, request ask) {
    sheaf_rows first = {0};
    FOR_EACH_STRATEGY (strategy) {
        ask.strategy = strategy;
        if (!trial_check(t, ask))
            break;
        const sheaf_totals *totals = &t->rows.totals;
        EXPECT(strategy && !ask.count_only ? totals->strategy == strategy
                                           : totals->strategy >= SHEAF_STRATEGY_APPEND &&
                                                 totals->strategy <= SHEAF_STRATEGY_SINGLE_PASS,
               "the totals name strategy %" PRId64, totals->strategy);
        EXPECT(totals->rerun >= 0 && totals->rerun <= t->rows.count && totals->working_bytes >= 0,
               "rerun is %" PRId64 ", and working_bytes %" PRId64, totals->rerun,
               totals->working_bytes);
        sheaf_rows answer = answer_fetch(&t->rows, t->target->options.stream);
        if (!strategy) {
            first = answer;
            continue;
        }
        EXPECT(same_bytes(first.indices, answer.indices, totals->stored, sizeof(int32_t)),
               "the order inside rows is not that of auto");
        answer_free(&answer);
        check_short_buffers(t, ask);
        if (draw(2)) /* So that strategies meet results that are fresh, and that have room. */
            sheaf_rows_free(&t->rows);
    }
    answer_free(&first);
}

static void check_cloud(problem p, int turn) {
    int number = (int)draw(p.separate ? REQUESTS_WITH_SELF : REQUESTS);
    const request asks[] = {LIST, NEAREST_FIRST, request_number(number)};
    FOR_EACH_TARGET (on) {
        if (run.scale == SMALL && on->builder != (sheaf_builder)(SHEAF_BUILDER_KD + turn % 2))
            continue;
        trial t;
        if (trial_open(&t, on, &p, draw(3) ? NATIVE_INPUT : HOST_INPUT))
            for (int i = 0; i < COUNT_OF(asks); i++)
                if (run.scale > SMALL || i == turn % COUNT_OF(asks))
                    compare_strategies(&t, asks[i]);
        trial_close(&t);
    }
    problem_free(&p);
}

static void check_lopsided(const target *on, shape kind, int64_t points, int64_t queries,
                           double radius) {
    cloud tree = cloud_of_shape(kind, points, 3, SHEAF_FLOAT32);
    problem p = problem_with_queries(tree, cloud_of_shape(kind, queries, 3, SHEAF_FLOAT32), radius);
    trial t;
    if (trial_open(&t, on, &p, NATIVE_INPUT)) {
        compare_strategies(&t, LIST);
        trial_check(&t, (request){.distances = true, .strategy = SHEAF_STRATEGY_APPEND});
    }
    trial_close(&t);
    problem_free(&p);
}

/* A GPU gives sparse queries a walk each unless the radius is large, shares the writing of very
 * long rows among warps, and leaves the queries of a small tree as they come. */
static void lopsided_searches(const target *on) {
    const int64_t queries = run.scale == SMALL ? 70 : 3000;
    check_lopsided(on, UNIFORM, 70 * queries, queries, 0.02);
    check_lopsided(on, UNIFORM, 70 * queries, queries, run.scale == SMALL ? 0.2 : 0.05);
    check_lopsided(on, UNIFORM, run.scale == SMALL ? 70000 : 300000, 2, 1.2);
    check_lopsided(on, NONFINITE, 100, 20 * queries, 0.1);
}

void test_strategy(void) {
    int64_t count = run.scale == SMALL ? 300 : 2000;
    if (test_begin(SMALL, "strategy: short, long and uneven rows are the same under each")) {
        check_cloud(problem_of_shape(UNIFORM, 2 * count, 3, SHEAF_FLOAT32, 10), 0);
        check_cloud(problem_of_shape(NONFINITE, count, 2, SHEAF_FLOAT64, 20), 1);
        check_cloud(problem_with_queries(cloud_of_shape(NESTED, 2 * count, 3, SHEAF_FLOAT32),
                                         cloud_of_shape(CLUSTERED, 70, 3, SHEAF_FLOAT64), 0.3),
                    2);
        check_cloud(problem_of_shape(CLUSTERED, count / 4 + 200, 3, SHEAF_FLOAT32, 120), 3);
    }
    if (test_begin(SMALL, "strategy: rows of none, one and two entries"))
        for (int turn = 0; turn < 2; turn++)
            check_cloud(problem_with_queries(cloud_of_shape(UNIFORM, count, 3, SHEAF_FLOAT32),
                                             cloud_of_shape(UNIFORM, count, 3, SHEAF_FLOAT32),
                                             cbrt(0.3 / (double)count)),
                        turn);
    test_gpu(SMALL, "strategy: far fewer queries than points, and far more", lopsided_searches);
    if (test_begin(SMALL, "strategy: no points, no queries and one point")) {
        check_cloud(problem_of(cloud_of_zeros(0, 3, SHEAF_FLOAT32), 1), 0);
        check_cloud(problem_of(cloud_of_zeros(1, 3, SHEAF_FLOAT32), 1), 1);
        check_cloud(problem_with_queries(cloud_of_zeros(0, 3, SHEAF_FLOAT32),
                                         cloud_of_zeros(33, 3, SHEAF_FLOAT32), 1),
                    3);
    }
    if (test_begin(FULL, "strategy: 300,000 clustered points")) {
        problem p = problem_of_shape(CLUSTERED, 300000, 3, SHEAF_FLOAT32, 20);
        FOR_EACH_TARGET (on) {
            trial t = {0};
            if (on->primary && trial_open(&t, on, &p, NATIVE_INPUT))
                FOR_EACH_STRATEGY (strategy)
                    trial_check(&t, (request){.strategy = strategy});
            trial_close(&t);
        }
        problem_free(&p);
    }
}
