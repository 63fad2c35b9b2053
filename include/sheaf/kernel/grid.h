/* One result from all blocks of a grid, in three ways. Every thread passes its own value, and all
 * threads of a block must make the call. */
#ifndef SHEAF_KERNEL_GRID_H
#define SHEAF_KERNEL_GRID_H

#include "atomic.h"
#include "block.h"

/* 1. One atomic a block. The caller sets the starting value and reads the result after the kernel.
 * A float sum varies from run to run. */

template <class T>
SHEAF_INLINE void sheaf_grid_sum(T *total, sheaf_detail::same<T> value) {
    value = sheaf_block_sum(value);
    if (sheaf_thread() == 0)
        sheaf_atomic_add(total, value);
}

template <class T>
SHEAF_INLINE void sheaf_grid_min(T *least, sheaf_detail::same<T> value) {
    value = sheaf_block_min(value);
    if (sheaf_thread() == 0)
        sheaf_atomic_min(least, value);
}

template <class T>
SHEAF_INLINE void sheaf_grid_max(T *greatest, sheaf_detail::same<T> value) {
    value = sheaf_block_max(value);
    if (sheaf_thread() == 0)
        sheaf_atomic_max(greatest, value);
}

namespace sheaf_detail {

/* A value and a 64-bit index do not fit one atomic, so only the index is kept, and its value is
 * looked up again. */
template <class T, class Op>
SHEAF_INLINE void grid_arg(uint64_t *best, const T *values, uint64_t index, Op op) {
    const auto entry = [=](uint64_t i) {
        return sheaf_indexed<T>{i == SHEAF_NO_INDEX ? T(0) : values[i], i};
    };
    const sheaf_indexed<T> ours = sheaf_block_reduce(entry(index), op);
    if (sheaf_thread() == 0)
        sheaf_atomic_update(
            best, [=](uint64_t held, uint64_t) { return op(entry(held), ours).index; }, 0);
}

} // namespace sheaf_detail

/* Leaves in *best the offered index with the least values[index], the lowest among equals. *best
 * starts as SHEAF_NO_INDEX, which is also how a thread offers nothing. `values` must not change
 * during the kernel. */
template <class T>
SHEAF_INLINE void sheaf_grid_argmin(uint64_t *best, const T *values, uint64_t index) {
    sheaf_detail::grid_arg(best, values, index, sheaf_min_op());
}

template <class T>
SHEAF_INLINE void sheaf_grid_argmax(uint64_t *best, const T *values, uint64_t index) {
    sheaf_detail::grid_arg(best, values, index, sheaf_max_op());
}

/* 2. No atomics. The first kernel writes one part for each block; `parts` need not be cleared. */
template <class T, class Op>
SHEAF_INLINE void sheaf_grid_part(T *parts, sheaf_detail::same<T> value, Op op) {
    value = sheaf_block_reduce(value, op);
    if (sheaf_thread() == 0)
        parts[sheaf_block()] = value;
}

/* A block of a later kernel combines `count` parts, at least one, and each of its threads gets the
 * result. The order is fixed by the launch shapes, so float sums repeat bit for bit. */
template <class T, class Op>
SHEAF_INLINE T sheaf_grid_finish(const T *parts, uint64_t count, Op op) {
    const unsigned threads = count < sheaf_thread_count() ? (unsigned)count : sheaf_thread_count();
    T value = parts[sheaf_thread() < threads ? sheaf_thread() : 0];
    for (uint64_t i = sheaf_thread() + sheaf_thread_count(); i < count; i += sheaf_thread_count())
        value = op(value, parts[i]);
    return sheaf_detail::reduce_threads(value, op, threads);
}

/* 3. Both steps in one launch. The last block to get here writes *result and returns true; it sees
 * the result, and whatever any block wrote before its call. No block waits for another. *arrivals
 * must be zero at launch, and is zero again afterwards. */
template <class T, class Op>
SHEAF_INLINE bool sheaf_grid_reduce(T *result, sheaf_detail::same<T> value, Op op, T *parts,
                                    uint64_t *arrivals) {
    sheaf_grid_part(parts, value, op);
    /* The release publishes this block's part; the acquire and the barrier pass all the others on
     * to the threads of the last block. */
    const bool is_last =
        sheaf_thread() == 0 &&
        sheaf_atomic_add(arrivals, 1, SHEAF_ACQUIRE | SHEAF_RELEASE) == sheaf_block_count() - 1;
    if (!__syncthreads_or(is_last))
        return false;
    value = sheaf_grid_finish(parts, sheaf_block_count(), op);
    if (sheaf_thread() == 0) {
        *result = value;
        sheaf_atomic_store(arrivals, 0);
    }
    __syncthreads();
    return true;
}

#endif
