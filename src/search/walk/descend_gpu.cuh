/* The order of every walk on the GPU: one warp searches for a group of up to 32 queries, depth
 * first, with a lane for each child box. A walk has these steps, and hands its hits to a sink.
 *
 *     visit(search, walk, sink, level, parent)           Which of the children to enter.
 *     next_child(search, walk, level, parent, &children) Removes the one to enter next.
 *     scan_leaves(search, walk, sink, first, leaves)     Tests their points. */
#ifndef SHEAF_SEARCH_WALK_DESCEND_GPU_CUH
#define SHEAF_SEARCH_WALK_DESCEND_GPU_CUH

#include "search/walk/search_gpu.cuh"

/* Starts on level `top`, and gives scan_leaves the nodes of level `bottom`. */
template <class Walk, class Sink>
SHEAF_INLINE void descend(const gpu_search &search, Walk *w, Sink *sink, int top, int bottom) {
    /* The stack: lane l keeps the nodes of level l that are still to be entered. */
    uint32_t pending = 0;
    int level = top;
    for (int32_t parent = 0;; level--) {
        uint32_t enter = visit(search, w, sink, level, parent);
        if (level == bottom && enter) {
            scan_leaves(search, w, sink, parent * WARP, enter);
            enter = 0;
        }
        while (!enter && level < top) {
            parent >>= WARP_BITS;
            enter = __shfl_sync(ALL_LANES, pending, ++level);
        }
        if (!enter)
            break;
        parent = parent * WARP + next_child(search, w, level, parent, &enter);
        pending = (int)sheaf_lane() == level ? enter : pending;
    }
}

template <class Walk, class Sink>
SHEAF_INLINE void descend(const gpu_search &search, Walk *w, Sink *sink) {
    descend(search, w, sink, search.tree.levels.count - 1, 0);
}

#endif
