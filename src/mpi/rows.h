/* What the searches that give rows share: the call's frame, choosing who searches, and turning a
 * rank's local rows into the caller's. */
#ifndef SHEAF_MPI_ROWS_H
#define SHEAF_MPI_ROWS_H

#include "mpi/domain.h"

/* One call. Its search fills this in, and its rows are then made from it. */
typedef struct sheaf_row_search {
    sheaf_domain domain;
    sheaf_radius_options wanted;  /* Only what says which arrays the result has is read. */
    const sheaf_parcel *searched; /* The points of the domain's tree. */
    sheaf_rows found;
    bool has_halo_rows;     /* Whether `found` has a row for each of those, owned or not. */
    sheaf_parcel with_halo; /* For the nearest. */
} sheaf_row_search;

typedef sheaf_status sheaf_row_finder(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                      const void *options, sheaf_row_search *search);

/* Collective. The whole of a public call. */
sheaf_status sheaf_mpi_rows_find(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                 sheaf_row_finder *find, const void *options, sheaf_mpi_rows *rows);

/* Refuses what no result across ranks can be, once `wanted` is set. */
sheaf_status sheaf_row_search_check(sheaf_mpi_group *group, const sheaf_row_search *search);

/* Builds the tree of `points`, and gives the queries with their values, for the caller to drop.
 * They have no points if the tree's own are to search, which `needs_self` demands. */
sheaf_status sheaf_row_search_begin(sheaf_mpi_group *group, sheaf_row_search *search,
                                    const sheaf_parcel *points, bool needs_self,
                                    sheaf_batch_input *queries);

#endif
