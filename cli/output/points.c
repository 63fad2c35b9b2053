/* LAS, LAZ and PLY, by the library's writers: the points that are kept, with their source's
 * attributes and the result's fields. */
#include "output/formats.h"
#include "output/output.h"

#include <sheaf/io.h>

#include <errno.h>

typedef struct point_file {
    field fields[MAX_FIELDS];
    sheaf_write_field added[MAX_FIELDS];
    sheaf_write_options options;
} point_file;

static void describe_file(const result *r, sheaf_file_format format, point_file *file) {
    int count = list_fields(r, file->fields);
    for (int i = 0; i < count; i++) {
        const field *f = &file->fields[i];
        const array_kind *array = &ARRAY_KINDS[f->array];
        const void *values = r->values[f->array];
        file->added[i] = (sheaf_write_field){.name = f->name,
                                             .type = array->kind == 'f' ? SHEAF_FLOAT64
                                                     : array->size == 4 ? SHEAF_INT32
                                                                        : SHEAF_INT64,
                                             .values = values ? field_value(f, values, 0) : NULL,
                                             .stride = (int64_t)item_size(f->array, r->dims),
                                             .replaces = f->array == CARRIED};
    }
    file->options = SHEAF_WRITE(.format = format, .points = r->coordinates, .keep = r->keep,
                                .sources = r->sources, .source_count = r->source_count,
                                .reading = r->reading, .fields = file->added, .field_count = count);
}

static outcome refuse(const result *r, sheaf_status status, const sheaf_error *error) {
    return status == SHEAF_ERROR_LIMIT ? FAIL("%s: %s", r->source, error->message)
                                       : FAIL("%s", error->message);
}

static outcome check(const result *r, sheaf_file_format format) {
    point_file file;
    describe_file(r, format, &file);
    file.options.field_count = 0; /* They have no values yet. */
    sheaf_error error;
    sheaf_status status = sheaf_cloud_check_write(&file.options, &error);
    /* A point that is too far for LAS may be one that the search leaves out. */
    if (!status || (status == SHEAF_ERROR_LIMIT && r->subset))
        return DONE;
    return refuse(r, status, &error);
}

static outcome write_file(const result *r, sheaf_file_format format) {
    point_file file;
    describe_file(r, format, &file);
    FILE *stream = NULL;
    TRY(output_stream(WHOLE_FILE, &stream));
    sheaf_error error;
    sheaf_status status = sheaf_cloud_write(stream, &file.options, &error);
    if (!status)
        return DONE;
    return ferror(stream) ? output_failure(WHOLE_FILE, errno) : refuse(r, status, &error);
}

static outcome check_las(const result *r) {
    return check(r, SHEAF_FILE_LAS);
}

static outcome write_las(const result *r) {
    return write_file(r, SHEAF_FILE_LAS);
}

const output_format LAS_FORMAT = {
    .extension = ".las", .has_coordinates = true, .check = check_las, .write_table = write_las};

static outcome check_laz(const result *r) {
    return check(r, SHEAF_FILE_LAZ);
}

static outcome write_laz(const result *r) {
    return write_file(r, SHEAF_FILE_LAZ);
}

const output_format LAZ_FORMAT = {
    .extension = ".laz", .has_coordinates = true, .check = check_laz, .write_table = write_laz};

/* `data` is the outcome so far. */
static ssize_t pass_on(void *data, const char *bytes, size_t count) {
    outcome *written = data;
    if (*written == DONE)
        *written = output_write(WHOLE_FILE, bytes, count);
    return *written == DONE ? (ssize_t)count : 0;
}

/* It goes through output_write, by which ranks measure their slices. */
static outcome write_ply_section(const result *r, sheaf_section section) {
    point_file file;
    describe_file(r, SHEAF_FILE_PLY, &file);
    file.options.section = section;
    file.options.points.count = r->rows;
    /* The header of a whole cloud may come from a rank that has none of it. */
    if (!file.options.points.data)
        file.options.points.data = r;
    outcome written = DONE;
    FILE *stream = fopencookie(&written, "w", (cookie_io_functions_t){.write = pass_on});
    if (!stream)
        return output_failure(WHOLE_FILE, errno);
    sheaf_error error;
    sheaf_status status = sheaf_cloud_write(stream, &file.options, &error);
    fclose(stream);
    return written == DONE && status ? FAIL("-o: %s", error.message) : written;
}

static outcome check_ply(const result *r) {
    return check(r, SHEAF_FILE_PLY);
}

static outcome begin_ply(const result *r) {
    return write_ply_section(r, SHEAF_SECTION_HEADER);
}

static outcome write_ply(const result *r) {
    return write_ply_section(r, SHEAF_SECTION_ROWS);
}

const output_format PLY_FORMAT = {.extension = ".ply",
                                  .has_coordinates = true,
                                  .check = check_ply,
                                  .begin_table = begin_ply,
                                  .write_table = write_ply};
