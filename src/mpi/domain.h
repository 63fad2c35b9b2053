/* Dividing a problem among ranks. Each point or query that searches gets one owner. A rank's region
 * is the box around those that it owns, and it gets a copy of every point within reach of that. */
#ifndef SHEAF_MPI_DOMAIN_H
#define SHEAF_MPI_DOMAIN_H

#include "mpi/parcel.h"

/* Start from {0}, and end with sheaf_tree_destroy. The rest is in the call's blocks. */
typedef struct sheaf_domain {
    sheaf_problem problem;
    sheaf_parcel points, queries;
    sheaf_tree *tree;
    double skew; /* As sheaf_splits_choose gives it. */
} sheaf_domain;

/* Collective. Partitions the domain's open problem, and moves the points. Non-finite ones stay. */
sheaf_status sheaf_domain_fill(sheaf_mpi_group *group, sheaf_domain *domain);

#endif
