#include "rows/hold/bins_cpu.h"

#include "core/parts.h"
#include "core/prefetch.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* With fewer rows, the TLB reaches much of the result. Longer rows share out their misses. */
    FEWEST_ROWS = 1 << 18,
    LONGEST_MEAN_ROW = 256,
    SAMPLES = 64,
    NEAR_ROWS = 1 << 12,
    /* A bin and its copy should fit a core's cache. */
    USUAL_BIN_BYTES = 768 << 10,
    LARGEST_BIN_BYTES = 4 << 20,
    MOST_BYTES_A_ROW = 12, /* Of the threads' buffers. */
    FEWEST_BITS = 8,
    MOST_BITS = 16,
    PARTS_PER_THREAD = 16,
    ROWS_PER_SHARE = 16, /* Of a part in a bin: threads seldom write to one line. */
    PARTS_AT_A_TIME = 4,
    TASKS_PER_THREAD = 8,
    /* Between the arrivals of one bin and the next. They all advance in step, so at a power of two
     * apart they would compete for a few sets of the cache. */
    STAGGER = SHEAF_CACHE_LINE / sizeof(uint32_t),
    /* Most rows are copied by one of these numbers of bytes, so with no branch on their length. */
    SHORT_STRIDE = 32,
    STRIDE = 192
};

static bool is_scattered(const int32_t *order, int64_t count) {
    int far = 0;
    for (int k = 0; count >= FEWEST_ROWS && k < SAMPLES; k++) {
        const int32_t *at = order + count / SAMPLES * k;
        far += abs(at[0] - at[1]) > NEAR_ROWS;
    }
    return far > SAMPLES * 3 / 4;
}

static int64_t first_row(const sheaf_row_bins *bins, int64_t bin) {
    return sheaf_least(bin << bins->bits, bins->rows);
}

static uint32_t *arrivals_of(const sheaf_row_bins *bins, int64_t bin) {
    return bins->arrivals + (bin << bins->bits) + bin * STAGGER;
}

static int64_t widest_column(const sheaf_columns *columns) {
    int64_t widest = 0;
    for (int c = 0; c < SHEAF_COLUMNS; c++)
        widest = sheaf_greatest(widest, columns->data[c] ? (int64_t)columns->width[c] : 0);
    return widest;
}

static void size_bins(sheaf_row_bins *bins, int64_t row_bytes, int threads, int64_t grain) {
    int64_t wanted = sheaf_least(USUAL_BIN_BYTES, bins->rows * MOST_BYTES_A_ROW * 5 / 6 / threads);
    bins->bits = MOST_BITS;
    while (bins->bits > FEWEST_BITS &&
           (row_bytes + (int64_t)sizeof(uint32_t)) << bins->bits > wanted)
        bins->bits--;
    bins->count = ((bins->rows - 1) >> bins->bits) + 1;
    int64_t parts =
        sheaf_least((int64_t)threads * PARTS_PER_THREAD, (1 << bins->bits) / ROWS_PER_SHARE);
    parts = sheaf_greatest(parts, sheaf_least(4 * (int64_t)threads, 1 << (bins->bits - 1)));
    bins->part_size = sheaf_round_up(sheaf_ceil_div(bins->made, parts), grain);
    bins->parts = sheaf_ceil_div(bins->made, bins->part_size);
}

sheaf_row_bins *sheaf_row_bins_create(sheaf_context *ctx, const int32_t *order, int64_t made,
                                      int64_t rows, int64_t cap, int64_t grain) {
    if (!is_scattered(order, made))
        return NULL;
    size_t bytes = 0;
    sheaf_carve(&bytes, sizeof(sheaf_row_bins));
    size_t lengths_at = sheaf_carve(&bytes, (size_t)sheaf_round_up(made, grain) * sizeof(uint32_t));
    size_t arrivals_at =
        sheaf_carve(&bytes, (size_t)(rows + (rows >> FEWEST_BITS) * STAGGER) * sizeof(uint32_t));
    sheaf_row_bins *bins = sheaf_optional_scratch(ctx, bytes);
    if (bins)
        *bins = (sheaf_row_bins){.order = order,
                                 .lengths = (uint32_t *)((char *)bins + lengths_at),
                                 .made = made,
                                 .rows = rows,
                                 .cap = cap ? (uint32_t)cap : UINT32_MAX,
                                 .arrivals = (uint32_t *)((char *)bins + arrivals_at)};
    return bins;
}

typedef struct counting {
    sheaf_row_bins bins;
    uint32_t *lengths; /* By row. */
} counting;

static int64_t part_end(const sheaf_row_bins *bins, int64_t part) {
    return sheaf_least((part + 1) * bins->part_size, bins->made);
}

static void measure_shares(void *data, int64_t part, int thread) {
    (void)thread;
    const sheaf_row_bins bins = ((const counting *)data)->bins;
    sheaf_bin_cursor *shares = bins.cursors + part * bins.count;
    memset(shares, 0, (size_t)bins.count * sizeof *shares);
    for (int64_t i = part * bins.part_size, end = part_end(&bins, part); i < end; i++) {
        sheaf_bin_cursor *share = &shares[bins.order[i] >> bins.bits];
        *share =
            (sheaf_bin_cursor){share->entries + sheaf_row_bins_length(&bins, i), share->rows + 1};
    }
}

/* Makes each share the sum of those before it. The range is of bins. */
static void place_shares(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const sheaf_row_bins *bins = &((const counting *)data)->bins;
    for (int64_t bin = begin; bin < end; bin++) {
        sheaf_bin_cursor sum = {0, 0};
        for (int64_t p = 0; p < bins->parts; p++) {
            sheaf_bin_cursor *cursor = &bins->cursors[p * bins->count + bin], share = *cursor;
            *cursor = sum;
            sum = (sheaf_bin_cursor){sum.entries + share.entries, sum.rows + share.rows};
        }
    }
}

/* An arrival with this length or more has it written straight to its place instead. */
static uint32_t too_long(const sheaf_row_bins *bins) {
    return UINT32_MAX >> bins->bits;
}

/* A task takes several parts, since a share's arrivals fill only a line. */
static void deal_lengths(void *data, int64_t task, int thread) {
    (void)thread;
    const counting c = *(const counting *)data;
    const sheaf_row_bins *bins = &c.bins;
    const int64_t first = task * PARTS_AT_A_TIME;
    const int64_t last = sheaf_least(first + PARTS_AT_A_TIME, bins->parts) - 1;
    sheaf_bin_cursor *cursors = bins->cursors + last * bins->count;
    for (int64_t bin = 0; bin < bins->count; bin++)
        cursors[bin].rows = bins->cursors[first * bins->count + bin].rows;
    for (int64_t i = first * bins->part_size, end = part_end(bins, last); i < end; i++) {
        uint32_t row = (uint32_t)bins->order[i], bin = row >> bins->bits, length = bins->lengths[i];
        if (length >= too_long(bins)) {
            c.lengths[row] = length;
            length = too_long(bins);
        }
        uint32_t *arrival = arrivals_of(bins, bin) + cursors[bin].rows++;
        *arrival = length << bins->bits | (row - (bin << bins->bits));
        /* There are too many bins for the processor to foresee where each goes next. */
        sheaf_prefetch(arrival + STAGGER, 1);
    }
}

/* The last part's cursor has come to the bin's end. */
static uint32_t rows_arrived(const sheaf_row_bins *bins, int64_t bin) {
    return bins->cursors[(bins->parts - 1) * bins->count + bin].rows;
}

static void order_lengths(void *data, int64_t bin, int thread) {
    (void)thread;
    const counting c = *(const counting *)data;
    const uint32_t *arrivals = arrivals_of(&c.bins, bin);
    uint32_t *lengths = c.lengths + first_row(&c.bins, bin), arrived = rows_arrived(&c.bins, bin);
    sheaf_prefetch(lengths, arrived * sizeof *lengths);
    for (uint32_t i = 0, limit = too_long(&c.bins); i < arrived; i++)
        if (arrivals[i] >> c.bins.bits < limit)
            lengths[arrivals[i] & ((1u << c.bins.bits) - 1)] = arrivals[i] >> c.bins.bits;
}

static void place_lengths(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const counting *c = data;
    for (int64_t i = begin; i < end; i++)
        c->lengths[c->bins.order[i]] = c->bins.lengths[i];
}

bool sheaf_row_bins_count(sheaf_context *ctx, sheaf_row_bins *bins, int64_t entries, int64_t width,
                          int64_t grain, uint32_t *lengths) {
    bool pay = entries <= LONGEST_MEAN_ROW * bins->rows;
    size_bins(bins, pay ? entries * width / bins->rows : 0, ctx->threads, grain);
    size_t bytes = 0, count = (size_t)bins->count;
    sheaf_carve(&bytes, count * sizeof *bins->starts);
    size_t cursors_at = sheaf_carve(&bytes, (size_t)bins->parts * count * sizeof *bins->cursors);
    bins->starts = sheaf_optional_scratch(ctx, bytes);
    if (!bins->starts) {
        sheaf_parts parts = sheaf_parts_of(ctx, 0, bins->made);
        sheaf_parts_run(&parts, place_lengths, &(counting){*bins, lengths});
        return false;
    }
    bins->cursors = (sheaf_bin_cursor *)((char *)bins->starts + cursors_at);
    counting c = {*bins, lengths};
    sheaf_team_run(ctx->team, bins->parts, SHEAF_LONG_RUN, measure_shares, &c);
    sheaf_parts all = sheaf_parts_of(ctx, 0, bins->count * bins->parts);
    all.end = bins->count;
    sheaf_parts_run(&all, place_shares, &c);
    sheaf_team_run(ctx->team, sheaf_ceil_div(bins->parts, PARTS_AT_A_TIME), SHEAF_LONG_RUN,
                   deal_lengths, &c);
    sheaf_team_run(ctx->team, bins->count, SHEAF_LONG_RUN, order_lengths, &c);
    return pay;
}

bool sheaf_row_bins_open(sheaf_context *ctx, sheaf_row_bins *bins, const int64_t *offsets,
                         const sheaf_columns *columns) {
    int64_t largest = 0;
    for (int64_t bin = 0; bin < bins->count; bin++) {
        bins->starts[bin] = offsets[first_row(bins, bin)];
        largest = sheaf_greatest(largest, offsets[first_row(bins, bin + 1)] - bins->starts[bin]);
    }
    largest *= widest_column(columns);
    bins->buffer_bytes = (size_t)sheaf_round_up(
        (int64_t)(sizeof(uint32_t) << bins->bits) + largest + STRIDE, SHEAF_BLOCK_ALIGN);
    size_t bytes = (size_t)ctx->threads * bins->buffer_bytes;
    if (largest > LARGEST_BIN_BYTES || bytes > (size_t)bins->rows * MOST_BYTES_A_ROW)
        return false;
    return (bins->buffers = sheaf_optional_scratch(ctx, bytes)) != NULL;
}

typedef struct closing {
    const sheaf_row_bins *bins;
    const int64_t *offsets;
    const sheaf_columns *columns;
    int64_t bins_per_task;
} closing;

/* Rows are written first to last, so each may run on into those that follow. Meanwhile the next
 * bin, which is about as long, comes from memory. */
static inline void copy_rows(char *to, const char *from, const int64_t *offsets,
                             const uint32_t *sources, int64_t rows, size_t width, size_t stride) {
    const size_t total = (size_t)(offsets[rows] - offsets[0]) * width;
    const char *end = to + total;
    for (int64_t row = 0; row < rows; row++) {
        size_t bytes = (size_t)(offsets[row + 1] - offsets[row]) * width;
        sheaf_prefetch(to + total, stride);
        if (bytes <= stride && (size_t)(end - to) >= stride) {
            memcpy(to, from + sources[row] * width, stride);
        } else {
            sheaf_prefetch(to + total, bytes);
            memcpy(to, from + sources[row] * width, bytes);
        }
        to += bytes;
    }
}

static void order_bin(const closing *job, int64_t bin, int thread) {
    const sheaf_row_bins *bins = job->bins;
    int64_t first = first_row(bins, bin), rows = first_row(bins, bin + 1) - first;
    const int64_t *offsets = job->offsets + first;
    uint32_t *sources = (uint32_t *)(bins->buffers + (size_t)thread * bins->buffer_bytes);
    char *copy = (char *)(sources + rows);
    const uint32_t *arrivals = arrivals_of(bins, bin), arrived = rows_arrived(bins, bin);
    if (arrived < rows)
        memset(sources, 0, (size_t)rows * sizeof *sources);
    const uint32_t limit = too_long(bins), bits = (uint32_t)bins->bits, cap = bins->cap;
    uint32_t entries = 0;
    for (uint32_t i = 0; i < arrived; i++) {
        uint32_t row = arrivals[i] & ((1u << bits) - 1), length = arrivals[i] >> bits;
        sources[row] = entries;
        entries += length == limit ? (uint32_t)(offsets[row + 1] - offsets[row])
                   : length < cap  ? length
                                   : cap;
    }
    sheaf_columns own = sheaf_columns_from(job->columns, offsets[0]);
    for (int c = 0; c < SHEAF_COLUMNS; c++) {
        if (!own.data[c])
            continue;
        size_t bytes = entries * own.width[c];
        memcpy(copy, own.data[c], bytes);
        if (bytes <= (size_t)rows * SHORT_STRIDE / 2)
            copy_rows(own.data[c], copy, offsets, sources, rows, own.width[c], SHORT_STRIDE);
        else
            copy_rows(own.data[c], copy, offsets, sources, rows, own.width[c], STRIDE);
    }
}

static void order_bins(void *data, int64_t task, int thread) {
    const closing *job = data;
    int64_t end = sheaf_least((task + 1) * job->bins_per_task, job->bins->count);
    for (int64_t bin = task * job->bins_per_task; bin < end; bin++)
        order_bin(job, bin, thread);
}

void sheaf_row_bins_close(sheaf_context *ctx, const sheaf_row_bins *bins, const int64_t *offsets,
                          const sheaf_columns *columns) {
    int64_t each = sheaf_ceil_div(bins->count, (int64_t)ctx->threads * TASKS_PER_THREAD);
    sheaf_team_run(ctx->team, sheaf_ceil_div(bins->count, each), SHEAF_LONG_RUN, order_bins,
                   &(closing){bins, offsets, columns, each});
}
