/* CUDA's side of failing.h. */
#include "failing.h"

#include <cuda_runtime.h>

extern "C" cudaError_t failing_cudaMallocAsync(void **block, size_t bytes, cudaStream_t stream) {
    return allocation_fails() ? cudaErrorMemoryAllocation : cudaMallocAsync(block, bytes, stream);
}

extern "C" cudaError_t failing_cudaMallocHost(void **block, size_t bytes) {
    return allocation_fails() ? cudaErrorMemoryAllocation : cudaMallocHost(block, bytes);
}

extern "C" cudaError_t failing_cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
    return allocation_fails() ? cudaErrorMemoryAllocation : cudaEventCreateWithFlags(event, flags);
}

extern "C" cudaError_t failing_cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
    return allocation_fails() ? cudaErrorMemoryAllocation
                              : cudaStreamCreateWithFlags(stream, flags);
}
