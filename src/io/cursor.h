/* Going through the points of a LAS, LAZ or PLY file with all their attributes. The file has been
 * read as a cloud before, which has checked what LASzip would take on trust. */
#ifndef SHEAF_IO_CURSOR_H
#define SHEAF_IO_CURSOR_H

#include "io/elements/elements.h"
#include "io/las/laz_records.h"
#include "io/las/metadata.h"

typedef enum sheaf_family { SHEAF_FAMILY_NONE, SHEAF_FAMILY_LAS, SHEAF_FAMILY_PLY } sheaf_family;

/* By the path's extension. */
sheaf_family sheaf_family_of(const char *path);

typedef struct sheaf_attribute {
    char name[SHEAF_MAX_PROPERTY_NAME];
    sheaf_scalar scalar;
    sheaf_scalar length; /* SHEAF_SCALAR_NONE unless it is a list. */
    size_t offset, size; /* In the latest record. */
    uint8_t mask;        /* If not zero, the bits of a byte that hold it. */
    double scale, shift;
} sheaf_attribute;

typedef struct sheaf_cursor {
    sheaf_input in;
    sheaf_family family;
    sheaf_cloud_options options;
    int64_t count, next;        /* The file's points, and those that have been passed. */
    uint8_t record[UINT16_MAX]; /* The latest point, little-endian. */
    size_t size;
    int attribute_count;
    sheaf_attribute attributes[SHEAF_MAX_PROPERTIES];
    const sheaf_attribute *intensity, *colour[3]; /* NULL if the file has none. */
    struct {
        uint8_t header[UINT16_MAX];
        size_t header_size;
        int format;
        uint64_t points_start, mislabelled;
        bool marked; /* It has sheaf's record of the points that are not finite. */
        sheaf_las_descriptors descriptors;
        sheaf_laz_reader laz;
    } las;
    struct {
        sheaf_schema schema;
        sheaf_words words;
        sheaf_marks marks;
        uint64_t header_end;
    } ply;
} sheaf_cursor;

/* `options` are those that the file was read with. The caller closes *cursor, after a failure too.
 */
sheaf_status sheaf_cursor_open(const char *path, const sheaf_cloud_options *options,
                               sheaf_error *error, sheaf_cursor **cursor);
void sheaf_cursor_close(sheaf_cursor *cursor);

/* Moves to the next point of the options' classes, unless there is none. */
sheaf_status sheaf_cursor_next(sheaf_cursor *cursor, bool *found);

/* Whatever the letter case and underscores. NULL if no attribute that is one number has the name.
 */
const sheaf_attribute *sheaf_cursor_find(const sheaf_cursor *cursor, const char *name);

/* In the latest point. Zero if the attribute is NULL. */
double sheaf_cursor_value(const sheaf_cursor *cursor, const sheaf_attribute *attribute);

/* What each family provides. */
sheaf_status sheaf_las_cursor_open(sheaf_cursor *cursor);
sheaf_status sheaf_las_cursor_read(sheaf_cursor *cursor);
sheaf_status sheaf_ply_cursor_open(sheaf_cursor *cursor);
sheaf_status sheaf_ply_cursor_read(sheaf_cursor *cursor);

/* Lists the attributes of the cursor's point format. */
void sheaf_las_name_standard(sheaf_cursor *cursor);

/* Replaces the cloud's points, which were read from `path`, with one of their attributes. */
sheaf_status sheaf_cloud_take_attribute(sheaf_cloud *cloud, const char *path, const char *name,
                                        sheaf_error *error);

#endif
