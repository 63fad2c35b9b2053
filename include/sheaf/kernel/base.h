/* What every part of sheaf/kernel.h needs. Names that end in an underscore, and the namespace
 * sheaf_detail, are private. */
#ifndef SHEAF_KERNEL_BASE_H
#define SHEAF_KERNEL_BASE_H

#ifdef __CUDACC_RTC__
/* NVRTC has no standard headers. These agree with <cuda/std/cstdint>, so both may be used. */
typedef int int32_t;
typedef unsigned uint32_t;
typedef long long int64_t;
typedef unsigned long long uint64_t;
#else
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#endif

/* SHEAF_INLINE marks a function for kernels or, without CUDA's compiler, for CPU threads. */
#ifdef __CUDACC__
#define SHEAF_INLINE static __device__ __forceinline__
#define SHEAF_ANYWHERE_ static __host__ __device__ __forceinline__
#else
#define SHEAF_INLINE static inline
#define SHEAF_ANYWHERE_ static inline
#endif

/* Flags for the optional last argument of an atomic, and for sheaf_fence. With none, an atomic is
 * relaxed: indivisible for all threads of the device, but it orders no other memory. */
enum {
    SHEAF_ACQUIRE = 1, /* What follows sees all that came before the release that this reads. */
    SHEAF_RELEASE = 2, /* Publishes this thread's earlier writes, and those it has seen. */
    SHEAF_IN_BLOCK = 4 /* Only this block takes part. Says nothing to other blocks. */
};

/* The index of an arg-min or arg-max over nothing. Every byte of it is 0xff. */
#define SHEAF_NO_INDEX (~(uint64_t)0)

#endif
