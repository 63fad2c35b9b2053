/* The GPU's traversal: one warp searches for a group of up to 32 queries, depth first, with a lane
 * for each child box. Its parameters are a walk, which knows the shape of the queries, and a sink,
 * which uses their hits. A walk has:
 *
 *     visit(search, walk, sink, level, parent)           Which of the children to enter.
 *     next_child(search, walk, level, parent, &children) Removes the one to enter next.
 *     scan_leaves(search, walk, sink, first, leaves)     Tests their points.
 *
 * The whole warp calls a sink:
 *
 *     sink_hits(sink, mask, tag)  This lane's query matches the candidates of the lanes in `mask`.
 *     sink_run(sink, run, mine)   If `mine`, it matches a run. Only where TAKES_RUNS.
 *     sink_twig(sink, twig, mine) If `mine`, it matches a twig. Only where TAKES_WHOLE_TWIGS.
 *     sink_image(sink, image)     The hits that follow are of this image.
 *
 * Equal balls make runs only for a sink that TAKES_WHOLE_NODES, and in a plain search they give it
 * only a count, by sink_whole. For other sinks, the order of a query's hits does not depend on the
 * other lanes. */
#ifndef SHEAF_SEARCH_WALK_DESCEND_GPU_CUH
#define SHEAF_SEARCH_WALK_DESCEND_GPU_CUH

#include "search/walk/limits_gpu.cuh"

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
