/* The CPU's fill pass. */
#include "search/walk/plan_cpu.h"

#include "core/prefetch.h"
#include "rows/hold/bins_cpu.h"

typedef struct filling {
    sheaf_plan search;
    sheaf_fill fill;
    sheaf_sort sort;
    const sheaf_row_bins *bins; /* NULL if rows go straight to their places. A task is a part. */
    const bool *overlong;
    /* Rows that may pass a cap are listed here, with `longest` tags for each lane of each thread.
     */
    int32_t *buffers;
    int64_t longest;
} filling;

/* The rows of a group. */
typedef struct opened {
    sheaf_row_writer writer;
    sheaf_extent extents[SHEAF_WIDTH];
} opened;

static bool is_parked(const filling *f, int64_t number) {
    return f->search.parked && f->search.parked[number];
}

static bool is_done(const filling *f, int64_t number) {
    return is_parked(f, number) && !f->search.tags->positions;
}

/* What opening a group's rows will read. Offsets lie at random places, and the processor's own
 * prefetching of the rest falls behind among so many other misses. */
static void prefetch_extents(const filling *f, int64_t number) {
    const int32_t *rows = sheaf_rows_of(&f->search, sheaf_group_at(&f->search, number));
    enum { AHEAD = 4 * SHEAF_WIDTH };
    sheaf_prefetch(rows + AHEAD, 1);
    if (f->bins)
        sheaf_prefetch(f->bins->lengths + number * SHEAF_WIDTH + AHEAD, 1);
    else if (!is_done(f, number))
        for (int lane = 0; lane < SHEAF_WIDTH; lane++)
            sheaf_prefetch(f->fill.offsets + rows[lane], 1);
}

/* It takes a fixed number of lines, so that there is no branch on the row's length. */
static inline __attribute__((always_inline)) void prefetch_row(const sheaf_columns *columns, int c,
                                                               sheaf_extent extent) {
    enum { USUAL_ROW = 64, MOST_BYTES = 12 * SHEAF_CACHE_LINE };
    int64_t width = (int64_t)columns->width[c], last = extent.length * width - 1;
    const char *row = (const char *)columns->data[c] + extent.start * width;
    for (int64_t at = 0; at < sheaf_least(USUAL_ROW * width, MOST_BYTES); at += SHEAF_CACHE_LINE)
        sheaf_prefetch(row + sheaf_least(at, last), 1);
}

/* The copies stay in registers, where the originals would be read again after each store. */
static void find_extents(const filling *f, int64_t task, sheaf_group group,
                         sheaf_extent *restrict extents) {
    const int64_t first = (int64_t)group.leaf * SHEAF_WIDTH;
    const int32_t *rows = sheaf_rows_of(&f->search, group);
    if (f->bins) {
        const sheaf_row_bins bins = *f->bins;
        for (uint32_t left = group.lanes; left; left &= left - 1) {
            int lane = __builtin_ctz(left);
            extents[lane] = (sheaf_extent){sheaf_row_bins_claim(&bins, task, first + lane),
                                           sheaf_row_bins_length(&bins, first + lane)};
        }
    } else {
        const sheaf_fill fill = f->fill;
        for (uint32_t left = group.lanes; left; left &= left - 1)
            extents[__builtin_ctz(left)] = sheaf_row_extent(&fill, rows[__builtin_ctz(left)]);
    }
}

static int32_t *tags_of(const filling *f, int thread, int lane, sheaf_extent extent) {
    return f->buffers ? f->buffers + ((int64_t)thread * SHEAF_WIDTH + lane) * f->longest
                      : sheaf_fill_indices(&f->fill) + extent.start;
}

static void open_rows(const filling *f, int64_t task, int thread, int64_t number,
                      opened *restrict rows) {
    sheaf_group group = sheaf_group_at(&f->search, number);
    sheaf_row_writer *writer = &rows->writer;
    writer->tree = &f->search.walk.tree;
    writer->tags = f->search.tags;
    group.lanes = is_done(f, number) ? 0 : group.lanes;
    find_extents(f, task, group, rows->extents);
    uint32_t unwanted = 0;
    for (uint32_t left = group.lanes; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        sheaf_extent extent = rows->extents[lane];
        writer->next[lane] = writer->bare_end[lane] = tags_of(f, thread, lane, extent);
        writer->lengths[lane] = extent.length;
        unwanted |= (uint32_t)!extent.length << lane;
    }
    for (uint32_t left = f->overlong ? group.lanes : 0; left; left &= left - 1)
        if (f->overlong[(int64_t)group.leaf * SHEAF_WIDTH + __builtin_ctz(left)])
            unwanted |= left & -left;
    writer->lanes = group.lanes & ~unwanted;
}

/* Asking for all the `next` group's columns at once would stall, so each row asks for one row's. */
static void emit_rows(const filling *f, sheaf_group group, const opened *rows, const opened *next,
                      int thread) {
    const sheaf_plan *s = &f->search;
    sheaf_emitter emitter = {&s->walk, s->tags, &f->fill.columns, f->sort, thread};
    for (uint32_t left = rows->writer.lanes; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        for (int c = SHEAF_INDICES; next->writer.lanes >> lane & 1 && c <= SHEAF_VECTORS; c++)
            if (f->fill.columns.data[c])
                prefetch_row(&f->fill.columns, c, next->extents[lane]);
        sheaf_row row = {.position = group.leaf * SHEAF_WIDTH + lane,
                         .tags = tags_of(f, thread, lane, rows->extents[lane]),
                         .extent = rows->extents[lane]};
        row.length = f->buffers ? rows->writer.next[lane] - row.tags : row.extent.length;
        row.bare =
            s->walk.scope->lattice.periodic ? rows->writer.bare_end[lane] - row.tags : row.length;
        sheaf_query_at(&s->walk.queries, group.leaf, lane, row.query);
        s->loops->emit(&emitter, &row);
    }
}

static void fill_group(const filling *f, int64_t number, opened *rows, const opened *next,
                       sheaf_walker *walker) {
    const sheaf_plan *s = &f->search;
    /* Which groups were saved is a matter of timing, so the whole group walks, even for one wanted
     * row, to find the hits in the same order. */
    sheaf_group group = sheaf_group_at(s, number);
    const sheaf_record *record = sheaf_saved_first(s->saved, number);
    rows->writer.ahead = &next->writer;
    if (!record && !is_parked(f, number))
        s->loops->walk(&s->walk, group, walker, s->loops->write, &rows->writer);
    sheaf_write_saved(s, record, &rows->writer);
    /* A walk that was stopped has left tags unwritten. */
    if (s->tags->positions && !sheaf_is_stopping(s->walk.ctx, walker->thread))
        emit_rows(f, group, rows, next, walker->thread);
}

static void fill_task(void *data, int64_t task, int thread) {
    const filling *f = data;
    int64_t first = task * f->search.groups_per_task, end = sheaf_task_end(&f->search, task);
    opened rows[2];
    sheaf_walker walker = SHEAF_WALKER(thread);
    open_rows(f, task, thread, first, &rows[first % 2]);
    for (int64_t number = first; number < end && !sheaf_is_stopping(f->search.walk.ctx, thread);
         number++) {
        opened *next = &rows[(number + 1) % 2];
        next->writer.lanes = 0;
        if (number + 1 < end)
            open_rows(f, task, thread, number + 1, next);
        if (number + 2 < end) {
            prefetch_extents(f, number + 2);
            sheaf_saved_prefetch(f->search.saved, number + 1);
        }
        if (rows[number % 2].writer.lanes)
            fill_group(f, number, &rows[number % 2], next, &walker);
    }
}

sheaf_status sheaf_list_fill_cpu(sheaf_context *ctx, const sheaf_list *list,
                                 const sheaf_fill *fill) {
    filling f = {.search = sheaf_plan_list(ctx, list),
                 .fill = *fill,
                 .sort = list->search.question.options.sort,
                 .overlong = list->overlong,
                 .longest = sheaf_longest_listed(list->source.cap)};
    if (list->overlong && f.longest > list->source.cap) {
        size_t tags = (size_t)ctx->threads * SHEAF_WIDTH * (size_t)f.longest;
        if (!(f.buffers =
                  sheaf_scratch(ctx, SHEAF_MEMORY_HOST, tags * sizeof *f.buffers, "the cap")))
            return SHEAF_ERROR_MEMORY;
    }
    bool whole = !fill->first && fill->offsets[fill->rows] <= fill->end;
    if (list->bins && whole &&
        sheaf_row_bins_open(ctx, list->bins, fill->offsets, &fill->columns)) {
        f.bins = list->bins;
        f.search.groups_per_task = f.bins->part_size / SHEAF_WIDTH;
    }
    sheaf_run_stoppable(ctx, sheaf_task_count(&f.search), sheaf_least_ns(&f.search), fill_task, &f);
    SHEAF_TRY(sheaf_stop_status(ctx));
    if (f.bins)
        sheaf_row_bins_close(ctx, f.bins, fill->offsets, &fill->columns);
    return SHEAF_OK;
}
