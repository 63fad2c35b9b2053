/* The checksum of a result where it lies: copying it to the host would take far longer. */
#include "bench.h"
#include "gpu.cuh"

#include "../tests/support/random.h"

static __global__ void sum_rows(int64_t rows, const int64_t *offsets, const int32_t *indices,
                                unsigned long long *total) {
    int64_t row = thread_number();
    if (row >= rows)
        return;
    unsigned long long sum = 0;
    for (int64_t k = offsets[row]; k < offsets[row + 1]; k++)
        sum += pair_hash(row, indices[k]);
    atomicAdd(total, sum);
}

uint64_t gpu_checksum(int64_t rows, const int64_t *offsets, const int32_t *indices) {
    unsigned long long *total;
    CUDA(cudaMalloc(&total, sizeof *total));
    CUDA(cudaMemset(total, 0, sizeof *total));
    sum_rows<<<blocks_for(rows), BLOCK>>>(rows, offsets, indices, total);
    CUDA(cudaGetLastError());
    uint64_t sum = fetch(total);
    CUDA(cudaFree(total));
    return sum;
}
