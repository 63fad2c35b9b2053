/* How far the k nearest of a query can lie. */
#ifndef SHEAF_MPI_BOUNDS_H
#define SHEAF_MPI_BOUNDS_H

#include "mpi/domain.h"

/* Collective. Gives each query that this rank owns a distance that its nearest are within, in a new
 * block. It is negative if no other region is within that. The domain's tree is of its region. */
sheaf_status sheaf_bound_nearest(sheaf_mpi_group *group, const sheaf_domain *domain,
                                 const sheaf_nearest_options *options, double **bounds);

/* A square that is a little greater can have the same root, and so tie. In a cell, this also covers
 * the rounding of a place that is far outside every region. */
static inline double sheaf_bound_widened(double bound) {
    return bound * (1 + 0x1p-40);
}

/* Lists in the map the other regions within `bound` of a point, and gives their number. */
int sheaf_bound_reach(const sheaf_mpi_group *group, const sheaf_domain *domain,
                      const sheaf_share *share, int64_t i, double bound);

/* As sheaf_search_nearest. A search in a cell reaches only so many heights, and fails if that
 * leaves a row short. In a part of the cloud that is no fault, so this then sets *was_cut, and
 * gives the short rows. */
sheaf_status sheaf_search_part(sheaf_mpi_group *group, const sheaf_problem *problem,
                               const sheaf_tree *tree, sheaf_nearest_options options,
                               sheaf_rows *rows, bool *was_cut);

#endif
