/* Reading point clouds and tables of numbers from files, and writing LAS, LAZ and PLY. Link with
 * libsheaf_io. */
#ifndef SHEAF_IO_H
#define SHEAF_IO_H

#include "sheaf/points.h"

#include <stdbool.h>
#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The coordinates of one file, in host memory that the library owns. */
typedef struct sheaf_cloud sheaf_cloud;

/* What a row of empty cells, such as ",,", stands for. */
typedef enum sheaf_empty_rows {
    SHEAF_EMPTY_ROWS_AUTO = 0, /* Refused where it could be either. */
    SHEAF_EMPTY_ROWS_KEEP = 1, /* A point that is not finite. */
    SHEAF_EMPTY_ROWS_SKIP = 2  /* Nothing. */
} sheaf_empty_rows;

/* From `columns` to `degrees`, each field says what a file cannot, and messages name it as the
 * command line does: --columns. One that the file's format has no use for is an error. */
typedef struct sheaf_cloud_options {
    size_t size;
    size_t host_limit; /* Most bytes that the points may take. Default: what the system allows. */
    int64_t threads;   /* Most that read a binary file. Default: the processors, up to 64. */
    /* Text, NPY and .bin: the columns to read, in order, by number from 1 or by the name in a
     * header or a structured array, such as "2,3,4" or "east,north". Default: by name, else the
     * first run of numbers, up to three. LAS and LAZ have the columns x, y and z. */
    const char *columns;
    int32_t stride;    /* .bin: float32 values in a point. Default: 4, or 5 in a .pcd.bin. */
    int32_t skip;      /* Text: lines to pass over first. Default: titles are recognised. */
    int32_t separator; /* Text: ',', ';', '|', '\t', or ' ' for any blanks. Default: recognised. */
    int32_t decimal;   /* Text: the decimal mark, '.' or ','. Default: recognised. */
    sheaf_empty_rows empty_rows; /* Text. */
    bool no_header;              /* Text: no line names or counts anything, not even "0,1,2". */
    bool degrees; /* Any format: take longitude and latitude as they are. Default: refused. */
    /* NPY, LAS, LAZ and .bin: cut the points into `parts` runs, whose lengths differ by at most
     * one, and read only number `part`, from 0. Limits then apply to that part. Default: one part.
     */
    int32_t part, parts;
    /* LAS and LAZ, not in parts: read only the points of these classes. They are then numbered as
     * if the file had no others. Default: all. */
    const uint8_t *classes;
    int32_t class_count;
    /* The caller will ask sheaf_cloud_frames. Default: an XYZ file of several frames is refused,
     * since its points are not one cloud. Other files are read alike either way. */
    bool frames;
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

/* What was read, and what the file says beside its points. */
typedef struct sheaf_cloud_details {
    int32_t columns[3]; /* That of each coordinate, from 1. Zeros if the format has no columns. */
    char names[3][48];  /* The start of each one's name, as the file's bytes, or empty. */
    /* Extended XYZ: its Lattice and its pbc, as sheaf_tree_options takes them. A file may have
     * periodic axes and no cell. With several frames, the first two tell what any frame has, the
     * cell is zeros, and the columns are those of the last frame. */
    bool has_cell;
    uint32_t periodic;
    double cell[3][3];
} sheaf_cloud_details;

SHEAF_API sheaf_cloud_details sheaf_cloud_describe(const sheaf_cloud *cloud);

/* The frames of an XYZ file, which are the clouds of a batch, as sheaf_tree_options takes one. */
typedef struct sheaf_frames {
    int64_t count;                /* Zero, with no arrays, for any other format. */
    const int64_t *offsets;       /* Frame f is the points from offsets[f] up to offsets[f + 1]. */
    const double *cells;          /* Nine for each frame: its Lattice, or zeros. */
    const uint8_t *periodic_axes; /* Three for each frame: 1 where that vector repeats, else 0. */
} sheaf_frames;

/* The arrays are in host memory, and valid until the cloud is destroyed. */
SHEAF_API sheaf_frames sheaf_cloud_frames(const sheaf_cloud *cloud);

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

/* As sheaf_cloud_read, for one attribute of the points of a LAS, LAZ or PLY file, such as
 * "classification". The table has a width of 1. Names are laspy's, and their letter case and
 * underscores do not matter. */
SHEAF_API sheaf_status sheaf_attribute_read(const char *path, const char *name,
                                            const sheaf_cloud_options *options, sheaf_table **table,
                                            sheaf_error *error);

SHEAF_API int64_t sheaf_table_rows(const sheaf_table *table);
SHEAF_API sheaf_part sheaf_table_part(const sheaf_table *table);

/* Column c of row i is at i * width + c. Valid until the table is destroyed. */
SHEAF_API const double *sheaf_table_values(const sheaf_table *table);

/* Frees the table, from any thread. NULL is allowed. */
SHEAF_API void sheaf_table_destroy(sheaf_table *table);

#define SHEAF_MAX_FIELD_NAME 31

/* A value for each point, in host memory. */
typedef struct sheaf_write_field {
    /* Of up to SHEAF_MAX_FIELD_NAME bytes. If a source's attribute has the same, one of the two
     * gets a number: in LAS the field, and in PLY the attribute. */
    const char *name;
    sheaf_type type; /* SHEAF_INT32, SHEAF_INT64 or SHEAF_FLOAT64. PLY's integers have 32 bits. */
    const void *values;
    int64_t stride; /* Bytes between values. Default: the type's size. */
    /* If the points have an attribute of this name, as sheaf_attribute_read matches it, the values
     * go into that instead, and must fit it. NaN leaves it as it is. Coordinates do not count. */
    bool replaces;
} sheaf_write_field;

typedef enum sheaf_file_format {
    SHEAF_FILE_LAS = 0,
    SHEAF_FILE_LAZ = 1, /* The compressed points are held in memory until all are there. */
    SHEAF_FILE_PLY = 2
} sheaf_file_format;

/* A PLY may be written in pieces: the header of all its points, then the rows of each run. */
typedef enum sheaf_section {
    SHEAF_SECTION_ALL = 0,
    SHEAF_SECTION_HEADER = 1, /* It reads no coordinate and no value. */
    SHEAF_SECTION_ROWS = 2
} sheaf_section;

typedef struct sheaf_write_options {
    size_t size;
    sheaf_file_format format;
    sheaf_section section;
    sheaf_points points; /* In host memory, with 1 to 3 dimensions. */
    const bool *keep;    /* For each point, whether it is written. Default: all are. */
    /* The files that the points were read from, in turn, and the options that they were read with.
     * LAS and LAZ keep all their attributes and records in either, and PLY its vertices' properties
     * and its comments in PLY. Between the two, colour and intensity cross. Default: none. */
    const char *const *sources;
    int64_t source_count;
    const sheaf_cloud_options *reading;
    const sheaf_write_field *fields; /* They are added to each point. */
    int32_t field_count;
} sheaf_write_options;

#define SHEAF_WRITE(...) ((sheaf_write_options){.size = sizeof(sheaf_write_options), __VA_ARGS__})

/* Writes to an empty stream, which for LAS and LAZ must be able to seek. The caller flushes and
 * closes it, and discards it after a failure. If the stream failed, errno has the cause.
 *
 * Points that are not from LAS or LAZ become LAS 1.4, which stores each axis in 2^32 even steps.
 * It is SHEAF_ERROR_LIMIT, naming the farthest point, if a step would exceed 0.001, or a thousandth
 * of the width of the middle half of the points. Points that are not finite are read back as NaN.
 */
SHEAF_API sheaf_status sheaf_cloud_write(FILE *file, const sheaf_write_options *options,
                                         sheaf_error *error);

/* For a program that brings its own LASzip 3: the path of the library, to be used unless the
 * environment's SHEAF_LASZIP names another. The text is borrowed for the life of the process. NULL
 * restores the default, which is liblaszip.so.8. */
SHEAF_API void sheaf_set_laszip(const char *path);

/* Makes the refusals that need no more than the points and the sources' headers. */
SHEAF_API sheaf_status sheaf_cloud_check_write(const sheaf_write_options *options,
                                               sheaf_error *error);

#ifdef __cplusplus
}
#endif
#endif
