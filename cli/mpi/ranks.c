#include "mpi/ranks.h"

#include <stdlib.h>

struct world world;

static char *complaint;
static bool running, reported;

outcome world_begin(int *argc, char ***argv) {
    int provided = 0;
    MPI_Init_thread(argc, argv, MPI_THREAD_FUNNELED, &provided);
    running = true;
    MPI_Comm here;
    MPI_Comm_rank(MPI_COMM_WORLD, &world.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world.ranks);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &here);
    MPI_Comm_rank(here, &world.rank_here);
    MPI_Comm_size(here, &world.ranks_here);
    MPI_Comm_free(&here);
    hold_complaint(&complaint);
    if (provided < MPI_THREAD_FUNNELED)
        return FAIL("this MPI allows no threads (MPI_THREAD_FUNNELED)");
    /* Only the first rank prints the help or a report. */
    return world.rank && !freopen("/dev/null", "w", stdout) ? FAIL("cannot open /dev/null") : DONE;
}

int64_t over_ranks(int64_t value, MPI_Op op) {
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT64_T, op, MPI_COMM_WORLD);
    return value;
}

int64_t before_rank(int64_t value) {
    int64_t through = 0;
    MPI_Scan(&value, &through, 1, MPI_INT64_T, MPI_SUM, MPI_COMM_WORLD);
    return through - value;
}

outcome agree(outcome own) {
    if (!running || reported)
        return own;
    int first = (int)over_ranks(own == DONE ? world.ranks : world.rank, MPI_MIN), agreed = (int)own;
    if (first == world.ranks)
        return own;
    MPI_Bcast(&agreed, 1, MPI_INT, first, MPI_COMM_WORLD);
    reported = true;
    if (first != world.rank)
        return (outcome)agreed;
    const char *message = complaint ? complaint : "out of memory";
    hold_complaint(NULL);
    if (first)
        complain("rank %d: %s", first, message);
    else
        complain("%s", message);
    return own;
}

/* The launcher kills every rank once one has failed, so none may leave before all have tidied. */
void world_end(void) {
    if (!running)
        return;
    running = false;
    hold_complaint(NULL);
    free(complaint);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
}
