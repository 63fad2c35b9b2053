/* When a team calls on its workers. No test here depends on work being quick. */
#include "core/threads.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <unistd.h>

#include <cmocka.h>

enum { THREADS = 4, TASKS = 1000, HANG_SECONDS = 60, ASLEEP_US = 5000 };

typedef struct meeting {
    sheaf_team *team;
    int expected;
    atomic_int arrived;
} meeting;

/* Returns only when all the tasks are running at once. */
static void meet(void *data, int64_t task, int thread) {
    (void)task;
    meeting *m = data;
    atomic_fetch_add(&m->arrived, 1);
    while (atomic_load(&m->arrived) < m->expected) {
        if (!thread)
            sheaf_team_poll(m->team);
        usleep(100);
    }
}

static void a_long_task_that_polls_gets_help_though_the_guess_was_low(void **state) {
    (void)state;
    sheaf_team *team = sheaf_team_create(THREADS);
    for (int round = 0; round < 12; round++) {
        meeting m = {team, 2 + round % (THREADS - 1), 0};
        sheaf_team_run(team, m.expected, round % 4 ? 0 : SHEAF_LONG_RUN, meet, &m);
        assert_int_equal(m.arrived, m.expected);
        usleep(round % 2 ? ASLEEP_US : 0);
    }
    sheaf_team_destroy(team);
}

typedef struct tally {
    atomic_int runs[TASKS], by_workers;
} tally;

/* Slow until a worker has come. */
static void count_run(void *data, int64_t task, int thread) {
    tally *t = data;
    atomic_fetch_add(&t->runs[task], 1);
    atomic_fetch_add(&t->by_workers, thread > 0);
    if (!atomic_load(&t->by_workers))
        usleep(ASLEEP_US);
}

static void slow_tasks_get_help_and_each_runs_once(void **state) {
    (void)state;
    static tally t;
    sheaf_team *team = sheaf_team_create(THREADS);
    sheaf_team_run(team, TASKS, 0, count_run, &t);
    assert_true(t.by_workers > 0);
    for (int task = 0; task < TASKS; task++)
        assert_int_equal(t.runs[task], 1);
    sheaf_team_destroy(team);
}

static void note_thread(void *threads, int64_t task, int thread) {
    ((int *)threads)[task] = thread;
}

static void two_tasks_with_a_low_guess_stay_with_the_caller(void **state) {
    (void)state;
    sheaf_team *team = sheaf_team_create(THREADS);
    for (int round = 0; round < TASKS; round++) {
        int threads[] = {-1, -1};
        sheaf_team_run(team, 2, 0, note_thread, threads);
        assert_true(threads[0] == 0 && threads[1] == 0);
    }
    sheaf_team_destroy(team);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_task_that_polls_gets_help_though_the_guess_was_low),
        cmocka_unit_test(slow_tasks_get_help_and_each_runs_once),
        cmocka_unit_test(two_tasks_with_a_low_guess_stay_with_the_caller),
    };
    alarm(HANG_SECONDS);
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
