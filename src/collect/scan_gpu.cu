/* A prefix sum that reads the values once, and adds them in a fixed order.
 *
 * A block holds a tile in registers while it learns the sum of the tiles before. The usual
 * look-back adds whatever sums happen to be ready, so floats would vary from run to run. Here 32
 * tiles form a group. A tile adds the earlier ones of its group by a fixed tree, and the earlier
 * groups strictly from first to last, so any running sum that it finds is one that it would have
 * reached itself. */
#include "collect/scan.h"
#include "core/launch.cuh"
#include "sheaf/producer/place.h"

#include <type_traits>

/* A thread holds this many bytes of values, which leaves it within 64 registers. */
enum { BLOCK = 256, BLOCKS_PER_PROCESSOR = 4, BYTES_PER_THREAD = 160 };

/* A sum that a tile or a group has published. Each word has 32 of its bits and says what it is, so
 * no fence is needed. One whose words disagree is still being written. */
struct published_sum {
    uint64_t words[2];

    template <class Sum>
    __device__ void store(unsigned has, Sum sum) {
        uint32_t halves[sizeof sum / 4];
        memcpy(halves, &sum, sizeof sum);
        for (unsigned k = 0; k < sizeof sum / 4; k++)
            sheaf_atomic_store(&words[k], (uint64_t)has << 32 | halves[k]);
    }

    template <class Sum>
    __device__ unsigned load(Sum *sum) const {
        uint32_t halves[sizeof *sum / 4];
        unsigned has = SHEAF_OWN_SUM_ | SHEAF_RUNNING_SUM_;
        for (unsigned k = 0; k < sizeof *sum / 4; k++) {
            uint64_t word = sheaf_atomic_load(&words[k]);
            halves[k] = (uint32_t)word;
            has &= (unsigned)(word >> 32);
        }
        memcpy(sum, halves, sizeof *sum);
        return has;
    }
};

/* Zero at the start. A lone tile has none of it. */
struct scan_board {
    uint64_t *tickets;
    published_sum *tiles, *groups;
    int32_t ahead; /* How many tiles early to prefetch. */
};

/* Publishes a tile's sum, and returns that of all the tiles before it. A warp calls it. */
template <class Sum>
SHEAF_INLINE Sum sum_before(const scan_board &board, int64_t tile, Sum own) {
    constexpr unsigned FEW_TILES = 256, PAUSE_NS = 1500; /* As in sheaf/producer/place.h. */
    const int lane = (int)sheaf_lane(), place = (int)(tile % WARP);
    const int64_t group = tile / WARP;
    const bool ends_group = place == WARP - 1;
    if (lane == 0)
        board.tiles[tile].store(SHEAF_OWN_SUM_, own);
    if (tile >= FEW_TILES && !ends_group)
        __nanosleep(PAUSE_NS);

    Sum of_tile = 0, of_group = 0;
    unsigned tile_has = lane < place ? SHEAF_NO_SUM_ : SHEAF_OWN_SUM_;
    unsigned group_has = SHEAF_RUNNING_SUM_;
    if (lane < group)
        group_has = board.groups[group - 1 - lane].load(&of_group);
    while (__any_sync(ALL_LANES, !tile_has))
        if (!tile_has)
            tile_has = board.tiles[group * WARP + lane].load(&of_tile);
    const Sum in_group = sheaf_warp_sum(of_tile);
    if (ends_group && lane == 0)
        board.groups[group].store(SHEAF_OWN_SUM_, (Sum)(in_group + own));

    /* The nearest group with a running sum, once every nearer one has its own. */
    int nearest;
    for (;;) {
        const unsigned running = __ballot_sync(ALL_LANES, group_has == SHEAF_RUNNING_SUM_);
        nearest = __ffs((int)__ballot_sync(ALL_LANES, group_has != SHEAF_OWN_SUM_)) - 1;
        if (running && running >> nearest & 1)
            break;
        if (group_has != SHEAF_RUNNING_SUM_)
            group_has = board.groups[group - 1 - lane].load(&of_group);
    }
    Sum start = __shfl_sync(ALL_LANES, of_group, nearest);
    while (nearest--)
        start += __shfl_sync(ALL_LANES, of_group, nearest);
    if (ends_group && lane == 0)
        board.groups[group].store(SHEAF_RUNNING_SUM_, (Sum)(start + (in_group + own)));
    return start + in_group;
}

/* Consecutive numbers that one instruction moves. */
template <class T, int COUNT>
struct alignas(COUNT * sizeof(T)) packet {
    T at[COUNT];
};

/* A warp's share of a tile. In each round a lane has one packet. */
template <class In, class Out>
struct scan_strip {
    using Sum = std::conditional_t<std::is_floating_point_v<In>, double,
                                   std::conditional_t<sizeof(Out) == 8, uint64_t, uint32_t>>;
    static constexpr int WIDTH = sizeof(Out) == 8 ? 2 : 4, ROUND = WIDTH * WARP;
    static constexpr int ROUNDS = BYTES_PER_THREAD / 16, TILE = ROUNDS * WIDTH * BLOCK;
    using Values = packet<In, WIDTH>;
    using Sums = packet<Out, WIDTH>;

    Values values[ROUNDS];
    const In *from; /* This lane's, in round 0. */
    Out *to;
    int32_t present; /* How many values there are from `from` on, at most TILE. */
    bool packed;     /* Whether the tile is whole, and both arrays are aligned for packets. */

    /* Returns the warp's sum. */
    __device__ __forceinline__ Sum load(const sheaf_scan_job &job, int64_t tile) {
        int64_t count = sheaf_true_count_(job.values.count, job.values.device_count);
        int64_t first = tile * TILE + (threadIdx.x / WARP * ROUNDS * ROUND + sheaf_lane() * WIDTH);
        from = (const In *)job.values.data + first;
        to = (Out *)job.sums + first;
        present = (int32_t)sheaf_greatest(sheaf_least(count - first, TILE), -1);
        packed = (tile + 1) * TILE <= count && (uintptr_t)from % sizeof(Values) == 0 &&
                 (uintptr_t)to % sizeof(Sums) == 0;
        if (packed) {
#pragma unroll
            for (int r = 0; r < ROUNDS; r++)
                values[r] = *(const Values *)(from + r * ROUND);
        } else {
#pragma unroll
            for (int r = 0; r < ROUNDS; r++)
#pragma unroll
                for (int k = 0; k < WIDTH; k++)
                    values[r].at[k] = r * ROUND + k < present ? from[r * ROUND + k] : 0;
        }
        Sum sum = 0;
#pragma unroll
        for (int r = 0; r < ROUNDS; r++)
#pragma unroll
            for (int k = 0; k < WIDTH; k++)
                sum += (Sum)values[r].at[k];
        return sheaf_warp_sum(sum);
    }

    __device__ __forceinline__ void store(const sheaf_scan_job &job, Sum start) const {
#pragma unroll
        for (int r = 0; r < ROUNDS; r++) {
            Sum through[WIDTH + 1] = {0}, all;
#pragma unroll
            for (int k = 0; k < WIDTH; k++)
                through[k + 1] = through[k] + (Sum)reread(values[r].at[k]);
            const Sum before = start + sheaf_warp_scan(through[WIDTH], &all);
            start += all;
            Sums sums;
#pragma unroll
            for (int k = 0; k < WIDTH; k++)
                sums.at[k] = (Out)(before + (job.inclusive ? through[k + 1] : through[k]));
            if (packed) {
                *(Sums *)(to + r * ROUND) = sums;
                continue;
            }
#pragma unroll
            for (int k = 0; k < WIDTH; k++)
                if (r * ROUND + k < present + job.with_total)
                    to[r * ROUND + k] = sums.at[k];
        }
    }

    /* Adding zero changes no sum. It keeps the compiler from holding each float as a double from
     * the load on, which would take twice the registers. */
    SHEAF_INLINE In reread(In value) {
        return (In)(value + 0);
    }
};

template <class In, class Out>
static __global__ void __launch_bounds__(BLOCK, BLOCKS_PER_PROCESSOR)
    scan_tiles(sheaf_scan_job job, scan_board board) {
    using strip = scan_strip<In, Out>;
    using Sum = typename strip::Sum;
    __shared__ Sum of_warps[BLOCK / WARP];
    sheaf_detail::prefetch_ahead(job.values.data, sizeof(In), job.values.count,
                                 job.values.device_count, strip::TILE, board.ahead);
    const int64_t tile = board.tickets ? sheaf_detail::take_ticket(board.tickets) : 0;
    const unsigned lane = sheaf_lane(), warp = threadIdx.x / WARP;
    strip s;
    const Sum own = s.load(job, tile);
    if (lane == 0)
        of_warps[warp] = own;
    __syncthreads();
    if (warp == 0) {
        Sum all, before = sheaf_warp_scan(lane < BLOCK / WARP ? of_warps[lane] : 0, &all);
        if (board.tickets)
            before += sum_before(board, tile, all);
        if (lane < BLOCK / WARP)
            of_warps[lane] = before;
    }
    __syncthreads();
    s.store(job, of_warps[warp]);
}

template <class In, class Out>
static sheaf_status scan_as(sheaf_context *ctx, const sheaf_scan_job &job) {
    constexpr int TILE = scan_strip<In, Out>::TILE;
    int64_t tiles = sheaf_ceil_div(job.values.count + job.with_total, TILE);
    scan_board board = {};
    if (tiles > 1) {
        size_t bytes = SHEAF_BLOCK_ALIGN + (size_t)(tiles + tiles / WARP) * sizeof(published_sum);
        char *scratch = (char *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, bytes, "a prefix sum");
        if (!scratch)
            return SHEAF_ERROR_MEMORY;
        SHEAF_TRY(sheaf_gpu_zero(ctx->gpu, scratch, bytes, &ctx->error));
        published_sum *sums = (published_sum *)(scratch + SHEAF_BLOCK_ALIGN);
        board = {(uint64_t *)scratch, sums, sums + tiles,
                 sheaf_gpu_tiles_ahead(ctx->gpu, TILE * sizeof(In))};
    }
    return sheaf_launch(ctx, scan_tiles<In, Out>, tiles * BLOCK, BLOCK, job, board);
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
