/* The curve builder on the GPU. A round makes a word for each point, sorts the words and fills
 * leaves from them. From the top bit down, a word holds a group, a curve key and the point's index.
 *
 * The first round takes all points, in two groups: finite and not. If that leaves whole leaves of
 * distinct points under one key, the next round takes only such runs of leaves, each as a group
 * with a frame of its own. Most clouds need one round.
 *
 * The clouds of a batch share out the first round's keys by their sizes, so that no bits go to
 * numbering them, however many there are. */
#include "collect/scan.h"
#include "tree/build_gpu.cuh"

enum { SHORTEST_RUN = 2 }; /* Leaves. */

struct curve_round {
    int32_t words;
    int32_t slots;             /* Leaves to fill, each from 32 words. */
    const int32_t *leaf;       /* Of each slot. NULL in the first round, where they are the same. */
    const int32_t *run;        /* Of each slot, after the first round. */
    const sheaf_frame *frames; /* Of each run. */
    int index_bits, key_bits, group_bits;
};

/* At worst, with 2^31 points in 2^25 runs, the key keeps 8 bits. */
static void share_bits(curve_round *round, int64_t groups) {
    round->group_bits = bits_to_number(groups);
    round->key_bits = (int)sheaf_least(SHEAF_KEY_BITS, 64 - round->index_bits - round->group_bits);
}

SHEAF_INLINE int32_t leaf_of(const curve_round &round, int32_t slot) {
    return round.leaf ? round.leaf[slot] : slot;
}

SHEAF_INLINE uint64_t make_word(const curve_round &round, uint64_t group, uint64_t key,
                                int64_t index) {
    key >>= SHEAF_KEY_BITS - round.key_bits;
    return (group << round.key_bits | key) << round.index_bits | (uint64_t)index;
}

SHEAF_INLINE int32_t index_in(const curve_round &round, uint64_t word) {
    return (int32_t)(word & (((uint64_t)1 << round.index_bits) - 1));
}

static __global__ void __launch_bounds__(BUILD_BLOCK)
    key_points(sheaf_points points, curve_round round, uint64_t *words) {
    int64_t i = grid_thread();
    if (i >= round.words)
        return;
    double xyz[3];
    bool finite = sheaf_source_read(&points, i, xyz);
    words[i] = make_word(round, !finite, finite ? sheaf_curve_key(round.frames, xyz) : 0, i);
}

/* Each index is worth 2^spare keys, and a cloud's curve is scaled to the keys of its indices. */
SHEAF_INLINE uint64_t batch_key(const curve_round &round, const sheaf_clouds &clouds, int32_t index,
                                const double xyz[3]) {
    int32_t cloud = sheaf_cloud_at(clouds.offsets, clouds.count, index);
    uint64_t first = (uint64_t)clouds.offsets[cloud], size = clouds.offsets[cloud + 1] - first;
    uint64_t along = size > WARP ? sheaf_curve_key(&round.frames[first / WARP], xyz) : 0;
    int spare = round.key_bits - round.index_bits;
    uint64_t key = (first << spare) + __umul64hi(along << (64 - SHEAF_KEY_BITS), size << spare);
    return key << (SHEAF_KEY_BITS - round.key_bits);
}

static __global__ void __launch_bounds__(BUILD_BLOCK)
    key_clouds(sheaf_points points, sheaf_clouds clouds, curve_round round, uint64_t *words) {
    int64_t i = grid_thread();
    if (i >= round.words)
        return;
    double xyz[3];
    bool finite = sheaf_source_read(&points, i, xyz);
    words[i] = make_word(round, !finite, finite ? batch_key(round, clouds, (int32_t)i, xyz) : 0, i);
}

static __global__ void __launch_bounds__(BUILD_BLOCK)
    key_runs(gpu_tree tree, curve_round round, uint64_t *words) {
    int32_t slot = grid_warp();
    if (slot >= round.slots)
        return;
    gpu_point<double> point = load_point<double>(tree, round.leaf[slot] * WARP + (int)sheaf_lane());
    int32_t run = round.run[slot];
    uint64_t key = sheaf_curve_key(&round.frames[run], point.xyz);
    words[grid_thread()] = make_word(round, (uint64_t)run, key, point.index);
}

/* Whether this slot and the next are full of finite points with one key. */
SHEAF_INLINE bool joins_next(const gpu_tree &tree, const curve_round &round, const uint64_t *words,
                             int32_t slot) {
    int64_t first = (int64_t)slot * WARP, last = first + (SHORTEST_RUN * WARP - 1);
    return slot >= 0 && last < round.words &&
           words[first] >> round.index_bits == words[last] >> round.index_bits &&
           last < *tree.finite;
}

template <class Real>
static __global__ void __launch_bounds__(BUILD_BLOCK)
    fill_leaves(sheaf_points points, gpu_tree tree, curve_round round, const uint64_t *words,
                int32_t *unsettled) {
    int32_t slot = grid_warp();
    if (slot >= round.slots)
        return;
    int32_t index = grid_thread() < round.words ? index_in(round, words[grid_thread()]) : -1;
    bool in_run = joins_next(tree, round, words, slot);
    gpu_box<Real> box = place_leaf<Real>(points, tree, leaf_of(round, slot), index);
    if (!in_run || sheaf_lane())
        return;
    /* A run of coincident points is as well ordered as it can be. */
    double next[3];
    sheaf_source_read(&points, index_in(round, words[grid_thread() + WARP]), next);
    bool distinct = false;
    for (int a = 0; a < 3; a++)
        distinct |= fmax(box.hi[a] - next[a], next[a] - box.lo[a]) > SHEAF_COINCIDENT;
    if (distinct && !sheaf_atomic_load(unsettled))
        sheaf_atomic_max(unsettled, 1);
}

/* flags[slot] says that a slot is in a run, and flags[slots + slot] that it starts one. */
static __global__ void flag_runs(gpu_tree tree, curve_round round, const uint64_t *words,
                                 uint32_t *flags) {
    if (grid_thread() >= round.slots)
        return;
    int32_t slot = (int32_t)grid_thread();
    bool follows = joins_next(tree, round, words, slot - 1);
    bool leads = joins_next(tree, round, words, slot);
    flags[slot] = follows || leads;
    flags[round.slots + slot] = leads && !follows;
}

/* What a round after the first needs. It is sized once, for all the leaves. */
struct run_lists {
    uint32_t *flags;
    int64_t *ranks;         /* The prefix sum of `flags`. */
    int32_t *leaf, *before; /* This round's leaves and the last one's. */
    int32_t *run;
    int32_t *first_slot; /* Of each run, and one past the last. */
    sheaf_frame *frames;
};

static __global__ void list_runs(curve_round round, run_lists lists) {
    if (grid_thread() >= round.slots)
        return;
    int32_t old_slot = (int32_t)grid_thread();
    if (!lists.flags[old_slot])
        return;
    int32_t slot = (int32_t)lists.ranks[old_slot];
    int32_t run = (int32_t)(lists.ranks[round.slots + old_slot + 1] - lists.ranks[round.slots]) - 1;
    lists.leaf[slot] = leaf_of(round, old_slot);
    lists.run[slot] = run;
    if (lists.flags[round.slots + old_slot])
        lists.first_slot[run] = slot;
    if (slot + 1 == lists.ranks[round.slots])
        lists.first_slot[run + 1] = slot + 1;
}

/* A block for each run. */
static __global__ void __launch_bounds__(BUILD_BLOCK) frame_runs(gpu_tree tree, run_lists lists) {
    sheaf_bounds bounds = empty_bounds();
    int32_t first = lists.first_slot[blockIdx.x];
    int32_t count = lists.first_slot[blockIdx.x + 1] - first, leaf = lists.leaf[first];
#pragma unroll 4
    for (int32_t k = (int32_t)threadIdx.x; k < count; k += BUILD_BLOCK) {
        gpu_box<double> box = load_box<double>(tree, 0, leaf + k);
        bounds_add(&bounds, box.lo, box.hi);
    }
    bounds = block_bounds(bounds);
    if (!threadIdx.x)
        lists.frames[blockIdx.x] = sheaf_frame_of(bounds);
}

static sheaf_status create_lists(sheaf_context *ctx, size_t slots, run_lists *lists) {
    size_t runs = slots / SHORTEST_RUN, bytes = 0;
    size_t flags_at = sheaf_carve(&bytes, 2 * slots * sizeof *lists->flags);
    size_t ranks_at = sheaf_carve(&bytes, (2 * slots + 1) * sizeof *lists->ranks);
    size_t slots_at = sheaf_carve(&bytes, (3 * slots + runs + 1) * sizeof(int32_t));
    size_t frames_at = sheaf_carve(&bytes, runs * sizeof *lists->frames);
    char *scratch = (char *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "ordering the points");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    lists->flags = (uint32_t *)(scratch + flags_at);
    lists->ranks = (int64_t *)(scratch + ranks_at);
    lists->leaf = (int32_t *)(scratch + slots_at);
    lists->before = lists->leaf + slots;
    lists->run = lists->before + slots;
    lists->first_slot = lists->run + slots;
    lists->frames = (sheaf_frame *)(scratch + frames_at);
    return SHEAF_OK;
}

/* Turns a finished round into the next, with its words made. */
static sheaf_status next_round(sheaf_context *ctx, const gpu_tree &tree, run_lists *lists,
                               uint64_t *words, curve_round *round) {
    int32_t *free_list = lists->before;
    lists->before = lists->leaf;
    lists->leaf = free_list;
    int64_t old_slots = round->slots, slots, slots_and_runs;
    sheaf_scan_job ranks = sheaf_offsets_scan(lists->flags, 2 * old_slots, lists->ranks);
    SHEAF_TRY(
        sheaf_launch(ctx, flag_runs, old_slots, BUILD_BLOCK, tree, *round, words, lists->flags));
    SHEAF_TRY(sheaf_scan_gpu(ctx, &ranks));
    SHEAF_TRY(sheaf_launch(ctx, list_runs, old_slots, BUILD_BLOCK, *round, *lists));
    SHEAF_TRY(
        sheaf_gpu_copy(ctx->gpu, &slots, lists->ranks + old_slots, sizeof slots, &ctx->error));
    SHEAF_TRY(sheaf_gpu_copy(ctx->gpu, &slots_and_runs, lists->ranks + 2 * old_slots,
                             sizeof slots_and_runs, &ctx->error));
    int64_t runs = slots_and_runs - slots;

    round->slots = (int32_t)slots;
    round->words = round->slots * WARP;
    round->leaf = lists->leaf;
    round->run = lists->run;
    round->frames = lists->frames;
    share_bits(round, runs);
    SHEAF_TRY(sheaf_launch(ctx, frame_runs, runs * BUILD_BLOCK, BUILD_BLOCK, tree, *lists));
    return sheaf_launch(ctx, key_runs, round->words, BUILD_BLOCK, tree, *round, words);
}

sheaf_status sheaf_order_curve_gpu(sheaf_context *ctx, const sheaf_points *points,
                                   sheaf_clouds clouds, const sheaf_frame *frame, gpu_tree tree) {
    word_sorter sorter;
    SHEAF_TRY(sheaf_sorter_create(ctx, tree.count, &sorter));
    int32_t *unsettled =
        (int32_t *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, sizeof(int32_t), "ordering the points");
    if (!unsettled)
        return SHEAF_ERROR_MEMORY;

    curve_round round = {};
    round.words = tree.count;
    round.slots = (int32_t)padded_leaves(tree);
    round.frames = frame;
    round.index_bits = bits_to_number(tree.count);
    share_bits(&round, 2);
    if (clouds.count > 1) {
        SHEAF_TRY(sheaf_frame_clouds(ctx, points, clouds, &round.frames));
        SHEAF_TRY(sheaf_launch(ctx, key_clouds, round.words, BUILD_BLOCK, *points, clouds, round,
                               sorter.words));
    } else {
        SHEAF_TRY(
            sheaf_launch(ctx, key_points, round.words, BUILD_BLOCK, *points, round, sorter.words));
    }

    for (run_lists lists = {};;) {
        int32_t again;
        SHEAF_TRY(sheaf_sorter_run(ctx, &sorter, round.words, round.index_bits,
                                   round.index_bits + round.key_bits + round.group_bits));
        SHEAF_TRY(sheaf_gpu_zero(ctx->gpu, unsettled, sizeof *unsettled, &ctx->error));
        SHEAF_TRY(sheaf_launch(ctx, tree.float64 ? fill_leaves<double> : fill_leaves<float>,
                               (int64_t)round.slots * WARP, BUILD_BLOCK, *points, tree, round,
                               sorter.words, unsettled));
        SHEAF_TRY(sheaf_gpu_copy(ctx->gpu, &again, unsettled, sizeof again, &ctx->error));
        if (!again)
            return SHEAF_OK;
        if (!lists.flags)
            SHEAF_TRY(create_lists(ctx, (size_t)round.slots, &lists));
        SHEAF_TRY(next_round(ctx, tree, &lists, sorter.words, &round));
    }
}
