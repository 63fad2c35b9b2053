/* Prefix sums and reductions. */
#include "column.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A running sum: wrapped for integers, and with a bound on its error in float64 for floats. */
typedef struct tally {
    uint64_t bits;
    exact sum, magnitude;
    int64_t count;
} tally;

static void tally_add(tally *t, const column *c, int64_t i) {
    exact value = value_at(c->type, c->values, i);
    if (!is_real(c->type)) {
        t->bits += bits_of(value);
        return;
    }
    t->sum += value;
    t->magnitude += fabsl(value);
    t->count++;
}

static bool tally_agrees(const tally *t, sheaf_type type, exact got) {
    exact expected = is_real(type) ? t->sum : wrapped(type, t->bits), slack = 0;
    if (is_real(type) && isfinite(expected))
        slack = t->magnitude * t->count * DBL_EPSILON +
                (type == SHEAF_FLOAT32 ? fabsl(expected) * FLT_EPSILON / 2 : 0);
    return EXPECT(got == expected || fabsl(got - expected) <= slack ||
                      (isnan(got) && isnan(expected)),
                  "a sum is %.21Lg, not %.21Lg", got, expected);
}

/* Floats now and then have a value that is not finite, which must spoil no earlier sum. */
static column draw_summands(sheaf_type type) {
    static const exact spoilers[] = {INFINITY, -INFINITY, NAN};
    flavour taste = (flavour)draw(FLAVOURS);
    column c = column_create(type, is_real(type) && taste != FEW ? MODERATE : taste, draw_count());
    for (int i = 0; i < 2 && is_real(type) && taste == EDGES && c.count; i++)
        column_set(&c, c.count - 1 - draw(c.count < 3000 ? c.count : 3000), spoilers[draw(3)]);
    return c;
}

/* Returns a host copy of the sums, or NULL. */
static void *scan(const site *at, const column *c, sheaf_scan_options options, bool in_place) {
    sheaf_context *ctx = at->on->ctx;
    size_t size = options.wide ? 8 : facts[c->type].size;
    column_situation(at, c, "%s%s scan%s", options.wide ? "wide " : "",
                     options.inclusive ? "inclusive" : "exclusive", in_place ? " in place" : "");
    fenced sums = fenced_create(at->where, c->view.count, size, size * (size_t)draw(4));
    sheaf_array values = c->view;
    if (in_place) {
        space_write(at->where, sums.data, c->values, (size_t)c->count * size);
        values.data = sums.data;
    }
    bool defaults = !options.wide && !options.inclusive;
    void *copy = NULL;
    if (expect_ok(ctx, sheaf_array_scan(ctx, values, defaults ? NULL : &options, sums.data)))
        copy = fenced_fetch(&sums, (size_t)c->count * size, "the sums");
    fenced_free(&sums);
    return copy;
}

static void check_scan(const site *at, const column *c, sheaf_scan_options options) {
    sheaf_type summed_in = options.wide ? facts[c->type].wide : c->type;
    void *sums = scan(at, c, options, summed_in == c->type && draw(2));
    tally t = {0};
    for (int64_t i = 0; sums && i < c->count; i++) {
        tally before = t;
        tally_add(&t, c, i);
        if (!tally_agrees(options.inclusive ? &t : &before, summed_in,
                          value_at(summed_in, sums, i))) {
            fail("that is sum %" PRId64, i);
            break;
        }
    }
    free(sums);
}

static void random_scans(const site *at) {
    FOR_EACH_NUMBER_TYPE (type)
        for (int round = 0; round < 2 * at->rounds; round++) {
            column c = draw_summands(type);
            column_place_first(&c, at->where);
            check_scan(at, &c, SHEAF_SCAN(.inclusive = round % 2, .wide = round / 2 % 2));
            column_free(&c);
        }
}

static sheaf_reduction reduce(const site *at, const column *c, sheaf_reducer by) {
    static const char *const names[] = {"sum", "min", "max", "argmin", "argmax"};
    sheaf_context *ctx = at->on->ctx;
    sheaf_reduction result;
    memset(&result, UNTOUCHED, sizeof result);
    column_situation(at, c, "%s", names[by]);
    if (at->where.device && draw(4) == 0) {
        fenced f = fenced_create(at->where, 1, sizeof result, sizeof(int64_t));
        sheaf_reduce_options options = SHEAF_REDUCE(.by = by, .memory = SHEAF_MEMORY_DEVICE);
        expect_ok(ctx, sheaf_array_reduce(ctx, c->view, &options, f.data));
        space_read(f.where, &result, f.data, sizeof result);
        fenced_check(&f, "the reduction");
        fenced_free(&f);
    } else {
        expect_ok(ctx,
                  sheaf_array_reduce(ctx, c->view, by ? &SHEAF_REDUCE(.by = by) : NULL, &result));
    }
    return result;
}

static bool is_below(exact a, exact b) {
    return a < b || (a == b && signbit(a) && !signbit(b));
}

static void check_extreme(const site *at, const column *c, sheaf_reducer by) {
    bool least = by == SHEAF_MIN || by == SHEAF_ARGMIN;
    int64_t index = -1;
    exact best = NAN;
    for (int64_t i = 0; i < c->count; i++) {
        exact value = value_at(c->type, c->values, i);
        if (i == 0 || (!isnan(value) &&
                       (isnan(best) || (least ? is_below(value, best) : is_below(best, value))))) {
            best = value;
            index = i;
        }
    }
    sheaf_reduction got = reduce(at, c, by);
    EXPECT_EQUAL(got.index, by >= SHEAF_ARGMIN ? index : -1);
    if (EXPECT_EQUAL(got.value.type, c->count ? facts[c->type].wide : SHEAF_TYPE_NONE) &&
        c->count) {
        exact value = value_of(got.value);
        EXPECT(isnan(best) ? isnan(value) : value == best && !signbit(value) == !signbit(best),
               "the extreme is %.21Lg, not %.21Lg", value, best);
    }
}

static void check_sum(const site *at, const column *c) {
    tally t = {0};
    for (int64_t i = 0; i < c->count; i++)
        tally_add(&t, c, i);
    sheaf_reduction got = reduce(at, c, SHEAF_SUM);
    EXPECT_EQUAL(got.index, -1);
    if (EXPECT_EQUAL(got.value.type, facts[c->type].wide))
        tally_agrees(&t, got.value.type, value_of(got.value));
}

static void random_reductions(const site *at) {
    FOR_EACH_NUMBER_TYPE (type)
        for (int round = 0; round < at->rounds; round++) {
            column c = draw_summands(type);
            column_place_first(&c, at->where);
            check_sum(at, &c);
            column_free(&c);

            c = column_create(type, (flavour)draw(FLAVOURS), draw_count());
            if (c.count && draw(2)) /* A lone extreme, at one of the ends. */
                column_set(&c, draw(2) * (c.count - 1),
                           draw(2) ? facts[type].least : facts[type].most);
            column_place_first(&c, at->where);
            for (sheaf_reducer by = SHEAF_MIN; by <= SHEAF_ARGMAX; by++)
                check_extreme(at, &c, by);
            column_free(&c);
        }
}

static void many_tiles(const target *on) {
    const site at = {on, target_space(on, true), 0};
    for (int real = 0; real < 2; real++) {
        column c =
            column_create(real ? SHEAF_FLOAT32 : SHEAF_UINT32, MODERATE, items_for_tiles_of(4096));
        column_place(&c, at.where, 0);
        check_scan(&at, &c, SHEAF_SCAN(.inclusive = real));
        check_sum(&at, &c);
        check_extreme(&at, &c, real ? SHEAF_ARGMIN : SHEAF_MAX);
        column_free(&c);
    }
}

static void check_extremes_of(const site *at, sheaf_type type, const exact *values, int count) {
    column c = column_of(type, values, count);
    column_place(&c, at->where, 0);
    for (sheaf_reducer by = SHEAF_MIN; by <= SHEAF_ARGMAX; by++)
        check_extreme(at, &c, by);
    column_free(&c);
}

/* In each of these the answer is a value that might be mistaken for "nothing yet". */
static void awkward_extremes(const site *at) {
    static const exact reals[][4] = {{NAN, NAN, -NAN, NAN},       {NAN, INFINITY, NAN, INFINITY},
                                     {-NAN, -INFINITY, NAN, NAN}, {0, -0.0, 0, -0.0},
                                     {-0.0, 0, NAN, 0},           {-0.0, -1, -0.0, -1}};
    FOR_EACH_TYPE (type)
        for (int i = 0; i < COUNT_OF(reals); i++)
            check_extremes_of(at, type, reals[i], COUNT_OF(reals[i]));
    for (sheaf_type type = SHEAF_INT32; type <= SHEAF_UINT64; type++) {
        exact end =
            type == SHEAF_INT32 || type == SHEAF_UINT64 ? facts[type].most : facts[type].least;
        check_extremes_of(at, type, (exact[]){end, end}, 2);
    }
    exact ramp[513];
    for (int i = 0; i < COUNT_OF(ramp); i++)
        ramp[i] = i - 1;
    check_extremes_of(at, SHEAF_FLOAT32, ramp, COUNT_OF(ramp));
}

/* The bits of a sum and a scan, as first seen. */
typedef struct precedent {
    void *sums;
    uint64_t sum;
} precedent;

static void expect_precedent(precedent *p, const site *at, const column *c) {
    void *sums = scan(at, c, SHEAF_SCAN(.inclusive = true, .wide = true), false);
    EXPECT(!p->sums || !sums || memcmp(p->sums, sums, 8 * (size_t)c->count) == 0,
           "the scan gave other bits");
    uint64_t sum = reduce(at, c, SHEAF_SUM).value.u;
    if (p->sums) {
        EXPECT(sum == p->sum, "the sum gave other bits");
        free(sums);
    } else {
        *p = (precedent){sums, sum};
    }
}

static void repeat_on(const target *model, bool native, column c, precedent *p) {
    static const int threads[] = {1, 3, 16, 2, 5};
    column_place(&c, target_space(model, native), 0);
    for (int i = 0; i < (run.scale == SMALL ? 2 : COUNT_OF(threads)); i++) {
        target on = target_on_threads(model, threads[i]);
        for (int again = 0; again < 2; again++)
            expect_precedent(p, &(site){&on, c.where, 0}, &c);
        sheaf_context_destroy(on.ctx);
    }
    space_free(c.where, c.block);
}

static void sums_repeat(int64_t count) {
    FOR_EACH_TYPE (type) {
        column c = column_create(type, MODERATE, count);
        precedent on_host = {0}, on_device = {0};
        FOR_EACH_TARGET (on) {
            if (on->builder == SHEAF_BUILDER_KD)
                repeat_on(on, false, c, &on_host);
            if (on->gpu && on->primary)
                repeat_on(on, true, c, &on_device);
        }
        free(on_host.sums);
        free(on_device.sums);
        column_free(&c);
    }
}

void test_array_sums(void) {
    static const int64_t counts[] = {[SMALL] = 20011, [NORMAL] = 200003, [FULL] = 1000003};
    test_sites(SMALL, "array: random prefix sums", random_scans);
    test_sites(SMALL, "array: random sums and extremes", random_reductions);
    test_devices(scale_for_large_tiles(), "array: sums and extremes of many tiles", many_tiles);
    test_sites(SMALL, "array: extremes of NaN, zeros, infinities and limits", awkward_extremes);
    if (test_begin(SMALL, "array: float sums repeat bit for bit, on any number of threads"))
        sums_repeat(counts[run.scale]);
}
