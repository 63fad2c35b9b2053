/* A leaf that spans an axis finds no more neighbours for it, so only time would show it. */
#include "tree/build/curve.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* A cloud one unit wide is stretched along z by far points. Unless the curve follows x, points that
 * are a unit apart in z must share a key, so that a finer frame is made for them. */
static void an_axis_is_dropped_only_below_one_cell(void **state) {
    (void)state;
    for (int power = 0; power < 60; power++) {
        double far = ldexp(1, power);
        sheaf_frame frame = sheaf_frame_of((sheaf_bounds){{0, 0, 0}, {1, 1, far}});
        if (frame.dims < 3)
            assert_int_equal(sheaf_curve_key(&frame, (double[]){0, 0, 0}),
                             sheaf_curve_key(&frame, (double[]){1, 1, 0.99}));
    }
}

static void a_plane_and_a_line_get_curves_of_their_own(void **state) {
    (void)state;
    assert_int_equal(sheaf_frame_of((sheaf_bounds){{0, 5, 0}, {1, 5, 1}}).dims, 2);
    assert_int_equal(sheaf_frame_of((sheaf_bounds){{0, 5, 7}, {1, 5, 7}}).dims, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_axis_is_dropped_only_below_one_cell),
        cmocka_unit_test(a_plane_and_a_line_get_curves_of_their_own)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
