/* What the benchmarks' CUDA files share. */
#ifndef BENCH_GPU_CUH
#define BENCH_GPU_CUH

#include "cuda_call.h"

#include <cuda_runtime.h>

constexpr int BLOCK = 256;

static inline unsigned blocks_for(int64_t threads) {
    return (unsigned)((threads + BLOCK - 1) / BLOCK);
}

static __device__ inline int64_t thread_number() {
    return (int64_t)blockIdx.x * BLOCK + threadIdx.x;
}

template <class T>
static T fetch(const T *from) {
    T value;
    CUDA(cudaMemcpy(&value, from, sizeof value, cudaMemcpyDeviceToHost));
    return value;
}

#endif
