/* Where points go. The splits give each an owner, and a rank's *region* is the box around those
 * that it owns. */
#ifndef SHEAF_MPI_MAP_H
#define SHEAF_MPI_MAP_H

#include "mpi/splits.h"

enum { SHEAF_NOBODY = -1 };

typedef struct sheaf_owner {
    int32_t rank; /* SHEAF_NOBODY for a point that is not finite. */
    float depth;  /* Its least gap to a split, or along a split's axis to a face of the cell. */
} sheaf_owner;

typedef struct sheaf_map {
    const sheaf_problem *problem;
    int ranks;
    sheaf_split *splits;
    double skew; /* As sheaf_splits_choose gives it. */
    /* Each rank's, and then by its middle rank that of each longer range in the splits' tree. */
    sheaf_region *regions;
    double margin;    /* A point that is deeper than this is within reach of no other region. */
    int32_t *reached; /* From sheaf_map_reach. */
} sheaf_map;

/* Collective. Chooses the splits. */
sheaf_status sheaf_map_open(sheaf_mpi_group *group, const sheaf_problem *problem, sheaf_map *map);

/* Finds the owner of each of the share's points, in a new block, and counts the non-finite ones. */
sheaf_status sheaf_map_assign(sheaf_mpi_group *group, const sheaf_map *map, sheaf_share *share,
                              sheaf_owner **owners);

/* Collective. Completes the regions around the points that the latest assignment gave them, and
 * sets the slack of the problem's frame. */
sheaf_status sheaf_map_draw(sheaf_mpi_group *group, sheaf_map *map, sheaf_frame *frame);

/* Lists in `reached` the ranks but `owner` whose regions may have a pair with a place of that
 * radius, and gives their number. */
int sheaf_map_reach(const sheaf_map *map, const double place[3], double radius, int owner);

#endif
