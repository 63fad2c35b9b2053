/* Counting, selecting and expanding arrays. */
#include "column.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { THRESHOLDS = 38 };

static sheaf_number threshold(int number) {
    static const int64_t whole[] = {
        INT64_MIN,   INT32_MIN - 1L,   -129,     -128, -1, 0, 1, 127, 255, 256, 65536, 0x1000001,
        0x100000000, 0x20000000000001, INT64_MAX};
    static const uint64_t large[] = {2, 0x8000000000000000, UINT64_MAX - 1, UINT64_MAX};
    static const double real[] = {-INFINITY, -1e300, -0x1p63, -1.5,  -0.5,     -1e-300,
                                  -0.0,      1e-300, 0.1,     0.1F,  1,        254.5,
                                  0x1p53,    0x1p63, 0x1p64,  1e300, INFINITY, NAN};
    _Static_assert(COUNT_OF(whole) + COUNT_OF(large) + COUNT_OF(real) + 1 == THRESHOLDS, "count");
    if (number < COUNT_OF(whole))
        return sheaf_int(whole[number]);
    if ((number -= COUNT_OF(whole)) < COUNT_OF(large))
        return sheaf_uint(large[number]);
    if ((number -= COUNT_OF(large)) < COUNT_OF(real))
        return sheaf_real(real[number]);
    return (sheaf_number){0};
}

static bool passes(exact value, sheaf_comparison keep, exact than) {
    const bool outcomes[] = {
        [SHEAF_NOT_EQUAL] = value != than, [SHEAF_EQUAL] = value == than,
        [SHEAF_LESS] = (value < than),     [SHEAF_LESS_EQUAL] = value <= than,
        [SHEAF_GREATER] = (value > than),  [SHEAF_GREATER_EQUAL] = value >= than};
    return outcomes[keep];
}

/* The right result. Each record is the bytes of a value, or an index, padded with zeros. */
typedef struct truth {
    uint64_t *records;
    int64_t count, items, max_row;
    size_t size;
    int64_t *offsets; /* If rows are asked for. */
    bool any_order;
} truth;

static uint64_t record_at(const void *records, size_t size, int64_t i) {
    uint64_t record = 0;
    memcpy(&record, (const char *)records + (size_t)i * size, size);
    return record;
}

static int ascending(const void *left, const void *right) {
    const uint64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

static void judge(const truth *t, sheaf_records answer, int64_t capacity) {
    int64_t stored = t->count < capacity ? t->count : capacity;
    if (EXPECT_EQUAL(answer.totals.needed, t->count) &&
        EXPECT_EQUAL(answer.totals.stored, stored) &&
        EXPECT_EQUAL(answer.totals.max_row, t->max_row) && EXPECT_EQUAL(answer.totals.fault, 0) &&
        EXPECT(!t->offsets == !answer.offsets, "offsets are there only if asked for")) {
        uint64_t *got = allocate(stored, sizeof *got);
        for (int64_t i = 0; i < stored; i++)
            got[i] = record_at(answer.records, t->size, i);
        if (t->any_order) {
            qsort(got, (size_t)stored, sizeof *got, ascending);
            qsort(t->records, (size_t)t->count, sizeof *got, ascending);
        }
        for (int64_t i = 0, k = 0; i < stored; i++, k++) {
            while (t->any_order && k < t->count && t->records[k] < got[i])
                k++;
            if (!EXPECT(k < t->count && got[i] == t->records[k],
                        "record %" PRId64 " is wrongly %#" PRIx64, i, got[i]))
                break;
        }
        EXPECT(!t->offsets || !memcmp(t->offsets, answer.offsets, 8 * (size_t)(t->items + 1)),
               "the offsets are wrong");
        free(got);
    }
    fetched_free(&answer);
}

/* Selects or expands, by whichever options are given, to an outlet drawn at random. */
static void check_call(const site *at, sheaf_array input, sheaf_select_options *select,
                       sheaf_expand_options *expand, const truth *t, sheaf_records *result) {
    sheaf_context *ctx = at->on->ctx;
    outlet to = at->where.device ? random_outlet(at->on) : (outlet)draw(2);
    to = at->where.device && to == INTO_HOST ? INTO_DEVICE : to;
    if (is_owned(to)) {
        sheaf_memory memory = to == OWNED_ON_HOST ? SHEAF_MEMORY_HOST : SHEAF_MEMORY_DEVICE;
        if (at->where.device && to == OWNED_ON_HOST)
            *(select ? &select->memory : &expand->memory) = memory;
        if (expect_ok(ctx, select ? sheaf_array_select(ctx, input, select, result)
                                  : sheaf_array_expand(ctx, input, expand, result)) &&
            EXPECT_EQUAL(result->memory, memory) && EXPECT_EQUAL(result->items, t->items))
            judge(t, owned_fetch(at->on, result, t->size), INT64_MAX);
        return;
    }
    int64_t capacity = draw(2) ? t->count : draw(t->count + 10);
    bins b = bins_create(at->on, to, t->size, capacity,
                         (order){.items = input.count, .rows = t->offsets != NULL});
    sheaf_totals kept, *totals = to == INTO_WITHOUT_WAITING ? NULL : &kept;
    sheaf_status status = select ? sheaf_array_select_into(ctx, input, select, &b.output, totals)
                                 : sheaf_array_expand_into(ctx, input, expand, &b.output, totals);
    if (expect_fit(at->on, status, &b, totals, t->count))
        judge(t, bins_fetch(&b, t->items, totals), capacity);
    bins_free(&b);
}

/* `compared` is the values, or their mask. */
static truth selection(const site *at, const column *c, const column *compared,
                       const sheaf_select_options *o) {
    size_t size = facts[c->type].size;
    truth t = {.records = allocate(c->count, sizeof *t.records),
               .items = c->count,
               .size = o->indices ? sizeof(int64_t) : size,
               .any_order = o->any_order};
    exact than = value_of(o->than);
    for (int64_t i = 0; i < c->count; i++)
        if (passes(value_at(compared->type, compared->values, i), o->keep, than))
            t.records[t.count++] = o->indices ? (uint64_t)i : record_at(c->values, size, i);
    t.max_row = t.count > 0;
    column_situation(at, c, "comparison %d of %s with the %s %.21Lg%s%s", o->keep,
                     compared == c ? "the values" : facts[compared->type].name,
                     o->than.type ? facts[o->than.type].name : "default", than,
                     o->indices ? ", indices" : "", o->any_order ? ", any_order" : "");
    return t;
}

static void check_count(const site *at, const column *c, sheaf_select_options options,
                        int64_t expected) {
    sheaf_context *ctx = at->on->ctx;
    int64_t count = -1;
    if (at->where.device && draw(8) == 0) {
        fenced f = fenced_create(at->where, 1, sizeof count, sizeof count);
        options.memory = SHEAF_MEMORY_DEVICE;
        expect_ok(ctx, sheaf_array_count(ctx, c->view, &options, f.data));
        space_read(f.where, &count, f.data, sizeof count);
        fenced_check(&f, "the count");
        fenced_free(&f);
    } else {
        expect_ok(ctx, sheaf_array_count(ctx, c->view, &options, &count));
    }
    EXPECT_EQUAL(count, expected);
}

static void exact_comparisons(const site *at) {
    int odds = run.scale == SMALL && at->where.device ? 25 : 1;
    FOR_EACH_NUMBER_TYPE (type) {
        column c = column_create(type, EDGES, 200);
        column_place(&c, at->where, 0);
        for (int i = 0; i < THRESHOLDS; i++)
            for (sheaf_comparison keep = 0; keep <= SHEAF_GREATER_EQUAL; keep++) {
                if (draw(odds))
                    continue;
                sheaf_select_options options = SHEAF_SELECT(.than = threshold(i), .keep = keep);
                truth t = selection(at, &c, &c, &options);
                check_count(at, &c, options, t.count);
                free(t.records);
            }
        column_free(&c);
    }
}

/* One of the values, half of the time. */
static sheaf_number draw_threshold(const column *c) {
    if (!c->count || draw(2))
        return threshold((int)draw(THRESHOLDS));
    exact value = value_at(c->type, c->values, draw(c->count));
    return is_real(c->type) ? sheaf_real((double)value)
           : value < 0      ? sheaf_int((int64_t)value)
                            : sheaf_uint((uint64_t)value);
}

/* Frees the column. */
static void check_selection(const site *at, column c, bool masked, sheaf_select_options options,
                            sheaf_records *result) {
    column mask = {0};
    column_place_first(&c, at->where);
    if (masked) {
        mask = column_create(draw(2) ? SHEAF_INT8 : SHEAF_UINT8, FEW, c.count);
        column_place(&mask, at->where, c.view.count - c.count);
        options.mask = mask.view;
    }
    truth t = selection(at, &c, masked ? &mask : &c, &options);
    check_count(at, &c, options, t.count);
    check_call(at, c.view, &options, NULL, &t, result);
    free(t.records);
    column_free(&mask);
    column_free(&c);
}

static void random_selections(const site *at) {
    sheaf_records result = {0};
    FOR_EACH_NUMBER_TYPE (type)
        for (int round = 0; round < 2 * at->rounds; round++) {
            flavour taste = (flavour)draw(FLAVOURS);
            column c = column_create(type, taste, draw_count());
            bool masked = round % 4 == 3;
            sheaf_select_options options = SHEAF_SELECT(.indices = draw(3) == 0);
            options.than = masked ? sheaf_int(draw(4) - 1) : draw_threshold(&c);
            options.keep = (sheaf_comparison)draw(SHEAF_GREATER_EQUAL + 1);
            options.any_order = draw(3) == 0;
            check_selection(at, c, masked, options, &result);
        }
    sheaf_records_free(&result);
}

static void large_selections(const target *on) {
    const site at = {on, target_space(on, true), 0};
    const int64_t count = items_for_tiles_of(8192);
    sheaf_records result = {0};
    check_selection(&at, column_create(SHEAF_INT32, ANY_BITS, count), false,
                    SHEAF_SELECT(.keep = SHEAF_LESS), &result);
    check_selection(&at, column_create(SHEAF_UINT32, ANY_BITS, count), false,
                    SHEAF_SELECT(.keep = SHEAF_LESS, .than = sheaf_int(1 << 27), .any_order = true),
                    &result);
    check_selection(&at, column_create(SHEAF_UINT8, ANY_BITS, count), false,
                    SHEAF_SELECT(.indices = true), &result);
    check_selection(&at, column_create(SHEAF_INT16, ANY_BITS, count), true,
                    SHEAF_SELECT(.keep = SHEAF_GREATER), &result);
    sheaf_records_free(&result);
}

static void defaults(const site *at) {
    static const exact values[] = {0, 2, -0.0, 3, 0, 1};
    sheaf_context *ctx = at->on->ctx;
    sheaf_records result = {0};
    column c = column_of(SHEAF_INT16, values, COUNT_OF(values));
    column_place(&c, at->where, 0);
    column_situation(at, &c, "no options");
    int64_t count = -1;
    expect_ok(ctx, sheaf_array_count(ctx, c.view, NULL, &count));
    EXPECT_EQUAL(count, 3);
    if (expect_ok(ctx, sheaf_array_select(ctx, c.view, NULL, &result)))
        judge(&(truth){(uint64_t[]){2, 3, 1}, 3, .max_row = 1, .size = 2},
              owned_fetch(at->on, &result, 2), INT64_MAX);
    if (expect_ok(ctx, sheaf_array_expand(ctx, c.view, NULL, &result)))
        judge(&(truth){(uint64_t[]){1, 1, 3, 3, 3, 5}, 6, .max_row = 3, .size = 8},
              owned_fetch(at->on, &result, 8), INT64_MAX);
    column_free(&c);
    sheaf_records_free(&result);
}

static void check_expansion(const site *at, sheaf_type counted_in, sheaf_type type,
                            sheaf_records *result) {
    int64_t items = draw_count(), top = 1 + draw(4);
    column counts = column_create(counted_in, FEW, items), values = {0};
    truth t = {.items = items, .size = type ? facts[type].size : sizeof(int64_t)};
    int64_t *offsets = allocate(items + 1, sizeof *offsets);
    for (int64_t i = 0, longest = draw(items); i < items; i++) {
        int64_t length = i == longest ? draw(40000) : draw(200) ? draw(top) : draw(256);
        length = length < facts[counted_in].most ? length : (int64_t)facts[counted_in].most;
        column_set(&counts, i, length);
        offsets[i + 1] = t.count += length;
        t.max_row = length > t.max_row ? length : t.max_row;
    }
    column_place_first(&counts, at->where);
    if (type) {
        values = column_create(type, ANY_BITS, items);
        column_place(&values, at->where, counts.view.count - items);
    }
    t.records = allocate(t.count, sizeof *t.records);
    for (int64_t i = 0; i < items; i++)
        for (int64_t k = offsets[i]; k < offsets[i + 1]; k++)
            t.records[k] = type ? record_at(values.values, t.size, i) : (uint64_t)i;

    sheaf_expand_options options = SHEAF_EXPAND(.values = values.view, .rows = draw(2));
    t.offsets = options.rows ? offsets : NULL;
    column_situation(at, &counts, "expanding %s%s", type ? facts[type].name : "indices",
                     options.rows ? ", rows" : "");
    check_call(at, counts.view, NULL, &options, &t, result);
    free(offsets);
    free(t.records);
    column_free(&values);
    column_free(&counts);
}

static void random_expansions(const site *at) {
    sheaf_records result = {0};
    int turn = (int)draw(8);
    for (int round = 0; round < at->rounds; round++)
        for (sheaf_type type = SHEAF_TYPE_NONE; type <= SHEAF_UINT64; type++)
            check_expansion(at, (sheaf_type)(SHEAF_INT8 + turn++ % 8), type, &result);
    sheaf_records_free(&result);
}

void test_array_select(void) {
    test_sites(SMALL, "array: comparisons are exact between any two types", exact_comparisons);
    test_sites(SMALL, "array: random selections, by value and by mask", random_selections);
    test_devices(scale_for_large_tiles(), "array: selections in the largest tiles",
                 large_selections);
    test_sites(SMALL, "array: random expansions", random_expansions);
    test_sites(SMALL, "array: defaults keep what is not zero, and repeat indices", defaults);
}
