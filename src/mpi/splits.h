/* A kd-tree with a leaf for each rank, which gives every place an owner.
 *
 * The ranks from `lo` up to `hi` are parted at their middle. Each rank but the first is the middle
 * of exactly one such range, so it numbers that range's split. */
#ifndef SHEAF_MPI_SPLITS_H
#define SHEAF_MPI_SPLITS_H

#include "mpi/problem.h"

/* Ties go by a point's number among all ranks' points, so that coincident ones can be shared. */
typedef struct sheaf_split {
    int axis;
    double at;
    int64_t number;
} sheaf_split;

/* Collective. Chooses splits that give each rank about the same work. With several ranks, `skew`
 * is raised to an estimate of the most work for one point or query, over the mean. */
sheaf_status sheaf_splits_choose(sheaf_mpi_group *group, const sheaf_problem *problem,
                                 sheaf_split **splits, double *skew);

/* Collective. Gives every rank the same sample of the cloud's finite points, in a new block. */
sheaf_status sheaf_sample_points(sheaf_mpi_group *group, const sheaf_problem *problem,
                                 sheaf_points *points);

static inline int sheaf_middle_rank(int lo, int hi) {
    return lo + (hi - lo) / 2;
}

static inline bool sheaf_is_below(const sheaf_split *split, const double place[3], int64_t number) {
    double at = place[split->axis];
    return (at < split->at) | ((at == split->at) & (number < split->number));
}

#endif
