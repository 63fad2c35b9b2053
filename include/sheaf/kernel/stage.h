/* Staged append: a block gathers records in shared memory, then takes one reservation for them all
 * and writes them out in whole cache lines. Each record counts as a request for one slot.
 *
 *     __shared__ SHEAF_STAGE(hit, 1024) stage;
 *     sheaf_stage_begin(&stage, append, hits);    all threads
 *     sheaf_stage_push(&stage, record);           any thread, any number of times
 *     sheaf_stage_flush(&stage);                  all threads; at least once, after the last push
 *
 * A push to a full stage is slower, but not lost. */
#ifndef SHEAF_KERNEL_STAGE_H
#define SHEAF_KERNEL_STAGE_H

#include "append.h"

/* Reserves `count` slots, and returns how many of them, from *start on, are inside the buffer. */
SHEAF_INLINE uint32_t sheaf_reserve_some_(sheaf_append append, uint32_t count, uint64_t *start) {
    *start = count ? sheaf_atomic_add(&append.tally->needed, count) : 0;
    const uint64_t room = *start < append.capacity ? append.capacity - *start : 0;
    return count < room ? count : (uint32_t)room;
}

#ifdef __CUDACC__

#define SHEAF_STAGE(T, size) sheaf_detail::stage<T, (size)>

namespace sheaf_detail {

template <class T, uint32_t Size>
struct stage {
    sheaf_append append;
    T *records;
    uint64_t start;   /* Where the flush under way writes, */
    uint32_t fitting; /* and how many records. */
    uint32_t pushed;  /* May pass Size. */
    T items[Size];
};

/* Copies with `threads` threads, of which this is `thread`. They are offset so that each warp
 * writes one aligned run. */
template <class Unit>
SHEAF_INLINE void write_units(void *to, const void *from, int count, int thread, int threads) {
    int i = thread - (int)((uint64_t)to / sizeof(Unit) % SHEAF_WARP_SIZE);
#pragma unroll 4
    for (; i < count; i += threads)
        if (i >= 0)
            static_cast<Unit *>(to)[i] = static_cast<const Unit *>(from)[i];
}

template <class T>
SHEAF_INLINE void write_lines(T *to, const T *from, unsigned count, unsigned thread,
                              unsigned threads) {
    const int bytes = (int)(count * sizeof(T));
    if constexpr (alignof(T) >= sizeof(uint32_t))
        write_units<uint32_t>(to, from, bytes / 4, (int)thread, (int)threads);
    else
        write_units<unsigned char>(to, from, bytes, (int)thread, (int)threads);
}

/* Out of line, to keep the loops that push short. */
template <class T, uint32_t Size>
__device__ __noinline__ void push_past_stage(stage<T, Size> *full, T record) {
    sheaf_atomic_min(&full->pushed, Size, SHEAF_IN_BLOCK); /* So that it never wraps. */
    uint64_t slot;
    if (sheaf_reserve_warp(full->append, 1, &slot))
        full->records[slot] = record;
}

} // namespace sheaf_detail

template <class T, uint32_t Size>
SHEAF_INLINE void sheaf_stage_begin(sheaf_detail::stage<T, Size> *stage, sheaf_append append,
                                    T *records) {
    if (sheaf_thread() == 0) {
        stage->append = append;
        stage->records = records;
        stage->pushed = 0;
    }
    __syncthreads();
}

template <class T, uint32_t Size>
SHEAF_INLINE void sheaf_stage_push(sheaf_detail::stage<T, Size> *stage,
                                   sheaf_detail::same<T> record) {
    /* The compiler merges a warp's increments of one address into one atomic. */
    const uint32_t slot = sheaf_atomic_add(&stage->pushed, 1, SHEAF_IN_BLOCK);
    if (slot < Size)
        stage->items[slot] = record;
    else
        sheaf_detail::push_past_stage(stage, record);
}

template <class T, uint32_t Size>
SHEAF_INLINE void sheaf_stage_flush(sheaf_detail::stage<T, Size> *stage) {
    using namespace sheaf_detail;
    __syncthreads(); /* All pushes are in. */
    if (sheaf_thread() == 0) {
        stage->fitting =
            sheaf_reserve_some_(stage->append, min(stage->pushed, Size), &stage->start);
        stage->pushed = 0;
    }
    __syncthreads(); /* All know where to write. */
    if (stage->fitting)
        write_lines(stage->records + stage->start, stage->items, stage->fitting, sheaf_thread(),
                    sheaf_thread_count());
    __syncthreads(); /* The items may be overwritten. */
}

#else /* On CPU threads the stage is a local variable, and flushes itself when it is full. */

typedef struct sheaf_stage_head_ {
    sheaf_append append;
    uint32_t pushed;
} sheaf_stage_head_;

SHEAF_INLINE void sheaf_stage_write_(sheaf_stage_head_ *head, void *records, const void *items,
                                     size_t item_bytes) {
    uint64_t start;
    const uint32_t fitting = sheaf_reserve_some_(head->append, head->pushed, &start);
    if (fitting)
        memcpy((char *)records + start * item_bytes, items, fitting * item_bytes);
    head->pushed = 0;
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type.
#define SHEAF_STAGE(T, size)                                                                       \
    struct {                                                                                       \
        sheaf_stage_head_ head;                                                                    \
        T *records;                                                                                \
        T items[size];                                                                             \
    }
// NOLINTEND(bugprone-macro-parentheses)

/* These evaluate `stage` more than once. */
#define sheaf_stage_begin(stage, to, array)                                                        \
    ((void)((stage)->head.append = (to), (stage)->head.pushed = 0, (stage)->records = (array)))

#define sheaf_stage_flush(stage)                                                                   \
    sheaf_stage_write_(&(stage)->head, (stage)->records, (stage)->items, sizeof *(stage)->items)

#define sheaf_stage_push(stage, ...)                                                               \
    ((stage)->items[(stage)->head.pushed] = (__VA_ARGS__),                                         \
     ++(stage)->head.pushed == sizeof(stage)->items / sizeof *(stage)->items                       \
         ? sheaf_stage_flush(stage)                                                                \
         : (void)0)

#endif
#endif
