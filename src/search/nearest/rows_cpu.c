/* The two passes of rows that keep only the nearest, on the CPU. */
#include "rows/list.h"
#include "search/nearest/bound.h"
#include "search/nearest/nearest_cpu.h"
#include "sheaf/kernel.h"

typedef struct counting {
    uint32_t *lengths;
    int64_t k;
    /* If the radius has been cut to the limit on images: set when that leaves a row short. */
    int32_t *fell_short;
} counting;

/* With no radius, the length is known with no walk. */
static int64_t begin_count(const void *data, const sheaf_scope *scope, int32_t position) {
    const counting *job = data;
    int64_t length = sheaf_most_nearest(scope, position, job->k);
    job->lengths[sheaf_view_id(&scope->queries, position)] = (uint32_t)length;
    bool bounded = scope->ball.r2 < INFINITY || (job->fell_short && sheaf_is_cut(scope, position));
    bool failed = job->fell_short && sheaf_atomic_load(job->fell_short);
    return bounded && !failed ? length : 0;
}

static void end_count(const void *data, const sheaf_seeker *s) {
    const counting *job = data;
    job->lengths[s->query.id] = (uint32_t)s->held;
    if (job->fell_short && s->held < s->wanted && sheaf_is_cut(s->walk->scope, s->query.position))
        sheaf_atomic_store(job->fell_short, 1);
}

sheaf_status sheaf_nearest_count_cpu(sheaf_context *ctx, void *data, const sheaf_count_pass *pass) {
    const sheaf_list *list = data;
    int32_t fell_short = 0;
    counting job = {pass->lengths, list->source.cap,
                    list->search.radius_was_cut ? &fell_short : NULL};
    SHEAF_TRY(sheaf_zero(ctx, SHEAF_MEMORY_HOST, pass->lengths,
                         (size_t)list->source.rows * sizeof *pass->lengths));
    const sheaf_nearest_use use = {begin_count, end_count, &job, SHEAF_SORT_NONE};
    SHEAF_TRY(sheaf_seek_nearest_cpu(ctx, &list->search, &use, pass->totals));
    return fell_short ? sheaf_nearest_too_far(ctx, job.k) : SHEAF_OK;
}

typedef struct filling {
    sheaf_fill fill;
    const bool *wanted; /* NULL for all, or for each position whether its row is to be filled. */
} filling;

/* Rows lie at random places, so their offsets and then their first lines are fetched well ahead. */
static inline __attribute__((always_inline)) void
look_ahead(const sheaf_fill *fill, const sheaf_view *queries, int32_t position) {
    enum { OFFSETS_AHEAD = 16, ROWS_AHEAD = 4, LINE = 64, MOST_BYTES = 8 * LINE };
    if (position >= queries->finite - OFFSETS_AHEAD)
        return;
    if (fill->offsets)
        __builtin_prefetch(fill->offsets + sheaf_view_id(queries, position + OFFSETS_AHEAD));
    sheaf_extent extent = sheaf_row_extent(fill, sheaf_view_id(queries, position + ROWS_AHEAD));
    for (int c = SHEAF_INDICES; extent.length && c <= SHEAF_DISTANCES; c++) {
        if (!fill->columns.data[c])
            continue;
        int64_t width = (int64_t)fill->columns.width[c];
        int64_t last = sheaf_least(extent.length * width, MOST_BYTES) - 1;
        const char *row = (const char *)fill->columns.data[c] + extent.start * width;
        __builtin_prefetch(row, 1);
        for (; last >= width; last -= LINE)
            __builtin_prefetch(row + last, 1);
    }
}

static int64_t begin_row(const void *data, const sheaf_scope *scope, int32_t position) {
    const filling *job = data;
    if (job->wanted && !job->wanted[position])
        return 0;
    look_ahead(&job->fill, &scope->queries, position);
    return sheaf_row_extent(&job->fill, sheaf_view_id(&scope->queries, position)).length;
}

static void write_entries(const sheaf_fill *fill, const sheaf_seeker *s, int64_t first,
                          int64_t end) {
    const sheaf_columns *to = &fill->columns;
    const sheaf_scope *scope = s->walk->scope;
    const sheaf_candidates list = s->list;
    const int64_t start = sheaf_row_extent(fill, s->query.id).start;
    int32_t *indices = sheaf_fill_indices(fill) + start;
    for (int64_t i = first; i < end; i++)
        indices[i] = sheaf_view_id(&scope->tree, list.positions[i]);
    if (to->data[SHEAF_SHIFTS] || to->data[SHEAF_VECTORS] ||
        scope->measure.norm != SHEAF_NORM_SQUARES) {
        for (int64_t i = first; i < end; i++) {
            sheaf_entry entry = sheaf_entry_at(scope, &s->query, list.positions[i],
                                               list.images ? list.images[i] : 0);
            entry.d2 = list.squares[i];
            sheaf_emit_entry(scope, to, s->query.position, start + i, &entry);
        }
    } else if (to->data[SHEAF_DISTANCES]) {
        void *distances = to->data[SHEAF_DISTANCES];
        const bool wide = to->wide;
        for (int64_t i = first; i < end; i++)
            sheaf_real_set(distances, start + i, wide, sqrt(list.squares[i]));
    }
}

static void end_row(const void *data, const sheaf_seeker *s) {
    for (int64_t first = 0; first < s->held; first += SHEAF_LONG_LIST) {
        if (first && sheaf_is_stopping(s->walk->ctx, s->thread))
            return;
        write_entries(&((const filling *)data)->fill, s, first,
                      sheaf_least(first + SHEAF_LONG_LIST, s->held));
    }
}

sheaf_status sheaf_nearest_fill_cpu(sheaf_context *ctx, const sheaf_list *list,
                                    const sheaf_fill *fill) {
    const filling job = {*fill, list->overlong};
    const sheaf_nearest_use use = {begin_row, end_row, &job, list->search.question.options.sort};
    return sheaf_seek_nearest_cpu(ctx, &list->search, &use, NULL);
}
