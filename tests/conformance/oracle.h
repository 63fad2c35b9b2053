/* A search, and its answer by float64 brute force. */
#ifndef CONFORMANCE_ORACLE_H
#define CONFORMANCE_ORACLE_H

#include "cell.h"

/* What to ask for. `size`, and whatever a problem also has, are filled in from the problem. */
typedef sheaf_radius_options request;

typedef struct entry {
    double distance;
    int32_t index;
    int32_t shift[3];
    double vector[3];
} entry;

typedef struct true_row {
    int64_t length;
    entry *by_index; /* And then by shift. */
} true_row;

/* All but the points may be left zero. The problem owns every array. */
typedef struct problem {
    cloud points;
    cloud queries; /* The same as `points` unless `separate`. */
    cloud upper;   /* Makes it a search by box, with the queries as the lower corners. */
    int64_t k;     /* Makes it a search for the nearest, with `radius` as the greatest distance. */
    double radius;
    cloud radii; /* Of one dimension, in place of `radius`. */
    bool symmetric, sum_radii, strict, nearest_image;
    double *table; /* Of type_count * type_count radii, in place of `radius`. */
    int32_t type_count, *types;
    unit_cell cell;
    unit_cell *cells; /* Of each cloud. `cell` is then a periodic one with the least height. */
    int64_t clouds, *offsets, *query_offsets; /* A batch. The last is for separate queries. */
    cloud before;       /* The tree is built on these, and then refitted to the points. */
    int64_t least_step; /* Solves fewer rows than could be afforded. */

    /* The rest is set by solving. */
    bool separate;
    int64_t nonfinite_points, nonfinite_queries;
    /* Row n * step is truth[n], before half, exclude_self and a cap, and with one more than the k
     * nearest. The step is 1 unless brute force would take too long; the rows between must then
     * have the same checksum on every target. */
    int64_t step;
    true_row *truth;
    int64_t longest;
    uint64_t checksum[2]; /* With and without self. Zero until a result has been seen. */
} problem;

/* Solves a problem whose fields have been set, or changed since it was last solved. Its clouds
 * must keep their sizes. */
void problem_solve(problem *p);

/* The cloud of a query, and its cell. */
int64_t problem_cloud(const problem *p, int64_t row);

static inline const unit_cell *problem_cell(const problem *p, int64_t row) {
    return p->cells ? &p->cells[problem_cloud(p, row)] : &p->cell;
}

/* The row that a request must give, and in `count` its length with no cap. Its entries are the
 * problem's own, or are put in `room`, which holds `longest` of them. */
true_row problem_row(const problem *p, request ask, int64_t row, entry *room, int64_t *count);

/* Whether a pair is in both of its rows or in neither, as a half list needs. */
static inline bool problem_is_mutual(const problem *p) {
    return !p->separate && (!p->radii.at || p->symmetric || p->sum_radii);
}

/* The entries that a request must give in the first `rows` rows. The step must be 1. */
int64_t problem_total(const problem *p, request ask, int64_t rows);

static inline int compare_shifts(const int32_t a[3], const int32_t b[3]) {
    for (int axis = 0; axis < 3; axis++)
        if (a[axis] != b[axis])
            return a[axis] < b[axis] ? -1 : 1;
    return 0;
}

/* Whether `first` comes strictly before `second` in a row that is sorted. */
static inline bool entry_precedes(sheaf_sort sort, const entry *first, const entry *second) {
    if (sort == SHEAF_SORT_DISTANCE && first->distance != second->distance)
        return first->distance < second->distance;
    if (first->index != second->index)
        return first->index < second->index;
    return compare_shifts(first->shift, second->shift) < 0;
}

/* These take over the clouds, and solve the problem. */
problem problem_of(cloud points, double radius);
problem problem_with_queries(cloud points, cloud queries, double radius);
void problem_free(problem *p);

/* A cloud against itself with no oracle, for an answer that is known or too large to hold. */
problem problem_unsolved(cloud points, double radius);

/* Solves the same clouds again. */
void problem_set_radius(problem *p, double radius);

/* A cloud of some shape searched against itself, with rows of about `mean_row` entries. */
problem problem_of_shape(shape kind, int64_t count, int dims, sheaf_type type, double mean_row);

/* The formula that defines the search. */
static inline double square_distance(const double a[3], const double b[3]) {
    double dx = a[0] - b[0], dy = a[1] - b[1], dz = a[2] - b[2];
    return (dx * dx + dy * dy) + dz * dz;
}

/* The distance of some pair, such that rows have about `mean_row` entries. */
double radius_for(const cloud *points, const cloud *queries, double mean_row);

#endif
