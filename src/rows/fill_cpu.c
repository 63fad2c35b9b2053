/* The CPU's fill pass. */
#include "search/walk/plan_cpu.h"

#include "rows/hold/bins_cpu.h"

typedef struct filling {
    sheaf_context *ctx;
    sheaf_plan search;
    sheaf_fill fill;
    const sheaf_row_bins *bins; /* NULL if rows go straight to their places. A task is a part. */
} filling;

/* The rows of a group. */
typedef struct opened {
    sheaf_row_writer writer;
    sheaf_extent places[SHEAF_WIDTH];
} opened;

static bool is_parked(const filling *f, int64_t number) {
    return f->search.parked && f->search.parked[number];
}

static bool is_done(const filling *f, int64_t number) {
    return is_parked(f, number) && !f->search.positions;
}

/* Rows lie at random places, as do their offsets, so both are asked for ahead of their use. */
static void prefetch_offsets(const filling *f, int64_t number) {
    const int32_t *rows = sheaf_rows_of(&f->search, sheaf_group_at(&f->search, number));
    for (int lane = 0; lane < SHEAF_WIDTH && !is_done(f, number) && !f->bins; lane++)
        __builtin_prefetch(f->fill.pass.offsets + rows[lane], 0, 2);
}

static sheaf_extent place_of(const filling *f, int64_t task, int64_t position) {
    if (!f->bins)
        return sheaf_row_extent(&f->fill, f->search.walk.queries.ids[position]);
    return (sheaf_extent){sheaf_row_bins_claim(f->bins, task, position),
                          f->bins->order.lengths[position]};
}

static void open_rows(const filling *f, int64_t task, int64_t number, opened *rows) {
    const sheaf_fill_pass *pass = &f->fill.pass;
    sheaf_group group = sheaf_group_at(&f->search, number);
    sheaf_row_writer *writer = &rows->writer;
    writer->tree = &f->search.walk.tree;
    writer->positions = f->search.positions;
    writer->images = f->fill.images;
    writer->entries = pass->indices;
    writer->lanes = 0;
    for (uint32_t left = is_done(f, number) ? 0 : group.lanes; left; left &= left - 1) {
        int lane = __builtin_ctz(left);
        sheaf_extent place = rows->places[lane] =
            place_of(f, task, (int64_t)group.leaf * SHEAF_WIDTH + lane);
        if (!place.length)
            continue;
        writer->lanes |= 1u << lane;
        writer->next[lane] = pass->indices + place.start;
        sheaf_row_prefetch(&f->fill, place);
    }
}

static bool has_shifted_entry(const sheaf_fill *fill, sheaf_extent place) {
    int32_t images = 0;
    for (uint32_t i = 0; fill->images && i < place.length; i++)
        images |= fill->images[place.start + i];
    return images;
}

static void finish_row(const filling *f, sheaf_group group, int lane, sheaf_extent place) {
    const sheaf_plan *s = &f->search;
    const sheaf_fill *fill = &f->fill;
    int32_t id = sheaf_rows_of(s, group)[lane];
    bool shifted = has_shifted_entry(fill, place);
    sheaf_row row = {.tree = &s->walk.tree,
                     .scope = s->walk.scope,
                     .position = group.leaf * SHEAF_WIDTH + lane,
                     .sort = fill->sort,
                     .length = place.length,
                     .entries = fill->pass.indices + place.start,
                     .only_sort = shifted || fill->extras.shifts || fill->extras.vectors};
    if (fill->pass.distances && !row.only_sort)
        row.distances = fill->pass.distances + place.start;
    sheaf_query_at(&s->walk.queries, group.leaf, lane, row.query);
    /* The vector loops know nothing of images, which few rows have. */
    if (!shifted && (row.sort || !row.only_sort))
        s->loops->finish(&row);
    if (row.only_sort)
        sheaf_heap_finish((sheaf_heap){s->walk.scope, fill, row.query, place,
                                       shifted ? fill->sort : SHEAF_SORT_NONE, row.position},
                          id);
}

static void fill_group(const filling *f, int64_t number, opened *rows, sheaf_node_list *node_list) {
    sheaf_row_writer *writer = &rows->writer;
    const sheaf_plan *s = &f->search;
    /* Which groups were saved is a matter of timing, so the whole group walks, even for one wanted
     * row, to find the hits in the same order. */
    sheaf_group group = sheaf_group_at(s, number);
    const sheaf_record *record = sheaf_saved_first(s->saved, number);
    if (!record && !is_parked(f, number))
        s->loops->walk(&s->walk, group, node_list, NULL, s->loops->write, writer);
    sheaf_write_saved(s, record, writer);
    for (uint32_t left = writer->positions ? writer->lanes : 0; left; left &= left - 1)
        finish_row(f, group, __builtin_ctz(left), rows->places[__builtin_ctz(left)]);
}

static void fill_task(void *data, int64_t task, int thread) {
    const filling *f = data;
    int64_t first = task * f->search.groups_per_task, end = sheaf_task_end(&f->search, task);
    opened rows[2];
    sheaf_node_list node_list = {.owner = -1};
    open_rows(f, task, first, &rows[first % 2]);
    for (int64_t number = first; number < end && !sheaf_is_stopping(f->ctx, thread); number++) {
        if (number + 1 < end)
            open_rows(f, task, number + 1, &rows[(number + 1) % 2]);
        if (number + 2 < end) {
            prefetch_offsets(f, number + 2);
            sheaf_saved_prefetch(f->search.saved, number + 1);
        }
        if (rows[number % 2].writer.lanes)
            fill_group(f, number, &rows[number % 2], &node_list);
    }
}

sheaf_status sheaf_list_fill_cpu(sheaf_context *ctx, const sheaf_list *list,
                                 const sheaf_fill *fill) {
    filling f = {ctx, sheaf_plan_list(ctx, list), *fill, NULL};
    sheaf_row_bins bins = {
        .order = {f.search.walk.queries.ids, list->lengths, f.search.walk.queries.points},
        .offsets = fill->pass.offsets,
        .rows = list->source.rows,
        .columns = sheaf_columns_of(&list->source)};
    bins.columns.data[SHEAF_INDICES] = fill->pass.indices;
    bins.columns.data[SHEAF_DISTANCES] = fill->pass.distances;
    bins.columns.data[SHEAF_SHIFTS] = fill->extras.shifts;
    bins.columns.data[SHEAF_VECTORS] = fill->extras.vectors;
    bool whole = !fill->extras.first && bins.offsets[bins.rows] <= fill->pass.capacity;
    if (list->lengths && whole && sheaf_row_bins_open(ctx, &bins, SHEAF_WIDTH)) {
        f.bins = &bins;
        f.search.groups_per_task = bins.part_size / SHEAF_WIDTH;
    }
    sheaf_team_run(ctx->team, sheaf_task_count(&f.search), fill_task, &f);
    SHEAF_TRY(sheaf_stop_status(ctx));
    if (f.bins)
        sheaf_row_bins_close(ctx, f.bins);
    return SHEAF_OK;
}
