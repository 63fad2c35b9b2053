/* Collecting a chunk at a time. Each run takes as many items as should fill a chunk, judging by the
 * last. If they yield more, the engine says which row it cut. The rest of that row is then run
 * alone, which shows whether it still has the same length. */
#include "collect/engine.h"

enum {
    /* Larger chunks are no faster, and pinned memory is slow to get. */
    LARGEST_CHUNK = 32 << 20,
    OFFSETS_SHARE = 4,
    FIRST_ITEMS = 1 << 12,
    MOST_ITEMS = 1 << 25, /* Bounds the engine's own scratch. */
    /* Bounds the work that is wasted when the rows grow, as a multiple of the work that was not. */
    MOST_GROWTH = 4
};

/* A chunk's memory has its records, and then its offsets. */
typedef struct slot {
    char *made;
    sheaf_allocation pinned; /* Where a GPU's chunk is copied to. */
    sheaf_chunk chunk;
} slot;

typedef struct stream {
    sheaf_context *ctx;
    sheaf_request *request;
    sheaf_consumer *consume;
    void *data;
    int64_t capacity, most_items; /* Of a chunk. */
    size_t offsets_at, bytes;
    slot slots[2];
    sheaf_gpu side;

    sheaf_engine engine;
    int mark;
    int64_t item, skip, items; /* The next run's. */
    int64_t cut_length;        /* Of the row that it skips into. */
    sheaf_totals totals;
    bool stopped;
} stream;

static sheaf_status divide_budget(stream *s, size_t budget) {
    size_t record = s->request->producer->form.record_bytes;
    size_t least_offsets = s->request->options.rows ? 2 * sizeof(int64_t) : 0;
    size_t least = 2 * (record + least_offsets);
    if (budget < least)
        return SHEAF_FAIL(&s->ctx->error, SHEAF_ERROR_ARGUMENT,
                          "budget is %zu bytes, and two chunks of one record take %zu", budget,
                          least);
    /* Speculative's slots hold half as much again as a chunk, so they get the room of two. */
    size_t parts = s->request->options.strategy == SHEAF_STRATEGY_SPECULATIVE ? 4 : 2;
    size_t bytes = budget / parts < LARGEST_CHUNK ? budget / parts : LARGEST_CHUNK;
    bytes = bytes < least / 2 ? least / 2 : bytes;
    s->request->most_slot_bytes = budget > 2 * bytes ? budget - 2 * bytes : 1;
    size_t offsets = 0;
    s->most_items = MOST_ITEMS;
    if (least_offsets) {
        s->most_items = 1 + (int64_t)((bytes - least / 2) / OFFSETS_SHARE / sizeof(int64_t));
        offsets = (size_t)(s->most_items + 1) * sizeof(int64_t);
    }
    s->capacity = (int64_t)((bytes - offsets) / record);
    s->offsets_at = (size_t)sheaf_round_up(s->capacity * (int64_t)record, sizeof(int64_t));
    s->bytes = s->offsets_at + offsets;
    return SHEAF_OK;
}

static bool has_more(const stream *s) {
    return s->item < s->request->options.items;
}

static sheaf_status begin_chunk(stream *s, const slot *into) {
    const sheaf_collect_options *options = &s->request->options;
    sheaf_job_ job = {.first = s->item,
                      .items = s->skip ? 1
                                       : sheaf_least(sheaf_least(s->items, s->most_items),
                                                     options->items - s->item),
                      .skip = s->skip,
                      .capacity = s->capacity,
                      .records = into->made,
                      .starts = options->rows ? (int64_t *)(into->made + s->offsets_at) : NULL};
    sheaf_scratch_release(s->ctx, s->mark);
    return sheaf_engine_run(s->ctx, s->request, job, &s->engine);
}

/* Waits for the run, describes its chunk, and plans the next. */
static sheaf_status end_chunk(stream *s, slot *made) {
    sheaf_outcome outcome;
    SHEAF_TRY(sheaf_engine_finish(&s->engine, NULL, &outcome));
    const sheaf_totals *found = &outcome.totals;
    bool resumed = s->skip > 0, cut = found->stored < found->needed;
    if (resumed && s->skip + found->needed != s->cut_length)
        return sheaf_engine_unsteady(s->ctx, s->item);
    s->cut_length = outcome.cut_length;
    int64_t done = cut ? outcome.cut_item : outcome.items;
    s->skip = cut ? s->capacity - outcome.cut_start : 0;
    made->chunk = (sheaf_chunk){.count = found->stored,
                                .first = s->totals.needed,
                                .first_item = s->item,
                                .items = done + (s->skip > 0)};
    s->item += done;
    /* Aims a little short, since the items past a cut are run for nothing. */
    double fill = (double)found->stored / (double)s->capacity;
    if (!resumed)
        s->items =
            1 + (int64_t)((double)done * (fill * MOST_GROWTH > 1 ? 0.95 / fill : MOST_GROWTH));

    s->totals.needed += found->stored;
    s->totals.max_row = sheaf_greatest(s->totals.max_row, found->max_row);
    s->totals.rerun += sheaf_least(done, found->rerun + outcome.items - done);
    s->totals.working_bytes = sheaf_greatest(s->totals.working_bytes, found->working_bytes);
    return SHEAF_OK;
}

static void hand_over(stream *s, slot *ready, char *memory) {
    sheaf_chunk *chunk = &ready->chunk;
    chunk->records = memory;
    if (s->request->options.rows) {
        int64_t *offsets = (int64_t *)(memory + s->offsets_at);
        offsets[0] = 0;
        offsets[chunk->items] = chunk->count;
        chunk->offsets = offsets;
    } else if (!chunk->count) {
        return;
    }
    s->totals.stored += chunk->count;
    s->stopped = !s->consume(s->data, chunk);
}

static sheaf_status stream_on_cpu(stream *s) {
    slot *only = &s->slots[0];
    while (has_more(s) && !s->stopped) {
        SHEAF_TRY(begin_chunk(s, only));
        SHEAF_TRY(end_chunk(s, only));
        hand_over(s, only, only->made);
    }
    return SHEAF_OK;
}

/* These three are inline so that a build without CUDA drops them, even unoptimised. */
static inline sheaf_status queue_copy(stream *s, const slot *from) {
    char *to = from->pinned.data;
    size_t records = (size_t)from->chunk.count * s->request->producer->form.record_bytes;
    size_t offsets = s->request->options.rows ? (size_t)from->chunk.items * sizeof(int64_t) : 0;
    SHEAF_TRY(sheaf_gpu_queue_copy(&s->side, to, from->made, records, &s->ctx->error));
    return sheaf_gpu_queue_copy(&s->side, to + s->offsets_at, from->made + s->offsets_at, offsets,
                                &s->ctx->error);
}

/* While one chunk is copied, the next is produced and the one before is consumed. */
static inline sheaf_status overlap(stream *s) {
    slot *copied = NULL;
    bool running = has_more(s);
    if (running)
        SHEAF_TRY(begin_chunk(s, &s->slots[0]));
    for (int turn = 0; (running || copied) && !s->stopped; turn = !turn) {
        slot *made = running ? &s->slots[turn] : NULL;
        if (made)
            SHEAF_TRY(end_chunk(s, made));
        SHEAF_TRY(sheaf_gpu_wait(&s->side, &s->ctx->error));
        if (made)
            SHEAF_TRY(queue_copy(s, made));
        running = has_more(s);
        if (running)
            SHEAF_TRY(begin_chunk(s, &s->slots[!turn]));
        if (copied)
            hand_over(s, copied, copied->pinned.data);
        copied = made;
    }
    return sheaf_gpu_wait(s->ctx->gpu, &s->ctx->error);
}

static inline sheaf_status stream_on_gpu(stream *s) {
    sheaf_context *ctx = s->ctx;
    SHEAF_TRY(sheaf_gpu_open_side(ctx->gpu, &s->side, &ctx->error));
    sheaf_status status = SHEAF_OK;
    for (int i = 0; i < 2 && status == SHEAF_OK; i++)
        status = sheaf_pool_take(ctx->pool, SHEAF_MEMORY_HOST, SHEAF_USE_PINNED, s->bytes,
                                 "a chunk", &s->slots[i].pinned, &ctx->error);
    if (status == SHEAF_OK)
        status = overlap(s);
    sheaf_gpu_close_side(&s->side);
    for (int i = 0; i < 2; i++)
        sheaf_pool_return(&s->slots[i].pinned);
    return status;
}

static sheaf_status check_request(const stream *s) {
    const sheaf_collect_options *options = &s->request->options;
    const char *wrong = sheaf_request_is_unordered(s->request)
                            ? "an unordered strategy, or any_order"
                        : options->count_only                    ? "count_only"
                        : options->device_items                  ? "device_items"
                        : options->memory == SHEAF_MEMORY_DEVICE ? "device memory"
                                                                 : NULL;
    if (wrong)
        return SHEAF_FAIL(&s->ctx->error, SHEAF_ERROR_ARGUMENT,
                          "chunks come to the host in order, so they cannot go with %s", wrong);
    if (!s->consume)
        return SHEAF_FAIL(&s->ctx->error, SHEAF_ERROR_ARGUMENT, "consume is NULL");
    return SHEAF_OK;
}

static sheaf_status run_stream(stream *s, size_t budget) {
    sheaf_context *ctx = s->ctx;
    SHEAF_TRY(check_request(s));
    SHEAF_TRY(divide_budget(s, budget));
    for (int i = 0; i < (ctx->gpu ? 2 : 1); i++) {
        s->slots[i].made = sheaf_scratch(ctx, s->request->runs_in, s->bytes, "a chunk");
        if (!s->slots[i].made)
            return SHEAF_ERROR_MEMORY;
    }
    /* Each run has room, so one pass is best. */
    sheaf_collect_options *options = &s->request->options;
    options->strategy = options->strategy ? options->strategy : SHEAF_STRATEGY_SINGLE_PASS;
    s->totals.strategy = options->strategy;
    s->mark = ctx->scratch_count;
    s->items = sheaf_least(FIRST_ITEMS, s->capacity);
    if (SHEAF_ON_GPU(ctx->gpu))
        return stream_on_gpu(s);
    return stream_on_cpu(s);
}

sheaf_status sheaf_collect_chunks(sheaf_context *ctx, const sheaf_producer *producer,
                                  const sheaf_collect_options *options, size_t budget,
                                  sheaf_consumer *consume, void *data, sheaf_totals *totals) {
    SHEAF_TRY(sheaf_enter_for_totals(ctx, totals));
    sheaf_request request;
    _Alignas(SHEAF_MOST_ALIGN_) char copy[SHEAF_MOST_BYTES_]; /* A consumer may change the data. */
    stream s = {.ctx = ctx, .request = &request, .consume = consume, .data = data};
    sheaf_status status = sheaf_request_of(ctx, producer, options, &request);
    if (status == SHEAF_OK) {
        request.options.data = memcpy(copy, request.options.data, producer->form.data_bytes);
        status = run_stream(&s, budget);
    }
    s.totals.cut_short = s.stopped;
    if (totals)
        *totals = s.totals;
    return sheaf_context_leave(ctx, status);
}
