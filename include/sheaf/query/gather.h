/* A warp's way down the tree. A lane tests each child of a node, and each point of a leaf, against
 * the box around all the queries. The points that pass are *candidates*. */
#ifndef SHEAF_QUERY_GATHER_H
#define SHEAF_QUERY_GATHER_H

#include "../kernel/warp.h"
#include "descent.h"
#include "sieve.h"

namespace sheaf_detail {

/* Queries that span a gap have a box that reaches far more than they do. After this many boxes, a
 * pass tests each further one against the queries themselves. */
enum { CAREFUL_AFTER = 96 };

/* What the lanes share during a pass. Registers are too scarce for it. */
struct alignas(16) warp_pass {
    float lo[3], hi[3]; /* Around the queries, in the sieves' coordinates. */
    float outer;        /* The greatest of the sieves', or infinity unless all of them serve. */
    sheaf_pass_ pass;
    double origin[3]; /* Of the sieves. */
};

template <bool Wide>
SHEAF_INLINE float local_real(const void *reals, int64_t place, double origin) {
    return Wide ? (float)(static_cast<const double *>(reals)[place] - origin)
                : static_cast<const float *>(reals)[place];
}

/* A point in the sieves' coordinates. */
template <bool Wide>
SHEAF_INLINE sheaf_four_floats local_point(const sheaf_view *view, const double origin[3],
                                           int32_t position) {
    if (!Wide)
        return static_cast<const sheaf_four_floats *>(view->reals)[position];
    sheaf_four_floats point = {};
    for (int a = 0; a < 3; a++)
        point.of[a] = local_real<Wide>(view->reals, sheaf_view_place(view, position, a), origin[a]);
    return point;
}

/* True for NaN, which comes of two infinities. */
SHEAF_INLINE bool may_reach(const warp_pass &group, const float gaps[3]) {
    return !(sheaf_excess_(gaps[0], gaps[1], gaps[2], group.outer) > 0);
}

/* The stack of a depth-first walk, with a level in each lane. */
class warp_descent {
  public:
    __device__ __forceinline__ void start(const sheaf_view *view, bool wanted, bool careful) {
        pending = wanted && (int)sheaf_lane() == view->levels.count;
        first_box = 0;
        leaves = 0;
        boxes_met = careful ? CAREFUL_AFTER : 0;
    }

    __device__ __forceinline__ bool has_more() const {
        return __any_sync(SHEAF_ALL_LANES, pending | leaves);
    }

    /* Lists the positions of candidates in rising order, until there are no more or the next leaves
     * might not fit. Returns how many. `region` is this lane's, and counts if it is `live`. */
    template <bool Wide>
    __device__ __forceinline__ int gather(const sheaf_region &region, bool live,
                                          const warp_pass &shared, int32_t *positions, int room) {
        const warp_pass group = shared;
        int count = 0;
        while (count <= room - 2 * LANES &&
               (leaves || find_leaves<Wide>(region, live, group, shared.pass))) {
            /* Two at a time, so that their loads overlap. */
            const int32_t one = take_leaf();
            const bool has_other = leaves;
            const int32_t other = has_other ? take_leaf() : one;
            const sheaf_four_floats points[2] = {
                local_point<Wide>(region.view_, group.origin, one),
                local_point<Wide>(region.view_, group.origin, other)};
            count = keep(is_candidate(group, one, points[0]), one, positions, count);
            count =
                keep(has_other & is_candidate(group, other, points[1]), other, positions, count);
        }
        return count;
    }

  private:
    static constexpr int LANES = SHEAF_WARP_SIZE, BITS = SHEAF_GPU_LEAF_BITS;

    /* Lane k has the boxes of level k that are still to be entered, counted from `first_box`. Every
     * lane has those of level 0. */
    uint32_t pending = 0, leaves = 0;
    int32_t first_box = 0, first_leaf = 0;
    int boxes_met = 0;

    /* Returns this lane's position in it. */
    __device__ __forceinline__ int32_t take_leaf() {
        const int32_t leaf = first_leaf + sheaf_lowest_bit_(leaves);
        leaves &= leaves - 1;
        return leaf * LANES + (int)sheaf_lane();
    }

    SHEAF_INLINE bool is_candidate(const warp_pass &group, int32_t position,
                                   const sheaf_four_floats &point) {
        float gaps[3];
        for (int a = 0; a < 3; a++)
            gaps[a] = sheaf_gap_(point.of[a], group.lo[a], group.hi[a]);
        return (position >= group.pass.first) & (position < group.pass.end) &
               may_reach(group, gaps);
    }

    SHEAF_INLINE int keep(bool wanted, int32_t position, int32_t *positions, int count) {
        const unsigned kept = __ballot_sync(SHEAF_ALL_LANES, wanted);
        if (wanted)
            positions[count + __popc(lanes_below(kept))] = position;
        return count + __popc(kept);
    }

    /* The children of a node that the queries' box reaches. */
    template <bool Wide>
    SHEAF_INLINE uint32_t children_of(const sheaf_view *view, const warp_pass &group, int level,
                                      int32_t node) {
        const int32_t child = node * LANES + (int)sheaf_lane(), shift = BITS * (level + 1);
        const int64_t place = sheaf_view_side_place(view, view->levels.first[level] + child, 0, 0);
        float gaps[3];
        for (int a = 0; a < 3; a++) {
            const float lo =
                local_real<Wide>(view->boxes, place + (int64_t)a * LANES, group.origin[a]);
            const float hi =
                local_real<Wide>(view->boxes, place + (int64_t)(3 + a) * LANES, group.origin[a]);
            gaps[a] = fmaxf(fmaxf(lo - group.hi[a], group.lo[a] - hi), 0);
        }
        return __ballot_sync(SHEAF_ALL_LANES, (child >= group.pass.first >> shift) &
                                                  (child <= (group.pass.end - 1) >> shift) &
                                                  may_reach(group, gaps));
    }

    /* Those of them that some query reaches. */
    SHEAF_INLINE uint32_t needed_children(const sheaf_region &region, bool live,
                                          const sheaf_pass_ &pass, int level, int32_t node,
                                          uint32_t children) {
        for (uint32_t left = children; left; left &= left - 1) {
            const int32_t child = node * LANES + sheaf_lowest_bit_(left);
            if (!__any_sync(SHEAF_ALL_LANES,
                            live && sheaf_reaches_box_(&region, &pass, level, child)))
                children ^= left & -left;
        }
        return children;
    }

    /* Goes on until it has some leaves, or returns false. */
    template <bool Wide>
    __device__ __forceinline__ bool find_leaves(const sheaf_region &region, bool live,
                                                const warp_pass &group, const sheaf_pass_ &pass) {
        while (const unsigned levels = __ballot_sync(SHEAF_ALL_LANES, pending)) {
            const int above = sheaf_lowest_bit_(levels), level = above - 1;
            const int32_t node =
                __shfl_sync(SHEAF_ALL_LANES, first_box + __ffs((int)pending) - 1, above);
            uint32_t children = children_of<Wide>(region.view_, group, level, node);
            if (boxes_met < CAREFUL_AFTER)
                boxes_met += __popc(children);
            else
                children = needed_children(region, live, pass, level, node, children);
            if ((int)sheaf_lane() == above)
                pending &= pending - 1;
            if (!level && children) {
                leaves = children;
                first_leaf = node * LANES;
                return true;
            }
            if ((int)sheaf_lane() == level) {
                pending = children;
                first_box = node * LANES;
            }
        }
        return false;
    }
};

} // namespace sheaf_detail

#endif
