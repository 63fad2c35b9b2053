/* What a search matches, for every device: its shape, its cell, and the hits that it leaves out.
 *
 * With a general measure, which only the CPU has, what is called a square here is its size. */
#ifndef SHEAF_SEARCH_SCOPE_H
#define SHEAF_SEARCH_SCOPE_H

#include "search/shape/measure.h"
#include "sheaf/query/ball.h"
#include "tree/build/curve.h"
#include "tree/view.h"

typedef enum sheaf_shape {
    SHEAF_SHAPE_BALL,    /* One radius for all. */
    SHEAF_SHAPE_RADII,   /* The query's own radius. */
    SHEAF_SHAPE_GREATER, /* The greater of the two points' radii. */
    SHEAF_SHAPE_SUM,     /* Their sum. */
    SHEAF_SHAPE_TABLE,   /* A radius for the two points' types. */
    SHEAF_SHAPE_BOX
} sheaf_shape;

typedef struct sheaf_radius_table {
    int32_t types;
    const double *radii;    /* For each pair of types. */
    const double *greatest; /* For each type. */
    const float *shares;    /* For each pair: its square, over that of the greatest radius. */
} sheaf_radius_table;

/* Its pointers are to the device's memory. Those that a search has no need of are NULL. */
typedef struct sheaf_scope {
    sheaf_view tree, queries;
    sheaf_shape shape;
    sheaf_ball ball;      /* Every pair's, or the greatest that a pair can have. */
    double least_radius;  /* Among the radii, or in the table. */
    const double *values; /* For each position of a query: its radius, or with a table its type. */
    /* Summary: the greatest radius, where a point's own widens the reach of every query. */
    const double *box_radii;
    sheaf_radius_table table;
    const double *box_charges; /* Summary: the greatest charge. See shape/rare_types.h. */
    sheaf_points lower, upper; /* Of boxes. */
    /* Summaries on a GPU: the least index, for the nearest; and both for a half list that may count
     * more pairs than it lists. */
    const double *box_ids, *box_last_ids;
    const double *last_ids; /* Summary: the greatest index, for a half list on the CPU. */
    sheaf_lattice lattice;  /* With `lattices`, nothing but the flags that any cloud has. */
    const sheaf_lattice *lattices;
    /* These two hold in every cloud. */
    double span[3]; /* The most cells, along each vector, between a query and a match. */
    double unique2; /* An image that is nearer than this is its point's nearest. */
    bool strict, exclude_self, half, nearest_image;
    /* Lets a leaf of the tree's own points skip the later leaves. Each pair is still met once or
     * twice. */
    bool earlier_only;
    sheaf_measure measure;
} sheaf_scope;

SHEAF_SHARED const sheaf_lattice *sheaf_lattice_of(const sheaf_scope *scope, int32_t cloud) {
    return scope->lattices ? &scope->lattices[cloud] : &scope->lattice;
}

/* That of the query at a position. */
SHEAF_SHARED const sheaf_lattice *sheaf_lattice_at(const sheaf_scope *scope, int32_t position) {
    return scope->lattices ? &scope->lattices[sheaf_view_cloud(&scope->queries, position)]
                           : &scope->lattice;
}

/* Whether being near is not enough, so that a node cannot be taken whole for that alone. */
SHEAF_SHARED bool sheaf_scope_filters(const sheaf_scope *scope) {
    return scope->half || scope->nearest_image;
}

/* Whether it is equal balls in one pass over the whole tree. */
SHEAF_SHARED bool sheaf_scope_is_plain(const sheaf_scope *scope) {
    return scope->shape == SHEAF_SHAPE_BALL && !scope->earlier_only && !scope->lattice.periodic &&
           !scope->tree.clouds && !scope->box_last_ids;
}

/* A summary has a number for each box of the tree, level by level. */
SHEAF_SHARED int32_t sheaf_summary_index(const sheaf_view *tree, int level, int32_t box) {
    return tree->levels.first[level] + box;
}

/* By the scope's measure, from the query at position `from`: the size to each of some points, and
 * to the nearest or the farthest place in the box at an index of a summary. On the CPU only. */
void sheaf_sizes_to_points(const sheaf_scope *scope, int32_t from, const int32_t *positions,
                           int64_t count, double *sizes);
double sheaf_size_to_box(const sheaf_scope *scope, int32_t from, int32_t index, bool farthest);

static inline double sheaf_size_to_point(const sheaf_scope *scope, int32_t from, int32_t position) {
    double size;
    sheaf_sizes_to_points(scope, from, &position, 1, &size);
    return size;
}

#endif
