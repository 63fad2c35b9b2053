/* LAS, by the library's writer. A LAS or LAZ source is copied, with the fields added. */
#include "output/formats.h"
#include "output/output.h"

#include <sheaf/io.h>

#include <errno.h>
#include <string.h>

static bool comes_from_las(const result *r) {
    return strncmp(r->source_format, "LAS", 3) == 0 || strncmp(r->source_format, "LAZ", 3) == 0;
}

static outcome check(const result *r) {
    sheaf_error error;
    if (!comes_from_las(r) && sheaf_las_check(r->coordinates, &error))
        return FAIL("%s: %s", r->source, error.message);
    return DONE;
}

static outcome write_table(const result *r) {
    field fields[MAX_FIELDS];
    sheaf_las_field extra[MAX_FIELDS];
    int count = list_fields(r, fields);
    for (int i = 0; i < count; i++) {
        const field *f = &fields[i];
        const array_kind *array = &ARRAY_KINDS[f->array];
        extra[i] =
            (sheaf_las_field){.name = f->name,
                              .type = array->kind == 'f' ? SHEAF_FLOAT64
                                      : array->size == 4 ? SHEAF_INT32
                                                         : SHEAF_INT64,
                              .values = r->rows ? field_value(f, r->values[f->array], 0) : NULL,
                              .stride = (int64_t)item_size(f->array, r->dims)};
    }
    FILE *stream = NULL;
    TRY(output_stream(WHOLE_FILE, &stream));
    sheaf_error error;
    sheaf_las_options options =
        SHEAF_LAS(.points = r->coordinates, .source = comes_from_las(r) ? r->source : NULL,
                  .fields = extra, .field_count = count);
    if (!sheaf_las_write(stream, &options, &error))
        return DONE;
    return ferror(stream) ? output_failure(WHOLE_FILE, errno) : FAIL("%s", error.message);
}

const output_format LAS_FORMAT = {
    .extension = ".las", .has_coordinates = true, .check = check, .write_table = write_table};
