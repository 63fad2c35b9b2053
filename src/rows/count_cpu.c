/* The CPU's count pass. */
#include "search/walk/plan_cpu.h"

#include "rows/hold/bins_cpu.h"
#include "sheaf/kernel.h"

enum {
    /* With the tree and its builder's scratch, this keeps a float64 point under 200 bytes. */
    SAVED_PER_QUERY = 96,
    TESTS_BETWEEN_REPORTS = 1 << 22,
    /* A tile of groups claims one range of an arena. Its hits wait for that in a buffer. */
    TILE_GROUPS = SHEAF_WIDTH,
    TILE_BUFFER = 1 << 16,
    /* Parking pays only once the rows are too many for the caches. */
    FEWEST_TO_SAMPLE = 1 << 18,
    SAMPLED_GROUPS = 64
};

// NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding)
typedef struct counting {
    sheaf_context *ctx;
    sheaf_plan search;
    const sheaf_count_pass *pass;
    int64_t rows, cap;
    bool *overlong;
    uint32_t *in_order; /* Optional: the lengths again, by position. */
    char *buffers;      /* For tiles, one a thread. */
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
} group_count;

typedef uint16_t eight_masks __attribute__((vector_size(16)));

static eight_masks bits_set(eight_masks masks) {
    masks -= masks >> 1 & 0x5555;
    masks = (masks & 0x3333) + (masks >> 2 & 0x3333);
    masks = (masks + (masks >> 4)) & 0x0f0f;
    return masks * 0x0101 >> 8;
}

static void count_hits(void *data, const sheaf_hits *hits) {
    group_count *count = data;
    eight_masks sums[2] = {{0}, {0}};
    for (int chunk = 0; chunk < hits->has.chunks; chunk++)
        for (int half = 0; half < 2; half++) {
            eight_masks masks;
            memcpy(&masks, hits->chunks[chunk].matches + 8 * half, sizeof masks);
            sums[half] += bits_set(masks);
        }
    uint16_t matches[SHEAF_WIDTH];
    memcpy(matches, sums, sizeof matches);
    for (int lane = 0; lane < SHEAF_WIDTH; lane++)
        count->lengths[lane] += matches[lane];

    uint32_t in_runs = 0;
    for (int i = 0; i < hits->has.runs; i++)
        in_runs += (uint32_t)hits->runs[i].count;
    for (uint32_t left = in_runs ? hits->has.lanes : 0; left; left &= left - 1)
        count->lengths[__builtin_ctz(left)] += in_runs;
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
        for (int lane = 0; lane < SHEAF_WIDTH; lane++)
            __builtin_prefetch(lengths + rows[lane], 1, 2);
        group_count count = {{0}, s->saved ? sheaf_saved_begin(s->saved, number, thread) : NULL};
        bool unsaved = count_group(c, group, &count, &p) && !sheaf_saved_first(s->saved, number);
        for (uint32_t left = group.lanes; left; left &= left - 1)
            lengths[rows[__builtin_ctz(left)]] = count.lengths[__builtin_ctz(left)];
        uint32_t overlong = c->cap ? cut_to_cap(c, group, count.lengths) : 0;
        p.rerun += __builtin_popcount(unsaved ? group.lanes : overlong);
        if (c->in_order)
            memcpy(c->in_order + number * SHEAF_WIDTH, count.lengths, sizeof count.lengths);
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
        w->count = (group_count){{0}, sheaf_saver_begin(&saver, &w->hits)};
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
            sheaf_saved_create(ctx, c.search.groups, (size_t)queries->finite * SAVED_PER_QUERY);
        if (c.search.group_size == SHEAF_WIDTH &&
            sheaf_row_order_is_scattered(c.search.walk.queries.ids, queries->finite))
            list->lengths = c.in_order = sheaf_optional_scratch(
                ctx, (size_t)c.search.groups * SHEAF_WIDTH * sizeof *c.in_order);
    }
    /* Non-finite queries are in no group. */
    if (queries->finite < queries->count && arena->entries)
        memset(arena->heads, 0, (size_t)queries->count * sizeof *arena->heads);
    else if (queries->finite < queries->count)
        memset(pass->lengths, 0, (size_t)queries->count * sizeof *pass->lengths);
    sheaf_run_stoppable(ctx, sheaf_task_count(&c.search), sheaf_least_ns(&c.search),
                        arena->entries ? park_task : count_task, &c);

    pass->totals->nonfinite_points = list->search.tree->count - list->search.tree->finite;
    pass->totals->nonfinite_queries = queries->count - queries->finite;
    pass->totals->tests = c.tests;
    pass->totals->cut_short = c.cut_short;
    pass->totals->rerun = pass->will_fill ? c.rerun : 0;
    return sheaf_stop_status(ctx);
}

bool sheaf_list_rows_are_short(sheaf_context *ctx, const sheaf_list *list) {
    if (list->search.queries->finite < FEWEST_TO_SAMPLE)
        return false;
    sheaf_count_pass pass = {.hopeless = INT64_MAX};
    counting c = {.ctx = ctx, .search = sheaf_plan_list(ctx, list), .pass = &pass};
    progress p = {.walker = SHEAF_WALKER(0)};
    int64_t group_room = (int64_t)c.search.group_size * SHEAF_USUAL_ARENA;
    int64_t room = SAMPLED_GROUPS * group_room / 2;
    for (int k = 0; k < SAMPLED_GROUPS && room >= 0; k++) {
        sheaf_group group = sheaf_group_at(&c.search, sheaf_frame_sample(k, c.search.groups));
        /* One group in a rare clump should not decide. */
        room -= sheaf_least(count_group(&c, group, &(group_count){{0}, NULL}, &p), 8 * group_room);
    }
    return room >= 0;
}
