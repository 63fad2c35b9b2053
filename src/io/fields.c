/* The caller's fields, each of which is added to the points or takes an attribute's place. */
#include "io/las/layout.h"
#include "io/writing.h"

#include <stdlib.h>

const uint8_t *sheaf_field_value(const sheaf_write_field *field, int64_t point) {
    int64_t stride = field->stride ? field->stride : (int64_t)sheaf_field_size(field);
    return (const uint8_t *)field->values + point * stride;
}

double sheaf_field_number(const sheaf_write_field *field, int64_t point) {
    sheaf_scalar scalar = field->type == SHEAF_FLOAT64 ? SHEAF_F64
                          : field->type == SHEAF_INT64 ? SHEAF_I64
                                                       : SHEAF_I32;
    return sheaf_load(sheaf_field_value(field, point), scalar, BYTE_ORDER == BIG_ENDIAN);
}

/* Gives -1 if the field is to be added. */
static int find_replaced(const sheaf_cursor *layout, const sheaf_write_field *field) {
    const sheaf_attribute *a =
        layout && field->replaces ? sheaf_cursor_find(layout, field->name) : NULL;
    if (!a || (!a->name[1] && strchr("xyzXYZ", *a->name)))
        return -1;
    return (int)(a - layout->attributes);
}

sheaf_status sheaf_writing_part_fields(sheaf_writing *w) {
    sheaf_write_options *o = &w->options;
    bool new_las = !w->copies && o->format != SHEAF_FILE_PLY;
    w->added = calloc((size_t)o->field_count + 1, sizeof *w->added);
    w->replacements = calloc((size_t)o->field_count + 1, sizeof *w->replacements);
    w->blank = new_las ? calloc(1, sizeof *w->blank) : NULL;
    if (!w->added || !w->replacements || (new_las && !w->blank))
        return SHEAF_FAIL(w->error, SHEAF_ERROR_MEMORY, "out of memory for the fields");
    if (new_las) {
        w->blank->las.format = FIRST_WIDE_FORMAT + sheaf_writing_has_colour(w);
        sheaf_las_name_standard(w->blank);
    }
    int32_t added = 0;
    for (int32_t i = 0; i < o->field_count; i++) {
        int attribute = find_replaced(w->copies ? w->first : w->blank, &o->fields[i]);
        if (attribute < 0)
            w->added[added++] = o->fields[i];
        else
            w->replacements[w->replacement_count++] = (sheaf_replacement){o->fields[i], attribute};
    }
    o->fields = w->added;
    o->field_count = added;
    return SHEAF_OK;
}

/* Gives whether it fits. */
static bool store_attribute(uint8_t *record, const sheaf_attribute *a, double value) {
    uint8_t *at = record + a->offset;
    value = (value - a->shift) / a->scale;
    if (!sheaf_scalar_is_float(a->scalar))
        value = round(value);
    if (!a->mask)
        return sheaf_store(at, a->scalar, value);
    int low = __builtin_ctz(a->mask);
    if (!(value >= 0 && value <= a->mask >> low))
        return false;
    *at = (uint8_t)((*at & ~a->mask) | (int)value << low);
    return true;
}

sheaf_status sheaf_writing_replace(const sheaf_writing *w, const sheaf_cursor *layout,
                                   int64_t point, uint8_t *record) {
    for (int i = 0; i < w->replacement_count; i++) {
        const sheaf_replacement *r = &w->replacements[i];
        double value = sheaf_field_number(&r->field, point);
        if (!isnan(value) && !store_attribute(record, &layout->attributes[r->attribute], value))
            return SHEAF_FAIL(w->error, SHEAF_ERROR_LIMIT,
                              "%s is %g, which the points' own attribute of that name cannot hold: "
                              "save in another format",
                              r->field.name, value);
    }
    return SHEAF_OK;
}
