#include "rows/emit/deal_gpu.cuh"
#include "rows/hold/arena.h"

enum { BLOCK = 128, LOADS_IN_FLIGHT = 8 };

/* What to add an entry's number to, for its place in the arena and in the result. */
struct alignas(16) row_move {
    const int32_t *from;
    int32_t *to;
};

static __global__ void __launch_bounds__(BLOCK) regroup_rows(sheaf_regrouping job) {
    __shared__ row_move all_moves[BLOCK / WARP][WARP];
    row_move *moves = all_moves[threadIdx.x / WARP];
    int64_t row = sheaf_least(grid_thread(), job.rows - 1), offset = job.offsets[row];
    uint64_t head = job.arena.heads[row];
    const int32_t *from = sheaf_held_entries(&job.arena, row, head);
    uint32_t length = from ? sheaf_head_length(head) : 0;
    if (grid_thread() > row || offset + length > job.capacity)
        length = 0;
    /* Entries are numbered from the start of a line, so that stores fill whole ones. */
    uint32_t least = __shfl_sync(
        ALL_LANES, (uint32_t)((uintptr_t)job.indices / sizeof(int32_t) + offset) % WARP, 0);
    row_deal deal = deal_rows(length, least);
    if (length)
        moves[deal.rank] = {from - deal.first, job.indices + (offset - deal.first)};
    deal_entries<LOADS_IN_FLIGHT>(
        deal, [&](int rank, uint32_t entry) { return __ldg(moves[rank].from + entry); },
        [&](int rank, uint32_t entry, int32_t held) { moves[rank].to[entry] = held & INT32_MAX; });
}

sheaf_status sheaf_arena_regroup_gpu(sheaf_context *ctx, const sheaf_regrouping *job) {
    return sheaf_launch(ctx, regroup_rows, job->rows, BLOCK, *job);
}
