/* Dividing a problem among ranks. Each point or query that searches gets one owner, and each rank
 * a copy of every point within reach of its region: its *halo*.
 *
 * How far the nearest reach is not known yet. So for them the points get owners too, the regions
 * are drawn around the points, and the halo is left to nearest.c. */
#ifndef SHEAF_MPI_DOMAIN_H
#define SHEAF_MPI_DOMAIN_H

#include "mpi/map.h"
#include "mpi/parcel.h"

/* Start from {0}, and end with sheaf_tree_destroy. The rest is in the call's blocks. */
typedef struct sheaf_domain {
    sheaf_problem problem;
    sheaf_map map;
    sheaf_parcel points, queries;
    sheaf_tree *tree;
} sheaf_domain;

/* Collective. Partitions the domain's open problem, and moves the points. Non-finite ones stay. */
sheaf_status sheaf_domain_fill(sheaf_mpi_group *group, sheaf_domain *domain);

static inline const sheaf_parcel *sheaf_domain_askers(const sheaf_domain *domain) {
    return domain->problem.separate ? &domain->queries : &domain->points;
}

#endif
