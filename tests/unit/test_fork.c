/* A forked child has a copy of a context, but none of its threads. */
#include "core/context.h"

#include <sheaf/sheaf.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

enum { THREADS = 4, POINTS = 50000, HANG_SECONDS = 60 };

/* Returns only when every thread of the team has come. */
static void meet(void *arrived, int64_t task, int thread) {
    (void)task, (void)thread;
    atomic_fetch_add((atomic_int *)arrived, 1);
    while (atomic_load((atomic_int *)arrived) < THREADS)
        usleep(100);
}

/* On a line of whole numbers, a point is within 1 of itself and of the two beside it. */
static bool works_on_all_threads(sheaf_context *ctx) {
    static float line[POINTS];
    for (int i = 0; i < POINTS; i++)
        line[i] = (float)i;
    atomic_int arrived = 0;
    sheaf_team_run(ctx->team, THREADS, SHEAF_LONG_RUN, meet, &arrived);

    sheaf_tree *tree;
    sheaf_rows rows = {0};
    bool right = !sheaf_tree_build(ctx, sheaf_points_f32(line, POINTS, 1), NULL, &tree) &&
                 !sheaf_search_radius(ctx, tree, &SHEAF_RADIUS(.radius = 1), &rows) &&
                 rows.offsets[POINTS] == 3 * POINTS - 2;
    sheaf_rows_free(&rows);
    sheaf_tree_destroy(tree);
    return right;
}

static void fork_a_started_context(bool child_searches) {
    sheaf_context *ctx;
    sheaf_context_options options = SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU, .threads = THREADS);
    assert_int_equal(sheaf_context_create(&options, &ctx, NULL), SHEAF_OK);
    assert_true(works_on_all_threads(ctx));

    pid_t child = fork();
    alarm(HANG_SECONDS);
    if (child == 0) {
        bool right = !child_searches || works_on_all_threads(ctx);
        sheaf_context_destroy(ctx);
        _exit(!right);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_true(works_on_all_threads(ctx));
    sheaf_context_destroy(ctx);
}

static void a_child_can_search_with_its_parents_context(void **state) {
    (void)state;
    fork_a_started_context(true);
}

static void a_child_can_destroy_a_context_that_it_never_used(void **state) {
    (void)state;
    fork_a_started_context(false);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_can_search_with_its_parents_context),
        cmocka_unit_test(a_child_can_destroy_a_context_that_it_never_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
