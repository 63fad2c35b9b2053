/* What passes between libsheaf and the loops that sheaf/visitor.h compiles into a program. It is
 * private, but programs carry it, so it counts towards SHEAF_LAYOUT. */
#ifndef SHEAF_VISITOR_JOB_H
#define SHEAF_VISITOR_JOB_H

#include "../query/view.h"

/* A visitor's kinds of job. A GPU has a kernel for each of the first two, and the CPU does the
 * first and the last. */
enum { SHEAF_FOLD_ROWS_, SHEAF_FOLD_WALK_, SHEAF_VISITOR_KERNELS_, SHEAF_FOLD_HITS_ };
enum { SHEAF_VISITOR_THREADS_ = 128 }; /* Of a block. */

/* A visitor's `on_cpu` and `on_gpu` take this as their data, and no range or job of a producer.
 */
typedef struct sheaf_fold_call_ {
    int32_t kind;
    const void *job;
    const void *data; /* The user's. */
} sheaf_fold_call_;

/* Folding the rows of some consecutive queries, on either device. */
typedef struct sheaf_fold_rows_ {
    int64_t first_query, queries;
    const int64_t *offsets; /* From that of the first query. */
    int64_t first_entry;    /* With which the next four arrays start. */
    const int32_t *indices, *shifts;
    const double *distances, *vectors;
    int64_t dims;
    const void *start;  /* An accumulator. */
    void *accumulators; /* From that of the first query. */
} sheaf_fold_rows_;

/* Folding some hits of one query in one image, as the CPU's walk finds them. */
typedef struct sheaf_fold_hits_ {
    const sheaf_view *tree;
    const int32_t *positions;
    const double *distances; /* NULL unless the measure is not that of query/ball.h. */
    int32_t count, query;
    const double *centre, *move;
    int32_t shift[3]; /* Before the point's own wraps are taken off. */
    bool shifts, vectors;
    bool plain;        /* Whether there is no move, and there are no vectors and no `distances`. */
    const void *start; /* It may be the accumulator itself. */
    void *accumulator;
} sheaf_fold_hits_;

/* Zero at the start of a walk. */
typedef struct sheaf_walk_tally_ {
    uint64_t hits, tests, longest;
    int64_t finite_points, finite_queries;
} sheaf_walk_tally_;

/* Which radius a pair has, if not the query's. */
enum { SHEAF_NO_RULE_, SHEAF_GREATER_RULE_, SHEAF_SUM_RULE_, SHEAF_TABLE_RULE_ };

/* Walking a tree on a GPU, with a lane for each query. */
typedef struct sheaf_fold_walk_ {
    sheaf_view tree, queries;
    double radius; /* The greatest. */
    /* NULL, or for each position of a query its radius, or with a table its type. */
    const double *values;
    const double *table;
    int32_t rule, types;
    bool strict, exclude_self, half, shifts, vectors;
    int32_t group_bits; /* A warp takes 2^group_bits queries. */
    const void *start;
    void *accumulators;
    sheaf_walk_tally_ *tally; /* Or NULL. */
} sheaf_fold_walk_;

#endif
