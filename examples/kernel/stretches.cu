/* How do I give each block its own stretch of one buffer, when most items need 1 or 2 slots and a
 * few need 1,000? */
#define ONE_ITEM_A_GPU_THREAD /* So that neighbouring lanes write neighbouring slots. */
#include "support/example.h"

#define SLOTS_FOR(value) ((value) % 10000 == 0 ? 1000 : 1 + (value) % 2)

SHEAF_INLINE void fill(uint32_t *slots, uint32_t value) {
    for (uint32_t k = 0; k < SLOTS_FOR(value); k++)
        slots[k] = value;
}

static __global__ void racing(job j) {
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x) {
        const unsigned long long start = *j.result; /* Others read the same start. */
        *j.result = start + SLOTS_FOR(j.items[i]);
        fill(j.records + start, j.items[i]);
    }
}

static __global__ void slow(job j) {
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x)
        fill(j.records + atomicAdd(j.result, SLOTS_FOR(j.items[i])), j.items[i]);
}

static __global__ void with_sheaf(job j) {
    uint64_t count = 0, at;
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x)
        count += SLOTS_FOR(j.items[i]);
    if (!sheaf_reserve_block(j.append, count, &at))
        return;
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x) {
        fill(j.records + at, j.items[i]);
        at += SLOTS_FOR(j.items[i]);
    }
}

static bool example(job j) {
    answer right = {0, 0};
    for (uint32_t i = 0; i < ITEMS; i++) {
        right.result += SLOTS_FOR(item(i));
        right.record_sum += (uint64_t)SLOTS_FOR(item(i)) * item(i);
    }
    sheaf_bag bag;
    sheaf_bag_create(&bag, sizeof(uint32_t), right.result, NULL);
    require(bag.status == SHEAF_OK, bag.cause);
    const bool passed = compare("Give each block a stretch of one buffer", racing, slow, with_sheaf,
                                into_bag(j, &bag), right);
    sheaf_bag_destroy(&bag);
    return passed;
}
