/* How do all threads share one value? It starts at 5, and an item above that raises it to item + 1.
 *
 * Items are compared with the value at launch. Compared with the current value, even atomically,
 * the items 9 and 10 would give 10 or 11, by their order. */
#include "support/example.h"

static __global__ void racing(job j) {
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x)
        if (j.items[i] > *j.result)
            *j.result = j.items[i] + 1ULL; /* This may overwrite a greater value. */
}

static __global__ void slow(job j) {
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x)
        if (j.items[i] > j.at_launch)
            atomicMax(j.result, j.items[i] + 1ULL);
}

static __global__ void with_sheaf(job j) {
    uint32_t greatest = 0;
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x)
        greatest = j.items[i] > greatest ? j.items[i] : greatest;
    sheaf_grid_max(j.result, greatest > j.at_launch ? greatest + 1ULL : j.at_launch);
}

static bool example(job j) {
    j.at_launch = 5;
    answer right = {j.at_launch, 0};
    for (uint32_t i = 0; i < ITEMS; i++)
        if (item(i) > j.at_launch && item(i) >= right.result)
            right.result = item(i) + 1ULL;
    return compare("Share one value among all threads", racing, slow, with_sheaf, j, right);
}
