/* The few instructions that CUDA C has no function for. The tests' host stand-in for CUDA brings
 * its own forms of them, and names the architecture that it imitates. */
#ifndef SHEAF_KERNEL_PTX_H
#define SHEAF_KERNEL_PTX_H

#include "base.h"

#ifdef SHEAF_STANDIN
#include <standin/ptx.h>
#else

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define SHEAF_HAS_REDUX_
#endif

namespace sheaf_detail {

SHEAF_INLINE unsigned lane_id() {
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    __builtin_assume(lane < 32);
    return lane;
}

SHEAF_INLINE unsigned lower_lanes() {
    unsigned lanes;
    asm("mov.u32 %0, %%lanemask_lt;" : "=r"(lanes));
    return lanes;
}

/* Cheaper than __threadfence, which also puts all fences in one total order. */
SHEAF_INLINE void fence_device() {
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
}

SHEAF_INLINE void fence_block() {
    asm volatile("fence.acq_rel.cta;" ::: "memory");
}

SHEAF_INLINE unsigned load_relaxed(const unsigned *word) {
    unsigned value;
    asm volatile("ld.relaxed.gpu.b32 %0, [%1];" : "=r"(value) : "l"(word) : "memory");
    return value;
}

SHEAF_INLINE unsigned long long load_relaxed(const unsigned long long *word) {
    unsigned long long value;
    asm volatile("ld.relaxed.gpu.b64 %0, [%1];" : "=l"(value) : "l"(word) : "memory");
    return value;
}

SHEAF_INLINE void store_relaxed(unsigned *word, unsigned value) {
    asm volatile("st.relaxed.gpu.b32 [%0], %1;" ::"l"(word), "r"(value) : "memory");
}

SHEAF_INLINE void store_relaxed(unsigned long long *word, unsigned long long value) {
    asm volatile("st.relaxed.gpu.b64 [%0], %1;" ::"l"(word), "l"(value) : "memory");
}

/* Asks for a range of global memory to be brought into L2. A whole warp calls
 * it. Whole 16-byte units are enough. */
SHEAF_INLINE void prefetch(const void *from, unsigned bytes) {
    const uint64_t begin = ((uint64_t)from + 15) / 16 * 16,
                   end = ((uint64_t)from + bytes) / 16 * 16;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    if (lane_id() == 0 && begin < end)
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(begin),
                     "r"((unsigned)(end - begin)));
#else
    for (uint64_t at = begin + 64 * lane_id(); at < end; at += 64 * 32)
        asm volatile("prefetch.global.L2 [%0];" ::"l"(at));
#endif
}

} // namespace sheaf_detail
#endif
#endif
