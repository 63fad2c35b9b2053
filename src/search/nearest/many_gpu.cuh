/* The walk for any number of nearest points, with a warp for each query and a lane for each child
 * or point. Boxes are entered nearest first. Points within the bound join a candidate list, which
 * is tightened whenever it fills. A walk goes by one of two judges, which have these functions:
 *
 *     turn_of(level, node)            For this lane's child. Boxes are entered by rising turn.
 *     review(level, node, turn)       The same again, for a child that is waiting.
 *     is_past_bound(turn)             Whether no box with this turn or more need be entered.
 *     key_of(position, present, &key) Whether this lane's point may be selected.
 *     image_of()                      The pass's.
 *     break_ties()                    Cuts a list that ties keep long. Returns whether it could.
 *
 * The rough judge is quick, and gives up when it is in doubt. The exact one uses the formula. */
#ifndef SHEAF_SEARCH_NEAREST_MANY_GPU_CUH
#define SHEAF_SEARCH_NEAREST_MANY_GPU_CUH

#include "search/nearest/bound.h"
#include "search/nearest/select_gpu.cuh"
#include "search/shape/gaps_gpu.cuh"

template <class RealType>
struct judge {
    typedef RealType Real;
    candidate_list list;
    int wanted;
    int full;      /* The list is tightened when it has this many, which leaves room for a leaf. */
    bool counting; /* If so, it only finds out whether there are so many. */
    int32_t first, end; /* The pass's positions. */
    int32_t excluded;   /* A position, or NO_POSITION. */
};

/* For a pass with no shift, in the order of distance, that has no filter and no pair rule. */
template <class Real>
struct rough_judge : judge<Real> {
    Real query[3];
    int32_t least; /* A lesser key surely comes before the stage's floor. */
    bool gave_up;
};

/* A box's turn is its key. While there is no bound, turns of up to so many bits order the boxes
 * that hold the query, by how central it is in them. */
enum { INNER_BITS = 16 };

template <class Real>
SHEAF_INLINE int32_t turn_of(const gpu_search &search, const rough_judge<Real> *j, int level,
                             int32_t node) {
    const gpu_box<Real> box = load_box<Real>(search.tree, level, node);
    Real gap[3];
    nearest_gaps(j->query, box, gap);
    const int32_t nearest = leading_bits(square_sum(gap));
    if (__builtin_expect(!j->least && j->list.bound < leading_bits((Real)INFINITY), 1))
        return nearest;
    farthest_gaps(j->query, box, gap);
    const int32_t farthest = leading_bits(square_sum(gap));
    return farthest < j->least ? NO_KEY : nearest ? nearest : farthest >> (31 - INNER_BITS);
}

template <class Real>
SHEAF_INLINE int32_t review(const gpu_search &, const rough_judge<Real> *, int, int32_t,
                            int32_t turn) {
    return turn;
}

template <class Real>
SHEAF_INLINE bool is_past_bound(const rough_judge<Real> *j, int32_t turn) {
    return turn > max(j->list.bound, 1 << INNER_BITS);
}

template <class Real>
SHEAF_INLINE bool key_of(const gpu_search &search, rough_judge<Real> *j, int32_t position,
                         bool present, int32_t *key) {
    const gpu_point<Real> point = load_point<Real>(search.tree, position);
    const Real gap[3] = {point.xyz[0] - j->query[0], point.xyz[1] - j->query[1],
                         point.xyz[2] - j->query[2]};
    *key = leading_bits(square_sum(gap));
    return present & (*key >= j->least) & (*key <= j->list.bound);
}

template <class Real>
SHEAF_INLINE bool break_ties(const gpu_search &, rough_judge<Real> *j) {
    j->gave_up = true;
    return false;
}

template <class Real>
SHEAF_INLINE int32_t image_of(const rough_judge<Real> *) {
    return 0;
}

template <class Real>
struct exact_judge : judge<Real> {
    const query_stage *stage;
    bool tied; /* Whether the list has been cut, which lowers limits that turns do not show. */
};

template <class Real>
SHEAF_INLINE int32_t turn_of(const gpu_search &search, const exact_judge<Real> *j, int level,
                             int32_t node) {
    const sheaf_scope *scope = &search.scope;
    const query_stage *stage = j->stage;
    const sheaf_slot farthest = stage->farthest;
    const sheaf_bounds box = bounds_of(load_box<double>(search.tree, level, node));
    const double nearest =
        sheaf_nearest_square(stage->at, stage->at, box.lo, box.hi, stage->pass.image.move);
    const int32_t at = sheaf_summary_index(&scope->tree, level, node);
    const double least_id = scope->box_ids[at];
    if (scope->half && scope->box_last_ids[at] < stage->id)
        return NO_KEY;
    const double radius = sheaf_charged_reach(
        scope, sheaf_reach_to_box(scope, sheaf_own_radius(scope, stage->value), level, node),
        stage->position / WARP, at);
    const bool by_index = stage->sort == SHEAF_SORT_INDEX;
    const int32_t key =
        by_index ? (int32_t)sheaf_lesser(least_id, NO_KEY - WARP) : leading_bits((Real)nearest);
    if (key > j->list.bound || nearest > sheaf_limit_of(scope, radius))
        return NO_KEY;
    if (!by_index && stage->floor.position >= 0 &&
        sheaf_farthest_square(stage->at, stage->at, box.lo, box.hi, stage->pass.image.move) *
                SHEAF_SAME_ROOT <
            stage->floor.d2)
        return NO_KEY;
    if (farthest.position < 0)
        return key;
    if (!sheaf_may_precede(nearest, least_id,
                           {farthest.d2, sheaf_view_id(&scope->tree, farthest.position)}))
        return NO_KEY;
    /* Where keys have tied, the margin to the limit still tells boxes apart. */
    return by_index ? key
                    : leading_bits((double)INFINITY) -
                          leading_bits(sheaf_greater(farthest.d2 - nearest, 0));
}

template <class Real>
SHEAF_INLINE int32_t review(const gpu_search &search, const exact_judge<Real> *j, int level,
                            int32_t node, int32_t turn) {
    return j->tied && turn != NO_KEY ? turn_of(search, j, level, node) : turn;
}

template <class Real>
SHEAF_INLINE bool is_past_bound(const exact_judge<Real> *j, int32_t turn) {
    return !j->tied && turn > j->list.bound;
}

template <class Real>
SHEAF_INLINE bool key_of(const gpu_search &search, exact_judge<Real> *j, int32_t position,
                         bool present, int32_t *key) {
    const sheaf_scope *scope = &search.scope;
    const query_stage *stage = j->stage;
    const sheaf_image *image = &stage->pass.image;
    const gpu_point<double> point = load_point<double>(search.tree, position);
    double vector[3];
    const sheaf_slot hit = {sheaf_vector_between(stage->at, point.xyz, image->move, vector),
                            position, image->code};
    auto follows = [&](sheaf_sort sort, sheaf_slot other) {
        return sheaf_slot_precedes(scope, sort, other, hit);
    };
    *key = stage->sort == SHEAF_SORT_INDEX ? point.index : leading_bits((Real)hit.d2);
    return present && *key <= j->list.bound &&
           hit.d2 <= sheaf_pair_limit(scope, stage->value, sheaf_point_value(scope, position)) &&
           (!scope->half || point.index >= sheaf_half_from(stage->id, image->code)) &&
           (stage->floor.position < 0 || follows(stage->sort, stage->floor)) &&
           (stage->farthest.position < 0 || !follows(SHEAF_SORT_DISTANCE, stage->farthest)) &&
           (stage->highest.position < 0 || !follows(SHEAF_SORT_INDEX, stage->highest)) &&
           (!scope->nearest_image ||
            sheaf_image_is_nearest(scope, &stage->pass, stage->at, position));
}

template <class Real>
SHEAF_INLINE bool break_ties(const gpu_search &search, exact_judge<Real> *j) {
    cut_exactly(search, &j->list, j->wanted);
    j->tied = true;
    return true;
}

template <class Real>
SHEAF_INLINE int32_t image_of(const exact_judge<Real> *j) {
    return j->stage->pass.image.code;
}

/* Returns the child of a node to enter next, or -1. `turn` is that of this lane's child. */
template <class Judge>
SHEAF_INLINE int take_next_child(const gpu_search &search, const Judge *j, int level,
                                 int32_t parent, int32_t *turn) {
    *turn = review(search, j, level, parent * WARP + (int)sheaf_lane(), *turn);
    const int32_t mine = (*turn & -WARP) | (int)sheaf_lane(), least = sheaf_warp_min(mine);
    if (least >= (NO_KEY & -WARP) || is_past_bound(j, least & -WARP))
        return -1;
    *turn = mine == least ? NO_KEY : *turn;
    return least & (WARP - 1);
}

/* Returns whether the walk goes on. */
template <class Judge>
SHEAF_INLINE bool scan_leaf(const gpu_search &search, Judge *j, int32_t leaf) {
    const int32_t position = leaf * WARP + (int)sheaf_lane();
    const bool present = ((uint32_t)(position - j->first) < (uint32_t)(j->end - j->first)) &
                         (position != j->excluded);
    int32_t key;
    const bool listed = key_of(search, j, position, present, &key);
    if (j->counting) {
        j->list.highest = max(j->list.highest, listed ? key : 0);
        j->list.count += min(__popc(__ballot_sync(ALL_LANES, listed)), j->wanted - j->list.count);
        return j->list.count < j->wanted;
    }
    add_candidate(&j->list, key, position, image_of(j), listed);
    const int full = j->full;
    if (j->list.count < full)
        return true;
    tighten<typename Judge::Real>(&j->list, j->wanted, j->wanted + (full - j->wanted) / 4);
    return 2 * j->list.count <= j->wanted + full || break_ties(search, j);
}

/* Makes the pass that is in the stage, and leaves the list tightened. */
template <class Judge>
SHEAF_INLINE void walk_pass(const gpu_search &search, Judge *j) {
    int32_t(*turns)[WARP] = stage_in(j->list.room)->turns;
    const int top = search.tree.levels.count - 1;
    int32_t parent = 0, turn = NO_KEY;
    bool entered = true;
    for (int level = top;;) {
        const int32_t node = parent * WARP + (int)sheaf_lane();
        if (entered)
            turn = has_positions(level, node, j->first, j->end) ? turn_of(search, j, level, node)
                                                                : NO_KEY;
        int child;
        while ((child = take_next_child(search, j, level, parent, &turn)) >= 0 && !level)
            if (!scan_leaf(search, j, parent * WARP + child))
                return;
        entered = child >= 0;
        if (entered) {
            turns[level--][sheaf_lane()] = turn;
            parent = parent * WARP + child;
        } else if (level < top) {
            turn = turns[++level][sheaf_lane()];
            parent >>= WARP_BITS;
        } else {
            break;
        }
    }
    if (!j->counting && j->list.count >= j->wanted) /* A sort takes a power of two of keys. */
        tighten<typename Judge::Real>(&j->list, j->wanted,
                                      2 << highest_bit((uint32_t)(j->wanted - 1) | (WARP - 1)));
}

/* Puts in the stage the next image that may have a point whose square is at most `r2`. */
SHEAF_INLINE bool stage_next_image(const sheaf_scope *scope, query_stage *stage, double r2) {
    const double *at = stage->at;
    const sheaf_reach reach = {{{at[0], at[1], at[2]}, {at[0], at[1], at[2]}},
                               sheaf_outer_limit(scope, stage->value),
                               stage->farthest.position < 0 ? r2
                                                            : sheaf_lesser(r2, stage->farthest.d2)};
    sheaf_images images = stage->images;
    sheaf_image image;
    while (!sheaf_images_next(stage->pass.lattice, &images, &image))
        if (!sheaf_images_widen(scope, stage->pass.lattice, &reach.box,
                                sheaf_images_radius(scope, &reach), &images))
            return false;
    __syncwarp(); /* Everyone has read the stage. */
    if (!sheaf_lane()) {
        stage->images = images;
        stage->pass.image = image;
    }
    __syncwarp();
    return true;
}

template <class Real>
SHEAF_INLINE judge<Real> judge_of(const sheaf_scope *scope, candidate_list list, int wanted,
                                  bool counting) {
    const query_stage *stage = stage_in(list.room);
    return {list,
            wanted,
            counting ? 0 : min(max(2 * wanted, 2 * WARP), list.room.capacity - WARP),
            counting,
            stage->pass.first,
            stage->pass.end,
            scope->exclude_self ? stage->position : NO_POSITION};
}

/* Adds to a list the points of every image, or of all but the one with no shift if that is `begun`.
 * It is kept apart so that it takes no registers from the rough walk. */
template <class Real>
static __device__ __noinline__ candidate_list walk_exactly(const gpu_search *search,
                                                           candidate_list list, int wanted,
                                                           bool counting, bool begun) {
    query_stage *stage = stage_in(list.room);
    exact_judge<Real> j = {judge_of<Real>(&search->scope, list, wanted, counting), stage, false};
    for (;; begun = false) {
        if (!begun)
            walk_pass(*search, &j);
        if (j.tied && j.list.count > wanted)
            break_ties(*search, &j);
        const double r2 =
            stage->sort == SHEAF_SORT_INDEX ? INFINITY : square_of_key<Real>(j.list.bound);
        if (!list.room.periodic || (counting && j.list.count >= wanted) ||
            !stage_next_image(&search->scope, stage, r2))
            return j.list;
        j.excluded = NO_POSITION;
    }
}

/* Whether a rough pass may have listed a point that is past the radius, or not past the floor. */
template <class Real>
SHEAF_INLINE bool is_doubtful(const rough_judge<Real> &j, int32_t limit, bool has_floor) {
    bool doubtful = j.gave_up || min(j.list.highest, j.list.bound) >= limit - KEY_SLACK<Real>;
    __syncwarp(); /* Others have added candidates. */
    for (int place = (int)sheaf_lane(); has_floor && place < j.list.count; place += WARP)
        doubtful |= array_in(j.list.room, KEYS)[place] <= j.least + 2 * KEY_SLACK<Real>;
    return __any_sync(ALL_LANES, doubtful);
}

/* Lists the `wanted` points that follow the stage's floor in its order, and perhaps a few more. It
 * leaves out those whose keys are past `bound`. */
template <class Real>
SHEAF_INLINE candidate_list list_candidates(const gpu_search &search, list_room room, int wanted,
                                            int32_t bound, bool counting) {
    const sheaf_scope *scope = &search.scope;
    const query_stage *stage = stage_in(room);
    candidate_list list = {room, 0, bound, 0};
    bool begun = false;
    if (stage->sort == SHEAF_SORT_DISTANCE && !sheaf_has_pair_rule(scope) &&
        !sheaf_scope_filters(scope)) {
        const int32_t limit = leading_bits((Real)sheaf_limit_of(scope, stage->value));
        const sheaf_slot floor = stage->floor;
        rough_judge<Real> j = {judge_of<Real>(scope,
                                              {room, 0, min(bound, limit + KEY_SLACK<Real>), 0},
                                              wanted, counting),
                               {(Real)stage->at[0], (Real)stage->at[1], (Real)stage->at[2]},
                               max(leading_bits((Real)floor.d2) - KEY_SLACK<Real>, 0),
                               false};
        /* The query's own point comes before any floor, or else is in doubt. */
        if (floor.position >= 0 && !floor.image)
            j.excluded = floor.position;
        walk_pass(search, &j);
        begun = !is_doubtful(j, limit, floor.position >= 0);
        __syncwarp(); /* An exact walk may write over the list. */
        if (begun)
            list = j.list;
    }
    return begun && !room.periodic ? list
                                   : walk_exactly<Real>(&search, list, wanted, counting, begun);
}

#endif
