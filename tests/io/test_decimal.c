/* The command's decimal text, against the C library's. */
#include "../support/random.h"
#include "decimal.h"
#include "fixture.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { DRAWS = 4000 };

static void expect_whole(int64_t value) {
    char found[DECIMAL_ROOM], right[DECIMAL_ROOM];
    *decimal_whole(found, value) = '\0';
    snprintf(right, sizeof right, "%" PRId64, value);
    assert_string_equal(found, right);
}

static void whole_numbers_are_as_printf_gives_them(void **state) {
    (void)state;
    rng random = rng_stream(1, 0);
    expect_whole(INT64_MIN);
    expect_whole(INT64_MAX);
    for (int64_t power = 1; power <= INT64_MAX / 10; power *= 10)
        for (int64_t step = -1; step <= 1; step++) {
            expect_whole(power + step);
            expect_whole(-10 * power + step);
        }
    for (int64_t four = 0; four < 10000; four++)
        expect_whole(four * 10001);
    for (int i = 0; i < DRAWS; i++)
        expect_whole((int64_t)rng_bits(&random) >> i % 64);
}

static void expect_real(double value) {
    for (int digits = 1; digits <= DBL_DECIMAL_DIG; digits++) {
        char found[DECIMAL_ROOM], right[DECIMAL_ROOM];
        *decimal_real(found, value, digits) = '\0';
        snprintf(right, sizeof right, "%.*g", digits, value);
        assert_string_equal(found, right);
    }
}

static void real_numbers_are_as_printf_gives_them(void **state) {
    (void)state;
    rng random = rng_stream(2, 0);
    static const double SPECIAL[] = {0, INFINITY, NAN, DBL_MAX, DBL_MIN, DBL_TRUE_MIN, 0.95, 9.5};
    for (size_t i = 0; i < sizeof SPECIAL / sizeof *SPECIAL; i++) {
        expect_real(SPECIAL[i]);
        expect_real(-SPECIAL[i]);
    }
    for (int place = DBL_MIN_10_EXP - DBL_DIG; place <= DBL_MAX_10_EXP; place++) {
        expect_real(nextafter(pow(10, place), 0));
        expect_real(pow(10, place));
        expect_real(nextafter(pow(10, place), INFINITY));
    }
    for (int i = 0; i < DRAWS; i++) {
        expect_real(ldexp(rng_signed(&random), (int)rng_below(&random, 190) - 120));
        expect_real(ldexp(rng_signed(&random), (int)rng_below(&random, 2100) - 1075));
        expect_real(5 * (double)rng_below(&random, 1 << 12) * pow(10, i % 16));
        /* Few bits make ties. */
        expect_real(ldexp((double)rng_below(&random, 1 << 12), (int)rng_below(&random, 40) - 25));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_numbers_are_as_printf_gives_them),
        cmocka_unit_test(real_numbers_are_as_printf_gives_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
