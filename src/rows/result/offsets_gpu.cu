/* Offsets and totals take one launch. Tiles look back for their starts, and the last to end has the
 * totals. */
#include "core/launch.cuh"
#include "rows/hold/arena.h"
#include "rows/result/offsets.h"
#include "sheaf/producer/place.h"

/* A thread takes a row in each round. Small tiles end sooner, and large ones do more in the time.
 */
enum { BLOCK = 256, BLOCKS_A_PROCESSOR = 4, FEW_ROUNDS = 4, MANY_ROUNDS = 16 };

struct survey {
    int64_t needed, max_row;
};

struct join {
    __device__ survey operator()(survey a, survey b) const {
        return {a.needed + b.needed, max(a.max_row, b.max_row)};
    }
};

/* A survey for each tile follows it, and then a look-back state for each. */
struct offsets_board {
    alignas(SHEAF_BLOCK_ALIGN) uint64_t tickets;
    alignas(SHEAF_BLOCK_ALIGN) uint64_t arrivals;
    survey all;
};

static int64_t tiles_for(int64_t rows, int rounds) {
    return rows / (rounds * BLOCK) + 1; /* The last offset has no row. */
}

size_t sheaf_offsets_bytes_gpu(int64_t rows) {
    return sizeof(offsets_board) +
           (size_t)tiles_for(rows, FEW_ROUNDS) * (sizeof(survey) + sizeof(uint64_t));
}

/* Writes the offsets of a warp's rows, whose lengths add up as a Sum. */
template <class Sum, int ROUNDS>
SHEAF_INLINE void write_strip(const sheaf_offsets_job &job, int64_t first, uint64_t start,
                              const uint32_t (&lengths)[ROUNDS]) {
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) {
        int64_t row = first + r * WARP;
        Sum all, before = sheaf_warp_scan((Sum)lengths[r], &all);
        if (job.offsets && row <= job.rows)
            job.offsets[row] = (int64_t)(start + before);
        start += all;
    }
}

template <int ROUNDS, bool HEADS>
static __global__ void __launch_bounds__(BLOCK, BLOCKS_A_PROCESSOR)
    sum_rows(const __grid_constant__ sheaf_offsets_job job) {
    using namespace sheaf_detail;
    offsets_board *board = (offsets_board *)job.zeros;
    survey *parts = (survey *)(board + 1), mine = {0, 0};
    int64_t tile = take_ticket(&board->tickets);
    await_previous_kernel();
    admit_next_kernel();
    int64_t first = (tile * BLOCK + threadIdx.x / WARP * WARP) * ROUNDS + sheaf_lane();
    uint64_t heads[ROUNDS]; /* All are asked for before any is used, so that the loads overlap. */
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) {
        int64_t row = first + r * WARP;
        heads[r] = row >= job.rows ? 0 : HEADS ? job.heads[row] : job.lengths[row];
    }
    uint32_t lengths[ROUNDS];
#pragma unroll
    for (int r = 0; r < ROUNDS; r++) {
        lengths[r] = HEADS ? sheaf_head_length(heads[r]) : (uint32_t)heads[r];
        if (job.counts && first + r * WARP < job.rows)
            job.counts[first + r * WARP] = lengths[r];
        lengths[r] = min(lengths[r], job.cap);
        mine = join()(mine, {lengths[r], lengths[r]});
    }

    uint64_t total, strip = (uint64_t)sheaf_warp_sum(mine.needed);
    uint64_t start = share_out({strip, 0, 0}, &total, [&](sheaf_part_ whole) {
        return look_back(word_states{(uint64_t *)(parts + gridDim.x)}, tile, whole.total);
    });
    if (strip <= UINT32_MAX)
        write_strip<uint32_t>(job, first, start, lengths);
    else
        write_strip<uint64_t>(job, first, start, lengths);
    if (sheaf_grid_reduce(&board->all, mine, join(), parts, &board->arrivals) && !threadIdx.x)
        sheaf_offsets_conclude(&job, board->all.needed, board->all.max_row);
}

sheaf_status sheaf_offsets_gpu(sheaf_context *ctx, const sheaf_offsets_job *job) {
    bool few = tiles_for(job->rows, FEW_ROUNDS) <= ctx->gpu->processors;
    int rounds = few ? FEW_ROUNDS : MANY_ROUNDS;
    auto kernel = few ? sum_rows<FEW_ROUNDS, false> : sum_rows<MANY_ROUNDS, false>;
    if (job->heads)
        kernel = few ? sum_rows<FEW_ROUNDS, true> : sum_rows<MANY_ROUNDS, true>;
    return sheaf_launch_early(ctx, kernel, tiles_for(job->rows, rounds) * BLOCK, BLOCK, *job);
}

static __global__ void find_boundary(const int64_t *offsets, int64_t least, int64_t most,
                                     int64_t entries, sheaf_boundary *found) {
    *found = sheaf_boundary_within(offsets, least, most, entries);
}

sheaf_status sheaf_boundary_within_gpu(sheaf_context *ctx, const int64_t *offsets, int64_t least,
                                       int64_t most, int64_t entries, sheaf_boundary *found) {
    int mark = ctx->scratch_count;
    sheaf_boundary *on_device =
        (sheaf_boundary *)sheaf_scratch(ctx, SHEAF_MEMORY_DEVICE, sizeof *found, "finding a row");
    if (!on_device)
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(sheaf_launch(ctx, find_boundary, 1, 1, offsets, least, most, entries, on_device));
    SHEAF_TRY(sheaf_gpu_copy(ctx->gpu, found, on_device, sizeof *found, &ctx->error));
    sheaf_scratch_release(ctx, mark);
    return SHEAF_OK;
}
