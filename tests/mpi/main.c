/* usage: mpirun -n 5 test_mpi answers|faults|sizes|large
 *        mpirun -n 2 test_mpi gpu
 *
 * The ranks are split into smaller communicators, which run a test side by side. */
#include "harness.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { SKIPPED = 77, WORLD = 5 };

uint64_t current_seed;
static const char *current_name = "start";
static const team *current_team = &(team){0};

void fail_at(const char *file, int line, const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s:%d: FAILED: %s (seed %llu, rank %d of %d): %s\n", file, line, current_name,
            (unsigned long long)current_seed, current_team->rank, current_team->ranks, message);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

/* The first `ranks` ranks form one team, and the rest another. */
static void run_split(const test *tests, int ranks, team t) {
    int world_rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_split(MPI_COMM_WORLD, world_rank < ranks, -world_rank, &t.comm);
    MPI_Comm_rank(t.comm, &t.rank);
    MPI_Comm_size(t.comm, &t.ranks);
    /* Teams of three send little at a time, so that pieces end inside rows. */
    sheaf_error error;
    CHECK(!sheaf_mpi_group_create(t.comm, t.ctx,
                                  &SHEAF_MPI_GROUP(.piece_bytes = t.ranks == 3 ? 4001 : 0),
                                  &t.group, &error),
          "%s", error.message);
    sheaf_mpi_rows rows = {0};
    t.rows = &rows;
    const team *before = current_team;
    current_team = &t;
    for (; tests->name; tests++) {
        if (tests->ranks ? tests->ranks != t.ranks : t.ranks == WORLD - 1)
            continue;
        current_name = tests->name;
        current_seed = 0;
        tests->run(&t);
        if (t.rank == 0)
            printf("passed on %d: %s\n", t.ranks, tests->name);
    }
    current_team = before;
    sheaf_mpi_rows_free(&rows);
    sheaf_mpi_group_destroy(t.group);
    MPI_Comm_free(&t.comm);
}

static int run_suite(const char *name) {
    static const char *const NAMES[] = {"answers", "faults", "sizes", "large", "gpu"};
    const test *const suites[] = {ANSWER_TESTS, FAULT_TESTS, SIZE_TESTS, LARGE_TESTS, DEVICE_TESTS};
    const test *tests = suites[choose("the suite", name, NAMES, COUNT_OF(NAMES))];
    bool gpu = tests == DEVICE_TESTS;
    int ranks = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    CHECK_EQUAL(ranks, gpu ? 2 : WORLD);

    team t = {0};
    sheaf_error error;
    sheaf_context_options options = SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU, .threads = 1);
    CHECK(!sheaf_context_create(&options, &t.reference, &error), "%s", error.message);
    options.device = gpu ? SHEAF_DEVICE_GPU : SHEAF_DEVICE_CPU;
    int status = sheaf_context_create(&options, &t.ctx, &error);
    CHECK(!status || status == SHEAF_ERROR_UNAVAILABLE, "%s", error.message);
    if (status)
        printf("skipped: %s\n", error.message);
    MPI_Allreduce(MPI_IN_PLACE, &status, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    const int splits[] = {2, 1, WORLD};
    for (int i = 0; !status && i < (gpu ? 1 : COUNT_OF(splits)); i++)
        run_split(tests, splits[i], t);
    sheaf_context_destroy(t.ctx);
    sheaf_context_destroy(t.reference);
    return status ? SKIPPED : 0;
}

int main(int argc, char **argv) {
    sheaf_mpi_group *early = NULL;
    if (sheaf_mpi_group_create(MPI_COMM_WORLD, NULL, NULL, &early, NULL) != SHEAF_ERROR_ARGUMENT)
        die("a group before MPI_Init was not refused");
    int provided = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    int status = run_suite(argc == 2 ? argv[1] : "");
    fflush(stdout);
    sheaf_context *ctx = NULL;
    sheaf_mpi_group *late = NULL;
    CHECK(!sheaf_context_create(&SHEAF_CONTEXT(.device = SHEAF_DEVICE_CPU, .threads = 1), &ctx,
                                NULL) &&
              !sheaf_mpi_group_create(MPI_COMM_WORLD, ctx, NULL, &late, NULL),
          "no group");
    MPI_Finalize();
    sheaf_mpi_group_destroy(late); /* Any call to MPI would now abort. */
    sheaf_context_destroy(ctx);
    return status;
}
