/* Numbers in text, against the C library's conversion. */
#include "fixture.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 60000, LONGEST = 64 };

static uint64_t draw(uint64_t *seed, uint64_t below) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 8) % below;
}

/* Half are on, or a last digit away from, the middle of two neighbours of that many bits. */
static void draw_number(uint64_t *seed, int bits, char text[LONGEST]) {
    if (draw(seed, 2)) {
        uint64_t odd = (UINT64_C(1) << bits) + 2 * draw(seed, UINT64_C(1) << (bits - 1)) + 1;
        snprintf(text, LONGEST, "%.*Le", 14 + (int)draw(seed, 7),
                 ldexpl((long double)odd, (int)draw(seed, 50) - 35 - bits / 2));
        return;
    }
    int length = 1 + (int)draw(seed, 22), mark = (int)draw(seed, 22);
    char *at = text;
    *at++ = "+-0"[draw(seed, 3)];
    for (int i = 0; i < length; i++)
        at += snprintf(at, 3, "%s%d", i == mark ? "." : "", (int)draw(seed, 10));
    if (draw(seed, 2))
        snprintf(at, 8, "E%d", (int8_t)draw(seed, 60) - 40);
}

static void numbers_are_rounded_as_strtod_and_strtof_round_them(void **state) {
    (void)state;
    static double values[2 * COUNT];
    uint64_t seed = 1;
    begin();
    put_text("ply\nformat ascii 1.0\nelement vertex %d\nproperty float x\nproperty double y\n"
             "end_header\n",
             COUNT);
    for (int i = 0; i < 2 * COUNT; i++) {
        char text[LONGEST];
        draw_number(&seed, i % 2 ? 53 : 24, text);
        values[i] = i % 2 ? strtod(text, NULL) : strtof(text, NULL);
        put_text("%s%c", text, i % 2 ? '\n' : ' ');
    }
    expect_points("a.ply", SHEAF_FLOAT64, 2, COUNT, values);
}

static void extremes_and_dressed_numbers_have_their_values(void **state) {
    (void)state;
    static const struct {
        const char *text;
        double value;
    } CASES[] = {{"9007199254740993", 0x1p53},
                 {"9007199254740993.001", 0x1p53 + 2},
                 {"18446744073709551616", 0x1p64},
                 {"0.000000000000000000000000000001", 1e-30},
                 {"4.9e-324", 0x1p-1074},
                 {"1e99999999999", INFINITY},
                 {"0e99999999999", 0},
                 {"-Infinity", -INFINITY},
                 {"-1.#INF", -INFINITY},
                 {"4,918,340.25", 4918340.25},
                 {"-4.918.340,25", -4918340.25},
                 {"4.918.340", 4918340},
                 {"4 918 340,250", 4918340.25},
                 {"4\xC2\xA0"
                  "918,250",
                  4918.25},
                 {"4'918.25", 4918.25},
                 {"\xE2\x88\x92"
                  "10.125",
                  -10.125},
                 {"1.250D+01", 12.5},
                 {"0,125", 0.125},
                 {"1234,125", 1234.125},
                 {"1,25E+03", 1250}};
    for (size_t i = 0; i < LENGTH(CASES); i++) {
        begin();
        put_text("x;y\n%s;0\n", CASES[i].text);
        expect_points("a.csv", SHEAF_FLOAT64, 2, 1, (double[]){CASES[i].value, 0});
    }
}

static void what_only_resembles_a_number_is_refused(void **state) {
    (void)state;
    const char *texts[] = {"-",       ".",           "1e",         "1e+",  "--1",  "1.2.3",
                           "12,34.5", "1,234,56",    "1,",         "1 2",  "0x10", "1_000",
                           "5%",      "1.234.567.8", "1234,567.8", "info", "2d"};
    for (size_t i = 0; i < LENGTH(texts); i++) {
        begin();
        put_text("x;y\n0;0\n0;%s\n", texts[i]);
        expect_refusal("a.csv", SHEAF_ERROR_FORMAT, "line 3");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_rounded_as_strtod_and_strtof_round_them),
        cmocka_unit_test(extremes_and_dressed_numbers_have_their_values),
        cmocka_unit_test(what_only_resembles_a_number_is_refused),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch) != 0;
}
