#include "collect/arena.h"
#include "core/launch.cuh"
#include "sheaf/producer/round.h"

enum { BLOCK = 256 };

static __global__ void measure_heads(const uint64_t *heads, int64_t rows, uint32_t *lengths) {
    if (grid_thread() < rows)
        lengths[grid_thread()] = sheaf_head_length(heads[grid_thread()]);
}

sheaf_status sheaf_arena_measure_gpu(sheaf_context *ctx, const sheaf_arena *arena, int64_t rows,
                                     uint32_t *lengths) {
    return sheaf_launch(ctx, measure_heads, rows, BLOCK, (const uint64_t *)arena->heads, rows,
                        lengths);
}

/* Parked rows are a sized producer whose places are known. */
struct parked_rows : sheaf_detail::kind<sheaf_arena, int32_t> {
    SHEAF_INLINE int32_t make(int64_t row, int64_t j, const sheaf_arena *arena) {
        return __ldcs(arena->entries + sheaf_parked_start(arena->heads[row]) + j);
    }
};

static __global__ void regroup_rows(sheaf_regrouping job) {
    sheaf_detail::cut_row row = {grid_thread(), 0, 0, 0, 0};
    if (row.item < job.rows && job.offsets[row.item + 1] <= job.capacity) {
        row.position = job.offsets[row.item];
        row.length = sheaf_parked_length(job.arena.heads[row.item]);
    }
    sheaf_detail::make_round<parked_rows>(job.arena, job.indices, row);
}

sheaf_status sheaf_arena_regroup_gpu(sheaf_context *ctx, const sheaf_regrouping *job) {
    return sheaf_launch(ctx, regroup_rows, job->rows, BLOCK, *job);
}
