/* A prefix sum by one block, over the sums of tiles. It has a fixed order and no atomics. */
#ifndef SHEAF_COLLECT_BLOCK_SCAN_CUH
#define SHEAF_COLLECT_BLOCK_SCAN_CUH

#include "core/launch.cuh"

enum { SCAN_BLOCK = 1024 };

/* Calls store(i, the sum of load(k) for k below i) for each i below `count`, and returns the total.
 */
template <class T, class Load, class Store>
SHEAF_INLINE T scan_by_block(int64_t count, Load load, Store store) {
    constexpr int EACH = 4;
    T total = 0;
    for (int64_t first = threadIdx.x * EACH; first - threadIdx.x * EACH < count;
         first += SCAN_BLOCK * EACH) {
        T values[EACH], mine = 0, all;
#pragma unroll
        for (int k = 0; k < EACH; k++)
            mine += values[k] = first + k < count ? load(first + k) : 0;
        T before = total + sheaf_block_scan(mine, &all);
#pragma unroll
        for (int k = 0; k < EACH; before += values[k++])
            if (first + k < count)
                store(first + k, before);
        total += all;
    }
    return total;
}

#endif
