/* A libFuzzer target that reads each input as a file with the extension in $FUZZ_EXTENSION. Beside
 * what the sanitizers find, it holds the readers to what sheaf/io.h promises. */
#include <sheaf/io.h>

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
static char path[64];

static void remove_link(void) {
    unlink(path);
}

/* The file is in memory, and a link gives it its extension. */
int LLVMFuzzerInitialize(int *argc, char ***argv) {
    (void)argc, (void)argv;
    char target[64];
    REQUIRE(getenv("FUZZ_EXTENSION"));
    file = memfd_create("input", 0);
    snprintf(target, sizeof target, "/proc/self/fd/%d", file);
    snprintf(path, sizeof path, "input-%d.%s", getpid(), getenv("FUZZ_EXTENSION"));
    REQUIRE(file >= 0 && symlink(target, path) == 0);
    return atexit(remove_link);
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

static void read_cloud(const sheaf_cloud_options *options) {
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
    static const sheaf_cloud_options VARIANTS[] = {{.columns = "3,1"},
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

    sheaf_cloud_options options = SHEAF_CLOUD(.host_limit = HOST_LIMIT, .threads = 1 + size % 2);
    read_cloud(&options);
    size_t variant = size % (COUNT + SHEAF_MAX_TABLE_WIDTH);
    if (variant < COUNT) {
        options = VARIANTS[variant];
        options.size = sizeof options;
        options.host_limit = HOST_LIMIT;
        read_cloud(&options);
    } else {
        read_table((int)(variant - COUNT) + 1, &options);
    }
    return 0;
}
