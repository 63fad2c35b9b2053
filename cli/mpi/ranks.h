/* The processes of a run, and how they fail together. A failure of MPI itself ends the job. */
#ifndef SHEAF_CLI_MPI_RANKS_H
#define SHEAF_CLI_MPI_RANKS_H

#include "fail.h"

#include <sheaf/mpi.h>

extern struct world {
    int rank, ranks;
    int rank_here, ranks_here; /* Among those on this machine. */
} world;

/* Starts MPI. From then on a complaint waits for `agree`. */
outcome world_begin(int *argc, char ***argv);

/* Collective. Gives the outcome of the lowest rank that failed, which alone prints its complaint.
 * Every step that can fail ends with this, before any rank goes on to communicate. */
outcome agree(outcome own);

/* Collective. Stops MPI, unless that has been done. */
void world_end(void);

/* Collective. The result of `op` over all ranks, and the sum over the lower ones. */
int64_t over_ranks(int64_t value, MPI_Op op);
int64_t before_rank(int64_t value);

#endif
