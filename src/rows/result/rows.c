/* A whole result, in the library's memory or the caller's. One that a GPU makes for the host is
 * staged: written to scratch, and then copied. */
#include "rows/result/rows.h"

#include "collect/storage.h"
#include "core/options.h"
#include "rows/result/passes.h"

static bool is_staged(const sheaf_context *ctx, sheaf_memory memory) {
    return memory != sheaf_context_memory(ctx);
}

static sheaf_status count_rows(sheaf_passes *passes, sheaf_memory memory, sheaf_heads heads,
                               sheaf_count_plan plan) {
    bool staged = is_staged(passes->ctx, memory);
    if (!staged)
        passes->heads = heads;
    SHEAF_TRY(sheaf_passes_count(passes, plan));
    return staged ? sheaf_passes_fetch_heads(passes, heads) : SHEAF_OK;
}

/* Writes the rows that end within `stored`. Staging needs it exact, not just an upper bound. */
static sheaf_status fill_rows(const sheaf_passes *passes, sheaf_memory memory,
                              const sheaf_columns *to, int64_t stored) {
    if (SHEAF_ON_GPU(stored && is_staged(passes->ctx, memory))) {
        sheaf_context *ctx = passes->ctx;
        sheaf_columns stage = *to;
        SHEAF_TRY(sheaf_columns_take(ctx, &stage, stored, "the result"));
        SHEAF_TRY(sheaf_passes_fill(passes, 0, stored, &stage));
        return sheaf_columns_fetch(ctx, to, &stage, stored);
    }
    return sheaf_passes_fill(passes, 0, stored, to);
}

/* A GPU need not idle while the host waits for the totals, if the fill has no use for them. */
static bool fills_ahead(const sheaf_passes *passes, sheaf_memory memory) {
    const sheaf_row_source *source = passes->source;
    return memory == SHEAF_MEMORY_DEVICE && !source->count_only && !source->fill_bytes;
}

/* Fetches the totals, whatever becomes of the fill that goes ahead. */
static sheaf_status fill_and_fetch(sheaf_passes *passes, const sheaf_columns *to, int64_t capacity,
                                   sheaf_totals *totals) {
    sheaf_status status = sheaf_passes_fill(passes, 0, capacity, to);
    SHEAF_TRY(sheaf_passes_fetch_totals(passes, totals));
    return status;
}

static sheaf_route route_to(const sheaf_context *ctx, const sheaf_row_source *source,
                            sheaf_memory memory) {
    sheaf_columns columns = source->columns;
    sheaf_route route = {sheaf_context_memory(ctx), memory, {0}};
    _Static_assert(sizeof columns.width <= sizeof route.width, "a storage has every column");
    memcpy(route.width, columns.width, sizeof columns.width);
    /* The two lines of an edge list are one array. */
    route.width[SHEAF_FIRST_LINE] += route.width[SHEAF_SECOND_LINE];
    route.width[SHEAF_SECOND_LINE] = 0;
    return route;
}

bool sheaf_rows_are_hopeless(const sheaf_context *ctx, const sheaf_row_source *source,
                             sheaf_memory memory, int64_t entries) {
    return entries > sheaf_route_most(ctx, route_to(ctx, source, memory));
}

static sheaf_status fit_heads(sheaf_context *ctx, const sheaf_row_source *source,
                              sheaf_memory memory, sheaf_rows *rows) {
    sheaf_allocation *offsets = &rows->storage->heads[0], *counts = &rows->storage->heads[1];
    size_t bytes = (size_t)source->rows * sizeof(int64_t);
    if (!source->count_only) {
        SHEAF_TRY(sheaf_storage_fit(ctx, offsets, memory, bytes + sizeof(int64_t),
                                    "the array of offsets"));
        rows->offsets = offsets->data;
    }
    if (sheaf_source_has_counts(source)) {
        SHEAF_TRY(sheaf_storage_fit(ctx, counts, memory, bytes, "the array of counts"));
        rows->counts = counts->data;
    }
    return SHEAF_OK;
}

static sheaf_status heads_in_scratch(sheaf_context *ctx, const sheaf_row_source *source,
                                     sheaf_memory memory, sheaf_heads *heads) {
    const bool has_counts = sheaf_source_has_counts(source);
    const size_t numbers = (size_t)source->rows * (1 + has_counts) + 1;
    heads->offsets = sheaf_scratch(ctx, memory, numbers * sizeof(int64_t), "the array of offsets");
    if (!heads->offsets)
        return SHEAF_ERROR_MEMORY;
    heads->counts = has_counts ? heads->offsets + source->rows + 1 : NULL;
    return SHEAF_OK;
}

static void point_at(sheaf_columns *columns, const sheaf_storage *storage, int64_t entries) {
    for (int c = 0; c < SHEAF_COLUMNS; c++)
        columns->data[c] = columns->width[c] ? storage->columns[c].data : NULL;
    sheaf_columns_place_edges(columns, columns->data[SHEAF_FIRST_LINE], entries);
}

static sheaf_status collect_owned(sheaf_context *ctx, const sheaf_row_source *source,
                                  sheaf_memory memory, sheaf_rows *rows) {
    SHEAF_TRY(sheaf_storage_open(ctx, &rows->storage));
    sheaf_storage *storage = rows->storage;
    sheaf_route route = route_to(ctx, source, memory);
    sheaf_columns columns = source->columns;
    int64_t room = sheaf_storage_capacity(ctx, storage, route);
    SHEAF_TRY(fit_heads(ctx, source, memory, rows));
    sheaf_heads heads = {rows->offsets, rows->counts};

    sheaf_passes passes = {.ctx = ctx, .source = source};
    int64_t hopeless = source->count_only ? INT64_MAX : sheaf_route_most(ctx, route);
    SHEAF_TRY(count_rows(&passes, memory, heads,
                         (sheaf_count_plan){INT64_MAX, room, hopeless, SHEAF_HOLD_ROWS}));
    /* A result that is reused mostly has room enough. An edge list's second line starts at the
     * total, so it must wait for that. */
    bool ahead = room && fills_ahead(&passes, memory) && !source->fills_once && !columns.edges;
    if (ahead)
        point_at(&columns, storage, room);
    SHEAF_TRY(fill_and_fetch(&passes, &columns, ahead ? room : 0, &rows->totals));
    if (source->count_only)
        return SHEAF_OK;

    if (!ahead || rows->totals.needed > room) {
        SHEAF_TRY(sheaf_storage_fit_entries(ctx, storage, route, &rows->totals));
        point_at(&columns, storage, rows->totals.needed);
        SHEAF_TRY(fill_rows(&passes, memory, &columns, rows->totals.needed));
    }
    SHEAF_COLUMNS_SHOW(columns, rows);
    rows->edges = columns.data[SHEAF_FIRST_LINE];
    return SHEAF_OK;
}

/* The passes still write offsets, counts and indices, but to scratch. */
static sheaf_status collect_edges(sheaf_context *ctx, const sheaf_row_source *source,
                                  sheaf_memory memory, sheaf_rows *rows) {
    SHEAF_TRY(sheaf_storage_open(ctx, &rows->storage));
    sheaf_route route = route_to(ctx, source, memory);
    sheaf_count_plan plan = {INT64_MAX, 0, sheaf_route_most(ctx, route), SHEAF_HOLD_ROWS};
    sheaf_columns columns = source->columns;
    sheaf_passes passes = {.ctx = ctx, .source = source};
    sheaf_heads heads;
    SHEAF_TRY(heads_in_scratch(ctx, source, memory, &heads));
    SHEAF_TRY(count_rows(&passes, memory, heads, plan));
    SHEAF_TRY(fill_and_fetch(&passes, &columns, 0, &rows->totals));

    const int64_t entries = rows->totals.needed;
    if (entries <= plan.hopeless) /* Or else the refusal must count every column. */
        route.width[SHEAF_INDICES] = 0;
    SHEAF_TRY(sheaf_storage_fit_entries(ctx, rows->storage, route, &rows->totals));
    point_at(&columns, rows->storage, entries);
    const size_t bytes = (size_t)entries * sizeof(int32_t);
    if (!(columns.data[SHEAF_INDICES] = sheaf_scratch(ctx, memory, bytes, "the result")))
        return SHEAF_ERROR_MEMORY;
    SHEAF_TRY(fill_rows(&passes, memory, &columns, entries));
    columns.data[SHEAF_INDICES] = NULL;
    SHEAF_COLUMNS_SHOW(columns, rows);
    rows->edges = columns.data[SHEAF_FIRST_LINE];
    return SHEAF_OK;
}

sheaf_status sheaf_rows_collect(sheaf_context *ctx, const sheaf_row_source *source,
                                sheaf_memory memory, bool edges_only, sheaf_rows *rows) {
    sheaf_status status = (edges_only ? collect_edges : collect_owned)(ctx, source, memory, rows);
    if (status == SHEAF_OK) {
        rows->count = source->rows;
        rows->memory = memory;
    } else {
        *rows = (sheaf_rows){.totals = rows->totals, .storage = rows->storage};
        rows->totals.stored = 0;
    }
    return status;
}

static sheaf_status borrow_heads(sheaf_context *ctx, const sheaf_row_source *source,
                                 const sheaf_buffers *from, sheaf_heads *heads) {
    if (!source->count_only) {
        SHEAF_TRY(sheaf_pointer_check(ctx, from->memory, from->offsets, sizeof(int64_t),
                                      "buffers.offsets"));
        heads->offsets = from->offsets;
    }
    if (sheaf_source_has_counts(source) && source->rows) {
        SHEAF_TRY(sheaf_pointer_check(ctx, from->memory, from->counts, sizeof(int64_t),
                                      "buffers.counts"));
        heads->counts = from->counts;
    }
    return SHEAF_OK;
}

sheaf_status sheaf_rows_collect_into(sheaf_context *ctx, const sheaf_row_source *source,
                                     const sheaf_buffers *buffers, sheaf_totals *totals) {
    sheaf_buffers to;
    if (!buffers)
        return SHEAF_FAIL(&ctx->error, SHEAF_ERROR_ARGUMENT, "buffers is NULL");
    SHEAF_TRY(sheaf_options_read(&to, sizeof to, buffers, "sheaf_buffers", &ctx->error));
    SHEAF_TRY(
        sheaf_destination_check(ctx, "buffers", &to.memory, to.capacity, to.device_totals, totals));
    sheaf_heads heads = {0};
    sheaf_columns columns = source->columns;
    SHEAF_TRY(borrow_heads(ctx, source, &to, &heads));
    if (!source->count_only)
        SHEAF_TRY(sheaf_columns_borrow(ctx, &columns, &to));

    sheaf_passes passes = {
        .ctx = ctx, .source = source, .device_totals = to.device_totals, .must_not_wait = !totals};
    SHEAF_TRY(count_rows(&passes, to.memory, heads,
                         (sheaf_count_plan){to.capacity, to.capacity, INT64_MAX, SHEAF_HOLD_ROWS}));
    int64_t capacity = source->count_only ? 0 : to.capacity;
    if (!totals)
        return sheaf_passes_fill(&passes, 0, capacity, &columns);

    bool ahead = fills_ahead(&passes, to.memory);
    sheaf_status status = fill_and_fetch(&passes, &columns, ahead ? capacity : 0, totals);
    if (status == SHEAF_OK && !ahead)
        status = fill_rows(&passes, to.memory, &columns, totals->stored);
    if (status != SHEAF_OK) {
        totals->stored = 0;
        return status;
    }
    return source->count_only ? SHEAF_OK : sheaf_destination_status(ctx, to.capacity, totals);
}

void sheaf_rows_reset(sheaf_rows *rows) {
    *rows = (sheaf_rows){.storage = rows->storage};
}

void sheaf_rows_free(sheaf_rows *rows) {
    if (!rows)
        return;
    sheaf_storage_free(rows->storage);
    *rows = (sheaf_rows){0};
}
