/* A warp takes 32 rows at a time, and deals their entries to its lanes, so that it writes whole
 * lines of every column. */
#include "rows/emit/deal_gpu.cuh"
#include "rows/emit/regroup.h"

enum { BLOCK = 128, WARPS = BLOCK / WARP };

/* Loads that each lane has in flight. More are wasted on rows with fewer entries. */
enum { FEW_LOADS = 4, USUAL_LOADS = 8, MANY_LOADS = 16 };

/* What to add an entry's number to, for its tag and for its place in the columns. */
struct alignas(16) row_move {
    const int32_t *from;
    int64_t to;
};

/* This lane brings `length` tags, for the places from `start` on. Calls write(rank, place, tag) for
 * each. */
template <int LOADS, class Write>
SHEAF_INLINE void move_rows(const sheaf_fill &fill, row_move *moves, const int32_t *from,
                            int64_t start, uint32_t length, Write write) {
    /* Entries are numbered from the start of a line, so that stores fill whole ones. */
    uint32_t least = __shfl_sync(
        ALL_LANES,
        (uint32_t)((uintptr_t)sheaf_fill_indices(&fill) / sizeof(int32_t) + start) % WARP, 0);
    row_deal deal = deal_rows(length, least);
    if (length)
        moves[deal.rank] = {from - deal.first, start - deal.first};
    deal_entries<LOADS>(
        deal,
        [&](int rank, uint32_t entry, bool live) {
            return live ? __ldca(moves[rank].from + entry) : 0;
        },
        [&](int rank, uint32_t entry, bool live, int32_t tag) {
            if (live)
                write(rank, moves[rank].to + entry, tag & INT32_MAX);
        });
}

SHEAF_INLINE const int32_t *parked_tags(const sheaf_arena &arena, int64_t row) {
    return sheaf_held_entries(&arena, row, arena.heads[row]);
}

/* Only the indices of parked rows, which are all short. */
template <int LOADS>
static __global__ void __launch_bounds__(BLOCK)
    unpark_rows(const __grid_constant__ sheaf_fill fill) {
    __shared__ row_move moves[WARPS][WARP];
    int64_t row = sheaf_least(grid_thread(), fill.rows - 1);
    sheaf_extent extent = sheaf_row_extent(&fill, row);
    const int32_t *from = parked_tags(fill.arena, row);
    move_rows<LOADS>(fill, moves[threadIdx.x / WARP], from, extent.start,
                     from && grid_thread() == row ? extent.length : 0,
                     [&](int, int64_t at, int32_t tag) { sheaf_fill_indices(&fill)[at] = tag; });
}

/* Rows of any length are shared out evenly by counting a step for each row and for each entry that
 * the fill writes. This is the step of a row's first entry. */
SHEAF_INLINE int64_t first_step(const sheaf_fill &fill, int64_t row) {
    return sheaf_least(sheaf_greatest(fill.offsets[row], fill.first), fill.end) - fill.first + row;
}

/* The row that has a step. The lanes cut the range in 32 each time. */
SHEAF_INLINE int64_t row_with_step(const sheaf_fill &fill, int64_t step) {
    int64_t row = 0;
    for (int64_t range = fill.rows; range > 1;) {
        range = sheaf_ceil_div(range, WARP);
        int64_t tried = row + sheaf_lane() * range;
        row += range * highest_bit(__ballot_sync(ALL_LANES, tried < fill.rows &&
                                                                first_step(fill, tried) <= step) |
                                   1);
    }
    return row;
}

/* The whole warp zeroes the numbers from `begin` up to `end`, most of them four at a time. */
SHEAF_INLINE void zero_numbers(int32_t *begin, int32_t *end) {
    enum { QUAD = sizeof(int4) / sizeof(int32_t) };
    int32_t *at = begin - (uintptr_t)begin / sizeof *begin % (QUAD * WARP) + QUAD * sheaf_lane();
    for (; at < end; at += QUAD * WARP) {
        if (at >= begin && at + QUAD <= end) {
            *(int4 *)at = make_int4(0, 0, 0, 0);
            continue;
        }
        for (int k = 0; k < QUAD; k++)
            if (at + k >= begin && at + k < end)
                at[k] = 0;
    }
}

/* Writes a shifted entry's shift, and returns its index. Few are, so it is not inlined. */
static __device__ __noinline__ int32_t put_shift(const sheaf_regrouping *job, int64_t at,
                                                 int32_t tag) {
    const sheaf_columns &columns = job->fill.columns;
    int32_t shift[3];
    sheaf_tag_shift(&job->tags, tag, shift);
#pragma unroll
    for (int a = 0; a < 3; a++)
        if (a < columns.dims)
            ((int32_t *)columns.data[SHEAF_SHIFTS])[at * columns.dims + a] = shift[a];
    return sheaf_tag_point(&job->tags, tag);
}

/* Every column, for all rows. Each warp takes so many `steps`. */
template <bool SHIFTS, bool EDGES>
static __global__ void __launch_bounds__(BLOCK)
    add_columns(const __grid_constant__ sheaf_regrouping job, int64_t steps) {
    __shared__ struct {
        row_move moves[WARP];
        int32_t rows[WARP];
    } stages[WARPS];
    auto *stage = &stages[block_warp<WARPS>()];
    const sheaf_fill &fill = job.fill;
    int32_t *indices = sheaf_fill_indices(&fill),
            *shifts = (int32_t *)fill.columns.data[SHEAF_SHIFTS];
    int64_t *queries = sheaf_edge_line(&fill.columns, false),
            *points = sheaf_edge_line(&fill.columns, true);
    auto write = [&](int rank, int64_t at, int32_t tag) {
        if (SHIFTS && tag >= job.tags.points)
            tag = put_shift(&job, at, tag);
        if (SHIFTS || fill.arena.entries)
            __stcs(indices + at, tag);
        if (EDGES) {
            __stcs((long long *)queries + at, (long long)(job.first_row + stage->rows[rank]));
            __stcs((long long *)points + at, (long long)tag);
        }
    };
    const int64_t begin = ((int64_t)blockIdx.x * WARPS + block_warp<WARPS>()) * steps,
                  end = begin + steps;
    for (int64_t first = row_with_step(fill, begin); first < fill.rows; first += WARP) {
        int64_t row = sheaf_least(first + sheaf_lane(), fill.rows - 1),
                step = first_step(fill, row);
        sheaf_extent extent = sheaf_row_extent(&fill, row);
        const int32_t *from = fill.arena.entries ? parked_tags(fill.arena, row) : NULL;
        int64_t skipped = sheaf_greatest(begin - step, 0),
                taken = sheaf_least(end - step, extent.length) - skipped;
        uint32_t length = row == first + sheaf_lane() && taken > 0 ? (uint32_t)taken : 0;
        uint32_t takers = __ballot_sync(ALL_LANES, length);
        __syncwarp(); /* The stage has been in use. */
        if (length)
            stage->rows[rank_in(takers)] = (int32_t)row;
        if (SHIFTS && takers) { /* The barrier in move_rows puts these zeros before the shifts. */
            int64_t start = __shfl_sync(ALL_LANES, extent.start + skipped, __ffs((int)takers) - 1);
            zero_numbers(shifts + start * fill.columns.dims,
                         shifts + (start + sheaf_warp_sum(length)) * fill.columns.dims);
        }
        move_rows<USUAL_LOADS>(fill, stage->moves, (from ? from : indices + extent.start) + skipped,
                               extent.start + skipped, length, write);
        if (__any_sync(ALL_LANES, step + extent.length + 1 >= end))
            break;
    }
}

sheaf_status sheaf_regroup_gpu(sheaf_context *ctx, const sheaf_regrouping *job) {
    enum { WARPS_A_PROCESSOR = 64, LEAST_STEPS = 256, MOST_STEPS = 4096 };
    const sheaf_fill &fill = job->fill;
    if (!sheaf_regrouping_adds_columns(job)) {
        bool few = fill.end - fill.first < USUAL_LOADS * fill.rows;
        return sheaf_launch(ctx, few ? unpark_rows<FEW_LOADS> : unpark_rows<MANY_LOADS>,
                            fill.arena.entries ? fill.rows : 0, BLOCK, fill);
    }
    int64_t all = fill.end - fill.first + fill.rows;
    int64_t steps = sheaf_least(
        sheaf_greatest(all / (ctx->gpu->processors * WARPS_A_PROCESSOR), LEAST_STEPS), MOST_STEPS);
    auto kernel = !job->shifts         ? add_columns<false, true>
                  : fill.columns.edges ? add_columns<true, true>
                                       : add_columns<true, false>;
    return sheaf_launch(ctx, kernel, fill.rows ? sheaf_ceil_div(all, steps) * WARP : 0, BLOCK, *job,
                        steps);
}
