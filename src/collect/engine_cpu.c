/* The engine on CPU threads. A task runs a tile once into its thread's buffer, which stays in the
 * cache, learns the tile's start, and copies the buffer there. Rows that did not fit run again.
 *
 * In order, a start is not known until every earlier tile has been counted, so each thread would
 * keep to the pace of the slowest. It therefore holds such a tile in its buffer, and goes on. */
#include "collect/engine.h"

#include "sheaf/kernel.h"

enum {
    BUFFER_BYTES = 256 << 10, /* For a tile, and as much again for those that are held. */
    MOST_HELD = 256,
    BYTES_A_NANOSECOND = 16, /* That a thread copies. */
    LARGEST_TILE = 1 << 14,
    SMALL_TILE = 256, /* A thread has no warp, so append is reserve with tiles of this size. */
    /* Tiles shrink until each thread has several. Below the grain a tile costs as much as cheap
     * items do, so there they shrink only until each has one. */
    TILES_PER_THREAD = 16,
    GRAIN = 1 << 9
};

/* A tile after a run. */
typedef struct tile_run {
    const sheaf_engine *engine;
    sheaf_item_range_ range;
    int64_t first; /* Counted from the job's first item. */
    int64_t kept;  /* The leading items whose records all fitted. */
    sheaf_part_ part;
} tile_run;

typedef struct held_tile {
    int64_t tile;
    sheaf_part_ part;
} held_tile;

/* A thread's own. The held tiles' records lie side by side, from `begin` up to `end`. */
struct sheaf_workspace {
    _Alignas(SHEAF_BLOCK_ALIGN) size_t begin;
    size_t end;
    int64_t taken, written; /* Counts of held tiles. */
    struct buffers {
        _Alignas(SHEAF_MOST_ALIGN_) char records[2 * BUFFER_BYTES];
        uint64_t ends[LARGEST_TILE];
        held_tile held[MOST_HELD]; /* A ring. */
    } * buffers;
};

static size_t record_bytes(const sheaf_engine *engine) {
    return engine->request->producer->form.record_bytes;
}

/* A lone tile stays with the caller's thread. */
static int threads_for(const sheaf_engine *engine) {
    return engine->job.items > engine->job.tile_items ? engine->ctx->threads : 1;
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
    int64_t tiles = sheaf_least(job->items / GRAIN, (int64_t)ctx->threads * TILES_PER_THREAD);
    tiles = sheaf_greatest(tiles, sheaf_greatest(ctx->threads, TILES_PER_THREAD));
    if (!engine->request->is_cheap)
        items = sheaf_least(items, job->items / tiles);
    job->tile_items = (uint32_t)sheaf_greatest(items, 1);
    size_t threads = (size_t)threads_for(engine);
    struct sheaf_workspace *spaces =
        sheaf_scratch(ctx, SHEAF_MEMORY_HOST, threads * (sizeof *spaces + sizeof(struct buffers)),
                      "the threads' buffers");
    if (!spaces)
        return SHEAF_ERROR_MEMORY;
    for (size_t i = 0; i < threads; i++)
        spaces[i] = (struct sheaf_workspace){.buffers = (struct buffers *)(spaces + threads) + i};
    engine->workspaces = spaces;
    return SHEAF_OK;
}

static uint64_t start_of(const tile_run *t, int64_t item) {
    return item ? t->range.ends[item - 1] : 0;
}

/* A tile then has the offsets at which its rows end. It writes them as it runs, counted from its
 * own start, so that their cache misses overlap its work. */
static bool has_offsets(const sheaf_job_ *job) {
    return job->starts && !job->counts;
}

/* Returns the longest row. An item may take any time at all, so a caller's thread that has not yet
 * called for help starts with a few items, and looks at the clock between them. */
static uint64_t run_range(const sheaf_engine *engine, sheaf_item_range_ rest, int thread) {
    enum { GROWTH = 16 };
    const sheaf_request *request = engine->request;
    bool watches = !thread && !request->is_cheap && rest.first == engine->job.first;
    uint64_t longest = 0;
    for (int64_t most = 1; rest.items; most *= GROWTH) {
        sheaf_item_range_ piece = rest;
        if (watches && sheaf_team_poll(engine->ctx->team))
            piece.items = sheaf_least(most, rest.items);
        uint64_t own = request->producer->on_cpu(request->options.data, &piece);
        longest = own > longest ? own : longest;
        rest.position = piece.ends[piece.items - 1];
        rest.first += piece.items;
        rest.ends += piece.items;
        rest.items -= piece.items;
    }
    return longest;
}

/* Runs a tile into `records`, or if that is NULL into the thread's buffer. */
static tile_run run_tile(const sheaf_engine *engine, int64_t tile, int thread, void *records,
                         uint64_t room) {
    const sheaf_job_ *job = &engine->job;
    struct sheaf_workspace *own = &engine->workspaces[thread];
    tile_run t = {.engine = engine, .first = tile * job->tile_items};
    t.range =
        (sheaf_item_range_){.first = job->first + t.first,
                            .items = sheaf_tile_size(job, tile),
                            .records = records ? records : own->buffers->records + own->end,
                            .room = room,
                            .ends = room && has_offsets(job) ? (uint64_t *)job->starts + t.first + 1
                                                             : own->buffers->ends};
    if (sheaf_is_stopping(engine->ctx, thread))
        t.range.items = 0;
    uint64_t longest = run_range(engine, t.range, thread);
    if (longest > SHEAF_LONGEST_ROW_) {
        int64_t k = 0;
        while (t.range.ends[k] - start_of(&t, k) <= SHEAF_LONGEST_ROW_)
            k++;
        sheaf_atomic_store(&job->places.board->faulty, t.range.first + k + 1);
        t.range.items = 0;
    }
    t.kept = t.range.items;
    while (room && t.kept && start_of(&t, t.kept) > room)
        t.kept--;
    t.part = (sheaf_part_){start_of(&t, t.range.items),
                           longest > SHEAF_LONGEST_ROW_ ? ~0U : (uint32_t)longest,
                           (uint32_t)(t.range.items - t.kept)};
    if (!room)
        t.kept = 0;
    return t;
}

/* Records that will be skipped, or are past the capacity, are not worth making. A filter makes all
 * or none, and its buffer is large enough. */
static tile_run buffer_tile(const sheaf_engine *engine, int64_t tile, int thread) {
    int64_t room = (int64_t)(BUFFER_BYTES / record_bytes(engine));
    if (!engine->request->is_filter || !engine->job.capacity)
        room = sheaf_least(room, engine->job.capacity);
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
    sheaf_item_range_ row = {t->range.first + item,
                             1,
                             record_at(engine, job->records, begin),
                             (uint64_t)(start - begin),
                             (uint64_t)room,
                             &after};
    engine->request->producer->on_cpu(engine->request->options.data, &row);
    if (after != (uint64_t)(end - begin))
        sheaf_atomic_store(&job->places.board->unsteady, row.first + 1);
}

/* `ends` may be the tile's offsets themselves. */
static void write_offsets(const sheaf_job_ *job, int64_t first, int64_t items, const uint64_t *ends,
                          int64_t start) {
    int64_t *offsets = job->starts + first + 1;
    if (!first)
        job->starts[0] = start;
    for (int64_t k = 0; k < items; k++)
        offsets[k] = start + (int64_t)ends[k];
}

static void describe_rows(const tile_run *t, int64_t start) {
    const sheaf_job_ *job = &t->engine->job;
    int64_t *starts = job->starts, *counts = job->counts;
    if (has_offsets(job))
        write_offsets(job, t->first, t->range.items, t->range.ends, start);
    for (int64_t k = 0; counts && k < t->range.items; k++) {
        starts[t->first + k] = start + (int64_t)start_of(t, k);
        counts[t->first + k] = (int64_t)(t->range.ends[k] - start_of(t, k));
    }
}

static bool is_cut(const sheaf_engine *engine, int64_t start, uint64_t total) {
    return !engine->request->is_filter &&
           sheaf_is_cut_(start, (int64_t)total, engine->job.capacity);
}

static void find_cut_row(const tile_run *t, int64_t start) {
    const sheaf_job_ *job = &t->engine->job;
    int64_t k = 0;
    while (start + (int64_t)t->range.ends[k] <= job->capacity)
        k++;
    job->places.board->cut_item = t->first + k;
    job->places.board->cut_start = start + (int64_t)start_of(t, k);
    job->places.board->cut_length = (int64_t)(t->range.ends[k] - start_of(t, k));
}

static void write_tile(const tile_run *t, uint64_t place) {
    const sheaf_job_ *job = &t->engine->job;
    if (place >= SHEAF_TOO_MANY_)
        return;
    int64_t start = (int64_t)place - job->skip;
    write_inside(t->engine, start, t->range.records, start_of(t, t->kept));
    for (int64_t k = t->kept; start < job->capacity && k < t->range.items; k++)
        run_row_again(t, k, start + (int64_t)start_of(t, k), start + (int64_t)t->range.ends[k]);
    if (is_cut(t->engine, start, t->part.total))
        find_cut_row(t, start);
    describe_rows(t, start);
}

/* Whether a tile's second run agrees with its first. If not, that goes on the board. */
static bool is_steady(const tile_run *t, uint64_t counted) {
    if (t->part.total == counted && t->part.longest <= SHEAF_LONGEST_ROW_)
        return true;
    sheaf_atomic_store(&t->engine->job.places.board->unsteady, t->range.first + 1);
    return false;
}

/* Writes a tile whose records were all saved, by a run that left its offsets in place. */
static void restore_tile(const sheaf_engine *engine, int64_t tile, int64_t start, void *saved,
                         uint64_t total, int thread) {
    const sheaf_job_ *job = &engine->job;
    write_inside(engine, start, saved, total);
    int64_t first = tile * job->tile_items;
    if (job->starts)
        write_offsets(job, first, sheaf_tile_size(job, tile), (uint64_t *)job->starts + first + 1,
                      start);
    if (is_cut(engine, start, total)) { /* Only a run can find the row. */
        tile_run t = run_tile(engine, tile, thread, NULL, 0);
        if (is_steady(&t, total))
            find_cut_row(&t, start);
    }
}

static void any_order_task(void *data, int64_t tile, int thread) {
    const sheaf_engine *engine = data;
    tile_run t = buffer_tile(engine, tile, thread);
    write_tile(&t, sheaf_claim_cpu(&engine->job.places, tile, t.part));
}

/* Writes the first of the held tiles, if there is one and, unless it `waits`, its start is known.
 */
static bool write_held(const sheaf_engine *engine, struct sheaf_workspace *of, bool waits,
                       int thread) {
    const sheaf_places_ *places = &engine->job.places;
    const held_tile *first = &of->buffers->held[of->written % MOST_HELD];
    if (of->written == of->taken || !(waits || sheaf_start_is_known(places, first->tile)))
        return false;
    uint64_t place = sheaf_claim_cpu(places, first->tile, first->part);
    if (place < SHEAF_TOO_MANY_)
        restore_tile(engine, first->tile, (int64_t)place, of->buffers->records + of->begin,
                     first->part.total, thread);
    of->begin += first->part.total * record_bytes(engine);
    if (++of->written == of->taken)
        of->begin = of->end = 0;
    return true;
}

/* Writes the held tiles that it can, and those that it must to leave room for another. */
static void make_room(const sheaf_engine *engine, struct sheaf_workspace *own, int thread) {
    while (write_held(
        engine, own, own->end - own->begin > BUFFER_BYTES || own->taken - own->written == MOST_HELD,
        thread))
        continue;
    if (own->end > BUFFER_BYTES) {
        own->end -= own->begin;
        memmove(own->buffers->records, own->buffers->records + own->begin, own->end);
        own->begin = 0;
    }
}

static void in_order_task(void *data, int64_t tile, int thread) {
    const sheaf_engine *engine = data;
    const sheaf_places_ *places = &engine->job.places;
    struct sheaf_workspace *own = &engine->workspaces[thread];
    tile_run t = buffer_tile(engine, tile, thread);
    bool can_be_held = t.kept && t.kept == t.range.items;
    if (can_be_held && !sheaf_start_is_known(places, tile)) {
        sheaf_publish_cpu(places, tile, t.part.total);
        own->buffers->held[own->taken++ % MOST_HELD] = (held_tile){tile, t.part};
        own->end += t.part.total * record_bytes(engine);
    } else {
        write_tile(&t, sheaf_claim_cpu(places, tile, t.part));
    }
    make_room(engine, own, thread);
}

static void write_held_task(void *data, int64_t owner, int thread) {
    const sheaf_engine *engine = data;
    while (write_held(engine, &engine->workspaces[owner], true, thread))
        continue;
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
}

static void fill_task(void *data, int64_t tile, int thread) {
    const sheaf_engine *engine = data;
    const sheaf_job_ *job = &engine->job;
    uint64_t counted = job->parts[tile].total;
    int64_t start = (int64_t)job->tile_starts[tile] - job->skip;
    if (job->places.board->longest > SHEAF_LONGEST_ROW_ || (start > job->capacity && !job->starts))
        return;
    if (job->slot_count && counted <= (uint64_t)job->slot_count) {
        restore_tile(engine, tile, start, slots_of(engine, tile), counted, thread);
        return;
    }
    tile_run t = buffer_tile(engine, tile, thread);
    if (is_steady(&t, counted))
        write_tile(&t, job->tile_starts[tile]);
}

void sheaf_engine_tiles_cpu(const sheaf_engine *engine, int kernel) {
    sheaf_context *ctx = engine->ctx;
    sheaf_task *task = kernel == SHEAF_COUNT_ || engine->job.saving  ? count_task
                       : kernel == SHEAF_FILL_                       ? fill_task
                       : engine->job.places.scope != SHEAF_IN_ORDER_ ? any_order_task
                                                                     : in_order_task;
    /* The cheapest items, those of a filter, take a fraction of a nanosecond. */
    int64_t least_ns = engine->job.items / (engine->request->is_filter ? 4 : 1);
    sheaf_run_stoppable(ctx, engine->tiles, least_ns, task, (void *)engine);
    int64_t holders = 0;
    size_t held_bytes = 0;
    for (int i = 0; i < threads_for(engine); i++) {
        const struct sheaf_workspace *space = &engine->workspaces[i];
        holders = space->taken > space->written ? i + 1 : holders;
        held_bytes += space->end - space->begin;
    }
    if (holders)
        sheaf_run_stoppable(ctx, holders, (int64_t)held_bytes / BYTES_A_NANOSECOND, write_held_task,
                            (void *)engine);
}

void sheaf_engine_sum_cpu(const sheaf_engine *engine) {
    const sheaf_job_ *job = &engine->job;
    for (int64_t tile = 0; tile < engine->tiles; tile++) {
        sheaf_part_ part = job->parts[tile];
        part.rerun = sheaf_tile_rerun(job, tile, part);
        job->tile_starts[tile] = sheaf_claim_cpu(&job->places, tile, part);
    }
}
