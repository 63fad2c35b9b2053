/* A pass is one walk of the tree by a group of queries: through one image of one cloud. */
#ifndef SHEAF_SEARCH_WALK_PASS_H
#define SHEAF_SEARCH_WALK_PASS_H

#include "search/shape/rule.h"

typedef struct sheaf_image {
    int32_t code; /* See sheaf_image_of. */
    double move[3];
} sheaf_image;

typedef struct sheaf_pass {
    int32_t first, end;           /* The cloud's positions. */
    const sheaf_lattice *lattice; /* The cloud's. */
    sheaf_image image;
} sheaf_pass;

/* Consecutive positions. */
typedef struct sheaf_run {
    int32_t first, count;
} sheaf_run;

/* The pass with no shift for a query's cloud. */
SHEAF_SHARED sheaf_pass sheaf_pass_of(const sheaf_scope *scope, int32_t cloud, int32_t leaf) {
    const int32_t *starts = scope->tree.cloud_starts;
    sheaf_pass pass = {starts ? starts[cloud] : 0,
                       starts ? starts[cloud + 1] : sheaf_view_finite(&scope->tree),
                       sheaf_lattice_of(scope, cloud),
                       {0, {0, 0, 0}}};
    if (scope->earlier_only)
        pass.end = (int32_t)sheaf_least(pass.end, ((int64_t)leaf + 1) * SHEAF_LEAF);
    return pass;
}

/* The positions under a box, as if the tree had no end. Level -1 is the points. */
SHEAF_SHARED int64_t sheaf_box_start(int level, int64_t box) {
    return box << SHEAF_LEAF_BITS * (level + 1);
}

/* A bit for each child of a node that has points in the pass. */
SHEAF_SHARED uint32_t sheaf_children_in(const sheaf_pass *pass, int level, int32_t node) {
    return sheaf_children_between(SHEAF_LEAF_BITS, pass->first, pass->end, level, node);
}

/* The points under a box, or none unless all are in the pass. */
SHEAF_SHARED sheaf_run sheaf_run_under(const sheaf_scope *scope, const sheaf_pass *pass, int level,
                                       int32_t box) {
    int64_t first = sheaf_box_start(level, box);
    int64_t end = sheaf_least(sheaf_box_start(level, box + 1), sheaf_view_finite(&scope->tree));
    sheaf_run run = {(int32_t)first,
                     first >= pass->first && end <= pass->end ? (int32_t)(end - first) : 0};
    return run;
}

/* Whether a box holds a leaf of queries itself, and not an image of it. */
SHEAF_SHARED bool sheaf_box_is_own(const sheaf_scope *scope, const sheaf_pass *pass, int32_t leaf,
                                   int level, int32_t box) {
    return scope->queries.reals == scope->tree.reals && !pass->image.code &&
           leaf >> SHEAF_LEAF_BITS * level == box;
}

/* The vector from a query to an image of the point at a position. Returns its square. */
SHEAF_SHARED double sheaf_vector_to(const sheaf_scope *scope, const double query[3],
                                    int32_t position, const sheaf_image *image, double vector[3]) {
    double point[3];
    sheaf_view_point(&scope->tree, position, point);
    return sheaf_vector_between(query, point, image->move, vector);
}

#endif
