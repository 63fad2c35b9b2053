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

/* Queues at least `threads` threads, in whole blocks with this much dynamic shared memory. */
template <class... Parameters, class... Arguments>
static inline sheaf_status sheaf_launch_sharing(sheaf_context *ctx, void (*kernel)(Parameters...),
                                                int64_t threads, int block, size_t shared_bytes,
                                                Arguments... arguments) {
    if (!threads)
        return SHEAF_OK;
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3((unsigned)sheaf_ceil_div(threads, block));
    config.blockDim = dim3((unsigned)block);
    config.dynamicSmemBytes = shared_bytes;
    config.stream = sheaf_stream(ctx->gpu);
    return sheaf_gpu_status(cudaLaunchKernelEx(&config, kernel, arguments...), &ctx->error);
}

template <class Kernel, class... Arguments>
static inline sheaf_status sheaf_launch(sheaf_context *ctx, Kernel kernel, int64_t threads,
                                        int block, Arguments... arguments) {
    return sheaf_launch_sharing(ctx, kernel, threads, block, 0, arguments...);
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

/* Removes the highest bit from a set that is not empty, and returns its number. The hardware finds
 * the highest in one instruction and the lowest in two. */
SHEAF_INLINE int take_highest(uint32_t *bits) {
    int highest = 31 - __clz((int)*bits);
    *bits ^= 1u << highest;
    return highest;
}

#endif
