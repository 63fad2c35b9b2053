/* The engine on CPU threads. A task runs a tile once into its thread's buffer, which stays in the
 * cache, learns the tile's start, and copies the buffer there. Rows that did not fit run again. */
#include "collect/engine.h"

#include "sheaf/kernel.h"

enum {
    BUFFER_BYTES = 512 << 10,
    LARGEST_TILE = 1 << 14,
    SMALL_TILE = 256, /* A thread has no warp, so append is reserve with tiles of this size. */
    TILES_PER_THREAD = 16,
    THREAD_BYTES = BUFFER_BYTES + LARGEST_TILE * sizeof(uint64_t) /* With the ends of the rows. */
};

/* A tile after a run. */
typedef struct tile_run {
    const sheaf_engine *engine;
    sheaf_stretch_ stretch;
    int64_t first; /* Counted from the job's first item. */
    int64_t kept;  /* The leading items whose records all fitted. */
    sheaf_part_ part;
} tile_run;

static size_t record_bytes(const sheaf_engine *engine) {
    return engine->request->producer->form.record_bytes;
}

sheaf_status sheaf_engine_plan_cpu(sheaf_engine *engine) {
    sheaf_context *ctx = engine->ctx;
    sheaf_job_ *job = &engine->job;
    int64_t items = engine->strategy == SHEAF_STRATEGY_APPEND ? SMALL_TILE : LARGEST_TILE;
    /* A tile of average rows should fill at most half the buffer. */
    int64_t mean_row = job->capacity / sheaf_greatest(job->items, 1) + 1;
    items = sheaf_least(
        items,
        sheaf_greatest((int64_t)(BUFFER_BYTES / 2 / record_bytes(engine)) / mean_row, SMALL_TILE));
    items = sheaf_least(items, job->items / ((int64_t)ctx->threads * TILES_PER_THREAD));
    job->tile_items = (uint32_t)sheaf_greatest(items, 1);
    engine->buffers = sheaf_scratch(ctx, SHEAF_MEMORY_HOST, (size_t)ctx->threads * THREAD_BYTES,
                                    "the threads' buffers");
    return engine->buffers ? SHEAF_OK : SHEAF_ERROR_MEMORY;
}

static uint64_t start_of(const tile_run *t, int64_t item) {
    return item ? t->stretch.ends[item - 1] : 0;
}

/* Runs a tile into `records`, or if that is NULL into the thread's buffer. */
static tile_run run_tile(const sheaf_engine *engine, int64_t tile, int thread, void *records,
                         uint64_t room) {
    const sheaf_job_ *job = &engine->job;
    char *buffer = engine->buffers + (size_t)thread * THREAD_BYTES;
    tile_run t = {.engine = engine, .first = tile * job->tile_items};
    t.stretch = (sheaf_stretch_){.first = job->first + t.first,
                                 .items = sheaf_tile_size(job, tile),
                                 .records = records ? records : buffer,
                                 .room = room,
                                 .ends = (uint64_t *)(buffer + BUFFER_BYTES)};
    if (sheaf_is_stopping(engine->ctx, thread))
        t.stretch.items = 0;
    uint64_t longest = engine->request->producer->on_cpu(engine->request->options.data, &t.stretch);
    if (longest > SHEAF_LONGEST_ROW_) {
        int64_t k = 0;
        while (t.stretch.ends[k] - start_of(&t, k) <= SHEAF_LONGEST_ROW_)
            k++;
        sheaf_atomic_store(&job->places.board->faulty, t.stretch.first + k + 1);
        t.stretch.items = 0;
    }
    t.kept = t.stretch.items;
    while (room && t.kept && start_of(&t, t.kept) > room)
        t.kept--;
    t.part = (sheaf_part_){start_of(&t, t.stretch.items),
                           longest > SHEAF_LONGEST_ROW_ ? ~0U : (uint32_t)longest,
                           (uint32_t)(t.stretch.items - t.kept)};
    if (!room)
        t.kept = 0;
    return t;
}

/* Records that will be skipped, or are past the capacity, are not worth making. */
static tile_run buffer_tile(const sheaf_engine *engine, int64_t tile, int thread) {
    int64_t room =
        sheaf_least(engine->job.capacity, (int64_t)(BUFFER_BYTES / record_bytes(engine)));
    return run_tile(engine, tile, thread, NULL, engine->job.skip ? 0 : (uint64_t)room);
}

static void *record_at(const sheaf_engine *engine, void *records, int64_t position) {
    return (char *)records + (size_t)position * record_bytes(engine);
}

static void write_inside(const sheaf_engine *engine, int64_t start, void *from, uint64_t count) {
    const sheaf_job_ *job = &engine->job;
    int64_t begin = sheaf_clamp_(start, job->capacity),
            end = sheaf_clamp_(start + (int64_t)count, job->capacity);
    if (begin < end)
        memcpy(record_at(engine, job->records, begin), record_at(engine, from, begin - start),
               (size_t)(end - begin) * record_bytes(engine));
}

/* The row is all the room that the producer gets. */
static void run_row_again(const tile_run *t, int64_t item, int64_t start, int64_t end) {
    const sheaf_engine *engine = t->engine;
    const sheaf_job_ *job = &engine->job;
    int64_t begin = sheaf_clamp_(start, job->capacity),
            room = sheaf_clamp_(end, job->capacity) - begin;
    if (!room)
        return;
    uint64_t after;
    sheaf_stretch_ row = {t->stretch.first + item,
                          1,
                          record_at(engine, job->records, begin),
                          (uint64_t)(start - begin),
                          (uint64_t)room,
                          &after};
    engine->request->producer->on_cpu(engine->request->options.data, &row);
    if (after != (uint64_t)(end - begin))
        sheaf_atomic_store(&job->places.board->unsteady, row.first + 1);
}

static void write_starts(const tile_run *t, int64_t start) {
    const sheaf_job_ *job = &t->engine->job;
    int64_t *starts = job->starts, *counts = job->counts;
    for (int64_t k = 0; starts && k < t->stretch.items; k++)
        starts[t->first + k] = start + (int64_t)start_of(t, k);
    for (int64_t k = 0; counts && k < t->stretch.items; k++)
        counts[t->first + k] = (int64_t)(t->stretch.ends[k] - start_of(t, k));
}

static void write_tile(const tile_run *t, uint64_t place) {
    const sheaf_job_ *job = &t->engine->job;
    if (place >= SHEAF_TOO_MANY_)
        return;
    int64_t start = (int64_t)place - job->skip;
    write_starts(t, start);
    if (start > job->capacity)
        return;
    write_inside(t->engine, start, t->stretch.records, start_of(t, t->kept));
    for (int64_t k = t->kept; k < t->stretch.items; k++)
        run_row_again(t, k, start + (int64_t)start_of(t, k), start + (int64_t)t->stretch.ends[k]);
    if (sheaf_is_cut_(start, (int64_t)t->part.total, job->capacity)) {
        int64_t k = 0;
        while (start + (int64_t)t->stretch.ends[k] <= job->capacity)
            k++;
        job->places.board->cut_item = t->first + k;
        job->places.board->cut_start = start + (int64_t)start_of(t, k);
        job->places.board->cut_length = (int64_t)(t->stretch.ends[k] - start_of(t, k));
    }
}

static void one_pass_task(void *data, int64_t tile, int thread) {
    const sheaf_engine *engine = data;
    tile_run t = buffer_tile(engine, tile, thread);
    write_tile(&t, sheaf_claim_cpu(&engine->job.places, tile, t.part));
}

static void *slots_of(const sheaf_engine *engine, int64_t tile) {
    return record_at(engine, engine->job.slots, tile * engine->job.slot_count);
}

/* Counts, and saves the tile if there are slots. */
static void count_task(void *data, int64_t tile, int thread) {
    const sheaf_engine *engine = data;
    const sheaf_job_ *job = &engine->job;
    tile_run t = run_tile(engine, tile, thread, slots_of(engine, tile), (uint64_t)job->slot_count);
    job->parts[tile] = t.part;
    if (job->slot_count && t.kept == t.stretch.items)
        write_starts(&t, 0);
}

static void fill_task(void *data, int64_t tile, int thread) {
    const sheaf_engine *engine = data;
    const sheaf_job_ *job = &engine->job;
    uint64_t counted = job->parts[tile].total;
    int64_t start = (int64_t)job->tile_starts[tile] - job->skip;
    if (job->places.board->longest > SHEAF_LONGEST_ROW_ || (start > job->capacity && !job->starts))
        return;
    /* Only a run can find the row that the capacity cuts. */
    if (job->slot_count && counted <= (uint64_t)job->slot_count &&
        !sheaf_is_cut_(start, (int64_t)counted, job->capacity)) {
        write_inside(engine, start, slots_of(engine, tile), counted);
        int64_t *starts = job->starts, first = tile * job->tile_items;
        for (int64_t k = 0, items = starts ? sheaf_tile_size(job, tile) : 0; k < items; k++)
            starts[first + k] += start;
        return;
    }
    tile_run t = buffer_tile(engine, tile, thread);
    if (t.part.total == counted && t.part.longest <= SHEAF_LONGEST_ROW_)
        write_tile(&t, job->tile_starts[tile]);
    else
        sheaf_atomic_store(&job->places.board->unsteady, t.stretch.first + 1);
}

void sheaf_engine_tiles_cpu(const sheaf_engine *engine, int kernel) {
    sheaf_task *task = kernel == SHEAF_ONE_PASS_                      ? one_pass_task
                       : kernel == SHEAF_COUNT_ || engine->job.saving ? count_task
                                                                      : fill_task;
    sheaf_run_stoppable(engine->ctx, engine->tiles, task, (void *)engine);
}

void sheaf_engine_sum_cpu(const sheaf_engine *engine) {
    const sheaf_job_ *job = &engine->job;
    for (int64_t tile = 0; tile < engine->tiles; tile++) {
        sheaf_part_ part = job->parts[tile];
        part.rerun = sheaf_tile_rerun(job, tile, part);
        job->tile_starts[tile] = sheaf_claim_cpu(&job->places, tile, part);
    }
}
