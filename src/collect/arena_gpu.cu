#include "collect/arena.h"
#include "core/launch.cuh"

enum { BLOCK = 128, LOADS_IN_FLIGHT = 8 };

static __global__ void measure_heads(const uint64_t *heads, int64_t rows, uint32_t *lengths) {
    sheaf_for_each(heads, (uint64_t)rows,
                   [&](uint64_t head, uint64_t row) { lengths[row] = sheaf_head_length(head); });
}

sheaf_status sheaf_arena_measure_gpu(sheaf_context *ctx, const sheaf_arena *arena, int64_t rows,
                                     uint32_t *lengths) {
    int64_t blocks = sheaf_blocks_to_read(ctx, (size_t)rows * sizeof *arena->heads, BLOCK);
    return sheaf_launch(ctx, measure_heads, blocks * BLOCK, BLOCK, (const uint64_t *)arena->heads,
                        rows, lengths);
}

/* What to add to an entry's number among a warp's, for its place in the arena and in the result. */
struct alignas(16) row_move {
    int64_t from, to;
};

/* A warp takes 32 rows, and its lanes take their entries in turn, whatever the lengths. */
static __global__ void __launch_bounds__(BLOCK) regroup_rows(sheaf_regrouping job) {
    __shared__ row_move all_moves[BLOCK / WARP][WARP];
    row_move *moves = all_moves[threadIdx.x / WARP];
    int64_t row = sheaf_least(grid_thread(), job.rows - 1), offset = job.offsets[row];
    uint64_t head = job.arena.heads[row];
    uint32_t length = sheaf_parked_length(head), total;
    if (grid_thread() > row || offset + length > job.capacity)
        length = 0;
    /* Entries are numbered from the start of a line, so that stores fill whole ones. */
    uint32_t least = __shfl_sync(
        ALL_LANES, (uint32_t)((uintptr_t)job.indices / sizeof(int32_t) + offset) % WARP, 0);
    uint32_t before = least + sheaf_warp_scan(length, &total);
    int rank = rank_in(__ballot_sync(ALL_LANES, length));
    if (length)
        moves[rank] = {(int64_t)sheaf_parked_start(head) - before, offset - before};
    __syncwarp();

    int begun = 0; /* Rows that start before the entries in hand. */
    for (uint32_t first = 0; first < least + total; first += LOADS_IN_FLIGHT * WARP) {
        int32_t entries[LOADS_IN_FLIGHT];
        int ranks[LOADS_IN_FLIGHT];
#pragma unroll
        for (int k = 0; k < LOADS_IN_FLIGHT; k++) {
            uint32_t window = first + k * WARP, entry = window + sheaf_lane();
            uint32_t starts =
                sheaf_warp_sum(length && before - window < WARP ? 1u << (before - window) : 0);
            ranks[k] = begun + __popc(starts << (WARP - 1 - sheaf_lane())) - 1;
            begun += __popc(starts);
            if (entry - least < total)
                entries[k] = job.arena.entries[moves[ranks[k]].from + entry];
        }
#pragma unroll
        for (int k = 0; k < LOADS_IN_FLIGHT; k++) {
            uint32_t entry = first + k * WARP + sheaf_lane();
            if (entry - least < total)
                job.indices[moves[ranks[k]].to + entry] = entries[k];
        }
    }
}

sheaf_status sheaf_arena_regroup_gpu(sheaf_context *ctx, const sheaf_regrouping *job) {
    return sheaf_launch(ctx, regroup_rows, job->rows, BLOCK, *job);
}
