/* Histograms. */
#include "column.h"

#include <math.h>
#include <stdlib.h>

__extension__ typedef __int128 wide;

static sheaf_number number_for(sheaf_type type, exact value) {
    if (is_real(type))
        return sheaf_real((double)value);
    if (fabsl(value) < 0x1p53 && draw(4) == 0)
        return sheaf_real((double)value);
    return value > INT64_MAX || (value >= 0 && draw(2)) ? sheaf_uint((uint64_t)value)
                                                        : sheaf_int((int64_t)value);
}

/* Frees the column. `expected` has a count for each bin. */
static void check_histogram(const site *at, column c, exact low, exact high, int64_t count,
                            const int64_t *expected) {
    sheaf_context *ctx = at->on->ctx;
    column_place_first(&c, at->where);
    column_situation(at, &c, "%" PRId64 " bins over [%.21Lg, %.21Lg)", count, low, high);
    sheaf_histogram_options options = SHEAF_HISTOGRAM(.bins = count);
    options.low = number_for(c.type, low);
    options.high = number_for(c.type, high);
    fenced f = fenced_create(at->where, count, sizeof(int64_t), sizeof(int64_t) * (size_t)draw(2));
    if (expect_ok(ctx, sheaf_array_histogram(ctx, c.view, &options, f.data))) {
        int64_t *got = fenced_fetch(&f, f.bytes, "the bins");
        for (int64_t bin = 0; bin < count; bin++)
            if (!EXPECT(got[bin] == expected[bin], "bin %" PRId64 " has %" PRId64 ", not %" PRId64,
                        bin, got[bin], expected[bin]))
                break;
        free(got);
    }
    fenced_free(&f);
    column_free(&c);
}

/* Floats in the range are whole eighths, so that nothing here is rounded. */
static void check_by_formula(const site *at, column c, exact low, exact high, int64_t count) {
    int64_t *expected = allocate(count, sizeof *expected);
    int parts = is_real(c.type) ? 8 : 1;
    wide first = (wide)(low * parts), width = (wide)(high * parts) - first;
    for (int64_t i = 0; i < c.count; i++) {
        exact value = value_at(c.type, c.values, i);
        if (value >= low && value < high)
            expected[((wide)(value * parts) - first) * count / width]++;
    }
    check_histogram(at, c, low, high, count, expected);
    free(expected);
}

/* Around what fits in a warp, a block and shared memory. */
static int64_t draw_bins(void) {
    static const int64_t counts[] = {1, 2, 7, 100, 256, 257, 4096, 12289, 65536, 70001};
    return counts[draw(COUNT_OF(counts))];
}

static void check_reals(const site *at, sheaf_type type) {
    static const exact strays[] = {NAN, INFINITY, -INFINITY, FLT_MAX, -FLT_MAX, -0.0};
    column c = column_create(type, FEW, draw_count());
    exact low = -(exact)draw(800) / 8, high = (exact)(1 + draw(800)) / 8;
    for (int64_t i = 0; i < c.count; i++)
        column_set(&c, i,
                   draw(20) ? (exact)(draw(1601) - 800) / 8 : strays[draw(COUNT_OF(strays))]);
    check_by_formula(at, c, low, high, draw_bins());
}

/* A range of the whole type, of more, of a few values, or between two values drawn at random. */
static void check_integers(const site *at, sheaf_type type, int form) {
    const exact least = facts[type].least, most = facts[type].most;
    const bool narrow = facts[type].size < 8;
    const exact top = narrow ? most + 1 : most;
    exact low = least, high = top;
    if (form == 1 && narrow) {
        low = draw(2) ? least - 1000 : (exact)INT64_MIN;
        high = draw(2) ? most + 1000 : (exact)INT64_MAX;
    } else if (form == 2) {
        low = least < 0 ? -2 : 1;
        high = 3;
    } else if (form) {
        exact a = wrapped(type, rng_bits(&test_random)), b = wrapped(type, rng_bits(&test_random));
        low = a < b ? a : a > b ? b : least;
        high = a < b ? b : a > b ? a : top;
    }
    int64_t count = draw_bins();
    column c = column_create(type, form == 2 ? FEW : draw(4) ? ANY_BITS : EDGES, draw_count());
    /* Some values are the first of a bin, or the last of the one before. */
    for (int64_t i = 0; i < c.count; i += 3) {
        wide step = ((wide)high - (wide)low) * draw(count + 1);
        wide edge = (wide)low + (step + count - 1) / count - draw(2);
        if (edge >= (wide)least && edge <= (wide)most)
            column_set(&c, i, (exact)edge);
    }
    check_by_formula(at, c, low, high, count);
}

static void random_histograms(const site *at) {
    FOR_EACH_NUMBER_TYPE (type)
        for (int round = 0; round < 2 * at->rounds; round++)
            if (is_real(type))
                check_reals(at, type);
            else
                check_integers(at, type, (round + (int)type) % 4);
}

static void known_histograms(const site *at) {
    static const exact samples[] = {2, 6, 7, 2, 3, 0, 2, 2, 6, 999};
    static const int64_t in_seven[] = {1, 5, 0, 2, 1, 0, 0};
    check_histogram(at, column_of(SHEAF_INT32, samples, COUNT_OF(samples)), 0, 12, 7, in_seven);
    check_histogram(at, column_of(SHEAF_FLOAT32, samples, COUNT_OF(samples)), 0, 12, 7, in_seven);
    check_histogram(at, column_of(SHEAF_INT16, (exact[]){-32768, 0, 32766}, 3), -32768, 32767, 100,
                    (int64_t[100]){[0] = 1, [50] = 1, [99] = 1});
    /* Rounding must not carry a value out of the last bin, nor the width overflow. */
    check_histogram(at, column_of(SHEAF_FLOAT64, (exact[]){-1e9, nextafter(0.3, 0), 0.3}, 3), -1e9,
                    0.3, 3, (int64_t[]){1, 0, 1});
    check_histogram(at, column_of(SHEAF_FLOAT64, (exact[]){-DBL_MAX, 1, 1e308, DBL_MAX}, 4),
                    -DBL_MAX, DBL_MAX, 3, (int64_t[]){1, 1, 1});
    /* The float32 nearest 0.1 is above the float64 one, and that nearest 0.7 is below. */
    check_histogram(at, column_of(SHEAF_FLOAT32, (exact[]){0.1, 0.7}, 2), 0.1, 0.7, 2,
                    (int64_t[]){1, 1});
}

static void many_bins(const target *on) {
    const site at = {on, target_space(on, true), 0};
    check_by_formula(&at, column_create(SHEAF_UINT32, ANY_BITS, run.scale == SMALL ? 5000 : 300000),
                     0, 0x1p32L, 15000000);
}

/* More in one bin than 16 bits hold, in each block and thread. */
static void crowded_bins(const target *on) {
    const site at = {on, target_space(on, true), 0};
    static const int64_t counts[] = {256, 65536};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        enum { VALUES = 40000000 };
        column c = {.type = SHEAF_UINT16, .count = VALUES, .values = allocate(VALUES, 2)};
        int64_t *expected = allocate(counts[i], sizeof *expected);
        expected[0] = VALUES;
        check_histogram(&at, c, 0, 65536, counts[i], expected);
        free(expected);
    }
}

void test_array_histogram(void) {
    test_sites(SMALL, "array: histograms with known answers", known_histograms);
    test_sites(SMALL, "array: random histograms", random_histograms);
    test_devices(SMALL, "array: 15 million bins", many_bins);
    test_devices(FULL, "array: 40 million values in one bin", crowded_bins);
}
