/* The forms that a result can be saved in. Each writes through output.h. */
#ifndef SHEAF_CLI_OUTPUT_FORMATS_H
#define SHEAF_CLI_OUTPUT_FORMATS_H

#include "fail.h"
#include "output/arrays.h"

#include <sheaf/rows.h>

/* The most bytes that rows take while they are written: once, and for each entry. */
typedef struct disk_use {
    double fixed, entry;
} disk_use;

typedef struct output_format {
    const char *extension;             /* NULL for a folder. */
    const char *missing;               /* Optional: as ZIP_MISSING. */
    bool has_coordinates;              /* It gives a point's coordinates beside its values. */
    outcome (*check)(const result *r); /* Optional: refuses a result before the search. */
    /* What comes before the rows. A format that has this can be written in slices: what the other
     * functions write of each run of rows, one after another, makes the file. */
    outcome (*begin_table)(const result *r);
    outcome (*write_table)(const result *r);

    /* For results with OFFSETS. A format that lacks these holds only values for points. */
    disk_use (*disk_use)(const result *r);
    outcome (*begin_rows)(const result *r, int64_t entries);
    /* `continued` is whether the chunk's first row began in an earlier chunk. */
    outcome (*write_rows)(const result *r, const sheaf_row_chunk *chunk, bool continued);
    outcome (*end_rows)(const result *r, int64_t entries); /* Optional. */
} output_format;

extern const output_format FOLDER_FORMAT, NPZ_FORMAT, CSV_FORMAT, PLY_FORMAT, LAS_FORMAT,
    LAZ_FORMAT;

/* Whether the path has this extension, in any letter case. */
bool ends_with(const char *path, const char *extension);

/* By the path's extension. `for_points` is whether the result is values for points. */
outcome choose_format(const char *path, bool for_points, const output_format **chosen);

outcome write_whole_table(const output_format *format, const result *r);

/* The chunk's part of an array of entries, or of its rows' counts. */
const void *chunk_values(const sheaf_row_chunk *chunk, array_id id);

#endif
