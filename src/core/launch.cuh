/* Launching kernels on a context's stream. */
#ifndef SHEAF_CORE_LAUNCH_CUH
#define SHEAF_CORE_LAUNCH_CUH

#include <cuda_runtime.h>

#include "core/context.h"
#include "sheaf/kernel.h"

enum { WARP = SHEAF_WARP_SIZE };
#define ALL_LANES SHEAF_ALL_LANES

static inline cudaStream_t sheaf_stream(const sheaf_gpu *gpu) {
    return (cudaStream_t)gpu->stream;
}

struct launch_shape {
    int64_t threads; /* At least this many run, in whole blocks. */
    int block;
    size_t shared_bytes; /* Dynamic. */
    /* Lets it start while the kernel ahead still runs, which hides the gap between the two. It must
     * call await_previous_kernel before it touches what that one does. */
    bool early;
};

template <class... Parameters, class... Arguments>
static inline sheaf_status sheaf_launch_as(sheaf_context *ctx, void (*kernel)(Parameters...),
                                           launch_shape shape, Arguments... arguments) {
    if (!shape.threads)
        return SHEAF_OK;
    cudaLaunchAttribute early = {};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3((unsigned)sheaf_ceil_div(shape.threads, shape.block));
    config.blockDim = dim3((unsigned)shape.block);
    config.dynamicSmemBytes = shape.shared_bytes;
    config.stream = sheaf_stream(ctx->gpu);
    config.attrs = &early;
    config.numAttrs = shape.early && ctx->gpu->starts_early;
    return sheaf_gpu_status(cudaLaunchKernelEx(&config, kernel, arguments...), &ctx->error);
}

template <class Kernel, class... Arguments>
static inline sheaf_status sheaf_launch(sheaf_context *ctx, Kernel kernel, int64_t threads,
                                        int block, Arguments... arguments) {
    return sheaf_launch_as(ctx, kernel, {threads, block, 0, false}, arguments...);
}

template <class Kernel, class... Arguments>
static inline sheaf_status sheaf_launch_early(sheaf_context *ctx, Kernel kernel, int64_t threads,
                                              int block, Arguments... arguments) {
    return sheaf_launch_as(ctx, kernel, {threads, block, 0, true}, arguments...);
}

SHEAF_INLINE void await_previous_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
}

/* An early kernel behind this one starts once every block has called this, or has ended. */
SHEAF_INLINE void admit_next_kernel() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/* The blocks for a sheaf_for_each: at least one, and enough that none idles long at the end. */
static inline int64_t sheaf_blocks_to_read(const sheaf_context *ctx, size_t bytes, int block) {
    enum { MOST_PER_PROCESSOR = 32 };
    return sheaf_least((int64_t)(bytes / sheaf_tile_items<char>((unsigned)block)) + 1,
                       (int64_t)ctx->gpu->processors * MOST_PER_PROCESSOR);
}

SHEAF_INLINE int64_t grid_thread() {
    return (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
}

SHEAF_INLINE int32_t grid_warp() {
    return (int32_t)(blockIdx.x * (blockDim.x / WARP) + threadIdx.x / WARP);
}

/* This warp's number in its block of WARPS. The shuffle shows the compiler that all lanes agree,
 * which lets it use scalar registers and drop its checks for divergence. */
template <int WARPS>
SHEAF_INLINE int block_warp() {
    return __shfl_sync(ALL_LANES, (int)(threadIdx.x / WARP), 0);
}

/* How many of the lanes below this one are in `lanes`. */
SHEAF_INLINE int rank_in(uint32_t lanes) {
    return __popc(sheaf_detail::lanes_below(lanes));
}

/* The highest of some bits, or -1; and those below `bit`, taken modulo 32. Each is one instruction,
 * which the compiler does not always find. The lowest bit would take two. */
#ifdef SHEAF_STANDIN
SHEAF_INLINE int highest_bit(uint32_t bits) {
    return sheaf_detail::highest_lane(bits);
}

SHEAF_INLINE uint32_t bits_below(uint32_t bits, int bit) {
    return bits & ((1u << (bit & 31)) - 1);
}

SHEAF_INLINE void prefetch_sector(const void *) {}
#else
SHEAF_INLINE int highest_bit(uint32_t bits) {
    int highest;
    asm("bfind.u32 %0, %1;" : "=r"(highest) : "r"(bits));
    return highest;
}

SHEAF_INLINE uint32_t bits_below(uint32_t bits, int bit) {
    asm("szext.wrap.u32 %0, %0, %1;" : "+r"(bits) : "r"(bit));
    return bits;
}

/* Each lane may ask for a different one to be brought into L2. */
SHEAF_INLINE void prefetch_sector(const void *at) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(at));
}
#endif

/* Removes the highest bit from a set, and returns its number. */
SHEAF_INLINE int take_highest(uint32_t *bits) {
    int highest = highest_bit(*bits);
    *bits = bits_below(*bits, highest);
    return highest;
}

#endif
