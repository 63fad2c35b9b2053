/* NumPy's NPY format, versions 1 to 3: a signature, a Python dictionary, then the array. */
#include "io/columns.h"
#include "io/content.h"
#include "io/formats.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    AT_MAJOR = 6,
    AT_MINOR = 7,
    AT_LENGTH = 8,
    MAX_HEADER = 65535,
    /* No more rows than this, with more columns than this, is a cloud stored on its side. */
    FEW = 16,
    WORD = 32
};

static const sheaf_scalar_name TYPES[] = {
    {"f2", SHEAF_F16}, {"f4", SHEAF_F32}, {"f8", SHEAF_F64}, {"i1", SHEAF_I8},
    {"i2", SHEAF_I16}, {"i4", SHEAF_I32}, {"i8", SHEAF_I64}, {"u1", SHEAF_U8},
    {"u2", SHEAF_U16}, {"u4", SHEAF_U32}, {"u8", SHEAF_U64}, {NULL, SHEAF_SCALAR_NONE}};

/* The fields of a structured array. Their names point into the input's buffer. */
typedef struct record {
    sheaf_row names;
    sheaf_field fields[SHEAF_MAX_COLUMNS]; /* With no scalar, unless it is one plain number. */
    bool big_endian[SHEAF_MAX_COLUMNS];
    uint64_t size;
} record;

typedef struct array {
    char type[WORD];
    record record;
    bool structured, fortran_order;
    int rank;
    uint64_t rows, columns;
} array;

/* The unread part of the dictionary. Each take_ function consumes its item if that comes next. */
typedef struct cursor {
    const unsigned char *at, *end;
} cursor;

static bool take(cursor *c, const char *text) {
    while (c->at < c->end && isspace(*c->at))
        c->at++;
    size_t length = strlen(text);
    if ((size_t)(c->end - c->at) < length || memcmp(c->at, text, length) != 0)
        return false;
    c->at += length;
    return true;
}

static bool take_quoted(cursor *c, sheaf_span *text) {
    if (!take(c, "'") && !take(c, "\""))
        return false;
    const unsigned char *close = memchr(c->at, c->at[-1], (size_t)(c->end - c->at));
    if (!close)
        return false;
    *text = (sheaf_span){c->at, close};
    c->at = close + 1;
    return true;
}

static bool take_string(cursor *c, char text[WORD]) {
    sheaf_span quoted;
    if (!take_quoted(c, &quoted))
        return false;
    snprintf(text, WORD, "%.*s", (int)(quoted.end - quoted.at), (const char *)quoted.at);
    return true;
}

static bool take_size(cursor *c, uint64_t *size) {
    take(c, "");
    const unsigned char *start = c->at;
    for (*size = 0; c->at < c->end && isdigit(*c->at); c->at++)
        if (__builtin_mul_overflow(*size, 10, size) ||
            __builtin_add_overflow(*size, *c->at - '0', size))
            return false;
    if (c->at == start)
        return false;
    take(c, "L"); /* Python 2 wrote long integers so. */
    return true;
}

/* After an item of a tuple or dictionary comes a comma, the `close`, or both. */
static bool take_separator(cursor *c, const char *close) {
    cursor ahead = *c;
    return take(c, ",") || take(&ahead, close);
}

static bool take_shape(cursor *c, array *a) {
    if (!take(c, "("))
        return false;
    a->columns = 1;
    for (a->rank = 0; !take(c, ")"); a->rank++)
        if (!take_size(c, a->rank ? &a->columns : &a->rows) || !take_separator(c, ")"))
            return false;
    return true;
}

static const char *type_code(const char *type) {
    return type + (strspn(type, "<>|=") > 0);
}

/* In NumPy "U4" is text, so unlike in other formats the letter's case matters. */
static sheaf_scalar scalar_of(const char *type) {
    const char *code = type_code(type);
    return islower((unsigned char)*code) ? sheaf_scalar_find(TYPES, code) : SHEAF_SCALAR_NONE;
}

static bool is_big_endian(const char *type) {
    return *type == '>' || (*type != '<' && BYTE_ORDER == BIG_ENDIAN);
}

/* Multiplies a field's bytes by the shape that may follow its type. */
static bool take_field_shape(cursor *c, uint64_t *bytes) {
    if (!take(c, ",") || !take(c, "("))
        return true;
    for (uint64_t length = 0; !take(c, ")");)
        if (!take_size(c, &length) || __builtin_mul_overflow(*bytes, length, bytes) ||
            !take_separator(c, ")"))
            return false;
    return true;
}

/* (name, type) or (name, type, shape). Padding is a field with no name. An object has no size. */
static bool take_field(cursor *c, record *r) {
    sheaf_span name;
    char type[WORD];
    if (!take(c, "(") || !take_quoted(c, &name) || !take(c, ",") || !take_string(c, type))
        return false;
    const char *code = type_code(type);
    uint64_t item = *code ? (uint32_t)strtoul(code + 1, NULL, 10) : 0;
    uint64_t bytes = *code == 'U' ? 4 * item : item;
    if (!item || !take_field_shape(c, &bytes) || !take(c, ")") || bytes > UINT32_MAX ||
        r->names.filled == SHEAF_MAX_COLUMNS)
        return false;
    int i = r->names.filled;
    r->names.cells[i] = name;
    r->fields[i] = (sheaf_field){.scalar = bytes == item ? scalar_of(type) : SHEAF_SCALAR_NONE,
                                 .offset = r->size};
    r->big_endian[i] = is_big_endian(type);
    r->names.count = r->names.filled += !sheaf_span_is_empty(name);
    r->size += bytes;
    return true;
}

static bool take_fields(cursor *c, record *r) {
    while (!take(c, "]"))
        if (!take_field(c, r) || !take_separator(c, "]"))
            return false;
    return true;
}

static bool take_dictionary(cursor *c, array *a) {
    bool has_type = false, has_order = false, has_shape = false;
    if (!take(c, "{"))
        return false;
    while (!take(c, "}")) {
        char key[WORD];
        bool taken = false;
        if (!take_string(c, key) || !take(c, ":"))
            return false;
        if (strcmp(key, "descr") == 0) {
            a->structured = take(c, "[");
            taken = has_type = a->structured ? take_fields(c, &a->record) : take_string(c, a->type);
        } else if (strcmp(key, "fortran_order") == 0) {
            a->fortran_order = take(c, "True");
            taken = has_order = a->fortran_order || take(c, "False");
        } else if (strcmp(key, "shape") == 0) {
            taken = has_shape = take_shape(c, a);
        }
        if (!taken || !take_separator(c, "}"))
            return false;
    }
    return has_type && has_order && has_shape;
}

static sheaf_status read_header(sheaf_input *in, array *a) {
    SHEAF_TRY(sheaf_input_need(in, AT_LENGTH, "the header"));
    int major = in->next[AT_MAJOR], minor = in->next[AT_MINOR];
    if (major < 1 || major > 3 || minor != 0)
        return SHEAF_MALFORMED(in, "is NPY %d.%d; sheaf reads 1.0, 2.0 and 3.0", major, minor);
    size_t width = major == 1 ? 2 : 4;
    SHEAF_TRY(sheaf_input_need(in, AT_LENGTH + width, "the header"));
    size_t length = sheaf_load_bits(in->next + AT_LENGTH, width, false);
    in->next += AT_LENGTH + width;
    if (length > MAX_HEADER)
        return SHEAF_REFUSE(in, SHEAF_ERROR_LIMIT, "the header has %zu bytes; the limit is %d",
                            length, MAX_HEADER);
    SHEAF_TRY(sheaf_input_need(in, length, "the header"));

    cursor c = {in->next, in->next + length};
    in->next += length;
    if (take_dictionary(&c, a))
        return SHEAF_OK;
    if (a->structured)
        return SHEAF_MALFORMED(in, "the structured array is malformed, or has objects, titles or "
                                   "nested fields: save x, y and z as plain fields");
    return SHEAF_MALFORMED(in, "the header is not a dictionary of descr, fortran_order and shape");
}

static sheaf_status check_shape(const sheaf_input *in, const array *a, bool chosen) {
    if (a->rank < 1 || a->rank > 2)
        return SHEAF_MALFORMED(in,
                               "the array has %d dimensions; its shape must be (points,) or "
                               "(points, columns)",
                               a->rank);
    if (a->columns == 0)
        return SHEAF_MALFORMED(in, "the array has no columns");
    if (!chosen && a->rows > 0 && a->rows <= FEW && a->columns > FEW)
        return SHEAF_MALFORMED(in,
                               "shape (%" PRIu64 ", %" PRIu64 ") looks transposed: save one "
                               "point a row, or give --columns if it has that",
                               a->rows, a->columns);
    if (a->columns > SHEAF_MAX_COLUMNS)
        return SHEAF_REFUSE(in, SHEAF_ERROR_LIMIT,
                            "the array has %" PRIu64 " columns; the limit is %d", a->columns,
                            SHEAF_MAX_COLUMNS);
    return SHEAF_OK;
}

static sheaf_status read_values(sheaf_input *in, const array *a, sheaf_scalar scalar,
                                const sheaf_columns *columns, sheaf_cloud *cloud) {
    sheaf_layout row = sheaf_columns_layout(columns, (int)a->columns, scalar);
    row.big_endian = is_big_endian(a->type);
    return a->fortran_order ? sheaf_read_planes(in, &row, cloud)
                            : sheaf_read_records(in, &row, cloud);
}

static sheaf_status choose_fields(const sheaf_input *in, const record *r, sheaf_cloud *cloud,
                                  sheaf_columns *columns) {
    sheaf_columns wanted;
    SHEAF_TRY(sheaf_columns_parse(in, cloud, &wanted));
    bool numbered = wanted.count && !wanted.by_name;
    if (numbered || !sheaf_columns_find(&r->names, &wanted, cloud->table_width, columns)) {
        if (!wanted.by_name)
            SHEAF_TRY(sheaf_columns_choose(in, cloud, r->names.filled, columns));
        if (wanted.by_name || !(numbered || cloud->table_width == 1 ||
                                sheaf_names_are_placeholders(&r->names, columns)))
            return SHEAF_MALFORMED(
                in, "no fields of the structured array are named %.100s: check --columns",
                wanted.by_name ? cloud->options.columns : "for the axes");
    }
    if (columns->twice || sheaf_columns_last(columns) >= r->names.filled)
        return SHEAF_MALFORMED(
            in, "the names of the fields do not give one for each axis: give --columns by number");
    for (int i = 0; !wanted.count && columns->by_name && !cloud->table_width &&
                    columns->count < SHEAF_AXES && i < r->names.filled;
         i++)
        if (sheaf_name_suggests_z(r->names.cells[i]))
            return SHEAF_MALFORMED(in, "no field is named z, but '%.*s' could be: give --columns",
                                   SHEAF_QUOTE(r->names.cells[i]));
    return sheaf_columns_accept(in, cloud, columns, &r->names);
}

static sheaf_status read_structured(sheaf_input *in, const array *a, sheaf_cloud *cloud) {
    const record *r = &a->record;
    if (a->rank != 1 || !r->names.filled)
        return SHEAF_MALFORMED(in, "a structured array must have fields, and the shape (points,)");
    if (r->size > SHEAF_INPUT_BUFFER)
        return SHEAF_REFUSE(in, SHEAF_ERROR_LIMIT,
                            "a record has %" PRIu64 " bytes; the limit is %d", r->size,
                            SHEAF_INPUT_BUFFER);
    sheaf_columns columns;
    SHEAF_TRY(choose_fields(in, r, cloud, &columns));
    sheaf_layout layout = {.size = r->size, .big_endian = r->big_endian[columns.at[0]]};
    sheaf_type type = cloud->table_width ? SHEAF_FLOAT64 : SHEAF_FLOAT32;
    for (int axis = 0; axis < columns.count; axis++) {
        int i = columns.at[axis];
        layout.axes[axis] = r->fields[i];
        if (!r->fields[i].scalar || r->big_endian[i] != layout.big_endian)
            return SHEAF_MALFORMED(
                in, "the field '%.*s' is not one float or integer, in the byte order of the others",
                SHEAF_QUOTE(r->names.cells[i]));
        if (sheaf_scalar_type(r->fields[i].scalar) == SHEAF_FLOAT64)
            type = SHEAF_FLOAT64;
    }
    SHEAF_NAME_FORMAT(cloud, "NPY, structured");
    SHEAF_TRY(sheaf_input_promise(in, a->rows, r->size, sheaf_input_left(in), "points"));
    SHEAF_TRY(sheaf_cloud_allocate(cloud, in, a->rows, columns.count, type));
    return sheaf_read_records(in, &layout, cloud);
}

static sheaf_status read_plain(sheaf_input *in, const array *a, sheaf_cloud *cloud) {
    const char *code = type_code(a->type);
    sheaf_scalar scalar = scalar_of(a->type);
    if (!scalar)
        return SHEAF_MALFORMED(in, "dtype '%s' is not float16, float32, float64 or an integer",
                               a->type);
    SHEAF_TRY(check_shape(in, a, cloud->options.columns));
    sheaf_columns columns;
    SHEAF_TRY(sheaf_columns_choose(in, cloud, (int)a->columns, &columns));
    SHEAF_NAME_FORMAT(cloud, "NPY, %s%zu",
                      *code == 'f'   ? "float"
                      : *code == 'i' ? "int"
                                     : "uint",
                      8 * sheaf_scalar_size(scalar));

    SHEAF_TRY(sheaf_input_promise(in, a->rows, a->columns * sheaf_scalar_size(scalar),
                                  sheaf_input_left(in), "points"));
    SHEAF_TRY(sheaf_cloud_allocate(cloud, in, a->rows, columns.count,
                                   cloud->table_width ? SHEAF_FLOAT64 : sheaf_scalar_type(scalar)));
    return read_values(in, a, scalar, &columns, cloud);
}

static sheaf_status read_array(sheaf_input *in, array *a, sheaf_cloud *cloud) {
    SHEAF_TRY(read_header(in, a));
    SHEAF_TRY(a->structured ? read_structured(in, a, cloud) : read_plain(in, a, cloud));
    return sheaf_input_end(in, "its shape is wrong, or several arrays were saved in one file");
}

sheaf_status sheaf_read_npy(sheaf_input *in, sheaf_cloud *cloud) {
    if (!sheaf_content_starts(in, "\x93NUMPY"))
        return sheaf_content_refuse(in, "NPY", sheaf_content_name(in));
    array *a = calloc(1, sizeof *a);
    if (!a)
        return SHEAF_OUT_OF_MEMORY(in, sizeof *a);
    sheaf_status status = read_array(in, a, cloud);
    free(a);
    return status;
}
