/* Reading in a program whose locale is Turkish. The build compiles that locale, and sets LOCPATH.
 */
#include "fixture.h"

#include <locale.h>
#include <math.h>
#include <stdio.h>

static void decimal_points_and_capital_i_are_read_as_in_any_locale(void **state) {
    (void)state;
    begin();
    put_text("ply\nformat ASCII 1.0\nelement vertex 1\nproperty double x\nproperty INT y\n"
             "end_header\n1.5 2\n");
    expect_points("a.ply", SHEAF_FLOAT64, 2, 1, (double[]){1.5, 2});
    compose("POINT ID;EASTING;NORTHING\n7;1,5;2,00000000000000000001\n", "\n");
    expect_points("a.csv", SHEAF_FLOAT64, 2, 1, (double[]){1.5, 2});
    compose("1.5e30 INF\n", "\n");
    expect_points("a.xyz", SHEAF_FLOAT64, 2, 1, (double[]){1.5e30, INFINITY});
    begin();
    put_bytes(0, 16);
    expect_points("A.BIN", SHEAF_FLOAT32, 3, 1, (double[]){0, 0, 0});
}

static void the_callers_locale_is_left_as_it_was(void **state) {
    (void)state;
    expect_path_refusal("missing.ply", SHEAF_ERROR_IO, "No such file");
    char text[8];
    snprintf(text, sizeof text, "%.1f", 1.5);
    assert_string_equal(text, "1,5");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(decimal_points_and_capital_i_are_read_as_in_any_locale),
        cmocka_unit_test(the_callers_locale_is_left_as_it_was),
    };
    if (!setlocale(LC_ALL, "comma")) {
        puts("skipped: localedef could not compile tr_TR");
        return 77;
    }
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch) != 0;
}
