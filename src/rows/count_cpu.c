/* The CPU's count pass. */
#include "search/walk/plan_cpu.h"

#include "rows/hold/bins_cpu.h"
#include "sheaf/kernel.h"

enum {
    /* With the tree and its builder's scratch, these keep a float64 point under 200 bytes. */
    SAVED_PER_QUERY = 96,
    SAVED_PER_WRAPPED_QUERY = 88,
    TESTS_BETWEEN_REPORTS = 1 << 22,
    /* A tile of groups claims one range of an arena. Its hits wait for that in a buffer. */
    TILE_GROUPS = SHEAF_WIDTH,
    TILE_BUFFER = 1 << 16,
    /* From this many queries, a sample of the groups says how much there will be to save. */
    FEWEST_TO_SAMPLE = 1 << 18,
    SAMPLED_GROUPS = 256,
    SAMPLES_PER_TASK = 8
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding)
typedef struct counting {
    sheaf_context *ctx;
    sheaf_plan search;
    const sheaf_count_pass *pass;
    int64_t rows, cap;
    bool *overlong;
    sheaf_row_bins *bins; /* If it is set, the lengths go there. */
    char *buffers;        /* For tiles, one a thread. */
    int32_t cut_short;
    /* The threads' totals so far, in another cache line than what they only read. */
    _Alignas(64) int64_t entries;
    int64_t tests, rerun;
} counting;

/* One task's share, until it is reported. */
typedef struct progress {
    sheaf_walker walker;
    int64_t entries, tests, rerun;
} progress;

typedef struct group_count {
    uint32_t lengths[SHEAF_WIDTH];
    sheaf_saver *saver;
    const sheaf_search_loops *loops;
} group_count;

static void count_hits(void *data, const sheaf_hits *hits) {
    group_count *count = data;
    count->loops->count(hits, count->lengths);
    if (count->saver)
        sheaf_save_hits(count->saver, hits);
}

static void report_progress(counting *c, progress *p) {
    int64_t entries = p->entries + sheaf_atomic_add(&c->entries, p->entries);
    int64_t tests = p->tests + sheaf_atomic_add(&c->tests, p->tests);
    sheaf_atomic_add(&c->rerun, p->rerun);
    if (entries > c->pass->hopeless && sheaf_count_is_costly(tests, c->rows))
        sheaf_atomic_store(&c->cut_short, 1);
    p->entries = p->tests = p->rerun = 0;
}

/* Returns the group's total. */
static int64_t count_group(counting *c, sheaf_group group, group_count *count, progress *p) {
    const sheaf_plan *s = &c->search;
    if (!sheaf_atomic_load(&c->cut_short) && !sheaf_is_stopping(c->ctx, p->walker.thread))
        p->tests += s->loops->walk(&s->walk, group, &p->walker, count_hits, count);
    int64_t total = 0;
    for (int lane = 0; lane < SHEAF_WIDTH; lane++)
        total += count->lengths[lane];
    p->entries += total;
    if (p->tests >= TESTS_BETWEEN_REPORTS)
        report_progress(c, p);
    return total;
}

/* Notes which rows are overlong, and returns their lanes. */
static uint32_t cut_to_cap(const counting *c, sheaf_group group, uint32_t lengths[SHEAF_WIDTH]) {
    uint32_t overlong = 0;
    for (uint32_t left = group.lanes; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        bool is_overlong = lengths[lane] > sheaf_longest_listed(c->cap);
        c->overlong[(int64_t)group.leaf * SHEAF_WIDTH + lane] = is_overlong;
        overlong |= (uint32_t)is_overlong << lane;
        lengths[lane] = (uint32_t)sheaf_least(lengths[lane], c->cap);
    }
    return overlong;
}

static void count_task(void *data, int64_t task, int thread) {
    counting *c = data;
    const sheaf_plan *s = &c->search;
    uint32_t *lengths = c->pass->lengths;
    progress p = {.walker = SHEAF_WALKER(thread)};
    for (int64_t number = task * s->groups_per_task; number < sheaf_task_end(s, task); number++) {
        sheaf_group group = sheaf_group_at(s, number);
        const int32_t *rows = sheaf_rows_of(s, group);
        for (int lane = 0; !c->bins && lane < SHEAF_WIDTH; lane++)
            __builtin_prefetch(lengths + rows[lane], 1, 2);
        group_count count = {
            {0}, s->saved ? sheaf_saved_begin(s->saved, number, thread) : NULL, s->loops};
        bool unsaved = count_group(c, group, &count, &p) && !sheaf_saved_first(s->saved, number);
        if (c->bins)
            memcpy(c->bins->lengths + number * SHEAF_WIDTH, count.lengths, sizeof count.lengths);
        for (uint32_t left = c->bins ? 0 : group.lanes; left; left &= left - 1)
            lengths[rows[__builtin_ctz(left)]] = count.lengths[__builtin_ctz(left)];
        uint32_t overlong = c->cap ? cut_to_cap(c, group, count.lengths) : 0;
        p.rerun += __builtin_popcount(unsaved ? group.lanes : overlong);
    }
    report_progress(c, &p);
}

/* A group that has been counted, and waits for its place in the arena. */
typedef struct waiting {
    group_count count;
    sheaf_record *hits;
    int64_t total; /* Or -1 if it cannot be parked. */
} waiting;

static void park_group(const counting *c, int64_t number, const waiting *w, uint64_t start,
                       progress *p) {
    const sheaf_plan *s = &c->search;
    const sheaf_arena *arena = &c->pass->arena;
    sheaf_group group = sheaf_group_at(s, number);
    const int32_t *rows = sheaf_rows_of(s, group);
    bool parked = s->parked[number] =
        w->total >= 0 && start + (uint64_t)w->total <= arena->capacity;
    sheaf_row_writer writer = {.tree = &s->walk.tree, .tags = s->tags, .lanes = group.lanes};
    for (uint32_t left = group.lanes; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        uint32_t length = w->count.lengths[lane];
        arena->heads[rows[lane]] = parked ? sheaf_parked(start, length) : length;
        writer.next[lane] = parked ? arena->entries + start : NULL;
        start += length;
    }
    if (parked)
        sheaf_write_saved(s, w->hits, &writer);
    else
        p->rerun += __builtin_popcount(group.lanes);
}

static void park_tile(counting *c, int64_t tile, int64_t first, int count, progress *p) {
    const sheaf_plan *s = &c->search;
    sheaf_saver saver = {.free = c->buffers + (size_t)p->walker.thread * TILE_BUFFER,
                         .room = TILE_BUFFER};
    waiting groups[TILE_GROUPS];
    sheaf_part_ part = {0, 0, 0};
    for (int k = 0; k < count; k++) {
        sheaf_group group = sheaf_group_at(s, first + k);
        for (int lane = 0; lane < SHEAF_WIDTH; lane++)
            __builtin_prefetch(c->pass->arena.heads + sheaf_rows_of(s, group)[lane], 1, 2);
        waiting *w = &groups[k];
        w->count = (group_count){{0}, sheaf_saver_begin(&saver, &w->hits), s->loops};
        w->total = count_group(c, group, &w->count, p);
        if (w->total && (!w->hits || w->total >> SHEAF_PARKED_BITS))
            w->total = -1;
        part.total += (uint64_t)sheaf_greatest(w->total, 0);
    }
    uint64_t start = sheaf_claim_cpu(&c->pass->arena.places, tile, part);
    for (int k = 0; k < count; start += (uint64_t)sheaf_greatest(groups[k++].total, 0))
        park_group(c, first + k, &groups[k], start, p);
}

/* In order, each task is one tile. */
static void park_task(void *data, int64_t task, int thread) {
    counting *c = data;
    int64_t end = sheaf_task_end(&c->search, task);
    int64_t size = c->pass->arena.places.scope == SHEAF_BY_WARP_ ? 1 : TILE_GROUPS;
    progress p = {.walker = SHEAF_WALKER(thread)};
    for (int64_t first = task * c->search.groups_per_task; first < end; first += size)
        park_tile(c, task, first, (int)sheaf_least(size, end - first), &p);
    report_progress(c, &p);
}

typedef struct sampling {
    const sheaf_plan *search;
    int64_t bytes;
} sampling;

static void add_saved_bytes(void *data, const sheaf_hits *hits) {
    *(size_t *)data += sizeof(sheaf_record) + sheaf_saved_bytes(hits);
}

static void sample_task(void *data, int64_t task, int thread) {
    sampling *job = data;
    const sheaf_plan *s = job->search;
    sheaf_walker walker = SHEAF_WALKER(thread);
    const int64_t enough = (int64_t)SAMPLED_GROUPS * s->group_size * SAVED_PER_QUERY;
    for (int k = 0; k < SAMPLES_PER_TASK && sheaf_atomic_load(&job->bytes) < enough; k++) {
        int64_t number = sheaf_frame_sample((int)task * SAMPLES_PER_TASK + k, s->groups);
        size_t bytes = 0;
        s->loops->walk(&s->walk, sheaf_group_at(s, number), &walker, add_saved_bytes, &bytes);
        sheaf_atomic_add(&job->bytes, (int64_t)bytes);
    }
}

/* A sample may miss the rare clumps, so it gets a margin. Groups that still do not fit walk again.
 */
static size_t bytes_to_save(sheaf_context *ctx, const sheaf_plan *s) {
    enum { SPARE_PER_QUERY = 4 };
    const int64_t queries = s->walk.queries.points;
    const int64_t most =
        queries * (s->walk.scope->queries.wraps ? SAVED_PER_WRAPPED_QUERY : SAVED_PER_QUERY);
    if (queries < FEWEST_TO_SAMPLE)
        return (size_t)most;
    sampling job = {s, 0};
    sheaf_run_stoppable(ctx, SAMPLED_GROUPS / SAMPLES_PER_TASK, SHEAF_LONG_RUN, sample_task, &job);
    int64_t likely = job.bytes / SAMPLED_GROUPS * s->groups;
    return (size_t)sheaf_least(likely + likely / 5 + queries * SPARE_PER_QUERY, most);
}

/* Of the columns that the fill pass writes itself. */
static int64_t widest_filled(const sheaf_list *list) {
    const size_t *width = list->source.columns.width;
    int64_t widest = (int64_t)width[SHEAF_INDICES];
    for (int c = SHEAF_DISTANCES; list->tags.positions && c <= SHEAF_VECTORS; c++)
        widest = sheaf_greatest(widest, (int64_t)width[c]);
    return widest;
}

sheaf_status sheaf_list_count_cpu(sheaf_context *ctx, void *data, const sheaf_count_pass *pass) {
    sheaf_list *list = data;
    const sheaf_tree *queries = list->search.queries;
    const sheaf_arena *arena = &pass->arena;
    counting c = {.ctx = ctx,
                  .search = sheaf_plan_list(ctx, list),
                  .pass = pass,
                  .rows = queries->count,
                  .cap = list->source.cap,
                  .overlong = list->overlong};
    if (arena->entries) {
        list->parked = c.search.parked = sheaf_scratch(
            ctx, SHEAF_MEMORY_HOST, (size_t)c.search.groups * sizeof(bool), "the search");
        c.buffers =
            sheaf_scratch(ctx, SHEAF_MEMORY_HOST, (size_t)ctx->threads * TILE_BUFFER, "the search");
        if (!list->parked || !c.buffers)
            return SHEAF_ERROR_MEMORY;
        if (arena->places.scope == SHEAF_IN_ORDER_)
            c.search.groups_per_task = TILE_GROUPS;
    } else if (pass->keep) {
        list->saved = c.search.saved =
            sheaf_saved_create(ctx, c.search.groups, bytes_to_save(ctx, &c.search));
    }
    /* Two passes are for the least memory. */
    if (!arena->entries && (pass->keep || !pass->will_fill) && c.search.group_size == SHEAF_WIDTH)
        c.bins = sheaf_row_bins_create(ctx, c.search.walk.queries.ids, queries->finite,
                                       queries->count, c.cap, SHEAF_WIDTH);
    /* Non-finite queries are in no group. */
    if (queries->finite < queries->count && arena->entries)
        memset(arena->heads, 0, (size_t)queries->count * sizeof *arena->heads);
    else if (queries->finite < queries->count)
        memset(pass->lengths, 0, (size_t)queries->count * sizeof *pass->lengths);
    sheaf_run_stoppable(ctx, sheaf_task_count(&c.search), sheaf_least_ns(&c.search),
                        arena->entries ? park_task : count_task, &c);
    SHEAF_TRY(sheaf_stop_status(ctx));
    int64_t entries = c.cap ? sheaf_least(c.entries, c.cap * c.rows) : c.entries;
    if (c.bins &&
        sheaf_row_bins_count(ctx, c.bins, entries, pass->will_fill ? widest_filled(list) : 0,
                             SHEAF_WIDTH, pass->lengths))
        list->bins = c.bins;

    pass->totals->nonfinite_points = list->search.tree->count - list->search.tree->finite;
    pass->totals->nonfinite_queries = queries->count - queries->finite;
    pass->totals->tests = c.tests;
    pass->totals->cut_short = c.cut_short;
    pass->totals->rerun = pass->will_fill ? c.rerun : 0;
    return SHEAF_OK;
}
