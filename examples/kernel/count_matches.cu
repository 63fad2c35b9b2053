/* How do I count matches across blocks? This counts the multiples of 3. */
#include "support/example.h"

static __global__ void racing(job j) {
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x)
        if (j.items[i] % 3 == 0)
            (*j.result)++; /* A read, then a write: what others added in between is lost. */
}

static __global__ void slow(job j) {
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x)
        if (j.items[i] % 3 == 0)
            atomicAdd(j.result, 1);
}

static __global__ void with_sheaf(job j) {
    unsigned mine = 0;
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x)
        mine += j.items[i] % 3 == 0;
    sheaf_grid_sum(j.result, mine);
}

static bool example(job j) {
    answer right = {0, 0};
    for (uint32_t i = 0; i < ITEMS; i++)
        right.result += item(i) % 3 == 0;
    return compare("Count matches across blocks", racing, slow, with_sheaf, j, right);
}
