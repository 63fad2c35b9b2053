#include "rows/hold/arena.h"

#include "core/parts.h"

#include <string.h>

enum { ROWS_AHEAD = 24 };

sheaf_status sheaf_arena_create(sheaf_context *ctx, sheaf_strategy strategy, int64_t tiles,
                                int64_t entries, sheaf_arena *arena) {
    sheaf_memory memory = sheaf_context_memory(ctx);
    size_t allowed = sheaf_pool_allowance(ctx->pool, memory) / sizeof(int32_t);
    entries =
        sheaf_least(sheaf_least(entries, (int64_t)allowed), (int64_t)1 << (62 - SHEAF_PARKED_BITS));
    size_t bytes = 0, places_bytes = sheaf_places_bytes(strategy, tiles);
    sheaf_carve(&bytes, places_bytes);
    size_t entries_at =
        sheaf_carve(&bytes, (size_t)(entries + SHEAF_ARENA_SLACK) * sizeof(int32_t));
    char *scratch = sheaf_scratch(ctx, memory, bytes, "holding the rows");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    arena->places = sheaf_places_in(scratch, strategy);
    arena->entries = (int32_t *)(scratch + entries_at);
    arena->capacity = (uint64_t)entries;
    return sheaf_zero(ctx, memory, scratch, places_bytes);
}

typedef struct measuring {
    const uint64_t *heads;
    uint32_t *lengths;
} measuring;

static void measure_part(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const measuring m = *(const measuring *)data;
    for (int64_t row = begin; row < end; row++)
        m.lengths[row] = sheaf_head_length(m.heads[row]);
}

void sheaf_arena_measure_cpu(sheaf_context *ctx, const sheaf_arena *arena, int64_t rows,
                             uint32_t *lengths) {
    sheaf_parts parts = sheaf_parts_of(ctx, 0, rows);
    sheaf_parts_run(&parts, measure_part, &(measuring){arena->heads, lengths});
}

static void regroup_part(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const sheaf_regrouping job = *(const sheaf_regrouping *)data;
    while (end > begin && job.offsets[end] > job.capacity)
        end--;
    for (int64_t row = begin; row < end; row++) {
        uint64_t later = job.arena.heads[sheaf_least(row + ROWS_AHEAD, end - 1)];
        const int32_t *wanted = job.arena.entries + sheaf_parked_start(later);
        __builtin_prefetch(wanted);
        __builtin_prefetch(wanted + sheaf_greatest(sheaf_parked_length(later), SHEAF_ARENA_SLACK) -
                           1);

        uint64_t head = job.arena.heads[row];
        const int32_t *from = job.arena.entries + sheaf_parked_start(head);
        int32_t *to = job.indices + job.offsets[row];
        size_t length = sheaf_parked_length(head);
        /* A copy of fixed size has no branch to mispredict, and the next rows overwrite the rest.
         */
        if (length <= SHEAF_ARENA_SLACK && job.offsets[row] + SHEAF_ARENA_SLACK <= job.offsets[end])
            memcpy(to, from, SHEAF_ARENA_SLACK * sizeof *to);
        else
            memcpy(to, from, length * sizeof *to);
    }
}

void sheaf_arena_regroup_cpu(sheaf_context *ctx, const sheaf_regrouping *job) {
    sheaf_parts parts = sheaf_parts_of(ctx, 0, job->rows);
    sheaf_parts_run(&parts, regroup_part, (void *)job);
}
