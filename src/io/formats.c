/* Opening a file and handing it to the reader that its extension names. */
#include "io/formats.h"

#include "core/options.h"
#include "io/cells.h"
#include "io/cursor.h"

#include <locale.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* What a format can be used with. */
enum {
    TABLES = 1,
    COLUMNS = 2,
    STRIDE = 4,
    LINES = 8,
    DECIMAL = 16,
    PARTS = 32,
    CLASSES = 64,
    TEXT = TABLES | COLUMNS | LINES | DECIMAL
};

typedef struct format {
    const char *extension;
    sheaf_status (*read)(sheaf_input *, sheaf_cloud *);
    int uses;
} format;

/* The first is standard input's too. Only the header of LAS says whether it is compressed. */
static const format FORMATS[] = {{".txt", sheaf_read_text, TEXT},
                                 {".csv", sheaf_read_text, TEXT},
                                 {".tsv", sheaf_read_text, TEXT},
                                 {".xyz", sheaf_read_text, TEXT},
                                 {".xyzn", sheaf_read_text, TEXT},
                                 {".xyzrgb", sheaf_read_text, TEXT},
                                 {".extxyz", sheaf_read_text, TEXT},
                                 {".pts", sheaf_read_text, TEXT},
                                 {".asc", sheaf_read_text, TEXT},
                                 {".npy", sheaf_read_npy, TABLES | COLUMNS | PARTS},
                                 {".las", sheaf_read_las, COLUMNS | PARTS | CLASSES},
                                 {".laz", sheaf_read_las, COLUMNS | PARTS | CLASSES},
                                 {".ply", sheaf_read_ply, DECIMAL},
                                 {".pcd", sheaf_read_pcd, DECIMAL},
                                 {".pcd.bin", sheaf_read_nuscenes, COLUMNS | STRIDE | PARTS},
                                 {".bin", sheaf_read_kitti, COLUMNS | STRIDE | PARTS}};

bool sheaf_has_extension(const char *path, const char *extension) {
    size_t length = strlen(path), tail = strlen(extension);
    return length >= tail && strcasecmp(path + length - tail, extension) == 0;
}

static sheaf_status read_as(const format *kind, sheaf_input *in, sheaf_cloud *cloud) {
    const sheaf_cloud_options *options = &cloud->options;
    if (cloud->table_width && !(kind->uses & TABLES))
        return SHEAF_MALFORMED(in, "a table must be NPY or text, not %s", kind->extension);
    const char *name = kind->uses == TEXT ? "text" : kind->extension;
    if (options->parts > 1 && !(kind->uses & PARTS))
        return SHEAF_REFUSE(in, SHEAF_ERROR_ARGUMENT,
                            "%s cannot be read in parts, as NPY, LAS, LAZ and .bin can", name);
    const struct {
        const char *flag;
        bool given;
        int needs;
    } flags[] = {
        {"columns", options->columns, COLUMNS},   {"classes", options->class_count, CLASSES},
        {"stride", options->stride, STRIDE},      {"skip", options->skip, LINES},
        {"separator", options->separator, LINES}, {"empty-rows", options->empty_rows, LINES},
        {"no-header", options->no_header, LINES}, {"decimal", options->decimal, DECIMAL}};
    for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
        if (flags[i].given && !(kind->uses & flags[i].needs))
            return SHEAF_REFUSE(in, SHEAF_ERROR_ARGUMENT, "--%s does not apply to %s",
                                flags[i].flag, name);
    return kind->read(in, cloud);
}

static sheaf_status read_by_extension(sheaf_input *in, sheaf_cloud *cloud) {
    for (size_t i = 0; i < sizeof FORMATS / sizeof *FORMATS; i++)
        if (in->fd < 0 || sheaf_has_extension(in->path, FORMATS[i].extension))
            return read_as(&FORMATS[i], in, cloud);
    return SHEAF_MALFORMED(
        in, "unknown extension: sheaf reads .las, .laz, .ply, .pcd, .npy and .bin, "
            "and text as .csv, .tsv, .txt, .xyz, .xyzn, .xyzrgb, .extxyz, .pts, .asc or "
            "standard input");
}

static sheaf_status check_options(const sheaf_cloud_options *options, sheaf_error *error) {
    if (options->class_count < 0 || (options->class_count && !options->classes))
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "classes is NULL, or class_count negative");
    if (options->class_count && options->parts > 1)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "with --classes, a file cannot be read in parts");
    int separator = options->separator;
    if (options->threads < 0 || options->skip < 0)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "--%s is negative",
                          options->skip < 0 ? "skip" : "threads");
    if (options->stride < 0 || options->stride > SHEAF_MAX_COLUMNS)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "--stride is %d: it must be from 1 to %d",
                          options->stride, SHEAF_MAX_COLUMNS);
    if (options->part < 0 || options->part >= (options->parts ? options->parts : 1))
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "there is no part %d of %d parts",
                          options->part, options->parts);
    if (separator != (char)separator || !strchr(SHEAF_SEPARATORS, separator))
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT,
                          "--separator must be a comma, semicolon, bar, tab or space");
    if (options->decimal && options->decimal != '.' && options->decimal != ',')
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "--decimal must be a point or a comma");
    if ((unsigned)options->empty_rows > SHEAF_EMPTY_ROWS_SKIP)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "--empty-rows must keep or skip them");
    return SHEAF_OK;
}

sheaf_status sheaf_cloud_options_read(sheaf_cloud_options *to, const sheaf_cloud_options *options,
                                      sheaf_error *error) {
    SHEAF_TRY(sheaf_options_read(to, sizeof *to, options, "sheaf_cloud_options", error));
    return check_options(to, error);
}

sheaf_status sheaf_in_c_locale(sheaf_status (*work)(void *data), void *data, sheaf_error *error) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return SHEAF_FAIL(error, SHEAF_ERROR_MEMORY, "out of memory for the C locale");
    locale_t callers = uselocale(plain);
    sheaf_status status = work(data);
    uselocale(callers);
    freelocale(plain);
    return status;
}

typedef struct reading {
    const char *path;
    int table_width;       /* Zero unless a table is read. */
    const char *attribute; /* Optional: what takes the place of the points. */
    sheaf_cloud *cloud;
    sheaf_error *error;
} reading;

static sheaf_status read_file(void *data) {
    const reading *r = data;
    sheaf_input in;
    sheaf_status status = sheaf_input_open(&in, r->path, r->error);
    if (status == SHEAF_OK)
        status = read_by_extension(&in, r->cloud);
    sheaf_input_close(&in);
    if (status == SHEAF_OK && r->attribute)
        status = sheaf_cloud_take_attribute(r->cloud, r->path, r->attribute, r->error);
    return status;
}

static sheaf_status read_path(reading r, const sheaf_cloud_options *options, sheaf_cloud **cloud,
                              sheaf_error *error) {
    if (!r.path || !*r.path)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "the path is %s", r.path ? "empty" : "NULL");
    sheaf_cloud_options given;
    SHEAF_TRY(sheaf_cloud_options_read(&given, options, error));
    if (r.attribute && given.parts > 1)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "an attribute cannot be read in parts");

    r.error = error;
    r.cloud = malloc(sizeof *r.cloud);
    if (!r.cloud)
        return SHEAF_FAIL(error, SHEAF_ERROR_MEMORY, "out of memory for %zu bytes",
                          sizeof *r.cloud);
    *r.cloud = (sheaf_cloud){.options = given, .table_width = r.table_width};
    sheaf_status status = sheaf_in_c_locale(read_file, &r, error);
    if (status == SHEAF_OK)
        *cloud = r.cloud;
    else
        sheaf_cloud_destroy(r.cloud);
    return status;
}

sheaf_status sheaf_cloud_read_(int layout, const char *path, const sheaf_cloud_options *options,
                               sheaf_cloud **cloud, sheaf_error *error) {
    if (!cloud)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "cloud is NULL");
    *cloud = NULL;
    SHEAF_TRY(sheaf_headers_check(layout, "program", error));
    return read_path((reading){.path = path}, options, cloud, error);
}

sheaf_status sheaf_table_read_(int layout, const char *path, int32_t width,
                               const sheaf_cloud_options *options, sheaf_table **table,
                               sheaf_error *error) {
    if (!table)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "table is NULL");
    *table = NULL;
    SHEAF_TRY(sheaf_headers_check(layout, "program", error));
    if (width < 1 || width > SHEAF_MAX_TABLE_WIDTH)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "width is %d: it must be from 1 to %d",
                          width, SHEAF_MAX_TABLE_WIDTH);
    sheaf_cloud *cloud = NULL;
    SHEAF_TRY(read_path((reading){.path = path, .table_width = width}, options, &cloud, error));
    *table = (sheaf_table *)cloud;
    return SHEAF_OK;
}

sheaf_status sheaf_attribute_read(const char *path, const char *name,
                                  const sheaf_cloud_options *options, sheaf_table **table,
                                  sheaf_error *error) {
    if (table)
        *table = NULL;
    if (!table || !name)
        return SHEAF_FAIL(error, SHEAF_ERROR_ARGUMENT, "%s is NULL", table ? "name" : "table");
    sheaf_cloud *cloud = NULL;
    SHEAF_TRY(read_path((reading){.path = path, .attribute = name}, options, &cloud, error));
    *table = (sheaf_table *)cloud;
    return SHEAF_OK;
}
