/* The first round's keys. Points outside the frame go to its edge cells.
 *
 * The clouds of a batch share out the keys by their sizes, so that no bits go to numbering them,
 * however many there are. */
#include "tree/build/survey_gpu.cuh"

enum {
    /* A smaller cloud takes short keys, since the wait for the survey would show. */
    LEAST_TO_CHOOSE_BITS = 1 << 18,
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

/* A key of round.key_bits. Only a non-finite point has all of its first `leading` bits set. */
SHEAF_INLINE uint64_t finite_first(const curve_round &round, int leading, bool finite,
                                   uint64_t key) {
    uint64_t greatest = ((uint64_t)1 << round.key_bits) - 1;
    return finite ? min(key, greatest - ((uint64_t)1 << (round.key_bits - leading))) : greatest;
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
    load_hilbert_table(&table);
    await_previous_kernel(); /* The survey, which only reads the points. */
    const sheaf_frame frame = *round.frames;
    __syncthreads();

    uint64_t keys[EACH];
    uint32_t bins[EACH], places[EACH];
    int32_t spoilt = 0;
#pragma unroll
    for (int k = 0; k < EACH; k++) {
        places[k] = k * KEY_BLOCK + threadIdx.x;
        uint64_t key = key_of(table, frame, points[k]);
        keys[k] = finite_first(round, SHORT_KEY, is_finite(points[k]),
                               key >> (SHEAF_KEY_BITS - round.key_bits));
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
        words[i] = make_word(round, 0, finite_first(round, round.key_bits, sound, key), i);
}

template <class Real>
static sheaf_status key_one_cloud(sheaf_context *ctx, const sheaf_points *points,
                                  const gpu_tree &tree, uint64_t *words, curve_round *round) {
    enum { TILE = COPY_TILE_BYTES / sizeof(gpu_point<Real>), EACH = TILE / KEY_BLOCK };
    int64_t tiles = sheaf_ceil_div(tree.count, TILE);
    if (tiles * COPY_TILE_BYTES <= ctx->gpu->cache_bytes)
        return sheaf_launch_early(ctx, key_points<Real, 1>, tree.count, KEY_BLOCK, *points, *round,
                                  words, tree.finite);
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
    round->slots = tree.levels.size[1];
    round->frames = &found->frame;
    round->unsettled = &found->unsettled;
    round->index_bits = bits_to_number(tree.count);

    bool batch = clouds.count > 1, chooses = !batch && tree.count >= LEAST_TO_CHOOSE_BITS;
    share_bits(round, 1, batch || chooses ? LONG_KEY : SHORT_KEY);
    SHEAF_TRY((tree.float64 ? launch_survey<double> : launch_survey<float>)(ctx, points, tree,
                                                                            chooses, found));
    if (batch) {
        SHEAF_TRY(sheaf_frame_clouds(ctx, points, clouds, &round->frames));
        return sheaf_launch(ctx, key_clouds, tree.count, KEY_BLOCK, *points, clouds, *round, words,
                            tree.finite);
    }
    SHEAF_TRY((tree.float64 ? key_one_cloud<double> : key_one_cloud<float>)(ctx, points, tree,
                                                                            words, round));
    return chooses ? shorten_keys(ctx, round) : SHEAF_OK;
}
