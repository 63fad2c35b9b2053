/* Rows for a consumer. Each stretch is cut into chunks, between rows unless one row is too long. On
 * the CPU a chunk points into the stretch. A GPU copies the next chunk to pinned memory, after
 * filling the next stretch if need be, while the consumer has the last. */
#include "core/options.h"
#include "rows/result/stretches.h"

#include <inttypes.h>

enum {
    /* Larger chunks are no faster, and pinned memory is slow to get. */
    LARGEST_CHUNK = 32 << 20,
    HEADS_SHARE = 4
};

typedef struct streaming {
    sheaf_context *ctx;
    const sheaf_row_source *source;
    sheaf_row_stream to;
    sheaf_stretches stretches;
    int64_t most_rows, most_entries; /* Of a chunk. */
    sheaf_heads heads;               /* Of the whole result, on the host. */
    int64_t *offsets;                /* Of the chunk that is handed over. */
    sheaf_allocation pinned[2];
    int turn;
    int64_t row, entry; /* Where the next chunk starts. */
    int64_t handed_over;
    bool stopped;
} streaming;

static size_t entry_bytes(const streaming *s) {
    return sheaf_columns_entry_bytes(&s->source->columns);
}

static size_t row_bytes(const streaming *s) {
    return (s->source->true_counts ? 2 : 1) * sizeof(int64_t);
}

static size_t least_chunk_bytes(const streaming *s) {
    return sizeof(int64_t) + row_bytes(s) + entry_bytes(s);
}

static sheaf_status read_stream(streaming *s, const sheaf_row_stream *given) {
    sheaf_error *error = &s->ctx->error;
    if (!given)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "stream is NULL");
    SHEAF_TRY(sheaf_options_read(&s->to, sizeof s->to, given, "sheaf_row_stream", error));
    if (s->source->count_only)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "count_only returns no entries, so it cannot go with a stream");
    if (!s->to.consume)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "stream.consume is NULL");
    if (s->to.most_entries < 0)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "stream.most_entries is negative (%" PRId64 ")", s->to.most_entries);
    if (s->to.budget && s->to.budget < least_chunk_bytes(s))
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "the budget is %zu bytes, and a chunk of one entry takes %zu",
                          s->to.budget, least_chunk_bytes(s));
    return SHEAF_OK;
}

static sheaf_status count_within_limit(streaming *s, size_t budget) {
    int64_t most = s->to.most_entries ? s->to.most_entries : INT64_MAX;
    SHEAF_TRY(sheaf_stretches_count(s->ctx, s->source, budget, most, &s->stretches));
    const sheaf_totals *totals = &s->stretches.totals;
    if (totals->needed <= most && !totals->cut_short)
        return SHEAF_OK;
    return SHEAF_FAIL(&s->ctx->error, SHEAF_ERROR_LIMIT,
                      "the result has %s%" PRId64 " entries, and most_entries is %" PRId64,
                      totals->cut_short ? "at least " : "", totals->needed, most);
}

/* Two chunks fit the budget, and a share of the host's memory. */
static void size_chunks(streaming *s, size_t budget) {
    size_t allowed = sheaf_pool_allowance(s->ctx->pool, SHEAF_MEMORY_HOST);
    int64_t bytes = sheaf_least(sheaf_least((int64_t)budget / 2, (int64_t)allowed), LARGEST_CHUNK);
    int64_t spare = sheaf_greatest(bytes - (int64_t)least_chunk_bytes(s), 0);
    int64_t more_rows = sheaf_least(spare / HEADS_SHARE / (int64_t)row_bytes(s), s->source->rows);
    spare -= more_rows * (int64_t)row_bytes(s);
    s->most_rows = 1 + more_rows;
    s->most_entries = 1 + sheaf_least(spare / (int64_t)entry_bytes(s), s->stretches.totals.needed);
}

static sheaf_status take_host_memory(streaming *s) {
    sheaf_context *ctx = s->ctx;
    size_t bytes = 0;
    sheaf_carve(&bytes, (size_t)(s->most_rows + 1) * sizeof *s->offsets);
    size_t heads_at = sheaf_carve(&bytes, ctx->gpu ? sheaf_heads_bytes(s->source) : 0);
    s->offsets = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, bytes, "the array of offsets");
    if (!s->offsets)
        return SHEAF_ERROR_MEMORY;
    s->heads = s->stretches.passes.heads;
    if (!ctx->gpu)
        return SHEAF_OK;

    bytes = (size_t)s->most_entries * entry_bytes(s) + sheaf_columns_padding(&s->stretches.columns);
    for (int i = 0; i < 2; i++)
        SHEAF_TRY(sheaf_pool_take(ctx->pool, SHEAF_MEMORY_HOST, SHEAF_USE_PINNED, bytes, "a chunk",
                                  &s->pinned[i], &ctx->error));
    s->heads = sheaf_heads_in(s->source, (char *)s->offsets + heads_at);
    return sheaf_passes_fetch_heads(&s->stretches.passes, s->heads);
}

/* Takes the next rows of the stretch that fit a chunk, or if none does, a part of one. */
static sheaf_row_chunk cut_chunk(streaming *s) {
    int64_t last = sheaf_least(s->row + s->most_rows, s->stretches.end.row);
    int64_t most = s->entry + s->most_entries;
    sheaf_boundary end = sheaf_boundary_within(s->heads.offsets, s->row, last, most);
    bool inside_row = end.row == s->row && s->row < last;
    sheaf_row_chunk chunk = {.first = s->entry,
                             .count = (inside_row ? most : end.entry) - s->entry,
                             .first_row = s->row,
                             .rows = end.row - s->row + inside_row,
                             .offsets = s->offsets,
                             .counts = s->heads.counts ? s->heads.counts + s->row : NULL,
                             .totals = &s->stretches.totals};
    s->row = end.row;
    s->entry += chunk.count;
    return chunk;
}

/* On a GPU the entries are there once the stream has been waited for. */
static sheaf_status prepare_chunk(streaming *s, sheaf_row_chunk *chunk) {
    sheaf_stretches *stretches = &s->stretches;
    if (s->row == stretches->end.row)
        SHEAF_TRY(sheaf_stretches_advance(stretches));
    *chunk = cut_chunk(s);
    sheaf_columns columns =
        sheaf_columns_from(&stretches->columns, chunk->first - stretches->begin.entry);
    if (s->ctx->gpu) {
        sheaf_columns filled = columns;
        s->turn = !s->turn;
        sheaf_columns_place(&columns, s->pinned[s->turn].data, chunk->count);
        SHEAF_TRY(sheaf_columns_queue_copy(s->ctx, &columns, &filled, chunk->count));
    }
    SHEAF_COLUMNS_SHOW(columns, chunk);
    chunk->edges[0] = columns.data[SHEAF_FIRST_LINE];
    chunk->edges[1] = columns.data[SHEAF_SECOND_LINE];
    return SHEAF_OK;
}

static void hand_over(streaming *s, const sheaf_row_chunk *chunk) {
    const int64_t *offsets = s->heads.offsets + chunk->first_row;
    s->offsets[0] = 0;
    for (int64_t k = 1; k < chunk->rows; k++)
        s->offsets[k] = offsets[k] - chunk->first;
    s->offsets[chunk->rows] = chunk->count;
    s->handed_over += chunk->count;
    s->stopped = !s->to.consume(s->to.data, chunk);
}

static bool has_more(const streaming *s) {
    return s->row < s->source->rows && !s->stopped;
}

static sheaf_status stream_on_cpu(streaming *s) {
    do {
        sheaf_row_chunk chunk;
        SHEAF_TRY(prepare_chunk(s, &chunk));
        hand_over(s, &chunk);
    } while (has_more(s));
    return SHEAF_OK;
}

/* These two are inline so that a build without CUDA drops them, even unoptimised. */
static inline sheaf_status overlap(streaming *s) {
    sheaf_row_chunk next;
    SHEAF_TRY(prepare_chunk(s, &next));
    for (bool more = true; more && !s->stopped;) {
        SHEAF_TRY(sheaf_gpu_wait(s->ctx->gpu, &s->ctx->error));
        sheaf_row_chunk copied = next;
        more = has_more(s);
        if (more)
            SHEAF_TRY(prepare_chunk(s, &next));
        hand_over(s, &copied);
    }
    return SHEAF_OK;
}

/* However it ends, no copy may be under way when the pinned memory goes back. */
static inline sheaf_status stream_on_gpu(streaming *s) {
    sheaf_status status = overlap(s);
    sheaf_error second_error;
    sheaf_status waited = sheaf_gpu_wait(s->ctx->gpu, status ? &second_error : &s->ctx->error);
    return status ? status : waited;
}

static sheaf_status run_stream(streaming *s, const sheaf_row_stream *given) {
    SHEAF_TRY(read_stream(s, given));
    size_t budget = sheaf_stretches_budget(s->ctx, s->to.budget);
    SHEAF_TRY(count_within_limit(s, budget));
    size_chunks(s, budget);
    SHEAF_TRY(take_host_memory(s));
    SHEAF_TRY(sheaf_stretches_open(&s->stretches));
    if (SHEAF_ON_GPU(s->ctx->gpu))
        return stream_on_gpu(s);
    return stream_on_cpu(s);
}

sheaf_status sheaf_rows_stream(sheaf_context *ctx, const sheaf_row_source *source,
                               const sheaf_row_stream *stream, sheaf_totals *totals) {
    streaming s = {.ctx = ctx, .source = source};
    sheaf_status status = run_stream(&s, stream);
    for (int i = 0; i < 2; i++)
        sheaf_pool_return(&s.pinned[i]);
    if (totals) {
        *totals = s.stretches.totals;
        totals->stored = s.handed_over;
        totals->cut_short |= s.stopped;
    }
    return status;
}
