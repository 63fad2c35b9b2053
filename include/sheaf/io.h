/* Reading point clouds and tables of numbers from files. Link with libsheaf_io. */
#ifndef SHEAF_IO_H
#define SHEAF_IO_H

#include "sheaf/points.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The coordinates of one file, in host memory that the library owns. */
typedef struct sheaf_cloud sheaf_cloud;

/* From `columns` to `decimal`, each field says what a file cannot, and messages name it as the
 * command line does: --columns. One that the file's format has no use for is an error. */
typedef struct sheaf_cloud_options {
    size_t size;
    size_t host_limit; /* Most bytes that the points may take. Default: what the system allows. */
    int64_t threads;   /* Most threads that decode LAZ. Default: the processors, up to 64. */
    /* Text, NPY and .bin: the columns to read, in order, by number from 1 or by the name in a
     * text's header, such as "2,3,4" or "east,north". Default: by name, else the first run of
     * numbers, up to three. */
    const char *columns;
    int32_t stride;    /* .bin: float32 values in a point. Default: 4, or 5 in a .pcd.bin. */
    int32_t skip;      /* Text: lines to pass over first. Default: titles are recognised. */
    int32_t separator; /* Text: ',', ';', '|', '\t', or ' ' for any blanks. Default: recognised. */
    int32_t decimal;   /* Text: the decimal mark, '.' or ','. Default: recognised. */
    /* NPY, LAS, LAZ and .bin: cut the points into `parts` runs, whose lengths differ by at most
     * one, and read only number `part`, from 0. Limits then apply to that part. Default: one part.
     */
    int32_t part, parts;
} sheaf_cloud_options;

#define SHEAF_CLOUD(...) ((sheaf_cloud_options){.size = sizeof(sheaf_cloud_options), __VA_ARGS__})

SHEAF_API sheaf_status sheaf_cloud_read_(int layout, const char *path,
                                         const sheaf_cloud_options *options, sheaf_cloud **cloud,
                                         sheaf_error *error);

/* Reads a regular file in the format that its extension names, in any letter case, or text from
 * standard input if the path is "-". The caller destroys the cloud. On failure *cloud is NULL, and
 * the message gives the file and the cause.
 *
 * The call blocks. Any number of threads may read at once, and the locale changes nothing. */
static inline sheaf_status sheaf_cloud_read(const char *path, const sheaf_cloud_options *options,
                                            sheaf_cloud **cloud, sheaf_error *error) {
    return sheaf_cloud_read_(SHEAF_LAYOUT, path, options, cloud, error);
}

/* Every point of the file, or of its part, in the file's order, non-finite ones included, packed,
 * with both strides filled in. The type is float32 where that holds every value of the file's own
 * type, and float64 otherwise. The view is valid until the cloud is destroyed. */
SHEAF_API sheaf_points sheaf_cloud_points(const sheaf_cloud *cloud);

/* Where the points that were read lie in their file. */
typedef struct sheaf_part {
    int64_t first, total; /* The points before them, and in the whole file. */
} sheaf_part;

SHEAF_API sheaf_part sheaf_cloud_part(const sheaf_cloud *cloud);

/* The format and its variant, for people to read, such as "LAZ 1.4, point format 8". The text is
 * valid until the cloud is destroyed. */
SHEAF_API const char *sheaf_cloud_format(const sheaf_cloud *cloud);

/* Frees the cloud, from any thread. NULL is allowed. */
SHEAF_API void sheaf_cloud_destroy(sheaf_cloud *cloud);

/* Rows of float64 numbers, such as radii, weights or boxes, in host memory that the library owns.
 */
typedef struct sheaf_table sheaf_table;

#define SHEAF_MAX_TABLE_WIDTH 6

SHEAF_API sheaf_status sheaf_table_read_(int layout, const char *path, int32_t width,
                                         const sheaf_cloud_options *options, sheaf_table **table,
                                         sheaf_error *error);

/* As sheaf_cloud_read, for an NPY or text file of exactly `width` columns, or of more if the
 * options choose `width` of them. Values may be infinite or NaN; an empty cell is NaN. If a header
 * names the bounds of boxes (xmin, max_y), they are put in order: the least x, y and z, then the
 * greatest. */
static inline sheaf_status sheaf_table_read(const char *path, int32_t width,
                                            const sheaf_cloud_options *options, sheaf_table **table,
                                            sheaf_error *error) {
    return sheaf_table_read_(SHEAF_LAYOUT, path, width, options, table, error);
}

SHEAF_API int64_t sheaf_table_rows(const sheaf_table *table);
SHEAF_API sheaf_part sheaf_table_part(const sheaf_table *table);

/* Column c of row i is at i * width + c. Valid until the table is destroyed. */
SHEAF_API const double *sheaf_table_values(const sheaf_table *table);

/* Frees the table, from any thread. NULL is allowed. */
SHEAF_API void sheaf_table_destroy(sheaf_table *table);

#ifdef __cplusplus
}
#endif
#endif
