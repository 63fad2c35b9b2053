#include "rows/emit/regroup.h"

#include "core/parts.h"
#include "rows/result/offsets.h"

#include <string.h>

enum {
    ROWS_AHEAD = 24,
    BLOCK = 1024 /* Entries whose tags stay in the cache from one column to the next. */
};

static void unpark_part(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const sheaf_fill job = *(const sheaf_fill *)data;
    while (end > begin && job.offsets[end] > job.end)
        end--;
    for (int64_t row = begin; row < end; row++) {
        uint64_t later = job.arena.heads[sheaf_least(row + ROWS_AHEAD, end - 1)];
        const int32_t *wanted = job.arena.entries + sheaf_parked_start(later);
        __builtin_prefetch(wanted);
        __builtin_prefetch(wanted + sheaf_greatest(sheaf_parked_length(later), SHEAF_ARENA_SLACK) -
                           1);

        uint64_t head = job.arena.heads[row];
        const int32_t *from = job.arena.entries + sheaf_parked_start(head);
        int32_t *to = sheaf_fill_indices(&job) + job.offsets[row];
        size_t length = sheaf_parked_length(head);
        /* A copy of fixed size is quicker, and the next rows overwrite its excess. */
        if (length <= SHEAF_ARENA_SLACK && job.offsets[row] + SHEAF_ARENA_SLACK <= job.offsets[end])
            memcpy(to, from, SHEAF_ARENA_SLACK * sizeof *to);
        else
            memcpy(to, from, length * sizeof *to);
    }
}

void sheaf_unpark_cpu(sheaf_context *ctx, const sheaf_fill *fill) {
    sheaf_parts parts = sheaf_parts_of(ctx, 0, fill->rows);
    sheaf_parts_run(&parts, unpark_part, (void *)fill);
}

/* The shifts of the first images, which are all there are unless the radius passes two cells. */
typedef struct shift_table {
    int32_t count, shifts[125][4];
} shift_table;

static void list_shifts(const sheaf_tags *tags, shift_table *table) {
    table->count =
        (int32_t)sheaf_least((int64_t)tags->periods[0] * tags->periods[1] * tags->periods[2],
                             sizeof table->shifts / sizeof *table->shifts);
    for (int32_t number = 0; number < table->count; number++) {
        sheaf_tag_shift(tags, number * tags->points, table->shifts[number]);
        table->shifts[number][3] = 0;
    }
}

/* `begin` and `end` are places in the columns. Each shift overwrites the excess of the last. */
static void add_shifts(const sheaf_regrouping *job, const shift_table *table, int64_t begin,
                       int64_t end) {
    const int32_t dims = job->fill.columns.dims, points = job->tags.points, count = table->count;
    const double inverse = 1.0 / points;
    int32_t *tags = sheaf_fill_indices(&job->fill) + begin, numbers[BLOCK], shifts[3 * BLOCK + 3];
    for (int i = 0; i < end - begin; i++) {
        numbers[i] = (int32_t)((tags[i] + 0.5) * inverse);
        tags[i] -= numbers[i] * points;
    }
    for (int i = 0; i < end - begin; i++)
        if (numbers[i] < count)
            memcpy(shifts + i * dims, table->shifts[numbers[i]], sizeof *table->shifts);
        else
            sheaf_tag_shift(&job->tags, numbers[i] * points, shifts + i * dims);
    memcpy((int32_t *)job->fill.columns.data[SHEAF_SHIFTS] + begin * dims, shifts,
           (size_t)((end - begin) * dims) * sizeof *shifts);
}

/* `row` is the row of entry `begin`, or an earlier one. Returns the row of the last entry. */
static int64_t add_edges(const sheaf_regrouping *job, int64_t row, int64_t begin, int64_t end) {
    const sheaf_fill *fill = &job->fill;
    const int64_t first_row = job->first_row;
    const int32_t *indices = sheaf_fill_indices(fill);
    int64_t *queries = sheaf_edge_line(&fill->columns, false);
    int64_t *points = sheaf_edge_line(&fill->columns, true);
    for (int64_t at = begin; at < end; at++)
        points[at] = indices[at];
    for (int64_t at = begin;; row++) {
        for (int64_t stop = sheaf_least(fill->offsets[row + 1] - fill->first, end); at < stop; at++)
            queries[at] = first_row + row;
        if (at == end || row + 1 >= fill->rows)
            return row;
    }
}

static void add_part(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const sheaf_regrouping *job = data;
    const sheaf_fill *fill = &job->fill;
    int64_t row = sheaf_boundary_within(fill->offsets, 0, fill->rows, fill->first + begin).row;
    shift_table table;
    if (job->shifts && begin < end)
        list_shifts(&job->tags, &table);
    for (; begin < end; begin += BLOCK) {
        if (job->shifts)
            add_shifts(job, &table, begin, sheaf_least(begin + BLOCK, end));
        if (fill->columns.edges)
            row = add_edges(job, row, begin, sheaf_least(begin + BLOCK, end));
    }
}

void sheaf_add_columns_cpu(sheaf_context *ctx, const sheaf_regrouping *job) {
    const sheaf_fill *fill = &job->fill;
    int64_t end = sheaf_boundary_within(fill->offsets, 0, fill->rows, fill->end).entry;
    sheaf_parts parts =
        sheaf_parts_of(ctx, 0, fill->rows ? sheaf_least(end, fill->end) - fill->first : 0);
    sheaf_parts_run(&parts, add_part, (void *)job);
}
