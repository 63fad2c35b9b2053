/* Little-endian PLY: a vertex for each point, with x, y and z, the caller's fields, and then what
 * the source has besides. That is every property of a PLY, or the colour and intensity of a LAS. */
#include "io/ply/ply.h"
#include "io/writing.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

typedef struct ply_writer {
    const sheaf_writing *w;
    sheaf_scalar coordinates;
    int colour_shift; /* Viewers expect colours of 8 bits, and LAS should have 16. */
} ply_writer;

static const char *type_name(sheaf_scalar scalar) {
    const sheaf_scalar_name *type = SHEAF_PLY_TYPES;
    while (type->scalar != scalar)
        type++;
    return type->name;
}

/* PLY itself has no 64-bit integer. */
static sheaf_scalar scalar_of(const sheaf_write_field *f) {
    return f->type == SHEAF_FLOAT64 ? SHEAF_F64 : SHEAF_I32;
}

static bool is_coordinate(const sheaf_cursor *source, int attribute) {
    return source->ply.schema.vertex->first[attribute].axis != SHEAF_NO_AXIS;
}

static bool is_field(const sheaf_writing *w, const char *name) {
    for (int32_t i = 0; i < w->options.field_count; i++)
        if (strcasecmp(w->options.fields[i].name, name) == 0)
            return true;
    return false;
}

/* Viewers know normals by their names, so it is the source's property that makes way. */
static void declare_attribute(const sheaf_writing *w, const sheaf_attribute *a) {
    char name[SHEAF_MAX_PROPERTY_NAME + 16];
    snprintf(name, sizeof name, "%s", a->name);
    for (int n = 2; is_field(w, name) || (n > 2 && sheaf_cursor_find(w->first, name)); n++)
        snprintf(name, sizeof name, "%s_%d", a->name, n);
    fputs("property ", w->file);
    if (a->length)
        fprintf(w->file, "list %s ", type_name(a->length));
    fprintf(w->file, "%s %s\n", type_name(a->scalar), name);
}

/* A PLY can give its coordinate system and its credit nowhere else. */
static sheaf_status copy_comments(const sheaf_writing *w) {
    sheaf_input *in = &w->first->in;
    for (uint64_t at = 0, end = w->first->ply.header_end, length; at < end; at += length + 1) {
        uint64_t most = end - at < SHEAF_INPUT_BUFFER ? end - at : SHEAF_INPUT_BUFFER;
        SHEAF_TRY(sheaf_input_need_at(in, at, most, "the header"));
        const char *line = (const char *)in->next;
        for (length = 0; length < most && line[length] != '\n' && line[length] != '\r';)
            length++;
        if (length > 8 && (memcmp(line, "comment ", 8) == 0 || memcmp(line, "obj_info ", 9) == 0))
            fprintf(w->file, "%.*s\n", (int)length, line);
    }
    return SHEAF_OK;
}

static sheaf_status write_header(const ply_writer *p) {
    const sheaf_writing *w = p->w;
    int64_t count = 0;
    for (int64_t i = 0; i < w->options.points.count; i++)
        count += sheaf_writing_keeps(w, i);
    fputs("ply\nformat binary_little_endian 1.0\n", w->file);
    if (w->copies)
        SHEAF_TRY(copy_comments(w));
    fprintf(w->file, "element vertex %" PRId64 "\n", count);
    /* Readers expect all three, so a flat cloud gets zeros. */
    for (int axis = 0; axis < SHEAF_AXES; axis++)
        fprintf(w->file, "property %s %c\n", type_name(p->coordinates), 'x' + axis);
    for (int32_t i = 0; i < w->options.field_count; i++)
        fprintf(w->file, "property %s %s\n", type_name(scalar_of(&w->options.fields[i])),
                w->options.fields[i].name);
    for (int i = 0; w->copies && i < w->first->attribute_count; i++)
        if (!is_coordinate(w->first, i))
            declare_attribute(w, &w->first->attributes[i]);
    if (w->first && !w->copies)
        declare_attribute(w, &(sheaf_attribute){.name = "intensity", .scalar = SHEAF_U16});
    for (int i = 0; i < 3 && !w->copies && sheaf_writing_has_colour(w); i++) {
        sheaf_attribute colour = *w->first->colour[i];
        colour.scalar = SHEAF_U8;
        declare_attribute(w, &colour);
    }
    fputs("end_header\n", w->file);
    return ferror(w->file) ? sheaf_writing_failure(w) : SHEAF_OK;
}

static sheaf_status put_number(const sheaf_writing *w, const char *name, sheaf_scalar scalar,
                               double value) {
    uint8_t bytes[sizeof value];
    if (!sheaf_store(bytes, scalar, value))
        return SHEAF_FAIL(w->error, SHEAF_ERROR_LIMIT, "a %s of %.0f is more than PLY can hold",
                          name, value);
    return sheaf_writing_put(w, bytes, sheaf_scalar_size(scalar));
}

static sheaf_status put_attributes(const ply_writer *p, const sheaf_cursor *source) {
    const sheaf_writing *w = p->w;
    if (w->copies) {
        for (int i = 0; i < source->attribute_count; i++)
            if (!is_coordinate(source, i))
                SHEAF_TRY(sheaf_writing_put(w, source->record + source->attributes[i].offset,
                                            source->attributes[i].size));
        return SHEAF_OK;
    }
    SHEAF_TRY(put_number(w, "intensity", SHEAF_U16, sheaf_cursor_value(source, source->intensity)));
    for (int i = 0; i < 3 && sheaf_writing_has_colour(w); i++) {
        double value = sheaf_cursor_value(source, source->colour[i]);
        SHEAF_TRY(put_number(w, "colour", SHEAF_U8, floor(ldexp(value, -p->colour_shift))));
    }
    return SHEAF_OK;
}

static sheaf_status write_vertex(void *data, const sheaf_cursor *source, int64_t point) {
    const ply_writer *p = data;
    const sheaf_writing *w = p->w;
    double xyz[SHEAF_AXES];
    bool finite = sheaf_writing_point(w, point, xyz);
    for (int axis = 0; axis < SHEAF_AXES; axis++) {
        /* The points may be only some of a LAS's columns. */
        if (source && !w->copies && finite && w->reading.columns)
            xyz[axis] = sheaf_cursor_value(source, &source->attributes[axis]);
        SHEAF_TRY(put_number(w, "coordinate", p->coordinates, xyz[axis]));
    }
    for (int32_t i = 0; i < w->options.field_count; i++) {
        const sheaf_write_field *f = &w->options.fields[i];
        SHEAF_TRY(put_number(w, f->name, scalar_of(f), sheaf_field_number(f, point)));
    }
    return source ? put_attributes(p, source) : SHEAF_OK;
}

static sheaf_status check_names(const sheaf_writing *w) {
    for (int32_t i = 0; i < w->options.field_count; i++) {
        const char *name = w->options.fields[i].name;
        bool usable = name[1] || !strchr("xyzXYZ", *name);
        for (const char *c = name; *c; c++)
            usable &= isgraph((unsigned char)*c) != 0;
        for (int32_t earlier = 0; earlier < i; earlier++)
            usable &= strcasecmp(name, w->options.fields[earlier].name) != 0;
        if (!usable)
            return SHEAF_FAIL(w->error, SHEAF_ERROR_ARGUMENT,
                              "in PLY, field %d needs a name of its own, of one word in ASCII", i);
    }
    return SHEAF_OK;
}

sheaf_status sheaf_write_ply(const sheaf_writing *w) {
    ply_writer p = {w, w->options.points.type == SHEAF_FLOAT32 ? SHEAF_F32 : SHEAF_F64, 0};
    SHEAF_TRY(check_names(w));
    if (w->file && w->options.section != SHEAF_SECTION_ROWS)
        SHEAF_TRY(write_header(&p));
    if (!w->file || w->options.section == SHEAF_SECTION_HEADER)
        return SHEAF_OK;
    if (!w->copies && sheaf_writing_has_colour(w)) {
        sheaf_brightest brightest;
        SHEAF_TRY(sheaf_writing_brightest(w, &brightest));
        p.colour_shift = brightest.colour > UINT8_MAX ? 8 : 0;
    }
    return sheaf_writing_each(w, write_vertex, &p);
}
