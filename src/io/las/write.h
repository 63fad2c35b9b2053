/* Writing ASPRS LAS and LAZ, with the caller's fields as extra bytes after each point's record. */
#ifndef SHEAF_IO_LAS_WRITE_H
#define SHEAF_IO_LAS_WRITE_H

#include "io/las/layout.h"
#include "io/writing.h"

enum { LEGACY_RETURNS = 5, RETURNS = 15 };

typedef struct sheaf_las_writer {
    const sheaf_writing *w;
    uint8_t header[UINT16_MAX]; /* It is written again at the end, with all that is known then. */
    size_t header_size;
    int format;
    sheaf_las_descriptors descriptors;
    uint8_t record[UINT16_MAX];
    size_t own_size, size; /* Of a record, without the fields and with them. */
    uint64_t records;      /* The variable-length ones so far. */
    /* Of the points so far. */
    uint64_t count, returns[RETURNS + 1];
    int32_t least[SHEAF_AXES], greatest[SHEAF_AXES];
    sheaf_laz_writer laz;
} sheaf_las_writer;

/* Where a file's header and points come from. */
typedef struct sheaf_las_content {
    void *data;
    sheaf_point_visitor *put_point; /* Fills the record's own bytes, for sheaf_las_put_point. */
    /* These write the records that come before the points, what lies between the two, and what
     * comes after. The last two may be NULL. */
    sheaf_status (*put_records)(void *data);
    sheaf_status (*put_padding)(void *data);
    sheaf_status (*put_ending)(void *data);
    bool counted; /* The header's counts and bounds are right already. */
} sheaf_las_content;

/* Each sets the header, the format, `own_size` and any descriptors, and calls sheaf_las_put_file.
 */
sheaf_status sheaf_las_write_new(sheaf_las_writer *l);
sheaf_status sheaf_las_write_copy(sheaf_las_writer *l);

sheaf_status sheaf_las_put_file(sheaf_las_writer *l, const sheaf_las_content *content);

/* Adds the point's fields to the record, and writes that. */
sheaf_status sheaf_las_put_point(sheaf_las_writer *l, int64_t point);

/* Writes a variable-length record. */
sheaf_status sheaf_las_put_record(sheaf_las_writer *l, const char *user, int id,
                                  const char *description, const void *content, size_t length);

/* Puts the output's length so far in the header. */
sheaf_status sheaf_las_store_position(sheaf_las_writer *l, size_t at, size_t size);

#endif
