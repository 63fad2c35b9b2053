/* The walk for a few nearest points, with a lane for each query.
 *
 * A lane keeps a top-k list in registers. Each hit is one word, a *key*: the leading bits of its
 * square in float32, and then its number among the points that the warp has met. The list holds a
 * few more than are wanted, so that its user can tell whether rounding may have left one out.
 *
 * Adding a key costs the whole warp a pass over the lists, however few lanes have one. So keys
 * wait in a queue for each lane, and all lanes add theirs together. */
#ifndef SHEAF_SEARCH_NEAREST_FEW_GPU_CUH
#define SHEAF_SEARCH_NEAREST_FEW_GPU_CUH

#include "search/shape/gaps_gpu.cuh"
#include "search/walk/descend_gpu.cuh"

enum {
    QUEUE_ROOM = 16,
    TESTS_AT_ONCE = 4,
    SPARE_PLACES = 2,  /* They let a pair tie for the last place that is wanted. */
    MOST_LEAVES = 128, /* A warp that would meet more gives up. */
    KEY_STEP = MOST_LEAVES * WARP
};

/* The key of a square, with a number of zero. That of NaN is above all others. */
SHEAF_INLINE uint32_t step_of(uint32_t key) {
    return key & ~(KEY_STEP - 1u);
}

template <class Real>
SHEAF_INLINE uint32_t rough_key(const Real gap[3]) {
    return step_of(__float_as_uint((float)square_sum(gap)));
}

/* Whether the exact distances are in this order too. A square is within a few roundings of the
 * truth, which is far less than a step. */
SHEAF_INLINE bool is_surely_nearer(uint32_t key, uint32_t other) {
    return step_of(key) + KEY_STEP < step_of(other);
}

/* One for each warp, in shared memory. */
template <class Real>
struct few_stage {
    gpu_point<Real> candidates[WARP];   /* With their number for an index. */
    uint32_t queues[QUEUE_ROOM * WARP]; /* A lane's keys are WARP apart. */
};

template <class Real, int SIZE>
struct few_walk {
    /* Rising. Zeros fill the places at the front that are not wanted, so the last is always the
     * bound: only a lesser key gets in. */
    uint32_t list[SIZE];
    few_stage<Real> *stage;
    int32_t *leaves; /* Those met, in shared memory. */
    int leaves_met;
    int queued;         /* The place of this lane's next key in the queues. */
    Real query[3];      /* NaN if this lane has no part in the pass. */
    gpu_box<Real> box;  /* Around the queries that have. */
    uint32_t reach;     /* The step of their greatest bound. */
    uint32_t enough;    /* A lane stops once all the keys that it wants are below this. */
    int32_t first, end; /* The pass's positions. */
    int32_t own_leaf;   /* In the tree, or -1 for separate queries. */
    uint32_t excluded;  /* A number, or KEY_STEP. */
};

template <class Real>
SHEAF_INLINE uint32_t key_to_box(const Real xyz[3], const gpu_box<Real> &box) {
    Real gap[3];
    nearest_gaps(xyz, box, gap);
    return rough_key(gap);
}

template <class Real, int SIZE>
SHEAF_INLINE void empty_queues(few_walk<Real, SIZE> *w) {
#pragma unroll 1
    for (int i = (int)sheaf_lane(), end = sheaf_warp_max(w->queued - i); i < end; i += WARP) {
        uint32_t key = i < w->queued ? w->stage->queues[i] : UINT32_MAX;
        key = key % KEY_STEP == w->excluded ? UINT32_MAX : key;
#pragma unroll
        for (int place = SIZE - 1; place; place--)
            w->list[place] = min(w->list[place], max(w->list[place - 1], key));
        w->list[0] = min(w->list[0], key);
    }
    w->queued = (int)sheaf_lane();
    if (w->list[SIZE - SPARE_PLACES - 1] < w->enough)
        w->query[0] = (Real)NAN;
    w->reach = sheaf_warp_max(w->query[0] == w->query[0] ? step_of(w->list[SIZE - 1]) : 0);
}

/* Packs the points of a leaf that are in reach at the front of the stage, and returns how many. */
template <class Real, int SIZE>
SHEAF_INLINE int gather_in_reach(const gpu_search &search, few_walk<Real, SIZE> *w, int32_t leaf) {
    int32_t position = leaf * WARP + (int)sheaf_lane();
    gpu_point<Real> point = load_point<Real>(search.tree, position);
    bool near =
        (position >= w->first) & (position < w->end) & (key_to_box(point.xyz, w->box) < w->reach);
    uint32_t kept = __ballot_sync(ALL_LANES, near);
    point.index = w->leaves_met * WARP + (int)sheaf_lane();
    point.xyz[0] = near ? point.xyz[0] : (Real)NAN;
    if (leaf == w->own_leaf && search.scope.exclude_self && w->query[0] == w->query[0])
        w->excluded = (uint32_t)point.index;
    __syncwarp(); /* Everyone has read the last leaf. */
    w->stage->candidates[near ? rank_in(kept) : __popc(kept) + rank_in(~kept)] = point;
    if (!sheaf_lane())
        w->leaves[w->leaves_met] = leaf;
    w->leaves_met += kept != 0;
    __syncwarp();
    return __popc(kept);
}

template <class Real, int SIZE>
SHEAF_INLINE void queue_hits(few_walk<Real, SIZE> *w, const gpu_point<Real> *candidates) {
    uint32_t keys[TESTS_AT_ONCE];
#pragma unroll
    for (int i = 0; i < TESTS_AT_ONCE; i++) {
        gpu_point<Real> c = candidates[i];
        Real gap[3] = {w->query[0] - c.xyz[0], w->query[1] - c.xyz[1], w->query[2] - c.xyz[2]};
        keys[i] = rough_key(gap) | (uint32_t)c.index;
    }
#pragma unroll
    for (int i = 0; i < TESTS_AT_ONCE; i++)
        if (keys[i] < w->list[SIZE - 1]) {
            w->stage->queues[w->queued] = keys[i];
            w->queued += WARP;
        }
}

/* This lane's child of a node. Children are entered in the order of `turn`: the queries' own, then
 * the nearest, and among those that touch the queries the most central. */
struct rough_child {
    uint32_t nearest, turn;
};

template <class Real, int SIZE>
SHEAF_INLINE rough_child view_child(const gpu_search &search, const few_walk<Real, SIZE> *w,
                                    int level, int32_t parent) {
    gpu_box<Real> box = load_box<Real>(search.tree, level, parent, sheaf_lane());
    Real gap[3], apart[3];
    nearest_gaps(w->box, box, gap);
#pragma unroll
    for (int a = 0; a < 3; a++)
        apart[a] = (box.lo[a] - w->box.lo[a]) + (box.hi[a] - w->box.hi[a]);
    float order = fmaf((float)square_sum(apart), 0x1p-20f, (float)square_sum(gap));
    bool own = w->own_leaf >> WARP_BITS * level == parent * WARP + (int)sheaf_lane();
    return {rough_key(gap), (own ? 0 : __float_as_uint(order) & ~(WARP - 1u)) | sheaf_lane()};
}

SHEAF_INLINE int take_next_in_turn(rough_child child, uint32_t *children) {
    int next = (int)(sheaf_warp_min(*children >> sheaf_lane() & 1 ? child.turn : ~0u) % WARP);
    *children &= ~(1u << next);
    return next;
}

template <class Real, int SIZE>
SHEAF_INLINE bool any_query_reaches(const gpu_search &search, const few_walk<Real, SIZE> *w,
                                    int level, int32_t node) {
    gpu_box<Real> box = load_box<Real>(search.tree, level, node);
    return __any_sync(ALL_LANES, key_to_box(w->query, box) < step_of(w->list[SIZE - 1]));
}

/* The three steps of descend_gpu.cuh. This walk keeps its hits itself, so it has no sink. */
template <class Real, int SIZE>
SHEAF_INLINE uint32_t visit(const gpu_search &search, few_walk<Real, SIZE> *w, void *, int level,
                            int32_t parent) {
    if (w->leaves_met == MOST_LEAVES ||
        (level + 1 < search.tree.levels.count && !any_query_reaches(search, w, level + 1, parent)))
        return 0;
    return __ballot_sync(ALL_LANES,
                         has_positions(level, parent * WARP + (int)sheaf_lane(), w->first, w->end));
}

template <class Real, int SIZE>
SHEAF_INLINE int next_child(const gpu_search &search, few_walk<Real, SIZE> *w, int level,
                            int32_t parent, uint32_t *children) {
    rough_child child = view_child(search, w, level, parent);
    /* If it is out of reach, it is turned away when it is visited. */
    int next = take_next_in_turn(child, children);
    *children &= __ballot_sync(ALL_LANES, child.nearest < w->reach);
    return next;
}

template <class Real, int SIZE>
SHEAF_INLINE void scan_leaves(const gpu_search &search, few_walk<Real, SIZE> *w, void *,
                              int32_t first, uint32_t leaves) {
    rough_child child = view_child(search, w, 0, first / WARP);
    while (w->leaves_met < MOST_LEAVES &&
           (leaves &= __ballot_sync(ALL_LANES, child.nearest < w->reach))) {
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

/* One pass with no shift, for the lanes that say it is `mine`. The others' lists stay as they are.
 */
template <class Real, int SIZE>
SHEAF_INLINE void walk_few(const gpu_search &search, few_walk<Real, SIZE> *w, int32_t position,
                           const sheaf_pass &pass, bool mine) {
    gpu_point<Real> query = mine ? load_point<Real>(search.queries, position) : no_point<Real>(-1);
#pragma unroll
    for (int a = 0; a < 3; a++)
        w->query[a] = query.xyz[a];
    w->box = warp_box(query);
    w->first = pass.first;
    w->end = pass.end;
    w->queued = (int)sheaf_lane();
    w->reach = sheaf_warp_max(mine ? w->list[SIZE - 1] : 0);
    w->own_leaf = search.queries.points == search.tree.points ? position / WARP : -1;
    descend(search, w, (void *)NULL);
    empty_queues(w);
}

#endif
