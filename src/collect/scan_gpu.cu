/* A prefix sum by tiles, in which each warp holds a strip of values in registers. For integers a
 * tile looks back for its start, so the values are read once. That order varies, so floats have
 * their tiles summed first. */
#include "collect/block_scan.cuh"
#include "collect/scan.h"
#include "sheaf/producer/place.h"

#include <type_traits>

/* A thread holds this many bytes of sums, which leaves it within 64 registers. */
enum { BLOCK = 256, BLOCKS_PER_PROCESSOR = 4, BYTES_PER_THREAD = 160 };

struct scan_tiles {
    uint64_t *tickets, *words; /* For integers. */
    double *starts;            /* For floats. */
    int64_t count;
    int32_t ahead; /* How many tiles early to prefetch. */
};

/* Look-back states for sums that wrap: a word for each 32 bits. A state whose words disagree is
 * still being written. */
template <int WORDS>
struct wrapping_states {
    uint64_t *words;

    __device__ sheaf_detail::tile_state load(int64_t tile) const {
        uint64_t low = sheaf_atomic_load(&words[WORDS * tile]);
        uint64_t high = WORDS > 1 ? sheaf_atomic_load(&words[WORDS * tile + 1]) : low;
        return {(unsigned)((low & high) >> 32), (uint32_t)low | (WORDS > 1 ? high << 32 : 0)};
    }

    __device__ void store(int64_t tile, sheaf_detail::tile_state state) const {
        for (int k = 0; k < WORDS; k++)
            sheaf_atomic_store(&words[WORDS * tile + k],
                               (uint64_t)state.has << 32 | (uint32_t)(state.sum >> 32 * k));
    }
};

template <class In, class Out>
struct scan_strip {
    using Sum = std::conditional_t<std::is_floating_point_v<In>, double,
                                   std::conditional_t<sizeof(Out) == 8, uint64_t, uint32_t>>;
    static constexpr int ROUNDS = BYTES_PER_THREAD / sizeof(Sum), TILE = ROUNDS * BLOCK;

    int64_t first; /* This lane's place in round 0. */
    int32_t left;  /* It writes in round r if 32 r is below this. */
    In values[ROUNDS];

    /* Returns the warp's sum. */
    __device__ __forceinline__ Sum load(const sheaf_scan_job &job, int64_t tile) {
        int64_t count = sheaf_true_count_(job.values.count, job.values.device_count);
        first = tile * TILE + (threadIdx.x / WARP * ROUNDS * WARP + sheaf_lane());
        int32_t present = (int32_t)sheaf_greatest(sheaf_least(count - first, TILE), -1);
        left = present + job.with_total;
        Sum sum = 0;
#pragma unroll
        for (int r = 0; r < ROUNDS; r++)
            values[r] = r * WARP < present ? ((const In *)job.values.data)[first + r * WARP] : 0;
#pragma unroll
        for (int r = 0; r < ROUNDS; r++)
            sum += (Sum)values[r];
        return sheaf_warp_sum(sum);
    }

    __device__ __forceinline__ void store(const sheaf_scan_job &job, Sum start) const {
#pragma unroll
        for (int r = 0; r < ROUNDS; r++) {
            Sum all, sum = start + sheaf_warp_scan((Sum)values[r], &all);
            if (r * WARP < left)
                ((Out *)job.sums)[first + r * WARP] =
                    (Out)(job.inclusive ? sum + (Sum)values[r] : sum);
            start += all;
        }
    }
};

template <class In, class Out>
static __global__ void __launch_bounds__(BLOCK, BLOCKS_PER_PROCESSOR)
    scan_integers(sheaf_scan_job job, scan_tiles tiles) {
    using namespace sheaf_detail;
    using strip = scan_strip<In, Out>;
    prefetch_ahead(job.values.data, sizeof(In), job.values.count, job.values.device_count,
                   strip::TILE, tiles.ahead);
    int64_t tile = take_ticket(tiles.tickets);
    strip s;
    uint64_t total;
    uint64_t start = share_out({s.load(job, tile), 0, 0}, &total, [&](sheaf_part_ whole) {
        return look_back(wrapping_states<sizeof(typename strip::Sum) / 4>{tiles.words}, tile,
                         whole.total);
    });
    s.store(job, (typename strip::Sum)start);
}

template <class In>
static __global__ void sum_reals(sheaf_scan_job job, scan_tiles tiles) {
    scan_strip<In, double> s;
    double sum = s.load(job, blockIdx.x);
    sheaf_grid_part(tiles.starts, sheaf_lane() ? 0 : sum, sheaf_sum_op());
}

static __global__ void __launch_bounds__(SCAN_BLOCK) scan_tile_sums(scan_tiles tiles) {
    scan_by_block<double>(
        tiles.count, [&](int64_t tile) { return tiles.starts[tile]; },
        [&](int64_t tile, double start) { tiles.starts[tile] = start; });
}

template <class In, class Out>
static __global__ void scan_reals(sheaf_scan_job job, scan_tiles tiles) {
    scan_strip<In, Out> s;
    double all, sum = s.load(job, blockIdx.x);
    double before = sheaf_block_scan(sheaf_lane() ? 0 : sum, &all);
    s.store(job, tiles.starts[blockIdx.x] + __shfl_sync(ALL_LANES, before, 0));
}

template <class In, class Out>
static sheaf_status scan_as(sheaf_context *ctx, const sheaf_scan_job &job) {
    constexpr int TILE = scan_strip<In, Out>::TILE;
    int64_t count = sheaf_ceil_div(job.values.count + job.with_total, TILE),
            threads = count * BLOCK;
    size_t bytes = SHEAF_BLOCK_ALIGN + 2 * (size_t)count * sizeof(uint64_t);
    char *scratch = (char *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "a prefix sum");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    uint64_t *words = (uint64_t *)(scratch + SHEAF_BLOCK_ALIGN);
    scan_tiles tiles = {(uint64_t *)scratch, words, (double *)words, count,
                        sheaf_gpu_tiles_ahead(ctx->gpu, TILE * sizeof(In))};
    if constexpr (std::is_floating_point_v<In>) {
        SHEAF_TRY(sheaf_launch(ctx, sum_reals<In>, threads, BLOCK, job, tiles));
        SHEAF_TRY(sheaf_launch(ctx, scan_tile_sums, SCAN_BLOCK, SCAN_BLOCK, tiles));
        return sheaf_launch(ctx, scan_reals<In, Out>, threads, BLOCK, job, tiles);
    } else {
        SHEAF_TRY(sheaf_gpu_zero(ctx->gpu, scratch, bytes, &ctx->error));
        return sheaf_launch(ctx, scan_integers<In, Out>, threads, BLOCK, job, tiles);
    }
}

/* The sign matters only in widening. */
template <class In>
static sheaf_status scan_from(sheaf_context *ctx, const sheaf_scan_job &job) {
    if constexpr (std::is_floating_point_v<In>) {
        return job.wide ? scan_as<In, double>(ctx, job) : scan_as<In, In>(ctx, job);
    } else {
        using Bits = std::make_unsigned_t<In>;
        if constexpr (sizeof(In) < sizeof(uint64_t))
            if (job.wide)
                return scan_as<In, uint64_t>(ctx, job);
        return scan_as<Bits, Bits>(ctx, job);
    }
}

sheaf_status sheaf_scan_gpu(sheaf_context *ctx, const sheaf_scan_job *job) {
    int mark = ctx->scratch_count;
#define SCAN(name, T, member)                                                                      \
    if (job->values.type == (name))                                                                \
        SHEAF_TRY(scan_from<T>(ctx, *job));
    SHEAF_EACH_TYPE(SCAN)
    sheaf_scratch_release(ctx, mark);
    return SHEAF_OK;
}
