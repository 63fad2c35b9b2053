/* The test searches again, for nvcc and the stand-in, and a kernel in which warps share them. */
#define NAMED(name) cuda_##name
#include "seekers.c" // NOLINT(bugprone-suspicious-include)

enum { THREADS = 64 };

static __global__ void by_warp(seeking in, int64_t items, const int64_t *offsets, sighting *to,
                               int64_t *counts) {
    __shared__ sheaf_warp_stage stages[THREADS / 32];
    seek_with_warp((int64_t)blockIdx.x * THREADS + threadIdx.x, items, &in,
                   &stages[threadIdx.x / 32], offsets, to, counts);
}

extern "C" int cuda_seek_by_warp(const seeking *in, int64_t items, const int64_t *offsets,
                                 sighting *to, int64_t *counts, void *stream) {
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3((unsigned)(items / THREADS + 1));
    config.blockDim = dim3(THREADS);
    config.stream = static_cast<cudaStream_t>(stream);
    return cudaLaunchKernelEx(&config, by_warp, *in, items, offsets, to, counts);
}
