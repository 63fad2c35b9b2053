/* Problems in any number of dimensions, any norm and a periodic box, solved by brute force. */
#ifndef CONFORMANCE_SPACES_H
#define CONFORMANCE_SPACES_H

#include "clouds.h"

/* Packed coordinates that are exact in the view's type, and the same as the library gets them. */
typedef struct table {
    double *at;
    void *block;
    sheaf_points view;
} table;

/* It takes over `at`, and rounds it. The view is by rows or by columns, at random. */
table table_of(double *at, int64_t count, int dims, sheaf_type type);
void table_free(table *t);

typedef struct space_problem {
    table points, queries; /* The same unless `separate`. */
    bool separate;
    double norm;
    double *boxsize; /* Or NULL. */
    int64_t clouds, offsets[4], query_offsets[4];
    /* For each query and point, the formula's size. It is NaN if they cannot match. */
    double *sizes;
    char name[128];
} space_problem;

/* Draws the rest from `test_random`. With no `queries`, the points are their own. */
space_problem space_problem_drawn(int64_t points, int64_t queries, int dims, double norm,
                                  bool periodic);
void space_problem_free(space_problem *p);

/* Builds its tree, by a refit one time in four. Returns NULL if that fails the test. */
sheaf_tree *space_tree(const space_problem *p, const target *on);

/* The formula's two ends. */
double size_of_length(double length, double norm);
double distance_of_size(double size, double norm);

/* The distance of some pair, such that rows have about `mean_row` entries. */
double space_radius(const space_problem *p, double mean_row);

#endif
