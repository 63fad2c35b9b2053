#include "rows/result/passes.h"

#include "rows/result/offsets.h"

#include <assert.h>

static size_t offsets_bytes(const sheaf_row_source *source) {
    return source->count_only ? 0 : (size_t)(source->rows + 1) * sizeof(int64_t);
}

static size_t counts_bytes(const sheaf_row_source *source) {
    return sheaf_source_has_counts(source) ? (size_t)source->rows * sizeof(int64_t) : 0;
}

static size_t counts_at(const sheaf_row_source *source) {
    return (size_t)sheaf_round_up((int64_t)offsets_bytes(source), SHEAF_BLOCK_ALIGN);
}

size_t sheaf_heads_bytes(const sheaf_row_source *source) {
    return sheaf_source_has_counts(source) ? counts_at(source) + counts_bytes(source)
                                           : offsets_bytes(source);
}

sheaf_heads sheaf_heads_in(const sheaf_row_source *source, void *block) {
    sheaf_heads heads = {source->count_only ? NULL : block, NULL};
    if (sheaf_source_has_counts(source))
        heads.counts = (int64_t *)((char *)block + counts_at(source));
    return heads;
}

/* An arena's heads go here too, since a build has left a spare block with room for them. What must
 * start as zeros comes first. */
static sheaf_status take_scratch(sheaf_passes *p, bool parks, sheaf_count_pass *pass,
                                 void **zeros) {
    const sheaf_row_source *source = p->source;
    sheaf_memory memory = sheaf_context_memory(p->ctx);
    bool has_heads = p->heads.offsets || p->heads.counts;
    size_t bytes = 0;
    size_t totals_at = sheaf_carve(&bytes, sizeof(sheaf_totals));
    size_t counter_at = sheaf_carve(&bytes, sizeof *pass->counter);
    size_t flag_at = sheaf_carve(&bytes, sizeof *pass->flag);
    size_t zeros_at =
        sheaf_carve(&bytes, SHEAF_ON_GPU(p->ctx->gpu) ? sheaf_offsets_bytes_gpu(source->rows) : 0);
    size_t heads_at = sheaf_carve(&bytes, has_heads ? 0 : sheaf_heads_bytes(source));
    /* A GPU sums an arena's heads as they are. */
    size_t lengths_at = sheaf_carve(
        &bytes, parks && p->ctx->gpu ? 0 : (size_t)source->rows * sizeof *pass->lengths);
    size_t parked_at =
        sheaf_carve(&bytes, parks ? (size_t)source->rows * sizeof *p->arena.heads : 0);
    char *scratch = sheaf_scratch(p->ctx, memory, bytes, "counting the rows");
    if (!scratch)
        return SHEAF_ERROR_MEMORY;
    if (!has_heads)
        p->heads = sheaf_heads_in(source, scratch + heads_at);
    p->totals = pass->totals = (sheaf_totals *)(scratch + totals_at);
    p->arena.heads = (uint64_t *)(scratch + parked_at);
    pass->counter = (uint64_t *)(scratch + counter_at);
    pass->flag = (uint64_t *)(scratch + flag_at);
    pass->lengths = (uint32_t *)(scratch + lengths_at);
    *zeros = scratch + zeros_at;
    return sheaf_zero(p->ctx, memory, scratch, heads_at);
}

static_assert(sizeof(sheaf_totals) <= SHEAF_MAILBOX_BYTES,
              "the totals must fit the pinned buffer that the host waits on");

static inline sheaf_status sum_on_gpu(const sheaf_passes *p, sheaf_offsets_job *job) {
    sheaf_context *ctx = p->ctx;
    void *mailbox = NULL;
    if (!p->must_not_wait)
        SHEAF_TRY(sheaf_gpu_open_mailbox(ctx->gpu, &mailbox, &ctx->error));
    job->heads = p->arena.entries ? p->arena.heads : NULL;
    job->copies[0] = p->device_totals;
    job->copies[1] = mailbox;
    SHEAF_TRY(sheaf_offsets_gpu(ctx, job));
    return mailbox ? sheaf_gpu_post(ctx->gpu, &ctx->error) : SHEAF_OK;
}

static sheaf_status sum_lengths(const sheaf_passes *p, uint32_t *lengths, void *zeros,
                                int64_t capacity) {
    const sheaf_row_source *source = p->source;
    sheaf_offsets_job job = {.lengths = lengths,
                             .rows = source->rows,
                             .capacity = capacity,
                             .offsets = p->heads.offsets,
                             .cap = source->cap ? (uint32_t)source->cap : UINT32_MAX,
                             .counts = p->heads.counts,
                             .totals = p->totals,
                             .strategy = source->strategy,
                             .working_bytes = (int64_t)sheaf_scratch_bytes(p->ctx),
                             .zeros = zeros};
    if (SHEAF_ON_GPU(p->ctx->gpu))
        return sum_on_gpu(p, &job);
    if (p->arena.entries)
        sheaf_arena_measure_cpu(p->ctx, &p->arena, source->rows, lengths);
    sheaf_offsets_cpu(p->ctx, &job);
    return SHEAF_OK;
}

static int64_t arena_entries(const sheaf_passes *p, int64_t likely) {
    const sheaf_row_source *source = p->source;
    return likely && !p->ctx->gpu ? likely : source->arena_entries * source->rows;
}

sheaf_status sheaf_passes_count(sheaf_passes *passes, sheaf_count_plan plan) {
    sheaf_context *ctx = passes->ctx;
    const sheaf_row_source *source = passes->source;
    /* A source adds up true lengths, which say nothing of a capped result's size. */
    sheaf_count_pass pass = {.will_fill = !source->count_only && plan.capacity > 0,
                             .hopeless = source->cap ? INT64_MAX : plan.hopeless};
    pass.keep = pass.will_fill && plan.holding != SHEAF_HOLD_NOTHING &&
                source->strategy != SHEAF_STRATEGY_TWO_PASS;
    bool parks = pass.keep && plan.holding == SHEAF_HOLD_ROWS &&
                 sheaf_strategy_is_one_pass(source->strategy);
    void *zeros;
    SHEAF_TRY(take_scratch(passes, parks, &pass, &zeros));
    if (parks)
        SHEAF_TRY(sheaf_arena_create(ctx, source->strategy, source->most_tiles,
                                     arena_entries(passes, plan.likely), &passes->arena));
    pass.arena = passes->arena;

    SHEAF_TRY(source->count(ctx, source->data, &pass));
    return sum_lengths(passes, pass.lengths, zeros, plan.capacity);
}

static sheaf_status fetch(sheaf_context *ctx, void *to, const void *from, size_t bytes) {
    return bytes ? sheaf_copy(ctx, SHEAF_MEMORY_HOST, to, sheaf_context_memory(ctx), from, bytes)
                 : SHEAF_OK;
}

sheaf_status sheaf_passes_fetch_totals(sheaf_passes *passes, sheaf_totals *to) {
    passes->fetched = to;
    if (SHEAF_ON_GPU(passes->ctx->gpu))
        return sheaf_gpu_receive(passes->ctx->gpu, to, sizeof *to, &passes->ctx->error);
    *to = *passes->totals;
    return SHEAF_OK;
}

sheaf_status sheaf_passes_fetch_heads(const sheaf_passes *passes, sheaf_heads to) {
    SHEAF_TRY(fetch(passes->ctx, to.offsets, passes->heads.offsets, offsets_bytes(passes->source)));
    return fetch(passes->ctx, to.counts, passes->heads.counts, counts_bytes(passes->source));
}

sheaf_status sheaf_passes_fill(const sheaf_passes *passes, int64_t first, int64_t end,
                               const sheaf_columns *to) {
    sheaf_context *ctx = passes->ctx;
    const sheaf_row_source *source = passes->source;
    if (first == end)
        return SHEAF_OK;
    sheaf_fill fill = {passes->heads.offsets, source->rows,    first, end, *to,
                       passes->arena,         passes->fetched, {0}};
    int mark = ctx->scratch_count;
    sheaf_status status = source->fill(ctx, source->data, &fill);
    sheaf_scratch_release(ctx, mark);
    return status;
}
