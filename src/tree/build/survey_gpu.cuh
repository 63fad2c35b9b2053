/* A sample of the cloud gives the curve its frame, and shows how many bits of a key are worth
 * sorting. */
#ifndef SHEAF_TREE_BUILD_SURVEY_GPU_CUH
#define SHEAF_TREE_BUILD_SURVEY_GPU_CUH

#include "tree/build/curve_gpu.cuh"
#include "tree/build/hilbert_gpu.cuh"

enum {
    SURVEY_BLOCK = 1024,
    MOST_EACH = 4,       /* Samples for each thread. */
    ENOUGH_REPEATS = 16, /* To tell a key that is long enough from one that is not. */
    SHORT_KEY = 24,      /* Bits. The sort takes a pass for each eight. */
    MEDIUM_KEY = 32,
    LONG_KEY = SHEAF_KEY_BITS,
    /* A twig orders its own points, so a key need only be shared by far fewer than a twig's. */
    POINTS_A_KEY = 128
};

struct survey {
    sheaf_frame frame;
    int32_t unsettled;
};

/* Samples whose key of each length another sample had first. */
struct key_repeats {
    int32_t if_short, if_medium;
};

/* At random, because evenly spaced samples of an ordered cloud would never share a key. */
SHEAF_INLINE int32_t sample_index(uint32_t k, int64_t count) {
    uint32_t mixed = (k + 1) * 0x9e3779b9u;
    mixed = (mixed ^ mixed >> 16) * 0x85ebca6bu;
    mixed = (mixed ^ mixed >> 13) * 0xc2b2ae35u;
    return (int32_t)__umulhi(mixed ^ mixed >> 16, (uint32_t)count);
}

/* The first warps' first samples show the bulk, by which outliers among the rest are cut off. */
template <int EACH, class Real>
SHEAF_INLINE void fit_frame(const gpu_point<Real> (&samples)[EACH], sheaf_frame *frame) {
    __shared__ gpu_box<Real> wholes[WARP], bulks[WARP];
    uint32_t warp = threadIdx.x / WARP;
    gpu_box<Real> whole = empty_box<Real>(), bulk = whole;
#pragma unroll
    for (int k = 0; k < EACH; k++)
        box_add(&whole, box_of(samples[k]));
    whole = warp_box(whole);
    if (threadIdx.x < SHEAF_FRAME_SAMPLE) {
        box_add(&bulk, box_of(samples[0]));
        bulk = warp_box(bulk);
    }
    if (!sheaf_lane())
        wholes[warp] = whole, bulks[warp] = bulk;
    __syncthreads();
    if (warp)
        return;
    whole = warp_box(wholes[sheaf_lane()]);
    bulk = warp_box(bulks[sheaf_lane()]);
    if (!sheaf_lane())
        *frame = sheaf_frame_of(sheaf_bounds_trim(bounds_of(whole), bounds_of(bulk)));
}

template <class Real>
SHEAF_INLINE uint64_t key_of(const hilbert_table &table, const sheaf_frame &frame,
                             const gpu_point<Real> &point) {
    const double xyz[3] = {point.xyz[0], point.xyz[1], point.xyz[2]};
    return table_key(table, frame, xyz);
}

/* How many of the block's keys repeat another in their leading bits, by a hash set. */
template <int EACH>
SHEAF_INLINE int32_t count_repeats(const uint64_t (&keys)[EACH], int bits) {
    enum : uint32_t { SLOTS = 2 * EACH * SURVEY_BLOCK, VACANT = UINT32_MAX };
    __shared__ uint32_t set[SLOTS];
    for (uint32_t slot = threadIdx.x; slot < SLOTS; slot += SURVEY_BLOCK)
        set[slot] = VACANT;
    __syncthreads();
    int32_t repeats = 0;
#pragma unroll
    for (int k = 0; k < EACH; k++) {
        uint32_t key = (uint32_t)(keys[k] >> (SHEAF_KEY_BITS - bits)), found;
        if (key == VACANT)
            continue;
        uint32_t slot = __umulhi(key * 0x9e3779b9u, SLOTS);
        while ((found = atomicCAS(&set[slot], VACANT, key)) != VACANT && found != key)
            slot = (slot + 1) % SLOTS;
        repeats += found == key;
    }
    return sheaf_block_sum(repeats);
}

/* One block. It also zeroes what later kernels count in. */
template <class Real, int EACH>
static __global__ void __launch_bounds__(SURVEY_BLOCK)
    survey_cloud(sheaf_points points, survey *found, int32_t *finite, key_repeats *repeats) {
    admit_next_kernel();
    gpu_point<Real> samples[EACH];
#pragma unroll
    for (int k = 0; k < EACH; k++)
        samples[k] =
            read_point<Real>(points, sample_index(k * SURVEY_BLOCK + threadIdx.x, points.count));
#pragma unroll
    for (int k = 0; k < EACH; k++)
        samples[k] = as_stored(samples[k]);
    if (!threadIdx.x)
        *finite = found->unsettled = 0;
    fit_frame(samples, &found->frame);
    if (!repeats)
        return;
    __shared__ hilbert_table table;
    load_hilbert_table(&table);
    __syncthreads(); /* For the frame too. */
    const sheaf_frame frame = found->frame;
    uint64_t keys[EACH];
#pragma unroll
    for (int k = 0; k < EACH; k++)
        keys[k] = is_finite(samples[k]) ? key_of(table, frame, samples[k]) : UINT64_MAX;
    key_repeats counted = {count_repeats(keys, SHORT_KEY), count_repeats(keys, MEDIUM_KEY)};
    if (!threadIdx.x)
        *repeats = counted;
}

/* If m of n points share each key, about m / n of the pairs of samples do. */
static int64_t allowed_repeats(int each, int64_t count) {
    int64_t samples = (int64_t)each * SURVEY_BLOCK;
    return samples * samples / 2 * POINTS_A_KEY / count;
}

static int samples_each(int64_t count) {
    int each = 1;
    while (each < MOST_EACH && allowed_repeats(each, count) < ENOUGH_REPEATS)
        each *= 2;
    return each;
}

/* With `posts`, it posts the repeats. */
template <class Real>
static sheaf_status launch_survey(sheaf_context *ctx, const sheaf_points *points,
                                  const gpu_tree &tree, bool posts, survey *found) {
    int each = samples_each(tree.count);
    auto kernel = each == 1   ? survey_cloud<Real, 1>
                  : each == 2 ? survey_cloud<Real, 2>
                              : survey_cloud<Real, MOST_EACH>;
    void *mailbox = NULL;
    if (posts)
        SHEAF_TRY(sheaf_gpu_open_mailbox(ctx->gpu, &mailbox, &ctx->error));
    SHEAF_TRY(sheaf_launch(ctx, kernel, SURVEY_BLOCK, SURVEY_BLOCK, *points, found, tree.finite,
                           (key_repeats *)mailbox));
    return posts ? sheaf_gpu_post(ctx->gpu, &ctx->error) : SHEAF_OK;
}

/* Gives up the bits that the survey shows not to be worth sorting. */
static sheaf_status shorten_keys(sheaf_context *ctx, curve_round *round) {
    key_repeats repeats;
    SHEAF_TRY(sheaf_gpu_receive(ctx->gpu, &repeats, sizeof repeats, &ctx->error));
    int64_t allowed = allowed_repeats(samples_each(round->words), round->words);
    int bits = repeats.if_short < allowed    ? SHORT_KEY
               : repeats.if_medium < allowed ? MEDIUM_KEY
                                             : LONG_KEY;
    round->idle_bits = (int)sheaf_greatest(round->key_bits - bits, 0);
    return SHEAF_OK;
}

#endif
