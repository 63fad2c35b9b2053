/* Sorting many short lists in one warp's registers.
 *
 * Each lane holds KEYS keys, and a list belongs to a subwarp: a power of two of lanes, aligned to
 * its size. A lane sorts its own keys with no traffic, and subwarps then merge theirs by shuffles.
 */
#ifndef SHEAF_ROWS_EMIT_LANE_SORT_GPU_CUH
#define SHEAF_ROWS_EMIT_LANE_SORT_GPU_CUH

#include "core/launch.cuh"

SHEAF_INLINE void order_keys(uint32_t *low, uint32_t *high) {
    uint32_t least = min(*low, *high);
    *high = max(*low, *high);
    *low = least;
}

/* Batcher's odd-even merge sort, from the step that compares keys GAP apart in two runs of RUN. */
template <int KEYS, int RUN = 1, int GAP = 1>
SHEAF_INLINE void sort_own_keys(uint32_t keys[KEYS]) {
#pragma unroll
    for (int i = 0; i + GAP < KEYS; i++)
        if ((i & GAP) == GAP % RUN && i / (2 * RUN) == (i + GAP) / (2 * RUN))
            order_keys(&keys[i], &keys[i + GAP]);
    if constexpr (GAP > 1)
        sort_own_keys<KEYS, RUN, GAP / 2>(keys);
    else if constexpr (2 * RUN < KEYS)
        sort_own_keys<KEYS, 2 * RUN, 2 * RUN>(keys);
}

/* Sorts keys that are bitonic. */
template <int KEYS, int GAP = KEYS / 2>
SHEAF_INLINE void merge_own_keys(uint32_t keys[KEYS]) {
#pragma unroll
    for (int i = 0; i < KEYS; i++)
        if (!(i & GAP))
            order_keys(&keys[i], &keys[i + GAP]);
    if constexpr (GAP > 1)
        merge_own_keys<KEYS, GAP / 2>(keys);
}

/* Of two lanes that differ by `flip`, the lower keeps the lesser key of each pair. Only lanes that
 * are `merging` change. */
template <int KEYS, bool MIRRORED>
SHEAF_INLINE void trade_keys(uint32_t keys[KEYS], uint32_t flip, bool merging) {
    bool upper = (sheaf_lane() ^ flip) < sheaf_lane();
    uint32_t theirs[KEYS];
#pragma unroll
    for (int i = 0; i < KEYS; i++)
        theirs[i] = __shfl_xor_sync(ALL_LANES, keys[MIRRORED ? KEYS - 1 - i : i], (int)flip);
    if (!merging)
        return;
#pragma unroll
    for (int i = 0; i < KEYS; i++)
        keys[i] = upper ? max(keys[i], theirs[i]) : min(keys[i], theirs[i]);
}

/* The whole warp calls this. `subwarp` is the size of this lane's, whose keys then rise by lane. */
template <int KEYS>
SHEAF_INLINE void sort_in_subwarps(uint32_t keys[KEYS], uint32_t subwarp) {
    sort_own_keys<KEYS>(keys);
    for (uint32_t span = 2; __any_sync(ALL_LANES, span <= subwarp); span *= 2) {
        trade_keys<KEYS, true>(keys, span - 1, span <= subwarp);
        for (uint32_t gap = span / 4; gap; gap /= 2)
            trade_keys<KEYS, false>(keys, gap, span <= subwarp);
        merge_own_keys<KEYS>(keys);
    }
}

/* The same for one list that takes the whole warp. */
template <int KEYS>
SHEAF_INLINE void sort_in_warp(uint32_t keys[KEYS]) {
    sort_own_keys<KEYS>(keys);
#pragma unroll
    for (int bits = 1; 1 << bits <= WARP; bits++) {
        trade_keys<KEYS, true>(keys, (1u << bits) - 1, true);
#pragma unroll
        for (int bit = bits - 2; bit >= 0; bit--)
            trade_keys<KEYS, false>(keys, 1u << bit, true);
        merge_own_keys<KEYS>(keys);
    }
}

/* The place that a key belongs in, after a sort by rough keys has put it in `place`. ties(other)
 * says whether the key in another place is too near to tell, and precedes(other) whether that
 * entry comes before this one. */
template <class Ties, class Precedes>
SHEAF_INLINE int settle_ties(int place, Ties ties, Precedes precedes) {
    int exact = place;
#pragma unroll 1
    for (int step = -1; step <= 1; step += 2)
        for (int other = place + step; ties(other); other += step)
            exact += precedes(other) - (step < 0);
    return exact;
}

#endif
