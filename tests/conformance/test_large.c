/* More items and results than 32 bits can count. Records take one byte, so 4.3 GB hold them, and
 * they are judged where they lie: by samples, and by their sum. */
#include "column.h"

#include <stdlib.h>

#define TWO_31 ((int64_t)1 << 31)
#define TWO_32 ((int64_t)1 << 32)

static int64_t read_int64(const fenced *f, int64_t i) {
    int64_t value;
    space_read(f->where, &value, (int64_t *)f->data + i, sizeof value);
    return value;
}

static sheaf_array array_of(const fenced *f) {
    return (sheaf_array){f->data, (int64_t)f->bytes, SHEAF_UINT8,
                         f->where.device ? SHEAF_MEMORY_DEVICE : SHEAF_MEMORY_HOST, NULL};
}

static sheaf_reduction reduction_of(const target *on, const fenced *f, sheaf_reducer by) {
    sheaf_reduction result = {.index = -1};
    expect_ok(on->ctx, sheaf_array_reduce(on->ctx, array_of(f), &SHEAF_REDUCE(.by = by), &result));
    return result;
}

/* In each aligned run of 256 items, record k takes every value once. */
static void judge_sum(const job *j, const bins *b) {
    uint64_t sum = (uint64_t)(j->items / 256 * j->max_row) * (255 * 256 / 2);
    for (int64_t item = j->items / 256 * 256; item < j->items; item++)
        for (int64_t k = 0; k < j->max_row; k++)
            sum += true_byte(j, item, k);
    EXPECT_EQUAL(reduction_of(j->on, &b->records, SHEAF_SUM).value.u, sum);
}

static void judge_samples(const job *j, order ask, const bins *b) {
    int64_t length = j->max_row;
    const int64_t items[] = {0, TWO_31 / length, TWO_32 / length - 1, TWO_32 / length,
                             j->items - 1};
    uint8_t *row = allocate(length, 1);
    for (int i = 0; i < COUNT_OF(items) + 20; i++) {
        int64_t item = i < COUNT_OF(items) ? items[i] : draw(j->items), start = item * length;
        if (b->offsets.data)
            EXPECT_EQUAL(read_int64(&b->offsets, item + 1), start + length);
        if (b->starts.data) {
            EXPECT_EQUAL(read_int64(&b->counts, item), length);
            start = read_int64(&b->starts, item);
        } else if (!is_ordered(ask)) {
            break;
        }
        if (!EXPECT(start >= 0 && start <= j->total - length, "a row starts at %" PRId64, start))
            break;
        space_read(b->records.where, row, (uint8_t *)b->records.data + start, (size_t)length);
        EXPECT(row_matches(j, item, 0, length, row), "the row of item %" PRId64 " is wrong", item);
    }
    free(row);
}

static void check_huge(job j, bool rows) {
    const target *on = j.on;
    outlet to = native_outlet(on, false);
    fenced records = fenced_create(target_space(on, true), j.total, 1, 1);
    FOR_EACH_STRATEGY (strategy) {
        if (!strategy)
            continue;
        order ask = job_options(&j, (order){.strategy = strategy, .rows = rows}, to, j.total);
        bins b = bins_create(on, to, 1, 0, ask);
        fenced none = b.records;
        b.records = records;
        b.output.records = records.data;
        b.output.capacity = j.total;
        sheaf_totals totals;
        if (expect_ok(on->ctx, sheaf_collect_into(on->ctx, j.producer, &ask, &b.output, &totals)) &&
            judge_totals(&j, ask, &totals, j.total)) {
            judge_samples(&j, ask, &b);
            judge_sum(&j, &b);
        }
        fenced_check(&records, "the records");
        fenced_wipe(&records);
        b.records = none;
        bins_free(&b);
    }
    fenced_free(&records);
    job_free(&j);
    expect_ok(on->ctx, sheaf_context_trim(on->ctx));
}

static void many_items(const target *on) {
    check_huge(job_uniform(on, BYTES, 2, TWO_31 + 4097), false);
}

static void many_records(const target *on) {
    check_huge(job_uniform(on, SIZED_BYTES, 4099, TWO_32 / 4096 + 1), true);
}

enum { MARKS = 4 };
static const int64_t marks[MARKS] = {5, TWO_31 + 1, TWO_32 + 2, TWO_32 + 4000};

static void expect_indices(const target *on, sheaf_status status, const sheaf_records *result,
                           bool repeated) {
    if (!expect_ok(on->ctx, status) ||
        !EXPECT_EQUAL(result->totals.stored, repeated ? MARKS * (MARKS + 1) / 2 : MARKS))
        return;
    const int64_t *indices = result->records;
    for (int i = 0; i < MARKS; i++)
        for (int k = 0; k <= (repeated ? i : 0); k++)
            EXPECT_EQUAL(*indices++, marks[i]);
}

/* The values are zero, but that of mark i is i + 1. */
static void many_values(const target *on) {
    sheaf_context *ctx = on->ctx;
    fenced f = fenced_create(target_space(on, true), TWO_32 + 4099, 1, 3);
    uint8_t *bytes = f.data;
    sheaf_array values = array_of(&f);
    situation("%s", on->name);
    space_fill(f.where, f.data, 0, f.bytes);
    for (int i = 0; i < MARKS; i++)
        space_fill(f.where, bytes + marks[i], i + 1, 1);

    int64_t zeros = -1;
    expect_ok(ctx, sheaf_array_count(ctx, values, &SHEAF_SELECT(.keep = SHEAF_EQUAL), &zeros));
    EXPECT_EQUAL(zeros, values.count - MARKS);
    EXPECT_EQUAL(reduction_of(on, &f, SHEAF_ARGMAX).index, marks[MARKS - 1]);
    sheaf_records r = {0};
    sheaf_select_options select = SHEAF_SELECT(.indices = true, .memory = SHEAF_MEMORY_HOST);
    sheaf_expand_options expand = SHEAF_EXPAND(.memory = SHEAF_MEMORY_HOST);
    expect_indices(on, sheaf_array_select(ctx, values, &select, &r), &r, false);
    expect_indices(on, sheaf_array_expand(ctx, values, &expand, &r), &r, true);
    sheaf_records_free(&r);

    fenced counts = fenced_create(f.where, 2, sizeof(int64_t), 0);
    sheaf_histogram_options even = SHEAF_HISTOGRAM(.bins = 2, .high = sheaf_int(4));
    expect_ok(ctx, sheaf_array_histogram(ctx, values, &even, counts.data));
    EXPECT_EQUAL(read_int64(&counts, 0), values.count - 3);
    EXPECT_EQUAL(read_int64(&counts, 1), 2);
    fenced_free(&counts);

    /* After a scan, each value has been added once for every place from its own to the end. */
    int64_t sum = 0;
    for (int i = 0; i < MARKS; i++)
        sum += (i + 1) * (values.count - marks[i]);
    expect_ok(ctx, sheaf_array_scan(ctx, values, &SHEAF_SCAN(.inclusive = true), f.data));
    EXPECT_EQUAL(reduction_of(on, &f, SHEAF_SUM).value.u, sum);
    fenced_check(&f, "the sums");
    fenced_free(&f);
    expect_ok(ctx, sheaf_context_trim(ctx));
}

void test_large(void) {
    test_devices(FULL, "array: more than 2^32 values", many_values);
    test_devices(FULL, "collect: more than 2^31 items, and 2^32 records", many_items);
    test_devices(FULL, "collect: rows that reach past 2^32 records", many_records);
}
