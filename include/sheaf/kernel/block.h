/* Reductions and scans over a block of any size and shape. Every thread of the block must make the
 * call, which acts as __syncthreads. Calls may follow each other with nothing in between. */
#ifndef SHEAF_KERNEL_BLOCK_H
#define SHEAF_KERNEL_BLOCK_H

#include "warp.h"

/* This thread's place in its block, with x running fastest: the order of scans. */
SHEAF_INLINE unsigned sheaf_thread() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

SHEAF_INLINE unsigned sheaf_thread_count() {
    return blockDim.x * blockDim.y * blockDim.z;
}

/* This block's place in its grid, with x running fastest. */
SHEAF_INLINE uint64_t sheaf_block() {
    return ((uint64_t)blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
}

SHEAF_INLINE uint64_t sheaf_block_count() {
    return (uint64_t)gridDim.x * gridDim.y * gridDim.z;
}

namespace sheaf_detail {

/* `count` is at least 1. */
SHEAF_INLINE unsigned first_lanes(unsigned count) {
    return count >= SHEAF_WARP_SIZE ? SHEAF_ALL_LANES : (1U << count) - 1;
}

SHEAF_INLINE unsigned warp_index() {
    return sheaf_thread() / SHEAF_WARP_SIZE;
}

SHEAF_INLINE unsigned warp_count() {
    return (sheaf_thread_count() + SHEAF_WARP_SIZE - 1) / SHEAF_WARP_SIZE;
}

/* The lanes of this warp that are among the block's first `threads` threads. */
SHEAF_INLINE unsigned own_lanes(unsigned threads) {
    return first_lanes(threads - warp_index() * SHEAF_WARP_SIZE);
}

/* Warps write `parts` before the first barrier and the first warp reads them before the second.
 * It writes `results` between the barriers, and all read them before the next call's first. So no
 * call can overwrite what another still needs, and none takes a third barrier. */
template <class T>
struct block_scratch {
    T parts[SHEAF_WARP_SIZE];
    T results[SHEAF_WARP_SIZE];
    T total;
};

template <class T>
SHEAF_INLINE block_scratch<T> &scratch_for() {
    __shared__ block_scratch<T> scratch;
    return scratch;
}

/* Reduces the values of the first `threads` threads, so that no op needs a neutral value. */
template <class T, class Op>
SHEAF_INLINE T reduce_threads(T value, Op op, unsigned threads) {
    block_scratch<T> &scratch = scratch_for<T>();
    const unsigned warps = (threads + SHEAF_WARP_SIZE - 1) / SHEAF_WARP_SIZE;
    if (sheaf_thread() < threads) {
        value = sheaf_warp_reduce(value, op, own_lanes(threads));
        if (sheaf_lane() == 0)
            scratch.parts[warp_index()] = value;
    }
    __syncthreads();
    if (sheaf_thread() < warps) {
        value = sheaf_warp_reduce(scratch.parts[sheaf_lane()], op, first_lanes(warps));
        if (sheaf_lane() == 0)
            scratch.total = value;
    }
    __syncthreads();
    return scratch.total;
}

/* An exclusive scan that starts from base(total), which one thread works out. */
template <class T, class Base>
SHEAF_INLINE T scan_threads(T value, T *total, Base base) {
    block_scratch<T> &scratch = scratch_for<T>();
    T sum;
    const T in_warp = sheaf_warp_scan(value, &sum, own_lanes(sheaf_thread_count()));
    if (sheaf_lane() == 0)
        scratch.parts[warp_index()] = sum;
    __syncthreads();
    if (warp_index() == 0) {
        const unsigned lane = sheaf_lane(), lanes = first_lanes(sheaf_thread_count());
        const T before =
            sheaf_warp_scan(lane < warp_count() ? scratch.parts[lane] : 0, &sum, lanes);
        T start = 0;
        if (lane == 0) {
            scratch.total = sum;
            start = base(sum);
        }
        scratch.results[lane] = sheaf_sum_op()(__shfl_sync(lanes, start, 0), before);
    }
    __syncthreads();
    *total = scratch.total;
    return sheaf_sum_op()(scratch.results[warp_index()], in_warp);
}

} // namespace sheaf_detail

/* Combines the threads' values in a fixed order, and gives every thread the result. T is any plain
 * type; `op` must be associative and commutative. */
template <class T, class Op>
SHEAF_INLINE T sheaf_block_reduce(T value, Op op) {
    return sheaf_detail::reduce_threads(value, op, sheaf_thread_count());
}

template <class T>
SHEAF_INLINE T sheaf_block_sum(T value) {
    return sheaf_block_reduce(value, sheaf_sum_op());
}

template <class T>
SHEAF_INLINE T sheaf_block_min(T value) {
    return sheaf_block_reduce(value, sheaf_min_op());
}

template <class T>
SHEAF_INLINE T sheaf_block_max(T value) {
    return sheaf_block_reduce(value, sheaf_max_op());
}

/* The least value and its index, the lowest among equals. A thread with nothing to offer passes
 * SHEAF_NO_INDEX. */
template <class T>
SHEAF_INLINE sheaf_indexed<T> sheaf_block_argmin(T value, uint64_t index) {
    return sheaf_block_reduce(sheaf_indexed<T>{value, index}, sheaf_min_op());
}

template <class T>
SHEAF_INLINE sheaf_indexed<T> sheaf_block_argmax(T value, uint64_t index) {
    return sheaf_block_reduce(sheaf_indexed<T>{value, index}, sheaf_max_op());
}

/* Returns the sum over the earlier threads, and gives every thread the sum over all in *total. */
template <class T>
SHEAF_INLINE T sheaf_block_scan(T value, T *total) {
    return sheaf_detail::scan_threads(value, total, [](T) { return T(0); });
}

#endif
