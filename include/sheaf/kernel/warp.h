/* Reductions and scans over a warp. `lanes` is the mask of the lanes that take part, and each of
 * them must make the call. Left out, it is all 32, which compiles to the shortest code. */
#ifndef SHEAF_KERNEL_WARP_H
#define SHEAF_KERNEL_WARP_H

#include "number.h"
#include "ptx.h"

#define SHEAF_WARP_SIZE 32U
#define SHEAF_ALL_LANES 0xffffffffU

/* This thread's place in its warp, 0 to 31, in a block of any shape. */
SHEAF_INLINE unsigned sheaf_lane() {
    return sheaf_detail::lane_id();
}

namespace sheaf_detail {

SHEAF_INLINE unsigned lanes_below(unsigned lanes) {
    return lanes & lower_lanes();
}

/* -1 if there is none. */
SHEAF_INLINE int highest_lane(unsigned lanes) {
    return 31 - __clz((int)lanes);
}

/* Moves a value of any plain type between lanes, by applying `move` to each of its words. */
template <class T, class Move>
SHEAF_INLINE T move_words(T value, Move move) {
    unsigned words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof value);
    for (unsigned &part : words)
        part = move(part);
    memcpy(&value, words, sizeof value);
    return value;
}

template <class T>
SHEAF_INLINE T from_lane(T value, int source, unsigned lanes) {
    return move_words(value, [=](unsigned part) { return __shfl_sync(lanes, part, source); });
}

/* An inclusive scan over any set of lanes. Each lane keeps a link to the nearest lane that its
 * total does not cover yet, and every round doubles the reach of the links. */
template <class T, class Op>
SHEAF_INLINE T scan_some_lanes(T value, Op op, unsigned lanes) {
    int link = highest_lane(lanes_below(lanes));
    for (int reach = 1; reach < __popc(lanes); reach *= 2) {
        const int source = link < 0 ? (int)sheaf_lane() : link;
        const T before = from_lane(value, source, lanes);
        const int next = __shfl_sync(lanes, link, source);
        if (link >= 0)
            value = op(before, value);
        link = next;
    }
    return value;
}

template <class T>
SHEAF_INLINE T inclusive_sum(T value, unsigned lanes) {
    if (lanes != SHEAF_ALL_LANES)
        return scan_some_lanes(value, sheaf_sum_op(), lanes);
#pragma unroll
    for (unsigned step = 1; step < SHEAF_WARP_SIZE; step *= 2) {
        const T before = __shfl_up_sync(SHEAF_ALL_LANES, value, step);
        if (sheaf_lane() >= step)
            value = sheaf_sum_op()(before, value);
    }
    return value;
}

template <class T, class Op>
SHEAF_INLINE T reduce_lanes(T value, Op op, unsigned lanes) {
    if (lanes != SHEAF_ALL_LANES)
        return from_lane(scan_some_lanes(value, op, lanes), highest_lane(lanes), lanes);
#pragma unroll
    for (int step = 1; step < (int)SHEAF_WARP_SIZE; step *= 2) {
        const auto swap = [=](unsigned part) { return __shfl_xor_sync(lanes, part, step); };
        value = op(value, move_words(value, swap));
    }
    return value;
}

#ifdef SHEAF_HAS_REDUX_
/* From sm_80 one instruction reduces 32-bit integers. Ranks extend its min to every number. */
SHEAF_INLINE unsigned reduce_lanes(unsigned value, sheaf_sum_op, unsigned lanes) {
    return __reduce_add_sync(lanes, value);
}

SHEAF_INLINE int reduce_lanes(int value, sheaf_sum_op, unsigned lanes) {
    return __reduce_add_sync(lanes, value);
}

SHEAF_INLINE unsigned least_rank(unsigned rank, unsigned lanes) {
    return __reduce_min_sync(lanes, rank);
}

SHEAF_INLINE unsigned long long least_rank(unsigned long long rank, unsigned lanes) {
    const unsigned high = (unsigned)(rank >> 32), least = least_rank(high, lanes);
    return (unsigned long long)least << 32 |
           least_rank(high == least ? (unsigned)rank : ~0U, lanes);
}

template <class T, bool Max>
SHEAF_INLINE T reduce_lanes(T value, extreme_op<Max>, unsigned lanes) {
    if constexpr (sizeof(T) == 4 && !number<T>::real)
        return Max ? __reduce_max_sync(lanes, value) : __reduce_min_sync(lanes, value);
    else
        return from_rank<Max, T>(least_rank(to_rank<Max>(value), lanes));
}

template <class T, bool Max>
SHEAF_INLINE sheaf_indexed<T> reduce_lanes(sheaf_indexed<T> mine, extreme_op<Max>, unsigned lanes) {
    const word<T> rank = mine.index == SHEAF_NO_INDEX ? ~word<T>(0) : to_rank<Max>(mine.value);
    const word<T> least = least_rank(rank, lanes);
    const unsigned long long index = rank == least ? mine.index : SHEAF_NO_INDEX;
    return {from_rank<Max, T>(least), least_rank(index, lanes)};
}
#endif

} // namespace sheaf_detail

/* Combines the lanes' values in a fixed order, and gives every lane the result. T is any plain
 * type; `op` must be associative and commutative. */
template <class T, class Op>
SHEAF_INLINE T sheaf_warp_reduce(T value, Op op, unsigned lanes = SHEAF_ALL_LANES) {
    return sheaf_detail::reduce_lanes(value, op, lanes);
}

template <class T>
SHEAF_INLINE T sheaf_warp_sum(T value, unsigned lanes = SHEAF_ALL_LANES) {
    return sheaf_warp_reduce(value, sheaf_sum_op(), lanes);
}

template <class T>
SHEAF_INLINE T sheaf_warp_min(T value, unsigned lanes = SHEAF_ALL_LANES) {
    return sheaf_warp_reduce(value, sheaf_min_op(), lanes);
}

template <class T>
SHEAF_INLINE T sheaf_warp_max(T value, unsigned lanes = SHEAF_ALL_LANES) {
    return sheaf_warp_reduce(value, sheaf_max_op(), lanes);
}

/* The least value and its index, the lowest among equals. A lane with nothing to offer passes
 * SHEAF_NO_INDEX. */
template <class T>
SHEAF_INLINE sheaf_indexed<T> sheaf_warp_argmin(T value, uint64_t index,
                                                unsigned lanes = SHEAF_ALL_LANES) {
    return sheaf_warp_reduce(sheaf_indexed<T>{value, index}, sheaf_min_op(), lanes);
}

template <class T>
SHEAF_INLINE sheaf_indexed<T> sheaf_warp_argmax(T value, uint64_t index,
                                                unsigned lanes = SHEAF_ALL_LANES) {
    return sheaf_warp_reduce(sheaf_indexed<T>{value, index}, sheaf_max_op(), lanes);
}

/* Returns the sum over the lower lanes, and gives every lane the sum over all in *total. */
template <class T>
SHEAF_INLINE T sheaf_warp_scan(T value, T *total, unsigned lanes = SHEAF_ALL_LANES) {
    using namespace sheaf_detail;
    const T through = inclusive_sum(value, lanes);
    *total = __shfl_sync(lanes, through, highest_lane(lanes));
    if constexpr (number<T>::real) {
        /* Subtracting would round, and would turn an infinity into NaN. */
        const int previous = highest_lane(lanes_below(lanes));
        const T before = __shfl_sync(lanes, through, previous < 0 ? (int)sheaf_lane() : previous);
        return previous < 0 ? T(0) : before;
    } else {
        return T(word<T>(through) - word<T>(value));
    }
}

#endif
