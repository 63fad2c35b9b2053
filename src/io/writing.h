/* A file that is being written, and the points that go into it. */
#ifndef SHEAF_IO_WRITING_H
#define SHEAF_IO_WRITING_H

#include "io/cursor.h"

typedef struct sheaf_replacement {
    sheaf_write_field field;
    int attribute;
} sheaf_replacement;

typedef struct sheaf_writing {
    FILE *file; /* NULL if the options are only to be checked. */
    sheaf_error *error;
    sheaf_write_options options;
    sheaf_cloud_options reading;
    sheaf_cursor *first; /* The first source, for its header. NULL if that has no attributes. */
    bool copies;         /* The sources are of the file's own family, and keep all attributes. */
    sheaf_cursor *blank; /* Names the attributes of a LAS that is no copy. Otherwise NULL. */
    /* The caller's fields, parted. The options have only those that are added. */
    sheaf_write_field *added;
    sheaf_replacement *replacements;
    int replacement_count;
} sheaf_writing;

static inline bool sheaf_writing_keeps(const sheaf_writing *w, int64_t point) {
    return !w->options.keep || w->options.keep[point];
}

/* Gives whether the point is finite. Axes that the cloud lacks are zero. */
bool sheaf_writing_point(const sheaf_writing *w, int64_t point, double xyz[SHEAF_AXES]);

/* Where a field has its value for the point, in the machine's byte order. */
const uint8_t *sheaf_field_value(const sheaf_write_field *field, int64_t point);

static inline size_t sheaf_field_size(const sheaf_write_field *field) {
    return field->type == SHEAF_INT32 ? sizeof(int32_t) : sizeof(int64_t);
}

double sheaf_field_number(const sheaf_write_field *field, int64_t point);

/* Parts the fields, once the first source is open. The caller frees what this allocates. */
sheaf_status sheaf_writing_part_fields(sheaf_writing *w);

/* Puts the point's replacements in a record, whose attributes `layout` locates. */
sheaf_status sheaf_writing_replace(const sheaf_writing *w, const sheaf_cursor *layout,
                                   int64_t point, uint8_t *record);

/* `source` is at the point's record, or is NULL if there is none. */
typedef sheaf_status sheaf_point_visitor(void *data, const sheaf_cursor *source, int64_t point);

/* Visits the points that are kept, in order. */
sheaf_status sheaf_writing_each(const sheaf_writing *w, sheaf_point_visitor *visit, void *data);

/* The greatest colour and intensity of the sources, in kept points and others alike. Files do not
 * say whether theirs end at 1, at 255 or at 65,535. */
typedef struct sheaf_brightest {
    double colour, intensity;
} sheaf_brightest;

sheaf_status sheaf_writing_brightest(const sheaf_writing *w, sheaf_brightest *brightest);

static inline bool sheaf_writing_has_colour(const sheaf_writing *w) {
    return w->first && w->first->colour[0] && w->first->colour[1] && w->first->colour[2];
}

/* Refuses with the cause in errno, which it leaves as it is. */
sheaf_status sheaf_writing_failure(const sheaf_writing *w);
sheaf_status sheaf_writing_put(const sheaf_writing *w, const void *bytes, size_t count);

/* Each format's writer. */
sheaf_status sheaf_write_las(const sheaf_writing *w);
sheaf_status sheaf_write_ply(const sheaf_writing *w);

/* Refuses a later LAS source whose records cannot go under the first one's header. */
sheaf_status sheaf_las_check_tile(const sheaf_cursor *first, const sheaf_cursor *tile);

#endif
