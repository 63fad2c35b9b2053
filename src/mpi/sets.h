/* A union-find whose members are 64-bit names, spread over the ranks. All calls are collective. */
#ifndef SHEAF_MPI_SETS_H
#define SHEAF_MPI_SETS_H

#include "mpi/keys.h"

/* Each rank is the home of one range of names. */
typedef struct sheaf_sets {
    int64_t *bounds; /* For each rank, the least name of its range. */
    int64_t count;
    int64_t *names;   /* Those that are at home here, rising. */
    int64_t *parents; /* For each: a lesser name of its set, or itself if it is the least. */
} sheaf_sets;

/* Makes a set for each name that any rank gives. */
sheaf_status sheaf_sets_make(sheaf_mpi_group *group, const int64_t *names, int64_t count,
                             sheaf_sets *sets);

/* Joins the sets of links[2k] and links[2k + 1], for `count` values of k. It uses the links up. */
sheaf_status sheaf_sets_join(sheaf_mpi_group *group, const sheaf_sets *sets, int64_t *links,
                             int64_t count);

/* Replaces each name by the least of its set. */
sheaf_status sheaf_sets_find(sheaf_mpi_group *group, const sheaf_sets *sets, int64_t *names,
                             int64_t count);

/* Replaces each least name by the number of its set, from 0 in their order. A set's size is the sum
 * of the `sizes` that go with its name on all ranks. Sets whose size is not from `least` to `most`
 * get no number, but -1. In `totals`, gives the number of this rank's sets, their sizes together
 * and the greatest, as `needed`, `stored` and `max_row`. */
sheaf_status sheaf_sets_number(sheaf_mpi_group *group, const sheaf_sets *sets, int64_t *names,
                               const int64_t *sizes, int64_t count, int64_t least, int64_t most,
                               sheaf_totals *totals);

#endif
