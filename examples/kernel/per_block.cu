/* How do I update a value atomically per block? Each block adds its items' sum to a total. */
#include "support/example.h"

static __global__ void racing(job j) {
    __shared__ unsigned long long sum;
    if (threadIdx.x == 0)
        sum = 0;
    __syncthreads();
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x)
        sum += j.items[i]; /* Threads overwrite each other's sums, */
    __syncthreads();
    if (threadIdx.x == 0)
        *j.result += sum; /* and so do blocks. */
}

static __global__ void slow(job j) {
    __shared__ unsigned long long sum;
    if (threadIdx.x == 0)
        sum = 0;
    __syncthreads();
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x)
        atomicAdd(&sum, j.items[i]);
    __syncthreads();
    if (threadIdx.x == 0)
        atomicAdd(j.result, sum);
}

static __global__ void with_sheaf(job j) {
    unsigned long long mine = 0;
    for (unsigned i = first_item(); i < end_item(); i += blockDim.x)
        mine += j.items[i];
    const unsigned long long sum = sheaf_block_sum(mine);
    if (threadIdx.x == 0)
        sheaf_atomic_add(j.result, sum);
}

static bool example(job j) {
    answer right = {0, 0};
    for (uint32_t i = 0; i < ITEMS; i++)
        right.result += item(i);
    return compare("Update a value once per block", racing, slow, with_sheaf, j, right);
}
