/* A host stand-in for CUDA: kernels compile as C++ and run with a fiber for each thread.
 *
 * Several blocks are alive at once, and threads switch in a seeded random order at every atomic,
 * barrier and warp operation. Fresh shared and device memory holds garbage. A deadlock, a
 * divergent barrier or a wrong lane mask is described on stderr and fails the launch. Memory is
 * sequentially consistent and streams run at once, so a missing fence or wait shows only on a GPU.
 *
 * Launch with cudaLaunchKernelEx. The environment variable SHEAF_STANDIN_SEED picks the seed. */
#ifndef SHEAF_STANDIN_CUDA_RUNTIME_H
#define SHEAF_STANDIN_CUDA_RUNTIME_H

/* The standard library uses __noinline__ itself, so it comes before the macro of that name. */
#include <math.h>
#include <memory>
#include <stdlib.h>
#include <string>

#ifndef SHEAF_STANDIN
#define SHEAF_STANDIN 900 /* The architecture imitated, in the form of __CUDA_ARCH__. */
#endif

#define __CUDACC__ 1
#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __launch_bounds__(...)
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ thread_local /* See shared_memory.cpp. */

#include <standin/atomics.h>
#include <standin/intrinsics.h>
#include <standin/runtime.h>
#include <standin/sync.h>

#endif
