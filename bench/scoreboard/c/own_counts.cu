/* A user's own kernel that counts the neighbours of each point through sheaf/query.h. */
#include "own_counts.h"

#include "common/cuda_call.h"

enum { THREADS = 128 };

static __global__ void __launch_bounds__(THREADS)
    by_thread(sheaf_view tree, double radius, int64_t *counts) {
    const sheaf_region ball =
        sheaf_region_around(&tree, blockIdx.x * THREADS + threadIdx.x, radius);
    int found = 0;
    SHEAF_FOR_NEIGHBOURS (hit, ball)
        found++;
    if (ball.index >= 0)
        counts[ball.index] = found;
}

static __global__ void __launch_bounds__(THREADS, 8)
    by_warp(sheaf_view tree, double radius, int64_t *counts) {
    __shared__ sheaf_warp_stage stages[THREADS / 32];
    const sheaf_region ball =
        sheaf_region_around(&tree, blockIdx.x * THREADS + threadIdx.x, radius);
    int found = 0;
    SHEAF_WARP_FOR_NEIGHBOURS (hit, ball, &stages[threadIdx.x / 32])
        found++;
    if (ball.index >= 0)
        counts[ball.index] = found;
}

void count_in_own_kernel(const sheaf_view *tree, int64_t points, double radius, bool warp,
                         int64_t *counts) {
    (warp ? by_warp : by_thread)<<<(unsigned)(points / THREADS + 1), THREADS>>>(*tree, radius,
                                                                                counts);
    CUDA(cudaGetLastError());
}
