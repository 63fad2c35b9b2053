/* CUDA(call) ends the program if the call fails. */
#ifndef BENCH_CUDA_CALL_H
#define BENCH_CUDA_CALL_H

#include "support/host.h"

#include <cuda_runtime_api.h>

#define CUDA(call)                                                                                 \
    do {                                                                                           \
        cudaError_t status_ = (call);                                                              \
        if (status_ != cudaSuccess)                                                                \
            die("%s: %s", #call, cudaGetErrorString(status_));                                     \
    } while (0)

#endif
