/* The curve builder on the GPU. A round sorts points along a curve and cuts them into twigs.
 *
 * The first round takes all points. If that leaves whole twigs of distinct points under one key,
 * the next round takes only such runs of twigs, each with a frame of its own. Most clouds need one
 * round. */
#include "collect/scan.h"
#include "tree/build/curve_gpu.cuh"
#include "tree/build/twig_gpu.cuh"

enum { SHORTEST_RUN = 2 }; /* Twigs. */

SHEAF_INLINE int32_t twig_of(const curve_round &round, int32_t slot) {
    return round.twig ? round.twig[slot] : slot;
}

static __global__ void __launch_bounds__(BUILD_BLOCK)
    key_runs(gpu_tree tree, curve_round round, uint64_t *words) {
    int32_t word = (int32_t)grid_thread(), slot = word / TWIG, run = round.run[slot];
    gpu_point<double> point = load_point<double>(tree, round.twig[slot] * TWIG + word % TWIG);
    uint64_t key = sheaf_curve_key(&round.frames[run], point.xyz);
    words[word] =
        make_word(round, (uint64_t)run, key >> (SHEAF_KEY_BITS - round.key_bits), point.index);
}

/* Whether this slot and the next are full of finite points with one key. */
SHEAF_INLINE bool joins_next(const gpu_tree &tree, const curve_round &round, const uint64_t *words,
                             int32_t slot) {
    int64_t first = (int64_t)slot * TWIG, last = first + (SHORTEST_RUN * TWIG - 1);
    return slot >= 0 && last < round.words &&
           !((words[first] ^ words[last]) >> (round.index_bits + round.idle_bits)) &&
           last < *tree.finite;
}

static __global__ void find_runs(gpu_tree tree, curve_round round, const uint64_t *words,
                                 int32_t *found) {
    await_previous_kernel();
    if (grid_thread() < round.slots && joins_next(tree, round, words, (int32_t)grid_thread()))
        *found = 1;
}

/* A run of coincident points is as well ordered as it can be. */
template <class Real>
SHEAF_INLINE bool are_distinct(const gpu_box<Real> &box, const gpu_point<Real> &point) {
    bool distinct = false;
    for (int a = 0; a < 3; a++) {
        double x = point.xyz[a];
        distinct |= fmax(box.hi[a] - x, x - box.lo[a]) > SHEAF_COINCIDENT;
    }
    return distinct;
}

/* A block for each slot. */
template <class Real>
static __global__ void TWIG_LAUNCH_BOUNDS(Real)
    fill_twigs(sheaf_points points, sheaf_clouds clouds, const __grid_constant__ gpu_tree tree,
               curve_round round, const uint64_t *words) {
    __shared__ twig_room<Real> room;
    admit_next_kernel();
    int32_t slot = (int32_t)blockIdx.x, first = slot * TWIG, finite = *tree.finite;
    const gpu_point<Real> *copies = (const gpu_point<Real> *)round.copies;
    auto source = [&](int at) {
        return at < round.words - first ? index_in(round, words[first + at]) : -1;
    };
    auto copied = [&](int32_t from) { return copies[from]; };
    auto given = [&](int32_t from) { return read_point<Real>(points, from); };
    bool in_run = !threadIdx.x && joins_next(tree, round, words, slot);
    if (copies)
        gather_twig(&room, source, copied);
    else
        gather_twig(&room, source, given);
    gpu_box<Real> box = finish_twig(&room, tree, clouds, twig_of(round, slot), finite);
    if (in_run && are_distinct(box, copies ? copied(source(TWIG)) : given(source(TWIG))))
        sheaf_atomic_max(round.unsettled, 1);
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

/* What a round after the first needs. It is sized once, for all the twigs. */
struct run_lists {
    uint32_t *flags;
    int64_t *ranks;         /* The prefix sum of `flags`. */
    int32_t *twig, *before; /* This round's twigs and the last one's. */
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
    lists.twig[slot] = twig_of(round, old_slot);
    lists.run[slot] = run;
    if (lists.flags[round.slots + old_slot])
        lists.first_slot[run] = slot;
    if (slot + 1 == lists.ranks[round.slots])
        lists.first_slot[run + 1] = slot + 1;
}

/* A block for each run. */
static __global__ void __launch_bounds__(BUILD_BLOCK) frame_runs(gpu_tree tree, run_lists lists) {
    gpu_box<double> bounds = empty_box<double>();
    int32_t first = lists.first_slot[blockIdx.x];
    int32_t count = lists.first_slot[blockIdx.x + 1] - first, twig = lists.twig[first];
#pragma unroll 4
    for (int32_t k = (int32_t)threadIdx.x; k < count; k += BUILD_BLOCK)
        box_add(&bounds, load_box<double>(tree, 1, twig + k));
#pragma unroll
    for (int a = 0; a < 3; a++) {
        bounds.lo[a] = sheaf_block_min(bounds.lo[a]);
        bounds.hi[a] = sheaf_block_max(bounds.hi[a]);
    }
    if (!threadIdx.x)
        lists.frames[blockIdx.x] = sheaf_frame_of(bounds_of(bounds));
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
    lists->twig = (int32_t *)(scratch + slots_at);
    lists->before = lists->twig + slots;
    lists->run = lists->before + slots;
    lists->first_slot = lists->run + slots;
    lists->frames = (sheaf_frame *)(scratch + frames_at);
    return SHEAF_OK;
}

/* Turns a finished round into the next, with its words made. */
static sheaf_status next_round(sheaf_context *ctx, const gpu_tree &tree, run_lists *lists,
                               uint64_t *words, curve_round *round) {
    int32_t *free_list = lists->before;
    lists->before = lists->twig;
    lists->twig = free_list;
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
    round->words = round->slots * TWIG;
    round->twig = lists->twig;
    round->run = lists->run;
    round->frames = lists->frames;
    round->copies = NULL;
    share_bits(round, runs, SHEAF_KEY_BITS);
    SHEAF_TRY(sheaf_gpu_zero(ctx->gpu, round->unsettled, sizeof *round->unsettled, &ctx->error));
    SHEAF_TRY(sheaf_launch(ctx, frame_runs, runs * BUILD_BLOCK, BUILD_BLOCK, tree, *lists));
    return sheaf_launch(ctx, key_runs, round->words, BUILD_BLOCK, tree, *round, words);
}

/* Sorts a round's words and fills its twigs. Most rounds have no run, which the host learns while
 * the device is still at work. */
static sheaf_status run_round(sheaf_context *ctx, const sheaf_points *points, sheaf_clouds clouds,
                              const gpu_tree &tree, const curve_round &round, word_sorter *sorter,
                              int32_t *again) {
    int block = twig_block(ctx, round.slots);
    void *mailbox;
    SHEAF_TRY(sheaf_gpu_open_mailbox(ctx->gpu, &mailbox, &ctx->error));
    SHEAF_TRY(sheaf_sorter_run(ctx, sorter, round.words, round.index_bits + round.idle_bits,
                               round.index_bits + round.key_bits + round.run_bits));
    SHEAF_TRY(sheaf_launch_early(ctx, find_runs, round.slots, BUILD_BLOCK, tree, round,
                                 sorter->words, (int32_t *)mailbox));
    SHEAF_TRY(sheaf_gpu_post(ctx->gpu, &ctx->error));
    SHEAF_TRY(sheaf_launch(ctx, tree.float64 ? fill_twigs<double> : fill_twigs<float>,
                           (int64_t)round.slots * block, block, *points, clouds, tree, round,
                           sorter->words));
    SHEAF_TRY(sheaf_box_levels(ctx, tree, 2));
    SHEAF_TRY(sheaf_gpu_receive(ctx->gpu, again, sizeof *again, &ctx->error));
    return *again ? sheaf_gpu_copy(ctx->gpu, again, round.unsettled, sizeof *again, &ctx->error)
                  : SHEAF_OK;
}

sheaf_status sheaf_build_curve_gpu(sheaf_context *ctx, const sheaf_points *points,
                                   sheaf_clouds clouds, gpu_tree tree) {
    word_sorter sorter;
    curve_round round;
    SHEAF_TRY(sheaf_sorter_create(ctx, tree.count, &sorter));
    SHEAF_TRY(sheaf_first_round(ctx, points, clouds, tree, sorter.words, &round));
    for (run_lists lists = {};;) {
        int32_t again;
        SHEAF_TRY(run_round(ctx, points, clouds, tree, round, &sorter, &again));
        if (!again)
            return SHEAF_OK;
        if (!lists.flags)
            SHEAF_TRY(create_lists(ctx, (size_t)round.slots, &lists));
        SHEAF_TRY(next_round(ctx, tree, &lists, sorter.words, &round));
    }
}
