/* Tables of radii, weights or boxes. */
#include "fixture.h"

#include <math.h>
#include <string.h>

static void expect_table(const char *name, int width, const char *columns, int64_t rows,
                         const double *values) {
    save(name, composed_size());
    sheaf_table *table = NULL;
    sheaf_error error;
    if (sheaf_table_read(name, width, &SHEAF_CLOUD(.columns = columns), &table, &error))
        fail_msg("%s", error.message);
    assert_int_equal(sheaf_table_rows(table), rows);
    assert_memory_equal(sheaf_table_values(table), values, rows * width * sizeof *values);
    sheaf_table_destroy(table);
}

static void expect_no_table(const char *name, int width, sheaf_status status, const char *cause) {
    save(name, composed_size());
    sheaf_error error = {"accepted"};
    sheaf_table *table = (sheaf_table *)&error;
    if (sheaf_table_read(name, width, NULL, &table, &error) != status ||
        !strstr(error.message, cause))
        fail_msg("expected '%s', got '%s'", cause, error.message);
    assert_null(table);
}

static void the_bounds_of_boxes_are_put_in_order(void **state) {
    (void)state;
    const char *files[] = {"1 2 -inf 4 5 inf\n", "a,b,c,d,e,f\n1,2,-Inf,4,5,Inf\n",
                           "xmin,xmax,ymin,ymax,zmin,zmax\n1,4,2,5,-inf,inf\n",
                           "id;Max X;Max Y;Max Z;min_x;min_y;min_z\n9;4;5;inf;1;2;-inf\n",
                           "# x0 x1 y0 y1 z0 z1\n1 4 2 5 -inf inf\n"};
    for (size_t i = 0; i < LENGTH(files); i++) {
        compose(files[i], "\n");
        expect_table("boxes.csv", 6, NULL, 1, (double[]){1, 2, -INFINITY, 4, 5, INFINITY});
        expect_no_table("boxes.csv", 4, SHEAF_ERROR_FORMAT, "must have 4 columns");
    }
    compose("xmin,xmax,xmax,ymax\n1,2,3,4\n", "\n");
    expect_no_table("boxes.csv", 4, SHEAF_ERROR_FORMAT, "two columns have the name");
    compose("west,east,south,north\n1,2,3,4\n", "\n");
    expect_no_table("boxes.csv", 4, SHEAF_ERROR_FORMAT, "give --columns");
}

static void one_column_is_never_taken_for_a_count_or_for_two(void **state) {
    (void)state;
    const char *files[] = {"2\n0.5\n7\n", "radius\n2,0\n0,5\n7,0\n", "2\n0,5\n7\n",
                           "id,r\n0,2\n1,0.5\n2,7\n"};
    for (size_t i = 0; i < LENGTH(files); i++) {
        compose(files[i], "\n");
        expect_table("radii.txt", 1, NULL, 3, (double[]){2, 0.5, 7});
    }
    compose("1,5\n2,5\n", "\n");
    expect_no_table("radii.txt", 1, SHEAF_ERROR_FORMAT, "split at commas it has 2");
    compose("x,y,mass\n1,2,3\n", "\n");
    expect_table("a.csv", 1, "mass", 1, (double[]){3});
}

static void compose_array(const char *order) {
    begin();
    put_text("\x93NUMPY\1%c%c%c{'descr':'>f4','fortran_order':%5s,'shape':(2,4)}", 0, 51, 0, order);
    for (int i = 0; i < 8; i++)
        put_number(">f4", i);
}

static void an_array_gives_float64_rows_in_either_order(void **state) {
    (void)state;
    compose_array("False");
    expect_table("a.npy", 4, NULL, 2, (double[]){0, 1, 2, 3, 4, 5, 6, 7});
    expect_table("a.npy", 2, "4,2", 2, (double[]){3, 1, 7, 5});
    compose_array("True");
    expect_table("a.npy", 4, NULL, 2, (double[]){0, 2, 4, 6, 1, 3, 5, 7});
    expect_table("a.npy", 2, "3,1", 2, (double[]){4, 0, 5, 1});
    expect_no_table("a.npy", 6, SHEAF_ERROR_FORMAT, "has 4 columns, not 6");
    expect_no_table("a.npy", 7, SHEAF_ERROR_ARGUMENT, "width is 7");
    expect_no_table("a.ply", 4, SHEAF_ERROR_FORMAT, "must be NPY or text");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bounds_of_boxes_are_put_in_order),
        cmocka_unit_test(one_column_is_never_taken_for_a_count_or_for_two),
        cmocka_unit_test(an_array_gives_float64_rows_in_either_order),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch) != 0;
}
