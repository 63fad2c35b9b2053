#include "rows/hold/bins_cpu.h"

#include "core/parts.h"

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
    MOST_BYTES_A_ROW = 20, /* Of scratch. */
    FEWEST_BITS = 8,
    MOST_BITS = 16,
    PARTS_PER_THREAD = 16,
    ROWS_PER_SHARE = 16, /* Of a part in a bin: threads seldom write to one line. */
    /* Most rows are copied by this many bytes, so with no branch on their length. */
    STRIDE = 192
};

bool sheaf_row_order_is_scattered(const int32_t *rows, int64_t count) {
    int far = 0;
    for (int k = 0; count >= FEWEST_ROWS && k < SAMPLES; k++) {
        const int32_t *at = rows + count / SAMPLES * k;
        far += abs(at[0] - at[1]) > NEAR_ROWS;
    }
    return far > SAMPLES * 3 / 4;
}

static int64_t first_row(const sheaf_row_bins *bins, int64_t bin) {
    return sheaf_least(bin << bins->bits, bins->rows);
}

static size_t widest_column(const sheaf_columns *columns) {
    size_t widest = 0;
    for (int c = 0; c < SHEAF_COLUMNS; c++)
        widest = columns->data[c] && columns->width[c] > widest ? columns->width[c] : widest;
    return widest;
}

/* Returns the bytes of the largest bin's widest column. */
static int64_t size_bins(sheaf_row_bins *bins, int threads) {
    int64_t width = (int64_t)widest_column(&bins->columns), largest = 0;
    int64_t row_bytes = bins->offsets[bins->rows] * width / bins->rows;
    int64_t wanted = sheaf_least(USUAL_BIN_BYTES, bins->rows * MOST_BYTES_A_ROW / 2 / threads);
    for (bins->bits = MOST_BITS; bins->bits > FEWEST_BITS && row_bytes << bins->bits > wanted;)
        bins->bits--;
    bins->count = ((bins->rows - 1) >> bins->bits) + 1;
    for (int64_t bin = 0; bin < bins->count; bin++)
        largest = sheaf_greatest(largest, bins->offsets[first_row(bins, bin + 1)] -
                                              bins->offsets[first_row(bins, bin)]);
    return largest * width;
}

static void measure_shares(void *data, int64_t part, int thread) {
    (void)thread;
    const sheaf_row_bins bins = *(const sheaf_row_bins *)data;
    sheaf_bin_cursor *shares = bins.cursors + part * bins.count;
    memset(shares, 0, (size_t)bins.count * sizeof *shares);
    int64_t end = sheaf_least((part + 1) * bins.part_size, bins.order.count);
    for (int64_t i = part * bins.part_size; i < end; i++) {
        sheaf_bin_cursor *share = &shares[bins.order.rows[i] >> bins.bits];
        *share = (sheaf_bin_cursor){share->entries + bins.order.lengths[i], share->rows + 1};
    }
}

/* Makes each share the sum of those before it. The range is of bins. */
static void place_shares(void *data, int part, int64_t begin, int64_t end) {
    (void)part;
    const sheaf_row_bins *bins = data;
    for (int64_t bin = begin; bin < end; bin++) {
        bins->starts[bin] = bins->offsets[first_row(bins, bin)];
        sheaf_bin_cursor sum = {0, 0};
        for (int64_t p = 0; p < bins->parts; p++) {
            sheaf_bin_cursor *cursor = &bins->cursors[p * bins->count + bin], share = *cursor;
            *cursor = sum;
            sum = (sheaf_bin_cursor){sum.entries + share.entries, sum.rows + share.rows};
        }
    }
}

static bool take_scratch(sheaf_context *ctx, sheaf_row_bins *bins) {
    size_t bytes = 0, count = (size_t)bins->count;
    sheaf_carve(&bytes, count * sizeof *bins->starts);
    size_t cursors_at = sheaf_carve(&bytes, (size_t)bins->parts * count * sizeof *bins->cursors);
    size_t arrivals_at = sheaf_carve(&bytes, (size_t)bins->rows * sizeof *bins->arrivals);
    size_t buffers_at = sheaf_carve(&bytes, (size_t)ctx->threads * bins->buffer_bytes);
    bool modest = bytes <= (size_t)bins->rows * MOST_BYTES_A_ROW;
    char *scratch = modest ? sheaf_optional_scratch(ctx, bytes) : NULL;
    if (!scratch)
        return false;
    bins->starts = (int64_t *)scratch;
    bins->cursors = (sheaf_bin_cursor *)(scratch + cursors_at);
    bins->arrivals = (uint16_t *)(scratch + arrivals_at);
    bins->buffers = scratch + buffers_at;
    return true;
}

bool sheaf_row_bins_open(sheaf_context *ctx, sheaf_row_bins *bins, int64_t grain) {
    if (bins->offsets[bins->rows] > LONGEST_MEAN_ROW * bins->rows)
        return false;
    int64_t largest = size_bins(bins, ctx->threads);
    if (largest > LARGEST_BIN_BYTES)
        return false;
    int64_t parts =
        sheaf_least((int64_t)ctx->threads * PARTS_PER_THREAD,
                    sheaf_greatest((1 << bins->bits) / ROWS_PER_SHARE, 4 * ctx->threads));
    bins->part_size = sheaf_round_up(sheaf_ceil_div(bins->order.count, parts), grain);
    bins->parts = sheaf_ceil_div(bins->order.count, bins->part_size);
    bins->buffer_bytes = (size_t)sheaf_round_up(
        (int64_t)(sizeof(uint32_t) << bins->bits) + largest + STRIDE, SHEAF_BLOCK_ALIGN);
    if (!take_scratch(ctx, bins))
        return false;
    sheaf_team_run(ctx->team, bins->parts, SHEAF_LONG_RUN, measure_shares, bins);
    sheaf_parts all = sheaf_parts_of(ctx, 0, bins->count * bins->parts);
    all.end = bins->count;
    sheaf_parts_run(&all, place_shares, bins);
    return true;
}

/* Rows are written first to last, so each may run on into those that follow. */
static void copy_rows(char *to, const char *from, const int64_t *offsets, const uint32_t *sources,
                      int64_t rows, size_t width) {
    const char *end = to + (size_t)(offsets[rows] - offsets[0]) * width;
    for (int64_t row = 0; row < rows; row++) {
        size_t bytes = (size_t)(offsets[row + 1] - offsets[row]) * width;
        if (bytes <= STRIDE && end - to >= STRIDE)
            memcpy(to, from + sources[row] * width, STRIDE);
        else
            memcpy(to, from + sources[row] * width, bytes);
        to += bytes;
    }
}

static void order_bin(void *data, int64_t bin, int thread) {
    const sheaf_row_bins *bins = data;
    int64_t first = first_row(bins, bin), rows = first_row(bins, bin + 1) - first;
    const int64_t *offsets = bins->offsets + first;
    uint32_t *sources = (uint32_t *)(bins->buffers + (size_t)thread * bins->buffer_bytes);
    char *copy = (char *)(sources + rows);
    memset(sources, 0, (size_t)rows * sizeof *sources);
    /* The last part's cursor has come to the bin's end. */
    uint32_t entries = 0, arrived = bins->cursors[(bins->parts - 1) * bins->count + bin].rows;
    for (const uint16_t *row = bins->arrivals + first; arrived--; row++) {
        sources[*row] = entries;
        entries += (uint32_t)(offsets[*row + 1] - offsets[*row]);
    }
    sheaf_columns own = sheaf_columns_from(&bins->columns, offsets[0]);
    for (int c = 0; c < SHEAF_COLUMNS; c++) {
        if (!own.data[c])
            continue;
        memcpy(copy, own.data[c], entries * own.width[c]);
        copy_rows(own.data[c], copy, offsets, sources, rows, own.width[c]);
    }
}

void sheaf_row_bins_close(sheaf_context *ctx, const sheaf_row_bins *bins) {
    sheaf_team_run(ctx->team, bins->count, SHEAF_LONG_RUN, order_bin, (void *)bins);
}
