/* The hits that a GPU's walk drops although they are near enough, as masks on a chunk. */
#ifndef SHEAF_SEARCH_WALK_FILTER_GPU_CUH
#define SHEAF_SEARCH_WALK_FILTER_GPU_CUH

#include "search/shape/group_gpu.cuh"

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

/* Lets every lane read a word of each other's. */
SHEAF_INLINE const int32_t *share_words(group_stage *stage, int32_t word) {
    __syncwarp(); /* The stage has been in use. */
    stage->words[sheaf_lane()] = word;
    __syncwarp();
    return stage->words;
}

/* The lanes whose ids are below this lane's `least`. */
SHEAF_INLINE uint32_t ids_below(const int32_t ids[WARP], int32_t least) {
    uint32_t below = 0;
#pragma unroll
    for (int k = WARP - 1; k >= 0; k--)
        below = __funnelshift_l((uint32_t)ids[k] - (uint32_t)least, below, 1);
    return below;
}

/* Seldom called, and too large to inline. */
template <class Scope>
static __device__ __noinline__ uint32_t nearest_images(const Scope *scope, const group_stage *stage,
                                                       int32_t query, uint32_t mask) {
    double at[3];
    sheaf_view_point(&scope->queries, query, at);
    for (uint32_t left = mask; left;) {
        int k = take_highest(&left);
        if (!sheaf_image_is_nearest(scope, &stage->pass, at, stage->words[k]))
            mask ^= 1u << k;
    }
    return mask;
}

/* The least index that a half list has in this lane's row, for the pass's image. */
template <class Real, passes PASSES>
SHEAF_INLINE int32_t half_from(const gpu_search &search, const group<Real, PASSES> &g) {
    return sheaf_half_from(load_point<Real>(search.queries, own_position(g)).index,
                           is_shifted(g) ? g.stage->pass.image.code : 0);
}

/* What the filters keep of a node's points for this lane's query, as far as summaries tell. */
enum kept_part { KEPT_NONE, KEPT_SOME, KEPT_ALL };

template <class Real, passes PASSES>
SHEAF_INLINE kept_part kept_of(const gpu_search &search, const group<Real, PASSES> &g, int level,
                               int32_t node) {
    const sheaf_scope *scope = &search.scope;
    if (PASSES == ONE_PASS || !scope->box_last_ids || scope->nearest_image)
        return sheaf_scope_filters(scope) ? KEPT_SOME : KEPT_ALL;
    const int32_t at = sheaf_summary_index(&scope->tree, level, node), least = half_from(search, g);
    return scope->box_last_ids[at] < least ? KEPT_NONE
           : scope->box_ids[at] < least    ? KEPT_SOME
                                           : KEPT_ALL;
}

/* Each lane brings its candidate's position, and gets what is left of its query's mask. */
template <class Real, passes PASSES>
SHEAF_INLINE uint32_t keep_hits(const gpu_search &search, const group<Real, PASSES> &g,
                                uint32_t mask, int32_t position, bool present) {
    const sheaf_scope *scope = &search.scope;
    if (!search.drops_hits)
        return mask;
    if (scope->exclude_self && !is_shifted(g))
        mask &= ~self_bit(g.leaf, position, present);
    if (scope->half)
        mask &= ~ids_below(share_words(g.stage, load_point<Real>(search.tree, position).index),
                           half_from(search, g));
    if (PASSES == BY_IMAGE && scope->nearest_image) {
        share_words(g.stage, position);
        mask = nearest_images(scope, g.stage, own_position(g), mask);
    }
    return mask;
}

#endif
