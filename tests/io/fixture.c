#include "fixture.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static unsigned char bytes[8 << 20];
static size_t used;
static sheaf_cloud_options given = {.size = sizeof given};
static char scratch[] = "sheaf-io-XXXXXX";

int enter_scratch(void **state) {
    (void)state;
    memset(strchr(scratch, '\0') - 6, 'X', 6); /* An earlier call has replaced them. */
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *walk) {
    (void)file, (void)kind, (void)walk;
    return remove(path);
}

int leave_scratch(void **state) {
    (void)state;
    return chdir("..") ? -1 : nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void begin(void) {
    used = 0;
    given = SHEAF_CLOUD(.threads = 0);
}

void compose(const char *text, const char *line_end) {
    begin();
    for (; *text; text++)
        put_text("%s", *text == '\n' ? line_end : (char[]){*text, '\0'});
}

void read_with(sheaf_cloud_options options) {
    given = options;
}

void put_text(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf((char *)bytes + used, sizeof bytes - used, format, arguments);
    va_end(arguments);
    used += (size_t)length;
    assert_true(used < sizeof bytes);
}

void put_bytes(int byte, size_t count) {
    assert_true(used + count < sizeof bytes);
    memset(bytes + used, byte, count);
    used += count;
}

void put_bits(const char *type, uint64_t bits) {
    int size = type[2] - '0';
    for (int i = 0; i < size; i++)
        put_bytes((int)(bits >> 8 * (type[0] == '>' ? size - 1 - i : i) & 0xFF), 1);
}

void put_number(const char *type, double value) {
    union {
        float value;
        uint32_t bits;
    } narrow = {(float)value};
    union {
        double value;
        uint64_t bits;
    } wide = {value};
    if (type[1] == 'f')
        put_bits(type, type[2] == '4' ? narrow.bits : wide.bits);
    else
        put_bits(type, value < 0 ? (uint64_t)(int64_t)value : (uint64_t)value);
}

void patch_number(size_t offset, const char *type, double value) {
    size_t end = used;
    used = offset;
    put_number(type, value);
    used = end;
}

size_t composed_size(void) {
    return used;
}

void save(const char *name, size_t size) {
    /* Truncating a file that exists would make some file systems flush it. */
    remove(name);
    FILE *file = fopen(name, "wb");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, size, file), size);
    assert_int_equal(fclose(file), 0);
}

static sheaf_cloud *save_and_read(const char *name) {
    save(name, used);
    sheaf_cloud *cloud = NULL;
    sheaf_error error;
    if (sheaf_cloud_read(name, &given, &cloud, &error))
        fail_msg("%s, in:\n%.*s", error.message, used < 300 ? (int)used : 300, bytes);
    return cloud;
}

void expect_format(const char *name, const char *format) {
    sheaf_cloud *cloud = save_and_read(name);
    assert_string_equal(sheaf_cloud_format(cloud), format);
    sheaf_cloud_destroy(cloud);
}

void expect_points(const char *name, sheaf_type type, int dims, size_t count,
                   const double *values) {
    sheaf_cloud *cloud = save_and_read(name);
    sheaf_points points = sheaf_cloud_points(cloud);
    if (points.count != (int64_t)count || points.dims != dims)
        fail_msg("%d points of %d dimensions, in:\n%.*s", (int)points.count, points.dims,
                 used < 300 ? (int)used : 300, bytes);
    assert_int_equal(points.type, type);
    assert_int_equal(points.axis_stride, type == SHEAF_FLOAT32 ? 4 : 8);
    assert_int_equal(points.stride, dims * points.axis_stride);
    for (size_t i = 0; i < count * dims; i++) {
        double got = type == SHEAF_FLOAT32 ? ((const float *)points.data)[i]
                                           : ((const double *)points.data)[i];
        if (got != values[i] && !(isnan(got) && isnan(values[i])))
            fail_msg("%s: value %zu is %.17g, not %.17g", name, i, got, values[i]);
    }
    sheaf_cloud_destroy(cloud);
}

void expect_path_refusal(const char *path, sheaf_status status, const char *cause) {
    sheaf_error error = {"accepted"};
    sheaf_cloud *cloud = (sheaf_cloud *)&error;
    sheaf_status got = sheaf_cloud_read(path, &given, &cloud, &error);
    if (got != status || strncmp(error.message, path, strlen(path)) != 0 ||
        !strstr(error.message, cause))
        fail_msg("expected status %d and '%s', got %d and '%s'", status, cause, got, error.message);
    assert_null(strpbrk(error.message, "\r\n"));
    assert_null(cloud);
}

void expect_refusal(const char *name, sheaf_status status, const char *cause) {
    save(name, used);
    expect_path_refusal(name, status, cause);
}

void expect_every_cut_refused(const char *name, size_t whole) {
    for (size_t size = 0; size < whole; size++) {
        save(name, size);
        expect_path_refusal(name, SHEAF_ERROR_FORMAT, "");
    }
}
