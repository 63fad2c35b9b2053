/* Every way in which ranks communicate. All are collective, and fail if any rank has failed. */
#ifndef SHEAF_MPI_MESSAGES_H
#define SHEAF_MPI_MESSAGES_H

#include "mpi/group.h"

/* Replaces each value by the result of `op` over all ranks. */
sheaf_status sheaf_combine(sheaf_mpi_group *group, void *values, int count, MPI_Datatype type,
                           MPI_Op op);

/* The same for float sums, in an order that MPI_SUM would not promise to repeat. */
sheaf_status sheaf_add_in_order(sheaf_mpi_group *group, double *values, int count);

/* The sum of `count` over the lower ranks, and over all. */
sheaf_status sheaf_count_up(sheaf_mpi_group *group, int64_t count, int64_t *first, int64_t *total);

/* Fails unless each machine has room for what all its ranks are about to take. Each alone would
 * find the same memory free, and the system would kill one when they filled it. */
sheaf_status sheaf_check_machines(sheaf_mpi_group *group, double bytes, const char *what);

/* Gives each rank the items of all, in a new block. For samples: they take under 2^31 bytes. */
sheaf_status sheaf_pool_samples(sheaf_mpi_group *group, const void *items, int64_t count,
                                size_t size, void **all, int64_t *total);

/* Where items start, for each rank that they go to or come from, and then where they end. */
typedef struct sheaf_route {
    int64_t *sent, *received;
} sheaf_route;

/* Gives the route its blocks, with `sent` all zero. Not collective. */
sheaf_status sheaf_route_begin(sheaf_mpi_group *group, sheaf_route *route);

/* With the number of items for rank r in sent[r + 1], completes the route. */
sheaf_status sheaf_route_finish(sheaf_mpi_group *group, const sheaf_route *route);
void sheaf_route_drop(sheaf_mpi_group *group, const sheaf_route *route);

/* One end of an exchange: a sequence of items, cut at `starts` into a run for each rank. */
typedef struct sheaf_end {
    const int64_t *starts;
    void *data;
    const int32_t *places; /* Optional: where each item of the sequence is in `data`. */
    /* Optional: what fills a message with consecutive items of a rank's run, or empties it, if not
     * a plain copy. The pieces of a run come in order. */
    void (*move)(const struct sheaf_end *end, int rank, int64_t first, int64_t count, void *piece);
} sheaf_end;

/* Moves any number of items of `size` bytes, a piece at a time. A rank's own run meets no MPI. */
sheaf_status sheaf_exchange(sheaf_mpi_group *group, size_t size, sheaf_end from, sheaf_end to);

#endif
