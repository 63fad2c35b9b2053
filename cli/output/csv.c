/* CSV with a header: a line for each entry of the rows, or for each point, box, bin or
 * padded row. It holds only numbers and fixed names, so nothing needs quotes, and every number
 * reads back exactly. */
#include "decimal.h"
#include "output/formats.h"
#include "output/output.h"
#include "output/padding.h"
#include "report.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MAX_COLUMNS = 3 + MAX_FIELDS, MAX_REAL = sizeof "-1.2345678901234567e-100" - 1 };

enum { LINE_ROOM = MAX_COLUMNS * (DECIMAL_ROOM + 1), BATCH = 16 << 10 };

/* Lines on their way to the file. Each `put` adds a cell and a comma. */
typedef struct lines {
    size_t length;
    char text[BATCH + LINE_ROOM];
} lines;

static void end_cell(lines *l, char *end) {
    *end = ',';
    l->length = (size_t)(end + 1 - l->text);
}

static void put_text(lines *l, const char *text) {
    end_cell(l, stpcpy(l->text + l->length, text));
}

static void put_whole(lines *l, int64_t value) {
    end_cell(l, decimal_whole(l->text + l->length, value));
}

static void put_real(lines *l, double value, int digits) {
    end_cell(l, decimal_real(l->text + l->length, value, digits));
}

static void put_field(lines *l, const field *f, const void *values, int64_t item) {
    const array_kind *array = &ARRAY_KINDS[f->array];
    const void *value = field_value(f, values, item);
    if (array->kind == 'i')
        put_whole(l, array->size == 4 ? *(const int32_t *)value : *(const int64_t *)value);
    else if (array->size == sizeof(float))
        put_real(l, *(const float *)value, FLT_DECIMAL_DIG);
    else if (f->array == EDGES || isnan(*(const double *)value))
        put_text(l, exact(*(const double *)value).text);
    else /* A computed number seldom has a short form, and looking for one is slow. */
        put_real(l, *(const double *)value, DBL_DECIMAL_DIG);
}

static outcome write_lines(lines *l) {
    size_t length = l->length;
    l->length = 0;
    return output_write(WHOLE_FILE, l->text, length);
}

/* Leaves room for another. */
static outcome end_line(lines *l) {
    l->text[l->length - 1] = '\n';
    return l->length < BATCH ? DONE : write_lines(l);
}

static outcome write_header(const result *r) {
    field fields[MAX_FIELDS];
    int count = list_fields(r, fields);
    lines l = {.length = 0};
    if (has(r, OFFSETS))
        put_text(&l, "query");
    for (int axis = 0; axis < r->coordinates.dims; axis++)
        put_text(&l, (char[]){(char)('x' + axis), '\0'});
    for (int i = 0; i < count; i++)
        put_text(&l, fields[i].name);
    TRY(end_line(&l));
    return write_lines(&l);
}

static outcome write_table(const result *r) {
    field fields[MAX_FIELDS];
    int count = list_fields(r, fields);
    lines l = {.length = 0};
    for (int64_t row = 0; row < r->rows; row++) {
        if (r->keep && !r->keep[row])
            continue;
        for (int axis = 0; axis < r->coordinates.dims; axis++)
            put_text(&l, exact(coordinate(&r->coordinates, row, axis)).text);
        for (int i = 0; i < count; i++)
            put_field(&l, &fields[i], r->values[fields[i].array], row);
        TRY(end_line(&l));
    }
    return write_lines(&l);
}

static int digits(int64_t value) {
    return snprintf(NULL, 0, "%lld", (long long)value);
}

/* A line of the matrix is of any length, so it is written a cell at a time. */
static outcome write_cell(const char *before, int64_t value) {
    char text[sizeof ",point_" + DECIMAL_ROOM];
    return output_write(WHOLE_FILE, text,
                        (size_t)(decimal_whole(stpcpy(text, before), value) - text));
}

static outcome write_matrix_header(const result *r) {
    const char *start = has(r, COUNTS) ? "query,count" : "query";
    TRY(output_write(WHOLE_FILE, start, strlen(start)));
    if (has(r, FRAMES))
        TRY(output_write(WHOLE_FILE, ",frame", strlen(",frame")));
    for (int64_t k = 0; k < r->width; k++)
        TRY(write_cell(",point_", k));
    return DONE;
}

static outcome begin_matrix_row(const result *r, const sheaf_row_chunk *chunk, int64_t k) {
    TRY(write_cell("\n", chunk->first_row + k));
    if (chunk->counts)
        TRY(write_cell(",", chunk->counts[k]));
    const int32_t *frames = r->values[FRAMES];
    return frames ? write_cell(",", frames[chunk->first_row + k]) : DONE;
}

static outcome write_indices(const int32_t *indices, int64_t count) {
    for (int64_t k = 0; k < count; k++)
        TRY(write_cell(",", indices[k]));
    return DONE;
}

static const matrix_writer MATRIX = {begin_matrix_row, write_indices};

static outcome check(const result *r) {
    array_set of_entries = (ENTRY_ARRAYS | ONLY(EDGE_INDEX)) & ~ONLY(INDICES);
    if (has(r, PADDED_ROWS) && r->arrays & of_entries)
        return FAIL("--padded: a .csv file then has a line for each row, with no place for "
                    "distances, vectors, a cell's shifts or edges; name a folder or an .npz file");
    return DONE;
}

/* Shifts are taken to be as short as they are for points near their cell. */
static disk_use use(const result *r) {
    if (has(r, PADDED_ROWS)) {
        double start = digits(r->rows) + (digits(r->points) + 1) * (1 + has(r, FRAMES)) + 1;
        double width = (double)r->width;
        double header = start + width * (double)(sizeof ",point_" + (size_t)digits(r->width));
        return (disk_use){header + (double)r->rows * (start + width * (double)strlen(",-1")),
                          digits(r->points)};
    }
    field fields[MAX_FIELDS];
    int count = list_fields(r, fields), length = digits(r->rows) + 1;
    for (int i = 0; i < count; i++) {
        array_id id = fields[i].array;
        length += 1 + (ARRAY_KINDS[id].kind == 'f' ? MAX_REAL
                       : id == SHIFTS              ? 2
                                                   : digits(r->points));
    }
    return (disk_use){LINE_ROOM, length};
}

static outcome begin_rows(const result *r, int64_t entries) {
    (void)entries;
    return has(r, PADDED_ROWS) ? write_matrix_header(r) : write_header(r);
}

static outcome write_rows(const result *r, const sheaf_row_chunk *chunk, bool continued) {
    if (has(r, PADDED_ROWS))
        return write_padded(&MATRIX, r, chunk, continued);
    field fields[MAX_FIELDS];
    int count = list_fields(r, fields);
    const void *values[MAX_FIELDS];
    for (int i = 0; i < count; i++)
        values[i] = fields[i].array == FRAMES
                        ? field_value(&fields[i], r->values[FRAMES], chunk->first_row)
                        : chunk_values(chunk, fields[i].array);
    lines l = {.length = 0};
    for (int64_t k = 0; k < chunk->rows; k++) {
        char query[DECIMAL_ROOM] = "";
        ptrdiff_t query_length = decimal_whole(query, chunk->first_row + k) - query;
        for (int64_t entry = chunk->offsets[k]; entry < chunk->offsets[k + 1]; entry++) {
            end_cell(&l, (char *)memcpy(l.text + l.length, query, sizeof query) + query_length);
            for (int i = 0; i < count; i++)
                put_field(&l, &fields[i], values[i],
                          ENTRY_ARRAYS & ONLY(fields[i].array) ? entry : k);
            TRY(end_line(&l));
        }
    }
    return write_lines(&l);
}

static outcome end_rows(const result *r, int64_t entries) {
    (void)entries;
    if (!has(r, PADDED_ROWS))
        return DONE;
    TRY(end_padded(&MATRIX));
    return output_write(WHOLE_FILE, "\n", 1);
}

const output_format CSV_FORMAT = {.extension = ".csv",
                                  .has_coordinates = true,
                                  .check = check,
                                  .begin_table = write_header,
                                  .write_table = write_table,
                                  .disk_use = use,
                                  .begin_rows = begin_rows,
                                  .write_rows = write_rows,
                                  .end_rows = end_rows};
