#include "fixture.h"

#include <math.h>
#include <string.h>

/* From the specification's table of the public header block. */
enum { MINOR = 25, HEADER_SIZE = 94, START = 96, FORMAT = 104, RECORD = 105, LEGACY_COUNT = 107 };
enum {
    RECORD_COUNT = 100,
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

/* One point at (10, 50, 0), and one record about the coordinate system, of either length. */
static void compose_with_system(bool extended, int id, const void *content, size_t length) {
    compose_las(4, 6, 0, 0);
    patch_number(OFFSET, "<f8", 10);
    patch_number(OFFSET + 8, "<f8", 50);
    patch_number(OFFSET + 16, "<f8", 0);
    patch_number(COUNT, "<u8", 1);
    put_bytes(0, extended ? 30 : 0);
    patch_number(extended ? EXTENDED_START : HEADER_SIZE, extended ? "<u8" : "<u2",
                 (double)composed_size());
    patch_number(extended ? EXTENDED_COUNT : RECORD_COUNT, "<u4", 1);
    put_text("%c%cLASF_Projection%c", 0, 0, 0);
    put_bits("<u2", id);
    put_bits(extended ? "<u8" : "<u2", length);
    put_bytes(0, 32);
    for (size_t i = 0; i < length; i++)
        put_bytes(((const unsigned char *)content)[i], 1);
    if (!extended) {
        patch_number(START, "<u4", (double)composed_size());
        put_bytes(0, 30);
    }
}

static void a_geographic_system_is_refused_unless_degrees_are_asked_for(void **state) {
    (void)state;
    static const uint16_t DEGREES[] = {1, 1, 0, 2, 1024, 0, 1, 2, 2048, 0, 1, 4326};
    static const uint16_t UTM[] = {1, 1, 0, 2, 2048, 0, 1, 4326, 3072, 0, 1, 32632};
    const char *systems[] = {"GEOGCS[\"WGS 84\"]", "COMPOUNDCRS[\"a\",GEOGCRS[\"b\"]]",
                             "PROJCS[\"UTM\",GEOGCS[\"WGS 84\"]]"};
    const double point[] = {10, 50, 0};
    for (int extended = 0; extended < 2; extended++) {
        for (int i = 0; i < 2; i++) {
            compose_with_system(extended, 2112, systems[i], strlen(systems[i]));
            expect_refusal("a.las", SHEAF_ERROR_FORMAT, "--degrees");
        }
        compose_with_system(extended, 2112, systems[2], strlen(systems[2]));
        expect_points("a.las", SHEAF_FLOAT64, 3, 1, point);
    }
    compose_with_system(false, 34735, UTM, sizeof UTM);
    expect_points("a.las", SHEAF_FLOAT64, 3, 1, point);
    compose_with_system(false, 34735, DEGREES, sizeof DEGREES);
    expect_refusal("a.las", SHEAF_ERROR_FORMAT, "--degrees");
    read_with(SHEAF_CLOUD(.degrees = true));
    expect_points("a.las", SHEAF_FLOAT64, 3, 1, point);
}

static void the_writer_takes_strided_points_and_refuses_bad_fields(void **state) {
    (void)state;
    const float table[] = {1, 2, 9, NAN, 4, 9, 5, 6, 9};
    sheaf_write_field field = {"label", SHEAF_INT32, (int32_t[]){7, 8, 9}, 0, false};
    sheaf_write_options options =
        SHEAF_WRITE(.points = sheaf_points_f32(table, 3, 2), .fields = &field, .field_count = 1);
    options.points.stride = 3 * sizeof *table;
    FILE *file = fopen("written.las", "w");
    assert_int_equal(sheaf_cloud_write(file, &options, NULL), SHEAF_OK);
    field.type = SHEAF_INT8;
    assert_int_equal(sheaf_cloud_write(file, &options, NULL), SHEAF_ERROR_ARGUMENT);
    assert_int_equal(sheaf_cloud_write(file, NULL, NULL), SHEAF_ERROR_ARGUMENT);
    assert_int_equal(fclose(file), 0);
    sheaf_cloud *cloud = NULL;
    assert_int_equal(sheaf_cloud_read("written.las", NULL, &cloud, NULL), SHEAF_OK);
    const double *read = sheaf_cloud_points(cloud).data;
    assert_true(fabs(read[1] - 2) < 1e-8 && isnan(read[3]) && fabs(read[6] - 5) < 1e-8);
    sheaf_cloud_destroy(cloud);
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
        cmocka_unit_test(a_geographic_system_is_refused_unless_degrees_are_asked_for),
        cmocka_unit_test(the_writer_takes_strided_points_and_refuses_bad_fields),
        cmocka_unit_test(a_file_cut_anywhere_is_refused),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch) != 0;
}
