/* KITTI and nuScenes sweeps, and what holds for a file of any format. */
#include "fixture.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const double POINTS[] = {1.5, -2, 0.1f, NAN, INFINITY, 1e-40f};

static void compose_sweep(void) {
    begin();
    for (size_t i = 0; i < LENGTH(POINTS); i++) {
        put_number("<f4", POINTS[i]);
        if (i % 3 == 2)
            put_number("<f4", 0.75);
    }
}

static void a_sweep_is_read_under_its_extension_in_any_case(void **state) {
    (void)state;
    const char *names[] = {"a.bin", "A.BIN", "a.ply.Bin", ".bin"};
    compose_sweep();
    for (size_t i = 0; i < LENGTH(names); i++)
        expect_points(names[i], SHEAF_FLOAT32, 3, 2, POINTS);
}

static void compose_values(int count) {
    begin();
    for (int i = 0; i < count; i++)
        put_number("<f4", i % 5 < 3 ? -i : i);
}

static void a_sweep_of_nuscenes_is_known_by_its_name_or_stride(void **state) {
    (void)state;
    const double points[] = {0, -1, -2, -5, -6, -7, -10, -11, -12, -15, -16, -17};
    compose_values(20);
    expect_points("sweep.PCD.bin", SHEAF_FLOAT32, 3, 4, points);
    expect_format("sweep.pcd.bin", "nuScenes, 5 values a point");
    expect_refusal("sweep.bin", SHEAF_ERROR_FORMAT,
                   "negative reflectance: give the values in a point as --stride");
    read_with(SHEAF_CLOUD(.stride = 5));
    expect_points("sweep.bin", SHEAF_FLOAT32, 3, 4, points);
    read_with(SHEAF_CLOUD(.stride = 10, .columns = "10, 2"));
    expect_points("sweep.pcd.bin", SHEAF_FLOAT32, 2, 2, (double[]){9, -1, 19, -11});
    compose_values(9);
    expect_refusal("a.bin", SHEAF_ERROR_FORMAT, "36 bytes are not a whole number");
}

/* Positions in a room and colours, none of them negative. */
static void compose_room(int stride, double brightest, int points) {
    uint32_t bits = 1;
    begin();
    for (int i = 0; i < points * stride; i++) {
        bits = bits * 1664525 + 1013904223;
        put_number("<f4", (bits >> 8) * 0x1p-24 *
                              (i % stride < 2    ? 8
                               : i % stride == 2 ? 3
                                                 : brightest));
    }
}

static void values_that_repeat_with_another_stride_are_refused(void **state) {
    (void)state;
    for (int stride = 3; stride <= 9; stride++) {
        for (int brightest = 1; brightest <= 255; brightest += 254) {
            compose_room(stride, brightest, brightest == 1 ? 400 : 8000);
            if (stride == 4)
                expect_format("room.bin", "KITTI, 4 values a point");
            else
                expect_refusal("room.bin", SHEAF_ERROR_FORMAT, "--stride");
        }
    }
    compose_room(6, 255, 8);
    expect_refusal("room.bin", SHEAF_ERROR_FORMAT, "every 6");
    read_with(SHEAF_CLOUD(.stride = 6));
    expect_format("room.bin", "float32, 6 values a point");
}

static void options_that_cannot_be_met_are_refused(void **state) {
    (void)state;
    const struct {
        const char *name;
        sheaf_cloud_options options;
        const char *cause;
    } cases[] = {{"a.bin", SHEAF_CLOUD(.columns = "1,2,5"), "numbered 1 to 4"},
                 {"a.bin", SHEAF_CLOUD(.columns = "x,y"), "--columns has x, but"},
                 {"a.bin", SHEAF_CLOUD(.columns = "0,1,2"), "numbered from 1"},
                 {"a.bin", SHEAF_CLOUD(.columns = "1,99999999999999999999"), "from 1 to 4096"},
                 {"a.bin", SHEAF_CLOUD(.columns = "1,2,2"), "has 2 twice"},
                 {"a.bin", SHEAF_CLOUD(.columns = "1,2,"), "empty item"},
                 {"a.bin", SHEAF_CLOUD(.columns = "1,2,3,4"), "more than 3"},
                 {"a.bin", SHEAF_CLOUD(.skip = 1), "--skip does not apply to .bin"},
                 {"a.csv", SHEAF_CLOUD(.stride = 4), "--stride does not apply to text"},
                 {"a.ply", SHEAF_CLOUD(.columns = "1,2"), "--columns does not apply to .ply"},
                 {"a.las", SHEAF_CLOUD(.columns = "1,4"), "x, y and z"},
                 {"a.bin", SHEAF_CLOUD(.stride = -4), "--stride is -4"},
                 {"a.csv", SHEAF_CLOUD(.skip = -1), "--skip is negative"},
                 {"a.laz", SHEAF_CLOUD(.threads = -1), "--threads is negative"},
                 {"a.csv", SHEAF_CLOUD(.separator = 256 + ','), "--separator must be"},
                 {"a.csv", SHEAF_CLOUD(.decimal = ';'), "--decimal must be"}};
    compose_sweep();
    for (size_t i = 0; i < LENGTH(cases); i++) {
        save(cases[i].name, composed_size());
        sheaf_cloud *cloud = NULL;
        sheaf_error error;
        assert_int_equal(sheaf_cloud_read(cases[i].name, &cases[i].options, &cloud, &error),
                         SHEAF_ERROR_ARGUMENT);
        if (!strstr(error.message, cases[i].cause))
            fail_msg("'%s' is not in '%s'", cases[i].cause, error.message);
    }
}

static void unknown_extensions_are_refused(void **state) {
    (void)state;
    const char *names[] = {"a.e57", "bin", "a.bin.gz", "a."};
    compose_sweep();
    for (size_t i = 0; i < LENGTH(names); i++)
        expect_refusal(names[i], SHEAF_ERROR_FORMAT, "unknown extension");
}

static void content_that_contradicts_the_extension_is_named(void **state) {
    (void)state;
    const char *names[] = {"a.npy", "a.las", "a.ply", "a.bin"};
    /* The first three are in the order of their extensions. */
    const char *contents[][2] = {{"\x93NUMPY", "content is an NPY file"},
                                 {"LASF", "content is a LAS"},
                                 {"ply\r\n", "content is a PLY file"},
                                 {"PK\3\4", "content is a ZIP"},
                                 {"\x1F\x8B\x08", "gzip"},
                                 {"version https://git-lfs", "Git LFS"},
                                 {"x,y,z\n1,2,3\n", "content is text"},
                                 {"x,y,H\xC3\xB6he\n", "content is text"}};
    for (size_t c = 0; c < LENGTH(contents); c++) {
        begin();
        put_text("%-64s", contents[c][0]);
        for (size_t n = 0; n < LENGTH(names); n++)
            if (n != c || c == 3)
                expect_refusal(names[n], SHEAF_ERROR_FORMAT, contents[c][1]);
    }
    compose_sweep();
    for (size_t n = 0; n < 3; n++)
        expect_refusal(names[n], SHEAF_ERROR_FORMAT, "does not start like");
}

static void what_is_not_a_file_with_content_is_named(void **state) {
    (void)state;
    expect_path_refusal("missing.npy", SHEAF_ERROR_IO, "No such file");
    assert_int_equal(mkdir("folder.las", 0700), 0);
    expect_path_refusal("folder.las", SHEAF_ERROR_IO, "is a directory");
    assert_int_equal(mkfifo("pipe.ply", 0600), 0);
    expect_path_refusal("pipe.ply", SHEAF_ERROR_IO, "is a pipe");
    begin();
    expect_refusal("empty.bin", SHEAF_ERROR_FORMAT, "empty");
}

static void any_path_leaves_the_message_one_line_with_its_cause(void **state) {
    (void)state;
    char path[3000] = "";
    for (size_t i = 0; i < 2900; i++)
        path[i] = "d\n/"[i % 3];
    sheaf_cloud *cloud = NULL;
    sheaf_error error;
    assert_int_equal(sheaf_cloud_read(path, NULL, &cloud, &error), SHEAF_ERROR_IO);
    assert_non_null(strstr(error.message, "d?/d?: cannot open: No such file"));
    assert_null(strchr(error.message, '\n'));
}

static void too_many_points_are_refused_before_any_is_read(void **state) {
    (void)state;
    compose_sweep();
    save("huge.bin", composed_size());
    assert_int_equal(truncate("huge.bin", (off_t)16 << 31), 0); /* A hole takes no space. */
    expect_path_refusal("huge.bin", SHEAF_ERROR_LIMIT, "2147483648 points; the limit is");
}

static void points_past_the_memory_limit_are_refused_with_their_size(void **state) {
    (void)state;
    compose_sweep();
    save("a.bin", composed_size());
    sheaf_cloud *cloud = NULL;
    sheaf_error error;
    assert_int_equal(sheaf_cloud_read("a.bin", &SHEAF_CLOUD(.host_limit = 23), &cloud, &error),
                     SHEAF_ERROR_MEMORY);
    assert_non_null(strstr(error.message, "need 24 bytes"));
    assert_int_equal(sheaf_cloud_read("a.bin", &SHEAF_CLOUD(.host_limit = 24), &cloud, &error),
                     SHEAF_OK);
    sheaf_cloud_destroy(cloud);
}

static void bad_arguments_get_a_status_even_with_no_error_to_fill(void **state) {
    (void)state;
    sheaf_cloud *cloud = NULL;
    sheaf_cloud_options unsized = {0};
    assert_int_equal(sheaf_cloud_read(NULL, NULL, &cloud, NULL), SHEAF_ERROR_ARGUMENT);
    assert_int_equal(sheaf_cloud_read("a.bin", NULL, NULL, NULL), SHEAF_ERROR_ARGUMENT);
    assert_int_equal(sheaf_cloud_read("a.bin", &unsized, &cloud, NULL), SHEAF_ERROR_ARGUMENT);
    assert_int_equal(sheaf_cloud_read_(SHEAF_LAYOUT + 1, "missing.bin", NULL, &cloud, NULL),
                     SHEAF_ERROR_ARGUMENT);
    assert_int_equal(sheaf_cloud_read("missing.bin", NULL, &cloud, NULL), SHEAF_ERROR_IO);
    sheaf_cloud_destroy(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sweep_is_read_under_its_extension_in_any_case),
        cmocka_unit_test(a_sweep_of_nuscenes_is_known_by_its_name_or_stride),
        cmocka_unit_test(values_that_repeat_with_another_stride_are_refused),
        cmocka_unit_test(options_that_cannot_be_met_are_refused),
        cmocka_unit_test(unknown_extensions_are_refused),
        cmocka_unit_test(content_that_contradicts_the_extension_is_named),
        cmocka_unit_test(what_is_not_a_file_with_content_is_named),
        cmocka_unit_test(any_path_leaves_the_message_one_line_with_its_cause),
        cmocka_unit_test(too_many_points_are_refused_before_any_is_read),
        cmocka_unit_test(points_past_the_memory_limit_are_refused_with_their_size),
        cmocka_unit_test(bad_arguments_get_a_status_even_with_no_error_to_fill),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch) != 0;
}
