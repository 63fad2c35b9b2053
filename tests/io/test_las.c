#include "fixture.h"

#include <math.h>

/* From the specification's table of the public header block. */
enum { MINOR = 25, HEADER_SIZE = 94, START = 96, FORMAT = 104, RECORD = 105, LEGACY_COUNT = 107 };
enum {
    SCALE = 131,
    OFFSET = 155,
    MAX_Z = 211,
    EXTENDED_START = 235,
    EXTENDED_COUNT = 243,
    COUNT = 247
};

static const int HEADER_SIZES[] = {227, 227, 227, 235, 375, 393};
static const int RECORD_SIZES[] = {20, 28, 26, 34, 57, 63, 30, 36, 38, 59, 67};
static const int LAST_FORMATS[] = {1, 1, 3, 5, 10, 10};

static const double SCALES[] = {0.01, 0.001, 0.1}, OFFSETS[] = {515000.5, 4918000, -1};
static const double INTEGERS[] = {0, -1, 10, INT32_MAX, INT32_MIN, 3};

/* With the product rounded before the sum. Fused, the first z would be 2^-54. */
static const double POINTS[] = {515000.5, 4917999.999, 0, 21989836.97, 2770516.352, -0.7};

static void compose_las(int minor, int format, int extra_bytes, int pairs_of_points) {
    const int gap = 61; /* Where variable-length records go. */
    begin();
    put_text("LASF");
    put_bytes(0, HEADER_SIZES[minor] - 4);
    patch_number(MINOR - 1, "<u1", 1);
    patch_number(MINOR, "<u1", minor);
    patch_number(HEADER_SIZE, "<u2", HEADER_SIZES[minor]);
    patch_number(START, "<u4", HEADER_SIZES[minor] + gap);
    patch_number(FORMAT, "<u1", format);
    patch_number(RECORD, "<u2", RECORD_SIZES[format] + extra_bytes);
    patch_number(LEGACY_COUNT, "<u4", format < 6 ? 2 * pairs_of_points : 0);
    if (minor >= 4)
        patch_number(COUNT, "<u8", 2 * pairs_of_points);
    for (int axis = 0; axis < 3; axis++) {
        patch_number(SCALE + 8 * axis, "<f8", SCALES[axis]);
        patch_number(OFFSET + 8 * axis, "<f8", OFFSETS[axis]);
    }
    put_bytes('V', gap);
    for (int i = 0; i < 6 * pairs_of_points; i++) {
        put_number("<i4", INTEGERS[i % 6]);
        if (i % 3 == 2)
            put_bytes(0xAB, RECORD_SIZES[format] + extra_bytes - 12);
    }
}

static void expect_the_pair(const char *name) {
    expect_points(name, SHEAF_FLOAT64, 3, 2, POINTS);
}

static void every_version_and_point_format_is_read_with_any_extra_bytes(void **state) {
    (void)state;
    const int extras[] = {0, 3, 65000};
    for (int minor = 0; minor <= 5; minor++) {
        for (int format = 0; format <= LAST_FORMATS[minor]; format++) {
            for (size_t i = 0; i < LENGTH(extras); i++) {
                compose_las(minor, format, extras[i], 1);
                expect_the_pair("a.las");
            }
        }
    }
}

static void a_file_with_no_points_is_an_empty_cloud(void **state) {
    (void)state;
    compose_las(2, 0, 0, 0);
    expect_points("a.las", SHEAF_FLOAT64, 3, 0, NULL);
}

static void either_count_of_version_1_4_may_be_zero(void **state) {
    (void)state;
    compose_las(4, 1, 0, 1);
    patch_number(COUNT, "<u8", 0);
    expect_the_pair("a.las");
}

static void extended_records_are_never_taken_for_points(void **state) {
    (void)state;
    for (int minor = 4; minor <= 5; minor++) {
        compose_las(minor, 6, 0, 1);
        patch_number(EXTENDED_START, "<u8", (double)composed_size());
        patch_number(EXTENDED_COUNT, "<u4", 1);
        put_bytes('E', 100);
        expect_the_pair("a.las");
        patch_number(COUNT, "<u8", 3);
        expect_refusal("a.las", SHEAF_ERROR_FORMAT, "promises 3 points");
    }
}

static void a_scale_of_zero_needs_a_flat_axis(void **state) {
    (void)state;
    compose_las(2, 0, 0, 1);
    patch_number(SCALE + 16, "<f8", 0);
    expect_points("a.las", SHEAF_FLOAT64, 3, 2,
                  (double[]){POINTS[0], POINTS[1], -1, POINTS[3], POINTS[4], -1});
    patch_number(MAX_Z, "<f8", 5);
    expect_refusal("a.las", SHEAF_ERROR_FORMAT, "z has an unusable scale");
}

static void the_header_says_under_either_extension_whether_it_is_laz(void **state) {
    (void)state;
    compose_las(2, 3, 0, 1);
    expect_the_pair("uncompressed.laz");
    patch_number(FORMAT, "<u1", 0x80 + 3);
    expect_refusal("a.laz", SHEAF_ERROR_FORMAT, "LASzip's record is missing");
    expect_refusal("a.las", SHEAF_ERROR_FORMAT, "LASzip's record is missing");
}

static void each_bad_header_field_is_named(void **state) {
    (void)state;
    static const struct {
        size_t offset;
        const char *type;
        double value;
        const char *cause;
    } CASES[] = {{MINOR, "<u1", 9, "LAS 1.9"},
                 {HEADER_SIZE, "<u2", 227, "LAS 1.4 needs 375"},
                 {START, "<u4", 100, "inside the header"},
                 {START, "<u4", 4e9, "truncated"},
                 {FORMAT, "<u1", 11, "point format 11"},
                 {RECORD, "<u2", 0, "point format 6 needs 30"},
                 {SCALE, "<f8", NAN, "x has an unusable scale"},
                 {OFFSET + 8, "<f8", INFINITY, "offset (inf)"},
                 {LEGACY_COUNT, "<u4", 1, "counts differ: 1 and 2"},
                 {COUNT, "<u8", 0, "counts no points"},
                 {COUNT, "<u8", 0x1p63, "room for at most 2"}};
    for (size_t i = 0; i < LENGTH(CASES); i++) {
        compose_las(4, 6, 0, 1);
        patch_number(CASES[i].offset, CASES[i].type, CASES[i].value);
        expect_refusal("a.las", SHEAF_ERROR_FORMAT, CASES[i].cause);
    }
}

static void a_file_cut_anywhere_is_refused(void **state) {
    (void)state;
    for (int minor = 2; minor <= 5; minor++) {
        compose_las(minor, 1, 0, 1);
        expect_every_cut_refused("a.las", composed_size());
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_and_point_format_is_read_with_any_extra_bytes),
        cmocka_unit_test(a_file_with_no_points_is_an_empty_cloud),
        cmocka_unit_test(either_count_of_version_1_4_may_be_zero),
        cmocka_unit_test(extended_records_are_never_taken_for_points),
        cmocka_unit_test(a_scale_of_zero_needs_a_flat_axis),
        cmocka_unit_test(the_header_says_under_either_extension_whether_it_is_laz),
        cmocka_unit_test(each_bad_header_field_is_named),
        cmocka_unit_test(a_file_cut_anywhere_is_refused),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch) != 0;
}
