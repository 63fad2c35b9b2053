/* Array operations refuse bad arguments with their cause, and then write nothing. */
#include "column.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { VALUES = 40 };

typedef struct bench {
    const site *at;
    const target *on;
    sheaf_context *ctx;
    column values; /* Small uint32. */
    fenced out;
    sheaf_output output;
    sheaf_records result;
} bench;

static void bad_array(bench *b, sheaf_array a, sheaf_status expected, const char *cause) {
    sheaf_context *ctx = b->ctx;
    sheaf_totals totals;
    sheaf_reduction reduction;
    int64_t count;
    sheaf_histogram_options even = SHEAF_HISTOGRAM(.bins = 2, .high = sheaf_int(2));
    for (int call = 0; call < 8; call++) {
        situation("%s: call %d with a bad %s", b->on->name, call, cause);
        sheaf_status status =
            call == 0   ? sheaf_array_count(ctx, a, NULL, &count)
            : call == 1 ? sheaf_array_select(ctx, a, NULL, &b->result)
            : call == 2 ? sheaf_array_select_into(ctx, a, NULL, &b->output, &totals)
            : call == 3 ? sheaf_array_expand(ctx, a, NULL, &b->result)
            : call == 4 ? sheaf_array_expand_into(ctx, a, NULL, &b->output, &totals)
            : call == 5 ? sheaf_array_scan(ctx, a, NULL, b->out.data)
            : call == 6 ? sheaf_array_reduce(ctx, a, NULL, &reduction)
                        : sheaf_array_histogram(ctx, a, &even, b->out.data);
        expect_refusal(status, sheaf_last_error(ctx), expected, cause);
    }
    EXPECT(!b->result.records, "a failure left records");
}

/* Refuses the good array with one field changed. */
#define BAD_ARRAY(field, value, status, cause)                                                     \
    do {                                                                                           \
        sheaf_array changed = b->values.view;                                                      \
        changed.field = (value);                                                                   \
        bad_array(b, changed, status, cause);                                                      \
    } while (0)

static void bad_arrays(bench *b) {
    const sheaf_status wrong = SHEAF_ERROR_ARGUMENT;
    const int64_t on_host = 1;
    expect_ok(b->ctx, sheaf_array_select(b->ctx, b->values.view, NULL, &b->result));
    BAD_ARRAY(count, -1, wrong, "count");
    BAD_ARRAY(count, SHEAF_MAX_ITEMS + 1, SHEAF_ERROR_LIMIT, "count");
    BAD_ARRAY(type, SHEAF_TYPE_NONE, wrong, "type");
    BAD_ARRAY(type, (sheaf_type)11, wrong, "type");
    BAD_ARRAY(data, NULL, wrong, "NULL");
    BAD_ARRAY(data, (const char *)b->values.view.data + 2, wrong, "aligned");
    BAD_ARRAY(memory, (sheaf_memory)3, wrong, "memory");
    BAD_ARRAY(memory, b->at->where.device ? SHEAF_MEMORY_HOST : SHEAF_MEMORY_DEVICE, wrong,
              "memory");
    BAD_ARRAY(device_count, &on_host, wrong, "device_count");
}

static void bad_select(bench *b, sheaf_select_options options, const char *cause) {
    int64_t count;
    expect_refused(b->on, sheaf_array_count(b->ctx, b->values.view, &options, &count), cause);
    expect_refused(b->on, sheaf_array_select(b->ctx, b->values.view, &options, &b->result), cause);
}

static void bad_histogram(bench *b, sheaf_type type, sheaf_number low, sheaf_number high,
                          const char *cause) {
    sheaf_array values = b->values.view;
    values.type = type;
    sheaf_histogram_options options = SHEAF_HISTOGRAM(.bins = 2, .low = low, .high = high);
    expect_refused(b->on, sheaf_array_histogram(b->ctx, values, &options, b->out.data), cause);
}

static void bad_options(bench *b) {
    const target *on = b->on;
    sheaf_context *ctx = b->ctx;
    const sheaf_array values = b->values.view;
    sheaf_array shorter = values, reals = values;
    shorter.type = SHEAF_UINT8;
    shorter.count--;
    reals.type = SHEAF_FLOAT32;
    column_situation(b->at, &b->values, "bad options");
    bad_select(b, SHEAF_SELECT(.keep = (sheaf_comparison)6), "keep");
    bad_select(b, SHEAF_SELECT(.than = {.type = SHEAF_INT8}), "than");
    bad_select(b, SHEAF_SELECT(.mask = values), "mask");
    bad_select(b, SHEAF_SELECT(.mask = shorter), "mask");
    bad_select(b, SHEAF_SELECT(.memory = (sheaf_memory)3), "memory");
    bad_select(b, (sheaf_select_options){0}, "size");
    sheaf_output with_rows = b->output;
    with_rows.offsets = b->out.data;
    expect_refused(on, sheaf_array_select_into(ctx, values, NULL, &with_rows, &(sheaf_totals){0}),
                   "rows");
    if (b->at->where.device)
        bad_select(b, SHEAF_SELECT(.mask = sheaf_host_array(b->values.values, VALUES, SHEAF_UINT8)),
                   "mask");
    expect_refused(on, sheaf_array_expand(ctx, reals, NULL, &b->result), "integer");
    expect_refused(on,
                   sheaf_array_expand(ctx, values, &SHEAF_EXPAND(.values = shorter), &b->result),
                   "values");
    sheaf_reduction reduction;
    expect_refused(
        on, sheaf_array_reduce(ctx, values, &SHEAF_REDUCE(.by = (sheaf_reducer)5), &reduction),
        "by");

    sheaf_histogram_options even = SHEAF_HISTOGRAM(.high = sheaf_int(2));
    expect_refused(on, sheaf_array_histogram(ctx, values, &even, b->out.data), "bins");
    expect_refused(on, sheaf_array_histogram(ctx, values, NULL, b->out.data), "bins");
    even.bins = 0x80000000;
    sheaf_status status = sheaf_array_histogram(ctx, values, &even, b->out.data);
    expect_refusal(status, sheaf_last_error(ctx), SHEAF_ERROR_LIMIT, "bins");
    bad_histogram(b, SHEAF_UINT32, sheaf_int(2), sheaf_uint(2), "low");
    bad_histogram(b, SHEAF_UINT32, sheaf_real(0.5), sheaf_int(2), "whole");
    bad_histogram(b, SHEAF_INT32, sheaf_int(0), sheaf_uint(UINT64_MAX), "high");
    bad_histogram(b, SHEAF_FLOAT32, sheaf_real(3), sheaf_real(2), "low");
    bad_histogram(b, SHEAF_FLOAT32, sheaf_real(NAN), sheaf_real(2), "low");
    bad_histogram(b, SHEAF_FLOAT32, sheaf_real(0), sheaf_real(INFINITY), "high");

    even.bins = 2;
    expect_refused(on, sheaf_array_histogram(ctx, values, &even, NULL), "NULL");
    expect_refused(on, sheaf_array_count(ctx, values, NULL, NULL), "NULL");
    expect_refused(on, sheaf_array_select(ctx, values, NULL, NULL), "NULL");
    expect_refused(on, sheaf_array_expand(ctx, values, NULL, NULL), "NULL");
    expect_refused(on, sheaf_array_scan(ctx, values, NULL, NULL), "NULL");
    expect_refused(on, sheaf_array_reduce(ctx, values, NULL, NULL), "NULL");
    EXPECT_EQUAL(sheaf_array_reduce(NULL, values, NULL, &reduction), SHEAF_ERROR_ARGUMENT);
}

/* The input is now in the first half of `out`, whose UNTOUCHED bytes are values like any other. */
static void overlaps(bench *b) {
    const target *on = b->on;
    sheaf_context *ctx = b->ctx;
    sheaf_array inside = b->values.view, mask = inside;
    inside.data = mask.data = b->out.data;
    mask.type = SHEAF_UINT8;
    uint32_t *words = b->out.data;
    sheaf_output last = b->output;
    last.records = words + VALUES - 1;
    last.capacity = 1;
    sheaf_totals t;
    column_situation(b->at, &b->values, "an output that overlaps");
    expect_refused(on, sheaf_array_select_into(ctx, inside, NULL, &b->output, &t), "overlap");
    expect_refused(on, sheaf_array_select_into(ctx, inside, NULL, &last, &t), "overlap");
    expect_refused(
        on,
        sheaf_array_select_into(ctx, b->values.view, &SHEAF_SELECT(.mask = mask), &b->output, &t),
        "overlap");
    expect_refused(on, sheaf_array_expand_into(ctx, mask, NULL, &b->output, &t), "overlap");
    expect_refused(on,
                   sheaf_array_expand_into(ctx, b->values.view, &SHEAF_EXPAND(.values = inside),
                                           &b->output, &t),
                   "overlap");
    expect_refused(on, sheaf_array_scan(ctx, inside, NULL, words + 1), "overlap");
    expect_refused(on, sheaf_array_scan(ctx, inside, &SHEAF_SCAN(.wide = true), words), "overlap");

    last.records = words + VALUES;
    expect_ok(ctx,
              sheaf_array_select_into(ctx, inside, &SHEAF_SELECT(.keep = SHEAF_EQUAL), &last, &t));
    if (expect_ok(ctx, sheaf_array_select(ctx, inside, NULL, &b->result))) {
        inside.data = b->result.records;
        expect_refused(on, sheaf_array_select(ctx, inside, NULL, &b->result), "overlap");
    }
}

static void bad_arguments(const site *at) {
    bench b = {at, at->on, at->on->ctx, column_create(SHEAF_UINT32, FEW, VALUES),
               .out = fenced_create(at->where, VALUES, sizeof(int64_t), 0)};
    column_place(&b.values, at->where, 0);
    b.output =
        SHEAF_OUTPUT(.memory = b.values.view.memory, .capacity = VALUES, .records = b.out.data);
    bad_arrays(&b);
    bad_options(&b);
    overlaps(&b);
    free(fenced_fetch(&b.out, 0, "the output of refused calls"));
    sheaf_records_free(&b.result);
    fenced_free(&b.out);
    column_free(&b.values);
}

static void bad_counts(const site *at) {
    static const struct {
        sheaf_type type;
        exact count;
    } cases[] = {{SHEAF_INT8, -1},
                 {SHEAF_INT32, INT32_MIN},
                 {SHEAF_UINT32, 0x1p31L},
                 {SHEAF_INT64, 0x1p32L + 1},
                 {SHEAF_UINT64, UINT64_MAX}};
    sheaf_context *ctx = at->on->ctx;
    sheaf_records result = {0};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        column c = column_of(cases[i].type, (exact[]){1, 2, cases[i].count, 1}, 4);
        column_place(&c, at->where, 0);
        column_situation(at, &c, "a count of %.21Lg", cases[i].count);
        sheaf_status status = sheaf_array_expand(ctx, c.view, NULL, &result);
        expect_refusal(status, sheaf_last_error(ctx), SHEAF_ERROR_LIMIT,
                       "item 2 is negative or over 2147483647");
        column_free(&c);
    }
    sheaf_records_free(&result);
}

/* An empty array need not have an address. */
static void nothing_at_null(const site *at) {
    sheaf_context *ctx = at->on->ctx;
    sheaf_array none = at->where.device ? sheaf_device_array(NULL, 0, SHEAF_INT32)
                                        : sheaf_host_array(NULL, 0, SHEAF_INT32);
    sheaf_records result = {0};
    sheaf_reduction reduction = {.index = 7};
    int64_t count = -1;
    situation("%s", at->on->name);
    expect_ok(ctx, sheaf_array_count(ctx, none, NULL, &count));
    expect_ok(ctx, sheaf_array_select(ctx, none, NULL, &result));
    expect_ok(ctx, sheaf_array_expand(ctx, none, NULL, &result));
    expect_ok(ctx, sheaf_array_scan(ctx, none, NULL, NULL));
    expect_ok(ctx, sheaf_array_reduce(ctx, none, &SHEAF_REDUCE(.by = SHEAF_ARGMAX), &reduction));
    EXPECT(!count && !result.totals.needed && reduction.index == -1, "nothing gave something");
    sheaf_records_free(&result);
}

void test_array_arguments(void) {
    test_sites(SMALL, "array: bad arguments and overlaps are refused", bad_arguments);
    test_sites(SMALL, "array: a count that is negative or too large is refused", bad_counts);
    test_sites(SMALL, "array: an empty array may be NULL", nothing_at_null);
}
