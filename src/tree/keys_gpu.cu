/* The first round's keys. A sample of the cloud gives the curve its frame, and shows how many bits
 * of a key are worth sorting. Points outside the frame go to its edge cells.
 *
 * The clouds of a batch share out the keys by their sizes, so that no bits go to numbering them,
 * however many there are. */
#include "tree/curve_gpu.cuh"
#include "tree/hilbert_gpu.cuh"

enum {
    SURVEY_BLOCK = 1024,
    SAMPLES_EACH = 4,
    SAMPLES = SURVEY_BLOCK * SAMPLES_EACH,
    SHORT_KEY = 24, /* Bits. The sort takes a pass for each eight. */
    MEDIUM_KEY = 32,
    LONG_KEY = SHEAF_KEY_BITS,
    /* A twig orders its own points, so a key need only be shared by far fewer than a twig's. */
    POINTS_A_KEY = 128,
    /* Below this, a pass of the sort costs less than a wait for the survey. */
    LEAST_TO_CHOOSE_BITS = 1 << 20,
    KEY_BLOCK = 512,
    COPY_TILE_BYTES = 32 << 10,
    BIN_BITS = 9
};
static_assert(1 << BIN_BITS == KEY_BLOCK, "a thread places one bin");

/* A processor of sm_75 holds only 1,024 threads. */
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
enum { KEY_BLOCKS_AT_ONCE = 2 };
#else
enum { KEY_BLOCKS_AT_ONCE = 3 };
#endif

struct survey {
    sheaf_frame frame;
    int32_t unsettled;
    int32_t repeats[2]; /* Samples whose short key, or medium one, another sample had first. */
};

/* At random, because evenly spaced samples of an ordered cloud would never share a key. */
SHEAF_INLINE int32_t sample_index(uint32_t k, int64_t count) {
    uint32_t mixed = (k + 1) * 0x9e3779b9u;
    mixed = (mixed ^ mixed >> 16) * 0x85ebca6bu;
    mixed = (mixed ^ mixed >> 13) * 0xc2b2ae35u;
    return (int32_t)__umulhi(mixed ^ mixed >> 16, (uint32_t)count);
}

/* The first warps' first samples show the bulk, by which outliers among the rest are cut off. */
template <class Real>
SHEAF_INLINE void fit_frame(const gpu_point<Real> (&samples)[SAMPLES_EACH], sheaf_frame *frame) {
    __shared__ gpu_box<Real> wholes[WARP], bulks[WARP];
    uint32_t warp = threadIdx.x / WARP;
    gpu_box<Real> whole = empty_box<Real>(), bulk = whole;
#pragma unroll
    for (int k = 0; k < SAMPLES_EACH; k++)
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
SHEAF_INLINE int32_t count_repeats(const uint64_t (&keys)[SAMPLES_EACH], int bits) {
    enum : uint32_t { SLOTS = 2 * SAMPLES, VACANT = UINT32_MAX };
    __shared__ uint32_t set[SLOTS];
    for (uint32_t slot = threadIdx.x; slot < SLOTS; slot += SURVEY_BLOCK)
        set[slot] = VACANT;
    __syncthreads();
    int32_t repeats = 0;
#pragma unroll
    for (int k = 0; k < SAMPLES_EACH; k++) {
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
template <class Real>
static __global__ void __launch_bounds__(SURVEY_BLOCK)
    survey_cloud(sheaf_points points, bool counts_repeats, survey *found, int32_t *finite) {
    __shared__ hilbert_table table;
    gpu_point<Real> samples[SAMPLES_EACH];
#pragma unroll
    for (int k = 0; k < SAMPLES_EACH; k++)
        samples[k] =
            read_point<Real>(points, sample_index(k * SURVEY_BLOCK + threadIdx.x, points.count));
#pragma unroll
    for (int k = 0; k < SAMPLES_EACH; k++)
        samples[k] = as_stored(samples[k]);
    if (!threadIdx.x)
        *finite = found->unsettled = 0;
    fit_frame(samples, &found->frame);
    if (!counts_repeats)
        return;
    load_hilbert_table(&table);
    __syncthreads(); /* For the frame too. */
    const sheaf_frame frame = found->frame;
    uint64_t keys[SAMPLES_EACH];
#pragma unroll
    for (int k = 0; k < SAMPLES_EACH; k++)
        keys[k] = is_finite(samples[k]) ? key_of(table, frame, samples[k]) : UINT64_MAX;
    int32_t if_short = count_repeats(keys, SHORT_KEY), if_medium = count_repeats(keys, MEDIUM_KEY);
    if (!threadIdx.x)
        found->repeats[0] = if_short, found->repeats[1] = if_medium;
}

/* If m of n points share each key, about m / n of the pairs of samples do. */
static sheaf_status choose_key_bits(sheaf_context *ctx, const survey *found, int64_t count,
                                    int *bits) {
    int32_t repeats[2];
    SHEAF_TRY(sheaf_gpu_copy(ctx->gpu, repeats, found->repeats, sizeof repeats, &ctx->error));
    int64_t allowed = (int64_t)SAMPLES * SAMPLES / 2 * POINTS_A_KEY / count;
    *bits = repeats[0] < allowed ? SHORT_KEY : repeats[1] < allowed ? MEDIUM_KEY : LONG_KEY;
    return SHEAF_OK;
}

/* A key of round.key_bits in which only non-finite points have every bit set. */
SHEAF_INLINE uint64_t finite_first(const curve_round &round, bool finite, uint64_t key) {
    uint64_t greatest = ((uint64_t)1 << round.key_bits) - 1;
    return finite ? min(key, greatest - 1) : greatest;
}

/* Copies a tile of points in the order of their bins, and gives each one's place in the copy.
 * Points that share a cache line then lie near each other along the curve, so the line is fetched
 * once and not for each of them. The order inside a bin varies, but words are sorted by key alone,
 * so it never shows. */
template <int EACH, class Real>
SHEAF_INLINE void copy_by_bin(const gpu_point<Real> (&points)[EACH], const uint32_t (&bins)[EACH],
                              gpu_point<Real> *copies, uint32_t (&places)[EACH]) {
    __shared__ uint32_t starts[1 << BIN_BITS];
    __shared__ gpu_point<Real> tile[EACH * KEY_BLOCK];
    starts[threadIdx.x] = 0;
    __syncthreads();
#pragma unroll
    for (int k = 0; k < EACH; k++)
        places[k] = atomicAdd(&starts[bins[k]], 1u);
    __syncthreads();
    uint32_t total;
    starts[threadIdx.x] = sheaf_block_scan(starts[threadIdx.x], &total);
    __syncthreads();
#pragma unroll
    for (int k = 0; k < EACH; k++)
        tile[places[k] += starts[bins[k]]] = points[k];
    __syncthreads();
#pragma unroll
    for (int k = 0; k < EACH; k++)
        copies[k * KEY_BLOCK + threadIdx.x] = tile[k * KEY_BLOCK + threadIdx.x];
}

/* A thread takes EACH points, and copies them if that is more than one. Indices past the end repeat
 * the last point and get no word. The copy is whole tiles, which need no more bits to number. */
template <class Real, int EACH>
static __global__ void __launch_bounds__(KEY_BLOCK, KEY_BLOCKS_AT_ONCE)
    key_points(sheaf_points source, curve_round round, uint64_t *words, int32_t *finite) {
    __shared__ hilbert_table table;
    const uint32_t first = blockIdx.x * (EACH * KEY_BLOCK), last = (uint32_t)round.words - 1;
    gpu_point<Real> points[EACH];
#pragma unroll
    for (int k = 0; k < EACH; k++)
        points[k] =
            read_point<Real>(source, (int32_t)min(first + k * KEY_BLOCK + threadIdx.x, last));
    const sheaf_frame frame = *round.frames;
    load_hilbert_table(&table);
    __syncthreads();

    uint64_t keys[EACH];
    uint32_t bins[EACH], places[EACH];
    int32_t spoilt = 0;
#pragma unroll
    for (int k = 0; k < EACH; k++) {
        places[k] = k * KEY_BLOCK + threadIdx.x;
        uint64_t key = key_of(table, frame, points[k]);
        keys[k] =
            finite_first(round, is_finite(points[k]), key >> (SHEAF_KEY_BITS - round.key_bits));
        bins[k] = (uint32_t)(key >> (SHEAF_KEY_BITS - BIN_BITS));
        spoilt += first + places[k] <= last && !is_finite(points[k]);
    }
    count_finite(finite, round.words, spoilt);
    if constexpr (EACH > 1)
        copy_by_bin(points, bins, (gpu_point<Real> *)round.copies + first, places);
#pragma unroll
    for (int k = 0; k < EACH; k++)
        if (uint32_t i = first + k * KEY_BLOCK + threadIdx.x; i <= last)
            words[i] = make_word(round, 0, keys[k], first + places[k]);
}

/* Each index is worth 2^spare keys, and a cloud's curve is scaled to the keys of its indices. */
SHEAF_INLINE uint64_t batch_key(const hilbert_table &table, const curve_round &round,
                                const sheaf_clouds &clouds, int32_t index, const double xyz[3]) {
    int32_t cloud = sheaf_cloud_at(clouds.offsets, clouds.count, index);
    uint64_t first = (uint64_t)clouds.offsets[cloud], size = clouds.offsets[cloud + 1] - first;
    uint64_t along = size > WARP ? table_key(table, round.frames[first / WARP], xyz) : 0;
    int spare = round.key_bits - round.index_bits;
    return (first << spare) + __umul64hi(along << (64 - SHEAF_KEY_BITS), size << spare);
}

static __global__ void __launch_bounds__(KEY_BLOCK)
    key_clouds(sheaf_points points, sheaf_clouds clouds, curve_round round, uint64_t *words,
               int32_t *finite) {
    __shared__ hilbert_table table;
    int64_t i = grid_thread();
    double xyz[3];
    bool sound = i < round.words && sheaf_source_read(&points, i, xyz);
    load_hilbert_table(&table);
    __syncthreads();
    count_finite(finite, round.words, i < round.words && !sound);
    uint64_t key = sound ? batch_key(table, round, clouds, (int32_t)i, xyz) : 0;
    if (i < round.words)
        words[i] = make_word(round, 0, finite_first(round, sound, key), i);
}

template <class Real>
static sheaf_status key_one_cloud(sheaf_context *ctx, const sheaf_points *points,
                                  const gpu_tree &tree, uint64_t *words, curve_round *round) {
    enum { TILE = COPY_TILE_BYTES / sizeof(gpu_point<Real>), EACH = TILE / KEY_BLOCK };
    int64_t tiles = sheaf_ceil_div(tree.count, TILE);
    if (tiles * COPY_TILE_BYTES <= ctx->gpu->cache_bytes)
        return sheaf_launch(ctx, key_points<Real, 1>, tree.count, KEY_BLOCK, *points, *round, words,
                            tree.finite);
    round->copies = sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, (size_t)tiles * COPY_TILE_BYTES,
                                  "ordering the points");
    if (!round->copies)
        return SHEAF_ERROR_MEMORY;
    return sheaf_launch(ctx, key_points<Real, EACH>, tiles * KEY_BLOCK, KEY_BLOCK, *points, *round,
                        words, tree.finite);
}

sheaf_status sheaf_first_round(sheaf_context *ctx, const sheaf_points *points, sheaf_clouds clouds,
                               const gpu_tree &tree, uint64_t *words, curve_round *round) {
    survey *found =
        (survey *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, sizeof *found, "measuring the points");
    if (!found)
        return SHEAF_ERROR_MEMORY;
    *round = curve_round();
    round->words = tree.count;
    round->slots = tree.shape.size[1];
    round->frames = &found->frame;
    round->unsettled = &found->unsettled;
    round->index_bits = bits_to_number(tree.count);

    bool batch = clouds.count > 1, chooses = !batch && tree.count >= LEAST_TO_CHOOSE_BITS;
    int key_bits = batch ? LONG_KEY : MEDIUM_KEY;
    SHEAF_TRY(sheaf_launch(ctx, tree.float64 ? survey_cloud<double> : survey_cloud<float>,
                           SURVEY_BLOCK, SURVEY_BLOCK, *points, chooses, found, tree.finite));
    if (chooses)
        SHEAF_TRY(choose_key_bits(ctx, found, tree.count, &key_bits));
    share_bits(round, 1, key_bits);
    if (!batch)
        return (tree.float64 ? key_one_cloud<double> : key_one_cloud<float>)(ctx, points, tree,
                                                                             words, round);
    SHEAF_TRY(sheaf_frame_clouds(ctx, points, clouds, &round->frames));
    return sheaf_launch(ctx, key_clouds, tree.count, KEY_BLOCK, *points, clouds, *round, words,
                        tree.finite);
}
