/* Reading an array at the speed of memory, which takes 16-byte loads with several in flight. */
#ifndef SHEAF_KERNEL_FOR_EACH_H
#define SHEAF_KERNEL_FOR_EACH_H

#include "block.h"

namespace sheaf_detail {

constexpr unsigned LOAD_BYTES = 16, LOADS = 4, THREAD_BYTES = LOADS * LOAD_BYTES;

template <class T>
constexpr unsigned ITEMS_PER_THREAD = sizeof(T) < THREAD_BYTES ? THREAD_BYTES / sizeof(T) : 1;

/* A whole tile that starts on a 16-byte boundary. All loads are issued before the first visit. A
 * tile that is `Capped` may have fewer loads than the threads could make. */
template <bool Capped, class T, class Visit>
SHEAF_INLINE void visit_wide(const T *items, uint64_t first, unsigned tile, Visit &visit) {
    constexpr unsigned PER_LOAD = LOAD_BYTES / sizeof(T);
    const uint4 *source = reinterpret_cast<const uint4 *>(items + first);
    uint4 loaded[LOADS] = {};
#pragma unroll
    for (unsigned load = 0; load < LOADS; load++) {
        const unsigned at = load * sheaf_thread_count() + sheaf_thread();
        if (!Capped || at < tile / PER_LOAD)
            loaded[load] = source[at];
    }
#pragma unroll
    for (unsigned load = 0; load < LOADS; load++) {
        const unsigned at = load * sheaf_thread_count() + sheaf_thread();
        if (Capped && at >= tile / PER_LOAD)
            break;
        T unpacked[PER_LOAD];
        memcpy(unpacked, &loaded[load], LOAD_BYTES);
#pragma unroll
        for (unsigned k = 0; k < PER_LOAD; k++)
            visit(unpacked[k], first + at * PER_LOAD + k);
    }
}

template <bool Capped, class T, class Visit>
SHEAF_INLINE void visit_range(const T *items, uint64_t first, uint64_t end, unsigned tile,
                              Visit &visit) {
    if constexpr (LOAD_BYTES % sizeof(T) == 0) {
        if (end - first == tile && (uint64_t)(items + first) % LOAD_BYTES == 0)
            return visit_wide<Capped>(items, first, tile, visit);
    }
#pragma unroll 1
    for (uint64_t i = first + sheaf_thread(); i < end; i += sheaf_thread_count())
        visit(items[i], i);
}

template <bool Capped, class T, class Visit, class AfterTile>
SHEAF_INLINE void visit_tiles(const T *items, uint64_t n, unsigned tile, Visit &visit,
                              AfterTile after_tile) {
    /* The first tile is short by this many items, so that the others are aligned. */
    const uint64_t skew = LOAD_BYTES % sizeof(T) ? 0 : (uint64_t)items % LOAD_BYTES / sizeof(T);
    for (uint64_t at = sheaf_block() * tile; at < n + skew; at += sheaf_block_count() * tile) {
        const uint64_t end = at + tile - skew;
        visit_range<Capped>(items, at ? at - skew : 0, end < n ? end : n, tile, visit);
        after_tile();
    }
}

} // namespace sheaf_detail

/* The most items that a block of `threads` visits in one tile: 64 bytes of them for each thread. */
template <class T>
SHEAF_ANYWHERE_ constexpr unsigned sheaf_tile_items(unsigned threads) {
    return threads * sheaf_detail::ITEMS_PER_THREAD<T>;
}

/* Calls visit(items[i], i) once for each i below n, in some thread of the grid. Any launch shape
 * and any alignment will do: blocks take tiles in turn. A thread sees its indices in rising order.
 * `visit` runs in divergent code. `after_tile` is called by the whole block after each of its
 * tiles, so it may use barriers. */
template <class T, class Visit, class AfterTile>
SHEAF_INLINE void sheaf_for_each(const T *items, uint64_t n, Visit visit, AfterTile after_tile) {
    sheaf_detail::visit_tiles<false>(items, n, sheaf_tile_items<T>(sheaf_thread_count()), visit,
                                     after_tile);
}

template <class T, class Visit>
SHEAF_INLINE void sheaf_for_each(const T *items, uint64_t n, Visit visit) {
    sheaf_for_each(items, n, visit, [] {});
}

#endif
