/* PCD in its three encodings. */
#include "fixture.h"

#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define XYZ "FIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nCOUNT 1 1 1\n"
#define TWO "WIDTH 2\nHEIGHT 1\nPOINTS 2\n"
#define ROWS "DATA ascii\n1.5 2 3\n4 5 -6.25\n"

static const double POINTS[] = {1.5, 2, 3, 4, 5, -6.25};

/* Coordinates of three types, out of order, among other fields. */
static const char *const TYPES[] = {"<u1", "<u1", "<u1", "<f8", "<i2", "<u4", "<f4"};
static const double FIELDS[2][7] = {{9, 9, 9, 0.1, -7, 9, 1.5}, {9, 9, 9, NAN, 8, 9, 2.5}};
static const double MIXED[] = {1.5, -7, 0.1, 2.5, 8, NAN};

static void begin_mixed(const char *encoding, const char *line_end) {
    compose("# .PCD v0.7\nVERSION .7\nFIELDS rgb Z Y label X\nSIZE 1 8 2 4 4\nTYPE U F I U F\n"
            "COUNT 3 1 1 1 1\nWIDTH 1\nHEIGHT 2\nVIEWPOINT 5 5 5 0 1 0 0\nPOINTS 2\nDATA ",
            line_end);
    put_text("%s%s", encoding, line_end);
}

static void text_and_binary_give_the_coordinates_among_any_fields(void **state) {
    (void)state;
    const char *line_ends[] = {"\n", "\r\n", "\r"};
    for (size_t e = 0; e < LENGTH(line_ends); e++) {
        begin_mixed("ascii", line_ends[e]);
        put_text("9 9 9 0.1 -7 9 1.5%s9 9 9 nan 8 9 2.5", line_ends[e]);
        expect_points("a.pcd", SHEAF_FLOAT64, 3, 2, MIXED);
        begin_mixed("binary", line_ends[e]);
        for (int i = 0; i < 14; i++)
            put_number(TYPES[i % 7], FIELDS[i / 7][i % 7]);
        expect_every_cut_refused("a.pcd", composed_size());
        put_bytes(0, 100);
        expect_points("a.pcd", SHEAF_FLOAT64, 3, 2, MIXED);
    }
    expect_format("a.pcd", "PCD, binary, organised");
}

static void old_and_loosely_written_headers_are_read(void **state) {
    (void)state;
    const char *files[] = {"COLUMNS x y z\nPOINTS 2\n" ROWS,
                           "\xEF\xBB\xBF\nfields x y z\ntype f f f\nsize 4 4 4\nwidth 2\n" ROWS,
                           "FIELDS x _ y z\nCOUNT 1 2 1 1\n" TWO
                           "DATA ascii\n1,5 0 0 2 3\n\n4 0 0 5 -6,25"};
    for (size_t i = 0; i < LENGTH(files); i++) {
        compose(files[i], "\n");
        expect_points("a.pcd", SHEAF_FLOAT32, 3, 2, POINTS);
    }
}

static void malformed_headers_are_refused_with_their_cause(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"1 2 3\n", "line 1: '1' is not a PCD keyword"},
        {"ply\n", "content is a PLY file"},
        {XYZ TWO, "ends inside the header"},
        {XYZ XYZ, "line 5: FIELDS comes a second time"},
        {XYZ "WIDTH -2\n", "line 5: WIDTH has '-2'"},
        {XYZ TWO "DATA zip\n", "line 8: DATA 'zip'"},
        {XYZ ROWS, "neither WIDTH nor POINTS"},
        {XYZ "WIDTH 2\nHEIGHT 2\nPOINTS 2\n" ROWS, "is not POINTS 2"},
        {XYZ "WIDTH 4294967296\nHEIGHT 4294967296\nPOINTS 0\n" ROWS, "is not POINTS 0"},
        {XYZ "POINTS 2000000000\n" ROWS, "promises 2000000000 points"},
        {XYZ "POINTS 1\n" ROWS, "follows the last row"},
        {"FIELDS x y z\nSIZE 4 4\n" TWO ROWS, "SIZE has 2 entries"},
        {"FIELDS x y z\nSIZE 4 4 3\n" TWO ROWS, "field 3 has TYPE F and SIZE 3"},
        {"FIELDS x y\nCOUNT 1 2\n" TWO ROWS, "y has a COUNT"},
        {"FIELDS x y X\n" TWO ROWS, "x is declared twice"},
        {"FIELDS x a b\n" TWO ROWS, "FIELDS has no y"}};
    for (size_t i = 0; i < LENGTH(cases); i++) {
        compose(cases[i][0], "\n");
        expect_refusal("a.pcd", SHEAF_ERROR_FORMAT, cases[i][1]);
    }
    compose("FIELDS x y h\nCOUNT 1 1 4095\n" TWO ROWS, "\n");
    expect_refusal("a.pcd", SHEAF_ERROR_LIMIT, "limit of 4096");
}

static unsigned (*lzf_compress)(const void *from, unsigned bytes, void *to, unsigned room);

enum { MANY = 100000, PLANES = 5 };

/* Noise, constants and a long period give literals, long matches and far ones, over many slices. */
static const double *compose_compressed(int count, size_t *sizes_at) {
    static float planes[PLANES * MANY];
    static double values[3 * MANY];
    static unsigned char packed[2 * sizeof planes];
    for (int i = 0; i < count; i++) {
        planes[i] = planes[4 * count + i] = (float)sin(i);
        values[3 * i + 2] = planes[count + i] = (float)sin(i % 2040);
        values[3 * i + 1] = planes[2 * count + i] = i % 5000 < 4000 ? NAN : 1;
        values[3 * i] = planes[3 * count + i] = (float)cos(i);
    }
    unsigned total = PLANES * count * sizeof(float);
    unsigned bytes = count ? lzf_compress(planes, total, packed, sizeof packed) : 0;
    begin();
    put_text("FIELDS i z _ y x j\nPOINTS %d\nDATA binary_compressed\n", count);
    *sizes_at = composed_size();
    put_number("<u4", bytes);
    put_number("<u4", total);
    for (unsigned i = 0; i < bytes; i++)
        put_bytes(packed[i], 1);
    return values;
}

static void compressed_fields_of_any_size_are_read(void **state) {
    (void)state;
    const int counts[] = {0, 1, 4916, MANY};
    for (size_t i = 0, at = 0; i < LENGTH(counts); i++)
        expect_points("a.pcd", SHEAF_FLOAT32, 3, counts[i], compose_compressed(counts[i], &at));
}

static void compressed_data_that_is_cut_or_corrupt_is_refused(void **state) {
    (void)state;
    size_t at = 0;
    compose_compressed(3, &at);
    expect_every_cut_refused("a.pcd", composed_size());
    patch_number(at + 4, "<u4", 40);
    expect_refusal("a.pcd", SHEAF_ERROR_FORMAT, "stands for 40 bytes");
    compose_compressed(3, &at);
    patch_number(at + 8, "<u1", 0x3F); /* A match, with nothing yet to refer to. */
    expect_refusal("a.pcd", SHEAF_ERROR_FORMAT, "corrupt");
    compose_compressed(MANY, &at); /* The flaw is in a field that is not read. */
    patch_number(at, "<u4", (double)(composed_size() - at - 9));
    expect_refusal("a.pcd", SHEAF_ERROR_FORMAT, "corrupt");

    compose(XYZ "POINTS 300000000\nDATA binary_compressed\n", "\n");
    put_number("<u4", 100);
    put_number("<u4", 3600000000);
    put_bytes(0, 100);
    expect_refusal("a.pcd", SHEAF_ERROR_FORMAT, "promises 300000000 points, but the file has room");
}

static void without_liblzf_the_message_says_what_to_install(void **state) {
    (void)state;
    compose(XYZ "POINTS 0\nDATA binary_compressed\n", "\n");
    setenv("SHEAF_LZF", "./missing.so", 1);
    expect_refusal("a.pcd", SHEAF_ERROR_UNAVAILABLE, "install Debian's liblzf1");
    unsetenv("SHEAF_LZF");
}

/* With an argument, runs the tests that need liblzf. */
int main(int argc, char **argv) {
    (void)argv;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_and_binary_give_the_coordinates_among_any_fields),
        cmocka_unit_test(old_and_loosely_written_headers_are_read),
        cmocka_unit_test(malformed_headers_are_refused_with_their_cause),
        cmocka_unit_test(without_liblzf_the_message_says_what_to_install),
    };
    const struct CMUnitTest compressed[] = {
        cmocka_unit_test(compressed_fields_of_any_size_are_read),
        cmocka_unit_test(compressed_data_that_is_cut_or_corrupt_is_refused),
    };
    if (argc == 1)
        return cmocka_run_group_tests(tests, enter_scratch, leave_scratch) != 0;
    void *library = dlopen("liblzf.so.1", RTLD_NOW);
    if (!library) {
        puts("skipped: needs liblzf");
        return 77;
    }
    *(void **)&lzf_compress = dlsym(library, "lzf_compress");
    return cmocka_run_group_tests(compressed, enter_scratch, leave_scratch) != 0;
}
