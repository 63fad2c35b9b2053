/* A job that is spread over ranks. Its inputs and its result are this rank's part of each. */
#ifndef SHEAF_CLI_MPI_RUN_H
#define SHEAF_CLI_MPI_RUN_H

#include "job.h"
#include "mpi/ranks.h"

typedef struct mpi_job {
    job job;                        /* First, so that a command's functions can find the rest. */
    const command *command, *plain; /* The second is the same command on one machine. */
    request request;
    sheaf_mpi_group *group;
    sheaf_mpi_rows rows;
    sheaf_mpi_report mean; /* Its times, over all ranks. */
    double imbalance;      /* The most search work of a rank, over the mean. */
    int64_t most_bytes;
} mpi_job;

static inline mpi_job *mpi_job_of(const job *j) {
    return (mpi_job *)j;
}

/* Whether every rank holds the whole result, and not a slice of it. */
static inline bool is_replicated(const job *j) {
    return has(&j->result, EDGES);
}

/* Runs `c`, which is `plain` with another search. */
outcome run_on_ranks(const command *c, const command *plain, char **arguments);

/* Collective. Writes the result into an output that the first rank has opened. */
outcome write_slices(mpi_job *s);

#endif
