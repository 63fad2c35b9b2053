#include "fixture.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void begin_with(int version, const char *dictionary) {
    begin();
    put_text("\x93NUMPY");
    put_bytes(version, 1);
    put_bytes(0, 1);
    put_bits(version == 1 ? "<u2" : "<u4", strlen(dictionary) + 1);
    put_text("%s\n", dictionary);
}

static void begin_array(int version, const char *type, bool fortran, const char *shape) {
    char dictionary[200];
    snprintf(dictionary, sizeof dictionary, "{'descr': '%s', 'fortran_order': %s, 'shape': %s, } ",
             type, fortran ? "True" : "False", shape);
    begin_with(version, dictionary);
}

/* Uses the sign, and the top bit of a byte, of whichever types have them. */
static double cell(const char *type, size_t row, size_t column) {
    return (double)((row * 7 + column * 31) % 251) - (type[1] == 'u' ? 0 : 125);
}

static void check_part(bool fortran, size_t rows, int32_t part, int32_t parts, size_t first,
                       size_t count) {
    static double values[3 * 20000];
    char shape[64];
    snprintf(shape, sizeof shape, "(%zu, 4)", rows);
    begin_array(1, "<f8", fortran, shape);
    for (size_t i = 0; i < rows * 4; i++)
        put_number("<f8", fortran ? cell("<f8", i % rows, i / rows) : cell("<f8", i / 4, i % 4));
    for (size_t i = 0; i < count * 3; i++)
        values[i] = cell("<f8", first + i / 3, i % 3);
    sheaf_cloud_options options = SHEAF_CLOUD(.part = part, .parts = parts);
    read_with(options);
    expect_points("a.npy", SHEAF_FLOAT64, 3, count, values);
    sheaf_cloud *cloud = NULL;
    assert_int_equal(sheaf_cloud_read("a.npy", &options, &cloud, NULL), SHEAF_OK);
    assert_int_equal(sheaf_cloud_part(cloud).first, first);
    assert_int_equal(sheaf_cloud_part(cloud).total, rows);
    sheaf_cloud_destroy(cloud);
}

static void reads_one_part_of_the_rows(void **state) {
    (void)state;
    for (int fortran = 0; fortran < 2; fortran++) {
        check_part(fortran, 50000, 0, 3, 0, 16667);
        check_part(fortran, 50000, 1, 3, 16667, 16667);
        check_part(fortran, 50000, 2, 3, 33334, 16666);
        check_part(fortran, 2, 4, 5, 2, 0);
    }
    sheaf_cloud *cloud = NULL;
    assert_int_equal(sheaf_cloud_read("a.npy", &SHEAF_CLOUD(.part = 2, .parts = 2), &cloud, NULL),
                     SHEAF_ERROR_ARGUMENT);
    compose("1 2 3\n", "\n");
    read_with(SHEAF_CLOUD(.parts = 2));
    expect_refusal("a.xyz", SHEAF_ERROR_ARGUMENT, "text cannot be read in parts");
}

/* The file is a hole after its header. */
static void reads_a_part_of_more_points_than_a_cloud_may_have(void **state) {
    (void)state;
    begin_array(1, "|u1", false, "(5000000000,)");
    save("vast.npy", composed_size());
    assert_int_equal(truncate("vast.npy", (off_t)composed_size() + 5000000000), 0);
    sheaf_cloud *cloud = NULL;
    assert_int_equal(sheaf_cloud_read("vast.npy", &SHEAF_CLOUD(.parts = 2), &cloud, NULL),
                     SHEAF_ERROR_LIMIT);
    assert_int_equal(
        sheaf_cloud_read("vast.npy", &SHEAF_CLOUD(.part = 999999, .parts = 1000000), &cloud, NULL),
        SHEAF_OK);
    assert_int_equal(sheaf_cloud_points(cloud).count, 5000);
    assert_int_equal(sheaf_cloud_part(cloud).first, 4999995000);
    sheaf_cloud_destroy(cloud);
}

static void check_array(const char *type, sheaf_type read_as, bool fortran, size_t rows,
                        size_t columns) {
    static double values[3 * 40000];
    char shape[64];
    snprintf(shape, sizeof shape, "(%zu, %zu)", rows, columns);
    begin_array(1 + (int)(columns % 3), type, fortran, shape);
    for (size_t i = 0; i < rows * columns; i++)
        put_number(type,
                   fortran ? cell(type, i % rows, i / rows) : cell(type, i / columns, i % columns));
    size_t dims = columns < 3 ? columns : 3;
    for (size_t i = 0; i < rows * dims; i++)
        values[i] = cell(type, i / dims, i % dims);
    expect_points("a.npy", read_as, (int)dims, rows, values);
}

static void every_type_order_version_and_width_is_read(void **state) {
    (void)state;
    static const struct {
        const char *type;
        sheaf_type read_as;
    } TYPES[] = {{"i1", SHEAF_FLOAT32}, {"u1", SHEAF_FLOAT32}, {"i2", SHEAF_FLOAT32},
                 {"u2", SHEAF_FLOAT32}, {"i4", SHEAF_FLOAT64}, {"u4", SHEAF_FLOAT64},
                 {"i8", SHEAF_FLOAT64}, {"u8", SHEAF_FLOAT64}, {"f4", SHEAF_FLOAT32},
                 {"f8", SHEAF_FLOAT64}};
    for (size_t t = 0; t < LENGTH(TYPES); t++) {
        for (const char *order = "<>"; *order; order++) {
            char type[] = {*order, TYPES[t].type[0], TYPES[t].type[1], '\0'};
            for (size_t columns = 1; columns <= 5; columns++) {
                check_array(type, TYPES[t].read_as, false, 37, columns);
                check_array(type, TYPES[t].read_as, true, 37, columns);
            }
        }
    }
}

static void arrays_larger_than_the_buffer_are_read(void **state) {
    (void)state;
    check_array("<f4", SHEAF_FLOAT32, false, 40000, 7);
    check_array(">f8", SHEAF_FLOAT64, true, 40000, 4);
    check_array("<f8", SHEAF_FLOAT64, false, 20, 4096);
}

static void an_array_with_no_rows_is_an_empty_cloud(void **state) {
    (void)state;
    check_array("<f4", SHEAF_FLOAT32, false, 0, 3);
}

static void float16_is_exact_from_subnormals_to_nan(void **state) {
    (void)state;
    const uint64_t bits[] = {0x3C00, 0xC100, 0x0001, 0x03FF, 0x0400, 0x7BFF, 0xFC00, 0x7E00};
    const double values[] = {1, -2.5, 0x1p-24, 0x3FFp-24, 0x1p-14, 65504, -INFINITY, NAN};
    begin_array(1, ">f2", false, "(8,)");
    for (size_t i = 0; i < LENGTH(bits); i++)
        put_bits(">u2", bits[i]);
    expect_points("a.npy", SHEAF_FLOAT32, 1, LENGTH(values), values);
}

static void integers_that_float64_would_round_are_refused(void **state) {
    (void)state;
    begin_array(1, "<i8", false, "(1,)");
    put_number("<i8", 1 - 0x1p53);
    expect_points("a.npy", SHEAF_FLOAT64, 1, 1, (double[]){1 - 0x1p53});
    begin_array(1, "<u8", false, "(2,)");
    put_bits("<u8", 0);
    put_bits("<u8", (UINT64_C(1) << 53) + 1);
    expect_refusal("a.npy", SHEAF_ERROR_LIMIT, "point 1 has an integer coordinate");
}

static void the_dictionary_may_be_spelled_as_other_writers_do(void **state) {
    (void)state;
    const char *spellings[] = {"{\"shape\":(1L,2L),\"fortran_order\":False,\"descr\":\"|u1\"}",
                               " { 'fortran_order' : True ,\n'descr':'u1', 'shape': ( 1, 2, ) }"};
    for (size_t i = 0; i < LENGTH(spellings); i++) {
        begin_with(1, spellings[i]);
        put_text("AB");
        expect_points("a.npy", SHEAF_FLOAT32, 2, 1, (double[]){'A', 'B'});
    }
}

static void a_structured_array_gives_the_fields_that_name_the_axes(void **state) {
    (void)state;
    begin_with(
        1, "{'descr': [('name', '<U2'), ('Z', '<i2'), ('', '|V2'), ('rgb', '|u1', (3,)), "
           "('y', '<f4'), ('t', '<M8[ns]'), ('x', '<f8')], 'fortran_order': False, 'shape': (2,)}");
    for (int i = 0; i < 2; i++) {
        put_bytes('N', 8);
        put_number("<i2", -3 - i);
        put_bytes('P', 5);
        put_number("<f4", 2.5 + i);
        put_bytes('T', 8);
        put_number("<f8", 0.1 + i);
    }
    expect_points("a.npy", SHEAF_FLOAT64, 3, 2, (double[]){0.1, 2.5, -3, 1.1, 3.5, -4});
    expect_every_cut_refused("a.npy", composed_size());
    read_with(SHEAF_CLOUD(.columns = "y,2"));
    expect_points("a.npy", SHEAF_FLOAT32, 2, 2, (double[]){2.5, -3, 3.5, -4});
    read_with(SHEAF_CLOUD(.columns = "x,rgb"));
    expect_refusal("a.npy", SHEAF_ERROR_FORMAT, "'rgb' is not one float or integer");

    const char *cases[][2] = {{"('area', '<f4'), ('zip', '<f4')", "--columns"},
                              {"('x', '<f4'), ('y', '<f4'), ('depth', '<f4')", "'depth' could be"},
                              {"('lon', '<f4'), ('lat', '<f4')", "--degrees"},
                              {"('x', '<f4'), ('y', '>f4')", "byte order"},
                              {"('x', '<f4'), ('y', '<f4'), ('o', '|O')", "has objects"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        char header[200];
        snprintf(header, sizeof header, "{'descr': [%s], 'fortran_order': False, 'shape': (0,)}",
                 cases[i][0]);
        begin_with(1, header);
        expect_refusal("a.npy", SHEAF_ERROR_FORMAT, cases[i][1]);
    }
}

static void arrays_that_are_not_clouds_are_refused_with_the_cause(void **state) {
    (void)state;
    static const struct {
        const char *type, *shape, *cause;
    } CASES[] = {{"<c8", "(2, 3)", "dtype '<c8'"},
                 {"|O", "(2, 3)", "dtype '|O'"},
                 {"<U4", "(2, 3)", "dtype '<U4'"},
                 {"<f16", "(2, 3)", "dtype '<f16'"},
                 {"<f4", "()", "0 dimensions"},
                 {"<f4", "(2, 2, 3)", "3 dimensions"},
                 {"<f4", "(2, 0)", "no columns"},
                 {"<f4", "(3, 100)", "transposed"},
                 {"<f4", "(-1, 3)", "not a dictionary"},
                 {"<f4", "(2 3)", "not a dictionary"},
                 {"<f4", "(18446744073709551617, 3)", "not a dictionary"},
                 {"<f4", "(2000000000, 3)", "promises 2000000000 points"},
                 {"<f4", "(4611686018427387904, 4)", "truncated"}};
    for (size_t i = 0; i < LENGTH(CASES); i++) {
        begin_array(1, CASES[i].type, false, CASES[i].shape);
        put_bytes(0, 1200);
        expect_refusal("a.npy", SHEAF_ERROR_FORMAT, CASES[i].cause);
    }
    begin_with(1, "{'descr': '<f4', 'shape': (0,)}");
    expect_refusal("a.npy", SHEAF_ERROR_FORMAT, "not a dictionary");
    begin_array(4, "<f4", false, "(0, 3)");
    expect_refusal("a.npy", SHEAF_ERROR_FORMAT, "NPY 4.0");
}

static void the_limits_are_named(void **state) {
    (void)state;
    begin_array(1, "<f4", false, "(100, 4097)");
    expect_refusal("a.npy", SHEAF_ERROR_LIMIT, "the limit is 4096");
    begin_array(2, "<f4", false, "(0, 3)");
    patch_number(8, "<u4", 4e9);
    expect_refusal("a.npy", SHEAF_ERROR_LIMIT, "the limit is 65535");
}

static void a_file_cut_anywhere_is_refused(void **state) {
    (void)state;
    for (int fortran = 0; fortran < 2; fortran++) {
        check_array("<f4", SHEAF_FLOAT32, fortran, 2, 4);
        expect_every_cut_refused("a.npy", composed_size());
    }
}

static void only_padding_may_follow_the_array(void **state) {
    (void)state;
    for (int fortran = 0; fortran < 2; fortran++) {
        check_array("<f4", SHEAF_FLOAT32, fortran, 1, 5);
        put_text("\r\n");
        put_bytes(0, 8);
        expect_points("a.npy", SHEAF_FLOAT32, 3, 1, (double[]){-125, -94, -63});
        put_text("\x93NUMPY");
        expect_refusal("a.npy", SHEAF_ERROR_FORMAT, "16 bytes follow the rows");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reads_one_part_of_the_rows),
        cmocka_unit_test(reads_a_part_of_more_points_than_a_cloud_may_have),
        cmocka_unit_test(every_type_order_version_and_width_is_read),
        cmocka_unit_test(arrays_larger_than_the_buffer_are_read),
        cmocka_unit_test(an_array_with_no_rows_is_an_empty_cloud),
        cmocka_unit_test(float16_is_exact_from_subnormals_to_nan),
        cmocka_unit_test(integers_that_float64_would_round_are_refused),
        cmocka_unit_test(the_dictionary_may_be_spelled_as_other_writers_do),
        cmocka_unit_test(a_structured_array_gives_the_fields_that_name_the_axes),
        cmocka_unit_test(arrays_that_are_not_clouds_are_refused_with_the_cause),
        cmocka_unit_test(the_limits_are_named),
        cmocka_unit_test(a_file_cut_anywhere_is_refused),
        cmocka_unit_test(only_padding_may_follow_the_array),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch) != 0;
}
