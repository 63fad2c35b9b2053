/* What the steps of the GPU's curve builder share. A round makes a word for each point and sorts
 * the words. From the top bit down, a word holds a run, a curve key and where to find the point. */
#ifndef SHEAF_TREE_BUILD_CURVE_GPU_CUH
#define SHEAF_TREE_BUILD_CURVE_GPU_CUH

#include "tree/build/build_gpu.cuh"

struct curve_round {
    int32_t words;
    int32_t slots;             /* Twigs to fill, each from TWIG words. */
    const int32_t *twig;       /* Of each slot. NULL in the first round, where they are the same. */
    const int32_t *run;        /* Of each slot, after the first round. */
    const sheaf_frame *frames; /* Of each run. */
    void *copies;              /* If not NULL, words point to these gpu_point, not the caller's. */
    int32_t *unsettled;        /* Set if another round is needed. */
    int index_bits, key_bits, run_bits;
    int idle_bits; /* The lowest of the key, which are not sorted. */
};

/* At worst, with 2^31 points in 2^20 runs, the key keeps 13 bits. */
static inline void share_bits(curve_round *round, int64_t runs, int key_bits) {
    round->idle_bits = 0;
    round->run_bits = bits_to_number(runs);
    round->key_bits = (int)sheaf_least(key_bits, 64 - round->index_bits - round->run_bits);
}

/* `key` has round.key_bits. */
SHEAF_INLINE uint64_t make_word(const curve_round &round, uint64_t run, uint64_t key,
                                int64_t index) {
    return (run << round.key_bits | key) << round.index_bits | (uint64_t)index;
}

SHEAF_INLINE int32_t index_in(const curve_round &round, uint64_t word) {
    return (int32_t)(word & (((uint64_t)1 << round.index_bits) - 1));
}

/* Sets up the first round and makes its words, in which non-finite points have the greatest key.
 * Sets *tree.finite too. */
sheaf_status sheaf_first_round(sheaf_context *ctx, const sheaf_points *points, sheaf_clouds clouds,
                               const gpu_tree &tree, uint64_t *words, curve_round *round);

#endif
