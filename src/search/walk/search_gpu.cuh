/* A search as the GPU's kernels see it, and the group of queries that each warp takes. A lane has
 * the same place in every group of a leaf, and idles in all but its own. */
#ifndef SHEAF_SEARCH_WALK_SEARCH_GPU_CUH
#define SHEAF_SEARCH_WALK_SEARCH_GPU_CUH

#include "search/request.h"
#include "search/shape/frame_gpu.cuh"
#include "search/walk/tags.h"

/* A list has 32 places, each a twig or NO_TWIG, or else all NOT_LISTED. */
enum { TWIG_LEVEL = 1, LEAVES_A_LIST = 8, NO_TWIG = -1, NOT_LISTED = -2 };

struct gpu_search {
    gpu_tree tree, queries;
    gpu_ball ball;
    sheaf_tags tags;
    const int32_t *twigs; /* NULL, or a list of those that each few leaves of queries reach. */
    int group_bits, compact_bits; /* These three are a sheaf_grouping's. */
    int32_t groups;
    /* Queries that span a gap have a box that reaches far more than they do. Once a warp has met
     * this many leaves, it tests further boxes against the queries themselves. */
    int32_t careful_after;
    int32_t whole_after; /* Until it has met this many leaves, it takes none whole. */
    bool partial;        /* Whether a pass may have only a part of the tree. */
    bool drops_hits;     /* Whether any filter applies. */
    sheaf_scope scope;
};

static inline gpu_search gpu_search_of(const sheaf_search *search, sheaf_tags tags) {
    const sheaf_grouping &by = search->grouping;
    gpu_search made = {};
    made.tree = gpu_tree_of(search->tree);
    made.queries = gpu_tree_of(search->queries);
    made.ball = gpu_ball_of(search->scope.ball);
    made.tags = tags;
    made.group_bits = by.bits;
    made.compact_bits = by.compact_bits;
    made.groups = by.groups;
    /* Testing each query is slower for each box, but bounds the work of the slowest group, which
     * matters most where groups are few. */
    enum { SOON = 40, LATE = 64 };
    made.careful_after = by.few ? SOON : LATE;
    made.scope = search->scope;
    made.partial = made.scope.tree.clouds || made.scope.earlier_only;
    made.drops_hits = made.scope.exclude_self || sheaf_scope_filters(&made.scope);
    return made;
}

/* The same with tags that are bare positions. */
static inline gpu_search gpu_search_of(const sheaf_search *search) {
    return gpu_search_of(search, {true, (int32_t)search->tree->count, {1, 1, 1}});
}

static inline bool points_are_float32(const gpu_search &search) {
    return !search.tree.float64 && !search.queries.float64;
}

/* Whether the search's ball can be judged in float32 too. */
static inline bool ball_is_float32(const gpu_search &search) {
    return search.ball.ball.narrow && points_are_float32(search);
}

SHEAF_INLINE int32_t leaf_of(const gpu_search &search, int32_t group) {
    return group >> (WARP_BITS - search.group_bits);
}

/* Of this lane's query in the group's leaf. */
SHEAF_INLINE int32_t position_in(const gpu_search &search, int32_t group) {
    return leaf_of(search, group) * WARP + (int)sheaf_lane();
}

/* Whether a leaf's queries are near enough, for their radius, to meet many of the same points. */
SHEAF_INLINE bool is_compact(const gpu_search &search, int32_t leaf) {
    enum { RADII_ACROSS = 8 };
    gpu_box<double> box = load_box<double>(search.queries, 0, leaf);
    double size[3];
    farthest_gaps(box, box, size);
    return square_sum(size) <= RADII_ACROSS * RADII_ACROSS * search.ball.ball.r2;
}

/* In a compact leaf the first of several groups takes the queries of all. */
SHEAF_INLINE bool is_member(const gpu_search &search, int32_t group) {
    int joined = search.compact_bits - search.group_bits;
    if (joined && !is_compact(search, leaf_of(search, group)))
        joined = 0;
    return position_in(search, group) >> search.group_bits >> joined << joined == group;
}

/* This lane's query, or padding if it is outside the group. */
template <class Real>
SHEAF_INLINE gpu_point<Real> load_query(const gpu_search &search, int32_t group) {
    gpu_point<Real> query = load_point<Real>(search.queries, position_in(search, group));
    return is_member(search, group) ? query : no_point<Real>(-1);
}

SHEAF_INLINE bool is_finite_member(const gpu_search &search, int32_t group) {
    double x = load_query<double>(search, group).xyz[0];
    return x == x;
}

/* Whether a node has any of the positions from `first` up to `end`, of which there are some. */
SHEAF_INLINE bool has_positions(int level, int32_t node, int32_t first, int32_t end) {
    int bits = WARP_BITS * (level + 1);
    return (node >= first >> bits) & (node <= (end - 1) >> bits);
}

template <class Real>
SHEAF_INLINE int32_t tag_of(const gpu_search &search, int32_t position) {
    return search.tags.positions ? position : load_point<Real>(search.tree, position).index;
}

SHEAF_INLINE void count_nonfinite(const gpu_search &search, sheaf_totals *totals) {
    totals->nonfinite_points = search.tree.count - *search.tree.finite;
    totals->nonfinite_queries = search.queries.count - *search.queries.finite;
}

#endif
