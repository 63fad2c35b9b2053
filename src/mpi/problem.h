/* What the ranks were asked: each one's input, checked, and found to fit the others'. */
#ifndef SHEAF_MPI_PROBLEM_H
#define SHEAF_MPI_PROBLEM_H

#include "collect/values.h"
#include "mpi/frame.h"
#include "mpi/group.h"

#include <string.h>

/* The points or the queries that one rank brought. */
typedef struct sheaf_share {
    sheaf_points points;
    const int64_t *ids;
    sheaf_array values; /* Radii, types or weights. */

    /* From sheaf_problem_open: */
    bool has_values;      /* On any rank. */
    sheaf_type type;      /* The widest on any rank. */
    int64_t first, total; /* The points on lower ranks, and on all. */
    int64_t greatest_id;  /* On any rank. */

    int64_t nonfinite; /* On this rank, once its points have their owners. */
} sheaf_share;

typedef struct sheaf_problem {
    sheaf_share points, queries;
    double radius, norm;
    bool symmetric, sum_radii, nearest_image;
    const double *table; /* If so, the points' values are their types. */
    int32_t type_count;
    int64_t k;     /* For the nearest, and then the radius is zero. */
    bool has_rows; /* The result has, so it may go by region. */

    /* From sheaf_problem_open: */
    bool separate; /* There are queries. Otherwise the points search for their own neighbours. */
    bool has_radii, by_region;
    double *type_radii; /* The greatest in each row of the table. */
    int32_t dims;
    sheaf_tree_options tree;
    sheaf_frame frame;
} sheaf_problem;

/* Numbers that must be the same on every rank. A list of them ends with a NULL name. */
typedef struct sheaf_term {
    const char *name;
    const double *values;
    int64_t count;
} sheaf_term;

#define SHEAF_TERM(options, field)                                                                 \
    { #field, &(double){(double)(options)->field }, 1 }

/* Collective. Start with the queries, the radius, the norm and the values set. `radii` are those of
 * the points or the queries, whichever turn out to search. */
sheaf_status sheaf_problem_open(sheaf_mpi_group *group, const sheaf_mpi_cloud *cloud,
                                const sheaf_array *radii, const sheaf_term *terms,
                                sheaf_problem *problem);

/* Collective. Adds up the non-finite points and the work of all ranks, into `totals`. */
sheaf_status sheaf_problem_total(sheaf_mpi_group *group, const sheaf_problem *problem,
                                 sheaf_totals *totals);

static inline const sheaf_share *sheaf_askers(const sheaf_problem *problem) {
    return problem->separate ? &problem->queries : &problem->points;
}

/* At any alignment. */
static inline double sheaf_coordinate_at(const char *at, sheaf_type type) {
    union {
        float narrow;
        double wide;
    } real;
    if (type == SHEAF_FLOAT32) {
        memcpy(&real.narrow, at, sizeof real.narrow);
        return real.narrow;
    }
    memcpy(&real.wide, at, sizeof real.wide);
    return real.wide;
}

/* With zero on the missing axes. Returns whether the point is finite. */
static inline bool sheaf_share_point(const sheaf_share *share, int64_t i, double xyz[3]) {
    const sheaf_points *points = &share->points;
    const char *at = (const char *)points->data + i * points->stride;
    bool finite = true;
    SHEAF_UNROLL
    for (int a = 0; a < 3; a++) {
        xyz[a] =
            a < points->dims ? sheaf_coordinate_at(at + a * points->axis_stride, points->type) : 0;
        finite &= fabs(xyz[a]) < (double)INFINITY;
    }
    return finite;
}

static inline int64_t sheaf_share_id(const sheaf_share *share, int64_t i) {
    return share->ids ? share->ids[i] : share->first + i;
}

double sheaf_share_value(const sheaf_share *share, int64_t i);

/* Under a table, the greatest that it has with any type. */
static inline double sheaf_asker_radius(const sheaf_problem *problem, int64_t i) {
    if (problem->table)
        return problem->type_radii[(int32_t)sheaf_share_value(&problem->points, i)];
    return problem->has_radii ? sheaf_share_value(sheaf_askers(problem), i) : problem->radius;
}

/* The radius within which a query may find a point, from the radii of the two. */
static inline double sheaf_pair_radius(const sheaf_problem *problem, double query, double point) {
    return problem->sum_radii ? query + point : problem->symmetric && point > query ? point : query;
}

/* The mixing step of SplitMix64. */
static inline uint64_t sheaf_scramble(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

#endif
