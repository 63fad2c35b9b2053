#include "rows/hold/arena.h"

#include "core/parts.h"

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
