/* What confines a GPU's walk beyond the shape of its queries: the part of the tree that its pass
 * has, and the hits that are dropped although they are near enough. A plain search has no limits,
 * and pays nothing for them. */
#ifndef SHEAF_SEARCH_WALK_LIMITS_GPU_CUH
#define SHEAF_SEARCH_WALK_LIMITS_GPU_CUH

#include "search/walk/images.h"
#include "search/walk/search_gpu.cuh"

struct no_limits {};

/* A chunk's candidates, in the warp's shared memory. */
struct offers {
    int32_t position[WARP], id[WARP];
};

struct pass_limits {
    const sheaf_scope *scope;
    sheaf_pass pass;
    offers *offered;
    int32_t position, id; /* Of this lane's query. */
};

SHEAF_INLINE uint32_t children_in(no_limits, int, int32_t) {
    return ALL_LANES;
}

SHEAF_INLINE uint32_t children_in(const pass_limits &limits, int level, int32_t parent) {
    return sheaf_children_in(&limits.pass, level, parent);
}

SHEAF_INLINE bool has_point(no_limits, int32_t) {
    return true;
}

SHEAF_INLINE bool has_point(const pass_limits &limits, int32_t position) {
    return position >= limits.pass.first && position < limits.pass.end;
}

/* The bit of the lane whose candidate is this lane's own query, if any. A leaf's candidates lie in
 * consecutive lanes, in order. */
SHEAF_INLINE uint32_t self_bit(int32_t leaf, int32_t position, bool present) {
    bool own = present && position / WARP == leaf;
    uint32_t lanes = __ballot_sync(ALL_LANES, own);
    if (!lanes)
        return 0;
    uint32_t offered = sheaf_warp_sum(own ? 1u << position % WARP : 0);
    return offered >> sheaf_lane() & 1 ? (lanes & -lanes) << rank_in(offered) : 0;
}

/* Each lane brings its candidate's position, and gets what is left of its query's mask. */
SHEAF_INLINE uint32_t keep_hits(const gpu_search &search, no_limits, int32_t leaf, uint32_t mask,
                                int32_t position, bool present) {
    if (search.exclude_self)
        mask &= ~self_bit(leaf, position, present);
    return mask;
}

/* Seldom called, and too large to inline. */
template <class Scope>
static __device__ __noinline__ bool is_nearest_image(const Scope *scope, int32_t query,
                                                     int32_t position, int32_t code) {
    double at[3];
    sheaf_view_point(&scope->queries, query, at);
    sheaf_image image = sheaf_image_from(&scope->lattice, code);
    return sheaf_image_is_nearest(scope, at, position, &image);
}

SHEAF_INLINE uint32_t keep_hits(const gpu_search &, const pass_limits &limits, int32_t leaf,
                                uint32_t mask, int32_t position, bool present) {
    const sheaf_scope *scope = limits.scope;
    const sheaf_image *image = &limits.pass.image;
    bool selves = scope->exclude_self && !image->code &&
                  __any_sync(ALL_LANES, present && position / WARP == leaf);
    if (!selves && !sheaf_scope_filters(scope))
        return mask;
    limits.offered->position[sheaf_lane()] = position;
    limits.offered->id[sheaf_lane()] = present ? sheaf_view_id(&scope->tree, position) : 0;
    __syncwarp();
    int32_t least = scope->half ? sheaf_half_from(limits.id, image) : 0;
    for (uint32_t left = mask; left;) {
        int k = take_highest(&left);
        int32_t id = limits.offered->id[k];
        if (id < least || (selves && id == limits.id) ||
            (scope->nearest_image &&
             !is_nearest_image(scope, limits.position, limits.offered->position[k], image->code)))
            mask ^= 1u << k;
    }
    __syncwarp(); /* The next chunk takes their place. */
    return mask;
}

/* Hands a node whole to the lanes that `enclose` it, unless some cannot take it so. */
template <class Sink>
SHEAF_INLINE bool take_whole(const gpu_search &search, no_limits, int32_t leaf, Sink *sink,
                             int level, int32_t node, bool encloses) {
    int shift = WARP_BITS * (level + 1);
    int64_t count =
        sheaf_least((int64_t)1 << shift, *search.tree.finite - ((int64_t)node << shift));
    bool has_self = search.exclude_self && leaf >> WARP_BITS * level == node;
    sink_whole(sink, encloses ? (uint32_t)(count - has_self) : 0);
    return true;
}

template <class Sink>
SHEAF_INLINE bool take_whole(const gpu_search &search, const pass_limits &limits, int32_t leaf,
                             Sink *sink, int level, int32_t node, bool encloses) {
    sheaf_run run = sheaf_run_under(limits.scope, &limits.pass, level, node);
    if (!run.count || sheaf_scope_filters(limits.scope) ||
        (search.exclude_self && leaf >> WARP_BITS * level == node))
        return false;
    sink_run(sink, run, encloses);
    return true;
}

#endif
