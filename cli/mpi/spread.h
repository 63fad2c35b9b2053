/* A job that is spread over ranks. Its inputs and its result are this rank's part of each. */
#ifndef SHEAF_CLI_MPI_SPREAD_H
#define SHEAF_CLI_MPI_SPREAD_H

#include "../job.h"
#include "ranks.h"
#include "tiles.h"

typedef struct spread_job {
    job job;                        /* First, so that a command's functions can find the rest. */
    const command *command, *plain; /* The second is the same command on one machine. */
    request request;
    tile_list tiles;
    sheaf_mpi_group *group;
    sheaf_mpi_rows rows;
    sheaf_mpi_report mean; /* Its times, over all ranks. */
    double imbalance;      /* The most search work of a rank, over the mean. */
    int64_t most_bytes;
} spread_job;

static inline spread_job *spread_of(const job *j) {
    return (spread_job *)j;
}

/* Whether every rank holds the whole result, and not a slice of it. */
static inline bool is_everywhere(const job *j) {
    return has(&j->result, EDGES);
}

/* Runs `c`, which is `plain` with another search. */
outcome run_spread(const command *c, const command *plain, char **arguments);

/* Collective. Writes the result into an output that the first rank has opened. */
outcome write_slices(spread_job *s);

#endif
