/* What a search matches, and the tests that say so, for every device.
 *
 * Every query is a box with a margin. A ball is a box of no size, whose gaps to a point are
 * measured by the distance formula. A box has no margin, and its gaps are measured by the greatest.
 * Each step of either measure is monotonic, so applying it to the gaps between boxes prunes
 * exactly.
 *
 * With a general measure, which only the CPU has, what is called a square here is its size. */
#ifndef SHEAF_SEARCH_SCOPE_H
#define SHEAF_SEARCH_SCOPE_H

#include "search/shape/ball.h"
#include "search/shape/measure.h"
#include "tree/curve.h"
#include "tree/view.h"

/* Its pointers are to the device's memory. Those that a search has no need of are NULL. */
typedef struct sheaf_scope {
    sheaf_view tree, queries;
    sheaf_ball ball;           /* Every query's, or the largest. */
    const double *query_r2;    /* For each position of a query. */
    const double *box_r2;      /* Summary: the greatest of those, where a point's own counts too. */
    const double *box_ids;     /* Summary: the least index, where queries have bounds. */
    sheaf_points lower, upper; /* Of boxes. */
    sheaf_lattice lattice;
    double span[3]; /* The most cells, along each vector, between a query and a match. */
    double unique2; /* An image that is nearer than this is its point's nearest. */
    bool boxes, exclude_self, half, nearest_image;
    /* Lets a leaf of the tree's own points skip the later leaves. Each pair is still met once or
     * twice. */
    bool earlier_only;
    sheaf_measure measure;
} sheaf_scope;

/* A query may give up on points that come after this one, by distance and then by index. */
typedef struct sheaf_bound {
    double d2;
    int32_t id;
} sheaf_bound;

/* A hit with its squared distance. */
typedef struct sheaf_slot {
    double d2;
    int32_t position, image;
} sheaf_slot;

typedef struct sheaf_query {
    int32_t position, id;
    double at[3], upper[3]; /* A ball's centre twice, or the corners of a box. */
    double r2;              /* Zero for a box, or negative if it is empty. */
    sheaf_bound bound;      /* Hits beyond it may still come. */
    /* The last two are for a use. With workers, this is worker * SHEAF_LEAF + lane, and queries
     * that share a number run in turn, in a fixed order. */
    int32_t lane_number;
    sheaf_slot *slots; /* Fast memory for this query alone. Slot k is at k * SHEAF_SLOT_STEP. */
} sheaf_query;

typedef struct sheaf_image {
    int32_t code; /* See sheaf_image_of. */
    double move[3];
} sheaf_image;

/* One walk of the tree: for one image of one cloud, whose positions are `first` to `end` - 1. */
typedef struct sheaf_pass {
    int32_t first, end;
    sheaf_image image;
} sheaf_pass;

/* Consecutive positions. */
typedef struct sheaf_run {
    int32_t first, count;
} sheaf_run;

/* Whether a pass with no shift may test all its queries at once, in float32. */
SHEAF_SHARED bool sheaf_balls_are_equal(const sheaf_scope *scope) {
    return !scope->boxes && !scope->query_r2 && !scope->box_ids &&
           !sheaf_is_general(&scope->measure);
}

/* Whether being near is not enough, so that no node can be taken whole. */
SHEAF_SHARED bool sheaf_scope_filters(const sheaf_scope *scope) {
    return scope->half || scope->nearest_image;
}

/* Whether it is equal balls in one pass over the whole tree. */
SHEAF_SHARED bool sheaf_scope_is_plain(const sheaf_scope *scope) {
    return sheaf_balls_are_equal(scope) && !sheaf_scope_filters(scope) && !scope->earlier_only &&
           !scope->lattice.periodic && !scope->tree.clouds;
}

/* Sets all but the fields for a use. */
SHEAF_SHARED void sheaf_query_load(const sheaf_scope *scope, int32_t position, sheaf_query *q) {
    q->position = position;
    q->id = sheaf_view_id(&scope->queries, position);
    q->r2 = scope->query_r2 ? scope->query_r2[position] : scope->ball.r2;
    q->bound.d2 = INFINITY;
    q->bound.id = INT32_MAX;
    if (scope->boxes) {
        sheaf_source_read(&scope->lower, q->id, q->at);
        sheaf_source_read(&scope->upper, q->id, q->upper);
        q->r2 =
            q->at[0] <= q->upper[0] && q->at[1] <= q->upper[1] && q->at[2] <= q->upper[2] ? 0 : -1;
        return;
    }
    sheaf_view_point(&scope->queries, position, q->at);
    for (int a = 0; a < 3; a++)
        q->upper[a] = q->at[a];
}

/* The pass with no shift for a query's cloud. */
SHEAF_SHARED sheaf_pass sheaf_pass_of(const sheaf_scope *scope, int32_t cloud, int32_t leaf) {
    const int32_t *starts = scope->tree.cloud_starts;
    sheaf_pass pass = {starts ? starts[cloud] : 0,
                       starts ? starts[cloud + 1] : sheaf_view_finite(&scope->tree),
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
    int bits = SHEAF_LEAF_BITS * (level + 1);
    int64_t base = (int64_t)node * SHEAF_LEAF;
    int64_t first = ((int64_t)pass->first >> bits) - base;
    int64_t end = (((int64_t)pass->end - 1) >> bits) + 1 - base;
    first = sheaf_least(sheaf_greatest(first, 0), SHEAF_LEAF);
    end = sheaf_least(sheaf_greatest(end, first), SHEAF_LEAF);
    return (uint32_t)(((uint64_t)1 << end) - ((uint64_t)1 << first));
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

/* A summary has a number for each box of the tree, level by level. */
SHEAF_SHARED int32_t sheaf_summary_index(const sheaf_view *tree, int level, int32_t box) {
    return tree->levels.first[level] + box;
}

/* Unlike fmin and fmax, these are one instruction on a CPU. Their operands are not NaN. */
SHEAF_SHARED double sheaf_lesser(double a, double b) {
    return a < b ? a : b;
}

SHEAF_SHARED double sheaf_greater(double a, double b) {
    return a > b ? a : b;
}

SHEAF_SHARED double sheaf_gap_size(bool boxes, const double gap[3]) {
    return boxes ? sheaf_greater(sheaf_greater(gap[0], gap[1]), gap[2])
                 : sheaf_square_sum(gap[0], gap[1], gap[2]);
}

/* How far a moved box sticks out above `top` and below `bottom`. With a query's upper corner for
 * the top, that is its farthest point. With the box inside out, it is its nearest. */
SHEAF_SHARED double sheaf_excess(bool boxes, const double bottom[3], const double top[3],
                                 const double lo[3], const double hi[3], const double move[3]) {
    double gap[3];
    for (int a = 0; a < 3; a++)
        gap[a] = sheaf_greater(
            sheaf_greater((hi[a] - top[a]) + move[a], -((lo[a] - bottom[a]) + move[a])), 0);
    return sheaf_gap_size(boxes, gap);
}

/* The vector from a query to an image of a point. Returns its square. */
SHEAF_SHARED double sheaf_vector_between(const double query[3], const double point[3],
                                         const sheaf_image *image, double vector[3]) {
    for (int a = 0; a < 3; a++)
        vector[a] = (point[a] - query[a]) + image->move[a];
    return sheaf_square_sum(vector[0], vector[1], vector[2]);
}

SHEAF_SHARED double sheaf_vector_to(const sheaf_scope *scope, const double query[3],
                                    int32_t position, const sheaf_image *image, double vector[3]) {
    double point[3];
    sheaf_view_point(&scope->tree, position, point);
    return sheaf_vector_between(query, point, image, vector);
}

/* By the scope's measure, from the query at position `from`: the size to each of some points, and
 * to the nearest or the farthest place in the box at a place of a summary. On the CPU only. */
void sheaf_sizes_to_points(const sheaf_scope *scope, int32_t from, const int32_t *positions,
                           int64_t count, double *sizes);
double sheaf_size_to_box(const sheaf_scope *scope, int32_t from, int32_t place, bool farthest);

static inline double sheaf_size_to_point(const sheaf_scope *scope, int32_t from, int32_t position) {
    double size;
    sheaf_sizes_to_points(scope, from, &position, 1, &size);
    return size;
}

/* A square that is greater than this times another has a greater root too. */
#define SHEAF_SAME_ROOT (1 + 0x1p-50)

/* Whether a box at this squared distance, with this least index, can come before a bound. */
SHEAF_SHARED bool sheaf_may_precede(double d2, double least_id, sheaf_bound bound) {
    return d2 < bound.d2 || (d2 <= bound.d2 * SHEAF_SAME_ROOT && least_id <= bound.id);
}

/* Whether a query can take as one the points of a box that it encloses. */
SHEAF_SHARED bool sheaf_may_take(const sheaf_scope *scope, const sheaf_pass *pass, int32_t position,
                                 sheaf_run run) {
    bool has_self = scope->exclude_self && !pass->image.code && position >= run.first &&
                    position - run.first < run.count;
    return run.count && !has_self;
}

/* The box around some queries, and the greatest squares that any of them wants. */
typedef struct sheaf_reach {
    sheaf_bounds box;
    double r2, bound;
} sheaf_reach;

/* Whether points at this squared distance can match, if their own squared radius is `point_r2`. */
SHEAF_SHARED bool sheaf_is_within(double d2, double query_r2, double point_r2, double bound) {
    return d2 <= sheaf_lesser(sheaf_greater(query_r2, point_r2), bound * SHEAF_SAME_ROOT);
}

/* Queries with bounds enter boxes in the order of this key, which no two siblings share: their own
 * box, then the nearest, the most central, and among duplicates the one with the least index. */
SHEAF_SHARED uint64_t sheaf_box_turn(const sheaf_bounds *queries, const sheaf_bounds *box,
                                     const sheaf_pass *pass, double nearest, double least_id,
                                     bool own) {
    double apart[3];
    for (int a = 0; a < 3; a++)
        apart[a] = (box->lo[a] / 4 + box->hi[a] / 4) - (queries->lo[a] / 4 + queries->hi[a] / 4) +
                   pass->image.move[a] / 2;
    double order = nearest + 0x1p-20 * sheaf_square_sum(apart[0], apart[1], apart[2]);
    uint64_t bits;
    memcpy(&bits, &order, sizeof bits);
    return own ? 0 : ((bits >> 32) + 1) << 32 | (uint32_t)least_id;
}

SHEAF_SHARED bool sheaf_box_is_own(const sheaf_scope *scope, const sheaf_pass *pass, int32_t leaf,
                                   int level, int32_t box) {
    return scope->queries.reals == scope->tree.reals && !pass->image.code &&
           leaf >> SHEAF_LEAF_BITS * level == box;
}

#endif
