/* The checksum of a result where it lies: copying it to the host would take far longer. */
#include "bench.h"
#include "gpu.cuh"

#include "../tests/support/random.h"

#include <algorithm>

constexpr unsigned WARP = 32, MOST_BLOCKS = 2048;

/* A warp to a row, since a few rows may hold the whole result. */
static __global__ void sum_rows(int64_t rows, const int64_t *offsets, const int32_t *indices,
                                unsigned long long *total) {
    unsigned long long sum = 0;
    for (int64_t row = thread_number() / WARP; row < rows; row += gridDim.x * (BLOCK / WARP))
        for (int64_t k = offsets[row] + threadIdx.x % WARP; k < offsets[row + 1]; k += WARP)
            sum += pair_hash(row, indices[k]);
    atomicAdd(total, sum);
}

uint64_t gpu_checksum(int64_t rows, const int64_t *offsets, const int32_t *indices) {
    unsigned long long *total;
    CUDA(cudaMalloc(&total, sizeof *total));
    CUDA(cudaMemset(total, 0, sizeof *total));
    sum_rows<<<std::min(blocks_for(rows * WARP), MOST_BLOCKS), BLOCK>>>(rows, offsets, indices,
                                                                        total);
    CUDA(cudaGetLastError());
    uint64_t sum = fetch(total);
    CUDA(cudaFree(total));
    return sum;
}
