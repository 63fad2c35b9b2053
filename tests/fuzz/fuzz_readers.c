/* A libFuzzer target that reads each input as a file with the extension in $FUZZ_EXTENSION. Beside
 * what the sanitizers find, it holds the readers to what sheaf/io.h promises. */
#include <sheaf/io.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : (fputs(#condition "\n", stderr), abort()))

enum { HOST_LIMIT = 1 << 20 };

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int file;
static char path[64], copies[2][64];

static void remove_links(void) {
    unlink(path);
    unlink(copies[0]);
    unlink(copies[1]);
}

/* The file is in memory, and a link gives it its extension. */
static int make_file(char name[64], const char *stem, const char *extension) {
    char target[64];
    int made = memfd_create(stem, 0);
    snprintf(target, sizeof target, "/proc/self/fd/%d", made);
    snprintf(name, 64, "%s-%d.%s", stem, getpid(), extension);
    REQUIRE(made >= 0 && symlink(target, name) == 0);
    return made;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    REQUIRE(getenv("FUZZ_EXTENSION"));
    file = make_file(path, "input", getenv("FUZZ_EXTENSION"));
    make_file(copies[0], "copy", "las");
    make_file(copies[1], "copy", "ply");
    return atexit(remove_links);
}

static void check_refusal(const void *result, const sheaf_error *error) {
    REQUIRE(!result && strncmp(error->message, path, strlen(path)) == 0);
    for (const char *c = error->message; *c; c++)
        REQUIRE(*c >= ' ' && *c <= '~');
}

static void touch(const void *values, int64_t bytes) {
    static char copy[HOST_LIMIT];
    REQUIRE(bytes >= 0 && bytes <= HOST_LIMIT);
    memcpy(copy, values, (size_t)bytes);
    __asm__ volatile("" : : "r"(copy) : "memory");
}

static void read_attribute(const char *name, const sheaf_cloud_options *options, int64_t count) {
    sheaf_table *table = NULL;
    sheaf_error error = {""};
    if (sheaf_attribute_read(path, name, options, &table, &error))
        check_refusal(table, &error);
    else
        REQUIRE(sheaf_table_rows(table) == count);
    sheaf_table_destroy(table);
}

/* Writes every other point with its attributes. What is written must read back. */
static void copy_cloud(sheaf_points points, const sheaf_cloud_options *options, size_t turn) {
    static bool keep[HOST_LIMIT];
    static const double zeros[HOST_LIMIT / sizeof(float)];
    for (int64_t i = 0; i < points.count; i++)
        keep[i] = i % 2 == 0;
    /* Compressing is slow to start, and parses nothing. */
    bool ply = turn % 2;
    sheaf_write_field field = {"intensity", SHEAF_FLOAT64, zeros, 0, turn / 2 % 2};
    FILE *stream = fopen(copies[ply], "wb");
    REQUIRE(stream);
    sheaf_error error = {""};
    sheaf_status status = sheaf_cloud_write(
        stream,
        &SHEAF_WRITE(.format = ply ? SHEAF_FILE_PLY : SHEAF_FILE_LAS, .points = points,
                     .keep = keep, .sources = (const char *[]){path}, .source_count = 1,
                     .reading = options, .fields = &field, .field_count = 1),
        &error);
    REQUIRE(fclose(stream) == 0 && (status == SHEAF_OK || *error.message));
    if (status)
        return;
    sheaf_cloud *copy = NULL;
    if (sheaf_cloud_read(copies[ply], &SHEAF_CLOUD(.degrees = true), &copy, &error))
        fputs(error.message, stderr);
    REQUIRE(copy && sheaf_cloud_points(copy).count == (points.count + 1) / 2);
    sheaf_cloud_destroy(copy);
}

static void check_frames(sheaf_frames frames, int64_t points, bool allowed) {
    if (!frames.count)
        return;
    REQUIRE(allowed || frames.count == 1);
    REQUIRE(frames.offsets[0] == 0 && frames.offsets[frames.count] == points);
    for (int64_t f = 0; f < frames.count; f++)
        REQUIRE(frames.offsets[f] <= frames.offsets[f + 1]);
    for (int64_t i = 0; i < frames.count * 9; i++)
        REQUIRE(isfinite(frames.cells[i]) && frames.periodic_axes[i / 3] <= 1);
}

static void read_cloud(const sheaf_cloud_options *options, size_t turn) {
    sheaf_cloud *cloud = NULL;
    sheaf_error error = {""};
    if (sheaf_cloud_read(path, options, &cloud, &error)) {
        check_refusal(cloud, &error);
        return;
    }
    sheaf_points points = sheaf_cloud_points(cloud);
    REQUIRE(points.dims >= 1 && points.dims <= 3 && *sheaf_cloud_format(cloud));
    sheaf_cloud_details details = sheaf_cloud_describe(cloud);
    REQUIRE(details.periodic < 8 && details.columns[points.dims - 1] >= 0);
    touch(points.data, points.count * points.stride);
    check_frames(sheaf_cloud_frames(cloud), points.count, options->frames);
    if (strstr(".las .laz .ply", strrchr(path, '.'))) {
        read_attribute(turn % 3 ? "intensity" : "z", options, points.count);
        copy_cloud(points, options, turn);
    }
    sheaf_cloud_destroy(cloud);
}

static void read_table(int width, const sheaf_cloud_options *options) {
    sheaf_table *table = NULL;
    sheaf_error error = {""};
    if (sheaf_table_read(path, width, options, &table, &error))
        check_refusal(table, &error);
    else
        touch(sheaf_table_values(table), sheaf_table_rows(table) * width * (int)sizeof(double));
    sheaf_table_destroy(table);
}

/* The size picks the options, so that seeds are ordinary files. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const uint8_t CLASSES[] = {0, 2};
    static const sheaf_cloud_options VARIANTS[] = {{.classes = CLASSES, .class_count = 2},
                                                   {.columns = "3,1", .frames = true},
                                                   {.columns = "y,1,X"},
                                                   {.stride = 5},
                                                   {.skip = 1},
                                                   {.separator = ' '},
                                                   {.separator = ','},
                                                   {.decimal = ','},
                                                   {.decimal = '.'},
                                                   {.degrees = true},
                                                   {.no_header = true},
                                                   {.empty_rows = SHEAF_EMPTY_ROWS_KEEP}};
    enum { COUNT = sizeof VARIANTS / sizeof *VARIANTS };
    REQUIRE(ftruncate(file, (off_t)size) == 0 && pwrite(file, data, size, 0) == (ssize_t)size);

    sheaf_cloud_options options =
        SHEAF_CLOUD(.host_limit = HOST_LIMIT, .threads = 1 + size % 2, .frames = true);
    read_cloud(&options, size);
    size_t variant = size % (COUNT + SHEAF_MAX_TABLE_WIDTH);
    if (variant < COUNT) {
        options = VARIANTS[variant];
        options.size = sizeof options;
        options.host_limit = HOST_LIMIT;
        read_cloud(&options, size + 1);
    } else {
        read_table((int)(variant - COUNT) + 1, &options);
    }
    return 0;
}
