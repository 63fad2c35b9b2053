/* How do I return an unknown number of results? This keeps the odd items. */
#include "support/example.h"

static __global__ void racing(job j) {
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x)
        if (j.items[i] % 2)
            j.records[(*j.result)++] = j.items[i]; /* Many threads get the same slot. */
}

static __global__ void slow(job j) {
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x)
        if (j.items[i] % 2)
            j.records[atomicAdd(j.result, 1)] = j.items[i]; /* Nothing stops it at the end. */
}

static __global__ void with_sheaf(job j) {
    __shared__ SHEAF_STAGE(uint32_t, BLOCK_ITEMS) stage;
    sheaf_stage_begin(&stage, j.append, j.records);
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x)
        if (j.items[i] % 2)
            sheaf_stage_push(&stage, j.items[i]);
    sheaf_stage_flush(&stage);
}

static bool example(job j) {
    answer right = {0, 0};
    for (uint32_t i = 0; i < ITEMS; i++) {
        right.result += item(i) % 2;
        right.record_sum += item(i) % 2 ? item(i) : 0;
    }

    /* The guess of 1,000 is far too low, so the kernel runs a second time, at the right size. */
    sheaf_bag odd;
    if (sheaf_bag_create(&odd, sizeof(uint32_t), 1000, NULL) == SHEAF_OK) {
        do
            launch(with_sheaf, into_bag(j, &odd));
        while (sheaf_bag_retry(&odd, NULL));
    }
    require(odd.status == SHEAF_OK, odd.cause);

    const bool passed =
        odd.stored == right.result && compare("Return an unknown number of results", racing, slow,
                                              with_sheaf, into_bag(j, &odd), right);
    sheaf_bag_destroy(&odd);
    return passed;
}
