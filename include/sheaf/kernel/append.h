/* Bounded append: threads reserve slots in a buffer of fixed capacity, and the totals say exactly
 * how many were stored and how many were needed. A reservation only hands out indices, so it can
 * fill any record type, or several arrays.
 *
 * The counter is relaxed: it does not publish the records. Read them after the kernel ends. */
#ifndef SHEAF_KERNEL_APPEND_H
#define SHEAF_KERNEL_APPEND_H

#include "base.h"

#ifdef __CUDACC__
#include "atomic.h"
#include "block.h"
#else
#include "cpu.h"
#endif

/* The counters behind an append. All zero bytes is empty. */
typedef struct sheaf_tally {
    uint64_t needed; /* Slots asked for, whether they fitted or not. */
    uint64_t unused; /* Slots left at the end by the one request that ran over the capacity. */
} sheaf_tally;

/* Passed to kernels by value. */
typedef struct sheaf_append {
    sheaf_tally *tally; /* In the memory of the threads that append. */
    uint64_t capacity;  /* In records. */
} sheaf_append;

/* Once appending is over: slots 0 to stored - 1 were each handed out once, and no others. */
SHEAF_ANYWHERE_ uint64_t sheaf_stored(sheaf_tally tally, uint64_t capacity) {
    return tally.needed <= capacity ? tally.needed : capacity - tally.unused;
}

/* The counter never goes back, so requests get disjoint ranges, and at most one of them has the
 * end of the buffer inside it. */
SHEAF_INLINE bool sheaf_fits_(sheaf_append append, uint64_t start, uint64_t count) {
    if (count == 0 || start >= append.capacity)
        return false;
    if (count <= append.capacity - start)
        return true;
    append.tally->unused = append.capacity - start;
    return false;
}

/* Asks for `count` consecutive slots, with one atomic. Returns true if the caller must now fill
 * them all, from *start on; false if count is 0 or they do not all fit. Safe anywhere. */
SHEAF_INLINE bool sheaf_reserve(sheaf_append append, uint64_t count, uint64_t *start) {
    *start = count ? sheaf_atomic_add(&append.tally->needed, count) : 0;
    return sheaf_fits_(append, *start, count);
}

/* The same, with one atomic for the lanes that happen to arrive together. Safe anywhere: in
 * branches and loops, in partial warps, and where lanes append to different buffers. */
SHEAF_INLINE bool sheaf_reserve_warp(sheaf_append append, uint64_t count, uint64_t *start) {
#ifdef __CUDACC__
    using namespace sheaf_detail;
    const unsigned lanes = __match_any_sync(__activemask(), (unsigned long long)append.tally);
    uint64_t before, total;
    if (__all_sync(lanes, count <= 1)) {
        const unsigned asking = __ballot_sync(lanes, count != 0);
        before = __popc(lanes_below(asking));
        total = __popc(asking);
    } else {
        before = sheaf_warp_scan(count, &total, lanes);
    }
    const int leader = highest_lane(lanes);
    uint64_t base = 0;
    if ((int)sheaf_lane() == leader && total)
        base = sheaf_atomic_add(&append.tally->needed, total);
    *start = __shfl_sync(lanes, base, leader) + before;
    return sheaf_fits_(append, *start, count);
#else
    return sheaf_reserve(append, count, start);
#endif
}

/* The same, with one atomic for the block, whose slots are consecutive, in thread order.
 * Every thread of the block must call it, with the same append; count may be 0. */
SHEAF_INLINE bool sheaf_reserve_block(sheaf_append append, uint64_t count, uint64_t *start) {
#ifdef __CUDACC__
    uint64_t total;
    *start = sheaf_detail::scan_threads(count, &total, [=](uint64_t sum) {
        return sum ? sheaf_atomic_add(&append.tally->needed, sum) : 0;
    });
    return sheaf_fits_(append, *start, count);
#else
    return sheaf_reserve(append, count, start);
#endif
}

#endif
