/* The walk for a few nearest points. Each lane keeps a top-k list for its query in registers,
 * sorted by rough squares, which are float32. It holds a few more points than are wanted, so that
 * its user can tell whether rounding may have left one out.
 *
 * Adding a point costs the whole warp a pass over the lists, however few lanes have one. So points
 * wait in a queue for each lane, and all lanes add theirs together. */
#ifndef SHEAF_SEARCH_NEAREST_TOP_K_GPU_CUH
#define SHEAF_SEARCH_NEAREST_TOP_K_GPU_CUH

#include "search/shape/gaps_gpu.cuh"
#include "search/walk/descend_gpu.cuh"

enum { QUEUE_ROOM = 16, TESTS_AT_ONCE = 4 };

struct alignas(8) rough_hit {
    float square;
    int32_t position;
};

/* One for each warp, in shared memory. */
template <class Real>
struct top_k_stage {
    gpu_point<Real> candidates[WARP];    /* With their place in the tree for an index. */
    rough_hit queues[QUEUE_ROOM * WARP]; /* A lane's hits are WARP apart. */
};

template <class Real, int SIZE>
struct top_k_walk {
    /* Rising. Negative squares fill the places at the front that are not wanted, so the last is
     * always the bound: only a lesser square gets in. Free places are infinite. */
    rough_hit list[SIZE];
    top_k_stage<Real> *stage;
    int queued;        /* The place of this lane's next hit in the queues. */
    Real query[3];     /* NaN if this lane has no part in the pass. */
    gpu_box<Real> box; /* Around the queries that have. */
    float reach;       /* Their greatest bound. */
    sheaf_pass pass;
    int32_t own_leaf; /* In the tree, or -1 for separate queries. */
    int32_t excluded; /* A position, or -1. */
};

template <class Real>
SHEAF_INLINE float rough_square(const Real gap[3]) {
    return (float)square_sum(gap);
}

/* Whether one rough square is so far below another that the exact distances are in that order too.
 * Each is within five roundings of the truth, and what underflow loses is under 2^-125. */
SHEAF_INLINE bool is_surely_nearer(float square, float other) {
    return fmaf(square, 1 + 0x1p-20f, 0x1p-120f) < other;
}

/* NaN for a NaN point. */
template <class Real>
SHEAF_INLINE float square_to_box(const Real xyz[3], const gpu_box<Real> &box) {
    Real gap[3];
    nearest_gaps(xyz, box, gap);
    return rough_square(gap);
}

template <class Real, int SIZE>
SHEAF_INLINE float bound_of(const top_k_walk<Real, SIZE> *w) {
    return w->list[SIZE - 1].square;
}

template <int SIZE>
SHEAF_INLINE void insert_hit(rough_hit list[SIZE], rough_hit hit) {
#pragma unroll
    for (int i = SIZE - 1; i >= 0; i--) {
        bool shifts = i && hit.square < list[i ? i - 1 : 0].square;
        rough_hit next = list[i ? i - 1 : 0];
        if (hit.square < list[i].square)
            list[i] = {shifts ? next.square : hit.square, shifts ? next.position : hit.position};
    }
}

template <class Real, int SIZE>
SHEAF_INLINE void empty_queues(top_k_walk<Real, SIZE> *w) {
#pragma unroll 1
    for (int i = (int)sheaf_lane(), end = sheaf_warp_max(w->queued - i); i < end; i += WARP) {
        rough_hit hit = {INFINITY, 0};
        if (i < w->queued)
            hit = w->stage->queues[i];
        hit.square = hit.position == w->excluded ? INFINITY : hit.square;
        insert_hit<SIZE>(w->list, hit);
    }
    w->queued = (int)sheaf_lane();
    /* The bits of a float that is not negative rise as it does. */
    bool live = w->query[0] == w->query[0];
    w->reach = __int_as_float(sheaf_warp_max(live ? __float_as_int(bound_of(w)) : 0));
}

/* Packs the points of a leaf that are in reach at the front of the stage, and returns how many. */
template <class Real, int SIZE>
SHEAF_INLINE int gather_in_reach(const gpu_search &search, top_k_walk<Real, SIZE> *w,
                                 int32_t leaf) {
    int32_t position = leaf * WARP + (int)sheaf_lane();
    gpu_point<Real> point = load_point<Real>(search.tree, position);
    bool near = (position >= w->pass.first) & (position < w->pass.end) &
                (square_to_box(point.xyz, w->box) < w->reach);
    uint32_t kept = __ballot_sync(ALL_LANES, near);
    point.index = position;
    point.xyz[0] = near ? point.xyz[0] : (Real)NAN;
    __syncwarp(); /* Everyone has read the last leaf. */
    w->stage->candidates[near ? rank_in(kept) : __popc(kept) + rank_in(~kept)] = point;
    __syncwarp();
    return __popc(kept);
}

template <class Real, int SIZE>
SHEAF_INLINE void queue_hits(top_k_walk<Real, SIZE> *w, const gpu_point<Real> *candidates) {
    rough_hit hits[TESTS_AT_ONCE];
#pragma unroll
    for (int i = 0; i < TESTS_AT_ONCE; i++) {
        gpu_point<Real> c = candidates[i];
        Real gap[3] = {w->query[0] - c.xyz[0], w->query[1] - c.xyz[1], w->query[2] - c.xyz[2]};
        hits[i] = {rough_square(gap), c.index};
    }
#pragma unroll
    for (int i = 0; i < TESTS_AT_ONCE; i++)
        if (hits[i].square < bound_of(w)) {
            w->stage->queues[w->queued] = hits[i];
            w->queued += WARP;
        }
}

/* This lane's child of a node. Children are entered in the order of `turn`: the queries' own, then
 * the nearest, and among those that touch the queries the most central. */
struct rough_child {
    float nearest;
    uint32_t turn;
};

template <class Real, int SIZE>
SHEAF_INLINE rough_child view_child(const gpu_search &search, const top_k_walk<Real, SIZE> *w,
                                    int level, int32_t parent) {
    gpu_box<Real> box = load_box<Real>(search.tree, level, parent, sheaf_lane());
    Real gap[3], apart[3];
    nearest_gaps(w->box, box, gap);
#pragma unroll
    for (int a = 0; a < 3; a++)
        apart[a] = (box.lo[a] - w->box.lo[a]) + (box.hi[a] - w->box.hi[a]);
    float nearest = rough_square(gap), order = fmaf(rough_square(apart), 0x1p-20f, nearest);
    bool own = w->own_leaf >> WARP_BITS * level == parent * WARP + (int)sheaf_lane();
    return {nearest, (own ? 0 : __float_as_uint(order) & ~(WARP - 1u)) | sheaf_lane()};
}

SHEAF_INLINE int take_next_in_turn(rough_child child, uint32_t *children) {
    int next = (int)(sheaf_warp_min(*children >> sheaf_lane() & 1 ? child.turn : ~0u) % WARP);
    *children &= ~(1u << next);
    return next;
}

template <class Real, int SIZE>
SHEAF_INLINE bool any_query_reaches(const gpu_search &search, const top_k_walk<Real, SIZE> *w,
                                    int level, int32_t node) {
    gpu_box<Real> box = load_box<Real>(search.tree, level, node);
    return __any_sync(ALL_LANES, square_to_box(w->query, box) < bound_of(w));
}

/* The walk's three steps. It keeps its hits itself, so it has no sink. */
template <class Real, int SIZE>
SHEAF_INLINE uint32_t visit(const gpu_search &search, top_k_walk<Real, SIZE> *w, void *, int level,
                            int32_t parent) {
    if (level + 1 < search.tree.levels.count && !any_query_reaches(search, w, level + 1, parent))
        return 0;
    return sheaf_children_in(&w->pass, level, parent);
}

template <class Real, int SIZE>
SHEAF_INLINE int next_child(const gpu_search &search, top_k_walk<Real, SIZE> *w, int level,
                            int32_t parent, uint32_t *children) {
    rough_child child = view_child(search, w, level, parent);
    /* If it is out of reach, it is turned away when it is visited. */
    int next = take_next_in_turn(child, children);
    *children &= __ballot_sync(ALL_LANES, child.nearest < w->reach);
    return next;
}

template <class Real, int SIZE>
SHEAF_INLINE void scan_leaves(const gpu_search &search, top_k_walk<Real, SIZE> *w, void *,
                              int32_t first, uint32_t leaves) {
    rough_child child = view_child(search, w, 0, first / WARP);
    while ((leaves &= __ballot_sync(ALL_LANES, child.nearest < w->reach))) {
        int32_t leaf = first + take_next_in_turn(child, &leaves);
        if (!any_query_reaches(search, w, 0, leaf))
            continue;
        for (int i = 0, count = gather_in_reach(search, w, leaf); i < count; i += TESTS_AT_ONCE) {
            queue_hits(w, &w->stage->candidates[i]);
            if (__any_sync(ALL_LANES, w->queued >= (QUEUE_ROOM - TESTS_AT_ONCE + 1) * WARP))
                empty_queues(w);
        }
    }
}

/* One pass, for the lanes that say it is `mine`. The other lanes' lists stay as they are. */
template <class Real, int SIZE>
SHEAF_INLINE void walk_top_k(const gpu_search &search, top_k_walk<Real, SIZE> *w, int32_t position,
                             bool mine) {
    gpu_point<Real> query = mine ? load_point<Real>(search.queries, position) : no_point<Real>(-1);
#pragma unroll
    for (int a = 0; a < 3; a++)
        w->query[a] = query.xyz[a];
    w->box = warp_box(query);
    w->queued = (int)sheaf_lane();
    w->reach = INFINITY;
    w->own_leaf = search.queries.points == search.tree.points ? position / WARP : -1;
    w->excluded = search.scope.exclude_self ? position : -1;
    descend(search, w, (void *)NULL);
    empty_queues(w);
}

#endif
