/* Binary PLY in the machine's byte order: a vertex for each point, with the result's fields as
 * properties after x, y and z. */
#include "output/formats.h"
#include "output/output.h"

#include <endian.h>
#include <inttypes.h>
#include <string.h>

enum { AXES = 3 }; /* Readers expect all three, so a flat cloud gets zeros. */

/* PLY has no 64-bit integer, so a count or a label is an int. */
static const char *type_name(const field *f) {
    return ARRAY_KINDS[f->array].kind == 'f' ? "double" : "int";
}

static outcome write_header(const result *r) {
    field fields[MAX_FIELDS];
    int count = list_fields(r, fields);
    char header[256 + MAX_FIELDS * (sizeof "property double \n" + sizeof fields->name)];
    char *at = header;
    at += sprintf(at, "ply\nformat binary_%s_endian 1.0\nelement vertex %" PRId64 "\n",
                  BYTE_ORDER == BIG_ENDIAN ? "big" : "little", r->rows);
    for (int axis = 0; axis < AXES; axis++)
        at += sprintf(at, "property %s %c\n",
                      r->coordinates.type == SHEAF_FLOAT32 ? "float" : "double", 'x' + axis);
    for (int i = 0; i < count; i++)
        at += sprintf(at, "property %s %s\n", type_name(&fields[i]), fields[i].name);
    at = stpcpy(at, "end_header\n");
    return output_write(WHOLE_FILE, header, (size_t)(at - header));
}

static outcome write_vertex(const result *r, const field *fields, int count, int64_t point) {
    char record[(AXES + MAX_FIELDS) * sizeof(double)], *at = record;
    for (int axis = 0; axis < AXES; axis++) {
        double value = coordinate(&r->coordinates, point, axis);
        at = r->coordinates.type == SHEAF_FLOAT32
                 ? mempcpy(at, &(float){(float)value}, sizeof(float))
                 : mempcpy(at, &value, sizeof value);
    }
    for (const field *f = fields; f < fields + count; f++) {
        const void *value = field_value(f, r->values[f->array], point);
        if (ARRAY_KINDS[f->array].kind == 'f' || ARRAY_KINDS[f->array].size == sizeof(int32_t)) {
            at = mempcpy(at, value, ARRAY_KINDS[f->array].size);
            continue;
        }
        int64_t whole = *(const int64_t *)value;
        if (whole > INT32_MAX)
            return FAIL("-o: a %s of %" PRId64 " is more than PLY can hold", f->name, whole);
        at = mempcpy(at, &(int32_t){(int32_t)whole}, sizeof(int32_t));
    }
    return output_write(WHOLE_FILE, record, (size_t)(at - record));
}

static outcome write_table(const result *r) {
    field fields[MAX_FIELDS];
    int count = list_fields(r, fields);
    for (int64_t point = 0; point < r->rows; point++)
        TRY(write_vertex(r, fields, count, point));
    return DONE;
}

const output_format PLY_FORMAT = {.extension = ".ply",
                                  .has_coordinates = true,
                                  .begin_table = write_header,
                                  .write_table = write_table};
